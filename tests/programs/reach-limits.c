// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Uses the device right up to each limit that it reports.
 *
 *   reach-limits           all but the counts of thousands or more
 *   reach-limits NAME...   just these, by ibv_devinfo's names for them
 */
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define GRH_SIZE 40
#define PIECE 8
#define MSS 1400
#define MULTICAST_PREFIX { 0xff, 0x0e }

static struct ibv_device_attr_ex device;
static struct ibv_port_attr port;
static struct ibv_cq *idle_cq;

static struct ibv_cq *cq_new(int entries)
{
    struct ibv_cq *cq = ibv_create_cq(context, entries, NULL, NULL, 0);

    CHECK(cq && cq->cqe >= entries);
    return cq;
}

static struct ibv_qp *qp_with(enum ibv_qp_type type, struct ibv_cq *cq,
                              struct ibv_srq *srq, uint32_t depth,
                              uint32_t sges)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = type,
        .send_cq = cq,
        .recv_cq = cq,
        .srq = srq,
        .cap = { depth, depth, sges, sges, 0 },
    };
    struct ibv_qp *qp = ibv_create_qp(pd, &attr);

    CHECK(qp);
    return qp;
}

static Link link_with(LinkOptions options, uint32_t depth, uint32_t sges)
{
    enum ibv_qp_type type = options.type ?: IBV_QPT_RC;

    return link_connect(qp_with(type, cq_new(depth), NULL, depth, sges),
                        qp_with(type, cq_new(depth), options.srq, depth, sges),
                        options);
}

static struct ibv_srq *srq_new(uint32_t depth, uint32_t sges)
{
    struct ibv_srq_init_attr attr = { .attr = { depth, sges, 0 } };
    struct ibv_srq *srq = ibv_create_srq(pd, &attr);

    CHECK(srq);
    return srq;
}

/* Cuts a new region into @count pieces. */
static struct ibv_sge *pieces_new(size_t count, size_t length)
{
    struct ibv_mr *mr = region_new(count * length, ALL_ACCESS);
    struct ibv_sge *list = calloc(count, sizeof(*list));

    CHECK(list);
    for (size_t i = 0; i < count; i++) {
        list[i] = slice(mr, i * length, length);
    }
    return list;
}

static bool are_equal(uint64_t one, uint64_t other, size_t length)
{
    return !memcmp((void *)one, (void *)other, length);
}

/* Has @depth messages of @sges pieces posted at once, on both sides. */
static void exchange(Link link, size_t depth, size_t sges)
{
    enum ibv_qp_type type = link.requester->qp_type;
    size_t header = type == IBV_QPT_UD ? GRH_SIZE : 0;
    size_t room = PIECE + header;
    struct ibv_sge *from = pieces_new(depth * sges, PIECE);
    struct ibv_sge *to = pieces_new(depth * sges, room);
    struct ibv_ah_attr address = own_address();
    struct ibv_ah *ah = ibv_create_ah(pd, &address);

    CHECK(ah);
    for (size_t i = 0; i < depth; i++) {
        if (link.responder->srq) {
            post_srq_recv(link.responder->srq, i, &to[i * sges], sges);
        } else {
            post_recv(link.responder, i, &to[i * sges], sges);
        }
    }
    for (size_t i = 0; i < depth; i++) {
        struct ibv_send_wr wr = request(IBV_WR_SEND, &from[i * sges], sges,
                                        NULL);

        wr.wr.ud.ah = ah;
        wr.wr.ud.remote_qpn = link.responder->qp_num;
        wr.wr.ud.remote_qkey = QKEY;
        post_send(link.requester, wr);
    }
    for (size_t i = 0; i < depth; i++) {
        EXPECT(link.requester, IBV_WC_SUCCESS);
        CHECK_EQ(EXPECT(link.responder, IBV_WC_SUCCESS).wr_id, i);
        CHECK(are_equal(from[i * sges].addr, to[i * sges].addr + header,
                        sges * PIECE));
    }
}

static void on_each_transport(size_t depth, size_t sges)
{
    static const enum ibv_qp_type types[] = {
        IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
    };

    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        exchange(link_with((LinkOptions) { .type = types[i] }, depth, sges),
                 depth, sges);
    }
}

static void deepest_qp(size_t depth)
{
    on_each_transport(depth, 1);
}

static void widest_qp(size_t sges)
{
    on_each_transport(1, sges);
}

static void deepest_srq(size_t depth)
{
    struct ibv_srq *srq = srq_new(depth, 1);
    Link link = link_with((LinkOptions) { .srq = srq }, 1, 1);

    for (size_t i = 0; i < depth; i++) {
        post_srq_recv(srq, i, NULL, 0);
    }
    for (size_t i = 0; i < depth; i++) {
        post_send(link.requester, request(IBV_WR_SEND, NULL, 0, NULL));
        EXPECT(link.requester, IBV_WC_SUCCESS);
        CHECK_EQ(EXPECT(link.responder, IBV_WC_SUCCESS).wr_id, i);
    }
}

static void widest_srq(size_t sges)
{
    LinkOptions options = { .srq = srq_new(1, sges) };
    Link link = link_with(options, 1, device.orig_attr.max_sge);
    struct ibv_sge *from = pieces_new(1, sges * PIECE);
    struct ibv_sge *to = pieces_new(sges, PIECE);

    post_srq_recv(options.srq, 0, to, sges);
    post_send(link.requester, request(IBV_WR_SEND, from, 1, NULL));
    EXPECT(link.responder, IBV_WC_SUCCESS);
    CHECK(are_equal(from->addr, to->addr, from->length));
}

static void complete_on(struct ibv_cq *cq)
{
    exchange(link_connect(qp_with(IBV_QPT_RC, cq, NULL, 1, 1),
                          qp_with(IBV_QPT_RC, cq_new(1), NULL, 1, 1),
                          (LinkOptions) {}), 1, 1);
}

static void deepest_cq(size_t entries)
{
    complete_on(cq_new(entries));
}

static void each_vector(size_t count)
{
    for (size_t vector = 0; vector < count; vector++) {
        struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
        struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, channel, vector);
        void *unused;

        CHECK(channel && cq && !ibv_req_notify_cq(cq, 0));
        complete_on(cq);
        CHECK(!ibv_get_cq_event(channel, &cq, &unused));
    }
}

static void moderate(uint16_t count, uint16_t period)
{
    struct ibv_modify_cq_attr attr = { IBV_CQ_ATTR_MODERATE, { count, period } };

    CHECK_EQ(ibv_modify_cq(idle_cq, &attr), 0);
}

static void largest_batch(size_t count)
{
    moderate(count, 1);
}

static void longest_period(size_t period)
{
    moderate(1, period);
}

static void read_at_once(size_t reads, size_t sges)
{
    Link link = link_with((LinkOptions) { .reads = reads }, reads, sges);
    struct ibv_sge *from = pieces_new(reads, sges * PIECE);
    struct ibv_sge *to = pieces_new(reads * sges, PIECE);

    for (size_t i = 0; i < reads; i++) {
        post_send(link.requester,
                  request(IBV_WR_RDMA_READ, &to[i * sges], sges, &from[i]));
    }
    for (size_t i = 0; i < reads; i++) {
        EXPECT(link.requester, IBV_WC_SUCCESS);
    }
    CHECK(are_equal(from->addr, to->addr, reads * sges * PIECE));
}

static void most_reads(size_t reads)
{
    read_at_once(reads, 1);
}

static void widest_read(size_t sges)
{
    read_at_once(1, sges);
}

/* No process has so much memory to pin. */
static void largest_region(size_t size)
{
    struct ibv_mr *mr = paged_region_new(NULL, size, ALL_ACCESS, false);
    uint8_t *bytes = buffer_new(PAGE);

    CHECK_EQ(try_write((struct ibv_sge) { (uintptr_t)bytes, PAGE, mr->rkey },
                       bytes), IBV_WC_SUCCESS);
}

/* One huge page stands in for each side's memory. */
static void longest_message(size_t size)
{
    Link link = link_open((LinkOptions) { .mtu = port.active_mtu });
    struct ibv_sge ends[2][2];

    for (int end = 0; end < 2; end++) {
        struct ibv_mr *mr = ibv_reg_mr(pd, huge_buffer_new(HUGE_PAGE, size / 2),
                                       size / 2, ALL_ACCESS);

        CHECK(mr);
        memcpy(mr->addr, buffer_new(HUGE_PAGE), HUGE_PAGE);
        /* libmlx5 cannot put 2 GiB into one segment. */
        ends[end][0] = ends[end][1] = slice(mr, 0, size / 2);
    }
    post_recv(link.responder, 0, ends[1], 2);
    post_send(link.requester, request(IBV_WR_SEND, ends[0], 2, NULL));
    CHECK_EQ(EXPECT(link.responder, IBV_WC_SUCCESS).byte_len, size);
    CHECK(are_equal(ends[0]->addr, ends[1]->addr, HUGE_PAGE));
}

/* Each value of the enum stands for twice as much as the one before. */
static void largest_mtu(size_t mtu)
{
    Link link = link_open((LinkOptions) { .mtu = mtu });
    size_t bytes = 256 << (mtu - IBV_MTU_256);
    struct ibv_sge *ends = pieces_new(2, bytes);

    CHECK_EQ(port.active_mtu, mtu);
    post_send(link.requester,
              request(IBV_WR_RDMA_WRITE, &ends[0], 1, &ends[1]));
    EXPECT(link.requester, IBV_WC_SUCCESS);
    CHECK(are_equal(ends[0].addr, ends[1].addr, bytes));
}

static void each_pkey(size_t count)
{
    for (size_t index = 0; index < count; index++) {
        struct ibv_qp_attr attr = {
            .qp_state = IBV_QPS_INIT, .port_num = PORT, .pkey_index = index,
        };

        CHECK_EQ(ibv_modify_qp(qp_with(IBV_QPT_RC, idle_cq, NULL, 1, 1), &attr,
                               IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
                               IBV_QP_ACCESS_FLAGS), 0);
    }
}

/* The caller has given the interface enough addresses. */
static void last_gid(size_t count)
{
    struct ibv_ah_attr address = own_address();
    struct ibv_qp *ends[2];

    address.grh.sgid_index = count - 1;
    CHECK(!ibv_query_gid(context, PORT, count - 1, &address.grh.dgid));
    for (int end = 0; end < 2; end++) {
        ends[end] = qp_with(IBV_QPT_RC, cq_new(1), NULL, 1, 1);
    }
    for (int end = 0; end < 2; end++) {
        CHECK_EQ(qp_try_connect(ends[end], ends[!end], address,
                                (LinkOptions) {}), 0);
    }
    exchange((Link) { ends[0], ends[1] }, 1, 1);
}

static void join(size_t members, size_t groups)
{
    for (size_t member = 0; member < members; member++) {
        struct ibv_qp *qp = qp_with(IBV_QPT_UD, idle_cq, NULL, 1, 1);
        union ibv_gid group = { .raw = MULTICAST_PREFIX };

        for (size_t number = 0; number < groups; number++) {
            group.global.interface_id = htobe64(number);
            CHECK_EQ(ibv_attach_mcast(qp, &group, 0), 0);
        }
    }
}

static void most_groups(size_t groups)
{
    join(1, groups);
}

static void largest_group(size_t members)
{
    join(members, 1);
}

static void most_attachments(size_t total)
{
    size_t members = device.orig_attr.max_mcast_qp_attach;

    join(members, total / members);
}

static void longest_tso(size_t size)
{
    struct __attribute__((packed)) {
        struct ether_header eth;
        struct iphdr ip;
        struct tcphdr tcp;
    } header = {
        .eth.ether_type = htons(ETHERTYPE_IP),
        .ip = { .version = IPVERSION, .protocol = IPPROTO_TCP,
                .ihl = sizeof(struct iphdr) / sizeof(uint32_t) },
        .tcp.doff = sizeof(struct tcphdr) / sizeof(uint32_t),
    };
    struct ibv_qp *qp = ibv_create_qp_ex(context, &(struct ibv_qp_init_attr_ex) {
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_MAX_TSO_HEADER,
        .qp_type = IBV_QPT_RAW_PACKET,
        .pd = pd,
        .send_cq = idle_cq,
        .recv_cq = idle_cq,
        .cap = { .max_send_wr = 1, .max_send_sge = 1 },
        .max_tso_header = sizeof(header),
    });
    struct ibv_send_wr wr = request(IBV_WR_TSO, pieces_new(1, size), 1, NULL);
    struct ibv_qp_attr attr = { .port_num = PORT };

    CHECK(qp);
    for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
        attr.qp_state = state;
        CHECK_EQ(ibv_modify_qp(qp, &attr, IBV_QP_STATE |
                               (state == IBV_QPS_INIT ? IBV_QP_PORT : 0)), 0);
    }
    wr.tso.hdr = &header;
    wr.tso.hdr_sz = sizeof(header);
    wr.tso.mss = MSS;
    post_send(qp, wr);
    EXPECT(qp, IBV_WC_SUCCESS);
}

static void *wq_new(void)
{
    return ibv_create_wq(context, &(struct ibv_wq_init_attr) {
        .wq_type = IBV_WQT_RQ, .max_wr = 1, .max_sge = 1, .pd = pd,
        .cq = idle_cq,
    });
}

static void tables_of(size_t count, size_t size)
{
    struct ibv_rwq_ind_table_init_attr attr = {
        .log_ind_tbl_size = __builtin_ctzl(size),
        .ind_tbl = calloc(size, sizeof(*attr.ind_tbl)),
    };

    for (size_t i = 0; i < size; i++) {
        CHECK(attr.ind_tbl && (attr.ind_tbl[i] = wq_new()));
    }
    while (count--) {
        CHECK(ibv_create_rwq_ind_table(context, &attr));
    }
}

static void largest_table(size_t size)
{
    tables_of(1, size);
}

static void most_tables(size_t count)
{
    tables_of(count, 1);
}

#define MOST(name, existing, create)                                    \
    static void name(size_t limit)                                      \
    {                                                                   \
        for (size_t count = existing; count < limit; count++) {         \
            if (!(create)) {                                            \
                fail(__FILE__, __LINE__, "only %zu of %zu", count, limit); \
            }                                                           \
        }                                                               \
    }

/* Linux can pin one page only two million times. */
static char pages[64][PAGE] __attribute__((aligned(PAGE)));

MOST(most_pds, 1, ibv_alloc_pd(context))
MOST(most_cqs, 1, ibv_create_cq(context, 1, NULL, NULL, 0))
MOST(most_mrs, 0, ibv_reg_mr(pd, pages[count % ARRAY_SIZE(pages)], PAGE, 0))
MOST(most_mws, 0, ibv_alloc_mw(pd, IBV_MW_TYPE_1))
MOST(most_srqs, 0, srq_new(1, 1))
MOST(most_wqs, 0, wq_new())
MOST(most_qps, 0, qp_with(IBV_QPT_RC, idle_cq, NULL, 1, 1))

static void most_responder_resources(size_t total)
{
    LinkOptions options = { .reads = device.orig_attr.max_qp_rd_atom };
    struct ibv_ah_attr address = own_address();

    for (size_t taken = 0; taken < total; taken += options.reads) {
        struct ibv_qp *qp = qp_with(IBV_QPT_RC, idle_cq, NULL, 1, 1);

        CHECK_EQ(qp_try_connect(qp, qp, address, options), 0);
    }
}

typedef struct Limit {
    const char *name;
    size_t value;
    void (*reach)(size_t value);
    bool is_large;
} Limit;

static void reach(const Limit *limit)
{
    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    idle_cq = cq_new(1);

    printf("%s: %zu ", limit->name, limit->value);
    limit->reach(limit->value);
    puts("reached");
}

/* Its end gives everything back.  A limit of 0 stands for a missing feature. */
static void reach_in_child(const Limit *limit)
{
    pid_t child;
    int status;

    if (!limit->value) {
        return;
    }
    child = fork();
    if (!child) {
        reach(limit);
        exit(0);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_EQ(status, 0);
}

#define LIMIT(owner, field, ...) \
    { .name = #field, .value = (owner).field, .reach = __VA_ARGS__ }
#define DEVICE(field, ...) LIMIT(device.orig_attr, field, __VA_ARGS__)
#define LARGE .is_large = true

static bool reach_each(const struct ibv_context *asked, const char *only)
{
    const Limit limits[] = {
        DEVICE(max_qp_wr, deepest_qp),
        DEVICE(max_sge, widest_qp),
        DEVICE(max_sge_rd, widest_read),
        DEVICE(max_qp_rd_atom, most_reads),
        DEVICE(max_qp_init_rd_atom, most_reads),
        DEVICE(max_srq_wr, deepest_srq),
        DEVICE(max_srq_sge, widest_srq),
        DEVICE(max_cqe, deepest_cq),
        DEVICE(max_mr_size, largest_region),
        DEVICE(max_pkeys, each_pkey),
        DEVICE(max_mcast_qp_attach, largest_group),
        LIMIT(*asked, num_comp_vectors, each_vector),
        LIMIT(device.cq_mod_caps, max_cq_count, largest_batch),
        LIMIT(device.cq_mod_caps, max_cq_period, longest_period),
        LIMIT(device.tso_caps, max_tso, longest_tso),
        LIMIT(device.rss_caps, max_rwq_indirection_table_size, largest_table),
        LIMIT(port, max_mtu, largest_mtu),
        LIMIT(port, max_msg_sz, longest_message),
        LIMIT(port, pkey_tbl_len, each_pkey),
        LIMIT(port, gid_tbl_len, last_gid),

        DEVICE(max_mcast_grp, most_groups, LARGE),
        DEVICE(max_total_mcast_qp_attach, most_attachments, LARGE),
        LIMIT(device.rss_caps, max_rwq_indirection_tables, most_tables, LARGE),
        DEVICE(max_srq, most_srqs, LARGE),
        DEVICE(max_qp, most_qps, LARGE),
        DEVICE(max_res_rd_atom, most_responder_resources, LARGE),
        DEVICE(max_cq, most_cqs, LARGE),
        DEVICE(max_pd, most_pds, LARGE),
        DEVICE(max_mr, most_mrs, LARGE),
        DEVICE(max_mw, most_mws, LARGE),
        LIMIT(device, max_wq_type_rq, most_wqs, LARGE),
    };
    bool found = false;

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        if (only ? !strcmp(only, limits[i].name) : !limits[i].is_large) {
            reach_in_child(&limits[i]);
            found = true;
        }
    }
    return found;
}

int main(int argc, char **argv)
{
    struct ibv_context *asked = open_device();

    setvbuf(stdout, NULL, _IONBF, 0);
    CHECK(!ibv_query_device_ex(asked, NULL, &device));
    CHECK(!ibv_query_port(asked, PORT, &port));

    if (argc == 1) {
        reach_each(asked, NULL);
    }
    for (int i = 1; i < argc; i++) {
        CHECK(reach_each(asked, argv[i]));
    }
    return 0;
}
