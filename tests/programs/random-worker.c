// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One process of random-verbs.  Its arguments are mostly good, so that objects
 * come to depend on each other and data moves, but nothing is done in order.
 */
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>

#include "random-verbs.h"

#define SLOTS 4
#define DEPTH 16
#define ARENA (64 * PAGE)
#define MAX_GIDS 16
#define RETRY_MS 100
#define VERBS_AFTER_REMOVAL 30
#define GRH_SIZE 40
/* What a verb returns if there is nothing for it to work on. */
#define SKIPPED (-1)

#define ANY(array) (array)[below(ARRAY_SIZE(array))]
#define RARELY(value) (below(8) ? 0 : (value))

/* These end a verb.  Either way the slot says what exists. */
#define CREATE(slot, call) \
    return *(slot) ? SKIPPED : (*(slot) = (call)) ? 0 : errno ?: EINVAL
#define DESTROY(array, function)                            \
    do {                                                    \
        typeof(&array[0]) slot = &ANY(array);               \
        int error = *slot ? function(*slot) : SKIPPED;      \
                                                            \
        *slot = error ? *slot : NULL;                       \
        return error;                                       \
    } while (0)

static Tally *tally;
static uint8_t *arena;
static struct ibv_ah_attr address;
static struct ibv_comp_channel *channel;
static struct ibv_pd *pds[2];
static struct ibv_mr *mrs[SLOTS];
static struct ibv_mw *mws[2];
static struct ibv_cq *cqs[2];
static struct ibv_srq *srqs[2];
static struct ibv_qp *qps[SLOTS];
static struct ibv_ah *ahs[2];

/* Most objects share a PD, or hardly any request would succeed. */
static struct ibv_pd *any_pd(void)
{
    return RARELY(ANY(pds)) ?: pd;
}

static int any_access(void)
{
    return (ALL_ACCESS ^ RARELY(1 << below(4))) | IBV_ACCESS_MW_BIND |
           RARELY(IBV_ACCESS_RELAXED_ORDERING) |
           (below(2) ? IBV_ACCESS_ON_DEMAND : 0);
}

static struct ibv_sge any_range(void)
{
    size_t offset = below(ARENA / 2) & ~7;

    return (struct ibv_sge) {
        (uintptr_t)arena + offset, 8 + below(ARENA / 2 - 8), 0,
    };
}

static struct ibv_sge part_of(const struct ibv_mr *mr, uint32_t length)
{
    bool implicit = mr->length == SIZE_MAX;
    uintptr_t start = (uintptr_t)(implicit ? arena : mr->addr);
    size_t size = implicit ? ARENA : mr->length;

    return (struct ibv_sge) {
        start + (size > length ? below(size - length) & ~7 : 0), length,
        mr->lkey,
    };
}

static int alloc_pd(void)
{
    struct ibv_pd **slot = &ANY(pds);

    CREATE(slot, ibv_alloc_pd(context));
}

static int dealloc_pd(void)
{
    DESTROY(pds, ibv_dealloc_pd);
}

static int reg_mr(void)
{
    struct ibv_mr **slot = &ANY(mrs);
    struct ibv_sge range = any_range();

    CREATE(slot, ibv_reg_mr(any_pd(), (void *)(uintptr_t)range.addr,
                            range.length, any_access()));
}

static int reg_implicit_mr(void)
{
    struct ibv_mr **slot = &ANY(mrs);

    CREATE(slot, ibv_reg_mr(any_pd(), NULL, SIZE_MAX,
                            any_access() | IBV_ACCESS_ON_DEMAND));
}

static int rereg_mr(void)
{
    int flags = 1 + below(IBV_REREG_MR_FLAGS_SUPPORTED);
    struct ibv_sge range = any_range();
    struct ibv_mr *mr = ANY(mrs);

    if (!mr) {
        return SKIPPED;
    }
    return ibv_rereg_mr(mr, flags, any_pd(), (void *)(uintptr_t)range.addr,
                        range.length, flags & IBV_REREG_MR_CHANGE_ACCESS ?
                        any_access() : 0) ? errno : 0;
}

static int dereg_mr(void)
{
    DESTROY(mrs, ibv_dereg_mr);
}

static int advise_mr(void)
{
    struct ibv_mr *mr = ANY(mrs);
    struct ibv_sge sge;

    if (!mr) {
        return SKIPPED;
    }
    sge = part_of(mr, 1 + below(4 * PAGE));
    return ibv_advise_mr(mr->pd,
                         below(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT + 1),
                         below(2) ? IBV_ADVISE_MR_FLAG_FLUSH : 0, &sge, 1);
}

/* Not a verb, so it is not counted; but it makes paged MRs fault again. */
static void discard_pages(void)
{
    struct ibv_sge range = any_range();

    CHECK(!madvise((void *)(uintptr_t)(range.addr & -PAGE), range.length,
                   MADV_DONTNEED));
}

static int alloc_mw(void)
{
    struct ibv_mw **slot = &ANY(mws);

    CREATE(slot, ibv_alloc_mw(any_pd(), IBV_MW_TYPE_1));
}

static int bind_mw(void)
{
    struct ibv_qp *qp = ANY(qps);
    struct ibv_mr *mr = ANY(mrs);
    struct ibv_mw *mw = ANY(mws);
    struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED };

    if (!qp || !mr || !mw || qp->qp_type == IBV_QPT_UD ||
        qp->state != IBV_QPS_RTS) {
        return SKIPPED;
    }
    bind.bind_info = (struct ibv_mw_bind_info) {
        mr, part_of(mr, PAGE).addr, PAGE, IBV_ACCESS_REMOTE_WRITE,
    };
    return ibv_bind_mw(qp, mw, &bind);
}

static int dealloc_mw(void)
{
    DESTROY(mws, ibv_dealloc_mw);
}

static int create_cq(void)
{
    struct ibv_cq **slot = &ANY(cqs);

    CREATE(slot, ibv_create_cq(context, 1 + below(16 * DEPTH), NULL, channel,
                               below(context->num_comp_vectors)));
}

static int resize_cq(void)
{
    struct ibv_cq *cq = ANY(cqs);

    return cq ? ibv_resize_cq(cq, 1 + below(16 * DEPTH)) : SKIPPED;
}

static int req_notify_cq(void)
{
    struct ibv_cq *cq = ANY(cqs);

    return cq ? ibv_req_notify_cq(cq, below(2)) : SKIPPED;
}

static int poll_cq(void)
{
    struct ibv_cq *cq = ANY(cqs);
    struct ibv_wc wcs[DEPTH];
    int count = cq ? ibv_poll_cq(cq, DEPTH, wcs) : 0;

    for (int i = 0; i < count; i++) {
        tally->completions += wcs[i].status == IBV_WC_SUCCESS;
    }
    return count > 0 ? 0 : SKIPPED;
}

static int destroy_cq(void)
{
    DESTROY(cqs, ibv_destroy_cq);
}

static int create_srq(void)
{
    struct ibv_srq_init_attr init = {
        .attr = { 1 + below(DEPTH), 1 + below(MAX_SGE), 0 },
    };
    struct ibv_srq **slot = &ANY(srqs);

    CREATE(slot, ibv_create_srq(any_pd(), &init));
}

static int modify_srq(void)
{
    struct ibv_srq_attr attr = { .srq_limit = below(DEPTH) };
    struct ibv_srq *srq = ANY(srqs);

    return srq ? ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT) : SKIPPED;
}

static int destroy_srq(void)
{
    DESTROY(srqs, ibv_destroy_srq);
}

static int create_ah(void)
{
    struct ibv_ah **slot = &ANY(ahs);

    CREATE(slot, ibv_create_ah(any_pd(), &address));
}

static int destroy_ah(void)
{
    DESTROY(ahs, ibv_destroy_ah);
}

static int create_qp(void)
{
    static const enum ibv_qp_type types[] = {
        IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_UD,
    };
    struct ibv_qp_init_attr attr = {
        .qp_type = ANY(types),
        .send_cq = ANY(cqs),
        .recv_cq = ANY(cqs),
        .srq = below(3) ? NULL : ANY(srqs),
        .cap = { 1 + below(DEPTH), 1 + below(DEPTH), 1 + below(MAX_SGE),
                 1 + below(MAX_SGE), below(MAX_INLINE) },
    };
    struct ibv_qp **slot = &ANY(qps);

    if (!attr.send_cq || !attr.recv_cq) {
        return SKIPPED;
    }
    CREATE(slot, ibv_create_qp(any_pd(), &attr));
}

static int restart(struct ibv_qp *qp, struct ibv_qp *peer)
{
    struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };

    return ibv_modify_qp(qp, &reset, IBV_QP_STATE) ?:
           qp_try_connect(qp, peer, address, (LinkOptions) {});
}

/* To another QP of its kind, or else to itself. */
static int connect_qp(void)
{
    struct ibv_qp *qp = ANY(qps), *peer = ANY(qps);

    if (!qp) {
        return SKIPPED;
    }
    if (!peer || peer == qp || peer->qp_type != qp->qp_type) {
        return restart(qp, qp);
    }
    return restart(qp, peer) ?: restart(peer, qp);
}

static int modify_qp(void)
{
    struct ibv_qp_attr attr = { .qp_state = below(IBV_QPS_ERR + 1) };
    struct ibv_qp *qp = ANY(qps);

    return qp ? ibv_modify_qp(qp, &attr, IBV_QP_STATE) : SKIPPED;
}

static int query_qp(void)
{
    struct ibv_qp_init_attr init_attr;
    struct ibv_qp *qp = ANY(qps);
    struct ibv_qp_attr attr;

    return qp ? ibv_query_qp(qp, &attr, IBV_QP_STATE, &init_attr) : SKIPPED;
}

static int destroy_qp(void)
{
    DESTROY(qps, ibv_destroy_qp);
}

static int change_membership(typeof(ibv_attach_mcast) change)
{
    const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
    struct ibv_qp *qp = ANY(qps);

    return qp && qp->qp_type == IBV_QPT_UD ? change(qp, &group, below(2)) :
                                             SKIPPED;
}

static int attach_mcast(void)
{
    return change_membership(ibv_attach_mcast);
}

static int detach_mcast(void)
{
    return change_membership(ibv_detach_mcast);
}

static int post_receive(void)
{
    struct ibv_sge sge;
    struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
    struct ibv_qp *qp = ANY(qps);
    struct ibv_mr *mr = ANY(mrs);

    if (!qp || !mr || qp->state == IBV_QPS_RESET) {
        return SKIPPED;
    }
    sge = part_of(mr, 2 * PAGE + GRH_SIZE);
    return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) :
                     ibv_post_recv(qp, &wr, &bad);
}

static int post_request(void)
{
    /* UD has the first of these, and UC the first two. */
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
        IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
    };
    struct ibv_mr *near = ANY(mrs), *far = ANY(mrs);
    struct ibv_qp *qp = ANY(qps);
    struct ibv_ah *ah = ANY(ahs);
    struct ibv_sge local, remote;
    struct ibv_send_wr wr, *bad;

    if (!qp || !near || !far || qp->state != IBV_QPS_RTS ||
        (qp->qp_type == IBV_QPT_UD && !ah)) {
        return SKIPPED;
    }
    local = part_of(near, 1 + below(qp->qp_type == IBV_QPT_UD ? KIB : 2 * PAGE));
    remote = part_of(far, local.length);
    wr = request(qp->qp_type == IBV_QPT_RC ? ANY(opcodes) :
                 opcodes[qp->qp_type == IBV_QPT_UC && below(2)],
                 &local, 1, &remote);
    if (qp->qp_type == IBV_QPT_UD) {
        wr.wr.ud = (typeof(wr.wr.ud)) { ah, qp->qp_num, QKEY };
    } else if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        local.length = sizeof(uint64_t);
        wr.wr.atomic = (typeof(wr.wr.atomic)) { remote.addr, 1, 0, far->rkey };
    }
    return ibv_post_send(qp, &wr, &bad);
}

#define VERB(name, weight) { #name, name, weight }
static const struct {
    const char *name;
    int (*call)(void);
    unsigned weight;
} verbs[] = {
    VERB(alloc_pd, 1), VERB(dealloc_pd, 1),
    VERB(reg_mr, 10), VERB(reg_implicit_mr, 1), VERB(rereg_mr, 3),
    VERB(dereg_mr, 3), VERB(advise_mr, 3),
    VERB(alloc_mw, 2), VERB(bind_mw, 2), VERB(dealloc_mw, 1),
    VERB(create_cq, 6), VERB(resize_cq, 1), VERB(req_notify_cq, 2),
    VERB(poll_cq, 12), VERB(destroy_cq, 2),
    VERB(create_srq, 2), VERB(modify_srq, 1), VERB(destroy_srq, 1),
    VERB(create_ah, 2), VERB(destroy_ah, 1),
    VERB(create_qp, 10), VERB(connect_qp, 6), VERB(modify_qp, 2),
    VERB(query_qp, 1), VERB(destroy_qp, 2),
    VERB(attach_mcast, 2), VERB(detach_mcast, 6),
    VERB(post_receive, 10), VERB(post_request, 24),
};
_Static_assert(ARRAY_SIZE(verbs) <= MAX_VERBS, "the tally is too small");

const char *verb_name(size_t verb)
{
    return verb < ARRAY_SIZE(verbs) ? verbs[verb].name : NULL;
}

static size_t any_verb(void)
{
    unsigned total = 0, ticket;
    size_t verb;

    for (verb = 0; verb < ARRAY_SIZE(verbs); verb++) {
        total += verbs[verb].weight;
    }
    ticket = below(total);
    for (verb = 0; ticket >= verbs[verb].weight; verb++) {
        ticket -= verbs[verb].weight;
    }
    return verb;
}

/* All traffic goes to the port's own address, whose index a rebind may change. */
static bool find_address(void)
{
    struct ibv_gid_entry gids[MAX_GIDS];
    ssize_t count = ibv_query_gid_table(context, gids, MAX_GIDS, 0);

    for (ssize_t i = 0; i < count; i++) {
        if (IN6_IS_ADDR_V4MAPPED(&gids[i].gid)) {
            address = (struct ibv_ah_attr) {
                .is_global = 1,
                .port_num = PORT,
                .grh = { .dgid = gids[i].gid, .sgid_index = gids[i].gid_index,
                         .hop_limit = 1 },
            };
            return true;
        }
    }
    return false;
}

/* The device may go, or not have come, at any step. */
static bool try_to_open(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);

    context = list && list[0] ? ibv_open_device(list[0]) : NULL;
    if (list) {
        ibv_free_device_list(list);
    }
    if (context && find_address() && (pd = ibv_alloc_pd(context))) {
        channel = ibv_create_comp_channel(context);
        return true;
    }
    if (context) {
        ibv_close_device(context);
    }
    return false;
}

void work(Tally *shared)
{
    tally = shared;
    arena = buffer_new(ARENA);
    while (!try_to_open()) {
        poll(NULL, 0, RETRY_MS);
    }

    for (int after_removal = 0; after_removal < VERBS_AFTER_REMOVAL;) {
        size_t verb = any_verb();
        int error = verbs[verb].call();

        if (after_removal || error == EIO) {
            tally->orphans += !after_removal++;
        } else if (!error) {
            tally->succeeded[verb]++;
        } else if (error != SKIPPED) {
            tally->refused++;
        }
        if (!below(32)) {
            discard_pages();
        }
    }
}
