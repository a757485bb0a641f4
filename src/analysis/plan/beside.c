/* What can lower the planned peak further, but costs time: offloading and checkpointing. Each is
 * simulated together with the plan, and with any safe edits that pay only once it has been made. */
#include "analysis/plan/planner.h"

#include "analysis/patterns/patterns.h"
#include "analysis/tensors/recompute.h"

enum {
    OFFLOAD_ROUNDS = 4,
    LEAST_CHECKPOINTING_SHARE = 50, /* Of the planned peak. */
};

static bool is_costly(const pl_finding *finding) {
    return pl_planning_of(finding) == PL_BESIDE_THE_PLAN;
}

static bool could_go_beside_plan(const pl_finding *finding) {
    return pl_is_spare(finding) || (is_costly(finding) && !finding->ruled_out);
}

/* Offloading one object can bring another peak to the top, so the search is repeated. */
static void find_offloads(pl_planner *planner, uint32_t recorded_position) {
    pl_analysis *analysis = planner->analysis;
    for (unsigned round = 0; round < OFFLOAD_ROUNDS; round++) {
        size_t known = analysis->findings.count;
        pl_selection all = pl_select(planner, pl_is_planned, could_go_beside_plan);
        uint32_t position =
            pl_simulator_position(&planner->simulator, pl_peak_with_all(planner, &all).tick);
        pl_array_free(&all.findings);
        pl_find_temporary_idleness(analysis, planner->space, position);
        if (round == 0 && position != recorded_position)
            pl_find_temporary_idleness(analysis, planner->space, recorded_position);
        if (analysis->findings.count == known)
            break;
        pl_planner_restart(planner, NULL);
    }
}

/* Each costly edit is worth what it saves once the plan, and the other edits that are needed, have
 * been made. Returns the peak with all that are chosen. */
static uint64_t choose_offloads(pl_planner *planner, const pl_selection *costly, uint64_t planned) {
    pl_selection chosen = pl_select(planner, pl_is_planned, could_go_beside_plan);
    uint64_t lowest = planned;
    if (pl_peak_with_all(planner, &chosen).bytes < planned) {
        pl_simplify_all(planner, &chosen, pl_prune(planner, &chosen));
        lowest = pl_peak_with_all(planner, &chosen).bytes;
        for (size_t i = chosen.findings.count; i-- > chosen.fixed;) {
            chosen.findings.items[i]->beside_plan = true;
            if (is_costly(chosen.findings.items[i]))
                pl_remove(&chosen.findings, i);
        }
        PL_EACH (finding, &costly->findings) {
            pl_push(&chosen.findings, *finding);
            uint64_t peak = pl_peak_with_all(planner, &chosen).bytes;
            (*finding)->saves_bytes = planned - PL_MIN(peak, planned);
            chosen.findings.count--;
        }
    }
    pl_array_free(&chosen.findings);
    return lowest;
}

void pl_plan_offloads(pl_planner *planner, uint32_t recorded_peak_position) {
    pl_outlook *outlook = &planner->analysis->outlooks.items[planner->space];
    pl_heap_kind kind = planner->analysis->heap->kind;
    if (kind != PL_HEAP_TENSOR && kind != PL_HEAP_HOST)
        find_offloads(planner, recorded_peak_position);
    pl_selection costly = pl_select(planner, is_costly, NULL);
    outlook->offloaded_peak_bytes =
        costly.findings.count ? choose_offloads(planner, &costly, outlook->planned_peak_bytes)
                              : outlook->planned_peak_bytes;
    pl_array_free(&costly.findings);
}

static void value_checkpointing(pl_planner *planner, pl_recompute *way, uint64_t worthwhile_peak) {
    pl_selection chosen = pl_select(planner, pl_is_planned, pl_is_spare);
    way->peak_bytes_after = pl_peak_with(planner, chosen.findings.items, chosen.fixed).bytes;
    way->further_peak_bytes = way->peak_bytes_after;
    uint64_t lowest = pl_peak_with_all(planner, &chosen).bytes;
    if (lowest < worthwhile_peak && lowest + planner->least_saving <= way->peak_bytes_after) {
        way->further_peak_bytes = pl_prune(planner, &chosen);
        for (size_t i = chosen.findings.count; i-- > chosen.fixed;)
            pl_push(&way->further,
                    (uint32_t)(chosen.findings.items[i] - planner->analysis->findings.items));
    }
    pl_array_free(&chosen.findings);
}

static int lowest_first(const void *left, const void *right) {
    const pl_recompute *a = left, *b = right;
    if (a->space != b->space)
        return PL_ORDER(a->space, b->space);
    return a->further_peak_bytes != b->further_peak_bytes
               ? PL_ORDER(a->further_peak_bytes, b->further_peak_bytes)
               : PL_ORDER(b->count, a->count);
}

void pl_plan_checkpointing(pl_planner *planner) {
    pl_analysis *analysis = planner->analysis;
    uint64_t planned = analysis->outlooks.items[planner->space].planned_peak_bytes;
    uint64_t worthwhile_peak = planned - planned / LEAST_CHECKPOINTING_SHARE;
    pl_recomputes ways = {0};
    pl_list_recomputes(analysis->heap, planner->space, &ways);
    PL_EACH (way, &ways) {
        pl_effects effects = {0};
        pl_add_recompute_effects(analysis->heap, way, &effects);
        pl_planner_restart(planner, &effects);
        value_checkpointing(planner, way, worthwhile_peak);
        if (way->further_peak_bytes < worthwhile_peak)
            pl_push(&analysis->recomputes, *way);
        else
            pl_array_free(&way->further);
        pl_effects_free(&effects);
    }
    if (ways.count)
        pl_planner_restart(planner, NULL);
    pl_sort(&analysis->recomputes, lowest_first);
    pl_array_free(&ways);
}
