/*
 * vcx: the property firmware-timing: how long each command takes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/firmware.h"
#include "hw/rdma/rules/timing.h"
#include "hw/rdma/rules/value.h"

/* docs/faults.md says where these come from. */
#define CARD_TIMING "any=100us:CREATE_MKEY=230us:DESTROY_MKEY=160us"

static bool apply(uint64_t *costs, const char *text, Error **errp);

static bool apply_word(uint64_t *costs, const char *name, const char *value,
                       Error **errp)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    bool is_instant = vcx_offer(name, "instant", names);
    bool is_card = vcx_offer(name, "card", names);
    bool is_any = vcx_offer(name, "any", names);
    uint16_t opcode;
    uint64_t cost;

    if (is_instant || is_card) {
        return *value ? vcx_bad_value(name, value, values, errp)
                      : apply(costs, is_card ? CARD_TIMING : "any=0s", errp);
    }
    if (!is_any && !vcx_opcode_value.parse(name, &opcode, names)) {
        return vcx_bad_value("firmware-timing", name, names, errp);
    }
    if (!vcx_duration_value.parse(value, &cost, values)) {
        return vcx_bad_value(name, value, values, errp);
    }
    for (size_t i = 0; i <= vcx_opcode_count(); i++) {
        if (is_any || i == vcx_opcode_index(opcode)) {
            costs[i] = cost;
        }
    }
    return true;
}

static bool apply(uint64_t *costs, const char *text, Error **errp)
{
    g_auto(GStrv) words = g_strsplit_set(text, ",:", -1);

    for (char **word = words; *word; word++) {
        char *value = *word + strcspn(*word, "=");

        if (*value) {
            *value++ = '\0';
        }
        if (!apply_word(costs, g_strstrip(*word), g_strstrip(value), errp)) {
            return false;
        }
    }
    return true;
}

uint64_t *vcx_timing_parse(const char *text, Error **errp)
{
    g_autofree uint64_t *costs = g_new0(uint64_t, vcx_opcode_count() + 1);

    return apply(costs, text, errp) ? g_steal_pointer(&costs) : NULL;
}
