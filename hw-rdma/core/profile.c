/*
 * vcx: profiles, which describe the card models that the device can imitate
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/bitops.h"
#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/core/limits.h"
#include "hw/rdma/core/profile.h"

#define WITH(feature) BIT(VCX_FEATURE_##feature)

#define BASIC   (WITH(PAGING) | WITH(UMR_ATOMIC) | WITH(UMR_PAGE_SIZE) | \
                 WITH(UMR_EXTENDED_OFFSET) | WITH(LATENCY_SENSITIVE) |  \
                 WITH(DEVX) | WITH(MASKED_ATOMICS) | WITH(PACING))
#define CARD    (BASIC | WITH(BLUEFLAME) | WITH(ROCE_V1) | WITH(UAR_4K))
#define NEWER   (WITH(PAGING_BY_MEMORY) | WITH(REAL_TIME) |             \
                 WITH(LOOPBACK_SWITCH) | WITH(UMR_KEY_CHECK) |          \
                 WITH(UMR_RELAXED_READ) | WITH(UMR_RELAXED_WRITE))

/* The mlx5-only interfaces, by the first model that has them. */
#define FROM_CX5    (WITH(DC) | WITH(DEVICE_MEMORY) | WITH(SIGNATURES) | \
                     WITH(PADDED_CQES))
#define FROM_CX6DX  (FROM_CX5 | WITH(DC_STREAMS) | WITH(DEVICE_MEMORY_OPS) | \
                     WITH(ECE) | WITH(RESERVED_QPNS) | WITH(AH_MAPPING))
#define FROM_CX7    (FROM_CX6DX | WITH(MEMCPY) | WITH(NO_SEND_RECORD))

#define CARD_PAGES 1024

#define SLOW_CLOCK_KHZ 156250
#define FAST_CLOCK_KHZ 1000000

#define CARD_CAPACITY(...) {                                            \
    .log_mkeys = 24, .log_cqs = 24, .log_srqs = 23, .log_rqt_size = 11, \
    .log_groups = 21, .group_members = 240, .gids = VCX_MAX_GIDS,       \
    __VA_ARGS__                                                         \
}

/* docs/profiles.md says which of these values are known and which assumed. */
static const VcxProfile profiles[] = {
    {
        .name = "generic",
        .product = "ConnectX5",
        .device_id = VCX_PCI_DEVICE_ID,
        .vf_device_id = 0x1018,
        .chip_id = 0x20d,
        .firmware = { 16, 35, 1012 },
        .umr_fence = MLX5_CAP_UMR_FENCE_NONE,
        .clock_khz = FAST_CLOCK_KHZ,
        .capacity = {
            .log_pds = VCX_LOG_MAX_PD,
            .log_mkeys = VCX_LOG_MAX_MKEY,
            .log_cqs = VCX_LOG_MAX_CQ,
            .log_qps = VCX_LOG_MAX_QP,
            .log_srqs = VCX_LOG_MAX_SRQ,
            .log_rqts = VCX_LOG_MAX_ETH_OBJECT,
            .log_rqt_size = 8,
            .log_groups = VCX_LOG_MAX_GROUPS,
            .group_members = VCX_MAX_GROUP_MEMBERS,
            .gids = VCX_GIDS,
        },
        .features = BASIC | FROM_CX7 | WITH(PAGING_ATOMICS) |
                    WITH(UMR_RELAXED_READ) | WITH(UMR_RELAXED_WRITE),
    }, {
        .name = "cx4lx",
        .product = "ConnectX4LX",
        .device_id = 0x1015,
        .vf_device_id = 0x1016,
        .chip_id = 0x20b,
        .firmware = { 14, 32, 1010 },
        .umr_fence = MLX5_CAP_UMR_FENCE_STRONG,
        .clock_khz = SLOW_CLOCK_KHZ,
        .capacity = CARD_CAPACITY(.log_pds = 24, .log_qps = 18, .log_rqts = 16),
        .features = CARD,
        .firmware_pages = CARD_PAGES,
    }, {
        .name = "cx5",
        .product = "ConnectX5",
        .device_id = VCX_PCI_DEVICE_ID,
        .vf_device_id = 0x1018,
        .chip_id = 0x20d,
        .firmware = { 16, 35, 1012 },
        .umr_fence = MLX5_CAP_UMR_FENCE_SMALL,
        .clock_khz = SLOW_CLOCK_KHZ,
        .capacity = CARD_CAPACITY(.log_pds = 23, .log_qps = 18, .log_rqts = 20),
        .features = CARD | FROM_CX5,
        .firmware_pages = CARD_PAGES,
    }, {
        .name = "cx6",
        .product = "ConnectX6",
        .device_id = 0x101b,
        .vf_device_id = 0x101c,
        .chip_id = 0x20f,
        .firmware = { 20, 35, 1012 },
        .umr_fence = MLX5_CAP_UMR_FENCE_NONE,
        .clock_khz = SLOW_CLOCK_KHZ,
        .capacity = CARD_CAPACITY(.log_pds = 24, .log_qps = 18, .log_rqts = 16),
        .features = CARD | FROM_CX5,
        .firmware_pages = CARD_PAGES,
    }, {
        .name = "cx6dx",
        .product = "ConnectX6Dx",
        .device_id = 0x101d,
        .vf_device_id = 0x101e,
        .chip_id = 0x212,
        .firmware = { 22, 35, 1012 },
        .umr_fence = MLX5_CAP_UMR_FENCE_NONE,
        .clock_khz = FAST_CLOCK_KHZ,
        .capacity = CARD_CAPACITY(.log_pds = 23, .log_qps = 17, .log_rqts = 19),
        .features = CARD | FROM_CX6DX | WITH(ATS),
        .firmware_pages = CARD_PAGES,
    }, {
        .name = "cx7",
        .product = "ConnectX7",
        .device_id = 0x1021,
        .vf_device_id = 0x101e,
        .chip_id = 0x218,
        .firmware = { 28, 43, 1014 },
        .umr_fence = MLX5_CAP_UMR_FENCE_NONE,
        .clock_khz = FAST_CLOCK_KHZ,
        .capacity = CARD_CAPACITY(.log_pds = 23, .log_qps = 17, .log_rqts = 19),
        .features = (CARD | FROM_CX7 | WITH(ATS) | NEWER) &
                    ~WITH(LATENCY_SENSITIVE),
        .firmware_pages = CARD_PAGES,
    },
};

const VcxProfile *vcx_profile_find(const char *name, Error **errp)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
        if (!name || g_str_equal(name, profiles[i].name)) {
            return &profiles[i];
        }
        g_string_append_printf(names, "%s%s", i ? ", " : "", profiles[i].name);
    }
    error_setg(errp, "unknown profile '%s'; choose from %s", name, names->str);
    return NULL;
}
