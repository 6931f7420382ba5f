/* SPDX-License-Identifier: GPL-2.0 */
/* An Ethernet port: its link state and its GIDs. */
#ifndef VCX_ROCE_PORT_H
#define VCX_ROCE_PORT_H

#include <rdma/ib_verbs.h>

struct mlx5_core_dev;
struct vcx_dev;

extern const struct ib_device_ops vcx_roce_ops;

u32 vcx_roce_protocols(struct mlx5_core_dev *mdev);
int vcx_roce_identify(struct vcx_dev *dev);
int vcx_roce_init(struct vcx_dev *dev);
void vcx_roce_cleanup(struct vcx_dev *dev);
int vcx_link_watch_init(struct vcx_dev *dev);
void vcx_link_watch_cleanup(struct vcx_dev *dev);

#endif
