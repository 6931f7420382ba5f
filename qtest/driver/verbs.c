/*
 * A libqos driver for vcx: keys and queue pairs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/vcx-roce.h"
#include "checked.h"

#define LOG_SQ_SIZE     7
#define LOG_RQ_SIZE     4
#define RQ_STRIDE       64
#define LOG_CQ_SIZE     8

#define KEY_VARIANT     0x42

const uint8_t own_gids[GID_V1 + 1][GID_SIZE] = {
    [GID_IPV4] = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
    [GID_IPV6] = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 },
    [GID_VLAN] = { [10] = 0xff, 0xff, 198, 51, 100, 1 },
    [GID_V1] = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
};

const uint8_t peer_gids[GID_V1 + 1][GID_SIZE] = {
    [GID_IPV4] = { [10] = 0xff, 0xff, 192, 0, 2, 2 },
    [GID_IPV6] = { 0x20, 0x01, 0x0d, 0xb8, [15] = 2 },
    [GID_VLAN] = { [10] = 0xff, 0xff, 198, 51, 100, 2 },
    [GID_V1] = { [10] = 0xff, 0xff, 192, 0, 2, 2 },
};

void begin_gid(Adapter *a, unsigned index)
{
    uint8_t *gid = CMD_ADDR(a, set_roce_address, roce_address);

    CMD_BEGIN(a, SET_ROCE_ADDRESS, set_roce_address);
    CMD_SET(a, set_roce_address, roce_address_index, index);
    memcpy(gid, own_gids[index], GID_SIZE);
    memcpy(IFC_ADDR(roce_addr_layout, gid, source_mac_47_32), OWN_MAC, 6);
    IFC_SET(roce_addr_layout, gid, vlan_valid, index == GID_VLAN);
    IFC_SET(roce_addr_layout, gid, vlan_id, index == GID_VLAN ? VLAN_ID : 0);
    IFC_SET(roce_addr_layout, gid, roce_version,
            index == GID_V1 ? VCX_ROCE_VERSION_1 : VCX_ROCE_VERSION_2);
    IFC_SET(roce_addr_layout, gid, roce_l3_type,
            index == GID_IPV6 ? VCX_ROCE_L3_IPV6 : VCX_ROCE_L3_IPV4);
}

Verbs verbs_open(Adapter *a)
{
    Verbs v = { a };

    CMD_BEGIN(a, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context);
    CMD_SET(a, modify_nic_vport_context, field_select.roce_en, 1);
    CMD_SET(a, modify_nic_vport_context, nic_vport_context.roce_en, 1);
    cmd_run(a);
    for (unsigned i = 0; i < GID_COUNT; i++) {
        begin_gid(a, i);
        cmd_run(a);
    }
    CMD_BEGIN(a, ALLOC_Q_COUNTER, alloc_q_counter);
    v.counters = cmd_create(a);
    v.events = eq_new(a, 8, 0,
        ~(BIT_ULL(MLX5_EVENT_TYPE_CODING_COMMAND_INTERFACE_COMPLETION) |
          BIT_ULL(VCX_EVENT_PAGE_FAULT)));
    v.completions = eq_new(a, 8, 1, 0);
    return v;
}

void expect_link(Verbs *v, bool up)
{
    VcxEqe eqe = eq_expect(&v->events,
                           MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE);

    g_assert_cmpuint(eqe.subtype, ==,
                     up ? VCX_PORT_EVENT_ACTIVE : VCX_PORT_EVENT_DOWN);
    /* Port 1, in the upper four bits. */
    g_assert_cmphex(eqe.port.number, ==, 0x10);
    CMD_BEGIN(v->adapter, QUERY_VPORT_STATE, query_vport_state);
    cmd_run(v->adapter);
    g_assert_cmpuint(CMD_GET(v->adapter, query_vport_state, state), ==, up);
}

uint32_t verbs_counter(Verbs *v, IfcField counter)
{
    CMD_BEGIN(v->adapter, QUERY_Q_COUNTER, query_q_counter);
    CMD_SET(v->adapter, query_q_counter, counter_set_id, v->counters);
    cmd_run(v->adapter);
    return ifc_get(v->adapter->out, counter);
}

void mkc_set_rights(uint8_t *mkc, unsigned rights)
{
    IFC_SET(mkc, mkc, lr, !!(rights & LOCAL_READ));
    IFC_SET(mkc, mkc, lw, !!(rights & LOCAL_WRITE));
    IFC_SET(mkc, mkc, rr, !!(rights & REMOTE_READ));
    IFC_SET(mkc, mkc, rw, !!(rights & REMOTE_WRITE));
    IFC_SET(mkc, mkc, a, !!(rights & REMOTE_ATOMIC));
}

uint8_t *mkey_begin(Adapter *a, VcxMkeyMode mode, unsigned rights,
                    uint64_t start, uint64_t length, uint32_t octowords)
{
    uint8_t *mkc = CMD_ADDR(a, create_mkey, memory_key_mkey_entry);

    CMD_BEGIN(a, CREATE_MKEY, create_mkey);
    mkc_set_rights(mkc, rights);
    IFC_SET(mkc, mkc, access_mode_1_0, mode);
    IFC_SET(mkc, mkc, umr_en, 1);
    IFC_SET(mkc, mkc, pd, a->pd);
    IFC_SET(mkc, mkc, qpn, VCX_MASK_24);
    IFC_SET(mkc, mkc, mkey_7_0, KEY_VARIANT);
    IFC_SET(mkc, mkc, start_addr, start);
    IFC_SET(mkc, mkc, len, length);
    IFC_SET(mkc, mkc, log_page_size, VCX_PAGE_SHIFT);
    IFC_SET(mkc, mkc, translations_octword_size, octowords);
    return mkc;
}

void append_klm(Adapter *a, uint32_t key, uint64_t addr, uint32_t len)
{
    VcxKlm klm = { cpu_to_be32(len), cpu_to_be32(key), cpu_to_be64(addr) };

    cmd_append(a, &klm, sizeof(klm));
}

uint32_t mkey_finish(Adapter *a)
{
    a->in_size = ROUND_UP(a->in_size, VCX_OCTOWORD);
    CMD_SET(a, create_mkey, translations_octword_actual_size,
            (a->in_size - IFC_SIZE(create_mkey_in)) / VCX_OCTOWORD);
    return cmd_create(a) << R_VCX_KEY_INDEX_SHIFT | KEY_VARIANT;
}

uint32_t open_key_new(Adapter *a)
{
    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, 0, GUEST_MEMORY, 0);
    return mkey_finish(a);
}

QDict *mkey_query(Adapter *a, uint32_t key)
{
    g_autoptr(QList) mkeys = query(a->qts, "query-vcx-mkeys");
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(mkeys, entry) {
        QDict *mkey = qobject_to(QDict, entry->value);

        if (qdict_get_int(mkey, "key") == key) {
            return qobject_ref(mkey);
        }
    }
    return NULL;
}

Region region_alloc(Adapter *a, size_t length, unsigned page_shift)
{
    size_t offset = BIT(page_shift) - 200;
    g_autofree uint8_t *contents = g_malloc(length);
    Region region = {
        .pages = pages_new(a, page_shift, offset, length),
        .start = 0x7f1200000000 + offset,
        .length = length,
    };

    fill_random(contents, length);
    pages_write(&region.pages, 0, contents, length);
    return region;
}

Region region_new(Adapter *a, size_t length, unsigned rights)
{
    Region region = region_alloc(a, length, VCX_PAGE_SHIFT);

    mkey_begin(a, VCX_MKEY_MODE_MTT, rights, region.start, length,
               DIV_ROUND_UP(region.pages.count, 2));
    pages_append(&region.pages);
    region.key = mkey_finish(a);
    return region;
}

Region region_in_other_pd(Adapter *a, size_t length)
{
    uint32_t own = a->pd;
    Region region;

    a->pd = alloc_pd(a);
    region = region_new(a, length, ALL_RIGHTS);
    a->pd = own;
    return region;
}

void assert_same_bytes(const Region *a, size_t a_at, const Region *b,
                       size_t b_at, size_t len)
{
    g_autofree uint8_t *left = g_malloc(len);
    g_autofree uint8_t *right = g_malloc(len);

    pages_read(&a->pages, a_at, left, len);
    pages_read(&b->pages, b_at, right, len);
    g_assert_cmpmem(left, len, right, len);
}

static void make_work_queues(Qp *qp, bool has_rq)
{
    Adapter *a = qp->verbs->adapter;
    size_t rq_bytes = has_rq ? RQ_STRIDE << LOG_RQ_SIZE : 0;

    qp->rq = (WorkQueue) {
        .pages = pages_new(a, VCX_PAGE_SHIFT, 0,
                           rq_bytes + (VCX_WQE_BLOCK << LOG_SQ_SIZE)),
        .log_size = LOG_RQ_SIZE,
        .stride = RQ_STRIDE,
        .record = guest_zalloc(a, sizeof(VcxDoorbellRecord)),
    };
    qp->sq = (WorkQueue) {
        .pages = qp->rq.pages,
        .start = rq_bytes,
        .log_size = LOG_SQ_SIZE,
        .stride = VCX_WQE_BLOCK,
        .record = qp->rq.record + offsetof(VcxDoorbellRecord, send),
    };
}

Qp qp_new(Verbs *v, QpOptions options)
{
    Adapter *a = v->adapter;
    uint8_t *qpc = CMD_ADDR(a, create_qp, qpc);
    CqOptions cq_options = { LOG_CQ_SIZE, .wide = options.wide_cqes };
    unsigned rq_type =
        options.srq || options.service == MLX5_QPC_ST_XRC ? VCX_RQ_TYPE_SRQ :
        options.service == MLX5_QPC_ST_REG_UMR ||
        options.service == MLX5_QPC_ST_DCI ? VCX_RQ_TYPE_NONE : VCX_RQ_TYPE_OWN;
    Qp qp = { v, options };

    qp.send_cq = options.cq ? *options.cq : cq_new(&v->completions, cq_options);
    qp.recv_cq = options.cq ? *options.cq : cq_new(&v->completions, cq_options);
    make_work_queues(&qp, rq_type == VCX_RQ_TYPE_OWN);

    CMD_BEGIN(a, CREATE_QP, create_qp);
    IFC_SET(qpc, qpc, st, options.service);
    IFC_SET(qpc, qpc, fre, !options.unprivileged && !a->uid);
    IFC_SET(qpc, qpc, pd, a->pd);
    IFC_SET(qpc, qpc, log_num_dci_stream_channels, options.log_streams);
    IFC_SET(qpc, qpc, log_num_dci_errored_streams, options.log_failed_streams);
    IFC_SET(qpc, qpc, drain_sigerr, options.drains_on_mismatch);
    ifc_set(qpc, QPC_SEND_RECORD_MODE, options.no_send_record);
    IFC_SET(qpc, qpc, deth_sqpn, options.poses_as_gsi);
    IFC_SET(qpc, qpc, rlky, options.uses_reserved_key);
    IFC_SET(qpc, qpc, uar_page, a->uar);
    IFC_SET(qpc, qpc, user_index, USER_INDEX);
    IFC_SET(qpc, qpc, cqn_snd, qp.send_cq.number);
    IFC_SET(qpc, qpc, cqn_rcv, qp.recv_cq.number);
    IFC_SET(qpc, qpc, dbr_addr, qp.rq.record);
    IFC_SET(qpc, qpc, log_sq_size, LOG_SQ_SIZE);
    IFC_SET(qpc, qpc, log_rq_size, LOG_RQ_SIZE);
    IFC_SET(qpc, qpc, log_rq_stride, ctz32(RQ_STRIDE) - VCX_LOG_OCTOWORD);
    IFC_SET(qpc, qpc, rq_type, rq_type);
    IFC_SET(qpc, qpc, srqn_rmpn_xrqn, options.srq);
    IFC_SET(qpc, qpc, xrcd, options.xrcd);
    IFC_SET(qpc, qpc, ts_format, options.ts_format);
    IFC_SET(qpc, qpc, cs_res, options.scatter / 32 * MLX5_QPC_CS_RES_UP_TO_32B);
    IFC_SET(qpc, qpc, cs_req, options.scatter / 32 * MLX5_QPC_CS_REQ_UP_TO_32B);
    pages_append(&qp.rq.pages);
    qp.number = qp.sq.number = cmd_create(a);
    return qp;
}

void qp_begin_extended(Qp *qp, uint16_t opcode, uint64_t second_options)
{
    Adapter *a = qp->verbs->adapter;

    cmd_begin_for(a, opcode, VCX_EXTENDED_QP_IN_SIZE, qp->number);
    ifc_set(a->in, QP_IN_HAS_EXTENSION, 1);
    ifc_set(a->in, QP_IN_SECOND_MASK, second_options);
}

void qp_to_init(Qp *qp)
{
    Adapter *a = qp->verbs->adapter;
    uint8_t *qpc = CMD_ADDR(a, rst2init_qp, qpc);

    CMD_BEGIN_FOR(a, RST2INIT_QP, rst2init_qp, qp->number);
    IFC_SET(qpc, qpc, pd, a->pd);
    IFC_SET(qpc, qpc, q_key, qp->options.qkey ?: QKEY);
    IFC_SET(qpc, qpc, primary_address_path.pkey_index, qp->options.pkey_index);
    IFC_SET(qpc, qpc, counter_set_id, qp->verbs->counters);
    IFC_SET(qpc, qpc, primary_address_path.vhca_port_num, 1);
    cmd_run(a);
    if (qp->options.copies) {
        qp_begin_extended(qp, MLX5_CMD_OP_INIT2INIT_QP, VCX_QP_OPT_2_MEMCPY);
        ifc_set(a->in, QP_IN_MEMCPY, 1);
        cmd_run(a);
    }
}

void qp_to_rtr(Qp *qp, const uint8_t *gid, uint32_t peer)
{
    Adapter *a = qp->verbs->adapter;
    uint8_t *qpc = CMD_ADDR(a, init2rtr_qp, qpc);
    uint8_t *path = IFC_ADDR(qpc, qpc, primary_address_path);

    CMD_BEGIN_FOR(a, INIT2RTR_QP, init2rtr_qp, qp->number);
    CMD_SET(a, init2rtr_qp, opt_param_mask,
            VCX_QP_OPT_RRE | VCX_QP_OPT_RWE | VCX_QP_OPT_RAE);
    IFC_SET(qpc, qpc, rre, !(qp->options.denied & REMOTE_READ));
    IFC_SET(qpc, qpc, rwe, !(qp->options.denied & REMOTE_WRITE));
    IFC_SET(qpc, qpc, rae, !(qp->options.denied & REMOTE_ATOMIC));
    IFC_SET(qpc, qpc, mtu, qp->options.mtu ?: MLX5_QPC_MTU_1K_BYTES);
    IFC_SET(qpc, qpc, log_msg_max, qp->options.log_message ?: 30);
    IFC_SET(qpc, qpc, remote_qpn, peer);
    IFC_SET(qpc, qpc, next_rcv_psn, FIRST_PSN);
    IFC_SET(qpc, qpc, min_rnr_nak, QP_RNR_TIMER);
    IFC_SET(qpc, qpc, log_rra_max, qp->options.log_reads);
    IFC_SET(ads, path, src_addr_index, qp->options.gid);
    IFC_SET(ads, path, rlid, qp->options.lid);
    IFC_SET(ads, path, mlid, qp->options.path_bits);
    IFC_SET(ads, path, sl, qp->options.level);
    IFC_SET(ads, path, grh, qp->options.has_grh);
    IFC_SET(ads, path, hop_limit, 64);
    IFC_SET(ads, path, udp_sport, ROCE_MIN_SOURCE_PORT + 1);
    memcpy(IFC_ADDR(ads, path, rgid_rip), gid, GID_SIZE);
    memcpy(IFC_ADDR(ads, path, rmac_47_32), PEER_MAC, 6);
    cmd_run(a);
}

void qp_to_rts(Qp *qp)
{
    Adapter *a = qp->verbs->adapter;
    uint8_t *qpc = CMD_ADDR(a, rtr2rts_qp, qpc);

    CMD_BEGIN_FOR(a, RTR2RTS_QP, rtr2rts_qp, qp->number);
    IFC_SET(qpc, qpc, next_send_psn, FIRST_PSN);
    IFC_SET(qpc, qpc, retry_count,
            qp->options.no_retries ? 0 : qp->options.retries ?: QP_RETRIES);
    IFC_SET(qpc, qpc, log_ack_req_freq,
            qp->options.log_ack_interval ?: QP_LOG_ACK_INTERVAL);
    IFC_SET(qpc, qpc, rnr_retry, qp->options.rnr_retry);
    IFC_SET(qpc, qpc, log_sra_max, qp->options.log_reads);
    IFC_SET(qpc, qpc, primary_address_path.ack_timeout,
            qp->options.no_timeout ? 0 : qp->options.timeout ?: QP_TIMEOUT);
    cmd_run(a);
}

void qp_connect(Qp *qp, const uint8_t *gid, uint32_t peer)
{
    qp_to_init(qp);
    qp_to_rtr(qp, gid, peer);
    qp_to_rts(qp);
}

void qp_reset(Qp *qp)
{
    CMD_BEGIN_FOR(qp->verbs->adapter, 2RST_QP, qp_2rst, qp->number);
    cmd_run(qp->verbs->adapter);
    qp->sq.posted = qp->rq.posted = 0;
    wq_set_record(&qp->sq, 0);
    wq_set_record(&qp->rq, 0);
}

void qp_join_group(const Qp *qp, const uint8_t *gid)
{
    Adapter *a = qp->verbs->adapter;

    CMD_BEGIN_FOR(a, ATTACH_TO_MCG, attach_to_mcg, qp->number);
    memcpy(CMD_ADDR(a, attach_to_mcg, multicast_gid), gid, GID_SIZE);
    cmd_run(a);
}

unsigned qp_state(Qp *qp)
{
    Adapter *a = qp->verbs->adapter;

    CMD_BEGIN_FOR(a, QUERY_QP, query_qp, qp->number);
    cmd_run(a);
    return CMD_GET(a, query_qp, qpc.state);
}

Pair pair_new(Verbs *v, QpOptions options)
{
    Pair pair = { qp_new(v, options), qp_new(v, options) };

    qp_connect(&pair.near, own_gids[options.gid], pair.far.number);
    qp_connect(&pair.far, own_gids[options.gid], pair.near.number);
    return pair;
}

static uint16_t post_with_data(Qp *qp, Wqe wqe, const Region *local,
                               uint32_t len)
{
    if (len) {
        wqe_add_data(&wqe, local->key, local->start, len);
    }
    return sq_post(&qp->sq, wqe);
}

uint16_t post_rdma(Qp *qp, uint8_t opcode, const Region *local, uint32_t key,
                   uint64_t addr, uint32_t len)
{
    Wqe wqe = wqe_new(opcode, 0);

    wqe_add_remote(&wqe, key, addr);
    return post_with_data(qp, wqe, local, len);
}

uint16_t post_send(Qp *qp, const Region *local, uint32_t len)
{
    return post_with_data(qp, wqe_new(VCX_WQE_SEND, 0), local, len);
}

void post_recv(Qp *qp, const Region *local, uint32_t len)
{
    rq_post(&qp->rq, local->key, local->start, len);
}

void wqe_add_address(Wqe *wqe, const Qp *qp, const uint8_t *gid, uint32_t qpn,
                     uint64_t key)
{
    VcxDatagramSeg seg = {
        .access_key = cpu_to_be64(key),
        .qpn = cpu_to_be32(qpn),
        .rate_priority = qp->options.level,
        .path_bits = qp->options.path_bits,
        .lid = cpu_to_be16(qp->options.lid),
        .hop_limit = 64,
        .gid_flow = cpu_to_be32(
            qp->options.gid << R_VCX_DATAGRAM_GID_INDEX_SHIFT |
            qp->options.has_grh << R_VCX_DATAGRAM_GRH_SHIFT),
    };

    memcpy(seg.mac, PEER_MAC, sizeof(seg.mac));
    memcpy(seg.gid, gid, sizeof(seg.gid));
    wqe_add(wqe, &seg, sizeof(seg));
}

Wqe datagram_new(Qp *qp, const uint8_t *gid, uint32_t qpn, uint32_t qkey)
{
    Wqe wqe = wqe_new(VCX_WQE_SEND, 0);

    wqe_add_address(&wqe, qp, gid, qpn, (uint64_t)qkey << 32);
    return wqe;
}

void post_datagram(Qp *from, uint32_t qpn, uint32_t qkey, const Region *data,
                   size_t len)
{
    Wqe wqe = datagram_new(from, own_gids[from->options.gid], qpn, qkey);

    wqe_add_data(&wqe, data->key, data->start, len);
    sq_post(&from->sq, wqe);
}

Wqe umr_loading(uint32_t key, uint32_t octoword, const void *list)
{
    uint8_t mkc[IFC_SIZE(mkc)] = { };
    Wqe wqe = wqe_new(VCX_WQE_UMR, key);
    VcxUmrSeg seg = {
        .flags = VCX_UMR_INLINE | VCX_UMR_OFFSET,
        .octowords = cpu_to_be16(VCX_WQE_BLOCK / VCX_OCTOWORD),
        .offset = cpu_to_be16(octoword),
        .offset_high = cpu_to_be32(octoword >> 16),
    };

    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add(&wqe, mkc, sizeof(mkc));
    wqe_add(&wqe, list, VCX_WQE_BLOCK);
    return wqe;
}

Wqe umr_mapping(const Region *region, unsigned count)
{
    uint64_t mtts[VCX_WQE_BLOCK / sizeof(uint64_t)] = { };

    for (unsigned i = 0; i < MIN(count, region->pages.count); i++) {
        mtts[i] = cpu_to_be64(region->pages.addresses[i] | VCX_MTT_READ |
                              VCX_MTT_WRITE);
    }
    return umr_loading(region->key, 0, mtts);
}

void begin_resume(Adapter *a, uint32_t token, bool error)
{
    uint8_t *info = CMD_ADDR(a, page_fault_resume, page_fault_info);

    CMD_BEGIN(a, PAGE_FAULT_RESUME, page_fault_resume);
    IFC_SET(trans_page_fault_info, info, fault_token, token);
    IFC_SET(trans_page_fault_info, info, error, error);
}

void expect_pair_working(Verbs *v, QpOptions options)
{
    Adapter *a = v->adapter;
    Pair pair = pair_new(v, options);
    Region near = region_new(a, 64, ALL_RIGHTS);
    Region far = region_new(a, 64, ALL_RIGHTS);

    post_rdma(&pair.near, VCX_WQE_READ, &near, far.key, far.start, far.length);
    /* A checking adapter starts late, and answers late. */
    step_clock(a, LONGEST_WAIT_NS);
    step_clock(a, LONGEST_WAIT_NS);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&near, 0, &far, 0, far.length);
}

void expect_working(Adapter *a)
{
    Verbs v = verbs_open(a);

    expect_pair_working(&v, (QpOptions) { });
}
