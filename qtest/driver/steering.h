/*
 * A libqos driver for vcx: flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_STEERING_H
#define VCX_DRIVER_STEERING_H

#include "adapter.h"

enum {
    TABLE_RECEIVE, TABLE_TRANSMIT, TABLE_EGRESS_ACL, TABLE_INGRESS_ACL,
    TABLE_FDB, TABLE_RDMA_RECEIVE = 7,
};

#define UPLINK 0xffff

/* Matches one field, or everything; drops unless it says where to go on. */
typedef struct Rule {
    uint32_t index;
    IfcField field;
    uint32_t value;
    uint32_t tir;
    uint32_t table;
    uint32_t second_tir;
    uint16_t vports[4];
    unsigned vport_count;
    bool allows;

    uint32_t tag;
    uint32_t counter;
    uint32_t rewrite;
    uint32_t reformat;
    bool unwraps;
} Rule;

#define MATCH_ANY(name) IFC_FIELD(fte_match_param, name)
#define MATCH(name) MATCH_ANY(outer_headers.name)
#define TO_VPORTS(...) .vports = { __VA_ARGS__ }, \
    .vport_count = sizeof((uint16_t[]) { __VA_ARGS__ }) / sizeof(uint16_t)

/* These two are for receive tables. */
uint32_t table_new(Adapter *a, unsigned level, uint32_t on_miss);
void set_root(Adapter *a, uint32_t table);
/* Makes a first table.  @vport matters for ACLs. */
uint32_t root_new(Adapter *a, unsigned type, uint16_t vport);

/* Makes a group for the rule, and starts the command that adds it. */
void begin_rule(Adapter *a, uint32_t table, Rule rule);
void add_rule(Adapter *a, uint32_t table, Rule rule);
void steer_all_to(Adapter *a, uint32_t tir);

uint32_t flow_counter_new(Adapter *a);
uint64_t flow_counter_packets(Adapter *a, uint32_t counter);

/* Sets or adds to the low @bits of a field, or all 32 if that is 0. */
typedef struct RewriteStep {
    unsigned field;
    uint32_t data;
    unsigned bits;
    bool adds;
} RewriteStep;

#define REWRITTEN(name) MLX5_ACTION_IN_FIELD_##name

/* The steps end with one of zeros. */
void begin_rewrite(Adapter *a, const RewriteStep *steps);
#define REWRITE_NEW(a, ...) \
    (begin_rewrite(a, (RewriteStep[]) { __VA_ARGS__, { } }), cmd_create(a))

void begin_reformat(Adapter *a, unsigned type, const void *headers, size_t len);

#endif
