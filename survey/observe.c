/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waits for what follows a request, and puts it in the report. */
#include "pair.h"

#define PSN_MASK 0xffffff
#define MOST_COMPLETIONS (2 * QUEUE_DEPTH)
#define FIELD_NAME_SIZE 32
/* A time-out's unit is 4.096 us, and it may take four times as long. */
#define TIMEOUT_UNIT_MS (4 * 4.096e-3)

static void put_name(const char *field, const char *const *names, size_t count,
                     int64_t value)
{
    if (value == NOTHING) {
        put_text(field, "none");
    } else if ((uint64_t)value < count && names[value]) {
        put_text(field, names[value]);
    } else {
        put_number(field, value);
    }
}

static int64_t put_state_of(const char *field, Side *side, uint32_t wait_ms)
{
    static const char *const names[] = {
        [IBV_QPS_RESET] = "RESET", [IBV_QPS_INIT] = "INIT",
        [IBV_QPS_RTR] = "RTR", [IBV_QPS_RTS] = "RTS", [IBV_QPS_SQD] = "SQD",
        [IBV_QPS_SQE] = "SQE", [IBV_QPS_ERR] = "ERR",
    };
    int64_t state = ask(side, OP_STATE, wait_ms);

    put_name(field, names, ARRAY_SIZE(names), state);
    return state;
}

void put_state(const char *name, Side *side)
{
    put_state_of(name, side, 0);
}

static void put_event(const char *field, Side *side, uint32_t wait_ms)
{
    static const char *const names[] = {
        [IBV_EVENT_QP_FATAL] = "QP_FATAL",
        [IBV_EVENT_QP_REQ_ERR] = "QP_REQ_ERR",
        [IBV_EVENT_QP_ACCESS_ERR] = "QP_ACCESS_ERR",
        [IBV_EVENT_COMM_EST] = "COMM_EST",
    };

    put_name(field, names, ARRAY_SIZE(names), ask(side, OP_EVENT, wait_ms));
}

void put_completion(const char *prefix, Completion completion)
{
    char field[FIELD_NAME_SIZE];

    snprintf(field, sizeof(field), "%sstatus", prefix);
    put_name(field, NULL, 0, completion.status);
    if (completion.status > IBV_WC_SUCCESS) {
        snprintf(field, sizeof(field), "%svendor_err", prefix);
        put_number(field, completion.vendor_err);
    }
}

void put_completions(const char *name, Side *side, unsigned count)
{
    char text[MOST_COMPLETIONS * sizeof(" -2147483648/0xffffffff")];
    size_t used = 0;

    for (unsigned i = 0; i < MOST_COMPLETIONS; i++) {
        Completion next = next_completion(side, i < count ? longest_wait_ms()
                                                          : GLANCE_MS);

        if (next.status == NOTHING) {
            break;
        }
        used += sprintf(text + used, i ? " %d" : "%d", next.status);
        if (next.status != IBV_WC_SUCCESS) {
            used += sprintf(text + used, "/0x%02x", next.vendor_err);
        }
    }
    put_text(name, used ? text : "none");
}

unsigned psn_advance(void)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    if (ibv_query_qp(end_qp(&requester.end), &attr, IBV_QP_SQ_PSN, &init)) {
        skip("the requester cannot query its QP");
    }
    return (attr.sq_psn - requester.connection.send_psn) & PSN_MASK;
}

void mark_counters(void)
{
    if (!is_loopback()) {
        ask(&responder, OP_MARK_COUNTERS, 0);
    }
    ask(&requester, OP_MARK_COUNTERS, 0);
}

static void add_moved(Counters *sum, Side *side)
{
    int64_t count = ask(side, OP_READ_COUNTERS, 0);

    for (int i = 0; i < count && i < MOST_COUNTERS; i++) {
        Counter moved = call(side, (Call) {
            OP_MOVED_COUNTER, .value = i
        }).counter;

        moved.name[sizeof(moved.name) - 1] = '\0';
        counters_add(sum, moved.name, moved.value);
    }
}

static void put_table(const char *name, const Counters *counters)
{
    begin_object(name);
    for (unsigned i = 0; i < counters->count; i++) {
        put_number(counters->each[i].name, counters->each[i].value);
    }
    end_object();
}

void put_counters(void)
{
    Counters sum = {};

    if (!is_loopback()) {
        add_moved(&sum, &responder);
        put_table("peer_counters", &sum);
    }
    add_moved(&sum, &requester);
    put_table("counters", &sum);
}

static bool is_fatal_nak(int status)
{
    return status == IBV_WC_REM_INV_REQ_ERR ||
           status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR;
}

/*
 * InfiniBand's rules say what is worth a long wait: a responder that has
 * refused a request fails, and tells its owner by a completion or an event.
 */
static void observe_responder(int requester_status)
{
    bool was_told = responder.moved_by_hand;
    bool fails = is_fatal_nak(requester_status);
    int64_t state;

    if (responder.receives_posted) {
        Completion received = next_completion(&responder, patience_ms);

        put_completion("recv_", received);
        fails |= received.status > IBV_WC_SUCCESS;
        was_told |= received.status > IBV_WC_SUCCESS &&
                    received.status != IBV_WC_WR_FLUSH_ERR;
    }
    state = put_state_of("peer_state", &responder, fails ? patience_ms : 0);
    put_event("peer_event", &responder,
              state == IBV_QPS_ERR && !was_told ? patience_ms : GLANCE_MS);
}

uint32_t longest_wait_ms(void)
{
    const Connection *connection = &requester.connection;

    return patience_ms + TIMEOUT_UNIT_MS * (1u << connection->timeout) *
                         (connection->retries + 1);
}

void attempt(Request request)
{
    double start = now_ms();
    Completion done;

    post(request);
    done = next_completion(&requester, longest_wait_ms());
    put_ms("ms", now_ms() - start);
    put_completion("", done);

    if (responder.has_qp) {
        observe_responder(done.status);
    }
    put_state("state", &requester);
    put_event("event", &requester, 0);
    put_number("psn_advance", psn_advance());
    put_number("placed", ask(&responder, OP_CHANGED, 0));
}

void attempt_counted(Request request)
{
    mark_counters();
    attempt(request);
    put_counters();
}
