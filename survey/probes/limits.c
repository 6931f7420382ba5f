/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Probes of the limits and capabilities that the adapter reports.  They need
 * no link.
 */
#include "../pair.h"

#define PUT(from, field) put_number(#field, (from).field)
#define PUT_CAPABILITY(flags, name) \
    put_flag(#name, (flags) & IBV_DEVICE_##name)

static struct ibv_device_attr_ex query_device(void)
{
    struct ibv_device_attr_ex attr = {};

    if (ibv_query_device_ex(requester.end.context, NULL, &attr)) {
        skip("cannot query the device");
    }
    return attr;
}

PROBE(limits)
{
    struct ibv_device_attr device = query_device().orig_attr;
    struct ibv_port_attr port = requester_port();

    put_mask("max_mr_size", device.max_mr_size);
    put_mask("page_size_cap", device.page_size_cap);
    PUT(device, max_qp);
    PUT(device, max_qp_wr);
    PUT(device, max_sge);
    PUT(device, max_sge_rd);
    PUT(device, max_cq);
    PUT(device, max_cqe);
    PUT(device, max_mr);
    PUT(device, max_mw);
    PUT(device, max_pd);
    PUT(device, max_qp_rd_atom);
    PUT(device, max_qp_init_rd_atom);
    PUT(device, max_res_rd_atom);
    PUT(device, atomic_cap);
    PUT(device, max_mcast_grp);
    PUT(device, max_mcast_qp_attach);
    PUT(device, max_total_mcast_qp_attach);
    PUT(device, max_ah);
    PUT(device, max_srq);
    PUT(device, max_srq_wr);
    PUT(device, max_srq_sge);
    PUT(device, max_pkeys);
    PUT(device, local_ca_ack_delay);
    put_number("max_mtu", mtu_bytes(port.max_mtu));
    put_mask("port_cap_flags", port.port_cap_flags);
    PUT(port, max_msg_sz);
    PUT(port, pkey_tbl_len);
    PUT(port, gid_tbl_len);
}

PROBE(capabilities)
{
    uint64_t flags = query_device().device_cap_flags_ex;

    put_mask("device_cap_flags_ex", flags);
    PUT_CAPABILITY(flags, BAD_PKEY_CNTR);
    PUT_CAPABILITY(flags, BAD_QKEY_CNTR);
    PUT_CAPABILITY(flags, AUTO_PATH_MIG);
    PUT_CAPABILITY(flags, CHANGE_PHY_PORT);
    PUT_CAPABILITY(flags, PORT_ACTIVE_EVENT);
    PUT_CAPABILITY(flags, SYS_IMAGE_GUID);
    PUT_CAPABILITY(flags, RC_RNR_NAK_GEN);
    PUT_CAPABILITY(flags, MEM_WINDOW);
    PUT_CAPABILITY(flags, MEM_WINDOW_TYPE_2B);
    PUT_CAPABILITY(flags, MEM_MGT_EXTENSIONS);
    PUT_CAPABILITY(flags, XRC);
    PUT_CAPABILITY(flags, RAW_IP_CSUM);
    PUT_CAPABILITY(flags, MANAGED_FLOW_STEERING);
    PUT_CAPABILITY(flags, RAW_SCATTER_FCS);
    PUT_CAPABILITY(flags, PCI_WRITE_END_PADDING);
}

PROBE(extensions)
{
    struct ibv_device_attr_ex device = query_device();

    PUT(device, hca_core_clock);
    put_mask("completion_timestamp_mask", device.completion_timestamp_mask);
    PUT(device, max_dm_size);
    PUT(device, max_wq_type_rq);
    put_mask("raw_packet_caps", device.raw_packet_caps);
    PUT(device.tso_caps, max_tso);
    PUT(device.rss_caps, max_rwq_indirection_tables);
    PUT(device.rss_caps, max_rwq_indirection_table_size);
    put_mask("rx_hash_function", device.rss_caps.rx_hash_function);
    put_mask("rx_hash_fields_mask", device.rss_caps.rx_hash_fields_mask);
    PUT(device.packet_pacing_caps, qp_rate_limit_max);
    PUT(device.tm_caps, max_num_tags);
    PUT(device.cq_mod_caps, max_cq_count);
    PUT(device.cq_mod_caps, max_cq_period);
}

static void put_paged_operations(const char *name, uint32_t caps)
{
    static const struct {
        uint32_t bit;
        const char *word;
    } operations[] = {
        { IBV_ODP_SUPPORT_SEND, " send" },
        { IBV_ODP_SUPPORT_RECV, " recv" },
        { IBV_ODP_SUPPORT_WRITE, " write" },
        { IBV_ODP_SUPPORT_READ, " read" },
        { IBV_ODP_SUPPORT_ATOMIC, " atomic" },
        { IBV_ODP_SUPPORT_SRQ_RECV, " srq" },
    };
    char text[sizeof(" send recv write read atomic srq")] = "";

    for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
        if (caps & operations[i].bit) {
            strcat(text, operations[i].word);
        }
    }
    put_text(name, *text ? text + 1 : "none");
}

PROBE(paging)
{
    struct ibv_device_attr_ex device = query_device();
    const struct ibv_odp_caps *caps = &device.odp_caps;

    put_flag("implicit", caps->general_caps & IBV_ODP_SUPPORT_IMPLICIT);
    put_paged_operations("rc", caps->per_transport_caps.rc_odp_caps);
    put_paged_operations("uc", caps->per_transport_caps.uc_odp_caps);
    put_paged_operations("ud", caps->per_transport_caps.ud_odp_caps);
    put_paged_operations("xrc", device.xrc_odp_caps);
}

PROBE(counter_names)
{
    char names[MOST_COUNTERS * sizeof(Counter)] = "", *end = names;
    Counters counters;

    counters_read(&counters, requester.end.context, requester.end.port);
    for (unsigned i = 0; i < counters.count; i++) {
        end += sprintf(end, i ? " %s" : "%s", counters.each[i].name);
    }
    put_text("names", names);
}
