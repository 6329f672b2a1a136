#include "ebm.h"
#include "index/postgres_url.h"

char *ebm_index_name(const char *path) {
    return location_name(path);
}
