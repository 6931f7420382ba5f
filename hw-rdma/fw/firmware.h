/*
 * vcx: the emulated firmware's state, and its interface to the PCI code
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_FIRMWARE_H
#define VCX_FW_FIRMWARE_H

#include "hw/rdma/eth/eth.h"
#include "hw/rdma/roce/roce.h"

#define VCX_NODE_DESC_SIZE  64
#define VCX_BOARD_ID        "VCX0000000001"
#define VCX_PART_NUMBER     "VCX-100G"
/* No register is larger. */
#define VCX_MAX_REGISTER    512

/* Each state allows the commands of those before it. */
typedef enum VcxFunctionState {
    VCX_FUNCTION_DISABLED,
    VCX_FUNCTION_ENABLED,
    VCX_FUNCTION_RUNNING,
} VcxFunctionState;

/* The pages that the driver has lent to the firmware. */
typedef struct VcxHostPages {
    /* Pages requested by events since INIT_HCA, and not yet returned. */
    uint32_t for_objects;
    uint32_t count;
    dma_addr_t addresses[VCX_MAX_HOST_PAGES];
} VcxHostPages;

/* What a card keeps in its flash memory, to act on when the host boots. */
typedef struct VcxNvConfig {
    bool has_sriov;
    uint16_t vfs;
} VcxNvConfig;

static inline VcxNvConfig vcx_nv_defaults(const VcxSettings *settings)
{
    return (VcxNvConfig) { settings->vfs, settings->vfs };
}

/* These two are for the caller to free. */
static inline char *vcx_product_name(const VcxSettings *settings)
{
    return g_strdup_printf("vcx: emulated %s, %s, %s-port QSFP28",
                           settings->profile->product,
                           vcx_is_infiniband(settings) ? "EDR IB" : "100GbE",
                           settings->ports > 1 ? "dual" : "single");
}

static inline char *vcx_serial_number(const MACAddr *mac)
{
    return g_strdup_printf("VCX%04X%08X", lduw_be_p(mac->a),
                           ldl_be_p(mac->a + sizeof(uint16_t)));
}

typedef struct VcxCall VcxCall;

struct VcxFirmware {
    VcxFunction *fn;
    VcxPort *port;
    VcxVport *vport;
    VcxRoce *roce;

    VcxCapacity capacity;

    dma_addr_t queue;
    bool has_queue;
    VcxCall *calls[VCX_CMD_SLOTS];
    /* Slots whose doorbell has rung, for which the slice had no room. */
    uint32_t waiting_slots;
    VcxWork waiting_work;
    /* After a fatal error, until the driver sets up a new command queue. */
    bool halted;
    /* False for a VF until the PF has enabled it. */
    bool is_permitted;
    VcxFunctionState state;
    VcxHostPages pages;

    /* What the driver has set. */
    uint16_t issi;
    uint8_t log_max_qp;
    uint8_t node_description[VCX_NODE_DESC_SIZE];

    /* Only the card's counts.  It is stored, and never acted on. */
    VcxNvConfig next_boot;

    /* One for each known opcode, and one for all others. */
    VcxTally *tallies;
};

/* The function must have its vport and its engines. */
void vcx_fw_init(VcxFirmware *fw, VcxFunction *fn);
void vcx_fw_destroy(VcxFirmware *fw);

/* Returns that of the first port's PF, which speaks for the whole card. */
VcxFirmware *vcx_fw_of_card(VcxFirmware *fw);

/* Discards what the driver has made, and stops all DMA.  A PF halts its VFs. */
void vcx_fw_reset(VcxFirmware *fw);
void vcx_fw_halt(VcxFirmware *fw);

/* Halts for a fault rule, if @fate says that one has fired. */
void vcx_fw_break(VcxFirmware *fw, const VcxFate *fate);

/* Lets a function rule fire at this doorbell.  Returns false if halted. */
bool vcx_fw_survives(VcxFirmware *fw, VcxOccasion doorbell);

/* Fails the commands that were dropped by rules which are now gone. */
void vcx_fw_rules_removed(VcxFirmware *fw);

void vcx_fw_set_queue(VcxFirmware *fw, dma_addr_t queue);
void vcx_fw_doorbell(VcxFirmware *fw, uint32_t slots);

/*
 * Reads or writes a register for a tool that has no command queue.  @data has
 * VCX_MAX_REGISTER bytes.  An unknown register gives VCX_STATUS_BAD_OPCODE.
 */
VcxStatus vcx_fw_access_register(VcxFirmware *fw, uint16_t id, bool is_write,
                                 uint8_t *data, size_t size);

/* The opcodes that the firmware knows, by index or by value. */
size_t vcx_opcode_count(void);
uint16_t vcx_opcode_at(size_t index);
/* Returns vcx_opcode_count() for an unknown opcode. */
size_t vcx_opcode_index(uint16_t opcode);
const char *vcx_opcode_name(uint16_t opcode);
bool vcx_opcode_names_qp(uint16_t opcode);

/* These include the function's objects, and all that its driver has set up. */
void vcx_fw_save(VcxFirmware *fw, VcxStream *s);
void vcx_fw_load(VcxFirmware *fw, VcxStream *s);

#endif
