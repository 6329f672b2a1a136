/* Takes out what changes with any edit or any new build, and says nothing of a fix: line numbers, versions, dates, the
 * folder of the sources, and the places of a structure's fields. */
#include <ctype.h>

#include "jobs/scan/scanner.h"
#include "jobs/scan/terms.h"

/* So many different numbers do not move by the same amount because each was corrected. */
enum { FEWEST_SHIFTED = 3 };

static bool is_source_name(const char *string) {
    static const char *const endings[] = {".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".m", ".rs", ".go", ".y", ".xs"};
    const char *ending = strrchr(string, '.');
    for (size_t i = 0; ending && ending > string && !strpbrk(string, " %*") && i < COUNT_OF(endings); i++)
        if (strcmp(ending, endings[i]) == 0) return true;
    return false;
}

/* Where a word such as `1.2`, `12:00` or `2024-01` starts, or the end. All of __DATE__ counts too. */
static const char *first_unsteady_word(const char *string) {
    size_t length = strlen(string);
    if (length == strlen("Jan  1 1970") && string[3] == ' ' && strspn(string + 3, " 0123456789") == length - 3)
        return string;
    const char *word = string;
    for (const char *at = string; *at; at++) {
        if (isspace((unsigned char)*at)) word = at + 1;
        if (isdigit((unsigned char)*at) && at[1] && strchr(".:-", at[1]) && isdigit((unsigned char)at[2]) &&
            *word != '%')
            return word;
    }
    return string + length;
}

steady_string string_steady(const char *string) {
    bool names_source = is_source_name(string);
    const char *start = string, *end = names_source ? string + strlen(string) : first_unsteady_word(string);
    for (const char *at = string; names_source && *at; at++)
        if (*at == '/' || *at == '\\') start = at + 1;
    return (steady_string){(uint32_t)hash_bytes(start, (size_t)(end - start), 0) | 1, start > string || *end,
                           names_source};
}

/* ---- Pairs the sites of two regions that differ in their values alone. ---- */

typedef struct {
    uint64_t shape, values;
    site *of;
} shaped_site;
typedef ARRAY(shaped_site) shaped_sites;

static int compare_shaped(const void *a, const void *b) {
    const shaped_site *first = a, *second = b;
    if (first->shape != second->shape) return ORDER(first->shape, second->shape);
    return first->values != second->values ? ORDER(first->values, second->values) : ORDER(first->of, second->of);
}

static void list_shaped(shaped_sites *out, const region *from) {
    array_each (each, &from->sites) {
        shaped_site made = {each->kind, 0, each};
        for (const feature *part = each->features; part < each->features + each->feature_count; part++) {
            if (part->weight >= HEAVY_FEATURE) made.shape = hash_pair(made.shape, part->key);
            if (part->weight >= HEAVY_FEATURE) made.values += (uint32_t)part->value;
        }
        array_push(out, made);
    }
    array_sort(out, compare_shaped);
}

typedef void value_visitor(void *user, const site *within, feature *first, const feature *second);

/* Lines and fields keep their order, so sites of one shape go together in order if there are as many of each. */
static bool pair_values(const region *first, const region *second, value_visitor *visit, void *user) {
    shaped_sites left = {0}, right = {0};
    list_shaped(&left, first);
    list_shaped(&right, second);
    for (size_t start = 0, end = 0; start < left.count; start = end) {
        uint64_t shape = left.items[start].shape;
        size_t other = array_lower_bound(&right, shape), other_end = other;
        while (end < left.count && left.items[end].shape == shape) end++;
        while (other_end < right.count && right.items[other_end].shape == shape) other_end++;
        for (size_t i = 0; end - start == other_end - other && i < end - start; i++) {
            site *a = left.items[start + i].of, *b = right.items[other + i].of;
            for (unsigned j = 0, k = 0; j < a->feature_count && k < b->feature_count;) {
                uint32_t own = a->features[j].key, theirs = b->features[k].key;
                if (own == theirs && a->features[j].value) visit(user, a, &a->features[j], &b->features[k]);
                j += own <= theirs;
                k += theirs <= own;
            }
        }
    }
    array_free(&left);
    array_free(&right);
    return !left.failed && !right.failed;
}

/* ---- What moved between the two builds. ---- */

/* Where a number goes: to a callee, or into a field. */
static uint64_t destination_of(const site *of) {
    uint64_t key = of->kind;
    for (const feature *each = of->features; each < of->features + of->feature_count; each++)
        if (each->fact == (of->kind == SITE_CALL ? FACT_CALLEE : FACT_FIELD) && each->weight > 1)
            key = hash_pair(key, each->key);
    return key;
}

static uint64_t shift_key(uint64_t destination, const feature *before, const feature *after) {
    return hash_pair(destination, (uint32_t)(after->value - before->value));
}

static bool has_shifted(const map *shifts, uint64_t key) {
    return map_get(shifts, key) != MAP_ABSENT && map_get(shifts, key) >= FEWEST_SHIFTED;
}

/* `shifts` counts the values that moved by each amount, and has the destinations of lines too. */
static void note_shift(void *shifts, const site *within, feature *before, const feature *after) {
    bool is_number = before->fact == FACT_NUMBER;
    if (before->value == after->value || (is_number && within->kind != SITE_CALL && within->kind != SITE_STORE)) return;
    uint64_t destination = is_number ? destination_of(within) : 0, key = shift_key(destination, before, after);
    if (map_get(shifts, hash_pair(key, (uint32_t)before->value)) != MAP_ABSENT) return;
    map_put(shifts, hash_pair(key, (uint32_t)before->value), 0);
    map_put(shifts, key, map_get(shifts, key) == MAP_ABSENT ? 1 : map_get(shifts, key) + 1);
    if (is_number && has_shifted(shifts, key)) map_put(shifts, destination, FEWEST_SHIFTED);
}

bool noise_learn(ebm_fix *fix, region *regions) {
    return pair_values(&regions[OLD], &regions[NEW], note_shift, &fix->shifts) && !fix->shifts.failed;
}

/* A line goes where lines were seen to move, to a call with the name of a file, or into memory if such a name does. */
static void drop_lines(region *from, const map *shifts) {
    bool stores_source = false;
    array_each (each, &from->sites) stores_source |= each->kind == SITE_STORE && each->names_source;
    array_each (each, &from->sites) {
        if (each->kind != SITE_CALL && each->kind != SITE_STORE) continue;
        if (!(each->kind == SITE_CALL ? each->names_source : stores_source) &&
            !has_shifted(shifts, destination_of(each)))
            continue;
        uint8_t kept = 0;
        for (const feature *part = each->features; part < each->features + each->feature_count; part++)
            if (part->fact != FACT_NUMBER || !part->value) each->features[kept++] = *part;
        from->has_noise |= kept < each->feature_count;
        each->feature_count = kept;
    }
}

typedef struct {
    const map *shifts;
    region *old;
} field_mover;

static void move_field(void *user, const site *within, feature *before, const feature *after) {
    const field_mover *mover = user;
    (void)within;
    if (before->fact == FACT_NUMBER || !has_shifted(mover->shifts, shift_key(0, before, after))) return;
    before->value = after->value;
    mover->old->has_noise = true;
}

/* ---- Where the target has the builds' fields. ---- */

typedef struct {
    unsigned pointer_sizes[2]; /* the builds', and the target's */
    map votes;                 /* by pair of offsets */
    map choices;               /* by offset in the builds: the target's with most votes */
    map chosen;                /* the target's offsets that are a choice */
} layout_poll;

static uint32_t votes_for(const layout_poll *poll, uint32_t own, uint32_t theirs) {
    return map_get(&poll->votes, pair_key(own, theirs)) + 1; /* MAP_ABSENT + 1 is 0 */
}

static void vote(void *user, const site *within, feature *own, const feature *theirs) {
    layout_poll *poll = user;
    uint32_t from = (uint32_t)own->value, to = (uint32_t)theirs->value;
    uint32_t wide = poll->pointer_sizes[0] > poll->pointer_sizes[1] ? from : to, narrow = from ^ to ^ wide;
    (void)within;
    /* With pointers of half the size, a field lies between half as far in, less padding, and as far. */
    bool may_be = poll->pointer_sizes[0] == poll->pointer_sizes[1] || (narrow <= wide && narrow + 4 >= wide / 2);
    if (own->fact == FACT_NUMBER || !may_be) return;
    map_put(&poll->votes, pair_key(from, to), votes_for(poll, from, to));
    if (votes_for(poll, from, to) > votes_for(poll, from, map_get(&poll->choices, from)))
        map_put(&poll->choices, from, to);
}

/* With pointers of one size, a field has moved only if it was seen so twice, and never in its place. With another size,
 * all the fields that have no vote count as one. */
static int32_t offset_in_target(const layout_poll *poll, uint32_t own) {
    enum { ANY_OTHER_FIELD = -1 };
    uint32_t choice = map_get(&poll->choices, own);
    if (poll->pointer_sizes[0] != poll->pointer_sizes[1])
        return choice == MAP_ABSENT ? ANY_OTHER_FIELD : (int32_t)choice;
    return (int32_t)(votes_for(poll, own, choice) > 1 && !votes_for(poll, own, own) ? choice : own);
}

static bool take_targets_layout(region *regions) {
    layout_poll poll = {.pointer_sizes = {regions[NEW].cache->analysed->loaded.cpu.pointer_size,
                                          regions[TARGET].cache->analysed->loaded.cpu.pointer_size}};
    bool has_room = pair_values(&regions[OLD], &regions[TARGET], vote, &poll) &&
                    pair_values(&regions[NEW], &regions[TARGET], vote, &poll);
    for (unsigned i = 0; i < PROGRAM_COUNT; i++) {
        array_each (each, &regions[i].sites) {
            for (feature *part = each->features; part < each->features + each->feature_count; part++) {
                if (!part->value || part->fact == FACT_NUMBER) continue;
                if (i != TARGET) {
                    part->value = offset_in_target(&poll, (uint32_t)part->value);
                    map_put(&poll.chosen, (uint32_t)part->value, 0);
                } else if (poll.pointer_sizes[0] != poll.pointer_sizes[1] &&
                           map_get(&poll.chosen, (uint32_t)part->value) == MAP_ABSENT) {
                    part->value = offset_in_target(&poll, 0);
                }
            }
        }
    }
    has_room &= !poll.votes.failed && !poll.choices.failed && !poll.chosen.failed;
    map_free(&poll.votes);
    map_free(&poll.choices);
    map_free(&poll.chosen);
    return has_room;
}

bool noise_remove(region *regions, unsigned count, const ebm_fix *fix) {
    for (unsigned i = 0; i < count; i++) drop_lines(&regions[i], &fix->shifts);
    return pair_values(&regions[OLD], &regions[NEW], move_field, &(field_mover){&fix->shifts, &regions[OLD]}) &&
           (count == SIDES || take_targets_layout(regions));
}
