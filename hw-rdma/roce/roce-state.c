/*
 * vcx: saving and loading the state that a function's QPs share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/multicast.h"

static bool has_used_dc(void *opaque)
{
    return ((VcxRoce *)opaque)->last_connection;
}

static const VMStateDescription vmstate_roce_dc = {
    .name = "vcx/roce/dc",
    .needed = has_used_dc,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(last_connection, VcxRoce),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_roce = {
    .name = "vcx/roce",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(atomics_in_host_order, VcxRoce),
        VMSTATE_STRUCT(umrs, VcxRoce, 0, vmstate_vcx_tally, VcxTally),
        VMSTATE_UINT64(page_faults, VcxRoce),
        VMSTATE_TIMER(flush_timer, VcxRoce),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_roce_dc, NULL
    },
};

static void save_line(VcxRoce *roce, VcxStream *s)
{
    const VcxAckWait *wait;

    QTAILQ_FOREACH(wait, &roce->ack_clock.line, link) {
        const VcxQp *qp = container_of(wait, VcxQp, requester.ack_wait);

        vcx_save_number(s, true);
        vcx_save_number(s, qp->obj.number);
        vcx_ack_wait_save(wait, s);
    }
    vcx_save_number(s, false);
}

static void load_line(VcxRoce *roce, VcxStream *s)
{
    VcxQp *qp;

    while (vcx_load_flag(s) &&
           (qp = vcx_object_load_reference(roce->fn, s, VCX_KIND_QP))) {
        vcx_ack_wait_load(&roce->ack_clock, &qp->requester.ack_wait, s);
    }
}

static void save_special(const VcxQp *qp, VcxStream *s)
{
    vcx_save_number(s, qp != NULL);
    if (qp) {
        vcx_save_number(s, qp->obj.number);
    }
}

static VcxQp *load_special(VcxRoce *roce, const VcxTransport *transport,
                           VcxStream *s)
{
    VcxQp *qp;

    if (!vcx_load_flag(s)) {
        return NULL;
    }
    qp = vcx_object_load_reference(roce->fn, s, VCX_KIND_QP);
    vcx_require(s, qp && qp->transport == transport,
                "QP %d has the wrong transport type", transport->is_gsi);
    return qp;
}

void vcx_roce_save(VcxRoce *roce, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_roce, roce);
    save_special(roce->gsi, s);
    if (vcx_roce_is_infiniband(roce)) {
        save_special(roce->smi, s);
    }
    vcx_ack_clock_save(&roce->ack_clock, s);
    save_line(roce, s);
    vcx_multicast_save(roce, s);
    if (VCX_HAS(roce->fn, PAGING_BY_MEMORY)) {
        vcx_save_number(s, roce->faults_by_memory);
    }
    vcx_congestion_save(&roce->congestion, s);
}

void vcx_roce_load(VcxRoce *roce, const VcxCapacity *capacity, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_roce, roce);
    roce->gsi = load_special(roce, &vcx_gsi_transport, s);
    if (vcx_roce_is_infiniband(roce)) {
        roce->smi = load_special(roce, &vcx_smi_transport, s);
        roce->port->ib.has_agent = roce->smi;
    }
    vcx_ack_clock_load(&roce->ack_clock, s);
    load_line(roce, s);
    vcx_multicast_load(roce, capacity, s);
    roce->faults_by_memory = VCX_HAS(roce->fn, PAGING_BY_MEMORY) &&
                             vcx_load_flag(s);
    if (s->version >= 3) {
        vcx_congestion_load(&roce->congestion, s);
    }
}
