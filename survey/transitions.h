/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The attributes that take an RC or UD QP to each state on its way to RTS. */
#ifndef TRANSITIONS_H
#define TRANSITIONS_H

#include <infiniband/verbs.h>

static inline int attributes_for(enum ibv_qp_type type, enum ibv_qp_state state)
{
    static const int rc[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                        IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                        IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                        IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
    };
    static const int ud[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN,
    };

    return IBV_QP_STATE | (type == IBV_QPT_RC ? rc : ud)[state];
}

#endif
