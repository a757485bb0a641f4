/* Patches that keep an idle buffer on the host for a while. Its copy is a new variable, so the
 * buffer must leave and come back in one block, with no jump between the two. */
#include "analysis/patches/patcher.h"

#include "source/semantics/cfg.h"

typedef struct {
    const pl_patcher *patcher;
    pl_buffer_source buffer;
    pl_anchor leave, resume;
} offloading;

static bool always_comes_back(const offloading *state) {
    const pl_ast *leave = state->leave.statement, *resume = state->resume.statement;
    if (leave->parent != resume->parent || leave >= resume)
        return false;
    for (const pl_ast *between = leave->next; between != resume; between = between->next)
        if (pl_line_group_of(state->patcher->project, between)->may_jump ||
            between->kind == PL_AST_LABEL)
            return false;
    return true;
}

/* It comes back as a new object, so a kernel that was given the old one must be given it again. */
static const pl_ast *stale_kernel_argument(const offloading *state) {
    const pl_ast *function = pl_function_of(state->resume.statement), *stale = NULL;
    PL_EACH_OF_KIND (call, function, PL_AST_CALL) {
        if (!pl_is_call_to(call, "clSetKernelArg set_arg set_args") ||
            !pl_find_same(call, state->buffer.name))
            continue;
        if (call < state->resume.statement)
            stale = call;
        else if (stale && pl_same_syntax(stale, call))
            stale = NULL;
    }
    return stale;
}

/* The queue of all its uses, or 0 if there are several or that one runs commands out of order. */
static uint32_t only_queue(const pl_patcher *patcher) {
    const pl_heap *heap = patcher->heap;
    uint32_t only = 0;
    PL_EACH (object, &patcher->edit->objects) {
        PL_EACH_USE (use, heap, &heap->objects.items[*object]) {
            uint32_t queue = heap->events.items[use->event].queue;
            if (queue && only && queue != only)
                return 0;
            only = queue ? queue : only;
        }
    }
    return only && heap->queues.items[only].in_order ? only : 0;
}

/* What a placeholder of the table stands for, or NULL if the source does not show it. */
static const char *filling(const offloading *state, char letter) {
    const pl_patcher *patcher = state->patcher;
    const pl_ast *size = pl_call_argument(state->buffer.maker, 1, NULL);
    switch (letter) {
    case 'v': {
        const pl_ast *name = pl_last_name(state->buffer.name);
        const char *stem = PL_CODE_FOR(patcher, "%s_away", name->text);
        return strstr(name->tree->text, stem) || name != state->buffer.name
                   ? PL_CODE_FOR(patcher, "%s%u", stem, state->buffer.group->named->first_line)
                   : stem;
    }
    case 'q':
        return only_queue(patcher) ? pl_queue_handle(patcher, only_queue(patcher), state->leave)
                                   : NULL;
    case 'n':
        return size && state->buffer.group->made == state->buffer.group->named &&
                       !pl_ast_find(size, PL_AST_CALL) &&
                       pl_means_the_same_at(patcher, size, state->leave) &&
                       pl_keeps_its_value(patcher, size, NULL)
                   ? pl_code_of(size)
                   : NULL;
    default:
        return pl_spell_import(patcher->project, state->resume.statement,
                               pl_intern(patcher->arena, "pyopencl.array"),
                               pl_intern(patcher->arena, "to_device"));
    }
}

static bool write_at(const offloading *state, const char *code, pl_anchor anchor) {
    const pl_patcher *patcher = state->patcher;
    code = pl_fill_in(patcher->arena, code, state->buffer.name);
    for (const char *sign; (sign = strchr(code, '$'));) {
        const char *text = filling(state, sign[1]);
        if (!text || strchr(text, '$'))
            return pl_fail(patcher->why, "its size, its queue or the call that would make it again "
                                         "has no name there");
        code = PL_CODE_FOR(patcher, "%.*s%s%s", (int)(sign - code), code, text, sign + 2);
    }
    pl_patch_insert(patcher->patch, anchor.placement, anchor.statement, code);
    return true;
}

/* After the first #include, and so after any macro that chooses the C library's features. */
static void include_stdlib(const pl_patcher *patcher, const pl_tree *tree) {
    const char *first = strstr(tree->text, "#include");
    const char *end = first ? first + strcspn(first, "\r\n") : NULL;
    if (!tree->python && end && !strstr(tree->text, "stdlib"))
        pl_patch_replace_span(patcher->patch, tree, (uint32_t)(end - tree->text),
                              (uint32_t)(end - tree->text), "\n#include <stdlib.h>");
}

bool pl_patch_offload(const pl_patcher *patcher) {
    offloading state = {.patcher = patcher};
    const pl_buffer_source *buffer = &state.buffer;
    if (!pl_anchor_at(patcher, patcher->change->insertion, &state.leave) ||
        !pl_anchor_at(patcher, patcher->change->offload.resume, &state.resume) ||
        !pl_find_buffer(patcher, patcher->edit->group, &state.buffer))
        return false;
    const pl_device_calls *kind = buffer->kind;
    if (!kind || !kind->leave || !pl_last_name(buffer->name) ||
        pl_is_const(patcher, buffer->name) ||
        (kind->offloads && !pl_is_call_to(buffer->maker, kind->offloads)) ||
        pl_ast_is(pl_value_given(buffer->name), PL_AST_COMPREHENSION) ||
        !pl_means_the_same_at(patcher, buffer->name, state.leave) ||
        (kind->python && pl_function_of(buffer->name) != pl_function_of(state.leave.statement)))
        return pl_fail(patcher->why, "the source does not show how to make it again there");
    if (!always_comes_back(&state))
        return pl_fail(patcher->why, "it would not leave and come back within one block");
    if (stale_kernel_argument(&state))
        return pl_fail(patcher->why, "line %u gives a kernel the old object",
                       stale_kernel_argument(&state)->line);
    include_stdlib(patcher, state.leave.statement->tree);
    return write_at(&state, kind->leave, state.leave) &&
           write_at(&state, kind->come_back, state.resume);
}
