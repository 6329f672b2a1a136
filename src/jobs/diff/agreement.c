/* Whether two references mean the same: the same import, paired functions, or data with the same contents.
 *
 * Nothing says how long a piece of data is. It is taken to end where the next one is seen to start. */
#include <string.h>

#include "base/reader.h"
#include "binary/format/machine.h"
#include "jobs/diff/comparison.h"

/* Pointers in data are followed this many times. */
enum { MAX_DEPTH = 3 };
/* What is compared of data among a function's instructions. */
enum { LITERAL_SIZE = 8 };
/* Strings are compared about this much faster than data that may hold pointers. */
enum { STRING_SPEEDUP = 64 };

typedef struct {
    uint64_t address, size;
    const uint8_t *bytes; /* NULL if they are all zero */
} data_range;

static bool targets_agree(ebm_diff *diff, const uint64_t *given, unsigned size, unsigned depth);

bool pointer_at(const program *analysed, uint64_t place, uint64_t *out) {
    const image *loaded = &analysed->loaded;
    if (!image_read(loaded, place, loaded->cpu.pointer_size, out)) return false;
    if (image_has_pointer_at(loaded, place) || image_import_at(loaded, *out)) return true;
    if (loaded->position_independent || loaded->members.count || place % loaded->cpu.pointer_size) return false;
    const image_segment *segment = *out >= 4096 ? image_segment_at(loaded, *out) : NULL;
    return segment && !(segment->flags & SEGMENT_METADATA);
}

reference target_at(describer *resolver, uint64_t address) {
    reference target = reference_resolve(resolver, address);
    uint64_t pointer;
    bool is_short =
        target.kind == REFERS_TO_STRING && resolver->string.count < resolver->analysed->loaded.cpu.pointer_size + 1u;
    return is_short && pointer_at(resolver->analysed, address, &pointer) ? (reference){.kind = REFERS_TO_DATA} : target;
}

static bool ends_segment(const program *analysed, uint64_t address) {
    const image_segment *before = image_segment_at(&analysed->loaded, address - 1);
    return before && before->address + before->size == address;
}

bool may_be_place(const program *analysed, uint64_t number) {
    const image_segment *segment = image_segment_at(&analysed->loaded, number);
    if (!segment) return ends_segment(analysed, number) || image_import_at(&analysed->loaded, number);
    /* Of the loader's tables, code names only those near their start, such as the unwind table. */
    return !(segment->flags & SEGMENT_METADATA) ||
           (number > analysed->loaded.base + 256 && number - segment->address < 256);
}

static data_range stretch_at(const diff_side *side, uint64_t address, unsigned size) {
    const image_segment *segment = image_segment_at(&side->analysed->loaded, address);
    uint64_t offset = address - segment->address;
    data_range found = {address, segment->size - offset, segment->bytes ? segment->bytes + offset : NULL};
    size_t next = array_lower_bound(&side->starts, address + 1);
    if (!size && function_around(side->analysed, address) != MAP_ABSENT) size = LITERAL_SIZE;
    if (size)
        found.size = MIN(found.size, size);
    else if (next < side->starts.count)
        found.size = MIN(found.size, side->starts.items[next] - address);
    return found;
}

static void spend(ebm_diff *diff, uint64_t bytes) {
    diff->allowance -= MIN(diff->allowance, bytes);
}

static uint64_t size_without_zeros(ebm_diff *diff, data_range data) {
    for (; data.bytes && data.size && !data.bytes[data.size - 1]; data.size--) spend(diff, 1);
    return data.bytes ? data.size : 0;
}

static bool functions_agree(ebm_diff *diff, uint32_t in_old, uint32_t in_new) {
    const outline *first = &diff->sides[OLD].outlines[in_old], *second = &diff->sides[NEW].outlines[in_new];
    if (diff->suggestions && first->partner == NO_FUNCTION && second->partner == NO_FUNCTION)
        return array_push(diff->suggestions, (function_pair){{in_old, in_new}});
    return first->partner == in_new || (first->is_twin && second->is_twin && first->content == second->content);
}

/* NOLINTBEGIN(misc-no-recursion): each cycle adds to `depth`, which ends at MAX_DEPTH; the allowance bounds the work */

/* A plain number in data may look like a pointer, but then it is the same in both, and what it points at is chance. */
static bool pointers_agree(ebm_diff *diff, const data_range *data, uint64_t offset, const uint64_t *targets,
                           unsigned depth) {
    const diff_side *old = &diff->sides[OLD];
    if (targets_agree(diff, targets, 0, depth + 1)) return true;
    if (targets[OLD] != targets[NEW] || image_has_pointer_at(&old->analysed->loaded, data[OLD].address + offset))
        return false;
    for (unsigned side = OLD; side < SIDES; side++) {
        reference target = reference_resolve(&diff->sides[side].resolver, targets[side]);
        const uint8_t *before = image_bytes_at(&diff->sides[side].analysed->loaded, targets[side] - 1, &(size_t){0});
        if (target.kind != REFERS_TO_FUNCTION && (target.kind != REFERS_TO_STRING || (before && *before))) return true;
    }
    return false;
}

static bool bytes_agree(ebm_diff *diff, const data_range *data, uint64_t size, unsigned depth) {
    if (!data[OLD].bytes || !data[NEW].bytes)
        return !size_without_zeros(diff, (data_range){0, size, data[OLD].bytes ? data[OLD].bytes : data[NEW].bytes});
    for (uint64_t offset = 0, targets[SIDES]; offset < size; offset++) {
        spend(diff, 1);
        if ((data[OLD].address + offset) % 4 == 0 &&
            pointer_at(diff->sides[OLD].analysed, data[OLD].address + offset, &targets[OLD]) &&
            pointer_at(diff->sides[NEW].analysed, data[NEW].address + offset, &targets[NEW])) {
            if (!pointers_agree(diff, data, offset, targets, depth)) return false;
            offset += diff->sides[OLD].analysed->loaded.cpu.pointer_size - 1u;
        } else if (data[OLD].bytes[offset] != data[NEW].bytes[offset]) {
            return false;
        }
    }
    return true;
}

/* Clang writes a table of strings as offsets from the table, and so are the switches that were not understood. */
static bool offsets_agree(ebm_diff *diff, const data_range *data, uint64_t size, unsigned depth) {
    for (uint64_t offset = 0; offset < size; offset += 4) {
        spend(diff, 4);
        uint64_t targets[SIDES];
        for (unsigned side = OLD; side < SIDES; side++) {
            const program *analysed = diff->sides[side].analysed;
            if (!image_read(&analysed->loaded, data[side].address + offset, 4, &targets[side]) || !targets[side])
                return false;
            targets[side] = data[side].address + (uint64_t)sign_extend(targets[side], 32);
            if (targets[side] - data[side].address < data[side].size ||
                (function_around(analysed, targets[side]) == MAP_ABSENT &&
                 !reference_read_string(&diff->sides[side].resolver, targets[side])))
                return false;
        }
        if (!targets_agree(diff, targets, 0, depth + 1)) return false;
    }
    return size >= 8;
}

/* A target's name holds only the start of a long string. */
static bool strings_agree(ebm_diff *diff, const uint64_t *addresses, const reference *targets) {
    const uint8_t *bytes[SIDES];
    size_t sizes[SIDES];
    if (strcmp(targets[OLD].name, targets[NEW].name) != 0) return false;
    for (unsigned side = OLD; side < SIDES; side++) {
        bytes[side] = image_bytes_at(&diff->sides[side].analysed->loaded, addresses[side], &sizes[side]);
        if (!bytes[side]) return false;
        sizes[side] = MIN(strnlen((const char *)bytes[side], sizes[side]) + 1, sizes[side]);
        spend(diff, sizes[side] / STRING_SPEEDUP);
    }
    return sizes[OLD] == sizes[NEW] && memcmp(bytes[OLD], bytes[NEW], sizes[OLD]) == 0;
}

/* `size` is 0 if it is not known. Where the two stretches differ in length, what follows the data is uncertain. */
static bool contents_agree(ebm_diff *diff, const uint64_t *addresses, const reference *targets, unsigned size,
                           unsigned depth) {
    data_range data[SIDES];
    for (unsigned side = OLD; side < SIDES; side++) data[side] = stretch_at(&diff->sides[side], addresses[side], size);
    uint64_t common = MIN(data[OLD].size, data[NEW].size);
    if (!size && targets[OLD].kind == REFERS_TO_STRING && targets[NEW].kind == REFERS_TO_STRING) {
        if (!strings_agree(diff, addresses, targets)) return false;
        /* Pointers may follow a string, as in a record that begins with its name. */
        if (depth == MAX_DEPTH || data[OLD].size != data[NEW].size ||
            function_around(diff->sides[OLD].analysed, addresses[OLD]) != MAP_ABSENT)
            return true;
    }
    if (data[OLD].size != data[NEW].size) {
        uint64_t filled[] = {size_without_zeros(diff, data[OLD]), size_without_zeros(diff, data[NEW])};
        common = MIN(common, MAX(1, MIN(filled[OLD], filled[NEW])));
    }
    return bytes_agree(diff, data, common, depth) || offsets_agree(diff, data, common, depth);
}

/* Places inside functions are compared by offset, unless the function has changed. */
static bool labels_agree(ebm_diff *diff, const uint32_t *around, const uint64_t *addresses) {
    uint64_t offsets[SIDES];
    for (unsigned side = OLD; side < SIDES; side++)
        offsets[side] = addresses[side] - recovered_at(diff->sides[side].analysed, around[side])->address;
    return functions_agree(diff, around[OLD], around[NEW]) &&
           (offsets[OLD] == offsets[NEW] || diff->sides[OLD].analysed->functions[around[OLD]].size !=
                                                diff->sides[NEW].analysed->functions[around[NEW]].size);
}

static bool is_label(const diff_side *side, uint32_t around, uint64_t address, const reference *target) {
    if (around == MAP_ABSENT || target->kind == REFERS_TO_STRING) return false;
    /* Of the CPUs that keep data among code, only Thumb tells a label from a literal. */
    return !traits_of(side->analysed->loaded.cpu)->has_modes || address & 1;
}

static uint64_t past_stub(const diff_side *side, uint64_t address) {
    const image_segment *segment = image_segment_at(&side->analysed->loaded, address);
    bool may_be_stub =
        segment && segment->flags & SEGMENT_CODE && function_around(side->analysed, address) == MAP_ABSENT;
    return may_be_stub ? tracer_past_stub(side->maker.tracing, address) : address;
}

/* One of the two leads to nothing that can be compared. The end of an array may, and then ends a segment. */
static bool voids_agree(const ebm_diff *diff, const uint64_t *addresses, const reference_kind *kinds, unsigned size) {
    bool is_placed[SIDES];
    for (unsigned side = OLD; side < SIDES; side++) {
        const program *analysed = diff->sides[side].analysed;
        if (kinds[side] == REFERS_TO_NOTHING && !size && ends_segment(analysed, addresses[side]) &&
            (kinds[!side] != REFERS_TO_NOTHING || ends_segment(diff->sides[!side].analysed, addresses[!side])))
            return true;
        is_placed[side] = image_segment_at(&analysed->loaded, addresses[side]);
    }
    return addresses[OLD] == addresses[NEW] || (kinds[OLD] == kinds[NEW] && is_placed[OLD] == is_placed[NEW]);
}

static bool targets_agree(ebm_diff *diff, const uint64_t *given, unsigned size, unsigned depth) {
    uint64_t addresses[SIDES];
    reference targets[SIDES];
    uint32_t around[SIDES];
    bool are_labels = !size, are_stubs = true;
    for (unsigned side = OLD; side < SIDES; side++) {
        const program *analysed = diff->sides[side].analysed;
        addresses[side] = size ? given[side] : past_stub(&diff->sides[side], given[side]);
        const image_segment *segment = image_segment_at(&analysed->loaded, addresses[side]);
        targets[side] = target_at(&diff->sides[side].resolver, addresses[side]);
        around[side] = function_around(analysed, addresses[side]);
        are_labels &= is_label(&diff->sides[side], around[side], addresses[side], &targets[side]);
        are_stubs &= segment && segment->flags & SEGMENT_STUBS;
        if (targets[side].kind < REFERS_TO_FUNCTION && !segment) targets[side].kind = REFERS_TO_NOTHING;
    }
    reference_kind kinds[] = {targets[OLD].kind, targets[NEW].kind};
    if (kinds[OLD] == REFERS_TO_IMPORT && kinds[NEW] == REFERS_TO_IMPORT)
        return strcmp(targets[OLD].name, targets[NEW].name) == 0;
    if (kinds[OLD] == REFERS_TO_FUNCTION && kinds[NEW] == REFERS_TO_FUNCTION)
        return functions_agree(diff, targets[OLD].function, targets[NEW].function);
    if (kinds[OLD] >= REFERS_TO_FUNCTION || kinds[NEW] >= REFERS_TO_FUNCTION) return false;
    if (are_stubs) return true;
    if (kinds[OLD] == REFERS_TO_NOTHING || kinds[NEW] == REFERS_TO_NOTHING)
        return voids_agree(diff, addresses, kinds, size);
    if (are_labels) return labels_agree(diff, around, addresses);
    bool are_strings = kinds[OLD] == REFERS_TO_STRING && kinds[NEW] == REFERS_TO_STRING;
    if (depth == MAX_DEPTH && !are_strings) return true;
    uint64_t key = hash_pair(hash_pair(addresses[OLD], addresses[NEW]), size << 8 | depth);
    uint32_t known = map_get(&diff->compared, key);
    if (known == MAP_ABSENT && (!diff->allowance || diff->compared.failed)) return false;
    if (known == MAP_ABSENT)
        map_put(&diff->compared, key, known = contents_agree(diff, addresses, targets, size, depth));
    return known;
}

/* NOLINTEND(misc-no-recursion) */

/* The end of an array is measured from the nearest address below it that the function uses. */
static uint64_t limit_distance(const outline *holder, uint64_t limit) {
    enum { MAX_REFERENCES = 4096 };
    uint64_t least = UINT64_MAX;
    for (uint32_t i = 0; i < MIN(holder->reference_count, MAX_REFERENCES); i++) {
        code_reference each = holder->references[i].to;
        if ((each.use == USE_ADDRESS || each.use == USE_INDEXED) && each.address < limit)
            least = MIN(least, limit - each.address);
    }
    return least;
}

/* What lies at a limit may be the thing that is looked for, or whatever follows an array. Either may agree. */
static bool limits_agree(ebm_diff *diff, function_pair pair, const uint64_t *addresses) {
    uint64_t distances[SIDES];
    for (unsigned side = OLD; side < SIDES; side++)
        distances[side] = limit_distance(&diff->sides[side].outlines[pair.functions[side]], addresses[side]);
    if (ends_segment(diff->sides[OLD].analysed, addresses[OLD]) &&
        ends_segment(diff->sides[NEW].analysed, addresses[NEW]))
        return true;
    if (distances[OLD] == distances[NEW] && distances[OLD] != UINT64_MAX &&
        function_around(diff->sides[OLD].analysed, addresses[OLD]) == MAP_ABSENT)
        return true;
    return targets_agree(diff, addresses, 0, 0);
}

static bool lies_in_unmoved_data(const ebm_diff *diff, uint64_t address) {
    uint64_t around[SIDES][2];
    for (unsigned side = OLD; side < SIDES; side++) {
        const address_list *starts = &diff->sides[side].starts;
        size_t first = array_lower_bound(starts, address), after = array_lower_bound(starts, address + 1);
        around[side][0] = first ? starts->items[first - 1] : 0;
        around[side][1] = after < starts->count ? starts->items[after] : 0;
    }
    return around[OLD][0] == around[NEW][0] && around[OLD][1] == around[NEW][1];
}

/* An equal number in both is no change, unless it is clearly the address of something that differs. */
static bool is_clear_address(ebm_diff *diff, unsigned side, code_reference to) {
    reference_kind kind = target_at(&diff->sides[side].resolver, to.address).kind;
    if (to.size || kind >= REFERS_TO_FUNCTION || kind == REFERS_TO_NOTHING) return kind != REFERS_TO_NOTHING;
    if (to.use == USE_LIMIT ||
        (kind == REFERS_TO_DATA && function_around(diff->sides[side].analysed, to.address) != MAP_ABSENT))
        return false;
    bool is_round = (to.address + 2) % 256 <= 2;
    return !is_round || lies_in_unmoved_data(diff, to.address);
}

bool references_agree(ebm_diff *diff, function_pair pair, code_reference in_old, code_reference in_new) {
    const uint64_t addresses[] = {in_old.address, in_new.address};
    const program *old = diff->sides[OLD].analysed, *new = diff->sides[NEW].analysed;
    if (in_old.is_guess && in_new.is_guess) {
        if (in_old.address == in_new.address &&
            !(is_clear_address(diff, OLD, in_old) && is_clear_address(diff, NEW, in_new)))
            return true;
        if (!may_be_place(old, in_old.address) || !may_be_place(new, in_new.address)) return false;
    }

    if (in_old.use == USE_LIMIT) return limits_agree(diff, pair, addresses);
    if (map_get(&diff->misplaced, hash_pair(in_old.address, in_new.address)) != MAP_ABSENT) return false;
    return targets_agree(diff, addresses, in_old.use == USE_ACCESS ? MAX(in_old.size, 1) : 0, 0);
}
