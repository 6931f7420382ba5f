/*
 * vcx: the gateway in configuration space, for tools such as mstconfig
 *
 * It works whether or not a driver is bound.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/pci/vcx.h"

#define WORD sizeof(uint32_t)

static uint8_t *config_of(VcxState *s, unsigned offset)
{
    return PCI_DEVICE(s)->config + s->gateway_cap + offset;
}

static unsigned tool_status(VcxStatus status)
{
    return status == VCX_STATUS_OK ? 0 :
           status == VCX_STATUS_BAD_OPCODE ? VCX_TOOL_NO_REGISTER :
           status == VCX_STATUS_NO_RESOURCES ? VCX_TOOL_NO_RESOURCE :
           VCX_TOOL_BAD_PARAMETER;
}

static unsigned access_register(VcxState *s, uint8_t *mailbox)
{
    unsigned method = ifc_get(mailbox, TOOL_METHOD);
    size_t size = (MAX(ifc_get(mailbox, TOOL_WORDS), 1) - 1) * WORD;
    VcxStatus status;

    if (method != VCX_TOOL_READ && method != VCX_TOOL_WRITE) {
        return VCX_TOOL_NO_METHOD;
    }
    vcx_enter(&s->adapter);
    status = vcx_fw_access_register(&s->pf.fw, ifc_get(mailbox, TOOL_REGISTER),
                                    method == VCX_TOOL_WRITE,
                                    mailbox + TOOL_HEADER_SIZE, size);
    vcx_leave_lazily(&s->adapter);
    return tool_status(status);
}

static uint32_t run_command(VcxState *s, uint32_t control)
{
    unsigned opcode = FIELD_EX32(control, VCX_TOOL_CONTROL, OPCODE);
    uint8_t *mailbox = s->gateway.mailbox;

    if (opcode == VCX_TOOL_ACCESS_REG) {
        ifc_set(mailbox, TOOL_STATUS, access_register(s, mailbox));
        ifc_set(mailbox, TOOL_IS_RESPONSE, 1);
    } else {
        vcx_errors_add(&s->pf.fn, 0, "a tool's command 0x%x is not implemented",
                       opcode);
    }
    return FIELD_DP32(control & ~R_VCX_TOOL_CONTROL_BUSY_MASK, VCX_TOOL_CONTROL,
                      STATUS, opcode == VCX_TOOL_ACCESS_REG ?
                      0 : VCX_TOOL_BAD_OPCODE);
}

/* These get the word to write, or NULL, and return what is there now. */

static uint32_t access_commands(VcxState *s, uint32_t addr,
                                const uint32_t *value)
{
    VcxGateway *gateway = &s->gateway;
    uint32_t offset = addr - A_VCX_TOOL_MAILBOX;

    if (offset <= sizeof(gateway->mailbox) - WORD) {
        if (value) {
            stl_be_p(gateway->mailbox + offset, *value);
        }
        return ldl_be_p(gateway->mailbox + offset);
    }
    if (addr == A_VCX_TOOL_CONTROL && value) {
        gateway->control = FIELD_EX32(*value, VCX_TOOL_CONTROL, BUSY) ?
                           run_command(s, *value) : *value;
    }
    return addr == A_VCX_TOOL_CONTROL ? gateway->control :
           addr == A_VCX_TOOL_MAILBOX_SIZE ? sizeof(gateway->mailbox) : 0;
}

/* Anybody can free a semaphore, but only a free one can be taken. */
static uint32_t after_write(uint32_t semaphore, uint32_t value)
{
    return semaphore && value ? semaphore : value;
}

static uint32_t access_semaphores(VcxState *s, uint32_t addr,
                                  const uint32_t *value)
{
    uint32_t *semaphores = s->gateway.semaphores;

    if (addr >= VCX_TOOL_SEMAPHORES) {
        return 0;
    }
    if (value) {
        semaphores[addr] = after_write(semaphores[addr], *value);
    }
    return semaphores[addr];
}

static uint32_t access_chip(VcxState *s, uint32_t addr, const uint32_t *value)
{
    return addr == A_VCX_CHIP_ID ? s->settings.profile->chip_id : 0;
}

typedef uint32_t Space(VcxState *s, uint32_t addr, const uint32_t *value);

/* With a space for dumps, Linux would offer them. */
static Space *chosen_space(VcxState *s)
{
    switch (pci_get_word(config_of(s, A_VCX_GATEWAY_CONTROL))) {
    case VCX_SPACE_CHIP:
        return access_chip;
    case VCX_SPACE_COMMANDS:
    case VCX_SPACE_MORE_COMMANDS:
        return access_commands;
    case VCX_SPACE_SEMAPHORES:
        return access_semaphores;
    }
    return NULL;
}

static void transfer(VcxState *s, uint32_t address)
{
    uint8_t *data = config_of(s, A_VCX_GATEWAY_DATA);
    uint32_t value = pci_get_long(data);
    Space *space = chosen_space(s);

    value = !space ? 0 :
            space(s, FIELD_EX32(address, VCX_GATEWAY_ADDRESS, OFFSET),
                  FIELD_EX32(address, VCX_GATEWAY_ADDRESS, FLAG) ? &value
                                                                 : NULL);
    pci_set_long(data, value);
    pci_set_long(config_of(s, A_VCX_GATEWAY_ADDRESS),
                 address ^ R_VCX_GATEWAY_ADDRESS_FLAG_MASK);
}

void vcx_gateway_write(VcxState *s, uint32_t addr, uint32_t value, int len)
{
    uint32_t offset = addr - s->gateway_cap;
    uint8_t *word;

    if (!s->gateway_cap || offset >= VCX_GATEWAY_SIZE || len != WORD) {
        return;
    }
    word = config_of(s, offset);
    switch (offset) {
    case A_VCX_GATEWAY_CONTROL:
        pci_set_long(word, value & R_VCX_GATEWAY_CONTROL_SPACE_MASK);
        pci_set_long_by_mask(word, R_VCX_GATEWAY_CONTROL_HAS_SPACE_MASK,
                             !!chosen_space(s));
        break;
    case A_VCX_GATEWAY_SEMAPHORE:
        pci_set_long(word, after_write(pci_get_long(word), value));
        break;
    case A_VCX_GATEWAY_ADDRESS:
        transfer(s, value);
        break;
    case A_VCX_GATEWAY_DATA:
        pci_set_long(word, value);
        break;
    }
}

/* Each reader gets a ticket of its own to write to the semaphore. */
void vcx_gateway_read(VcxState *s, uint32_t addr)
{
    uint8_t *ticket = config_of(s, A_VCX_GATEWAY_TICKET);

    if (s->gateway_cap && addr == s->gateway_cap + A_VCX_GATEWAY_TICKET) {
        pci_set_long(ticket, pci_get_long(ticket) + 1 ?: 1);
    }
}

void vcx_gateway_reset(VcxState *s)
{
    s->gateway = (VcxGateway) { };
    if (s->gateway_cap) {
        pci_set_long(config_of(s, A_VCX_GATEWAY_SEMAPHORE), 0);
    }
}

bool vcx_gateway_init(VcxState *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    int cap = pci_add_capability(pci, PCI_CAP_ID_VNDR, 0, VCX_GATEWAY_SIZE,
                                 errp);

    if (cap < 0) {
        return false;
    }
    s->gateway_cap = cap;
    pci_set_byte(config_of(s, PCI_CAP_FLAGS), VCX_GATEWAY_SIZE);
    memset(pci->cmask + cap + A_VCX_GATEWAY_CONTROL, 0,
           VCX_GATEWAY_SIZE - A_VCX_GATEWAY_CONTROL);
    return true;
}

const VMStateDescription vmstate_vcx_gateway = {
    .name = "vcx/gateway",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32_ARRAY(semaphores, VcxGateway, VCX_TOOL_SEMAPHORES),
        VMSTATE_UINT32(control, VcxGateway),
        VMSTATE_BUFFER(mailbox, VcxGateway),
        VMSTATE_END_OF_LIST()
    },
};
