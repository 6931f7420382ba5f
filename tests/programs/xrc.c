// SPDX-License-Identifier: GPL-2.0-or-later
/* An XRC connection by loopback, with an SRQ at its far end. */
#include <fcntl.h>

#include "rig.h"

static struct ibv_cq *cq_new(void)
{
    struct ibv_cq *cq = ibv_create_cq(context, 7, NULL, NULL, 0);

    CHECK(cq);
    return cq;
}

Xrc xrc_open(void)
{
    Xrc xrc = {
        .domain = ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr) {
            IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT
        }),
        .recv_cq = cq_new(),
    };

    CHECK(xrc.domain);
    xrc.srq = ibv_create_srq_ex(context, &(struct ibv_srq_init_attr_ex) {
        .attr = { 7, 1, 0 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = pd,
        .xrcd = xrc.domain,
        .cq = xrc.recv_cq,
    });
    xrc.initiator = ibv_create_qp_ex(context, &(struct ibv_qp_init_attr_ex) {
        .qp_type = IBV_QPT_XRC_SEND,
        .send_cq = cq_new(),
        .cap = { .max_send_wr = 4, .max_send_sge = 1 },
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
    });
    xrc.target = ibv_create_qp_ex(context, &(struct ibv_qp_init_attr_ex) {
        .qp_type = IBV_QPT_XRC_RECV,
        .comp_mask = IBV_QP_INIT_ATTR_XRCD,
        .xrcd = xrc.domain,
    });
    CHECK(xrc.srq && xrc.initiator && xrc.target);
    CHECK_EQ(ibv_get_srq_num(xrc.srq, &xrc.srq_number), 0);
    return xrc;
}

void xrc_close(Xrc xrc)
{
    struct ibv_cq *send_cq = xrc.initiator->send_cq;

    CHECK(!ibv_destroy_qp(xrc.initiator) && !ibv_destroy_qp(xrc.target));
    CHECK(!ibv_destroy_srq(xrc.srq) && !ibv_close_xrcd(xrc.domain));
    CHECK(!ibv_destroy_cq(send_cq) && !ibv_destroy_cq(xrc.recv_cq));
}
