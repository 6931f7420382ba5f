/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How long registration takes.  This needs no link. */
#include <sys/mman.h>

#include "../pair.h"

#define ROUNDS 15

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;

    return (first > second) - (first < second);
}

static double median(double *times)
{
    qsort(times, ROUNDS, sizeof(*times), compare_times);
    return times[ROUNDS / 2];
}

static void put_times(void *memory, size_t size)
{
    double making[ROUNDS], freeing[ROUNDS];

    for (unsigned i = 0; i < ROUNDS; i++) {
        double start = now_ms();
        struct ibv_mr *mr = ibv_reg_mr(requester.end.pd, memory, size,
                                       ALL_ACCESS);

        making[i] = now_ms() - start;
        if (!mr || ibv_dereg_mr(mr)) {
            put_text("skipped", strerror(errno));
            return;
        }
        freeing[i] = now_ms() - start - making[i];
    }
    /* Only the first can miss a cache of keys. */
    put_ms("first_ms", making[0]);
    put_ms("register_ms", median(making));
    put_ms("deregister_ms", median(freeing));
}

static void time_size(const char *name, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED) {
        skip("cannot allocate %s: %m", name);
    }
    /* Or the host's settings would decide how many pages there are. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    begin_object(name);
    put_times(memory, size);
    end_object();
    munmap(memory, size);
}

PROBE(registration_times)
{
    time_size("4KiB", 4 * KIB);
    time_size("128KiB", 128 * KIB);
    time_size("2MiB", 2 * MIB);
    time_size("32MiB", 32 * MIB);
}
