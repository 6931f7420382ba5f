/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets up a probe's two QPs, and posts its requests. */
#include "pair.h"

#define READS_SERVED 16
#define RNR_RETRIES 6

Side requester = { .name = "requester" }, responder = { .name = "responder" };

bool is_loopback(void)
{
    return responder.end.socket < 0;
}

struct ibv_port_attr requester_port(void)
{
    struct ibv_port_attr attr;

    if (ibv_query_port(requester.end.context, requester.end.port, &attr)) {
        die("cannot query the port");
    }
    return attr;
}

unsigned mtu_bytes(enum ibv_mtu mtu)
{
    return 256 << mtu >> IBV_MTU_256;
}

Reply try_call(Side *side, Call call)
{
    return side->end.socket < 0 ? end_execute(&side->end, &call)
                                : tcp_call(side->end.socket, &call);
}

Reply call(Side *side, Call call)
{
    Reply reply = try_call(side, call);

    if (reply.error) {
        skip("the %s cannot %s: %s", side->name,
             operation_purpose(call.operation), strerror(reply.error));
    }
    return reply;
}

int64_t ask(Side *side, Operation operation, uint64_t value)
{
    return call(side, (Call) { operation, .value = value }).value;
}

static void plan_side(Side *side)
{
    side->size = MEMORY;
    side->shape = (QpShape) { .type = IBV_QPT_RC };
    side->connection = (Connection) {
        .state = IBV_QPS_RTS,
        .access = ALL_ACCESS,
        .mtu = IBV_MTU_1024,
        .send_psn = FIRST_PSN,
        .receive_psn = FIRST_PSN,
        .reads_served = READS_SERVED,
        /* None: with a slow peer, retransmissions would move counters. */
        .timeout = 0,
        .retries = MOST_RETRIES,
        .rnr_retries = RNR_RETRIES,
    };
    side->receives_posted = 0;
    side->moved_by_hand = false;
}

void pair_plan(void)
{
    plan_side(&requester);
    plan_side(&responder);
}

void plan_timeout(unsigned timeout, unsigned retries)
{
    requester.connection.timeout = timeout;
    requester.connection.retries = retries;
}

void plan_short_timeout(void)
{
    plan_timeout(USUAL_TIMEOUT, 1);
}

Region add_region(Side *side, Span span)
{
    return call(side, (Call) { OP_REGISTER, .span = span }).region;
}

static void give_memory(Side *side)
{
    ask(side, OP_ALLOCATE, side->size);
    side->memory = add_region(side, (Span) {
        .length = side->size, .access = ALL_ACCESS
    });
}

static Address create_qp(Side *side)
{
    side->has_qp = true;
    return call(side, (Call) { OP_CREATE_QP, .shape = side->shape }).address;
}

void connect_side(Side *side)
{
    call(side, (Call) { OP_CONNECT, .connection = side->connection });
}

void pair_add_qps(void)
{
    responder.connection.peer = create_qp(&requester);
    requester.connection.peer = create_qp(&responder);
    connect_side(&responder);
    connect_side(&requester);
}

void pair_open(void)
{
    give_memory(&requester);
    give_memory(&responder);
    pair_add_qps();
}

void pair_close(void)
{
    if (try_call(&requester, (Call) { .operation = OP_RELEASE }).error ||
        try_call(&responder, (Call) { .operation = OP_RELEASE }).error) {
        die("cannot free what a probe has made");
    }
}

void move_to(Side *side, enum ibv_qp_state state)
{
    ask(side, OP_MOVE, state);
    side->moved_by_hand = true;
}

void destroy_qp(Side *side)
{
    ask(side, OP_DESTROY_QP, 0);
    side->has_qp = false;
}

void post_receive(Side *side, Region region, uint32_t length)
{
    call(side, (Call) {
        OP_RECEIVE, .sge = { region.addr, length, region.lkey }
    });
    side->receives_posted++;
}

Completion next_completion(Side *side, uint32_t wait_ms)
{
    return call(side, (Call) { OP_POLL, .value = wait_ms }).completion;
}

void require_success(Side *side)
{
    int status = next_completion(side, patience_ms).status;

    if (status != IBV_WC_SUCCESS) {
        skip("a correct request of the %s gave %s", side->name,
             status == NOTHING ? "no completion" : ibv_wc_status_str(status));
    }
}

void aim(Request *request, Region target)
{
    struct ibv_send_wr *wr = &request->wr;

    if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        wr->wr.atomic.remote_addr = target.addr;
        wr->wr.atomic.rkey = target.rkey;
        wr->wr.atomic.compare_add = 1;
    } else {
        wr->wr.rdma.remote_addr = target.addr;
        wr->wr.rdma.rkey = target.rkey;
    }
}

Request request(enum ibv_wr_opcode opcode, uint32_t length)
{
    Request made = {
        .wr = { .opcode = opcode, .num_sge = !!length,
                .send_flags = IBV_SEND_SIGNALED },
        .sge = { requester.memory.addr, length, requester.memory.lkey },
    };

    if (requester.shape.type == IBV_QPT_UD) {
        made.wr.wr.ud.ah = requester.end.ah;
        made.wr.wr.ud.remote_qpn = requester.connection.peer.qpn;
        made.wr.wr.ud.remote_qkey = QKEY;
    } else {
        aim(&made, responder.memory);
    }
    return made;
}

void post_list(Request *requests, unsigned count)
{
    struct ibv_send_wr *refused;
    int error;

    for (unsigned i = 0; i < count; i++) {
        requests[i].wr.sg_list = requests[i].wr.sg_list ?: &requests[i].sge;
        requests[i].wr.next = i + 1 < count ? &requests[i + 1].wr : NULL;
    }
    error = ibv_post_send(end_qp(&requester.end), &requests->wr, &refused);
    if (error) {
        skip("ibv_post_send refuses the request: %s", strerror(error));
    }
}

void post(Request request)
{
    post_list(&request, 1);
}
