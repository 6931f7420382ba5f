/*
 * vcx: the checker's state for each queue, and its internal functions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CHECK_WATCH_H
#define VCX_CHECK_WATCH_H

#include "hw/rdma/check/check.h"

/*
 * The guest resumes as soon as its doorbell or command returns.  The checker
 * must take its copies before then, so it may work for longer than a slice.
 */
#define VCX_CHECK_BURST_BYTES   (8 * VCX_SLICE_BYTES)

/* Beyond these, requests go unwatched and data is placed as it arrives. */
#define VCX_MAX_POSTING_MEMORY  (256 * MiB)
#define VCX_MAX_STAGE_MEMORY    (32 * MiB)

/* Our copy of a send or receive WQE, until the engine is done with it. */
typedef struct VcxPosting {
    QTAILQ_ENTRY(VcxPosting) link;
    /* Counts the queue's WQEs from 1. */
    uint64_t ordinal;
    size_t memory;
    VcxSgl sgl;

    /* The rest is for sends, except that a receive has its segments here. */
    VcxRequest *request;
    int64_t due;
    /* Among the QP's reads, or its UMRs. */
    QTAILQ_ENTRY(VcxPosting) kind_link;
    /* A checksum for each packet's data; NULL if that is not compared. */
    uint32_t *sums;
    uint64_t sum_count;
    uint64_t summed;

    VcxSegment segments[];
} VcxPosting;

typedef QTAILQ_HEAD(, VcxPosting) VcxPostings;

/* A queue's outstanding WQEs, oldest first. */
typedef struct VcxLedger {
    VcxChecker *checker;
    VcxPostings postings;
    uint64_t last_ordinal;
    /* For each key's index, how many segments name it. */
    GHashTable *keys;
} VcxLedger;

/* Posting a receive rings no doorbell, so this is brought up to date lazily. */
typedef struct VcxReceiveWatch {
    QLIST_ENTRY(VcxReceiveWatch) link;
    const VcxSrq *srq;          /* NULL for a QP's own queue */
    VcxLedger ledger;
    /* A copy of the queue's position, just past the ledger's last WQE. */
    VcxRecvQueue ahead;
    /* An SRQ's suspected hazard, until a QP that receives inherits it. */
    char *suspicion;
} VcxReceiveWatch;

/* A key-in-use hazard that counts only if the program goes on. */
typedef struct VcxSuspicion {
    char *text;
    /* Linked once the QP has a later completion, for the program to poll. */
    QLIST_ENTRY(VcxWatch) link;
    uint32_t cq;
    uint32_t cq_index;
} VcxSuspicion;

typedef struct VcxPiece VcxPiece;

/* Data that has arrived and passed its checks, and is not yet in memory. */
typedef struct VcxStage {
    VcxPlacer placer;
    struct VcxWatch *watch;
    VcxArrivalKind kind;
    QLIST_ENTRY(VcxStage) link;
    QSIMPLEQ_HEAD(, VcxPiece) pieces;
    unsigned count;
    /* The current WRITE is placed in order, relaxed or not. */
    bool keeps_order;
    /* For a WRITE: bytes of this packet before those that are placed first. */
    size_t before_tail;
    /* When WRITEs are placed, and whether one has ended and awaits that. */
    int64_t due;
    bool has_ended;
} VcxStage;

/* The checker's state for a QP, from INIT until reset or destruction. */
typedef struct VcxWatch {
    QLIST_ENTRY(VcxWatch) link;
    VcxChecker *checker;
    VcxQp *qp;
    VcxWork work;

    /* How many seeded random choices have been made for this QP. */
    uint64_t choices;
    GSequenceIter *sleep;
    int64_t wake_time;
    int64_t start_due;
    int64_t reply_due;
    int64_t flush_due;
    /* It is about to be reset, and its requests wait no longer. */
    bool is_hurried;

    VcxLedger sends;
    /* A copy of the send queue's position, just past the ledger's last WQE. */
    VcxSendQueue ahead;
    /* The first that the engine has yet to fetch. */
    VcxPosting *unfetched;
    VcxPostings reads;
    VcxPostings umrs;
    /* The ordinals of the last requests with a fence that covers those. */
    uint64_t read_fence;
    uint64_t umr_fence;

    VcxReceiveWatch receives;
    /* The ordinal of the last receive it took, from its queue or an SRQ. */
    uint64_t receive_ordinal;
    VcxSuspicion suspicion;
    VcxStage stages[VCX_ARRIVAL__MAX];
    bool mtu_reported;
} VcxWatch;

static inline VcxChecker *vcx_checker_of(const VcxFunction *fn)
{
    return container_of(fn->adapter->observer, VcxChecker, observer);
}

static inline bool vcx_hazard_is_allowed(const VcxWatch *watch, VcxHazardId id)
{
    return watch->checker->adapter->settings->allowed_hazards & BIT(id);
}

static inline uint32_t vcx_key_index(uint32_t key)
{
    return FIELD_EX32(key, VCX_KEY, INDEX);
}

/* check.c */
VcxWatch *vcx_watch_new(VcxQp *qp);
bool vcx_checker_has_time(const VcxChecker *checker);

/* hazards.c */
void vcx_hazard_report(VcxWatch *watch, VcxHazardId id, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);
void vcx_hazards_clear(VcxHazards *hazards);
void vcx_hazards_save(const VcxHazards *hazards, VcxStream *s);
void vcx_hazards_load(VcxHazards *hazards, VcxStream *s);

/* Returns a description by which a programmer can identify the request. */
char *vcx_posting_describe(const VcxPosting *posting);

/* pace.c */
void vcx_pace_init(VcxPace *pace);
void vcx_pace_destroy(VcxPace *pace);

/* Both choose a random future time.  Only the first may be far off. */
int64_t vcx_pace_later(VcxWatch *watch);
int64_t vcx_pace_soon(VcxWatch *watch);

/* Whether to do something that costs bandwidth this time. */
bool vcx_pace_takes_trouble(VcxWatch *watch);

/* If @time is in the future, wakes the QP's work then and returns true. */
bool vcx_pace_wait(VcxWatch *watch, int64_t time);
void vcx_pace_sleep(VcxWatch *watch, int64_t time);
void vcx_pace_forget(VcxWatch *watch);

/* ledger.c */
void vcx_ledger_init(VcxLedger *ledger, VcxChecker *checker);
void vcx_ledger_destroy(VcxLedger *ledger);
bool vcx_ledger_has_room(const VcxLedger *ledger);

/* The first takes ownership of @request; the second copies @sgl. */
VcxPosting *vcx_posting_of_send(VcxRequest *request);
VcxPosting *vcx_posting_of_receive(const VcxSgl *sgl);
/*
 * Takes ownership of @posting, whose memory must count only what it points to.
 */
void vcx_ledger_add(VcxLedger *ledger, VcxPosting *posting);
void vcx_ledger_remove(VcxLedger *ledger, VcxPosting *posting);

/* Returns the oldest that names @key's index, or NULL. */
const VcxPosting *vcx_ledger_find(const VcxLedger *ledger, uint32_t key);
bool vcx_sgl_names(const VcxSgl *sgl, uint32_t key);

/* sends.c */
void vcx_sends_posted(VcxWatch *watch);

/* Reads further in the send queue.  Returns false if nothing is left. */
bool vcx_sends_step(VcxWatch *watch);
bool vcx_sends_hold_fetch(VcxWatch *watch);
void vcx_sends_fetched(VcxWatch *watch, VcxRequest *request);
void vcx_sends_remove(VcxWatch *watch, VcxPosting *posting);

/* source.c */
/* Makes room for the checksums of a request that has data in memory. */
void vcx_source_watch(VcxWatch *watch, VcxPosting *posting);

/* Computes the next few checksums. */
void vcx_source_sum(VcxWatch *watch, VcxPosting *posting);
void vcx_source_compare(VcxWatch *watch, VcxPosting *posting, uint64_t index,
                        const VcxPacket *packet);

/* fences.c */
/* Returns whether an earlier request may yet change the new one's data. */
bool vcx_fences_check(VcxWatch *watch, VcxPosting *posting);
/* Returns false if it is neither a read nor a UMR. */
bool vcx_fences_remember(VcxWatch *watch, VcxPosting *posting);
void vcx_fences_forget(VcxWatch *watch, VcxPosting *posting);

/* keys.c */
void vcx_keys_changing(const VcxMkey *mkey, const uint8_t *mkc, uint32_t qpn);
void vcx_keys_receive_taken(VcxWatch *watch, VcxReceiveWatch *receives);
void vcx_keys_completing(VcxWatch *watch, const VcxCq *cq);

/* Reports what is suspected: at once, or if the completion has been polled. */
void vcx_keys_confirm(VcxWatch *watch);
void vcx_keys_poll(VcxWatch *watch);
void vcx_keys_resetting(VcxWatch *watch);

/* peers.c */
void vcx_peers_check_port(VcxWatch *watch);
void vcx_peers_serving(VcxWatch *watch, const VcxConnection *conn,
                       const VcxPacket *packet);
void vcx_peers_reads_exceeded(const VcxConnection *conn,
                              const VcxPacket *packet);

/* placement.c */
void vcx_stage_init(VcxStage *stage, VcxWatch *watch, VcxArrivalKind kind);
VcxPlacer *vcx_stage_open(VcxQp *qp, VcxArrivalKind kind,
                          const VcxPacket *packet);
void vcx_stage_commit(VcxStage *stage);
void vcx_stage_discard(VcxStage *stage);
void vcx_stage_save(const VcxStage *stage, VcxStream *s);
void vcx_stage_load(VcxStage *stage, VcxStream *s);
void vcx_stages_commit(VcxChecker *checker, VcxArrivalKind kind);

/* Places the QP's WRITEs if due.  Returns whether one that has ended waits. */
bool vcx_stage_holds_writes(VcxWatch *watch);

#endif
