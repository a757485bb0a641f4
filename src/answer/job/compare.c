#include "answer/job/compare.h"

#include "base/keyed.h"

enum {
    MOST_LISTED = 12
};

typedef struct {
    uint64_t value;
    const pl_rank *rank;
} figure;

typedef PL_ARRAY(figure) figures;

static int least_first(const void *left, const void *right) {
    const figure *a = left, *b = right;
    return a->value != b->value ? PL_ORDER(a->value, b->value)
                                : PL_ORDER(b->rank->number, a->rank->number);
}

/* Empties the list. */
static pl_extremes extremes_of(figures *all) {
    pl_extremes found = {0};
    pl_sort(all, least_first);
    if (all->count && all->items) {
        figure least = all->items[0], median = all->items[(all->count - 1) / 2],
               most = *pl_last(all);
        found = (pl_extremes){least.rank,  median.rank,  most.rank,
                              least.value, median.value, most.value};
    }
    pl_array_free(all);
    return found;
}

const pl_rank_space *pl_fullest_of_kind(const pl_rank *rank, const char *kind) {
    const pl_rank_space *fullest = NULL;
    PL_EACH (space, &rank->spaces)
        if (space->kind == kind && (!fullest || space->peak_bytes > fullest->peak_bytes))
            fullest = space;
    return fullest;
}

static int greatest_first(const void *left, const void *right) {
    const pl_difference *a = left, *b = right;
    int64_t first = (int64_t)(a->bytes - a->median_bytes),
            second = (int64_t)(b->bytes - b->median_bytes);
    return first != second ? PL_ORDER(second, first) : PL_ORDER(a->line->line, b->line->line);
}

static void add_lines(pl_job_space *space, const pl_rank *rank, bool is_median) {
    uint64_t index = (uint64_t)(pl_fullest_of_kind(rank, space->kind) - rank->spaces.items);
    PL_EACH (line, &rank->lines) {
        if (line->space != index)
            continue;
        size_t at = 0;
        while (at < space->differences.count &&
               (space->differences.items[at].line->file != line->file ||
                space->differences.items[at].line->line != line->line))
            at++;
        if (at == space->differences.count)
            pl_push(&space->differences, (pl_difference){line, 0, 0});
        *(is_median ? &space->differences.items[at].median_bytes
                    : &space->differences.items[at].bytes) = line->bytes;
    }
}

static void add_space(pl_contrast *contrast, const pl_rank_space *example) {
    pl_job_space space = {.kind = example->kind, .name = example->name};
    figures peaks = {0};
    PL_EACH (rank, &contrast->job->ranks) {
        const pl_rank_space *own = pl_fullest_of_kind(rank, space.kind);
        if (own)
            pl_push(&peaks, (figure){own->peak_bytes, rank});
        space.name = own && own->name != example->name ? space.kind : space.name;
    }
    space.peaks = extremes_of(&peaks);
    if (!space.peaks.most_rank)
        return;
    add_lines(&space, space.peaks.most_rank, false);
    add_lines(&space, space.peaks.median_rank, true);
    for (size_t i = space.differences.count; i-- > 0;)
        if (space.differences.items[i].bytes == space.differences.items[i].median_bytes)
            pl_remove(&space.differences, i);
    pl_sort(&space.differences, greatest_first);
    pl_push(&contrast->spaces, space);
}

/* Each rank has its spaces in order, and the host's come after all the devices'. */
static void add_spaces(pl_contrast *contrast) {
    pl_map seen = {0};
    for (int hosts = 0; hosts <= 1; hosts++)
        PL_EACH (rank, &contrast->job->ranks)
            PL_EACH (space, &rank->spaces)
                if (!space->is_minor && (strcmp(space->kind, PL_HOST_SPACE) == 0) == hosts &&
                    pl_map_add(&seen, (uintptr_t)space->kind))
                    add_space(contrast, space);
    pl_map_free(&seen);
}

static void add_findings(pl_contrast *contrast) {
    pl_map numbers = {0}, repeats = {0};
    PL_EACH (rank, &contrast->job->ranks) {
        PL_EACH (finding, &rank->findings) {
            uint64_t key =
                pl_hash(pl_hash((uintptr_t)finding->pattern, (uintptr_t)finding->space_kind),
                        pl_hash((uintptr_t)(finding->file ? finding->file : finding->function),
                                finding->line));
            /* One line can have several findings of a pattern. */
            pl_map_put(&repeats, key, pl_map_get(&repeats, key) + 1);
            key = pl_hash(key, pl_map_get(&repeats, key));
            pl_shared_finding *shared = pl_item_for(&contrast->findings, &numbers, key,
                                                    (pl_shared_finding){.finding = finding});
            shared->finding =
                finding->saves_bytes > shared->finding->saves_bytes ? finding : shared->finding;
            shared->is_planned |= finding->is_planned != 0;
            pl_push(&shared->ranks, rank->number);
        }
        pl_map_free(&repeats);
    }
    pl_map_free(&numbers);
}

const pl_rank_failure *pl_first_failure(const pl_rank *rank) {
    const pl_rank_failure *first = NULL;
    PL_EACH (failure, &rank->failures)
        first = !first || failure->moment < first->moment ? failure : first;
    return first;
}

static uint64_t joint_error(uint64_t one, uint64_t other) {
    return one == PL_UNREAD || other == PL_UNREAD ? PL_UNREAD : one + other;
}

static pl_first first_of(figures *moments) {
    pl_first first = {0};
    pl_sort(moments, least_first);
    if (moments->count && moments->items)
        first = (pl_first){.rank = moments->items[0].rank, .moment = moments->items[0].value};
    if (moments->count > 1 && first.rank) {
        first.next = moments->items[1].rank;
        first.lead_ns = moments->items[1].value - first.moment;
        if (first.next->outcome.host != first.rank->outcome.host)
            first.error_ns =
                joint_error(first.rank->outcome.clock_error_ns, first.next->outcome.clock_error_ns);
    }
    pl_array_free(moments);
    return first;
}

static void add_outcomes(pl_contrast *contrast) {
    figures failures = {0}, ends = {0}, waits = {0}, device_waits = {0};
    pl_map hosts = {0};
    uint64_t worst_clock = 0;
    contrast->started_at = UINT64_MAX;
    PL_EACH (rank, &contrast->job->ranks) {
        const pl_rank_outcome *outcome = &rank->outcome;
        if (outcome->problem) {
            pl_push(&contrast->damaged, rank->number);
            continue;
        }
        contrast->shown = contrast->shown ? contrast->shown : rank;
        contrast->started_at = PL_MIN(contrast->started_at, outcome->started_at);
        worst_clock = PL_MAX(worst_clock, outcome->clock_error_ns);
        pl_map_put(&hosts, (uintptr_t)outcome->host, 1);
        if (rank->failures.count)
            pl_push(&failures, (figure){pl_first_failure(rank)->moment, rank});
        if (outcome->was_cut_short || outcome->code || outcome->signal)
            pl_push(&ends, (figure){outcome->ended_at, rank});
        pl_push(&waits, (figure){outcome->collective_ns, rank});
        pl_push(&device_waits, (figure){outcome->collective_device_ns, rank});
    }
    contrast->host_count = hosts.count;
    contrast->clock_error_ns = hosts.count > 1 ? joint_error(worst_clock, worst_clock) : 0;
    contrast->ran_out = first_of(&failures);
    contrast->ended_badly = first_of(&ends);
    contrast->waits = extremes_of(&waits);
    contrast->device_waits = extremes_of(&device_waits);
    pl_map_free(&hosts);
}

void pl_contrast_ranks(pl_contrast *contrast, const pl_job *job) {
    *contrast = (pl_contrast){.job = job};
    for (uint32_t number = 0, at = 0; number < job->size; number++) {
        if (at < job->ranks.count && job->ranks.items[at].number == number)
            at++;
        else
            pl_push(&contrast->missing, number);
    }
    contrast->is_complete = !contrast->missing.count;
    PL_EACH (rank, &job->ranks)
        contrast->is_complete &= rank->outcome.is_complete != 0;
    add_outcomes(contrast);
    add_spaces(contrast);
    add_findings(contrast);
    if (contrast->ran_out.rank || contrast->ended_badly.rank)
        contrast->shown =
            contrast->ran_out.rank ? contrast->ran_out.rank : contrast->ended_badly.rank;
    else if (contrast->spaces.count)
        contrast->shown = contrast->spaces.items[0].peaks.most_rank;
}

void pl_contrast_free(pl_contrast *contrast) {
    PL_EACH (space, &contrast->spaces)
        pl_array_free(&space->differences);
    PL_EACH (finding, &contrast->findings)
        pl_array_free(&finding->ranks);
    pl_array_free(&contrast->spaces);
    pl_array_free(&contrast->findings);
    pl_array_free(&contrast->missing);
    pl_array_free(&contrast->damaged);
}

const char *pl_rank_list(pl_arena *arena, const pl_indexes *numbers) {
    pl_text text = {0};
    size_t first = 0;
    pl_text_add(&text, numbers->count == 1 ? "rank" : "ranks");
    for (size_t listed = 0, last = 0; first < numbers->count && listed < MOST_LISTED;
         listed++, first = ++last) {
        while (last + 1 < numbers->count && numbers->items[last + 1] == numbers->items[last] + 1)
            last++;
        pl_text_add(&text, "%s %u", listed ? "," : "", numbers->items[first]);
        if (last > first)
            pl_text_add(&text, "-%u", numbers->items[last]);
    }
    if (first < numbers->count)
        pl_text_add(&text, " and %zu more", numbers->count - first);
    return pl_intern_text(arena, &text);
}
