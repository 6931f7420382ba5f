// SPDX-License-Identifier: GPL-2.0
/* The verbs that query and modify an InfiniBand port, whichever way the card offers for that. */
#include <rdma/ib_mad.h>

#include "ib_port.h"
#include "vcx_dev.h"

/* A card that can share its port among functions shows each of them a virtual one. */
static const struct vcx_port_access *vcx_access(struct vcx_dev *dev)
{
	return MLX5_CAP_GEN(dev->mdev, ib_virt) ? &vcx_access_by_vport : &vcx_access_by_smp;
}

int vcx_ib_port_identify(struct vcx_dev *dev)
{
	mutex_init(&dev->ib.caps_lock);
	return vcx_learn_vport_rules(dev) ?: vcx_access(dev)->identify(dev);
}

static int vcx_ib_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);
	int err;

	err = vcx_access(dev)->query_port(dev, attr);
	if (err)
		return err;

	attr->gid_tbl_len = dev->ib.gid_table_len;
	attr->pkey_tbl_len = dev->pkey_table_len;
	attr->max_msg_sz = 1U << MLX5_CAP_GEN(dev->mdev, log_max_msg);
	if (dev->ib.has_planes)
		attr->port_cap_flags = (attr->port_cap_flags & ~IB_PORT_SM) | IB_PORT_SM_DISABLED;
	return 0;
}

/*
 * A function that may not send SMPs still gets QP0, since the management
 * libraries cannot open a port without it. A port of several planes has none.
 */
static int vcx_ib_get_immutable(struct ib_device *ibdev, u32 port,
				struct ib_port_immutable *immutable)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (dev->ib.has_planes)
		immutable->core_cap_flags &= ~RDMA_CORE_CAP_IB_SMI;
	if (dev->ib.needs_grh)
		immutable->core_cap_flags |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
	immutable->gid_tbl_len = dev->ib.gid_table_len;
	immutable->pkey_tbl_len = dev->pkey_table_len;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer vcx_ib_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_INFINIBAND;
}

static int vcx_ib_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	return vcx_require(ibdev, index >= 0 && index < dev->ib.gid_table_len,
			   "the port has no GID at index %d", index) ?:
	       vcx_access(dev)->query_gid(dev, index, gid);
}

static int vcx_ib_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	return vcx_require(ibdev, index < dev->pkey_table_len,
			   "the port has no P_Key at index %u", index) ?:
	       vcx_access(dev)->query_pkey(dev, index, pkey);
}

/* A subnet manager, the connection manager and an SRP target each announce themselves so. */
static int vcx_ib_modify_port(struct ib_device *ibdev, u32 port, int mask,
			      struct ib_port_modify *change)
{
	u32 which = change->set_port_cap_mask | change->clr_port_cap_mask;
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	guard(mutex)(&dev->ib.caps_lock);

	return vcx_check_flags(ibdev, "a port's modify_mask", (u32)mask, 0) ?:
	       vcx_access(dev)->change_caps(dev, which, ~change->clr_port_cap_mask);
}

/* The card answers the subnet's queries for the description, so it has to know it. */
static int vcx_ib_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change)
{
	char echo[IB_DEVICE_NODE_DESC_MAX];
	int err;

	err = vcx_check_flags(ibdev, "a device's modify_mask", (u32)mask,
			      IB_DEVICE_MODIFY_NODE_DESC);
	if (err || !mask)
		return err;

	err = mlx5_core_access_reg(to_vcx_dev(ibdev)->mdev, change->node_desc,
				   sizeof(change->node_desc), echo, sizeof(echo),
				   MLX5_REG_NODE_DESC, 0, true);
	if (!err)
		memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	return err;
}

const struct ib_device_ops vcx_ib_port_ops = {
	.enable_driver = vcx_port_events_start,
	.get_link_layer = vcx_ib_link_layer,
	.get_port_immutable = vcx_ib_get_immutable,
	.modify_device = vcx_ib_modify_device,
	.modify_port = vcx_ib_modify_port,
	.query_gid = vcx_ib_query_gid,
	.query_pkey = vcx_ib_query_pkey,
	.query_port = vcx_ib_query_port,
};
