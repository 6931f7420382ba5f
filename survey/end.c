/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations on a connection's end, when that end is in this process. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "end.h"
#include "transitions.h"

/* Every operation has the same parameters, whichever it needs. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HOP_LIMIT 64
/* 0.64 ms. */
#define RNR_TIMER 12
#define READS_IN_FLIGHT 16

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **list = ibv_get_device_list(NULL), **each = list;
    struct ibv_context *context;

    while (each && *each && name && strcmp(ibv_get_device_name(*each), name)) {
        each++;
    }
    if (!each || !*each) {
        die("there is no RDMA device%s%s", name ? " called " : "", name ?: "");
    }
    context = ibv_open_device(*each);
    if (!context) {
        die("cannot open %s: %m", ibv_get_device_name(*each));
    }
    ibv_free_device_list(list);
    return context;
}

void end_open(End *end, const char *device, int port, int gid_index,
              uint8_t fill)
{
    struct ibv_context *context = open_device(device);
    struct ibv_port_attr attr;
    union ibv_gid gid;

    if (ibv_query_port(context, port, &attr)) {
        die("the device has no port %d", port);
    }
    if (ibv_query_gid(context, port, gid_index, &gid)) {
        die("the port has no GID %d", gid_index);
    }
    *end = (End) {
        .socket = -1,
        .context = context,
        .port = port,
        .gid_index = gid_index,
        .fill = fill,
        .pd = ibv_alloc_pd(context),
        .other_pd = ibv_alloc_pd(context),
        .channel = ibv_create_comp_channel(context),
    };
    if (!end->pd || !end->other_pd || !end->channel ||
        fcntl(context->async_fd, F_SETFL, O_NONBLOCK) ||
        fcntl(end->channel->fd, F_SETFL, O_NONBLOCK)) {
        die("cannot set the device up: %m");
    }
}

struct ibv_qp *end_qp(const End *end)
{
    return end->qp_count ? end->qps[end->qp_count - 1] : NULL;
}

static int allocate(End *end, const Call *call, Reply *reply)
{
    void *memory;

    if (end->memory || call->value > MOST_MEMORY) {
        return EINVAL;
    }
    memory = mmap(NULL, call->value, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return errno;
    }
    end->size = call->value;
    end->memory = memset(memory, end->fill, end->size);
    return 0;
}

static int describe_address(End *end, Address *address)
{
    struct ibv_port_attr port;
    union ibv_gid gid;

    if (ibv_query_port(end->context, end->port, &port) ||
        ibv_query_gid(end->context, end->port, end->gid_index, &gid)) {
        return EIO;
    }
    memcpy(address->gid, &gid, sizeof(gid));
    address->lid = port.lid;
    address->qpn = end_qp(end)->qp_num;
    return 0;
}

static int create_qp(End *end, const Call *call, Reply *reply)
{
    const QpShape *shape = &call->shape;
    struct ibv_qp_init_attr attr = {
        .qp_type = shape->type,
        .sq_sig_all = shape->signal_all,
        .cap = {
            .max_send_wr = QUEUE_DEPTH,
            .max_recv_wr = QUEUE_DEPTH,
            .max_send_sge = shape->send_sges ?: 1,
            .max_recv_sge = 1,
            .max_inline_data = shape->inline_bytes,
        },
    };

    if (end->qp_count == MOST_QPS ||
        (shape->type != IBV_QPT_RC && shape->type != IBV_QPT_UD)) {
        return EINVAL;
    }
    end->cq = end->cq ?: ibv_create_cq(end->context, 2 * QUEUE_DEPTH, NULL,
                                       end->channel, 0);
    if (!end->cq) {
        return errno;
    }
    attr.send_cq = attr.recv_cq = end->cq;
    end->qps[end->qp_count] = ibv_create_qp(end->pd, &attr);
    if (!end->qps[end->qp_count]) {
        return errno;
    }
    end->qp_count++;
    return describe_address(end, &reply->address);
}

static int connect_qp(End *end, const Call *call, Reply *reply)
{
    const Connection *wanted = &call->connection;
    struct ibv_qp *qp = end_qp(end);
    struct ibv_qp_attr attr = {
        .port_num = end->port,
        .qkey = QKEY,
        .qp_access_flags = wanted->access,
        .path_mtu = wanted->mtu,
        .dest_qp_num = wanted->peer.qpn,
        .rq_psn = wanted->receive_psn,
        .sq_psn = wanted->send_psn,
        .max_dest_rd_atomic = wanted->reads_served,
        .max_rd_atomic = READS_IN_FLIGHT,
        .min_rnr_timer = RNR_TIMER,
        .timeout = wanted->timeout,
        .retry_cnt = wanted->retries,
        .rnr_retry = wanted->rnr_retries,
        .ah_attr = {
            .is_global = true,
            .port_num = end->port,
            .dlid = wanted->peer.lid,
            .grh = { .sgid_index = end->gid_index, .hop_limit = HOP_LIMIT },
        },
    };
    int error = wanted->state > IBV_QPS_RTS ? EINVAL : 0;

    memcpy(&attr.ah_attr.grh.dgid, wanted->peer.gid, sizeof(union ibv_gid));
    while (!error && qp->state < wanted->state) {
        attr.qp_state = qp->state + 1;
        error = ibv_modify_qp(qp, &attr,
                              attributes_for(qp->qp_type, attr.qp_state));
    }
    if (!error && qp->qp_type == IBV_QPT_UD && !end->ah) {
        end->ah = ibv_create_ah(end->pd, &attr.ah_attr);
        error = end->ah ? 0 : errno;
    }
    return error;
}

static int move_qp(End *end, const Call *call, Reply *reply)
{
    struct ibv_qp_attr attr = { .qp_state = call->value };

    return ibv_modify_qp(end_qp(end), &attr, IBV_QP_STATE);
}

static int destroy_qp(End *end, const Call *call, Reply *reply)
{
    return ibv_destroy_qp(end->qps[--end->qp_count]);
}

static int register_region(End *end, const Call *call, Reply *reply)
{
    const Span *span = &call->span;
    struct ibv_mr *mr;

    if (end->region_count == MOST_REGIONS ||
        (uint64_t)span->offset + span->length > end->size ||
        span->access & ~(ALL_ACCESS | IBV_ACCESS_MW_BIND)) {
        return EINVAL;
    }
    mr = ibv_reg_mr(span->in_other_pd ? end->other_pd : end->pd,
                    end->memory + span->offset, span->length, span->access);
    if (!mr) {
        return errno;
    }
    end->regions[end->region_count++] = mr;
    reply->region = (Region) { (uintptr_t)mr->addr, mr->lkey, mr->rkey };
    return 0;
}

static int deregister_region(End *end, const Call *call, Reply *reply)
{
    return end->region_count ? ibv_dereg_mr(end->regions[--end->region_count])
                             : EINVAL;
}

static int post_bind(struct ibv_qp *qp, struct ibv_mw *window,
                     struct ibv_mw_bind_info info)
{
    struct ibv_mw_bind bind = {
        .send_flags = IBV_SEND_SIGNALED,
        .bind_info = info,
    };
    struct ibv_send_wr *refused, wr = {
        .opcode = IBV_WR_BIND_MW,
        .send_flags = IBV_SEND_SIGNALED,
        .bind_mw = { window, ibv_inc_rkey(window->rkey), info },
    };
    int error;

    if (window->type == IBV_MW_TYPE_1) {
        return ibv_bind_mw(qp, window, &bind);
    }
    error = ibv_post_send(qp, &wr, &refused);
    window->rkey = wr.bind_mw.rkey;
    return error;
}

static int bind_window(End *end, const Call *call, Reply *reply)
{
    const Span *span = &call->span;
    uint64_t addr = (uintptr_t)end->memory + span->offset;
    int error;

    if (!end->region_count) {
        return EINVAL;
    }
    end->window = end->window ?: ibv_alloc_mw(end->pd, span->window_type);
    if (!end->window) {
        return errno;
    }
    error = post_bind(end_qp(end), end->window, (struct ibv_mw_bind_info) {
        end->regions[end->region_count - 1], addr, span->length, span->access
    });
    reply->region = (Region) { .addr = addr, .rkey = end->window->rkey };
    return error;
}

static int post_receive(End *end, const Call *call, Reply *reply)
{
    struct ibv_sge sge = call->sge;
    struct ibv_recv_wr *refused, wr = { .sg_list = &sge, .num_sge = 1 };

    /* The library itself copies short messages, and heeds no key. */
    if (sge.addr - (uintptr_t)end->memory >= end->size ||
        sge.length > (uintptr_t)end->memory + end->size - sge.addr) {
        return EINVAL;
    }
    return ibv_post_recv(end_qp(end), &wr, &refused);
}

static int arm_cq(End *end, const Call *call, Reply *reply)
{
    return ibv_req_notify_cq(end->cq, call->value);
}

static int await_completion(End *end, const Call *call, Reply *reply)
{
    double deadline = now_ms() + call->value;
    struct ibv_wc wc = {};
    int count;

    do {
        count = ibv_poll_cq(end->cq, 1, &wc);
    } while (!count && nap_before(deadline));

    reply->completion = (Completion) {
        count ? (int)wc.status : NOTHING, wc.vendor_err, wc.byte_len
    };
    return count < 0 ? EIO : 0;
}

static bool becomes_readable(int fd, int ms)
{
    return poll(&(struct pollfd) { .fd = fd, .events = POLLIN }, 1, ms) > 0;
}

static int await_notification(End *end, const Call *call, Reply *reply)
{
    struct ibv_cq *cq;
    void *cookie;

    if (becomes_readable(end->channel->fd, call->value) &&
        !ibv_get_cq_event(end->channel, &cq, &cookie)) {
        ibv_ack_cq_events(cq, 1);
        reply->value = true;
    }
    return 0;
}

/* Events of the port, and of earlier QPs, are passed over. */
static int await_event(End *end, const Call *call, Reply *reply)
{
    double deadline = now_ms() + call->value;
    struct ibv_async_event event;

    do {
        while (!ibv_get_async_event(end->context, &event)) {
            ibv_ack_async_event(&event);
            if (event.element.qp == end_qp(end)) {
                reply->value = event.event_type;
                return 0;
            }
        }
    } while (nap_before(deadline));

    reply->value = NOTHING;
    return 0;
}

static int await_error_state(End *end, const Call *call, Reply *reply)
{
    double deadline = now_ms() + call->value;
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr = {};
    int error;

    do {
        error = ibv_query_qp(end_qp(end), &attr, IBV_QP_STATE, &init);
    } while (!error && attr.qp_state != IBV_QPS_ERR && nap_before(deadline));

    reply->value = attr.qp_state;
    return error;
}

static int count_changed(End *end, const Call *call, Reply *reply)
{
    for (size_t i = 0; i < end->size; i++) {
        reply->value += end->memory[i] != end->fill;
    }
    return 0;
}

static int count_qkey_violations(End *end, const Call *call, Reply *reply)
{
    struct ibv_port_attr attr = {};
    int error = ibv_query_port(end->context, end->port, &attr);

    reply->value = attr.qkey_viol_cntr;
    return error;
}

static int mark_counters(End *end, const Call *call, Reply *reply)
{
    counters_read(&end->mark, end->context, end->port);
    return 0;
}

static int read_counters(End *end, const Call *call, Reply *reply)
{
    Counters change;

    counters_read(&change, end->context, end->port);
    for (unsigned i = 0; i < end->mark.count; i++) {
        counters_add(&change, end->mark.each[i].name, -end->mark.each[i].value);
    }
    end->moved.count = 0;
    for (unsigned i = 0; i < change.count; i++) {
        if (change.each[i].value) {
            end->moved.each[end->moved.count++] = change.each[i];
        }
    }
    reply->value = end->moved.count;
    return 0;
}

static int get_moved_counter(End *end, const Call *call, Reply *reply)
{
    if (call->value >= end->moved.count) {
        return EINVAL;
    }
    reply->counter = end->moved.each[call->value];
    return 0;
}

static int release(End *end, const Call *call, Reply *reply)
{
    /* Soft-RoCE hangs if a QP goes before a window that is bound to it. */
    bool failed = end->window && ibv_dealloc_mw(end->window);

    while (end->qp_count) {
        failed |= destroy_qp(end, call, reply);
    }
    while (end->region_count) {
        failed |= deregister_region(end, call, reply);
    }
    failed |= end->ah && ibv_destroy_ah(end->ah);
    failed |= end->cq && ibv_destroy_cq(end->cq);
    failed |= end->memory && munmap(end->memory, end->size);

    end->window = NULL;
    end->ah = NULL;
    end->cq = NULL;
    end->memory = NULL;
    end->size = 0;
    return failed ? EIO : 0;
}

enum { ANY_TIME = 0, NEEDS_QP = 1, WAITS = 2 };

static const struct {
    int (*run)(End *end, const Call *call, Reply *reply);
    const char *purpose;
    unsigned traits;
} operations[OP_COUNT] = {
    [OP_ALLOCATE] = { allocate, "allocate memory", ANY_TIME },
    [OP_CREATE_QP] = { create_qp, "create a QP", ANY_TIME },
    [OP_CONNECT] = { connect_qp, "connect its QP", NEEDS_QP },
    [OP_MOVE] = { move_qp, "change its QP's state", NEEDS_QP },
    [OP_DESTROY_QP] = { destroy_qp, "destroy its QP", NEEDS_QP },
    [OP_REGISTER] = { register_region, "register memory", ANY_TIME },
    [OP_DEREGISTER] = { deregister_region, "deregister memory", ANY_TIME },
    [OP_BIND] = { bind_window, "bind a window", NEEDS_QP },
    [OP_RECEIVE] = { post_receive, "post a receive", NEEDS_QP },
    [OP_ARM] = { arm_cq, "arm its CQ", NEEDS_QP },
    [OP_POLL] = { await_completion, "poll its CQ", NEEDS_QP | WAITS },
    [OP_NOTIFICATION] = { await_notification, "read its channel", WAITS },
    [OP_EVENT] = { await_event, "read events", NEEDS_QP | WAITS },
    [OP_STATE] = { await_error_state, "query its QP", NEEDS_QP | WAITS },
    [OP_CHANGED] = { count_changed, "inspect its memory", ANY_TIME },
    [OP_QKEY_VIOLATIONS] = { count_qkey_violations, "query its port",
                             ANY_TIME },
    [OP_MARK_COUNTERS] = { mark_counters, "read counters", ANY_TIME },
    [OP_READ_COUNTERS] = { read_counters, "read counters", ANY_TIME },
    [OP_MOVED_COUNTER] = { get_moved_counter, "read counters", ANY_TIME },
    [OP_RELEASE] = { release, "free its objects", ANY_TIME },
};

const char *operation_purpose(Operation operation)
{
    return operations[operation].purpose;
}

static bool is_acceptable(const End *end, const Call *call)
{
    unsigned traits;

    if (call->operation >= OP_COUNT) {
        return false;
    }
    traits = operations[call->operation].traits;
    return (!(traits & NEEDS_QP) || end->qp_count) &&
           (!(traits & WAITS) || call->value <= LONGEST_WAIT_MS);
}

Reply end_execute(End *end, const Call *call)
{
    Reply reply;

    /* All of it may go to the peer. */
    memset(&reply, 0, sizeof(reply));
    reply.error = is_acceptable(end, call)
                  ? operations[call->operation].run(end, call, &reply) : EINVAL;
    return reply;
}
