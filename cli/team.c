/* Training under Open MPI's mpirun. Its library is loaded only then, so ebm builds and runs without it. */
#include <dlfcn.h>
#include <stdlib.h>

#include "train.h"

/* The ABI of libmpi.so.40, which Open MPI has had since version 3. A handle is the address of one of its variables. */
#define IN_PLACE ((void *)1) /* NOLINT(performance-no-int-to-ptr) */
enum { THREAD_FUNNELED = 1 };

static struct {
    int (*start)(int *argc, char ***argv, int required, int *provided);
    int (*rank)(void *communicator, int *out), (*size)(void *communicator, int *out);
    int (*reduce)(const void *from, void *to, int count, void *type, void *operation, void *communicator);
    int (*finish)(void);
    void *world, *float_type, *sum;
} mpi;

static bool load_mpi(void) {
    /* Its plug-ins look for its symbols among the global ones. */
    void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    return library && (mpi.start = dlsym(library, "MPI_Init_thread")) && (mpi.rank = dlsym(library, "MPI_Comm_rank")) &&
           (mpi.size = dlsym(library, "MPI_Comm_size")) && (mpi.reduce = dlsym(library, "MPI_Allreduce")) &&
           (mpi.finish = dlsym(library, "MPI_Finalize")) && (mpi.world = dlsym(library, "ompi_mpi_comm_world")) &&
           (mpi.float_type = dlsym(library, "ompi_mpi_float")) && (mpi.sum = dlsym(library, "ompi_mpi_op_sum"));
}

static void sum_over_ranks(void *user, float *items, size_t count) {
    (void)user;
    mpi.reduce(IN_PLACE, items, (int)count, mpi.float_type, mpi.sum, mpi.world);
}

int team_join(ebm_team *out) {
    *out = (ebm_team){0};
    if (!getenv("OMPI_COMM_WORLD_SIZE")) return EXIT_SUCCESS;
    if (!load_mpi()) {
        report("training under mpirun needs Open MPI's library (%s)", dlerror());
        return EXIT_FAILURE;
    }
    int threading, rank, size;
    mpi.start(NULL, NULL, THREAD_FUNNELED, &threading);
    mpi.rank(mpi.world, &rank);
    mpi.size(mpi.world, &size);
    *out = (ebm_team){(unsigned)rank, (unsigned)size, sum_over_ranks, NULL};
    return EXIT_SUCCESS;
}

void team_leave(const ebm_team *team) {
    if (team->sum) mpi.finish();
}
