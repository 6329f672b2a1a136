/* Training under mpirun, if the program is built with Open MPI. */
#include <stdlib.h>

#include "train.h"

#ifdef EBM_HAS_MPI
#include <mpi.h>

static void sum_over_ranks(void *user, float *items, size_t count) {
    (void)user;
    MPI_Allreduce(MPI_IN_PLACE, items, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static int start(ebm_team *out) {
    int threading, rank, size;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    *out = (ebm_team){(unsigned)rank, (unsigned)size, sum_over_ranks, NULL};
    return EXIT_SUCCESS;
}

void team_leave(const ebm_team *team) {
    if (team->sum) MPI_Finalize();
}
#else
static int start(ebm_team *out) {
    (void)out;
    report("this ebm is built without Open MPI, and cannot train under mpirun");
    return EXIT_FAILURE;
}

void team_leave(const ebm_team *team) {
    (void)team;
}
#endif

int team_join(ebm_team *out) {
    *out = (ebm_team){0};
    return getenv("OMPI_COMM_WORLD_SIZE") ? start(out) : EXIT_SUCCESS;
}
