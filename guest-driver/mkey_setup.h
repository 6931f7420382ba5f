/* SPDX-License-Identifier: GPL-2.0 */
/* The stages of a probe that prepare for memory keys. */
#ifndef VCX_MKEY_SETUP_H
#define VCX_MKEY_SETUP_H

struct vcx_dev;

int vcx_mkeys_init(struct vcx_dev *dev);
void vcx_mkeys_cleanup(struct vcx_dev *dev);
int vcx_mkeys_start_umr(struct vcx_dev *dev);
void vcx_mkeys_stop_umr(struct vcx_dev *dev);

#endif
