// SPDX-License-Identifier: GPL-2.0
/*
 * The multicast groups of a QP.
 *
 * The core counts one attachment for each pair of GID and LID, and never lets
 * go of a QP until each has been undone. The card knows only the GID.
 */
#include "verbs.h"

struct vcx_group {
	struct list_head link;
	union ib_gid gid;
	/* Zero if the card refused to detach the QP. */
	unsigned int attachments;
};

static struct vcx_group *vcx_find_group(struct vcx_qp *qp, const union ib_gid *gid)
{
	struct vcx_group *group;

	list_for_each_entry(group, &qp->groups, link)
		if (!memcmp(&group->gid, gid, sizeof(*gid)))
			return group;
	return NULL;
}

static struct vcx_group *vcx_join(struct vcx_qp *qp, union ib_gid *gid)
{
	struct vcx_group *group = kzalloc(sizeof(*group), GFP_KERNEL);
	int err;

	if (!group)
		return ERR_PTR(-ENOMEM);

	err = mlx5_core_attach_mcg(to_vcx_dev(qp->ibqp.device)->mdev, gid, qp->hw.qpn);
	if (err) {
		kfree(group);
		return ERR_PTR(err);
	}
	group->gid = *gid;
	list_add(&group->link, &qp->groups);
	return group;
}

static int vcx_leave(struct vcx_qp *qp, struct vcx_group *group)
{
	return mlx5_core_detach_mcg(to_vcx_dev(qp->ibqp.device)->mdev, &group->gid, qp->hw.qpn);
}

static void vcx_forget_group(struct vcx_group *group)
{
	list_del(&group->link);
	kfree(group);
}

/* The core has checked that the QP is UD, and that the GID is a group's. */
int vcx_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	struct vcx_group *group;

	if (!ibqp->device->attrs.max_mcast_qp_attach)
		return vcx_refuse(ibqp->device, -EOPNOTSUPP, "the card has no multicast groups");

	guard(mutex)(&qp->state_lock);

	group = vcx_find_group(qp, gid) ?: vcx_join(qp, gid);
	if (IS_ERR(group))
		return PTR_ERR(group);

	group->attachments++;
	return 0;
}

/* The core does not let a process retry a failed detach, so QP destruction retries it. */
int vcx_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	struct vcx_group *group;

	guard(mutex)(&qp->state_lock);

	group = vcx_find_group(qp, gid);
	if (!group || !group->attachments)
		return vcx_refuse(ibqp->device, -EINVAL, "QP %#x is not in the group %pI6c",
				  ibqp->qp_num, gid);

	if (!--group->attachments && !vcx_leave(qp, group))
		vcx_forget_group(group);
	return 0;
}

/* For a QP that is being destroyed. */
void vcx_leave_groups(struct vcx_qp *qp)
{
	struct vcx_group *group, *next;

	list_for_each_entry_safe(group, next, &qp->groups, link) {
		vcx_leave(qp, group);
		vcx_forget_group(group);
	}
}
