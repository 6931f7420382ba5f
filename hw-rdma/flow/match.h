/*
 * vcx: the fields of a frame that flow entries can match
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_MATCH_H
#define VCX_FLOW_MATCH_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/flow/headers.h"

/* The outer and the inner headers, and two parts with other fields. */
#define VCX_MATCH_SIZE IFC_OFFSET(fte_match_param, misc_parameters_3)

/* A mask, a value or a frame's key, as the start of an fte_match_param. */
typedef union VcxMatch {
    uint8_t bytes[VCX_MATCH_SIZE];
    uint64_t words[VCX_MATCH_SIZE / sizeof(uint64_t)];
} VcxMatch;

/* The vport number of the wire. */
#define VCX_UPLINK 0xffff

typedef struct VcxFlowSource {
    uint16_t vport;
    uint32_t sqn;               /* 0 if no Ethernet queue sent the frame */
    /* Register C0, with which an ingress ACL can label the frame. */
    uint32_t metadata;
} VcxFlowSource;

void vcx_match_of_frame(VcxMatch *key, const uint8_t *frame,
                        const VcxHeaders *headers, VcxFlowSource source);

static inline void vcx_match_and(VcxMatch *to, const VcxMatch *value,
                                 const VcxMatch *mask)
{
    for (size_t i = 0; i < ARRAY_SIZE(to->words); i++) {
        to->words[i] = value->words[i] & mask->words[i];
    }
}

/*
 * Reads the parts of the fte_match_param @param for which @parts has a bit.
 * Fails if they select a field that cannot be matched.
 */
bool vcx_match_read_mask(VcxMatch *mask, const uint8_t *param, unsigned parts,
                         Error **errp);

/* Sets the bits of a flow_table_fields_supported. */
void vcx_match_advertise(uint8_t *supported);

/* Returns the conditions in words, for the caller to free. */
char *vcx_match_describe(const VcxMatch *value, const VcxMatch *mask);

#endif
