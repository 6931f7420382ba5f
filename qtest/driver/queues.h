/*
 * A libqos driver for vcx: rings, EQs, CQs and work queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_QUEUES_H
#define VCX_DRIVER_QUEUES_H

#include "adapter.h"

#define MAX_PAGES 64

/* Memory on pages that are neither adjacent nor in order. */
typedef struct Pages {
    Adapter *adapter;
    uint64_t addresses[MAX_PAGES];
    unsigned count;
    unsigned shift;
    size_t offset;
} Pages;

Pages pages_new(Adapter *a, unsigned shift, size_t offset, size_t size);
void pages_read(const Pages *pages, size_t at, void *data, size_t len);
void pages_write(const Pages *pages, size_t at, const void *data, size_t len);

/* Appends the page list to the current command. */
void pages_append(const Pages *pages);

/* An EQ or a CQ, from the side of its consumer. */
typedef struct Ring {
    Adapter *adapter;
    Pages pages;
    uint32_t number;
    unsigned log_size;
    size_t stride;
    uint32_t consumer;
    uint64_t record;
    /* Of a CQ: how many of its events have been read. */
    unsigned events;
} Ring;

Ring eq_new(Adapter *a, unsigned log_size, unsigned vector, uint64_t events);

/* Takes the next entry if there is one, without telling the device. */
bool eq_poll(Ring *eq, VcxEqe *eqe);
void eq_update(Ring *eq, bool arm);

/* Waits for an event, which must be of @type. */
VcxEqe eq_expect(Ring *eq, uint8_t type);
void eq_expect_none(Ring *eq);

typedef struct CqOptions {
    unsigned log_size;
    bool wide;
    bool ignore_overrun;
    unsigned page_shift;
    unsigned page_offset;
} CqOptions;

/* Fills in the context's geometry and appends the page list. */
Ring cq_describe(Adapter *a, uint8_t *cqc, CqOptions options);
Ring cq_new(Ring *eq, CqOptions options);

/* Takes the next entry if there is one, and tells the device. */
bool cq_poll(Ring *cq, VcxCqe *cqe);
void cq_arm(Ring *cq, bool solicited_only);
VcxCqe cq_expect(Ring *cq, VcxCqeOpcode opcode);
VcxCqe cq_expect_error(Ring *cq, VcxCqeOpcode opcode, VcxSyndrome syndrome);
void cq_expect_none(Ring *cq);

/* A WQE under construction. */
typedef struct Wqe {
    size_t size;
    union {
        VcxControlSeg control;
        uint8_t bytes[1024];
    };
} Wqe;

/* Starts a send WQE that asks for a completion. */
Wqe wqe_new(uint8_t opcode, uint32_t immediate);
void wqe_add(Wqe *wqe, const void *segment, size_t len);
void wqe_add_data(Wqe *wqe, uint32_t key, uint64_t addr, uint32_t len);
void wqe_add_inline(Wqe *wqe, const void *data, uint32_t len);
void wqe_add_remote(Wqe *wqe, uint32_t key, uint64_t addr);

/* A send or receive queue, from the side of its producer. */
typedef struct WorkQueue {
    Pages pages;
    size_t start;
    uint32_t number;
    unsigned log_size;
    size_t stride;
    uint16_t posted;
    uint64_t record;
} WorkQueue;

/* Fills in a "wq" layout and appends the page list. */
WorkQueue wq_describe(Adapter *a, uint8_t *wq, unsigned log_size, size_t stride,
                      unsigned page_shift, unsigned page_offset);

/* These return the WQE's counter.  Only the second rings the doorbell. */
uint16_t sq_write(WorkQueue *sq, Wqe *wqe);
uint16_t sq_post(WorkQueue *sq, Wqe wqe);
void sq_ring(WorkQueue *sq, uint32_t uar);

void wq_set_record(WorkQueue *wq, uint32_t value);

/* Posts the data segments in @wqe. */
void rq_post_list(WorkQueue *rq, Wqe wqe);
void rq_post(WorkQueue *rq, uint32_t key, uint64_t addr, uint32_t len);

#endif
