#include "trace/records.h"

#define RECORD(name, number, topic, packing, compaction, window, fields, tail)                     \
    _Static_assert((number) > 0 && (number) <= UINT8_MAX, "a kind is stored in one byte");
#define GROUP(name, fields) __attribute__((unused)) static const char coding_of_##name[] = fields;
#define FIELD(name, coding) coding
#include "trace/records.def"

/* Two rows with one number fail a developer's build, through -Woverride-init. */
const pl_record_rules pl_rules_by_kind[UINT8_MAX + 1] = {
#define RECORD(name, number, topic, packing, compaction, window, fields, tail)                     \
    [number] = {"" fields, tail, PL_TOPIC_##topic, PL_PACK_##packing, PL_WINDOW_##window},
#define GROUP(name, fields)
#define FIELD(name, coding) coding
#define OPTIONAL(...) __VA_ARGS__
#define TAIL(coding, unit) coding
#include "trace/records.def"
};
