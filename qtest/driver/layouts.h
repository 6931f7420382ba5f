/*
 * A libqos driver for vcx: keys of signatures, cycles and device memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_LAYOUTS_H
#define VCX_DRIVER_LAYOUTS_H

#include "verbs.h"

/* Where device memory and its two aliases lie in BAR 0. */
#define DEVICE_MEMORY_SIZE  (128 * KiB)
#define DEVICE_MEMORY_START (32 * MiB - 3 * DEVICE_MEMORY_SIZE)

void begin_device_memory(Adapter *a, uint64_t start, uint32_t length);
/* Starts a CREATE_MKEY for an allocation. */
void begin_device_key(Adapter *a, uint64_t start, uint32_t length);

typedef enum Protection { BARE, DIF, DIF_IP, CRC32, CRC32C } Protection;

#define DIF_BLOCK   512
#define DIF_FIELD   8
#define APP_TAG     0x5678
#define REF_TAG     0xf0debc9a

/* Has blocks of DIF_BLOCK bytes, whose fields are checked in full. */
VcxBsf bsf_new(Protection memory, Protection wire);

/* Returns a free indirect key with room for a signature. */
uint32_t signature_key_new(Adapter *a);

/*
 * Makes a UMR that gives @key a list of VCX_WQE_BLOCK bytes, which describes
 * @length bytes of memory.  @bsf may be NULL.
 */
Wqe umr_laying_out(uint32_t key, uint32_t length, const void *list,
                   const VcxBsf *bsf);
/* The same, with a list of all of @region. */
Wqe umr_signing(uint32_t key, const Region *region, VcxBsf bsf);

/* Fills a list that takes bytes in turn from @first and @second. */
void interleave(void *list, uint32_t cycles, const Region *first,
                uint16_t first_bytes, const Region *second,
                uint16_t second_bytes);

Wqe memcpy_wqe(const Region *target, const Region *source, uint32_t len);

#endif
