/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checks that log why a verb is refused, as a debug message, since an errno says
 * little. All these macros evaluate to 0 or a negative errno, so they can be chained
 * with "?:".
 */
#ifndef VCX_REFUSAL_H
#define VCX_REFUSAL_H

#include <linux/sched.h>

#include "compat.h"

#define vcx_refuse(ibdev, err, fmt, ...) ({						\
	int vcx_err = (err);								\
											\
	ibdev_dbg(ibdev, KBUILD_MODNAME " refuses %s[%d] with %pe: " fmt "\n",		\
		  current->comm, task_tgid_nr(current), ERR_PTR(vcx_err), ##__VA_ARGS__); \
	vcx_err;									\
})

#define vcx_require(ibdev, condition, ...) \
	((condition) ? 0 : vcx_refuse(ibdev, -EINVAL, __VA_ARGS__))

#define vcx_require_support(ibdev, condition, ...) \
	((condition) ? 0 : vcx_refuse(ibdev, -EOPNOTSUPP, __VA_ARGS__))

/* For what this driver leaves out by design. */
#define vcx_leave_to_mlx5(ibdev, is_wanted, feature) \
	vcx_require_support(ibdev, !(is_wanted), "only mlx5_ib has %s", feature)

static inline int vcx_check_range(struct ib_device *ibdev, const char *what, u64 value,
				  u64 least, u64 most)
{
	return vcx_require(ibdev, value >= least && value <= most,
			   "%s is %llu, outside %llu..%llu", what, value, least, most);
}

static inline int vcx_check_flags(struct ib_device *ibdev, const char *what, u64 flags, u64 known)
{
	return vcx_require_support(ibdev, !(flags & ~known), "%s has the unsupported bits %#llx",
				   what, flags & ~known);
}

static inline int vcx_check_reserved(struct ib_device *ibdev, const char *what, bool is_set)
{
	return vcx_require(ibdev, !is_set, "a reserved field of the request for %s is not 0", what);
}

/* Passes on the error of pinning or mapping a process's memory, with its usual cause. */
static inline int vcx_refuse_memory(struct ib_device *ibdev, int err, const char *what,
				    u64 start, u64 length)
{
	return vcx_refuse(ibdev, err, "%s of %llu bytes at %#llx %s", what, length, start,
			  err == -ENOMEM ? "exceeds the memory that is left, or RLIMIT_MEMLOCK (ulimit -l)" :
			  err == -EPERM ? "cannot be pinned while RLIMIT_MEMLOCK (ulimit -l) is 0" :
			  err == -EFAULT ? "is not all mapped, or not writable where it must be" :
			  err == -EINVAL ? "has a size or alignment that the card cannot map" :
					   "cannot be mapped");
}

#endif
