// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory registration: keys must open the right pages, however they are made. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define PROBE 64
#define THREADS 4

/* Writes to @remote, which must then be found at @lands unless that is NULL. */
static void probe(struct ibv_sge remote, const void *lands)
{
    CHECK_EQ(try_write(remote, lands),
             lands ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
}

static void probe_both_ends(const struct ibv_mr *mr)
{
    size_t last = mr->length - PROBE;

    probe(slice(mr, 0, PROBE), mr->addr);
    probe(slice(mr, last, PROBE), mr->addr + last);
}

/* On both sides of each size at which a table outgrows its key or its WQE. */
CASE(table_sizes)
{
    static const size_t pages[] = { 1, 4, 5, 8, 9, 16, 17, 512, 513 };

    for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
        struct ibv_mr *mr = region_new(pages[i] * PAGE, ALL_ACCESS);

        probe(slice(mr, 0, mr->length), mr->addr);
        CHECK_EQ(ibv_dereg_mr(mr), 0);
    }
}

/* Large enough for several UMRs under either driver, and for long offsets. */
CASE(table_loaded_in_pieces)
{
    size_t size = 520 * MIB, window = 2 * MIB;
    int fd = memfd_create("window", 0);
    size_t own_pages[] = { 64 * MIB, size - window };
    struct ibv_mr *mr;
    uint8_t *base;

    CHECK(fd >= 0 && !ftruncate(fd, window));
    base = map_repeatedly(fd, window, size);
    for (size_t i = 0; i < ARRAY_SIZE(own_pages); i++) {
        CHECK(mmap(base + own_pages[i], window, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_SHARED | MAP_ANONYMOUS, -1, 0) !=
              MAP_FAILED);
    }

    mr = ibv_reg_mr(pd, base, size, ALL_ACCESS);
    CHECK(mr);
    probe_both_ends(mr);
    probe(slice(mr, 64 * MIB - PAGE, 2 * PAGE), base + 64 * MIB - PAGE);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

CASE(address_other_than_the_virtual_one)
{
    uint8_t *buffer = buffer_new(4 * PAGE);
    uint64_t iova = 0x123400000000 + 100;
    struct ibv_mr *mr = ibv_reg_mr_iova(pd, buffer + 100, 3 * PAGE, iova,
                                        ALL_ACCESS);

    CHECK(mr);
    probe((struct ibv_sge) { iova + PAGE, 2 * PAGE, mr->rkey },
          buffer + 100 + PAGE);
    probe(slice(mr, 0, PROBE), NULL);
}

CASE(relaxed_ordering)
{
    probe_both_ends(region_new(3 * PAGE,
                               ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING));
}

CASE(bad_registrations_are_refused)
{
    uint8_t *buffer = buffer_new(2 * PAGE);

    CHECK(!munmap(buffer + PAGE, PAGE));
    CHECK(!ibv_reg_mr(pd, buffer, 2 * PAGE, ALL_ACCESS));
    CHECK_EQ(errno, EFAULT);
    CHECK(!ibv_reg_mr(pd, buffer, SIZE_MAX, ALL_ACCESS));
    CHECK_EQ(errno, EINVAL);
    CHECK(!ibv_reg_mr(pd, buffer, 0, ALL_ACCESS));
    CHECK_EQ(errno, EINVAL);
    CHECK(!ibv_reg_mr(pd, buffer, PAGE, IBV_ACCESS_REMOTE_WRITE));
    CHECK_EQ(errno, EINVAL);
}

/* Arguments that the flags do not select must be ignored. */
CASE(reregister_rights_and_pd)
{
    struct ibv_mr *mr = region_new(PAGE, IBV_ACCESS_LOCAL_WRITE);
    struct ibv_pd *other = ibv_alloc_pd(context);

    probe(slice(mr, 0, PROBE), NULL);
    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, other, NULL, 0,
                          ALL_ACCESS), 0);
    probe_both_ends(mr);
    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0), 0);
    probe(slice(mr, 0, PROBE), NULL);
    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0), 0);
    probe_both_ends(mr);
}

static void move_region(struct ibv_mr *mr, size_t size)
{
    struct ibv_sge old = slice(mr, 0, PROBE);

    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
                          buffer_new(size), size, 0), 0);
    probe_both_ends(mr);
    probe(old, NULL);
}

CASE(reregister_pages)
{
    struct ibv_mr *mr = region_new(4 * PAGE, ALL_ACCESS);

    move_region(mr, PAGE);
    move_region(mr, 300 * PAGE);
}

static void *register_and_probe(void *unused)
{
    for (size_t pages = 1; pages <= 40; pages++) {
        struct ibv_mr *mr = region_new(pages * PAGE, ALL_ACCESS);

        if (pages % 8 == 0) {
            probe_both_ends(mr);
        }
        CHECK_EQ(ibv_dereg_mr(mr), 0);
    }
    return unused;
}

CASE(threads_register_at_once)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_create(&threads[i], NULL, register_and_probe, NULL));
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(!pthread_join(threads[i], NULL));
    }
}

CASE(vcx_reregistration_keeps_the_key)
{
    struct ibv_mr *mr = region_new(4 * PAGE, 0);
    uint32_t key = mr->rkey;

    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
                          ALL_ACCESS), 0);
    CHECK_EQ(mr->rkey, key);
    probe_both_ends(mr);
    move_region(mr, PAGE);
    CHECK_EQ(mr->rkey, key);
}

CASE(vcx_old_rkey_does_not_open_a_reused_key)
{
    struct ibv_mr *mr = region_new(PAGE, ALL_ACCESS);
    struct ibv_sge old = slice(mr, 0, PROBE);
    void *buffer = mr->addr;

    CHECK_EQ(ibv_dereg_mr(mr), 0);
    mr = ibv_reg_mr(pd, buffer, PAGE, ALL_ACCESS);
    CHECK(mr);
    CHECK_EQ(mr->rkey >> 8, old.lkey >> 8);
    probe(old, NULL);
    probe_both_ends(mr);
}

/* mlx5_ib takes a dma-buf only from an adapter that has on-demand paging. */
CASE(vcx_dmabuf)
{
    size_t size = 64 * PAGE, offset = 3 * PAGE + 100, length = 40 * PAGE;
    uint64_t iova = 0x70000000 + 100;
    uint8_t *view;
    int fd = dmabuf_new(size, &view);
    struct ibv_mr *mr = ibv_reg_dmabuf_mr(pd, offset, length, iova, fd,
                                          ALL_ACCESS);

    CHECK(mr);
    CHECK(!ibv_reg_dmabuf_mr(pd, PAGE, size, 0, fd, 0));
    CHECK_EQ(errno, EINVAL);
    CHECK(!ibv_reg_dmabuf_mr(pd, 0, 0, 0, fd, 0));
    CHECK_EQ(errno, EINVAL);
    CHECK(!ibv_reg_dmabuf_mr(pd, 0, PAGE, 0, context->async_fd, 0));
    CHECK_EQ(errno, EINVAL);

    /* The MR holds the buffer. */
    CHECK(!close(fd));
    probe((struct ibv_sge) { iova, length, mr->rkey }, view + offset);
    probe((struct ibv_sge) { iova + 1, length, mr->rkey }, NULL);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}
