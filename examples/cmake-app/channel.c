// SPDX-License-Identifier: GPL-2.0-or-later
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#include "channel.h"

#define SERVICE "7471"
#define CONNECT_ATTEMPTS 600
#define CONNECT_INTERVAL_US 100000

static char buffer[CHANNEL_MESSAGE_SIZE];

static void check(bool succeeded, const char *what)
{
    if (!succeeded)
        err(EXIT_FAILURE, "cannot %s", what);
}

static struct rdma_cm_id *open_endpoint(const char *address, int flags)
{
    struct rdma_addrinfo hints = {
        .ai_flags = flags,
        .ai_port_space = RDMA_PS_TCP,
    };
    struct ibv_qp_init_attr attributes = {
        .cap = {
            .max_send_wr = 1, .max_recv_wr = 1,
            .max_send_sge = 1, .max_recv_sge = 1,
        },
        .sq_sig_all = 1,
    };
    struct rdma_addrinfo *found;
    struct rdma_cm_id *id;

    check(!rdma_getaddrinfo(address, SERVICE, &hints, &found), "resolve");
    check(!rdma_create_ep(&id, found, NULL, &attributes), "make an endpoint");
    rdma_freeaddrinfo(found);
    return id;
}

static struct ibv_mr *expect_message(struct rdma_cm_id *id)
{
    struct ibv_mr *mr = rdma_reg_msgs(id, buffer, sizeof(buffer));

    check(mr, "register memory");
    check(!rdma_post_recv(id, NULL, buffer, sizeof(buffer), mr), "receive");
    return mr;
}

static void await(struct rdma_cm_id *id,
                  int (*get)(struct rdma_cm_id *, struct ibv_wc *))
{
    struct ibv_wc completion;

    check(get(id, &completion) == 1, "get a completion");
    if (completion.status != IBV_WC_SUCCESS)
        errx(EXIT_FAILURE, "%s", ibv_wc_status_str(completion.status));
}

static void send_message(struct rdma_cm_id *id, struct ibv_mr *mr)
{
    check(!rdma_post_send(id, NULL, buffer, sizeof(buffer), mr, 0), "send");
    await(id, rdma_get_send_comp);
}

static void close_endpoint(struct rdma_cm_id *id, struct ibv_mr *mr)
{
    rdma_dereg_mr(mr);
    rdma_destroy_ep(id);
}

void channel_serve(const char *address, void (*answer)(char *message))
{
    struct rdma_cm_id *listener = open_endpoint(address, RAI_PASSIVE), *id;
    struct ibv_mr *mr;

    check(!rdma_listen(listener, 1), "listen");
    check(!rdma_get_request(listener, &id), "get a request");
    mr = expect_message(id);
    check(!rdma_accept(id, NULL), "accept");
    await(id, rdma_get_recv_comp);
    answer(buffer);
    send_message(id, mr);
    rdma_disconnect(id);
    close_endpoint(id, mr);
    rdma_destroy_ep(listener);
}

void channel_ask(const char *address, char *message)
{
    struct rdma_cm_id *id;
    struct ibv_mr *mr;

    /* The server may not be listening yet. */
    for (int attempt = 1;; attempt++) {
        id = open_endpoint(address, 0);
        mr = expect_message(id);
        if (!rdma_connect(id, NULL))
            break;
        check(errno == ECONNREFUSED && attempt < CONNECT_ATTEMPTS, "connect");
        close_endpoint(id, mr);
        usleep(CONNECT_INTERVAL_US);
    }
    memcpy(buffer, message, sizeof(buffer));
    send_message(id, mr);
    await(id, rdma_get_recv_comp);
    memcpy(message, buffer, sizeof(buffer));
    rdma_disconnect(id);
    close_endpoint(id, mr);
}
