// SPDX-License-Identifier: GPL-2.0-or-later
/* Queue pairs, buffers and requests for the test programs. */
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "rig.h"

#define DEPTH 16
#define READS 4
/* Close to the 24-bit wrap, so that most cases cross it. */
#define FIRST_PSN 0xfffffd

struct ibv_context *context;
struct ibv_pd *pd;

void fail(const char *file, int line, const char *format, ...)
{
    int error = errno;
    va_list args;

    fprintf(stderr, "%s:%d: ", file, line);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fprintf(stderr, " (errno: %s)\n", strerror(error));
    exit(1);
}

void check_equal(const char *file, int line, const char *what,
                 long long actual, long long expected)
{
    if (actual != expected) {
        fail(file, line, "%s is %lld, not %lld", what, actual, expected);
    }
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    if (!value) {
        fail(__FILE__, __LINE__, "%s is not set", name);
    }
    return value;
}

struct ibv_context *open_device(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct ibv_context *opened = NULL;

    CHECK(list);
    for (int i = 0; list[i] && !opened; i++) {
        if (!strcmp(ibv_get_device_name(list[i]), setting("VCX_DEV"))) {
            opened = ibv_open_device(list[i]);
        }
    }
    CHECK(opened);
    ibv_free_device_list(list);
    return opened;
}

struct ibv_ah_attr own_address(void)
{
    struct ibv_ah_attr address = {
        .is_global = 1,
        .port_num = PORT,
        .grh = { .sgid_index = atoi(setting("VCX_GID")), .hop_limit = 64 },
    };
    struct ibv_port_attr port;

    CHECK(!ibv_query_port(context, PORT, &port));
    address.dlid = port.lid;
    CHECK(!ibv_query_gid(context, PORT, address.grh.sgid_index,
                         &address.grh.dgid));
    return address;
}

static struct ibv_qp *qp_new(enum ibv_qp_type type, struct ibv_srq *srq)
{
    struct ibv_cq *cq = ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {
        .qp_type = type,
        .send_cq = cq,
        .recv_cq = cq,
        .srq = srq,
        .cap = { DEPTH, DEPTH, MAX_SGE, MAX_SGE, MAX_INLINE },
    };
    struct ibv_qp *qp;

    CHECK(cq);
    qp = ibv_create_qp(pd, &attr);
    CHECK(qp);
    return qp;
}

int qp_try_connect(struct ibv_qp *qp, struct ibv_qp *peer,
                   struct ibv_ah_attr address, LinkOptions options)
{
    enum { PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                  IBV_QP_RQ_PSN };
    enum { RESPONDS = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER };
    enum { REQUESTS = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                      IBV_QP_MAX_QP_RD_ATOMIC };
    static const int masks[][IBV_QPS_RTS + 1] = {
        [IBV_QPT_RC] = {
            [IBV_QPS_INIT] = IBV_QP_ACCESS_FLAGS,
            [IBV_QPS_RTR] = PATH | RESPONDS,
            [IBV_QPS_RTS] = REQUESTS,
        },
        [IBV_QPT_XRC_SEND] = {
            [IBV_QPS_INIT] = IBV_QP_ACCESS_FLAGS,
            [IBV_QPS_RTR] = PATH,
            [IBV_QPS_RTS] = REQUESTS,
        },
        [IBV_QPT_XRC_RECV] = {
            [IBV_QPS_INIT] = IBV_QP_ACCESS_FLAGS,
            [IBV_QPS_RTR] = PATH | RESPONDS,
            [IBV_QPS_RTS] = IBV_QP_TIMEOUT,
        },
        [IBV_QPT_UC] = {
            [IBV_QPS_INIT] = IBV_QP_ACCESS_FLAGS,
            [IBV_QPS_RTR] = PATH,
        },
        [IBV_QPT_UD] = { [IBV_QPS_INIT] = IBV_QP_QKEY },
    };
    static const int common[IBV_QPS_RTS + 1] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN,
    };
    struct ibv_qp_attr attr = {
        .port_num = PORT,
        .qkey = QKEY,
        .qp_access_flags = ALL_ACCESS & ~options.denied,
        .ah_attr = address,
        .path_mtu = options.mtu ?: IBV_MTU_1024,
        .dest_qp_num = peer->qp_num,
        .rq_psn = FIRST_PSN,
        .sq_psn = FIRST_PSN,
        .max_dest_rd_atomic = options.reads ?: READS,
        .max_rd_atomic = options.reads ?: READS,
        .min_rnr_timer = 14,
        .timeout = options.timeout ?: 18,
        .retry_cnt = 7,
        .rnr_retry = options.no_rnr_retry ? 0 : RNR_FOR_EVER,
    };
    int error = 0;

    for (int state = IBV_QPS_INIT; !error && state <= IBV_QPS_RTS; state++) {
        attr.qp_state = state;
        error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | common[state] |
                              masks[qp->qp_type][state]);
    }
    return error;
}

Link link_connect(struct ibv_qp *requester, struct ibv_qp *responder,
                  LinkOptions options)
{
    CHECK_EQ(qp_try_connect(requester, responder, own_address(), options), 0);
    CHECK_EQ(qp_try_connect(responder, requester, own_address(), options), 0);
    return (Link) { requester, responder };
}

Link link_open(LinkOptions options)
{
    enum ibv_qp_type type = options.type ?: IBV_QPT_RC;

    return link_connect(qp_new(type, NULL), qp_new(type, options.srq), options);
}

static void qp_free(struct ibv_qp *qp)
{
    struct ibv_cq *cq = qp->send_cq;
    struct ibv_wc surplus;

    CHECK_EQ(ibv_poll_cq(cq, 1, &surplus), 0);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    CHECK_EQ(ibv_destroy_cq(cq), 0);
}

/* Also checks that no completion is left over. */
void link_close(Link link)
{
    qp_free(link.requester);
    qp_free(link.responder);
}

enum ibv_qp_state qp_state(struct ibv_qp *qp)
{
    struct ibv_qp_init_attr init_attr;
    struct ibv_qp_attr attr;

    CHECK_EQ(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init_attr), 0);
    return attr.qp_state;
}

void checkpoint(const char *label)
{
    if (getenv("VERBS_TEST_STEP")) {
        printf("at %s\n", label);
        fflush(stdout);
        CHECK_EQ(getchar(), '\n');
    }
}

uint8_t *buffer_new(size_t size)
{
    static atomic_uint buffers;
    uint64_t state = ++buffers;
    uint64_t *words = mmap(NULL, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(words != MAP_FAILED);
    /* Small pages make for long translation tables. */
    madvise(words, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i * sizeof(*words) < size; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        words[i] = state ^ state >> 32;
    }
    return (uint8_t *)words;
}

struct ibv_mr *region_new(size_t size, int access)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, buffer_new(size), size, access);

    CHECK(mr);
    return mr;
}

uint8_t *snapshot(const struct ibv_mr *mr)
{
    uint8_t *copy = malloc(mr->length);

    CHECK(copy);
    return memcpy(copy, mr->addr, mr->length);
}

/* On these devices an MR's lkey is also its rkey. */
struct ibv_sge slice(const struct ibv_mr *mr, size_t offset, size_t length)
{
    return (struct ibv_sge) { (uintptr_t)mr->addr + offset, length, mr->lkey };
}

struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *local,
                           int count, const struct ibv_sge *remote)
{
    struct ibv_send_wr wr = {
        .opcode = opcode,
        .send_flags = IBV_SEND_SIGNALED,
        .sg_list = local,
        .num_sge = count,
    };

    if (remote) {
        wr.wr.rdma.remote_addr = remote->addr;
        wr.wr.rdma.rkey = remote->lkey;
    }
    return wr;
}

void post_send(struct ibv_qp *qp, struct ibv_send_wr wr)
{
    struct ibv_send_wr *bad;

    CHECK_EQ(ibv_post_send(qp, &wr, &bad), 0);
}

void post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge *list, int count)
{
    struct ibv_recv_wr *bad, wr = {
        .wr_id = id, .sg_list = list, .num_sge = count,
    };

    CHECK_EQ(ibv_post_recv(qp, &wr, &bad), 0);
}

void post_srq_recv(struct ibv_srq *srq, uint64_t id, struct ibv_sge *list,
                   int count)
{
    struct ibv_recv_wr *bad, wr = {
        .wr_id = id, .sg_list = list, .num_sge = count,
    };

    CHECK_EQ(ibv_post_srq_recv(srq, &wr, &bad), 0);
}

static int await_completion(struct ibv_qp *qp, struct ibv_wc *wc)
{
    time_t deadline = time(NULL) + DEADLINE_SECONDS;
    int polled;

    do {
        polled = ibv_poll_cq(qp->send_cq, 1, wc);
    } while (!polled && time(NULL) < deadline);
    return polled;
}

enum ibv_wc_status next_status(struct ibv_qp *qp)
{
    struct ibv_wc wc;

    CHECK_EQ(await_completion(qp, &wc), 1);
    return wc.status;
}

/* The data goes inline if it can, so that no other key is involved. */
enum ibv_wc_status try_write(struct ibv_sge remote, const void *lands)
{
    uint8_t *data = buffer_new(remote.length);
    struct ibv_sge from = { (uintptr_t)data, remote.length, 0 };
    struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &from, 1, &remote);
    Link link = link_open((LinkOptions) {});
    struct ibv_mr *source = NULL;
    enum ibv_wc_status status;

    if (remote.length <= MAX_INLINE) {
        wr.send_flags |= IBV_SEND_INLINE;
    } else {
        source = ibv_reg_mr(pd, data, remote.length, 0);
        CHECK(source);
        from.lkey = source->lkey;
    }

    post_send(link.requester, wr);
    status = next_status(link.requester);
    CHECK(!lands || !memcmp(lands, data, remote.length) == !status);
    link_close(link);
    CHECK(!source || !ibv_dereg_mr(source));
    munmap(data, remote.length);
    return status;
}

bool event_is_pending(int milliseconds)
{
    struct pollfd events = { .fd = context->async_fd, .events = POLLIN };

    return poll(&events, 1, milliseconds) == 1;
}

void expect_event(const void *object, enum ibv_event_type type)
{
    struct ibv_async_event event;

    CHECK(event_is_pending(DEADLINE_SECONDS * 1000));
    CHECK(!ibv_get_async_event(context, &event));
    CHECK_EQ(event.event_type, type);
    CHECK(event.element.qp == object);
    ibv_ack_async_event(&event);
}

struct ibv_wc expect(const char *file, int line, struct ibv_qp *qp,
                     enum ibv_wc_status status)
{
    struct ibv_wc wc;
    int polled = await_completion(qp, &wc);

    if (polled != 1 || wc.status != status) {
        fail(file, line, "expected '%s', got '%s'", ibv_wc_status_str(status),
             polled == 1 ? ibv_wc_status_str(wc.status) : "no completion");
    }
    check_equal(file, line, "the completion's QP", wc.qp_num, qp->qp_num);
    return wc;
}
