/*
 * vcx: the whole stack, with Linux and vcx_ib in the guest
 *
 * VCX_TEST_GUEST_ARGS has the QEMU arguments for a guest that prints
 * VCX-READY and then runs a shell on its first serial port.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/sockets.h"
#include "driver/adapter.h"

#define CONSOLE_DEADLINE_MS (240 * 1000)

typedef struct Console {
    int fd;
    GString *text;
} Console;

/* Returns what the guest has printed up to and including a match. */
static char *read_until(Console *console, const char *pattern)
{
    int64_t end = g_get_monotonic_time() / 1000 + CONSOLE_DEADLINE_MS;
    char *text;

    while (!g_regex_match_simple(pattern, console->text->str, 0, 0)) {
        int64_t left = end - g_get_monotonic_time() / 1000;
        GPollFD fd = { console->fd, G_IO_IN };
        char byte;

        if (left < 0 || g_poll(&fd, 1, left) <= 0 ||
            read(console->fd, &byte, 1) != 1) {
            g_error("no '%s' on the console: %s", pattern, console->text->str);
        }
        if (byte) {
            g_string_append_c(console->text, byte);
        }
    }
    text = g_strdup(console->text->str);
    g_string_truncate(console->text, 0);
    return text;
}

static void run(Console *console, const char *command, int status,
                const char *output)
{
    g_autofree char *line = g_strdup_printf("%s; echo status=$?\n", command);
    g_autofree char *ending = g_strdup_printf("status=%d\r", status);
    g_autofree char *text = NULL;

    g_assert_cmpint(qemu_write_full(console->fd, line, strlen(line)), ==,
                    strlen(line));
    text = read_until(console, "status=\\d+\r");
    if (!g_str_has_suffix(text, ending) || !strstr(text, output)) {
        g_error("expected status %d and '%s': %s", status, output, text);
    }
}

static void test_create_mkey_fails(void)
{
    const char *arguments = g_getenv("VCX_TEST_GUEST_ARGS");
    g_autoptr(GString) text = g_string_new(NULL);
    Console console = { .text = text };
    uint64_t created, umrs;
    QTestState *qts;
    int sockets[2];

    if (!arguments) {
        g_test_skip("VCX_TEST_GUEST_ARGS is not set");
        return;
    }
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    qts = qtest_initf("%s -device vcx,id=vcx0 -chardev socket,id=tty,fd=%d "
                      "-serial chardev:tty", arguments, sockets[1]);
    close(sockets[1]);
    console.fd = sockets[0];
    g_free(read_until(&console, "VCX-READY"));
    run(&console, "lsmod", 0, "vcx_ib");

    /* A stocked cache rides the failure out. */
    add_fault(qts, "cmd=CREATE_MKEY");
    created = command_count(qts, "CREATE_MKEY", "count");
    umrs = command_count(qts, "UMR", "count");
    run(&console, "loopback-write -n 10", 0, "wrote and verified");
    g_assert_cmpuint(command_count(qts, "CREATE_MKEY", "count"), ==, created);
    g_assert_cmpuint(command_count(qts, "UMR", "count") - umrs, >=, 40);

    run(&console, "echo 0 | tee /sys/kernel/debug/mlx5/*/mr_cache/*/limit", 0,
        "");
    run(&console, "loopback-write", 1,
        "ibv_reg_mr: Resource temporarily unavailable");
    g_assert_cmpuint(command_count(qts, "CREATE_MKEY", "failed"), >, 0);

    clear_faults(qts);
    run(&console, "loopback-write", 0, "wrote and verified");
    run(&console, "dmesg | grep 'Call [T]race'", 1, "");
    qtest_quit(qts);
    close(console.fd);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    qtest_add_func("guest/create-mkey-fails", test_create_mkey_fails);
    return g_test_run();
}
