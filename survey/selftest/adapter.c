/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QPs, memory and transfers that checks are made of. */
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../transitions.h"
#include "selftest.h"

#define QUEUE_DEPTH 4
#define HOP_LIMIT 64
/* 0.64 ms. */
#define RNR_TIMER 12
/* 4.096 us << 18, which is a second. */
#define ACK_TIMEOUT 18
#define MOST_RETRIES 7
#define POLL_INTERVAL_US 100

struct ibv_context *open_device(void)
{
    struct ibv_device **each = need("ibv_get_device_list",
                                    ibv_get_device_list(NULL));

    while (*each && strcmp(ibv_get_device_name(*each), device_name)) {
        each++;
    }
    if (!*each) {
        fail("libibverbs does not find %s", device_name);
    }
    return need("ibv_open_device", ibv_open_device(*each));
}

Adapter set_up(struct ibv_context *context)
{
    return (Adapter) {
        .context = context,
        .pd = need("ibv_alloc_pd", ibv_alloc_pd(context)),
        .cq = need("ibv_create_cq",
                   ibv_create_cq(context, 2 * QUEUE_DEPTH, NULL, NULL, 0)),
    };
}

struct ibv_qp_init_attr qp_shape(Adapter adapter, enum ibv_qp_type type)
{
    return (struct ibv_qp_init_attr) {
        .qp_type = type,
        .send_cq = adapter.cq,
        .recv_cq = adapter.cq,
        .sq_sig_all = true,
        .cap = { .max_send_wr = QUEUE_DEPTH, .max_recv_wr = QUEUE_DEPTH,
                 .max_send_sge = 1, .max_recv_sge = 1 },
    };
}

struct ibv_qp *create_qp(Adapter adapter, enum ibv_qp_type type)
{
    struct ibv_qp_init_attr shape = qp_shape(adapter, type);

    return need("ibv_create_qp", ibv_create_qp(adapter.pd, &shape));
}

struct ibv_port_attr query_port(struct ibv_context *context)
{
    struct ibv_port_attr port;

    check("ibv_query_port", ibv_query_port(context, PORT, &port));
    return port;
}

struct ibv_ah_attr own_address(struct ibv_context *context)
{
    struct ibv_port_attr port = query_port(context);
    struct ibv_ah_attr address = {
        .is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET ||
                     port.flags & IBV_QPF_GRH_REQUIRED,
        .dlid = port.lid,
        .port_num = PORT,
        .grh = { .sgid_index = gid_index, .hop_limit = HOP_LIMIT },
    };

    check("ibv_query_gid",
          ibv_query_gid(context, PORT, gid_index, &address.grh.dgid));
    return address;
}

void connect_qp(struct ibv_qp *qp, uint32_t peer)
{
    struct ibv_qp_attr attr = {
        .port_num = PORT,
        .qkey = QKEY,
        .qp_access_flags = ALL_ACCESS,
        .path_mtu = query_port(qp->context).active_mtu,
        .dest_qp_num = peer,
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = RNR_TIMER,
        .timeout = ACK_TIMEOUT,
        .retry_cnt = MOST_RETRIES,
        .rnr_retry = MOST_RETRIES,
        .ah_attr = own_address(qp->context),
    };

    for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
        attr.qp_state = state;
        check("ibv_modify_qp",
              ibv_modify_qp(qp, &attr, attributes_for(qp->qp_type, state)));
    }
}

struct ibv_qp *connected_pair(Adapter adapter)
{
    struct ibv_qp *near = create_qp(adapter, IBV_QPT_RC);
    struct ibv_qp *far = create_qp(adapter, IBV_QPT_RC);

    connect_qp(near, far->qp_num);
    connect_qp(far, near->qp_num);
    return near;
}

void *allocate(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    check("mmap", memory == MAP_FAILED ? errno : 0);
    /* A kernel without huge pages refuses this, which is as good. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

struct ibv_mr *new_mr(struct ibv_pd *pd, size_t size, int access)
{
    return need("ibv_reg_mr", ibv_reg_mr(pd, allocate(size), size, access));
}

Buffer buffer_of(const struct ibv_mr *mr)
{
    return (Buffer) { mr->addr, mr->length, mr->lkey, mr->rkey };
}

struct ibv_sge sge_of(Buffer buffer)
{
    return (struct ibv_sge) {
        (uintptr_t)buffer.words, buffer.size, buffer.lkey
    };
}

void fill(Buffer buffer, uint64_t first)
{
    for (size_t i = 0; i < buffer.size / sizeof(*buffer.words); i++) {
        buffer.words[i] = first + i;
    }
}

void verify(Buffer buffer, uint64_t first)
{
    for (size_t i = 0; i < buffer.size / sizeof(*buffer.words); i++) {
        if (buffer.words[i] != first + i) {
            fail("the data is wrong from byte %zu of %zu",
                 i * sizeof(*buffer.words), buffer.size);
        }
    }
}

void await_success(struct ibv_cq *cq, const char *what)
{
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    struct ibv_wc wc;
    int count;

    while (!(count = ibv_poll_cq(cq, 1, &wc)) && time(NULL) < deadline) {
        usleep(POLL_INTERVAL_US);
    }
    if (count != 1) {
        fail("%s: no completion", what);
    }
    if (wc.status) {
        fail("%s: %s, vendor error %#x", what, ibv_wc_status_str(wc.status),
             wc.vendor_err);
    }
}

void transfer(struct ibv_qp *qp, enum ibv_wr_opcode opcode, Buffer local,
              Buffer remote)
{
    struct ibv_sge sge = sge_of(local);
    struct ibv_send_wr *refused, wr = {
        .opcode = opcode,
        .sg_list = &sge,
        .num_sge = 1,
        .wr.rdma = { (uintptr_t)remote.words, remote.rkey },
    };

    check("ibv_post_send", ibv_post_send(qp, &wr, &refused));
    await_success(qp->send_cq,
                  opcode == IBV_WR_RDMA_READ ? "RDMA read" : "RDMA write");
}

void write_and_verify(struct ibv_qp *qp, Buffer source, Buffer sink)
{
    static uint64_t first;

    first += source.size;
    fill(source, first);
    transfer(qp, IBV_WR_RDMA_WRITE, source, sink);
    verify(sink, first);
}
