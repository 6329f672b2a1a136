/* Finds where Rust's and Go's strings end.
 *
 * A length comes from beside the address, in code or in data. Failing that, a string ends where the next constant that
 * anything refers to starts. Such programs hold C too, whose strings are left alone. */
#include "binary/describe/describer.h"

/* A longer string is taken for chance. */
enum { MAX_LENGTH = UINT16_MAX, MAX_LINE = 1 << 20, MAX_COLUMN = 1 << 12 };

/* The constant bytes at an address, or NULL. */
static const uint8_t *constant_at(const image *loaded, uint64_t address, size_t *available) {
    const image_segment *segment = image_segment_at(loaded, address);
    if (!segment || !segment->bytes || segment->flags & (SEGMENT_POINTERS | SEGMENT_METADATA)) return NULL;
    if (!(segment->flags & SEGMENT_CONSTANT) || segment_is_only_code(segment)) return NULL;
    *available = segment->size - (address - segment->address);
    return segment->bytes + (address - segment->address);
}

static bool is_text(const uint8_t *bytes, size_t available, uint64_t length) {
    if (length > available || length > MAX_LENGTH) return false;
    return text_span_length(bytes, length) >= MIN(length, MAX_STRING_BYTES);
}

static void add_slice(string_slices *out, const uint8_t *bytes, size_t length) {
    if (!length || out->count == MAX_LISTED_SLICES) return;
    out->items[out->count].bytes = bytes;
    out->items[out->count++].length = text_span_length(bytes, length);
}

/* {pointer, length} in data. */
typedef struct {
    uint64_t address, length;
    const uint8_t *bytes;
} slice_pair;

static bool read_pair(slice_pair *out, const image *loaded, uint64_t place) {
    unsigned word = loaded->cpu.pointer_size;
    out->bytes = NULL;
    if (place % word || !image_read(loaded, place + word, word, &out->length) || out->length > MAX_LENGTH ||
        !image_read(loaded, place, word, &out->address))
        return false;
    /* Rust's empty string may point anywhere, or be the number 1. */
    if (!out->length && out->address == 1) return true;
    if ((loaded->position_independent || loaded->members.count) && !image_has_pointer_at(loaded, place)) return false;
    size_t available = 0;
    out->bytes = constant_at(loaded, out->address, &available);
    return !out->length || (out->bytes && is_text(out->bytes, available, out->length));
}

/* core::panic::Location: the file's name, then a line and a column of 32 bits. */
static bool is_location(const image *loaded, uint64_t place, const slice_pair *file) {
    uint64_t line, column, after = place + 2 * (uint64_t)loaded->cpu.pointer_size;
    return file->length > 3 && memcmp(file->bytes + file->length - 3, ".rs", 3) == 0 &&
           image_read(loaded, after, 4, &line) && image_read(loaded, after + 4, 4, &column) && line && column &&
           line < MAX_LINE && column < MAX_COLUMN;
}

typedef struct {
    const image *loaded;
    slice_index *index;
} slice_survey;

static void look_for_location(void *context, const image_segment *segment, uint64_t place) {
    (void)segment;
    const slice_survey *survey = context;
    slice_pair file;
    if (!survey->index->are_used && read_pair(&file, survey->loaded, place))
        survey->index->are_used = is_location(survey->loaded, place, &file);
}

static bool is_rust_symbol(const char *name) {
    enum { HASH_ENDING = sizeof "17h0123456789abcdefE" - 1 };
    if (!name || name[0] != '_') return false;
    if (name[1] == 'R') return (name[2] == 'N' || name[2] == 'I') && strstr(name, "Cs");
    size_t length = strlen(name);
    return name[1] == 'Z' && length > HASH_ENDING && strncmp(name + length - HASH_ENDING, "17h", 3) == 0 &&
           strspn(name + length - HASH_ENDING + 3, "0123456789abcdef") == 16;
}

/* Any linked Rust program can panic. An object may not, but it keeps its symbols. */
static void find_language(slice_survey *survey) {
    const image *loaded = survey->loaded;
    bool *are_used = &survey->index->are_used;
    *are_used = loaded->convention == CONVENTION_GO;
    for (size_t i = 0; loaded->members.count && i < loaded->starts.count && !*are_used; i++)
        *are_used = is_rust_symbol(loaded->starts.items[i].name);
    if (!*are_used) each_pointer_place(loaded, look_for_location, survey);
}

static void add_start(slice_index *index, const image *loaded, uint64_t address) {
    size_t available;
    if (constant_at(loaded, address, &available) && map_get(&index->starts, address) == MAP_ABSENT)
        map_put(&index->starts, address, 0);
}

static void add_pointer(void *context, const image_segment *segment, uint64_t place) {
    (void)segment;
    const image *loaded = ((slice_survey *)context)->loaded;
    slice_index *index = ((slice_survey *)context)->index;
    uint64_t address;
    if (image_read(loaded, place, loaded->cpu.pointer_size, &address)) add_start(index, loaded, address);
}

static bool is_start(const slice_index *index, uint64_t address) {
    return map_get(&index->starts, address) != MAP_ABSENT;
}

static bool follows_zero(const image *loaded, uint64_t address) {
    uint64_t before = 0;
    if (image_segment_at(loaded, address)->address != address) image_read(loaded, address - 1, 1, &before);
    return !before;
}

/* A C table may pair a string with any number, as in {"SIGINT", 2}. */
static bool cuts_c_string(const slice_index *index, const image *loaded, const slice_pair *pair) {
    if (!pair->length || is_start(index, pair->address + pair->length) || !follows_zero(loaded, pair->address))
        return false;
    size_t available = 0;
    const uint8_t *bytes = constant_at(loaded, pair->address, &available);
    size_t run = text_span_length(bytes, available);
    return run > pair->length && run < available && !bytes[run];
}

static void add_pair(void *context, const image_segment *segment, uint64_t place) {
    (void)segment;
    const slice_survey *survey = context;
    slice_pair pair;
    if (read_pair(&pair, survey->loaded, place) && pair.length && !cuts_c_string(survey->index, survey->loaded, &pair))
        map_put(&survey->index->starts, pair.address, (uint32_t)pair.length);
}

/* The length that a number beside a string's address gives, if the string can be seen to end there; else 0. Since
 * 1.93, Rust passes a format with no arguments as twice its length, plus one. */
static size_t confirmed_length(const slice_index *index, uint64_t address, const uint8_t *bytes, size_t available,
                               size_t number) {
    for (size_t length = number % 2 ? number / 2 : number;; length = number) {
        if (length && is_text(bytes, available, length) &&
            (length == available || is_start(index, address + length) || !text_span_length(bytes + length, 1)))
            return length;
        if (length == number) return 0;
    }
}

unsigned slices_beside(const program *analysed, const trace *traced, const event *happened) {
    enum { REACH = 3 };
    const event *first = traced->events, *end = first + traced->event_count;
    if (happened->kind != OP_STORE) return happened->beside;
    uint64_t place = happened->place + analysed->loaded.cpu.pointer_size;
    unsigned wanted = (happened->flags & (EVENT_AT_OFFSET | EVENT_AT_ADDRESS)) | EVENT_HAS_NUMBER;
    for (const event *other = happened - MIN(happened - first, REACH); other < end && other - happened <= REACH;
         other++)
        if (other->kind == OP_STORE && other->flags == wanted && other->place == place &&
            other->left == happened->left && other->number < MAX_LENGTH)
            return (unsigned)other->number + 1;
    return 0;
}

static void add_lengths(slice_index *index, const program *analysed, const trace *traced) {
    for (const event *happened = traced->events; happened < traced->events + traced->event_count; happened++) {
        unsigned beside = happened->flags & EVENT_HAS_ADDRESS ? slices_beside(analysed, traced, happened) : 0;
        size_t available;
        const uint8_t *bytes = beside ? constant_at(&analysed->loaded, happened->number, &available) : NULL;
        size_t length = bytes ? confirmed_length(index, happened->number, bytes, available, beside - 1) : 0;
        if (length && !map_get(&index->starts, happened->number))
            map_put(&index->starts, happened->number, (uint32_t)length);
    }
}

bool slices_are_used(const image *loaded) {
    slice_index index = {0};
    find_language(&(slice_survey){loaded, &index});
    return index.are_used;
}

void slices_index(slice_index *out, const program *analysed) {
    const image *loaded = &analysed->loaded;
    *out = (slice_index){0};
    slice_survey survey = {loaded, out};
    find_language(&survey);
    if (!out->are_used) return;
    each_pointer_place(loaded, add_pointer, &survey);
    array_each (function, &analysed->storage->recovered.functions)
        for (size_t i = 0; i < function->traced.event_count; i++) {
            const event *happened = &function->traced.events[i];
            if (happened->flags & EVENT_HAS_ADDRESS && happened->kind != OP_TEST && happened->kind != EVENT_CALL)
                add_start(out, loaded, happened->number);
        }
    each_pointer_place(loaded, add_pair, &survey);
    array_each (function, &analysed->storage->recovered.functions) add_lengths(out, analysed, &function->traced);
}

/* A table of strings, such as the pieces of a format before Rust 1.93. `count` is 0 if it is not known. */
static bool read_table(string_slices *out, const program *analysed, uint64_t place, size_t count) {
    const image *loaded = &analysed->loaded;
    slice_pair pair;
    for (size_t i = 0; i < (count ? MIN(count, MAX_LISTED_SLICES) : MAX_LISTED_SLICES); i++) {
        uint64_t entry = place + 2 * i * loaded->cpu.pointer_size;
        if (i && is_start(&analysed->storage->slices, entry)) break;
        if (!read_pair(&pair, loaded, entry) || cuts_c_string(&analysed->storage->slices, loaded, &pair)) break;
        bool is_file = is_location(loaded, entry, &pair);
        if (is_file && i) break;
        if (!pair.address) break;
        add_slice(out, pair.bytes, pair.length);
        out->is_location = is_file;
        if (is_file) break;
    }
    return out->count > 0;
}

/* Since 1.93, a format is bytes: pieces that each follow their length, placeholders, and a zero. See core::fmt. */
static bool read_template(string_slices *out, const uint8_t *bytes, size_t available) {
    enum { LONG_PIECE = 0x80, PLACEHOLDER = 0xc0, HAS_FLAGS = 1, HAS_NUMBERS = 0xe };
    bool has_placeholder = false, follows_piece = false;
    reader from = {.bytes = bytes, .size = MIN(available, MAX_STRING_BYTES)};
    for (unsigned code; (code = (unsigned)read_integer(&from, 1));) {
        if (code >= PLACEHOLDER) {
            read_bytes(&from, (code & HAS_FLAGS ? 4 : 0) + 2 * (size_t)__builtin_popcount(code & HAS_NUMBERS));
            has_placeholder = true;
            follows_piece = false;
            continue;
        }
        if (code > LONG_PIECE || follows_piece) return false;
        size_t length = code == LONG_PIECE ? read_u16(&from) : code;
        const uint8_t *piece = read_bytes(&from, length);
        if (!piece || !is_text(piece, length, length)) return false;
        add_slice(out, piece, length);
        follows_piece = true;
    }
    return has_placeholder && !from.failed && out->count;
}

/* Whether the text at an address runs to a terminator with no counted string in it or just before it. */
static bool is_c_string(const program *analysed, uint64_t address, const uint8_t *bytes, size_t available, size_t run) {
    if (run < MAX_STRING_BYTES && (run == available || bytes[run])) return false;
    for (size_t offset = 0; offset < run; offset++) {
        uint32_t length = map_get(&analysed->storage->slices.starts, address + offset);
        if (length && length != MAP_ABSENT && offset + length != run) return false;
    }
    /* Linkers let a C string share the end of another, so other starts within it mean little if it follows a zero. */
    return follows_zero(&analysed->loaded, address);
}

static bool read_counted(string_slices *out, const program *analysed, uint64_t address, unsigned beside) {
    const slice_index *index = &analysed->storage->slices;
    size_t available;
    const uint8_t *bytes = constant_at(&analysed->loaded, address, &available);
    if (!bytes || image_has_pointer_at(&analysed->loaded, address)) return false;
    if (read_template(out, bytes, available)) return true;
    out->count = 0;
    size_t length = beside ? confirmed_length(index, address, bytes, available, beside - 1) : 0;
    uint32_t known = map_get(&index->starts, address);
    if (!length && known != MAP_ABSENT) length = known;
    if (!length) {
        size_t run = text_span_length(bytes, available);
        if (!run || is_c_string(analysed, address, bytes, available, run)) return false;
        for (length = 1; length < run && !is_start(index, address + length);) length++;
        /* The constant after it may be one that the code copies, and never takes the address of. */
        if (beside > 1 && beside - 1 < length)
            length = beside - 1;
        else if (length == run && run < available && !is_start(index, address + run) && run < SHORTEST_DOUBTFUL_STRING)
            return false;
    }
    add_slice(out, bytes, length);
    /* Wide text starts with what looks like a string of one letter. */
    return out->count && (length > 1 || available == 1 || bytes[1] || beside == 2);
}

bool slices_read(string_slices *out, const program *analysed, uint64_t address, unsigned beside) {
    if (!analysed->storage->slices.are_used) return false;
    out->count = 0;
    out->is_location = false;
    return read_table(out, analysed, address, beside ? beside - 1 : 0) || read_counted(out, analysed, address, beside);
}

bool slices_read_pointed(string_slices *out, const program *analysed, uint64_t place, uint64_t address) {
    if (!analysed->storage->slices.are_used) return false;
    out->count = 0;
    out->is_location = false;
    return read_table(out, analysed, place, 1) || read_counted(out, analysed, address, 0);
}

bool slices_write(text *out, const string_slices *list, size_t index) {
    size_t length = list->items[index].length;
    if (!array_reserve(out, length + 1)) return false;
    memcpy(out->items, list->items[index].bytes, length);
    out->items[length] = 0;
    out->count = length;
    if (list->is_location) source_path_trim(out);
    return true;
}
