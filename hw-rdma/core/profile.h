/*
 * vcx: profiles, which describe the card models that the device can imitate
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_PROFILE_H
#define VCX_CORE_PROFILE_H

typedef enum VcxFeature {
    VCX_FEATURE_AH_MAPPING,
    VCX_FEATURE_ATS,
    VCX_FEATURE_BLUEFLAME,
    VCX_FEATURE_DC,
    VCX_FEATURE_DC_STREAMS,
    VCX_FEATURE_DEVICE_MEMORY,
    VCX_FEATURE_DEVICE_MEMORY_OPS,
    VCX_FEATURE_DEVX,
    VCX_FEATURE_ECE,
    VCX_FEATURE_IB_VIRT,
    VCX_FEATURE_LATENCY_SENSITIVE,
    VCX_FEATURE_LOOPBACK_SWITCH,
    VCX_FEATURE_MASKED_ATOMICS,
    VCX_FEATURE_MEMCPY,
    VCX_FEATURE_NO_SEND_RECORD,
    VCX_FEATURE_PACING,
    VCX_FEATURE_PADDED_CQES,
    VCX_FEATURE_PAGING,
    VCX_FEATURE_PAGING_ATOMICS,
    VCX_FEATURE_PAGING_BY_MEMORY,
    VCX_FEATURE_REAL_TIME,
    VCX_FEATURE_RESERVED_QPNS,
    VCX_FEATURE_ROCE_V1,
    VCX_FEATURE_SIGNATURES,
    VCX_FEATURE_UAR_4K,
    VCX_FEATURE_UMR_ATOMIC,
    VCX_FEATURE_UMR_EXTENDED_OFFSET,
    VCX_FEATURE_UMR_KEY_CHECK,
    VCX_FEATURE_UMR_PAGE_SIZE,
    VCX_FEATURE_UMR_RELAXED_READ,
    VCX_FEATURE_UMR_RELAXED_WRITE,
    VCX_FEATURE__MAX,
} VcxFeature;
QEMU_BUILD_BUG_ON(VCX_FEATURE__MAX > 32);

typedef struct VcxVersion {
    uint8_t major;
    uint8_t minor;
    uint16_t subminor;
} VcxVersion;

static inline uint32_t vcx_version_word(const VcxVersion *version)
{
    return version->major << 24 | version->minor << 16 | version->subminor;
}

/* The object counts that differ between card models. */
typedef struct VcxCapacity {
    uint8_t log_pds;
    uint8_t log_mkeys;
    uint8_t log_cqs;
    uint8_t log_qps;
    uint8_t log_srqs;
    uint8_t log_rqts;
    uint8_t log_rqt_size;
    uint8_t log_groups;
    uint16_t group_members;
    uint16_t gids;
} VcxCapacity;

typedef struct VcxProfile {
    const char *name;
    const char *product;
    uint16_t device_id;
    uint16_t vf_device_id;
    uint16_t chip_id;           /* by which management tools know the model */
    VcxVersion firmware;
    uint8_t umr_fence;          /* MLX5_CAP_UMR_FENCE_* */
    uint32_t clock_khz;
    VcxCapacity capacity;

    /* Properties override these two. */
    uint32_t features;          /* a bit for each VcxFeature */
    uint32_t firmware_pages;
} VcxProfile;

/* NULL names the default. */
const VcxProfile *vcx_profile_find(const char *name, Error **errp);

#endif
