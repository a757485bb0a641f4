/* What the rows of records.def become: the kinds, the names of their fields, their rules, and
 * macros with which a writer has its fields counted against its row. */
#ifndef PL_TRACE_RECORDS_H
#define PL_TRACE_RECORDS_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
#define RECORD(name, number, topic, packing, compaction, window, fields, tail)                     \
    PL_RECORD_##name = (number),
#define GROUP(name, fields)
#include "trace/records.def"
} pl_record_kind;

/* The index of each field, and then their count. */
#define RECORD(name, number, topic, packing, compaction, window, fields, tail)                     \
    enum {                                                                                         \
        fields PL_##name##_FIELDS                                                                  \
    };
#define GROUP(name, fields)                                                                        \
    enum {                                                                                         \
        fields PL_##name##_FIELDS                                                                  \
    };
#define FIELD(name, coding) name,
#define OPTIONAL(...) __VA_ARGS__
#include "trace/records.def"

/* How many fields a writer must give, and by how many at a time it may go past the named ones. */
enum {
#define RECORD(name, number, topic, packing, compaction, window, fields, tail)                     \
    PL_##name##_REQUIRED = sizeof("" fields) - 1, PL_##name##_TAIL_UNIT = (tail),
#define GROUP(name, fields)
#define FIELD(name, coding) coding
#define OPTIONAL(...)
#define TAIL(coding, unit) unit
#include "trace/records.def"
};

typedef struct {
    pl_record_kind kind;
    uint64_t time; /* Never less than that of the stream's previous record. */
    const uint64_t *fields;
    size_t field_count;
    const char *text;
    size_t text_size;
} pl_record;

/* A field that an older writer did not know reads as 0. */
static inline uint64_t pl_field(const pl_record *record, size_t index) {
    return index < record->field_count ? record->fields[index] : 0;
}

/* Expands to two arguments: a list of numbers, and its length. It is for a piece of a tail. */
#define PL_FIELDS(...) (const uint64_t[]){__VA_ARGS__}, PL_LENGTH_OF(__VA_ARGS__)
#define PL_LENGTH_OF(...) (sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

/* Expands to three arguments: a kind, its fields and their count. A count that the kind's row does
 * not allow fails the build.
 *
 *     pl_record_fields(thread, PL_RECORD(COPY, stack, bytes)); */
#define PL_RECORD(name, ...)                                                                       \
    PL_RECORD_##name, (const uint64_t[]){__VA_ARGS__},                                             \
        PL_CHECKED_COUNT(PL_##name, PL_LENGTH_OF(__VA_ARGS__))

/* The same, as members of a pl_record: (pl_record){PL_MEMBERS(COPY, stack, bytes), .time = now}. */
#define PL_MEMBERS(name, ...)                                                                      \
    .kind = PL_RECORD_##name, .fields = (const uint64_t[]){__VA_ARGS__},                           \
    .field_count = PL_CHECKED_COUNT(PL_##name, PL_LENGTH_OF(__VA_ARGS__))

/* A string as a pl_record's text: (pl_record){PL_RECORD_TITLE, PL_WITH_TEXT(title)}. */
#define PL_WITH_TEXT(string) .text = (string), .text_size = strlen(string)

/* An error about a negative size here means that the fields do not fit their row in records.def. */
#define PL_CHECKED_COUNT(row, count)                                                               \
    ((count) + 0 * sizeof(char[PL_FITS_ROW(row, (int)(count)) ? 1 : -1]))
#define PL_FITS_ROW(row, count)                                                                    \
    ((count) <= row##_FIELDS                                                                       \
         ? (count) >= row##_REQUIRED                                                               \
         : row##_TAIL_UNIT > 0 &&                                                                  \
               ((count)-row##_FIELDS) % (row##_TAIL_UNIT + !row##_TAIL_UNIT) == 0)

typedef enum {
    PL_TOPIC_UNKNOWN, /* A kind that has no row: it comes from a later release. */
    PL_TOPIC_CORE,
    PL_TOPIC_MARKS,
    PL_TOPIC_TENSORS,
    PL_TOPIC_GRAPHS,
    PL_TOPIC_HOLDERS,
    PL_TOPIC_CALLS,
    PL_TOPIC_DEEP,
    PL_TOPIC_COMPACTION,
    PL_TOPIC_LAUNCHER, /* It is in the manifest, the gauges or the symbols. */
} pl_record_topic;

typedef enum {
    PL_PACK_EXACT = 0,
    PL_PACK_ROUNDED = 1, /* Its time comes back up to a microsecond early, in the same order. */
    /* It comes at no fixed point of a loop, so it is no guide to which record is next. */
    PL_PACK_IRREGULAR = 2,
    PL_PACK_EXACT_IRREGULAR = PL_PACK_EXACT | PL_PACK_IRREGULAR,
    PL_PACK_ROUNDED_IRREGULAR = PL_PACK_ROUNDED | PL_PACK_IRREGULAR,
} pl_packing_rule;

/* A window is the recording of one block of a program, and a range is what `--from` and `--to`
 * choose. Each keeps the records that lie within it. The rule says what happens to the others. */
typedef enum {
    PL_WINDOW_STATE,      /* Kept from before the start, since later records may depend on it. */
    PL_WINDOW_EVENT,      /* Dropped. */
    PL_WINDOW_ALWAYS,     /* Kept from after the end too, when the last samples and notes come. */
    PL_WINDOW_CLIPPED,    /* It stands for a length of time, of which the part within is kept. */
    PL_WINDOW_SUM,        /* An EVENT, unless it sums CLOCK records: then STATE. */
    PL_WINDOW_RANGE_ONLY, /* STATE for a range. A window drops it even from within. */
    /* These two are for the launcher's files, which a window has its own of. */
    PL_WINDOW_COPIED,    /* Copied into the window's manifest as it is. */
    PL_WINDOW_REWRITTEN, /* Not copied as it is: what applies to the window is written anew. */
} pl_window_rule;

typedef struct {
    /* A letter for each named field, and letters that repeat for the tail: see records.def. */
    const char *coding, *tail_coding;
    uint8_t topic, packing, window;
} pl_record_rules;

/* By kind. All zeros for a kind that has no row. */
extern const pl_record_rules pl_rules_by_kind[UINT8_MAX + 1];

static inline const pl_record_rules *pl_rules_of(unsigned kind) {
    return &pl_rules_by_kind[(uint8_t)kind];
}

#endif
