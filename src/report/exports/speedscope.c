/* speedscope's own JSON, with each profile as weighted samples. */
#include "answer/profiles.h"
#include "report/exports/exports.h"
#include "report/json/writer.h"

typedef struct {
    pl_json json;
    PL_ARRAY(pl_place) frames; /* A leaf has only a function. */
    pl_map numbers;
} encoder;

static void put_frame(encoder *state, const pl_place *place) {
    uint64_t key = pl_hash(pl_place_key(place), (uintptr_t)place->function);
    if (!pl_map_get(&state->numbers, key)) {
        pl_push(&state->frames, *place);
        pl_map_put(&state->numbers, key, state->frames.count);
    }
    pl_json_number(&state->json, NULL, pl_map_get(&state->numbers, key) - 1);
}

static void put_profile(encoder *state, const pl_profile *profile) {
    pl_json *json = &state->json;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "type", "sampled");
    pl_json_string(json, "name", profile->name);
    pl_json_string(json, "unit", profile->is_bytes ? "bytes" : "nanoseconds");
    pl_json_number(json, "startValue", 0);
    pl_json_number(json, "endValue", profile->total);
    pl_json_open(json, "samples", '[');
    PL_EACH (weight, &profile->weights) {
        pl_json_open(json, NULL, '[');
        for (size_t i = 0; i < weight->stack->count; i++)
            put_frame(state, pl_frame_at(weight->stack, i));
        if (weight->leaf)
            put_frame(state, &(pl_place){.function = weight->leaf});
        pl_json_close(json, ']');
    }
    pl_json_close(json, ']');
    pl_json_open(json, "weights", '[');
    PL_EACH (weight, &profile->weights)
        pl_json_number(json, NULL, weight->value);
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

static void put_all(encoder *state, pl_arena *arena, const pl_run *run,
                    const pl_profiles *profiles) {
    pl_json *json = &state->json;
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pl_json_string(json, "name", pl_intern_printable(arena, pl_run_name(run)));
    pl_json_string(json, "exporter", "peakline@" PL_VERSION);
    pl_json_open(json, "profiles", '[');
    PL_EACH (profile, profiles)
        put_profile(state, profile);
    pl_json_close(json, ']');
    pl_json_open(json, "shared", '{');
    pl_json_open(json, "frames", '[');
    PL_EACH (frame, &state->frames) {
        pl_json_open(json, NULL, '{');
        pl_json_string(json, "name", pl_intern_printable(arena, pl_frame_title(arena, frame)));
        if (frame->file) {
            pl_json_string(json, "file", pl_intern_printable(arena, frame->file));
            pl_json_number(json, "line", frame->line);
        }
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
    pl_json_close(json, '}');
}

bool pl_export_speedscope(FILE *out, const pl_export *asked, pl_error *error) {
    pl_arena arena = {0};
    pl_profiles profiles = {0};
    encoder state = {.json = {.out = out, .compact = true}};
    pl_profiles_collect(&profiles, &arena, asked->answer, SIZE_MAX);
    bool is_done = profiles.count || pl_fail(error, PL_NO_PROFILES);
    if (is_done)
        put_all(&state, &arena, asked->answer->run, &profiles);
    pl_array_free(&state.frames);
    pl_map_free(&state.numbers);
    pl_profiles_free(&profiles);
    pl_arena_free(&arena);
    return is_done;
}
