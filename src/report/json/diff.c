/* A comparison as JSON. docs/comparing.md describes the keys, which are a contract. */
#include "report/json/parts.h"

static const char *const side_names[PL_BOTH] = {"before", "after"};

static void put_shifts(pl_json *json, const char *name, const pl_shifts *shifts, bool are_bytes) {
    PL_JSON_OBJECTS (json, name, shift, shifts) {
        if (are_bytes) {
            pl_json_string(json, "what", *shift->words ? shift->words : NULL);
            pl_json_number(json, "error_bytes", shift->error);
        }
        for (pl_which side = 0; side < PL_BOTH; side++) {
            pl_json_open(json, side_names[side], '{');
            pl_json_place_members(json, shift->places[side]);
            if (are_bytes)
                pl_json_number(json, "bytes", shift->values[side]);
            else
                pl_json_duration(json, "seconds", shift->values[side]);
            pl_json_close(json, '}');
        }
    }
}

static void put_finding(pl_json *json, const pl_paired_finding *pair) {
    pl_json_string(json, "pattern", pair->sides[!pair->sides[PL_EARLIER]]->pattern_name);
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_advice *finding = pair->sides[side];
        if (!pl_json_open_for(json, side_names[side], finding))
            continue;
        pl_json_place_members(json, &finding->at);
        pl_json_number(json, "bytes", finding->bytes);
        pl_json_bool(json, "planned", finding->step);
        pl_json_string(json, "advice", finding->text);
        pl_json_close(json, '}');
    }
}

static void put_doubt(pl_json *json, const char *doubt) {
    pl_json_bool(json, "comparable", !doubt);
    pl_json_string(json, "reason", doubt);
}

static void put_resident(pl_json *json, const pl_comparison *comparison) {
    const uint64_t *bytes = comparison->resident_bytes;
    pl_json_open(json, "resident", '{');
    pl_json_maybe(json, "peak_bytes_before", bytes[PL_EARLIER], bytes[PL_EARLIER]);
    pl_json_maybe(json, "peak_bytes_after", bytes[PL_LATER], bytes[PL_LATER]);
    put_doubt(json, comparison->resident_doubt);
    pl_json_close(json, '}');
}

static void put_space(pl_json *json, const pl_compared_space *space) {
    static const char *const outcomes[] = {[PL_CANNOT_TELL] = "unknown",
                                           [PL_CAME_TRUE] = "came_true",
                                           [PL_PARTLY] = "partly_followed",
                                           [PL_NOT_FOLLOWED] = "not_followed",
                                           [PL_FELL_SHORT] = "fell_short"};
    pl_json_string(json, "name", space->name);
    pl_json_maybe(json, "peak_bytes_before", space->sides[PL_EARLIER],
                  pl_compared_peak(space, PL_EARLIER));
    pl_json_maybe(json, "peak_bytes_after", space->sides[PL_LATER],
                  pl_compared_peak(space, PL_LATER));
    put_doubt(json, space->doubt);
    pl_json_bool(json, "estimated", space->error_bytes > 0);
    pl_json_number(json, "error_bytes", space->error_bytes);
    pl_json_maybe(json, "planned_peak_bytes", space->outcome != PL_NO_PLAN, space->planned_bytes);
    pl_json_string(json, "plan", outcomes[space->outcome]);
    put_shifts(json, "at_peak", &space->at_peak, true);
    PL_JSON_OBJECTS (json, "findings", pair, &space->findings)
        put_finding(json, pair);
    pl_json_number(json, "findings_not_compared", space->uncompared_count);
}

void pl_comparison_json(FILE *out, const pl_comparison *comparison) {
    pl_json *json = &(pl_json){.out = out};
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "schema", 1);
    for (pl_which side = 0; side < PL_BOTH; side++) {
        const pl_run *run = comparison->answers[side]->run;
        pl_json_open(json, side_names[side], '{');
        pl_json_string(json, "run", run->folder);
        pl_json_bool(json, "succeeded", pl_run_succeeded(run));
        pl_json_duration(json, "wall_s", pl_run_time(run, pl_run_end_time(run)));
        pl_json_close(json, '}');
    }
    PL_JSON_OBJECTS (json, "spaces", space, &comparison->spaces)
        put_space(json, space);
    put_resident(json, comparison);
    put_shifts(json, "host_time", &comparison->host_time, false);
    put_shifts(json, "device_time", &comparison->device_time, false);
    PL_JSON_LIST (json, "notes", note, &comparison->notes)
        pl_json_string(json, NULL, *note);
    pl_json_close(json, '}');
}
