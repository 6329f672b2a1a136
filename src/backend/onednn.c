/* Matrix products in f32, by oneDNN. */
#include <dnnl.h>

#include "backend/cpu.h"

/* From the OpenMP runtime that oneDNN uses. Clang has no omp.h unless its own runtime is installed. */
int omp_get_max_threads(void);
void omp_set_num_threads(int count);

void onednn_multiply(lane *on, const product *job) {
    /* Left alone, oneDNN starts a team for each of our threads, and the way that it splits a sum depends on the team's
     * size. The setting belongs to the calling thread, which may be the application's, so it is put back. */
    int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    dnnl_status_t status = dnnl_sgemm(
        job->left.transposed ? 'T' : 'N', job->right.transposed ? 'T' : 'N', (dnnl_dim_t)job->rows,
        (dnnl_dim_t)job->columns, (dnnl_dim_t)job->depth, 1, job->left.items, (dnnl_dim_t)job->left.stride,
        job->right.items, (dnnl_dim_t)job->right.stride, job->add ? 1 : 0, job->out, (dnnl_dim_t)job->stride);
    omp_set_num_threads(threads);
    if (status != dnnl_success) on->failed = true;
}
