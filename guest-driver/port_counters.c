// SPDX-License-Identifier: GPL-2.0
/* The port's "counters", which the core reads as a performance manager would. */
#include <linux/mlx5/vport.h>
#include <rdma/ib_pma.h>

#include "verbs.h"

#define vcx_traffic(out, field) MLX5_GET64(query_vport_counter_out, out, field)

/* The standard counts data in words of four bytes. */
static void vcx_report_traffic(void *out, struct ib_pma_portcounters_ext *counters)
{
	u64 unicast_in = vcx_traffic(out, received_ib_unicast.packets);
	u64 multicast_in = vcx_traffic(out, received_ib_multicast.packets);
	u64 unicast_out = vcx_traffic(out, transmitted_ib_unicast.packets);
	u64 multicast_out = vcx_traffic(out, transmitted_ib_multicast.packets);
	u64 bytes_in = vcx_traffic(out, received_ib_unicast.octets) +
		       vcx_traffic(out, received_ib_multicast.octets);
	u64 bytes_out = vcx_traffic(out, transmitted_ib_unicast.octets) +
			vcx_traffic(out, transmitted_ib_multicast.octets);

	*counters = (struct ib_pma_portcounters_ext) {
		.port_select = VCX_PORT,
		.port_rcv_data = cpu_to_be64(bytes_in / sizeof(u32)),
		.port_rcv_packets = cpu_to_be64(unicast_in + multicast_in),
		.port_unicast_rcv_packets = cpu_to_be64(unicast_in),
		.port_multicast_rcv_packets = cpu_to_be64(multicast_in),
		.port_xmit_data = cpu_to_be64(bytes_out / sizeof(u32)),
		.port_xmit_packets = cpu_to_be64(unicast_out + multicast_out),
		.port_unicast_xmit_packets = cpu_to_be64(unicast_out),
		.port_multicast_xmit_packets = cpu_to_be64(multicast_out),
	};
}

/* For RoCE. These stop at their maximum, and the others are about InfiniBand links. */
static void vcx_report_errors(void *out, struct ib_pma_portcounters *counters)
{
	u64 in_errors = vcx_traffic(out, received_errors.packets);
	u64 out_errors = vcx_traffic(out, transmit_errors.packets);

	*counters = (struct ib_pma_portcounters) {
		.port_select = VCX_PORT,
		.port_rcv_errors = cpu_to_be16(min_t(u64, in_errors, U16_MAX)),
		.port_xmit_discards = cpu_to_be16(min_t(u64, out_errors, U16_MAX)),
	};
}

static int vcx_read_vport_counters(struct vcx_dev *dev, __be16 attribute, void *data)
{
	void *out __free(kfree) = kzalloc(MLX5_ST_SZ_BYTES(query_vport_counter_out), GFP_KERNEL);
	int err;

	if (!out)
		return -ENOMEM;

	err = mlx5_core_query_vport_counter(dev->mdev, false, 0, VCX_PORT, out);
	if (err)
		return err;

	if (attribute == IB_PMA_PORT_COUNTERS_EXT)
		vcx_report_traffic(out, data);
	else
		vcx_report_errors(out, data);
	return 0;
}

#define VCX_FIRST_COUNTER offsetof(struct ib_pma_portcounters, symbol_error_counter)

/* From its first counter on, the attribute has the layout of the card's group. */
static_assert(MLX5_ST_SZ_BYTES(ib_port_cntrs_grp_data_layout) ==
	      sizeof(struct ib_pma_portcounters) - VCX_FIRST_COUNTER);

static int vcx_read_link_errors(struct vcx_dev *dev, struct ib_pma_portcounters *counters)
{
	u32 reg[MLX5_ST_SZ_DW(ppcnt_reg)] = {};
	int err;

	MLX5_SET(ppcnt_reg, reg, local_port, VCX_PORT);
	MLX5_SET(ppcnt_reg, reg, grp, MLX5_INFINIBAND_PORT_COUNTERS_GROUP);
	err = vcx_read_register(dev, MLX5_REG_PPCNT, reg, sizeof(reg));
	if (err)
		return err;

	memcpy((void *)counters + VCX_FIRST_COUNTER, MLX5_ADDR_OF(ppcnt_reg, reg, counter_set),
	       sizeof(*counters) - VCX_FIRST_COUNTER);
	counters->port_select = VCX_PORT;
	return 0;
}

/* Answers a Get of the performance management class. */
int vcx_report_port_counters(struct vcx_dev *dev, const struct ib_mad *in, struct ib_mad *out)
{
	struct ib_pma_mad *reply = (struct ib_pma_mad *)out;
	__be16 attribute = in->mad_hdr.attr_id;
	void *data = reply->data;

	*reply = (struct ib_pma_mad) { .mad_hdr = in->mad_hdr };
	reply->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;

	if (attribute == IB_PMA_PORT_COUNTERS && vcx_is_infiniband(dev->mdev))
		return vcx_read_link_errors(dev, data);
	if (attribute == IB_PMA_PORT_COUNTERS || attribute == IB_PMA_PORT_COUNTERS_EXT)
		return vcx_read_vport_counters(dev, attribute, data);

	if (attribute == IB_PMA_CLASS_PORT_INFO)
		((struct ib_class_port_info *)data)->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	else
		reply->mad_hdr.status = cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
	return 0;
}
