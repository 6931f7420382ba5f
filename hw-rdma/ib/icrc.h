/*
 * The invariant CRC (ICRC) that ends InfiniBand and RoCE packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_IB_ICRC_H
#define VCX_IB_ICRC_H

uint32_t vcx_crc32(const void *data, size_t len);

/* Covers @len bytes from the GRH or IP header on, less what routers change. */
uint32_t ib_icrc(const uint8_t *ip, uint16_t ethertype, size_t len);

#endif
