// SPDX-License-Identifier: GPL-2.0
/* Polling and arming completion queues for kernel consumers. User space does both by itself. */
#include <linux/bitfield.h>
#include <rdma/ib_cache.h>

#include "verbs.h"

/* In flags_rqpn. RoCE has the first where InfiniBand has the second. */
#define VCX_CQE_L3_TYPE	GENMASK(25, 24)
#define VCX_CQE_SL	GENMASK(27, 24)
#define VCX_CQE_GRH	GENMASK(29, 28)

static const struct {
	u8 syndrome;
	enum ib_wc_status status;
} vcx_wc_errors[] = {
	{ MLX5_CQE_SYNDROME_WR_FLUSH_ERR, IB_WC_WR_FLUSH_ERR },
	{ MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, IB_WC_LOC_LEN_ERR },
	{ MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, IB_WC_LOC_QP_OP_ERR },
	{ MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, IB_WC_LOC_PROT_ERR },
	{ MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR, IB_WC_LOC_ACCESS_ERR },
	{ MLX5_CQE_SYNDROME_MW_BIND_ERR, IB_WC_MW_BIND_ERR },
	{ MLX5_CQE_SYNDROME_BAD_RESP_ERR, IB_WC_BAD_RESP_ERR },
	{ MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, IB_WC_REM_INV_REQ_ERR },
	{ MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, IB_WC_REM_ACCESS_ERR },
	{ MLX5_CQE_SYNDROME_REMOTE_OP_ERR, IB_WC_REM_OP_ERR },
	{ MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR, IB_WC_REM_ABORT_ERR },
	{ MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, IB_WC_RETRY_EXC_ERR },
	{ MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, IB_WC_RNR_RETRY_EXC_ERR },
};

/* One row for each value of the two-bit field. */
static const u8 vcx_network_types[4] = {
	[MLX5_CQE_ROCE_L3_HEADER_TYPE_GRH] = RDMA_NETWORK_ROCE_V1,
	[MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6] = RDMA_NETWORK_IPV6,
	[MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4] = RDMA_NETWORK_IPV4,
};

static void vcx_decode_error(const struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	int i;

	wc->vendor_err = ((const struct mlx5_err_cqe *)cqe)->vendor_err_synd;
	wc->status = IB_WC_GENERAL_ERR;
	for (i = 0; i < ARRAY_SIZE(vcx_wc_errors); i++)
		if (vcx_wc_errors[i].syndrome == vcx_cqe_syndrome(cqe))
			wc->status = vcx_wc_errors[i].status;
}

static void vcx_decode_roce_source(const struct mlx5_cqe64 *cqe, u32 source, struct ib_wc *wc)
{
	u16 tag = be16_to_cpu(cqe->vlan_info);

	wc->network_hdr_type = vcx_network_types[FIELD_GET(VCX_CQE_L3_TYPE, source)];
	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;

	if (cqe_has_vlan(cqe)) {
		wc->vlan_id = FIELD_GET(VLAN_VID_MASK, tag);
		wc->sl = FIELD_GET(VLAN_PRIO_MASK, tag);
		wc->wc_flags |= IB_WC_WITH_VLAN;
	}
}

static void vcx_decode_ib_source(const struct mlx5_cqe64 *cqe, u32 source, struct ib_wc *wc)
{
	wc->slid = be16_to_cpu(cqe->slid);
	wc->sl = FIELD_GET(VCX_CQE_SL, source);
	wc->dlid_path_bits = cqe->ml_path & VCX_PATH_BITS;

	/* QP1 receives from every partition. A P_Key that has just gone leaves an invalid index. */
	if (wc->qp->qp_type == IB_QPT_GSI)
		ib_find_cached_pkey(wc->qp->device, VCX_PORT, (u16)be32_to_cpu(cqe->pkey),
				    &wc->pkey_index);
}

static void vcx_decode_source(const struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	u32 source = be32_to_cpu(cqe->flags_rqpn);

	wc->src_qp = source & VCX_24_BITS;
	if (source & VCX_CQE_GRH)
		wc->wc_flags |= IB_WC_GRH;

	if (vcx_is_infiniband(to_vcx_dev(wc->qp->device)->mdev))
		vcx_decode_ib_source(cqe, source, wc);
	else
		vcx_decode_roce_source(cqe, source, wc);
}

/* Retires the send at @index, and with it the unsignalled ones before it. */
static void vcx_retire_send(struct vcx_qp *qp, u32 index, struct ib_wc *wc)
{
	const struct vcx_send_record *send = &qp->sends[index & (qp->hw.sq_depth - 1)];

	wc->wr_id = send->wr_id;
	wc->opcode = send->opcode;
	/* Pairs with posting, which may then overwrite the record. */
	smp_store_release(&qp->sq.tail, send->end);
}

static void vcx_retire_recv(struct vcx_qp *qp, struct ib_wc *wc)
{
	wc->wr_id = qp->recv_ids[qp->rq.tail & (qp->hw.rq_depth - 1)];
	wc->opcode = IB_WC_RECV;
	/* Pairs with posting, which may then overwrite the id. */
	smp_store_release(&qp->rq.tail, qp->rq.tail + 1);
}

static void vcx_complete_recv(struct vcx_qp *qp, const struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	if (qp->ibqp.srq) {
		wc->wr_id = vcx_srq_retire(to_vcx_srq(qp->ibqp.srq), cqe);
		wc->opcode = IB_WC_RECV;
	} else {
		vcx_retire_recv(qp, wc);
	}
}

static void vcx_decode_recv(struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	switch (get_cqe_opcode(cqe)) {
	case MLX5_CQE_RESP_WR_IMM:
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
		fallthrough;
	case MLX5_CQE_RESP_SEND_IMM:
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->immediate;
		break;
	case MLX5_CQE_RESP_SEND_INV:
		wc->wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = be32_to_cpu(cqe->inval_rkey);
		break;
	}
	vcx_decode_source(cqe, wc);
}

/* Returns false for a CQE that concerns no consumer. */
static bool vcx_decode_cqe(struct vcx_dev *dev, struct mlx5_cqe64 *cqe, struct ib_wc *wc)
{
	/* A QP that is going away takes the CQ's lock before it is freed. */
	struct vcx_qp *qp = xa_load(&dev->qps, vcx_cqe_qpn(cqe));

	if (!qp)
		return false;

	*wc = (struct ib_wc) {
		.qp = qp->stands_for,
		.port_num = VCX_PORT,
		.byte_len = be32_to_cpu(cqe->byte_cnt),
	};

	switch (get_cqe_opcode(cqe)) {
	case MLX5_CQE_REQ_ERR:
		vcx_decode_error(cqe, wc);
		fallthrough;
	case MLX5_CQE_REQ:
		vcx_retire_send(qp, be16_to_cpu(cqe->wqe_counter), wc);
		return true;
	case MLX5_CQE_RESP_ERR:
		vcx_complete_recv(qp, cqe, wc);
		vcx_decode_error(cqe, wc);
		return true;
	case MLX5_CQE_RESP_WR_IMM:
	case MLX5_CQE_RESP_SEND:
	case MLX5_CQE_RESP_SEND_IMM:
	case MLX5_CQE_RESP_SEND_INV:
		vcx_complete_recv(qp, cqe, wc);
		vcx_decode_recv(cqe, wc);
		return true;
	default:
		return false;
	}
}

static bool vcx_flush_one(struct vcx_qp *qp, struct ib_cq *ibcq, struct ib_wc *wc)
{
	bool send = qp->ibqp.send_cq == ibcq && vcx_has_outstanding(&qp->sq);

	if (!send && !(qp->ibqp.recv_cq == ibcq && vcx_has_outstanding(&qp->rq)))
		return false;

	*wc = (struct ib_wc) {
		.qp = qp->stands_for,
		.port_num = VCX_PORT,
		.status = IB_WC_WR_FLUSH_ERR,
	};
	if (send)
		vcx_retire_send(qp, qp->sq.tail, wc);
	else
		vcx_retire_recv(qp, wc);
	return true;
}

/* A dead card flushes nothing, yet consumers wait for every request. */
static int vcx_poll_dead(struct vcx_dev *dev, struct ib_cq *ibcq, int budget,
			 struct ib_wc *wc)
{
	struct vcx_qp *qp;
	unsigned long qpn;
	int polled = 0;

	xa_lock(&dev->qps);
	xa_for_each(&dev->qps, qpn, qp)
		while (polled < budget && vcx_flush_one(qp, ibcq, &wc[polled]))
			polled++;
	xa_unlock(&dev->qps);
	return polled;
}

static int vcx_poll_ring(struct vcx_dev *dev, struct vcx_hw_cq *cq, int budget,
			 struct ib_wc *wc)
{
	struct mlx5_cqe64 *cqe;
	int polled = 0;

	while (polled < budget && (cqe = vcx_hw_cq_pop(cq)))
		polled += vcx_decode_cqe(dev, cqe, &wc[polled]);
	vcx_hw_cq_release(cq);
	return polled;
}

int vcx_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct vcx_dev *dev = to_vcx_dev(ibcq->device);
	struct vcx_cq *cq = to_vcx_cq(ibcq);
	unsigned long flags;
	int polled;

	spin_lock_irqsave(&cq->lock, flags);
	if (vcx_is_dead(dev))
		polled = vcx_poll_dead(dev, ibcq, budget, wc);
	else
		polled = vcx_poll_ring(dev, &cq->hw, budget, wc);
	spin_unlock_irqrestore(&cq->lock, flags);
	return polled;
}

/* If a CQE is already waiting, arming raises the event at once, so none is missed. */
int vcx_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct vcx_dev *dev = to_vcx_dev(ibcq->device);
	struct vcx_cq *cq = to_vcx_cq(ibcq);
	unsigned long irq_flags;

	spin_lock_irqsave(&cq->lock, irq_flags);
	WRITE_ONCE(cq->wants_events, true);
	vcx_hw_cq_arm(dev, &cq->hw, (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	spin_unlock_irqrestore(&cq->lock, irq_flags);

	/* A softirq poller drops the events that come while it runs. */
	vcx_flush_if_dead(dev);
	return 0;
}
