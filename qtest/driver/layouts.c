/*
 * A libqos driver for vcx: keys of signatures, cycles and device memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "layouts.h"

#define BSF_BLOCK_512 1

void begin_device_memory(Adapter *a, uint64_t start, uint32_t length)
{
    CMD_BEGIN(a, ALLOC_MEMIC, alloc_memic);
    CMD_SET(a, alloc_memic, range_start_addr, start);
    CMD_SET(a, alloc_memic, range_size, ROUND_UP(length, VCX_PAGE_SIZE));
    CMD_SET(a, alloc_memic, memic_size, length);
}

void begin_device_key(Adapter *a, uint64_t start, uint32_t length)
{
    uint8_t *mkc = mkey_begin(a, MLX5_MKC_ACCESS_MODE_MEMIC & 3, ALL_RIGHTS,
                              start, length, 0);

    IFC_SET(mkc, mkc, access_mode_4_2, MLX5_MKC_ACCESS_MODE_MEMIC >> 2);
}

static uint32_t format_of(Protection protection)
{
    return cpu_to_be32(FIELD_DP32(0, VCX_BSF_FORMAT, TYPE,
                                  protection == CRC32 ? VCX_BSF_TYPE_CRC32 :
                                  protection == CRC32C ? VCX_BSF_TYPE_CRC32C :
                                  VCX_BSF_TYPE_DIF));
}

static VcxDifFormat dif_of(Protection protection)
{
    if (protection != DIF && protection != DIF_IP) {
        return (VcxDifFormat) { };
    }
    return (VcxDifFormat) {
        .validity = cpu_to_be16(VCX_DIF_VALID),
        .app_tag = cpu_to_be16(APP_TAG),
        .ref_tag = cpu_to_be32(REF_TAG),
        .guard = protection == DIF ? VCX_DIF_GUARD_CRC : VCX_DIF_GUARD_CHECKSUM,
        .options = VCX_DIF_COUNT_REF_TAG,
        .app_mask = UINT16_MAX,
    };
}

VcxBsf bsf_new(Protection memory, Protection wire)
{
    return (VcxBsf) {
        .form = VCX_BSF_SIZE_64 << R_VCX_BSF_FORM_SIZE_SHIFT,
        .check_mask = UINT8_MAX,
        .memory_block = memory ? BSF_BLOCK_512 : 0,
        .wire_block = wire ? BSF_BLOCK_512 : 0,
        .memory_format = format_of(memory),
        .wire_format = format_of(wire),
        .memory_dif = dif_of(memory),
        .wire_dif = dif_of(wire),
    };
}

uint32_t signature_key_new(Adapter *a)
{
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, 0,
                              VCX_WQE_BLOCK / VCX_OCTOWORD);

    IFC_SET(mkc, mkc, free, 1);
    IFC_SET(mkc, mkc, bsf_en, 1);
    IFC_SET(mkc, mkc, bsf_octword_size, sizeof(VcxBsf) / VCX_OCTOWORD);
    return mkey_finish(a);
}

/* It also arms the key, if that has reported no mismatch yet. */
Wqe umr_laying_out(uint32_t key, uint32_t length, const void *list,
                   const VcxBsf *bsf)
{
    uint8_t mkc[IFC_SIZE(mkc)] = { };
    Wqe wqe = wqe_new(VCX_WQE_UMR, key);
    VcxUmrSeg seg = {
        .flags = VCX_UMR_INLINE,
        .octowords = cpu_to_be16(VCX_WQE_BLOCK / VCX_OCTOWORD),
        .bsf_octowords = cpu_to_be16(bsf ? sizeof(*bsf) / VCX_OCTOWORD : 0),
        .mask = cpu_to_be64(VCX_UMR_MASK_FREE | VCX_UMR_MASK_LENGTH |
                            VCX_UMR_MASK_BSF | VCX_UMR_MASK_MISMATCHES),
    };

    IFC_SET(mkc, mkc, len, length);
    IFC_SET(mkc, mkc, bsf_en, !!bsf);
    IFC_SET(mkc, mkc, expected_sigerr_count, 1);
    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add(&wqe, mkc, sizeof(mkc));
    wqe_add(&wqe, list, VCX_WQE_BLOCK);
    if (bsf) {
        wqe_add(&wqe, bsf, sizeof(*bsf));
    }
    return wqe;
}

Wqe umr_signing(uint32_t key, const Region *region, VcxBsf bsf)
{
    VcxKlm list[VCX_WQE_BLOCK / sizeof(VcxKlm)] = {
        { cpu_to_be32(region->length), cpu_to_be32(region->key),
          cpu_to_be64(region->start) },
    };

    return umr_laying_out(key, region->length, list, &bsf);
}

static VcxCycleEntry cycle_entry(const Region *region, uint16_t bytes)
{
    return (VcxCycleEntry) {
        .stride = cpu_to_be16(bytes),
        .byte_count = cpu_to_be16(bytes),
        .key = cpu_to_be32(region->key),
        .address = cpu_to_be64(region->start),
    };
}

void interleave(void *list, uint32_t cycles, const Region *first,
                uint16_t first_bytes, const Region *second,
                uint16_t second_bytes)
{
    VcxCycleHeader *header = memset(list, 0, VCX_WQE_BLOCK);
    VcxCycleEntry *entries = (VcxCycleEntry *)(header + 1);

    header->bytes_per_cycle = cpu_to_be32(first_bytes + second_bytes);
    header->key = cpu_to_be32(VCX_KEY_INTERLEAVED);
    header->cycles = cpu_to_be32(cycles);
    header->entries = cpu_to_be16(2);
    entries[0] = cycle_entry(first, first_bytes);
    entries[1] = cycle_entry(second, second_bytes);
}

Wqe memcpy_wqe(const Region *target, const Region *source, uint32_t len)
{
    Wqe wqe = wqe_new(VCX_WQE_MEMCPY, 0);

    wqe.control.op_mod = VCX_OP_MOD_MEMCPY;
    wqe_add_data(&wqe, 0, 0, 0);
    wqe_add_data(&wqe, source->key, source->start, len);
    wqe_add_data(&wqe, target->key, target->start, len);
    return wqe;
}
