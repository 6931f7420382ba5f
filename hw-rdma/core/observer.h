/*
 * vcx: the hooks through which the checker observes the RDMA engine
 *
 * The engine knows nothing of hazards.  It announces events, and where the
 * specification allows several behaviours, it lets the observer choose.
 * Without an observer it chooses the fastest.
 *
 * An observer may read and write guest memory and schedule work.  It must not
 * change a QP, key or queue.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_OBSERVER_H
#define VCX_CORE_OBSERVER_H

#include "hw/rdma/core/typedefs.h"

typedef struct VcxObserver VcxObserver;

/* What the observer can make a QP postpone. */
typedef enum VcxHold {
    VCX_HOLD_FETCH,             /* of its next send WQE */
    VCX_HOLD_REPLY,             /* acknowledgements and responses */
    VCX_HOLD_FLUSH,
} VcxHold;

/* What arriving bytes are for. */
typedef enum VcxArrivalKind {
    VCX_ARRIVAL_RESPONSE,       /* to our READ or atomic */
    VCX_ARRIVAL_SEND,
    VCX_ARRIVAL_WRITE,
    VCX_ARRIVAL__MAX,
} VcxArrivalKind;

struct VcxObserver {
    /* The QP has entered a new state, and done nothing in it yet. */
    void (*state_changed)(VcxQp *qp);
    /* The QP is discarding its work, because of a reset or its destruction. */
    void (*stopping)(VcxQp *qp);
    void (*srq_created)(VcxSrq *srq);
    void (*srq_destroying)(VcxSrq *srq);
    /*
     * The key's table has changed, or its context is about to become @mkc,
     * which is NULL if the key is being destroyed.  @qpn is the QP whose UMR
     * does it, or 0.
     */
    void (*key_changing)(const VcxMkey *mkey, const uint8_t *mkc, uint32_t qpn);

    /* The life of a send request. */
    void (*doorbell)(VcxQp *qp);
    void (*fetched)(VcxQp *qp, VcxRequest *request);
    /* @packet is number @index of the request.  Its notes may be filled in. */
    void (*sending)(VcxQp *qp, const VcxRequest *request, uint64_t index,
                    VcxPacket *packet);
    void (*retiring)(VcxQp *qp, const VcxRequest *request);

    /* A peer's packet is in sequence, and is about to be checked. */
    void (*serving)(const VcxConnection *conn, const VcxPacket *packet);
    void (*reads_exceeded)(const VcxConnection *conn, const VcxPacket *packet);
    /* @srq is NULL if the WQE came from the QP's own queue. */
    void (*receive_taken)(VcxQp *qp, VcxSrq *srq);

    /* A CQE of either queue is about to be written. */
    void (*completing)(VcxQp *qp, const VcxCq *cq,
                       const VcxCompletion *completion);

    /* If it returns true, the observer must reschedule the QP's work later. */
    bool (*holds)(VcxQp *qp, VcxHold what);
    /* Software is stopping the QP.  Returns whether a hold ends for that. */
    bool (*releases)(VcxQp *qp, VcxHold what);
    /* Whether the next WQE starts before the UMR that was fetched last acts. */
    bool (*overtakes_umr)(VcxQp *qp);
    /* Returns a placer that stores @packet's payload instead of the engine. */
    VcxPlacer *(*placer)(VcxQp *qp, VcxArrivalKind kind,
                         const VcxPacket *packet);
    /* READs are sent while fewer packets than this are owed to the QP. */
    unsigned read_window;
};

#define VCX_OBSERVE(fn, event, ...)                         \
    do {                                                    \
        if (unlikely((fn)->adapter->observer)) {            \
            (fn)->adapter->observer->event(__VA_ARGS__);    \
        }                                                   \
    } while (0)

/* Without an observer, the answer is false or NULL. */
#define VCX_ASK(fn, choice, ...)            \
    (unlikely((fn)->adapter->observer) ?    \
     (fn)->adapter->observer->choice(__VA_ARGS__) : 0)

#endif
