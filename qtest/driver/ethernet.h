/*
 * A libqos driver for vcx: Ethernet queues and steering
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_ETHERNET_H
#define VCX_DRIVER_ETHERNET_H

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

uint32_t direct_tir(Nic *nic, EthQueue *rq);
/* Starts a CREATE_TIR that hashes addresses and ports, with a key of zeros. */
void begin_rss_tir(Nic *nic, const EthQueue *rqs, unsigned count);

/* Matches one field, or everything; drops unless it has a destination. */
typedef struct Rule {
    uint32_t index;
    IfcField field;
    uint32_t value;
    uint32_t tir;
    uint32_t table;
} Rule;

#define MATCH(name) IFC_FIELD(fte_match_set_lyr_2_4, name)

uint32_t table_new(Adapter *a, unsigned level, uint32_t on_miss);
void set_root(Adapter *a, uint32_t table);
/* Makes a group for the rule, and starts the command that adds it. */
void begin_rule(Adapter *a, uint32_t table, Rule rule);
void add_rule(Adapter *a, uint32_t table, Rule rule);
void steer_all_to(Adapter *a, uint32_t tir);

#endif
