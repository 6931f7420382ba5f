/* SPDX-License-Identifier: GPL-2.0 */
/* The class of a memory key: the attributes by which the cache sorts keys. */
#ifndef VCX_MKEY_CLASS_H
#define VCX_MKEY_CLASS_H

#include <linux/types.h>

/**
 * struct vcx_mkey_class - what UMR cannot change about a key, in tree order
 * @ats: the card asks the host to translate the key's addresses
 * @access_mode: MLX5_MKC_ACCESS_MODE_*
 * @fixed_access: the IB_ACCESS_* flags that this card's UMR cannot switch
 * @ndescs: capacity of the key's table
 */
struct vcx_mkey_class {
	bool ats;
	u8 access_mode;
	u32 fixed_access;
	u32 ndescs;
};

#endif
