/*
 * A libqos driver for vcx: moving a machine to another QEMU
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <glib/gstdio.h>
#include "migration.h"

static char *temporary_file(void)
{
    char *path;

    close(g_file_open_tmp("vcx-migration-XXXXXX", &path, NULL));
    return path;
}

Destination destination_start(const char *properties)
{
    g_autofree char *arguments = adapter_arguments(properties, NULL, NULL);
    Destination to = { .log_path = temporary_file() };

    to.qts = qtest_initf("-incoming defer %s 2>%s", arguments, to.log_path);
    return to;
}

void destination_stop(Destination *to)
{
    qtest_quit(to->qts);
    g_unlink(to->log_path);
    g_free(to->log_path);
}

static bool has_status(QTestState *qts, const char *status)
{
    g_autoptr(QDict) info = qtest_qmp_assert_success_ref(
        qts, "{ 'execute': 'query-migrate' }");

    return !g_strcmp0(qdict_get_try_str(info, "status"), status);
}

bool migration_succeeds(QTestState *qts)
{
    WAIT_UNTIL(has_status(qts, "completed") || has_status(qts, "failed"));
    return has_status(qts, "completed");
}

static void start_out(Adapter *a, const char *scheme, const char *path)
{
    g_autofree char *uri = g_strconcat(scheme, path, NULL);

    qtest_qmp_assert_success(a->qts, "{ 'execute': 'migrate', 'arguments': "
                             "{ 'uri': %s } }", uri);
}

static void start_in(Destination *to, const char *scheme, const char *path)
{
    g_autofree char *uri = g_strconcat(scheme, path, NULL);

    qtest_qmp_assert_success(to->qts, "{ 'execute': 'migrate-incoming', "
                             "'arguments': { 'uri': %s, "
                             "'exit-on-error': false } }", uri);
}

GByteArray *migrate_out(Adapter *a)
{
    g_autofree char *path = temporary_file();
    char *data;
    size_t size;

    start_out(a, "file:", path);
    g_assert_true(migration_succeeds(a->qts));
    g_assert_true(g_file_get_contents(path, &data, &size, NULL));
    g_unlink(path);
    return g_byte_array_new_take((uint8_t *)data, size);
}

bool migrate_in(Destination *to, const GByteArray *stream)
{
    g_autofree char *path = temporary_file();
    bool has_arrived;

    g_assert_true(g_file_set_contents_full(path, (char *)stream->data,
                                           stream->len,
                                           G_FILE_SET_CONTENTS_NONE, 0600,
                                           NULL));
    start_in(to, "file:", path);
    has_arrived = migration_succeeds(to->qts);
    g_unlink(path);
    return has_arrived;
}

void migrate_live(Adapter *a, Destination *to)
{
    g_autofree char *path = g_strconcat(to->log_path, ".socket", NULL);

    start_in(to, "unix:", path);
    start_out(a, "unix:", path);
}

void expect_refusal(Destination *to, const char *why)
{
    g_autofree char *pattern = g_strdup_printf(
        "*vcx: cannot load the saved state of vcx0: %s\n*", why);
    g_autofree char *text = NULL;

    g_assert_false(migration_succeeds(to->qts));
    g_assert_true(g_file_get_contents(to->log_path, &text, NULL, NULL));
    if (!g_pattern_match_simple(pattern, text)) {
        g_error("expected '%s' from QEMU, which said: %s", why, text);
    }
}

void adapter_follow(Adapter *a, Destination *to)
{
    QTestState *source = a->qts;

    a->qts = a->bus->qts = to->qts;
    to->qts = source;
}
