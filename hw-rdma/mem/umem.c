/*
 * vcx: user memory (UMEM): pages that the kernel has pinned for a process
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/mem/umem.h"

static size_t list_size(const VcxUmem *umem)
{
    return umem->page_count * sizeof(uint64_t);
}

static uint64_t entry_at(const VcxUmem *umem, uint64_t index)
{
    return ldq_be_p(umem->entries + index * sizeof(uint64_t));
}

bool vcx_umem_check_shape(const VcxUmem *umem, Error **errp)
{
    if (umem->page_shift < VCX_PAGE_SHIFT ||
        umem->page_shift > VCX_MAX_UMEM_PAGE_SHIFT) {
        error_setg(errp, "pages of 2^%u bytes are not supported",
                   umem->page_shift);
    } else if (umem->offset >= BIT_ULL(umem->page_shift)) {
        error_setg(errp, "offset %u is beyond the first page", umem->offset);
    } else if (!umem->page_count || umem->page_count > VCX_MAX_UMEM_PAGES) {
        error_setg(errp, "a UMEM cannot have %u pages", umem->page_count);
    } else {
        return true;
    }
    return false;
}

static bool allocate(VcxUmem *umem, Error **errp)
{
    if (!vcx_memory_take(umem->obj.fn->adapter, list_size(umem), errp)) {
        return false;
    }
    umem->entries = g_malloc(list_size(umem));
    return true;
}

static void decode_rights(VcxUmem *umem)
{
    umem->is_writable = true;
    for (uint32_t i = 0; i < umem->page_count; i++) {
        umem->is_writable &= !!(entry_at(umem, i) & VCX_MTT_WRITE);
    }
}

bool vcx_umem_fill(VcxUmem *umem, const uint8_t *entries, Error **errp)
{
    if (!allocate(umem, errp)) {
        return false;
    }
    memcpy(umem->entries, entries, list_size(umem));
    decode_rights(umem);
    return true;
}

/* No length is given for a UMEM, so it ends with its last page. */
bool vcx_umem_check_range(const VcxUmem *umem, uint64_t start, uint64_t len,
                          bool is_written, Error **errp)
{
    uint64_t size = ((uint64_t)umem->page_count << umem->page_shift) -
                    umem->offset;

    if (start > size || len > size - start) {
        error_setg(errp, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit "
                   "UMEM 0x%x, which has %" PRIu64, len, start,
                   umem->obj.number, size);
    } else if (is_written && !umem->is_writable) {
        error_setg(errp, "UMEM 0x%x was registered without "
                   "IBV_ACCESS_LOCAL_WRITE", umem->obj.number);
    } else {
        return true;
    }
    return false;
}

dma_addr_t vcx_umem_address(const VcxUmem *umem, uint64_t byte)
{
    uint64_t position = umem->offset + byte;

    return QEMU_ALIGN_DOWN(entry_at(umem, position >> umem->page_shift),
                           VCX_PAGE_SIZE) +
           extract64(position, 0, umem->page_shift);
}

static void umem_finalize(VcxObject *obj)
{
    VcxUmem *umem = container_of(obj, VcxUmem, obj);

    if (umem->entries) {
        vcx_memory_give(obj->fn->adapter, list_size(umem));
        g_free(umem->entries);
    }
}

static const VMStateDescription vmstate_umem = {
    .name = "vcx/umem",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(page_shift, VcxUmem),
        VMSTATE_UINT32(offset, VcxUmem),
        VMSTATE_UINT32(page_count, VcxUmem),
        VMSTATE_END_OF_LIST()
    },
};

static void umem_save(VcxObject *obj, VcxStream *s)
{
    const VcxUmem *umem = container_of(obj, VcxUmem, obj);

    vcx_save_bytes(s, umem->entries, list_size(umem));
}

static void umem_load(VcxObject *obj, VcxStream *s)
{
    VcxUmem *umem = container_of(obj, VcxUmem, obj);

    if (vcx_umem_check_shape(umem, vcx_load_errp(s)) &&
        allocate(umem, vcx_load_errp(s)) &&
        vcx_load_bytes(s, umem->entries, list_size(umem))) {
        decode_rights(umem);
    }
}

const VcxObjectClass vcx_umem_class = {
    .kind = VCX_KIND_UMEM,
    .size = sizeof(VcxUmem),
    .finalize = umem_finalize,
    .vmsd = &vmstate_umem,
    .save = umem_save,
    .load = umem_load,
};
