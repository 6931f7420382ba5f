// SPDX-License-Identifier: GPL-2.0-or-later
/* Accesses that must fail: the completion, the flush, and memory left alone. */

#include "rig.h"

#define SIZE 512
#define KEY_LOW_BYTE 0xff
#define UNUSED_KEY 0x7fff0042

enum flaw {
    NO_FLAW,
    WRONG_LOW_BYTE,
    UNKNOWN_KEY,
    STALE_KEY,
    OTHER_PD,
    STARTS_BEFORE,
    ENDS_AFTER,
    /* The MR has every right but the one that is needed. */
    NO_RIGHT,
};

/* An MR in the middle of a page, and a reference to it that may be flawed. */
typedef struct Target {
    uint8_t *page;
    uint8_t before[PAGE];
    struct ibv_sge sge;
} Target;

static void target_init(Target *target, enum flaw flaw, int needed)
{
    struct ibv_pd *domain = flaw == OTHER_PD ? ibv_alloc_pd(context) : pd;
    int access = ALL_ACCESS;
    struct ibv_mr *mr;

    if (flaw == NO_RIGHT) {
        access = needed == IBV_ACCESS_LOCAL_WRITE ? IBV_ACCESS_REMOTE_READ :
                 ALL_ACCESS & ~needed;
    }

    CHECK(domain);
    target->page = buffer_new(PAGE);
    memcpy(target->before, target->page, PAGE);
    mr = ibv_reg_mr(domain, target->page + SIZE, SIZE, access);
    CHECK(mr);
    target->sge = slice(mr, 0, SIZE);

    switch (flaw) {
    case WRONG_LOW_BYTE:
        target->sge.lkey ^= KEY_LOW_BYTE;
        break;
    case UNKNOWN_KEY:
        target->sge.lkey = UNUSED_KEY;
        break;
    case STALE_KEY:
        CHECK_EQ(ibv_dereg_mr(mr), 0);
        break;
    case STARTS_BEFORE:
        target->sge.addr--;
        break;
    case ENDS_AFTER:
        target->sge.addr++;
        break;
    default:
        break;
    }
}

/* The flawed target comes last, so that nothing can take over a stale key. */
static void targets_init(Target *sound, Target *flawed, enum flaw flaw,
                         int needed)
{
    target_init(sound, NO_FLAW, 0);
    target_init(flawed, flaw, needed);
}

static void check_untouched(const Target *a, const Target *b)
{
    CHECK(!memcmp(a->page, a->before, PAGE));
    CHECK(!memcmp(b->page, b->before, PAGE));
}

/* The failed request comes first; one behind it and one after are flushed. */
static void expect_failure(Link link, struct ibv_send_wr wr,
                           enum ibv_wc_status status)
{
    struct ibv_send_wr next = { .wr_id = 2, .opcode = IBV_WR_RDMA_WRITE };

    wr.wr_id = 1;
    wr.next = &next;
    post_send(link.requester, wr);
    CHECK_EQ(EXPECT(link.requester, status).wr_id, 1);
    CHECK_EQ(EXPECT(link.requester, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
    CHECK_EQ(qp_state(link.requester), IBV_QPS_ERR);

    next.wr_id = 3;
    post_send(link.requester, next);
    CHECK_EQ(EXPECT(link.requester, IBV_WC_WR_FLUSH_ERR).wr_id, 3);
}

static void expect_fatal_event(struct ibv_qp *qp, enum ibv_event_type type)
{
    expect_event(qp, type);
    CHECK_EQ(qp_state(qp), IBV_QPS_ERR);
}

static void local_violation(enum ibv_wr_opcode opcode, enum flaw flaw)
{
    Link link = link_open((LinkOptions) {});
    Target local, remote;

    targets_init(&remote, &local, flaw, IBV_ACCESS_LOCAL_WRITE);
    expect_failure(link, request(opcode, &local.sge, 1, &remote.sge),
                   IBV_WC_LOC_PROT_ERR);
    check_untouched(&local, &remote);
    link_close(link);
}

static void remote_violation(enum ibv_wr_opcode opcode, enum flaw flaw)
{
    Link link = link_open((LinkOptions) {});
    Target local, remote;

    targets_init(&local, &remote, flaw, opcode == IBV_WR_RDMA_READ ?
                 IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
    expect_failure(link, request(opcode, &local.sge, 1, &remote.sge),
                   IBV_WC_REM_ACCESS_ERR);
    expect_fatal_event(link.responder, IBV_EVENT_QP_ACCESS_ERR);
    check_untouched(&local, &remote);
    link_close(link);
}

static void receive_violation(enum flaw flaw)
{
    Link link = link_open((LinkOptions) {});
    Target local, remote;

    targets_init(&local, &remote, flaw, IBV_ACCESS_LOCAL_WRITE);
    post_recv(link.responder, 1, &remote.sge, 1);
    post_recv(link.responder, 2, NULL, 0);
    expect_failure(link, request(IBV_WR_SEND, &local.sge, 1, NULL),
                   IBV_WC_REM_OP_ERR);
    CHECK_EQ(EXPECT(link.responder, IBV_WC_LOC_PROT_ERR).wr_id, 1);
    CHECK_EQ(EXPECT(link.responder, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
    check_untouched(&local, &remote);
    link_close(link);
}

static void violate_everywhere(enum flaw flaw)
{
    remote_violation(IBV_WR_RDMA_WRITE, flaw);
    remote_violation(IBV_WR_RDMA_READ, flaw);
    local_violation(IBV_WR_RDMA_READ, flaw);
    /* Every key may be read locally. */
    if (flaw != NO_RIGHT) {
        local_violation(IBV_WR_RDMA_WRITE, flaw);
    }
    receive_violation(flaw);
}

CASE(key_with_wrong_low_byte)
{
    violate_everywhere(WRONG_LOW_BYTE);
}

CASE(unknown_key)
{
    violate_everywhere(UNKNOWN_KEY);
}

CASE(stale_key)
{
    violate_everywhere(STALE_KEY);
}

CASE(key_of_another_pd)
{
    violate_everywhere(OTHER_PD);
}

CASE(one_byte_before_the_region)
{
    violate_everywhere(STARTS_BEFORE);
}

CASE(one_byte_past_the_region)
{
    violate_everywhere(ENDS_AFTER);
}

CASE(region_without_the_right)
{
    violate_everywhere(NO_RIGHT);
}

static void denied_by_qp(enum ibv_wr_opcode opcode, int denied)
{
    Link link = link_open((LinkOptions) { .denied = denied });
    Target local, remote;

    targets_init(&local, &remote, NO_FLAW, 0);
    expect_failure(link, request(opcode, &local.sge, 1, &remote.sge),
                   IBV_WC_REM_INV_REQ_ERR);
    expect_fatal_event(link.responder, IBV_EVENT_QP_REQ_ERR);
    check_untouched(&local, &remote);
    link_close(link);
}

CASE(qp_without_the_right)
{
    denied_by_qp(IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE);
    denied_by_qp(IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ);
}

CASE(receive_too_short)
{
    Link link = link_open((LinkOptions) {});
    Target local, remote;

    targets_init(&local, &remote, NO_FLAW, 0);
    remote.sge.length--;
    post_recv(link.responder, 1, &remote.sge, 1);
    expect_failure(link, request(IBV_WR_SEND, &local.sge, 1, NULL),
                   IBV_WC_REM_INV_REQ_ERR);
    EXPECT(link.responder, IBV_WC_LOC_LEN_ERR);
    CHECK_EQ(remote.page[2 * SIZE - 1], remote.before[2 * SIZE - 1]);
    link_close(link);
}

CASE(error_state_flushes_receives)
{
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
    Link link = link_open((LinkOptions) {});

    post_recv(link.responder, 0, NULL, 0);
    post_recv(link.responder, 1, NULL, 0);
    CHECK_EQ(ibv_modify_qp(link.responder, &attr, IBV_QP_STATE), 0);
    post_recv(link.responder, 2, NULL, 0);
    for (int id = 0; id < 3; id++) {
        CHECK_EQ(EXPECT(link.responder, IBV_WC_WR_FLUSH_ERR).wr_id, id);
    }
    link_close(link);
}
