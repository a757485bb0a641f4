#include "answer/diff/comparison.h"

#include "answer/unseen.h"
#include "base/keyed.h"
#include "model/estimates.h"

enum {
    PLAN_SLACK = 1000, /* A plan has come true to within this share: a scalar more is no failure. */
    NOTABLE_SHARE = 100, /* Of a peak. */
    NOISE_SHARE = 20,    /* Of a run's time. */
    NOISE_NS = 30 * 1000 * 1000,
};

static const char *const run_names[PL_BOTH] = {"the earlier run", "the later run"};

typedef struct {
    pl_comparison *comparison;
    pl_shifts *shifts;
    pl_map numbers;
} tally;

/* Returns the line's shift, until the next call. */
static pl_shift *count(tally *to, pl_which side, const pl_place *place, const char *words,
                       uint64_t value) {
    uint64_t key = pl_matched_key(&to->comparison->matching, side, place);
    if (!value)
        return NULL;
    pl_shift *shift = pl_item_for(to->shifts, &to->numbers, key, (pl_shift){.words = words});
    shift->places[side] = place;
    shift->values[side] += value;
    return shift;
}

static int greatest_first(const void *left, const void *right) {
    const pl_shift *a = left, *b = right;
    uint64_t first = pl_distance(a->values), second = pl_distance(b->values);
    if (first != second)
        return PL_ORDER(second, first);
    const pl_place *one = a->places[!a->places[PL_EARLIER]],
                   *other = b->places[!b->places[PL_EARLIER]];
    return PL_ORDER(one ? one->line : 0, other ? other->line : 0);
}

/* A change is notable from `least` on. */
static void finish(tally *of, uint64_t least) {
    pl_sort(of->shifts, greatest_first);
    while (of->shifts->items && of->shifts->count && !pl_distance(pl_last(of->shifts)->values))
        of->shifts->count--;
    PL_EACH (shift, of->shifts) {
        uint64_t distance = pl_distance(shift->values);
        shift->priority = distance >= least && distance > shift->error ? PL_ESSENTIAL : PL_DETAIL;
    }
    pl_map_free(&of->numbers);
}

/* One line's objects of one kind, such as its gradients. */
typedef struct {
    size_t shift;
    uint64_t bytes[PL_BOTH];
    const char *words[PL_BOTH]; /* Those of the largest holding. */
} line_part;

typedef struct {
    PL_ARRAY(line_part) all;
    pl_map numbers;
} line_parts;

/* The kind is the start of the words. The shape that follows it may be the very thing that changed.
 */
static void count_part(line_parts *parts, size_t shift, pl_which side, const char *words,
                       uint64_t bytes) {
    uint64_t key = pl_hash_bytes(shift, words, strcspn(words, ",["));
    line_part *part = pl_item_for(&parts->all, &parts->numbers, key, (line_part){.shift = shift});
    part->bytes[side] += bytes;
    part->words[side] = part->words[side] ? part->words[side] : words;
}

/* A line such as `trainer.train()` holds every kind, and is named after the one that moved most in
 * the direction in which the line did. */
static void name_shifts(pl_shifts *shifts, const line_parts *parts) {
    pl_map most = {0};
    PL_EACH (part, &parts->all) {
        pl_shift *shift = &shifts->items[part->shift];
        pl_which fuller = shift->values[PL_LATER] > shift->values[PL_EARLIER];
        if (part->bytes[fuller] <= part->bytes[!fuller] + pl_map_get(&most, part->shift))
            continue;
        pl_map_put(&most, part->shift, pl_distance(part->bytes));
        shift->words = part->words[fuller];
    }
    pl_map_free(&most);
}

static void compare_holdings(pl_comparison *comparison, pl_compared_space *space) {
    tally to = {comparison, .shifts = &space->at_peak};
    line_parts parts = {0};
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_space_answer *one = space->sides[side];
        for (size_t i = 0; one && i < one->at_peak.rows.count; i++) {
            const pl_holding *holding = &one->at_peak.rows.items[i];
            pl_shift *shift = count(&to, side, holding->is.made_at, "", holding->bytes);
            if (!shift)
                continue;
            shift->error =
                pl_error_of_difference(shift->error, pl_sampling_error(holding->sampled_bytes));
            count_part(&parts, (size_t)(shift - space->at_peak.items), side, holding->what,
                       holding->bytes);
        }
    }
    name_shifts(&space->at_peak, &parts);
    pl_array_free(&parts.all);
    pl_map_free(&parts.numbers);
    finish(&to, PL_MAX(pl_compared_peak(space, PL_EARLIER), pl_compared_peak(space, PL_LATER)) /
                    NOTABLE_SHARE);
}

/* A finding is known by its pattern and its objects, since the best line to change can move. */
static uint64_t key_of(const pl_comparison *comparison, pl_which side, const pl_advice *finding) {
    return pl_hash(pl_matched_key(&comparison->matching, side, finding->assigned_at),
                   finding->pattern);
}

static void compare_findings(const pl_comparison *comparison, pl_compared_space *space) {
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_space_answer *one = space->sides[side];
        size_t earlier = space->findings.count;
        for (size_t i = 0; one && i < one->findings.count; i++) {
            const pl_advice *finding = one->findings.items[i];
            uint64_t key = key_of(comparison, side, finding);
            size_t at = 0;
            while (at < earlier && (space->findings.items[at].sides[PL_LATER] ||
                                    key_of(comparison, PL_EARLIER,
                                           space->findings.items[at].sides[PL_EARLIER]) != key))
                at++;
            if (at == earlier) {
                at = space->findings.count;
                pl_push(&space->findings, (pl_paired_finding){0});
            }
            space->findings.items[at].sides[side] = finding;
            space->findings.items[at].matters |= finding->step || finding->is_alarming;
        }
    }
}

static const pl_run *run_of(const pl_comparison *comparison, pl_which side) {
    return comparison->answers[side]->run;
}

static const char *why_cut_short(pl_comparison *comparison, pl_which side) {
    const pl_run *run = run_of(comparison, side);
    return pl_run_succeeded(run)
               ? NULL
               : pl_intern_format(&comparison->arena, "%s %s", run_names[side],
                                  run->ending.known && (run->ending.code || run->ending.signal)
                                      ? "did not end well"
                                      : "is incomplete");
}

/* Why a run that lacks a finding may have the pattern all the same. In one that did not end well,
 * advice is withheld. */
static const char *why_not_found(pl_comparison *comparison, const pl_compared_space *space,
                                 pl_which side, pl_pattern pattern) {
    const pl_run *run = run_of(comparison, side);
    if (!space->sides[side])
        return pl_intern_format(&comparison->arena, "%s never filled this space", run_names[side]);
    /* Deep mode also changes the usual patterns: it sees that a kernel never touches an argument.
     */
    if ((run->options ^ run_of(comparison, !side)->options) & PL_OPTION_DEEP)
        return "only one of the runs was made with --deep";
    const char *why = pattern == PL_GROWTH
                          ? pl_why_peak_unseen(comparison->answers[side], space->name)
                          : pl_why_pattern_unseen(comparison->answers[side], pattern);
    return why ? pl_intern_format(&comparison->arena, "in %s, %s", run_names[side], why)
               : why_cut_short(comparison, side);
}

/* A finding is new or gone only if the other run could have had it. */
static void drop_uncompared_findings(pl_comparison *comparison, pl_compared_space *space) {
    const char *reasons[PL_BOTH][PL_PATTERNS];
    for (pl_which side = 0; side < PL_BOTH; side++)
        for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++)
            reasons[side][pattern] =
                space->findings.count ? why_not_found(comparison, space, side, pattern) : NULL;
    size_t kept = 0;
    PL_EACH (pair, &space->findings) {
        pl_which lacking = pair->sides[PL_EARLIER] != NULL;
        const pl_advice *finding = pair->sides[!lacking];
        const char *why = pair->sides[lacking] ? NULL : reasons[lacking][finding->pattern];
        if (!why) {
            space->findings.items[kept++] = *pair;
            continue;
        }
        space->uncompared_count++;
        space->why_uncompared = space->why_uncompared ? space->why_uncompared : why;
        space->is_plan_uncompared |= lacking == PL_LATER && finding->step;
    }
    space->findings.count = kept;
}

static const char *why_incomparable(const pl_comparison *comparison, const char *space) {
    return pl_why_incomparable(comparison->answers, run_names, space);
}

static const char *why_either_cut_short(pl_comparison *comparison) {
    const char *why = why_cut_short(comparison, PL_LATER);
    return why ? why : why_cut_short(comparison, PL_EARLIER);
}

static uint64_t error_of(const pl_space_answer *one) {
    return one ? one->peak_error_bytes : 0;
}

static pl_plan_outcome judge(const pl_comparison *comparison, pl_compared_space *space) {
    const pl_space_answer *before = space->sides[PL_EARLIER], *after = space->sides[PL_LATER];
    PL_EACH (pair, &space->findings) {
        const pl_advice *was = pair->sides[PL_EARLIER], *is = pair->sides[PL_LATER];
        space->planned_count += was && was->step;
        space->followed_count += was && was->step && !(is && is->step);
    }
    if (!before || (!space->planned_count && !space->is_plan_uncompared))
        return PL_NO_PLAN;
    space->planned_bytes = before->planned_peak_bytes;
    if (!after || !pl_run_succeeded(run_of(comparison, PL_LATER)) ||
        why_incomparable(comparison, space->name))
        return PL_CANNOT_TELL;
    if (after->peak_bytes < before->peak_bytes &&
        after->peak_bytes <= space->planned_bytes + space->planned_bytes / PLAN_SLACK)
        return PL_CAME_TRUE;
    if (space->is_plan_uncompared)
        return PL_CANNOT_TELL;
    return space->followed_count == space->planned_count ? PL_FELL_SHORT
           : space->followed_count                       ? PL_PARTLY
                                                         : PL_NOT_FOLLOWED;
}

static void compare_spaces(pl_comparison *comparison) {
    for (pl_which side = 0; side < PL_BOTH; side++) {
        pl_map names = {0};
        PL_EACH (one, &comparison->answers[side]->ranked) {
            const char *name = (*one)->name;
            if (!pl_map_add(&names, (uintptr_t)name))
                continue;
            pl_compared_space space = {
                name, .sides = {pl_space_named(comparison->answers[PL_EARLIER], name),
                                pl_space_named(comparison->answers[PL_LATER], name)}};
            if (side == PL_LATER && space.sides[PL_EARLIER])
                continue;
            /* What filled the peak of a run that failed is still worth a look. */
            space.doubt = why_incomparable(comparison, name);
            if (!space.doubt)
                compare_holdings(comparison, &space);
            space.doubt = space.doubt ? space.doubt : why_either_cut_short(comparison);
            space.error_bytes = pl_error_of_difference(error_of(space.sides[PL_EARLIER]),
                                                       error_of(space.sides[PL_LATER]));
            compare_findings(comparison, &space);
            drop_uncompared_findings(comparison, &space);
            space.outcome = judge(comparison, &space);
            pl_push(&comparison->spaces, space);
        }
        pl_map_free(&names);
    }
}

/* Says whether a kind of time can be compared, and otherwise notes why not. */
static bool can_compare_time(pl_comparison *comparison, bool on_device) {
    const char *why = why_either_cut_short(comparison);
    bool has_any = !on_device;
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_run *run = run_of(comparison, side), *other = run_of(comparison, !side);
        unsigned own = run->options & ~other->options;
        const char *cause =
            own & PL_OPTION_DEEP                                    ? "was made with --deep"
            : own & PL_OPTION_IMPORTED                              ? "was imported"
            : own & PL_OPTION_WINDOW                                ? "is a recording of one block"
            : own & PL_OPTION_CPU_ONLY && on_device                 ? "was made with --cpu-only"
            : own & PL_OPTION_EXACT && !on_device                   ? "was made with --exact"
            : own & PL_OPTION_NATIVE && !on_device                  ? "was made with --native"
            : run->times.pauses.count && !other->times.pauses.count ? "was paused"
            : run->times.unwatched.count && !other->times.unwatched.count && !on_device
                ? "lacks some of its waits"
                : NULL;
        why = cause ? pl_intern_format(&comparison->arena, "only %s %s", run_names[side], cause)
                    : why;
        PL_EACH_HEAP (heap, run)
            has_any |= heap->queues.count > 1;
    }
    if (why && has_any)
        pl_push(&comparison->notes,
                pl_intern_format(&comparison->arena, "%s time is not compared, because %s",
                                 on_device ? "Device" : "Host", why));
    return !why;
}

static void compare_times(pl_comparison *comparison) {
    bool has_host = can_compare_time(comparison, false),
         has_device = can_compare_time(comparison, true);
    tally host = {comparison, .shifts = &comparison->host_time},
          device = {comparison, .shifts = &comparison->device_time};
    for (pl_which side = 0; side < PL_BOTH; side++) {
        PL_EACH (line, &comparison->answers[side]->time.lines) {
            count(&host, side, line->place, "",
                  has_host ? line->time.cpu + pl_line_waiting(line) : 0);
            count(&device, side, line->place, pl_join(&comparison->arena, &line->kernels),
                  has_device ? line->device_ns : 0);
        }
    }
    uint64_t longest = PL_MAX(comparison->answers[PL_EARLIER]->time.length_ns,
                              comparison->answers[PL_LATER]->time.length_ns);
    finish(&host, PL_MAX(longest / NOISE_SHARE, NOISE_NS));
    finish(&device, PL_MAX(longest / NOISE_SHARE, NOISE_NS));
}

void pl_compare(pl_comparison *comparison, const pl_answer *before, const pl_answer *after) {
    *comparison = (pl_comparison){.answers = {before, after}};
    pl_match(&comparison->matching, &before->run->symbols, &after->run->symbols);
    compare_spaces(comparison);
    compare_times(comparison);
    comparison->resident_doubt = why_incomparable(comparison, PL_RESIDENT);
    if (!comparison->resident_doubt)
        comparison->resident_doubt = why_either_cut_short(comparison);
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_run *run = run_of(comparison, side);
        comparison->resident_bytes[side] = comparison->answers[side]->resident_bytes;
        if (run->symbols.omitted.count && !run->symbols.has_borrowed)
            pl_push(&comparison->notes,
                    pl_intern_format(
                        &comparison->arena,
                        "Lines are matched by their numbers alone, because %s has no source",
                        run_names[side]));
    }
}

void pl_compare_as_job(pl_comparison *comparison, pl_which side, const pl_contrast *job) {
    const pl_run *run = run_of(comparison, side);
    if (run->rank != PL_NONE)
        pl_push(&comparison->notes,
                pl_intern_format(&comparison->arena,
                                 "Of %s, this is rank %u of %u: --rank chooses another",
                                 run_names[side], run->rank, job->job->size));
    if (job->is_complete)
        return;
    const char *why = pl_intern_format(
        &comparison->arena, "some ranks of %s are missing or incomplete", run_names[side]);
    comparison->resident_doubt = why;
    PL_EACH (space, &comparison->spaces) {
        space->doubt = why;
        if (side == PL_LATER && space->outcome != PL_NO_PLAN)
            space->outcome = PL_CANNOT_TELL;
    }
}

void pl_comparison_free(pl_comparison *comparison) {
    PL_EACH (space, &comparison->spaces) {
        pl_array_free(&space->at_peak);
        pl_array_free(&space->findings);
    }
    pl_array_free(&comparison->spaces);
    pl_array_free(&comparison->notes);
    pl_array_free(&comparison->host_time);
    pl_array_free(&comparison->device_time);
    pl_matching_free(&comparison->matching);
    pl_arena_free(&comparison->arena);
}
