// SPDX-License-Identifier: GPL-2.0
/* Modifying and querying QPs: converting verbs attributes to the card's context and back. */
#include "event.h"
#include "lag.h"
#include "verbs.h"

#define VCX_OPT_RIGHTS (MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_RAE)

#define VCX_MAX_RETRY		7
#define VCX_MAX_TIMER_CODE	31

/* The transitions that carry a context, and the optional fields of each. */
static const struct vcx_edge {
	enum ib_qp_state from;
	enum ib_qp_state to;
	u16 opcode;
	u32 optional;
} vcx_edges[] = {
	{ IB_QPS_RESET, IB_QPS_INIT, MLX5_CMD_OP_RST2INIT_QP, 0 },
	{ IB_QPS_INIT, IB_QPS_INIT, MLX5_CMD_OP_INIT2INIT_QP,
	  VCX_OPT_RIGHTS | MLX5_QP_OPTPAR_Q_KEY | MLX5_QP_OPTPAR_PKEY_INDEX |
	  MLX5_QP_OPTPAR_PRI_PORT },
	{ IB_QPS_INIT, IB_QPS_RTR, MLX5_CMD_OP_INIT2RTR_QP,
	  VCX_OPT_RIGHTS | MLX5_QP_OPTPAR_Q_KEY | MLX5_QP_OPTPAR_PKEY_INDEX },
	{ IB_QPS_RTR, IB_QPS_RTS, MLX5_CMD_OP_RTR2RTS_QP,
	  VCX_OPT_RIGHTS | MLX5_QP_OPTPAR_Q_KEY | MLX5_QP_OPTPAR_RNR_TIMEOUT },
	{ IB_QPS_RTS, IB_QPS_RTS, MLX5_CMD_OP_RTS2RTS_QP,
	  VCX_OPT_RIGHTS | MLX5_QP_OPTPAR_Q_KEY | MLX5_QP_OPTPAR_RNR_TIMEOUT },
	{ IB_QPS_SQE, IB_QPS_RTS, MLX5_CMD_OP_SQERR2RTS_QP,
	  VCX_OPT_RIGHTS | MLX5_QP_OPTPAR_Q_KEY },
};

static const struct {
	int attribute;
	u32 optional;
} vcx_optional_fields[] = {
	/* The read depth decides whether reads and atomics are allowed at all. */
	{ IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC, VCX_OPT_RIGHTS },
	{ IB_QP_QKEY, MLX5_QP_OPTPAR_Q_KEY },
	{ IB_QP_PKEY_INDEX, MLX5_QP_OPTPAR_PKEY_INDEX },
	{ IB_QP_PORT, MLX5_QP_OPTPAR_PRI_PORT },
	{ IB_QP_MIN_RNR_TIMER, MLX5_QP_OPTPAR_RNR_TIMEOUT },
};

static const enum ib_qp_state vcx_ib_states[] = {
	[MLX5_QP_STATE_RST] = IB_QPS_RESET,
	[MLX5_QP_STATE_INIT] = IB_QPS_INIT,
	[MLX5_QP_STATE_RTR] = IB_QPS_RTR,
	[MLX5_QP_STATE_RTS] = IB_QPS_RTS,
	[MLX5_QP_STATE_SQER] = IB_QPS_SQE,
	[MLX5_QP_STATE_SQD] = IB_QPS_SQD,
	[MLX5_QP_STATE_ERR] = IB_QPS_ERR,
};

static const struct vcx_edge *vcx_find_edge(enum ib_qp_state from, enum ib_qp_state to)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(vcx_edges); i++)
		if (vcx_edges[i].from == from && vcx_edges[i].to == to)
			return &vcx_edges[i];
	return NULL;
}

static u32 vcx_optional_mask(const struct vcx_qp *qp, int mask)
{
	u32 optional = 0;
	int i;

	for (i = 0; i < ARRAY_SIZE(vcx_optional_fields); i++)
		if (mask & vcx_optional_fields[i].attribute)
			optional |= vcx_optional_fields[i].optional;

	if (qp->hw.service == MLX5_QP_ST_UC)
		optional &= ~(MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RAE);
	/* A card takes no optional field for QP0 or QP1. */
	return vcx_hw_qp_is_special(&qp->hw) ? 0 : optional;
}

static int vcx_check_ranges(struct ib_device *ibdev, const struct ib_qp_attr *attr, int mask)
{
	const struct {
		int attribute;
		const char *name;
		u32 value, least, most;
	} ranges[] = {
		{ IB_QP_PORT, "port_num", attr->port_num, VCX_PORT, VCX_PORT },
		{ IB_QP_PKEY_INDEX, "pkey_index", attr->pkey_index, 0, ibdev->attrs.max_pkeys - 1 },
		{ IB_QP_PATH_MTU, "path_mtu", attr->path_mtu, IB_MTU_256, IB_MTU_4096 },
		{ IB_QP_DEST_QPN, "dest_qp_num", attr->dest_qp_num, 0, VCX_24_BITS },
		{ IB_QP_TIMEOUT, "timeout", attr->timeout, 0, VCX_MAX_TIMER_CODE },
		{ IB_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer, 0, VCX_MAX_TIMER_CODE },
		{ IB_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 0, VCX_MAX_RETRY },
		{ IB_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, 0, VCX_MAX_RETRY },
		{ IB_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, 0,
		  ibdev->attrs.max_qp_init_rd_atom },
		{ IB_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic, 0,
		  ibdev->attrs.max_qp_rd_atom },
	};
	int i, err = 0;

	for (i = 0; !err && i < ARRAY_SIZE(ranges); i++)
		if (mask & ranges[i].attribute)
			err = vcx_check_range(ibdev, ranges[i].name, ranges[i].value,
					      ranges[i].least, ranges[i].most);
	return err;
}

static int vcx_check_attributes(struct vcx_dev *dev, const struct ib_qp_attr *attr, int mask)
{
	struct ib_device *ibdev = &dev->ibdev;
	/* Programs often pass an MR's flags, of which only the remote rights count. */
	u32 access = IB_ACCESS_SUPPORTED;

	if (!dev->mkey_caps.atomic)
		access &= ~IB_ACCESS_REMOTE_ATOMIC;

	return vcx_leave_to_mlx5(ibdev, mask & IB_QP_RATE_LIMIT, "rate limits") ?:
	       vcx_leave_to_mlx5(ibdev, mask & IB_QP_ALT_PATH ||
				 (mask & IB_QP_PATH_MIG_STATE &&
				  attr->path_mig_state != IB_MIG_MIGRATED), "alternate paths") ?:
	       vcx_check_flags(ibdev, "attr_mask", (u32)mask, IB_QP_ATTR_STANDARD_BITS) ?:
	       vcx_check_flags(ibdev, "qp_access_flags",
			       mask & IB_QP_ACCESS_FLAGS ? (u32)attr->qp_access_flags : 0, access) ?:
	       vcx_check_ranges(ibdev, attr, mask) ?:
	       (mask & IB_QP_AV ? vcx_check_ah_attr(ibdev, &attr->ah_attr) : 0);
}

static const char *vcx_state_name(enum ib_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return (u32)state < ARRAY_SIZE(names) ? names[state] : "an unknown state";
}

static void vcx_set_rights(void *qpc, u32 access, u8 responder_depth)
{
	MLX5_SET(qpc, qpc, rwe, !!(access & IB_ACCESS_REMOTE_WRITE));
	if (!responder_depth)
		return;

	MLX5_SET(qpc, qpc, rre, !!(access & IB_ACCESS_REMOTE_READ));
	if (access & IB_ACCESS_REMOTE_ATOMIC) {
		MLX5_SET(qpc, qpc, rae, 1);
		MLX5_SET(qpc, qpc, atomic_mode, MLX5_ATOMIC_MODE_IB_COMP);
	}
}

static void vcx_set_attributes(struct vcx_dev *dev, const struct vcx_qp *qp,
			       const struct ib_qp_attr *attr, int mask, void *qpc)
{
	void *path = MLX5_ADDR_OF(qpc, qpc, primary_address_path);

	if (mask & (IB_QP_PORT | IB_QP_AV))
		MLX5_SET(ads, path, vhca_port_num, VCX_PORT);
	if (mask & IB_QP_AV)
		vcx_set_path(qp, attr, path);
	if (mask & IB_QP_PKEY_INDEX)
		MLX5_SET(ads, path, pkey_index, attr->pkey_index);
	if (mask & IB_QP_TIMEOUT)
		MLX5_SET(ads, path, ack_timeout, attr->timeout);
	if (mask & IB_QP_PATH_MTU) {
		MLX5_SET(qpc, qpc, mtu, attr->path_mtu);
		MLX5_SET(qpc, qpc, log_msg_max, MLX5_CAP_GEN(dev->mdev, log_max_msg));
	}
	if (mask & IB_QP_QKEY)
		MLX5_SET(qpc, qpc, q_key, attr->qkey);

	if (mask & IB_QP_DEST_QPN)
		MLX5_SET(qpc, qpc, remote_qpn, attr->dest_qp_num);
	if (mask & IB_QP_RQ_PSN)
		MLX5_SET(qpc, qpc, next_rcv_psn, attr->rq_psn);
	if (mask & IB_QP_MIN_RNR_TIMER)
		MLX5_SET(qpc, qpc, min_rnr_nak, attr->min_rnr_timer);
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		MLX5_SET(qpc, qpc, log_rra_max, order_base_2(attr->max_dest_rd_atomic));

	if (mask & IB_QP_SQ_PSN)
		MLX5_SET(qpc, qpc, next_send_psn, attr->sq_psn);
	if (mask & IB_QP_RETRY_CNT)
		MLX5_SET(qpc, qpc, retry_count, attr->retry_cnt);
	if (mask & IB_QP_RNR_RETRY)
		MLX5_SET(qpc, qpc, rnr_retry, attr->rnr_retry);
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		MLX5_SET(qpc, qpc, log_sra_max, order_base_2(attr->max_rd_atomic));
}

static int vcx_qp_advance(struct vcx_qp *qp, const struct vcx_edge *edge,
			  const struct ib_qp_attr *attr, int mask)
{
	u32 access = mask & IB_QP_ACCESS_FLAGS ? attr->qp_access_flags : qp->access;
	u8 depth = mask & IB_QP_MAX_DEST_RD_ATOMIC ? attr->max_dest_rd_atomic :
						     qp->responder_depth;
	struct vcx_dev *dev = to_vcx_dev(qp->ibqp.device);
	struct vcx_qp_transition transition = {};
	void *qpc = vcx_transition_qpc(&transition);
	int err;

	/* mlx5 software uses no command that enters the SQD state. */
	if (!edge)
		return vcx_refuse(&dev->ibdev, -EOPNOTSUPP, "a QP cannot enter or leave SQD");

	vcx_set_attributes(dev, qp, attr, mask, qpc);
	if (edge->opcode == MLX5_CMD_OP_RST2INIT_QP && !vcx_hw_qp_is_special(&qp->hw))
		MLX5_SET(qpc, qpc, lag_tx_port_affinity, vcx_lag_next_affinity(dev));
	if (mask & (IB_QP_ACCESS_FLAGS | IB_QP_MAX_DEST_RD_ATOMIC))
		vcx_set_rights(qpc, access, depth);

	err = vcx_hw_qp_advance(dev, &qp->hw, edge->opcode,
				edge->optional & vcx_optional_mask(qp, mask), &transition);
	if (err)
		return err;

	qp->access = access;
	qp->responder_depth = depth;
	return 0;
}

int vcx_qp_modify(struct vcx_qp *qp, struct ib_qp_attr *attr, int mask)
{
	struct vcx_dev *dev = to_vcx_dev(qp->ibqp.device);
	struct ib_qp *ibqp = &qp->ibqp;
	enum ib_qp_state from, to;
	int err;

	err = vcx_check_attributes(dev, attr, mask);
	if (err)
		return err;

	guard(mutex)(&qp->state_lock);

	from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : qp->state;
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if (!ib_modify_qp_is_ok(from, to, ibqp->qp_type, mask))
		return vcx_refuse(&dev->ibdev, -EINVAL,
				  "QP %#x cannot go from %s to %s, or not with attr_mask %#x; see ibv_modify_qp(3)",
				  ibqp->qp_num, vcx_state_name(from), vcx_state_name(to), mask);

	if (to == IB_QPS_RESET)
		err = vcx_qp_reset(qp);
	else if (to == IB_QPS_ERR)
		err = vcx_hw_qp_to_error(dev, &qp->hw);
	else
		err = vcx_qp_advance(qp, vcx_find_edge(from, to), attr, mask);
	if (err)
		return err;

	qp->state = to;
	if (to == IB_QPS_RESET) {
		qp->responder_depth = 0;
		qp->counter_is_pending = false;
	}

	/* The transition has succeeded. If this fails, the QP keeps its old counters. */
	vcx_qp_update_counter(qp);

	/* Draining waits for this event, which a dead card does not send. */
	if (to == IB_QPS_ERR && ibqp->srq && vcx_is_dead(dev))
		vcx_dispatch_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	return 0;
}

int vcx_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_udata *udata)
{
	struct vcx_qp *qp = to_vcx_qp(ibqp);

	if (vcx_has_proxies(qp))
		return vcx_gsi_modify(qp, attr, mask);
	return vcx_check_no_request(ibqp->device, udata) ?: vcx_qp_modify(qp, attr, mask);
}

static void vcx_get_attributes(const struct vcx_qp *qp, void *qpc, struct ib_qp_attr *attr)
{
	void *path = MLX5_ADDR_OF(qpc, qpc, primary_address_path);

	if (!vcx_hw_qp_is_datagram(&qp->hw))
		vcx_get_path(qp, path, &attr->ah_attr);
	attr->pkey_index = MLX5_GET(ads, path, pkey_index);
	attr->timeout = MLX5_GET(ads, path, ack_timeout);
	attr->path_mtu = MLX5_GET(qpc, qpc, mtu);
	attr->qkey = MLX5_GET(qpc, qpc, q_key);

	attr->dest_qp_num = MLX5_GET(qpc, qpc, remote_qpn);
	attr->rq_psn = MLX5_GET(qpc, qpc, next_rcv_psn);
	attr->min_rnr_timer = MLX5_GET(qpc, qpc, min_rnr_nak);
	attr->max_dest_rd_atomic = BIT(MLX5_GET(qpc, qpc, log_rra_max));

	attr->sq_psn = MLX5_GET(qpc, qpc, next_send_psn);
	attr->retry_cnt = MLX5_GET(qpc, qpc, retry_count);
	attr->rnr_retry = MLX5_GET(qpc, qpc, rnr_retry);
	attr->max_rd_atomic = BIT(MLX5_GET(qpc, qpc, log_sra_max));
}

int vcx_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init_attr)
{
	u32 out[MLX5_ST_SZ_DW(query_qp_out)] = {};
	void *qpc = MLX5_ADDR_OF(query_qp_out, out, qpc);
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	u8 state;
	int err;

	guard(mutex)(&qp->state_lock);

	err = vcx_hw_qp_query(to_vcx_dev(ibqp->device), &qp->hw, out);
	if (err)
		return err;

	/* The card enters the error states by itself. */
	state = MLX5_GET(qpc, qpc, state);
	qp->state = state < ARRAY_SIZE(vcx_ib_states) ? vcx_ib_states[state] : IB_QPS_ERR;

	*attr = (struct ib_qp_attr) {
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.qp_access_flags = qp->access,
		.port_num = VCX_PORT,
		.cap = qp->cap,
	};
	vcx_get_attributes(qp, qpc, attr);

	*init_attr = (struct ib_qp_init_attr) {
		.qp_type = ibqp->qp_type,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.xrcd = ibqp->xrcd,
		.create_flags = qp->hw.block_loopback ? IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK : 0,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
	};
	return 0;
}
