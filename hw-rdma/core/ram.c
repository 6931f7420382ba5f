/*
 * vcx: a cache of where guest RAM lies in a function's address space
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hw/rdma/core/ram.h"

/* Firmware leaves small pieces, which would use up the windows. */
#define LEAST_SIZE (16 * MiB)

static VcxRam *ram_of(MemoryListener *listener)
{
    return container_of(listener, VcxRam, listener);
}

static void close_cache(VcxRamWindow *window)
{
    address_space_cache_destroy(&window->cache);
    window->cache.len = 0;
}

static void region_add(MemoryListener *listener, MemoryRegionSection *section)
{
    VcxRam *ram = ram_of(listener);

    if (!memory_region_is_ram(section->mr) || section->readonly ||
        int128_get64(section->size) < LEAST_SIZE) {
        return;
    }
    for (unsigned i = 0; i < VCX_RAM_WINDOWS; i++) {
        if (!ram->windows[i].size) {
            ram->windows[i].start = section->offset_within_address_space;
            ram->windows[i].size = int128_get64(section->size);
            return;
        }
    }
}

static void region_del(MemoryListener *listener, MemoryRegionSection *section)
{
    VcxRam *ram = ram_of(listener);

    for (unsigned i = 0; i < VCX_RAM_WINDOWS; i++) {
        if (ram->windows[i].start == section->offset_within_address_space) {
            ram->windows[i].size = 0;
            close_cache(&ram->windows[i]);
        }
    }
}

/* Renews all caches, since each holds on to the whole of the former map. */
static void commit(MemoryListener *listener)
{
    VcxRam *ram = ram_of(listener);

    for (unsigned i = 0; i < VCX_RAM_WINDOWS; i++) {
        VcxRamWindow *window = &ram->windows[i];

        close_cache(window);
        if (window->size) {
            address_space_cache_init(&window->cache, ram->as, window->start,
                                     window->size, true);
        }
        if (!window->cache.ptr) {
            close_cache(window);
        }
    }
}

void vcx_ram_init(VcxRam *ram, AddressSpace *as)
{
    *ram = (VcxRam) {
        .as = as,
        .listener = {
            .name = "vcx",
            .region_add = region_add,
            .region_del = region_del,
            .commit = commit,
        },
    };
    memory_listener_register(&ram->listener, as);
}

void vcx_ram_destroy(VcxRam *ram)
{
    memory_listener_unregister(&ram->listener);
}
