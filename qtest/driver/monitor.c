/*
 * A libqos driver for vcx: queries and fault rules through QMP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qjson.h"
#include "qobject/qstring.h"
#include "adapter.h"

QList *query(QTestState *qts, const char *command)
{
    g_autoptr(QDict) reply = qtest_qmp(qts, "{ 'execute': %s, 'arguments': "
                                       "{ 'id': 'vcx0' } }", command);

    g_assert_true(qdict_haskey(reply, "return"));
    return qobject_ref(qdict_get_qlist(reply, "return"));
}

QList *query_page(QTestState *qts, const char *topic, int vf)
{
    QDict *arguments = qdict_from_jsonf_nofail("{ 'id': 'vcx0', 'topic': %s }",
                                               topic);
    g_autoptr(QDict) page = NULL;

    if (vf >= 0) {
        qdict_put_int(arguments, "vf", vf);
    }
    page = qtest_qmp_assert_success_ref(qts, "{ 'execute': 'query-vcx-page', "
                                        "'arguments': %p }", arguments);
    return qobject_ref(qdict_get_qlist(page, "rows"));
}

void expect_member(Adapter *a, const char *topic, unsigned index,
                   const char *name, const char *pattern)
{
    g_autofree char *command = g_strconcat("query-vcx-", topic, NULL);
    g_autoptr(QList) list = query(a->qts, command);

    expect_in_rows(list, index, name, pattern);
}

void expect_in_rows(QList *list, unsigned index, const char *name,
                    const char *pattern)
{
    const QListEntry *entry = qlist_first(list);
    g_autoptr(GString) json = NULL;
    const char *text;
    QObject *member;

    g_assert_cmpuint(index, <, qlist_size(list));
    while (index--) {
        entry = qlist_next(entry);
    }
    member = qdict_get(qobject_to(QDict, entry->value), name);
    g_assert_nonnull(member);
    json = qobject_to_json(member);
    text = qobject_type(member) == QTYPE_QSTRING ?
           qstring_get_str(qobject_to(QString, member)) : json->str;
    if (!g_pattern_match_simple(pattern, text)) {
        g_error("'%s' is '%s', not '%s'", name, text, pattern);
    }
}

void expect_error(QDict *error, const char *pattern)
{
    const char *text = qdict_get_str(error, "desc");

    if (!g_pattern_match_simple(pattern, text) || strchr(text, '\n')) {
        g_error("expected '%s', got '%s'", pattern, text);
    }
    qobject_unref(error);
}

uint64_t drop_count(Adapter *a, const char *direction, const char *cause)
{
    g_autoptr(QList) drops = query(a->qts, "query-vcx-drops");
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(drops, entry) {
        QDict *drop = qobject_to(QDict, entry->value);

        if (!strcmp(qdict_get_str(drop, "direction"), direction) &&
            !strcmp(qdict_get_str(drop, "cause"), cause)) {
            return qdict_get_int(drop, "count");
        }
    }
    return 0;
}

uint64_t memory_used(Adapter *a)
{
    g_autoptr(QDict) reply = qtest_qmp(a->qts, "{ 'execute': 'query-vcx' }");
    const QListEntry *first = qlist_first(qdict_get_qlist(reply, "return"));

    return qdict_get_int(qobject_to(QDict, first->value), "memory");
}

void add_fault(QTestState *qts, const char *rule)
{
    qtest_qmp_assert_success(qts, "{ 'execute': 'vcx-fault-add', 'arguments': "
                             "{ 'id': 'vcx0', 'rule': %s } }", rule);
}

void clear_faults(QTestState *qts)
{
    qtest_qmp_assert_success(qts, "{ 'execute': 'vcx-fault-clear', "
                             "'arguments': { 'id': 'vcx0' } }");
}

uint64_t command_count(QTestState *qts, const char *name, const char *member)
{
    g_autoptr(QList) counts = query(qts, "query-vcx-commands");
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(counts, entry) {
        QDict *count = qobject_to(QDict, entry->value);

        if (!strcmp(qdict_get_str(count, "name"), name)) {
            return qdict_get_int(count, member);
        }
    }
    g_assert_not_reached();
}
