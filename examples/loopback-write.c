// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Register two buffers, RDMA-write one into the other between two RC queue
 * pairs of the same port, and check the data.  A small target to try faults on:
 *
 *   vcx run --mkey-cache cold --fault cmd=CREATE_MKEY -- loopback-write
 *
 * VCX_DEV and VCX_GID choose the device and the GID index; the defaults are
 * the first of each.  Build with: cc loopback-write.c -libverbs
 */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define PORT 1
#define DEFAULT_SIZE (128 * 1024)
#define MAX_SIZE (1024 * 1024 * 1024)
#define TIMEOUT_SECONDS 30

struct loopback {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_qp *writer, *target;
    unsigned char *source, *sink;
    size_t size;
};

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "loopback-write: %s: %s\n", what, why);
    exit(1);
}

/* For the verbs that return an object and set errno. */
static void *need(const char *verb, void *object)
{
    if (!object) {
        fail(verb, strerror(errno));
    }
    return object;
}

/* For the verbs that return an error number, or -1 and set errno. */
static void check(const char *verb, int error)
{
    if (error) {
        fail(verb, strerror(error < 0 ? errno : error));
    }
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **list = need("ibv_get_device_list",
                                    ibv_get_device_list(NULL));
    struct ibv_device **device = list;
    struct ibv_context *context;

    while (*device && name && strcmp(ibv_get_device_name(*device), name)) {
        device++;
    }
    if (!*device) {
        fail(name ? name : "ibv_get_device_list", strerror(ENODEV));
    }
    context = need("ibv_open_device", ibv_open_device(*device));
    ibv_free_device_list(list);
    return context;
}

static struct ibv_qp *create_qp(struct loopback *loop)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC,
        .send_cq = loop->cq,
        .recv_cq = loop->cq,
        .cap = { .max_send_wr = 1, .max_send_sge = 1 },
        .sq_sig_all = 1,
    };

    return need("ibv_create_qp", ibv_create_qp(loop->pd, &attr));
}

/* The peer's address is the port's own. */
static void connect_qp(struct ibv_qp *qp, struct ibv_qp *peer, int gid_index)
{
    struct ibv_qp_attr attr = {
        .port_num = PORT,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp_num,
        .ah_attr = {
            .is_global = 1,
            .port_num = PORT,
            .grh = { .sgid_index = gid_index, .hop_limit = 1 },
        },
        .timeout = 18,
        .retry_cnt = 7,
    };
    struct ibv_port_attr port;

    /* InfiniBand delivers by the LID, and RoCE by the GID. */
    check("ibv_query_port", ibv_query_port(qp->context, PORT, &port));
    attr.ah_attr.dlid = port.lid;
    check("ibv_query_gid", ibv_query_gid(qp->context, PORT, gid_index,
                                         &attr.ah_attr.grh.dgid));

    attr.qp_state = IBV_QPS_INIT;
    check("ibv_modify_qp to INIT",
          ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                        IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    check("ibv_modify_qp to RTR",
          ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                        IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    attr.qp_state = IBV_QPS_RTS;
    check("ibv_modify_qp to RTS",
          ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN |
                        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC));
}

static unsigned char *new_buffer(size_t size)
{
    void *buffer;

    check("posix_memalign", posix_memalign(&buffer, getpagesize(), size));
    return memset(buffer, 0, size);
}

static void open_loopback(struct loopback *loop)
{
    const char *gid = getenv("VCX_GID");
    int gid_index = gid ? atoi(gid) : 0;

    loop->source = new_buffer(loop->size);
    loop->sink = new_buffer(loop->size);
    loop->context = open_device(getenv("VCX_DEV"));
    loop->pd = need("ibv_alloc_pd", ibv_alloc_pd(loop->context));
    loop->cq = need("ibv_create_cq",
                    ibv_create_cq(loop->context, 1, NULL, NULL, 0));
    loop->writer = create_qp(loop);
    loop->target = create_qp(loop);
    connect_qp(loop->writer, loop->target, gid_index);
    connect_qp(loop->target, loop->writer, gid_index);
}

static void close_loopback(struct loopback *loop)
{
    check("ibv_destroy_qp", ibv_destroy_qp(loop->writer));
    check("ibv_destroy_qp", ibv_destroy_qp(loop->target));
    check("ibv_destroy_cq", ibv_destroy_cq(loop->cq));
    check("ibv_dealloc_pd", ibv_dealloc_pd(loop->pd));
    check("ibv_close_device", ibv_close_device(loop->context));
    free(loop->source);
    free(loop->sink);
}

static void rdma_write(struct loopback *loop, struct ibv_mr *to,
                       struct ibv_mr *from)
{
    struct ibv_sge sge = { (uintptr_t)from->addr, from->length, from->lkey };
    struct ibv_send_wr *bad, wr = {
        .opcode = IBV_WR_RDMA_WRITE,
        .sg_list = &sge,
        .num_sge = 1,
        .wr.rdma = { (uintptr_t)to->addr, to->rkey },
    };
    time_t deadline = time(NULL) + TIMEOUT_SECONDS;
    struct ibv_wc wc;
    int polled;

    check("ibv_post_send", ibv_post_send(loop->writer, &wr, &bad));
    do {
        polled = ibv_poll_cq(loop->cq, 1, &wc);
    } while (!polled && time(NULL) < deadline);

    if (polled != 1) {
        fail("ibv_poll_cq", strerror(polled ? EIO : ETIMEDOUT));
    }
    if (wc.status != IBV_WC_SUCCESS) {
        fail("RDMA write", ibv_wc_status_str(wc.status));
    }
}

static void run_round(struct loopback *loop, long round, bool hold)
{
    unsigned char *source = loop->source, *sink = loop->sink;
    size_t size = loop->size;
    struct ibv_mr *from, *to;

    /* 251 is prime, so no page looks like its neighbour or its last round. */
    for (size_t i = 0; i < size; i++) {
        source[i] = (i + round) % 251;
    }

    from = need("ibv_reg_mr", ibv_reg_mr(loop->pd, source, size, 0));
    to = need("ibv_reg_mr",
              ibv_reg_mr(loop->pd, sink, size,
                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));

    rdma_write(loop, to, from);
    if (memcmp(sink, source, size)) {
        fail("RDMA write", "the data differs");
    }

    if (hold) {
        printf("holding keys %#x and %#x until standard input closes\n",
               from->lkey, to->lkey);
        fflush(stdout);
        while (getchar() != EOF) {
            continue;
        }
    }

    check("ibv_dereg_mr", ibv_dereg_mr(to));
    check("ibv_dereg_mr", ibv_dereg_mr(from));
}

static void usage(void)
{
    fputs("usage: loopback-write [-n COUNT] [-s BYTES] [-w]\n"
          "  -n COUNT  register, write and deregister COUNT times\n"
          "  -s BYTES  the size of each buffer, up to 1 GiB (128 KiB)\n"
          "  -w        hold the last MRs until standard input closes\n",
          stderr);
    exit(2);
}

static long parse_number(const char *text, long max)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (*end || number < 1 || number > max) {
        usage();
    }
    return number;
}

int main(int argc, char **argv)
{
    struct loopback loop = { .size = DEFAULT_SIZE };
    bool hold = false;
    long count = 1;
    int option;

    while ((option = getopt(argc, argv, "n:s:w")) != -1) {
        if (option == 'n') {
            count = parse_number(optarg, INT_MAX);
        } else if (option == 's') {
            loop.size = parse_number(optarg, MAX_SIZE);
        } else if (option == 'w') {
            hold = true;
        } else {
            usage();
        }
    }
    if (optind != argc) {
        usage();
    }

    open_loopback(&loop);
    for (long round = 1; round <= count; round++) {
        run_round(&loop, round, hold && round == count);
    }
    close_loopback(&loop);

    printf("wrote and verified %ld x %zu bytes\n", count, loop.size);
    return 0;
}
