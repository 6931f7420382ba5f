// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating and changing objects, with good arguments and with bad ones. */
#include "rig.h"

CASE(qp_attributes_read_back)
{
    Link link = link_open((LinkOptions) { .mtu = IBV_MTU_2048 });
    struct ibv_ah_attr address = own_address();
    struct ibv_qp_init_attr init_attr;
    struct ibv_qp_attr attr;

    CHECK_EQ(ibv_query_qp(link.requester, &attr, IBV_QP_STATE | IBV_QP_AV,
                          &init_attr), 0);
    CHECK_EQ(attr.qp_state, IBV_QPS_RTS);
    CHECK_EQ(attr.path_mtu, IBV_MTU_2048);
    CHECK_EQ(attr.dest_qp_num, link.responder->qp_num);
    CHECK_EQ(attr.rnr_retry, RNR_FOR_EVER);
    CHECK_EQ(attr.ah_attr.grh.sgid_index, address.grh.sgid_index);
    CHECK(!memcmp(&attr.ah_attr.grh.dgid, &address.grh.dgid,
                  sizeof(address.grh.dgid)));
    CHECK(attr.cap.max_recv_sge >= MAX_SGE);
    link_close(link);
}

CASE(bad_transitions_are_refused)
{
    Link link = link_open((LinkOptions) {});
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };

    CHECK_EQ(ibv_modify_qp(link.requester, &attr, IBV_QP_STATE), EINVAL);
    CHECK_EQ(qp_state(link.requester), IBV_QPS_RTS);

    attr = (struct ibv_qp_attr) { .qp_state = IBV_QPS_RESET };
    CHECK_EQ(ibv_modify_qp(link.requester, &attr, IBV_QP_STATE), 0);
    attr = (struct ibv_qp_attr) {
        .qp_state = IBV_QPS_INIT, .port_num = PORT, .pkey_index = 1000,
    };
    CHECK_EQ(ibv_modify_qp(link.requester, &attr,
                           IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                           IBV_QP_ACCESS_FLAGS), EINVAL);
    CHECK_EQ(qp_state(link.requester), IBV_QPS_RESET);
    link_close(link);
}

CASE(vcx_missing_features_are_refused)
{
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr raw = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = 1, .max_send_sge = 1 },
    };

    CHECK(cq);
    CHECK(!ibv_create_qp(pd, &raw));
    CHECK_EQ(errno, EOPNOTSUPP);
    CHECK(!ibv_create_wq(context, &(struct ibv_wq_init_attr) {
        .wq_type = IBV_WQT_RQ, .max_wr = 4, .max_sge = 1, .pd = pd, .cq = cq,
    }));
    CHECK_EQ(errno, EOPNOTSUPP);
    CHECK(!ibv_create_flow(
        link_open((LinkOptions) { .type = IBV_QPT_UD }).responder,
        &(struct ibv_flow_attr) {
            .size = sizeof(struct ibv_flow_attr), .port = PORT,
        }));
    CHECK_EQ(errno, EOPNOTSUPP);
}

/* Its WQEs are full, and libmlx5 then claims less than no inline data. */
CASE(datagram_qp_without_send_entries)
{
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_UD,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = 1 },
    };

    CHECK(cq && ibv_create_qp(pd, &attr));
}

CASE(qp_is_connected_step_by_step)
{
    struct ibv_sge any = slice(region_new(PAGE, ALL_ACCESS), 0, PAGE);
    struct ibv_qp *qp = link_open((LinkOptions) {}).requester;
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET, .port_num = PORT };

    CHECK_EQ(ibv_modify_qp(qp, &attr, IBV_QP_STATE), 0);
    attr.qp_state = IBV_QPS_INIT;
    CHECK_EQ(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                           IBV_QP_PORT | IBV_QP_ACCESS_FLAGS), 0);
    checkpoint("INIT");
    CHECK_EQ(qp_try_connect(qp, qp, own_address(), (LinkOptions) {}), 0);
    post_send(qp, request(IBV_WR_RDMA_WRITE, &any, 1, &any));
    EXPECT(qp, IBV_WC_SUCCESS);
    checkpoint("written");
}
