/*
 * vcx: the members of multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

typedef struct Group {
    uint8_t gid[VCX_GID_SIZE];
    GPtrArray *members;
} Group;

static Group *find_group(VcxRoce *roce, const uint8_t *gid)
{
    for (GSList *link = roce->groups; link; link = link->next) {
        Group *group = link->data;

        if (!memcmp(group->gid, gid, VCX_GID_SIZE)) {
            return group;
        }
    }
    return NULL;
}

static void group_free(gpointer opaque)
{
    Group *group = opaque;

    g_ptr_array_unref(group->members);
    g_free(group);
}

const GPtrArray *vcx_multicast_members(VcxRoce *roce, const uint8_t *gid)
{
    const Group *group = find_group(roce, gid);

    return group ? group->members : NULL;
}

bool vcx_multicast_join(VcxQp *qp, const uint8_t *gid)
{
    VcxRoce *roce = qp->roce;
    Group *group = find_group(roce, gid);

    if (!group) {
        if (g_slist_length(roce->groups) == BIT(VCX_LOG_MAX_GROUPS)) {
            return false;
        }
        group = g_new(Group, 1);
        memcpy(group->gid, gid, VCX_GID_SIZE);
        group->members = g_ptr_array_new();
        roce->groups = g_slist_prepend(roce->groups, group);
    }
    if (g_ptr_array_find(group->members, qp, NULL)) {
        return true;
    }
    if (group->members->len == VCX_MAX_GROUP_MEMBERS) {
        return false;
    }
    g_ptr_array_add(group->members, qp);
    qp->obj.users++;
    return true;
}

bool vcx_multicast_leave(VcxQp *qp, const uint8_t *gid)
{
    VcxRoce *roce = qp->roce;
    Group *group = find_group(roce, gid);

    if (!group || !g_ptr_array_remove(group->members, qp)) {
        return false;
    }
    qp->obj.users--;
    if (!group->members->len) {
        roce->groups = g_slist_remove(roce->groups, group);
        group_free(group);
    }
    return true;
}

void vcx_multicast_reset(VcxRoce *roce)
{
    g_slist_free_full(g_steal_pointer(&roce->groups), group_free);
}
