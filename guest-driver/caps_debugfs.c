// SPDX-License-Identifier: GPL-2.0
/* The firmware's capability pages in debugfs, as mlx5_core has read them. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "verbs.h"

/* One line for each page that is not all zeros: its type, then its dwords. */
static int vcx_caps_show(struct seq_file *file, void *unused)
{
	struct mlx5_core_dev *mdev = file->private;
	unsigned int type, i;

	for (type = 0; type < ARRAY_SIZE(mdev->caps.hca); type++) {
		struct mlx5_hca_cap *page = mdev->caps.hca[type];

		if (!page || !memchr_inv(page->cur, 0, sizeof(page->cur)))
			continue;
		seq_printf(file, "0x%02x", type);
		for (i = 0; i < ARRAY_SIZE(page->cur); i++)
			seq_printf(file, " %4phN", &page->cur[i]);
		seq_putc(file, '\n');
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vcx_caps);

int vcx_caps_debugfs_init(struct vcx_dev *dev)
{
	/* Under kernel lockdown, only debugfs files of mode 0444 can be opened. */
	dev->caps_file = debugfs_create_file("capabilities", 0444,
					     mlx5_debugfs_get_dev_root(dev->mdev),
					     dev->mdev, &vcx_caps_fops);
	return 0;
}

void vcx_caps_debugfs_cleanup(struct vcx_dev *dev)
{
	debugfs_remove(dev->caps_file);
}
