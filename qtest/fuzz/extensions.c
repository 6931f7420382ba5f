/*
 * vcx fuzzing: the objects of the stage that only ConnectX has
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "../driver/checked.h"
#include "../driver/layouts.h"
#include "stage.h"

#define LOG_RING 3

/* It gets a UMEM, and a key, a CQ and a QP on that. */
static User make_process(Stage *stage, Ring *shared_eq)
{
    Adapter *a = stage->a;
    User user = user_new(a, MLX5_UCTX_CAP_RAW_TX);
    User kernel = become(a, user);
    Region region = { pages_new(a, VCX_PAGE_SHIFT, 0, VCX_PAGE_SIZE), 0,
                      VCX_PAGE_SIZE };
    uint32_t umem = umem_new(&region.pages, true);
    Ring cq = { a };

    begin_umem_key(&region, umem, ALL_RIGHTS);
    mkey_finish(a);
    begin_umem_cq(shared_eq, umem, LOG_RING);
    cq.number = cmd_create(a);
    begin_umem_qp(&cq, umem, LOG_RING);
    cmd_run(a);
    begin_general(a, MLX5_CMD_OP_CREATE_GENERAL_OBJECT, VCX_OBJECT_RESERVED_QPN,
                  0);
    cmd_run(a);
    become(a, kernel);
    return user;
}

static void make_small_objects(Stage *stage)
{
    Adapter *a = stage->a;

    CMD_BEGIN(a, CREATE_PSV, create_psv);
    CMD_SET(a, create_psv, num_psv, 1);
    CMD_SET(a, create_psv, pd, a->pd);
    cmd_run(a);
    stage->psv = CMD_GET(a, create_psv, psv0_index);
    CMD_BEGIN(a, SET_PP_RATE_LIMIT, set_pp_rate_limit);
    CMD_SET(a, set_pp_rate_limit, rate_limit_index, 1);
    CMD_SET(a, set_pp_rate_limit, ctx.rate_limit, 1000);
    cmd_run(a);
    CMD_BEGIN(a, ALLOC_FLOW_COUNTER, alloc_flow_counter);
    cmd_run(a);
    begin_general(a, MLX5_CMD_OP_CREATE_GENERAL_OBJECT, VCX_OBJECT_AH_MAPPING,
                  0);
    cmd_run(a);
}

/* They take the places of two others, so that every move can choose them. */
static void replace_keys(Stage *stage)
{
    Adapter *a = stage->a;
    Region *on_device = &stage->keys[KEY_FREE];
    Region *signing = &stage->keys[KEY_SPARSE];

    begin_device_memory(a, DEVICE_MEMORY_START, VCX_PAGE_SIZE);
    cmd_run(a);
    begin_device_key(a, DEVICE_MEMORY_START, VCX_PAGE_SIZE);
    on_device->key = mkey_finish(a);
    signing->key = signature_key_new(a);
    on_device->start = signing->start = 0;
    sq_post(&stage->copiers.near.sq,
            umr_signing(signing->key, &stage->keys[KEY_PINNED],
                        bsf_new(DIF, DIF)));
    step_clock(a, LONGEST_WAIT_NS);
}

void stage_extend(Stage *stage)
{
    Adapter *a = stage->a;
    Verbs *v = &stage->nic.v;
    Ring shared_eq;

    stage->dci = dci_new(v, (QpOptions) {
        .rnr_retry = 7, .log_reads = 1, .log_streams = 2,
        .log_failed_streams = 2,
    });
    stage->dct = dct_new(v, (QpOptions) { .srq = stage->srq.number });
    stage->copiers = pair_new(v, (QpOptions) {
        .copies = true, .drains_on_mismatch = true,
    });
    replace_keys(stage);
    make_small_objects(stage);

    a->uid = MLX5_SHARED_RESOURCE_UID;
    shared_eq = eq_new(a, LOG_RING, 3, 0);
    a->uid = 0;
    stage->bystander = make_process(stage, &shared_eq);
    stage->intruder = make_process(stage, &shared_eq);
}

/* The bystander's objects come just before the intruder's. */
GBytes *describe_others(Stage *stage)
{
    const struct {
        uint16_t opcode;
        uint32_t first;
        uint32_t last;
    } queries[] = {
        { MLX5_CMD_OP_QUERY_QP, stage->qps[0].number,
          stage->qps[STAGE_QPS - 1].number },
        { MLX5_CMD_OP_QUERY_QP, stage->copiers.near.number,
          stage->copiers.far.number + 1 },
        { MLX5_CMD_OP_QUERY_DCT, stage->dct.number, stage->dct.number },
        { MLX5_CMD_OP_QUERY_MKEY, stage->a->dma_key >> R_VCX_KEY_INDEX_SHIFT,
          (stage->keys[KEY_SPARSE].key >> R_VCX_KEY_INDEX_SHIFT) + 1 },
        { MLX5_CMD_OP_QUERY_CQ, stage->cq.number,
          stage->copiers.far.recv_cq.number + 1 },
        { MLX5_CMD_OP_QUERY_RMP, stage->srq.number, stage->srq.number },
        { MLX5_CMD_OP_QUERY_SQ, stage->eth_sq.wq.number,
          stage->eth_sq.wq.number },
        { MLX5_CMD_OP_QUERY_RQ, stage->eth_rq.wq.number,
          stage->eth_rq.wq.number },
    };
    GByteArray *answers = g_byte_array_new();
    Adapter *a = stage->a;
    GPtrArray *history = g_steal_pointer(&a->history);

    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        for (uint32_t n = queries[i].first; n <= queries[i].last; n++) {
            cmd_begin_for(a, queries[i].opcode, VCX_CMD_INLINE_SIZE, n);
            cmd_run(a);
            g_byte_array_append(answers, a->out, IFC_SIZE(query_qp_out));
        }
    }
    a->history = history;
    return g_byte_array_free_to_bytes(answers);
}
