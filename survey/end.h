/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One end of a connection: a QP, its CQ and some memory.  Probes drive it by
 * calls that hold no pointers, so the responder can be in another process.
 */
#ifndef END_H
#define END_H

#include "counters.h"

#define QUEUE_DEPTH 16
#define QKEY 0x5eed
#define MOST_QPS 2
#define MOST_REGIONS 3
#define MOST_MEMORY MIB
#define LONGEST_WAIT_MS (600 * MS_PER_SECOND)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
                    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
/* For a status or an event that did not come in time. */
#define NOTHING (-1)

typedef struct Address {
    uint8_t gid[sizeof(union ibv_gid)];
    uint32_t lid, qpn;
} Address;

typedef struct Region {
    uint64_t addr;
    uint32_t lkey, rkey;
} Region;

typedef struct Completion {
    int32_t status;
    uint32_t vendor_err, bytes;
} Completion;

typedef struct QpShape {
    uint32_t type, send_sges, inline_bytes, signal_all;
} QpShape;

typedef struct Connection {
    Address peer;
    /* The QP goes from its present state up to this one. */
    uint32_t state;
    uint32_t access, mtu, send_psn, receive_psn, reads_served;
    uint32_t timeout, retries, rnr_retries;
} Connection;

/* A part of the end's memory, to register or to bind a window to. */
typedef struct Span {
    uint32_t offset, length, access;
    uint32_t in_other_pd, window_type;
} Span;

/* Each names the member of Call that it takes, and of Reply that it gives. */
typedef enum Operation {
    OP_ALLOCATE,        /* value: bytes */
    OP_CREATE_QP,       /* shape -> address; an earlier QP stays, unused */
    OP_CONNECT,         /* connection */
    OP_MOVE,            /* value: state */
    OP_DESTROY_QP,
    OP_REGISTER,        /* span -> region */
    OP_DEREGISTER,      /* the newest region */
    OP_BIND,            /* span -> region; posts a bind to the newest region */
    OP_RECEIVE,         /* sge */
    OP_ARM,             /* value: solicited only */
    OP_POLL,            /* value: ms to wait -> completion */
    OP_NOTIFICATION,    /* value: ms to wait -> value: whether one came */
    OP_EVENT,           /* value: ms to wait -> value: type */
    OP_STATE,           /* value: ms to wait for ERR -> value */
    OP_CHANGED,         /* -> value: bytes of memory that were written */
    OP_QKEY_VIOLATIONS, /* -> value */
    OP_MARK_COUNTERS,
    OP_READ_COUNTERS,   /* -> value: how many have moved since the mark */
    OP_MOVED_COUNTER,   /* value: index -> counter */
    OP_RELEASE,         /* frees all that the others made */
    OP_COUNT
} Operation;

typedef struct Call {
    uint64_t operation;
    union {
        uint64_t value;
        QpShape shape;
        Connection connection;
        Span span;
        struct ibv_sge sge;
    };
} Call;

typedef struct Reply {
    /* An errno value, or 0. */
    int64_t error;
    union {
        int64_t value;
        Address address;
        Region region;
        Completion completion;
        Counter counter;
    };
} Reply;

typedef struct End {
    /* The socket to a remote end, or -1.  If remote, the rest is unused. */
    int socket;

    struct ibv_context *context;
    uint8_t port, gid_index;
    /* What its memory holds until something is written there. */
    uint8_t fill;
    struct ibv_pd *pd, *other_pd;
    struct ibv_comp_channel *channel;

    uint8_t *memory;
    size_t size;
    struct ibv_cq *cq;
    struct ibv_qp *qps[MOST_QPS];
    struct ibv_mr *regions[MOST_REGIONS];
    unsigned qp_count, region_count;
    struct ibv_mw *window;
    struct ibv_ah *ah;
    Counters mark, moved;
} End;

/* end.c */

/* A null @device means the first. */
void end_open(End *end, const char *device, int port, int gid_index,
              uint8_t fill);
struct ibv_qp *end_qp(const End *end);
/* Describes the operation, for a message that begins with "cannot". */
const char *operation_purpose(Operation operation);
/* Trusts nothing in @call. */
Reply end_execute(End *end, const Call *call);

/* tcp.c */

/* Serves one client's calls on @end, until it disconnects. */
void tcp_serve(End *end, const char *host, const char *port);
int tcp_connect(const char *host, const char *port);
Reply tcp_call(int socket, const Call *call);

#endif
