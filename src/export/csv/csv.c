/* RFC 4180, with no cell that a spreadsheet takes for a formula. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "export/formats.h"
#include "jobs/name/results.h"

/* East Asian spreadsheets take the full-width signs too. */
static bool starts_formula(const char *text) {
    static const char *const signs[] = {"=*", "+*", "-*", "@*", "\uff1d*", "\uff0b*", "\uff0d*", "\uff20*", NULL};
    return is_among(text, signs);
}

/* Where the decimal mark is a comma, spreadsheets split at semicolons and ignore quotes inside what they take for a
 * cell. So a cell may start after any semicolon. */
static void put_text(FILE *stream, const char *text) {
    fputc(',', stream);
    if (!text) return;
    fputc('"', stream);
    for (bool may_start_cell = true; *text;) {
        char piece[256];
        text = text_defuse(piece, sizeof piece, text);
        for (const char *at = piece; *at; at++) {
            if (may_start_cell && starts_formula(at)) fputc('\'', stream);
            if (*at == '"') fputc('"', stream);
            fputc(*at, stream);
            may_start_cell = *at == ';' || (may_start_cell && strchr(" \"", *at));
        }
    }
    fputc('"', stream);
}

/* The caller's locale may have a comma for its decimal mark, so printf's %f will not do. */
static void put_score(FILE *stream, float score) {
    enum { SCALE = 10000 };
    unsigned scaled = (unsigned)(MAX(score, 0.0F) * SCALE + 0.5F);
    fprintf(stream, ",%u.%04u", scaled / SCALE, scaled % SCALE);
}

void write_csv(FILE *stream, const ebm_results *results, const ebm_program *target) {
    fprintf(stream,
            "address,name,reference_address,similarity,confidence,member,reference_member,library,version,file%s"
            ",prototype,source_file,comment\n",
            results->has_origins ? ",origin" : "");
    for (size_t i = 0; i < ebm_program_function_count(target); i++) {
        const ebm_function *function = ebm_program_function(target, i);
        const ebm_hit *hit = ebm_results_hit(results, i, 0);
        if (!hit) continue;
        const ebm_source *source = hit->source_count ? hit->sources : &(ebm_source){0};
        fprintf(stream, "0x%" PRIx64, function->address);
        put_text(stream, hit->name);
        if (hit->source_count) {
            fprintf(stream, ",0x%" PRIx64, source->address);
            put_score(stream, hit->similarity);
        } else {
            fputs(",,", stream);
        }
        put_score(stream, hit->confidence);
        const char *const texts[] = {function->member, source->member, source->library, source->version, source->file};
        for (size_t j = 0; j < COUNT_OF(texts); j++) put_text(stream, texts[j]);
        if (results->has_origins) put_text(stream, ebm_origin_name(hit->origin));
        put_text(stream, hit->prototype);
        put_text(stream, hit->source_file);
        put_text(stream, hit->comment);
        fputc('\n', stream);
    }
}
