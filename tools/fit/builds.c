/* Analyses and embeds the builds of the corpus. */
#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "base/replace.h"
#include "core/embed.h"
#include "fit.h"
#include "model/network/model.h"
#include "search/match/subset.h"

catalog *catalog_new(workshop *shop) {
    catalog *made = arena_new(&shop->memory, 1, sizeof *made);
    require_memory(made);
    made->dimensions = shop->dimensions;
    return made;
}

block_set blocks_of(const labelled_set *functions) {
    const function_set *set = &functions->set;
    program_function *listed = calloc(set->count + 1, sizeof *listed);
    require_memory(listed);
    for (size_t i = 0; i < set->count; i++)
        listed[i] = (program_function){.name = functions->names[i].symbol, .profile = set->profiles[i]};
    block_set blocks;
    ebm_error error;
    require(blocks_encode(&blocks, listed, set->count, set->vectors, set->dimensions, &error) == EBM_OK, error.message);
    free(listed);
    return blocks;
}

static block_set analyse(const build *made, const char *path, const model *embedder, pool *workers) {
    input source = {0};
    program *analysed;
    ebm_error error;
    require(input_read(&source, path, NULL, &error) == EBM_OK &&
                program_analyse(&analysed, &source, workers, NULL, &error) == EBM_OK,
            error.message);
    arena memory = {0};
    size_t total = analysed->function_count, count = 0, dimensions = model_dimensions(embedder);
    function_profile *profiles = arena_new(&memory, total, sizeof *profiles);
    uint32_t *numbers = arena_new(&memory, total, sizeof *numbers);
    true_name *names = arena_new(&memory, total, sizeof *names);
    const char **sentences = arena_new(&memory, total, sizeof *sentences);
    float *rows = arena_new(&memory, total * dimensions, sizeof *rows);
    require_memory(!memory.failed);
    for (uint32_t i = 0; i < total; i++) {
        profiles[i] = analysed->functions[i].profile;
        if (!truth_allows(made, analysed->functions[i].name)) continue;
        names[count].symbol = analysed->functions[i].name;
        sentences[count] = analysed->functions[i].sentence;
        numbers[count++] = i;
    }
    require(model_embed(rows, embedder, sentences, count, workers, NULL, &error) == EBM_OK, error.message);
    labelled_set kept = {.names = names};
    require_memory(subset_take(&kept.set, (function_set){.count = total, .profiles = profiles},
                               (function_choice){.numbers = numbers, .count = count}, &memory) &&
                   vectors_compact(&kept.set, rows, dimensions, &memory));
    block_set blocks = blocks_of(&kept);
    arena_free(&memory);
    program_free(analysed);
    input_free(&source);
    return blocks;
}

static void save_blocks(const block_set *blocks, const char *path) {
    writer file = {0};
    write_integer(&file, 4, blocks->function_count);
    array_each (each, &blocks->slices)
        for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
            write_integer(&file, 4, each->blocks[kind].size);
            write_bytes(&file, each->blocks[kind].bytes, each->blocks[kind].size);
        }
    ebm_error error;
    require_memory(!file.failed);
    require(file_replace(path, file.items, file.count, DEFFILEMODE, &error) == EBM_OK, error.message);
    array_free(&file);
}

static bool load_blocks(block_set *out, const char *path) {
    buffer file;
    if (file_read(&file, path, MAX_FILE_SIZE, NULL) != EBM_OK) return false;
    reader from = {.bytes = file.bytes, .size = file.size};
    *out = (block_set){.function_count = read_u32(&from)};
    for (uint32_t number = 0; number < slices_of(out->function_count); number++) {
        slice next = {.number = number, .wanted = WHOLE_SLICE};
        for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
            size_t size = read_u32(&from);
            const uint8_t *bytes = read_bytes(&from, size);
            require(bytes && (next.blocks[kind].bytes = malloc(size + 1)), "a file of blocks is damaged");
            memcpy(next.blocks[kind].bytes, bytes, next.blocks[kind].size = size);
        }
        require_memory(array_push(&out->slices, next));
    }
    free(file.bytes);
    return true;
}

static build_kind kind_of(const build *made) {
    size_t mangled = 0, rust = 0, count = made->functions.set.count;
    for (size_t i = 0; i < count; i++) {
        mangled += strncmp(made->functions.names[i].symbol, "_Z", 2) == 0;
        rust += is_rust_name(made->functions.names[i].symbol);
    }
    if (4 * mangled > count) return 2 * rust > mangled ? RUST : CXX;
    if (strstr(made->setting, "-lto") || strstr(made->setting, "-cortexm")) return LINK_TIME;
    return strstr(made->setting, ".osx.") || strstr(made->setting, ".win.") ? OTHER_SYSTEM : C_LIBRARY;
}

/* Analysing takes most of the time, so the blocks are kept beside the file, under what they came from. */
static void load(workshop *shop, build *made, const char *path, const model *embedder) {
    char *kept_path;
    require_memory(asprintf(&kept_path, "%s.%d-%d-%016" PRIx64 ".blocks", path, ANALYSER_VERSION, BLOCK_LAYOUT_VERSION,
                            shop->model_hash) > 0);
    truth_read(made, path, &shop->memory);
    if (!load_blocks(&made->blocks, kept_path)) {
        made->blocks = analyse(made, path, embedder, shop->workers);
        save_blocks(&made->blocks, kept_path);
    }
    free(kept_path);
    if (made->is_distractor) return;
    catalog *known = catalog_new(shop);
    ebm_error error;
    require(catalog_add_input(known, &made->blocks, &error) == EBM_OK && catalog_link_copies(known, &error) == EBM_OK,
            error.message);
    made->functions = truth_label(known, (const build *[]){made}, 1, &shop->memory);
    made->kind = made->names.count ? kind_of(made) : OWN_BUILD;
}

/* A path ends in FAMILY/SETTING.SUFFIX, or in programs/GROUP-SETTING.elf. */
static build name_build(const char *path, arena *memory) {
    const char *file = strrchr(path, '/') + 1, *folder = memrchr(path, '/', (size_t)(file - 1 - path));
    bool is_program = strncmp(folder, "/programs/", strlen("/programs/")) == 0;
    const char *family = is_program ? file : folder + 1, *setting = is_program ? file + 2 : file;
    return (build){.family = arena_text(memory, family, (size_t)(setting - 1 - family)),
                   .setting = arena_text(memory, setting, (size_t)(strrchr(file, '.') - setting))};
}

void builds_load(workshop *shop, const char *corpus, const char *model_folder, bool holds_out) {
    enum { PROGRAMS, TRAINED, FITTED, DISTRACTORS };
    static const char *const patterns[] = {"programs/?-*.elf", "families/train/*/*.{a,lib,bin}",
                                           "families/fit/*/*.{a,lib,bin}", "archives/*/*-debian-O2.a"};
    model *embedder;
    ebm_error error;
    require(model_open(&embedder, model_folder, &error) == EBM_OK, error.message);
    shop->model_hash = model_hash(embedder);
    shop->dimensions = MIN(model_dimensions(embedder), MAX_STORED_DIMENSIONS);
    for (size_t source = 0; source < COUNT_OF(patterns); source++) {
        char *pattern;
        glob_t found = {0};
        require_memory(asprintf(&pattern, "%s/%s", corpus, patterns[source]) > 0);
        glob(pattern, GLOB_BRACE, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            struct stat file;
            if (stat(found.gl_pathv[i], &file) != 0 || file.st_size <= (off_t)strlen("!<arch>\n")) continue;
            build next = name_build(found.gl_pathv[i], &shop->memory);
            next.is_distractor = source == DISTRACTORS;
            next.is_held_out = holds_out && !next.is_distractor &&
                               (source == PROGRAMS ? strcmp(next.family, "b") == 0 : hash_string(next.family) % 3 == 0);
            load(shop, &next, found.gl_pathv[i], embedder);
            require_memory(array_push(&shop->builds, next));
        }
        globfree(&found);
        free(pattern);
    }
    require(shop->builds.count, "the corpus has no builds; tools/corpus makes them");
    model_close(embedder);
}
