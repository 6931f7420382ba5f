// SPDX-License-Identifier: GPL-2.0
/* The "hw_counters" of the port and of QPs. */
#include "verbs.h"

/* What a card must have for a counter to count. */
enum vcx_counter_group {
	VCX_BASIC,
	VCX_SEQUENCE,
	VCX_RETRANSMISSION,
	VCX_ERRORS,
	VCX_ADAPTIVE,
	VCX_CONGESTION,
	VCX_ICRC,
};

/* What the card answers to the three commands that read counters. */
struct vcx_readings {
	u32 set[MLX5_ST_SZ_DW(query_q_counter_out)];
	u32 congestion[MLX5_ST_SZ_DW(query_cong_statistics_out)];
	u32 port[MLX5_ST_SZ_DW(ppcnt_reg)];
};

#define VCX_READING(part, layout, field) \
	(offsetof(struct vcx_readings, part) + MLX5_BYTE_OFF(layout, field))
#define VCX_Q_COUNTER(field, group) \
	{ #field, VCX_READING(set, query_q_counter_out, field), 1, group }
#define VCX_NEWER_Q_COUNTER(field, group) \
	{ #field, offsetof(struct vcx_readings, set) + VCX_BYTE_OFF(query_q_counter_out, field), \
	  1, group }
#define VCX_CONGESTION_COUNTER(field) \
	{ #field, VCX_READING(congestion, query_cong_statistics_out, field##_high), 2, \
	  VCX_CONGESTION }
#define VCX_PORT_COUNTER(field, group) \
	{ #field, VCX_READING(port, ppcnt_reg, \
			      counter_set.eth_extended_cntrs_grp_data_layout.field##_high), \
	  2, group }

static const struct vcx_hw_counter {
	const char *name;
	unsigned int offset;
	unsigned int words;
	enum vcx_counter_group group;
} vcx_hw_counters[] = {
	VCX_Q_COUNTER(rx_write_requests, VCX_BASIC),
	VCX_Q_COUNTER(rx_read_requests, VCX_BASIC),
	VCX_Q_COUNTER(rx_atomic_requests, VCX_BASIC),
	VCX_Q_COUNTER(rx_dct_connect, VCX_BASIC),
	VCX_Q_COUNTER(out_of_buffer, VCX_BASIC),
	VCX_Q_COUNTER(out_of_sequence, VCX_SEQUENCE),
	VCX_Q_COUNTER(duplicate_request, VCX_RETRANSMISSION),
	VCX_Q_COUNTER(implied_nak_seq_err, VCX_RETRANSMISSION),
	VCX_Q_COUNTER(local_ack_timeout_err, VCX_RETRANSMISSION),
	VCX_Q_COUNTER(packet_seq_err, VCX_RETRANSMISSION),
	VCX_Q_COUNTER(rnr_nak_retry_err, VCX_RETRANSMISSION),
	VCX_Q_COUNTER(req_cqe_error, VCX_ERRORS),
	VCX_Q_COUNTER(req_cqe_flush_error, VCX_ERRORS),
	VCX_Q_COUNTER(req_remote_access_errors, VCX_ERRORS),
	VCX_Q_COUNTER(req_remote_invalid_request, VCX_ERRORS),
	VCX_NEWER_Q_COUNTER(req_rnr_retries_exceeded, VCX_ERRORS),
	VCX_Q_COUNTER(req_transport_retries_exceeded, VCX_ERRORS),
	VCX_Q_COUNTER(resp_cqe_error, VCX_ERRORS),
	VCX_Q_COUNTER(resp_cqe_flush_error, VCX_ERRORS),
	VCX_Q_COUNTER(resp_local_length_error, VCX_ERRORS),
	VCX_Q_COUNTER(resp_remote_access_errors, VCX_ERRORS),
	VCX_Q_COUNTER(roce_adp_retrans, VCX_ADAPTIVE),
	VCX_Q_COUNTER(roce_adp_retrans_to, VCX_ADAPTIVE),
	VCX_Q_COUNTER(roce_slow_restart, VCX_ADAPTIVE),
	VCX_Q_COUNTER(roce_slow_restart_cnps, VCX_ADAPTIVE),
	VCX_Q_COUNTER(roce_slow_restart_trans, VCX_ADAPTIVE),
	VCX_CONGESTION_COUNTER(np_cnp_sent),
	VCX_CONGESTION_COUNTER(np_ecn_marked_roce_packets),
	VCX_CONGESTION_COUNTER(rp_cnp_handled),
	VCX_CONGESTION_COUNTER(rp_cnp_ignored),
	VCX_PORT_COUNTER(rx_icrc_encapsulated, VCX_ICRC),
};

static_assert(ARRAY_SIZE(vcx_hw_counters) == VCX_HW_COUNTERS);

static bool vcx_card_counts(struct mlx5_core_dev *mdev, enum vcx_counter_group group)
{
	switch (group) {
	case VCX_SEQUENCE:
		return MLX5_CAP_GEN(mdev, out_of_seq_cnt);
	case VCX_RETRANSMISSION:
		return MLX5_CAP_GEN(mdev, retransmission_q_counters);
	case VCX_ERRORS:
		return MLX5_CAP_GEN(mdev, enhanced_error_q_counters);
	case VCX_ADAPTIVE:
		return MLX5_CAP_GEN(mdev, roce_accl);
	case VCX_CONGESTION:
		return MLX5_CAP_GEN(mdev, cc_query_allowed);
	case VCX_ICRC:
		return MLX5_CAP_PCAM_FEATURE(mdev, rx_icrc_encapsulated_counter);
	default:
		return true;
	}
}

static struct rdma_hw_stats *vcx_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	return rdma_alloc_hw_stats_struct(dev->hw_counters, dev->hw_counter_count,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

int vcx_counter_set_alloc(struct vcx_dev *dev, u8 *set)
{
	u32 out[MLX5_ST_SZ_DW(alloc_q_counter_out)] = {};
	u32 in[MLX5_ST_SZ_DW(alloc_q_counter_in)] = {};
	int err;

	MLX5_SET(alloc_q_counter_in, in, opcode, MLX5_CMD_OP_ALLOC_Q_COUNTER);
	err = mlx5_cmd_exec_inout(dev->mdev, alloc_q_counter, in, out);
	*set = MLX5_GET(alloc_q_counter_out, out, counter_set_id);
	return err;
}

void vcx_counter_set_free(struct vcx_dev *dev, u8 set)
{
	u32 in[MLX5_ST_SZ_DW(dealloc_q_counter_in)] = {};

	MLX5_SET(dealloc_q_counter_in, in, opcode, MLX5_CMD_OP_DEALLOC_Q_COUNTER);
	MLX5_SET(dealloc_q_counter_in, in, counter_set_id, set);
	mlx5_cmd_exec_in(dev->mdev, dealloc_q_counter, in);
}

static int vcx_read_counter_set(struct vcx_dev *dev, u8 set, struct vcx_readings *readings)
{
	u32 in[MLX5_ST_SZ_DW(query_q_counter_in)] = {};

	MLX5_SET(query_q_counter_in, in, opcode, MLX5_CMD_OP_QUERY_Q_COUNTER);
	MLX5_SET(query_q_counter_in, in, counter_set_id, set);
	return mlx5_cmd_exec_inout(dev->mdev, query_q_counter, in, readings->set);
}

#define VCX_CONGESTION_OFFSET(field) MLX5_BYTE_OFF(query_cong_statistics_out, field##_high)

/* In a LAG, mlx5_core adds up the counters of all ports. */
static int vcx_read_congestion(struct vcx_dev *dev, struct vcx_readings *readings)
{
	size_t offsets[] = {
		VCX_CONGESTION_OFFSET(np_cnp_sent),
		VCX_CONGESTION_OFFSET(np_ecn_marked_roce_packets),
		VCX_CONGESTION_OFFSET(rp_cnp_handled),
		VCX_CONGESTION_OFFSET(rp_cnp_ignored),
	};
	u64 values[ARRAY_SIZE(offsets)];
	size_t i;
	int err;

	if (!vcx_card_counts(dev->mdev, VCX_CONGESTION))
		return 0;

	err = mlx5_lag_query_cong_counters(dev->mdev, values, ARRAY_SIZE(values), offsets);
	if (err)
		return err;

	for (i = 0; i < ARRAY_SIZE(values); i++) {
		__be64 value = cpu_to_be64(values[i]);

		memcpy((void *)readings->congestion + offsets[i], &value, sizeof(value));
	}
	return 0;
}

static int vcx_read_icrc_errors(struct vcx_dev *dev, struct vcx_readings *readings)
{
	if (!vcx_card_counts(dev->mdev, VCX_ICRC))
		return 0;

	MLX5_SET(ppcnt_reg, readings->port, local_port, VCX_PORT);
	MLX5_SET(ppcnt_reg, readings->port, grp, MLX5_ETHERNET_EXTENDED_COUNTERS_GROUP);
	return vcx_read_register(dev, MLX5_REG_PPCNT, readings->port, sizeof(readings->port));
}

static u64 vcx_counter_value(const struct vcx_hw_counter *counter,
			     const struct vcx_readings *readings)
{
	const __be32 *words = (const void *)readings + counter->offset;
	u64 value = 0;
	int i;

	for (i = 0; i < counter->words; i++)
		value = value << 32 | be32_to_cpu(words[i]);
	return value;
}

/* For any @set but the port's, the counters that are not about QPs stay 0. */
static int vcx_read_stats(struct vcx_dev *dev, u8 set, struct rdma_hw_stats *stats)
{
	struct vcx_readings *readings __free(kfree) = kzalloc(sizeof(*readings), GFP_KERNEL);
	int i, err;

	if (!readings)
		return -ENOMEM;

	err = vcx_read_counter_set(dev, set, readings);
	if (!err && set == dev->counter_set)
		err = vcx_read_congestion(dev, readings) ?: vcx_read_icrc_errors(dev, readings);
	if (err)
		return err;

	for (i = 0; i < stats->num_counters; i++)
		stats->value[i] = vcx_counter_value(stats->descs[i].priv, readings);
	return 0;
}

static int vcx_get_port_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats,
			      u32 port, int index)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	return vcx_read_stats(dev, dev->counter_set, stats) ?: stats->num_counters;
}

/* The core adds these to the port's by their position, so there must be as many. */
static struct rdma_hw_stats *vcx_alloc_qp_stats(struct rdma_counter *counter)
{
	return vcx_alloc_port_stats(counter->device, counter->port);
}

static int vcx_update_qp_stats(struct rdma_counter *counter)
{
	return vcx_read_stats(to_vcx_dev(counter->device), counter->id, counter->stats);
}

/* Offers the counters that this card has. */
void vcx_set_counter_ops(struct vcx_dev *dev)
{
	static const struct ib_device_ops q_ops = {
		.alloc_hw_port_stats = vcx_alloc_port_stats,
		.counter_alloc_stats = vcx_alloc_qp_stats,
		.counter_dealloc = vcx_counter_dealloc,
		.counter_update_stats = vcx_update_qp_stats,
		.get_hw_stats = vcx_get_port_stats,
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(vcx_hw_counters); i++)
		if (vcx_card_counts(dev->mdev, vcx_hw_counters[i].group))
			dev->hw_counters[dev->hw_counter_count++] = (struct rdma_stat_desc) {
				.name = vcx_hw_counters[i].name,
				.priv = &vcx_hw_counters[i],
			};

	if (MLX5_CAP_GEN(dev->mdev, max_qp_cnt))
		ib_set_device_ops(&dev->ibdev, &q_ops);
}
