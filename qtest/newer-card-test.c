/*
 * vcx: the features that the profile cx7 adds, except for its paging
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/verbs.h"

#define NOON 1800000000

static uint8_t *begin_clock_change(Adapter *a, unsigned operation)
{
    uint8_t *reg = CMD_ADDR(a, access_register, register_data);
    uint8_t zeros[IFC_SIZE(mtutc_reg)] = { };

    CMD_BEGIN(a, ACCESS_REG, access_register);
    CMD_SET(a, access_register, op_mod, MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE);
    CMD_SET(a, access_register, register_id, VCX_REG_MTUTC);
    cmd_append(a, zeros, sizeof(zeros));
    IFC_SET(mtutc_reg, reg, operation, operation);
    return reg;
}

static void set_noon(Adapter *a)
{
    IFC_SET(mtutc_reg,
            begin_clock_change(a, MLX5_MTUTC_OPERATION_SET_TIME_IMMEDIATE),
            utc_sec, NOON);
}

static void tune(Adapter *a, int32_t parts_per_billion)
{
    IFC_SET(mtutc_reg,
            begin_clock_change(a, MLX5_MTUTC_OPERATION_ADJUST_FREQ_UTC),
            freq_adjustment, parts_per_billion);
}

static void expect_time(Adapter *a, uint32_t seconds, uint32_t nanoseconds)
{
    g_assert_cmpuint(reg_read(a, A_VCX_REAL_TIME_HIGH), ==, seconds);
    g_assert_cmpuint(reg_read(a, A_VCX_REAL_TIME_LOW), ==, nanoseconds);
}

static void test_real_time(Adapter *a)
{
    set_noon(a);
    cmd_run(a);
    step_clock(a, NANOSECONDS_PER_SECOND + 7);
    expect_time(a, NOON + 1, 7);

    IFC_SET(mtutc_reg, begin_clock_change(a, MLX5_MTUTC_OPERATION_ADJUST_TIME),
            time_adjustment, -8);
    cmd_run(a);
    expect_time(a, NOON, NANOSECONDS_PER_SECOND - 1);

    tune(a, -100);
    cmd_run(a);
    step_clock(a, 2 * NANOSECONDS_PER_SECOND);
    expect_time(a, NOON + 2, NANOSECONDS_PER_SECOND - 201);

    tune(a, INT32_MIN);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "parts per billion");
}

static uint64_t stamp(Verbs *v, unsigned format)
{
    Pair pair = pair_new(v, (QpOptions) { .ts_format = format });

    sq_post(&pair.near.sq, wqe_new(VCX_WQE_NOP, 0));
    return be64_to_cpu(cq_expect(&pair.near.send_cq, VCX_CQE_SENT).timestamp);
}

static void test_timestamps(Adapter *a)
{
    Verbs v = verbs_open(a);
    uint64_t noon = (uint64_t)NOON << 32;
    int64_t ticks;

    g_assert_cmpuint(IFC_GET(roce_cap, query_caps(a, VCX_CAP_ROCE, false),
                             qp_ts_format), ==,
                     MLX5_TIMESTAMP_FORMAT_CAP_FREE_RUNNING_AND_REAL_TIME);
    set_noon(a);
    cmd_run(a);
    ticks = step_clock(a, 5);
    g_assert_cmphex(stamp(&v, MLX5_TIMESTAMP_FORMAT_FREE_RUNNING), ==, ticks);
    g_assert_cmphex(stamp(&v, MLX5_TIMESTAMP_FORMAT_REAL_TIME), ==, noon + 5);
    g_assert_cmphex(stamp(&v, MLX5_TIMESTAMP_FORMAT_DEFAULT), ==, noon + 5);
}

static void switch_unicast_loopback_on(Adapter *a)
{
    CMD_BEGIN(a, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context);
    CMD_SET(a, modify_nic_vport_context, field_select.disable_uc_local_lb, 1);
}

static void expect_loopback(Adapter *a, bool unicast)
{
    CMD_BEGIN(a, QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context);
    cmd_run(a);
    g_assert_cmpuint(CMD_GET(a, query_nic_vport_context,
                             nic_vport_context.disable_uc_local_lb), !=,
                     unicast);
    g_assert_true(CMD_GET(a, query_nic_vport_context,
                          nic_vport_context.disable_mc_local_lb));
}

static void test_loopback_switch(Adapter *a)
{
    expect_loopback(a, false);
    /* mlx5_ib leaves it off for a lone process, whose RoCE must still work. */
    expect_working(a);
    switch_unicast_loopback_on(a);
    cmd_run(a);
    expect_loopback(a, true);
}

static Qp umr_queue(Verbs *v)
{
    Qp umr = qp_new(v, (QpOptions) { MLX5_QPC_ST_REG_UMR });

    qp_connect(&umr, own_gids[GID_IPV4], 0);
    return umr;
}

/* Posts a UMR that loads a list, and sets what @mask names from @mkc. */
static void post_umr(Qp *umr, uint32_t key, uint64_t mask, const uint8_t *mkc)
{
    uint8_t list[VCX_WQE_BLOCK] = { };
    Wqe wqe = wqe_new(VCX_WQE_UMR, key);
    VcxUmrSeg seg = {
        .flags = VCX_UMR_INLINE,
        .octowords = cpu_to_be16(sizeof(list) / VCX_OCTOWORD),
        .mask = cpu_to_be64(mask),
    };

    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add(&wqe, mkc, IFC_SIZE(mkc));
    wqe_add(&wqe, list, sizeof(list));
    sq_post(&umr->sq, wqe);
}

static void test_low_byte(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp umr = umr_queue(&v);
    uint32_t old = region_new(a, VCX_PAGE_SIZE, ALL_RIGHTS).key;
    uint32_t new = old ^ 1;
    uint8_t mkc[IFC_SIZE(mkc)] = { };

    IFC_SET(mkc, mkc, mkey_7_0, new);
    post_umr(&umr, old, 0, mkc);
    cq_expect(&umr.send_cq, VCX_CQE_SENT);
    post_umr(&umr, new, VCX_UMR_MASK_KEY, mkc);
    cq_expect(&umr.send_cq, VCX_CQE_SENT);
    post_umr(&umr, old, 0, mkc);
    cq_expect_error(&umr.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_BIND);
    expect_log(a, "has a different low byte from the UMR's key");
}

static void expect_page_shift(Adapter *a, uint32_t key, unsigned shift)
{
    g_autoptr(QDict) mkey = mkey_query(a, key);

    g_assert_cmpuint(qdict_get_int(mkey, "buf-pg-shift"), ==, shift);
}

static void test_wide_pages(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp umr = umr_queue(&v);
    uint32_t key = region_new(a, VCX_PAGE_SIZE, ALL_RIGHTS).key;
    uint8_t mkc[IFC_SIZE(mkc)] = { };

    g_assert_true(ifc_get(query_caps(a, VCX_CAP_GENERAL, false),
                          (IfcField)IFC_NO_LATENCY_SENSITIVE));
    g_assert_true(IFC_GET(cmd_hca_cap_2,
                          query_caps(a, VCX_CAP_GENERAL_2, false),
                          umr_log_entity_size_5));

    IFC_SET(mkc, mkc, log_page_size, 32 + 20);
    post_umr(&umr, key, VCX_UMR_MASK_PAGE_SIZE, mkc);
    cq_expect(&umr.send_cq, VCX_CQE_SENT);
    expect_page_shift(a, key, 20);
    post_umr(&umr, key, VCX_UMR_MASK_PAGE_SIZE_5, mkc);
    cq_expect(&umr.send_cq, VCX_CQE_SENT);
    expect_page_shift(a, key, 32 + 20);
}

static void begin_key(Adapter *a, unsigned page_shift)
{
    IFC_SET(mkc, mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, 0, 1, 1),
            log_page_size, page_shift);
}

static void test_narrow_pages(Adapter *a)
{
    const uint8_t *caps = query_caps(a, VCX_CAP_GENERAL_2, false);

    g_assert_cmpuint(IFC_GET(cmd_hca_cap_2, caps, max_mkey_log_entity_size_mtt),
                     ==, 16);
    g_assert_cmpuint(ifc_get(caps, (IfcField)IFC_MAX_KSM_PAGE_SHIFT), ==, 31);
    g_assert_false(IFC_GET(cmd_hca_cap_2, caps, umr_log_entity_size_5));
    begin_key(a, 16);
    cmd_run(a);
    begin_key(a, 17);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "17 is outside 12..16");
}

static void test_older_card(Adapter *a)
{
    set_noon(a);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "register");
    switch_unicast_loopback_on(a);
    g_assert_cmphex(cmd_try(a), ==, VCX_STATUS_BAD_PARAMETER);
    ignore_log(a);
    step_clock(a, 1);
    expect_time(a, 0, 0);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("newer-card/real-time", test_real_time, "profile=cx7");
    add_adapter_test("newer-card/timestamps", test_timestamps, "profile=cx7");
    add_adapter_test("newer-card/loopback", test_loopback_switch,
                     "profile=cx7");
    add_adapter_test("newer-card/low-byte", test_low_byte, "profile=cx7");
    add_adapter_test("newer-card/wide-pages", test_wide_pages, "profile=cx7");
    add_adapter_test("newer-card/narrow-pages", test_narrow_pages,
                     "max-page-shift=16");
    add_adapter_test("newer-card/older", test_older_card, "profile=cx6dx");
    return g_test_run();
}
