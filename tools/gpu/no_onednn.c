/* The packed programs multiply on the GPU. Linked in place of src/backend/onednn.c, this spares them oneDNN. */
#include "backend/cpu.h"

void onednn_multiply(lane *on, const product *job) {
    backend_reference.multiply(on, job);
}
