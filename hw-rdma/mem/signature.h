/*
 * vcx: the format of a signature key, which protects data block by block
 *
 * Such a key has two domains, the wire and memory.  In each, the data may have
 * a protection field after every block.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_SIGNATURE_H
#define VCX_MEM_SIGNATURE_H

#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/mem/guard.h"

#define VCX_MAX_BLOCK 4160

/* How one domain protects blocks.  All zeros if it does not. */
typedef struct VcxProtection {
    VcxGuard guard;
    uint16_t block_size;
    uint8_t field_size;
    bool seed_is_ones;

    /* For T10-DIF. */
    uint8_t options;            /* VCX_DIF_* */
    uint16_t app_tag;
    uint16_t app_mask;
    uint32_t ref_tag;
} VcxProtection;

/* A decoded BSF.  Here a field is a number with its first byte at the top. */
typedef struct VcxBlockFormat {
    VcxProtection wire;
    VcxProtection memory;
    /* Bits of a field that are checked, and that pass to the other domain. */
    uint64_t checked;
    uint64_t copied;
} VcxBlockFormat;

typedef struct VcxSignature {
    /* All zeros until a UMR gives one. */
    VcxBsf bsf;
    VcxBlockFormat format;
    /* Modulo 2.  A mismatch is reported while the key expects the other. */
    bool mismatches;
    /* The wire's field, which can arrive in two packets. */
    uint8_t arriving[sizeof(uint64_t)];
} VcxSignature;

/* A protection state value.  A card keeps a running guard in it. */
typedef struct VcxPsv {
    VcxObject obj;
    uint32_t pd;
} VcxPsv;

extern const VcxObjectClass vcx_psv_class;

bool vcx_bsf_decode(const VcxBsf *bsf, VcxBlockFormat *format, Error **errp);

/* Returns where data byte @offset lies in a domain, among its fields. */
static inline uint64_t vcx_domain_position(const VcxProtection *domain,
                                           uint64_t offset)
{
    return offset + (domain->guard ?
                     offset / domain->block_size * domain->field_size : 0);
}

/* Returns how many of a domain's first @position bytes are data. */
uint64_t vcx_domain_data(const VcxProtection *domain, uint64_t position);

/* Returns the field for block number @block, whose bytes are @data. */
uint64_t vcx_field_compute(const VcxProtection *domain, uint64_t block,
                           const uint8_t *data);

/* Compares the @checked bits.  Returns a VCX_MISMATCH_* value, or 0. */
uint16_t vcx_field_compare(const VcxProtection *domain, uint64_t checked,
                           uint64_t expected, uint64_t actual);

/* Returns a text for query-vcx-mkeys, which the caller frees. */
char *vcx_format_describe(const VcxBlockFormat *format);

void vcx_signature_save(const VcxSignature *signature, VcxStream *s);
void vcx_signature_load(VcxSignature *signature, VcxStream *s);

#endif
