/*
 * Accessors for the firmware layouts of Linux's mlx5_ifc.h
 *
 * A layout there is a struct with one byte for each bit of the real thing,
 * so offsetof() and sizeof() give a field's position and width in bits.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_IFC_H
#define VCX_IFC_H

#include "qemu/bitops.h"
#include "qemu/bswap.h"

/* What the header expects of the kernel. */
#define u8 uint8_t
#define __be16 uint16_t
#define __be32 uint32_t
#define __be64 uint64_t
#define DECLARE_FLEX_ARRAY(type, name) type name[0]
#include "standard-headers/linux/mlx5/mlx5_ifc.h"
#undef u8
#undef __be16
#undef __be32
#undef __be64
#undef DECLARE_FLEX_ARRAY

/* What the input and the output of every command start with. */
#define mlx5_ifc_header_in_bits mlx5_ifc_alloc_pd_in_bits
#define mlx5_ifc_header_out_bits mlx5_ifc_nop_out_bits

typedef struct IfcField {
    uint32_t offset;
    uint32_t width;
} IfcField;

#define IFC_BIT_OFFSET(layout, field) \
    offsetof(struct mlx5_ifc_##layout##_bits, field)
#define IFC_BIT_WIDTH(layout, field) \
    sizeof_field(struct mlx5_ifc_##layout##_bits, field)

#define IFC_SIZE(layout) (sizeof(struct mlx5_ifc_##layout##_bits) / 8)
#define IFC_OFFSET(layout, field) (IFC_BIT_OFFSET(layout, field) / 8)
#define IFC_FIELD_SIZE(layout, field) (IFC_BIT_WIDTH(layout, field) / 8)

/* The initializer of an IfcField: at most 32 bits, or exactly 64. */
#define IFC_FIELD(layout, field) {                                  \
    IFC_BIT_OFFSET(layout, field),                                  \
    IFC_BIT_WIDTH(layout, field) +                                  \
        QEMU_BUILD_BUG_ON_ZERO(IFC_BIT_WIDTH(layout, field) > 32 && \
                               IFC_BIT_WIDTH(layout, field) != 64)  \
}

/* For a field that Linux 6.12 lacks: it ends @gap bits before @next. */
#define IFC_FIELD_BEFORE(layout, next, gap, width) \
    { IFC_BIT_OFFSET(layout, next) - (gap) - (width), width }
#define IFC_NO_LATENCY_SENSITIVE \
    IFC_FIELD_BEFORE(cmd_hca_cap, log_max_stride_sz_sq, 0, 1)
#define IFC_MAX_KSM_PAGE_SHIFT \
    IFC_FIELD_BEFORE(cmd_hca_cap_2, max_mkey_log_entity_size_mtt, 2, 6)

#define IFC_ADDR(layout, buf, field) ((buf) + IFC_OFFSET(layout, field))
#define IFC_GET(layout, buf, field) \
    ifc_get(buf, (IfcField)IFC_FIELD(layout, field))
#define IFC_SET(layout, buf, field, value) \
    ifc_set(buf, (IfcField)IFC_FIELD(layout, field), value)
#define IFC_COPY(layout, to, from, field) \
    IFC_SET(layout, to, field, IFC_GET(layout, from, field))

static inline uint64_t ifc_get(const void *buf, IfcField field)
{
    const uint8_t *word = (const uint8_t *)buf + field.offset / 32 * 4;

    if (field.width == 64) {
        return ldq_be_p(word);
    }
    return extract32(ldl_be_p(word), 32 - field.offset % 32 - field.width,
                     field.width);
}

static inline void ifc_set(void *buf, IfcField field, uint64_t value)
{
    uint8_t *word = (uint8_t *)buf + field.offset / 32 * 4;

    if (field.width == 64) {
        stq_be_p(word, value);
        return;
    }
    stl_be_p(word, deposit32(ldl_be_p(word),
                             32 - field.offset % 32 - field.width,
                             field.width, value));
}

#endif
