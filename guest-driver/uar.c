// SPDX-License-Identifier: GPL-2.0
/*
 * User access regions (UARs): the pages of the card's BAR through which a process
 * rings doorbells.
 */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "clock.h"
#include "verbs.h"

#define UVERBS_MODULE_NAME vcx_ib
#include <rdma/uverbs_named_ioctl.h>

/* Lower page offsets encode the ABI's commands, for the clock and static UARs. */
#define VCX_FIRST_MMAP_PAGE BIT(16)

#define to_vcx_uar(p) container_of(p, struct vcx_uar, entry)

/* Returns the page of the BAR that holds a UAR; large pages hold several. */
static u32 vcx_uar_page(struct ib_ucontext *ibcontext, u32 index)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibcontext->device)->mdev;

	return MLX5_CAP_GEN(mdev, uar_4k) ? index / MLX5_UARS_IN_PAGE : index;
}

static struct vcx_uar *vcx_uar_find(struct vcx_context *context, u32 index)
{
	struct ib_ucontext *ibcontext = &context->ibcontext;
	u32 page = vcx_uar_page(ibcontext, index);
	struct rdma_user_mmap_entry *entry;
	void *pgoff;

	pgoff = xa_load(&context->uars, page);
	if (!pgoff)
		return NULL;

	entry = rdma_user_mmap_entry_get_pgoff(ibcontext, xa_to_value(pgoff));
	if (!entry)
		return NULL;

	/* The offset may have gone to a new UAR between the two lookups. */
	if (vcx_uar_page(ibcontext, to_vcx_uar(entry)->index) != page) {
		rdma_user_mmap_entry_put(entry);
		return NULL;
	}
	return to_vcx_uar(entry);
}

/**
 * vcx_uar_get - look up a UAR that user space named, and hold on to it
 * @context: who must own it
 * @index: the hardware index
 *
 * A UAR is all that keeps a process from ringing another's queues, so it
 * must not pass to a new owner while a queue of the old one names it.
 *
 * Return: the UAR, or an error pointer if @context has no such UAR.
 */
struct vcx_uar *vcx_uar_get(struct vcx_context *context, u32 index)
{
	return vcx_uar_find(context, index) ?:
	       ERR_PTR(vcx_refuse(context->ibcontext.device, -EINVAL,
				  "UAR %#x does not belong to the context", index));
}

void vcx_uar_put(struct vcx_uar *uar)
{
	rdma_user_mmap_entry_put(&uar->entry);
}

int vcx_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibcontext->device)->mdev;
	struct rdma_user_mmap_entry *entry;
	struct vcx_uar *uar;
	int err;

	if (vma->vm_pgoff < VCX_FIRST_MMAP_PAGE)
		return vcx_mmap_clock(ibcontext, vma);

	entry = rdma_user_mmap_entry_get(ibcontext, vma);
	if (!entry)
		return vcx_refuse(ibcontext->device, -EINVAL,
				  "the mapping is not one shared page at the offset of a UAR");

	uar = to_vcx_uar(entry);
	err = rdma_user_mmap_io(ibcontext, vma,
				PHYS_PFN(mdev->bar_addr) + vcx_uar_page(ibcontext, uar->index),
				PAGE_SIZE,
				uar->write_combining ? pgprot_writecombine(vma->vm_page_prot) :
						       pgprot_noncached(vma->vm_page_prot),
				entry);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static void vcx_uar_free(struct mlx5_core_dev *mdev, struct vcx_uar *uar)
{
	u32 in[MLX5_ST_SZ_DW(dealloc_uar_in)] = {};

	MLX5_SET(dealloc_uar_in, in, opcode, MLX5_CMD_OP_DEALLOC_UAR);
	MLX5_SET(dealloc_uar_in, in, uar, uar->index);
	if (!uar->abandoned)
		mlx5_cmd_exec_in(mdev, dealloc_uar, in);
	kfree(uar);
}

/* The object, its mappings and its queues are all gone. */
void vcx_mmap_free(struct rdma_user_mmap_entry *entry)
{
	vcx_uar_free(to_vcx_dev(entry->ucontext->device)->mdev, to_vcx_uar(entry));
}

static struct vcx_uar *vcx_uar_alloc(struct mlx5_core_dev *mdev)
{
	u32 out[MLX5_ST_SZ_DW(alloc_uar_out)] = {};
	u32 in[MLX5_ST_SZ_DW(alloc_uar_in)] = {};
	struct vcx_uar *uar;
	int err;

	uar = kzalloc(sizeof(*uar), GFP_KERNEL);
	if (!uar)
		return ERR_PTR(-ENOMEM);

	MLX5_SET(alloc_uar_in, in, opcode, MLX5_CMD_OP_ALLOC_UAR);
	err = mlx5_cmd_exec_inout(mdev, alloc_uar, in, out);
	if (err) {
		kfree(uar);
		return ERR_PTR(err);
	}
	uar->index = MLX5_GET(alloc_uar_out, out, uar);
	return uar;
}

static struct vcx_uar *vcx_uar_create(struct ib_ucontext *ibcontext, bool write_combining)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibcontext->device)->mdev;
	struct vcx_uar *uar;
	int err;

	/* libmlx5 probes for write combining this way, so do not log it as a refusal. */
	if (write_combining && !mlx5_wc_support_get(mdev)) {
		ibdev_dbg(ibcontext->device, "no UAR can have write combining\n");
		return ERR_PTR(-EOPNOTSUPP);
	}

	uar = vcx_uar_alloc(mdev);
	if (IS_ERR(uar))
		return uar;

	uar->write_combining = write_combining;
	err = rdma_user_mmap_entry_insert_range(ibcontext, &uar->entry, PAGE_SIZE,
						VCX_FIRST_MMAP_PAGE, INT_MAX);
	if (err) {
		vcx_uar_free(mdev, uar);
		return ERR_PTR(err);
	}

	err = xa_insert(&to_vcx_context(ibcontext)->uars, vcx_uar_page(ibcontext, uar->index),
			xa_mk_value(uar->entry.start_pgoff), GFP_KERNEL);
	if (err) {
		rdma_user_mmap_entry_remove(&uar->entry);
		return ERR_PTR(err);
	}
	return uar;
}

static int vcx_uar_destroy(struct ib_uobject *uobject, enum rdma_remove_reason why,
			   struct uverbs_attr_bundle *attrs)
{
	struct vcx_uar *uar = uobject->object;
	struct ib_ucontext *ibcontext = uar->entry.ucontext;

	xa_erase(&to_vcx_context(ibcontext)->uars, vcx_uar_page(ibcontext, uar->index));
	rdma_user_mmap_entry_remove(&uar->entry);
	return 0;
}

static int UVERBS_HANDLER(MLX5_IB_METHOD_UAR_OBJ_ALLOC)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibcontext = ib_uverbs_get_ucontext(attrs);
	u32 length = PAGE_SIZE;
	struct vcx_uar *uar;
	u64 offset, type;
	int err;

	if (IS_ERR(ibcontext))
		return PTR_ERR(ibcontext);

	err = uverbs_get_const(&type, attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE);
	if (err)
		return err;
	if (type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF && type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return vcx_refuse(ibcontext->device, -EOPNOTSUPP, "UARs have no type %llu", type);

	uar = vcx_uar_create(ibcontext, type == MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF);
	if (IS_ERR(uar))
		return PTR_ERR(uar);

	/* From here on, the core destroys the UAR if the method fails. */
	uverbs_attr_get_uobject(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE)->object = uar;
	uverbs_finalize_uobj_create(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE);

	offset = rdma_user_mmap_get_offset(&uar->entry);
	return uverbs_copy_to(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET,
			      &offset, sizeof(offset)) ?:
	       uverbs_copy_to(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH,
			      &length, sizeof(length)) ?:
	       uverbs_copy_to(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID,
			      &uar->index, sizeof(uar->index));
}

#define VCX_UAR_HANDLE(id, access) \
	UVERBS_ATTR_IDR(id, MLX5_IB_OBJECT_UAR, access, UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_UAR_OBJ_ALLOC,
			    VCX_UAR_HANDLE(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, UVERBS_ACCESS_NEW),
			    VCX_RESULT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, u64),
			    VCX_RESULT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, u32),
			    VCX_RESULT(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, u32),
			    UVERBS_ATTR_CONST_IN(MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE,
						 enum mlx5_ib_uapi_uar_alloc_type, UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD_DESTROY(MLX5_IB_METHOD_UAR_OBJ_DESTROY,
				    VCX_UAR_HANDLE(MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE,
						   UVERBS_ACCESS_DESTROY));

DECLARE_UVERBS_NAMED_OBJECT(MLX5_IB_OBJECT_UAR, UVERBS_TYPE_ALLOC_IDR(vcx_uar_destroy),
			    &UVERBS_METHOD(MLX5_IB_METHOD_UAR_OBJ_DESTROY),
			    &UVERBS_METHOD(MLX5_IB_METHOD_UAR_OBJ_ALLOC));

const struct uapi_definition vcx_uar_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(MLX5_IB_OBJECT_UAR),
	{}
};
