// SPDX-License-Identifier: GPL-2.0
/*
 * A virtualised InfiniBand port. The function's own state is in the context of
 * its virtual port (vport), and that of the shared link in the port's registers.
 */
#include <kunit/visibility.h>
#include <linux/mlx5/port.h>
#include <rdma/ib_mad.h>

#include "ib_port.h"
#include "vcx_dev.h"

#define VCX_MOST_DATA_VLS 15

#define vcx_context_of(readings) \
	MLX5_ADDR_OF(query_hca_vport_context_out, (readings)->context, hca_vport_context)
#define vcx_vport_field(readings, field) \
	MLX5_GET(hca_vport_context, vcx_context_of(readings), field)

/* By the bit of ptys_reg.ib_link_width_oper. */
static const u8 vcx_widths[] = {
	IB_WIDTH_1X, IB_WIDTH_2X, IB_WIDTH_4X, IB_WIDTH_8X, IB_WIDTH_12X
};

/* A link that is down has no width, but sysfs needs one. */
static u8 vcx_width(unsigned int bits)
{
	bits &= GENMASK(ARRAY_SIZE(vcx_widths) - 1, 0);
	return bits ? vcx_widths[__ffs(bits)] : IB_WIDTH_4X;
}

/* Verbs give the number of data lanes as PortInfo does: 1, 2, 4, 8 or 15, counted from 1. */
static u8 vcx_vl_code(unsigned int lanes)
{
	return fls(lanes == VCX_MOST_DATA_VLS ? lanes + 1 : lanes);
}

VISIBLE_IF_KUNIT void vcx_decode_vport(const struct vcx_vport_readings *readings,
				       struct ib_port_attr *attr)
{
	attr->port_cap_flags = vcx_vport_field(readings, cap_mask1);
	if (attr->port_cap_flags & IB_PORT_CAP_MASK2_SUP)
		attr->port_cap_flags2 = vcx_vport_field(readings, cap_mask2);
	attr->state = vcx_vport_field(readings, vport_state);
	attr->phys_state = vcx_vport_field(readings, port_physical_state);
	attr->lid = vcx_vport_field(readings, lid);
	attr->lmc = vcx_vport_field(readings, lmc);
	attr->sm_lid = vcx_vport_field(readings, sm_lid);
	attr->sm_sl = vcx_vport_field(readings, sm_sl);
	attr->subnet_timeout = vcx_vport_field(readings, subnet_timeout);
	attr->init_type_reply = vcx_vport_field(readings, init_type_reply);
	attr->bad_pkey_cntr = vcx_vport_field(readings, pkey_violation_counter);
	attr->qkey_viol_cntr = vcx_vport_field(readings, qkey_violation_counter);

	attr->active_width = vcx_width(MLX5_GET(ptys_reg, readings->ptys, ib_link_width_oper));
	attr->active_speed = MLX5_GET(ptys_reg, readings->ptys, ib_proto_oper);
	attr->max_mtu = ib_mtu_int_to_enum(MLX5_GET(pmtu_reg, readings->pmtu, max_mtu));
	attr->active_mtu = ib_mtu_int_to_enum(MLX5_GET(pmtu_reg, readings->pmtu, oper_mtu));
	attr->max_vl_num = vcx_vl_code(MLX5_GET(pvlc_reg, readings->pvlc, vl_hw_cap));
}
EXPORT_SYMBOL_IF_KUNIT(vcx_decode_vport);

/* Returns readings that have only the context so far. The caller frees them. */
static struct vcx_vport_readings *vcx_read_vport(struct vcx_dev *dev)
{
	struct vcx_vport_readings *readings = kzalloc(sizeof(*readings), GFP_KERNEL);
	u32 in[MLX5_ST_SZ_DW(query_hca_vport_context_in)] = {};
	int err;

	if (!readings)
		return ERR_PTR(-ENOMEM);

	MLX5_SET(query_hca_vport_context_in, in, opcode, MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT);
	err = mlx5_cmd_exec_inout(dev->mdev, query_hca_vport_context, in, readings->context);
	if (!err)
		return readings;

	kfree(readings);
	return ERR_PTR(err);
}

/* Even a card that does not virtualise its port says here whether packets need a GRH. */
int vcx_learn_vport_rules(struct vcx_dev *dev)
{
	struct vcx_vport_readings *readings = vcx_read_vport(dev);
	bool is_virtual = MLX5_CAP_GEN(dev->mdev, ib_virt);

	if (IS_ERR(readings))
		return PTR_ERR(readings);

	dev->ib.needs_grh = vcx_vport_field(readings, grh_required);
	dev->ib.has_planes = is_virtual && VCX_CAP_GEN_2(dev->mdev, multiplane) &&
			     VCX_GET(hca_vport_context, vcx_context_of(readings), num_port_plane);
	dev->ib.takes_smps = !is_virtual ||
			     (vcx_vport_field(readings, has_smi) && !dev->ib.has_planes);
	kfree(readings);
	return 0;
}

static int vcx_read_link(struct vcx_dev *dev, struct vcx_vport_readings *readings)
{
	MLX5_SET(ptys_reg, readings->ptys, local_port, VCX_PORT);
	MLX5_SET(ptys_reg, readings->ptys, proto_mask, MLX5_PTYS_IB);
	MLX5_SET(pmtu_reg, readings->pmtu, local_port, VCX_PORT);
	MLX5_SET(pvlc_reg, readings->pvlc, local_port, VCX_PORT);

	return vcx_read_register(dev, MLX5_REG_PTYS, readings->ptys, sizeof(readings->ptys)) ?:
	       vcx_read_register(dev, MLX5_REG_PMTU, readings->pmtu, sizeof(readings->pmtu)) ?:
	       vcx_read_register(dev, MLX5_REG_PVLC, readings->pvlc, sizeof(readings->pvlc));
}

static int vcx_vport_query_port(struct vcx_dev *dev, struct ib_port_attr *attr)
{
	struct vcx_vport_readings *readings = vcx_read_vport(dev);
	int err;

	if (IS_ERR(readings))
		return PTR_ERR(readings);

	err = vcx_read_link(dev, readings);
	if (!err)
		vcx_decode_vport(readings, attr);
	kfree(readings);
	return err;
}

static int vcx_vport_identify(struct vcx_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	struct mlx5_core_dev *mdev = dev->mdev;
	u64 node_guid;
	int err;

	err = mlx5_query_hca_vport_node_guid(mdev, &node_guid) ?:
	      mlx5_query_hca_vport_system_image_guid(mdev, &dev->sys_image_guid) ?:
	      vcx_read_register(dev, MLX5_REG_NODE_DESC, ibdev->node_desc, sizeof(ibdev->node_desc));
	if (err)
		return err;

	ibdev->node_guid = cpu_to_be64(node_guid);
	dev->pkey_table_len = mlx5_to_sw_pkey_sz(MLX5_CAP_GEN(mdev, pkey_table_size));
	dev->ib.gid_table_len = mlx5_get_gid_table_len(MLX5_CAP_GEN(mdev, gid_table_size));
	return 0;
}

static int vcx_vport_query_gid(struct vcx_dev *dev, u16 index, union ib_gid *gid)
{
	return mlx5_query_hca_vport_gid(dev->mdev, false, VCX_PORT, 0, index, gid);
}

static int vcx_vport_query_pkey(struct vcx_dev *dev, u16 index, u16 *pkey)
{
	return mlx5_query_hca_vport_pkey(dev->mdev, false, VCX_PORT, 0, index, pkey);
}

/* The card says which bits this function may change. */
static int vcx_vport_change_caps(struct vcx_dev *dev, u32 which, u32 caps)
{
	struct mlx5_hca_vport_context change = { .cap_mask1 = caps, .cap_mask1_perm = which };
	struct vcx_vport_readings *readings = vcx_read_vport(dev);
	u32 fixed;

	if (IS_ERR(readings))
		return PTR_ERR(readings);

	fixed = which & ~vcx_vport_field(readings, cap_mask1_field_select);
	kfree(readings);
	return vcx_require(&dev->ibdev, !fixed,
			   "this function may not change the port's capabilities %#x", fixed) ?:
	       mlx5_core_modify_hca_vport_context(dev->mdev, false, VCX_PORT, 0, &change);
}

const struct vcx_port_access vcx_access_by_vport = {
	.identify = vcx_vport_identify,
	.query_port = vcx_vport_query_port,
	.query_gid = vcx_vport_query_gid,
	.query_pkey = vcx_vport_query_pkey,
	.change_caps = vcx_vport_change_caps,
};
