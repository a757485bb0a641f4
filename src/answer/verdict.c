/* What is said under a space's advice: what was examined, and how low the peak could go.
 *
 * The patterns look only at when objects live. A smaller batch or another algorithm may save far
 * more, so a verdict never says that nothing can be gained. And a reader takes "No safe change was
 * found" for the whole screen, so it is said only if no space has any edit to advise. */
#include "answer/build.h"
#include "model/arrays.h"

enum {
    /* What a framework's own calls hold for a moment is out of the user's reach. */
    TIGHT_PERCENT = 2,
    NOTABLE_SHARE = 10,
};

static bool has(const pl_space_answer *space, pl_advice_kind kind) {
    return space->sections[kind].entries.count > 0;
}

static bool can_donate(const pl_space_answer *space) {
    PL_EACH (finding, &space->findings)
        if ((*finding)->pattern == PL_UNDONATED_ARGUMENT)
            return true;
    return false;
}

/* Whether it has an edit that lowers the peak at no cost in time. */
static bool has_changes(const pl_space_answer *space) {
    return space->checked_peak_bytes < space->peak_bytes;
}

static bool advises_an_edit(const pl_space_answer *space) {
    for (pl_advice_kind kind = 0; kind < PL_ADVICE_KINDS; kind++)
        if (has(space, kind) && kind != PL_ADVICE_WITHHELD && kind != PL_ADVICE_OTHER)
            return true;
    return false;
}

static bool some_escaped(const pl_space_answer *space) {
    PL_EACH (object, &space->heap->objects)
        if (object->space == space->index && object->escape)
            return true;
    return false;
}

static bool deep_mode_may_help(const pl_heap *heap) {
    if (heap->deep || heap->kind == PL_HEAP_TENSOR)
        return false;
    PL_EACH (site, &heap->sites)
        if (site->kind == PL_LAUNCH)
            return true;
    return false;
}

/* Returns NULL unless all that is alive at the peak is still needed then. */
static const char *all_is_needed(const pl_answer *answer, const pl_space_answer *space) {
    if (space->floor_bytes == PL_UNREAD || has_changes(space) || has(space, PL_ADVICE_WITHHELD))
        return NULL;
    const pl_outlook *outlook = &pl_analysis_of(answer, space->heap)->outlooks.items[space->index];
    bool at_floor = space->floor_bytes >= space->peak_bytes && !some_escaped(space);
    bool is_tight = space->heap->kind == PL_HEAP_TENSOR && !has(space, PL_ADVICE_GROWTH) &&
                    outlook->idle_bytes <= space->peak_bytes / 100 * TIGHT_PERCENT;
    if (!at_floor && !is_tight)
        return NULL;
    bool has_other_way = has(space, PL_ADVICE_BESIDE) || has(space, PL_ADVICE_CHECKPOINTS);
    return PL_WORDS_IN(
        answer,
        "No object can be freed sooner: %s at the peak is still needed. A lower peak takes %ssmaller "
        "objects, as with a smaller batch or work in chunks, which was not examined.%s",
        at_floor ? "all that is alive"
                 : PL_WORDS_IN(answer, "at least %d%% of what is alive", 100 - TIGHT_PERCENT),
        has_other_way ? "a change at a cost in time, or " : "",
        deep_mode_may_help(space->heap)
            ? " `peakline run --deep` shows which bytes the kernels really touch."
            : "");
}

static const char *floor_words(const pl_answer *answer, const pl_space_answer *space) {
    if (space->floor_bytes == PL_UNREAD)
        return "How low freeing objects sooner could take the peak is unknown.";
    return PL_WORDS_IN(
        answer, "Floor %s%s: the peak if each object lived only from its first use to its last%s.",
        pl_size(space->floor_bytes).text, some_escaped(space) ? " or less" : "",
        can_donate(space) ? ", without donation" : "");
}

/* A sentence that says where the rest of a space's advice is, or NULL. */
static const char *where_advice_is(const pl_answer *answer, const pl_space_answer *space) {
    const pl_space_answer *other = pl_counterpart(answer, space);
    bool is_of_arrays = space->heap->kind == PL_HEAP_ARRAY;
    if (other && !is_of_arrays && pl_has_array_pool(space->heap, space->index))
        return PL_WORDS_IN(answer, "What is in the pools has its advice under %s.", other->name);
    if (other && is_of_arrays && pl_unpooled_bytes(space, true) > space->peak_bytes / NOTABLE_SHARE)
        return PL_WORDS_IN(answer, "Arrays outside a pool have their advice under %s.",
                           other->name);
    return NULL;
}

static const char *rest_words(const pl_answer *answer, const pl_space_answer *space) {
    const pl_advice_section *rest = &space->sections[PL_ADVICE_OTHER];
    bool some_save = false;
    PL_EACH (entry, &rest->entries)
        some_save |= entry->finding->saves_bytes > 0;
    if (!rest->entries.count)
        return NULL;
    return PL_WORDS_IN(answer, "%zu %s%s not lower the peak%s", rest->entries.count,
                       has_changes(space) ? "more " : "",
                       rest->entries.count == 1 ? "finding does" : "findings do",
                       some_save ? " any further" : "");
}

static pl_verdict judge(const pl_answer *answer, const pl_space_answer *space, bool any_advises) {
    pl_verdict_kind with_steps = has(space, PL_ADVICE_PLAN)     ? PL_VERDICT_PLAN
                                 : has(space, PL_ADVICE_CHECKS) ? PL_VERDICT_CHECK
                                                                : PL_VERDICTS;
    pl_verdict verdict = {.kind = advises_an_edit(space) ? PL_VERDICT_ADVICE
                                  : space->is_host       ? PL_VERDICT_NOT_EXAMINED
                                                         : PL_VERDICT_NONE_FOUND};
    if (!space->is_host) {
        const char *floor = floor_words(answer, space), *elsewhere = where_advice_is(answer, space);
        const char *needed = elsewhere ? NULL : all_is_needed(answer, space);
        verdict.text = verdict.brief = floor;
        verdict.rest = rest_words(answer, space);
        if (elsewhere) {
            verdict.kind = PL_VERDICT_ELSEWHERE;
            verdict.text = verdict.brief = PL_WORDS_IN(answer, "%s %s", elsewhere, floor);
        } else if (needed) {
            verdict.kind = PL_VERDICT_ALL_NEEDED;
            verdict.text = needed;
            verdict.brief = "No object can be freed sooner.";
        } else if (verdict.kind == PL_VERDICT_NONE_FOUND) {
            verdict.brief = any_advises ? "The search for edits gave none for this peak."
                                        : "No safe change was found that lowers the peak.";
            verdict.text = PL_WORDS_IN(answer, "%s Lifetimes were examined, and sizes were not. %s",
                                       verdict.brief, floor);
        }
    } else {
        verdict.text =
            pl_analysis_of(answer, space->heap)->has_host_variables
                ? "The host was examined only for growth and for variables that are never read again."
                : "The host was examined only for growth, because uses of its memory are not recorded.";
        verdict.brief = space->is_brief ? NULL : verdict.text;
    }
    verdict.kind = PL_MIN(verdict.kind, with_steps);
    return verdict;
}

void pl_answer_verdicts(pl_answer *answer) {
    static const char *const names[PL_VERDICTS] = {[PL_VERDICT_PLAN] = "plan",
                                                   [PL_VERDICT_CHECK] = "check",
                                                   [PL_VERDICT_ELSEWHERE] = "elsewhere",
                                                   [PL_VERDICT_ALL_NEEDED] = "all_needed",
                                                   [PL_VERDICT_ADVICE] = "advice",
                                                   [PL_VERDICT_NOT_EXAMINED] = "not_examined",
                                                   [PL_VERDICT_NONE_FOUND] = "none_found"};
    bool any_advises = false;
    PL_EACH (space, &answer->spaces)
        any_advises |= advises_an_edit(space);
    PL_EACH (space, &answer->spaces) {
        space->verdict = judge(answer, space, any_advises);
        space->verdict.name = names[space->verdict.kind];
    }
}
