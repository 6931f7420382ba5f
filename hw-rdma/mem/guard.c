/*
 * vcx: the checksums (guards) that protect a block of a signature key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/crc32c.h"
#include "net/checksum.h"
#include "hw/rdma/mem/guard.h"

/* A CRC that takes each byte's highest bit first, aligned to bit 31. */
typedef struct Crc {
    uint32_t polynomial;
    uint32_t table[256];
} Crc;

static Crc dif_crc = { 0x8bb7u << 16 };
static Crc ieee_crc = { 0x04c11db7 };

static void fill_table(Crc *crc)
{
    for (uint32_t byte = 0; byte < ARRAY_SIZE(crc->table); byte++) {
        uint32_t value = byte << 24;

        for (int bit = 0; bit < 8; bit++) {
            value = value << 1 ^ (value >> 31 ? crc->polynomial : 0);
        }
        crc->table[byte] = value;
    }
}

static uint32_t run_crc(Crc *crc, uint32_t value, const uint8_t *data,
                        size_t len)
{
    if (!crc->table[1]) {
        fill_table(crc);
    }
    for (size_t i = 0; i < len; i++) {
        value = value << 8 ^ crc->table[value >> 24 ^ data[i]];
    }
    return value;
}

/*
 * The 32-bit CRCs start from the complement of their seed, so that a result
 * can be the seed for more data.  docs/signatures.md gives the source.
 */
uint32_t vcx_guard_compute(VcxGuard guard, bool seed_is_ones,
                           const uint8_t *data, size_t len)
{
    uint32_t seed = seed_is_ones ? UINT32_MAX : 0;

    switch (guard) {
    case VCX_GUARD_DIF_CRC:
        return run_crc(&dif_crc, seed << 16, data, len) >> 16;
    case VCX_GUARD_DIF_CHECKSUM:
        return net_checksum_finish(net_checksum_add(len, (uint8_t *)data) +
                                   (uint16_t)seed);
    case VCX_GUARD_CRC32:
        return ~run_crc(&ieee_crc, ~seed, data, len);
    case VCX_GUARD_CRC32C:
        return bswap32(crc32c(~seed, data, len));
    default:
        g_assert_not_reached();
    }
}
