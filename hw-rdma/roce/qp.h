/*
 * vcx: the RDMA engine and its queue pairs
 *
 * A QP has three roles.  The requester turns send WQEs into packets, the
 * completer retires them as responses come in, and the responder serves a
 * peer's requests.  No packet is sent while one is being received, so
 * loopback does not recurse.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_QP_H
#define VCX_ROCE_QP_H

#include "qemu/timer.h"
#include "hw/rdma/queue/counter.h"
#include "hw/rdma/queue/srq.h"
#include "hw/rdma/roce/backoff.h"
#include "hw/rdma/roce/impair.h"
#include "hw/rdma/roce/packet.h"
#include "hw/rdma/roce/timeout.h"

#define VCX_RNR_RETRY_FOREVER 7

struct VcxRoce {
    VcxFunction *fn;
    VcxPort *port;
    VcxAckClock ack_clock;

    /* Atomics return their result in the guest's byte order. */
    bool atomics_in_host_order;
    VcxQp *gsi;
    GTree *groups;              /* by GID; NULL if there are none */
    unsigned request_count;
    VcxTally umrs;
    uint64_t page_faults;
    VcxImpairment outgoing;
    VcxImpairment incoming;

    /* QPs in error, whose receive queues have to be polled. */
    QLIST_HEAD(, VcxQp) failed_qps;
    QEMUTimer flush_timer;
};

/*
 * A send WQE between its fetch and its completion.  Here and in the roles,
 * PSNs have 64 bits and so never wrap.
 */
typedef struct VcxRequest {
    QTAILQ_ENTRY(VcxRequest) link;
    uint16_t counter;
    uint8_t opcode;
    uint8_t flags;
    /* The whole message as if it were one packet; no traits if it is local. */
    VcxPacket message;
    VcxPath path;
    VcxSgl sgl;
    uint64_t psn;
    uint64_t end_psn;
    /* Every packet has been sent once, or the local operation is done. */
    bool executed;
    VcxFailure failure;
    /* What it has read is in the requester's result, and not in its buffer. */
    bool has_result;
    VcxFate fate;
    void *observer_data;

    size_t memory;              /* taken for it */
    size_t size;
    const uint8_t *wqe;
    VcxSegment segments[];
} VcxRequest;

#define VCX_REQUEST_MEMORY(wqe_size) \
    (sizeof(VcxRequest) + (wqe_size) / VCX_OCTOWORD * sizeof(VcxSegment) + \
     (wqe_size))
#define VCX_MAX_REQUEST_MEMORY \
    (VCX_REQUEST_MEMORY(VCX_MAX_SEND_WQE) + VCX_ALLOCATION_OVERHEAD)

typedef enum VcxPageFaultState {
    VCX_PAGE_FAULT_NONE,
    VCX_PAGE_FAULT_REPORTED,
    /* The driver has answered, and a fault rule holds the answer back. */
    VCX_PAGE_FAULT_DELAYED,
    /* The responder has yet to tell its peer. */
    VCX_PAGE_FAULT_FAILED,
} VcxPageFaultState;

/* A page that the requester, or the responder, waits for. */
typedef struct VcxPageFault {
    VcxQp *qp;
    VcxPageFaultState state;
    VcxPageFaultType type;
    uint32_t token;
    /* Of the packet that needs the page. */
    uint64_t psn;
    char *cause;
    bool unresolved;
    QEMUTimer timer;
} VcxPageFault;

typedef struct VcxRequester {
    VcxWork work;
    QTAILQ_HEAD(, VcxRequest) requests;
    unsigned request_count;
    /* The request to transmit next; NULL if that has yet to be fetched. */
    VcxRequest *current;

    uint64_t unacked_psn;
    uint64_t next_psn;          /* goes back for a retransmission */
    uint64_t unsent_psn;        /* does not */
    /* The peer owes us an answer for all before it.  It goes back too. */
    uint64_t asked_psn;
    /* Reads and atomics that have been sent and are not complete. */
    unsigned reads;
    /* On its way from a response to the CQE, within one step. */
    uint8_t result[VCX_CQE_ROOM_BEFORE];

    uint8_t retries;
    /* Waits that have run out in a row, and their sum. */
    uint8_t timeouts;
    int64_t silence;
    /* Since the last packet that the peer accepted. */
    uint64_t rnr_naks;
    /* Nothing has been acknowledged since we last went back. */
    bool recovering;
    /* The queue has had a completion with an error. */
    bool has_failed;
    VcxAckWait ack_wait;
    /* Nothing is sent until the timer ends, after an RNR NAK for one. */
    bool paused;
    QEMUTimer pause_timer;

    VcxPageFault page_fault;
} VcxRequester;

/* A read or atomic, kept so that a duplicate can be answered too. */
typedef struct VcxReply {
    bool is_atomic;
    uint64_t original;
    uint32_t pd;
    VcxSegment source;          /* what is left to send */
    uint32_t msn;

    uint64_t first_psn;
    uint64_t next_psn;          /* end_psn once it is answered */
    uint64_t end_psn;
    bool starting;
    bool repeated;
} VcxReply;

typedef struct VcxResponder {
    VcxWork work;
    uint64_t expected_psn;
    uint32_t msn;
    bool established;

    /* The message in progress: VCX_PKT_SEND, VCX_PKT_WRITE or 0. */
    unsigned receiving;
    uint64_t received;
    VcxSegment target;

    bool has_wqe;
    /* The queue has had a completion with an error. */
    bool has_failed;
    /* The peer has been told to try again for want of one. */
    bool lacks_receive;
    VcxRecvWqe wqe;
    /* Where an XRC message's WQE came from; held meanwhile. */
    VcxSrq *xrc_srq;

    VcxReply replies[1 << VCX_LOG_MAX_READS];
    unsigned reply_count;       /* ever made; indexes a ring */
    bool may_owe_reply;         /* or else the ring need not be searched */

    bool ack_due;
    uint8_t ack_syndrome;
    uint64_t ack_psn;
    /* A NAK is out; later packets are dropped until the peer goes back. */
    bool awaiting_resend;

    VcxPageFault page_fault;
} VcxResponder;

struct VcxQp {
    VcxObject obj;
    VcxRoce *roce;
    uint8_t context[IFC_SIZE(qpc)];

    /* Decoded from the context. */
    RoceService service;
    VcxDomain domain;
    VcxPath path;
    uint32_t mtu;

    uint8_t state;              /* MLX5_QPC_STATE_* */
    VcxCq *send_cq;
    VcxCq *recv_cq;
    VcxSrq *srq;
    bool has_sq;
    bool has_rq;
    VcxSendQueue sq;
    VcxRecvQueue rq;

    VcxRequester requester;
    VcxResponder responder;
    QLIST_ENTRY(VcxQp) failed_link;
    /* Why it last failed something, and whether that was a peer's request. */
    char *error;
    bool refused_peer;
    VcxFailure first_failure;
    void *observer_data;
};

#define QPC_GET(qp, field) IFC_GET(qpc, (qp)->context, field)

static inline bool vcx_qp_is_reliable(const VcxQp *qp)
{
    return qp->service == ROCE_RC || qp->service == ROCE_XRC;
}

/* Faults that are meant for programs must not land on these first. */
static inline bool vcx_qp_is_housekeeping(const VcxQp *qp)
{
    return QPC_GET(qp, st) == MLX5_QPC_ST_QP1 ||
           QPC_GET(qp, st) == MLX5_QPC_ST_REG_UMR;
}

/* @code is one of MLX5_QPC_MTU_*. */
static inline uint32_t vcx_mtu_bytes(unsigned code)
{
    return ROCE_MIN_MTU << code >> MLX5_QPC_MTU_256_BYTES;
}

/* Whether @len bytes go to @cq and not to their buffer, if so @asked. */
static inline bool vcx_fits_in_cqe(const VcxCq *cq, uint64_t len, bool asked,
                                   bool asked_for_more)
{
    return asked && len &&
           len <= (asked_for_more ? vcx_cq_room(cq) : VCX_CQE_ROOM_WITHIN);
}

static inline uint64_t vcx_qp_packets(const VcxQp *qp, uint64_t length)
{
    return MAX(DIV_ROUND_UP(length, qp->mtu), 1);
}

static inline void vcx_qp_count(VcxQp *qp, IfcField counter)
{
    vcx_count(qp->obj.fn, QPC_GET(qp, counter_set_id), counter);
}

static inline void vcx_qp_drop(VcxQp *qp, VcxDropCause cause)
{
    vcx_drop(qp->obj.fn->adapter, VCX_DIRECTION_RX, cause);
}

static inline uint32_t vcx_psn_on_wire(uint64_t psn)
{
    return extract64(psn, 0, ROCE_PSN_BITS);
}

/* Returns the PSN nearest to @near that looks like @psn on the wire. */
static inline uint64_t vcx_psn_extend(uint32_t psn, uint64_t near)
{
    return near + sextract32(psn - near, 0, ROCE_PSN_BITS);
}

/* Starts high enough that a duplicate from before it is still positive. */
static inline uint64_t vcx_psn_initial(uint32_t psn)
{
    return BIT_ULL(ROCE_PSN_BITS) + psn;
}

/* qp.c */
void vcx_roce_init(VcxRoce *roce, VcxFunction *fn, VcxPort *port);

/* For when all QPs are gone. */
void vcx_roce_reset(VcxRoce *roce);
void vcx_roce_destroy(VcxRoce *roce);

extern const VcxObjectClass vcx_qp_class;
/* @qpc must name a supported service. */
void vcx_qp_set_up(VcxQp *qp, const uint8_t *qpc);

/* Takes up a changed context, and the state that goes with it. */
void vcx_qp_set_state(VcxQp *qp, uint8_t state);
void vcx_qp_doorbell(VcxQp *qp);

/* Moves the QP to the error state or to RESET, as software has asked. */
void vcx_qp_shut_down(VcxQp *qp, uint8_t state);

/* Moves the QP to the error state and tells the driver by @event. */
void vcx_qp_abort(VcxQp *qp, uint8_t event);
void vcx_qp_log(VcxQp *qp, const char *role, const Error *reason);

/* Keeps @failure for QUERY_QP, unless an earlier one is kept. */
void vcx_qp_record(VcxQp *qp, VcxFailure failure);

/* Describes the next flush of one of the QP's queues. */
VcxFailure vcx_qp_flush_failure(const VcxQp *qp, bool queue_has_failed);

/* Posts a CQE; the QP fails if the CQ has. */
void vcx_qp_complete(VcxQp *qp, VcxCq *cq, VcxCompletion *completion,
                     const VcxCqe *details);

/* admission.c */
bool vcx_qp_admits(const VcxQp *qp, const VcxPacket *packet);

/* Counts and explains a packet that @qp, which may be NULL, did not take. */
void vcx_roce_note_unadmitted(VcxRoce *roce, const VcxQp *qp,
                              const VcxPacket *packet);

/* describe.c */
void *vcx_qp_describe(const VcxObject *obj);

/* wait.c */
/* Returns NULL if the QP waits for nothing. */
VcxQpWait *vcx_qp_describe_wait(const VcxQp *qp, bool has_receives);

/* multicast.c */
/* A group has a node of the tree, an array and its list besides itself. */
#define VCX_GROUP_MEMORY    (4 * VCX_ALLOCATION_OVERHEAD)
#define VCX_MEMBER_MEMORY   (2 * sizeof(VcxQp *))

bool vcx_multicast_join(VcxQp *qp, const uint8_t *gid,
                        const VcxCapacity *capacity);
bool vcx_multicast_leave(VcxQp *qp, const uint8_t *gid);
void vcx_multicast_reset(VcxRoce *roce);

/* Returns the QPs in a group, or NULL if there are none. */
const GPtrArray *vcx_multicast_members(VcxRoce *roce, const uint8_t *gid);

/* network.c */
void vcx_network_init(VcxRoce *roce);

/* If such a packet has to wait, has @work run later and returns false. */
bool vcx_roce_may_send(VcxQp *qp, const VcxPacket *packet, VcxWork *work);

/* Wakes the QPs that waited for room among the delayed frames. */
void vcx_roce_rules_removed(VcxRoce *roce);

bool vcx_qp_is_loopback(VcxQp *qp);

/* Returns the QP that @qp is connected to, if that is one of ours. */
VcxQp *vcx_roce_local_peer(VcxQp *qp);

/* Fills in the packet's source and service, and delivers or transmits it. */
void vcx_roce_send(VcxQp *qp, VcxPacket *packet);

/* Returns false if the frame is for the Ethernet engine. */
bool vcx_roce_receive_frame(VcxRoce *roce, const uint8_t *frame, size_t len);

/* paging.c */
void vcx_paging_start(VcxQp *qp);
void vcx_paging_stop(VcxQp *qp);

/*
 * These three report that a page is absent for the packet @psn, with @done
 * bytes of the message before it.  They return true if the packet is to be
 * tried again later, and false if the access has failed for good.
 */
bool vcx_paging_request(VcxQp *qp, const VcxRequest *request, uint64_t psn,
                        uint32_t done, const Error *cause);
bool vcx_paging_receive(VcxQp *qp, const VcxSrq *srq, uint32_t done,
                        uint16_t packet_length, const Error *cause);
bool vcx_paging_remote(VcxQp *qp, VcxPageFaultType type, uint64_t psn,
                       const VcxSegment *target, uint32_t done,
                       const Error *cause);

/*
 * Says whether the responder's fault keeps it from the packet @psn: for now,
 * or, if @errp is set, for good.
 */
bool vcx_paging_holds_up(VcxQp *qp, uint64_t psn, Error **errp);

/* Takes the driver's answer, which may come after the QP has moved on. */
void vcx_paging_resume(VcxRoce *roce, uint32_t token, bool unresolved);

static inline bool vcx_page_fault_is_open(const VcxPageFault *fault)
{
    return fault->state == VCX_PAGE_FAULT_REPORTED ||
           fault->state == VCX_PAGE_FAULT_DELAYED;
}

/* request.c */
/* Unless the QP has no request, there must be memory for the largest. */
VcxRequest *vcx_request_fetch(VcxQp *qp);

/*
 * Decodes the next WQE of @sq, a copy of the QP's queue, with no effect on
 * the QP.  A bad one has a failure.  The caller frees it with g_free().
 */
VcxRequest *vcx_request_peek(VcxQp *qp, VcxSendQueue *sq);
const char *vcx_request_name(const VcxRequest *request);
void vcx_request_free(VcxQp *qp, VcxRequest *request);
void vcx_request_fail(VcxQp *qp, VcxRequest *request, VcxFailure failure,
                      const Error *reason);

/* Fails the request because its fate says so. */
void vcx_request_fail_on_purpose(VcxQp *qp, VcxRequest *request);

static inline bool vcx_request_reads(const VcxRequest *request)
{
    return request->message.traits & (VCX_PKT_READ | VCX_PKT_ATOMIC);
}

static inline unsigned vcx_request_fence(const VcxRequest *request)
{
    return FIELD_EX8(request->flags, VCX_CONTROL, FENCE);
}

/* requester.c */
bool vcx_requester_step(VcxWork *work);

/* completer.c */
void vcx_completer_receive(VcxQp *qp, const VcxPacket *packet);

/* Completes the oldest request if its outcome is known. */
bool vcx_completer_retire(VcxQp *qp);

/* Starts the wait for an answer, if one is owed and no wait is running. */
void vcx_completer_expect_ack(VcxQp *qp);
void vcx_completer_pause(VcxQp *qp, int64_t delay);

/* Sends all that is not acknowledged again, at no cost in retries. */
void vcx_completer_start_over(VcxQp *qp);
void vcx_completer_check_timeout(VcxQp *qp);

/* responder.c */
void vcx_responder_receive(VcxQp *qp, const VcxPacket *packet);

/* Completes one receive WQE as flushed, if there is any. */
bool vcx_responder_flush(VcxQp *qp);

/*
 * Ends the current message with an error that concerns no receive WQE.  It is
 * an access violation if there is a @failure to record.
 */
void vcx_responder_refuse(VcxQp *qp, const char *role, uint8_t nak,
                          uint64_t psn, VcxFailure failure,
                          const Error *reason);

/* reply.c */
bool vcx_reply_step(VcxWork *work);
void vcx_reply_ack(VcxQp *qp, uint8_t syndrome, uint64_t psn);
bool vcx_reply_has_room(VcxQp *qp);

/* Queues the answer to the read or atomic at the expected PSN. */
void vcx_reply_add(VcxQp *qp, VcxReply reply);
void vcx_reply_repeat(VcxQp *qp, const VcxPacket *request, uint64_t psn);

/* Sends an acknowledgement that is due now, before the QP goes away. */
void vcx_reply_finish(VcxQp *qp);

/* umr.c */
VcxSyndrome vcx_umr_execute(VcxQp *qp, const VcxRequest *request, Error **errp);

/* Whether the UMR may take away what earlier requests still need. */
bool vcx_umr_may_revoke(const VcxRequest *request);

/* Whether it makes a key that a peer can use. */
bool vcx_umr_opens_to_peers(const VcxRequest *request);

static inline uint32_t vcx_umr_key(const VcxRequest *request)
{
    return request->message.immediate;
}

#endif
