/*
 * vcx: sizes, loops and lifetimes that a driver would never choose
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/ethernet.h"
#include "driver/srq.h"

/* Tries the last command again with one field at its largest. */
static void refuse_largest(Adapter *a, IfcField field, VcxStatus status)
{
    uint64_t memory = memory_used(a);
    uint64_t old = ifc_get(a->in, field);

    ifc_set(a->in, field, UINT64_MAX);
    cmd_refused(a, status, "");
    g_assert_cmpuint(memory_used(a), ==, memory);
    ifc_set(a->in, field, old);
}

#define REFUSE_LARGEST(a, layout, field, status) \
    refuse_largest(a, (IfcField)IFC_FIELD(layout##_in, field), \
                   VCX_STATUS_##status)

/* Each refusal must also undo what the command had set up by then. */
static void test_sizes(Adapter *a)
{
    Verbs v = verbs_open(a);
    Ring cq;

    REFUSE_LARGEST(a, create_eq, eq_context_entry.log_eq_size, BAD_PARAMETER);
    cq = cq_new(&v.completions, (CqOptions) { 6 });
    REFUSE_LARGEST(a, create_cq, cq_context.log_cq_size, BAD_PARAMETER);
    REFUSE_LARGEST(a, create_cq, cq_context.page_offset, BAD_INPUT_LENGTH);

    qp_new(&v, (QpOptions) { .cq = &cq });
    REFUSE_LARGEST(a, create_qp, qpc.log_rq_size, BAD_INPUT_LENGTH);
    REFUSE_LARGEST(a, create_qp, qpc.log_rq_stride, BAD_PARAMETER);
    REFUSE_LARGEST(a, create_qp, qpc.log_sq_size, BAD_INPUT_LENGTH);
    REFUSE_LARGEST(a, create_qp, qpc.cqn_snd, BAD_RESOURCE);

    rmp_new(a, VCX_PAGE_SHIFT, 0);
    REFUSE_LARGEST(a, create_rmp, ctx.wq.log_wq_sz, BAD_PARAMETER);
    REFUSE_LARGEST(a, create_rmp, ctx.wq.log_wq_stride, BAD_PARAMETER);
    REFUSE_LARGEST(a, create_rmp, ctx.wq.lwm, BAD_PARAMETER);

    xrc_srq_new(a, alloc_xrcd(a), &cq);
    REFUSE_LARGEST(a, create_xrc_srq, xrc_srq_context_entry.log_page_size,
                   BAD_PARAMETER);
    REFUSE_LARGEST(a, create_xrc_srq, xrc_srq_context_entry.log_xrc_srq_size,
                   BAD_INPUT_LENGTH);

    region_new(a, 9000, ALL_RIGHTS);
    REFUSE_LARGEST(a, create_mkey, translations_octword_actual_size,
                   BAD_PARAMETER);
    REFUSE_LARGEST(a, create_mkey,
                   memory_key_mkey_entry.translations_octword_size,
                   BAD_PARAMETER);
    REFUSE_LARGEST(a, create_mkey, memory_key_mkey_entry.len, BAD_PARAMETER);
}

/* The most segments that a WQE holds, whose lengths overflow 32 bits. */
static void test_segments(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Wqe wqe = wqe_new(VCX_WQE_SEND, 0);

    while (wqe.size + 2 * sizeof(VcxDataSeg) <= sizeof(wqe.bytes)) {
        wqe_add_data(&wqe, a->dma_key, 0, 0);
    }
    sq_post(&pair.near.sq, wqe);
    cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_LENGTH);
    expect_log(a, "133143986176 bytes exceed");
}

static uint32_t wrap(Adapter *a, uint32_t key, uint64_t start)
{
    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, start, 8, 4);
    append_klm(a, key, start, 8);
    return mkey_finish(a);
}

static void test_nesting(Adapter *a)
{
    enum { DEEPEST = 4, NEXT_KEY = 1 << R_VCX_KEY_INDEX_SHIFT };
    Verbs v = verbs_open(a);
    Region region = region_new(a, 8, ALL_RIGHTS);
    Pair pair = pair_new(&v, (QpOptions) { });
    uint32_t key = region.key;

    for (int depth = 1; depth <= DEEPEST; depth++) {
        key = wrap(a, key, region.start);
        post_rdma(&pair.near, VCX_WQE_READ, &region, key, region.start, 8);
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    }
    key = wrap(a, key, region.start);
    for (int i = 0; i < 2; i++) {
        post_rdma(&pair.near, VCX_WQE_READ, &region, key, region.start, 8);
        cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                        VCX_SYNDROME_REMOTE_ACCESS);
        expect_log(a, "more than 4 indirect keys");

        /* And then two keys that lead to each other. */
        key = wrap(a, wrap(a, key + 2 * NEXT_KEY, region.start), region.start);
        pair = pair_new(&v, (QpOptions) { });
    }
}

static void destroy_table(Adapter *a, uint32_t table)
{
    CMD_BEGIN(a, DESTROY_FLOW_TABLE, destroy_flow_table);
    CMD_SET(a, destroy_flow_table, table_id, table);
    cmd_run(a);
}

/* Levels forbid a loop, until a table's number comes round again. */
static void test_flow_table_loop(Adapter *a)
{
    Frame frame = flow_frame(&(Flow) { .protocol = IPPROTO_UDP }, "", 0);
    Nic nic = nic_open(a);
    EthQueue rq = rq_new(&nic);
    uint32_t gone = table_new(a, 2, 0);
    uint32_t root = table_new(a, 1, gone);
    uint32_t table;

    CMD_BEGIN(a, MODIFY_FLOW_TABLE, modify_flow_table);
    CMD_SET(a, modify_flow_table, table_id, root);
    CMD_SET(a, modify_flow_table, modify_field_select,
            MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);
    CMD_SET(a, modify_flow_table, flow_table_context.table_miss_action, 1);
    CMD_SET(a, modify_flow_table, flow_table_context.table_miss_id, root);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "the next table's level");

    destroy_table(a, gone);
    while ((table = table_new(a, 0, root)) != gone) {
        destroy_table(a, table);
    }
    set_root(a, root);
    post_buffer(a, &rq, RECEIVE_BUFFER_SIZE);
    wire_deliver(a, &frame);
    cq_expect_none(&rq.cq);

    add_rule(a, table, (Rule) { .tir = direct_tir(&nic, &rq) });
    set_root(a, table);
    wire_deliver(a, &frame);
    cq_expect(&rq.cq, VCX_CQE_RECEIVED);
}

static void test_in_use(Adapter *a)
{
    Verbs v = verbs_open(a);
    Ring cq = cq_new(&v.completions, (CqOptions) { 4 });
    uint32_t xrcd = alloc_xrcd(a);
    WorkQueue xrc_srq = xrc_srq_new(a, xrcd, &cq);
    WorkQueue srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    Qp qp = qp_new(&v, (QpOptions) { .srq = srq.number, .cq = &cq });
    /* In the order in which they can go, with those that can at once. */
    const struct {
        uint16_t opcode;
        uint32_t number;
        bool unused;
    } objects[] = {
        { MLX5_CMD_OP_DESTROY_QP, qp.number, true },
        { MLX5_CMD_OP_DESTROY_XRC_SRQ, xrc_srq.number, true },
        { MLX5_CMD_OP_DESTROY_RMP, srq.number },
        { MLX5_CMD_OP_DEALLOC_XRCD, xrcd },
        { MLX5_CMD_OP_DEALLOC_PD, a->pd },
        { MLX5_CMD_OP_DESTROY_CQ, cq.number },
        { MLX5_CMD_OP_DESTROY_EQ, v.completions.number },
    };

    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
            cmd_begin_for(a, objects[i].opcode, IFC_SIZE(header_in),
                          objects[i].number);
            if (pass == 0 && !objects[i].unused) {
                cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "is in use");
            } else if (pass == 1) {
                cmd_run(a);
            } else if (pass == 2) {
                cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no");
            }
        }
    }
    sq_post(&qp.sq, wqe_new(VCX_WQE_NOP, 0));
    expect_log(a, "has no send queue");
    cq_arm(&cq, false);
    expect_log(a, "has no CQ");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("hostile/sizes", test_sizes, NULL);
    add_adapter_test("hostile/segments", test_segments, NULL);
    add_adapter_test("hostile/nesting", test_nesting, NULL);
    add_adapter_test("hostile/flow-table-loop", test_flow_table_loop, NULL);
    add_adapter_test("hostile/in-use", test_in_use, NULL);
    return g_test_run();
}
