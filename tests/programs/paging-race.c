// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Races transfers through paged MRs against all that takes pages away.
 *
 *   paging-race ROUNDS SEED
 *
 * A buffer's first half keeps its contents, though forks make it copy on write.
 * Pages of its second half are discarded or replaced at random, so each word
 * there is either what was written or zero.  Fresh pages that are in no MR must
 * stay as they are: they are the ones that the card has just had to let go.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define PAGES 32
#define SIZE (PAGES * PAGE)
#define WORDS (SIZE / sizeof(uint64_t))
#define DISTURBANCES 6
#define CANARY 0xca
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static uint8_t *buffer;
static atomic_bool finished;
/* Disturbances that are due, so that the transfers get their turn too. */
static atomic_int credit;
static unsigned seed;

static void check_canary(void)
{
    uint8_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);

    CHECK(page != MAP_FAILED);
    memset(page, CANARY, PAGE);
    sched_yield();
    CHECK(page[0] == CANARY && !memcmp(page, page + 1, PAGE - 1));
    munmap(page, PAGE);
}

static void disturb_once(unsigned *state)
{
    uint8_t *page = buffer + SIZE / 2 + rand_r(state) % (PAGES / 2) * PAGE;
    int choice = rand_r(state) % 16;

    if (choice == 0) {
        pid_t child = fork();

        if (!child) {
            _exit(0);
        }
        CHECK(child > 0 && waitpid(child, NULL, 0) == child);
    } else if (choice % 2) {
        CHECK(!madvise(page, PAGE, MADV_DONTNEED));
    } else {
        CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED,
                   -1, 0) == page);
    }
    check_canary();
}

static void *disturb(void *unused __attribute__((unused)))
{
    unsigned state = seed;

    while (!finished) {
        if (credit > 0) {
            credit--;
            disturb_once(&state);
        } else {
            sched_yield();
        }
    }
    return NULL;
}

/* Returns when some pages have gone, and as many are about to. */
static void start_disturbing(void)
{
    credit = DISTURBANCES;
    while (credit >= DISTURBANCES / 2) {
        sched_yield();
    }
}

static void check_words(const uint64_t *seen, const uint64_t *written)
{
    for (size_t i = 0; i < WORDS; i++) {
        CHECK(seen[i] == written[i] || (i >= WORDS / 2 && !seen[i]));
    }
}

/* The paged buffer is the remote side in even rounds, and the local in odd. */
static void transfer(Link link, struct ibv_mr *mr, struct ibv_mr *pinned,
                     int round)
{
    struct ibv_sge paged = { (uintptr_t)buffer, SIZE, mr->lkey };
    struct ibv_sge out = slice(pinned, 0, SIZE), in = slice(pinned, SIZE, SIZE);
    uint64_t *words = pinned->addr;

    for (size_t i = 0; i < WORDS; i++) {
        words[i] = (uint64_t)(round + 1) << 32 | i;
    }
    start_disturbing();
    CHECK(!ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, 0, &paged,
                         1));
    if (round % 2) {
        post_send(link.requester, request(IBV_WR_RDMA_READ, &paged, 1, &out));
        EXPECT(link.requester, IBV_WC_SUCCESS);
        post_send(link.requester, request(IBV_WR_RDMA_WRITE, &paged, 1, &in));
    } else {
        post_send(link.requester, request(IBV_WR_RDMA_WRITE, &out, 1, &paged));
        EXPECT(link.requester, IBV_WC_SUCCESS);
        post_send(link.requester, request(IBV_WR_RDMA_READ, &in, 1, &paged));
    }
    EXPECT(link.requester, IBV_WC_SUCCESS);
    check_words((uint64_t *)buffer, words);
    check_words(words + WORDS, words);
}

/* Unmaps or deregisters under a write, while the main buffer is being zapped. */
static void pull_away(struct ibv_mr *mr, struct ibv_mr *pinned, bool implicit)
{
    /* Far from where the kernel would put a canary. */
    uint8_t *doomed = mmap((void *)((uintptr_t)1 << 40), SIZE,
                           PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
    struct ibv_mr *own = paged_region_new(doomed, SIZE, ALL_ACCESS, implicit);
    struct ibv_sge from = slice(pinned, 0, SIZE);
    struct ibv_sge targets[] = {
        { (uintptr_t)doomed, SIZE, own->lkey },
        { (uintptr_t)buffer, SIZE, mr->lkey },
    };

    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        Link link = link_open((LinkOptions) {});
        enum ibv_wc_status status;

        start_disturbing();
        post_send(link.requester,
                  request(IBV_WR_RDMA_WRITE, &from, 1, &targets[i]));
        CHECK(i ? !ibv_dereg_mr(mr) : !munmap(doomed, SIZE));
        status = next_status(link.requester);
        CHECK(status == IBV_WC_SUCCESS || status == IBV_WC_REM_ACCESS_ERR);
        link_close(link);
    }
    CHECK_EQ(ibv_dereg_mr(own), 0);
}

int main(int argc, char **argv)
{
    struct ibv_mr *pinned;
    pthread_t disturber;
    int rounds;
    Link link;

    CHECK_EQ(argc, 3);
    rounds = atoi(argv[1]);
    seed = atoi(argv[2]);
    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    pinned = region_new(2 * SIZE, ALL_ACCESS);
    buffer = buffer_new(SIZE);
    link = link_open((LinkOptions) {});
    CHECK_EQ(pthread_create(&disturber, NULL, disturb, NULL), 0);

    for (int round = 0; round < rounds; round++) {
        bool implicit = round % 4 == 3;
        struct ibv_mr *mr = paged_region_new(buffer, SIZE, ALL_ACCESS,
                                             implicit);

        for (int i = 0; i < 6; i++) {
            transfer(link, mr, pinned, 6 * round + i);
        }
        pull_away(mr, pinned, implicit);
    }
    finished = true;
    CHECK_EQ(pthread_join(disturber, NULL), 0);
    printf("verified %d rounds\n", rounds);
    return 0;
}
