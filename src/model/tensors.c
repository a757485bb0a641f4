#include "model/tensors.h"

#include <inttypes.h>

const pl_stack *pl_origin_of(const pl_heap *heap, uint32_t object) {
    const pl_stack *cause =
        heap->kind == PL_HEAP_TENSOR ? heap->tensors->all.items[object].cause : NULL;
    return cause ? cause : pl_stack_of(heap, heap->objects.items[object].made);
}

pl_role pl_role_at(const pl_heap *heap, uint32_t object, uint32_t event) {
    PL_ASSERT(heap->kind == PL_HEAP_TENSOR);
    const pl_tensors *tensors = heap->tensors;
    if (tensors->all.items[object].role)
        return tensors->all.items[object].role;
    PL_EACH_SAVE (save, tensors, object) {
        const pl_graph_node *node = &tensors->nodes.items[save->node];
        if (save->position <= event && (node->keeps || node->ended > event))
            return PL_ROLE_ACTIVATION;
    }
    return PL_ROLE_TEMPORARY;
}

const char *pl_role_name(pl_role role) {
    static const char *const names[PL_ROLES] = {
        [PL_ROLE_TEMPORARY] = "temporaries", [PL_ROLE_ACTIVATION] = "saved activations",
        [PL_ROLE_INPUT] = "inputs",          [PL_ROLE_STATE] = "optimizer state",
        [PL_ROLE_GRADIENT] = "gradients",    [PL_ROLE_PARAMETER] = "parameters",
    };
    return names[role];
}

const char *pl_spec_text(pl_arena *arena, const pl_spec *spec) {
    pl_text text = {0};
    for (size_t i = 0; i < spec->rank; i++)
        pl_text_add(&text, "%s%" PRIu64, i ? ", " : "", spec->sizes[i]);
    const char *result = pl_intern_format(arena, "%s[%s]", spec->type, pl_text_string(&text));
    pl_array_free(&text);
    return result;
}

void pl_tensors_free(pl_tensors *tensors) {
    if (!tensors)
        return;
    pl_array_free(&tensors->all);
    pl_array_free(&tensors->operators);
    pl_array_free(&tensors->nodes);
    pl_array_free(&tensors->saves);
    pl_array_free(&tensors->batch_loads);
    pl_array_free(&tensors->calls);
    pl_array_free(&tensors->arguments);
    pl_array_free(&tensors->compilations);
    pl_array_free(&tensors->nn_modules);
    pl_array_free(&tensors->pool_levels);
    pl_array_free(&tensors->segment_events);
    pl_free(tensors, sizeof *tensors);
}
