// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating and changing objects, with good arguments and with bad ones. */
#include <unistd.h>

#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "rig.h"

#define UARS_TO_TRY 256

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
}

/* Asks for a CQ as the library would, and returns 0 or the error number. */
static int request_cq(struct ibv_context *owner, struct mlx5_ib_create_cq cq)
{
    uint64_t response[(sizeof(struct ib_uverbs_create_cq_resp) +
                       sizeof(struct mlx5_ib_create_cq_resp)) / 8];
    struct ib_uverbs_create_cq core = {
        .response = (uintptr_t)response, .cqe = 1, .comp_channel = -1,
    };
    uint8_t command[sizeof(struct ib_uverbs_cmd_hdr) + sizeof(core) +
                    sizeof(cq)];
    struct ib_uverbs_cmd_hdr header = {
        .command = IB_USER_VERBS_CMD_CREATE_CQ,
        .in_words = sizeof(command) / 4,
        .out_words = sizeof(response) / 4,
    };
    uint8_t *end = mempcpy(command, &header, sizeof(header));

    memcpy(mempcpy(end, &core, sizeof(core)), &cq, sizeof(cq));
    return write(owner->cmd_fd, command, sizeof(command)) < 0 ? errno : 0;
}

/* Returns a good request, having found the one UAR that @owner may name. */
static struct mlx5_ib_create_cq good_cq_request(struct ibv_context *owner)
{
    uint8_t *memory = buffer_new(2 * PAGE);
    struct mlx5_ib_create_cq good, cq = {
        .buf_addr = (uintptr_t)memory,
        .db_addr = (uintptr_t)memory + PAGE,
        .cqe_size = 64,
        .flags = MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX,
    };
    int accepted = 0;

    for (good = cq; cq.uar_page_index < UARS_TO_TRY; cq.uar_page_index++) {
        if (!request_cq(owner, cq)) {
            good = cq;
            accepted++;
        }
    }
    CHECK_EQ(accepted, 1);
    return good;
}

CASE(vcx_uar_of_another_context_is_refused)
{
    struct mlx5_ib_create_cq theirs = good_cq_request(open_device());

    CHECK_EQ(request_cq(context, theirs), EINVAL);
}

CASE(vcx_malformed_cq_request_is_refused)
{
    struct mlx5_ib_create_cq good = good_cq_request(context), bad;

    bad = good;
    bad.cqe_size = 32;
    CHECK_EQ(request_cq(context, bad), EINVAL);

    bad = good;
    bad.reserved1 = 1;
    CHECK_EQ(request_cq(context, bad), EINVAL);

    bad = good;
    bad.flags |= 0x8000;
    CHECK_EQ(request_cq(context, bad), EOPNOTSUPP);

    bad = good;
    bad.buf_addr += 64;
    CHECK_EQ(request_cq(context, bad), EINVAL);

    /* The record would end on a page that is not pinned. */
    bad = good;
    bad.db_addr += PAGE - 4;
    CHECK_EQ(request_cq(context, bad), EINVAL);

    bad = good;
    bad.db_addr = 0;
    CHECK_EQ(request_cq(context, bad), EFAULT);
}
