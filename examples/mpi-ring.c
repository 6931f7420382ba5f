/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each rank sends a megabyte to the next, and checks what it gets.
 *
 *   mpicc -o mpi-ring mpi-ring.c
 *
 * docs/mpi.md shows how to run it.
 */

#include <mpi.h>
#include <stdio.h>

#define WORDS (1 << 18)

static int out[WORDS], in[WORDS];

int main(int argc, char **argv)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    int rank, ranks, previous, length;
    int wrong = 0, all_wrong;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_processor_name(host, &length);
    previous = (rank + ranks - 1) % ranks;

    for (int i = 0; i < WORDS; i++) {
        out[i] = rank * WORDS + i;
    }
    MPI_Sendrecv(out, WORDS, MPI_INT, (rank + 1) % ranks, 0,
                 in, WORDS, MPI_INT, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < WORDS; i++) {
        wrong += in[i] != previous * WORDS + i;
    }

    MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d on %s: %s\n", rank, ranks, host,
           all_wrong ? "damaged" : "intact");
    MPI_Finalize();
    return all_wrong != 0;
}
