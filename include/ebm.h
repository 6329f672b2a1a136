/* ebm: names the functions of stripped binaries by finding them in known code.
 *
 * A call that can fail returns a status and fills `error`, which may be NULL. `new` and `open` give ownership, and
 * `free` and `close` accept NULL. Accessors lend: what they return lives as long as the object that it came from.
 * Names, strings and messages hold whatever bytes a file held, so pass them through ebm_escape for a terminal.
 *
 * One thread at a time may use a context and the objects made with it. Separate contexts share nothing. */
#ifndef EBM_H
#define EBM_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EBM_API __attribute__((visibility("default")))

typedef enum {
    EBM_OK = 0,
    EBM_BAD_INPUT,    /* a file is damaged, or of a kind that ebm does not read */
    EBM_BAD_ARGUMENT, /* the caller asked for something that makes no sense */
    EBM_TOO_LARGE,    /* an input is past a stated limit */
    EBM_NO_MEMORY,
    EBM_IO_ERROR,
    EBM_INDEX_ERROR,  /* an index cannot be opened, read or written, or was made with another model */
    EBM_MODEL_ERROR,  /* a model cannot be loaded or used */
    EBM_DEVICE_ERROR, /* there is no usable GPU, it failed, or a kernel fails the self-test */
    EBM_CANCELLED,    /* the observer's `cancel` was set */
    EBM_NOT_FOUND,    /* no function fits a name or an address, or several do */
} ebm_status;

/* Whether a failure concerns one input only, so that it is worth going on to the next. */
EBM_API bool ebm_blames_input(ebm_status status);

/* One line that names the file and the cause. */
typedef struct {
    char message[1024];
} ebm_error;

/* How long work reports to its caller. Either callback may be NULL. Calls never overlap. */
typedef struct {
    void (*progress)(void *user, const char *stage, uint64_t done, uint64_t total);
    void (*notice)(void *user, const char *message); /* something was skipped, and why */
    void *user;
    /* May be NULL. Set what it points to from a callback, a signal handler or another thread, and a long call soon ends
     * with EBM_CANCELLED. No file or index is left half written. Clear it only after that call has returned. */
    const volatile sig_atomic_t *cancel;
} ebm_observer;

EBM_API const char *ebm_version(void);

/* Copies `text` with control and formatting characters and invalid UTF-8 spelled out, as \n, \x1b or \u202e. It stops
 * at a whole character, and returns the rest of `text`. All of it fits if `size` is over four times its length. */
EBM_API const char *ebm_escape(char *out, size_t size, const char *text);
EBM_API void ebm_print_escaped(FILE *stream, const char *text);
/* The columns that escaped text takes on a terminal. It stops counting when it has `enough`. */
EBM_API int ebm_text_width(const char *text, int enough);

/* ---- Devices: where a model runs. ---- */

typedef enum {
    EBM_DEVICE_CPU,
    EBM_DEVICE_CUDA, /* the first visible NVIDIA GPU; its products round, so vectors differ slightly */
} ebm_device;

/* A kernel passes if its difference from the reference, as a share of the largest number, is within the tolerance. */
typedef struct {
    const char *backend, *kernel;
    double difference, tolerance;
} ebm_kernel_result;

typedef void ebm_kernel_report(void *user, const ebm_kernel_result *result);

/* Tests every kernel, forward and backward. `report` may be NULL. A short form runs anyway before a GPU is used. */
EBM_API ebm_status ebm_selftest(ebm_device device, ebm_kernel_report *report, void *user, ebm_error *error);

/* ---- Contexts: threads and a model. A context must outlive every index and reference that is opened with it. ---- */

typedef struct ebm_context ebm_context;

/* How a function is written out for the model. A model that was trained on one sentence refuses the other. */
typedef enum {
    EBM_SENTENCE_OF_MODEL, /* the one that the model was trained on; ebm's own if the model does not say */
    EBM_SENTENCE_DEFAULT,  /* ebm's own */
    EBM_SENTENCE_PAPER,    /* the disassembly, less addresses, strings and raw bytes */
} ebm_sentence;

/* The numbers that the CPU multiplies when it embeds. Int8 is faster, and changes the vectors slightly. */
typedef enum {
    EBM_PRECISION_OF_MODEL, /* int8 for the built-in model, and f32 for a checkpoint */
    EBM_PRECISION_F32,
    EBM_PRECISION_INT8,
} ebm_precision;

/* Zero gives the default of each field, here and in all other options. So does NULL in place of the options. */
typedef struct {
    unsigned threads;  /* by default, one for each processor; answers do not depend on it */
    const char *model; /* a checkpoint folder, in place of the built-in model; it is loaded when first needed */
    ebm_observer observer;
    ebm_sentence sentence;
    ebm_device device;
    ebm_precision precision;
} ebm_context_options;

EBM_API ebm_status ebm_context_new(ebm_context **out, const ebm_context_options *options, ebm_error *error);
EBM_API void ebm_context_free(ebm_context *context);

/* ---- Programs: the functions of one binary, object, archive or firmware image. ---- */

typedef struct ebm_program ebm_program;

typedef struct {
    const char *arch; /* the CPU of a raw image, or the slice of a universal file: "arm64", "mipsel", ... */
    bool has_base;
    uint64_t base;          /* the load address of a raw image */
    const char *functions;  /* a text file of function addresses and names */
    const char *debug_file; /* a separate file that holds the symbols */
    const char *member;     /* in a container: a program's path there, or its last components */
    /* If it is not NULL, the file's contents. The path then only names them, as in ebm_program_open_memory. */
    const void *bytes;
    size_t size;
} ebm_open_options;

/* All that `arch` may be, with a space between each and the next. */
EBM_API const char *ebm_cpu_names(void);

/* Only the library makes these, and later versions may add fields at the end. */
typedef struct {
    uint64_t address; /* the file's own virtual address; in an archive, the offset within `member` */
    uint64_t size;
    const char *name;     /* mangled, or NULL */
    const char *member;   /* NULL outside an archive */
    const char *sentence; /* what the model reads */
    uint32_t block_count, string_count, import_count, constant_count, callee_count;
    const char *const *strings;
    const char *const *imports;
    const uint64_t *constants;
    const uint32_t *callees; /* the functions that it calls or takes the address of, by number */
} ebm_function;

EBM_API ebm_status ebm_program_open(ebm_program **out, ebm_context *context, const char *path,
                                    const ebm_open_options *options, ebm_error *error);
/* The same for a file's bytes. They are copied, so they stay the caller's. `name` stands for the file in messages and
 * results, and is never opened. No file is read but those that `options` name, so a thin archive is refused. */
EBM_API ebm_status ebm_program_open_memory(ebm_program **out, ebm_context *context, const void *bytes, size_t size,
                                           const char *name, const ebm_open_options *options, ebm_error *error);
EBM_API void ebm_program_close(ebm_program *opened);

/* Opens a program for the sake of one function, as ebm_program_find takes it. In a large file that is much quicker,
 * but only that function is sure to be described: others may be missing, or have nothing but an address and a name. */
EBM_API ebm_status ebm_program_open_around(ebm_program **out, ebm_context *context, const char *path,
                                           const char *wanted, const ebm_open_options *options, ebm_error *error);

/* Functions are numbered from 0, by member and then by address. A number past the last gives NULL. */
EBM_API size_t ebm_program_function_count(const ebm_program *opened);
EBM_API const ebm_function *ebm_program_function(const ebm_program *opened, size_t function);

/* Finds the one function that a user means: by a name, mangled or not, or else by an address. `member` may be NULL. */
EBM_API ebm_status ebm_program_find(size_t *out, const ebm_program *opened, const char *wanted, const char *member,
                                    ebm_error *error);

/* The two readings differ only for bare decimal digits with no leading zero. */
typedef struct {
    uint64_t hex, decimal;
    bool is_marked; /* by `0x`, `h` or the like, so it is no name */
} ebm_typed_address;

/* Reads an address in any spelling that disassemblers show: 0x401000, 401000h, ram:00401000 or 00000001`40001000. */
EBM_API bool ebm_parse_address(ebm_typed_address *out, const char *text);

/* Bytes of executable code, and how many of them belong to no function and are not padding. */
EBM_API uint64_t ebm_program_code_size(const ebm_program *opened);
EBM_API uint64_t ebm_program_unclaimed_size(const ebm_program *opened);

typedef struct {
    uint64_t address;
    bool starts_block;
    const char *text;
    const char *note; /* the string, import or function that it refers to, or NULL */
} ebm_instruction;

/* Calls `visit` for each instruction of a function. An instruction lives only during its call. */
EBM_API ebm_status ebm_program_disassemble(const ebm_program *opened, size_t function,
                                           void (*visit)(void *user, const ebm_instruction *instruction), void *user,
                                           ebm_error *error);

/* Writes the source form of a C++ (GNU or MSVC) or Rust name to `out`, cut short with "..." if it needs more than
 * `size` bytes. Returns `out`, or `name` itself if that is not mangled or would take unreasonably long to expand. */
EBM_API const char *ebm_demangle(char *out, size_t size, const char *name);

/* ---- Vectors: the model's unit vector for each function or sentence. ---- */

typedef struct ebm_vectors ebm_vectors;

/* A function's vector is blended with those of its callees, which another build may have inlined. */
EBM_API ebm_status ebm_embed_program(ebm_vectors **out, ebm_context *context, const ebm_program *opened,
                                     ebm_error *error);
/* Each from the function's own sentence, and nothing else. */
EBM_API ebm_status ebm_embed_program_alone(ebm_vectors **out, ebm_context *context, const ebm_program *opened,
                                           ebm_error *error);
EBM_API ebm_status ebm_embed_text(ebm_vectors **out, ebm_context *context, const char *const *sentences, size_t count,
                                  ebm_error *error);
EBM_API void ebm_vectors_free(ebm_vectors *vectors);

EBM_API size_t ebm_vectors_dimensions(const ebm_vectors *vectors);
/* NULL past the last row. */
EBM_API const float *ebm_vectors_row(const ebm_vectors *vectors, size_t row);
/* Writes a NumPy file of float32, whole or not at all. */
EBM_API ebm_status ebm_vectors_save(const ebm_vectors *vectors, const char *path, ebm_error *error);

/* ---- Matching: finding the functions of a program among known ones. ---- */

typedef struct ebm_reference ebm_reference;
typedef struct ebm_results ebm_results;

/* One place where a known function occurs. */
typedef struct {
    const char *library;
    const char *version; /* or NULL */
    const char *file;
    const char *member; /* or NULL */
    uint64_t address;
    int64_t input; /* which of the reference's files it is; 0 in a lone binary */
} ebm_source;

typedef enum {
    EBM_ORIGIN_MATCH,
    EBM_ORIGIN_FILE,     /* the file states the name */
    EBM_ORIGIN_INFERRED, /* from a system call, the start-up code and the like */
} ebm_origin;

typedef struct {
    const char *name; /* mangled, or NULL */
    float similarity; /* how alike the two functions are, from 0 to 1 */
    float confidence; /* the probability that they are the same function */
    size_t source_count;
    const ebm_source *sources; /* at least one, unless ebm_name gave it; the earliest indexed comes first */
    ebm_origin origin;
    size_t alternative_count;
    const char *const *alternatives; /* from ebm_match and ebm_name: other names that fit identical code as well */
    /* From the same two calls, or NULL. A prototype is a C declaration with no semicolon. */
    const char *prototype, *source_file;
    const char *comment; /* an analyst's, from a function list */
    size_t inlined_count;
    const char *const *inlined; /* from the same two calls: callees of the known function that this one holds inlined */
} ebm_hit;

/* Loads the known functions of a binary, or of all those in a folder or a package. Or opens an index, which each search
 * then reads as it is at that moment. `options` apply only to binaries. */
EBM_API ebm_status ebm_reference_open(ebm_reference **out, ebm_context *context, const char *path,
                                      const ebm_open_options *options, ebm_error *error);
/* The same for a program that is open already. It must outlive the reference. */
EBM_API ebm_status ebm_reference_open_program(ebm_reference **out, ebm_context *context, const ebm_program *known,
                                              ebm_error *error);
/* Whether it may hold several files, so that the library and version of a hit's source say something. */
EBM_API bool ebm_reference_has_labels(const ebm_reference *reference);
EBM_API void ebm_reference_close(ebm_reference *reference);

/* Gives each function of `target` at most one hit, which has a name. Sure copies may share one. It fails if
 * the reference has no names. A `min_confidence` below 0 means ebm_default_confidence(). */
EBM_API ebm_status ebm_match(ebm_results **out, const ebm_reference *reference, const ebm_program *target,
                             float min_confidence, ebm_error *error);
EBM_API float ebm_default_confidence(void);

/* Gives each function of `target` its `top` best hits, whether or not they have names. */
EBM_API ebm_status ebm_search(ebm_results **out, const ebm_reference *reference, const ebm_program *target, size_t top,
                              ebm_error *error);

/* The same for one function, and sooner: it looks only at that and at the 255 nearest to it by calls and address. */
EBM_API ebm_status ebm_search_function(ebm_results **out, const ebm_reference *reference, const ebm_program *target,
                                       size_t function, size_t top, ebm_error *error);

/* A function's hits, best first, and then NULL. Keep the reference open while they are used. */
EBM_API const ebm_hit *ebm_results_hit(const ebm_results *results, size_t function, size_t rank);

/* A variable or table of the target, which is named after one that the same known functions use. */
typedef struct {
    uint64_t address;              /* as a function's */
    uint64_t size;                 /* or 0, if it is not known for the target's ABI */
    const char *member;            /* NULL outside an archive */
    const char *name;              /* mangled */
    const char *declaration;       /* in C, or NULL */
    const char *library, *version; /* as in ebm_source */
    float confidence;
} ebm_variable;

/* Those that ebm_match or ebm_name found, by member and address, and then NULL. */
EBM_API const ebm_variable *ebm_results_variable(const ebm_results *results, size_t number);
EBM_API void ebm_results_free(ebm_results *results);

/* ---- Training data. ---- */

typedef struct {
    size_t files, skipped, functions;
} ebm_corpus_counts;

/* Writes the sentences of the named functions in the files that `builds` lists, whole or not at all. It is a
 * tab-separated manifest, or a folder laid out as BinaryCorp is. */
EBM_API ebm_status ebm_corpus_write(ebm_corpus_counts *counts, ebm_context *context, const char *builds,
                                    const char *output, ebm_error *error);

#include "ebm_diff.h"
#include "ebm_eval.h"
#include "ebm_identify.h"
#include "ebm_index.h"
#include "ebm_name.h"
#include "ebm_output.h"
#include "ebm_page.h"
#include "ebm_report.h"
#include "ebm_train.h"
/* This one uses the types of the others. */
#include "ebm_json.h"

#ifdef __cplusplus
}
#endif

#endif
