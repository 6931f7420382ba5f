// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps processes calling random verbs, and kills them at random moments.
 *
 *   random-verbs WORKERS SEED
 *
 * It prints a line for each kill and, once standard input ends, the totals as
 * JSON.  The seed decides each worker's choices and whom to kill; how they
 * interleave is up to the scheduler.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "random-verbs.h"

#define MAX_WORKERS 16
/* Counting verbs, not seconds, gives a slow machine the same test. */
#define MAX_VERBS_BETWEEN_KILLS 500
#define MAX_PAUSE_MS 50

static pid_t workers[MAX_WORKERS];
static Tally *tally;
static unsigned seed;

static pid_t spawn(void)
{
    static unsigned spawned;
    pid_t pid = fork();

    CHECK(pid >= 0);
    spawned++;
    if (!pid) {
        srandom(seed << 16 ^ spawned);
        work(tally);
        _exit(0);
    }
    return pid;
}

/* Returns whether the worker has ended, which must not be by a crash. */
static bool reap(pid_t pid, int options)
{
    int status;

    if (!waitpid(pid, &status, options)) {
        return false;
    }
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
        CHECK_EQ(status, 0);
    }
    return true;
}

static long succeeded(void)
{
    long sum = 0;

    for (size_t verb = 0; verb_name(verb); verb++) {
        sum += tally->succeeded[verb];
    }
    return sum;
}

static void print_totals(long kills)
{
    printf("{\"kills\": %ld, \"orphans\": %ld, \"completions\": %ld, "
           "\"refused\": %ld, \"succeeded\": {", kills, tally->orphans,
           tally->completions, tally->refused);
    for (size_t verb = 0; verb_name(verb); verb++) {
        printf("%s\"%s\": %ld", verb ? ", " : "", verb_name(verb),
               tally->succeeded[verb]);
    }
    puts("}}");
}

int main(int argc, char **argv)
{
    struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
    long kills = 0, due = MAX_VERBS_BETWEEN_KILLS;
    unsigned pauses;
    int count;

    CHECK(argc == 3);
    count = atoi(argv[1]);
    CHECK(count > 0 && count <= MAX_WORKERS);
    pauses = seed = atoi(argv[2]);
    srandom(seed);
    setlinebuf(stdout);
    tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(tally != MAP_FAILED);

    do {
        for (int i = 0; i < count; i++) {
            if (!workers[i] || reap(workers[i], WNOHANG)) {
                workers[i] = spawn();
            }
        }
        if (succeeded() >= due) {
            CHECK(!kill(workers[below(count)], SIGKILL));
            printf("kill %ld\n", ++kills);
            due = succeeded() + 1 + below(MAX_VERBS_BETWEEN_KILLS);
        }
    } while (!poll(&input, 1, 1 + rand_r(&pauses) % MAX_PAUSE_MS));

    for (int i = 0; i < count; i++) {
        CHECK(!kill(workers[i], SIGKILL));
        reap(workers[i], 0);
    }
    print_totals(kills);
    return 0;
}
