/* Google's profile.proto, with a type of sample for each profile. */
#include "answer/profiles.h"
#include "base/gzip.h"
#include "report/exports/exports.h"
#include "report/exports/protobuf.h"

enum {
    MOST_SPACES = 64
};

/* The numbers of fields. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    MAPPING = 3,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    TIME = 9,
    DURATION = 10,
    COMMENT = 13,
    DEFAULT_TYPE = 14,
    PAIR_FIRST = 1, /* Of a type's name and unit, or a label's key and text. */
    PAIR_SECOND = 2,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_LINES = 9,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

/* Repeated fields may come in any order, so each table grows in a text of its own. */
typedef struct {
    pl_text main, strings, functions, locations;
    pl_map string_ids, function_ids, location_ids;
} encoder;

static uint64_t string_id(encoder *state, const char *text) {
    text = text ? text : "";
    uint64_t key = pl_hash_bytes(0, text, strlen(text));
    if (!pl_map_get(&state->string_ids, key)) {
        pl_proto_string(&state->strings, STRING, text);
        pl_map_put(&state->string_ids, key, state->string_ids.count + 1);
    }
    return pl_map_get(&state->string_ids, key) - 1;
}

/* pprof takes what stands in angle brackets for a template's arguments, and drops it. */
static uint64_t function_id(encoder *state, const pl_place *place) {
    uint64_t key = pl_function_key(place);
    if (!pl_map_get(&state->function_ids, key)) {
        const char *name = pl_frame_name(place);
        pl_map_put(&state->function_ids, key, state->function_ids.count + 1);
        size_t function = pl_proto_open(&state->functions, FUNCTION);
        pl_proto_number(&state->functions, ID, state->function_ids.count);
        pl_proto_number(&state->functions, FUNCTION_NAME,
                        string_id(state, strcmp(name, "<module>") == 0 && place->file
                                             ? pl_base_name(place->file)
                                             : name));
        pl_proto_number(&state->functions, FUNCTION_FILE, string_id(state, place->file));
        pl_proto_close(&state->functions, function);
    }
    return pl_map_get(&state->function_ids, key);
}

static uint64_t location_id(encoder *state, const pl_place *place) {
    uint64_t key = pl_hash(pl_function_key(place), place->line);
    if (!pl_map_get(&state->location_ids, key)) {
        pl_map_put(&state->location_ids, key, state->location_ids.count + 1);
        size_t location = pl_proto_open(&state->locations, LOCATION);
        pl_proto_number(&state->locations, ID, state->location_ids.count);
        pl_proto_number(&state->locations, LOCATION_MAPPING, 1);
        size_t line = pl_proto_open(&state->locations, LOCATION_LINE);
        pl_proto_number(&state->locations, LINE_FUNCTION, function_id(state, place));
        pl_proto_number(&state->locations, LINE_NUMBER, place->line);
        pl_proto_close(&state->locations, line);
        pl_proto_close(&state->locations, location);
    }
    return pl_map_get(&state->location_ids, key);
}

static void put_pair(encoder *state, unsigned field, const char *first, const char *second) {
    size_t pair = pl_proto_open(&state->main, field);
    pl_proto_number(&state->main, PAIR_FIRST, string_id(state, first));
    pl_proto_number(&state->main, PAIR_SECOND, string_id(state, second));
    pl_proto_close(&state->main, pair);
}

/* The leaf is a label, so that a line's own cost stays its own. */
static void put_sample(encoder *state, const pl_profiles *profiles, const pl_profile *profile,
                       const pl_weight *weight) {
    size_t sample = pl_proto_open(&state->main, SAMPLE);
    for (size_t i = weight->stack->count; i-- > 0;)
        pl_proto_number(&state->main, SAMPLE_LOCATION,
                        location_id(state, pl_frame_at(weight->stack, i)));
    if (!weight->stack->count)
        pl_proto_number(&state->main, SAMPLE_LOCATION,
                        location_id(state, &(pl_place){.function = weight->leaf}));
    PL_EACH (other, profiles)
        pl_proto_number(&state->main, SAMPLE_VALUE, other == profile ? weight->value : 0);
    if (weight->leaf)
        put_pair(state, SAMPLE_LABEL, "what", weight->leaf);
    pl_proto_close(&state->main, sample);
}

/* A mapping that has its names already keeps pprof from looking for the program. */
static void put_description(encoder *state, const pl_run *run) {
    size_t mapping = pl_proto_open(&state->main, MAPPING);
    pl_proto_number(&state->main, ID, 1);
    pl_proto_number(&state->main, MAPPING_FILE, string_id(state, pl_run_name(run)));
    for (unsigned has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_LINES; has++)
        pl_proto_number(&state->main, has, true);
    pl_proto_close(&state->main, mapping);
    pl_proto_number(&state->main, TIME, run->started_at);
    pl_proto_number(&state->main, DURATION, pl_run_time(run, pl_run_end_time(run)));
    PL_EACH (note, &run->notes)
        pl_proto_number(&state->main, COMMENT, string_id(state, *note));
}

bool pl_export_pprof(FILE *out, const pl_export *asked, pl_error *error) {
    pl_profiles profiles = pl_profiles_of(asked->answer, MOST_SPACES);
    encoder state = {0};
    const char *usual = NULL;
    string_id(&state, "");
    PL_EACH (profile, &profiles) {
        put_pair(&state, SAMPLE_TYPE, profile->name, profile->is_bytes ? "bytes" : "nanoseconds");
        usual = !usual && profile->is_bytes ? profile->name : usual;
        PL_EACH (weight, &profile->weights)
            put_sample(&state, &profiles, profile, weight);
    }
    pl_proto_number(&state.main, DEFAULT_TYPE, string_id(&state, usual));
    put_description(&state, asked->answer->run);
    pl_text *parts[] = {&state.main, &state.locations, &state.functions, &state.strings},
            whole = {0}, packed = {0};
    for (size_t i = 0; i < PL_COUNT(parts); i++) {
        pl_text_add_bytes(&whole, parts[i]->items, parts[i]->count);
        pl_array_free(parts[i]);
    }
    pl_gzip(&packed, whole.items, whole.count);
    bool is_done = profiles.count || pl_fail(error, PL_NO_PROFILES);
    if (is_done)
        fwrite(packed.items, 1, packed.count, out);
    pl_array_free(&whole);
    pl_array_free(&packed);
    pl_map_free(&state.string_ids);
    pl_map_free(&state.function_ids);
    pl_map_free(&state.location_ids);
    return is_done;
}
