#include "load/import/pprof.h"

#include <errno.h>
#include <zlib.h>

enum {
    CHUNK = 64 * 1024,
    LARGEST_MESSAGE = 256 << 20,
    DEEPEST = 4096,
    MOST_BUFFERS = 1 << 24,
};

#define MOST_BYTES ((uint64_t)1 << 44)

/* The wire types of protocol buffers. */
enum {
    VARINT = 0,
    FIXED64 = 1,
    BYTES = 2,
    FIXED32 = 5,
};

/* The numbers of fields, from pprof's profile.proto. */
enum {
    PROFILE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_STRING = 2,
    TYPE_NAME = 1,
    ID = 1,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

typedef struct {
    const uint8_t *at, *end;
} span;

typedef struct {
    uint64_t number, value;
    span bytes; /* Empty unless it has a length. */
} field;

typedef PL_ARRAY(uint64_t) numbers;
typedef PL_ARRAY(uint8_t) contents;

typedef struct {
    pl_arena *arena;
    bool is_damaged;
    PL_ARRAY(const char *) strings;
    PL_ARRAY(span) parts;
    pl_map locations, functions; /* By id: the index in `parts` plus 1. */
    uint64_t buffers;
} reader;

static uint64_t take_varint(reader *from, span *rest) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && rest->at < rest->end; shift += 7) {
        value |= (uint64_t)(*rest->at & 0x7f) << shift;
        if (!(*rest->at++ & 0x80))
            return value;
    }
    from->is_damaged = true;
    return 0;
}

static bool take_field(reader *from, span *rest, field *out) {
    if (from->is_damaged || rest->at == rest->end)
        return false;
    uint64_t tag = take_varint(from, rest), type = tag & 7;
    uint64_t value = type == VARINT || type == BYTES ? take_varint(from, rest) : 0;
    uint64_t size = type == BYTES ? value : type == FIXED64 ? 8 : type == FIXED32 ? 4 : 0;
    from->is_damaged |= tag >> 3 == 0 || (type > BYTES && type != FIXED32) ||
                        size > (uint64_t)(rest->end - rest->at);
    if (from->is_damaged)
        return false;
    *out = (field){tag >> 3, type == VARINT ? value : 0, {rest->at, rest->at + size}};
    rest->at += size;
    return true;
}

static field member(reader *from, span message, uint64_t number) {
    field one, last = {0};
    while (take_field(from, &message, &one))
        last = one.number == number ? one : last;
    return last;
}

static const char *string_member(reader *from, span message, uint64_t number) {
    uint64_t index = member(from, message, number).value;
    from->is_damaged |= index >= from->strings.count;
    return from->is_damaged ? "" : from->strings.items[index];
}

/* A repeated number may be packed or not. */
static void add_numbers(reader *from, numbers *to, field one) {
    if (one.bytes.at == one.bytes.end)
        pl_push(to, one.value);
    while (one.bytes.at < one.bytes.end && !from->is_damaged)
        pl_push(to, take_varint(from, &one.bytes));
}

static span part_with(reader *from, const pl_map *ids, uint64_t id) {
    uint64_t number = pl_map_get(ids, pl_hash(0, id));
    from->is_damaged |= !number;
    return number ? from->parts.items[number - 1] : (span){0};
}

static const pl_pprof_frame *stack_of(reader *from, const numbers *locations) {
    const pl_pprof_frame *stack = NULL;
    for (size_t i = PL_MIN(locations->count, DEEPEST); i-- > 0;) {
        span location = part_with(from, &from->locations, locations->items[i]);
        span line = member(from, location, LOCATION_LINE).bytes;
        span function = part_with(from, &from->functions, member(from, line, LINE_FUNCTION).value);
        pl_pprof_frame frame = {stack, string_member(from, function, FUNCTION_FILE),
                                string_member(from, function, FUNCTION_NAME),
                                (uint32_t)member(from, line, LINE_NUMBER).value};
        stack = (const void *)pl_intern_bytes(from->arena, (const char *)&frame, sizeof frame);
    }
    return stack;
}

static void read_sample(reader *from, pl_pprof *profile, span message) {
    numbers locations = {0}, values = {0};
    const char *kind = "", *device = "";
    for (field one; take_field(from, &message, &one);) {
        const char *key =
            one.number == SAMPLE_LABEL ? string_member(from, one.bytes, LABEL_KEY) : "";
        if (one.number == SAMPLE_LOCATION || one.number == SAMPLE_VALUE)
            add_numbers(from, one.number == SAMPLE_VALUE ? &values : &locations, one);
        else if (strcmp(key, "kind") == 0 || strcmp(key, "device") == 0)
            *(*key == 'k' ? &kind : &device) = string_member(from, one.bytes, LABEL_STRING);
    }
    if (values.count == 2 && strcmp(kind, "executable") == 0) {
        /* A TPU gives -1 for each executable, as it does not know their sizes. */
        profile->code_bytes += values.items[1] <= MOST_BYTES ? values.items[1] : 0;
    } else if (values.count != 2 || values.items[0] > MOST_BUFFERS - from->buffers ||
               values.items[1] > (values.items[0] ? MOST_BYTES : 0)) {
        from->is_damaged = true;
    } else if (values.items[1]) {
        from->buffers += values.items[0];
        pl_push(&profile->samples, (pl_pprof_sample){stack_of(from, &locations), device,
                                                     values.items[0], values.items[1]});
    }
    pl_array_free(&locations);
    pl_array_free(&values);
}

static void read_tables(reader *from, span message) {
    for (field one; take_field(from, &message, &one);) {
        if (one.number == PROFILE_STRING) {
            pl_push(&from->strings, pl_intern_bytes(from->arena, (const char *)one.bytes.at,
                                                    (size_t)(one.bytes.end - one.bytes.at)));
        } else if (one.number == PROFILE_LOCATION || one.number == PROFILE_FUNCTION) {
            pl_push(&from->parts, one.bytes);
            pl_map_put(one.number == PROFILE_LOCATION ? &from->locations : &from->functions,
                       pl_hash(0, member(from, one.bytes, ID).value), from->parts.count);
        }
    }
}

static pl_pprof_result read_message(pl_pprof *profile, pl_arena *arena, span whole) {
    reader from = {.arena = arena};
    read_tables(&from, whole);
    /* Other pprof profiles, such as CPU profiles, have other sample types. */
    bool is_of_memory =
        strcmp(string_member(&from, member(&from, whole, PROFILE_TYPE).bytes, TYPE_NAME),
               "space") == 0;
    for (field one; is_of_memory && take_field(&from, &whole, &one);)
        if (one.number == PROFILE_SAMPLE)
            read_sample(&from, profile, one.bytes);
    pl_array_free(&from.strings);
    pl_array_free(&from.parts);
    pl_map_free(&from.locations);
    pl_map_free(&from.functions);
    return from.is_damaged ? PL_PPROF_DAMAGED : is_of_memory ? PL_PPROF_READ : PL_PPROF_FOREIGN;
}

/* A profile starts with a sample type of two small numbers. */
static bool starts_as_profile(const contents *data) {
    return data->count >= 6 && memcmp(data->items, "\x0a\x04\x08", 3) == 0 &&
           data->items[4] == 0x10;
}

pl_pprof_result pl_pprof_read(pl_pprof *profile, pl_arena *arena, const char *path) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return PL_PPROF_UNREADABLE;
    contents data = {0};
    int size, state = Z_OK;
    do {
        (void)pl_reserve(&data, CHUNK);
        size = gzread(file, data.items + data.count, CHUNK);
        data.count += (size_t)PL_MAX(size, 0);
    } while (size > 0 && starts_as_profile(&data) && data.count < LARGEST_MESSAGE);
    int cause = errno;
    gzerror(file, &state);
    gzclose(file);
    pl_pprof_result result =
        state == Z_ERRNO            ? PL_PPROF_UNREADABLE
        : !starts_as_profile(&data) ? PL_PPROF_FOREIGN
        : size || state != Z_OK
            ? PL_PPROF_DAMAGED
            : read_message(profile, arena, (span){data.items, data.items + data.count});
    pl_array_free(&data);
    errno = cause;
    return result;
}
