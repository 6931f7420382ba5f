/*
 * vcx: address translation through nested memory keys, private to mem/
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_TRANSLATE_H
#define VCX_MEM_TRANSLATE_H

#include "hw/rdma/mem/cursor.h"

/*
 * Finds the piece that starts at the cursor's offset, going down from the
 * last of its levels that reaches so far.
 */
bool vcx_translate(VcxCursor *cursor, Error **errp);

#endif
