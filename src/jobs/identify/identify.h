/* Finds the indexed libraries inside a program.
 *
 * Rare strings, constants, tables and names nominate libraries, so code that has none of an index's is never embedded.
 * Each version of a nominee then has a match of its own: it alone is loaded and matched against the part of the program
 * where it may be, so neither its other builds nor the rest of the index compete with it. These matches of one library
 * decide its version. Last, code that several libraries claim is given to those that explain it. */
#pragma once

#include <pthread.h>
#include <sha2.h>

#include "base/map.h"
#include "core/embed.h"
#include "core/products.h"
#include "core/reference.h"
#include "search/index/shortlist.h"

/* Below this share of a library, the code found may be something that many projects copy, such as MD5. */
#define SLIVER 0.1f

/* A map as a set. Adding says whether the key was new. */
static inline bool set_has(const map *set, uint64_t key) {
    return map_get(set, key) != MAP_ABSENT;
}
static inline bool set_add(map *set, uint64_t key) {
    return !set_has(set, key) && map_put(set, key, 0);
}

static inline bool has_anchor(const function_profile *profile, anchor key) {
    size_t place = lower_bound(profile->anchors, profile->anchor_count, sizeof key, key);
    return place < profile->anchor_count && profile->anchors[place] == key;
}

/* ---- lookup.c: the index's side, which is read once for several programs. ---- */

/* An indexed function that has a key. */
typedef struct {
    uint32_t entry, function; /* the first entry of its input */
} key_holder;

typedef struct {
    uint32_t first, count; /* in `holders` */
    uint32_t variety;      /* how many of them are no copies of each other */
} key_run;

/* Threads may share one. It lasts for a transaction. */
typedef struct {
    store *kept;
    pthread_mutex_t *lock; /* for the store */
    size_t dimensions;
    entry_list listed;
    map first_entries;      /* by the id of an input */
    uint64_t *libraries;    /* by entry: a hash of its library's name */
    uint32_t *next_entries; /* by entry: another of the same input, or 0 */
    map key_numbers;
    ARRAY(key_run) runs; /* by key */
    ARRAY(key_holder) holders;
} index_lookup;

/* keys: (MAX_FUNCTION_KEYS). Returns how many a function is looked up by. */
enum { MAX_FUNCTION_KEYS = MAX_ANCHOR_KEYS + 1 };
size_t lookup_keys_of(uint64_t *keys, const program_function *function);
/* `out` has its store and lock. The caller frees it even after a failure. */
ebm_status lookup_make(index_lookup *out, const program *const *programs, size_t count, ebm_error *error);
void lookup_free(index_lookup *index);
/* store_each_slice, for a thread that shares the store. */
ebm_status lookup_each_slice(const index_lookup *index, slice *slices, size_t count, unsigned kinds,
                             slice_visitor *visit, void *user, ebm_error *error);

/* ---- target.c: the program under examination. ---- */

/* A string that may state a version. */
typedef struct {
    anchor key;
    const char *text;
} numbered_string;

typedef struct {
    const ebm_program *opened;
    const program *analysed;
    ebm_context *context;
    function_set functions; /* a function gets its vector when it is first matched */
    bool *has_vector;
    map strings;                     /* the anchors of those that it uses or holds */
    map fingerprints;                /* of its functions */
    map names;                       /* its functions, by the identities of those that it names */
    map imports;                     /* the identities of the names that it takes from shared libraries */
    ARRAY(numbered_string) numbered; /* sorted */
    arena memory;
} identify_target;

/* The caller frees the zeroed `out` even after a failure. */
ebm_status target_prepare(identify_target *out, ebm_context *context, const ebm_program *opened, size_t dimensions,
                          ebm_error *error);
void target_free(identify_target *sought);

/* The part of the target where a library may be, so that a match of its own costs what the library does. A zeroed one
 * with its `whole` is empty. */
typedef struct {
    identify_target *whole;
    uint8_t *reasons;        /* by function of the whole: why it is taken, or 0 */
    ARRAY(uint32_t) numbers; /* of its functions in the whole */
} excerpt;

/* Adds a function that seems to be the library's. */
bool excerpt_add_lead(excerpt *part, size_t function);
/* Takes what lies between the leads, and near them by address or by a call. A narrow cut is for a first look. */
bool excerpt_cut(excerpt *part, bool is_narrow);
/* Gives its functions with their vectors, in `memory`. One that is identical to a known one need not be embedded. */
ebm_status excerpt_embed(function_set *out, const excerpt *part, const catalog *known, arena *memory, ebm_error *error);
void excerpt_free(excerpt *part);

/* ---- leads.c ---- */

/* A function of the target, and an indexed one that shares rare keys with it. */
typedef struct {
    uint64_t library; /* a hash of its name */
    const store_entry *entry;
    uint32_t function, known;
    uint32_t key, key_count; /* the number of one of those keys, and how many there are */
    float weight;
    bool is_supported; /* by more than one key, or by a lead that is near on both sides */
} lead;
typedef ARRAY(lead) lead_array;

/* Sorts them by library, then by function, and then with the weightiest first. */
bool leads_find(lead_array *out, const index_lookup *index, const program *analysed);
/* Compares the functions around the weightiest leads of one library, and sums how alike they are. Like functions
 * support their lead. */
ebm_status leads_screen(float *score, lead *leads, size_t count, const index_lookup *index, const program *analysed,
                        ebm_error *error);
/* The share of their anchors that both functions have, of those that outlive a change of CPU. */
float profiles_likeness(const function_profile *a, const function_profile *b);

/* ---- nominate.c ---- */

typedef struct {
    const store_entry *entry;
    size_t position; /* in the order of indexing */
    float votes;
} nominee;

/* A library that may be worth a match of its own. */
typedef struct {
    const lead *leads;
    size_t lead_count;
    const nominee *files; /* all of its entries: those of a version are together, with the most votes first */
    size_t file_count;
    float votes;
    bool is_doubtful; /* it needed a screening */
} nominated_library;

typedef struct {
    ARRAY(nominated_library) libraries; /* with the most votes first */
    lead_array leads;
    arena memory;
} nomination;

/* The caller frees the zeroed `out` even after a failure. */
ebm_status nominate(nomination *out, const index_lookup *index, const program *analysed, ebm_error *error);
void nomination_free(nomination *made);
/* Whether it is still worth a match, now that other libraries have `explained` some functions. */
bool nomination_stands(const nominated_library *library, const bool *explained);
/* Orders files as a nomination has them. */
int compare_nominees(const void *left, const void *right);

/* ---- library_build.c: one build of one version of a library, which may be several files. ---- */

typedef struct {
    catalog known;
    ARRAY(bool) is_runtime;            /* by function */
    ARRAY(const input_label *) labels; /* by input */
    size_t function_count;             /* less runtime code and copies */
    bool is_program;
} library_build;

/* What tells a library's code on any CPU: its function names and its strings. */
typedef struct {
    ARRAY(uint64_t) list;
    map set;
} mark_set;

/* Fills zeroed outputs, which the caller frees even after a failure. `files` have one library and version. */
ebm_status library_build_load(library_build *out, mark_set *marks, const nominee *files, size_t count,
                              const identify_target *sought, const index_lookup *index, ebm_error *error);
void library_build_free(library_build *loaded);
size_t marks_shared(const mark_set *a, const mark_set *b);
void marks_free(mark_set *marks);

/* runtime.c: marks what the toolchain put into one file. is_runtime: (functions), all false. */
bool runtime_mark(bool *is_runtime, const catalog *file);
/* Whether a function is an instance of a standard template, or of another crate's generic code. */
bool runtime_is_generic(const function_symbol *symbol);
/* Whether a file is a whole program, and not a library that others link parts of. */
bool runtime_is_program(const catalog *file);

/* ---- version_match.c: one library build against the target. ---- */

typedef struct {
    ebm_component_match match;
    uint64_t fingerprint; /* of the known function */
    float likeness;       /* the share of their strings, constants and tables that both have */
    bool is_identical;
    float evidence[EBM_CLUE_COUNT];
} finding;

static inline float finding_score(const finding *found) {
    return found->match.hit.confidence * (found->likeness + 1);
}

typedef struct {
    const char *library, *version;
    const input_label *label; /* of its file with the most findings; it lasts as the lookup does */
    size_t position;          /* of its file with the most votes */
    size_t function_count;
    bool is_program;
    bool is_own_build;              /* the target has the whole of each object that it uses, unchanged */
    const char *stated, *statement; /* the version that the target states and the words that do, or NULL */
    mark_set marks;
    ARRAY(finding) findings; /* by function */
    ARRAY(anchor) missing;   /* strings that the matched functions and their callees lead one to expect in vain */
} version_match;

/* Which functions were matched. Both arrays have MAP_ABSENT for the others. */
typedef struct {
    const library_build *loaded;
    const identify_target *sought;
    uint32_t *counterparts; /* by function of the target */
    uint32_t *places;       /* by known function */
} matched_build;

/* It widens the excerpt if the library goes on beyond it. The text of the findings lives in `memory`. The caller frees
 * the zeroed `out` even after a failure. */
ebm_status version_match_run(version_match *out, const nominee *files, size_t count, excerpt *part,
                             const index_lookup *index, arena *memory, ebm_error *error);
void version_match_free(version_match *held);
/* Whether the library is likely enough to be worth matching its other versions. */
bool version_match_has_hope(const version_match *held);
float version_match_coverage(const version_match *held);
/* How much of the target it explains, and how closely. */
float version_match_score(const version_match *held);
/* NULL if the function has none. */
const finding *version_match_finding(const version_match *held, size_t function);

/* evidence.c: fills the findings' evidence and `missing`, and drops the findings that are mere chance. */
bool evidence_gather(version_match *held, const matched_build *pairs);
/* The probability that the library is there. It sums `evidence` over the findings whose function is not `excluded`,
 * which may be NULL. */
float evidence_weigh(size_t evidence[EBM_CLUE_COUNT], const version_match *held, const bool *excluded);

/* ---- statements.c ---- */

/* Whether a string is worth listing among the target's numbered ones. */
bool may_state_version(const char *text);
/* Sets `stated` and `statement`, in `memory`. */
bool statement_find(version_match *held, const matched_build *pairs, arena *memory);

/* ---- version_numbers.c. A version may be NULL. ---- */

int compare_versions(const char *a, const char *b);
/* The first dotted number from `from` on, which lies in `text`, or an empty span. */
span version_number_in(const char *text, const char *from);
/* Whether a label's number is the stated one. */
bool version_is_stated(const char *label, const char *stated);
/* Whether both have numbers, and releases may lie between them. `earlier` sorts first. */
bool versions_leave_gap(const char *earlier, const char *later);
/* Many libraries pack their version into one number. These return 0 and false where a packing does not fit. */
enum { PACKING_COUNT = 7, VERSION_ROOM = 32 };
uint64_t version_pack(span number, unsigned packing);
bool version_unpack(char out[VERSION_ROOM], uint64_t value, unsigned packing, span like);

/* ---- versions.c ---- */

/* Sets the fields of `out` that concern its version. Returns the per-version match that fits best, or NULL if memory
 * runs out. */
version_match *versions_judge(ebm_component *out, version_match *version_matches, size_t count,
                              const identify_target *sought, arena *memory);

/* ---- rivals.c ---- */

typedef struct claimant {
    ebm_component component;
    version_match best;
    bool is_standing;
    const struct claimant *lost_to;
} claimant;

/* Sets each component's confidence, evidence, `within` and lookalikes. It reorders the claimants. */
bool rivals_settle(claimant *claimants, size_t count, size_t function_count, arena *memory);

/* ---- inventory.c ---- */

struct ebm_inventory {
    ARRAY(ebm_component) components;
    char sha256[SHA256_DIGEST_STRING_LENGTH];
    const char *slice;
    arena memory;
};

/* The lookup must cover the program. */
ebm_status inventory_make(ebm_inventory **out, ebm_context *context, const index_lookup *index,
                          const ebm_program *target, float min_confidence, ebm_error *error);
