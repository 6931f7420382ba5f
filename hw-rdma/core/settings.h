/*
 * vcx: the values of the properties, constant for the adapter's lifetime
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_SETTINGS_H
#define VCX_CORE_SETTINGS_H

#include "qapi/qapi-types-rdma.h"
#include "hw/rdma/core/profile.h"

/* For the property min-ack-timeout-ms: time out as a card does. */
#define VCX_CARD_TIMEOUTS UINT64_MAX

/* Limits set by properties.  Those of core/limits.h apply as well. */
typedef struct VcxQuotas {
    uint32_t mkeys;
    uint32_t qps;
    uint32_t cqs;
    uint64_t translation_memory;
    uint64_t memory;
    uint64_t message;           /* bytes; a power of two */
} VcxQuotas;

typedef struct VcxSettings {
    const VcxProfile *profile;
    uint32_t features;          /* a bit for each VcxFeature */
    VcxQuotas quotas;
    /* Fault rules for another node do not fire. */
    uint32_t node;
    VcxLinkLayer link;
    uint32_t vfs;
    /* Of the card, which has an adapter for each. */
    uint32_t ports;
    /* The adapter poses as a VF of some card that the guest cannot see. */
    bool is_virtual;

    /* log2 of the largest page size that an MTT key can have. */
    uint32_t max_page_shift;
    /* Pages that the driver must lend before INIT_HCA; 0 for none at all. */
    uint32_t firmware_pages;
    /* Nanoseconds for each known opcode, and then for all others. */
    uint64_t *command_costs;
    /* What the driver is told to wait for a command; 0 leaves it to choose. */
    uint32_t command_timeout_ms;
    uint64_t min_ack_timeout_ms;    /* or VCX_CARD_TIMEOUTS */

    uint32_t check_seed;
    uint32_t allowed_hazards;   /* a bit for each VcxHazardId */
} VcxSettings;

/* For an adapter or a function. */
#define VCX_HAS(holder, feature) \
    extract32((holder)->settings->features, VCX_FEATURE_##feature, 1)

#endif
