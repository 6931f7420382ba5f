/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Helpers for writing probes.  A failure during set-up skips the probe. */
#ifndef PAIR_H
#define PAIR_H

#include "end.h"

#define MEMORY (16 * KIB)
#define PATH_MTU 1024u
#define SMALL 64u
#define ATOMIC_SIZE 8u
#define GRH_SIZE ((uint32_t)sizeof(struct ibv_grh))
#define FIRST_PSN 1000
#define USUAL_TIMEOUT 14
#define MOST_RETRIES 7
/* If another process has this key, it is in another PD. */
#define NO_KEY 0xdeadbeef
/* How long to look for something that nothing has announced. */
#define GLANCE_MS 10

typedef struct Side {
    End end;
    const char *name;
    /* A probe may change these before pair_open(). */
    QpShape shape;
    Connection connection;
    uint32_t size;
    /* All of its memory, with every right. */
    Region memory;
    unsigned receives_posted;
    bool has_qp, moved_by_hand;
} Side;

/* A work request with its one SGE. */
typedef struct Request {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
} Request;

/* The requester is always in this process. */
extern Side requester, responder;

/* pair.c */

bool is_loopback(void);
struct ibv_port_attr requester_port(void);
unsigned mtu_bytes(enum ibv_mtu mtu);

/* Two RC QPs that allow everything.  Each probe begins with this plan. */
void pair_plan(void);
/* Makes the requester time out. */
void plan_timeout(unsigned timeout, unsigned retries);
/* The same, with the shortest time-out that a card honours. */
void plan_short_timeout(void);
void pair_open(void);
/* Gives each side a new QP, and connects those. */
void pair_add_qps(void);
void pair_close(void);

Reply try_call(Side *side, Call call);
Reply call(Side *side, Call call);
/* For the operations that take a value or nothing, and give the same. */
int64_t ask(Side *side, Operation operation, uint64_t value);
void connect_side(Side *side);
void move_to(Side *side, enum ibv_qp_state state);
void destroy_qp(Side *side);
Region add_region(Side *side, Span span);
void post_receive(Side *side, Region region, uint32_t length);
Completion next_completion(Side *side, uint32_t wait_ms);

/* Signalled, from the start of one side's memory to that of the other's. */
Request request(enum ibv_wr_opcode opcode, uint32_t length);
void aim(Request *request, Region target);
/* Posts all with one doorbell. */
void post_list(Request *requests, unsigned count);
void post(Request request);
/* For a step that only leads up to what the probe is about. */
void require_success(Side *side);

/* observe.c.  docs/fidelity.md explains the fields of the report. */

/* --patience, plus all the time-outs that the requester may go through. */
uint32_t longest_wait_ms(void);
void put_completion(const char *prefix, Completion completion);
/* Waits for @count, and takes any more that follow at once. */
void put_completions(const char *name, Side *side, unsigned count);
void put_state(const char *name, Side *side);
unsigned psn_advance(void);
void mark_counters(void);
void put_counters(void);
/* Posts the request, and reports all that follows at both sides. */
void attempt(Request request);
/* The same, with the counters that move. */
void attempt_counted(Request request);

#endif
