/* JSON Lines about a program's functions: what they hold, their vectors and their hits. */
#include "export/json/writer.h"
#include "jobs/name/results.h"

static void put_constants(json_writer *out, const uint64_t *constants, size_t count) {
    json_put(out, "constants:[");
    for (size_t i = 0; i < count; i++) json_put(out, "%jx", constants[i]);
    json_put(out, "]");
}

void ebm_json_functions(FILE *stream, const ebm_program *opened, bool with_sentences) {
    json_writer out = {.stream = stream};
    const ebm_function *function;
    for (size_t i = 0; (function = ebm_program_function(opened, i)); i++) {
        json_open_function(&out, function);
        json_put(&out, "size:%ju name:%s blocks:%zu", function->size, function->name, (size_t)function->block_count);
        json_put_texts(&out, "strings", function->strings, function->string_count);
        json_put_texts(&out, "imports", function->imports, function->import_count);
        put_constants(&out, function->constants, function->constant_count);
        json_put(&out, "sentence?%s}\n", with_sentences ? function->sentence : NULL);
    }
}

void ebm_json_vectors(FILE *stream, const ebm_vectors *vectors, const ebm_program *opened) {
    json_writer out = {.stream = stream};
    const float *vector;
    for (size_t i = 0; (vector = ebm_vectors_row(vectors, i)); i++) {
        const ebm_function *function = opened ? ebm_program_function(opened, i) : NULL;
        if (function) json_open_function(&out, function);
        if (function) json_put(&out, "name:%s", function->name);
        json_put(&out, function ? "vector:[" : "{vector:[");
        /* Nine digits give back a float exactly. */
        for (size_t j = 0; j < ebm_vectors_dimensions(vectors); j++) json_put(&out, "%.9g", vector[j]);
        json_put(&out, "]}\n");
    }
}

typedef struct {
    json_writer out;
    const ebm_results *results;
    const ebm_program *target;
} hit_writer;

static void put_source(hit_writer *to, const ebm_source *source) {
    if (ebm_reference_has_labels(to->results->reference))
        json_put(&to->out, "library:%s version:%s file:%s", source->library, source->version, source->file);
    json_put(&to->out, "reference_address:%jx reference_member?%s", source->address, source->member);
}

/* The fields of a match, a runner-up or a candidate. */
static void put_hit(hit_writer *to, const ebm_hit *hit) {
    json_put(&to->out, "name:%s", hit->name);
    if (to->results->has_origins) json_put(&to->out, "origin:%s", ebm_origin_name(hit->origin));
    if (!hit->source_count) {
        json_put(&to->out, "library:null version:null confidence:%.6g sources:[]", hit->confidence);
        return;
    }
    put_source(to, &hit->sources[0]);
    json_put(&to->out, "similarity:%.6g confidence:%.6g", hit->similarity, hit->confidence);
    if (!ebm_reference_has_labels(to->results->reference)) return;
    json_put(&to->out, "sources:[");
    for (size_t i = 0; i < hit->source_count; i++) {
        json_put(&to->out, "{");
        put_source(to, &hit->sources[i]);
        json_put(&to->out, "}");
    }
    json_put(&to->out, "]");
}

static void put_explanation(hit_writer *to, const ebm_explanation *explanation) {
    static const char *const relations[] = {
        [EBM_CALLEE] = "callee", [EBM_CALLER] = "caller", [EBM_ADJACENT] = "adjacent"};
    json_writer *out = &to->out;
    json_put(out, "explanation:{");
    json_put_texts(out, "strings", explanation->strings, explanation->string_count);
    json_put_texts(out, "imports", explanation->imports, explanation->import_count);
    put_constants(out, explanation->constants, explanation->constant_count);
    json_put(out, "neighbours:[");
    for (size_t i = 0; i < explanation->neighbour_count; i++) {
        const ebm_neighbour *neighbour = &explanation->neighbours[i];
        json_open_function(out, ebm_program_function(to->target, neighbour->function));
        json_put(out, "name:%s relation:%s}", ebm_results_hit(to->results, neighbour->function, 0)->name,
                 relations[neighbour->relation]);
    }
    json_put(out, "] anchors:%zu shared_anchors:%zu", explanation->anchor_count, explanation->shared_anchor_count);
    json_put(out, explanation->runner_up ? "runner_up:{" : "runner_up:null");
    if (explanation->runner_up) put_hit(to, explanation->runner_up);
    json_put(out, explanation->runner_up ? "}}" : "}");
}

/* The line of one named function. `explanation` may be NULL. */
static void put_match(void *user, size_t function, const ebm_explanation *explanation) {
    hit_writer *to = user;
    json_open_function(&to->out, ebm_program_function(to->target, function));
    const ebm_hit *hit = ebm_results_hit(to->results, function, 0);
    put_hit(to, hit);
    json_put_texts(&to->out, "alternatives", hit->alternatives, hit->alternative_count);
    json_put_texts(&to->out, "inlined", hit->inlined, hit->inlined_count);
    json_put(&to->out, "prototype:%s source_file:%s comment?%s", hit->prototype, hit->source_file, hit->comment);
    if (explanation) put_explanation(to, explanation);
    json_put(&to->out, "}\n");
}

ebm_status ebm_json_matches(FILE *stream, const ebm_results *results, const ebm_program *target, bool with_explanations,
                            ebm_error *error) {
    hit_writer to = {{.stream = stream}, results, target};
    if (with_explanations) return ebm_explain(results, target, put_match, &to, error);
    for (size_t i = 0; i < ebm_program_function_count(target); i++)
        if (ebm_results_hit(results, i, 0)) put_match(&to, i, NULL);
    return EBM_OK;
}

void ebm_json_variables(FILE *stream, const ebm_results *results) {
    json_writer out = {.stream = stream};
    const ebm_variable *each;
    for (size_t i = 0; (each = ebm_results_variable(results, i)); i++) {
        json_open_function(&out, &(ebm_function){.address = each->address, .member = each->member});
        json_put(&out, "name:%s", each->name);
        json_put(&out, each->size ? "size:%ju" : "size:null", each->size);
        json_put(&out, "declaration:%s confidence:%.6g", each->declaration, each->confidence);
        if (ebm_reference_has_labels(results->reference))
            json_put(&out, "library:%s version:%s", each->library, each->version);
        json_put(&out, "}\n");
    }
}

void ebm_json_candidates(FILE *stream, const ebm_results *results, const ebm_program *target) {
    hit_writer to = {{.stream = stream}, results, target};
    for (size_t i = results->first_function; i < results->first_function + results->function_count; i++) {
        json_open_function(&to.out, ebm_program_function(target, i));
        json_put(&to.out, "matches:[");
        const ebm_hit *hit;
        for (size_t rank = 0; (hit = ebm_results_hit(results, i, rank)); rank++) {
            json_put(&to.out, "{");
            put_hit(&to, hit);
            json_put(&to.out, "}");
        }
        json_put(&to.out, "]}\n");
    }
}
