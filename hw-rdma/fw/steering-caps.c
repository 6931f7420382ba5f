/*
 * vcx: the capabilities of flow tables, the e-switch and LAG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"

#define GENERAL(field, value) IFC_SET(cmd_hca_cap, page, field, value)
#define TABLE(field, value) IFC_SET(flow_table_prop_layout, table, field, value)
#define NIC_TABLE(name) \
    IFC_ADDR(flow_table_nic_cap, page, flow_table_properties_nic_##name)
#define ESWITCH_TABLE(name) \
    IFC_ADDR(flow_table_eswitch_cap, page, flow_table_properties_##name)

/* It shares a port among hosts, so ours needs to hold nothing. */
#define LOG_L2_TABLE_SIZE 16
#define LOG_COUNTERS_IN_A_QUERY 10

void vcx_fill_switching(uint8_t *page, const VcxFunction *fn)
{
    GENERAL(vhca_id, fn->id + fn->vport->port->is_second * (1 + VCX_MAX_VFS));
    GENERAL(max_flow_counter_15_0, BIT(VCX_LOG_MAX_FLOW_ACTION) - 1);
    GENERAL(log_max_flow_counter_bulk, LOG_COUNTERS_IN_A_QUERY);
    if (!vcx_is_manager(fn)) {
        return;
    }
    GENERAL(vport_group_manager, 1);
    GENERAL(eswitch_manager, 1);
    GENERAL(nic_vport_change_event, 1);
    GENERAL(log_max_l2_table, LOG_L2_TABLE_SIZE);
    if (fn->settings->ports > 1) {
        GENERAL(lag_master, 1);
        GENERAL(num_lag_ports, fn->settings->ports);
    }
}

static void fill_table(uint8_t *table, VcxTableType type)
{
    unsigned actions = vcx_table_traits(type)->actions;
    bool reformats = actions & VCX_ACTION(PACKET_REFORMAT);

    TABLE(ft_support, 1);
    TABLE(flow_modify_en, 1);
    TABLE(modify_root, 1);
    TABLE(identified_miss_table_mode, 1);
    TABLE(flow_table_modify, 1);
    TABLE(table_miss_action_domain, type == VCX_TABLE_RDMA_RECEIVE);
    /* Linux would count each ACL's drops, which 'vcx show drops' has. */
    TABLE(flow_counter, !vcx_table_is_acl(type));
    TABLE(max_ft_level, VCX_MAX_FLOW_LEVEL);
    TABLE(log_max_ft_size, type == VCX_TABLE_FDB ? VCX_LOG_MAX_FLOW_TABLE_SIZE
                                                 : VCX_LOG_MAX_FLOW_ENTRIES);
    TABLE(log_max_ft_num, VCX_LOG_MAX_FLOW_TABLE);
    TABLE(log_max_flow, VCX_LOG_MAX_FLOW_ENTRIES);
    TABLE(log_max_destination, VCX_LOG_MAX_DESTINATIONS);
    if (actions & VCX_ACTION(MOD_HDR)) {
        TABLE(log_max_modify_header_context, VCX_LOG_MAX_FLOW_ACTION);
        TABLE(max_modify_header_actions, VCX_MAX_REWRITE_STEPS);
    }
    TABLE(reformat, reformats);
    TABLE(reformat_l2_to_l3_tunnel, reformats);
    TABLE(reformat_and_modify_action, reformats);
    if (actions & VCX_ACTION(DECAP)) {
        TABLE(decap, 1);
        TABLE(reformat_l3_tunnel_to_l2, 1);
    }
    vcx_match_advertise(IFC_ADDR(flow_table_prop_layout, table,
                                 ft_field_support));
    vcx_match_advertise(IFC_ADDR(flow_table_prop_layout, table,
                                 ft_field_bitmask_support));
}

void vcx_fill_flow_tables(uint8_t *page, const VcxFunction *fn)
{
    IFC_SET(flow_table_nic_cap, page, nic_rx_multi_path_tirs, 1);
    IFC_SET(flow_table_nic_cap, page, nic_rx_multi_path_tirs_fts, 1);
    IFC_SET(flow_table_nic_cap, page, encap_general_header, 1);
    IFC_SET(flow_table_nic_cap, page, log_max_packet_reformat_context,
            VCX_LOG_MAX_FLOW_ACTION);
    IFC_SET(flow_table_nic_cap, page, max_encap_header_size,
            VCX_MAX_TUNNEL_HEADERS);
    fill_table(NIC_TABLE(receive), VCX_TABLE_RECEIVE);
    fill_table(NIC_TABLE(transmit), VCX_TABLE_TRANSMIT);
    if (vcx_is_manager(fn)) {
        fill_table(NIC_TABLE(receive_rdma), VCX_TABLE_RDMA_RECEIVE);
    }
}

void vcx_fill_eswitch_tables(uint8_t *page)
{
    IFC_SET(flow_table_eswitch_cap, page, fdb_to_vport_reg_c_id,
            MLX5_FDB_TO_VPORT_REG_C_0);
    fill_table(ESWITCH_TABLE(nic_esw_fdb), VCX_TABLE_FDB);
    fill_table(ESWITCH_TABLE(esw_acl_ingress), VCX_TABLE_INGRESS_ACL);
    fill_table(ESWITCH_TABLE(esw_acl_egress), VCX_TABLE_EGRESS_ACL);
}

void vcx_fill_eswitch(uint8_t *page)
{
    IFC_SET(e_switch_cap, page, vport_cvlan_strip, 1);
    IFC_SET(e_switch_cap, page, vport_cvlan_insert_if_not_exist, 1);
    IFC_SET(e_switch_cap, page, nic_vport_node_guid_modify, 1);
    IFC_SET(e_switch_cap, page, esw_uplink_ingress_acl, 1);
}
