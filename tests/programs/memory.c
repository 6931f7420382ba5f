// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory of unusual kinds for the test programs. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/udmabuf.h>

#include "rig.h"

#define MAX_HUGE_PAGES 64

/* A large region that takes little memory or time. */
uint8_t *map_repeatedly(int fd, size_t window, size_t size)
{
    uint8_t *base = mmap(NULL, size + window + HUGE_PAGE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(base != MAP_FAILED);
    base += -(uintptr_t)base % HUGE_PAGE;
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

int dmabuf_new(size_t size, uint8_t **view)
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
