/* Finds the mnemonic and the operands in Capstone's text, for every CPU. */
#include "binary/arch/assembly.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool starts_number(const char *at) {
    return isdigit((unsigned char)at[*at == '-']);
}

/* `words` has a space before and after each. */
static bool is_among(text_span word, const char *words) {
    size_t length = span_length(word);
    for (const char *space = words; space[1]; space = strchr(space + 1, ' '))
        if (strncmp(space + 1, word.start, length) == 0 && space[1 + length] == ' ') return true;
    return false;
}

bool assembly_is_register(const assembly_word *word, bool has_floats) {
    text_span name = word->text;
    if (word->kind != WORD_NAME) return false;
    if (isdigit((unsigned char)name.start[1])) return strchr(has_floats ? "rxwat" : "rxwatsv", *name.start) != NULL;
    if (span_length(name) == 3 && (*name.start == 'r' || *name.start == 'e')) name.start++;
    return is_among(name, " ax bx cx dx si di bp sp al bl cl dl sil dil bpl lr fp ip sl sb ra at ");
}

bool assembly_is_narrow(const assembly_word *word) {
    return *word->text.start == 'w';
}

bool assembly_protects_branch(const char *line) {
    return is_among((text_span){line, line + strcspn(line, " ")},
                    " bti paciasp autiasp pacibsp autibsp endbr32 endbr64 ");
}

static word_kind kind_of(const char *line, text_span word) {
    if (word.start == line) return strncmp(line, "c.", 2) == 0 ? WORD_ENCODING : WORD_NAME;
    if (span_length(word) == 1 && *word.start == 'w' && word.start[-1] == '.') return WORD_ENCODING;
    return starts_number(word.start) && word.start[-1] != '$' && word.start[-1] != '*' ? WORD_NUMBER : WORD_NAME;
}

static void find_address(assembly *out, const char *line) {
    bool is_in_memory = false;
    for (const assembly_word *word = out->words; word < out->words + out->word_count; word++) {
        if (word->kind != WORD_NUMBER || word->text.start < out->mnemonic.end) continue;
        const char *end = word->text.start + 1 + strspn(word->text.start + 1, "0123456789abcdefx");
        if (is_in_memory && *end != ']' && *end != '(') continue;
        is_in_memory = *end == ']' || *end == '(';
        out->address = (text_span){word->text.start, end};
    }
    if (strncmp(line, ".bytes ", strlen(".bytes ")) == 0) out->address = out->last;
    out->address_lead = out->address.start;
    while (out->address_lead > line && strchr(" +-", out->address_lead[-1])) out->address_lead--;
}

void assembly_read(assembly *out, const char *line) {
    const char *end = line + strlen(line), *first = strchr(line, ' '), *last = strrchr(line, ' ');
    /* A memory operand is `[base + offset]`, or `offset(base)` at the end. */
    const char *open = strchr(line, '['), *close = open ? strchr(open, ']') : strchr(line, ')');
    if (!open) open = last;
    out->mnemonic = (text_span){line, first ? first : end};
    out->leading = (text_span){out->mnemonic.end, last ? last : end};
    out->last = (text_span){last ? last + 1 : end, end};
    out->address = (text_span){end, end};
    out->ends_in_number = isdigit((unsigned char)out->last.start[*out->last.start == '#']);
    out->ends_in_memory = close && !strpbrk(close, "0123456789");
    out->word_count = 0;
    int depth = 0; /* in brackets, of which m68k may have several */
    for (const char *at = line; at < end && out->word_count < MAX_ASSEMBLY_WORDS;) {
        const char *start = at++;
        depth += (*start == '[') - (*start == ']');
        if (!isalnum((unsigned char)*start) && *start != '!' && !starts_number(start)) continue;
        while (isalnum((unsigned char)*at)) at++;
        word_kind kind = kind_of(line, (text_span){start, at});
        out->words[out->word_count++] =
            (assembly_word){.text = {start, at},
                            .value = kind == WORD_NUMBER ? (int64_t)strtoull(start, NULL, 0) : 0,
                            .kind = kind,
                            .is_in_memory = depth > 0 || (open && close && start > open && start < close)};
    }
    find_address(out, line);
}
