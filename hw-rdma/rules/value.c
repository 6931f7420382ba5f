/*
 * vcx: parsing and printing the values in a fault rule
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <math.h>
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "hw/rdma/fw/firmware.h"
#include "hw/rdma/rules/value.h"

typedef struct Status {
    const char *name;
    uint8_t value;
    /* What a program sees: Linux's errno, or the status in verbs. */
    const char *outcome;
} Status;

static const Status command_statuses[] = {
    { "internal-error", VCX_STATUS_INTERNAL_ERROR, "EIO" },
    { "bad-opcode", VCX_STATUS_BAD_OPCODE, "EINVAL" },
    { "bad-parameter", VCX_STATUS_BAD_PARAMETER, "EINVAL" },
    { "bad-system-state", VCX_STATUS_BAD_SYSTEM_STATE, "EIO" },
    { "bad-resource", VCX_STATUS_BAD_RESOURCE, "EINVAL" },
    { "resource-busy", VCX_STATUS_RESOURCE_BUSY, "EBUSY" },
    { "limit-exceeded", VCX_STATUS_LIMIT_EXCEEDED, "ENOMEM" },
    { "bad-resource-state", VCX_STATUS_BAD_RESOURCE_STATE, "EINVAL" },
    { "bad-index", VCX_STATUS_BAD_INDEX, "EINVAL" },
    { "no-resources", VCX_STATUS_NO_RESOURCES, "EAGAIN" },
    { "bad-qp-state", VCX_STATUS_BAD_QP_STATE, "EINVAL" },
    { "bad-input-length", VCX_STATUS_BAD_INPUT_LENGTH, "EIO" },
    { "bad-output-length", VCX_STATUS_BAD_OUTPUT_LENGTH, "EIO" },
    { },
};

static const Status completion_statuses[] = {
    { "local-length", VCX_SYNDROME_LOCAL_LENGTH, "LOC_LEN_ERR" },
    { "local-operation", VCX_SYNDROME_LOCAL_OPERATION, "LOC_QP_OP_ERR" },
    { "local-protection", VCX_SYNDROME_LOCAL_PROTECTION, "LOC_PROT_ERR" },
    { "flushed", VCX_SYNDROME_FLUSHED, "WR_FLUSH_ERR" },
    { "bind", VCX_SYNDROME_BIND, "MW_BIND_ERR" },
    { "bad-response", VCX_SYNDROME_BAD_RESPONSE, "BAD_RESP_ERR" },
    { "remote-invalid", VCX_SYNDROME_REMOTE_INVALID, "REM_INV_REQ_ERR" },
    { "remote-access", VCX_SYNDROME_REMOTE_ACCESS, "REM_ACCESS_ERR" },
    { "remote-operation", VCX_SYNDROME_REMOTE_OPERATION, "REM_OP_ERR" },
    { "retry-exceeded", VCX_SYNDROME_RETRIES, "RETRY_EXC_ERR" },
    { "rnr-retry-exceeded", VCX_SYNDROME_RNR_RETRIES, "RNR_RETRY_EXC_ERR" },
    { },
};

static const struct {
    const char *name;
    int64_t scale;
} time_units[] = {
    /*
     * The first units are accepted but never printed, so text stays in
     * seconds.
     */
    { "h", 60 * 60 * NANOSECONDS_PER_SECOND },
    { "min", 60 * NANOSECONDS_PER_SECOND },
    { "m", 60 * NANOSECONDS_PER_SECOND },
    { "s", NANOSECONDS_PER_SECOND },
    { "ms", SCALE_MS },
    { "us", SCALE_US },
    { "ns", SCALE_NS },
};

char *vcx_plain_spelling(const char *text)
{
    return g_strdelimit(g_ascii_strdown(text, -1), "_", '-');
}

static bool is_spelling_of(const char *text, const char *name)
{
    g_autofree char *plain_text = vcx_plain_spelling(text);
    g_autofree char *plain_name = vcx_plain_spelling(name);

    return !strcmp(plain_text, plain_name);
}

bool vcx_offer(const char *text, const char *name, GString *choices)
{
    g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", name);
    return is_spelling_of(text, name);
}

/* Decimal or hexadecimal; a leading 0 does not mean octal. */
static bool parse_number(const char *text, uint64_t max, uint64_t *number,
                         GString *choices)
{
    int base = g_ascii_strncasecmp(text, "0x", 2) ? 10 : 16;

    g_string_append_printf(choices, "%sa number up to %" PRIu64,
                           choices->len ? ", or " : "", max);
    return parse_uint_full(text, base, number) == 0 && *number <= max;
}

static bool parse_u64(const char *text, void *value, GString *choices)
{
    return parse_number(text, UINT64_MAX, value, choices);
}

static void format_u64(const void *value, GString *text)
{
    g_string_append_printf(text, "%" PRIu64, *(const uint64_t *)value);
}

static bool parse_u32(const char *text, void *value, GString *choices)
{
    uint64_t number;
    bool valid = parse_number(text, UINT32_MAX, &number, choices);

    *(uint32_t *)value = number;
    return valid;
}

static void format_u32(const void *value, GString *text)
{
    g_string_append_printf(text, "%" PRIu32, *(const uint32_t *)value);
}

static void format_hex32(const void *value, GString *text)
{
    g_string_append_printf(text, "0x%" PRIx32, *(const uint32_t *)value);
}

static bool parse_flag(const char *text, void *value, GString *choices)
{
    g_autofree char *plain = vcx_plain_spelling(text);
    bool is_clear = vcx_offer(text, "0", choices);

    *(bool *)value = vcx_offer(text, "1", choices);
    return is_clear || *(bool *)value ||
           qapi_bool_parse("", plain, value, NULL);
}

static void format_flag(const void *value, GString *text)
{
    g_string_append_printf(text, "%d", *(const bool *)value);
}

/* For a word that stands alone. */
static bool parse_nothing(const char *text, void *value, GString *choices)
{
    *(bool *)value = true;
    return !*text;
}

static bool parse_duration(const char *text, void *value, GString *choices)
{
    const char *unit;
    double number;

    g_string_append(choices, "a time of at most an hour in h, min, s, ms, us "
                    "or ns");
    if (qemu_strtod_finite(text, &unit, &number) < 0 || number < 0) {
        return false;
    }
    unit += strspn(unit, " ");
    for (size_t i = 0; i < ARRAY_SIZE(time_units); i++) {
        if (!g_ascii_strcasecmp(unit, time_units[i].name) &&
            number * time_units[i].scale <= VCX_MAX_DELAY) {
            *(uint64_t *)value = llround(number * time_units[i].scale);
            return true;
        }
    }
    return false;
}

static void format_duration(const void *value, GString *text)
{
    uint64_t ns = *(const uint64_t *)value;
    size_t i = 0;

    while (time_units[i].scale > NANOSECONDS_PER_SECOND ||
           ns % time_units[i].scale) {
        i++;
    }
    g_string_append_printf(text, "%" PRIu64 "%s", ns / time_units[i].scale,
                           time_units[i].name);
}

static bool parse_fraction(const char *text, void *value, GString *choices)
{
    const char *unit;

    g_string_append(choices, "a number above 0 and at most 1, or a percentage");
    if (qemu_strtod_finite(text, &unit, value) < 0) {
        return false;
    }
    unit += strspn(unit, " ");
    if (!strcmp(unit, "%")) {
        *(double *)value /= 100;
        return true;
    }
    return !*unit;
}

static void format_fraction(const void *value, GString *text)
{
    g_string_append_printf(text, "%.15g", *(const double *)value);
}

int vcx_offer_names(const char *text, const QEnumLookup *names,
                    GString *choices)
{
    for (int i = 0; i < names->size; i++) {
        if (vcx_offer(text, qapi_enum_lookup(names, i), choices)) {
            return i;
        }
    }
    return -1;
}

static bool parse_mode(const char *text, void *value, GString *choices)
{
    int mode = vcx_offer_names(text, &VcxMkeyMode_lookup, choices);

    *(VcxMkeyMode *)value = MAX(mode, 0);
    return mode >= 0;
}

static void format_mode(const void *value, GString *text)
{
    g_string_append(text, VcxMkeyMode_str(*(const VcxMkeyMode *)value));
}

static bool parse_opcode(const char *text, void *value, GString *choices)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    uint64_t number;
    bool is_number = parse_number(text, UINT16_MAX, &number, unused);

    for (size_t i = 0; i < vcx_opcode_count(); i++) {
        uint16_t opcode = vcx_opcode_at(i);

        if (vcx_offer(text, vcx_opcode_name(opcode), choices) ||
            (is_number && number == opcode)) {
            *(uint16_t *)value = opcode;
            return true;
        }
    }
    return false;
}

static void format_opcode(const void *value, GString *text)
{
    uint16_t opcode = *(const uint16_t *)value;

    if (vcx_opcode_name(opcode)) {
        g_string_append(text, vcx_opcode_name(opcode));
    } else {
        g_string_append_printf(text, "0x%x", opcode);
    }
}

/* Lists the statuses that give the outcome @text, and counts them. */
static unsigned offer_causes(const Status *status, const char *text,
                             uint8_t *value, GString *choices)
{
    static const char prefix[] = "IBV_WC_";
    unsigned count = 0;

    if (!g_ascii_strncasecmp(text, prefix, strlen(prefix))) {
        text += strlen(prefix);
    }
    for (; status->name; status++) {
        if (is_spelling_of(text, status->outcome)) {
            vcx_offer(text, status->name, choices);
            *value = status->value;
            count++;
        }
    }
    return count;
}

static bool parse_status(const Status *status, const char *text, uint8_t *value,
                         GString *choices)
{
    unsigned causes = offer_causes(status, text, value, choices);
    uint64_t number;
    bool valid;

    if (causes) {
        g_string_append_printf(choices, ", which all give %s", text);
        return causes == 1;
    }
    for (; status->name; status++) {
        if (vcx_offer(text, status->name, choices)) {
            *value = status->value;
            return true;
        }
    }
    valid = parse_number(text, UINT8_MAX, &number, choices);
    *value = number;
    return valid;
}

static void format_status(const Status *status, const uint8_t *value,
                          GString *text)
{
    while (status->name && status->value != *value) {
        status++;
    }
    if (status->name) {
        g_string_append(text, status->name);
    } else {
        g_string_append_printf(text, "0x%x", *value);
    }
}

static bool parse_command(const char *text, void *value, GString *choices)
{
    return parse_status(command_statuses, text, value, choices);
}

static void format_command(const void *value, GString *text)
{
    format_status(command_statuses, value, text);
}

static bool parse_completion(const char *text, void *value, GString *choices)
{
    return parse_status(completion_statuses, text, value, choices);
}

static void format_completion(const void *value, GString *text)
{
    format_status(completion_statuses, value, text);
}

const VcxValueType vcx_bare_value = { parse_nothing };
const VcxValueType vcx_flag_value = { parse_flag, format_flag };
const VcxValueType vcx_count_value = { parse_u64, format_u64 };
const VcxValueType vcx_decimal_value = { parse_u32, format_u32 };
const VcxValueType vcx_hex_value = { parse_u32, format_hex32 };
const VcxValueType vcx_fraction_value = { parse_fraction, format_fraction };
const VcxValueType vcx_duration_value = { parse_duration, format_duration };
const VcxValueType vcx_mode_value = { parse_mode, format_mode };
const VcxValueType vcx_opcode_value = { parse_opcode, format_opcode };
const VcxValueType vcx_command_status_value = { parse_command, format_command };
const VcxValueType vcx_completion_status_value = {
    parse_completion, format_completion
};

bool vcx_bad_value(const char *name, const char *text, GString *choices,
                   Error **errp)
{
    if (choices->len) {
        error_setg(errp, "'%s' is not a value for '%s'; the choices are %s",
                   text, name, choices->str);
    } else {
        error_setg(errp, "'%s' takes no value", name);
    }
    return false;
}
