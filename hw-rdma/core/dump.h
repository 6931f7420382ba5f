/*
 * vcx: hex dumps of commands and WQEs, for trace events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_DUMP_H
#define VCX_CORE_DUMP_H

#include "qemu/cutils.h"

#define VCX_MAX_DUMP 8192

/* Returns the start of @bytes in hexadecimal.  Use g_free(). */
static inline char *vcx_dump(const void *bytes, size_t size)
{
    return g_string_free(qemu_hexdump_line(NULL, bytes, MIN(size, VCX_MAX_DUMP),
                                           0, 0), false);
}

#endif
