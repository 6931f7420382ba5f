// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests with one thing wrong, beside a good one that differs in only that. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/mlx5_user_ioctl_verbs.h>

#include "raw.h"

#define ANSWER ((uintptr_t)answer)
#define KERNEL_ADDRESS 0xffff888000000000
#define LAST_PAGE ((uint64_t)-PAGE)
#define TOP_BIT 0x80000000
#define UARS_TO_TRY 128
/* How the ABI puts a command into an offset for mmap(). */
#define MMAP_OFFSET(command, index) ((off_t)((command) << 8 | (index)) * PAGE)

/* These use the caller's @fd, @opcode and @good.  A refusal pins nothing. */
#define ACCEPTED() CHECK_EQ(raw_command(fd, opcode, &good, sizeof(good)), 0)
#define REFUSED(error, ...)                                             \
    do {                                                                \
        long pinned = pinned_pages();                                   \
        typeof(good) bad = good;                                        \
                                                                        \
        __VA_ARGS__;                                                    \
        CHECK_EQ(raw_command(fd, opcode, &bad, sizeof(bad)), error);    \
        CHECK_EQ(pinned_pages(), pinned);                               \
    } while (0)
#define REFUSED_IF_CUT_AT(field)                                        \
    CHECK_EQ(raw_command(fd, opcode, &good,                             \
                         offsetof(typeof(good), field)), EINVAL)

/* For any request with a ring, whose record is at the start of a page. */
#define REFUSED_WITH_BAD_MEMORY()                                       \
    do {                                                                \
        REFUSED(EFAULT, bad.driver.buf_addr = 0);                       \
        REFUSED(EFAULT, bad.driver.buf_addr = KERNEL_ADDRESS);          \
        REFUSED(EFAULT, bad.driver.buf_addr = read_only_page());        \
        REFUSED(EINVAL, bad.driver.buf_addr = LAST_PAGE);               \
        REFUSED(EINVAL, bad.driver.buf_addr += 32);                     \
        REFUSED(EFAULT, bad.driver.db_addr = 0);                        \
        REFUSED(EFAULT, bad.driver.db_addr = KERNEL_ADDRESS);           \
        REFUSED(EFAULT, bad.driver.db_addr = read_only_page());         \
        REFUSED(EINVAL, bad.driver.db_addr = LAST_PAGE);                \
        REFUSED(EINVAL, bad.driver.db_addr += PAGE - 4);                \
    } while (0)

static uintptr_t read_only_page(void)
{
    uint8_t *page = buffer_new(PAGE);

    CHECK(!mprotect(page, PAGE, PROT_READ));
    return (uintptr_t)page;
}

static struct ibv_device_attr limits(void)
{
    struct ibv_device_attr attr;

    CHECK_EQ(ibv_query_device(context, &attr), 0);
    return attr;
}

static int open_bare_device(void)
{
    char *path;
    int fd;

    CHECK(asprintf(&path, "/dev/infiniband/%s", context->device->dev_name) > 0);
    fd = open(path, O_RDWR);
    CHECK(fd >= 0);
    return fd;
}

CASE(bad_context)
{
    int fd = open_bare_device(), opcode = IB_USER_VERBS_CMD_GET_CONTEXT;
    struct {
        struct ib_uverbs_get_context core;
        struct mlx5_ib_alloc_ucontext_req_v2 driver;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER, .driver.lib_caps = MLX5_LIB_CAP_DYN_UAR,
    };

    REFUSED(EOPNOTSUPP, bad.driver.flags = MLX5_IB_ALLOC_UCTX_DEVX);
    REFUSED(EOPNOTSUPP, bad.driver.flags = TOP_BIT);
    REFUSED(EOPNOTSUPP, bad.driver.comp_mask = 1);
    REFUSED(EOPNOTSUPP, bad.driver.lib_caps = MLX5_LIB_CAP_4K_UAR);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    REFUSED(EINVAL, bad.driver.reserved0 = 1);
    REFUSED(EINVAL, bad.driver.reserved1 = 1);
    REFUSED(EINVAL, bad.driver.reserved2 = 1);
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();
}

CASE(bad_pd)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_ALLOC_PD;
    struct {
        struct ib_uverbs_alloc_pd core;
        uint64_t unknown;
    } good = { .core.response = ANSWER };

    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();
}

CASE(bad_cq)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_CREATE_CQ;
    CqRequest good = cq_request(uar_new(context));

    REFUSED_IF_CUT_AT(driver.cqe_size);
    REFUSED_WITH_BAD_MEMORY();
    REFUSED(EINVAL, bad.driver.buf_addr += 64);
    REFUSED(EINVAL, bad.core.cqe = 0);
    REFUSED(EINVAL, bad.core.cqe = limits().max_cqe + 1);
    REFUSED(EINVAL, bad.core.cqe = UINT32_MAX);
    REFUSED(EINVAL, bad.core.comp_vector = context->num_comp_vectors);
    REFUSED(EINVAL, bad.driver.cqe_size = 0);
    REFUSED(EINVAL, bad.driver.cqe_size = 256);
    REFUSED(EINVAL, bad.driver.flags = 0);
    REFUSED(EINVAL, bad.driver.reserved0 = 1);
    REFUSED(EINVAL, bad.driver.reserved1 = 1);
    REFUSED(EOPNOTSUPP, bad.driver.flags |= 0x8000);
    REFUSED(EOPNOTSUPP, bad.driver.cqe_comp_en = 1);
    REFUSED(EOPNOTSUPP, bad.driver.cqe_comp_res_format = 1);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();
}

static uint32_t cq_new(Uar uar)
{
    CqRequest cq = cq_request(uar);

    CHECK_EQ(raw_command(context->cmd_fd, IB_USER_VERBS_CMD_CREATE_CQ, &cq,
                         sizeof(cq)), 0);
    return answer[0];
}

CASE(bad_cq_resize)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_RESIZE_CQ;
    struct {
        struct ib_uverbs_resize_cq core;
        struct mlx5_ib_resize_cq driver;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER,
        .core.cq_handle = cq_new(uar_new(context)),
        .core.cqe = 7,
        .driver = { .buf_addr = (uintptr_t)buffer_new(PAGE), .cqe_size = 64 },
    };

    REFUSED_IF_CUT_AT(driver.reserved1);
    REFUSED(EINVAL, bad.core.cqe = 0);
    REFUSED(EINVAL, bad.core.cqe = limits().max_cqe + 1);
    REFUSED(EINVAL, bad.core.cqe = UINT32_MAX);
    REFUSED(EINVAL, bad.driver.cqe_size = 128);
    REFUSED(EINVAL, bad.driver.buf_addr += 64);
    REFUSED(EINVAL, bad.driver.reserved0 = 1);
    REFUSED(EINVAL, bad.driver.reserved1 = 1);
    REFUSED(EFAULT, bad.driver.buf_addr = KERNEL_ADDRESS);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    ACCEPTED();
}

typedef struct QpRequest {
    struct ib_uverbs_create_qp core;
    struct mlx5_ib_create_qp driver;
    uint64_t unknown;
} QpRequest;

static QpRequest qp_request(Uar uar)
{
    uintptr_t memory = (uintptr_t)buffer_new(2 * PAGE);
    uint32_t cq = cq_new(uar);

    return (QpRequest) {
        .core.response = ANSWER,
        .core.pd_handle = pd->handle,
        .core.send_cq_handle = cq,
        .core.recv_cq_handle = cq,
        .core.qp_type = IBV_QPT_RC,
        .driver = {
            .buf_addr = memory,
            .db_addr = memory + PAGE,
            .sq_wqe_count = 4,
            .rq_wqe_count = 4,
            .rq_wqe_shift = 4,
            .flags = MLX5_QP_FLAG_UAR_PAGE_INDEX,
            .bfreg_index = uar.index,
        },
    };
}

CASE(bad_qp)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_CREATE_QP;
    QpRequest good = qp_request(uar_new(context));
    struct ibv_srq_init_attr init = { .attr = { 1, 1, 0 } };
    struct ibv_srq *srq = ibv_create_srq(pd, &init);

    CHECK(srq);
    REFUSED_IF_CUT_AT(driver.bfreg_index);
    REFUSED_WITH_BAD_MEMORY();
    REFUSED(EINVAL, bad.driver.sq_wqe_count = 3);
    /* Twice the deepest ring, in which a request takes four blocks. */
    REFUSED(EINVAL, bad.driver.sq_wqe_count = 2 * 4 * limits().max_qp_wr);
    REFUSED(EINVAL, bad.driver.sq_wqe_count = TOP_BIT);
    REFUSED(EINVAL, bad.driver.rq_wqe_count = 5);
    REFUSED(EINVAL, bad.driver.rq_wqe_count = TOP_BIT);
    /* The send ring would start in the middle of a block. */
    REFUSED(EINVAL, bad.driver.rq_wqe_count = 2);
    REFUSED(EINVAL, bad.driver.sq_wqe_count = bad.driver.rq_wqe_count = 0);
    REFUSED(EINVAL, bad.driver.rq_wqe_shift = 3);
    REFUSED(EINVAL, bad.driver.rq_wqe_shift = 10);
    REFUSED(EINVAL, bad.driver.rq_wqe_shift += 64);
    REFUSED(EINVAL, bad.core.is_srq = 1, bad.core.srq_handle = srq->handle);
    REFUSED(EINVAL, bad.core.max_send_wr = 5);
    REFUSED(EINVAL, bad.core.max_send_sge = TOP_BIT);
    REFUSED(EINVAL, bad.core.max_inline_data = UINT32_MAX);
    REFUSED(EINVAL, bad.driver.uidx = 1 << 24);
    REFUSED(EINVAL, bad.driver.reserved = 1);
    REFUSED(EINVAL, bad.driver.flags = 0);
    REFUSED(EOPNOTSUPP, bad.driver.flags |= MLX5_QP_FLAG_BFREG_INDEX);
    REFUSED(EOPNOTSUPP, bad.driver.flags |= TOP_BIT);
    REFUSED(EOPNOTSUPP, bad.driver.ece_options = 1);
    REFUSED(EOPNOTSUPP, bad.driver.sq_buf_addr = good.driver.buf_addr);
    REFUSED(EOPNOTSUPP, bad.driver.dci_streams.log_num_concurent = 1);
    REFUSED(EOPNOTSUPP, bad.driver.dci_streams.log_num_errored = 1);
    REFUSED(EOPNOTSUPP, bad.core.qp_type = IBV_QPT_DRIVER);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();
}

static uint32_t qp_new(void)
{
    QpRequest qp = qp_request(uar_new(context));

    CHECK_EQ(raw_command(context->cmd_fd, IB_USER_VERBS_CMD_CREATE_QP, &qp,
                         sizeof(qp)), 0);
    return answer[0];
}

CASE(bad_qp_attributes)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_MODIFY_QP;
    struct ibv_ah_attr address = own_address();
    struct {
        struct ib_uverbs_modify_qp core;
        struct mlx5_ib_modify_qp driver;
    } good = {
        .core.qp_handle = qp_new(),
        .core.port_num = PORT,
        .core.path_mtu = IBV_MTU_1024,
        .core.dest = { .sgid_index = address.grh.sgid_index, .is_global = 1,
                       .hop_limit = 1, .port_num = PORT },
    };

    memcpy(good.core.dest.dgid, &address.grh.dgid, sizeof(address.grh.dgid));
    good.core.qp_state = IBV_QPS_INIT;
    good.core.attr_mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
                          IBV_QP_ACCESS_FLAGS;
    REFUSED(EINVAL, bad.core.qp_state = IBV_QPS_RTS);
    REFUSED(EINVAL, bad.core.attr_mask &= ~IBV_QP_PORT);
    REFUSED(EINVAL, bad.core.attr_mask |= IBV_QP_QKEY);
    REFUSED(EINVAL, bad.core.port_num = PORT + 1);
    REFUSED(EINVAL, bad.core.pkey_index = 1);
    REFUSED(EOPNOTSUPP, bad.core.qp_access_flags = TOP_BIT);
    REFUSED(EOPNOTSUPP, bad.driver.comp_mask = 1);
    REFUSED(EOPNOTSUPP, bad.driver.burst_info.max_burst_sz = 1);
    REFUSED(EOPNOTSUPP, bad.driver.ece_options = 1);
    ACCEPTED();

    good.core.qp_state = IBV_QPS_RTR;
    good.core.attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                          IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    REFUSED(EINVAL, bad.core.path_mtu = 0);
    REFUSED(EINVAL, bad.core.path_mtu = IBV_MTU_4096 + 1);
    REFUSED(EINVAL, bad.core.dest_qp_num = 1 << 24);
    REFUSED(EINVAL, bad.core.min_rnr_timer = 32);
    REFUSED(EINVAL, bad.core.max_dest_rd_atomic = limits().max_qp_rd_atom + 1);
    REFUSED(EINVAL, bad.core.dest.is_global = 0);
    REFUSED(EINVAL, bad.core.dest.sgid_index = UINT8_MAX);
    ACCEPTED();

    good.core.qp_state = IBV_QPS_RTS;
    good.core.attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
                          IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC;
    REFUSED(EINVAL, bad.core.timeout = 32);
    REFUSED(EINVAL, bad.core.retry_cnt = 8);
    REFUSED(EINVAL, bad.core.rnr_retry = 8);
    REFUSED(EINVAL, bad.core.max_rd_atomic = limits().max_qp_init_rd_atom + 1);
    REFUSED(EOPNOTSUPP, bad.core.attr_mask |= IBV_QP_PATH_MIG_STATE,
            bad.core.path_mig_state = IBV_MIG_ARMED);
    ACCEPTED();

    good.core.attr_mask = IBV_QP_STATE;
    REFUSED(EOPNOTSUPP, bad.core.qp_state = IBV_QPS_SQD);
    ACCEPTED();
}

CASE(bad_srq)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_CREATE_SRQ;
    uintptr_t memory = (uintptr_t)buffer_new(2 * PAGE);
    struct {
        struct ib_uverbs_create_srq core;
        struct mlx5_ib_create_srq driver;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER,
        .core.pd_handle = pd->handle,
        .core.max_wr = 3,
        .driver = { .buf_addr = memory, .db_addr = memory + PAGE },
    };

    REFUSED_IF_CUT_AT(driver.flags);
    REFUSED_WITH_BAD_MEMORY();
    REFUSED(EINVAL, bad.core.max_wr = limits().max_srq_wr + 1);
    REFUSED(EINVAL, bad.core.max_wr = UINT32_MAX);
    REFUSED(EINVAL, bad.core.max_sge = limits().max_srq_sge + 1);
    REFUSED(EINVAL, bad.core.max_sge = UINT32_MAX);
    REFUSED(EINVAL, bad.driver.uidx = 1 << 24);
    REFUSED(EINVAL, bad.driver.reserved0 = 1);
    REFUSED(EINVAL, bad.driver.reserved1 = 1);
    REFUSED(EOPNOTSUPP, bad.driver.flags = MLX5_SRQ_FLAG_SIGNATURE);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();
}

CASE(bad_srq_attributes)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_MODIFY_SRQ;
    struct ibv_srq_init_attr init = { .attr = { 3, 1, 0 } };
    struct ibv_srq *srq = ibv_create_srq(pd, &init);
    struct {
        struct ib_uverbs_modify_srq core;
        uint64_t unknown;
    } good = { .core.attr_mask = IBV_SRQ_LIMIT, .core.srq_limit = 1 };

    CHECK(srq);
    good.core.srq_handle = srq->handle;
    /* Cut to the card's 16 bits, this would be the good limit. */
    REFUSED(EINVAL, bad.core.srq_limit += 1 << 16);
    REFUSED(EINVAL, bad.core.attr_mask |= IBV_SRQ_MAX_WR);
    REFUSED(EINVAL, bad.core.attr_mask |= TOP_BIT);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    ACCEPTED();
}

/* For a request to register or re-register, which covers two pages. */
#define REFUSED_WITH_BAD_RANGE()                                            \
    do {                                                                    \
        REFUSED(EINVAL, bad.core.length = 0);                               \
        REFUSED(EINVAL, bad.core.length = UINT64_MAX);                      \
        REFUSED(EINVAL, bad.core.hca_va = LAST_PAGE);                       \
        REFUSED(EINVAL, bad.core.hca_va++);                                 \
        REFUSED(EINVAL, bad.core.start = 0, bad.core.length = UINT64_MAX);  \
        REFUSED(EINVAL, bad.core.access_flags |= TOP_BIT);                  \
        REFUSED(EOPNOTSUPP, bad.unknown = 1);                               \
    } while (0)

CASE(bad_mr)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_REG_MR;
    uintptr_t memory = (uintptr_t)buffer_new(2 * PAGE);
    struct {
        struct ib_uverbs_reg_mr core;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER,
        .core.start = memory,
        .core.hca_va = memory,
        .core.length = 2 * PAGE,
        .core.pd_handle = pd->handle,
        .core.access_flags = IBV_ACCESS_LOCAL_WRITE,
    };

    REFUSED_WITH_BAD_RANGE();
    REFUSED(EINVAL, bad.core.start = LAST_PAGE);
    REFUSED(EFAULT, bad.core.start = KERNEL_ADDRESS);
    REFUSED(EFAULT, bad.core.start = read_only_page());
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();

    good.core.access_flags |= IBV_ACCESS_ON_DEMAND;
    REFUSED_WITH_BAD_RANGE();
    REFUSED(EOVERFLOW, bad.core.start = LAST_PAGE);
    REFUSED(ENOMEM, bad.core.length = INT64_MAX);
    REFUSED(EINVAL, bad.core.access_flags |= IBV_ACCESS_HUGETLB,
            bad.core.hca_va += PAGE);
    ACCEPTED();
}

CASE(bad_reregistration)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_REREG_MR;
    struct ibv_mr *mr = region_new(2 * PAGE, ALL_ACCESS);
    struct {
        struct ib_uverbs_rereg_mr core;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER,
        .core.mr_handle = mr->handle,
        .core.flags = IBV_REREG_MR_CHANGE_TRANSLATION |
                      IBV_REREG_MR_CHANGE_ACCESS,
        .core.start = (uintptr_t)mr->addr,
        .core.hca_va = (uintptr_t)mr->addr,
        .core.length = mr->length,
        .core.access_flags = ALL_ACCESS,
    };

    REFUSED_WITH_BAD_RANGE();
    REFUSED(EFAULT, bad.core.start = read_only_page());
    REFUSED(EOPNOTSUPP, bad.core.flags |= TOP_BIT);

    good.core.access_flags |= IBV_ACCESS_ON_DEMAND;
    REFUSED_WITH_BAD_RANGE();
    CHECK_EQ(try_write(slice(mr, PAGE, 8), mr->addr + PAGE), IBV_WC_SUCCESS);
    ACCEPTED();
}

CASE(bad_window)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_ALLOC_MW;
    struct {
        struct ib_uverbs_alloc_mw core;
        struct mlx5_ib_alloc_mw driver;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER,
        .core.pd_handle = pd->handle,
        .core.mw_type = IBV_MW_TYPE_1,
        .driver.num_klms = UINT8_MAX,
    };

    REFUSED(EINVAL, bad.core.mw_type = 0);
    REFUSED(EINVAL, bad.driver.reserved1 = 1);
    REFUSED(EINVAL, bad.driver.reserved2 = 1);
    REFUSED(EOPNOTSUPP, bad.driver.comp_mask = 1);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    ACCEPTED();
}

CASE(bad_address)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_CREATE_AH;
    struct ibv_ah_attr address = own_address();
    struct {
        struct ib_uverbs_create_ah core;
        uint64_t unknown;
    } good = {
        .core.response = ANSWER,
        .core.pd_handle = pd->handle,
        .core.attr = { .grh.sgid_index = address.grh.sgid_index,
                       .is_global = 1, .port_num = PORT },
    };

    memcpy(good.core.attr.grh.dgid, &address.grh.dgid,
           sizeof(address.grh.dgid));
    REFUSED(EINVAL, bad.core.attr.is_global = 0);
    REFUSED(EINVAL, bad.core.attr.grh.sgid_index = UINT8_MAX);
    REFUSED(EOPNOTSUPP, bad.unknown = 1);
    REFUSED(EFAULT, bad.core.response = read_only_page());
    ACCEPTED();
}

static int advise(struct ibv_pd *domain, int advice, struct ibv_sge sge)
{
    return ibv_advise_mr(domain, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

CASE(bad_advice)
{
    enum { READ = IBV_ADVISE_MR_ADVICE_PREFETCH };
    struct ibv_mr *mr = paged_region_new(buffer_new(PAGE), PAGE, 0, false);
    struct ibv_mr *all = paged_region_new(NULL, 0, 0, true);
    struct ibv_sge good = slice(mr, 0, PAGE);

    CHECK_EQ(advise(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT + 1, good),
             EOPNOTSUPP);
    CHECK_EQ(advise(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, good), EPERM);
    CHECK_EQ(advise(ibv_alloc_pd(open_device()), READ, good), EPERM);
    CHECK_EQ(advise(pd, READ, slice(region_new(PAGE, 0), 0, 1)), ENOENT);
    CHECK_EQ(advise(pd, READ, slice(mr, -1, 2)), EFAULT);
    CHECK_EQ(advise(pd, READ, slice(mr, 1, PAGE)), EFAULT);
    CHECK_EQ(advise(pd, READ, slice(mr, 1, UINT32_MAX)), EFAULT);
    CHECK_EQ(advise(pd, READ, slice(all, KERNEL_ADDRESS, 1)), EFAULT);
    CHECK_EQ(advise(pd, READ, slice(all, LAST_PAGE, 2 * PAGE)), EFAULT);
    CHECK_EQ(advise(pd, READ, good), 0);
}

/* The driver's own posting and polling assume rings in kernel memory. */
CASE(data_path_of_the_kernel)
{
    static const int opcodes[] = {
        IB_USER_VERBS_CMD_POST_SEND, IB_USER_VERBS_CMD_POST_RECV,
        IB_USER_VERBS_CMD_POST_SRQ_RECV, IB_USER_VERBS_CMD_POLL_CQ,
        IB_USER_VERBS_CMD_REQ_NOTIFY_CQ,
    };
    struct ib_uverbs_post_send longest = { .response = ANSWER };

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        CHECK_EQ(raw_command(context->cmd_fd, opcodes[i], &longest,
                             sizeof(longest)), EOPNOTSUPP);
    }
}

/* Among those tried are the kernel's, the other context's and free ones. */
CASE(uar_of_somebody_else)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_CREATE_QP;
    Uar theirs = uar_new(open_device()), mine = uar_new(context);
    QpRequest good = qp_request(mine), qp = good;
    CqRequest cq = cq_request(mine);
    int accepted = 0;

    CHECK(theirs.index < UARS_TO_TRY && mine.index < UARS_TO_TRY);
    for (uint32_t index = 0; index < UARS_TO_TRY; index++) {
        int error;

        cq.driver.uar_page_index = qp.driver.bfreg_index = index;
        error = raw_command(fd, IB_USER_VERBS_CMD_CREATE_CQ, &cq, sizeof(cq));
        CHECK(error == EINVAL || (!error && index != theirs.index));
        CHECK_EQ(raw_command(fd, opcode, &qp, sizeof(qp)), error);
        accepted += !error;
    }
    /* The library has taken one too. */
    CHECK_EQ(accepted, 2);

    /* Cut to the card's 24 bits, this would be the good index. */
    REFUSED(EINVAL, bad.driver.bfreg_index += 1 << 24);
    ACCEPTED();
}

CASE(uar_that_was_freed)
{
    int fd = context->cmd_fd, opcode = IB_USER_VERBS_CMD_CREATE_CQ;
    struct ibv_context *other = open_device();
    Uar uar = uar_new(context);
    CqRequest good = cq_request(uar);

    ACCEPTED();
    CHECK_EQ(raw_uar_free(uar), 0);
    REFUSED(EINVAL);

    /* The CQ still names it, so nobody else may get it. */
    for (int i = 0; i < UARS_TO_TRY; i++) {
        CHECK(uar_new(other).index != uar.index);
    }
    CHECK_EQ(raw_uar_alloc(context, MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC + 1, &uar),
             EOPNOTSUPP);
}

static int try_map(struct ibv_context *owner, off_t offset, size_t size,
                   int rights, int flags)
{
    void *at = mmap(NULL, size, rights, flags, owner->cmd_fd, offset);

    return at == MAP_FAILED ? errno : munmap(at, size);
}

CASE(bad_uar_mapping)
{
    Uar uar = uar_new(context);
    off_t at = uar.offset;

    CHECK_EQ(try_map(context, at, 2 * PAGE, PROT_WRITE, MAP_SHARED), EINVAL);
    CHECK_EQ(try_map(context, at, PAGE, PROT_WRITE, MAP_PRIVATE), EINVAL);
    CHECK_EQ(try_map(context, at + PAGE, PAGE, PROT_WRITE, MAP_SHARED), EINVAL);
    /* Cut to 32 bits, this would be the good page offset. */
    CHECK_EQ(try_map(context, at + ((off_t)PAGE << 32), PAGE, PROT_WRITE,
                     MAP_SHARED), EINVAL);
    CHECK_EQ(try_map(open_device(), at, PAGE, PROT_WRITE, MAP_SHARED), EINVAL);
    CHECK_EQ(try_map(context, MMAP_OFFSET(MLX5_IB_MMAP_NC_PAGE, uar.index),
                     PAGE, PROT_READ, MAP_SHARED), EOPNOTSUPP);
    CHECK_EQ(try_map(context, at, PAGE, PROT_WRITE, MAP_SHARED), 0);
    CHECK_EQ(raw_uar_free(uar), 0);
    CHECK_EQ(try_map(context, at, PAGE, PROT_WRITE, MAP_SHARED), EINVAL);
}

CASE(bad_clock_mapping)
{
    const off_t pages[] = {
        MMAP_OFFSET(MLX5_IB_MMAP_CORE_CLOCK, 0),
        MMAP_OFFSET(MLX5_IB_MMAP_CLOCK_INFO, MLX5_IB_CLOCK_INFO_V1),
    };

    for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
        off_t at = pages[i];
        void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, context->cmd_fd,
                          at);

        CHECK(page != MAP_FAILED);
        CHECK(mprotect(page, PAGE, PROT_WRITE) && errno == EACCES);
        CHECK_EQ(try_map(context, at, PAGE, PROT_WRITE, MAP_SHARED), EPERM);
        CHECK_EQ(try_map(context, at, PAGE, PROT_READ, MAP_PRIVATE), EINVAL);
        CHECK_EQ(try_map(context, at, 2 * PAGE, PROT_READ, MAP_SHARED), EINVAL);
        CHECK_EQ(try_map(context, at + PAGE, PAGE, PROT_READ, MAP_SHARED),
                 EOPNOTSUPP);
    }
}
