// SPDX-License-Identifier: GPL-2.0
/*
 * Driver attributes for "rdma resource show -dd", and raw contexts for "-r".
 *
 * Each object has the attributes that hns gives it, in the same format, and
 * then native ones. It may be changing meanwhile: read scalars only.
 */
#include <net/netlink.h>
#include <rdma/restrack.h>
#include <uapi/rdma/rdma_netlink.h>

#include "odp.h"
#include "verbs.h"

static struct nlattr *vcx_start_attributes(struct sk_buff *msg)
{
	return nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);
}

static int vcx_end_attributes(struct sk_buff *msg, struct nlattr *nest, bool overflowed)
{
	if (overflowed) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

/* The firmware hides how it pages a key's table, so it all counts as one page. */
static bool vcx_put_mr(struct sk_buff *msg, const struct vcx_mr *mr)
{
	static const char * const modes[] = {
		[MLX5_MKC_ACCESS_MODE_PA] = "pa",
		[MLX5_MKC_ACCESS_MODE_MTT] = "mtt",
		[MLX5_MKC_ACCESS_MODE_KSM] = "ksm",
	};
	const struct vcx_mkey_class *class = &mr->mkey.class;
	bool implicit = class->access_mode == MLX5_MKC_ACCESS_MODE_KSM;
	u64 table_size = (u64)vcx_mkey_octowords(class) * VCX_OCTOWORD;
	u32 hops = class->access_mode != MLX5_MKC_ACCESS_MODE_PA;
	u32 page_shift = mr->mapping.page_shift;

	/* The last table and the data pages are then the children's. */
	if (implicit) {
		hops++;
		table_size = VCX_CHILD_PAGES * sizeof(struct mlx5_mtt);
		page_shift = PAGE_SHIFT;
	}

	return rdma_nl_put_driver_u32_hex(msg, "pbl_hop_num", hops) ||
	       rdma_nl_put_driver_u32_hex(msg, "ba_pg_shift", order_base_2(table_size)) ||
	       rdma_nl_put_driver_u32_hex(msg, "buf_pg_shift", page_shift) ||
	       rdma_nl_put_driver_string(msg, "access_mode", modes[class->access_mode]) ||
	       rdma_nl_put_driver_u32(msg, "descs_used", mr->mapping.npages) ||
	       rdma_nl_put_driver_u32(msg, "descs_max", class->ndescs) ||
	       rdma_nl_put_driver_u32(msg, "cached", !!mr->mkey.entry) ||
	       rdma_nl_put_driver_u32(msg, "ats", class->ats) ||
	       (mr->odp &&
		rdma_nl_put_driver_string(msg, "odp", implicit ? "implicit" : "explicit"));
}

static bool vcx_put_count(struct sk_buff *msg, const char *name, const atomic64_t *count)
{
	return rdma_nl_stat_hwcounter_entry(msg, name, atomic64_read(count));
}

static int vcx_fill_mr_stats(struct sk_buff *msg, struct ib_mr *ibmr)
{
	const struct vcx_odp *odp = to_vcx_mr(ibmr)->odp;
	struct nlattr *nest;

	if (!odp)
		return 0;

	nest = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	return vcx_end_attributes(msg, nest, !nest ||
				  vcx_put_count(msg, "page_faults", &odp->faults) ||
				  vcx_put_count(msg, "page_invalidations",
						&odp->watcher.invalidations) ||
				  vcx_put_count(msg, "page_prefetch", &odp->prefetches));
}

static bool vcx_put_ring(struct sk_buff *msg, const struct vcx_queue_mem *mem)
{
	return rdma_nl_put_driver_u32(msg, "page_shift", mem->layout.page_shift) ||
	       rdma_nl_put_driver_u32(msg, "page_offset", mem->layout.offset_quanta) ||
	       rdma_nl_put_driver_u32(msg, "pages", mem->npages);
}

static bool vcx_put_cq(struct sk_buff *msg, const struct vcx_hw_cq *cq)
{
	return rdma_nl_put_driver_u32(msg, "cq_depth", cq->depth) ||
	       rdma_nl_put_driver_u32(msg, "cons_index", READ_ONCE(cq->mcq.cons_index)) ||
	       rdma_nl_put_driver_u32(msg, "cqe_size", cq->cqe_size) ||
	       rdma_nl_put_driver_u32(msg, "arm_sn", READ_ONCE(cq->mcq.arm_sn)) ||
	       rdma_nl_put_driver_u32(msg, "cqn", cq->mcq.cqn) ||
	       rdma_nl_put_driver_u32(msg, "uar", cq->uar_index) ||
	       vcx_put_ring(msg, &cq->mem);
}

static bool vcx_put_qp(struct sk_buff *msg, const struct vcx_qp *qp)
{
	return rdma_nl_put_driver_u32_hex(msg, "sq_wqe_cnt", qp->hw.sq_depth) ||
	       rdma_nl_put_driver_u32_hex(msg, "sq_max_gs", qp->cap.max_send_sge) ||
	       rdma_nl_put_driver_u32_hex(msg, "rq_wqe_cnt", qp->hw.rq_depth) ||
	       rdma_nl_put_driver_u32_hex(msg, "rq_max_gs", qp->cap.max_recv_sge) ||
	       rdma_nl_put_driver_u32(msg, "qpn", qp->hw.qpn) ||
	       rdma_nl_put_driver_u32(msg, "uar", qp->hw.uar_index) ||
	       vcx_put_ring(msg, &qp->hw.mem);
}

static bool vcx_put_srq(struct sk_buff *msg, const struct vcx_srq *srq)
{
	/* As in hns, an SRQ outside any XRC domain has domain 0. */
	return rdma_nl_put_driver_u32_hex(msg, "srqn", srq->hw.srqn) ||
	       rdma_nl_put_driver_u32_hex(msg, "wqe_cnt", srq->hw.depth) ||
	       rdma_nl_put_driver_u32_hex(msg, "max_gs", srq->max_sge) ||
	       rdma_nl_put_driver_u32_hex(msg, "xrcdn", srq->hw.xrcdn) ||
	       vcx_put_ring(msg, &srq->hw.mem);
}

static int vcx_fill_mr(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct nlattr *nest = vcx_start_attributes(msg);

	return vcx_end_attributes(msg, nest, !nest || vcx_put_mr(msg, to_vcx_mr(ibmr)));
}

static int vcx_fill_cq(struct sk_buff *msg, struct ib_cq *ibcq)
{
	struct nlattr *nest = vcx_start_attributes(msg);

	return vcx_end_attributes(msg, nest, !nest || vcx_put_cq(msg, &to_vcx_cq(ibcq)->hw));
}

static int vcx_fill_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct nlattr *nest = vcx_start_attributes(msg);

	return vcx_end_attributes(msg, nest, !nest || vcx_put_qp(msg, to_vcx_qp(ibqp)));
}

int vcx_fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	struct nlattr *nest = vcx_start_attributes(msg);

	return vcx_end_attributes(msg, nest, !nest || vcx_put_srq(msg, to_vcx_srq(ibsrq)));
}

#define vcx_put_context(msg, type, out, field)				\
	nla_put(msg, RDMA_NLDEV_ATTR_RES_RAW, MLX5_FLD_SZ_BYTES(type, field), \
		MLX5_ADDR_OF(type, out, field))

static int vcx_fill_mr_raw(struct sk_buff *msg, struct ib_mr *ibmr)
{
	u32 out[MLX5_ST_SZ_DW(query_mkey_out)] = {};

	return mlx5_core_query_mkey(to_vcx_dev(ibmr->device)->mdev, READ_ONCE(ibmr->lkey),
				    out, sizeof(out)) ?:
	       vcx_put_context(msg, query_mkey_out, out, memory_key_mkey_entry);
}

static int vcx_fill_cq_raw(struct sk_buff *msg, struct ib_cq *ibcq)
{
	u32 out[MLX5_ST_SZ_DW(query_cq_out)] = {};

	return mlx5_core_query_cq(to_vcx_dev(ibcq->device)->mdev, &to_vcx_cq(ibcq)->hw.mcq, out) ?:
	       vcx_put_context(msg, query_cq_out, out, cq_context);
}

static int vcx_fill_qp_raw(struct sk_buff *msg, struct ib_qp *ibqp)
{
	u32 out[MLX5_ST_SZ_DW(query_qp_out)] = {};

	return vcx_hw_qp_query(to_vcx_dev(ibqp->device), &to_vcx_qp(ibqp)->hw, out) ?:
	       vcx_put_context(msg, query_qp_out, out, qpc);
}

int vcx_fill_srq_raw(struct sk_buff *msg, struct ib_srq *ibsrq)
{
	struct vcx_srq_report report;

	return vcx_hw_srq_query(to_vcx_dev(ibsrq->device), &to_vcx_srq(ibsrq)->hw, &report) ?:
	       nla_put(msg, RDMA_NLDEV_ATTR_RES_RAW, report.size, report.context);
}

/* Not every kernel asks about SRQs, so compat_ops.c lists those two. */
const struct ib_device_ops vcx_restrack_ops = {
	.fill_res_cq_entry = vcx_fill_cq,
	.fill_res_cq_entry_raw = vcx_fill_cq_raw,
	.fill_res_mr_entry = vcx_fill_mr,
	.fill_res_mr_entry_raw = vcx_fill_mr_raw,
	.fill_res_qp_entry = vcx_fill_qp,
	.fill_res_qp_entry_raw = vcx_fill_qp_raw,
	.fill_stat_mr_entry = vcx_fill_mr_stats,
};
