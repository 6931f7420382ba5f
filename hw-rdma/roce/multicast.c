/*
 * vcx: the members of multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/roce/multicast.h"

typedef struct Group {
    uint8_t gid[VCX_GID_SIZE];
    VcxFunction *fn;
    GPtrArray *members;
} Group;

/* A tree, since the guest could choose GIDs that all hash alike. */
static int compare_gids(gconstpointer a, gconstpointer b, gpointer opaque)
{
    return memcmp(a, b, VCX_GID_SIZE);
}

static Group *find_group(VcxRoce *roce, const uint8_t *gid)
{
    return roce->groups ? g_tree_lookup(roce->groups, gid) : NULL;
}

static void group_free(gpointer opaque)
{
    Group *group = opaque;

    vcx_memory_give(group->fn->adapter,
                    VCX_GROUP_MEMORY + group->members->len * VCX_MEMBER_MEMORY);
    g_ptr_array_unref(group->members);
    g_free(group);
}

static Group *add_group(VcxRoce *roce, const uint8_t *gid)
{
    Group *group = g_new(Group, 1);

    memcpy(group->gid, gid, VCX_GID_SIZE);
    group->fn = roce->fn;
    group->members = g_ptr_array_new();
    if (!roce->groups) {
        roce->groups = g_tree_new_full(compare_gids, NULL, NULL, group_free);
    }
    g_tree_insert(roce->groups, group->gid, group);
    return group;
}

const GPtrArray *vcx_multicast_members(VcxRoce *roce, const uint8_t *gid)
{
    const Group *group = find_group(roce, gid);

    return group ? group->members : NULL;
}

static unsigned group_count(const VcxRoce *roce)
{
    return roce->groups ? g_tree_nnodes(roce->groups) : 0;
}

bool vcx_multicast_join(VcxQp *qp, const uint8_t *gid,
                        const VcxCapacity *capacity)
{
    VcxRoce *roce = qp->roce;
    Group *group = find_group(roce, gid);

    if (group && g_ptr_array_find(group->members, qp, NULL)) {
        return true;
    }
    if ((group ? group->members->len == capacity->group_members
               : group_count(roce) == BIT(capacity->log_groups)) ||
        !vcx_memory_take(qp->obj.fn->adapter,
                         VCX_MEMBER_MEMORY + (group ? 0 : VCX_GROUP_MEMORY),
                         NULL)) {
        return false;
    }
    g_ptr_array_add((group ?: add_group(roce, gid))->members, qp);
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
    vcx_memory_give(qp->obj.fn->adapter, VCX_MEMBER_MEMORY);
    if (!group->members->len) {
        g_tree_remove(roce->groups, gid);
    }
    if (!group_count(roce)) {
        vcx_multicast_reset(roce);
    }
    return true;
}

void vcx_multicast_reset(VcxRoce *roce)
{
    g_clear_pointer(&roce->groups, g_tree_destroy);
}

static gboolean save_group(gpointer gid, gpointer value, gpointer opaque)
{
    const Group *group = value;
    VcxStream *s = opaque;

    vcx_save_bytes(s, gid, VCX_GID_SIZE);
    vcx_save_number(s, group->members->len);
    for (unsigned i = 0; i < group->members->len; i++) {
        const VcxQp *qp = g_ptr_array_index(group->members, i);

        vcx_save_number(s, qp->obj.number);
    }
    return false;
}

void vcx_multicast_save(VcxRoce *roce, VcxStream *s)
{
    vcx_save_number(s, group_count(roce));
    if (roce->groups) {
        g_tree_foreach(roce->groups, save_group, s);
    }
}

static void load_group(VcxRoce *roce, const VcxCapacity *capacity, VcxStream *s)
{
    uint8_t gid[VCX_GID_SIZE];
    unsigned left;

    vcx_load_bytes(s, gid, sizeof(gid));
    left = vcx_load_number(s, "the size of a multicast group", 1,
                           capacity->group_members);
    while (left-- && vcx_load_ok(s)) {
        VcxQp *qp = vcx_object_load_reference(roce->fn, s, VCX_KIND_QP);

        vcx_require(s, qp && qp->transport->joins_groups &&
                    vcx_gid_is_multicast(gid) &&
                    vcx_multicast_join(qp, gid, capacity),
                    "a QP cannot join its multicast group");
    }
}

void vcx_multicast_load(VcxRoce *roce, const VcxCapacity *capacity,
                        VcxStream *s)
{
    unsigned left = vcx_load_number(s, "the number of multicast groups", 0,
                                    BIT(capacity->log_groups));

    while (left-- && vcx_load_ok(s)) {
        load_group(roce, capacity, s);
    }
}
