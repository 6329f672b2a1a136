/* The commands `index` and `learn`. */
#include <stdlib.h>

#include "output.h"

void print_add_counts(const ebm_add_counts *counts) {
    progress_clear();
    printf("Added %zu file%s with %zu function%s; %zu already indexed, %zu skipped\n", counts->added,
           plural(counts->added), counts->functions, plural(counts->functions), counts->present, counts->skipped);
}

typedef struct {
    fix_flags fix; /* first, where FIX_FLAGS and keep_fix look for it */
    const char *cpe, *purl;
} index_flags;

/* `index` takes all but the last three. */
enum { INDEX_FLAG_COUNT = 2 };
static const flag own_flags[] = {
    {"cpe", "NAME", &text_value, offsetof(index_flags, cpe),
     "their CPE, as VENDOR:PRODUCT, or none (default: a well-known library's)", 0},
    {"purl", "URL", &text_value, offsetof(index_flags, purl), "their package URL (default: a package's own)", 0},
    FIX_FLAGS,
};

/* One bad file does not stop the others, but a bad index or model does. `database` is NULL for the user's own. */
static int add_files(ebm_context *context, const char *database, const arguments *given) {
    size_t first = database != NULL, count = given->operand_count - first;
    if (count > 1 && (given->target.functions || given->target.debug_file))
        return report_usage(database ? "index" : "learn", "--functions and --debug-file describe a single FILE");
    interruptions_catch();
    const index_flags *own = given->own;
    const ebm_add_options options = {given->library, given->version, given->target, own->cpe, own->purl};
    ebm_add_counts counts = {0};
    ebm_index *index = NULL;
    ebm_error error;
    ebm_status status = ebm_index_open(&index, context, database, true, &error);
    if (status == EBM_OK) status = ebm_index_add_all(index, given->operands + first, count, &options, &counts, &error);
    int exit_status = report_failure(status, &error);
    if (counts.added || counts.present) print_add_counts(&counts);
    ebm_index_close(index);
    return exit_status;
}

static int run_index(ebm_context *context, const arguments *given) {
    return add_files(context, given->operands[0], given);
}

static int run_learn(ebm_context *context, const arguments *given) {
    const fix_flags *fix = given->own;
    if (fix->name || fix->vulnerable || fix->fixed || given->function) return keep_fix(context, given);
    return given->operand_count ? add_files(context, NULL, given) : report_usage("learn", "learn needs FILE...");
}

const command index_command = {
    .name = "index",
    .operands = "DB FILE...",
    .summary = "add files, folders or packages to an index",
    .description = "Adds each FILE to the index DB, a file or a postgresql:// URL, and creates that if need be.\n"
                   "A file goes in whole or not at all. Adding it again changes nothing, but another list, debug\n"
                   "file, CPU or base replaces the earlier one. In a folder, symbolic links and files that are not\n"
                   "binaries are skipped, each with a line that says why. A package (deb, ipk, apk, rpm, conda,\n"
                   "wheel, tar or zip) gives its binaries, under the library and version that it states.",
    .flags = INPUT_FLAGS | TAKES(FLAG_LIBRARY) | TAKES(FLAG_VERSION) | TAKES(FLAG_DEVICE),
    .run = run_index,
    .own_flags = own_flags,
    .own_flag_count = INDEX_FLAG_COUNT,
    .own_size = sizeof(index_flags),
};

const command learn_command = {
    .name = "learn",
    .operands = "[FILE...]",
    .summary = "add files, folders or packages to your own index, or keep a fix",
    .description =
        "Adds each FILE to your own index, as 'ebm index' does, so that 'name', 'identify' and 'search' know\n"
        "its functions. That index is $EBM_INDEX, or else ebm/index.db under $XDG_DATA_HOME or ~/.local/share.\n"
        "With --fix, --vulnerable and --fixed in place of FILE, it keeps that fix for 'scan'.",
    .flags = INPUT_FLAGS | TAKES(FLAG_FUNCTION) | TAKES(FLAG_LIBRARY) | TAKES(FLAG_VERSION) | TAKES(FLAG_DEVICE),
    .run = run_learn,
    OWN_FLAGS(own_flags, index_flags),
};
