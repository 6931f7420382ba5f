/* SPDX-License-Identifier: GPL-2.0 */
/* Asynchronous events. */
#ifndef VCX_EVENT_H
#define VCX_EVENT_H

#include <rdma/ib_verbs.h>

struct vcx_dev;
struct vcx_qp;

int vcx_events_init(struct vcx_dev *dev);
void vcx_events_cleanup(struct vcx_dev *dev);
void vcx_dispatch_event(struct vcx_dev *dev, enum ib_event_type type);
void vcx_dispatch_qp_event(struct vcx_qp *qp, enum ib_event_type type);

#endif
