// SPDX-License-Identifier: GPL-2.0
/*
 * The events of an InfiniBand port. The core caches the port's attributes, and
 * reads them again only after an event, so none may be lost.
 */
#include <kunit/visibility.h>

#include "event.h"
#include "ib_port.h"
#include "verbs.h"

static const struct {
	u8 subtype;
	enum ib_event_type event;
} vcx_port_events[] = {
	{ MLX5_PORT_CHANGE_SUBTYPE_DOWN, IB_EVENT_PORT_ERR },
	{ MLX5_PORT_CHANGE_SUBTYPE_INITIALIZED, IB_EVENT_PORT_ERR },
	{ MLX5_PORT_CHANGE_SUBTYPE_ACTIVE, IB_EVENT_PORT_ACTIVE },
	{ MLX5_PORT_CHANGE_SUBTYPE_LID, IB_EVENT_LID_CHANGE },
	{ MLX5_PORT_CHANGE_SUBTYPE_PKEY, IB_EVENT_PKEY_CHANGE },
	{ MLX5_PORT_CHANGE_SUBTYPE_GUID, IB_EVENT_GID_CHANGE },
	{ MLX5_PORT_CHANGE_SUBTYPE_CLIENT_REREG, IB_EVENT_CLIENT_REREGISTER },
};

static_assert(ARRAY_SIZE(vcx_port_events) == VCX_PORT_EVENTS);

static void vcx_news_remove(struct vcx_port_news *news, unsigned int place)
{
	memmove(news->rows + place, news->rows + place + 1, --news->count - place);
}

/* An event that is still waiting moves to the end, so a flood needs no memory. */
VISIBLE_IF_KUNIT void vcx_news_add(struct vcx_port_news *news, u8 subtype)
{
	unsigned long flags;
	unsigned int row;
	u8 *earlier;

	for (row = 0; vcx_port_events[row].subtype != subtype;)
		if (++row == ARRAY_SIZE(vcx_port_events))
			return;

	spin_lock_irqsave(&news->lock, flags);
	earlier = memchr(news->rows, row, news->count);
	if (earlier)
		vcx_news_remove(news, earlier - news->rows);
	news->rows[news->count++] = row;
	spin_unlock_irqrestore(&news->lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_news_add);

/* Returns the oldest event, or -EAGAIN. */
VISIBLE_IF_KUNIT int vcx_news_take(struct vcx_port_news *news)
{
	int event = -EAGAIN;

	spin_lock_irq(&news->lock);
	if (news->count) {
		event = vcx_port_events[news->rows[0]].event;
		vcx_news_remove(news, 0);
	}
	spin_unlock_irq(&news->lock);
	return event;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_news_take);

/* Until the device is registered, the events wait. */
static void vcx_announce_news(struct work_struct *work)
{
	struct vcx_dev *dev = container_of(work, struct vcx_dev, ib.news_work);
	int event;

	if (!ib_device_try_get(&dev->ibdev))
		return;

	while ((event = vcx_news_take(&dev->ib.news)) >= 0) {
		/* Whoever learns of a new partition may send to it at once. */
		if (event == IB_EVENT_PKEY_CHANGE || event == IB_EVENT_PORT_ACTIVE)
			vcx_gsi_follow_pkeys(dev);
		vcx_dispatch_event(dev, event);
	}
	ib_device_put(&dev->ibdev);
}

static int vcx_port_changed(struct notifier_block *nb, unsigned long type, void *data)
{
	struct vcx_dev *dev = container_of(nb, struct vcx_dev, ib.event_nb);
	const struct mlx5_eqe *eqe = data;

	if (type != MLX5_EVENT_TYPE_PORT_CHANGE)
		return NOTIFY_DONE;

	vcx_news_add(&dev->ib.news, eqe->sub_type);
	schedule_work(&dev->ib.news_work);
	return NOTIFY_OK;
}

/* This comes before the core first reads the port. */
int vcx_port_events_init(struct vcx_dev *dev)
{
	spin_lock_init(&dev->ib.news.lock);
	INIT_WORK(&dev->ib.news_work, vcx_announce_news);
	dev->ib.event_nb.notifier_call = vcx_port_changed;
	return mlx5_notifier_register(dev->mdev, &dev->ib.event_nb);
}

/* Announces what has happened during the registration, or a move to another namespace. */
int vcx_port_events_start(struct ib_device *ibdev)
{
	schedule_work(&to_vcx_dev(ibdev)->ib.news_work);
	return 0;
}

void vcx_port_events_cleanup(struct vcx_dev *dev)
{
	mlx5_notifier_unregister(dev->mdev, &dev->ib.event_nb);
	cancel_work_sync(&dev->ib.news_work);
}
