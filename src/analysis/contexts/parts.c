/* A line such as `cl_mem a = make(), b = make();` has a call for each of its names. Where the calls
 * that allocate are exactly as many as the names, each gets a statement of its own in the
 * calling-context tree. */
#include "analysis/contexts/contexts.h"

static uint64_t call_key(const pl_syntax *statement, const pl_place *place) {
    return pl_hash((uintptr_t)statement, place->offset);
}

void pl_note_allocating_call(pl_context_tree *contexts, const pl_syntax *statement,
                             const pl_place *place) {
    if (pl_map_get(&contexts->allocating_calls, call_key(statement, place)))
        return;
    uint64_t count = pl_map_get(&contexts->allocating_calls, (uintptr_t)statement) + 1;
    pl_map_put(&contexts->allocating_calls, (uintptr_t)statement, count);
    pl_map_put(&contexts->allocating_calls, call_key(statement, place), count);
}

bool pl_is_in_parts(const pl_context_tree *contexts, const pl_outline *outline,
                    const pl_syntax *statement) {
    uint64_t calls = pl_map_get(&contexts->allocating_calls, (uintptr_t)statement), names = 1;
    const char *target =
        calls > 1 && !statement->erratic ? pl_outline_target(outline, statement) : NULL;
    for (const char *at = target; at && *at; at++)
        names += *at == ',';
    return target && names == calls;
}

const char *pl_part_name(const pl_context_tree *contexts, const pl_outline *outline,
                         const pl_syntax *statement, const pl_place *place) {
    uint64_t number = pl_map_get(&contexts->allocating_calls, call_key(statement, place));
    if (!number)
        return NULL;
    const char *name = pl_outline_target(outline, statement);
    while (--number)
        name += strcspn(name, ",") + 1;
    name += strspn(name, " ");
    return pl_intern_bytes(contexts->arena, name, strcspn(name, ","));
}
