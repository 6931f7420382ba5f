/*
 * vcx: the checksums (guards) that protect a block of a signature key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_GUARD_H
#define VCX_MEM_GUARD_H

typedef enum VcxGuard {
    VCX_GUARD_NONE,
    VCX_GUARD_DIF_CRC,
    VCX_GUARD_DIF_CHECKSUM,
    VCX_GUARD_CRC32,
    VCX_GUARD_CRC32C,
} VcxGuard;

/*
 * Returns the number whose big-endian bytes are stored.  The seed that a
 * program names is either 0 or all ones.
 */
uint32_t vcx_guard_compute(VcxGuard guard, bool seed_is_ones,
                           const uint8_t *data, size_t len);

#endif
