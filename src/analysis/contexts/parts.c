/* A line such as `cl_mem a = make(), b = make();` has a call for each of its names. Where the calls
 * that allocate are exactly as many as the names, each gets a statement of its own in the
 * calling-context tree. */
#include "analysis/contexts/contexts.h"

static uint64_t call_key(const pl_line_group *lines, const pl_place *place) {
    return pl_hash((uintptr_t)lines, place->offset);
}

/* The map has the number of each call, from 1, and under the lines themselves their count. */
void pl_note_allocating_call(pl_context_tree *contexts, const pl_line_group *lines,
                             const pl_place *place) {
    if (pl_map_get(&contexts->allocating_calls, call_key(lines, place)))
        return;
    uint64_t count = pl_map_get(&contexts->allocating_calls, (uintptr_t)lines) + 1;
    pl_map_put(&contexts->allocating_calls, (uintptr_t)lines, count);
    pl_map_put(&contexts->allocating_calls, call_key(lines, place), count);
}

void pl_split_statement(const pl_context_tree *contexts, pl_node *statement) {
    const pl_line_group *lines = statement->lines;
    uint64_t calls = pl_map_get(&contexts->allocating_calls, (uintptr_t)lines);
    if (calls < 2 || lines->is_erratic)
        return;
    pl_asts targets = {0};
    pl_find_targets(lines, &targets);
    uint64_t number = pl_map_get(&contexts->allocating_calls, call_key(lines, statement->place));
    statement->in_parts = targets.count == calls;
    if (statement->in_parts && number) {
        statement->part = targets.items[number - 1];
        statement->key = pl_hash(statement->key, number);
    }
    pl_array_free(&targets);
}
