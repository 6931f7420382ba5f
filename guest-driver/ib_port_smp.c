// SPDX-License-Identifier: GPL-2.0
/* A port that is not virtualised. We ask its subnet management agent, as a manager would. */
#include <kunit/visibility.h>
#include <linux/mlx5/port.h>
#include <rdma/ib_smi.h>

#include "ib_port.h"
#include "mad.h"
#include "vcx_dev.h"

/* InfiniBand's PortInfo, with the fields that verbs show. Linux's own lacks the last ones. */
struct mlx5_ifc_vcx_port_info_bits {
	u8 m_key[0x40];
	u8 gid_prefix[0x40];
	u8 lid[0x10];
	u8 sm_lid[0x10];
	u8 cap_mask[0x20];
	u8 reserved_at_c0[0x38];
	u8 width_active[0x8];
	u8 reserved_at_100[0x4];
	u8 state[0x4];
	u8 physical_state[0x4];
	u8 reserved_at_10c[0x9];
	u8 lmc[0x3];
	u8 speed_active[0x4];
	u8 reserved_at_11c[0x4];
	u8 neighbor_mtu[0x4];
	u8 sm_sl[0x4];
	u8 vl_cap[0x4];
	u8 reserved_at_12c[0x1c];
	u8 init_type_reply[0x4];
	u8 mtu_cap[0x4];
	u8 reserved_at_150[0x20];
	u8 pkey_violations[0x10];
	u8 qkey_violations[0x10];
	u8 guid_cap[0x8];
	u8 reserved_at_198[0x3];
	u8 subnet_timeout[0x5];
	u8 reserved_at_1a0[0x21];
	u8 speed_ext2_active[0x2];
	u8 reserved_at_1c3[0x1d];
	u8 cap_mask2[0x10];
	u8 speed_ext_active[0x4];
	u8 reserved_at_1f4[0xc];
};

/* The vendor's addition to it, which tells FDR10 from QDR. */
struct mlx5_ifc_vcx_vendor_port_info_bits {
	u8 reserved_at_0[0x7f];
	u8 fdr10_active[0x1];
};

/* The data of an SMP. */
union vcx_attribute {
	u32 words[IB_SMP_DATA_SIZE / sizeof(u32)];
	__be64 guids[IB_SMP_DATA_SIZE / sizeof(__be64)];
	__be16 pkeys[IB_SMP_DATA_SIZE / sizeof(__be16)];
	struct ib_node_info node;
};

static_assert(MLX5_ST_SZ_BYTES(vcx_port_info) == sizeof(union vcx_attribute));

/* The values of speed_ext_active, and the bit of cap_mask2 without which each is void. */
static const struct {
	u8 code;
	u16 speed;
	u16 capability;
} vcx_extended_speeds[] = {
	{ BIT(0), IB_SPEED_FDR },
	{ BIT(1), IB_SPEED_EDR },
	{ BIT(2), IB_SPEED_HDR, IB_PORT_LINK_SPEED_HDR_SUP },
	{ BIT(3), IB_SPEED_NDR, IB_PORT_LINK_SPEED_NDR_SUP },
};

#define VCX_SPEED_EXT2_XDR	BIT(0)
#define VCX_XDR_CAPABILITIES	(IB_PORT_EXTENDED_SPEEDS2_SUP | IB_PORT_LINK_SPEED_XDR_SUP)

#define vcx_port_field(info, field) MLX5_GET(vcx_port_info, info, field)

/* Each generation of speeds has a field of its own, which overrides the older ones. */
static u16 vcx_active_speed(const void *info, u32 caps, u16 caps2)
{
	int i;

	if ((caps2 & VCX_XDR_CAPABILITIES) == VCX_XDR_CAPABILITIES &&
	    vcx_port_field(info, speed_ext2_active) == VCX_SPEED_EXT2_XDR)
		return IB_SPEED_XDR;

	for (i = 0; caps & IB_PORT_EXTENDED_SPEEDS_SUP && i < ARRAY_SIZE(vcx_extended_speeds); i++)
		if (vcx_extended_speeds[i].code == vcx_port_field(info, speed_ext_active) &&
		    !(vcx_extended_speeds[i].capability & ~caps2))
			return vcx_extended_speeds[i].speed;
	return vcx_port_field(info, speed_active);
}

VISIBLE_IF_KUNIT void vcx_decode_port_info(const void *info, struct ib_port_attr *attr)
{
	u32 caps = vcx_port_field(info, cap_mask);
	u16 caps2 = caps & IB_PORT_CAP_MASK2_SUP ? vcx_port_field(info, cap_mask2) : 0;

	attr->port_cap_flags = caps;
	attr->port_cap_flags2 = caps2;
	attr->state = vcx_port_field(info, state);
	attr->phys_state = vcx_port_field(info, physical_state);
	attr->active_width = vcx_port_field(info, width_active);
	attr->active_speed = vcx_active_speed(info, caps, caps2);
	attr->max_mtu = vcx_port_field(info, mtu_cap);
	attr->active_mtu = vcx_port_field(info, neighbor_mtu);
	attr->max_vl_num = vcx_port_field(info, vl_cap);

	attr->lid = vcx_port_field(info, lid);
	attr->lmc = vcx_port_field(info, lmc);
	attr->sm_lid = vcx_port_field(info, sm_lid);
	attr->sm_sl = vcx_port_field(info, sm_sl);
	attr->subnet_timeout = vcx_port_field(info, subnet_timeout);
	attr->init_type_reply = vcx_port_field(info, init_type_reply);
	attr->bad_pkey_cntr = vcx_port_field(info, pkey_violations);
	attr->qkey_viol_cntr = vcx_port_field(info, qkey_violations);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_decode_port_info);

static int vcx_get_port_info(struct vcx_dev *dev, union vcx_attribute *info)
{
	return vcx_smp_get(dev, IB_SMP_ATTR_PORT_INFO, VCX_PORT, info);
}

static int vcx_smp_identify(struct vcx_dev *dev)
{
	union vcx_attribute node, port;
	int err;

	err = vcx_smp_get(dev, IB_SMP_ATTR_NODE_INFO, 0, &node) ?:
	      vcx_smp_get(dev, IB_SMP_ATTR_NODE_DESC, 0, dev->ibdev.node_desc) ?:
	      vcx_get_port_info(dev, &port);
	if (err)
		return err;

	dev->ibdev.node_guid = node.node.node_guid;
	dev->sys_image_guid = be64_to_cpu(node.node.sys_guid);
	dev->pkey_table_len = be16_to_cpu(node.node.partition_cap);
	dev->ib.gid_table_len = vcx_port_field(&port, guid_cap);
	return 0;
}

/* A card without FDR10 need not know the attribute. */
static bool vcx_runs_at_fdr10(struct vcx_dev *dev)
{
	union vcx_attribute info;

	return !vcx_smp_get(dev, MLX5_ATTR_EXTENDED_PORT_INFO, VCX_PORT, &info) &&
	       MLX5_GET(vcx_vendor_port_info, &info, fdr10_active);
}

static int vcx_smp_query_port(struct vcx_dev *dev, struct ib_port_attr *attr)
{
	union vcx_attribute info;
	int err;

	err = vcx_get_port_info(dev, &info);
	if (err)
		return err;

	vcx_decode_port_info(&info, attr);
	if (attr->active_speed == IB_SPEED_QDR && vcx_runs_at_fdr10(dev))
		attr->active_speed = IB_SPEED_FDR10;
	return 0;
}

static int vcx_smp_query_gid(struct vcx_dev *dev, u16 index, union ib_gid *gid)
{
	union vcx_attribute port, block;
	int err;

	err = vcx_get_port_info(dev, &port) ?:
	      vcx_smp_get(dev, IB_SMP_ATTR_GUID_INFO, index / ARRAY_SIZE(block.guids), &block);
	if (err)
		return err;

	gid->global.subnet_prefix = cpu_to_be64(MLX5_GET64(vcx_port_info, &port, gid_prefix));
	gid->global.interface_id = block.guids[index % ARRAY_SIZE(block.guids)];
	return 0;
}

static int vcx_smp_query_pkey(struct vcx_dev *dev, u16 index, u16 *pkey)
{
	union vcx_attribute block;
	int err;

	err = vcx_smp_get(dev, IB_SMP_ATTR_PKEY_TABLE, index / ARRAY_SIZE(block.pkeys), &block);
	if (!err)
		*pkey = be16_to_cpu(block.pkeys[index % ARRAY_SIZE(block.pkeys)]);
	return err;
}

/* No SMP can write the mask. A register can, but only all of it. */
static int vcx_smp_change_caps(struct vcx_dev *dev, u32 which, u32 caps)
{
	union vcx_attribute info;

	return vcx_get_port_info(dev, &info) ?:
	       mlx5_set_port_caps(dev->mdev, VCX_PORT,
				  (vcx_port_field(&info, cap_mask) & ~which) | (caps & which));
}

const struct vcx_port_access vcx_access_by_smp = {
	.identify = vcx_smp_identify,
	.query_port = vcx_smp_query_port,
	.query_gid = vcx_smp_query_gid,
	.query_pkey = vcx_smp_query_pkey,
	.change_caps = vcx_smp_change_caps,
};
