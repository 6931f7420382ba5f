/* SPDX-License-Identifier: GPL-2.0 */
/* An InfiniBand port, whose state and addresses belong to the subnet manager. */
#ifndef VCX_IB_PORT_H
#define VCX_IB_PORT_H

#include <linux/mlx5/device.h>
#include <rdma/ib_verbs.h>

struct vcx_dev;
struct vcx_port_news;

/**
 * struct vcx_port_access - one of the two ways in which cards tell of their port
 * @identify: sets the GUIDs, the node's description and the lengths of the tables
 * @query_port: fills in what the subnet manager or the link can change
 * @query_gid: reads an entry that lies within the table
 * @query_pkey: the same for a P_Key
 * @change_caps: gives the bits in @which of the capability mask the values in @caps
 */
struct vcx_port_access {
	int (*identify)(struct vcx_dev *dev);
	int (*query_port)(struct vcx_dev *dev, struct ib_port_attr *attr);
	int (*query_gid)(struct vcx_dev *dev, u16 index, union ib_gid *gid);
	int (*query_pkey)(struct vcx_dev *dev, u16 index, u16 *pkey);
	int (*change_caps)(struct vcx_dev *dev, u32 which, u32 caps);
};

/* What the card answers about a virtual port, and about the link under it. */
struct vcx_vport_readings {
	u32 context[MLX5_ST_SZ_DW(query_hca_vport_context_out)];
	u32 ptys[MLX5_ST_SZ_DW(ptys_reg)];
	u32 pmtu[MLX5_ST_SZ_DW(pmtu_reg)];
	u32 pvlc[MLX5_ST_SZ_DW(pvlc_reg)];
};

/* ib_port.c */
extern const struct ib_device_ops vcx_ib_port_ops;
int vcx_ib_port_identify(struct vcx_dev *dev);

/* ib_port_smp.c */
extern const struct vcx_port_access vcx_access_by_smp;

/* ib_port_vport.c */
extern const struct vcx_port_access vcx_access_by_vport;
int vcx_learn_vport_rules(struct vcx_dev *dev);

/* ib_port_event.c */
int vcx_port_events_init(struct vcx_dev *dev);
int vcx_port_events_start(struct ib_device *ibdev);
void vcx_port_events_cleanup(struct vcx_dev *dev);

#if IS_ENABLED(CONFIG_KUNIT)
void vcx_decode_port_info(const void *info, struct ib_port_attr *attr);
void vcx_decode_vport(const struct vcx_vport_readings *readings, struct ib_port_attr *attr);
void vcx_news_add(struct vcx_port_news *news, u8 subtype);
int vcx_news_take(struct vcx_port_news *news);
#endif

#endif
