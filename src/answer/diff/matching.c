/* Lines are paired as Heckel did it: those that are unique in both files first, and then their
 * equal neighbours. What is left is paired by likeness. */
#include "answer/diff/matching.h"

#include <ctype.h>

enum {
    MOST_COMPARISONS = 4 * 1000 * 1000,
    PAIR_WORDS = 8,
};

#define LEAST_LIKENESS 0.6
#define LEAST_SHARED_LINES 0.3

typedef struct {
    uint64_t hash;              /* Without white space. 0 for an empty line. */
    uint64_t pairs[PAIR_WORDS]; /* A bit for each pair of neighbouring characters. */
    uint32_t partner;           /* From 1. */
} line;

typedef PL_ARRAY(line) lines;

static lines lines_of(const pl_source *source) {
    lines all = {0};
    for (const char *text = source->text; *text; text = pl_next_line(text)) {
        line one = {0};
        unsigned char previous = 0;
        for (size_t i = 0, length = pl_line_length(text); i < length; i++) {
            unsigned char letter = (unsigned char)text[i];
            if (isspace(letter))
                continue;
            uint64_t bit = pl_hash(previous, letter) % (64 * (uint64_t)PAIR_WORDS);
            one.pairs[bit / 64] |= (uint64_t)1 << bit % 64;
            one.hash = pl_hash(one.hash, previous = letter);
        }
        pl_push(&all, one);
    }
    return all;
}

static double likeness(const line *a, const line *b) {
    int shared = 0, total = 0;
    for (size_t i = 0; i < PAIR_WORDS; i++) {
        shared += __builtin_popcountll(a->pairs[i] & b->pairs[i]);
        total += __builtin_popcountll(a->pairs[i]) + __builtin_popcountll(b->pairs[i]);
    }
    return total ? 2.0 * shared / total : 0;
}

static void join(lines *sides, size_t before, size_t after) {
    sides[PL_EARLIER].items[before].partner = (uint32_t)after + 1;
    sides[PL_LATER].items[after].partner = (uint32_t)before + 1;
}

static void pair_unique(lines *sides) {
    pl_map only[PL_BOTH] = {0};
    for (pl_which side = 0; side < PL_BOTH; side++)
        PL_EACH (one, &sides[side])
            if (one->hash)
                pl_map_put(&only[side], one->hash,
                           pl_map_get(&only[side], one->hash)
                               ? PL_NONE
                               : (uint64_t)(one - sides[side].items) + 1);
    PL_EACH (one, &sides[PL_EARLIER]) {
        uint64_t before = pl_map_get(&only[PL_EARLIER], one->hash),
                 after = pl_map_get(&only[PL_LATER], one->hash);
        if (after && before != PL_NONE && after != PL_NONE)
            join(sides, before - 1, after - 1);
    }
    pl_map_free(&only[PL_EARLIER]);
    pl_map_free(&only[PL_LATER]);
}

static void pair_if_equal(lines *sides, size_t before, size_t after) {
    if (before >= sides[PL_EARLIER].count || after >= sides[PL_LATER].count)
        return;
    const line *a = &sides[PL_EARLIER].items[before], *b = &sides[PL_LATER].items[after];
    if (!a->partner && !b->partner && a->hash == b->hash)
        join(sides, before, after);
}

static void pair_neighbours(lines *sides) {
    const lines *earlier = &sides[PL_EARLIER];
    pair_if_equal(sides, 0, 0);
    for (size_t i = 0; i < earlier->count; i++)
        if (earlier->items[i].partner)
            pair_if_equal(sides, i + 1, earlier->items[i].partner);
    pair_if_equal(sides, earlier->count - 1, sides[PL_LATER].count - 1);
    for (size_t i = earlier->count; i-- > 0;)
        if (earlier->items[i].partner)
            pair_if_equal(sides, i - 1, (size_t)earlier->items[i].partner - 2);
}

/* The best pairs go first. Among equals, a line takes the one nearest to where its neighbours went.
 */
static void pair_alike(lines *sides, double least, size_t *comparisons) {
    size_t expected = 0;
    for (size_t i = 0; i < sides[PL_EARLIER].count; i++) {
        const line *one = &sides[PL_EARLIER].items[i];
        size_t best = SIZE_MAX;
        double most = 0;
        for (size_t j = 0; one->hash && !one->partner && j < sides[PL_LATER].count &&
                           *comparisons < MOST_COMPARISONS;
             j++) {
            if (sides[PL_LATER].items[j].partner)
                continue;
            double alike = likeness(one, &sides[PL_LATER].items[j]);
            double score =
                alike + 0.05 / (double)(1 + (j > expected ? j - expected : expected - j));
            ++*comparisons;
            if (alike >= least && score > most) {
                most = score;
                best = j;
            }
        }
        if (best != SIZE_MAX)
            join(sides, i, best);
        expected = one->partner ? one->partner : expected;
    }
}

static void add_pair(pl_matching *matching, const pl_source *before, const pl_source *after) {
    lines sides[PL_BOTH] = {lines_of(before), lines_of(after)};
    pl_paired_file file = {.path = after->path};
    size_t comparisons = 0;
    pair_unique(sides);
    pair_neighbours(sides);
    const double steps[] = {1, 0.85, LEAST_LIKENESS};
    for (size_t i = 0; i < PL_COUNT(steps); i++)
        pair_alike(sides, steps[i], &comparisons);
    pl_push(&file.lines, 0);
    PL_EACH (one, &sides[PL_EARLIER])
        pl_push(&file.lines, one->partner);
    pl_push(&matching->files, file);
    pl_map_put(&matching->by_earlier_path, (uintptr_t)before->path, matching->files.count);
    pl_array_free(&sides[PL_EARLIER]);
    pl_array_free(&sides[PL_LATER]);
}

/* How many of the last parts of two paths are the same. */
static double shared_parts(const pl_source *before, const pl_source *after) {
    const char *a = before->path + strlen(before->path), *b = after->path + strlen(after->path);
    double parts = 0;
    while (a > before->path && b > after->path && a[-1] == b[-1]) {
        parts += *--a == '/';
        b--;
    }
    return parts + (a == before->path && b == after->path);
}

static double same_path(const pl_source *before, const pl_source *after) {
    return strcmp(before->path, after->path) == 0;
}

static double shared_lines(const pl_source *before, const pl_source *after) {
    lines sides[PL_BOTH] = {lines_of(before), lines_of(after)};
    double shared = 0, total = 0;
    pair_unique(sides);
    PL_EACH (one, &sides[PL_EARLIER]) {
        shared += one->partner != 0;
        total += one->hash != 0;
    }
    pl_array_free(&sides[PL_EARLIER]);
    pl_array_free(&sides[PL_LATER]);
    return shared > 0 && shared >= total * LEAST_SHARED_LINES ? shared : 0;
}

void pl_match(pl_matching *matching, const pl_symbols *before, const pl_symbols *after) {
    static double (*const tests[])(const pl_source *, const pl_source *) = {same_path, shared_parts,
                                                                            shared_lines};
    pl_map taken = {0};
    for (size_t test = 0; test < PL_COUNT(tests); test++) {
        PL_EACH (earlier, &before->sources) {
            const pl_source *best = NULL;
            double most = 0;
            if (!(*earlier)->text ||
                pl_map_get(&matching->by_earlier_path, (uintptr_t)(*earlier)->path))
                continue;
            PL_EACH (later, &after->sources) {
                double score = (*later)->text && !pl_map_get(&taken, (uintptr_t)*later)
                                   ? tests[test](*earlier, *later)
                                   : 0;
                best = score > most ? *later : best;
                most = PL_MAX(most, score);
            }
            if (best) {
                pl_map_put(&taken, (uintptr_t)best, 1);
                add_pair(matching, *earlier, best);
            }
        }
    }
    pl_map_free(&taken);
}

void pl_matching_free(pl_matching *matching) {
    PL_EACH (file, &matching->files)
        pl_array_free(&file->lines);
    pl_array_free(&matching->files);
    pl_map_free(&matching->by_earlier_path);
}

static uint64_t with_text(uint64_t hash, const char *text) {
    return text ? pl_hash_bytes(hash, text, strlen(text)) : hash;
}

uint64_t pl_matched_key(const pl_matching *matching, pl_which side, const pl_place *place) {
    if (!place)
        return 0;
    if (!place->file)
        return with_text(with_text(1, place->module ? pl_base_name(place->module) : NULL),
                         place->function);
    uint64_t number =
        side == PL_EARLIER ? pl_map_get(&matching->by_earlier_path, (uintptr_t)place->file) : 0;
    if (!number)
        return with_text(place->line, place->file);
    const pl_paired_file *file = &matching->files.items[number - 1];
    uint32_t later = place->line < file->lines.count ? file->lines.items[place->line] : 0;
    return later ? with_text(later, file->path) : pl_place_key(place);
}
