/*
 * vcx: checking that a saved state comes from an identically set up adapter
 *
 * This section goes ahead of the guest's memory.  A destination with other
 * properties thus refuses a live migration while the source is still running.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/pci/envelope.h"

#define MAX_SECTION_SIZE (1 * MiB)

/* The netdev may differ between hosts, and the MAC is checked separately. */
static bool is_compared(const char *name)
{
    return !g_str_equal(name, "netdev") && !g_str_equal(name, "mac");
}

static bool has_property(VcxState *vcx, const char *name)
{
    DeviceClass *dc = DEVICE_GET_CLASS(vcx);

    for (unsigned i = 0; name && i < dc->props_count_; i++) {
        if (g_str_equal(name, dc->props_[i].name)) {
            return true;
        }
    }
    return false;
}

/* Spells a default out, so that it equals the same value when given. */
static char *value_of(VcxState *vcx, const char *name)
{
    g_autofree char *value = object_property_print(OBJECT(vcx), name, false,
                                                   &error_abort);

    return g_strescape(g_str_equal(name, "profile") ?
                       vcx->settings.profile->name :
                       g_str_equal(name, "firmware-timing") && !*value ?
                       VCX_DEFAULT_TIMING : value, NULL);
}

static void save_identity(VcxState *vcx, VcxStream *s)
{
    DeviceClass *dc = DEVICE_GET_CLASS(vcx);

    for (unsigned i = 0; i < dc->props_count_; i++) {
        const char *name = dc->props_[i].name;

        if (is_compared(name)) {
            g_autofree char *value = value_of(vcx, name);

            vcx_save_text(s, name);
            vcx_save_text(s, value);
        }
    }
    vcx_save_text(s, NULL);
    vcx_save_bytes(s, &vcx->conf.macaddr, ETH_ALEN);
}

static void compare(VcxStream *s, const char *name, const char *saved,
                    const char *own)
{
    vcx_require(s, !strncmp(saved, own, VCX_MAX_SAVED_TEXT), "it was saved "
                "with %s='%s', and this adapter has '%s'", name, saved, own);
}

/* Returns whether there may be another. */
static bool compare_property(VcxState *vcx, VcxStream *s)
{
    g_autofree char *name = vcx_load_text(s);
    g_autofree char *saved = name ? vcx_load_text(s) : NULL;

    if (name && vcx_require(s, has_property(vcx, name), "it was saved with "
                            "the property '%s', which this vcx lacks", name)) {
        g_autofree char *own = value_of(vcx, name);

        compare(s, name, saved ?: "", own);
    }
    return name;
}

bool vcx_load_mac(VcxState *vcx, MACAddr *mac, VcxStream *s)
{
    if (!vcx_load_bytes(s, mac, ETH_ALEN)) {
        return false;
    }
    if (vcx->has_own_mac) {
        g_autofree char *saved = qemu_mac_strdup_printf(mac->a);
        g_autofree char *own = qemu_mac_strdup_printf(vcx->conf.macaddr.a);

        compare(s, "mac", saved, own);
    }
    return vcx_require(s, !buffer_is_zero(mac, ETH_ALEN),
                       "it has no MAC address");
}

static void load_identity(VcxState *vcx, VcxStream *s)
{
    MACAddr mac;

    while (compare_property(vcx, s)) {
        /* The section's size bounds this. */
    }
    vcx_load_mac(vcx, &mac, s);
    vcx_envelope_is_empty(s);
}

static int put_identity(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field, JSONWriter *vmdesc)
{
    return vcx_envelope_put(f, opaque, save_identity);
}

static int get_identity(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field)
{
    return vcx_envelope_get(f, opaque, load_identity, MAX_SECTION_SIZE);
}

static const VMStateInfo vmstate_info_identity = {
    .name = "vcx identity",
    .get = get_identity,
    .put = put_identity,
};

const VMStateDescription vmstate_vcx_identity = {
    .name = TYPE_VCX "-identity",
    .version_id = 1,
    .minimum_version_id = 1,
    .early_setup = true,
    .fields = (const VMStateField[]) {
        VCX_VMSTATE_ENVELOPE("properties", vmstate_info_identity),
        VMSTATE_END_OF_LIST()
    },
};
