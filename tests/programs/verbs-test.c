// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the named cases against VCX_DEV and VCX_GID, over loopback. */
#include <stdio.h>

#include "rig.h"

typedef struct Case {
    const char *name;
    void (*run)(void);
    struct Case *next;
} Case;

static Case *cases;

void add_case(const char *name, void (*run)(void))
{
    Case *new = malloc(sizeof(*new));

    CHECK(new);
    *new = (Case) { name, run, cases };
    cases = new;
}

static void usage(void)
{
    fprintf(stderr, "usage: %s CASE...\ncases:\n",
            program_invocation_short_name);
    for (Case *each = cases; each; each = each->next) {
        fprintf(stderr, "  %s\n", each->name);
    }
    exit(2);
}

static Case *find_case(const char *name)
{
    Case *each = cases;

    while (each && strcmp(each->name, name)) {
        each = each->next;
    }
    if (!each) {
        usage();
    }
    return each;
}

/* What a case leaves behind is the kernel's to clean up. */
int main(int argc, char **argv)
{
    if (argc < 2) {
        usage();
    }

    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);

    for (int i = 1; i < argc; i++) {
        find_case(argv[i])->run();
        printf("ok %s\n", argv[i]);
    }
    return 0;
}
