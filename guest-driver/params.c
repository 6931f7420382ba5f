// SPDX-License-Identifier: GPL-2.0
/* The module's parameters. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mlx5/driver.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "binding.h"

#define VCX_LIST_SEPARATORS " ,\n"

static char *vcx_devices;
enum vcx_cache_mode vcx_cache_mode = VCX_CACHE_WARM;

static const char * const vcx_cache_modes[] = {
	[VCX_CACHE_WARM] = "warm",
	[VCX_CACHE_COLD] = "cold",
	[VCX_CACHE_OFF] = "off",
};

/* Returns whether a word of the list names @pdev, or -EINVAL if it is malformed. */
static int vcx_word_names(const char *word, int length, struct pci_dev *pdev)
{
	unsigned int domain, bus, slot, function;
	int used = 0;

	if (str_has_prefix(word, "all") == length)
		return true;

	if (sscanf(word, "%x:%x:%x.%x%n", &domain, &bus, &slot, &function, &used) != 4 ||
	    used != length) {
		pr_err("devices: '%.*s' is neither 'all' nor an address like 0000:01:00.0\n",
		       length, word);
		return -EINVAL;
	}
	return pdev && domain == pci_domain_nr(pdev->bus) && bus == pdev->bus->number &&
	       slot == PCI_SLOT(pdev->devfn) && function == PCI_FUNC(pdev->devfn);
}

/* The same for a whole list; without @pdev, this only checks it. */
static int vcx_list_names(const char *list, struct pci_dev *pdev)
{
	bool named = false;

	while (*(list += strspn(list, VCX_LIST_SEPARATORS))) {
		int length = strcspn(list, VCX_LIST_SEPARATORS);
		int ret = vcx_word_names(list, length, pdev);

		if (ret < 0)
			return ret;
		named |= ret;
		list += length;
	}
	return named;
}

static int vcx_set_devices(const char *value, const struct kernel_param *param)
{
	int ret = vcx_list_names(value, NULL);

	return ret < 0 ? ret : param_set_charp(value, param);
}

static int vcx_get_devices(char *buffer, const struct kernel_param *param)
{
	const char *list = vcx_devices ?: "";

	return sysfs_emit(buffer, "%.*s\n", (int)strcspn(list, "\n"), list);
}

static const struct kernel_param_ops vcx_devices_ops = {
	.set = vcx_set_devices,
	.get = vcx_get_devices,
	.free = param_free_charp,
};
module_param_cb(devices, &vcx_devices_ops, &vcx_devices, 0644);
MODULE_PARM_DESC(devices, "PCI addresses to bind, comma-separated, or 'all' (default: none)");

static int vcx_set_cache_mode(const char *value, const struct kernel_param *param)
{
	int mode = sysfs_match_string(vcx_cache_modes, value);

	if (mode < 0) {
		pr_err("mkey_cache: '%s' is not warm, cold or off\n", value);
		return mode;
	}
	vcx_cache_mode = mode;
	return 0;
}

static int vcx_get_cache_mode(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", vcx_cache_modes[vcx_cache_mode]);
}

static const struct kernel_param_ops vcx_cache_mode_ops = {
	.set = vcx_set_cache_mode,
	.get = vcx_get_cache_mode,
};
module_param_cb(mkey_cache, &vcx_cache_mode_ops, NULL, 0444);
MODULE_PARM_DESC(mkey_cache, "warm (prefilled; default), cold (keeps returned keys) or off");

bool vcx_is_wanted(struct mlx5_core_dev *mdev)
{
	bool wanted;

	/* A subfunction shares its parent's address, so it cannot be named. */
	if (!dev_is_pci(mdev->device))
		return false;

	kernel_param_lock(THIS_MODULE);
	wanted = vcx_devices && vcx_list_names(vcx_devices, mdev->pdev) > 0;
	kernel_param_unlock(THIS_MODULE);
	return wanted;
}
