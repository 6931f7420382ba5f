// SPDX-License-Identifier: GPL-2.0
/* Static rates, with which an InfiniBand path keeps a sender from flooding a slower link. */
#include <kunit/visibility.h>

#include "verbs.h"

/* By the card's code. */
static const u8 vcx_rates[] = {
	IB_RATE_PORT_CURRENT, IB_RATE_56_GBPS, IB_RATE_25_GBPS, IB_RATE_100_GBPS,
	IB_RATE_200_GBPS, IB_RATE_50_GBPS, IB_RATE_400_GBPS, IB_RATE_2_5_GBPS,
	IB_RATE_10_GBPS, IB_RATE_30_GBPS, IB_RATE_5_GBPS, IB_RATE_20_GBPS,
	IB_RATE_40_GBPS, IB_RATE_60_GBPS, IB_RATE_80_GBPS, IB_RATE_120_GBPS,
};

/* Chooses the card's fastest limit that does not exceed @rate, or none if there is no such. */
u8 vcx_rate_to_code(struct mlx5_core_dev *mdev, enum ib_rate rate)
{
	unsigned long supported = MLX5_CAP_GEN(mdev, stat_rate_support);
	int wanted = ib_rate_to_mbps(rate), fastest = 0;
	unsigned int code, chosen = 0;

	/* The codes end there, and a faster path must not be held back. */
	if (wanted > ib_rate_to_mbps(IB_RATE_400_GBPS))
		return 0;

	for_each_set_bit(code, &supported, ARRAY_SIZE(vcx_rates)) {
		int mbps = ib_rate_to_mbps(vcx_rates[code]);

		if (mbps <= wanted && mbps > fastest) {
			fastest = mbps;
			chosen = code;
		}
	}
	return chosen;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_rate_to_code);

/* @code has four bits. */
enum ib_rate vcx_code_to_rate(u8 code)
{
	return vcx_rates[code];
}
EXPORT_SYMBOL_IF_KUNIT(vcx_code_to_rate);
