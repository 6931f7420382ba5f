/* SPDX-License-Identifier: GPL-2.0 */
/* The queue for user-mode memory registration (UMR), through which the driver changes keys. */
#ifndef VCX_UMR_QUEUE_H
#define VCX_UMR_QUEUE_H

struct vcx_dev;
struct vcx_umr_wqe;

int vcx_umr_queue_init(struct vcx_dev *dev);
void vcx_umr_queue_cleanup(struct vcx_dev *dev);
int vcx_umr_execute(struct vcx_dev *dev, const struct vcx_umr_wqe *wqe);
void vcx_umr_abort(struct vcx_dev *dev);

#endif
