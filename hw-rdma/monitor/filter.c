/*
 * vcx: the filters of query-vcx-page, which select rows by their members
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qobject/qbool.h"
#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "qobject/qnum.h"
#include "qobject/qstring.h"
#include "hw/rdma/monitor/monitor.h"
#include "hw/rdma/rules/value.h"

#define MAX_CONDITIONS 16

/* The value is read in each way that a member's type may call for. */
typedef struct Condition {
    /* The path to a member: its name, then the names of nested members. */
    GStrv path;
    char *pattern;
    bool is_number;
    uint64_t number;
    bool is_flag;
    bool flag;
} Condition;

static void condition_free(gpointer opaque)
{
    Condition *condition = opaque;

    g_strfreev(condition->path);
    g_free(condition->pattern);
    g_free(condition);
}

static const char *find_member(const char *name, GStrv members, Error **errp)
{
    g_autoptr(GString) choices = g_string_new(NULL);

    for (char **member = members; *member; member++) {
        if (vcx_offer(name, *member, choices)) {
            return *member;
        }
    }
    error_setg(errp, "'%s' is not a member to filter by; the choices are %s",
               name, choices->str);
    return NULL;
}

static Condition *condition_parse(char *text, GStrv members, Error **errp)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    char *value = strchr(text, '=');
    Condition *condition;
    const char *member;

    if (!value) {
        error_setg(errp, "the condition '%s' is not of the form MEMBER=VALUE",
                   text);
        return NULL;
    }
    *value++ = '\0';
    member = find_member(g_strstrip(text), members, errp);
    if (!member) {
        return NULL;
    }

    g_strstrip(value);
    condition = g_new0(Condition, 1);
    condition->path = g_strsplit(member, ".", -1);
    condition->pattern = vcx_plain_spelling(value);
    condition->is_number = vcx_count_value.parse(value, &condition->number,
                                                 unused);
    condition->is_flag = vcx_flag_value.parse(value, &condition->flag, unused);
    return condition;
}

GPtrArray *vcx_filter_parse(const char *text, const char *members, Error **errp)
{
    g_autoptr(GPtrArray) filter = g_ptr_array_new_full(0, condition_free);
    g_auto(GStrv) names = g_strsplit(members, " ", -1);
    g_auto(GStrv) texts = g_strsplit(text, ",", -1);

    for (char **each = texts; *each; each++) {
        Condition *condition;

        if (!*g_strstrip(*each)) {
            continue;
        }
        if (filter->len == MAX_CONDITIONS) {
            error_setg(errp, "a filter has at most %d conditions",
                       MAX_CONDITIONS);
            return NULL;
        }
        condition = condition_parse(*each, names, errp);
        if (!condition) {
            return NULL;
        }
        g_ptr_array_add(filter, condition);
    }
    return g_steal_pointer(&filter);
}

static bool text_matches(const Condition *condition, const QString *value)
{
    g_autofree char *text = vcx_plain_spelling(qstring_get_str(value));

    return g_pattern_match_simple(condition->pattern, text);
}

static bool value_matches(const Condition *condition, QObject *value)
{
    const QListEntry *entry;
    uint64_t number;

    switch (qobject_type(value)) {
    case QTYPE_QNUM:
        return condition->is_number &&
               qnum_get_try_uint(qobject_to(QNum, value), &number) &&
               number == condition->number;
    case QTYPE_QBOOL:
        return condition->is_flag &&
               qbool_get_bool(qobject_to(QBool, value)) == condition->flag;
    case QTYPE_QSTRING:
        return text_matches(condition, qobject_to(QString, value));
    case QTYPE_QLIST:
        QLIST_FOREACH_ENTRY(qobject_to(QList, value), entry) {
            if (value_matches(condition, entry->value)) {
                return true;
            }
        }
        return false;
    default:
        return false;
    }
}

static bool holds(const Condition *condition, QObject *value)
{
    for (char **name = condition->path; value && *name; name++) {
        value = qdict_get(qobject_to(QDict, value), *name);
    }
    return value && value_matches(condition, value);
}

bool vcx_filter_passes(const GPtrArray *filter, QObject *row)
{
    for (unsigned i = 0; i < filter->len; i++) {
        if (!holds(g_ptr_array_index(filter, i), row)) {
            return false;
        }
    }
    return true;
}
