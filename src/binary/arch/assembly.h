/* Machine instructions as people read them, and the mnemonic and operands within their text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_ASSEMBLY_TEXT = 200, MAX_ASSEMBLY_WORDS = MAX_ASSEMBLY_TEXT / 2 };

/* One machine instruction, of which a neutral one may hold several. */
typedef struct {
    uint64_t address; /* without the mode */
    const uint8_t *bytes;
    uint8_t length;
    bool is_raw; /* it does not disassemble, so its text is ".bytes" and those bytes */
    char text[MAX_ASSEMBLY_TEXT];
} assembly_line;

typedef struct {
    const char *start, *end;
} text_span;

typedef enum {
    WORD_NAME,     /* of an operation, a register or a size; also a scale, and ARM's `!` */
    WORD_NUMBER,   /* an immediate, an offset or an address, with its sign */
    WORD_ENCODING, /* it only says how wide the instruction is, as in `c.addi` and `b.w` */
} word_kind;

typedef struct {
    text_span text;
    int64_t value; /* of a number */
    word_kind kind;
    bool is_in_memory; /* within a memory operand */
} assembly_word;

/* The spans point into the text that was read. */
typedef struct {
    text_span mnemonic;
    text_span leading, last; /* the operands before the last space, and what follows it; both may be empty */
    /* What stands for an address, if anything does: the last number that ends a memory operand, or else the last of
     * all. It is empty, at the end, if there is no number. In a raw line, it is the bytes. */
    text_span address;
    const char *address_lead; /* where the spaces and signs before it start */
    bool ends_in_number;      /* `last` starts with a number that has no sign */
    bool ends_in_memory;      /* no digit follows the memory operand */
    unsigned word_count;
    assembly_word words[MAX_ASSEMBLY_WORDS]; /* of the mnemonic, then of the operands */
} assembly;

/* The only code that knows how the text of an assembly_line is spelled. */
void assembly_read(assembly *out, const char *line);

/* Whether a word names a general register. With `has_floats`, one that may name another kind does not. */
bool assembly_is_register(const assembly_word *word, bool has_floats);
/* Whether such a register is the low half of another, which an instruction's effects may not say. */
bool assembly_is_narrow(const assembly_word *word);
/* Whether a line does nothing but mark a target of branches, or sign or check the return address. */
bool assembly_protects_branch(const char *line);

static inline size_t span_length(text_span of) {
    return (size_t)(of.end - of.start);
}
