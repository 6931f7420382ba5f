// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions with on-demand paging (ODP).
 *
 * An explicit MR is a single range. An implicit MR covers every address with an
 * indirect (KSM) root key, each slot of which holds either the null key or the key of
 * a child range. Page faults create children. Only one work item and deregistration
 * remove them, so an invalidation never has to.
 *
 * Under the memory scheme, a fault names the innermost key. So each MR has a null key
 * of its own, and we list that key and the children's keys to find the MR from them.
 */
#include "mkey.h"
#include "odp.h"
#include "umr.h"
#include "umr_wqe.h"
#include "verbs.h"

/* Linux hands out higher addresses only to programs that ask for them. */
#define VCX_IMPLICIT_ADDRESS_BITS	48

#define VCX_MTTS_PER_SLOT	VCX_MTTS_PER_OCTOWORD
/* One mapping step holds the process's mmap lock, so keep it short. */
#define VCX_MAP_STEP		SZ_64M

static struct vcx_dev *vcx_odp_dev(const struct vcx_odp *odp)
{
	return to_vcx_dev(vcx_odp_umem(odp)->ibdev);
}

/* The index may still be listed for an MR that has lost its key. */
static int vcx_list_key(struct vcx_odp *odp, u32 key)
{
	return xa_err(xa_store(&vcx_odp_dev(odp)->paging.mrs, mlx5_mkey_to_idx(key), odp,
			       GFP_KERNEL));
}

static void vcx_unlist_key(struct vcx_odp *odp, u32 key)
{
	xa_cmpxchg(&vcx_odp_dev(odp)->paging.mrs, mlx5_mkey_to_idx(key), odp, NULL, 0);
}

static void vcx_close_child(struct vcx_odp *odp, struct vcx_odp_range *child)
{
	vcx_unlist_key(odp, child->mkey.key);
	vcx_odp_range_close(child);
}

static void vcx_fill_slots(void *source, struct mlx5_mtt *mtts, u32 first, u32 count)
{
	struct mlx5_klm *slot = (struct mlx5_klm *)mtts;
	struct vcx_odp *odp = source;
	const struct vcx_paging *paging = &vcx_odp_dev(odp)->paging;
	u32 null_key = paging->by_memory ? odp->absent.key : paging->null_key;
	u64 index;

	for (index = first / VCX_MTTS_PER_SLOT; index < (first + count) / VCX_MTTS_PER_SLOT;
	     index++) {
		struct vcx_odp_range *child = xa_load(&odp->children, index);

		*slot++ = (struct mlx5_klm) {
			.bcount = cpu_to_be32(BIT(VCX_CHILD_SHIFT)),
			.key = cpu_to_be32(child ? child->mkey.key : null_key),
			.va = cpu_to_be64(child || paging->by_memory ? index << VCX_CHILD_SHIFT : 0),
		};
	}
}

static int vcx_update_slot(struct vcx_odp *odp, unsigned long index)
{
	struct vcx_table_write write = {
		.mkey = odp->mr->mkey.key,
		.first = ALIGN_DOWN(index * VCX_MTTS_PER_SLOT, VCX_UMR_MTT_ALIGN),
		.count = VCX_UMR_MTT_ALIGN,
		.fill = vcx_fill_slots,
		.source = odp,
		.indirect = true,
	};

	lockdep_assert_held(&odp->lock);
	return vcx_umr_write(vcx_odp_dev(odp), &write);
}

/* If the slot cannot be cleared the child stays, since the card may still use it. */
static void vcx_remove_child(struct vcx_odp *odp, unsigned long index,
			     struct vcx_odp_range *child)
{
	/* A reservation reads as NULL, and can be filled again without memory. */
	xa_store(&odp->children, index, XA_ZERO_ENTRY, GFP_KERNEL);
	if (vcx_update_slot(odp, index)) {
		xa_store(&odp->children, index, child, GFP_KERNEL);
		child->unlisted = true;
		return;
	}
	xa_erase(&odp->children, index);
	vcx_close_child(odp, child);
}

static void vcx_reap_children(struct work_struct *work)
{
	struct vcx_odp *odp = container_of(work, struct vcx_odp, reap_work.work);
	struct vcx_odp_range *child;
	unsigned long index;

	guard(mutex)(&odp->lock);

	xa_for_each(&odp->children, index, child)
		if (!child->users && vcx_odp_range_is_empty(child))
			vcx_remove_child(odp, index, child);
}

static struct vcx_odp_range *vcx_add_child(struct vcx_odp *odp, unsigned long index)
{
	struct vcx_mapping mapping = odp->mr->mapping;
	struct vcx_odp_range *child;
	int err;

	mapping.iova = (u64)index << VCX_CHILD_SHIFT;
	mapping.length = BIT(VCX_CHILD_SHIFT);
	child = vcx_odp_range_open(vcx_odp_dev(odp),
				   ib_umem_odp_alloc_child(odp->root, mapping.iova, mapping.length,
							   &vcx_odp_range_ops),
				   &mapping, &odp->watcher);
	if (IS_ERR(child))
		return child;

	child->unlisted = true;
	err = vcx_odp_dev(odp)->paging.by_memory ? vcx_list_key(odp, child->mkey.key) : 0;
	if (!err)
		err = xa_insert(&odp->children, index, child, GFP_KERNEL);
	if (err) {
		vcx_close_child(odp, child);
		return ERR_PTR(err);
	}
	return child;
}

static struct vcx_odp_range *vcx_get_child(struct vcx_odp *odp, unsigned long index)
{
	struct vcx_odp_range *child;
	int err;

	guard(mutex)(&odp->lock);

	child = xa_load(&odp->children, index) ?: vcx_add_child(odp, index);
	if (IS_ERR(child))
		return child;

	err = child->unlisted ? vcx_update_slot(odp, index) : 0;
	if (err) {
		vcx_odp_range_report_if_empty(child);
		return ERR_PTR(err);
	}
	child->unlisted = false;
	child->users++;
	return child;
}

static void vcx_put_child(struct vcx_odp *odp, struct vcx_odp_range *child)
{
	guard(mutex)(&odp->lock);

	child->users--;
	vcx_odp_range_report_if_empty(child);
}

/* The bytes lie within one child, if there are children. */
static int vcx_map_step(struct vcx_odp *odp, u64 start, u64 length, enum vcx_paging_need need)
{
	struct vcx_odp_range *child;
	int ret;

	if (odp->range)
		return vcx_odp_range_map(odp->range, start, length, need);

	child = vcx_get_child(odp, start >> VCX_CHILD_SHIFT);
	if (IS_ERR(child))
		return PTR_ERR(child);

	ret = vcx_odp_range_map(child, start, length, need);
	vcx_put_child(odp, child);
	return ret;
}

/* Maps the pages of @length bytes at @iova, and adds their number to @counter. */
int vcx_odp_map(struct vcx_odp *odp, u64 iova, u64 length, enum vcx_paging_need need,
		atomic64_t *counter)
{
	const struct vcx_mapping *mapping = &odp->mr->mapping;
	u64 size = odp->range ? mapping->length : (u64)mapping->npages << VCX_CHILD_SHIFT;
	u64 offset = iova - mapping->iova;
	u64 start = vcx_odp_umem(odp)->address + offset;
	u64 step;

	if (offset > size || length > size - offset)
		return -EFAULT;
	if (need == VCX_PAGE_FOR_WRITING && !vcx_odp_umem(odp)->writable)
		return -EPERM;

	for (; length; start += step, length -= step) {
		int pages;

		step = min(length, VCX_MAP_STEP - (start & (VCX_MAP_STEP - 1)));
		pages = vcx_map_step(odp, start, step, need);
		if (pages < 0)
			return pages;
		atomic64_add(pages, counter);
	}
	return 0;
}

static struct vcx_odp *vcx_odp_get_by_index(struct vcx_dev *dev, u32 key)
{
	struct vcx_odp *odp;

	xa_lock(&dev->paging.mrs);
	odp = xa_load(&dev->paging.mrs, mlx5_mkey_to_idx(key));
	if (odp && !refcount_inc_not_zero(&odp->refs))
		odp = NULL;
	xa_unlock(&dev->paging.mrs);
	return odp;
}

/* Finds an MR by the key that its users know. */
struct vcx_odp *vcx_odp_get(struct vcx_dev *dev, u32 key)
{
	struct vcx_odp *odp __free(vcx_odp) = vcx_odp_get_by_index(dev, key);

	return odp && odp->mr->mkey.key == key ? no_free_ptr(odp) : NULL;
}

static bool vcx_odp_has_part(struct vcx_odp *odp, u32 key, u64 iova)
{
	struct vcx_odp_range *child;

	if (odp->range)
		return key == odp->range->mkey.key;

	guard(mutex)(&odp->lock);

	child = xa_load(&odp->children, iova >> VCX_CHILD_SHIFT);
	return key == odp->absent.key || (child && key == child->mkey.key);
}

/* Finds an MR by a key whose table has, or lacks, its page at @iova. */
struct vcx_odp *vcx_odp_get_by_part(struct vcx_dev *dev, u32 key, u64 iova)
{
	struct vcx_odp *odp __free(vcx_odp) = vcx_odp_get_by_index(dev, key);

	return odp && vcx_odp_has_part(odp, key, iova) ? no_free_ptr(odp) : NULL;
}

void vcx_odp_put(struct vcx_odp *odp)
{
	if (odp && refcount_dec_and_test(&odp->refs))
		complete(&odp->released);
}

static int vcx_open_explicit(struct vcx_dev *dev, struct vcx_odp *odp, u64 start)
{
	struct vcx_mapping *mapping = &odp->mr->mapping;
	struct vcx_odp_range *range;

	range = vcx_odp_range_open(dev, ib_umem_odp_get(&dev->ibdev, start, mapping->length,
							mapping->access, &vcx_odp_range_ops),
				   mapping, &odp->watcher);
	if (IS_ERR(range))
		return PTR_ERR(range);

	odp->range = range;
	odp->mr->mkey = range->mkey;
	return 0;
}

/* No length limits this key, so every slot that its last user left must be overwritten. */
static int vcx_enable_root(struct vcx_dev *dev, struct vcx_odp *odp)
{
	struct vcx_table_write write = {
		.mkey = odp->mr->mkey.key,
		.count = odp->mr->mkey.class.ndescs * VCX_MTTS_PER_SLOT,
		.fill = vcx_fill_slots,
		.source = odp,
		.enable = &odp->mr->mapping,
		.indirect = true,
	};
	int err;

	err = vcx_umr_buffer_alloc(&write.buffer, write.count) ?: vcx_umr_write(dev, &write);
	kfree(write.buffer.mtts);
	return err;
}

static int vcx_open_null_key(struct vcx_dev *dev, struct vcx_odp *odp)
{
	const struct vcx_mapping *mapping = &odp->mr->mapping;

	return dev->paging.by_memory ?
	       vcx_mkey_map_nothing(dev, &odp->absent, mapping->pdn, mapping->access) : 0;
}

/* It maps no memory, so if the card refuses to destroy it, only its index is leaked. */
static void vcx_close_null_key(struct vcx_dev *dev, struct vcx_odp *odp)
{
	if (!dev->paging.by_memory)
		return;

	vcx_unlist_key(odp, odp->absent.key);
	vcx_mkey_unmap(dev, &odp->absent);
}

static int vcx_open_implicit(struct vcx_dev *dev, struct vcx_odp *odp)
{
	unsigned int bits = min(order_base_2(TASK_SIZE), VCX_IMPLICIT_ADDRESS_BITS);
	struct vcx_mapping *mapping = &odp->mr->mapping;
	struct vcx_mkey *mkey = &odp->mr->mkey;
	int err;

	if (!(dev->paging.caps.general_caps & IB_ODP_SUPPORT_IMPLICIT))
		return vcx_refuse(&dev->ibdev, -EOPNOTSUPP, "the card has no implicit MRs");

	odp->root = ib_umem_odp_alloc_implicit(&dev->ibdev, mapping->access);
	if (IS_ERR(odp->root))
		return vcx_refuse(&dev->ibdev, PTR_ERR(odp->root),
				  "an implicit MR cannot have the access flags %#x", mapping->access);

	odp->watcher.emptied = &odp->reap_work;
	mapping->page_shift = VCX_CHILD_SHIFT;
	mapping->npages = BIT(bits - VCX_CHILD_SHIFT);
	err = vcx_open_null_key(dev, odp);
	if (err)
		goto err_umem;

	err = vcx_mkey_take(dev, mkey, MLX5_MKC_ACCESS_MODE_KSM, mapping->access, mapping->npages);
	if (err)
		goto err_null_key;

	err = vcx_enable_root(dev, odp);
	if (!err)
		return 0;

	vcx_mkey_give_up(dev, mkey, vcx_mkey_stop(dev, mkey));
err_null_key:
	vcx_close_null_key(dev, odp);
err_umem:
	ib_umem_odp_release(odp->root);
	return err;
}

/* Gives @mr, which has its mapping, a key that is backed by the current process. */
int vcx_odp_register(struct vcx_dev *dev, struct vcx_mr *mr, u64 start)
{
	struct vcx_odp *odp = kzalloc(sizeof(*odp), GFP_KERNEL);
	int err;

	if (!odp)
		return -ENOMEM;

	odp->mr = mr;
	refcount_set(&odp->refs, 1);
	init_completion(&odp->released);
	mutex_init(&odp->lock);
	xa_init(&odp->children);
	INIT_DELAYED_WORK(&odp->reap_work, vcx_reap_children);

	if (!start && mr->mapping.length == VCX_ALL_ADDRESSES)
		err = vcx_open_implicit(dev, odp);
	else
		err = vcx_open_explicit(dev, odp, start);
	if (err) {
		kfree(odp);
		return err;
	}

	err = vcx_list_key(odp, mr->mkey.key);
	if (!err && odp->root && dev->paging.by_memory)
		err = vcx_list_key(odp, odp->absent.key);
	if (err)
		vcx_odp_deregister(odp);
	else
		mr->odp = odp;
	return err;
}

static int vcx_reprotect_children(struct vcx_odp *odp, const struct vcx_mapping *mapping)
{
	struct vcx_dev *dev = vcx_odp_dev(odp);
	struct vcx_odp_range *child;
	unsigned long index;
	int err = 0;

	if (odp->root && dev->paging.by_memory)
		err = vcx_umr_reprotect(dev, &odp->absent, mapping->pdn, mapping->access);
	xa_for_each(&odp->children, index, child)
		err = vcx_odp_range_reprotect(child, mapping->pdn, mapping->access) ?: err;
	return err;
}

/* Gives all the MR's keys the PD and rights of @mapping. The root key is changed last. */
int vcx_odp_reprotect(struct vcx_odp *odp, const struct vcx_mapping *mapping)
{
	int err;

	guard(mutex)(&odp->lock);

	if (odp->range)
		err = vcx_odp_range_reprotect(odp->range, mapping->pdn, mapping->access);
	else
		err = vcx_reprotect_children(odp, mapping) ?:
		      vcx_umr_reprotect(vcx_odp_dev(odp), &odp->mr->mkey, mapping->pdn,
					mapping->access);
	if (err) {
		vcx_reprotect_children(odp, &odp->mr->mapping);
		return err;
	}

	WRITE_ONCE(odp->mr->mapping.pdn, mapping->pdn);
	odp->mr->mapping.access = mapping->access;
	return 0;
}

static void vcx_close_implicit(struct vcx_dev *dev, struct vcx_odp *odp)
{
	struct vcx_odp_range *child;
	unsigned long index;

	scoped_guard(mutex, &odp->lock) {
		vcx_mkey_give_up(dev, &odp->mr->mkey, vcx_mkey_stop(dev, &odp->mr->mkey));
		xa_for_each(&odp->children, index, child) {
			xa_erase(&odp->children, index);
			vcx_close_child(odp, child);
		}
	}
	vcx_close_null_key(dev, odp);

	/* With the children gone, nothing can queue it again. */
	cancel_delayed_work_sync(&odp->reap_work);
	ib_umem_odp_release(odp->root);
}

void vcx_odp_deregister(struct vcx_odp *odp)
{
	struct vcx_dev *dev = vcx_odp_dev(odp);

	vcx_unlist_key(odp, odp->mr->mkey.key);
	vcx_odp_put(odp);
	wait_for_completion(&odp->released);

	if (odp->range)
		vcx_odp_range_close(odp->range);
	else
		vcx_close_implicit(dev, odp);
	mutex_destroy(&odp->lock);
	kfree(odp);
}
