/*
 * vcx: checking an access against a memory key, and translating it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/mem/device-memory.h"
#include "hw/rdma/mem/translate.h"

/* An access on its way down through indirect keys. */
typedef struct Access {
    VcxMkeyAccess right;
    uint32_t key;
    uint64_t addr;
    uint64_t length;
    VcxCursor *cursor;
} Access;

static bool is_write(VcxMkeyAccess right)
{
    return right != VCX_MKEY_ACCESS_LOCAL_READ &&
           right != VCX_MKEY_ACCESS_REMOTE_READ;
}

static bool is_remote(VcxMkeyAccess right)
{
    return right != VCX_MKEY_ACCESS_LOCAL_READ &&
           right != VCX_MKEY_ACCESS_LOCAL_WRITE;
}

/* It fits every PD, and nothing can change it. */
static VcxMkey dump_fill_key = {
    .obj.number = VCX_KEY_DUMP_FILL >> R_VCX_KEY_INDEX_SHIFT,
    .mode = VCX_MKEY_MODE_PA,
    .terms = {
        .rights = BIT(VCX_MKEY_ACCESS_LOCAL_READ) |
                  BIT(VCX_MKEY_ACCESS_LOCAL_WRITE),
        .space = VCX_SPACE_NOWHERE,
        .is_boundless = true,
    },
};

static VcxMkey *open_key(VcxFunction *fn, const VcxDomain *who, uint32_t key,
                         VcxDenial *denial, Error **errp)
{
    uint32_t index = FIELD_EX32(key, VCX_KEY, INDEX);
    VcxMkey *mkey = vcx_find(fn, VCX_KIND_MKEY, index);

    if (!mkey && key == VCX_KEY_DUMP_FILL) {
        return &dump_fill_key;
    } else if (!mkey) {
        *denial = index < fn->objects.next[VCX_KIND_MKEY] ?
                  VCX_DENIAL_DEAD_KEY : VCX_DENIAL_UNKNOWN_KEY;
        error_setg(errp, "key 0x%x does not exist", key);
    } else if (mkey->terms.is_free) {
        *denial = VCX_DENIAL_DEAD_KEY;
        error_setg(errp, "key 0x%x is free", key);
    } else if (vcx_mkey_value(mkey) != key) {
        *denial = VCX_DENIAL_DEAD_KEY;
        error_setg(errp, "key 0x%x is stale; its index now has key 0x%x", key,
                   vcx_mkey_value(mkey));
    } else if (mkey->terms.pd != who->pd) {
        *denial = VCX_DENIAL_DOMAIN;
        error_setg(errp, "key 0x%x is in PD 0x%x, not 0x%x", key,
                   mkey->terms.pd, who->pd);
    } else if (mkey->terms.qpn != VCX_ANY_QPN && mkey->terms.qpn != who->qpn) {
        *denial = VCX_DENIAL_DOMAIN;
        error_setg(errp, "key 0x%x is bound to QP 0x%x", key, mkey->terms.qpn);
    } else {
        return mkey;
    }
    return NULL;
}

static const char *bytes(uint64_t count)
{
    return count == 1 ? "byte" : "bytes";
}

static bool check_range(const VcxMkey *mkey, const Access *access, Error **errp)
{
    uint64_t start = mkey->terms.start;
    uint64_t length = mkey->terms.length;
    uint64_t offset = access->addr - start;
    const char *name = is_remote(access->right) ? "rkey" : "lkey";

    if (access->addr + (access->length - 1) < access->addr) {
        error_setg(errp, "the access wraps around the address space");
    } else if (mkey->terms.is_boundless) {
        return true;
    } else if (access->addr < start) {
        error_setg(errp, "%s 0x%x covers 0x%" PRIx64 "..0x%" PRIx64
                   ", access starts %" PRIu64 " %s before it", name,
                   access->key, start, start + length, -offset, bytes(-offset));
    } else if (offset > length || access->length > length - offset) {
        uint64_t excess = offset + access->length - length;

        error_setg(errp, "%s 0x%x covers 0x%" PRIx64 "..0x%" PRIx64
                   ", access ends %" PRIu64 " %s past it", name, access->key,
                   start, start + length, excess, bytes(excess));
    } else {
        return true;
    }
    return false;
}

/*
 * Finds the entry for the access's first page, and keeps it to that page.  The
 * table's first page begins at the address @origin.
 */
static bool find_page(const VcxMkey *mkey, Access *access, uint64_t origin,
                      size_t entry_size, uint64_t *offset, Error **errp)
{
    unsigned shift = mkey->terms.page_shift;
    uint64_t index = (access->addr - origin) >> shift;

    if (index >= mkey->table.size / entry_size) {
        error_setg(errp, "the table of key 0x%x does not reach 0x%" PRIx64,
                   access->key, access->addr);
        return false;
    }
    access->addr = (access->addr - origin) & (BIT_ULL(shift) - 1);
    access->length = MIN(access->length, BIT_ULL(shift) - access->addr);
    *offset = index * entry_size;
    return true;
}

static void deny_absent(VcxCursor *cursor, uint32_t key, uint64_t addr,
                        uint64_t length)
{
    cursor->denial = VCX_DENIAL_ABSENT;
    cursor->hole = (VcxHole) { key, addr, length };
}

static bool follow_mtt(VcxMkey *mkey, Access *access, Error **errp)
{
    uint64_t addr = access->addr;
    uint64_t length = access->length;
    bool write = is_write(access->right);
    uint64_t page_mask = -BIT_ULL(mkey->terms.page_shift);
    uint64_t offset, entry;

    if (!find_page(mkey, access, mkey->terms.start & page_mask, sizeof(entry),
                   &offset, errp)) {
        return false;
    }
    entry = vcx_table_word(&mkey->table, offset);
    if (!(entry & (write ? VCX_MTT_WRITE : VCX_MTT_READ))) {
        deny_absent(access->cursor, access->key, addr, length);
        error_setg(errp, "key 0x%x has no %s page at 0x%" PRIx64, access->key,
                   write ? "writable" : "readable", addr);
        return false;
    }
    access->addr += entry & page_mask;
    return true;
}

static const void *list_entry(const VcxMkey *mkey, uint64_t index)
{
    return vcx_table_entry(&mkey->table, index * sizeof(VcxKlm));
}

/* An interleaved list's header counts as a piece of no bytes. */
static uint32_t piece_length(const VcxMkey *mkey, bool is_interleaved,
                             uint64_t index)
{
    const VcxCycleHeader *header = list_entry(mkey, 0);
    const VcxCycleEntry *in_cycle = list_entry(mkey, index);
    const VcxKlm *plain = list_entry(mkey, index);

    if (!is_interleaved) {
        return be32_to_cpu(plain->byte_count);
    }
    return index && index <= be16_to_cpu(header->entries) ?
           be16_to_cpu(in_cycle->byte_count) : 0;
}

static GArray *piece_ends(VcxMkey *mkey)
{
    size_t count = vcx_table_extent(&mkey->table) / sizeof(VcxKlm);
    uint64_t end = 0;

    if (!mkey->piece_ends) {
        bool is_interleaved = vcx_mkey_is_interleaved(mkey);

        mkey->piece_ends = g_array_sized_new(false, false, sizeof(end), count);
        for (size_t i = 0; i < count; i++) {
            end += piece_length(mkey, is_interleaved, i);
            g_array_append_val(mkey->piece_ends, end);
        }
        vcx_charge(mkey->obj.fn->adapter, count * sizeof(VcxKlm));
    }
    return mkey->piece_ends;
}

/* A KSM key's pieces count from its start, which need not be aligned. */
static const VcxKlm *page_entry(VcxMkey *mkey, Access *access, Error **errp)
{
    uint64_t offset;

    return find_page(mkey, access, mkey->terms.start, sizeof(VcxKlm), &offset,
                     errp) ? vcx_table_entry(&mkey->table, offset) : NULL;
}

/* Like page_entry(), for the piece of any size that has byte @offset. */
static const void *piece_entry(VcxMkey *mkey, Access *access, uint64_t offset,
                               Error **errp)
{
    GArray *ends = piece_ends(mkey);
    size_t low = 0;
    size_t high = ends->len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (g_array_index(ends, uint64_t, middle) > offset) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    if (low == ends->len) {
        error_setg(errp, "key 0x%x has no piece at 0x%" PRIx64, access->key,
                   access->addr);
        return NULL;
    }
    access->addr = offset - (low ? g_array_index(ends, uint64_t, low - 1) : 0);
    access->length = MIN(access->length,
                         g_array_index(ends, uint64_t, low) - offset);
    return list_entry(mkey, low);
}

/* The entry has its key and its address where a KLM has them. */
static const void *cycle_entry(VcxMkey *mkey, Access *access, uint64_t offset,
                               Error **errp)
{
    const VcxCycleHeader *header = list_entry(mkey, 0);
    uint32_t per_cycle = be32_to_cpu(header->bytes_per_cycle);
    const VcxCycleEntry *entry;

    if (!per_cycle || offset / per_cycle >= be32_to_cpu(header->cycles)) {
        error_setg(errp, "the cycles of key 0x%x do not reach 0x%" PRIx64,
                   access->key, access->addr);
        return NULL;
    }
    entry = piece_entry(mkey, access, offset % per_cycle, errp);
    if (entry) {
        access->addr += offset / per_cycle * be16_to_cpu(entry->stride);
        access->length = MIN(access->length, per_cycle - offset % per_cycle);
    }
    return entry;
}

static bool follow_indirect(VcxMkey *mkey, Access *access, Error **errp)
{
    uint64_t addr = access->addr;
    uint64_t offset = addr - mkey->terms.start;
    const VcxKlm *entry =
        mkey->mode == VCX_MKEY_MODE_KSM ? page_entry(mkey, access, errp) :
        vcx_mkey_is_interleaved(mkey) ?
        cycle_entry(mkey, access, offset, errp) :
        piece_entry(mkey, access, offset, errp);

    if (!entry) {
        return false;
    }
    if (be32_to_cpu(entry->key) == VCX_KEY_NULL) {
        deny_absent(access->cursor, VCX_KEY_NULL, addr, access->length);
        error_setg(errp, "key 0x%x has the null key at 0x%" PRIx64, access->key,
                   addr);
        return false;
    }
    /* Only the outermost key must grant remote rights, as with a window. */
    access->right = is_write(access->right) ? VCX_MKEY_ACCESS_LOCAL_WRITE
                                            : VCX_MKEY_ACCESS_LOCAL_READ;
    access->key = be32_to_cpu(entry->key);
    access->addr += be64_to_cpu(entry->address);
    return true;
}

/*
 * Checks the access against its key, and adds that as the cursor's last level.
 */
static VcxMkey *enter_level(VcxCursor *cursor, const Access *access,
                            Error **errp)
{
    VcxMkey *mkey;

    if (cursor->depth == ARRAY_SIZE(cursor->levels)) {
        error_setg(errp, "key 0x%x leads through more than %d indirect keys",
                   cursor->key, VCX_MAX_INDIRECTION);
        return NULL;
    }
    vcx_charge(cursor->fn->adapter, VCX_LOOKUP_COST);
    mkey = open_key(cursor->fn, &cursor->who, access->key, &cursor->denial,
                    errp);
    if (!mkey) {
        return NULL;
    }
    if (!vcx_mkey_grants(mkey, access->right)) {
        cursor->denial = VCX_DENIAL_RIGHTS;
        error_setg(errp, "key 0x%x does not grant %s", access->key,
                   VcxMkeyAccess_str(access->right));
        return NULL;
    }
    if (!check_range(mkey, access, errp)) {
        return NULL;
    }
    cursor->levels[cursor->depth++] = (VcxLevel) {
        .mkey = mkey,
        .base = access->addr - cursor->offset,
        .end = cursor->offset + access->length,
    };
    return mkey;
}

/* Resumes from the deepest level that has already allowed the access. */
static VcxMkey *resume_level(VcxCursor *cursor, Access *access)
{
    for (; cursor->depth; cursor->depth--) {
        const VcxLevel *level = &cursor->levels[cursor->depth - 1];

        if (cursor->offset < level->end) {
            access->key = vcx_mkey_value(level->mkey);
            access->addr = level->base + cursor->offset;
            access->length = level->end - cursor->offset;
            return level->mkey;
        }
    }
    return NULL;
}

/* Whether the cursor's last key, @mkey, only points at other keys. */
static bool leads_on(const VcxCursor *cursor, const VcxMkey *mkey)
{
    return vcx_mode_is_indirect(mkey->mode) &&
           (mkey->terms.space == VCX_SPACE_BUS ||
            (cursor->is_beneath && cursor->depth == 1));
}

/* Turns an address in the last key into one in that key's space. */
static bool follow_last(VcxMkey *mkey, Access *access, Error **errp)
{
    if (mkey->mode == VCX_MKEY_MODE_MTT) {
        return follow_mtt(mkey, access, errp);
    }
    if (mkey->terms.space == VCX_SPACE_DEVICE_MEMORY) {
        access->addr += MKC_GET(mkey, start_addr) - VCX_DEVICE_MEMORY_START;
    } else if (mkey->terms.space == VCX_SPACE_BLOCKS) {
        if (access->cursor->is_beneath) {
            error_setg(errp, "signature key 0x%x leads to another, 0x%x",
                       access->cursor->key, access->key);
            return false;
        }
        access->addr -= mkey->terms.start;
    }
    return true;
}

/* Flattened, since the calls would cost a packet more than the checks do. */
bool QEMU_FLATTEN vcx_translate(VcxCursor *cursor, Error **errp)
{
    Access access = {
        .right = cursor->right,
        .key = cursor->key,
        .addr = cursor->addr + cursor->offset,
        .length = vcx_cursor_left(cursor),
        .cursor = cursor,
    };
    VcxMkey *mkey = resume_level(cursor, &access);

    assert(access.length);
    cursor->piece_offset = cursor->offset;
    cursor->piece.length = 0;
    /* A default, which the failing check may replace. */
    cursor->denial = VCX_DENIAL_RANGE;
    if (!mkey) {
        mkey = enter_level(cursor, &access, errp);
    } else if (vcx_mode_is_indirect(mkey->mode)) {
        /* Pieces may be single bytes, so each counts as a walk from the top. */
        vcx_charge(cursor->fn->adapter, cursor->depth * VCX_LOOKUP_COST);
    }
    while (mkey && leads_on(cursor, mkey)) {
        mkey = follow_indirect(mkey, &access, errp) ?
               enter_level(cursor, &access, errp) : NULL;
    }
    if (!mkey || !follow_last(mkey, &access, errp)) {
        return false;
    }
    cursor->space = mkey->terms.space;
    cursor->piece = (VcxExtent) {
        .addr = access.addr,
        .length = access.length,
        .relaxed = mkey->terms.relaxed_write,
    };
    cursor->denial = VCX_DENIAL_NONE;
    return true;
}

bool vcx_mkey_invalidate(VcxFunction *fn, const VcxDomain *who, uint32_t key,
                         Error **errp)
{
    VcxDenial denial;
    VcxMkey *mkey = open_key(fn, who, key, &denial, errp);
    uint8_t mkc[IFC_SIZE(mkc)];

    if (!mkey) {
        return false;
    }
    if (!MKC_GET(mkey, en_rinval)) {
        error_setg(errp, "key 0x%x may not be invalidated by a peer", key);
        return false;
    }
    memcpy(mkc, mkey->context, sizeof(mkc));
    IFC_SET(mkc, mkc, free, 1);
    IFC_SET(mkc, mkc, qpn, VCX_ANY_QPN);
    vcx_mkey_set_context(mkey, mkc, 0);
    return true;
}
