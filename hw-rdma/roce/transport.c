/*
 * vcx: the list of transports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/transport.h"

static const VcxTransport *const transports[] = {
    &vcx_rc_transport,
    &vcx_uc_transport,
    &vcx_xrc_transport,
    &vcx_ud_transport,
    &vcx_smi_transport,
    &vcx_gsi_transport,
    &vcx_umr_transport,
    &vcx_dci_transport,
    &vcx_dct_transport,
};

const VcxTransport *vcx_transport_find(const VcxFunction *fn, unsigned type)
{
    for (size_t i = 0; i < ARRAY_SIZE(transports); i++) {
        if (transports[i]->type == type &&
            (transports[i]->service != ROCE_DC || VCX_HAS(fn, DC)) &&
            (!transports[i]->is_smi || vcx_is_infiniband(fn->settings))) {
            return transports[i];
        }
    }
    return NULL;
}
