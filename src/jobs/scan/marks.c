/* Gives each site its marks. Where a compiler has reshaped a site, its coarser marks are still there. */
#include "jobs/scan/marks.h"

#include "jobs/scan/terms.h"

/* A site's features make pairs only among this many. */
enum { PAIRED_FEATURES = 5 };

typedef struct {
    uint64_t whole, with_offsets, heaviest;
} site_hashes;

typedef struct {
    mark_table *table;
    unsigned which;
    size_t first; /* of the site's marks */
} marker;

static bool is_field(const feature *of) {
    return of->value && of->fact != FACT_NUMBER;
}

static uint64_t hash_with_offset(const feature *of) {
    return (uint64_t)of->key << 32 | (uint32_t)of->value;
}

static uint64_t hash_without_offset(const feature *of) {
    return is_field(of) ? of->key : hash_with_offset(of);
}

/* Cheaper than hash_pair, as a function has many marks. */
static uint64_t mix(uint64_t first, uint64_t second) {
    uint64_t product = (first ^ first >> 29) * UINT64_C(0x9e3779b97f4a7c15) + second;
    return (product ^ product >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static site_hashes hash_site(const site *of) {
    site_hashes made = {of->kind, of->kind, of->kind};
    float most = 0;
    for (const feature *each = of->features; each < of->features + of->feature_count; each++) {
        if (each->weight > most) most = each->weight, made.heaviest = mix(of->kind, hash_without_offset(each));
        if (each->weight < HEAVY_FEATURE) continue;
        made.whole += mix(of->kind, hash_without_offset(each));
        made.with_offsets += mix(of->kind, hash_with_offset(each));
    }
    return made;
}

static void add_mark(const marker *to, mark_kind kind, uint64_t hash, float weight, uint8_t says) {
    mark_table *table = to->table;
    uint32_t number = map_get(&table->numbers, hash = mix(hash, kind));
    if (number == MAP_ABSENT) {
        if (!array_push(&table->counts, (mark_count){{0}})) return;
        map_put(&table->numbers, hash, number = (uint32_t)table->counts.count - 1);
    } else {
        for (size_t i = to->first; i < table->marks[to->which].count; i++)
            if (table->marks[to->which].items[i].number == number) return;
    }
    table->counts.items[number].in[to->which]++;
    array_push(&table->marks[to->which], (site_mark){number, (uint8_t)kind, says, weight});
}

static void add_features(const marker *to, const site *of) {
    const feature *end = of->features + of->feature_count, *heaviest[PAIRED_FEATURES];
    unsigned count = 0;
    for (const feature *each = of->features; each < end; each++) {
        add_mark(to, MARK_FEATURE, mix(of->kind, hash_without_offset(each)), each->weight, each->fact);
        if (is_field(each)) add_mark(to, MARK_FIELD, mix(of->kind, hash_with_offset(each)), each->weight, 0);
        unsigned heavier = 0;
        for (const feature *other = of->features; other < end; other++) heavier += other->weight > each->weight;
        if (heavier < PAIRED_FEATURES && count < PAIRED_FEATURES) heaviest[count++] = each;
    }
    for (unsigned i = 0; i < count; i++)
        for (unsigned j = 0; j < i; j++)
            add_mark(to, MARK_PAIR,
                     mix(of->kind, hash_without_offset(heaviest[i])) + mix(of->kind, hash_without_offset(heaviest[j])),
                     MIN(heaviest[i]->weight, heaviest[j]->weight), 0);
}

static void add_neighbours(const marker *to, const site *of, site_hashes own, const site_hashes *all) {
    for (unsigned direction = BEFORE; direction <= AFTER; direction++) {
        for (unsigned i = 0; i < of->neighbour_counts[direction]; i++) {
            site_hashes other = all[of->neighbours[direction][i]];
            bool is_nearest = i < of->nearest_counts[direction];
            if (is_nearest) add_mark(to, MARK_NEXT, mix(own.whole + direction, other.whole), 1, 0);
            add_mark(to, MARK_NEAR, mix(own.heaviest + direction, other.heaviest), 1, 0);
        }
    }
}

bool mark_table_add(mark_table *table, unsigned which, const region *from) {
    site_hashes *hashes = calloc(from->sites.count + 1, sizeof *hashes);
    for (size_t i = 0; hashes && i < from->sites.count; i++) hashes[i] = hash_site(&from->sites.items[i]);
    for (size_t i = 0; hashes && i < from->sites.count; i++) {
        const site *each = &from->sites.items[i];
        const marker to = {table, which, table->marks[which].count};
        array_push(&table->starts[which], (uint32_t)to.first);
        add_mark(&to, MARK_SITE, hashes[i].whole, 1, 0);
        if (hashes[i].with_offsets != hashes[i].whole) add_mark(&to, MARK_FIELD, hashes[i].with_offsets, 1, 0);
        add_features(&to, each);
        add_neighbours(&to, each, hashes[i], hashes);
    }
    array_push(&table->starts[which], (uint32_t)table->marks[which].count);
    bool has_room = hashes && !table->numbers.failed && !table->counts.failed && !table->marks[which].failed &&
                    !table->starts[which].failed;
    free(hashes);
    return has_room;
}

void mark_table_free(mark_table *table) {
    map_free(&table->numbers);
    array_free(&table->counts);
    for (unsigned i = 0; i < PROGRAM_COUNT; i++) {
        array_free(&table->marks[i]);
        array_free(&table->starts[i]);
    }
}
