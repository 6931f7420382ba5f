// SPDX-License-Identifier: GPL-2.0-or-later
/* Two processes, a socket between them, and an RC QP in each.  See pair.h. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pair.h"

#define PORT 1
#define TCP_PORT 18600
#define DEFAULT_SIZE 64
#define MAX_SIZE (64 << 20)
#define QUEUE_DEPTH (4 * ROUNDS)
#define READS_IN_FLIGHT 4
#define CONNECT_SECONDS 60
#define NAP_MICROSECONDS 500
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
/* A prime, so that no page looks like its neighbour. */
#define PERIOD 251

static int peer_socket;
static uint8_t *pattern;
static uint64_t wrong_messages;

static void fail(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, why);
    exit(1);
}

void *need(const char *verb, void *object)
{
    if (!object) {
        fail(verb, strerror(errno));
    }
    return object;
}

void check(const char *verb, int error)
{
    if (error) {
        fail(verb, strerror(error < 0 ? errno : error));
    }
}

/* The socket.  If the other end has gone, it has said why. */

uint64_t swap(uint64_t mine)
{
    uint64_t theirs;

    if (send(peer_socket, &mine, sizeof(mine), MSG_NOSIGNAL) != sizeof(mine) ||
        recv(peer_socket, &theirs, sizeof(theirs), MSG_WAITALL) !=
        sizeof(theirs)) {
        exit(1);
    }
    return theirs;
}

void meet(void)
{
    swap(0);
}

void check_peer(void)
{
    struct pollfd peer = { .fd = peer_socket, .events = POLLRDHUP };

    if (poll(&peer, 1, 0) > 0) {
        exit(1);
    }
}

static int new_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

    check("socket", fd < 0 ? errno : 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    return fd;
}

static int accept_client(struct sockaddr_in *address)
{
    int listener = new_socket(), fd;

    check("bind", bind(listener, (void *)address, sizeof(*address)));
    check("listen", listen(listener, 1));
    fd = accept(listener, NULL, NULL);
    check("accept", fd < 0 ? errno : close(listener));
    return fd;
}

static int reach_server(struct sockaddr_in *address)
{
    time_t deadline = time(NULL) + CONNECT_SECONDS;

    for (;;) {
        int fd = new_socket();

        if (!connect(fd, (void *)address, sizeof(*address))) {
            return fd;
        }
        check("connect", time(NULL) > deadline ? errno : close(fd));
        usleep(20 * NAP_MICROSECONDS);
    }
}

/* These two return whether this process is the server. */
static bool join_nodes(const char *peers, int node)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(TCP_PORT),
    };

    if (node > 1) {
        exit(0);
    }
    if (!inet_aton(peers, &address.sin_addr)) {
        fail("VCX_PEERS", "it does not begin with an address");
    }
    peer_socket = node ? reach_server(&address) : accept_client(&address);
    return !node;
}

static bool split(void)
{
    int sockets[2];
    pid_t child;

    check("socketpair", socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    child = fork();
    check("fork", child < 0 ? errno : 0);
    peer_socket = sockets[!child];
    close(sockets[!!child]);
    return !child;
}

/* The verbs. */

static int number_from(const char *variable)
{
    return getenv(variable) ? atoi(getenv(variable)) : 0;
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **device = need("ibv_get_device_list",
                                      ibv_get_device_list(NULL));

    while (*device && name && strcmp(ibv_get_device_name(*device), name)) {
        device++;
    }
    if (!*device) {
        fail(name ? name : "ibv_get_device_list", strerror(ENODEV));
    }
    return need("ibv_open_device", ibv_open_device(*device));
}

static void open_end(struct end *end)
{
    struct ibv_context *context = open_device(getenv("VCX_DEV"));
    struct ibv_cq *cq = need("ibv_create_cq",
                             ibv_create_cq(context, 2 * QUEUE_DEPTH, NULL,
                                           NULL, 0));

    check("ibv_query_port", ibv_query_port(context, PORT, &end->port));
    end->pd = need("ibv_alloc_pd", ibv_alloc_pd(context));
    end->init = (struct ibv_qp_init_attr_ex) {
        .qp_type = IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = QUEUE_DEPTH, .max_send_sge = 1,
                 .max_recv_wr = QUEUE_DEPTH, .max_recv_sge = 1 },
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = end->pd,
    };
    end->attr = (struct ibv_qp_attr) {
        .port_num = PORT,
        .qp_access_flags = REMOTE_ACCESS,
        .path_mtu = end->port.active_mtu,
        .max_rd_atomic = READS_IN_FLIGHT,
        .max_dest_rd_atomic = READS_IN_FLIGHT,
        .ah_attr = {
            .is_global = 1,
            .port_num = PORT,
            .grh = { .sgid_index = number_from("VCX_GID"), .hop_limit = 1 },
        },
        .min_rnr_timer = 16,
        .timeout = 18,
        .retry_cnt = 7,
        .rnr_retry = 7,
    };
}

static void move_qp(struct end *end, enum ibv_qp_state state, int mask)
{
    end->attr.qp_state = state;
    check("ibv_modify_qp",
          ibv_modify_qp(end->qp, &end->attr, IBV_QP_STATE | mask));
}

void connect_qp(struct end *end)
{
    struct ibv_global_route *route = &end->attr.ah_attr.grh;
    union ibv_gid gid;

    if (!end->qp) {
        end->qp = need("ibv_create_qp_ex",
                       ibv_create_qp_ex(end->pd->context, &end->init));
    }
    check("ibv_query_gid",
          ibv_query_gid(end->pd->context, PORT, route->sgid_index, &gid));
    route->dgid.global.subnet_prefix = swap(gid.global.subnet_prefix);
    route->dgid.global.interface_id = swap(gid.global.interface_id);
    end->attr.ah_attr.dlid = swap(end->port.lid);
    end->attr.dest_qp_num = swap(end->qp->qp_num);

    move_qp(end, IBV_QPS_INIT,
            IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move_qp(end, IBV_QPS_RTR,
            IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move_qp(end, IBV_QPS_RTS,
            IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
            IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
    meet();
}

struct ibv_mr *new_buffer(struct end *end, int more_access)
{
    int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS;
    void *buffer = need("calloc", calloc(1, end->size));

    return need("ibv_reg_mr",
                ibv_reg_mr(end->pd, buffer, end->size, access | more_access));
}

void swap_buffers(struct end *end, struct ibv_mr *mine)
{
    end->remote_addr = swap((uintptr_t)mine->addr);
    end->rkey = swap(mine->rkey);
}

static struct ibv_sge whole(struct ibv_mr *mr)
{
    return mr ? (struct ibv_sge) { (uintptr_t)mr->addr, mr->length, mr->lkey }
              : (struct ibv_sge) { 0 };
}

void post_send(struct end *end, enum ibv_wr_opcode opcode, struct ibv_mr *mr,
               unsigned flags)
{
    struct ibv_sge sge = whole(mr);
    struct ibv_send_wr *bad, wr = {
        .opcode = opcode,
        .send_flags = IBV_SEND_SIGNALED | flags,
        .sg_list = &sge,
        .num_sge = mr ? 1 : 0,
        .wr.rdma = { end->remote_addr, end->rkey },
    };

    check("ibv_post_send", ibv_post_send(end->qp, &wr, &bad));
}

void post_receive(struct end *end, struct ibv_mr *mr)
{
    struct ibv_sge sge = whole(mr);
    struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = mr ? 1 : 0 };

    check("ibv_post_recv", ibv_post_recv(end->qp, &wr, &bad));
}

struct ibv_wc await_completion(struct end *end)
{
    struct ibv_wc wc;
    int polled;

    while (!(polled = ibv_poll_cq(end->qp->send_cq, 1, &wc))) {
        check_peer();
        usleep(NAP_MICROSECONDS);
    }
    check("ibv_poll_cq", polled < 0 ? EIO : 0);
    if (wc.status != IBV_WC_SUCCESS) {
        fail("a completion", ibv_wc_status_str(wc.status));
    }
    return wc;
}

/* The data. */

uint8_t data_byte(int round, size_t offset)
{
    return 1 + (round + offset) % PERIOD;
}

static void make_pattern(size_t size)
{
    pattern = need("malloc", malloc(size + ROUNDS));
    for (size_t i = 0; i < size + ROUNDS; i++) {
        pattern[i] = data_byte(0, i);
    }
}

void fill(struct ibv_mr *mr, int round)
{
    memcpy(mr->addr, pattern + round, mr->length);
}

void verify(struct ibv_mr *mr, int round)
{
    wrong_messages += !!memcmp(mr->addr, pattern + round, mr->length);
}

static size_t parse_size(int argc, char **argv)
{
    char *unit = "";
    size_t size = argc > 1 ? strtoul(argv[1], &unit, 10) : DEFAULT_SIZE;
    int shift = !strcasecmp(unit, "K") ? 10 : !strcasecmp(unit, "M") ? 20 : 0;

    if (argc > 2 || (*unit && !shift) || !size ||
        size > (size_t)MAX_SIZE >> shift) {
        fprintf(stderr, "usage: %s [SIZE]\n"
                "  SIZE  of a message, such as 64 or 4K; up to 64M\n", argv[0]);
        exit(2);
    }
    return size << shift;
}

int main(int argc, char **argv)
{
    struct end end = { .size = parse_size(argc, argv) };
    const char *peers = getenv("VCX_PEERS");
    bool is_server;

    make_pattern(end.size);
    is_server = peers && strchr(peers, ' ') ?
                join_nodes(peers, number_from("VCX_NODE")) : split();
    open_end(&end);
    (is_server ? server : client)(&end);

    wrong_messages += swap(wrong_messages);
    if (!is_server) {
        wait(NULL);
        printf("%s: %d of %d messages of %zu bytes arrived intact\n",
               program_invocation_short_name, ROUNDS - (int)wrong_messages,
               ROUNDS, end.size);
    }
    /* The client gives the verdict. */
    return !is_server && wrong_messages;
}
