/*
 * vcx: memory keys (mkeys), the objects behind lkeys and rkeys
 *
 * A key has a context (mkc), which holds its range, rights and protection
 * domain, and a table, which translates its addresses.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_MKEY_H
#define VCX_MEM_MKEY_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/failure.h"
#include "hw/rdma/mem/signature.h"
#include "hw/rdma/mem/table.h"

/* A key with this QP number serves any QP. */
#define VCX_ANY_QPN 0xffffff

/* Where the bytes behind a key are. */
typedef enum VcxSpace {
    VCX_SPACE_BUS,
    VCX_SPACE_DEVICE_MEMORY,
    /* Behind a signature key, which transforms them. */
    VCX_SPACE_BLOCKS,
    /* Behind a null MR. */
    VCX_SPACE_NOWHERE,
} VcxSpace;

/* The fields of a key's context that every access checks, decoded. */
typedef struct VcxMkeyTerms {
    uint64_t start;
    uint64_t length;
    uint32_t pd;
    uint32_t qpn;
    uint8_t low_byte;
    uint8_t rights;             /* a bit for each VcxMkeyAccess */
    uint8_t page_shift;
    uint8_t space;              /* VcxSpace */
    bool is_free;
    bool is_boundless;
    bool relaxed_write;
} VcxMkeyTerms;

struct VcxMkey {
    VcxObject obj;
    VcxMkeyMode mode;
    /* These change together, and only in mkey.c. */
    uint8_t context[IFC_SIZE(mkc)];
    VcxMkeyTerms terms;
    VcxTable table;
    /* Where each piece of a KLM list ends; built when first needed. */
    GArray *piece_ends;
    uint64_t piece_memory;      /* taken for that in advance */
    /* NULL unless the key was created with room for one. */
    VcxSignature *signature;
};

extern const VcxObjectClass vcx_mkey_class;

#define MKC_GET(mkey, field) IFC_GET(mkc, (mkey)->context, field)

/* A block whose protection field is wrong. */
typedef struct VcxMismatch {
    uint32_t key;
    uint16_t syndrome;          /* VCX_MISMATCH_* */
    bool in_memory;
    uint64_t block;
    /* Of the field's last byte, in its domain. */
    uint64_t offset;
    uint64_t expected;
    uint64_t actual;
    /* The fault rule that has made it up, or 0. */
    uint32_t rule;
} VcxMismatch;

/* The PD and QP on whose behalf memory is accessed. */
typedef struct VcxDomain {
    uint32_t pd;
    uint32_t qpn;
    /* Without this, blocks go unchecked.  It must not change any key or QP. */
    void (*report)(VcxFunction *fn, uint32_t qpn, const VcxMismatch *mismatch);
} VcxDomain;

/* Returns VCX_MKEY_MODE__MAX for a mode that we lack. */
VcxMkeyMode vcx_mkc_mode(const uint8_t *mkc);

static inline bool vcx_mode_is_indirect(VcxMkeyMode mode)
{
    return mode == VCX_MKEY_MODE_KLM || mode == VCX_MKEY_MODE_KSM;
}

unsigned vcx_mkey_max_page_shift(const VcxFunction *fn, VcxMkeyMode mode);

/* Whether the sixth bit of log_page_size counts. */
static inline bool vcx_has_wide_pages(const VcxFunction *fn)
{
    return fn->settings->max_page_shift > VCX_MAX_PAGE_SHIFT;
}

/* Checks what CREATE_MKEY or a UMR would make a key's context. */
bool vcx_mkey_check_context(VcxFunction *fn, const uint8_t *mkc, Error **errp);

/* The context must have passed vcx_mkey_check_context(). */
void vcx_mkey_set_up(VcxMkey *mkey, const uint8_t *mkc);

/* @qpn is the QP whose UMR changes the key, or 0. */
void vcx_mkey_set_context(VcxMkey *mkey, const uint8_t *mkc, uint32_t qpn);

static inline uint32_t vcx_mkey_value(const VcxMkey *mkey)
{
    return FIELD_DP32(mkey->terms.low_byte, VCX_KEY, INDEX, mkey->obj.number);
}

static inline bool vcx_mkey_grants(const VcxMkey *mkey, VcxMkeyAccess right)
{
    return mkey->terms.rights & BIT(right);
}

static inline bool vcx_mkey_is_interleaved(const VcxMkey *mkey)
{
    const VcxKlm *first = vcx_table_entry(&mkey->table, 0);

    return mkey->mode == VCX_MKEY_MODE_KLM &&
           be32_to_cpu(first->key) == VCX_KEY_INTERLEAVED;
}

/* Stores @len bytes of entries, which it may alter, at byte @offset. */
bool vcx_mkey_fill(VcxMkey *mkey, uint64_t offset, void *entries, size_t len,
                   Error **errp);

/* Frees a key on behalf of a peer's send with invalidate. */
bool vcx_mkey_invalidate(VcxFunction *fn, const VcxDomain *who, uint32_t key,
                         Error **errp);

#endif
