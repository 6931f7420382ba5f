/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fields of the firmware's layouts that some kernel's mlx5_ifc.h lacks, or has
 * under another name. The card is the same under every kernel, so these need
 * no probe: use VCX_GET() and its kin in place of MLX5_GET().
 */
#ifndef VCX_COMPAT_IFC_H
#define VCX_COMPAT_IFC_H

#include <linux/mlx5/driver.h>

/* The tests define this for a kernel that has every field. */
#ifdef VCX_CHECK_FIELDS
#define VCX_CHECK_FIELD(layout, field, offset, width)					\
	static_assert(offsetof(struct mlx5_ifc_##layout##_bits, field) == (offset) &&	\
		      sizeof_field(struct mlx5_ifc_##layout##_bits, field) == (width))
#else
#define VCX_CHECK_FIELD(...) static_assert(true)
#endif

/* Declares a layout with just that field. @offset and @width are in bits. */
#define VCX_FIELD(layout, field, offset, width)			\
	struct mlx5_ifc_vcx_##layout##_##field##_bits {		\
		u8 before[offset];				\
		u8 it[width];					\
		u8 after[-((offset) + (width)) & 31];		\
	};							\
	VCX_CHECK_FIELD(layout, field, offset, width)

#define VCX_GET(layout, p, field)		MLX5_GET(vcx_##layout##_##field, p, it)
#define VCX_SET(layout, p, field, value)	MLX5_SET(vcx_##layout##_##field, p, it, value)
#define VCX_ADDR_OF(layout, p, field)		MLX5_ADDR_OF(vcx_##layout##_##field, p, it)
#define VCX_BYTE_OFF(layout, field)		MLX5_BYTE_OFF(vcx_##layout##_##field, it)

#define VCX_CAPS(mdev, type)	((mdev)->caps.hca[MLX5_CAP_##type]->cur)
#define VCX_CAP_GEN(mdev, cap)	VCX_GET(cmd_hca_cap, VCX_CAPS(mdev, GENERAL), cap)
#define VCX_CAP_GEN_2(mdev, cap) VCX_GET(cmd_hca_cap_2, VCX_CAPS(mdev, GENERAL_2), cap)
#define VCX_CAP_ODP(mdev, cap)	VCX_GET(odp_cap, VCX_CAPS(mdev, ODP), cap)

/* Older kernels call the first of these bits by the second one's name. */
VCX_FIELD(cmd_hca_cap, relaxed_ordering_read_pci_enabled, 0xe9, 1);
VCX_FIELD(cmd_hca_cap, relaxed_ordering_read, 0x32a, 1);
VCX_FIELD(cmd_hca_cap, qp_latency_sensitive_disable, 0x3b2, 1);

VCX_FIELD(cmd_hca_cap_2, umr_log_entity_size_5, 0x98, 1);
VCX_FIELD(cmd_hca_cap_2, multiplane, 0xd8, 1);
VCX_FIELD(cmd_hca_cap_2, log_min_mkey_entity_size, 0x1ab, 5);
VCX_FIELD(cmd_hca_cap_2, max_mkey_log_entity_size_fixed_buffer, 0x3a2, 6);
VCX_FIELD(cmd_hca_cap_2, max_mkey_log_entity_size_mtt, 0x3aa, 6);

VCX_FIELD(odp_cap, transport_page_fault_scheme_cap, 0, 0x200);
VCX_FIELD(odp_cap, memory_page_fault_scheme_cap, 0x200, 0x200);
VCX_FIELD(odp_cap, mem_page_fault, 0x600, 1);
VCX_FIELD(odp_scheme_cap, rc_odp_caps, 0x80, 0x20);
VCX_FIELD(odp_scheme_cap, ud_odp_caps, 0xc0, 0x20);
VCX_FIELD(odp_scheme_cap, xrc_odp_caps, 0xe0, 0x20);

VCX_FIELD(page_fault_resume_in, page_fault_info, 0x40, 0x40);
VCX_FIELD(trans_page_fault_info, error, 0, 1);
VCX_FIELD(trans_page_fault_info, page_fault_type, 5, 3);
VCX_FIELD(trans_page_fault_info, wq_number, 8, 0x18);
VCX_FIELD(trans_page_fault_info, fault_token, 0x28, 0x18);
VCX_FIELD(mem_page_fault_info, error, 0, 1);
VCX_FIELD(mem_page_fault_info, fault_token_47_32, 0x10, 0x10);
VCX_FIELD(mem_page_fault_info, fault_token_31_0, 0x20, 0x20);

VCX_FIELD(hca_vport_context, num_port_plane, 0x108, 8);

VCX_FIELD(query_q_counter_out, req_rnr_retries_exceeded, 0x380, 0x20);

#endif
