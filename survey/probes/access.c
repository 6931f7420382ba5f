/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Probes of WRITEs, READs and atomics that the responder must check. */
#include "../pair.h"

static Request aimed(enum ibv_wr_opcode opcode, uint32_t length, Region target)
{
    Request made = request(opcode, length);

    aim(&made, target);
    return made;
}

static Region no_region(void)
{
    return (Region) { .addr = responder.memory.addr, .rkey = NO_KEY };
}

static Request write_to_new(Span span, uint32_t length)
{
    return aimed(IBV_WR_RDMA_WRITE, length, add_region(&responder, span));
}

PROBE(write_bad_rkey)
{
    pair_open();
    attempt_counted(aimed(IBV_WR_RDMA_WRITE, SMALL, no_region()));
}

PROBE(read_bad_rkey)
{
    pair_open();
    attempt(aimed(IBV_WR_RDMA_READ, SMALL, no_region()));
}

PROBE(write_stale_rkey)
{
    Request write;

    pair_open();
    write = write_to_new((Span) { .length = MEMORY, .access = ALL_ACCESS },
                         SMALL);
    ask(&responder, OP_DEREGISTER, 0);
    attempt(write);
}

PROBE(write_foreign_rkey)
{
    pair_open();
    attempt(write_to_new((Span) {
        .length = MEMORY, .access = ALL_ACCESS, .in_other_pd = true
    }, SMALL));
}

PROBE(write_to_read_only_mr)
{
    pair_open();
    attempt(write_to_new((Span) {
        .length = MEMORY, .access = IBV_ACCESS_REMOTE_READ
    }, SMALL));
}

PROBE(write_outside_mr)
{
    Request write;

    pair_open();
    write = write_to_new((Span) { .length = PATH_MTU, .access = ALL_ACCESS },
                         SMALL);
    write.wr.wr.rdma.remote_addr += PATH_MTU;
    attempt_counted(write);
}

static void attempt_overrun(uint32_t offset, uint32_t room, uint32_t length)
{
    pair_open();
    attempt(write_to_new((Span) {
        .offset = offset, .length = room, .access = ALL_ACCESS
    }, length));
}

PROBE(write_overruns_between_packets)
{
    attempt_overrun(0, 2 * PATH_MTU, 4 * PATH_MTU);
}

PROBE(write_overruns_within_packet)
{
    attempt_overrun(1, 2 * PATH_MTU + PATH_MTU / 2, 4 * PATH_MTU);
}

PROBE(write_overruns_in_only_packet)
{
    attempt_overrun(0, SMALL / 2, SMALL);
}

PROBE(empty_write_bad_rkey)
{
    pair_open();
    attempt(aimed(IBV_WR_RDMA_WRITE, 0, no_region()));
}

PROBE(empty_read_bad_rkey)
{
    pair_open();
    attempt(aimed(IBV_WR_RDMA_READ, 0, no_region()));
}

PROBE(write_forbidden_by_qp)
{
    responder.connection.access &= ~IBV_ACCESS_REMOTE_WRITE;
    pair_open();
    attempt_counted(request(IBV_WR_RDMA_WRITE, SMALL));
}

PROBE(write_forbidden_and_bad_rkey)
{
    responder.connection.access &= ~IBV_ACCESS_REMOTE_WRITE;
    pair_open();
    attempt(aimed(IBV_WR_RDMA_WRITE, SMALL, no_region()));
}

PROBE(atomic_forbidden_by_qp)
{
    responder.connection.access &= ~IBV_ACCESS_REMOTE_ATOMIC;
    pair_open();
    attempt(request(IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC_SIZE));
}

static void attempt_misaligned(Region target)
{
    target.addr++;
    attempt(aimed(IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC_SIZE, target));
}

PROBE(atomic_misaligned)
{
    pair_open();
    attempt_misaligned(responder.memory);
}

PROBE(atomic_misaligned_and_bad_rkey)
{
    pair_open();
    attempt_misaligned(no_region());
}

PROBE(read_from_qp_that_serves_none)
{
    responder.connection.reads_served = 0;
    pair_open();
    attempt(request(IBV_WR_RDMA_READ, SMALL));
}

PROBE(more_reads_than_served)
{
    Request reads[QUEUE_DEPTH];
    Completion done = {};

    responder.connection.reads_served = 1;
    pair_open();
    for (unsigned i = 0; i < ARRAY_SIZE(reads); i++) {
        reads[i] = request(IBV_WR_RDMA_READ, MEMORY);
    }
    post_list(reads, ARRAY_SIZE(reads));
    for (unsigned i = 0; i < ARRAY_SIZE(reads) && !done.status; i++) {
        done = next_completion(&requester, patience_ms);
    }
    put_completion("", done);
}

PROBE(path_mtu_above_peers)
{
    responder.connection.mtu = IBV_MTU_512;
    pair_open();
    attempt(request(IBV_WR_RDMA_WRITE, 2 * PATH_MTU));
}

PROBE(path_mtu_below_peers)
{
    requester.connection.mtu = IBV_MTU_512;
    pair_open();
    attempt(request(IBV_WR_RDMA_WRITE, 2 * PATH_MTU));
}

PROBE(read_path_mtu_below_peers)
{
    requester.connection.mtu = IBV_MTU_512;
    pair_open();
    attempt(request(IBV_WR_RDMA_READ, 2 * PATH_MTU));
}

/* The responder takes the first packet for a duplicate. */
PROBE(write_without_first_packet)
{
    responder.connection.receive_psn++;
    pair_open();
    attempt(request(IBV_WR_RDMA_WRITE, 4 * PATH_MTU));
}
