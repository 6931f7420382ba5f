/*
 * vcx: the frames that reach a port while the device is busy, or paused
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_BACKLOG_H
#define VCX_NET_BACKLOG_H

#include "hw/rdma/core/function.h"

typedef struct VcxBacklog {
    VcxPort *port;
    GQueue frames;              /* of GBytes, oldest first */
    size_t bytes;
    VcxWork work;
} VcxBacklog;

void vcx_backlog_init(VcxBacklog *backlog, VcxPort *port);
void vcx_backlog_reset(VcxBacklog *backlog);

/* Keeps a frame for the port's switch, or counts it as dropped. */
void vcx_backlog_add(VcxBacklog *backlog, const uint8_t *frame, size_t len);
/* The same, but hands it over at once if the device has time for it. */
void vcx_backlog_pass(VcxBacklog *backlog, const uint8_t *frame, size_t len);

void vcx_backlog_save(VcxBacklog *backlog, VcxStream *s);
void vcx_backlog_load(VcxBacklog *backlog, VcxStream *s);

#endif
