/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A port's hw_counters in sysfs. */
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>

#include "counters.h"

/* The kernel repeats its last reading for so many milliseconds. */
#define LIFESPAN "lifespan"
/* It rounds that up to ticks, and a tick may have 10 ms. */
#define ROUNDING_MS 20

void counters_add(Counters *counters, const char *name, int64_t value)
{
    Counter *counter = counters->each, *end = counter + counters->count;

    while (counter < end && strcmp(counter->name, name)) {
        counter++;
    }
    if (counter < end) {
        counter->value += value;
    } else if (counters->count < MOST_COUNTERS &&
               strlen(name) < sizeof(counter->name)) {
        *counter = (Counter) { .value = value };
        strcpy(counter->name, name);
        counters->count++;
    }
}

static int64_t read_number(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int64_t value = 0;
    FILE *file;

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    file = fopen(path, "r");
    if (file) {
        if (fscanf(file, "%" SCNd64, &value) != 1) {
            value = 0;
        }
        fclose(file);
    }
    return value;
}

static int is_counter(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, LIFESPAN);
}

void counters_read(Counters *counters, struct ibv_context *context, int port)
{
    static double last_reading;
    char folder[2 * IBV_SYSFS_PATH_MAX];
    struct dirent **entries = NULL;
    int count;

    snprintf(folder, sizeof(folder), "%s/ports/%d/hw_counters",
             context->device->ibdev_path, port);
    sleep_ms(last_reading + read_number(folder, LIFESPAN) + ROUNDING_MS -
             now_ms());

    counters->count = 0;
    count = scandir(folder, &entries, is_counter, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        counters_add(counters, name, read_number(folder, name));
        free(entries[i]);
    }
    free(entries);
    last_reading = now_ms();
}
