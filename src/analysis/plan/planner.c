#include "analysis/plan/planner.h"

#include "base/assert.h"

enum {
    /* Edits that are each too small for a step are kept if together they are worth this many. */
    STEPS_WORTH_THE_TROUBLE = 5
};

void pl_planner_restart(pl_planner *planner, const pl_effects *extra) {
    pl_simulator_free(&planner->simulator);
    pl_simulate_findings(&planner->simulator, planner->analysis, planner->space, false, extra);
    planner->extra = extra;
}

pl_peak pl_peak_with(pl_planner *planner, pl_finding *const *findings, size_t count) {
    planner->made.count = 0;
    for (size_t i = 0; i < count; i++)
        pl_push(&planner->made, pl_as_made(findings[i]->fix));
    if (planner->extra)
        pl_push(&planner->made, (pl_made_edit){.effects = planner->extra});
    if (planner->progress)
        planner->progress("planning",
                          (double)planner->simulations / (double)planner->expected_simulations);
    planner->simulations += planner->simulations + 1 < planner->expected_simulations;
    return pl_simulator_peak(&planner->simulator, &planner->made);
}

static void add_findings(const pl_planner *planner, pl_selection *selection,
                         pl_finding_test *is_wanted) {
    PL_EACH (finding, &planner->analysis->findings)
        if (finding->space == planner->space && is_wanted(finding))
            pl_push(&selection->findings, finding);
}

pl_selection pl_select(const pl_planner *planner, pl_finding_test *is_fixed,
                       pl_finding_test *is_optional) {
    pl_selection selection = {0};
    add_findings(planner, &selection, is_fixed);
    selection.fixed = selection.findings.count;
    if (is_optional)
        add_findings(planner, &selection, is_optional);
    return selection;
}

bool pl_is_planned(const pl_finding *finding) {
    return finding->planned;
}

bool pl_is_spare(const pl_finding *finding) {
    return pl_planning_of(finding) == PL_PLANNED && pl_edit_is_safe(finding->fix.edit) &&
           !finding->planned && !finding->ruled_out;
}

/* Where either of two edits would do, the one that is tried first is the one that is dropped. */
static int least_welcome_first(const void *left, const void *right) {
    const pl_finding *a = *(const pl_finding *const *)left, *b = *(const pl_finding *const *)right;
    const pl_edit *first = a->options.simplest.edit, *second = b->options.simplest.edit;
    /* The most important comes first, and the higher figure is the more welcome. */
    const int merits[][2] = {
        {pl_planning_of(a) != PL_BESIDE_THE_PLAN, pl_planning_of(b) != PL_BESIDE_THE_PLAN},
        {pl_edit_is_safe(a->fix.edit), pl_edit_is_safe(b->fix.edit)},
        {pl_edit_traits(first)->preference, pl_edit_traits(second)->preference},
        {!first->premises.loop, !second->premises.loop},
        {first->change.action == PL_REMOVE, second->change.action == PL_REMOVE},
    };
    for (size_t i = 0; i < PL_COUNT(merits); i++)
        if (merits[i][0] != merits[i][1])
            return PL_ORDER(merits[i][0], merits[i][1]);
    return a->bytes != b->bytes ? PL_ORDER(a->bytes, b->bytes) : PL_ORDER(b, a);
}

/* Drops, one after another, each optional edit without which the peak rises by less than `worth`.
 * Stops early once the peak has reached `limit`. Returns the peak. */
static uint64_t drop_edits(pl_planner *planner, pl_selection *kept, uint64_t peak, uint64_t worth,
                           uint64_t limit) {
    for (size_t i = kept->fixed; i < kept->findings.count && peak < limit;) {
        pl_finding *finding = kept->findings.items[i];
        pl_remove(&kept->findings, i);
        uint64_t without = pl_peak_with_all(planner, kept).bytes;
        if (without < peak + worth) {
            peak = without;
            continue;
        }
        pl_open_gap(&kept->findings, i);
        kept->findings.items[i++] = finding;
    }
    return peak;
}

/* An edit is judged by what the final peak would be without it. So one that lowers the peak only a
 * little at first stays if a later edit depends on it: with peaks of 100 and 99.5, the edit for the
 * first gains 0.5 alone, but without it the edit for the second gains nothing.
 *
 * Unrolled code can have hundreds of edits that are each too small, and together halve the peak.
 * Then only those are dropped that gain nothing at all. */
uint64_t pl_prune(pl_planner *planner, pl_selection *selection) {
    uint64_t lowest = pl_peak_with_all(planner, selection).bytes;
    size_t optional = selection->findings.count - selection->fixed;
    if (!optional || !selection->findings.items)
        return lowest;
    qsort((void *)(selection->findings.items + selection->fixed), optional, sizeof(pl_finding *),
          least_welcome_first);
    pl_selection kept = {.fixed = selection->fixed};
    PL_EACH (finding, &selection->findings)
        pl_push(&kept.findings, *finding);
    uint64_t limit = lowest + STEPS_WORTH_THE_TROUBLE * planner->least_saving, peak = lowest;
    /* Once the peak has changed, an edit that was kept earlier may no longer be worth it. */
    for (uint64_t before = UINT64_MAX; peak != before;) {
        before = peak;
        peak = drop_edits(planner, &kept, peak, planner->least_saving, limit);
    }
    if (peak >= limit) {
        pl_array_free(&kept.findings);
        return drop_edits(planner, selection, lowest, 1, UINT64_MAX);
    }
    pl_array_free(&selection->findings);
    *selection = kept;
    return peak;
}

void pl_simplify(pl_planner *planner, pl_finding *finding, pl_finding *const *findings,
                 size_t count, uint64_t peak) {
    const pl_fix present = finding->fix;
    const pl_edit *edits[] = {finding->options.simplest.edit, finding->options.strongest.edit};
    for (size_t i = edits[0] == edits[1]; i < PL_COUNT(edits); i++) {
        const pl_edit *edit = edits[i];
        const pl_source_change *change = &edit->change;
        if (pl_edit_is_safe(edit) != pl_edit_is_safe(present.edit))
            continue;
        bool always_waits = change->must_wait || change->wait_moves || change->action == PL_WAIT;
        for (int waits = always_waits; waits <= (edit->effects.queues.count > 0); waits++) {
            finding->fix = (pl_fix){edit, waits};
            if ((edit == present.edit && waits == present.waits) || !count ||
                pl_peak_with(planner, findings, count).bytes <= peak)
                return;
        }
    }
    finding->fix = present;
}

/* An edit that an offload needs keeps its form, since the offload's saving was simulated with
 * that. */
void pl_simplify_all(pl_planner *planner, const pl_selection *selection, uint64_t peak) {
    for (size_t i = selection->fixed; i < selection->findings.count; i++) {
        pl_finding *finding = selection->findings.items[i];
        PL_ASSERT(!finding->planned);
        if (pl_planning_of(finding) == PL_PLANNED && !finding->beside_plan)
            pl_simplify(planner, finding, selection->findings.items, selection->findings.count,
                        peak);
    }
}
