// SPDX-License-Identifier: GPL-2.0
/*
 * The UMR queue: a kernel QP for user-mode memory registration (UMR) work requests,
 * which change a memory key without a firmware command.
 *
 * A request that fails takes the QP to the error state, and with it the
 * requests of other callers. Each request therefore stays on a list until its
 * own outcome is known. The caller whose request failed or timed out restarts
 * the QP and posts the remaining ones again.
 */
#define dev_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/sched/mm.h>
#include <linux/semaphore.h>

#include "compat.h"
#include "hw_cq.h"
#include "hw_qp.h"
#include "trace.h"
#include "umr_queue.h"
#include "umr_wqe.h"
#include "vcx_dev.h"

#define VCX_UMR_REQUESTS	64
/* How long the card has for a request, once those before it are done. */
#define VCX_UMR_TIMEOUT		(10 * HZ)
/* How long a caller waits in all, however many requests ahead of its own get stuck. */
#define VCX_UMR_PATIENCE	(3 * VCX_UMR_TIMEOUT)
#define VCX_UMR_CHECK_PERIOD	HZ
/* Most requests take less than an interrupt and a wake-up would. */
#define VCX_UMR_POLL_US		20

struct vcx_umr {
	struct vcx_dev *dev;
	struct vcx_hw_cq cq;
	struct vcx_hw_qp qp;
	/* Keeps the requests within both rings. */
	struct semaphore slots;
	/* Serialises recovery. */
	struct mutex recovery_lock;
	/* Guards both rings and the fields below. */
	spinlock_t lock;
	/* The unfinished requests, oldest first. */
	struct list_head requests;
	/* When the card could start on the oldest request, in jiffies. */
	unsigned long oldest_since;
	/* The QP needs a restart; until then, requests only queue up. */
	bool halted;
};

struct vcx_umr_request {
	const struct vcx_umr_wqe *wqe;
	struct list_head link;
	struct completion done;
	int status;
	bool posted;
	u16 index;
};

static void vcx_umr_post(struct vcx_umr *umr, struct vcx_umr_request *request)
{
	request->posted = true;
	request->index = umr->qp.sq_head;
	vcx_hw_qp_push(&umr->qp, MLX5_OPCODE_UMR, request->wqe, vcx_umr_wqe_size(request->wqe));
}

static void vcx_umr_finish(struct vcx_umr_request *request, int status)
{
	list_del_init(&request->link);
	request->status = status;
	complete(&request->done);
}

static void vcx_umr_fail_all(struct vcx_umr *umr, int status)
{
	struct vcx_umr_request *request, *next;

	list_for_each_entry_safe(request, next, &umr->requests, link)
		vcx_umr_finish(request, status);
}

static void vcx_umr_handle_cqe(struct vcx_dev *dev, struct mlx5_cqe64 *cqe)
{
	u16 index = be16_to_cpu(cqe->wqe_counter);
	struct vcx_umr_request *request, *next;
	struct vcx_umr *umr = dev->umr;
	int status = 0;

	if (get_cqe_opcode(cqe) != MLX5_CQE_REQ) {
		/* This request was only flushed. It has not run, and will be posted again. */
		if (umr->halted && vcx_cqe_syndrome(cqe) == MLX5_CQE_SYNDROME_WR_FLUSH_ERR)
			return;

		dev_warn_ratelimited(dev->mdev->device, "UMR failed with syndrome %#x\n",
				     vcx_cqe_syndrome(cqe));
		umr->halted = true;
		status = -EIO;
	}

	/* The queue runs in order, so a CQE also completes earlier requests whose CQE was lost. */
	list_for_each_entry_safe(request, next, &umr->requests, link) {
		if (!request->posted || (s16)(request->index - index) > 0)
			break;
		vcx_umr_finish(request, status);
	}
	umr->oldest_since = jiffies;
}

static void vcx_umr_reap(struct vcx_dev *dev)
{
	struct mlx5_cqe64 *cqe;

	lockdep_assert_held(&dev->umr->lock);

	while ((cqe = vcx_hw_cq_pop(&dev->umr->cq)))
		vcx_umr_handle_cqe(dev, cqe);
	vcx_hw_cq_release(&dev->umr->cq);
}

static void vcx_umr_interrupt(struct mlx5_core_cq *mcq, struct mlx5_eqe *eqe)
{
	struct vcx_dev *dev = container_of(mcq, struct vcx_umr, cq.mcq)->dev;
	unsigned long flags;

	spin_lock_irqsave(&dev->umr->lock, flags);
	vcx_umr_reap(dev);
	if (!list_empty(&dev->umr->requests))
		vcx_hw_cq_arm(dev, &dev->umr->cq, false);
	spin_unlock_irqrestore(&dev->umr->lock, flags);
}

static int vcx_umr_start_qp(struct vcx_dev *dev)
{
	static const u16 steps[] = {
		MLX5_CMD_OP_RST2INIT_QP,
		MLX5_CMD_OP_INIT2RTR_QP,
		MLX5_CMD_OP_RTR2RTS_QP,
	};
	int i, err = 0;

	for (i = 0; !err && i < ARRAY_SIZE(steps); i++) {
		struct vcx_qp_transition transition = {};

		err = vcx_hw_qp_advance(dev, &dev->umr->qp, steps[i], 0, &transition);
	}
	return err;
}

static int vcx_umr_restart_qp(struct vcx_dev *dev)
{
	struct vcx_umr *umr = dev->umr;
	int err;

	err = vcx_hw_qp_to_reset(dev, &umr->qp);
	if (err)
		return err;

	spin_lock_irq(&umr->lock);
	vcx_umr_reap(dev);
	vcx_hw_qp_rewind(&umr->qp);
	spin_unlock_irq(&umr->lock);

	return vcx_umr_start_qp(dev);
}

/* If this fails too, so does every request, and the next one tries again. */
static void vcx_umr_recover(struct vcx_dev *dev)
{
	struct vcx_umr_request *request;
	struct vcx_umr *umr = dev->umr;
	unsigned int flags;
	int err;

	guard(mutex)(&umr->recovery_lock);

	if (!READ_ONCE(umr->halted))
		return;

	/* Commands allocate memory, and reclaim may be waiting for this queue. */
	flags = memalloc_noreclaim_save();
	err = vcx_is_dead(dev) ? -EIO : vcx_umr_restart_qp(dev);
	memalloc_noreclaim_restore(flags);

	spin_lock_irq(&umr->lock);
	trace_vcx_umr_recover(list_count_nodes(&umr->requests), err);
	if (err || vcx_is_dead(dev)) {
		vcx_umr_fail_all(umr, -EIO);
	} else {
		umr->halted = false;
		umr->oldest_since = jiffies;
		list_for_each_entry(request, &umr->requests, link)
			vcx_umr_post(umr, request);
		vcx_hw_qp_ring(dev, &umr->qp);
	}
	spin_unlock_irq(&umr->lock);
}

/* The card has died: no CQE will come. */
void vcx_umr_abort(struct vcx_dev *dev)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->umr->lock, flags);
	dev->umr->halted = true;
	vcx_umr_fail_all(dev->umr, -EIO);
	spin_unlock_irqrestore(&dev->umr->lock, flags);
}

/* Returns false if the request has to wait for a recovery. */
static bool vcx_umr_enqueue(struct vcx_dev *dev, struct vcx_umr_request *request)
{
	struct vcx_umr *umr = dev->umr;
	bool running;

	spin_lock_irq(&umr->lock);
	if (list_empty(&umr->requests))
		umr->oldest_since = jiffies;
	list_add_tail(&request->link, &umr->requests);
	if (vcx_is_dead(dev))
		umr->halted = true;

	running = !umr->halted;
	if (running) {
		vcx_umr_post(umr, request);
		vcx_hw_qp_ring(dev, &umr->qp);
	}
	spin_unlock_irq(&umr->lock);
	return running;
}

/* A request that only waits behind a stuck one, or for a restart, is not to blame. */
static bool vcx_umr_is_stuck(struct vcx_umr *umr, struct vcx_umr_request *request)
{
	return !umr->halted && list_is_first(&request->link, &umr->requests) &&
	       time_is_before_jiffies(umr->oldest_since + VCX_UMR_TIMEOUT);
}

static void vcx_umr_check(struct vcx_dev *dev, struct vcx_umr_request *request,
			  unsigned long deadline)
{
	struct vcx_umr *umr = dev->umr;

	spin_lock_irq(&umr->lock);

	/* Perhaps only the interrupt was lost. */
	vcx_umr_reap(dev);
	vcx_hw_cq_arm(dev, &umr->cq, false);

	if (vcx_is_dead(dev)) {
		umr->halted = true;
		vcx_umr_fail_all(umr, -EIO);
	} else if (!list_empty(&request->link) &&
		   (vcx_umr_is_stuck(umr, request) || time_is_before_jiffies(deadline))) {
		dev_warn_ratelimited(dev->mdev->device, "UMR timed out\n");
		umr->halted = true;
		vcx_umr_finish(request, -ETIMEDOUT);
	}
	spin_unlock_irq(&umr->lock);
}

/* Returns whether the request is done. If not, its CQE will cause an interrupt. */
static bool vcx_umr_poll(struct vcx_dev *dev, struct vcx_umr_request *request)
{
	unsigned int waited;

	for (waited = 0; ; waited++) {
		scoped_guard(spinlock_irq, &dev->umr->lock) {
			vcx_umr_reap(dev);
			if (list_empty(&request->link))
				return true;
			if (waited == VCX_UMR_POLL_US) {
				vcx_hw_cq_arm(dev, &dev->umr->cq, false);
				return false;
			}
		}
		udelay(1);
	}
}

/* Posts @wqe, and waits for its outcome for a bounded time. */
int vcx_umr_execute(struct vcx_dev *dev, const struct vcx_umr_wqe *wqe)
{
	struct vcx_umr_request request = { .wqe = wqe };
	unsigned long deadline = jiffies + VCX_UMR_PATIENCE;

	init_completion(&request.done);

	if (down_timeout(&dev->umr->slots, VCX_UMR_PATIENCE))
		return -ETIMEDOUT;
	if (!vcx_umr_enqueue(dev, &request))
		vcx_umr_recover(dev);

	if (!vcx_umr_poll(dev, &request))
		while (!wait_for_completion_timeout(&request.done, VCX_UMR_CHECK_PERIOD))
			vcx_umr_check(dev, &request, deadline);

	/* The reset also stops the card from running a request given up on. */
	if (request.status)
		vcx_umr_recover(dev);
	up(&dev->umr->slots);

	trace_vcx_umr(be32_to_cpu(wqe->ctrl.umr_mkey), be64_to_cpu(wqe->umr.mkey_mask),
		      request.status);
	return request.status;
}

static int vcx_umr_create_cq(struct vcx_dev *dev)
{
	struct vcx_hw_cq *cq = &dev->umr->cq;

	/* A CQE's slot is released only after its caller may have posted again. */
	cq->depth = 2 * VCX_UMR_REQUESTS;
	cq->mcq.comp = vcx_umr_interrupt;
	return vcx_hw_cq_open(dev, cq);
}

static int vcx_umr_create_qp(struct vcx_dev *dev)
{
	struct vcx_hw_qp *qp = &dev->umr->qp;
	int err;

	vcx_hw_qp_init(dev, qp, MLX5_QP_ST_REG_UMR, dev->pdn);
	qp->send_cqn = dev->umr->cq.mcq.cqn;
	qp->recv_cqn = dev->umr->cq.mcq.cqn;
	qp->sq_depth = roundup_pow_of_two(VCX_UMR_REQUESTS * VCX_UMR_WQEBBS);
	err = vcx_hw_qp_alloc_rings(dev, qp);
	if (err)
		return err;

	err = vcx_hw_qp_create(dev, qp);
	if (err)
		goto err_rings;

	err = vcx_umr_start_qp(dev);
	if (err)
		goto err_qp;
	return 0;

err_qp:
	vcx_hw_qp_destroy(dev, qp);
err_rings:
	vcx_queue_mem_free(dev, &qp->mem);
	return err;
}

/* All is made now, so that a cache hit never needs a firmware command. */
int vcx_umr_queue_init(struct vcx_dev *dev)
{
	struct vcx_umr *umr = kzalloc(sizeof(*umr), GFP_KERNEL);
	int err;

	if (!umr)
		return -ENOMEM;

	dev->umr = umr;
	umr->dev = dev;
	sema_init(&umr->slots, VCX_UMR_REQUESTS);
	mutex_init(&umr->recovery_lock);
	spin_lock_init(&umr->lock);
	INIT_LIST_HEAD(&umr->requests);

	err = vcx_umr_create_cq(dev);
	if (err)
		goto err_umr;

	err = vcx_umr_create_qp(dev);
	if (err)
		goto err_cq;
	return 0;

err_cq:
	vcx_hw_cq_close(dev, &dev->umr->cq);
err_umr:
	kfree(umr);
	return err;
}

void vcx_umr_queue_cleanup(struct vcx_dev *dev)
{
	struct vcx_umr *umr = dev->umr;

	vcx_hw_qp_to_reset(dev, &umr->qp);
	vcx_hw_qp_destroy(dev, &umr->qp);
	vcx_queue_mem_free(dev, &umr->qp.mem);
	vcx_hw_cq_close(dev, &dev->umr->cq);
	mutex_destroy(&umr->recovery_lock);
	kfree(umr);
}
