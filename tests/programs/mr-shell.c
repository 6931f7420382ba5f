// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Registers memory as standard input tells it to, so that a test can look at
 * the driver and the device between any two steps.  A line is
 *
 *     VERB REGION ARGUMENT SIZE MEMORY
 *
 * where REGION is a number of the caller's choice, and a verb ignores what it
 * does not need.  Line N is answered with "N: ok KEY" or "N: ERRNO KEY".
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "rig.h"

#define REGIONS 256
#define PROBE 64
#define HUGE_WINDOW (4 * HUGE_PAGE)

typedef struct Region {
    struct ibv_mr *mr;
    uint8_t *memory;
    uint64_t iova;
    size_t size;
    uint32_t key;
} Region;

typedef struct Command {
    Region *region;
    unsigned argument;
    size_t size;
    char memory[16];
} Command;

static Region regions[REGIONS];

/*
 * MEMORY is "small" or "huge" pages, a "dmabuf", or "skewed": huge pages at an
 * address that only small ones can translate, for a long table at little cost.
 */
static uint8_t *allocate(const Command *command)
{
    if (!strcmp(command->memory, "small")) {
        return buffer_new(command->size);
    }
    return huge_buffer_new(MIN(roundup(command->size, HUGE_PAGE), HUGE_WINDOW),
                           command->size);
}

/* ARGUMENT is the access flags. */
static int do_register(const Command *command)
{
    Region *region = command->region;

    region->size = command->size;
    if (!strcmp(command->memory, "dmabuf")) {
        int fd = dmabuf_new(region->size, &region->memory);

        region->iova = 0;
        region->mr = ibv_reg_dmabuf_mr(pd, 0, region->size, region->iova, fd,
                                       command->argument);
        CHECK(!close(fd));
    } else {
        region->memory = allocate(command);
        region->iova = (uintptr_t)region->memory +
                       (strcmp(command->memory, "skewed") ? 0 : PAGE);
        region->mr = ibv_reg_mr_iova2(pd, region->memory, region->size,
                                      region->iova, command->argument);
    }
    return region->mr ? 0 : errno;
}

static void *register_page(void *region)
{
    Command command = { region, ALL_ACCESS, PAGE, "small" };

    return (void *)(intptr_t)do_register(&command);
}

/* Registers ARGUMENT pages from as many threads.  Gives the last error. */
static int do_crowd(const Command *command)
{
    pthread_t threads[REGIONS];
    int error = 0;

    CHECK(command->argument <= regions + REGIONS - command->region);
    for (unsigned i = 0; i < command->argument; i++) {
        CHECK(!pthread_create(&threads[i], NULL, register_page,
                              command->region + i));
    }
    for (unsigned i = 0; i < command->argument; i++) {
        void *result;

        CHECK(!pthread_join(threads[i], &result));
        error = (intptr_t)result ?: error;
    }
    return error;
}

static int do_exists(const Command *command)
{
    return command->region->mr ? 0 : ENOENT;
}

static int do_free(const Command *command)
{
    int error = ibv_dereg_mr(command->region->mr);

    if (!error) {
        command->region->mr = NULL;
    }
    return error;
}

/* The three ways to re-register pass nonsense for what they do not select. */
static int do_rights(const Command *command)
{
    return ibv_rereg_mr(command->region->mr, IBV_REREG_MR_CHANGE_ACCESS,
                        ibv_alloc_pd(context), (void *)PAGE, 1,
                        command->argument) ? errno : 0;
}

/* Moves the region to a new PD, or if ARGUMENT is 0 back to the first. */
static int do_pd(const Command *command)
{
    return ibv_rereg_mr(command->region->mr, IBV_REREG_MR_CHANGE_PD,
                        command->argument ? ibv_alloc_pd(context) : pd,
                        (void *)PAGE, 1, 0) ? errno : 0;
}

static int do_move(const Command *command)
{
    Region *region = command->region;
    uint8_t *memory = allocate(command);

    if (ibv_rereg_mr(region->mr, IBV_REREG_MR_CHANGE_TRANSLATION,
                     ibv_alloc_pd(context), memory, command->size, 0)) {
        return errno;
    }
    region->memory = memory;
    region->iova = (uintptr_t)memory;
    region->size = command->size;
    return 0;
}

/* Writes to both ends of the region from another QP, with rkey ARGUMENT. */
static int do_write(const Command *command)
{
    const Region *region = command->region;
    size_t ends[] = { 0, region->size - PROBE };

    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        struct ibv_sge to = { region->iova + ends[i], PROBE, command->argument };
        enum ibv_wc_status status = try_write(to, region->memory + ends[i]);

        if (status) {
            CHECK_EQ(status, IBV_WC_REM_ACCESS_ERR);
            return EACCES;
        }
    }
    return 0;
}

static int execute(const char *verb, const Command *command)
{
    static const struct {
        const char *name;
        int (*run)(const Command *command);
    } verbs[] = {
        { "register", do_register }, { "crowd", do_crowd },
        { "exists", do_exists }, { "free", do_free },
        { "rights", do_rights }, { "pd", do_pd }, { "move", do_move },
        { "write", do_write },
    };

    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        if (!strcmp(verb, verbs[i].name)) {
            return verbs[i].run(command);
        }
    }
    fail(__FILE__, __LINE__, "there is no verb '%s'", verb);
}

int main(void)
{
    unsigned line = 0, number;
    Command command;
    char verb[16];

    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    setlinebuf(stdout);
    printf("process %d\n", getpid());

    while (scanf("%15s %u %u %zu %15s", verb, &number, &command.argument,
                 &command.size, command.memory) == 5) {
        Region *region = command.region = &regions[number % REGIONS];
        int error = execute(verb, &command);

        if (region->mr) {
            region->key = region->mr->rkey;
        }
        printf("%u: %s %" PRIu32 "\n", ++line,
               error ? strerrorname_np(error) : "ok", region->key);
    }
    CHECK(feof(stdin));
    return 0;
}
