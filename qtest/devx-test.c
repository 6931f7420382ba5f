/*
 * QTest testcases for vcx: DEVX, and what keeps processes apart
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/checked.h"
#include "driver/dc.h"
#include "driver/ethernet.h"
#include "driver/layouts.h"
#include "driver/user.h"

#define SIZE        (3 * VCX_PAGE_SIZE)
#define LOG_RING    4

#define FOREIGN(a) \
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "belongs to *, not to")

static Region umem_region(Adapter *a, unsigned rights)
{
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);

    begin_umem_key(&region, umem_new(&region.pages, true), rights);
    region.key = mkey_finish(a);
    return region;
}

/* The kernel shares an EQ and a set of counters with every process. */
static Verbs open_shared(Adapter *a)
{
    Verbs v = verbs_open(a);

    a->uid = MLX5_SHARED_RESOURCE_UID;
    v.completions = eq_new(a, 8, 1, 0);
    CMD_BEGIN(a, ALLOC_Q_COUNTER, alloc_q_counter);
    v.counters = cmd_create(a);
    a->uid = 0;
    return v;
}

static Ring umem_cq(Verbs *v)
{
    Adapter *a = v->adapter;
    uint8_t fresh[sizeof(VcxCqe) << LOG_RING];
    Ring cq = {
        a, pages_new(a, VCX_PAGE_SHIFT, 0, VCX_PAGE_SIZE),
        .log_size = LOG_RING, .stride = sizeof(VcxCqe),
    };

    pages_write(&cq.pages, 0, memset(fresh, 0xf1, sizeof(fresh)),
                sizeof(fresh));
    cq.record = cq.pages.addresses[0] + sizeof(fresh);
    begin_umem_cq(&v->completions, umem_new(&cq.pages, true), LOG_RING);
    cq.number = cmd_create(a);
    return cq;
}

/* The ring begins near the end of a page, and the record is on the next. */
static Qp umem_qp(Verbs *v)
{
    Adapter *a = v->adapter;
    size_t ring_size = VCX_WQE_BLOCK << LOG_RING;
    Qp qp = { v, .send_cq = umem_cq(v) };

    qp.sq = (WorkQueue) {
        pages_new(a, VCX_PAGE_SHIFT, VCX_PAGE_SIZE - VCX_WQE_BLOCK,
                  VCX_PAGE_SIZE),
        .log_size = LOG_RING, .stride = VCX_WQE_BLOCK,
    };
    qp.sq.record = qp.sq.pages.addresses[1] + ring_size - VCX_WQE_BLOCK +
                   offsetof(VcxDoorbellRecord, send);
    begin_umem_qp(&qp.send_cq, umem_new(&qp.sq.pages, false), LOG_RING);
    qp.number = qp.sq.number = cmd_create(a);
    qp_connect(&qp, own_gids[GID_IPV4], qp.number);
    return qp;
}

static void test_traffic(Adapter *a)
{
    Verbs v = open_shared(a);
    Region source, target;
    Qp qp;

    become(a, user_new(a, 0));
    source = umem_region(a, LOCAL_READ);
    target = umem_region(a, ALL_RIGHTS);
    qp = umem_qp(&v);
    for (int i = 0; i < 3 << LOG_RING; i++) {
        sq_post(&qp.sq, rdma_wqe(VCX_WQE_WRITE, &source, &target));
        cq_expect(&qp.send_cq, VCX_CQE_SENT);
    }
    assert_same_bytes(&source, 0, &target, 0, SIZE);
    expect_member(a, "qps", 0, "user", "1");
    expect_member(a, "cqs", 0, "user", "1");
    expect_member(a, "mkeys", 1, "user", "1");
}

static void test_key_within_umem(Adapter *a)
{
    enum { SKIPPED = VCX_PAGE_SIZE + 16 };
    Verbs v = open_shared(a);
    Region whole = region_alloc(a, SIZE, VCX_PAGE_SHIFT + 1);
    Region part = whole, target;
    Qp qp;

    become(a, user_new(a, 0));
    part.start += SKIPPED;
    part.length -= SKIPPED;
    begin_umem_key(&part, umem_new(&whole.pages, false), LOCAL_READ);
    ifc_set(a->in, MKEY_IN_UMEM_OFFSET, SKIPPED);
    part.key = mkey_finish(a);
    target = umem_region(a, ALL_RIGHTS);
    qp = umem_qp(&v);
    sq_post(&qp.sq, rdma_wqe(VCX_WQE_WRITE, &part, &target));
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&whole, SKIPPED, &target, 0, part.length);
}

static void test_bus_addresses(Adapter *a)
{
    static const char why[] = "must be indirect, or an MTT key on a UMEM";
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);
    uint32_t umem, key;

    become(a, user_new(a, 0));
    umem = umem_new(&region.pages, true);
    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, 0, GUEST_MEMORY, 0);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, why);
    CMD_SET(a, create_mkey, mkey_umem_valid, 1);
    ifc_set(a->in, MKEY_IN_UMEM, umem);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, why);
    mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, region.start, SIZE, 2);
    pages_append(&region.pages);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, why);
    begin_device_key(a, DEVICE_MEMORY_START, VCX_PAGE_SIZE);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, why);

    begin_umem_key(&region, umem, ALL_RIGHTS);
    key = mkey_finish(a);
    CMD_BEGIN_FOR(a, QUERY_MKEY, query_mkey, key >> R_VCX_KEY_INDEX_SHIFT);
    cmd_run(a);
    g_assert_cmphex(ldq_be_p(IFC_ADDR(query_mkey_out, a->out,
                                      bsf0_klm0_pas_mtt0_1)), ==, 0);
}

static void test_umem_bounds(Adapter *a)
{
    Verbs v = open_shared(a);
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);
    Pages page = pages_new(a, VCX_PAGE_SHIFT, 0, VCX_PAGE_SIZE);
    uint32_t umem, read_only;
    uint8_t *mkc;

    become(a, user_new(a, 0));
    umem = umem_new(&region.pages, true);
    mkc = begin_umem_key(&region, umem, ALL_RIGHTS);
    IFC_SET(mkc, mkc, len, SIZE + VCX_PAGE_SIZE);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "do not fit UMEM");
    begin_umem_key(&region, umem, ALL_RIGHTS);
    ifc_set(a->in, MKEY_IN_UMEM_OFFSET, -(uint64_t)VCX_PAGE_SIZE);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "do not fit UMEM");
    ifc_set(a->in, MKEY_IN_UMEM_OFFSET, 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "different offsets in a page");

    read_only = umem_new(&region.pages, false);
    begin_umem_key(&region, read_only, REMOTE_WRITE);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "without IBV_ACCESS_LOCAL_WRITE");
    begin_umem_cq(&v.completions, umem_new(&page, false), LOG_RING);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "without IBV_ACCESS_LOCAL_WRITE");

    umem = umem_new(&page, true);
    begin_umem_cq(&v.completions, umem, LOG_RING);
    CMD_SET(a, create_cq, cq_context.log_cq_size, 7);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "8192 bytes * do not fit UMEM");
    begin_umem_cq(&v.completions, umem, 6);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "at offset 4096 do not fit UMEM");
    CMD_SET(a, create_cq, cq_context.dbr_addr, 4);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "a multiple of 8");
}

#define PRIVILEGE(a, field, value, why) do {                        \
        CMD_SET(a, create_qp, qpc.field, value);                    \
        cmd_refused(a, VCX_STATUS_BAD_PARAMETER,                    \
                    "only a QP of the kernel may " why);            \
        CMD_SET(a, create_qp, qpc.field, 0);                        \
    } while (0)

static void test_privileges(Adapter *a)
{
    Verbs v = open_shared(a);
    uint64_t mtts[VCX_WQE_BLOCK / sizeof(uint64_t)] = { };
    Region region;
    Qp qp;

    become(a, user_new(a, 0));
    qp_new(&v, (QpOptions) { });
    PRIVILEGE(a, st, MLX5_QPC_ST_REG_UMR, "be QP 0, QP 1 or a QP for UMRs");
    PRIVILEGE(a, st, MLX5_QPC_ST_QP1, "be QP 0, QP 1 or a QP for UMRs");
    PRIVILEGE(a, fre, 1, "register memory");
    PRIVILEGE(a, rlky, 1, "use the reserved lkey");
    PRIVILEGE(a, deth_sqpn, 1, "choose its source QP");

    qp = qp_new(&v, (QpOptions) { MLX5_QPC_ST_UD });
    qp_to_init(&qp);
    CMD_BEGIN_FOR(a, INIT2INIT_QP, init2init_qp, qp.number);
    CMD_SET(a, init2init_qp, opt_param_mask, VCX_QP_OPT_Q_KEY);
    CMD_SET(a, init2init_qp, qpc.q_key, ROCE_QKEY_CONTROLLED);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "may use a controlled Q_Key");
    qp_state(&qp);
    g_assert_cmphex(CMD_GET(a, query_qp, qpc.dbr_addr), ==, 0);

    region = umem_region(a, ALL_RIGHTS);
    qp = pair_new(&v, (QpOptions) { }).near;
    sq_post(&qp.sq, umr_loading(region.key, 0, mtts));
    cq_expect_error(&qp.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_BIND);
    expect_log(a, "holds bus addresses");
}

static void test_senders(Adapter *a)
{
    static const uint16_t opcodes[] = {
        MLX5_CMD_OP_TEARDOWN_HCA, MLX5_CMD_OP_MANAGE_PAGES,
        MLX5_CMD_OP_ACCESS_REG, MLX5_CMD_OP_CREATE_UCTX, MLX5_CMD_OP_CREATE_EQ,
        MLX5_CMD_OP_SET_ROCE_ADDRESS, MLX5_CMD_OP_PAGE_FAULT_RESUME,
        MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, MLX5_CMD_OP_ALLOC_MEMIC,
    };
    Nic nic = { a, open_shared(a) };

    become(a, user_new(a, 0));
    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        cmd_begin(a, opcodes[i], VCX_PAGE_SIZE);
        cmd_refused(a, VCX_STATUS_BAD_OPCODE, "only the kernel may send");
    }
    CMD_BEGIN(a, CREATE_SQ, create_sq);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "CAP_NET_RAW");

    become(a, user_new(a, MLX5_UCTX_CAP_RAW_TX));
    CMD_BEGIN(a, ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain);
    nic.domain = cmd_create(a);
    sq_new(&nic);

    a->uid++;
    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "there is no user context 0x3");
}

typedef struct Estate {
    User user;
    Region region;
    uint32_t umem;
    uint32_t srq;
    uint32_t counters;
    Qp qp;
} Estate;

static Estate estate_of(Verbs *v, User user)
{
    Adapter *a = v->adapter;
    Pages page = pages_new(a, VCX_PAGE_SHIFT, 0, VCX_PAGE_SIZE);
    Estate estate = { user };

    become(a, user);
    estate.region = umem_region(a, ALL_RIGHTS);
    estate.umem = umem_new(&page, true);
    estate.srq = rmp_new(a, VCX_PAGE_SHIFT, 0).number;
    CMD_BEGIN(a, ALLOC_Q_COUNTER, alloc_q_counter);
    estate.counters = cmd_create(a);
    estate.qp = umem_qp(v);
    return estate;
}

static void try_to_name(Adapter *a, const Estate *victim)
{
    uint32_t index = victim->region.key >> R_VCX_KEY_INDEX_SHIFT;
    const struct {
        uint16_t opcode;
        uint32_t number;
    } commands[] = {
        { MLX5_CMD_OP_DEALLOC_PD, victim->user.pd },
        { MLX5_CMD_OP_DEALLOC_UAR, victim->user.uar },
        { MLX5_CMD_OP_DESTROY_UMEM, victim->umem },
        { MLX5_CMD_OP_QUERY_MKEY, index },
        { MLX5_CMD_OP_DESTROY_MKEY, index },
        { MLX5_CMD_OP_QUERY_CQ, victim->qp.send_cq.number },
        { MLX5_CMD_OP_QUERY_QP, victim->qp.number },
        { MLX5_CMD_OP_2ERR_QP, victim->qp.number },
        { MLX5_CMD_OP_DESTROY_QP, victim->qp.number },
        { MLX5_CMD_OP_DESTROY_RMP, victim->srq },
    };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        cmd_begin_for(a, commands[i].opcode, VCX_PAGE_SIZE, commands[i].number);
        FOREIGN(a);
    }
}

static void try_to_build_on(const Estate *own, const Estate *victim)
{
    Adapter *a = own->qp.verbs->adapter;
    uint8_t *qpc = CMD_ADDR(a, create_qp, qpc);
    const struct {
        IfcField field;
        uint32_t number;
    } references[] = {
        { IFC_FIELD(qpc, pd), victim->user.pd },
        { IFC_FIELD(qpc, uar_page), victim->user.uar },
        { IFC_FIELD(qpc, cqn_snd), victim->qp.send_cq.number },
        { IFC_FIELD(qpc, cqn_rcv), victim->qp.send_cq.number },
        { IFC_FIELD(qpc, srqn_rmpn_xrqn), victim->srq },
        { IFC_FIELD(qpc, counter_set_id), victim->counters },
        { QPC_RECORD_UMEM, victim->umem },
    };
    uint8_t *mkc;

    for (size_t i = 0; i < ARRAY_SIZE(references); i++) {
        begin_umem_qp(&own->qp.send_cq, own->umem, LOG_RING);
        IFC_SET(qpc, qpc, rq_type, VCX_RQ_TYPE_SRQ);
        IFC_SET(qpc, qpc, srqn_rmpn_xrqn, own->srq);
        cmd_run(a);
        ifc_set(qpc, references[i].field, references[i].number);
        FOREIGN(a);
    }
    begin_umem_key(&victim->region, victim->umem, ALL_RIGHTS);
    FOREIGN(a);
    mkc = mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, 1, 4);
    IFC_SET(mkc, mkc, pd, victim->user.pd);
    FOREIGN(a);
}

/* Nothing looks at a list when it is made, so the access must fail. */
static void try_to_read(Estate *own, const Estate *victim)
{
    Adapter *a = own->qp.verbs->adapter;
    Qp qp = umem_qp(own->qp.verbs);
    Region alias = { .length = SIZE };

    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, SIZE, 4);
    append_klm(a, victim->region.key, victim->region.start, SIZE);
    alias.key = mkey_finish(a);
    sq_post(&qp.sq, rdma_wqe(VCX_WQE_WRITE, &alias, &own->region));
    cq_expect_error(&qp.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    expect_log(a, "PD");
}

static void test_strangers(Adapter *a)
{
    Verbs v = open_shared(a);
    Estate victims[2], intruder;

    victims[0] = estate_of(&v, (User) { 0, a->pd, a->uar });
    victims[1] = estate_of(&v, user_new(a, 0));
    intruder = estate_of(&v, user_new(a, 0));
    for (size_t i = 0; i < ARRAY_SIZE(victims); i++) {
        Estate *victim = &victims[i];

        become(a, intruder.user);
        try_to_name(a, victim);
        try_to_build_on(&intruder, victim);
        try_to_read(&intruder, victim);
        become(a, victim->user);
        sq_post(&victim->qp.sq,
                rdma_wqe(VCX_WQE_WRITE, &victim->region, &victim->region));
        cq_expect(&victim->qp.send_cq, VCX_CQE_SENT);
    }
}

static void test_shared(Adapter *a)
{
    Verbs v = open_shared(a);
    Pages page = pages_new(a, VCX_PAGE_SHIFT, 0, VCX_PAGE_SIZE);

    become(a, user_new(a, 0));
    CMD_BEGIN_FOR(a, DEALLOC_Q_COUNTER, dealloc_q_counter, v.counters);
    FOREIGN(a);
    begin_umem_cq(&v.events, umem_new(&page, true), LOG_RING);
    FOREIGN(a);
}

/* Or else a number, or a page, could pass to a stranger while it is in use. */
static void test_holds(Adapter *a)
{
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);
    User user = user_new(a, 0);
    User kernel = become(a, user);
    uint32_t umem = umem_new(&region.pages, true);
    const struct {
        uint16_t opcode;
        uint32_t number;
    } held[] = {
        { MLX5_CMD_OP_DESTROY_UMEM, umem },
        { MLX5_CMD_OP_DEALLOC_PD, user.pd },
        { MLX5_CMD_OP_DESTROY_UCTX, user.uid },
    };
    uint32_t index;

    begin_umem_key(&region, umem, ALL_RIGHTS);
    index = mkey_finish(a) >> R_VCX_KEY_INDEX_SHIFT;
    become(a, kernel);
    for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
        cmd_begin_for(a, held[i].opcode, VCX_CMD_INLINE_SIZE, held[i].number);
        cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "is in use");
    }
    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey, index);
    cmd_run(a);
    CMD_BEGIN_FOR(a, DEALLOC_UAR, dealloc_uar, user.uar);
    cmd_run(a);
    for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
        cmd_begin_for(a, held[i].opcode, VCX_CMD_INLINE_SIZE, held[i].number);
        cmd_run(a);
    }
}

static void test_general_objects(Adapter *a)
{
    Verbs v = open_shared(a);
    User owner = user_new(a, 0);
    uint32_t number;

    become(a, owner);
    begin_general(a, MLX5_CMD_OP_CREATE_GENERAL_OBJECT, VCX_OBJECT_RESERVED_QPN,
                  0);
    number = cmd_create(a);
    g_assert_cmpuint(qp_new(&v, (QpOptions) { }).number, ==, number + 1);
    CMD_BEGIN_FOR(a, QUERY_QP, query_qp, number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no QP");

    become(a, user_new(a, 0));
    begin_general(a, MLX5_CMD_OP_DESTROY_GENERAL_OBJECT,
                  VCX_OBJECT_RESERVED_QPN, number);
    FOREIGN(a);
    CMD_SET(a, header, uid, owner.uid);
    cmd_run(a);
    begin_general(a, MLX5_CMD_OP_CREATE_GENERAL_OBJECT, MLX5_OBJ_TYPE_SW_ICM,
                  0);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "object type 0x8 is not");
}

static void test_memory_limit(Adapter *a)
{
    Pages pages = pages_new(a, VCX_PAGE_SHIFT, 0, MAX_PAGES * VCX_PAGE_SIZE);
    uint64_t before;
    uint32_t umem;

    become(a, user_new(a, 0));
    before = memory_used(a);
    umem = umem_new(&pages, true);
    g_assert_cmpuint(memory_used(a), >, before + sizeof(pages.addresses));
    CMD_BEGIN_FOR(a, DESTROY_UMEM, destroy_umem, umem);
    cmd_run(a);
    g_assert_cmpuint(memory_used(a), ==, before);

    umem_new(&pages, true);
    CMD_SET(a, create_umem, umem.num_of_mtt, MAX_PAGES + 1);
    cmd_refused(a, VCX_STATUS_BAD_INPUT_LENGTH, "the input has");
    add_fault(a->qts, "cmd=CREATE_UMEM,count=1");
    CMD_SET(a, create_umem, umem.num_of_mtt, MAX_PAGES);
    g_assert_cmphex(cmd_try(a), ==, VCX_STATUS_NO_RESOURCES);
    cmd_run(a);
}

static void test_off(Adapter *a)
{
    CMD_BEGIN(a, CREATE_UCTX, create_uctx);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "the adapter has no DEVX");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("devx/traffic", test_traffic, NULL);
    add_adapter_test("devx/key-within-umem", test_key_within_umem, NULL);
    add_adapter_test("devx/bus-addresses", test_bus_addresses, NULL);
    add_adapter_test("devx/umem-bounds", test_umem_bounds, NULL);
    add_adapter_test("devx/privileges", test_privileges, NULL);
    add_adapter_test("devx/senders", test_senders, NULL);
    add_adapter_test("devx/strangers", test_strangers, NULL);
    add_adapter_test("devx/shared", test_shared, NULL);
    add_adapter_test("devx/holds", test_holds, NULL);
    add_adapter_test("devx/general-objects", test_general_objects, NULL);
    add_adapter_test("devx/memory-limit", test_memory_limit, NULL);
    add_adapter_test("devx/off", test_off, "devx=off");
    return g_test_run();
}
