/*
 * vcx: the format of a signature key, which protects data block by block
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/mem/signature.h"

FIELD(DIF, REF_TAG, 0, 32)
FIELD(DIF, APP_TAG, 32, 16)
FIELD(DIF, GUARD, 48, 16)
FIELD(CRC, GUARD, 32, 32)

static const uint16_t block_sizes[] = { 0, 512, 520, 4096, VCX_MAX_BLOCK };

static bool is_dif(const VcxProtection *domain)
{
    return domain->field_size == sizeof(uint64_t);
}

static VcxProtection decode_dif(const VcxDifFormat *dif)
{
    return (VcxProtection) {
        .guard = dif->guard == VCX_DIF_GUARD_CRC ? VCX_GUARD_DIF_CRC :
                 dif->guard == VCX_DIF_GUARD_CHECKSUM ? VCX_GUARD_DIF_CHECKSUM :
                 VCX_GUARD_NONE,
        .field_size = sizeof(uint64_t),
        .seed_is_ones = dif->seed & VCX_DIF_SEED_ONES,
        .options = dif->options,
        .app_tag = be16_to_cpu(dif->app_tag),
        .app_mask = be16_to_cpu(dif->app_mask),
        .ref_tag = be32_to_cpu(dif->ref_tag),
    };
}

static VcxProtection decode_crc(uint32_t format)
{
    unsigned type = FIELD_EX32(format, VCX_BSF_FORMAT, TYPE);

    return (VcxProtection) {
        .guard = type == VCX_BSF_TYPE_CRC32 ? VCX_GUARD_CRC32 :
                 type == VCX_BSF_TYPE_CRC32C ? VCX_GUARD_CRC32C :
                 VCX_GUARD_NONE,
        .field_size = sizeof(uint32_t),
        .seed_is_ones = !FIELD_EX32(format, VCX_BSF_FORMAT, SEED_ZERO),
    };
}

static bool decode_domain(VcxProtection *domain, const char *name,
                          uint8_t block, uint32_t format,
                          const VcxDifFormat *dif, Error **errp)
{
    bool has_dif = FIELD_EX32(format, VCX_BSF_FORMAT, TYPE) == VCX_BSF_TYPE_DIF;

    if (!block && has_dif && !(be16_to_cpu(dif->validity) & VCX_DIF_VALID)) {
        return true;
    }
    if (!block || block >= ARRAY_SIZE(block_sizes)) {
        error_setg(errp, "the %s domain's blocks are not of 512, 520, 4096 or "
                   "4160 bytes", name);
        return false;
    }
    *domain = has_dif ? decode_dif(dif) : decode_crc(format);
    domain->block_size = block_sizes[block];
    if (!domain->guard) {
        error_setg(errp, "the %s domain's signature is none of T10-DIF, CRC32 "
                   "and CRC32C", name);
    }
    return domain->guard;
}

/* A BSF's masks have a bit for each byte of a field. */
static uint64_t expand_mask(uint8_t bytes)
{
    uint64_t bits = 0;

    for (unsigned i = 0; i < 8; i++) {
        bits |= bytes & BIT(i) ? MAKE_64BIT_MASK(8 * i, 8) : 0;
    }
    return bits;
}

bool vcx_bsf_decode(const VcxBsf *bsf, VcxBlockFormat *format, Error **errp)
{
    bool same_blocks = FIELD_EX8(bsf->form, VCX_BSF_FORM, SAME_BLOCKS);

    *format = (VcxBlockFormat) {
        .checked = expand_mask(bsf->check_mask),
        .copied = same_blocks ? expand_mask(bsf->copy_mask) : 0,
    };
    if (FIELD_EX8(bsf->form, VCX_BSF_FORM, SIZE) != VCX_BSF_SIZE_64) {
        error_setg(errp, "the signature is not in the form of 64 bytes");
        return false;
    }
    if (!decode_domain(&format->memory, "memory", bsf->memory_block,
                       be32_to_cpu(bsf->memory_format), &bsf->memory_dif,
                       errp) ||
        !decode_domain(&format->wire, "wire",
                       same_blocks ? bsf->memory_block : bsf->wire_block,
                       be32_to_cpu(bsf->wire_format), &bsf->wire_dif, errp)) {
        return false;
    }
    if (same_blocks && format->wire.field_size != format->memory.field_size) {
        error_setg(errp, "the domains share their blocks, but not their type "
                   "of signature");
        return false;
    }
    return true;
}

uint64_t vcx_domain_data(const VcxProtection *domain, uint64_t position)
{
    unsigned whole = domain->block_size + domain->field_size;

    return !domain->guard ? position :
           position / whole * domain->block_size +
           MIN(position % whole, domain->block_size);
}

uint64_t vcx_field_compute(const VcxProtection *domain, uint64_t block,
                           const uint8_t *data)
{
    uint32_t guard = vcx_guard_compute(domain->guard, domain->seed_is_ones,
                                       data, domain->block_size);
    uint32_t ref_tag = domain->ref_tag +
                       (domain->options & VCX_DIF_COUNT_REF_TAG ? block : 0);

    if (!is_dif(domain)) {
        return (uint64_t)guard << R_CRC_GUARD_SHIFT;
    }
    return (uint64_t)guard << R_DIF_GUARD_SHIFT |
           (uint64_t)domain->app_tag << R_DIF_APP_TAG_SHIFT | ref_tag;
}

/* Tags of all ones mark a block that was never written. */
static bool escapes(const VcxProtection *domain, uint64_t field)
{
    bool by_app_tag = FIELD_EX64(field, DIF, APP_TAG) == UINT16_MAX;
    bool by_ref_tag = FIELD_EX64(field, DIF, REF_TAG) == UINT32_MAX;

    return by_app_tag &&
           ((domain->options & VCX_DIF_APP_ESCAPE) ||
            ((domain->options & VCX_DIF_APP_REF_ESCAPE) && by_ref_tag));
}

uint16_t vcx_field_compare(const VcxProtection *domain, uint64_t checked,
                           uint64_t expected, uint64_t actual)
{
    uint64_t wrong = (expected ^ actual) & checked;

    if (!is_dif(domain)) {
        return FIELD_EX64(wrong, CRC, GUARD) ? VCX_MISMATCH_GUARD : 0;
    }
    if (escapes(domain, actual)) {
        return 0;
    }
    return FIELD_EX64(wrong, DIF, GUARD) ? VCX_MISMATCH_GUARD :
           FIELD_EX64(wrong, DIF, APP_TAG) & domain->app_mask ?
           VCX_MISMATCH_APP_TAG :
           FIELD_EX64(wrong, DIF, REF_TAG) ? VCX_MISMATCH_REF_TAG : 0;
}

static char *describe_domain(const VcxProtection *domain)
{
    static const char *const names[] = {
        [VCX_GUARD_DIF_CRC] = "t10dif",
        [VCX_GUARD_DIF_CHECKSUM] = "t10dif-ip",
        [VCX_GUARD_CRC32] = "crc32",
        [VCX_GUARD_CRC32C] = "crc32c",
    };

    return !domain->guard ? g_strdup("none") :
           g_strdup_printf("%s/%u", names[domain->guard], domain->block_size);
}

char *vcx_format_describe(const VcxBlockFormat *format)
{
    g_autofree char *memory = describe_domain(&format->memory);
    g_autofree char *wire = describe_domain(&format->wire);

    return g_strdup_printf("memory %s, wire %s", memory, wire);
}

static const VMStateDescription vmstate_signature = {
    .name = "vcx/signature",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER_UNSAFE(bsf, VcxSignature, 0, sizeof(VcxBsf)),
        VMSTATE_BOOL(mismatches, VcxSignature),
        VMSTATE_BUFFER(arriving, VcxSignature),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_signature_save(const VcxSignature *signature, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_signature, signature);
}

void vcx_signature_load(VcxSignature *signature, VcxStream *s)
{
    if (vcx_load_fields(s, &vmstate_signature, signature) &&
        signature->bsf.form) {
        vcx_bsf_decode(&signature->bsf, &signature->format, vcx_load_errp(s));
    }
}

static const VMStateDescription vmstate_psv = {
    .name = "vcx/psv",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(pd, VcxPsv),
        VMSTATE_END_OF_LIST()
    },
};

const VcxObjectClass vcx_psv_class = {
    .kind = VCX_KIND_PSV,
    .size = sizeof(VcxPsv),
    .vmsd = &vmstate_psv,
};
