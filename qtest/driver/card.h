/*
 * A libqos driver for vcx: VFs, a second port, and the gateway for tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_CARD_H
#define VCX_DRIVER_CARD_H

#include "hw/rdma/vcx-tools.h"
#include "adapter.h"

/* Turns SR-IOV on or off, as far as PCI goes. */
void set_vf_count(Adapter *pf, unsigned count);
/* Has the PF's firmware enable or disable a VF, counted from 0. */
void permit_vf(Adapter *pf, unsigned number, bool permitted);

/* Gives the VF a part of the PF's guest memory, and does not bring it up. */
void vf_attach(Adapter *vf, Adapter *pf, unsigned number);
void function_detach(Adapter *function);
void function_level_reset(Adapter *a);

/* Starts a card with two ports, each with a wire, and brings both up. */
void two_ports_start(Adapter *first, Adapter *second);
void two_ports_stop(Adapter *first, Adapter *second);

/* Starts a command of the PF about a vport. */
#define CMD_BEGIN_FOR_VPORT(a, opcode, layout, number) do { \
        CMD_BEGIN(a, opcode, layout);                       \
        CMD_SET(a, layout, other_vport, 1);                 \
        CMD_SET(a, layout, vport_number, number);           \
    } while (0)

void set_vf_vlan(Adapter *pf, uint16_t vport, uint16_t vlan);

/* Accesses a word of a VCX_SPACE_*, as mstflint does. */
uint32_t gateway_read(Adapter *a, unsigned space, uint32_t addr);
void gateway_write(Adapter *a, unsigned space, uint32_t addr, uint32_t value);
/* Returns 0 or a VCX_TOOL_* status.  The answer replaces @data. */
unsigned gateway_access(Adapter *a, uint16_t id, bool write, uint8_t *data,
                        size_t size);

#endif
