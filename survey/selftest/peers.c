/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The checks of the ways to reach a peer, which is always on the same port. */
#include <endian.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "selftest.h"

#define PATIENCE_MS (PATIENCE_SECONDS * 1000)
#define MOST_RETRIES 7
#define FIRST_WORD 1

typedef struct Offer {
    uint32_t qpn;
    Buffer buffer;
} Offer;

/* Returns when the other process has come as far. */
static Offer exchange(int socket, Offer own)
{
    Offer other;

    if (send(socket, &own, sizeof(own), MSG_NOSIGNAL) != sizeof(own) ||
        recv(socket, &other, sizeof(other), MSG_WAITALL) != sizeof(other)) {
        fail("the other process has gone");
    }
    return other;
}

/* Writes to the other process's memory, and reads that back. */
static void play_one_process(int socket, size_t size, uint64_t first)
{
    Adapter adapter = set_up(open_device());
    struct ibv_qp *qp = create_qp(adapter, IBV_QPT_RC);
    Buffer local = buffer_of(new_mr(adapter.pd, size, ALL_ACCESS));
    Offer own = { qp->qp_num, buffer_of(new_mr(adapter.pd, size, ALL_ACCESS)) };
    Offer other = exchange(socket, own);

    connect_qp(qp, other.qpn);
    exchange(socket, own);
    fill(local, first);
    transfer(qp, IBV_WR_RDMA_WRITE, local, other.buffer);
    memset(local.words, 0, size);
    transfer(qp, IBV_WR_RDMA_READ, local, other.buffer);
    verify(local, first);
    exchange(socket, own);
}

/* Some cards loop traffic back between contexts only if the driver asks. */
void check_two_processes(size_t size)
{
    int sockets[2], status;
    pid_t child;

    check("socketpair", socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    child = fork();
    check("fork", child < 0 ? errno : 0);
    close(sockets[!child]);
    play_one_process(sockets[!!child], size, child ? FIRST_WORD : size);
    if (!child) {
        exit(EXIT_SUCCESS);
    }
    if (waitpid(child, &status, 0) < 0 || status) {
        fail("the other process has failed");
    }
    puts("each wrote to the other's memory, and read it back");
}

void check_datagram(size_t size)
{
    Adapter adapter = set_up(open_device());
    struct ibv_qp *near = create_qp(adapter, IBV_QPT_UD);
    struct ibv_qp *far = create_qp(adapter, IBV_QPT_UD);
    struct ibv_ah_attr address = own_address(adapter.context);
    Buffer source = buffer_of(new_mr(adapter.pd, size, ALL_ACCESS));
    Buffer sink = buffer_of(new_mr(adapter.pd, sizeof(struct ibv_grh) + size,
                                   ALL_ACCESS));
    struct ibv_sge from = sge_of(source), to = sge_of(sink);
    struct ibv_recv_wr *no_receive, receive = { .sg_list = &to, .num_sge = 1 };
    struct ibv_send_wr *no_send, send = {
        .opcode = IBV_WR_SEND,
        .sg_list = &from,
        .num_sge = 1,
        .wr.ud = { need("ibv_create_ah", ibv_create_ah(adapter.pd, &address)),
                   far->qp_num, QKEY },
    };

    connect_qp(near, 0);
    connect_qp(far, 0);
    fill(source, FIRST_WORD);
    check("ibv_post_recv", ibv_post_recv(far, &receive, &no_receive));
    check("ibv_post_send", ibv_post_send(near, &send, &no_send));
    await_success(adapter.cq, "the datagram");
    await_success(adapter.cq, "the datagram");
    sink.words += sizeof(struct ibv_grh) / sizeof(*sink.words);
    sink.size = size;
    verify(sink, FIRST_WORD);
    puts("a datagram arrived intact");
}

/* Any port of TCP's space, at a GID.  This needs no IPoIB. */
static struct sockaddr_ib ib_address(struct ibv_context *context,
                                     union ibv_gid gid)
{
    struct sockaddr_ib address = {
        .sib_family = AF_IB,
        .sib_sid = htobe64(RDMA_IB_IP_PS_TCP),
        .sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK),
    };

    memcpy(&address.sib_addr, &gid, sizeof(gid));
    check("ibv_query_pkey",
          ibv_query_pkey(context, PORT, 0, &address.sib_pkey));
    return address;
}

/* On RoCE, that is the IP address from which the kernel has made the GID. */
static struct sockaddr_storage own_cm_address(void)
{
    struct ibv_context *context = open_device();
    struct sockaddr_storage storage = {};
    struct sockaddr_in *v4 = (void *)&storage;
    struct sockaddr_in6 *v6 = (void *)&storage;
    struct sockaddr_ib *ib = (void *)&storage;
    struct ibv_gid_entry entry;
    struct in6_addr gid;

    check("ibv_query_gid_ex",
          ibv_query_gid_ex(context, PORT, gid_index, &entry, 0));
    memcpy(&gid, &entry.gid, sizeof(gid));
    if (entry.gid_type == IBV_GID_TYPE_IB) {
        *ib = ib_address(context, entry.gid);
    } else if (IN6_IS_ADDR_V4MAPPED(&gid)) {
        v4->sin_family = AF_INET;
        v4->sin_addr.s_addr = gid.s6_addr32[3];
    } else {
        v6->sin6_family = AF_INET6;
        v6->sin6_addr = gid;
        v6->sin6_scope_id = entry.ndev_ifindex;
    }
    return storage;
}

static struct rdma_cm_id *create_id(void)
{
    struct rdma_event_channel *channel = need("rdma_create_event_channel",
                                              rdma_create_event_channel());
    struct rdma_cm_id *id;

    check("rdma_create_id", rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
    return id;
}

/* The event is never acknowledged, as no ID is destroyed before the exit. */
static struct rdma_cm_event *await_event(struct rdma_cm_id *id,
                                         enum rdma_cm_event_type type)
{
    struct pollfd ready = { .fd = id->channel->fd, .events = POLLIN };
    struct rdma_cm_event *event;

    if (poll(&ready, 1, PATIENCE_MS) != 1) {
        fail("%s did not come", rdma_event_str(type));
    }
    check("rdma_get_cm_event", rdma_get_cm_event(id->channel, &event));
    if (event->event != type) {
        fail("%s came, with status %d, in place of %s",
             rdma_event_str(event->event), event->status, rdma_event_str(type));
    }
    return event;
}

static struct rdma_cm_id *start_listener(struct sockaddr *address)
{
    struct rdma_cm_id *id = create_id();

    if (rdma_bind_addr(id, address)) {
        if (errno == EADDRNOTAVAIL) {
            skip("the interface has no IP address");
        }
        fail("rdma_bind_addr: %m");
    }
    if (!id->verbs || strcmp(id->verbs->device->name, device_name)) {
        skip("the interface's IP address leads to another device");
    }
    check("rdma_listen", rdma_listen(id, 1));
    return id;
}

static void give_qp(struct rdma_cm_id *id, Adapter adapter)
{
    struct ibv_qp_init_attr shape = qp_shape(adapter, IBV_QPT_RC);

    check("rdma_create_qp", rdma_create_qp(id, adapter.pd, &shape));
}

/* The kernel's own QP 1 carries the handshake. */
void check_rdma_cm(size_t size)
{
    struct sockaddr_storage storage = own_cm_address();
    struct sockaddr *address = (struct sockaddr *)&storage;
    struct rdma_cm_id *listener = start_listener(address);
    struct rdma_cm_id *client = create_id();
    Adapter adapter = set_up(listener->verbs);
    struct rdma_cm_event *request;
    /* Under AF_IB, the kernel could take other bytes for an IP header. */
    struct { uint64_t zeros, random; } secret = {};
    struct rdma_conn_param terms = {
        .private_data = &secret,
        .private_data_len = sizeof(secret),
        .responder_resources = 1,
        .initiator_depth = 1,
        .retry_count = MOST_RETRIES,
    };

    check("getentropy", getentropy(&secret.random, sizeof(secret.random)));
    check("rdma_resolve_addr",
          rdma_resolve_addr(client, address, rdma_get_local_addr(listener),
                            PATIENCE_MS));
    await_event(client, RDMA_CM_EVENT_ADDR_RESOLVED);
    check("rdma_resolve_route", rdma_resolve_route(client, PATIENCE_MS));
    await_event(client, RDMA_CM_EVENT_ROUTE_RESOLVED);
    give_qp(client, adapter);
    check("rdma_connect", rdma_connect(client, &terms));

    /* Other hosts can reach the listener too. */
    request = await_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
    if (request->param.conn.private_data_len < sizeof(secret) ||
        memcmp(request->param.conn.private_data, &secret, sizeof(secret))) {
        fail("the request to connect is not the one that was sent");
    }
    give_qp(request->id, adapter);
    check("rdma_accept", rdma_accept(request->id, &terms));
    await_event(client, RDMA_CM_EVENT_ESTABLISHED);
    await_event(request->id, RDMA_CM_EVENT_ESTABLISHED);

    write_and_verify(client->qp,
                     buffer_of(new_mr(adapter.pd, size, ALL_ACCESS)),
                     buffer_of(new_mr(adapter.pd, size, ALL_ACCESS)));
    check("rdma_disconnect", rdma_disconnect(client));
    await_event(request->id, RDMA_CM_EVENT_DISCONNECTED);
    puts("connected, wrote and disconnected");
}
