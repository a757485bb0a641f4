/* The counts of a space's objects, in the JSON report. */
#include "answer/holdings.h"
#include "model/census.h"
#include "report/json_parts.h"

void pl_json_census_members(pl_json *json, const pl_run *run, const pl_heap *heap, uint32_t space,
                            const pl_report_options *options) {
    uint64_t large = options->lists ? options->least_bytes : PL_LARGE_BYTES;
    pl_census most = pl_largest_census(heap, space, large);
    pl_json_number(json, "peak_count",
                   pl_census_at(heap, space, 0, heap->spaces.items[space].peak_event).count);
    pl_json_number(json, "large_bytes", large);
    pl_json_number(json, "most_large_count", most.count);
    pl_json_seconds(json, "most_large_s", most.count,
                    most.count ? pl_run_time(run, heap->events.items[most.event].time) : 0);
    if (options->at.kind == PL_AT_PEAK && !options->lists)
        return;
    pl_census alive = pl_census_at(heap, space, 0, pl_event_at(run, heap, space, options->at));
    pl_json_number(json, "at_bytes", alive.bytes);
    pl_json_number(json, "at_count", alive.count);
}
