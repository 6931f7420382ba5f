/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line, and the ways in which a check ends. */
#include <stdarg.h>

#include "selftest.h"

#define EXIT_USAGE 2
#define EXIT_SKIPPED 77

static const struct {
    const char *name;
    void (*run)(size_t size);
} checks[] = {
    { "writes", check_writes },
    { "large-mr", check_large_mr },
    { "reregistration", check_reregistration },
    { "paging", check_paging },
    { "implicit-paging", check_implicit_paging },
    { "two-processes", check_two_processes },
    { "datagram", check_datagram },
    { "rdma-cm", check_rdma_cm },
    {}
};

const char *device_name;
int gid_index;

void fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void skip(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(EXIT_SKIPPED);
}

void *need(const char *call, void *object)
{
    if (!object) {
        fail("%s: %m", call);
    }
    return object;
}

void check(const char *call, int error)
{
    if (error) {
        fail("%s: %s", call, strerror(error < 0 ? errno : error));
    }
}

int main(int argc, char **argv)
{
    for (unsigned i = 0; argc == 5 && checks[i].name; i++) {
        if (!strcmp(argv[3], checks[i].name)) {
            device_name = argv[1];
            gid_index = atoi(argv[2]);
            checks[i].run(strtoul(argv[4], NULL, 10));
            return EXIT_SUCCESS;
        }
    }
    fputs("Usage: vcx-selftest DEVICE GID-INDEX CHECK BYTES\n"
          "This is a part of 'vcx selftest'; run that.\n", stderr);
    return EXIT_USAGE;
}
