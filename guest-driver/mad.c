// SPDX-License-Identifier: GPL-2.0
/*
 * The core offers the driver every MAD that arrives. Those for the port's own
 * agents go to the firmware unchanged: we look at nothing but their header.
 */
#include <kunit/visibility.h>
#include <rdma/ib_smi.h>

#include "mad.h"
#include "verbs.h"

/* In the op_mod of MAD_IFC. */
#define VCX_SKIP_M_KEY		BIT(0)
#define VCX_SKIP_B_KEY		BIT(1)
#define VCX_SKIP_KEYS		(VCX_SKIP_M_KEY | VCX_SKIP_B_KEY)

/* The vendor's tools reach the firmware through these. */
#define VCX_CLASS_VENDOR_FIRST	0x09
#define VCX_CLASS_VENDOR_SECOND	0x0a

struct vcx_mad_command {
	u32 in[MLX5_ST_SZ_DW(mad_ifc_in)];
	u32 out[MLX5_ST_SZ_DW(mad_ifc_out)];
};

/* @request and @reply have IB_MGMT_MAD_SIZE bytes, and may be the same. */
static int vcx_ask_firmware(struct vcx_dev *dev, u16 skipped_keys, const void *request, void *reply)
{
	struct vcx_mad_command *command __free(kfree) = kzalloc(sizeof(*command), GFP_KERNEL);
	int err;

	if (!command)
		return -ENOMEM;

	MLX5_SET(mad_ifc_in, command->in, opcode, MLX5_CMD_OP_MAD_IFC);
	MLX5_SET(mad_ifc_in, command->in, op_mod, skipped_keys);
	MLX5_SET(mad_ifc_in, command->in, port, VCX_PORT);
	memcpy(MLX5_ADDR_OF(mad_ifc_in, command->in, mad), request, IB_MGMT_MAD_SIZE);

	err = mlx5_cmd_exec_inout(dev->mdev, mad_ifc, command->in, command->out);
	if (!err)
		memcpy(reply, MLX5_ADDR_OF(mad_ifc_out, command->out, response_mad_packet),
		       IB_MGMT_MAD_SIZE);
	return err;
}

/* Reads an attribute of the subnet management agent. @data gets IB_SMP_DATA_SIZE bytes. */
int vcx_smp_get(struct vcx_dev *dev, __be16 attribute, u32 modifier, void *data)
{
	struct ib_smp smp = { .attr_id = attribute, .attr_mod = cpu_to_be32(modifier) };
	int err;

	ib_init_query_mad(&smp);
	err = vcx_ask_firmware(dev, VCX_SKIP_KEYS, &smp, &smp);
	if (err)
		return err;
	if (smp.status & ~IB_SMP_DIRECTION)
		return -EREMOTEIO;

	memcpy(data, smp.data, sizeof(smp.data));
	return 0;
}

static bool vcx_is_request(const struct ib_mad_hdr *header)
{
	return header->method == IB_MGMT_METHOD_GET || header->method == IB_MGMT_METHOD_SET;
}

static enum vcx_responder vcx_smp_responder(struct vcx_dev *dev, const struct ib_mad_hdr *header)
{
	if (header->attr_id == IB_SMP_ATTR_SM_INFO ||
	    !(vcx_is_request(header) || header->method == IB_MGMT_METHOD_TRAP_REPRESS))
		return VCX_BY_CONSUMER;
	return dev->ib.takes_smps ? VCX_BY_FIRMWARE : VCX_BY_FAILURE;
}

/* Like mlx5_ib, we report this function's own counters wherever it has them. */
static bool vcx_is_for_own_counters(struct vcx_dev *dev, const struct ib_mad_hdr *header)
{
	return header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT &&
	       header->method == IB_MGMT_METHOD_GET && MLX5_CAP_GEN(dev->mdev, vport_counters);
}

VISIBLE_IF_KUNIT enum vcx_responder vcx_choose_responder(struct vcx_dev *dev,
							 const struct ib_mad_hdr *header,
							 const struct ib_wc *wc)
{
	if (vcx_is_for_own_counters(dev, header))
		return VCX_BY_DRIVER;
	if (!vcx_is_infiniband(dev->mdev))
		return VCX_BY_CONSUMER;

	/* No port has the LID 0, so this trap comes from the card and not from the subnet. */
	if (header->method == IB_MGMT_METHOD_TRAP && wc && !wc->slid)
		return VCX_BY_NOBODY;

	switch (header->mgmt_class) {
	case IB_MGMT_CLASS_SUBN_LID_ROUTED:
	case IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE:
		return vcx_smp_responder(dev, header);
	case IB_MGMT_CLASS_PERF_MGMT:
	case IB_MGMT_CLASS_CONG_MGMT:
	case VCX_CLASS_VENDOR_FIRST:
	case VCX_CLASS_VENDOR_SECOND:
		return vcx_is_request(header) ? VCX_BY_FIRMWARE : VCX_BY_CONSUMER;
	default:
		return VCX_BY_CONSUMER;
	}
}
EXPORT_SYMBOL_IF_KUNIT(vcx_choose_responder);

/* A MAD without a @wc is the kernel's own, which needs no key. */
static int vcx_pass_to_firmware(struct vcx_dev *dev, int flags, const struct ib_wc *wc,
				const struct ib_mad *in, struct ib_mad *out)
{
	u16 skipped_keys = wc ? 0 : VCX_SKIP_KEYS;

	if (flags & IB_MAD_IGNORE_MKEY)
		skipped_keys |= VCX_SKIP_M_KEY;
	if (flags & IB_MAD_IGNORE_BKEY)
		skipped_keys |= VCX_SKIP_B_KEY;

	if (vcx_ask_firmware(dev, skipped_keys, in, out))
		return IB_MAD_RESULT_FAILURE;
	if (in->mad_hdr.method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;

	/* The firmware knows nothing of routing, so the reply has yet to be turned round. */
	if (in->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->mad_hdr.status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int vcx_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
			   const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			   size_t *out_size, u16 *out_pkey_index)
{
	struct vcx_dev *dev = to_vcx_dev(ibdev);

	switch (vcx_choose_responder(dev, &in->mad_hdr, wc)) {
	case VCX_BY_FIRMWARE:
		return vcx_pass_to_firmware(dev, flags, wc, in, out);
	case VCX_BY_DRIVER:
		return vcx_report_port_counters(dev, in, out) ?
		       IB_MAD_RESULT_FAILURE : IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
	case VCX_BY_NOBODY:
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	case VCX_BY_FAILURE:
		return IB_MAD_RESULT_FAILURE;
	default:
		return IB_MAD_RESULT_SUCCESS;
	}
}

/* With this operation, the core shows the port's "counters". */
void vcx_set_mad_ops(struct vcx_dev *dev)
{
	static const struct ib_device_ops ops = { .process_mad = vcx_process_mad };

	if (vcx_is_infiniband(dev->mdev) || MLX5_CAP_GEN(dev->mdev, vport_counters))
		ib_set_device_ops(&dev->ibdev, &ops);
}
