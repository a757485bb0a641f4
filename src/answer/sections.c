/* Arranges a space's advice as it is to be read: the plan, what may follow it, and the rest. */
#include "analysis/tensors/recompute.h"
#include "answer/build.h"

enum {
    /* Many programs leave a flag or a counter to the end of the process. */
    LEAST_LEAK_BYTES = 4096
};

/* `24.0 → 16.0 MiB`: the first unit is left out where both are the same. */
static const char *fall(const pl_answer *answer, uint64_t from, uint64_t to, bool is_estimated) {
    pl_figure before = pl_size(from), after = pl_size(to);
    if (strcmp(before.text, after.text) == 0)
        return PL_WORDS_IN(answer, "%s less", pl_size(from - to).text);
    char *unit = strchr(before.text, ' ');
    if (strcmp(unit, strchr(after.text, ' ')) == 0)
        *unit = '\0';
    return PL_WORDS_IN(answer, "%s → %s%s", before.text, is_estimated ? "~" : "", after.text);
}

static const char *size_of(const pl_answer *answer, uint64_t bytes) {
    return pl_intern(answer->arena, pl_size(bytes).text);
}

static pl_entry *add_entry(pl_advice_section *section, const pl_advice *finding,
                           const char *figure) {
    pl_push(&section->entries,
            (pl_entry){finding, &finding->at, finding->summary, .label = "", .figure = figure});
    return pl_last(&section->entries);
}

/* Makes one step of the entries from `first` to the last. */
static void close_step(const pl_answer *answer, pl_advice_section *section, size_t first,
                       const char *label, uint64_t before, uint64_t after) {
    bool is_estimated = false;
    PL_EACH (entry, &section->entries)
        is_estimated |= entry->finding->is_estimated;
    uint32_t number = first ? section->entries.items[first - 1].step + 1 : 1;
    for (size_t i = first; i < section->entries.count; i++) {
        pl_entry *entry = &section->entries.items[i];
        entry->step = number;
        entry->starts_step = i == first;
        entry->ends_step = i + 1 == section->entries.count;
        entry->label = entry->starts_step ? label : "+";
        entry->is_estimated = is_estimated;
        entry->figure = entry->ends_step ? fall(answer, before, after, is_estimated) : NULL;
        entry->peak_before = before;
        entry->peak_after = after;
    }
}

static void add_steps(const pl_answer *answer, pl_space_answer *space, pl_advice_kind kind) {
    const pl_analysis *analysis = pl_analysis_of(answer, space->heap);
    pl_advice_section *section = &space->sections[kind];
    bool is_plan = kind == PL_ADVICE_PLAN;
    uint64_t peak = is_plan ? space->peak_bytes : space->planned_peak_bytes;
    size_t number = 0;
    PL_EACH (step, is_plan ? &analysis->plan : &analysis->checks) {
        if (step->space != space->index)
            continue;
        size_t first = section->entries.count;
        PL_EACH (index, &step->findings)
            add_entry(section, pl_advice_numbered(space, *index), NULL);
        close_step(answer, section, first, is_plan ? PL_WORDS_IN(answer, "%zu", ++number) : "?",
                   peak, step->peak_bytes_after);
        peak = step->peak_bytes_after;
    }
}

/* The offloads come first, and then the edits that they need. */
static void add_beside(const pl_answer *answer, pl_space_answer *space) {
    pl_advice_section *section = &space->sections[PL_ADVICE_BESIDE];
    for (int leads = 1; leads >= 0; leads--)
        PL_EACH (finding, &space->findings)
            if ((*finding)->beside_plan && ((*finding)->pattern == PL_TEMPORARY_IDLENESS) == leads)
                add_entry(section, *finding, NULL);
    close_step(answer, section, 0, "", space->planned_peak_bytes, space->offloaded_peak_bytes);
}

/* "each of the 4 Block. Then at train.py:9, out is not used after this line: del out" */
static const char *checkpoint_words(const pl_answer *answer, const pl_space_answer *space,
                                    const pl_recompute *one) {
    const char *text = pl_recomputed_nn_modules(answer->arena, one);
    PL_EACH (index, &one->further) {
        const pl_advice *finding = pl_advice_numbered(space, *index);
        text = PL_WORDS_IN(answer, "%s. Then at %s, %.*s", text,
                           pl_place_text(answer->arena, &finding->at),
                           (int)strlen(finding->text) - 1, finding->text);
    }
    return text;
}

static void add_checkpoints(const pl_answer *answer, pl_space_answer *space) {
    const pl_analysis *analysis = pl_analysis_of(answer, space->heap);
    pl_advice_section *section = &space->sections[PL_ADVICE_CHECKPOINTS];
    PL_EACH (one, &analysis->recomputes) {
        if (one->space != space->index)
            continue;
        const char *effect = pl_recompute_effect(analysis, one);
        section->heading = PL_WORDS_IN(answer, "Further, at a cost in time: %s around",
                                       space->heap->tensors->words[PL_WORD_RECOMPUTE]);
        pl_push(&section->entries,
                (pl_entry){.text = checkpoint_words(answer, space, one),
                           .warning = effect
                                          ? PL_WORDS_IN(answer, "This changes results: %s.", effect)
                                          : NULL,
                           .label = "",
                           .figure = size_of(answer, one->further_peak_bytes),
                           .peak_after = one->further_peak_bytes});
    }
}

static const char *saving_of(const pl_answer *answer, const pl_advice *finding) {
    return finding->saves_bytes ? size_of(answer, finding->saves_bytes) : NULL;
}

/* A pool of arrays takes its segments from the device's space, which therefore has the findings
 * about it. If that space is too minor to be shown, the arrays' space tells them. */
static void add_pool(const pl_answer *answer, pl_space_answer *space) {
    pl_advice_section *section = &space->sections[PL_ADVICE_POOL];
    const pl_space_answer *device = pl_counterpart(answer, space);
    section->is_borrowed = space->heap->kind == PL_HEAP_ARRAY && device && device->is_minor;
    PL_EACH (finding, section->is_borrowed ? &device->findings : &space->findings)
        if ((*finding)->pattern == PL_POOL_SLACK)
            add_entry(section, *finding, saving_of(answer, *finding))->priority =
                (*finding)->saves_bytes ? PL_ESSENTIAL : PL_IF_ROOM;
}

static void add_withheld(const pl_answer *answer, pl_space_answer *space) {
    PL_EACH (withheld, &pl_analysis_of(answer, space->heap)->withheld)
        if (withheld->space == space->index)
            pl_push(&space->sections[PL_ADVICE_WITHHELD].entries,
                    (pl_entry){.at = &withheld->at,
                               .text = withheld->reason,
                               .label = "",
                               .figure = size_of(answer, withheld->bytes),
                               .bytes = withheld->bytes});
}

static bool is_in_a_step(const pl_advice *finding) {
    return finding->step || finding->to_check || finding->beside_plan;
}

/* Growth and recompilation are told even if no edit for them could be simulated: a long run dies of
 * the one, and crawls for the other. And whoever waited for a deep run wants to see what it found.
 */
static void add_the_rest(const pl_answer *answer, pl_space_answer *space) {
    pl_advice_section *sections = space->sections;
    PL_EACH (each, &space->findings) {
        const pl_advice *finding = *each;
        if (is_in_a_step(finding) || finding->pattern == PL_POOL_SLACK)
            continue;
        if (finding->pattern == PL_GROWTH && finding->is_alarming)
            add_entry(&sections[PL_ADVICE_GROWTH], finding, size_of(answer, finding->bytes));
        else if (finding->pattern == PL_RECOMPILATION)
            add_entry(&sections[PL_ADVICE_RECOMPILATION], finding,
                      pl_intern(answer->arena, pl_duration(finding->compile_ns).text));
        else if (finding->rests_on_input)
            add_entry(&sections[PL_ADVICE_INSIDE], finding, size_of(answer, finding->bytes));
        else
            add_entry(&sections[PL_ADVICE_OTHER], finding, saving_of(answer, finding))->priority =
                finding->is_alarming ? PL_IF_ROOM : PL_DETAIL;
    }
}

static int largest_first(const void *left, const void *right) {
    const pl_advice *a = ((const pl_entry *)left)->finding, *b = ((const pl_entry *)right)->finding;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a->number, b->number);
}

/* One sentence for them all, since many programs leave every buffer to the end of the process. */
static const char *leak_words(const pl_answer *answer, const pl_space_answer *space) {
    const pl_advice *largest = NULL;
    uint64_t bytes = 0;
    size_t count = 0;
    PL_EACH (finding, &space->findings) {
        if ((*finding)->pattern != PL_MEMORY_LEAK || is_in_a_step(*finding))
            continue;
        count++;
        bytes += (*finding)->bytes;
        largest = !largest || (*finding)->bytes > largest->bytes ? *finding : largest;
    }
    if (!largest || bytes < LEAST_LEAK_BYTES)
        return NULL;
    const char *place = pl_place_text(answer->arena, largest->name ? largest->assigned_at
                                                                   : pl_user_line(largest->stack));
    return PL_WORDS_IN(answer, "Never released: %s%s, %s.",
                       largest->name ? PL_WORDS_IN(answer, "%s (%s)", largest->name, place)
                                     : PL_WORDS_IN(answer, "what %s makes", place),
                       count > 1 ? PL_WORDS_IN(answer, " and %zu more", count - 1) : "",
                       pl_size(bytes).text);
}

void pl_answer_sections(const pl_answer *answer, pl_space_answer *space) {
    static const pl_advice_section empty[PL_ADVICE_KINDS] = {
        [PL_ADVICE_PLAN] = {"Change, in this order", .figure_heading = "peak"},
        [PL_ADVICE_CHECKS] = {"Not known to be safe: check first", .figure_heading = "peak"},
        [PL_ADVICE_BESIDE] = {"Further, at a cost in time", .figure_heading = "peak"},
        [PL_ADVICE_CHECKPOINTS] = {"", .figure_heading = "peak, about"},
        [PL_ADVICE_POOL] = {"The pool", .figure_heading = "saves, alone"},
        [PL_ADVICE_GROWTH] = {"Growing", .figure_heading = "holds"},
        [PL_ADVICE_RECOMPILATION] = {"Compiled again and again", .figure_heading = "time"},
        [PL_ADVICE_INSIDE] = {"Seen inside", .figure_heading = "of"},
        [PL_ADVICE_WITHHELD] = {"Not advised", .figure_heading = "would save, at most"},
        [PL_ADVICE_OTHER] = {"Other findings", .figure_heading = "saves, alone"}};
    memcpy(space->sections, empty, sizeof empty);
    add_steps(answer, space, PL_ADVICE_PLAN);
    add_steps(answer, space, PL_ADVICE_CHECKS);
    add_beside(answer, space);
    add_checkpoints(answer, space);
    add_pool(answer, space);
    add_withheld(answer, space);
    add_the_rest(answer, space);
    pl_sort(&space->sections[PL_ADVICE_GROWTH].entries, largest_first);
    pl_sort(&space->sections[PL_ADVICE_INSIDE].entries, largest_first);
    for (pl_advice_kind kind = 0; kind < PL_ADVICE_KINDS; kind++)
        pl_keep(answer, &space->sections[kind].entries);
    space->leaks = leak_words(answer, space);
}
