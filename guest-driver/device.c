// SPDX-License-Identifier: GPL-2.0
/* The device as a whole: identity, limits, and the objects that all QPs share. */
#include <linux/pci.h>

#include "clock.h"
#include "compat.h"
#include "verbs.h"

/* The links between an SRQ's WQEs have 16 bits. */
#define VCX_MAX_LOG_SRQ_DEPTH	16U
/* In each send WQE of RC and UC, libmlx5 leaves this room for binding a window. */
#define VCX_SEND_OVERHEAD	192

int vcx_vendor_init(struct vcx_dev *dev)
{
	return mlx5_core_query_vendor_id(dev->mdev, &dev->vendor_id);
}

/* Verbs promise the old value in host order, which needs the card's help. */
static bool vcx_has_atomics(struct vcx_dev *dev)
{
	const u32 both = MLX5_ATOMIC_OPS_CMP_SWAP | MLX5_ATOMIC_OPS_FETCH_ADD;
	struct mlx5_core_dev *mdev = dev->mdev;

	return MLX5_CAP_GEN(mdev, atomic) &&
	       (MLX5_CAP_ATOMIC(mdev, atomic_operations) & both) == both &&
	       (MLX5_CAP_ATOMIC(mdev, atomic_size_qp) &
		MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES) &&
	       MLX5_CAP_ATOMIC(mdev, atomic_req_8B_endianness_mode);
}

static void vcx_query_limits(struct mlx5_core_dev *mdev, struct ib_device_attr *attr)
{
	u32 wqebbs = DIV_ROUND_UP(VCX_SEND_OVERHEAD + VCX_DATA_SEG_SIZE, MLX5_SEND_WQE_BB);
	u32 room = MLX5_CAP_GEN(mdev, max_wqe_sz_sq) - VCX_SEND_OVERHEAD;

	attr->max_mr_size = U64_MAX;
	attr->max_mr = 1 << MLX5_CAP_GEN(mdev, log_max_mkey);
	attr->max_pd = 1 << MLX5_CAP_GEN(mdev, log_max_pd);
	attr->max_cq = 1 << MLX5_CAP_GEN(mdev, log_max_cq);
	attr->max_cqe = (1 << MLX5_CAP_GEN(mdev, log_max_cq_sz)) - 1;
	attr->max_qp = 1 << MLX5_CAP_GEN(mdev, log_max_qp);
	/* For requests of one SGE. More SGEs, or inline data, leave room for fewer. */
	attr->max_qp_wr = vcx_max_ring_depth(mdev) / wqebbs;
	attr->max_send_sge = min_t(u32, room / VCX_DATA_SEG_SIZE, VCX_MAX_SEND_SGE);
	attr->max_sge_rd = attr->max_send_sge;
	attr->max_recv_sge = MLX5_CAP_GEN(mdev, max_wqe_sz_rq) /
			     sizeof(struct mlx5_wqe_data_seg);
	attr->max_srq = 1 << MLX5_CAP_GEN(mdev, log_max_srq);
	attr->max_srq_wr = BIT(min(MLX5_CAP_GEN(mdev, log_max_srq_sz), VCX_MAX_LOG_SRQ_DEPTH)) - 1;
	/* The link takes the place of one segment. */
	attr->max_srq_sge = attr->max_recv_sge - 1;
	attr->max_qp_init_rd_atom = 1 << MLX5_CAP_GEN(mdev, log_max_ra_req_qp);
	attr->max_qp_rd_atom = 1 << MLX5_CAP_GEN(mdev, log_max_ra_res_qp);
	attr->max_res_rd_atom = min_t(u64, (u64)attr->max_qp_rd_atom * attr->max_qp, INT_MAX);
	attr->max_mcast_grp = 1 << MLX5_CAP_GEN(mdev, log_max_mcg);
	attr->max_mcast_qp_attach = MLX5_CAP_GEN(mdev, max_qp_mcg);
	attr->max_total_mcast_qp_attach =
		min_t(u64, (u64)attr->max_mcast_grp * attr->max_mcast_qp_attach, INT_MAX);
	attr->max_ah = INT_MAX;
}

int vcx_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
		     struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);
	struct mlx5_core_dev *mdev = dev->mdev;
	int err;

	err = vcx_check_no_request(ibdev, udata);
	if (err)
		return err;

	memset(attr, 0, sizeof(*attr));
	attr->fw_ver = (u64)fw_rev_maj(mdev) << 32 | (u32)fw_rev_min(mdev) << 16 |
		       fw_rev_sub(mdev);
	attr->sys_image_guid = cpu_to_be64(dev->sys_image_guid);
	attr->vendor_id = dev->vendor_id;
	attr->vendor_part_id = mdev->pdev->device;
	attr->max_pkeys = dev->pkey_table_len;
	attr->hw_ver = mdev->pdev->revision;
	attr->device_cap_flags = IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				 IB_DEVICE_RC_RNR_NAK_GEN;
	if (MLX5_CAP_GEN(mdev, pkv))
		attr->device_cap_flags |= IB_DEVICE_BAD_PKEY_CNTR;
	if (MLX5_CAP_GEN(mdev, qkv))
		attr->device_cap_flags |= IB_DEVICE_BAD_QKEY_CNTR;
	if (MLX5_CAP_GEN(mdev, block_lb_mc))
		attr->kernel_cap_flags = IBK_BLOCK_MULTICAST_LOOPBACK;
	if (mlx5_core_is_vf(mdev))
		attr->kernel_cap_flags |= IBK_VIRTUAL_FUNCTION;
	attr->odp_caps = dev->paging.caps;
	if (attr->odp_caps.general_caps)
		attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->atomic_cap = vcx_has_atomics(dev) ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
	attr->local_ca_ack_delay = MLX5_CAP_GEN(mdev, local_ca_ack_delay);
	attr->max_fast_reg_page_list_len = vcx_fast_reg_max_pages(dev);
	if (attr->max_fast_reg_page_list_len) {
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
		attr->max_sgl_rd = MLX5_CAP_GEN(mdev, max_sgl_for_optimized_performance);
	}
	if (vcx_has_xrc(dev))
		attr->device_cap_flags |= IB_DEVICE_XRC;
	if (MLX5_CAP_GEN(mdev, cq_moderation)) {
		attr->cq_caps.max_cq_moderation_count = MLX5_MAX_CQ_COUNT;
		attr->cq_caps.max_cq_moderation_period = MLX5_MAX_CQ_PERIOD;
	}
	attr->page_size_cap = dev->mkey_caps.page_sizes;
	if (vcx_has_timestamps(mdev)) {
		attr->hca_core_clock = MLX5_CAP_GEN(mdev, device_frequency_khz);
		attr->timestamp_mask = S64_MAX;
	}
	vcx_query_limits(mdev, attr);
	if (MLX5_CAP_GEN(mdev, imaicl)) {
		attr->device_cap_flags |= IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B;
		attr->max_mw = attr->max_mr;
	}
	return 0;
}

void vcx_get_fw_str(struct ib_device *ibdev, char *str)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibdev)->mdev;

	snprintf(str, IB_FW_VERSION_NAME_MAX, "%d.%d.%04d", fw_rev_maj(mdev),
		 fw_rev_min(mdev), fw_rev_sub(mdev));
}

int vcx_resources_init(struct vcx_dev *dev)
{
	int err;

	dev->end_of_list_key = mlx5_core_get_terminate_scatter_list_mkey(dev->mdev);

	err = mlx5_alloc_bfreg(dev->mdev, &dev->bfreg, false, false);
	if (err)
		return err;

	err = mlx5_core_alloc_pd(dev->mdev, &dev->pdn);
	if (err)
		goto err_bfreg;

	if (MLX5_CAP_GEN(dev->mdev, max_qp_cnt))
		err = vcx_counter_set_alloc(dev, &dev->counter_set);
	if (!err)
		return 0;

	mlx5_core_dealloc_pd(dev->mdev, dev->pdn);
err_bfreg:
	mlx5_free_bfreg(dev->mdev, &dev->bfreg);
	return err;
}

void vcx_resources_cleanup(struct vcx_dev *dev)
{
	if (MLX5_CAP_GEN(dev->mdev, max_qp_cnt))
		vcx_counter_set_free(dev, dev->counter_set);
	mlx5_core_dealloc_pd(dev->mdev, dev->pdn);
	mlx5_free_bfreg(dev->mdev, &dev->bfreg);
}
