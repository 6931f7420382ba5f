// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory of unusual kinds for the test programs. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <drm/drm.h>
#include <linux/udmabuf.h>

#include "rig.h"

#define MAX_HUGE_PAGES 64

/*
 * A large region that takes little memory or time.  It starts at an odd
 * multiple of HUGE_PAGE: an IOMMU makes it contiguous, and a rounder address
 * would by chance let the driver choose larger pages.
 */
uint8_t *map_repeatedly(int fd, size_t window, size_t size)
{
    uint8_t *base = mmap(NULL, size + window + 2 * HUGE_PAGE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(base != MAP_FAILED);
    base += (HUGE_PAGE - (uintptr_t)base) % (2 * HUGE_PAGE);
    for (size_t at = 0; at < size; at += window) {
        CHECK(mmap(base + at, window, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_SHARED, fd, 0) != MAP_FAILED);
    }
    return base;
}

uint8_t *huge_buffer_new(size_t window, size_t size)
{
    FILE *allowance = fopen("/proc/sys/vm/nr_overcommit_hugepages", "w");
    int fd = memfd_create("huge", MFD_HUGETLB);
    uint8_t *base;

    CHECK(allowance && fprintf(allowance, "%d\n", MAX_HUGE_PAGES) > 0 &&
          !fclose(allowance));
    CHECK(fd >= 0 && !ftruncate(fd, window));
    base = map_repeatedly(fd, window, size);
    close(fd);
    return base;
}

struct ibv_mr *paged_region_new(void *addr, size_t size, int access,
                                bool implicit)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, implicit ? NULL : addr,
                                   implicit ? SIZE_MAX : size,
                                   access | IBV_ACCESS_ON_DEMAND);

    CHECK(mr);
    return mr;
}

/* A virtual GPU's buffer: one row of pixels for each page. */
static int dmabuf_from_vgem(size_t size, uint8_t **view)
{
    struct drm_mode_create_dumb create = {
        .width = PAGE, .height = size / PAGE, .bpp = 8,
    };
    struct drm_prime_handle share = { .flags = DRM_RDWR };
    int gpu;

    CHECK(!system("modprobe vgem"));
    gpu = open("/dev/dri/card0", O_RDWR);
    CHECK(gpu >= 0 && !ioctl(gpu, DRM_IOCTL_MODE_CREATE_DUMB, &create));
    share.handle = create.handle;
    CHECK(!ioctl(gpu, DRM_IOCTL_PRIME_HANDLE_TO_FD, &share));

    *view = map_repeatedly(share.fd, size, size);
    close(gpu);
    return share.fd;
}

static int dmabuf_from_memory(size_t size, uint8_t **view)
{
    int memory = memfd_create("dmabuf", MFD_ALLOW_SEALING);
    int exporter = open("/dev/udmabuf", O_RDWR);
    struct udmabuf_create create = { .memfd = memory, .size = size };
    int fd;

    CHECK(memory >= 0 && exporter >= 0 && !ftruncate(memory, size));
    CHECK(!fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
    fd = ioctl(exporter, UDMABUF_CREATE, &create);
    CHECK(fd >= 0);

    *view = map_repeatedly(memory, size, size);
    close(exporter);
    close(memory);
    return fd;
}

/* Debian 12's kernel has no udmabuf. */
int dmabuf_new(size_t size, uint8_t **view)
{
    return access("/dev/udmabuf", F_OK) ? dmabuf_from_vgem(size, view) :
                                          dmabuf_from_memory(size, view);
}
