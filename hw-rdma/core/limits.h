/*
 * vcx: limits on what a guest can make the device allocate or do
 *
 * docs/security.md lists them, and a test checks that page against this file.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_LIMITS_H
#define VCX_CORE_LIMITS_H

#include "qemu/units.h"

#define VCX_MAX_PORTS               2
#define VCX_MAX_VFS                 64
#define VCX_VECTORS                 64
/* Pages of BAR 0.  The last hold the device memory and its two aliases. */
#define VCX_BAR_PAGES               8192
#define VCX_UARS                    8096
#define VCX_DEVICE_MEMORY           (128 * KiB)
#define VCX_GIDS                    64
#define VCX_MAX_GIDS                255
#define VCX_Q_COUNTERS              256
#define VCX_MAX_HOST_PAGES          8192

/* Numbers of objects.  A card's profile has more of some. */
#define VCX_LOG_MAX_PD              20
#define VCX_LOG_MAX_DOMAIN          16
#define VCX_LOG_MAX_MKEY            22
#define VCX_LOG_MAX_EQ              7
#define VCX_LOG_MAX_CQ              18
#define VCX_LOG_MAX_QP              17
#define VCX_LOG_MAX_SRQ             16
#define VCX_LOG_MAX_ETH_OBJECT      12
#define VCX_LOG_MAX_FLOW_TABLE      12
#define VCX_LOG_MAX_FLOW_ACTION     16
#define VCX_LOG_MAX_GROUPS          7
#define VCX_LOG_MAX_CARD_QP         18
#define VCX_LOG_MAX_USER            15
#define VCX_LOG_MAX_UMEM            20
#define VCX_LOG_MAX_PSV             20
#define VCX_LOG_MAX_AH_MAPPING      16
#define VCX_RATES                   128
/* The width of an object's number, in a command or on the wire. */
#define VCX_NUMBER_BITS             24
/*
 * Drivers offer programs as many objects as a capability says.  These extra
 * numbers are for the drivers' own objects, a cache's idle keys and the
 * reserved numbers.
 */
#define VCX_SPARE_NUMBERS           16384

/* Entries of one object. */
#define VCX_LOG_MAX_EQ_SIZE         22
#define VCX_LOG_MAX_CQ_SIZE         22
#define VCX_LOG_MAX_WQ_SIZE         15
#define VCX_LOG_MAX_FLOW_TABLE_SIZE 20
#define VCX_LOG_MAX_KLM_LIST        16
#define VCX_LOG_MAX_TABLE_OCTOWORDS 27
#define VCX_MAX_UMEM_PAGES          4194304
#define VCX_LOG_MAX_READS           4
#define VCX_LOG_MAX_STREAMS         8
#define VCX_LOG_MAX_FAILED_STREAMS  2
#define VCX_MAX_DC_CONNECTIONS      16384
#define VCX_LOG_MAX_UNICAST_LIST    7
#define VCX_LOG_MAX_MULTICAST_LIST  10
#define VCX_LOG_MAX_VLAN_LIST       12

#define VCX_MAX_GROUP_MEMBERS       64
#define VCX_LOG_MAX_FLOW_ENTRIES    16
#define VCX_MAX_FLOW_MASKS          256
#define VCX_LOG_MAX_DESTINATIONS    7
#define VCX_MAX_REWRITE_STEPS       16
#define VCX_MAX_FLOW_LEVEL          255
#define VCX_MAX_INDIRECTION         4
/* Enough for 64 KiB of the shortest segments that TCP will make. */
#define VCX_MAX_SEGMENTS            8192
/* Contiguous pieces of one frame, packet or UMR list. */
#define VCX_MAX_PIECES              16384
/*
 * WQEs that all QPs together may have fetched.  Each QP can always fetch one;
 * the rest wait in their rings.
 */
#define VCX_MAX_FETCHED_WQES        65536

/* Bytes. */
#define VCX_MAX_SEND_WQE            1024
#define VCX_MAX_RECV_WQE            512
#define VCX_DEFAULT_MAX_MESSAGE     (1 * GiB)
#define VCX_MAX_MESSAGE             (2 * GiB)
#define VCX_LOG_MAX_MEMCPY          20
#define VCX_LOG_MAX_LSO             18
#define VCX_MAX_LSO_HEADERS         512
#define VCX_MAX_TUNNEL_HEADERS      128
#define VCX_MAX_PORT_MTU            10000
#define VCX_MAX_COMMAND_INPUT       (32 * MiB)
#define VCX_MAX_COMMAND_OUTPUT      (1 * MiB)
#define VCX_MAX_PAGE_SHIFT          31
#define VCX_MAX_UMEM_PAGE_SHIFT     40
#define VCX_MAX_WIDE_PAGE_SHIFT     63
#define VCX_DEFAULT_MAX_MEMORY      (2 * GiB)
/*
 * The work of one slice, beyond which flow tables drop frames.  Segments,
 * vports and destinations multiply, so one WQE could otherwise take minutes.
 */
#define VCX_MAX_STEERING_BYTES      (64 * MiB)
#define VCX_MAX_WALK_BYTES          (4 * MiB)
/* Frames that wait in the port, each way.  Senders stop long before. */
#define VCX_MAX_QUEUED_BYTES        (16 * MiB)
/*
 * Frames that fault rules delay, each way.  Local QPs pause at the first
 * limit, and frames beyond the second are dropped.
 */
#define VCX_DELAYED_BYTES           (64 * MiB)
#define VCX_MAX_DELAYED_BYTES       (256 * MiB)
/* The estimated heap and container overhead of each allocation. */
#define VCX_ALLOCATION_OVERHEAD     96

#endif
