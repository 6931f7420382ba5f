/*
 * InfiniBand: the frames that carry its packets over a netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_IB_FRAME_H
#define VCX_IB_FRAME_H

#include "net/eth.h"
#include "hw/rdma/vcx-ib.h"

#define IB_GID_SIZE 16

/* What the local route header says. */
typedef struct IbRoute {
    uint16_t target;
    uint16_t source;
    uint8_t level;              /* the service level */
    bool is_smp;
    bool has_grh;
} IbRoute;

/* The frame of a MAD. */
typedef struct QEMU_PACKED IbMadFrame {
    IbFrameHeader header;
    uint32_t grh_flow;
    uint16_t grh_length;
    uint8_t grh_next_header;
    uint8_t grh_hop_limit;
    uint8_t source_gid[IB_GID_SIZE];
    uint8_t target_gid[IB_GID_SIZE];
    RoceBth bth;
    uint32_t qkey;
    uint32_t source_qpn;
    IbMad mad;
    uint32_t icrc;
} IbMadFrame;

static inline bool ib_lid_is_multicast(uint16_t lid)
{
    return lid >= IB_FIRST_MULTICAST_LID && lid != IB_PERMISSIVE_LID;
}

/* Whether a port with the one P_Key takes a packet with the other. */
static inline bool ib_pkeys_match(uint16_t a, uint16_t b)
{
    return (a & ROCE_PKEY_BASE) && !((a ^ b) & ROCE_PKEY_BASE) &&
           ((a | b) & IB_PKEY_FULL_MEMBER);
}

IbFrameHeader ib_frame_header(const IbRoute *route);

/* Returns false if the frame has no InfiniBand packet. */
bool ib_frame_route(const uint8_t *frame, size_t len, IbRoute *route);

/* Makes what stands for a GID in a packet without a GRH: the address ::LID. */
void ib_frame_placeholder(uint8_t *gid, uint16_t lid);

/* Wraps frame->mad for QP @qpn, as an agent sends it: without a GRH. */
void ib_frame_wrap_mad(IbMadFrame *frame, const IbRoute *route, uint32_t qpn,
                       uint16_t pkey);

/* Returns NULL unless the frame is an intact MAD for the QP of its lane. */
const IbMadFrame *ib_frame_as_mad(const uint8_t *frame, size_t len,
                                  const IbRoute *route);

IbGreeting ib_greeting(const uint8_t *mac, uint32_t epoch, uint32_t echo,
                       IbPortState state);

/* Returns NULL if the frame is something else. */
const IbGreeting *ib_frame_as_greeting(const uint8_t *frame, size_t len);

uint32_t ib_new_epoch(void);

#endif
