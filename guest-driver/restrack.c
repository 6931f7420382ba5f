// SPDX-License-Identifier: GPL-2.0
/* Driver attributes for "rdma resource show -dd". */
#include <net/netlink.h>
#include <rdma/restrack.h>
#include <uapi/rdma/rdma_netlink.h>

#include "vcx_ib.h"

/*
 * The first three attributes have the names that hns gives them. The firmware
 * hides how it pages a key's table, so the whole table counts as one page.
 * A re-registration may be under way: read scalars only.
 */
static bool vcx_put_mr_attributes(struct sk_buff *msg, const struct vcx_mr *mr)
{
	const struct vcx_mkey_class *class = &mr->mkey.class;
	bool paged = class->access_mode != MLX5_MKC_ACCESS_MODE_PA;
	u64 table_size = (u64)vcx_mkey_octowords(class) * VCX_OCTOWORD;

	return !rdma_nl_put_driver_u32_hex(msg, "pbl_hop_num", paged) &&
	       !rdma_nl_put_driver_u32_hex(msg, "ba_pg_shift", order_base_2(table_size)) &&
	       !rdma_nl_put_driver_u32_hex(msg, "buf_pg_shift", mr->mapping.page_shift) &&
	       !rdma_nl_put_driver_string(msg, "access_mode", paged ? "mtt" : "pa") &&
	       !rdma_nl_put_driver_u32(msg, "descs_used", mr->mapping.npages) &&
	       !rdma_nl_put_driver_u32(msg, "descs_max", class->ndescs) &&
	       !rdma_nl_put_driver_u32(msg, "cached", !!mr->mkey.entry);
}

int vcx_fill_res_mr_entry(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct nlattr *nest = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!nest || !vcx_put_mr_attributes(msg, to_vcx_mr(ibmr))) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}
