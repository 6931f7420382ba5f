// SPDX-License-Identifier: GPL-2.0
/* vcx_ib: an RDMA driver for ConnectX cards. Probe and removal. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/auxiliary_bus.h>
#include <linux/module.h>
#include <rdma/mlx5-abi.h>

#include "binding.h"
#include "compat.h"
#include "event.h"
#include "ib_port.h"
#include "lag.h"
#include "mad.h"
#include "mkey_setup.h"
#include "odp.h"
#include "placeholder.h"
#include "roce_port.h"
#include "verbs.h"

static const struct ib_device_ops vcx_ops = {
	.owner = THIS_MODULE,
	/* These two make libibverbs choose libmlx5. */
	.driver_id = RDMA_DRIVER_MLX5,
	.uverbs_abi_ver = MLX5_IB_UVERBS_ABI_VERSION,

	.alloc_mr = vcx_alloc_mr,
	.alloc_mw = vcx_alloc_mw,
	.alloc_pd = vcx_alloc_pd,
	.alloc_ucontext = vcx_alloc_ucontext,
	.alloc_xrcd = vcx_alloc_xrcd,
	.attach_mcast = vcx_attach_mcast,
	.create_ah = vcx_create_ah,
	.create_qp = vcx_create_qp,
	.create_srq = vcx_create_srq,
	.create_user_ah = vcx_create_ah,
	.dealloc_mw = vcx_dealloc_mw,
	.dealloc_pd = vcx_dealloc_pd,
	.dealloc_ucontext = vcx_dealloc_ucontext,
	.dealloc_xrcd = vcx_dealloc_xrcd,
	.dereg_mr = vcx_dereg_mr,
	.destroy_ah = vcx_destroy_ah,
	.destroy_cq = vcx_destroy_cq,
	.destroy_qp = vcx_destroy_qp,
	.destroy_srq = vcx_destroy_srq,
	.detach_mcast = vcx_detach_mcast,
	.device_group = &vcx_attribute_group,
	.disassociate_ucontext = vcx_disassociate_ucontext,
	.get_dev_fw_str = vcx_get_fw_str,
	.get_dma_mr = vcx_get_dma_mr,
	.map_mr_sg = vcx_map_mr_sg,
	.mmap = vcx_mmap,
	.mmap_free = vcx_mmap_free,
	.modify_cq = vcx_modify_cq,
	.modify_qp = vcx_modify_qp,
	.modify_srq = vcx_modify_srq,
	.poll_cq = vcx_poll_cq,
	.post_recv = vcx_post_recv,
	.post_send = vcx_post_send,
	.post_srq_recv = vcx_post_srq_recv,
	.query_ah = vcx_query_ah,
	.query_device = vcx_query_device,
	.query_qp = vcx_query_qp,
	.query_srq = vcx_query_srq,
	.query_ucontext = vcx_query_ucontext,
	.req_notify_cq = vcx_req_notify_cq,
	.rereg_user_mr = vcx_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_ah, vcx_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, vcx_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_mw, vcx_mw, ibmw),
	INIT_RDMA_OBJ_SIZE(ib_pd, vcx_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, vcx_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_srq, vcx_srq, ibsrq),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, vcx_context, ibcontext),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, vcx_xrcd, ibxrcd),
};

static int vcx_register(struct vcx_dev *dev)
{
	return ib_register_device(&dev->ibdev, dev->lag.ports ? "vcx_bond_%d" : "vcx_%d",
				  vcx_dma_device(dev));
}

static void vcx_unregister(struct vcx_dev *dev)
{
	ib_unregister_device(&dev->ibdev);
}

enum vcx_ports { VCX_ALL_PORTS, VCX_ETHERNET, VCX_INFINIBAND };

/* Each stage may use those above it. No cleanup depends on a live card. */
static const struct vcx_stage {
	const char *name;
	int (*init)(struct vcx_dev *dev);
	void (*cleanup)(struct vcx_dev *dev);
	enum vcx_ports ports;
} vcx_stages[] = {
	{ "identity", vcx_roce_identify, NULL, VCX_ETHERNET },
	{ "identity", vcx_ib_port_identify, NULL, VCX_INFINIBAND },
	{ "vendor's number", vcx_vendor_init },
	{ "capabilities file", vcx_caps_debugfs_init, vcx_caps_debugfs_cleanup },
	{ "shared resources", vcx_resources_init, vcx_resources_cleanup },
	{ "placeholders", vcx_placeholders_init, vcx_placeholders_cleanup },
	{ "mkey cache", vcx_mkeys_init, vcx_mkeys_cleanup },
	{ "UMR queue", vcx_mkeys_start_umr, vcx_mkeys_stop_umr },
	{ "events", vcx_events_init, vcx_events_cleanup },
	{ "page-fault queue", vcx_paging_init, vcx_paging_cleanup },
	{ "LAG", vcx_lag_init, vcx_lag_cleanup, VCX_ETHERNET },
	{ "port", vcx_roce_init, vcx_roce_cleanup, VCX_ETHERNET },
	{ "proxies of QP1", vcx_gsi_init, NULL, VCX_INFINIBAND },
	{ "port", vcx_port_events_init, vcx_port_events_cleanup, VCX_INFINIBAND },
	{ "RDMA device", vcx_register, vcx_unregister },
	{ "link events", vcx_link_watch_init, vcx_link_watch_cleanup, VCX_ETHERNET },
};

static bool vcx_has_stage(struct vcx_dev *dev, size_t stage)
{
	return vcx_stages[stage].ports !=
	       (vcx_is_infiniband(dev->mdev) ? VCX_ETHERNET : VCX_INFINIBAND);
}

static void vcx_unwind(struct vcx_dev *dev, size_t stages)
{
	while (stages--)
		if (vcx_has_stage(dev, stages) && vcx_stages[stages].cleanup)
			vcx_stages[stages].cleanup(dev);
	ib_dealloc_device(&dev->ibdev);
}

static int vcx_probe(struct auxiliary_device *adev, const struct auxiliary_device_id *id)
{
	struct mlx5_core_dev *mdev = container_of(adev, struct mlx5_adev, adev)->mdev;
	struct vcx_dev *dev;
	size_t stage;

	if (!vcx_is_wanted(mdev) || vcx_declines(&adev->dev, mdev))
		return -ENODEV;

	dev = ib_alloc_device_with_net(vcx_dev, ibdev, mlx5_core_net(mdev));
	if (!dev)
		return -ENOMEM;

	dev->mdev = mdev;
	dev->cache_mode = vcx_cache_mode;
	dev->ibdev.node_type = RDMA_NODE_IB_CA;
	dev->ibdev.phys_port_cnt = 1;
	dev->ibdev.num_comp_vectors = mlx5_comp_vectors_max(mdev);
	dev->ibdev.dev.parent = mdev->device;
	dev->ibdev.driver_def = vcx_uapi;
	ib_set_device_ops(&dev->ibdev, &vcx_ops);
	ib_set_device_ops(&dev->ibdev, vcx_is_infiniband(mdev) ? &vcx_ib_port_ops : &vcx_roce_ops);
	ib_set_device_ops(&dev->ibdev, &vcx_compat_ops);
	ib_set_device_ops(&dev->ibdev, &vcx_mlx5_only_ops);
	ib_set_device_ops(&dev->ibdev, &vcx_restrack_ops);
	vcx_set_counter_ops(dev);
	vcx_set_mad_ops(dev);

	for (stage = 0; stage < ARRAY_SIZE(vcx_stages); stage++) {
		int err = vcx_has_stage(dev, stage) ? vcx_stages[stage].init(dev) : 0;

		if (err) {
			dev_err(&adev->dev, "cannot set up the %s: %pe\n",
				vcx_stages[stage].name, ERR_PTR(err));
			vcx_unwind(dev, stage);
			return err;
		}
	}

	auxiliary_set_drvdata(adev, dev);
	return 0;
}

static void vcx_remove(struct auxiliary_device *adev)
{
	vcx_unwind(auxiliary_get_drvdata(adev), ARRAY_SIZE(vcx_stages));
}

/* No MODULE_DEVICE_TABLE: an alias would have the module loaded for any card. */
static const struct auxiliary_device_id vcx_ids[] = {
	{ .name = MLX5_ADEV_NAME ".rdma" },
	{}
};

static struct auxiliary_driver vcx_driver = {
	.name = "rdma",
	.id_table = vcx_ids,
	.probe = vcx_probe,
	.remove = vcx_remove,
};

static int __init vcx_init(void)
{
	return vcx_claimant_register(&vcx_driver);
}
module_init(vcx_init);

static void __exit vcx_exit(void)
{
	vcx_claimant_unregister(&vcx_driver);
}
module_exit(vcx_exit);

MODULE_DESCRIPTION("RDMA driver for ConnectX RoCE and InfiniBand ports, with an mkey cache");
MODULE_LICENSE("GPL");
