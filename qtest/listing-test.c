/*
 * vcx: listings in pages, and their filters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qjson.h"
#include "qobject/qstring.h"
#include "driver/verbs.h"

#define PAGE_ROWS 128

typedef struct Reader {
    Adapter *a;
    /* For the next page; NULL after the last. */
    QDict *arguments;
    unsigned pages;
} Reader;

static Reader reader_new(Adapter *a, const char *topic, const char *filter)
{
    return (Reader) {
        .a = a,
        .arguments = qdict_from_jsonf_nofail(
            "{ 'id': 'vcx0', 'topic': %s, 'filter': %s }", topic, filter),
    };
}

static QList *read_page(Reader *reader)
{
    g_autoptr(QDict) page = qtest_qmp_assert_success_ref(
        reader->a->qts, "{ 'execute': 'query-vcx-page', 'arguments': %p }",
        qobject_ref(reader->arguments));
    QDict *rest = qdict_get_qdict(page, "rest");
    QList *rows = qdict_get_qlist(page, "rows");

    reader->pages++;
    g_assert_cmpuint(qlist_size(rows), <=, PAGE_ROWS);
    if (rest) {
        qdict_put_int(reader->arguments, "start", qdict_get_int(rest, "start"));
        qdict_put_int(reader->arguments, "end", qdict_get_int(rest, "end"));
    } else {
        qobject_unref(reader->arguments);
        reader->arguments = NULL;
    }
    return qobject_ref(rows);
}

static QList *read_all(Reader *reader)
{
    QList *all = qlist_new();

    while (reader->arguments) {
        g_autoptr(QList) rows = read_page(reader);

        while (!qlist_empty(rows)) {
            qlist_append_obj(all, qlist_pop(rows));
        }
    }
    return all;
}

static size_t count_rows(Adapter *a, const char *topic, const char *filter)
{
    Reader reader = reader_new(a, topic, filter);
    g_autoptr(QList) rows = read_all(&reader);

    return qlist_size(rows);
}

/* All slots can share one input, and the answers need no mailbox. */
static void add_free_keys(Adapter *a, unsigned count)
{
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, 0, 0, 0, 4);
    VcxCmdDescriptor descriptors[VCX_CMD_SLOTS];

    IFC_SET(mkc, mkc, free, 1);
    descriptors[0] = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    for (unsigned slot = 1; slot < VCX_CMD_SLOTS; slot++) {
        descriptors[slot] = descriptors[0];
    }
    for (unsigned made = 0; made < count; made += VCX_CMD_SLOTS) {
        qtest_bufwrite(a->qts, a->queue, descriptors, sizeof(descriptors));
        reg_write(a, A_VCX_CMD_DOORBELL, UINT32_MAX);
        WAIT_UNTIL(cmd_is_done(a, VCX_CMD_SLOTS - 1));
    }
}

/* Leaves rows under every topic, with all their optional members. */
static void populate(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });

    add_free_keys(a, 2 * PAGE_ROWS);
    add_fault(a->qts, "wqe=send,count=1");
    add_fault(a->qts, "packet=tx");
    post_send(&pair.near, NULL, 0);
    post_send(&pair.far, NULL, 0);
}

static const char *const topics[] = {
    "mkeys", "qps", "cqs", "eqs", "objects", "errors", "drops", "commands",
    "faults",
};

static void test_pages_add_up(Adapter *a)
{
    populate(a);
    for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
        g_autofree char *command = g_strconcat("query-vcx-", topics[i], NULL);
        g_autoptr(QList) whole = query(a->qts, command);

        g_assert_false(qlist_empty(whole));
        for (int limit = 1; limit <= 1000; limit *= 1000) {
            Reader reader = reader_new(a, topics[i], "");
            g_autoptr(QList) paged = NULL;

            qdict_put_int(reader.arguments, "limit", limit);
            paged = read_all(&reader);
            g_assert_true(qobject_is_equal(QOBJECT(whole), QOBJECT(paged)));
            g_assert_cmpuint(reader.pages, >=, qlist_size(whole) / limit);
        }
    }
}

/* Finds @row again by each of its members. */
static void filter_by_members(Adapter *a, const char *topic, const QDict *row,
                              const char *prefix)
{
    for (const QDictEntry *entry = qdict_first(row); entry;
         entry = qdict_next(row, entry)) {
        QString *text = qobject_to(QString, entry->value);
        g_autoptr(GString) json = qobject_to_json(entry->value);
        g_autofree char *filter = g_strconcat(
            prefix, entry->key, "=", text ? qstring_get_str(text) : json->str,
            NULL);

        if (!strcmp(entry->key, "peer")) {
            filter_by_members(a, topic, qobject_to(QDict, entry->value),
                              "peer.");
        } else if (!strchr("[{", json->str[0])) {
            g_assert_cmpuint(count_rows(a, topic, g_strdelimit(filter, ",",
                                                               '?')), >, 0);
        }
    }
}

static void test_every_member_filters(Adapter *a)
{
    populate(a);
    for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
        Reader reader = reader_new(a, topics[i], "");
        g_autoptr(QList) rows = read_all(&reader);

        filter_by_members(a, topics[i], qobject_to(QDict, qlist_peek(rows)),
                          "");
    }
}

static void test_filters(Adapter *a)
{
    static const struct {
        const char *topic;
        const char *filter;
        size_t rows;
    } cases[] = {
        { "mkeys", "free=yes", 2 * PAGE_ROWS },
        { "mkeys", " FREE = 0 ,", 1 },
        { "mkeys", "access=local_write", 1 },
        { "mkeys", "mode=MTT,key=0x1142", 1 },
        { "mkeys", "pd=other", 0 },
        { "qps", "state=error", 1 },
        { "qps", "state=r*,peer.qp=0x40", 1 },
        { "qps", "state=rts,peer.qp=65", 0 },
        { "qps", "error=*on purpose*", 1 },
        { "qps", "srq=0", 0 },
        { "commands", "name=create-mkey,count=257", 1 },
    };

    populate(a);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        g_assert_cmpuint(count_rows(a, cases[i].topic, cases[i].filter), ==,
                         cases[i].rows);
    }
}

static void test_bad_arguments(Adapter *a)
{
    static const char *const cases[][2] = {
        { "{ 'topic': 'qps', 'filter': 'stat=rts' }", "'stat' is not*state*" },
        { "{ 'topic': 'qps', 'filter': 'rts' }", "*MEMBER=VALUE" },
        { "{ 'topic': 'qps', 'filter': 'pd=1,pd=1,pd=1,pd=1,pd=1,pd=1,pd=1,"
          "pd=1,pd=1,pd=1,pd=1,pd=1,pd=1,pd=1,pd=1,pd=1,pd=1' }", "*at most*" },
        { "{ 'topic': 'qps', 'limit': 0 }", "'limit' must be*" },
        { "{ 'topic': 'qps', 'number': 1 }", "'number' is required*" },
        { "{ 'topic': 'fault-matches' }", "'number' is required*" },
        { "{ 'topic': 'fault-matches', 'number': 9 }", "*no fault rule*" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        QDict *arguments = qobject_to(QDict, qobject_from_json(cases[i][0],
                                                               NULL));

        qdict_put_str(arguments, "id", "vcx0");
        expect_error(qtest_qmp_assert_failure_ref(
            a->qts, "{ 'execute': 'query-vcx-page', 'arguments': %p }",
            arguments), cases[i][1]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
        Reader reader = reader_new(a, topics[i], "");
        g_autoptr(QList) rows = NULL;

        qdict_put_obj(reader.arguments, "start",
                      qobject_from_json("18446744073709551615", NULL));
        rows = read_page(&reader);
        g_assert_true(qlist_empty(rows) && !reader.arguments);
    }
}

static void cause_errors(Adapter *a, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        reg_read(a, a->uar * VCX_PAGE_SIZE + i * sizeof(uint32_t));
    }
    ignore_log(a);
}

static void test_changes_between_pages(Adapter *a)
{
    Reader keys = reader_new(a, "mkeys", "free=yes");
    Reader errors = reader_new(a, "errors", "");
    unsigned count = 0;

    add_free_keys(a, 3 * PAGE_ROWS);
    while (keys.arguments) {
        g_autoptr(QList) rows = read_page(&keys);
        QListEntry *entry;

        QLIST_FOREACH_ENTRY(rows, entry) {
            CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey,
                          qdict_get_int(qobject_to(QDict, entry->value),
                                        "key") >> R_VCX_KEY_INDEX_SHIFT);
            cmd_run(a);
            count++;
        }
    }
    g_assert_cmpuint(count, ==, 3 * PAGE_ROWS);

    /* The listing ends, though errors come faster than they are read. */
    for (count = 0; errors.arguments; ) {
        g_autoptr(QList) rows = NULL;

        cause_errors(a, PAGE_ROWS + 1);
        rows = read_page(&errors);
        count += qlist_size(rows);
        g_assert_cmpuint(count, <=, PAGE_ROWS + 1);
    }
    g_assert_cmpuint(count, >, 0);
}

static void test_many_keys(Adapter *a)
{
    enum { KEYS = 100000 };
    Reader all = reader_new(a, "mkeys", "free=yes");
    Reader few = reader_new(a, "mkeys", "mode=pa");
    g_autoptr(QList) found = NULL;

    add_free_keys(a, KEYS);
    qobject_unref(read_page(&all));
    g_assert_nonnull(all.arguments);
    qobject_unref(all.arguments);

    /* A search that finds nothing lets go of the main loop too. */
    found = read_all(&few);
    g_assert_cmpuint(qlist_size(found), ==, 1);
    g_assert_cmpuint(few.pages, >, 1);
    g_assert_cmpuint(count_rows(a, "objects", "kind=key*"), ==, 1);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("listing/pages-add-up", test_pages_add_up, NULL);
    add_adapter_test("listing/every-member", test_every_member_filters, NULL);
    add_adapter_test("listing/filters", test_filters, NULL);
    add_adapter_test("listing/bad-arguments", test_bad_arguments, NULL);
    add_adapter_test("listing/changes", test_changes_between_pages, NULL);
    add_adapter_test("listing/many-keys", test_many_keys, NULL);
    return g_test_run();
}
