/*
 * QTest testcases for vcx: migration and its refusals
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "driver/scene.h"

#define PROPERTIES SCENE_PROPERTIES

static void expect_mac(QTestState *qts, const char *mac)
{
    g_autoptr(QDict) reply = qtest_qmp(qts, "{ 'execute': 'query-vcx' }");
    const QListEntry *first = qlist_first(qdict_get_qlist(reply, "return"));

    g_assert_cmpstr(qdict_get_str(qobject_to(QDict, first->value), "mac"), ==,
                    mac);
}

static void test_live(void)
{
    g_autofree Scene *scene = g_new0(Scene, 1);
    g_autofree char *before = NULL;
    g_autofree char *after = NULL;
    Destination to;
    uint64_t memory;

    scene_start(scene);
    before = listings_as_json(scene->a.qts);
    memory = memory_used(&scene->a);
    /* Defaults may be spelt out, and an address of zeros is none. */
    to = destination_at(PROPERTIES ",profile=generic,firmware-timing=instant,"
                        "odp=on,mac=00:00:00:00:00:00", scene->now);
    migrate_live(&scene->a, &to);
    g_assert_true(migration_succeeds(to.qts));
    adapter_follow(&scene->a, &to);
    destination_stop(&to);

    WAIT_UNTIL(is_running(scene->a.qts));
    after = listings_as_json(scene->a.qts);
    g_assert_cmpstr(after, ==, before);
    g_assert_cmpuint(memory_used(&scene->a), ==, memory);
    expect_mac(scene->a.qts, "52:54:00:12:34:56");
    scene_finish(scene);
}

static void test_other_properties(void)
{
    static const struct {
        const char *properties;
        const char *why;
    } cases[] = {
        { "max-qps=64", "max-qps='4294967295', and this adapter has '64'" },
        { "profile=cx6", "profile='generic', and this adapter has 'cx6'" },
        { "check=off", "check='true', and this adapter has 'false'" },
        { "odp=off", "odp='true', and this adapter has 'false'" },
        { "faults=umr", "faults='', and this adapter has 'umr'" },
        { "mac=52:54:00:00:00:01", "mac='52:54:00:12:34:56', and this adapter "
          "has '52:54:00:00:00:01'" },
    };
    g_autofree Scene *scene = g_new0(Scene, 1);

    scene_start(scene);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *properties = g_strconcat(PROPERTIES ",",
                                                  cases[i].properties, NULL);
        g_autofree char *why = g_strconcat("it was saved with ", cases[i].why,
                                           NULL);
        Destination to = destination_start(properties);

        migrate_live(&scene->a, &to);
        expect_refusal(&to, why);
        destination_stop(&to);
        g_assert_false(migration_succeeds(scene->a.qts));
        WAIT_UNTIL(is_running(scene->a.qts));
    }
    scene_finish(scene);
}

/* Overwrites the first occurrence of a text with one as long. */
static void overwrite(Envelope *envelope, const char *old, const char *new)
{
    void *found = memmem(envelope->contents, envelope_size(envelope), old,
                         strlen(old));

    g_assert_nonnull(found);
    memcpy(found, new, strlen(old));
    envelope_seal(envelope);
}

/* Each of these spoils a stream, and returns the words of its refusal. */
typedef const char *Damage(GByteArray *stream, Envelope *envelope);

static const char *cut_short(GByteArray *stream, Envelope *envelope)
{
    g_byte_array_set_size(stream, envelope->contents - stream->data +
                          envelope_size(envelope) / 2);
    return "it ends too early";
}

static const char *flip_a_bit(GByteArray *stream, Envelope *envelope)
{
    envelope->contents[envelope_size(envelope) / 2] ^= 1;
    return "it is damaged: its checksum is wrong";
}

static const char *claim_a_terabyte(GByteArray *stream, Envelope *envelope)
{
    envelope->size = cpu_to_be64(1 * TiB);
    return "it claims 1099511627776 bytes, *";
}

static const char *raise_the_version(GByteArray *stream, Envelope *envelope)
{
    stl_be_p(envelope->contents, 1000);
    envelope_seal(envelope);
    return "it has version 1000 of the format, and this vcx knows only *";
}

static const char *shorten_contents(GByteArray *stream, Envelope *envelope)
{
    envelope->size = cpu_to_be64(envelope_size(envelope) / 2);
    envelope_seal(envelope);
    return "*";
}

static const char *spoil_a_rule(GByteArray *stream, Envelope *envelope)
{
    overwrite(envelope, "\"count\": 1", "\"count\": 0");
    return "'count' must be at least 1";
}

static const char *garble_a_text(GByteArray *stream, Envelope *envelope)
{
    overwrite(envelope, "the buffer", "\033[2Jbuffer");
    return "a text is garbled";
}

static const char *rename_a_property(GByteArray *stream, Envelope *envelope)
{
    overwrite(state_envelope(stream, IDENTITY_SECTION), "max-qps", "max-dcs");
    return "it was saved with the property 'max-dcs', which this vcx lacks";
}

/* Keeps only so many characters of a property's value. */
static void shorten_value(GByteArray *stream, const char *value, size_t kept)
{
    Envelope *envelope = state_envelope(stream, IDENTITY_SECTION);
    size_t cut = strlen(value) - kept;
    uint8_t *found = memmem(envelope->contents, envelope_size(envelope), value,
                            strlen(value));

    stl_be_p(found - sizeof(uint32_t), kept);
    g_byte_array_remove_range(stream, found + kept - stream->data, cut);
    envelope->size = cpu_to_be64(envelope_size(envelope) - cut);
    envelope_seal(envelope);
}

static void expect_refused(const GByteArray *stream, const char *properties,
                           const char *why)
{
    Destination to = destination_start(properties);

    migrate_in(&to, stream);
    expect_refusal(&to, why);
    destination_stop(&to);
}

static void test_damage(void)
{
    static Damage *const damages[] = {
        cut_short, flip_a_bit, claim_a_terabyte, raise_the_version,
        shorten_contents, spoil_a_rule, garble_a_text, rename_a_property,
    };
    g_autofree Scene *scene = g_new0(Scene, 1);
    g_autoptr(GByteArray) whole = NULL;

    scene_start(scene);
    whole = migrate_out(&scene->a);
    for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
        g_autoptr(GByteArray) stream = g_byte_array_new();
        const char *why;

        g_byte_array_append(stream, whole->data, whole->len);
        why = damages[i](stream, state_envelope(stream, ADAPTER_SECTION));
        expect_refused(stream, PROPERTIES, why);
    }

    /* A state that lies about its properties is still held to the real ones. */
    shorten_value(whole, "2147483648", strlen("21474"));
    expect_refused(whole, PROPERTIES ",max-memory=21474", "*it needs * bytes "
                   "of the device's memory, and * are left");

    qtest_qmp_assert_success(scene->a.qts, "{ 'execute': 'cont' }");
    scene_finish(scene);
}

/* The same rule fails the same commands, however often it is reloaded. */
static void test_random_state(void)
{
    uint64_t outcomes[2] = { };

    for (int reloads = 0; reloads < 2; reloads++) {
        Adapter a;

        adapter_start(&a, "faults=cmd=NOP,,probability=0.5,,seed=3", false);
        adapter_set_queue(&a);
        a.reloads = reloads;
        for (int i = 0; i < 64; i++) {
            CMD_BEGIN(&a, NOP, nop);
            outcomes[reloads] = outcomes[reloads] << 1 | !cmd_try(&a);
        }
        adapter_stop(&a);
    }
    g_assert_cmphex(outcomes[1], ==, outcomes[0]);
    g_assert_cmpint(ctpop64(outcomes[0]), >, 16);
    g_assert_cmpint(ctpop64(outcomes[0]), <, 48);
}

static void test_guest_bytes(Adapter *a)
{
    /* How a subsection of the GID before it would begin. */
    static const char gid[GID_SIZE] = "\5\10vcx/gid/";

    verbs_open(a);
    begin_gid(a, GID_IPV6);
    memcpy(CMD_ADDR(a, set_roce_address, roce_address.source_l3_address), gid,
           GID_SIZE);
    cmd_run(a);
    g_assert_true(state_reload(a));
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    qtest_add_func("state/live", test_live);
    qtest_add_func("state/other-properties", test_other_properties);
    qtest_add_func("state/damage", test_damage);
    add_adapter_test("state/guest-bytes", test_guest_bytes, NULL);
    qtest_add_func("state/random-rule", test_random_state);
    return g_test_run();
}
