/*
 * A libqos driver for vcx: Ethernet queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_ETHERNET_H
#define VCX_DRIVER_ETHERNET_H

#include "steering.h"
#include "wire.h"

#define RECEIVE_BUFFER_SIZE 2048

typedef struct Nic {
    Adapter *a;
    Verbs v;
    uint32_t domain;
} Nic;

Nic nic_open(Adapter *a);

/* An SQ or an RQ, with a CQ and room for one frame. */
typedef struct EthQueue {
    WorkQueue wq;
    Ring cq;
    uint64_t buffer;
} EthQueue;

EthQueue sq_new(Nic *nic);
EthQueue rq_new(Nic *nic);
/* Starts the command, without running it. */
void modify_sq(Adapter *a, EthQueue *sq, unsigned from, unsigned to);
/* Puts @inlined bytes of the frame in the WQE, and the rest in two pieces. */
Wqe frame_wqe(Adapter *a, EthQueue *sq, const Frame *frame, size_t inlined,
              uint8_t checksums, uint16_t mss);
void post_buffer(Adapter *a, EthQueue *rq, uint32_t size);

/* Sends a frame, and waits for its completion. */
void sq_send(Adapter *a, EthQueue *sq, const Frame *frame);
/* Waits for a frame, and posts another buffer. */
VcxCqe rq_expect(Adapter *a, EthQueue *rq, const Frame *frame);

uint32_t direct_tir(Nic *nic, EthQueue *rq);
/* Starts a CREATE_TIR that hashes addresses and ports, with a key of zeros. */
void begin_rss_tir(Nic *nic, const EthQueue *rqs, unsigned count);

#endif
