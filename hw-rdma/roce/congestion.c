/*
 * vcx: congestion notification packets (CNPs)
 *
 * A QP answers packets that a switch has marked with CNPs.  Their receiver
 * counts them, but does not slow down: the wire has no rate to divide.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/network.h"

#define NP_GET(roce, field)             \
    IFC_GET(cong_control_r_roce_ecn_np, \
            vcx_congestion_settings((roce)->fn)->notification, field)
#define NP(field, value) \
    IFC_SET(cong_control_r_roce_ecn_np, congestion->notification, field, value)
#define RP(field, value) \
    IFC_SET(cong_control_r_roce_ecn_rp, congestion->reaction, field, value)

FIELD(TRAFFIC_CLASS, DSCP, 2, 6)

VcxCongestion *vcx_congestion_settings(const VcxFunction *fn)
{
    return &fn->adapter->functions[0]->roce->congestion;
}

static bool is_connected(const VcxQp *qp)
{
    return qp && qp->transport->is_connected &&
           qp->state >= MLX5_QPC_STATE_RTR && qp->state != MLX5_QPC_STATE_ERR;
}

/* Returns false if it has to wait for the wire. */
static bool send_notice(VcxRoce *roce, VcxQp *qp)
{
    VcxCongestion *congestion = &roce->congestion;
    VcxPath path = qp->connection.path;
    VcxPacket packet = {
        .path = &path,
        .traits = VCX_PKT_NOTICE,
        .qpn = qp->connection.remote_qpn,
    };

    path.traffic_class = FIELD_DP8(0, TRAFFIC_CLASS, DSCP,
                                   NP_GET(roce, cnp_dscp));
    if (!NP_GET(roce, cnp_prio_mode)) {
        path.priority = NP_GET(roce, cnp_802p_prio);
    }
    if (!vcx_roce_may_send(qp, &packet, &congestion->work)) {
        return false;
    }
    congestion->sent++;
    vcx_roce_send(qp, &packet);
    return true;
}

static bool notice_step(VcxWork *work)
{
    VcxRoce *roce = container_of(work, VcxRoce, congestion.work);

    for (unsigned i = 0; i < VCX_NOTICES; i++) {
        VcxNotice *notice = &roce->congestion.notices[i];

        if (notice->is_unsent) {
            VcxQp *qp = vcx_find(roce->fn, VCX_KIND_QP, notice->qpn);

            notice->is_unsent = is_connected(qp) && !send_notice(roce, qp);
            return !notice->is_unsent;
        }
    }
    return false;
}

void vcx_congestion_marked(VcxRoce *roce, VcxQp *qp, const VcxPacket *packet)
{
    VcxCongestion *congestion = &roce->congestion;
    int64_t pause = NP_GET(roce, min_time_between_cnps) * SCALE_US;
    VcxNotice *notice = &congestion->notices[packet->qpn % VCX_NOTICES];

    roce->fn->vport->roce.congestion_marks++;
    if (!is_connected(qp) || packet->source->is_roce_v1 || notice->is_unsent ||
        (notice->qpn == qp->obj.number && notice->time > vcx_now() - pause)) {
        return;
    }
    *notice = (VcxNotice) { qp->obj.number, vcx_now(), .is_unsent = true };
    vcx_schedule(&congestion->work);
}

void vcx_congestion_notified(VcxRoce *roce, VcxQp *qp)
{
    if (is_connected(qp)) {
        roce->fn->vport->roce.slowdowns++;
    } else {
        roce->congestion.ignored++;
    }
}

/* docs/operators.md says where the defaults come from. */
void vcx_congestion_reset(VcxRoce *roce)
{
    VcxCongestion *congestion = &roce->congestion;

    vcx_work_cancel(&congestion->work);
    *congestion = (VcxCongestion) { };
    vcx_work_init(&congestion->work, roce->fn->adapter, notice_step);

    NP(min_time_between_cnps, 4);
    NP(cnp_dscp, 48);
    NP(cnp_prio_mode, 1);
    NP(cnp_802p_prio, 6);
    RP(clamp_tgt_rate_after_time_inc, 1);
    RP(rpg_time_reset, 300);
    RP(rpg_byte_reset, 32767);
    RP(rpg_threshold, 1);
    RP(rpg_ai_rate, 5);
    RP(rpg_hai_rate, 50);
    RP(rpg_gd, 11);
    RP(rpg_min_dec_fac, 50);
    RP(rpg_min_rate, 1);
    RP(dce_tcp_g, 1019);
    RP(dce_tcp_rtt, 1);
    RP(rate_reduce_monitor_period, 4);
    RP(initial_alpha_value, 1023);
}

static const VMStateDescription vmstate_notice = {
    .name = "vcx/notice",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(qpn, VcxNotice),
        VMSTATE_INT64(time, VcxNotice),
        VMSTATE_BOOL(is_unsent, VcxNotice),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_congestion = {
    .name = "vcx/congestion",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(reaction, VcxCongestion),
        VMSTATE_BUFFER(notification, VcxCongestion),
        VMSTATE_UINT64(sent, VcxCongestion),
        VMSTATE_UINT64(ignored, VcxCongestion),
        VMSTATE_STRUCT_ARRAY(notices, VcxCongestion, VCX_NOTICES, 0,
                             vmstate_notice, VcxNotice),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_congestion_save(VcxCongestion *congestion, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_congestion, congestion);
    vcx_work_save(&congestion->work, s);
}

void vcx_congestion_load(VcxCongestion *congestion, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_congestion, congestion);
    vcx_work_load(&congestion->work, s);
}
