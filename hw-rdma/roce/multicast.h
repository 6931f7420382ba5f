/*
 * vcx: the members of multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_MULTICAST_H
#define VCX_ROCE_MULTICAST_H

#include "hw/rdma/roce/qp.h"
/* A group has a node of the tree, an array and its list besides itself. */
#define VCX_GROUP_MEMORY    (4 * VCX_ALLOCATION_OVERHEAD)
#define VCX_MEMBER_MEMORY   (2 * sizeof(VcxQp *))

bool vcx_multicast_join(VcxQp *qp, const uint8_t *gid,
                        const VcxCapacity *capacity);
bool vcx_multicast_leave(VcxQp *qp, const uint8_t *gid);
void vcx_multicast_reset(VcxRoce *roce);

/* Returns the QPs in a group, or NULL if there are none. */
const GPtrArray *vcx_multicast_members(VcxRoce *roce, const uint8_t *gid);

void vcx_multicast_save(VcxRoce *roce, VcxStream *s);
void vcx_multicast_load(VcxRoce *roce, const VcxCapacity *capacity,
                        VcxStream *s);

#endif
