/* SPDX-License-Identifier: GPL-2.0 */
/* The port: its link state and its GIDs. */
#ifndef VCX_PORT_H
#define VCX_PORT_H

#include <rdma/ib_verbs.h>

struct mlx5_core_dev;
struct vcx_dev;

u32 vcx_port_protocols(struct mlx5_core_dev *mdev);
int vcx_port_init(struct vcx_dev *dev);
void vcx_port_cleanup(struct vcx_dev *dev);
int vcx_link_watch_init(struct vcx_dev *dev);
void vcx_link_watch_cleanup(struct vcx_dev *dev);
int vcx_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int vcx_get_port_immutable(struct ib_device *ibdev, u32 port,
			   struct ib_port_immutable *immutable);
enum rdma_link_layer vcx_get_link_layer(struct ib_device *ibdev, u32 port);
int vcx_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);
int vcx_add_gid(const struct ib_gid_attr *attr, void **context);
int vcx_del_gid(const struct ib_gid_attr *attr, void **context);

#endif
