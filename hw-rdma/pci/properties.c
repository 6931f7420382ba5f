/*
 * vcx: the device's properties
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qapi-visit-rdma.h"
#include "qapi/visitor.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/pci/vcx.h"
#include "hw/rdma/rules/rule.h"
#include "hw/rdma/rules/timing.h"
#include "hw/rdma/rules/value.h"

#define BY_PROFILE UINT32_MAX

static void get_feature(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    const Property *prop = opaque;
    bool on = extract32(VCX(obj)->settings.features, prop->bitnr, 1);

    visit_type_bool(v, name, &on, errp);
}

/*
 * Properties come in any order, so record what the profile must not override.
 */
static void set_feature(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    const Property *prop = opaque;
    VcxState *s = VCX(obj);
    bool on;

    if (visit_type_bool(v, name, &on, errp)) {
        s->settings.features = deposit32(s->settings.features, prop->bitnr, 1,
                                         on);
        s->chosen_features |= BIT(prop->bitnr);
    }
}

static const PropertyInfo prop_feature = {
    .type = "bool",
    .description = "on/off (default: as the profile has it)",
    .get = get_feature,
    .set = set_feature,
};

#define DEFINE_PROP_FEATURE(name, feature) \
    DEFINE_PROP(name, VcxState, settings.features, prop_feature, uint32_t, \
                .bitnr = VCX_FEATURE_##feature)

static void access_link(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    visit_type_VcxLinkLayer(v, name, &VCX(obj)->settings.link, errp);
}

static const PropertyInfo prop_link = {
    .type = "VcxLinkLayer",
    .description = "eth/ib (default: eth)",
    .get = access_link,
    .set = access_link,
};

static const Property vcx_properties[] = {
    DEFINE_NIC_PROPERTIES(VcxState, conf),
    DEFINE_PROP_STRING("profile", VcxState, profile),
    DEFINE_PROP("link", VcxState, settings.link, prop_link, VcxLinkLayer),
    DEFINE_PROP_BOOL("virtual-function", VcxState, settings.is_virtual, false),
    DEFINE_PROP_UINT32("vfs", VcxState, settings.vfs, 0),
    DEFINE_PROP_UINT32("ports", VcxState, settings.ports, 1),
    DEFINE_PROP_UINT32("firmware-pages", VcxState, settings.firmware_pages,
                       BY_PROFILE),
    DEFINE_PROP_STRING("faults", VcxState, faults),
    DEFINE_PROP_UINT32("node", VcxState, settings.node, 0),
    DEFINE_PROP_BOOL("check", VcxState, check, false),
    DEFINE_PROP_UINT32("check-seed", VcxState, settings.check_seed, 0),
    DEFINE_PROP_STRING("allow-hazards", VcxState, allow_hazards),
    DEFINE_PROP_STRING("firmware-timing", VcxState, firmware_timing),
    DEFINE_PROP_UINT32("command-timeout-ms", VcxState,
                       settings.command_timeout_ms, 0),
    DEFINE_PROP_UINT32("max-mkeys", VcxState, settings.quotas.mkeys,
                       UINT32_MAX),
    DEFINE_PROP_UINT32("max-qps", VcxState, settings.quotas.qps, UINT32_MAX),
    DEFINE_PROP_UINT32("max-cqs", VcxState, settings.quotas.cqs, UINT32_MAX),
    DEFINE_PROP_SIZE("max-translation-memory", VcxState,
                     settings.quotas.translation_memory, UINT64_MAX),
    DEFINE_PROP_SIZE("max-memory", VcxState, settings.quotas.memory,
                     VCX_DEFAULT_MAX_MEMORY),
    DEFINE_PROP_SIZE("max-message", VcxState, settings.quotas.message,
                     VCX_DEFAULT_MAX_MESSAGE),
    DEFINE_PROP_UINT32("max-page-shift", VcxState, settings.max_page_shift,
                       BY_PROFILE),
    DEFINE_PROP_UINT64("min-ack-timeout-ms", VcxState,
                       settings.min_ack_timeout_ms, VCX_CARD_TIMEOUTS),
    DEFINE_PROP_FEATURE("ats", ATS),
    DEFINE_PROP_FEATURE("blueflame", BLUEFLAME),
    DEFINE_PROP_FEATURE("dc", DC),
    DEFINE_PROP_FEATURE("dc-streams", DC_STREAMS),
    DEFINE_PROP_FEATURE("device-memory", DEVICE_MEMORY),
    DEFINE_PROP_FEATURE("device-memory-ops", DEVICE_MEMORY_OPS),
    DEFINE_PROP_FEATURE("devx", DEVX),
    DEFINE_PROP_FEATURE("ib-virt", IB_VIRT),
    DEFINE_PROP_FEATURE("latency-sensitive", LATENCY_SENSITIVE),
    DEFINE_PROP_FEATURE("loopback-switch", LOOPBACK_SWITCH),
    DEFINE_PROP_FEATURE("masked-atomics", MASKED_ATOMICS),
    DEFINE_PROP_FEATURE("memcpy", MEMCPY),
    DEFINE_PROP_FEATURE("odp", PAGING),
    DEFINE_PROP_FEATURE("odp-atomics", PAGING_ATOMICS),
    DEFINE_PROP_FEATURE("odp-memory-scheme", PAGING_BY_MEMORY),
    DEFINE_PROP_FEATURE("packet-pacing", PACING),
    DEFINE_PROP_FEATURE("real-time-clock", REAL_TIME),
    DEFINE_PROP_FEATURE("roce-v1", ROCE_V1),
    DEFINE_PROP_FEATURE("signatures", SIGNATURES),
    DEFINE_PROP_FEATURE("uar-4k", UAR_4K),
    DEFINE_PROP_FEATURE("umr-atomic", UMR_ATOMIC),
    DEFINE_PROP_FEATURE("umr-extended-offset", UMR_EXTENDED_OFFSET),
    DEFINE_PROP_FEATURE("umr-key-check", UMR_KEY_CHECK),
    DEFINE_PROP_FEATURE("umr-page-size", UMR_PAGE_SIZE),
    DEFINE_PROP_FEATURE("umr-relaxed-read", UMR_RELAXED_READ),
    DEFINE_PROP_FEATURE("umr-relaxed-write", UMR_RELAXED_WRITE),
};

void vcx_add_properties(DeviceClass *dc)
{
    device_class_set_props(dc, vcx_properties);
}

bool vcx_arm_faults(VcxState *s, Error **errp)
{
    g_auto(GStrv) texts = g_strsplit(s->faults ?: "", ";", -1);

    for (char **each = texts; *each; each++) {
        g_autoptr(VcxFaultRule) rule = NULL;

        if (!*g_strstrip(*each)) {
            continue;
        }
        rule = vcx_rule_parse(*each, errp);
        if (!rule || !vcx_faults_add(&s->adapter.faults, rule, errp)) {
            return false;
        }
    }
    return true;
}

static bool allow_hazards(VcxState *s, Error **errp)
{
    g_auto(GStrv) texts = g_strsplit_set(s->allow_hazards ?: "", ";,+ ", -1);

    for (char **each = texts; *each; each++) {
        g_autoptr(GString) choices = g_string_new(NULL);
        int id = vcx_offer_names(*each, &VcxHazardId_lookup, choices);

        if (id >= 0) {
            s->settings.allowed_hazards |= BIT(id);
        } else if (**each) {
            return vcx_bad_value("allow-hazards", *each, choices, errp);
        }
    }
    return true;
}

/* Under the memory scheme, drivers cover all addresses with a few pages. */
static bool choose_page_sizes(VcxSettings *settings, Error **errp)
{
    if (settings->max_page_shift == BY_PROFILE) {
        settings->max_page_shift =
            settings->features & BIT(VCX_FEATURE_PAGING_BY_MEMORY) ?
            VCX_MAX_WIDE_PAGE_SHIFT : VCX_MAX_PAGE_SHIFT;
    }
    if (settings->max_page_shift < VCX_PAGE_SHIFT ||
        settings->max_page_shift > VCX_MAX_WIDE_PAGE_SHIFT) {
        error_setg(errp, "'max-page-shift' must be from %d to %d",
                   VCX_PAGE_SHIFT, VCX_MAX_WIDE_PAGE_SHIFT);
        return false;
    }
    return true;
}

static bool apply_profile(VcxState *s, Error **errp)
{
    const VcxProfile *profile = vcx_profile_find(s->profile, errp);

    if (!profile) {
        return false;
    }
    s->settings.profile = profile;
    s->settings.features |= profile->features & ~s->chosen_features;
    if (s->settings.firmware_pages == BY_PROFILE) {
        s->settings.firmware_pages = profile->firmware_pages;
    }
    if (s->settings.firmware_pages > VCX_MAX_HOST_PAGES) {
        error_setg(errp, "'firmware-pages' must be at most %d",
                   VCX_MAX_HOST_PAGES);
        return false;
    }
    return choose_page_sizes(&s->settings, errp);
}

static bool check_functions(const VcxSettings *settings, Error **errp)
{
    if (settings->vfs > VCX_MAX_VFS) {
        error_setg(errp, "'vfs' must be at most %d", VCX_MAX_VFS);
    } else if (!settings->ports || settings->ports > VCX_MAX_PORTS) {
        error_setg(errp, "'ports' must be 1 or %d", VCX_MAX_PORTS);
    } else if (settings->is_virtual && (settings->vfs || settings->ports > 1)) {
        error_setg(errp, "'%s' does not go with 'virtual-function', which "
                   "makes the adapter itself a VF",
                   settings->vfs ? "vfs" : "ports");
    } else if (vcx_is_infiniband(settings) &&
               (settings->vfs || settings->is_virtual)) {
        error_setg(errp, "'%s' does not go with link=ib, which has no VFs",
                   settings->vfs ? "vfs" : "virtual-function");
    } else {
        return true;
    }
    return false;
}

bool vcx_apply_properties(VcxState *s, Error **errp)
{
    uint64_t message = s->settings.quotas.message;

    if (s->conf.peers.queues > 1) {
        error_setg(errp, "vcx needs a netdev with a single queue");
        return false;
    }
    if (s->settings.command_timeout_ms > R_VCX_CMD_TIMEOUT_MILLISECONDS_MASK) {
        error_setg(errp, "'command-timeout-ms' must be at most %d",
                   (int)R_VCX_CMD_TIMEOUT_MILLISECONDS_MASK);
        return false;
    }
    if (!is_power_of_2(message) || message < ROCE_MAX_PAYLOAD ||
        message > VCX_MAX_MESSAGE) {
        error_setg(errp, "'max-message' must be a power of two from 4K to 2G");
        return false;
    }
    if (s->settings.min_ack_timeout_ms > UINT32_MAX &&
        s->settings.min_ack_timeout_ms != VCX_CARD_TIMEOUTS) {
        error_setg(errp, "'min-ack-timeout-ms' must be at most %u", UINT32_MAX);
        return false;
    }
    s->settings.command_costs =
        vcx_timing_parse(s->firmware_timing ?: VCX_DEFAULT_TIMING, errp);
    return s->settings.command_costs && apply_profile(s, errp) &&
           allow_hazards(s, errp) && check_functions(&s->settings, errp);
}
