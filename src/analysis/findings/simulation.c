#include "analysis/findings/simulation.h"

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
            pl_push(fixes, pl_as_made(analysis->findings.items[*index].fix));
    }
}

void pl_fixes_with(pl_made_edits *fixes, const pl_analysis *analysis, uint32_t space,
                   const pl_finding *finding) {
    fixes->count = 0;
    if (finding && !pl_is_in_a_step(finding) && !finding->beside_plan) {
        if (finding->fix.edit->effects.on_objects.count)
            pl_push(fixes, pl_as_made(finding->fix));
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
            (other == finding || pl_planning_of(other) != PL_BESIDE_THE_PLAN ||
             pl_planning_of(finding) != PL_BESIDE_THE_PLAN))
            pl_push(fixes, pl_as_made(other->fix));
}
