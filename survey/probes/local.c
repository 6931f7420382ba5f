/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Requests that are wrong at the requester's own side. */
#include <sys/mman.h>

#include "../pair.h"

#define GIB_PIECES 16
#define PIECE (1024 * MIB / GIB_PIECES)
/* In an mlx5 WQE this bit of a length marks inline data. */
#define TOP_BIT 0x80000000

static Request with_bad_lkey(enum ibv_wr_opcode opcode, uint32_t length)
{
    Request made = request(opcode, length);

    made.sge.lkey = NO_KEY;
    return made;
}

PROBE(write_correct)
{
    pair_open();
    attempt_counted(request(IBV_WR_RDMA_WRITE, SMALL));
}

PROBE(write_bad_lkey)
{
    pair_open();
    attempt_counted(with_bad_lkey(IBV_WR_RDMA_WRITE, SMALL));
}

PROBE(send_bad_lkey)
{
    pair_open();
    attempt(with_bad_lkey(IBV_WR_SEND, SMALL));
}

PROBE(read_bad_lkey)
{
    pair_open();
    attempt(with_bad_lkey(IBV_WR_RDMA_READ, SMALL));
}

PROBE(write_past_local_mr)
{
    Request write;

    pair_open();
    write = request(IBV_WR_RDMA_WRITE, 8 * PATH_MTU);
    write.sge.lkey = add_region(&requester, (Span) {
        .length = 4 * PATH_MTU
    }).lkey;
    attempt_counted(write);
}

PROBE(read_into_read_only_mr)
{
    Request read;

    pair_open();
    read = request(IBV_WR_RDMA_READ, SMALL);
    read.sge.lkey = add_region(&requester, (Span) { .length = MEMORY }).lkey;
    attempt_counted(read);
}

PROBE(length_with_top_bit)
{
    pair_open();
    attempt_counted(request(IBV_WR_RDMA_WRITE, TOP_BIT | SMALL));
}

static void attempt_with_both_keys_bad(enum ibv_wr_opcode opcode,
                                       uint32_t length)
{
    Request wrong;

    pair_open();
    wrong = with_bad_lkey(opcode, length);
    aim(&wrong, (Region) { .addr = responder.memory.addr, .rkey = NO_KEY });
    attempt(wrong);
}

PROBE(write_both_keys_bad)
{
    attempt_with_both_keys_bad(IBV_WR_RDMA_WRITE, SMALL);
}

PROBE(read_both_keys_bad)
{
    attempt_with_both_keys_bad(IBV_WR_RDMA_READ, SMALL);
}

PROBE(atomic_both_keys_bad)
{
    attempt_with_both_keys_bad(IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC_SIZE);
}

PROBE(atomic_long_sge)
{
    pair_open();
    attempt(request(IBV_WR_ATOMIC_FETCH_AND_ADD, 2 * ATOMIC_SIZE));
}

/* Never written, so it takes no memory.  The two probes share it. */
static struct ibv_mr *zeros(void)
{
    static struct ibv_mr *mr;
    void *memory;

    if (mr) {
        return mr;
    }
    memory = mmap(NULL, PIECE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) {
        mr = ibv_reg_mr(requester.end.pd, memory, PIECE, 0);
    }
    if (!mr) {
        skip("cannot register %u MiB; see ulimit -l", PIECE / MIB);
    }
    return mr;
}

/* With a bad rkey, so that a message which is allowed ends at once too. */
static void attempt_gib_and(uint32_t more)
{
    struct ibv_sge list[GIB_PIECES + 1];
    struct ibv_mr *mr = zeros();
    Request write;

    for (unsigned i = 0; i < ARRAY_SIZE(list); i++) {
        list[i] = (struct ibv_sge) {
            (uintptr_t)mr->addr, i < GIB_PIECES ? PIECE : more, mr->lkey
        };
    }
    requester.shape.send_sges = ARRAY_SIZE(list);
    pair_open();
    write = request(IBV_WR_RDMA_WRITE, PIECE);
    write.wr.sg_list = list;
    write.wr.num_sge = GIB_PIECES + !!more;
    write.wr.wr.rdma.rkey = NO_KEY;
    attempt(write);
}

PROBE(message_of_1_gib)
{
    attempt_gib_and(0);
}

PROBE(message_above_1_gib)
{
    attempt_gib_and(sizeof(uint32_t));
}
