/*
 * vcx: the capability pages that QUERY_HCA_CAP reports
 *
 * Drivers rely on each bit, so a feature is advertised only if it works.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma/fw/command.h"

#define ATOMIC_COMPARE_SWAP     BIT(0)
#define ATOMIC_FETCH_ADD        BIT(1)
#define ATOMIC_MASKED           (BIT(2) | BIT(3))
#define ROCE_L3_IPV4_AND_IPV6   (BIT(1) | BIT(2))

/* In the units of a QP's time-out: the 4.096 us << 16 of a real card. */
#define ACK_DELAY               16

#define GENERAL(field, value) IFC_SET(cmd_hca_cap, page, field, value)

/* A capability can only give a power of two. */
static unsigned log_limit(uint32_t quota, unsigned log_max)
{
    return MIN(ctz64(pow2ceil(quota)), log_max);
}

static void fill_counts(uint8_t *page, const VcxFirmware *fw, bool current)
{
    const VcxCapacity *capacity = &fw->capacity;
    const VcxQuotas *quotas = &fw->fn->settings->quotas;

    GENERAL(log_max_pd, capacity->log_pds);
    GENERAL(log_max_mkey, log_limit(quotas->mkeys, capacity->log_mkeys));
    GENERAL(log_max_cq, log_limit(quotas->cqs, capacity->log_cqs));
    GENERAL(log_max_qp, log_limit(quotas->qps, current ? fw->log_max_qp
                                                       : capacity->log_qps));
    GENERAL(log_max_sq, capacity->log_qps);
    GENERAL(log_max_rq, capacity->log_qps);
    GENERAL(log_max_srq, capacity->log_srqs);
    GENERAL(log_max_rmp, capacity->log_srqs);
    GENERAL(log_max_rqt, capacity->log_rqts);
    GENERAL(log_max_rqt_size, capacity->log_rqt_size);
    GENERAL(log_max_mcg, capacity->log_groups);
    GENERAL(max_qp_mcg, capacity->group_members);
}

static unsigned timestamp_formats(const VcxFunction *fn)
{
    return VCX_HAS(fn, REAL_TIME) ?
           MLX5_TIMESTAMP_FORMAT_CAP_FREE_RUNNING_AND_REAL_TIME :
           MLX5_TIMESTAMP_FORMAT_CAP_FREE_RUNNING;
}

static void fill_clocks(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(device_frequency_khz, fn->settings->profile->clock_khz);
    GENERAL(device_frequency_mhz, fn->settings->profile->clock_khz / 1000);
    GENERAL(sq_ts_format, timestamp_formats(fn));
    GENERAL(rq_ts_format, timestamp_formats(fn));
}

/* It has little to say, but DEVX programs read it without asking. */
static bool has_second_page(const VcxFunction *fn)
{
    return VCX_HAS(fn, DEVX) ||
           fn->settings->max_page_shift != VCX_MAX_PAGE_SHIFT;
}

static void fill_second_page(uint8_t *page, const VcxFunction *fn)
{
    IFC_SET(cmd_hca_cap_2, page, log_min_mkey_entity_size, VCX_PAGE_SHIFT);
    IFC_SET(cmd_hca_cap_2, page, umr_log_entity_size_5,
            vcx_has_wide_pages(fn) && VCX_HAS(fn, UMR_PAGE_SIZE));
    IFC_SET(cmd_hca_cap_2, page, max_mkey_log_entity_size_mtt,
            vcx_mkey_max_page_shift(fn, VCX_MKEY_MODE_MTT));
    ifc_set(page, (IfcField)IFC_MAX_KSM_PAGE_SHIFT,
            vcx_mkey_max_page_shift(fn, VCX_MKEY_MODE_KSM));
    ifc_set(page, CAP_2_NO_SEND_RECORD, VCX_HAS(fn, NO_SEND_RECORD));
}

static void fill_function(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(hca_cap_2, has_second_page(fn));
    GENERAL(port_type, vcx_is_infiniband(fn->settings) ? MLX5_CAP_PORT_TYPE_IB :
            MLX5_CAP_PORT_TYPE_ETH);
    GENERAL(num_ports, 1);
    GENERAL(log_pg_sz, VCX_PAGE_SHIFT);
    GENERAL(uar_4k, VCX_HAS(fn, UAR_4K));
    /* The driver's pages are as small as a UAR, or SET_HCA_CAP fails. */
    GENERAL(num_of_uars_per_page, VCX_HAS(fn, UAR_4K));
    GENERAL(bf, VCX_HAS(fn, BLUEFLAME));
    GENERAL(log_bf_reg_size, VCX_LOG_BF_REG_SIZE);
    GENERAL(uar_sz, ctz32(VCX_BAR_PAGES * VCX_PAGE_SIZE / MiB));
    GENERAL(disable_local_lb_uc, VCX_HAS(fn, LOOPBACK_SWITCH));
    GENERAL(disable_local_lb_mc, VCX_HAS(fn, LOOPBACK_SWITCH));

    GENERAL(log_max_eq, VCX_LOG_MAX_EQ);
    GENERAL(log_max_eq_sz, VCX_LOG_MAX_EQ_SIZE);
    GENERAL(log_max_cq_sz, VCX_LOG_MAX_CQ_SIZE);
    GENERAL(cqe_version, 1);
    GENERAL(cq_oi, 1);
    GENERAL(cq_resize, 1);
    GENERAL(cq_moderation, 1);
    GENERAL(max_wqe_sz_sq, VCX_MAX_SEND_WQE);
    GENERAL(max_wqe_sz_rq, VCX_MAX_RECV_WQE);
}

static void fill_counters(uint8_t *page)
{
    GENERAL(max_qp_cnt, VCX_Q_COUNTERS - 1);
    GENERAL(rts2rts_qp_counters_set_id, 1);
    GENERAL(vport_counters, 1);
    GENERAL(out_of_seq_cnt, 1);
    GENERAL(retransmission_q_counters, 1);
    GENERAL(enhanced_error_q_counters, 1);
    GENERAL(pkv, 1);
    GENERAL(qkv, 1);
}

static void fill_management(uint8_t *page)
{
    GENERAL(pcam_reg, 1);
    GENERAL(mcam_reg, 1);
}

static void fill_ethernet(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(roce, 1);
    GENERAL(roce_accl, 1);
    GENERAL(eth_net_offloads, 1);
    GENERAL(nic_flow_table, 1);
    GENERAL(qcam_reg, vcx_is_manager(fn));
    GENERAL(ets, vcx_is_manager(fn));
    GENERAL(cc_query_allowed, 1);
    GENERAL(cc_modify_allowed, vcx_is_manager(fn));
    vcx_fill_switching(page, fn);
}

/* Its tables have the smallest sizes, which are 0 in this page. */
static void fill_infiniband(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(vhca_id, fn->vport->port->is_second);
    GENERAL(set_deth_sqpn, 1);
    GENERAL(ib_virt, VCX_HAS(fn, IB_VIRT));
}

static void fill_ethernet_objects(uint8_t *page)
{
    GENERAL(log_max_transport_domain, VCX_LOG_MAX_DOMAIN);
    GENERAL(log_max_wq_sz, VCX_LOG_MAX_WQ_SIZE);
    GENERAL(log_max_tir, VCX_LOG_MAX_ETH_OBJECT);
    GENERAL(log_max_tis, VCX_LOG_MAX_ETH_OBJECT);
    GENERAL(modify_rq_counter_set_id, 1);
    GENERAL(log_max_current_uc_list, VCX_LOG_MAX_UNICAST_LIST);
    GENERAL(log_max_current_mc_list, VCX_LOG_MAX_MULTICAST_LIST);
    GENERAL(log_max_vlan_list, VCX_LOG_MAX_VLAN_LIST);
}

static void fill_keys(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(log_max_mrw_sz, 64);
    GENERAL(log_max_klm_list_size, VCX_LOG_MAX_KLM_LIST);
    GENERAL(max_indirection, VCX_MAX_INDIRECTION);
    GENERAL(fixed_buffer_size, 1);
    GENERAL(imaicl, 1);
    GENERAL(ats, VCX_HAS(fn, ATS));
    GENERAL(pg, VCX_HAS(fn, PAGING));
    GENERAL(null_mkey, VCX_HAS(fn, PAGING));
    GENERAL(relaxed_ordering_read, 1);
    GENERAL(relaxed_ordering_write, 1);

    GENERAL(umr_ptr_rlky, 1);
    GENERAL(umr_fence, fn->settings->profile->umr_fence);
    GENERAL(umr_modify_atomic_disabled, !VCX_HAS(fn, UMR_ATOMIC));
    GENERAL(umr_modify_entity_size_disabled, !VCX_HAS(fn, UMR_PAGE_SIZE));
    GENERAL(umr_extended_translation_offset,
            VCX_HAS(fn, UMR_EXTENDED_OFFSET));
    GENERAL(relaxed_ordering_read_umr, VCX_HAS(fn, UMR_RELAXED_READ));
    GENERAL(relaxed_ordering_write_umr, VCX_HAS(fn, UMR_RELAXED_WRITE));
}

static void fill_transport(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(rc, 1);
    GENERAL(uc, 1);
    GENERAL(ud, 1);
    GENERAL(xrc, 1);
    GENERAL(atomic, 1);
    GENERAL(log_max_qp_sz, VCX_LOG_MAX_WQ_SIZE);
    GENERAL(log_max_srq_sz, VCX_LOG_MAX_WQ_SIZE);
    GENERAL(log_max_xrcd, VCX_LOG_MAX_DOMAIN);
    GENERAL(log_max_msg, ctz64(fn->settings->quotas.message));
    GENERAL(log_max_ra_req_qp, VCX_LOG_MAX_READS);
    GENERAL(log_max_ra_res_qp, VCX_LOG_MAX_READS);
    GENERAL(block_lb_mc, 1);
    GENERAL(sctr_data_cqe, 1);
    GENERAL(qpc_extension, 1);
    GENERAL(qp_error_syndrome, 1);
    GENERAL(local_ca_ack_delay, ACK_DELAY);
    ifc_set(page, (IfcField)IFC_NO_LATENCY_SENSITIVE,
            !VCX_HAS(fn, LATENCY_SENSITIVE));
}

static void fill_offloads(uint8_t *page, const VcxCapacity *capacity)
{
    IFC_SET(per_protocol_networking_offload_caps, page, csum_cap, 1);
    IFC_SET(per_protocol_networking_offload_caps, page, vlan_cap, 1);
    IFC_SET(per_protocol_networking_offload_caps, page, cqe_checksum_full, 1);
    IFC_SET(per_protocol_networking_offload_caps, page, self_lb_en_modifiable,
            1);
    IFC_SET(per_protocol_networking_offload_caps, page, max_lso_cap,
            VCX_LOG_MAX_LSO);
    IFC_SET(per_protocol_networking_offload_caps, page, rss_ind_tbl_cap,
            capacity->log_rqt_size);
}

static void fill_atomics(uint8_t *page, const VcxFunction *fn,
                         bool in_host_order)
{
    bool masked = VCX_HAS(fn, MASKED_ATOMICS);
    unsigned sizes = MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_8_BYTES |
                     (masked ? MLX5_ATOMIC_CAPS_ATOMIC_SIZE_QP_4_BYTES : 0);

    IFC_SET(atomic_caps, page, atomic_operations, ATOMIC_COMPARE_SWAP |
            ATOMIC_FETCH_ADD | (masked ? ATOMIC_MASKED : 0));
    IFC_SET(atomic_caps, page, atomic_size_qp, sizes);
    /* UCX takes the sizes that both have, even on a card without DC. */
    IFC_SET(atomic_caps, page, atomic_size_dc, sizes);
    IFC_SET(atomic_caps, page, supported_atomic_req_8B_endianness_mode_1, 1);
    IFC_SET(atomic_caps, page, atomic_req_8B_endianness_mode, in_host_order);
}

#define SERVICE(name) IFC_ADDR(odp_scheme_cap, scheme, name##_odp_caps)
#define PAGES(service, operation) \
    IFC_SET(odp_per_transport_service_cap, service, operation, 1)

static void fill_scheme(uint8_t *scheme, const VcxFunction *fn)
{
    uint8_t *reliable[] = { SERVICE(rc), SERVICE(xrc), SERVICE(dc) };

    for (size_t i = 0; i < ARRAY_SIZE(reliable) - !VCX_HAS(fn, DC); i++) {
        PAGES(reliable[i], send);
        PAGES(reliable[i], srq_receive);
        PAGES(reliable[i], write);
        PAGES(reliable[i], read);
        if (VCX_HAS(fn, PAGING_ATOMICS)) {
            PAGES(reliable[i], atomic);
        }
    }
    PAGES(SERVICE(rc), receive);
    PAGES(SERVICE(ud), send);
}

static void fill_paging(uint8_t *page, const VcxFunction *fn, bool current)
{
    uint8_t *by_memory = IFC_ADDR(odp_cap, page, memory_page_fault_scheme_cap);

    fill_scheme(IFC_ADDR(odp_cap, page, transport_page_fault_scheme_cap), fn);
    if (VCX_HAS(fn, PAGING_BY_MEMORY)) {
        fill_scheme(by_memory, fn);
        IFC_SET(odp_scheme_cap, by_memory, page_prefetch, 1);
        IFC_SET(odp_cap, page, mem_page_fault,
                !current || fn->roce->faults_by_memory);
    }
}

static void fill_roce(uint8_t *page, const VcxFirmware *fw)
{
    IFC_SET(roce_cap, page, l3_type, ROCE_L3_IPV4_AND_IPV6);
    IFC_SET(roce_cap, page, roce_version, BIT(VCX_ROCE_VERSION_2) |
            VCX_HAS(fw->fn, ROCE_V1) << VCX_ROCE_VERSION_1);
    IFC_SET(roce_cap, page, roce_address_table_size, fw->capacity.gids);
    IFC_SET(roce_cap, page, qp_ts_format, timestamp_formats(fw->fn));
    IFC_SET(roce_cap, page, sw_r_roce_src_udp_port, 1);
    IFC_SET(roce_cap, page, r_roce_dest_udp_port, ROCE_UDP_PORT);
    IFC_SET(roce_cap, page, r_roce_min_src_udp_port, ROCE_MIN_SOURCE_PORT);
    IFC_SET(roce_cap, page, r_roce_max_src_udp_port, UINT16_MAX);
}

static bool report_page(VcxCommand *cmd, const VcxFirmware *fw)
{
    uint8_t *page = IFC_ADDR(query_hca_cap_out, cmd->out, capability);
    bool current = FIELD_EX16(cmd->op_mod, VCX_CAP_OP_MOD, CURRENT);
    unsigned type = FIELD_EX16(cmd->op_mod, VCX_CAP_OP_MOD, PAGE);

    switch (type) {
    case VCX_CAP_GENERAL:
        fill_function(page, fw->fn);
        fill_clocks(page, fw->fn);
        fill_ethernet_objects(page);
        fill_keys(page, fw->fn);
        fill_transport(page, fw->fn);
        fill_counts(page, fw, current);
        fill_counters(page);
        fill_management(page);
        (vcx_is_infiniband(fw->fn->settings) ? fill_infiniband
                                             : fill_ethernet)(page, fw->fn);
        vcx_fill_extensions(page, fw->fn);
        return true;
    case VCX_CAP_GENERAL_2:
        if (!has_second_page(fw->fn)) {
            break;
        }
        fill_second_page(page, fw->fn);
        return true;
    case VCX_CAP_ETHERNET:
        fill_offloads(page, &fw->capacity);
        return true;
    case VCX_CAP_ATOMIC:
        fill_atomics(page, fw->fn,
                     !current || fw->roce->atomics_in_host_order);
        return true;
    case VCX_CAP_PAGING:
        if (VCX_HAS(fw->fn, PAGING)) {
            fill_paging(page, fw->fn, current);
        }
        return true;
    case VCX_CAP_ROCE:
        fill_roce(page, fw);
        return true;
    case VCX_CAP_FLOW_TABLE:
        vcx_fill_flow_tables(page, fw->fn);
        return true;
    case VCX_CAP_ESWITCH_TABLE:
    case VCX_CAP_ESWITCH:
        if (vcx_is_manager(fw->fn)) {
            (type == VCX_CAP_ESWITCH ? vcx_fill_eswitch
                                     : vcx_fill_eswitch_tables)(page);
        }
        return true;
    case VCX_CAP_QOS:
        vcx_fill_qos(page, fw->fn);
        return true;
    case VCX_CAP_DEVICE_MEMORY:
        vcx_fill_device_memory(page, fw->fn);
        return true;
    }
    return vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER, "capability page",
                             type);
}

bool vcx_cmd_query_hca_cap(VcxCommand *cmd)
{
    const VcxFunction *fn = cmd->fn;

    if (IFC_GET(query_hca_cap_in, cmd->in, other_function)) {
        fn = vcx_function_of(cmd, IFC_GET(query_hca_cap_in, cmd->in,
                                          function_id));
    }
    return fn && report_page(cmd, fn->fw);
}

/* The driver sends whole pages, of which only a few fields are writable. */
bool vcx_cmd_set_hca_cap(VcxCommand *cmd)
{
    VcxFirmware *fw = cmd->fw;
    const uint8_t *page = IFC_ADDR(set_hca_cap_in, cmd->in, capability);
    unsigned type = FIELD_EX16(cmd->op_mod, VCX_CAP_OP_MOD, PAGE);

    if (fw->state == VCX_FUNCTION_RUNNING) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_SYSTEM_STATE,
                          "capabilities are fixed by INIT_HCA");
    }
    switch (type) {
    case VCX_CAP_GENERAL:
        if (!VCX_CHECK_FIELD(cmd, cmd_hca_cap, page, log_max_qp, 0,
                             fw->capacity.log_qps) ||
            !VCX_CHECK_FIELD(cmd, cmd_hca_cap, page, log_uar_page_sz, 0, 0)) {
            return false;
        }
        fw->log_max_qp = IFC_GET(cmd_hca_cap, page, log_max_qp);
        return true;
    case VCX_CAP_ATOMIC:
        fw->roce->atomics_in_host_order =
            IFC_GET(atomic_caps, page, atomic_req_8B_endianness_mode);
        return true;
    case VCX_CAP_PAGING:
        /* Whatever else the driver can switch on is on from the start. */
        if (!VCX_CHECK_FIELD(cmd, odp_cap, page, mem_page_fault, 0,
                             VCX_HAS(cmd->fn, PAGING_BY_MEMORY))) {
            return false;
        }
        fw->roce->faults_by_memory = IFC_GET(odp_cap, page, mem_page_fault);
        return true;
    }
    return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "capability page 0x%x is not writable", type);
}
