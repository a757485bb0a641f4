/* Finds objects that hold less than they could, after every write: one value, their own index, a
 * few values, or values of a narrower type. Only the first of these that is true is told. */
#include "analysis/patterns/deep/values.h"
#include "base/keyed.h"

#include <inttypes.h>

#define STEPS                                                                                      \
    (PL_VALUES_INT32_STEPS | PL_VALUES_INT64_STEPS | PL_VALUES_FLOAT32_STEPS |                     \
     PL_VALUES_FLOAT64_STEPS)

/* What is true of all the objects of one kind that a line makes. */
typedef struct {
    pl_element_type type;
    pl_edit *edit;
    unsigned traits;        /* Zeros fit every type, so they take nothing away. */
    unsigned most_distinct; /* Above PL_MOST_DISTINCT for many. */
    pl_value_range range;
    bool has_nonzero, is_unknown, is_read, lacks_range;
} verdict;

typedef PL_ARRAY(verdict) verdicts;

static void add_range(verdict *all, const pl_values *values) {
    pl_element_type type = all->type;
    pl_value_range range =
        values->ranges[type.width == 8 ? (type.is_real ? PL_AS_FLOAT64 : PL_AS_INT64)
                                       : (type.is_real ? PL_AS_FLOAT32 : PL_AS_INT32)];
    all->lacks_range |= range.least >= range.greatest && !(values->traits & PL_VALUES_ZERO);
    all->range = (pl_value_range){PL_MIN(all->range.least, range.least),
                                  PL_MAX(all->range.greatest, range.greatest)};
}

static void add_object(verdict *all, const pl_heap *heap, uint32_t index) {
    const pl_object *object = &heap->objects.items[index];
    all->is_unknown = all->is_unknown || !pl_are_values_complete(heap, index);
    all->is_read = all->is_read || pl_is_read_after(heap, object, object->made);
    pl_edit_add_object(all->edit, index);
    PL_EACH_VALUES (values, heap, index) {
        unsigned distinct = pl_count_distinct(values, all->type);
        all->most_distinct = PL_MAX(all->most_distinct, distinct ? distinct : PL_MOST_DISTINCT + 1);
        add_range(all, values);
        all->has_nonzero |= !(values->traits & PL_VALUES_ZERO);
        all->traits &= values->traits & PL_VALUES_ZERO ? ~0U : values->traits;
    }
}

static bool follows_index(const verdict *all) {
    pl_element_type type = all->type;
    unsigned wanted =
        !type.name        ? STEPS
        : type.width == 4 ? (type.is_real ? PL_VALUES_FLOAT32_STEPS : PL_VALUES_INT32_STEPS)
        : type.width == 8 ? (type.is_real ? PL_VALUES_FLOAT64_STEPS : PL_VALUES_INT64_STEPS)
                          : 0;
    return all->traits & wanted;
}

/* Returns the narrowest type that loses nothing, or one without a name. */
static pl_element_type narrower_type(const verdict *all) {
    static const char *const integers[] = {"int8", "int16", "int32", "uint8", "uint16", "uint32"};
    pl_element_type type = all->type;
    if (!type.name || type.width < 4)
        return (pl_element_type){0};
    if (type.is_real && all->traits & (type.width == 4 ? PL_VALUES_FLOAT32_AS_FLOAT16
                                                       : PL_VALUES_FLOAT64_AS_FLOAT16))
        return (pl_element_type){"float16", 2, true, true};
    if (type.is_real && all->traits & (type.width == 4 ? PL_VALUES_FLOAT32_AS_BFLOAT16
                                                       : PL_VALUES_FLOAT64_AS_FLOAT32))
        return (pl_element_type){type.width == 4 ? "bfloat16" : "float32", type.width / 2, true,
                                 true};
    unsigned fits =
        all->traits / (type.width == 4 ? PL_VALUES_INT32_AS_INT8 : PL_VALUES_INT64_AS_INT8);
    for (unsigned i = 0; !type.is_real && 1U << i < type.width; i++) {
        bool is_signed = type.is_signed && fits >> i & 1;
        if (is_signed || fits >> (3 + i) & 1)
            return (pl_element_type){integers[is_signed ? i : 3 + i], 1U << i, false, is_signed};
    }
    return (pl_element_type){0};
}

static const char *number_text(pl_arena *arena, pl_element_type type, int64_t value) {
    if (!type.is_real)
        return pl_intern_format(arena, "%" PRId64, value);
    union {
        uint64_t bits;
        double value;
    } wide = {value < 0 ? -(uint64_t)value : (uint64_t)value};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    return pl_intern_format(arena, "%s%g", value < 0 ? "-" : "",
                            type.width == 8 ? wide.value : narrow.value);
}

/* What was seen, and what the narrower type can hold, so that the user can judge other inputs. */
static const char *range_text(pl_arena *arena, const verdict *all, pl_element_type narrower) {
    int64_t count = (int64_t)1 << 8 * narrower.width, least = narrower.is_signed ? -count / 2 : 0;
    const char *limits =
        !narrower.is_real
            ? pl_intern_format(arena, "%" PRId64 " to %" PRId64, least, least + count - 1)
        : narrower.width == 4                    ? "24 significant bits"
        : strcmp(narrower.name, "bfloat16") == 0 ? "8 significant bits"
                                                 : "11 significant bits, up to 65504";
    if (all->lacks_range)
        return pl_intern_format(arena, "%s holds %s", narrower.name, limits);
    return pl_intern_format(arena, "they were from %s to %s, and %s holds %s",
                            number_text(arena, all->type, all->range.least),
                            number_text(arena, all->type, all->range.greatest), narrower.name,
                            limits);
}

/* Fills in the words, and returns the pattern, or PL_PATTERNS if there is nothing to say. */
static pl_pattern judge(const pl_context_tree *contexts, const verdict *all, pl_finding *found) {
    const char *subject = pl_subject_of(contexts, all->edit);
    pl_element_type narrower = narrower_type(all);
    if (all->is_unknown || !all->is_read)
        return PL_PATTERNS;
    if (all->most_distinct == 1) {
        found->summary =
            pl_intern_format(contexts->arena, "%s only ever holds %s: use a scalar instead",
                             subject, all->has_nonzero ? "one value at a time" : "zeros");
        return PL_CONSTANT_VALUES;
    }
    if (follows_index(all)) {
        found->summary = pl_intern_format(
            contexts->arena,
            "the values of %s rise or fall evenly with their index: compute them where they are needed",
            subject);
        return PL_INDEX_VALUES;
    }
    if (all->most_distinct <= PL_MOST_DISTINCT && narrower.width != 1) {
        found->summary = pl_intern_format(
            contexts->arena,
            "%s holds at most %u different %s: store one byte for each, and a table", subject,
            all->most_distinct, all->type.name ? "values" : "words of four bytes");
        return PL_FEW_VALUES;
    }
    if (!narrower.name)
        return PL_PATTERNS;
    found->summary = pl_intern_format(
        contexts->arena,
        "every value of %s fits %s without loss (%s): store that instead of %s, for 1/%u of the size",
        subject, narrower.name, range_text(contexts->arena, all, narrower), all->type.name,
        all->type.width / narrower.width);
    found->caution = pl_intern(contexts->arena, "Keep computing in the wider type.");
    return PL_WIDE_TYPE;
}

/* One line of Python makes tensors of many kinds, so those are judged by allocation site. */
static void look_at(pl_analysis *analysis, const pl_group *group) {
    const pl_heap *heap = analysis->heap;
    verdicts kinds = {0};
    pl_map numbers = {0};
    PL_EACH (index, &group->objects) {
        const pl_object *object = &heap->objects.items[*index];
        if (!pl_is_seen_whole(object) || object->bytes < PL_LEAST_NOTABLE)
            continue;
        pl_element_type type = pl_element_type_of(heap, *index);
        uint64_t key =
            heap->kind == PL_HEAP_TENSOR ? heap->tensors->all.items[*index].allocation_site : 0;
        verdict *all =
            pl_item_for(&kinds, &numbers, key,
                        (verdict){type, .edit = pl_deep_edit(&analysis->contexts, group, NULL),
                                  .traits = ~0U, .range = {INT64_MAX, INT64_MIN}});
        all->is_unknown |= all->type.name != type.name;
        add_object(all, heap, *index);
    }
    PL_EACH (all, &kinds) {
        pl_finding found = {0};
        found.pattern = judge(&analysis->contexts, all, &found);
        if (found.pattern != PL_PATTERNS && !pl_is_settled(analysis, found.pattern, group))
            pl_add_deep_finding(analysis, all->edit, found);
        else
            pl_edit_free(all->edit);
    }
    pl_array_free(&kinds);
    pl_map_free(&numbers);
}

void pl_find_simple_values(pl_analysis *analysis) {
    PL_EACH (group, &analysis->contexts.groups)
        if (pl_is_worth_a_look(analysis, PL_CONSTANT_VALUES, *group))
            look_at(analysis, *group);
}
