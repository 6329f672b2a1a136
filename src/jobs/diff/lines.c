/* Gives each instruction a key that does not move with the code. */
#include "jobs/diff/lines.h"

#include <string.h>

/* A neutral instruction holds at most an IT instruction and the four after it. */
enum { MAX_PARTS = 5 };

/* One machine instruction. */
typedef struct {
    const assembly_line *line;
    uint32_t first_effect, effect_count;
    bool is_padding, is_transfer;
    uint32_t block;
    unsigned omitted;
} printed_part;

ebm_status line_maker_open(line_maker *out, const program *analysed, ebm_error *error) {
    *out = (line_maker){.analysed = analysed};
    return program_tracer_new(&out->tracing, analysed, error);
}

void line_maker_close(line_maker *maker) {
    tracer_free(maker->tracing);
    flow_free(&maker->graph);
    addresses_free(&maker->found);
    array_free(&maker->lines);
    array_free(&maker->block_lines);
}

/* The later parts' effects are counted by decoding each alone. */
static void share_effects(printed_part *parts, decoder *lifter, const instruction *whole, const assembly_line *lines,
                          size_t count) {
    uint32_t left = whole->effect_count;
    for (size_t i = count; i--;) {
        instruction alone = *whole;
        effect effects[MAX_EFFECTS];
        uint64_t address = whole->address + (lines[i].address - lines[0].address);
        if (i && !decoder_decode(lifter, &alone, effects, address, lines[i].bytes, lines[i].length))
            alone = (instruction){0};
        uint32_t own = MIN(alone.effect_count, left);
        left -= own;
        parts[i] = (printed_part){.line = &lines[i],
                                  .first_effect = whole->first_effect + left,
                                  .effect_count = own,
                                  .is_padding = alone.flags & INSTRUCTION_PADDING};
    }
}

uint64_t text_hash(const char *instruction_text, unsigned omitted) {
    if (!omitted) return hash_bytes(instruction_text, strlen(instruction_text), 0);
    assembly parsed;
    assembly_read(&parsed, instruction_text);
    if (omitted & OMIT_NUMBER && parsed.ends_in_memory) omitted |= OMIT_OFFSET;
    uint64_t hash = 0;
    for (const assembly_word *word = parsed.words; word < parsed.words + parsed.word_count; word++) {
        unsigned reasons = word->is_in_memory ? OMIT_PLACE : 0;
        if (word->kind == WORD_NUMBER)
            reasons |= word->is_in_memory ? OMIT_OFFSET
                                          : OMIT_NUMBER | (word->text.start >= parsed.last.start ? OMIT_TARGET : 0);
        if (omitted & OMIT_REGISTERS && word->text.start >= parsed.mnemonic.end &&
            assembly_is_register(word, omitted & HAS_FLOATS)) {
            if (assembly_is_narrow(word)) hash = hash_pair(hash, 0);
            continue;
        }
        if (!(reasons & omitted) && word->kind != WORD_ENCODING)
            hash = hash_bytes(word->text.start, span_length(word->text), hash);
    }
    return hash;
}

static void add_line(line_maker *maker, const printed_part *shown, uint64_t key, code_reference to) {
    code_line line = {.address = shown->line->address,
                      .reference = to,
                      .block = shown->block,
                      .first_effect = shown->first_effect,
                      .effect_count = (uint8_t)shown->effect_count,
                      .omitted = (uint8_t)shown->omitted,
                      .is_transfer = shown->is_transfer};
    line.is_extra = maker->lines.count && maker->lines.items[maker->lines.count - 1].address == line.address;
    if (maker->texts) line.text = arena_text(maker->texts, shown->line->text, strlen(shown->line->text));
    if (key) line.key = hash_pair(key, to.use) | 1;
    maker->keyed_count += key != 0;
    array_push(&maker->lines, line);
}

/* What moves in a part's text. It is `pure` if it does nothing but build an address. */
static unsigned find_omissions(const line_maker *maker, const printed_part *shown, bool *is_pure) {
    unsigned omitted = 0;
    bool builds = false, does_more = false;
    for (uint32_t i = shown->first_effect; i < shown->first_effect + shown->effect_count; i++) {
        const effect *step = &maker->graph.effects.items[i];
        const flow_node *node = &maker->graph.nodes.items[effect_node(i)];
        uint8_t marks = maker->found.notes.items[effect_node(i)].marks;
        if (marks & MARK_PLACE_MOVES)
            omitted |= maker->graph.nodes.items[node->left].known == KNOWN_NUMBER ? OMIT_PLACE : OMIT_OFFSET;
        if (marks & MARK_MOVES && step->right == REG_IMMEDIATE) omitted |= OMIT_NUMBER;
        bool is_cut_short = node->is_address && step->size < maker->analysed->loaded.cpu.pointer_size;
        if (marks & MARK_MOVES && node->known == KNOWN_NUMBER && !is_cut_short && step->out != REG_FLAGS + 1)
            builds = true;
        else
            does_more |= step->operation != OP_MOVE || step->right < REG_TEMPORARY || step->right >= REG_FLAGS ||
                         step->out < REG_GENERAL;
    }
    *is_pure = builds && !does_more;
    return omitted;
}

static void add_plain(line_maker *maker, printed_part *shown) {
    bool is_pure;
    shown->omitted = find_omissions(maker, shown, &is_pure);
    uint64_t key = text_hash(shown->line->text, shown->omitted);
    /* Linkers choose among several ways to make an address. */
    if (is_pure) key = maker->graph.effects.items[shown->first_effect + shown->effect_count - 1].out + 1u;
    size_t before = maker->lines.count;
    for (uint32_t i = shown->first_effect; i < shown->first_effect + shown->effect_count; i++) {
        code_reference to = maker->found.notes.items[effect_node(i)].reference;
        if (to.use) add_line(maker, shown, key, to);
    }
    if (maker->lines.count == before) add_line(maker, shown, is_pure ? 0 : key, (code_reference){0});
}

/* Assemblers jump over long padding. */
static bool skips_padding(const flow_graph *graph, const instruction *jump) {
    const instruction *next = jump + 1, *end = graph->instructions.items + graph->instructions.count;
    while (next < end && next->flags & INSTRUCTION_PADDING && next->address != jump->target) next++;
    return !(jump->flags & INSTRUCTION_CONDITIONAL) && next < end && next->address == jump->target;
}

static void add_transfer(line_maker *maker, printed_part *shown, const flow_block *ending) {
    const instruction *last = flow_last(&maker->graph, ending);
    const uint32_t *edges = maker->graph.edges.items;
    shown->is_transfer = true;
    shown->omitted = OMIT_TARGET | (ending->callee ? OMIT_PLACE : 0);
    uint64_t key = text_hash(shown->line->text, shown->omitted);
    if (ending->callee) {
        bool is_plain = !(last->flags & INSTRUCTION_CONDITIONAL);
        add_line(maker, shown, is_plain ? last->flow : key,
                 (code_reference){.address = ending->callee, .use = USE_CALL});
    } else if (last->flags & INSTRUCTION_INDIRECT || last->flow > FLOW_CALL) {
        add_plain(maker, shown);
        for (uint32_t i = 0; i < ending->arm_count; i++)
            add_line(maker, shown, 1, (code_reference){.address = edges[ending->first_next + i], .use = USE_BRANCH});
    } else if (!skips_padding(&maker->graph, last)) {
        bool is_taken = last->flow == FLOW_JUMP && ending->next_count;
        add_line(maker, shown, key,
                 is_taken ? (code_reference){.address = edges[ending->first_next], .use = USE_BRANCH}
                          : (code_reference){0});
    }
}

/* Where a linker removes a function's last call, it seems to run on into its literals. */
static bool is_literal(const line_maker *maker, uint64_t address) {
    const address_list *literals = &maker->found.literals;
    size_t place = array_lower_bound(literals, address);
    return maker->graph.abi.has_literal_pools && place < literals->count && literals->items[place] == address;
}

static void add_block(line_maker *maker, const flow_block *current) {
    const flow_graph *graph = &maker->graph;
    decoder *lifter = tracer_decoder(maker->tracing);
    for (const instruction *each = &graph->instructions.items[current->first]; each <= flow_last(graph, current);
         each++) {
        assembly_line lines[MAX_PARTS];
        printed_part parts[MAX_PARTS];
        size_t transfer, count = decoder_list(lifter, lines, MAX_PARTS, &transfer, each, 0);
        share_effects(parts, lifter, each, lines, count);
        for (size_t i = 0; i < count; i++) {
            if (parts[i].is_padding || is_literal(maker, lines[i].address)) continue;
            parts[i].block = (uint32_t)(current - graph->blocks.items);
            if (i == transfer && each->flow != FLOW_NEXT)
                add_transfer(maker, &parts[i], current);
            else
                add_plain(maker, &parts[i]);
        }
    }
}

bool lines_make(line_maker *maker, size_t function) {
    flow_graph *graph = &maker->graph;
    maker->lines.count = maker->block_lines.count = maker->keyed_count = 0;
    if (!flow_build(graph, maker->tracing, &maker->analysed->loaded, recovered_at(maker->analysed, function)) ||
        !addresses_find(&maker->found, graph))
        return false;
    array_each (current, &graph->blocks) {
        size_t first = maker->lines.count;
        array_push(&maker->block_lines, maker->keyed_count);
        add_block(maker, current);
        bool follows_call = current > graph->blocks.items && current->previous_count == 1 && current[-1].calls;
        if (first < maker->lines.count) maker->lines.items[first].starts_block = !follows_call;
    }
    if (maker->lines.failed || maker->block_lines.failed || (maker->texts && maker->texts->failed)) return false;
    array_each (line, &maker->lines)
        if (line->reference.use == USE_BRANCH)
            line->reference.address = maker->block_lines.items[line->reference.address];
    return true;
}

uint64_t lines_shape(const line_maker *maker) {
    uint64_t shape = 0;
    array_each (line, &maker->lines)
        if (line->key)
            shape = hash_pair(shape, line->key + (line->reference.use == USE_BRANCH ? line->reference.address : 0));
    return shape;
}
