/* speedscope's own JSON, with each profile as weighted samples. */
#include "answer/profiles.h"
#include "base/keyed.h"
#include "report/exports/exports.h"
#include "report/json/writer.h"

typedef struct {
    pl_json json;
    PL_ARRAY(pl_place) frames; /* A leaf has only a function. */
    pl_map numbers;
} encoder;

static void put_frame(encoder *state, const pl_place *place) {
    uint64_t key = pl_hash(pl_place_key(place), (uintptr_t)place->function);
    const pl_place *frame = pl_item_for(&state->frames, &state->numbers, key, *place);
    pl_json_number(&state->json, NULL, (uint64_t)(frame - state->frames.items));
}

static void put_profile(encoder *state, const pl_profile *profile) {
    pl_json *json = &state->json;
    pl_json_string(json, "type", "sampled");
    pl_json_string(json, "name", profile->name);
    pl_json_string(json, "unit", profile->is_bytes ? "bytes" : "nanoseconds");
    pl_json_number(json, "startValue", 0);
    pl_json_number(json, "endValue", profile->total);
    PL_JSON_LIST (json, "samples", weight, &profile->weights) {
        pl_json_open(json, NULL, '[');
        for (size_t i = 0; i < weight->stack->count; i++)
            put_frame(state, pl_frame_at(weight->stack, i));
        if (weight->leaf)
            put_frame(state, &(pl_place){.function = weight->leaf});
        pl_json_close(json, ']');
    }
    PL_JSON_LIST (json, "weights", weight, &profile->weights)
        pl_json_number(json, NULL, weight->value);
}

static void put_all(encoder *state, pl_arena *arena, const pl_run *run,
                    const pl_profiles *profiles) {
    pl_json *json = &state->json;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pl_json_string(json, "name", pl_intern_printable(arena, pl_run_name(run)));
    pl_json_string(json, "exporter", "peakline@" PL_VERSION);
    PL_JSON_OBJECTS (json, "profiles", profile, profiles)
        put_profile(state, profile);
    pl_json_open(json, "shared", '{');
    PL_JSON_OBJECTS (json, "frames", frame, &state->frames) {
        pl_json_string(json, "name", pl_intern_printable(arena, pl_frame_title(arena, frame)));
        if (frame->file) {
            pl_json_string(json, "file", pl_intern_printable(arena, frame->file));
            pl_json_number(json, "line", frame->line);
        }
    }
    pl_json_close(json, '}');
    pl_json_close(json, '}');
}

bool pl_export_speedscope(FILE *out, const pl_export *asked, pl_error *error) {
    pl_arena arena = {0};
    pl_profiles profiles = pl_profiles_of(asked->answer, SIZE_MAX);
    encoder state = {.json = {.out = out, .compact = true}};
    bool is_done = profiles.count || pl_fail(error, PL_NO_PROFILES);
    if (is_done)
        put_all(&state, &arena, asked->answer->run, &profiles);
    pl_array_free(&state.frames);
    pl_map_free(&state.numbers);
    pl_arena_free(&arena);
    return is_done;
}
