/* The plan is made of safe edits. The same search then goes on from it with all the others, and
 * gives the steps to check. planner.h describes that search. */
#include "analysis/plan/plan.h"

#include "analysis/plan/planner.h"
#include "base/assert.h"

enum {
    LEAST_STEP_SHARE = 100,   /* Of the space's peak. */
    SIMULATIONS_PER_EDIT = 4, /* Roughly, for the progress bar. */
};

/* Makes a step of the findings from `first` up to `end`, or adds them to the latest step. */
static void add_step(pl_planner *planner, pl_plan *steps, const pl_selection *kept, size_t first,
                     size_t end, uint64_t peak, bool joins_latest) {
    pl_analysis *analysis = planner->analysis;
    if (!joins_latest)
        pl_push(steps, (pl_plan_step){.space = planner->space});
    pl_last(steps)->peak_bytes_after = peak;
    for (size_t i = first; i < end; i++) {
        pl_finding *finding = kept->findings.items[i];
        finding->planned = steps == &analysis->plan;
        finding->to_check = !finding->planned;
        PL_ASSERT(finding->to_check || pl_edit_is_safe(finding->fix.edit));
        pl_push(&pl_last(steps)->findings, (uint32_t)(finding - analysis->findings.items));
    }
}

/* Of the edits from `next` on, moves the one that takes most away at a tick to that place. */
static void choose_next(const pl_planner *planner, pl_selection *kept, size_t next, uint32_t tick) {
    size_t best = next;
    uint64_t most = 0;
    for (size_t i = next; i < kept->findings.count; i++) {
        const pl_edit *edit = kept->findings.items[i]->fix.edit;
        uint64_t relief = pl_simulator_relief(&planner->simulator, &edit->effects, tick);
        if (relief >= most) {
            most = relief;
            best = i;
        }
    }
    pl_finding *chosen = kept->findings.items[best];
    pl_remove(&kept->findings, best);
    pl_open_gap(&kept->findings, next);
    kept->findings.items[next] = chosen;
}

/* Puts the optional edits in order, and divides them into steps. A step ends as soon as the peak
 * has fallen by enough, so an edit that gains little by itself shares a step with the one that it
 * enables. `peak` is that before the first. Returns the peak after the last. */
static uint64_t add_steps(pl_planner *planner, pl_plan *steps, pl_selection *kept, pl_peak peak) {
    uint64_t reached = peak.bytes;
    size_t first = kept->fixed, count = kept->findings.count;
    for (size_t end = first + 1; end <= count; end++) {
        choose_next(planner, kept, end - 1, peak.tick);
        peak = pl_peak_with(planner, kept->findings.items, end);
        bool is_enough = peak.bytes + planner->least_saving <= reached;
        bool is_remainder = end == count && first > kept->fixed && peak.bytes < reached;
        if (!is_enough && !is_remainder)
            continue;
        add_step(planner, steps, kept, first, end, peak.bytes, !is_enough);
        reached = peak.bytes;
        first = end;
    }
    return reached;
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

/* Reuse comes last, because releasing the donor saves as much where that can be done. It cannot be
 * combined with another edit to either object. Returns the peak after these steps. */
static uint64_t add_reuses(pl_planner *planner, pl_plan *steps, uint64_t reached) {
    pl_analysis *analysis = planner->analysis;
    pl_selection chosen = pl_select(planner, pl_is_in_a_step, NULL);
    PL_EACH (finding, &analysis->findings) {
        const pl_edit *edit = finding->fix.edit;
        bool possible = finding->space == planner->space &&
                        pl_planning_of(finding) == PL_PLANNED_LAST &&
                        pl_edit_is_safe(edit) == (steps == &analysis->plan);
        PL_EACH (other, &chosen.findings)
            possible = possible && !conflicts_with(*other, edit);
        if (!possible)
            continue;
        pl_push(&chosen.findings, finding);
        uint64_t peak = pl_peak_with_all(planner, &chosen).bytes;
        if (peak + planner->least_saving > reached) {
            chosen.findings.count--;
            continue;
        }
        add_step(planner, steps, &chosen, chosen.findings.count - 1, chosen.findings.count, peak,
                 false);
        reached = peak;
        PL_EACH (other, &analysis->findings)
            other->ruled_out |= conflicts_with(other, edit);
    }
    pl_array_free(&chosen.findings);
    return reached;
}

/* If no edit lengthens a life, then no choice among them does better than all together. */
static bool lengthens_a_life(const pl_selection *selection) {
    PL_EACH (finding, &selection->findings)
        PL_EACH (effect, &(*finding)->fix.edit->effects.on_objects)
            if (effect->kind == PL_EFFECT_ENDS_LATER)
                return true;
    return false;
}

/* Adds the steps that some findings give on top of the plan. Returns the peak after them. */
static uint64_t go_on_with(pl_planner *planner, pl_plan *steps, pl_finding_test *is_wanted) {
    pl_selection kept = pl_select(planner, pl_is_planned, is_wanted);
    pl_peak start = pl_peak_with(planner, kept.findings.items, kept.fixed);
    planner->expected_simulations += SIMULATIONS_PER_EDIT * (kept.findings.count - kept.fixed);
    uint64_t reached = start.bytes;
    if (pl_peak_with_all(planner, &kept).bytes + planner->least_saving <= reached ||
        lengthens_a_life(&kept)) {
        pl_simplify_all(planner, &kept, pl_prune(planner, &kept));
        reached = add_steps(planner, steps, &kept, start);
    }
    pl_array_free(&kept.findings);
    return add_reuses(planner, steps, reached);
}

/* A safe edit is among these because it may pay only together with a doubtful one. */
static bool could_follow_plan(const pl_finding *finding) {
    return pl_planning_of(finding) == PL_PLANNED && !finding->planned && !finding->ruled_out;
}

static bool has_doubts(const pl_planner *planner) {
    PL_EACH (finding, &planner->analysis->findings)
        if (finding->space == planner->space && pl_planning_of(finding) != PL_BESIDE_THE_PLAN &&
            !pl_edit_is_safe(finding->fix.edit))
            return true;
    return false;
}

/* Works out what an edit saves with nothing else changed. Most cannot touch the peak, which takes
 * no simulation to see. */
static void value_alone(pl_planner *planner, pl_finding *finding, pl_peak recorded) {
    bool may_save =
        finding->fix.waits ||
        pl_simulator_relief(&planner->simulator, &finding->fix.edit->effects, recorded.tick);
    uint64_t peak = may_save ? pl_peak_with(planner, &finding, 1).bytes : recorded.bytes;
    finding->saves_bytes = recorded.bytes - PL_MIN(peak, recorded.bytes);
    if (!pl_is_in_a_step(finding) && !finding->beside_plan && pl_planning_of(finding) == PL_PLANNED)
        pl_simplify(planner, finding, &finding, finding->saves_bytes > 0, peak);
}

static void make_plan(pl_analysis *analysis, uint32_t space, pl_progress *progress) {
    uint64_t peak_bytes = PL_MAX(analysis->heap->spaces.items[space].peak_bytes, 1);
    pl_planner planner = {.analysis = analysis,
                          .space = space,
                          .least_saving = (peak_bytes + LEAST_STEP_SHARE - 1) / LEAST_STEP_SHARE,
                          .progress = progress,
                          .expected_simulations = SIMULATIONS_PER_EDIT};
    pl_outlook *outlook = &analysis->outlooks.items[space];
    pl_planner_restart(&planner, NULL);
    pl_peak recorded = pl_peak_with(&planner, NULL, 0);
    uint64_t planned = go_on_with(&planner, &analysis->plan, pl_is_spare);
    if (planned < recorded.bytes)
        outlook->planned_peak_bytes = planned;
    pl_plan_offloads(&planner, pl_simulator_position(&planner.simulator, recorded.tick));
    uint64_t checked =
        has_doubts(&planner) ? go_on_with(&planner, &analysis->checks, could_follow_plan) : planned;
    outlook->checked_peak_bytes = checked < planned ? checked : outlook->planned_peak_bytes;
    recorded = pl_peak_with(&planner, NULL, 0); /* Offloads have added ticks. */
    PL_EACH (finding, &analysis->findings)
        if (finding->space == space && pl_planning_of(finding) != PL_BESIDE_THE_PLAN)
            value_alone(&planner, finding, recorded);
    if (analysis->heap->kind == PL_HEAP_TENSOR)
        pl_plan_checkpointing(&planner);
    pl_array_free(&planner.made);
    pl_simulator_free(&planner.simulator);
}

/* To release an object with commands pending is good practice, unless it raises the peak. */
static bool is_needless_wait(const pl_finding *finding) {
    const pl_options *options = &finding->options;
    bool is_strongest = finding->fix.edit == options->strongest.edit;
    return (is_strongest ? options->strongest : options->simplest).only_lingers &&
           !pl_is_in_a_step(finding) && !finding->beside_plan && !finding->saves_bytes;
}

static void renumber(pl_indexes *findings, const uint32_t *moved_to) {
    PL_EACH (index, findings)
        *index = moved_to[*index];
}

static void drop_needless_waits(pl_analysis *analysis) {
    uint32_t *moved_to = pl_allocate(analysis->findings.count * sizeof *moved_to);
    size_t kept = 0;
    for (size_t i = 0; i < analysis->findings.count; i++) {
        moved_to[i] = (uint32_t)kept;
        if (!is_needless_wait(&analysis->findings.items[i]))
            analysis->findings.items[kept++] = analysis->findings.items[i];
    }
    analysis->findings.count = kept;
    PL_EACH (step, &analysis->plan)
        renumber(&step->findings, moved_to);
    PL_EACH (step, &analysis->checks)
        renumber(&step->findings, moved_to);
    PL_EACH (way, &analysis->recomputes)
        renumber(&way->further, moved_to);
    pl_free(moved_to, 0);
}

void pl_make_plans(pl_analysis *analysis, pl_progress *progress) {
    for (uint32_t space = 0; space < analysis->heap->spaces.count; space++)
        if (!analysis->heap->spaces.items[space].peak_is_old)
            make_plan(analysis, space, progress);
    drop_needless_waits(analysis);
}

static void free_steps(pl_plan *steps) {
    PL_EACH (step, steps)
        pl_array_free(&step->findings);
    pl_array_free(steps);
}

void pl_plans_free(pl_analysis *analysis) {
    free_steps(&analysis->plan);
    free_steps(&analysis->checks);
    PL_EACH (way, &analysis->recomputes)
        pl_array_free(&way->further);
    pl_array_free(&analysis->recomputes);
}
