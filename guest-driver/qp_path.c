// SPDX-License-Identifier: GPL-2.0
/* The path to a connected QP's peer: converting its address to the card's layout and back. */
#include <linux/etherdevice.h>

#include "verbs.h"

#define VCX_DSCP_SHIFT 2

static void vcx_set_route(const struct ib_global_route *grh, void *path)
{
	memcpy(MLX5_ADDR_OF(ads, path, rgid_rip), grh->dgid.raw, sizeof(grh->dgid));
	MLX5_SET(ads, path, src_addr_index, grh->sgid_index);
	MLX5_SET(ads, path, flow_label, grh->flow_label);
	MLX5_SET(ads, path, tclass, grh->traffic_class);
	MLX5_SET(ads, path, hop_limit, grh->hop_limit);
}

static void vcx_set_roce_path(const struct vcx_qp *qp, const struct ib_qp_attr *attr, void *path)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);

	ether_addr_copy(MLX5_ADDR_OF(ads, path, rmac_47_32), attr->ah_attr.roce.dmac);
	MLX5_SET(ads, path, eth_prio, vcx_ah_priority(&attr->ah_attr));

	if (grh->sgid_attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP) {
		MLX5_SET(ads, path, dscp, grh->traffic_class >> VCX_DSCP_SHIFT);
		MLX5_SET(ads, path, udp_sport,
			 rdma_get_udp_sport(grh->flow_label, qp->ibqp.qp_num, attr->dest_qp_num));
	}
}

static void vcx_set_ib_path(struct vcx_dev *dev, const struct rdma_ah_attr *ah, void *path)
{
	MLX5_SET(ads, path, grh, vcx_ah_has_grh(ah));
	MLX5_SET(ads, path, rlid, rdma_ah_get_dlid(ah));
	MLX5_SET(ads, path, mlid, rdma_ah_get_path_bits(ah));
	MLX5_SET(ads, path, sl, rdma_ah_get_sl(ah));
	MLX5_SET(ads, path, stat_rate, vcx_rate_to_code(dev->mdev, rdma_ah_get_static_rate(ah)));
}

void vcx_set_path(const struct vcx_qp *qp, const struct ib_qp_attr *attr, void *path)
{
	const struct rdma_ah_attr *ah = &attr->ah_attr;

	if (vcx_ah_has_grh(ah))
		vcx_set_route(rdma_ah_read_grh(ah), path);
	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE)
		vcx_set_roce_path(qp, attr, path);
	else
		vcx_set_ib_path(to_vcx_dev(qp->ibqp.device), ah, path);
}

void vcx_get_path(const struct vcx_qp *qp, void *path, struct rdma_ah_attr *ah)
{
	ah->type = rdma_ah_find_type(qp->ibqp.device, VCX_PORT);
	rdma_ah_set_port_num(ah, VCX_PORT);

	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE) {
		rdma_ah_set_sl(ah, MLX5_GET(ads, path, eth_prio));
		ether_addr_copy(ah->roce.dmac, MLX5_ADDR_OF(ads, path, rmac_47_32));
	} else {
		rdma_ah_set_sl(ah, MLX5_GET(ads, path, sl));
		rdma_ah_set_dlid(ah, MLX5_GET(ads, path, rlid));
		rdma_ah_set_path_bits(ah, MLX5_GET(ads, path, mlid));
		rdma_ah_set_static_rate(ah, vcx_code_to_rate(MLX5_GET(ads, path, stat_rate)));
	}

	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE || MLX5_GET(ads, path, grh))
		rdma_ah_set_grh(ah, MLX5_ADDR_OF(ads, path, rgid_rip),
				MLX5_GET(ads, path, flow_label), MLX5_GET(ads, path, src_addr_index),
				MLX5_GET(ads, path, hop_limit), MLX5_GET(ads, path, tclass));
}
