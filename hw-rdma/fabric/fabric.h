/*
 * The netdev "fabric": optional functions for a NIC that is attached to it
 *
 * A NIC needs none of this to work on it.  A frame that is dropped because its
 * peer has stalled ends with -ETIMEDOUT, and one for which the InfiniBand
 * switch has no route with -EHOSTUNREACH.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_FABRIC_H
#define VCX_FABRIC_FABRIC_H

#include "net/net.h"

/* These take any netdev, or NULL. */

/* Whether frames wait for a QEMU that the host has not run lately. */
bool net_fabric_is_held_up(NetClientState *nc);

/* Sets how many nanoseconds such a QEMU may hold up the others. */
void net_fabric_set_patience(NetClientState *nc, int64_t patience);

/*
 * Has the others forget which addresses are here, and so flood their frames.
 * It also takes our port of the InfiniBand switch down.
 */
void net_fabric_withdraw(NetClientState *nc);

#endif
