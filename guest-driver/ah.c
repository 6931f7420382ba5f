// SPDX-License-Identifier: GPL-2.0
/* Address handles. They need no command: the address travels in each WQE. */
#include <linux/bitfield.h>
#include <net/inet_ecn.h>
#include <rdma/mlx5-abi.h>

#include "verbs.h"

#define VCX_AV_FLOW_LABEL	GENMASK(19, 0)
#define VCX_AV_GID_INDEX	GENMASK(27, 20)
#define VCX_AV_HAS_GRH		BIT(30)
/* In stat_rate_sl. RoCE has a priority where InfiniBand has the service level. */
#define VCX_AV_RATE		GENMASK(7, 4)
#define VCX_AV_SL		GENMASK(3, 0)
#define VCX_AV_PRIORITY		GENMASK(3, 1)

/* The core has checked the port and resolved the source GID, and on RoCE the MAC. */
int vcx_check_ah_attr(struct ib_device *ibdev, const struct rdma_ah_attr *attr)
{
	u8 rate = rdma_ah_get_static_rate(attr);

	/* UCX sets all 32 bits of the flow label, so the excess is cut, not refused. */
	if (!vcx_is_infiniband(to_vcx_dev(ibdev)->mdev))
		return vcx_require(ibdev, attr->type == RDMA_AH_ATTR_TYPE_ROCE && vcx_ah_has_grh(attr),
				   "an address on RoCE needs a GRH; set is_global");

	return vcx_require(ibdev, attr->type == RDMA_AH_ATTR_TYPE_IB,
			   "the address is not one of InfiniBand") ?:
	       vcx_require(ibdev, rate == IB_RATE_PORT_CURRENT || ib_rate_to_mbps(rate) > 0,
			   "%u is no static_rate", rate);
}

static void vcx_add_route(const struct ib_global_route *grh, struct mlx5_av *av)
{
	memcpy(av->rgid, grh->dgid.raw, sizeof(av->rgid));
	av->grh_gid_fl = cpu_to_be32(VCX_AV_HAS_GRH |
				     FIELD_PREP(VCX_AV_GID_INDEX, grh->sgid_index) |
				     FIELD_PREP(VCX_AV_FLOW_LABEL, grh->flow_label));
	av->hop_limit = grh->hop_limit;
	av->tclass = grh->traffic_class;
}

static void vcx_add_roce_address(struct vcx_dev *dev, const struct rdma_ah_attr *attr,
				 struct mlx5_av *av)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	u16 sport = MLX5_CAP_ROCE(dev->mdev, r_roce_min_src_udp_port);

	memcpy(av->rmac, attr->roce.dmac, sizeof(av->rmac));
	av->stat_rate_sl = FIELD_PREP(VCX_AV_PRIORITY, vcx_ah_priority(attr));

	if (grh->sgid_attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP) {
		av->tclass |= INET_ECN_ECT_0;
		if (grh->flow_label)
			sport = rdma_flow_label_to_udp_sport(grh->flow_label);
	}
	av->udp_sport = cpu_to_be16(sport);
}

static void vcx_add_ib_address(struct vcx_dev *dev, const struct rdma_ah_attr *attr,
			       struct mlx5_av *av)
{
	u8 rate = vcx_rate_to_code(dev->mdev, rdma_ah_get_static_rate(attr));
	u8 sl = rdma_ah_get_sl(attr);

	av->rlid = cpu_to_be16(rdma_ah_get_dlid(attr));
	av->fl_mlid = rdma_ah_get_path_bits(attr) & VCX_PATH_BITS;
	av->stat_rate_sl = FIELD_PREP(VCX_AV_RATE, rate) | FIELD_PREP(VCX_AV_SL, sl);
}

/* Only the kernel can resolve a MAC, so it tells the library. */
static int vcx_return_mac(struct ib_device *ibdev, const struct rdma_ah_attr *attr,
			  struct ib_udata *udata)
{
	struct mlx5_ib_create_ah_resp response = {
		.response_length = offsetofend(struct mlx5_ib_create_ah_resp, dmac),
	};

	if (udata->outlen < response.response_length)
		return vcx_refuse(ibdev, -EINVAL, "the response has no room for the MAC");
	memcpy(response.dmac, attr->roce.dmac, sizeof(response.dmac));
	return vcx_respond(udata, &response, response.response_length);
}

int vcx_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init_attr,
		  struct ib_udata *udata)
{
	const struct rdma_ah_attr *attr = init_attr->ah_attr;
	struct vcx_dev *dev = to_vcx_dev(ibah->device);
	struct mlx5_av *av = &to_vcx_ah(ibah)->av;
	int err;

	err = vcx_check_no_request(ibah->device, udata) ?: vcx_check_ah_attr(ibah->device, attr);
	if (err)
		return err;

	if (vcx_ah_has_grh(attr))
		vcx_add_route(rdma_ah_read_grh(attr), av);
	if (attr->type == RDMA_AH_ATTR_TYPE_IB) {
		vcx_add_ib_address(dev, attr, av);
		return 0;
	}

	vcx_add_roce_address(dev, attr, av);
	return udata ? vcx_return_mac(ibah->device, attr, udata) : 0;
}

int vcx_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct mlx5_av *av = &to_vcx_ah(ibah)->av;
	u32 route = be32_to_cpu(av->grh_gid_fl);

	memset(attr, 0, sizeof(*attr));
	attr->type = ibah->type;
	rdma_ah_set_port_num(attr, VCX_PORT);
	if (route & VCX_AV_HAS_GRH) {
		rdma_ah_set_grh(attr, NULL, FIELD_GET(VCX_AV_FLOW_LABEL, route),
				FIELD_GET(VCX_AV_GID_INDEX, route), av->hop_limit, av->tclass);
		memcpy(attr->grh.dgid.raw, av->rgid, sizeof(av->rgid));
	}

	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE) {
		rdma_ah_set_sl(attr, FIELD_GET(VCX_AV_PRIORITY, av->stat_rate_sl));
		memcpy(attr->roce.dmac, av->rmac, sizeof(av->rmac));
	} else {
		rdma_ah_set_sl(attr, FIELD_GET(VCX_AV_SL, av->stat_rate_sl));
		rdma_ah_set_dlid(attr, be16_to_cpu(av->rlid));
		rdma_ah_set_path_bits(attr, av->fl_mlid);
		rdma_ah_set_static_rate(attr,
					vcx_code_to_rate(FIELD_GET(VCX_AV_RATE, av->stat_rate_sl)));
	}
	return 0;
}

int vcx_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}
