/*
 * QTest testcases for vcx: the saved states of earlier releases
 *
 * With VCX_KEEP_STATE=FILE it writes one of this release instead, and with
 * VCX_KEEP_IB_STATE=FILE one of an InfiniBand adapter.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "qapi/error.h"
#include "qobject/qjson.h"
#include "driver/scene.h"

/* In two pieces, or checkpatch would take it for this file's own. */
#define HEADING         " SPDX-License-" "Identifier: GPL-2.0-or-later\n" \
                        " Every later release must load this."

/* Where libqos begins to allocate, and more than the scene takes. */
#define SCENE_START     (1 * MiB)
#define SCENE_SIZE      (4 * MiB)

/* Of QEMU's stream: its start, a section's start and end, and its end. */
#define STREAM_HEAD     "QEVM\0\0\0\3"
#define SECTION_PREFIX  "0000:00:04.0/"
#define SECTION_FOOTER  0x7e
#define STREAM_END      "\0"
typedef struct QEMU_PACKED SectionMark {
    uint8_t type;
    uint32_t id;
} SectionMark;

static void append_section(GByteArray *out, const GByteArray *stream,
                           const char *name)
{
    const Envelope *envelope = state_envelope(stream, name);
    /* Its mark, the length of its name, the name, an instance and a version. */
    const uint8_t *start = (const uint8_t *)envelope - 2 * sizeof(uint32_t) -
                           strlen(name) - strlen(SECTION_PREFIX) - 1 -
                           sizeof(SectionMark);
    const uint8_t *rest = envelope->contents + envelope_size(envelope);
    SectionMark footer = { SECTION_FOOTER, ((const SectionMark *)start)->id };
    const uint8_t *end = memmem(rest, stream->data + stream->len - rest,
                                &footer, sizeof(footer));

    g_byte_array_append(out, start, end + sizeof(footer) - start);
}

static void keep_bytes(GKeyFile *file, const char *key, const void *data,
                       size_t len)
{
    uLongf size = compressBound(len);
    g_autofree uint8_t *packed = g_malloc(size);
    g_autofree char *text = NULL;

    g_assert_cmpint(compress2(packed, &size, data, len, Z_BEST_COMPRESSION), ==,
                    Z_OK);
    text = g_base64_encode(packed, size);
    g_key_file_set_value(file, "state", key, text);
}

static GByteArray *kept_bytes(GKeyFile *file, const char *key)
{
    g_autofree char *text = g_key_file_get_value(file, "state", key, NULL);
    size_t packed_size;
    g_autofree uint8_t *packed = g_base64_decode(text, &packed_size);
    uLongf size = SCENE_SIZE;
    uint8_t *data = g_malloc(size);

    g_assert_cmpint(uncompress(data, &size, packed, packed_size), ==, Z_OK);
    return g_byte_array_new_take(data, size);
}

static void keep_listings(GKeyFile *file, const char *key, QTestState *qts)
{
    g_autofree char *json = listings_as_json(qts);

    keep_bytes(file, key, json, strlen(json) + 1);
}

/* The other devices are left out, since their state is QEMU's affair. */
static void keep_state(const char *path, Adapter *a, const char *properties,
                       int64_t now)
{
    g_autofree uint8_t *memory = g_malloc(SCENE_SIZE);
    g_autoptr(GByteArray) stream = g_byte_array_new();
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GByteArray) whole = NULL;

    keep_listings(file, "before", a->qts);
    whole = migrate_out(a);
    g_byte_array_append(stream, (void *)STREAM_HEAD, sizeof(STREAM_HEAD) - 1);
    append_section(stream, whole, IDENTITY_SECTION);
    append_section(stream, whole, ADAPTER_SECTION);
    g_byte_array_append(stream, (void *)STREAM_END, sizeof(STREAM_END) - 1);
    keep_bytes(file, "stream", stream->data, stream->len);
    qtest_bufread(a->qts, SCENE_START, memory, SCENE_SIZE);
    keep_bytes(file, "memory", memory, SCENE_SIZE);
    g_key_file_set_int64(file, "state", "clock", now);
    g_key_file_set_value(file, "state", "properties", properties);

    qtest_qmp_assert_success(a->qts, "{ 'execute': 'cont' }");
    let_work_finish(a->qts);
    keep_listings(file, "after", a->qts);
    g_key_file_set_comment(file, NULL, NULL, HEADING, NULL);
    g_assert_true(g_key_file_save_to_file(file, path, NULL));
}

static void keep_scene(const char *path)
{
    g_autofree Scene *scene = g_new0(Scene, 1);

    scene_start(scene);
    keep_state(path, &scene->a, SCENE_PROPERTIES, scene->now);
    scene_finish(scene);
}

/* The WRITE that waits succeeds only if the LID and the P_Key were kept. */
static void keep_infiniband(const char *path)
{
    QpOptions options = { .lid = 9, .path_bits = 1, .pkey_index = 5 };
    Frame greeting = greeting_frame(1, 0);
    Region region;
    Adapter a;
    Verbs v;
    Pair pair;

    adapter_start(&a, "link=ib", true);
    adapter_bring_up(&a);
    v = verbs_open(&a);
    node_open(&v);
    wire_send(&a, &greeting);
    WAIT_UNTIL(PORT_INFO(&a, state) == IB_PORT_INIT);
    activate(&a, 8, 1);
    set_pkey(&a, options.pkey_index, 0x8005);
    pair = pair_new(&v, options);
    region = region_new(&a, 64, ALL_RIGHTS);
    add_fault(a.qts, "wqe=write,delay=1ms");
    post_rdma(&pair.near, VCX_WQE_WRITE, &region, region.key, region.start, 8);

    keep_state(path, &a, "link=ib", step_clock(&a, 1));
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    adapter_stop(&a);
}

/* Later releases may add members to a row, and rows to a list of counts. */
static bool has_row(const QList *rows, const QDict *wanted)
{
    const QListEntry *row;

    QLIST_FOREACH_ENTRY(rows, row) {
        const QDictEntry *member = qdict_first(wanted);

        while (member &&
               qobject_is_equal(member->value,
                                qdict_get(qobject_to(QDict, row->value),
                                          member->key))) {
            member = qdict_next(wanted, member);
        }
        if (!member) {
            return true;
        }
    }
    return false;
}

static void expect_listings(QTestState *qts, GKeyFile *file, const char *key)
{
    g_autoptr(GByteArray) json = kept_bytes(file, key);
    g_autoptr(QDict) kept = qobject_to(QDict, qobject_from_json(
        (char *)json->data, &error_abort));

    for (const QDictEntry *topic = qdict_first(kept); topic;
         topic = qdict_next(kept, topic)) {
        g_autoptr(QList) rows = query(qts, topic->key);
        const QListEntry *row;

        QLIST_FOREACH_ENTRY(qobject_to(QList, topic->value), row) {
            if (!has_row(rows, qobject_to(QDict, row->value))) {
                g_error("%s, %s lacks %s", key, topic->key,
                        qobject_to_json(row->value)->str);
            }
        }
    }
}

static void test_kept(const void *name)
{
    g_autofree char *path = g_strdup_printf("%s/kept/%s", QTEST_SOURCE,
                                            (const char *)name);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GByteArray) memory = NULL;
    g_autoptr(GByteArray) stream = NULL;
    g_autofree char *own = NULL;
    g_autofree char *properties = NULL;
    Destination to;

    g_assert_true(g_key_file_load_from_file(file, path, 0, NULL));
    own = g_key_file_get_value(file, "state", "properties", NULL);
    properties = g_strconcat(own, " -global migration.send-configuration=off "
                             "-machine suppress-vmdesc=on", NULL);
    to = destination_at(properties,
                        g_key_file_get_int64(file, "state", "clock", NULL));
    memory = kept_bytes(file, "memory");
    qtest_bufwrite(to.qts, SCENE_START, memory->data, memory->len);
    stream = kept_bytes(file, "stream");
    g_assert_true(migrate_in(&to, stream));
    WAIT_UNTIL(is_running(to.qts));

    expect_listings(to.qts, file, "before");
    let_work_finish(to.qts);
    expect_listings(to.qts, file, "after");
    destination_stop(&to);
}

int main(int argc, char **argv)
{
    const char *path = g_getenv("VCX_KEEP_STATE");
    const char *ib_path = g_getenv("VCX_KEEP_IB_STATE");

    init_tests(&argc, &argv);
    if (path || ib_path) {
        (path ? keep_scene : keep_infiniband)(path ?: ib_path);
        return 0;
    }
    qtest_add_data_func("state/kept/version-1", "version-1.ini", test_kept);
    qtest_add_data_func("state/kept/version-2", "version-2.ini", test_kept);
    qtest_add_data_func("state/kept/version-3", "version-3.ini", test_kept);
    qtest_add_data_func("state/kept/infiniband-3", "infiniband-3.ini",
                        test_kept);
    return g_test_run();
}
