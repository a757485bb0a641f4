/* Finds statements that save tensors for a backward pass that never runs, and proposes to run them
 * without a graph. */
#include "analysis/tensors/study.h"

typedef struct {
    uint32_t site;
    const pl_path *path;
    const pl_nn_module *nn_module; /* The outermost. */
} wasteful;

typedef PL_ARRAY(wasteful) wastefuls;

typedef struct {
    pl_study *study;
    pl_map needed; /* The lines under which a node was made that ran, or a backward pass ran. */
    wastefuls all;
} finder;

/* Statements of one block, from the first to the last, at one depth of the stacks. */
typedef struct {
    const pl_code *first, *last;
    size_t depth;
} range;

static void sort_operators(finder *state) {
    pl_study *study = state->study;
    const pl_heap *heap = study->heap;
    pl_map seen = {0};
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        bool is_needed = one && (one->node_ran || one->in_backward);
        uint32_t site = heap->events.items[event].site;
        if (!one || !(is_needed || one->saves) || pl_map_get(&seen, site * 2ULL + is_needed))
            continue;
        pl_map_put(&seen, site * 2ULL + is_needed, 1);
        const pl_path *path = pl_path_of(&study->visits, pl_stack_of(heap, event));
        const pl_nn_module *nn_module = one->nn_module;
        while (nn_module && nn_module->outer)
            nn_module = nn_module->outer;
        if (!is_needed)
            pl_push(&state->all, (wasteful){site, path, nn_module});
        for (size_t i = 0; is_needed && i < path->count; i++)
            if (path->codes[i])
                pl_map_put(&state->needed, (uintptr_t)path->codes[i], 1);
    }
    pl_map_free(&seen);
}

/* Indenting its lines would change its text. */
static bool has_long_string(const pl_code *code) {
    for (const pl_token *token = code->first; token < code->limit; token++)
        if (token->last_line > token->line)
            return true;
    return false;
}

/* Suspending within the new block would leave the caller without graphs too. */
static bool can_wrap(const finder *state, const pl_code *statement) {
    PL_EACH_CODE (code, statement, statement->end)
        if (code->scope == statement->scope &&
            (pl_map_get(&state->needed, (uintptr_t)code) || pl_names_backward(state->study, code) ||
             (pl_effects_of(state->study, code) & (PL_MIGHT_GO_BACK | PL_NEEDS_GRAPH)) ||
             pl_code_token(code, "yield await")))
            return false;
    PL_EACH_CODE (code, statement, statement->end)
        if (has_long_string(code) && !pl_code_works(&state->study->visits, code))
            return false;
    return !statement->tight && !pl_token_is(statement->first, "case");
}

/* The statement of a block that a line lies within, or NULL. */
static const pl_code *statement_in(const pl_code *block, const pl_code *code) {
    while (code && code->parent != block)
        code = code->parent;
    return code ? code->head : NULL;
}

static bool covers(range within, const pl_path *path) {
    for (size_t i = 0; i < path->count; i++)
        if (path->codes[i] && path->codes[i]->scope == within.first->scope &&
            within.first->index <= path->codes[i]->index &&
            path->codes[i]->index < within.last->end)
            return true;
    return false;
}

/* The outermost statement on a path that can be wrapped, with its neighbours that can too. */
static range widest_range(const finder *state, const pl_path *path) {
    for (size_t depth = 0; depth < path->count; depth++) {
        const pl_code *found = NULL;
        for (const pl_code *code = path->codes[depth]; code && code->kind < PL_LINE_DEF;
             code = code->parent)
            found = can_wrap(state, code->head) ? code->head : found;
        if (!found)
            continue;
        range wide = {NULL, found, depth};
        for (const pl_code *code = found->parent->body; code != found; code = code->next)
            wide.first = !can_wrap(state, code) ? NULL : wide.first ? wide.first : code;
        wide.first = wide.first ? wide.first : found;
        while (wide.last->next && can_wrap(state, wide.last->next))
            wide.last = wide.last->next;
        return wide;
    }
    return (range){0};
}

/* The fewest statements of a block that hold all the waste, or none if some lies elsewhere. */
static range range_within(const finder *state, const wastefuls *waste, const pl_code *block,
                          size_t depth) {
    range tight = {.depth = depth};
    PL_EACH (one, waste) {
        const pl_code *statement =
            depth < one->path->count ? statement_in(block, one->path->codes[depth]) : NULL;
        if (!statement)
            return (range){0};
        tight.first =
            !tight.first || statement->index < tight.first->index ? statement : tight.first;
        tight.last = !tight.last || statement->index > tight.last->index ? statement : tight.last;
    }
    for (const pl_code *code = tight.first; code; code = code == tight.last ? NULL : code->next)
        if (!can_wrap(state, code))
            return (range){0};
    return tight;
}

static bool is_loop(const pl_code *code) {
    return code->kind == PL_LINE_FOR || code->kind == PL_LINE_WHILE;
}

/* People wrap a loop or a call of the model, and neither `main()` nor the model's own lines. */
static range narrow(const finder *state, const wastefuls *waste, range wide) {
    const pl_code *only = wide.first;
    const wasteful *example = waste->items;
    if (only != wide.last)
        return wide;
    size_t depth = wide.depth + (only->kind == PL_LINE_SIMPLE);
    const pl_code *block = depth < example->path->count ? example->path->codes[depth] : NULL;
    if (only->kind == PL_LINE_SIMPLE) {
        block = block ? block->scope : NULL;
        if (block && example->nn_module && pl_code_token(block, "forward __call__"))
            return wide;
    } else {
        while (block && (block->head != only || block == example->path->codes[depth]))
            block = block->parent;
    }
    range inner = block ? range_within(state, waste, block, depth) : (range){0};
    if (!inner.first)
        return wide;
    inner = narrow(state, waste, inner);
    bool repeats = false;
    PL_EACH (one, waste)
        repeats |= one->path->visits.count > 1;
    bool has_own_loop = inner.depth > wide.depth && is_loop(inner.first);
    return is_loop(only) && (repeats ? !has_own_loop : inner.depth == wide.depth) ? wide : inner;
}

/* A run that broke off says nothing of the graphs that it held then, unless earlier iterations made
 * the same ones and dropped them. */
static bool is_shown_unused(const finder *state, const pl_map *sites) {
    const pl_heap *heap = state->study->heap;
    const pl_tensors *tensors = heap->tensors;
    const pl_ending *ending = &heap->process->ending;
    bool broke_off = !ending->known || ending->code || ending->signal || heap->failures.count ||
                     tensors->operator_failed;
    pl_map dropped = {
        0}; /* By allocation site: 1, or 2 once one has gone before a later one was made. */
    pl_map first_release = {0};
    for (uint32_t i = 0; broke_off && i < heap->objects.count; i++) {
        const pl_tensor *tensor = &tensors->all.items[i];
        const pl_object *object = &heap->objects.items[i];
        if (!tensor->saves || tensor->role || tensor->made_by == PL_NONE ||
            !pl_map_get(sites, heap->events.items[tensor->made_by].site))
            continue;
        uint64_t release = pl_map_get(&first_release, tensor->allocation_site);
        pl_map_put(&dropped, tensor->allocation_site,
                   release && release <= heap->last_work ? 2 : 1);
        if (!release)
            pl_map_put(&first_release, tensor->allocation_site,
                       object->unknown_future ? UINT64_MAX : object->released);
    }
    bool is_shown = !broke_off || dropped.count;
    for (size_t i = 0; i < dropped.capacity; i++)
        is_shown &= dropped.entries[i].value != 1;
    pl_map_free(&dropped);
    pl_map_free(&first_release);
    return is_shown;
}

/* Some layers compute in another way when no graph is built. */
static const char *other_kernel_doubt(const pl_study *study, const pl_map *sites) {
    const pl_heap *heap = study->heap;
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        if (!one || !pl_map_get(sites, heap->events.items[event].site))
            continue;
        const pl_framework *library = one->name
                                          ? pl_framework_of_name(PL_NAMES_GRAPH_DEPENDENT_OPERATOR,
                                                                 one->name, strlen(one->name))
                                          : NULL;
        if (library)
            return pl_intern(study->arena, library->hints[PL_HINT_GRAPH_DEPENDENT]);
        for (const pl_nn_module *nn_module = one->nn_module; nn_module;
             nn_module = nn_module->outer)
            if (pl_token_is(
                    &(pl_token){.text = nn_module->type, .size = (uint32_t)strlen(nn_module->type)},
                    study->tensors->words[PL_WORD_FUSED]))
                return pl_intern_format(
                    study->arena,
                    "Without graphs, %s in eval mode takes a fused path, which changes padded "
                    "positions, last digits and the peak. To keep them, first call %s.",
                    nn_module->type, study->tensors->words[PL_WORD_UNFUSE]);
    }
    return NULL;
}

/* Spells `torch.no_grad()` with the names that the file has. */
static void describe(pl_study *study, pl_edit *edit, range within) {
    pl_arena *arena = study->arena;
    const char *usual = study->tensors->words[PL_WORD_NO_GRAPH];
    size_t dot = strcspn(usual, ".");
    const char *module = pl_intern_bytes(arena, usual, dot), *rest = usual + dot + !!usual[dot];
    const char *member = pl_intern_bytes(arena, rest, strcspn(rest, "("));
    const char *name = pl_spell_member(arena, within.first, module, member);
    const char *context = name ? pl_intern_format(arena, "%s()", name)
                               : pl_intern_format(arena, "__import__('%s').%s", module, rest);
    edit->change.no_graph.context = context;
    edit->change.no_graph.usual = name ? NULL : usual;
    edit->change.code = pl_intern_format(arena, "with %s:", context);
}

static void judge(pl_study *study, pl_edit *edit, range within, const pl_map *sites) {
    if (study->needs_graph)
        pl_withhold_for(study, edit, study->needs_graph, "which fails without a graph");
    PL_EACH_CODE (code, within.first, within.last->end)
        if (has_long_string(code))
            pl_doubt_line(study, edit, code, "whose string has lines that must not be indented");
    const char *other_kernel = other_kernel_doubt(study, sites);
    if (other_kernel)
        pl_edit_doubt(edit, NULL, 0, other_kernel);
    pl_trace_graphs(study, edit, within.first, within.last->end, NULL);
}

static void propose(finder *state, range within) {
    pl_study *study = state->study;
    const pl_heap *heap = study->heap;
    pl_map sites = {0};
    for (uint32_t site = 0; site < heap->sites.count; site++) {
        const pl_path *path = pl_path_of(&study->visits, heap->sites.items[site].stack);
        if (heap->sites.items[site].kind == PL_EVENT_OPERATOR && covers(within, path))
            pl_map_put(&sites, site, 1);
    }
    pl_edit *edit = NULL;
    if (is_shown_unused(state, &sites)) {
        edit = pl_propose(study, PL_NO_GRAPH, within.first, within.last, false);
        describe(study, edit, within);
        judge(study, edit, within, &sites);
    }
    for (size_t i = 0; edit && i < sites.capacity; i++)
        if (sites.entries[i].value && !pl_map_get(&study->no_graph_by_site, sites.entries[i].key))
            pl_map_put_pointer(&study->no_graph_by_site, sites.entries[i].key, edit);
    pl_map_free(&sites);
}

void pl_propose_no_graph(pl_study *study) {
    finder state = {.study = study};
    if ((study->tensors->flags & PL_FRAMEWORK_GRAPHS))
        sort_operators(&state);
    wastefuls waste = {0};
    pl_map tried = {0};
    PL_EACH (one, &state.all) {
        if (pl_map_get(&tried, one->site) || pl_map_get(&study->no_graph_by_site, one->site))
            continue;
        range wide = widest_range(&state, one->path);
        waste.count = 0;
        PL_EACH (other, &state.all) {
            if (wide.first && covers(wide, other->path) && wide.depth < other->path->count &&
                statement_in(wide.first->parent, other->path->codes[wide.depth])) {
                pl_push(&waste, *other);
                pl_map_put(&tried, other->site, 1);
            }
        }
        range tight =
            waste.count ? range_within(&state, &waste, wide.first->parent, wide.depth) : (range){0};
        if (tight.first)
            propose(&state, narrow(&state, &waste, tight));
    }
    pl_array_free(&waste);
    pl_array_free(&state.all);
    pl_map_free(&tried);
    pl_map_free(&state.needed);
}
