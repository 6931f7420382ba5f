/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One-sided MPI: each rank puts data into its neighbour's window, gets it back,
 * and adds to a counter on rank 0.
 *
 *   mpicc -o mpi-window mpi-window.c
 *
 * docs/mpi.md shows how to run it.
 */

#include <mpi.h>
#include <stdio.h>

#define WORDS (1 << 16)
#define COUNTER WORDS
#define INCREMENTS 20

static int window[WORDS + 1], out[WORDS], back[WORDS];

int main(int argc, char **argv)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    int rank, ranks, next, previous, length;
    int one = 1, seen, least = 0, wrong = 0, all_wrong;
    MPI_Win win;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_processor_name(host, &length);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    for (int i = 0; i < WORDS; i++) {
        out[i] = rank * WORDS + i;
    }

    MPI_Win_create(window, sizeof(window), sizeof(int), MPI_INFO_NULL,
                   MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    MPI_Put(out, WORDS, MPI_INT, next, 0, WORDS, MPI_INT, win);
    MPI_Win_flush(next, win);
    MPI_Get(back, WORDS, MPI_INT, next, 0, WORDS, MPI_INT, win);
    for (int i = 0; i < INCREMENTS; i++) {
        MPI_Fetch_and_op(&one, &seen, MPI_INT, 0, COUNTER, MPI_SUM, win);
        MPI_Win_flush(0, win);
        wrong += seen < least || seen >= ranks * INCREMENTS;
        least = seen + 1;
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);

    for (int i = 0; i < WORDS; i++) {
        wrong += back[i] != out[i] || window[i] != previous * WORDS + i;
    }
    wrong += window[COUNTER] != (rank ? 0 : ranks * INCREMENTS);
    MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d on %s: %s\n", rank, ranks, host,
           all_wrong ? "damaged" : "intact");
    MPI_Finalize();
    return all_wrong != 0;
}
