/*
 * vcx: the language of fault rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <math.h>
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "hw/rdma/fw/firmware.h"
#include "hw/rdma/rule.h"

#define MAX_DELAY (3600 * NANOSECONDS_PER_SECOND)

/* How the value of one word is read and written. */
typedef struct ValueType {
    /* On failure, describes the values that there are in @choices. */
    bool (*parse)(const char *text, void *value, GString *choices);
    void (*format)(const void *value, GString *text);
} ValueType;

/* A word that sets an optional member of the rule. */
typedef struct Word {
    const char *name;
    const ValueType *type;
    size_t present;
    size_t value;
    /* A bit for each target that the word goes with. */
    unsigned targets;
} Word;

static const struct {
    const char *name;
    VcxStatus value;
} statuses[] = {
    { "internal-error", VCX_STATUS_INTERNAL_ERROR },
    { "bad-opcode", VCX_STATUS_BAD_OPCODE },
    { "bad-parameter", VCX_STATUS_BAD_PARAMETER },
    { "bad-system-state", VCX_STATUS_BAD_SYSTEM_STATE },
    { "bad-resource", VCX_STATUS_BAD_RESOURCE },
    { "resource-busy", VCX_STATUS_RESOURCE_BUSY },
    { "limit-exceeded", VCX_STATUS_LIMIT_EXCEEDED },
    { "bad-resource-state", VCX_STATUS_BAD_RESOURCE_STATE },
    { "bad-index", VCX_STATUS_BAD_INDEX },
    { "no-resources", VCX_STATUS_NO_RESOURCES },
    { "bad-qp-state", VCX_STATUS_BAD_QP_STATE },
    { "bad-input-length", VCX_STATUS_BAD_INPUT_LENGTH },
    { "bad-output-length", VCX_STATUS_BAD_OUTPUT_LENGTH },
};

static const struct {
    const char *name;
    int64_t scale;
} time_units[] = {
    { "s", NANOSECONDS_PER_SECOND },
    { "ms", SCALE_MS },
    { "us", SCALE_US },
    { "ns", SCALE_NS },
};

/* Offers @name as a choice, and says whether @text takes it. */
static bool offer(const char *text, const char *name, GString *choices)
{
    g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", name);
    return !g_ascii_strcasecmp(text, name);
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
    bool is_clear = offer(text, "0", choices);

    *(bool *)value = offer(text, "1", choices);
    return is_clear || *(bool *)value;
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

    g_string_append(choices, "a time of at most an hour in s, ms, us or ns");
    if (qemu_strtod_finite(text, &unit, &number) < 0 || number < 0) {
        return false;
    }
    unit += strspn(unit, " ");
    for (size_t i = 0; i < ARRAY_SIZE(time_units); i++) {
        if (!g_ascii_strcasecmp(unit, time_units[i].name) &&
            number * time_units[i].scale <= MAX_DELAY) {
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

    while (ns % time_units[i].scale) {
        i++;
    }
    g_string_append_printf(text, "%" PRIu64 "%s", ns / time_units[i].scale,
                           time_units[i].name);
}

static bool parse_fraction(const char *text, void *value, GString *choices)
{
    g_string_append(choices, "a number above 0 and at most 1");
    return qemu_strtod_finite(text, NULL, value) == 0;
}

static void format_fraction(const void *value, GString *text)
{
    g_string_append_printf(text, "%.15g", *(const double *)value);
}

static int parse_name(const char *text, const QEnumLookup *names,
                      GString *choices)
{
    for (int i = 0; i < names->size; i++) {
        if (offer(text, qapi_enum_lookup(names, i), choices)) {
            return i;
        }
    }
    return -1;
}

static bool parse_mode(const char *text, void *value, GString *choices)
{
    int mode = parse_name(text, &VcxMkeyMode_lookup, choices);

    *(VcxMkeyMode *)value = MAX(mode, 0);
    return mode >= 0;
}

static void format_mode(const void *value, GString *text)
{
    g_string_append(text, VcxMkeyMode_str(*(const VcxMkeyMode *)value));
}

static bool parse_status(const char *text, void *value, GString *choices)
{
    uint64_t number;
    bool valid;

    for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
        if (offer(text, statuses[i].name, choices)) {
            *(uint8_t *)value = statuses[i].value;
            return true;
        }
    }
    valid = parse_number(text, UINT8_MAX, &number, choices);
    *(uint8_t *)value = number;
    return valid;
}

static void format_status(const void *value, GString *text)
{
    uint8_t status = *(const uint8_t *)value;

    for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
        if (statuses[i].value == status) {
            g_string_append(text, statuses[i].name);
            return;
        }
    }
    g_string_append_printf(text, "0x%x", status);
}

static const ValueType count_type = { parse_u64, format_u64 };
static const ValueType seed_type = { parse_u32, format_u32 };
static const ValueType hex_type = { parse_u32, format_hex32 };
static const ValueType bare_type = { parse_nothing };
static const ValueType duration_type = { parse_duration, format_duration };
static const ValueType flag_type = { parse_flag, format_flag };
static const ValueType fraction_type = { parse_fraction, format_fraction };
static const ValueType mode_type = { parse_mode, format_mode };
static const ValueType status_type = { parse_status, format_status };

#define CMD BIT(VCX_FAULT_TARGET_CMD)
#define UMR BIT(VCX_FAULT_TARGET_UMR)
#define PKT BIT(VCX_FAULT_TARGET_PACKET)
#define ANY (BIT(VCX_FAULT_TARGET__MAX) - 1)

#define WORD(member, type, targets) \
    { #member, &type##_type, offsetof(VcxFaultRule, has_##member), \
      offsetof(VcxFaultRule, member), targets }

static const Word words[] = {
    WORD(qp, hex, UMR | PKT),
    WORD(free, flag, CMD),
    WORD(mode, mode, CMD),
    WORD(status, status, CMD),
    WORD(syndrome, hex, CMD),
    WORD(delay, duration, CMD | UMR | PKT),
    WORD(drop, bare, CMD | UMR | PKT),
    WORD(duplicate, bare, PKT),
    WORD(reorder, bare, PKT),
    WORD(corrupt, bare, PKT),
    WORD(after, count, ANY),
    WORD(count, count, ANY),
    WORD(every, count, ANY),
    WORD(probability, fraction, ANY),
    WORD(seed, seed, ANY),
};

static bool has_word(const VcxFaultRule *rule, const Word *word)
{
    return *(const bool *)((const void *)rule + word->present);
}

static bool parse_opcode(const char *text, VcxFaultRule *rule, GString *choices)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    uint64_t number;
    bool is_number = parse_number(text, UINT16_MAX, &number, unused);

    if (offer(text, "any", choices)) {
        return true;
    }
    for (size_t i = 0; i < vcx_opcode_count(); i++) {
        uint16_t opcode = vcx_opcode_at(i);

        if (offer(text, vcx_opcode_name(opcode), choices) ||
            (is_number && number == opcode)) {
            rule->has_opcode = true;
            rule->opcode = opcode;
            return true;
        }
    }
    return false;
}

static bool parse_target_value(const char *text, VcxFaultRule *rule,
                               GString *choices)
{
    int direction;

    switch (rule->target) {
    case VCX_FAULT_TARGET_CMD:
        return parse_opcode(text, rule, choices);
    case VCX_FAULT_TARGET_PACKET:
        direction = parse_name(text, &VcxDirection_lookup, choices);
        rule->has_direction = direction >= 0;
        rule->direction = MAX(direction, 0);
        return rule->has_direction;
    default:
        return !*text;
    }
}

typedef struct Parser {
    VcxFaultRule *rule;
    bool has_target;
} Parser;

static bool bad_value(const char *name, const char *value, GString *choices,
                      Error **errp)
{
    if (choices->len) {
        error_setg(errp, "'%s' is not a value for '%s'; the choices are %s",
                   value, name, choices->str);
    } else {
        error_setg(errp, "'%s' takes no value", name);
    }
    return false;
}

static bool claim(bool *present, const char *name, Error **errp)
{
    if (*present) {
        error_setg(errp, "'%s' is given twice", name);
        return false;
    }
    *present = true;
    return true;
}

static bool parse_target(Parser *parser, VcxFaultTarget target,
                         const char *value, Error **errp)
{
    g_autoptr(GString) values = g_string_new(NULL);
    const char *name = VcxFaultTarget_str(target);

    if (parser->has_target && parser->rule->target != target) {
        error_setg(errp, "'%s' does not go with '%s'; a rule acts in one place",
                   name, VcxFaultTarget_str(parser->rule->target));
        return false;
    }
    parser->rule->target = target;
    return claim(&parser->has_target, name, errp) &&
           (parse_target_value(value, parser->rule, values) ||
            bad_value(name, value, values, errp));
}

static bool parse_word(Parser *parser, const char *name, const char *value,
                       Error **errp)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    void *rule = parser->rule;

    for (VcxFaultTarget target = 0; target < VCX_FAULT_TARGET__MAX; target++) {
        if (offer(name, VcxFaultTarget_str(target), names)) {
            return parse_target(parser, target, value, errp);
        }
    }
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        if (offer(name, word->name, names)) {
            return claim(rule + word->present, name, errp) &&
                   (word->type->parse(value, rule + word->value, values) ||
                    bad_value(name, value, values, errp));
        }
    }
    error_setg(errp, "'%s' is not a word of a fault rule; the choices are %s",
               name, names->str);
    return false;
}

VcxFaultRule *vcx_rule_parse(const char *text, Error **errp)
{
    g_autoptr(VcxFaultRule) rule = g_new0(VcxFaultRule, 1);
    g_auto(GStrv) parts = g_strsplit_set(text, ",:", -1);
    Parser parser = { rule };

    for (char **part = parts; *part; part++) {
        char *value = *part + strcspn(*part, "=");

        if (*value) {
            *value++ = '\0';
        } else if (!*g_strstrip(*part)) {
            continue;
        }
        if (!parse_word(&parser, g_strstrip(*part), g_strstrip(value), errp)) {
            return NULL;
        }
    }
    if (!parser.has_target) {
        error_setg(errp, "the rule '%s' does not say where it acts; add "
                   "cmd=OPCODE, cmd=any, umr, packet=tx, packet=rx or function",
                   text);
        return NULL;
    }
    return vcx_rule_check(rule, errp) ? g_steal_pointer(&rule) : NULL;
}

static bool check_target(const VcxFaultRule *rule, Error **errp)
{
    const char *misfit = NULL;

    if (rule->has_opcode && rule->target != VCX_FAULT_TARGET_CMD) {
        misfit = "opcode";
    }
    if (rule->has_direction != (rule->target == VCX_FAULT_TARGET_PACKET)) {
        error_setg(errp, "'direction' goes with 'packet', and only with that");
        return false;
    }
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        if (has_word(rule, word) && !(word->targets & BIT(rule->target))) {
            misfit = word->name;
        }
    }
    if (misfit) {
        error_setg(errp, "'%s' does not go with '%s'", misfit,
                   VcxFaultTarget_str(rule->target));
    }
    return !misfit;
}

/* Of the actions, only a delay and a status go together. */
static bool check_action(const VcxFaultRule *rule, Error **errp)
{
    const char *actions[] = {
        rule->drop ? "drop" : NULL,
        rule->duplicate ? "duplicate" : NULL,
        rule->reorder ? "reorder" : NULL,
        rule->corrupt ? "corrupt" : NULL,
        rule->has_delay ? "delay" : rule->has_status ? "status" :
        rule->has_syndrome ? "syndrome" : NULL,
    };
    const char *first = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (first && actions[i]) {
            error_setg(errp, "'%s' does not go with '%s'", first, actions[i]);
            return false;
        }
        first = first ?: actions[i];
    }
    return true;
}

bool vcx_rule_check(const VcxFaultRule *rule, Error **errp)
{
    bool creates_key = rule->has_opcode &&
                       rule->opcode == MLX5_CMD_OP_CREATE_MKEY;

    if (!check_target(rule, errp) || !check_action(rule, errp)) {
        return false;
    }
    if (rule->has_opcode && !vcx_opcode_name(rule->opcode)) {
        error_setg(errp, "'opcode' 0x%x is not a command of this adapter",
                   rule->opcode);
    } else if ((rule->has_free || rule->has_mode) && !creates_key) {
        error_setg(errp, "'%s' goes only with cmd=CREATE_MKEY",
                   rule->has_free ? "free" : "mode");
    } else if (rule->has_delay && (!rule->delay || rule->delay > MAX_DELAY)) {
        error_setg(errp, "'delay' must be above 0 and at most an hour");
    } else if (rule->qp > VCX_MASK_24) {
        error_setg(errp, "'qp' must be at most 0x%x", VCX_MASK_24);
    } else if (rule->has_status && rule->status == VCX_STATUS_OK) {
        error_setg(errp, "'status' must be at least 1; 0 means success");
    } else if ((rule->has_count && !rule->count) ||
               (rule->has_every && !rule->every)) {
        error_setg(errp, "'%s' must be at least 1",
                   rule->has_count && !rule->count ? "count" : "every");
    } else if (rule->has_probability &&
               !(rule->probability > 0 && rule->probability <= 1)) {
        error_setg(errp, "'probability' must be above 0 and at most 1");
    } else if (rule->has_seed && !rule->has_probability) {
        error_setg(errp, "'seed' goes only with 'probability'");
    } else {
        return true;
    }
    return false;
}

char *vcx_rule_format(const VcxFaultRule *rule)
{
    GString *text = g_string_new(VcxFaultTarget_str(rule->target));
    const void *members = rule;

    if (rule->target == VCX_FAULT_TARGET_CMD) {
        g_string_append_printf(text, "=%s", rule->has_opcode ?
                               vcx_opcode_name(rule->opcode) : "any");
    } else if (rule->has_direction) {
        g_string_append_printf(text, "=%s", VcxDirection_str(rule->direction));
    }
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        const void *value = members + word->value;

        if (!has_word(rule, word)) {
            continue;
        }
        if (word->type->format) {
            g_string_append_printf(text, ",%s=", word->name);
            word->type->format(value, text);
        } else if (*(const bool *)value) {
            g_string_append_printf(text, ",%s", word->name);
        }
    }
    return g_string_free(text, false);
}

bool vcx_rules_arm(VcxFaults *faults, const char *text, Error **errp)
{
    g_auto(GStrv) texts = g_strsplit(text, ";", -1);

    for (char **each = texts; *each; each++) {
        g_autoptr(VcxFaultRule) rule = NULL;

        if (!*g_strstrip(*each)) {
            continue;
        }
        rule = vcx_rule_parse(*each, errp);
        if (!rule || !vcx_faults_add(faults, rule, errp)) {
            return false;
        }
    }
    return true;
}
