/*
 * vcx: the Ethernet engine
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/eth.h"

void vcx_eth_init(VcxEth *eth, VcxFunction *fn)
{
    *eth = (VcxEth) {
        .fn = fn,
        .gathered = g_malloc(VCX_MAX_LSO_FRAME),
    };
    fn->eth = eth;
    fn->vport->receive_ethernet = vcx_eth_receive;
}

void vcx_eth_destroy(VcxEth *eth)
{
    g_free(eth->gathered);
}

const VcxObjectClass vcx_tis_class = {
    .kind = VCX_KIND_TIS,
    .size = sizeof(VcxTis),
};
