/* Finds the version that a program states for a library.
 *
 * A program is full of other numbers, and an index holds only hashes of strings and constants. But the indexed version
 * is known. If a matched function has a string or a constant that becomes the indexed function's when that version is
 * put in it, then that is where the library keeps its version. A number after the library's name is weaker evidence. */
#include <ctype.h>
#include <stdio.h>

#include "jobs/identify/identify.h"

/* What each kind of statement weighs. The version with the most weight is the stated one. */
enum { BY_BANNER = 1, BY_SHAPE = 2, BY_PACKED_NUMBER = 4, BY_TEMPLATE = 8 };
/* Functions this short look alike, so one counts only if a function beside it is matched as near. */
enum { SHORT_WORDS = 12, BESIDE = 3 };
enum { LONGEST_STATEMENT = 1024, MAX_STATEMENTS = 64, PACKED_DIGITS = 5, MAX_PACKED_DIGITS = 8 };

typedef struct {
    char version[VERSION_ROOM];
    const char *words; /* of the weightiest statement */
    unsigned weight, heaviest;
} stated_version;

typedef struct {
    const version_match *held;
    const matched_build *pairs;
    span indexed; /* the number in the library's label */
    stated_version found[MAX_STATEMENTS];
    size_t count;
    arena *memory;
} statement_search;

static bool is_packed_text(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits >= PACKED_DIGITS && digits <= MAX_PACKED_DIGITS && !text[digits];
}

bool may_state_version(const char *text) {
    if (is_packed_text(text)) return true;
    return strchr(text, '.') && strlen(text) <= LONGEST_STATEMENT && version_number_in(text, text).length;
}

static void note(statement_search *search, span number, const char *words, unsigned weight) {
    stated_version made = {0}, *each = search->found, *end = search->found + search->count;
    memcpy(made.version, number.start, number.length);
    while (each < end && !version_is_stated(each->version, made.version)) each++;
    if (each == search->found + MAX_STATEMENTS) return;
    if (each == end) search->count++;
    each->weight += weight;
    if (weight <= each->heaviest) return;
    memcpy(each->version, made.version, sizeof made.version);
    each->words = arena_string(search->memory, words);
    each->heaviest = weight;
}

/* A string that a table points to has the string's hash, under another kind. */
static bool uses_string(const function_profile *profile, const char *text) {
    anchor key = anchor_of_string(text);
    return has_anchor(profile, key) || has_anchor(profile, key - ANCHOR_STRING + ANCHOR_DATA);
}

static bool uses_replaced(const function_profile *profile, const char *text, span number, span replacement) {
    char made[LONGEST_STATEMENT + VERSION_ROOM];
    snprintf(made, sizeof made, "%.*s%.*s%s", (int)(number.start - text), text, (int)replacement.length,
             replacement.start, number.start + number.length);
    return uses_string(profile, made);
}

static bool is_indexed(const statement_search *search, span number) {
    return number.length == search->indexed.length && memcmp(number.start, search->indexed.start, number.length) == 0;
}

static size_t count_dots(span number) {
    size_t dots = 0;
    for (size_t i = 0; i < number.length; i++) dots += number.start[i] == '.';
    return dots;
}

/* Words that the indexed build has too, with another number than its own, are the same in every version. */
static bool is_constant_text(const statement_search *search, const char *text, span number) {
    return search->indexed.length && !is_indexed(search, number) &&
           set_has(&search->held->marks.set, anchor_of_string(text));
}

/* As in "10.42 2022-12-11" and "1.0.8, 13-Jul-2019". */
static bool is_dated(const char *text, span number) {
    const char *date = number.start + number.length, *day = date + strspn(date, ", ");
    return number.start == text && day > date && isdigit((unsigned char)*day) && strchr(day, '-');
}

static void read_string_of(statement_search *search, const char *text, const function_profile *theirs, bool is_named) {
    span indexed = search->indexed;
    for (span number = {text, 0}; (number = version_number_in(text, number.start + number.length)).length;) {
        bool is_bare = number.length == strlen(text);
        /* A label may have no number, or only the start of one. */
        bool extends_label =
            !indexed.length || (number.length > indexed.length && number.start[indexed.length] == '.' &&
                                memcmp(number.start, indexed.start, indexed.length) == 0);
        /* "1.0" may be the version of anything. */
        if (is_bare && !is_named && count_dots(number) < 2) continue;
        if (is_bare && is_named && extends_label && theirs->length < SHORT_WORDS)
            note(search, number, text, BY_SHAPE);
        else if (uses_string(theirs, text) && !is_indexed(search, number))
            continue;
        else if (indexed.length && uses_replaced(theirs, text, number, indexed))
            note(search, number, text, BY_TEMPLATE);
        else if (is_dated(text, number) && !is_constant_text(search, text, number))
            note(search, number, text, BY_SHAPE);
    }
}

static void read_packed_text(statement_search *search, const char *text, const function_profile *theirs) {
    for (unsigned packing = 0; packing < PACKING_COUNT; packing++) {
        char indexed[VERSION_ROOM], version[VERSION_ROOM];
        snprintf(indexed, sizeof indexed, "%ju", (uintmax_t)version_pack(search->indexed, packing));
        if (is_packed_text(indexed) && uses_string(theirs, indexed) &&
            (strcmp(text, indexed) == 0 || !uses_string(theirs, text)) &&
            version_unpack(version, strtoull(text, NULL, 10), packing, search->indexed))
            note(search, span_of(version), text, BY_PACKED_NUMBER);
    }
}

/* Only a function that returns its number will do: the compiler folds one that is compared into other constants. */
static void read_constants(statement_search *search, const program_function *ours, const function_profile *theirs) {
    if (ours->constant_count != 1 || theirs->length >= SHORT_WORDS) return;
    for (unsigned packing = 0; packing < PACKING_COUNT; packing++) {
        char version[VERSION_ROOM], words[VERSION_ROOM];
        uint64_t indexed = version_pack(search->indexed, packing);
        snprintf(words, sizeof words, "%ju", (uintmax_t)ours->constants[0]);
        if (indexed && profile_has_constant(theirs, indexed) &&
            version_unpack(version, ours->constants[0], packing, search->indexed))
            note(search, span_of(version), words, BY_PACKED_NUMBER);
    }
}

static void read_function(statement_search *search, uint32_t function, const function_profile *theirs, bool is_named) {
    const identify_target *sought = search->pairs->sought;
    const program_function *ours = &sought->analysed->functions[function];
    for (size_t i = 0; i < ours->profile.anchor_count; i++) {
        anchor key = ours->profile.anchors[i];
        if (anchor_kind_of(key) != ANCHOR_STRING && anchor_kind_of(key) != ANCHOR_DATA) continue;
        key += (anchor)ANCHOR_STRING - anchor_kind_of(key);
        size_t place = array_lower_bound(&sought->numbered, key);
        if (place == sought->numbered.count || sought->numbered.items[place].key != key) continue;
        const char *text = sought->numbered.items[place].text;
        if (is_packed_text(text))
            read_packed_text(search, text, theirs);
        else
            read_string_of(search, text, theirs, is_named);
    }
    if (is_named) read_constants(search, ours, theirs);
}

/* Where a function of the same object puts a known one, if that is `step` away and matched; or MAP_ABSENT. */
static uint32_t place_by_neighbour(const matched_build *pairs, uint32_t known, int step) {
    const catalog *all = &pairs->loaded->known;
    uint32_t other = known + (uint32_t)step;
    if (other >= all->profiles.count || pairs->places[other] == MAP_ABSENT) return MAP_ABSENT;
    uint32_t place = pairs->places[other] - (uint32_t)step;
    return place < pairs->sought->functions.count ? place : MAP_ABSENT;
}

/* The function of the target that is surely a known one, or MAP_ABSENT. A short function whose one string or constant
 * has changed is often left unmatched, so one that is named for a version is also found by its name or its place. */
static uint32_t counterpart_of(const matched_build *pairs, uint32_t known, bool is_named) {
    const catalog *all = &pairs->loaded->known;
    uint32_t place = pairs->places[known];
    uint32_t namesake =
        is_named ? map_get(&pairs->sought->names, identity_of(all->symbols.items[known].name, 0)) : MAP_ABSENT;
    if (namesake != MAP_ABSENT) return namesake;
    if (all->profiles.items[known].length >= SHORT_WORDS) return place;
    for (int step = -BESIDE; place != MAP_ABSENT && step <= BESIDE; step++) {
        uint32_t expected = step ? place_by_neighbour(pairs, known, step) : MAP_ABSENT;
        if (expected != MAP_ABSENT && MAX(expected, place) - MIN(expected, place) <= BESIDE) return place;
    }
    for (int distance = 1; is_named && distance <= BESIDE; distance++) {
        for (int step = -distance; step <= distance; step += 2 * distance) {
            bool is_in_object = known + (uint32_t)step < all->profiles.count &&
                                all->profiles.items[known + (uint32_t)step].unit == all->profiles.items[known].unit;
            place = is_in_object ? place_by_neighbour(pairs, known, step) : MAP_ABSENT;
            if (place != MAP_ABSENT && pairs->counterparts[place] == MAP_ABSENT &&
                pairs->sought->functions.profiles[place].length < SHORT_WORDS)
                return place;
        }
    }
    return MAP_ABSENT;
}

/* Takes the last word off a text, with the spaces or the slash after it. */
static span take_last_word(span *text) {
    while (text->length && strchr(" ,/", text->start[text->length - 1])) text->length--;
    size_t end = text->length;
    while (text->length && text->start[text->length - 1] != ' ') text->length--;
    return (span){text->start + text->length, end - text->length};
}

/* As in "OpenSSL 1.1.1q  5 Jul 2022". A sentence about some version has words before the name or after the number. */
static bool is_banner(const statement_search *search, const char *text, span number) {
    const known_product *known = known_product_of(search->held->label);
    span before = {text, (size_t)(number.start - text)}, word = take_last_word(&before);
    if (span_is(word, "v") || span_is(word, "version")) word = take_last_word(&before);
    const char *after = number.start + number.length;
    bool is_library = span_is(word, search->held->library) || words_include(known->names, word) ||
                      words_include(known->banners, word);
    bool ends = !*after || (strchr(" ,\n", *after) && !islower((unsigned char)after[1]));
    return is_library && (strstr(after, "Copyright") || (ends && !span_trim(before).length));
}

static void read_banners(statement_search *search) {
    array_each (each, &search->pairs->sought->numbered) {
        span number = version_number_in(each->text, each->text);
        /* "Lua 5.4" is not the whole of 5.4.4, but zlib's 1.3 is. */
        bool is_whole = count_dots(number) >= MIN(count_dots(search->indexed), 2) || strstr(each->text, "Copyright");
        if (number.length && is_whole && !is_constant_text(search, each->text, number) &&
            is_banner(search, each->text, number))
            note(search, number, each->text, BY_BANNER);
    }
}

bool statement_find(version_match *held, const matched_build *pairs, arena *memory) {
    const catalog *known = &pairs->loaded->known;
    statement_search search = {held, pairs, version_number_in(held->version, held->version), .memory = memory};
    for (uint32_t i = 0; i < known->profiles.count; i++) {
        const char *name = known->symbols.items[i].name;
        bool is_named = name && strcasestr(name, "version");
        uint32_t function = pairs->loaded->is_runtime.items[i] ? MAP_ABSENT : counterpart_of(pairs, i, is_named);
        if (function != MAP_ABSENT) read_function(&search, function, &known->profiles.items[i], is_named);
    }
    read_banners(&search);
    const stated_version *best = search.found;
    bool is_tied = !search.count;
    for (const stated_version *each = search.found + 1; each < search.found + search.count; each++) {
        if (each->weight >= best->weight) is_tied = each->weight == best->weight;
        if (each->weight > best->weight) best = each;
    }
    held->stated = is_tied ? NULL : arena_string(memory, best->version);
    held->statement = is_tied ? NULL : best->words;
    return !memory->failed;
}
