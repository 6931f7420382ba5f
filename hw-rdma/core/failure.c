/*
 * vcx: the three codes with which a card reports a failed work request
 *
 * docs/emulation.md says which of them are only assumed.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/failure.h"

/*
 * The vendor syndrome of a denied access is a base for the kind of access,
 * plus an offset for the check that failed.
 */
enum {
    PLACE_REMOTE_READ = 0x20,
    PLACE_SCATTER = 0x30,
    PLACE_REMOTE_WRITE = 0x38,
    PLACE_GATHER = 0x50,
};

enum {
    STEP_BUS = 1,
    STEP_KEY = 2,
    STEP_RANGE = 3,
};

enum {
    HARDWARE_BUS = 0x02,
    HARDWARE_UNKNOWN_RKEY = 0x84,
    HARDWARE_UNKNOWN_LKEY = 0x92,
    HARDWARE_DEAD_KEY = 0x93,
    HARDWARE_DOMAIN = 0x95,
    HARDWARE_RIGHTS = 0x9b,
    HARDWARE_RANGE = 0x9d,
};

VcxFailure vcx_failure(VcxSyndrome syndrome)
{
    static const uint8_t usual[] = {
        [VCX_SYNDROME_LOCAL_LENGTH] = VCX_VENDOR_BAD_WQE,
        [VCX_SYNDROME_LOCAL_OPERATION] = VCX_VENDOR_BAD_WQE,
        [VCX_SYNDROME_LOCAL_PROTECTION] = PLACE_GATHER + STEP_KEY,
        [VCX_SYNDROME_FLUSHED] = VCX_VENDOR_FLUSHED,
        [VCX_SYNDROME_BIND] = VCX_VENDOR_BAD_KEY_OPERATION,
        [VCX_SYNDROME_LOCAL_ACCESS] = VCX_VENDOR_BAD_RKEY_WITH_IMMEDIATE,
        [VCX_SYNDROME_REMOTE_INVALID] = VCX_VENDOR_NAK_INVALID,
        [VCX_SYNDROME_REMOTE_ACCESS] = VCX_VENDOR_NAK_ACCESS,
        [VCX_SYNDROME_REMOTE_OPERATION] = VCX_VENDOR_NAK_OPERATION,
        [VCX_SYNDROME_RETRIES] = VCX_VENDOR_RETRIES,
        [VCX_SYNDROME_RNR_RETRIES] = VCX_VENDOR_RNR_RETRIES,
    };

    return (VcxFailure) {
        syndrome, syndrome < ARRAY_SIZE(usual) ? usual[syndrome] : 0
    };
}

VcxFailure vcx_access_failure(VcxMkeyAccess right, VcxDenial denial)
{
    static const uint8_t places[VCX_MKEY_ACCESS__MAX] = {
        [VCX_MKEY_ACCESS_LOCAL_READ] = PLACE_GATHER,
        [VCX_MKEY_ACCESS_LOCAL_WRITE] = PLACE_SCATTER,
        [VCX_MKEY_ACCESS_REMOTE_READ] = PLACE_REMOTE_READ,
        [VCX_MKEY_ACCESS_REMOTE_WRITE] = PLACE_REMOTE_WRITE,
        [VCX_MKEY_ACCESS_ATOMIC] = PLACE_REMOTE_WRITE,
    };
    static const struct {
        uint8_t step;
        uint8_t hardware;
    } checks[] = {
        [VCX_DENIAL_UNKNOWN_KEY] = { STEP_KEY, HARDWARE_UNKNOWN_LKEY },
        [VCX_DENIAL_DEAD_KEY] = { STEP_KEY, HARDWARE_DEAD_KEY },
        [VCX_DENIAL_DOMAIN] = { STEP_KEY, HARDWARE_DOMAIN },
        [VCX_DENIAL_RIGHTS] = { STEP_RANGE, HARDWARE_RIGHTS },
        [VCX_DENIAL_RANGE] = { STEP_RANGE, HARDWARE_RANGE },
        [VCX_DENIAL_ABSENT] = { STEP_RANGE },
        [VCX_DENIAL_BUS] = { STEP_BUS, HARDWARE_BUS },
    };
    uint8_t place = places[right];
    bool is_remote = place == PLACE_REMOTE_READ || place == PLACE_REMOTE_WRITE;

    return (VcxFailure) {
        .syndrome = place == PLACE_REMOTE_READ ? VCX_SYNDROME_UNLISTED
                                               : VCX_SYNDROME_LOCAL_PROTECTION,
        .vendor = place + checks[denial].step,
        .hardware = is_remote && denial == VCX_DENIAL_UNKNOWN_KEY ?
                    HARDWARE_UNKNOWN_RKEY : checks[denial].hardware,
    };
}

const VMStateDescription vmstate_vcx_failure = {
    .name = "vcx/failure",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(syndrome, VcxFailure),
        VMSTATE_UINT8(vendor, VcxFailure),
        VMSTATE_UINT8(hardware, VcxFailure),
        VMSTATE_END_OF_LIST()
    },
};
