// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Binding a window is a UMR, which a later request may overtake unless it is
 * fenced.  libmlx5 sets that fence, but not in a WQE that the program writes.
 */
#include <infiniband/mlx5dv.h>

#include "pair.h"

/* An empty SEND, with the key as its immediate data. */
static void send_key(struct ibv_qp_ex *qp, uint32_t key)
{
    uint8_t flags = MLX5_WQE_CTRL_CQ_UPDATE |
                    MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE;
    struct mlx5_wqe_ctrl_seg wqe = { 0 };

    mlx5dv_set_ctrl_seg(&wqe, 0, MLX5_OPCODE_SEND_IMM, 0, qp->qp_base.qp_num,
                        flags, 1, 0, htobe32(key));
    ibv_wr_start(qp);
    mlx5dv_wr_raw_wqe(mlx5dv_qp_ex_from_ibv_qp_ex(qp), &wqe);
    check("ibv_wr_complete", ibv_wr_complete(qp));
}

static void create_qp_for_raw_wqes(struct end *end)
{
    struct mlx5dv_qp_init_attr raw = {
        .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
        .send_ops_flags = MLX5DV_QP_EX_WITH_RAW_WQE,
    };

    end->init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    end->init.send_ops_flags = IBV_QP_EX_WITH_BIND_MW;
    end->qp = need("mlx5dv_create_qp",
                   mlx5dv_create_qp(end->pd->context, &end->init, &raw));
}

/* Lets the server read each message, through a new key. */
void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);
    struct ibv_mw *window = need("ibv_alloc_mw",
                                 ibv_alloc_mw(end->pd, IBV_MW_TYPE_1));
    struct ibv_mw_bind bind = {
        .bind_info = { buffer, (uintptr_t)buffer->addr, buffer->length,
                       IBV_ACCESS_REMOTE_READ },
    };

    create_qp_for_raw_wqes(end);
    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        fill(buffer, round);
        check("ibv_bind_mw", ibv_bind_mw(end->qp, window, &bind));
        send_key(ibv_qp_to_qp_ex(end->qp), window->rkey);
        await_completion(end);
        meet();
    }
}

void server(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        post_receive(end, NULL);
        end->rkey = be32toh(await_completion(end).imm_data);
        post_send(end, IBV_WR_RDMA_READ, buffer, 0);
        await_completion(end);
        verify(buffer, round);
        meet();
    }
}
