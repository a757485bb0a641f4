/* Edits shorten lives, so making them all gives the lowest peak that can be had, or nearly: moving
 * a Python assignment also lengthens a life. The search starts there, and takes edits away for as
 * long as the peak does not rise. That finds edits that pay only together, which adding them one at
 * a time would not.
 *
 * The plan is made of safe edits. The same search then goes on from it with all the others, and
 * gives the steps to check. */
#include "analysis/plan/plan.h"

#include "analysis/patterns/patterns.h"
#include "analysis/tensors/recompute.h"

enum {
    OFFLOAD_ROUNDS = 4,
    /* Nearly every variable holds some small tensor, and this share of a peak is worth no edit. */
    SLACK_SHARE = 200,
};

typedef PL_ARRAY(pl_finding *) selection;

typedef struct {
    pl_analysis *analysis;
    uint32_t space;
    bool has_slack;
    bool admits_doubts; /* The plan is made, and the steps that are added now are to check. */
    pl_simulator simulator;
    pl_made_edits fixes;
    pl_progress *progress;
    size_t replays, expected_replays;
} planner;

static pl_made_edit as_made(pl_fix fix) {
    return (pl_made_edit){&fix.edit->effects, fix.waits};
}

void pl_simulate_findings(pl_simulator *simulator, const pl_analysis *analysis, uint32_t space,
                          bool draws_curves, const pl_effects *extra) {
    pl_effects_list edits = {0};
    PL_EACH (finding, &analysis->findings) {
        const pl_options *options = &finding->options;
        if (finding->space != space)
            continue;
        pl_push(&edits, &options->strongest.edit->effects);
        if (options->simplest.edit != options->strongest.edit)
            pl_push(&edits, &options->simplest.edit->effects);
    }
    if (extra)
        pl_push(&edits, extra);
    pl_simulator_start(
        simulator, (pl_simulated_space){analysis->heap, space, &analysis->intervals, draws_curves},
        &edits);
    pl_array_free(&edits);
}

static pl_peak peak_with(planner *state, pl_finding *const *findings, size_t count) {
    state->fixes.count = 0;
    for (size_t i = 0; i < count; i++)
        pl_push(&state->fixes, as_made(findings[i]->fix));
    if (state->progress)
        state->progress("planning", (double)state->replays / (double)state->expected_replays);
    state->replays += state->replays + 1 < state->expected_replays;
    return pl_simulator_peak(&state->simulator, &state->fixes);
}

/* Reuse comes only after these, because releasing the donor saves as much where that can be done.
 */
static bool can_be_planned(const pl_finding *finding) {
    return pl_edit_traits(finding->fix.edit)->planning == PL_PLANNED;
}

/* Donation counts as one: it goes beside the plan too, since what it saves is only a bound. */
static bool is_offload(const pl_finding *finding) {
    return pl_edit_traits(finding->fix.edit)->planning == PL_BESIDE_THE_PLAN;
}

/* Finds the easiest form of one finding's edit that leaves the selection's peak as it is. */
static void simplify(planner *state, pl_finding *finding, pl_finding *const *findings, size_t count,
                     uint64_t peak) {
    const pl_fix strongest = finding->fix;
    const pl_edit *edits[] = {finding->options.simplest.edit, finding->options.strongest.edit};
    for (size_t i = edits[0] == edits[1]; i < PL_COUNT(edits); i++) {
        const pl_edit *edit = edits[i];
        if (pl_edit_is_safe(edit) != pl_edit_is_safe(strongest.edit))
            continue;
        bool always_waits =
            edit->change.must_wait || edit->change.wait_moves || edit->change.action == PL_WAIT;
        for (int waits = always_waits; waits <= (edit->effects.queues.count > 0); waits++) {
            finding->fix = (pl_fix){edit, waits};
            if ((edit == strongest.edit && waits == strongest.waits) || !count ||
                peak_with(state, findings, count).bytes <= peak)
                return;
        }
    }
    finding->fix = strongest;
}

static int welcome_of(const pl_edit *edit) {
    return pl_edit_traits(edit)->preference;
}

static int least_welcome_first(const void *left, const void *right) {
    const pl_finding *a = *(const pl_finding *const *)left, *b = *(const pl_finding *const *)right;
    const pl_edit *first = a->options.simplest.edit, *second = b->options.simplest.edit;
    if (is_offload(a) != is_offload(b))
        return is_offload(a) ? -1 : 1;
    if (pl_edit_is_safe(a->fix.edit) != pl_edit_is_safe(b->fix.edit))
        return pl_edit_is_safe(a->fix.edit) ? 1 : -1;
    if (welcome_of(first) != welcome_of(second))
        return PL_ORDER(welcome_of(first), welcome_of(second));
    if (!first->premises.loop != !second->premises.loop)
        return first->premises.loop ? -1 : 1;
    /* What is of no use at all should go before anything else is touched. */
    if ((first->change.action == PL_REMOVE) != (second->change.action == PL_REMOVE))
        return first->change.action == PL_REMOVE ? 1 : -1;
    return a->bytes != b->bytes ? PL_ORDER(a->bytes, b->bytes) : PL_ORDER(b, a);
}

/* Takes away what is not needed for the lowest peak, and simplifies the rest. The first `fixed`
 * findings stay as they are. */
static void prune(planner *state, selection *kept, size_t fixed) {
    if (kept->count == fixed || !kept->items)
        return;
    uint64_t lowest = peak_with(state, kept->items, kept->count).bytes;
    uint64_t tolerable = state->has_slack ? lowest + lowest / SLACK_SHARE : 0;
    qsort((void *)(kept->items + fixed), kept->count - fixed, sizeof(pl_finding *),
          least_welcome_first);
    for (size_t i = fixed; i < kept->count;) {
        pl_finding *finding = kept->items[i];
        pl_remove(kept, i);
        uint64_t without = peak_with(state, kept->items, kept->count).bytes;
        if (without <= PL_MAX(lowest, tolerable)) {
            lowest = without;
            continue;
        }
        pl_open_gap(kept, i);
        kept->items[i++] = finding;
    }
    for (size_t i = fixed; i < kept->count; i++)
        if (can_be_planned(kept->items[i]) && !kept->items[i]->beside_plan)
            simplify(state, kept->items[i], kept->items, kept->count, lowest);
}

/* Moves to position `next` the edit that takes most away at the present peak. */
static void choose_next(const planner *state, selection *kept, size_t next, uint32_t tick) {
    size_t best = next;
    uint64_t most = 0;
    for (size_t i = next; i < kept->count; i++) {
        uint64_t relief =
            pl_simulator_relief(&state->simulator, &kept->items[i]->fix.edit->effects, tick);
        if (relief >= most) {
            most = relief;
            best = i;
        }
    }
    pl_finding *chosen = kept->items[best];
    pl_remove(kept, best);
    pl_open_gap(kept, next);
    kept->items[next] = chosen;
}

static void add_step(planner *state, pl_plan_step step) {
    pl_analysis *analysis = state->analysis;
    PL_EACH (index, &step.findings) {
        pl_finding *finding = &analysis->findings.items[*index];
        finding->planned = !state->admits_doubts;
        finding->to_check = state->admits_doubts;
    }
    pl_plan *plan = state->admits_doubts ? &analysis->checks : &analysis->plan;
    pl_push(plan, step);
}

/* Makes steps of all but the first `fixed` findings, which give `peak`. A step ends as soon as the
 * peak has fallen. Returns the peak after the last. */
static uint64_t add_steps(planner *state, selection *kept, size_t fixed, pl_peak peak) {
    pl_analysis *analysis = state->analysis;
    pl_plan_step step = {.space = state->space, .peak_bytes_after = peak.bytes};
    for (size_t next = fixed; next < kept->count; next++) {
        choose_next(state, kept, next, peak.tick);
        pl_push(&step.findings, (uint32_t)(kept->items[next] - analysis->findings.items));
        peak = peak_with(state, kept->items, next + 1);
        bool may_go_on = state->has_slack && next + 1 < kept->count;
        if (peak.bytes + (may_go_on ? peak.bytes / SLACK_SHARE : 0) >= step.peak_bytes_after)
            continue;
        step.peak_bytes_after = peak.bytes;
        add_step(state, step);
        step.findings = (pl_indexes){0};
    }
    pl_array_free(&step.findings);
    return step.peak_bytes_after;
}

static bool is_in_a_step(const pl_finding *finding) {
    return finding->planned || finding->to_check;
}

static void value_alone(planner *state, pl_finding *finding, pl_peak recorded) {
    const pl_edit *edit = finding->fix.edit;
    bool may_save = (can_be_planned(finding) || edit->change.action == PL_REUSE) &&
                    (finding->fix.waits ||
                     pl_simulator_relief(&state->simulator, &edit->effects, recorded.tick));
    uint64_t peak = may_save ? peak_with(state, &finding, 1).bytes : recorded.bytes;
    finding->saves_bytes = recorded.bytes - PL_MIN(peak, recorded.bytes);
    if (!is_in_a_step(finding) && !finding->beside_plan && can_be_planned(finding))
        simplify(state, finding, &finding, finding->saves_bytes > 0, peak);
}

static void select_findings(const planner *state, selection *chosen,
                            bool (*wanted)(const pl_finding *)) {
    PL_EACH (finding, &state->analysis->findings)
        if (finding->space == state->space && wanted(finding))
            pl_push(chosen, finding);
}

static bool is_planned(const pl_finding *finding) {
    return finding->planned;
}

static bool is_safe_to_plan(const pl_finding *finding) {
    return can_be_planned(finding) && pl_edit_is_safe(finding->fix.edit);
}

static bool acts_on(const pl_edit *edit, const pl_group *group) {
    PL_EACH (binding, &edit->bindings)
        if (binding->group == group)
            return true;
    return edit->group == group || (edit->change.action == PL_REUSE && edit->change.donor == group);
}

static bool conflicts_with(const pl_finding *finding, const pl_edit *reuse) {
    return finding->fix.edit != reuse && (acts_on(finding->fix.edit, reuse->group) ||
                                          acts_on(finding->fix.edit, reuse->change.donor));
}

/* Returns the peak after them. */
static uint64_t add_reuses(planner *state, uint64_t peak) {
    pl_analysis *analysis = state->analysis;
    selection chosen = {0};
    select_findings(state, &chosen, is_in_a_step);
    PL_EACH (finding, &analysis->findings) {
        const pl_edit *edit = finding->fix.edit;
        bool possible = finding->space == state->space && edit->change.action == PL_REUSE &&
                        pl_edit_is_safe(edit) != state->admits_doubts;
        for (size_t i = 0; possible && i < chosen.count; i++)
            possible = !conflicts_with(chosen.items[i], edit);
        if (!possible)
            continue;
        pl_push(&chosen, finding);
        pl_plan_step step = {state->space, .peak_bytes_after =
                                               peak_with(state, chosen.items, chosen.count).bytes};
        if (step.peak_bytes_after >= peak) {
            chosen.count--;
            continue;
        }
        pl_push(&step.findings, (uint32_t)(finding - analysis->findings.items));
        add_step(state, step);
        peak = step.peak_bytes_after;
        PL_EACH (other, &analysis->findings)
            other->ruled_out |= conflicts_with(other, edit);
    }
    pl_array_free(&chosen);
    return peak;
}

/* Adds the steps that some findings give on top of the plan. Returns the peak after them. */
static uint64_t go_on_with(planner *state, bool (*wanted)(const pl_finding *)) {
    selection kept = {0};
    select_findings(state, &kept, is_planned);
    size_t fixed = kept.count;
    pl_peak start = peak_with(state, kept.items, fixed);
    select_findings(state, &kept, wanted);
    state->expected_replays += 4 * (kept.count - fixed);
    bool lengthens = false;
    PL_EACH (finding, &kept)
        PL_EACH (effect, &(*finding)->fix.edit->effects.on_objects)
            lengthens |= effect->kind == PL_EFFECT_ENDS_LATER;
    uint64_t peak = start.bytes;
    if (lengthens || peak_with(state, kept.items, kept.count).bytes < peak) {
        prune(state, &kept, fixed);
        peak = add_steps(state, &kept, fixed, start);
    }
    pl_array_free(&kept);
    return add_reuses(state, peak);
}

/* A safe edit is among these because it may pay only together with a doubtful one. */
static bool could_follow_plan(const pl_finding *finding) {
    return can_be_planned(finding) && !finding->planned && !finding->ruled_out;
}

static bool has_doubts(const planner *state) {
    PL_EACH (finding, &state->analysis->findings)
        if (finding->space == state->space && !is_offload(finding) &&
            !pl_edit_is_safe(finding->fix.edit))
            return true;
    return false;
}

static bool could_go_beside_plan(const pl_finding *finding) {
    return !finding->planned && !finding->ruled_out &&
           (is_safe_to_plan(finding) || is_offload(finding));
}

/* Selects the plan and then all else that could help. Returns the size of the plan. */
static size_t select_everything(const planner *state, selection *chosen) {
    chosen->count = 0;
    select_findings(state, chosen, is_planned);
    size_t planned = chosen->count;
    select_findings(state, chosen, could_go_beside_plan);
    return planned;
}

/* Offloading one object can bring another peak to the top, so the search is repeated. */
static void find_offloads(planner *state, uint32_t recorded_position) {
    pl_analysis *analysis = state->analysis;
    selection chosen = {0};
    for (unsigned round = 0; round < OFFLOAD_ROUNDS; round++) {
        size_t known = analysis->findings.count;
        select_everything(state, &chosen);
        uint32_t position = pl_simulator_position(
            &state->simulator, peak_with(state, chosen.items, chosen.count).tick);
        pl_find_temporary_idleness(analysis, state->space, position);
        if (round == 0 && position != recorded_position)
            pl_find_temporary_idleness(analysis, state->space, recorded_position);
        if (analysis->findings.count == known)
            break;
        pl_simulator_free(&state->simulator);
        pl_simulate_findings(&state->simulator, analysis, state->space, false, NULL);
    }
    pl_array_free(&chosen);
}

/* An offload may need further edits that the plan had no use for. It is worth what it saves once
 * the plan and those have been made. */
static void choose_offloads(planner *state, pl_outlook *outlook) {
    selection chosen = {0}, offloads = {0};
    size_t planned = select_everything(state, &chosen);
    select_findings(state, &offloads, is_offload);
    uint64_t lowest =
        offloads.count ? peak_with(state, chosen.items, chosen.count).bytes : UINT64_MAX;
    outlook->offloaded_peak_bytes = outlook->planned_peak_bytes;
    if (lowest < outlook->planned_peak_bytes) {
        prune(state, &chosen, planned);
        outlook->offloaded_peak_bytes = peak_with(state, chosen.items, chosen.count).bytes;
        for (size_t i = chosen.count; i-- > planned;) {
            chosen.items[i]->beside_plan = true;
            if (is_offload(chosen.items[i]))
                pl_remove(&chosen, i);
        }
        PL_EACH (offload, &offloads) {
            pl_push(&chosen, *offload);
            uint64_t peak = peak_with(state, chosen.items, chosen.count).bytes;
            (*offload)->saves_bytes =
                outlook->planned_peak_bytes - PL_MIN(peak, outlook->planned_peak_bytes);
            chosen.count--;
        }
    }
    pl_array_free(&chosen);
    pl_array_free(&offloads);
}

static int lowest_first(const void *left, const void *right) {
    const pl_recompute *a = left, *b = right;
    if (a->space != b->space)
        return PL_ORDER(a->space, b->space);
    return a->peak_bytes_after != b->peak_bytes_after
               ? PL_ORDER(a->peak_bytes_after, b->peak_bytes_after)
               : PL_ORDER(b->count, a->count);
}

static void find_recomputes(planner *state) {
    pl_analysis *analysis = state->analysis;
    uint64_t planned = analysis->outlooks.items[state->space].planned_peak_bytes;
    pl_recomputes ways = {0};
    pl_list_recomputes(analysis->heap, state->space, &ways);
    PL_EACH (way, &ways) {
        pl_effects effects = {0};
        pl_add_recompute_effects(analysis->heap, way, &effects);
        pl_simulator_free(&state->simulator);
        pl_simulate_findings(&state->simulator, analysis, state->space, false, &effects);
        pl_fixes_with(&state->fixes, analysis, state->space, NULL);
        pl_push(&state->fixes, (pl_made_edit){&effects, false});
        way->peak_bytes_after = pl_simulator_peak(&state->simulator, &state->fixes).bytes;
        if (way->peak_bytes_after < planned - planned / 50)
            pl_push(&analysis->recomputes, *way);
        pl_effects_free(&effects);
    }
    pl_sort(&analysis->recomputes, lowest_first);
    pl_array_free(&ways);
}

void pl_make_plan(pl_analysis *analysis, uint32_t space, pl_progress *progress) {
    planner state = {.analysis = analysis,
                     .space = space,
                     .has_slack = analysis->heap->kind == PL_HEAP_TENSOR,
                     .progress = progress,
                     .expected_replays = 4};
    pl_outlook *outlook = &analysis->outlooks.items[space];
    pl_simulate_findings(&state.simulator, analysis, space, false, NULL);
    pl_peak recorded = peak_with(&state, NULL, 0);
    uint64_t planned = go_on_with(&state, is_safe_to_plan);
    if (planned < recorded.bytes)
        outlook->planned_peak_bytes = planned;
    if (analysis->heap->kind != PL_HEAP_TENSOR)
        find_offloads(&state, pl_simulator_position(&state.simulator, recorded.tick));
    choose_offloads(&state, outlook);
    state.admits_doubts = true;
    uint64_t checked = has_doubts(&state) ? go_on_with(&state, could_follow_plan) : planned;
    outlook->checked_peak_bytes = checked < planned ? checked : outlook->planned_peak_bytes;
    recorded = peak_with(&state, NULL, 0); /* The ticks may have changed. */
    PL_EACH (finding, &analysis->findings)
        if (finding->space == space && !is_offload(finding))
            value_alone(&state, finding, recorded);
    if (analysis->heap->tensors)
        find_recomputes(&state);
    pl_array_free(&state.fixes);
    pl_simulator_free(&state.simulator);
}

void pl_plan_free(pl_plan *plan) {
    PL_EACH (step, plan)
        pl_array_free(&step->findings);
    pl_array_free(plan);
}

static size_t number_in(const pl_plan *plan, const pl_analysis *analysis,
                        const pl_finding *finding) {
    size_t number = 0;
    PL_EACH (step, plan) {
        number += step->space == finding->space;
        PL_EACH (index, &step->findings)
            if (&analysis->findings.items[*index] == finding)
                return number;
    }
    return 0;
}

size_t pl_step_number(const pl_analysis *analysis, const pl_finding *finding) {
    return finding->planned ? number_in(&analysis->plan, analysis, finding) : 0;
}

/* Adds the edits of a space's first `count` steps. */
static void add_fixes(pl_made_edits *fixes, const pl_analysis *analysis, const pl_plan *plan,
                      uint32_t space, size_t count) {
    for (size_t i = 0; count && i < plan->count; i++) {
        if (plan->items[i].space != space)
            continue;
        count--;
        PL_EACH (index, &plan->items[i].findings)
            pl_push(fixes, as_made(analysis->findings.items[*index].fix));
    }
}

void pl_fixes_with(pl_made_edits *fixes, const pl_analysis *analysis, uint32_t space,
                   const pl_finding *finding) {
    fixes->count = 0;
    if (finding && !is_in_a_step(finding) && !finding->beside_plan) {
        if (can_be_planned(finding) || is_offload(finding) ||
            finding->fix.edit->change.action == PL_REUSE)
            pl_push(fixes, as_made(finding->fix));
        return;
    }
    add_fixes(fixes, analysis, &analysis->plan, space,
              finding && finding->planned ? pl_step_number(analysis, finding) : SIZE_MAX);
    if (!finding || finding->planned)
        return;
    if (finding->to_check) {
        add_fixes(fixes, analysis, &analysis->checks, space,
                  number_in(&analysis->checks, analysis, finding));
        return;
    }
    PL_EACH (other, &analysis->findings)
        if (other->space == space && other->beside_plan &&
            (other == finding || !is_offload(other) || !is_offload(finding)))
            pl_push(fixes, as_made(other->fix));
}
