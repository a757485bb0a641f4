#include "analysis/patterns/deep/values.h"

#include "model/arrays.h"

pl_element_type pl_element_type_of(const pl_heap *heap, uint32_t object) {
    static const struct {
        const char *in_kernels;
        pl_element_type is;
    } types[] = {{"double", {"float64", 8, true, true}}, {"float", {"float32", 4, true, true}},
                 {"half", {"float16", 2, true, true}},   {"", {"bfloat16", 2, true, true}},
                 {"long", {"int64", 8, false, true}},    {"ulong", {"uint64", 8, false, false}},
                 {"int", {"int32", 4, false, true}},     {"uint", {"uint32", 4, false, false}},
                 {"short", {"int16", 2, false, true}},   {"ushort", {"uint16", 2, false, false}},
                 {"char", {"int8", 1, false, true}},     {"uchar", {"uint8", 1, false, false}},
                 {"bool", {"bool", 1, false, false}}};
    const pl_spec *spec = pl_spec_of(heap, object);
    const char *declared = pl_inside_of(heap, object).type;
    /* `float4*` is a pointer to vectors of floats. */
    size_t length = declared ? strcspn(declared, "0123456789*") : 0;
    for (size_t i = 0; i < PL_COUNT(types); i++)
        if (spec ? strcmp(spec->type, types[i].is.name) == 0
                 : length && strlen(types[i].in_kernels) == length &&
                       strncmp(declared, types[i].in_kernels, length) == 0)
            return types[i].is;
    return (pl_element_type){.width = 4};
}

unsigned pl_count_distinct(const pl_values *values, pl_element_type type) {
    if (values->traits & PL_VALUES_BYTE_REPEATS)
        return 1;
    return type.width == 1 ? 0 : values->distinct[type.width / 4];
}

bool pl_is_read_after(const pl_heap *heap, const pl_object *object, uint32_t event) {
    PL_EACH_USE (use, heap, object)
        if (use->event > event && use->mode & PL_USE_READ)
            return true;
    return false;
}
