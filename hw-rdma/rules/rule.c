/*
 * vcx: parsing, validating and printing fault rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/firmware.h"
#include "hw/rdma/rules/rule.h"
#include "hw/rdma/rules/value.h"

/* A word that sets an optional member of the rule. */
typedef struct Word {
    const char *name;
    const VcxValueType *type;
    size_t present;
    size_t value;
    /* A bit for each target that the word goes with. */
    unsigned targets;
} Word;

#define CMD BIT(VCX_FAULT_TARGET_CMD)
#define UMR BIT(VCX_FAULT_TARGET_UMR)
#define WQE BIT(VCX_FAULT_TARGET_WQE)
#define PKT BIT(VCX_FAULT_TARGET_PACKET)
#define CQ  BIT(VCX_FAULT_TARGET_CQ)
#define PAG BIT(VCX_FAULT_TARGET_PAGE)
#define LNK BIT(VCX_FAULT_TARGET_LINK)
#define BLK BIT(VCX_FAULT_TARGET_BLOCK)
#define ANY (BIT(VCX_FAULT_TARGET__MAX) - 1)

#define WORD(member, type, targets) \
    { #member, &vcx_##type##_value, offsetof(VcxFaultRule, has_##member), \
      offsetof(VcxFaultRule, member), targets }

/* A word has a row for each of its meanings. */
static const Word words[] = {
    WORD(node, decimal, ANY),
    WORD(pf, bare, ANY & ~LNK),
    WORD(vf, decimal, ANY & ~LNK),
    WORD(qp, hex, CMD | UMR | WQE | PKT | CQ | PAG | BLK),
    WORD(free, flag, CMD),
    WORD(mode, mode, CMD),
    WORD(status, command_status, CMD),
    WORD(status, completion_status, UMR | WQE),
    WORD(syndrome, hex, CMD | UMR | WQE),
    WORD(delay, duration, CMD | UMR | WQE | PKT | PAG | LNK),
    WORD(drop, bare, CMD | UMR | WQE | PKT | CQ | PAG),
    WORD(duplicate, bare, PKT),
    WORD(reorder, bare, PKT),
    WORD(corrupt, bare, PKT),
    WORD(mark, bare, PKT),
    WORD(after, count, ANY),
    WORD(count, count, ANY),
    WORD(every, count, ANY),
    WORD(probability, fraction, ANY),
    WORD(seed, decimal, ANY),
};

static bool has_word(const VcxFaultRule *rule, const Word *word)
{
    return *(const bool *)((const void *)rule + word->present);
}

/* Returns what the word means for @target, or NULL. */
static const Word *find_word(const char *name, VcxFaultTarget target)
{
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        if (!g_ascii_strcasecmp(name, word->name) &&
            (word->targets & BIT(target))) {
            return word;
        }
    }
    return NULL;
}

static bool parse_target_value(const char *text, VcxFaultRule *rule,
                               GString *choices)
{
    int chosen;

    switch (rule->target) {
    case VCX_FAULT_TARGET_CMD:
        rule->has_opcode = !vcx_offer(text, "any", choices);
        return !rule->has_opcode ||
               vcx_opcode_value.parse(text, &rule->opcode, choices);
    case VCX_FAULT_TARGET_WQE:
        chosen = vcx_offer_names(text, &VcxWqeKind_lookup, choices);
        rule->has_wqe = chosen >= 0;
        rule->wqe = MAX(chosen, 0);
        return rule->has_wqe || vcx_offer(text, "any", choices);
    case VCX_FAULT_TARGET_PACKET:
        chosen = vcx_offer_names(text, &VcxDirection_lookup, choices);
        rule->has_direction = chosen >= 0;
        rule->direction = MAX(chosen, 0);
        return rule->has_direction;
    default:
        return !*text;
    }
}

/* One of the parts between a rule's commas. */
typedef struct Part {
    const char *name;
    const char *value;
    int target;                 /* -1 for other words */
} Part;

static bool misfit(const char *name, const VcxFaultRule *rule, Error **errp)
{
    error_setg(errp, "'%s' does not go with '%s'", name,
               VcxFaultTarget_str(rule->target));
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

/* Finds out whether the part names a target, or else any word at all. */
static bool classify(Part *part, Error **errp)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const char *previous = "";

    part->target = vcx_offer_names(part->name, &VcxFaultTarget_lookup, names);
    if (part->target >= 0) {
        return true;
    }
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        if (strcmp(word->name, previous) &&
            vcx_offer(part->name, word->name, names)) {
            return true;
        }
        previous = word->name;
    }
    error_setg(errp, "'%s' is not a word of a fault rule; the choices are %s",
               part->name, names->str);
    return false;
}

static bool parse_target(VcxFaultRule *rule, bool *has_target, const Part *part,
                         Error **errp)
{
    g_autoptr(GString) values = g_string_new(NULL);
    const char *name = VcxFaultTarget_str(part->target);

    if (*has_target && rule->target != part->target) {
        error_setg(errp, "'%s' does not go with '%s'; a rule acts in one place",
                   name, VcxFaultTarget_str(rule->target));
        return false;
    }
    rule->target = part->target;
    return claim(has_target, name, errp) &&
           (parse_target_value(part->value, rule, values) ||
            vcx_bad_value(name, part->value, values, errp));
}

static bool parse_word(VcxFaultRule *rule, const Part *part, Error **errp)
{
    const Word *word = find_word(part->name, rule->target);
    g_autoptr(GString) values = g_string_new(NULL);
    void *members = rule;

    if (!word) {
        return misfit(part->name, rule, errp);
    }
    return claim(members + word->present, word->name, errp) &&
           (word->type->parse(part->value, members + word->value, values) ||
            vcx_bad_value(word->name, part->value, values, errp));
}

VcxFaultRule *vcx_rule_parse(const char *text, Error **errp)
{
    g_autoptr(VcxFaultRule) rule = g_new0(VcxFaultRule, 1);
    g_auto(GStrv) texts = g_strsplit_set(text, ",:", -1);
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(Part));
    bool has_target = false;

    /* The target comes first, since other words take their meaning from it. */
    for (char **each = texts; *each; each++) {
        char *value = *each + strcspn(*each, "=");
        Part part;

        if (*value) {
            *value++ = '\0';
        } else if (!*g_strstrip(*each)) {
            continue;
        }
        part = (Part) { g_strstrip(*each), g_strstrip(value) };
        if (!classify(&part, errp)) {
            return NULL;
        }
        if (part.target < 0) {
            g_array_append_val(others, part);
        } else if (!parse_target(rule, &has_target, &part, errp)) {
            return NULL;
        }
    }
    if (!has_target) {
        error_setg(errp, "the rule '%s' does not say where it acts; add "
                   "cmd=OPCODE, umr, wqe=KIND, packet=tx, packet=rx, cq, page, "
                   "block, link or function", text);
        return NULL;
    }
    for (unsigned i = 0; i < others->len; i++) {
        if (!parse_word(rule, &g_array_index(others, Part, i), errp)) {
            return NULL;
        }
    }
    return vcx_rule_check(rule, errp) ? g_steal_pointer(&rule) : NULL;
}

static bool check_target(const VcxFaultRule *rule, Error **errp)
{
    if (rule->has_opcode && rule->target != VCX_FAULT_TARGET_CMD) {
        return misfit("opcode", rule, errp);
    }
    if (rule->has_wqe && rule->target != VCX_FAULT_TARGET_WQE) {
        return misfit("wqe", rule, errp);
    }
    if (rule->has_direction != (rule->target == VCX_FAULT_TARGET_PACKET)) {
        error_setg(errp,
                   "'direction' is required with 'packet', and not allowed "
                   "otherwise");
        return false;
    }
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        if (has_word(rule, word) && !find_word(word->name, rule->target)) {
            return misfit(word->name, rule, errp);
        }
    }
    return true;
}

/* Of the actions, only a delay and a status go together. */
static bool check_action(const VcxFaultRule *rule, Error **errp)
{
    const char *actions[] = {
        rule->drop ? "drop" : NULL,
        rule->duplicate ? "duplicate" : NULL,
        rule->reorder ? "reorder" : NULL,
        rule->corrupt ? "corrupt" : NULL,
        rule->mark ? "mark" : NULL,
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
    } else if (rule->has_qp && rule->has_opcode &&
               !vcx_opcode_names_qp(rule->opcode)) {
        error_setg(errp, "'qp' does not go with cmd=%s, which names no QP",
                   vcx_opcode_name(rule->opcode));
    } else if (rule->target != VCX_FAULT_TARGET_CMD &&
               rule->syndrome > UINT8_MAX) {
        error_setg(errp, "'syndrome' must be at most 0xff in a completion");
    } else if (rule->has_delay &&
               (!rule->delay || rule->delay > VCX_MAX_DELAY)) {
        error_setg(errp, "'delay' must be above 0 and at most an hour");
    } else if (rule->has_qp && (!rule->qp || rule->qp > VCX_MASK_24)) {
        error_setg(errp, "'qp' must be at most 0x%x, and not 0", VCX_MASK_24);
    } else if (rule->has_status && rule->status == VCX_STATUS_OK) {
        error_setg(errp, "'status' must be at least 1; 0 means success");
    } else if ((rule->has_count && !rule->count) ||
               (rule->has_every && !rule->every)) {
        error_setg(errp, "'%s' must be at least 1",
                   rule->has_count && !rule->count ? "count" : "every");
    } else if (rule->has_probability &&
               !(rule->probability > 0 && rule->probability <= 1)) {
        error_setg(errp, "'probability' must be above 0 and at most 1");
    } else if (rule->pf && rule->has_vf) {
        error_setg(errp, "'pf' does not go with 'vf'");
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
    } else if (rule->target == VCX_FAULT_TARGET_WQE) {
        g_string_append_printf(text, "=%s", rule->has_wqe ?
                               VcxWqeKind_str(rule->wqe) : "any");
    } else if (rule->has_direction) {
        g_string_append_printf(text, "=%s", VcxDirection_str(rule->direction));
    }
    for (const Word *word = words; word < words + ARRAY_SIZE(words); word++) {
        const void *value = members + word->value;

        if (!has_word(rule, word) || !(word->targets & BIT(rule->target))) {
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

char *vcx_event_format(const VcxFaultEvent *event)
{
    static const char *const occasions[VCX_OCCASION__MAX] = {
        [VCX_OCCASION_BEING_ADDED] = "being added",
        [VCX_OCCASION_FRAME] = "a frame",
        [VCX_OCCASION_COMMAND_DOORBELL] = "the command queue's doorbell",
        [VCX_OCCASION_QP_DOORBELL] = "a QP's doorbell",
        [VCX_OCCASION_PAGE_FAULT] = "a page fault",
        [VCX_OCCASION_BLOCK] = "a protected block",
    };
    GString *text = g_string_new(occasions[event->occasion]);

    switch (event->target) {
    case VCX_FAULT_TARGET_CMD:
        vcx_opcode_value.format(&event->opcode, text);
        if (event->opcode == MLX5_CMD_OP_CREATE_MKEY) {
            g_string_append_printf(text, " (%s%s)", event->free ? "free " : "",
                                   VcxMkeyMode_str(event->mode));
        }
        break;
    case VCX_FAULT_TARGET_UMR:
        g_string_printf(text, "UMR at WQE %u", event->detail);
        break;
    case VCX_FAULT_TARGET_WQE:
        g_string_printf(text, "%s at WQE %u", VcxWqeKind_str(event->wqe),
                        event->detail);
        break;
    case VCX_FAULT_TARGET_PACKET:
        g_string_printf(text, "%s frame of %u bytes",
                        VcxDirection_str(event->direction), event->detail);
        break;
    case VCX_FAULT_TARGET_CQ:
        g_string_printf(text, "completion on CQ 0x%x", event->detail);
        break;
    default:
        break;
    }
    if (event->qp) {
        g_string_append_printf(text, " of QP 0x%x", event->qp);
    }
    if (event->function) {
        g_string_append_printf(text, " on VF %u", event->function - 1);
    }
    return g_string_free(text, false);
}
