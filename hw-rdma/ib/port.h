/*
 * InfiniBand: what a subnet manager sets in a port of an adapter or a switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_IB_PORT_H
#define VCX_IB_PORT_H

#include "hw/rdma/ib/frame.h"

#define IB_PORT_GUIDS           8
#define IB_PORT_PKEYS           128
/* The first of two blocks for the low priority, and of two for the high. */
#define IB_ARBITRATION_LOW      1
#define IB_ARBITRATION_HIGH     3
/* In 4.096 us << n: what an agent may take to answer. */
#define IB_RESPONSE_TIME        18

/*
 * Tables are kept as SMPs have them.  Any bytes make a port that is safe to
 * use, so it can come from shared memory or a saved state.
 */
typedef struct IbPort {
    uint8_t info[IFC_SIZE(ib_port)];
    uint8_t guids[IB_PORT_GUIDS][sizeof(uint64_t)];
    uint8_t pkeys[IB_PORT_PKEYS][sizeof(uint16_t)];
    /* These are only stored: all data takes lane 0. */
    uint8_t lane_map[sizeof(uint64_t)];
    uint8_t arbitration[2][2 * sizeof(uint64_t)];
} IbPort;

#define IB_PORT_GET(port, field) IFC_GET(ib_port, (port)->info, field)
#define IB_PORT_SET(port, field, value) \
    IFC_SET(ib_port, (port)->info, field, value)

/* What a subnet manager has changed. */
enum {
    IB_CHANGED_LID = 1 << 0,
    IB_CHANGED_GIDS = 1 << 1,
    IB_CHANGED_PKEYS = 1 << 2,
    IB_CHANGED_TO_ACTIVE = 1 << 3,
    /* It wants clients to join their multicast groups again. */
    IB_CHANGED_MANAGER = 1 << 4,
    /* It wants the link to go down, and to train again unless disabled. */
    IB_CHANGED_TO_DOWN = 1 << 5,
};

void ib_port_init(IbPort *port, uint64_t guid, uint32_t capabilities);

/* Moves the port to the state Init, or to Down. */
void ib_port_set_link(IbPort *port, bool up);

/*
 * Applies the attribute PortInfo, and adds to @changes.  Changes nothing and
 * returns false if a field is invalid.
 */
bool ib_port_configure(IbPort *port, const uint8_t *info, unsigned *changes);

static inline bool ib_port_is_disabled(const IbPort *port)
{
    return IB_PORT_GET(port, physical_state) == IB_PHYSICAL_DISABLED;
}

/* A port receives data once armed, because its neighbour may be active. */
static inline bool ib_port_receives(const IbPort *port, bool is_smp)
{
    return IB_PORT_GET(port, state) >= (is_smp ? IB_PORT_INIT : IB_PORT_ARMED);
}

static inline bool ib_port_sends(const IbPort *port, bool is_smp)
{
    return IB_PORT_GET(port, state) >= (is_smp ? IB_PORT_INIT : IB_PORT_ACTIVE);
}

/* Returns the low bits of @lid, by which a port tells its LIDs apart. */
static inline uint8_t ib_port_path_bits(const IbPort *port, uint16_t lid)
{
    return lid & (BIT(IB_PORT_GET(port, lmc)) - 1);
}

static inline uint16_t ib_port_lid(const IbPort *port, uint8_t path_bits)
{
    uint16_t lid = IB_PORT_GET(port, lid);

    return lid - ib_port_path_bits(port, lid) +
           ib_port_path_bits(port, path_bits);
}

static inline bool ib_port_has_lid(const IbPort *port, uint16_t lid)
{
    return lid && ib_port_lid(port, lid) == lid;
}

/* Returns 0, which matches nothing, for an index beyond the table. */
static inline uint16_t ib_port_pkey(const IbPort *port, unsigned index)
{
    return index < IB_PORT_PKEYS ? lduw_be_p(port->pkeys[index]) : 0;
}

/* Returns the first entry of the table that matches @pkey, or 0. */
uint16_t ib_port_find_pkey(const IbPort *port, uint16_t pkey);

#endif
