/* A function's disassembly, with what each instruction refers to. */
#include <stdio.h>
#include <string.h>

#include "binary/describe/describer.h"

/* The longest instruction is an IT block, and no part of it is shorter than a byte. */
enum { MAX_LINES = 18 };

typedef struct {
    describer writer;
    decoder *lifter;
    const recovered_function *function;
    uint64_t member_address;
    trace traced;
    map events; /* the index of the event that holds an address or a literal, by event_key */
    ARRAY(listing_line) lines;
} lister;

static const char *quote(lister *list, const char *string) {
    size_t size = strlen(string) + sizeof "\"\"";
    char *quoted = arena_new(list->writer.memory, size, 1);
    if (quoted) snprintf(quoted, size, "\"%s\"", string);
    return quoted;
}

/* An instruction may both make an address and call. */
static uint64_t event_key(int32_t position, bool is_call) {
    return (uint64_t)(uint32_t)position << 1 | is_call;
}

static void annotate(lister *list, listing_line *line, const instruction *each, bool is_call) {
    uint32_t index =
        map_get(&list->events, event_key((int32_t)(each->address - list->function->request.entry), is_call));
    if (index == MAP_ABSENT) return;
    const event *happened = &list->traced.events[index];
    line->token = happened->flags & (EVENT_HAS_ADDRESS | EVENT_AT_ADDRESS) ? "<addr>" : "<byte>";
    if (!(happened->flags & EVENT_HAS_ADDRESS)) return;
    reference target = reference_resolve(&list->writer, happened->number);
    line->note = target.name;
    if (target.kind == REFERS_TO_FUNCTION) line->note = list->writer.analysed->functions[target.function].name;
    line->callee = target.kind == REFERS_TO_FUNCTION ? target.function + 1 : 0;
    if (target.kind != REFERS_TO_STRING) return;
    line->note = quote(list, target.name);
    line->token = "<str>";
}

static void list_instruction(lister *list, const instruction *each, const effect *effects, bool starts_block) {
    const program *analysed = list->writer.analysed;
    bool is_direct = (each->flow == FLOW_JUMP || each->flow == FLOW_CALL) && !(each->flags & INSTRUCTION_INDIRECT);
    /* A branch within a member shows its target as the lines show their addresses. */
    const image_member *member =
        image_member_at(&analysed->loaded, each->address & ~(uint64_t)analysed->storage->abi.mode_mask);
    bool stays = is_direct && member && each->target - member->address < member->size;
    assembly_line parts[MAX_LINES];
    size_t first = list->lines.count, transfer;
    size_t count = decoder_list(list->lifter, parts, MAX_LINES, &transfer, each, stays ? member->address : 0);
    for (size_t i = 0; i < count; i++) {
        const char *printed = parts[i].text;
        array_push(&list->lines, (listing_line){.address = parts[i].address - list->member_address,
                                                .starts_block = starts_block && !i,
                                                .text = arena_text(list->writer.memory, printed, strlen(printed)),
                                                .token = parts[i].is_raw ? "<byte>" : NULL});
    }
    if (!count || list->lines.failed) return;
    listing_line *line = &list->lines.items[first + transfer];
    for (size_t i = 0; i < each->effect_count; i++) is_direct |= effects[each->first_effect + i].flags & EFFECT_ADDRESS;
    if (is_direct) line->token = "<addr>";
    annotate(list, &list->lines.items[list->lines.count - 1], each, false);
    annotate(list, line, each, true);
}

static bool is_notable(const event *happened) {
    return happened->flags & (EVENT_HAS_ADDRESS | EVENT_AT_ADDRESS) ||
           (happened->kind == OP_MOVE && happened->right == ORIGIN_FLOAT);
}

ebm_status program_list(listing_line **lines, size_t *count, const program *analysed, size_t function, arena *memory,
                        ebm_error *error) {
    tracer *tracing;
    TRY(program_tracer_new(&tracing, analysed, error));
    lister list = {.writer = {.analysed = analysed, .memory = memory},
                   .lifter = tracer_decoder(tracing),
                   .function = recovered_at(analysed, function)};
    list.member_address = list.function->address - analysed->functions[function].address;
    bool traced = tracer_run(tracing, &list.traced, &list.function->request);
    for (size_t i = 0; i < list.traced.event_count; i++)
        if (is_notable(&list.traced.events[i]))
            map_put(&list.events, event_key(list.traced.events[i].position, list.traced.events[i].kind == EVENT_CALL),
                    (uint32_t)i);
    for (uint32_t number = 0; number < tracer_block_count(tracing); number++) {
        traced_block each = tracer_block(tracing, number);
        for (uint32_t i = 0; i < each.count; i++)
            list_instruction(&list, &each.instructions[i], each.effects, each.is_label && !i);
    }
    *lines = arena_copy(memory, list.lines.items, list.lines.count, sizeof **lines);
    *count = list.lines.count;
    bool failed = !traced || list.lines.failed || list.events.failed || memory->failed;
    array_free(&list.lines);
    map_free(&list.events);
    trace_free(&list.traced);
    describer_free(&list.writer);
    tracer_free(tracing);
    return failed ? fail_memory(error) : EBM_OK;
}
