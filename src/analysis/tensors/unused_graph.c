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

/* A range, and the depth in the stacks of the frame that runs it. */
typedef struct {
    pl_statement_range range;
    size_t depth;
} stretch;

/* The sites whose operators save more than single numbers. Wrapping a line such as
 * `shown = (a + b) / 2` gains nothing, and would take in every line between it and the real waste.
 */
static pl_map sites_that_save_much(const pl_heap *heap) {
    pl_map sites = {0};
    PL_EACH (save, &heap->tensors->saves) {
        uint32_t event = heap->tensors->nodes.items[save->node].made_by;
        if (event != PL_NONE && heap->objects.items[save->object].bytes > sizeof(double))
            pl_map_put(&sites, heap->events.items[event].site, 1);
    }
    return sites;
}

static void sort_operators(finder *state) {
    pl_study *study = state->study;
    const pl_heap *heap = study->heap;
    pl_map seen = {0}, saving = sites_that_save_much(heap);
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        bool is_needed = one && (one->node_ran || one->in_backward);
        uint32_t site = heap->events.items[event].site;
        if (!one || !(is_needed || (one->saves && pl_map_get(&saving, site))) ||
            pl_map_get(&seen, site * 2ULL + is_needed))
            continue;
        pl_map_put(&seen, site * 2ULL + is_needed, 1);
        const pl_path *path = pl_path_of(&study->visits, pl_stack_of(heap, event));
        const pl_nn_module *nn_module = one->nn_module;
        while (nn_module && nn_module->outer)
            nn_module = nn_module->outer;
        if (!is_needed)
            pl_push(&state->all, (wasteful){site, path, nn_module});
        for (size_t i = 0; is_needed && i < path->count; i++)
            if (path->statements[i])
                pl_map_put(&state->needed, (uintptr_t)path->statements[i], 1);
    }
    pl_map_free(&seen);
    pl_map_free(&saving);
}

/* Indenting its lines would change its text. */
static bool is_long_string(const pl_ast *node) {
    return node->kind == PL_AST_STRING && node->last_line > node->line &&
           strpbrk(node->text, "\r\n");
}

static bool needs_graphs(const finder *state, const pl_ast *node) {
    const pl_study *study = state->study;
    /* Suspending within the new block would leave the caller without graphs too. */
    return pl_ast_is(node, PL_AST_YIELD, PL_AST_AWAIT) ||
           pl_map_get(&state->needed, (uintptr_t)node) ||
           pl_is_word(study, node, PL_WORD_BACKWARD) || pl_is_word(study, node, PL_WORD_GRADIENT) ||
           (pl_is_statement(node) &&
            pl_graph_work_of(study, node) & (PL_MIGHT_GO_BACK | PL_NEEDS_GRAPH));
}

static bool can_wrap(const finder *state, const pl_ast *statement) {
    if (!(statement->flags & PL_IS_STATEMENT) || pl_is_inline_body(statement))
        return false;
    const pl_ast *first = pl_first_on_line(statement), *limit = pl_last_on_line(statement)->limit;
    PL_EACH_NODE_RUN (node, first, limit)
        if (needs_graphs(state, node))
            return false;
    for (const pl_ast *node = first; node < limit; node++)
        if (is_long_string(node) && !pl_did_work(&state->study->visits, node))
            return false;
    return true;
}

/* The statement of a block that one frame of a path is in, or NULL. */
static const pl_ast *statement_in(const pl_ast *block, const pl_path *path, size_t depth) {
    const pl_ast *node = depth < path->count ? path->statements[depth] : NULL;
    while (node && node->parent != block)
        node = node->parent;
    return node;
}

/* The outermost statement on a path that can be wrapped, with its neighbours that can too. */
static stretch widest_stretch(const finder *state, const pl_path *path) {
    for (size_t depth = 0; depth < path->count; depth++) {
        const pl_ast *found = NULL, *scope = pl_ast_scope(path->statements[depth]);
        for (const pl_ast *outer = path->statements[depth]; outer != scope; outer = outer->parent)
            found = can_wrap(state, outer) ? outer : found;
        if (!found)
            continue;
        pl_statement_range wide = {found, found};
        while (wide.first->previous && can_wrap(state, wide.first->previous))
            wide.first = wide.first->previous;
        while (wide.last->next && can_wrap(state, wide.last->next))
            wide.last = wide.last->next;
        return (stretch){wide, depth};
    }
    return (stretch){0};
}

/* The fewest lines of a block that hold all the waste, or none if some lies elsewhere. */
static stretch stretch_within(const finder *state, const wastefuls *waste, const pl_ast *block,
                              size_t depth) {
    const pl_ast *first = NULL, *last = NULL;
    PL_EACH (one, waste) {
        const pl_ast *statement = statement_in(block, one->path, depth);
        if (!statement)
            return (stretch){0};
        first = first ? PL_MIN(first, statement) : statement;
        last = last ? PL_MAX(last, statement) : statement;
    }
    for (const pl_ast *statement = first; statement && statement <= last;
         statement = statement->next)
        if (!can_wrap(state, statement))
            return (stretch){0};
    return (stretch){{first, last ? pl_last_on_line(last) : NULL}, depth};
}

/* The block that comes next on the way from a statement to some waste: one of its own, or the body
 * of the function that it calls. `depth` is then that of the block's frame. */
static const pl_ast *next_block(const pl_ast *statement, const wasteful *waste, size_t *depth) {
    *depth += pl_is_simple(statement);
    const pl_ast *inner = *depth < waste->path->count ? waste->path->statements[*depth] : NULL;
    if (inner && pl_is_simple(statement)) {
        const pl_ast *function = pl_ast_scope(inner);
        bool is_model =
            waste->nn_module && pl_name_has_role(function->text, PL_NAMES_FORWARD_METHOD);
        return is_model ? NULL : pl_body_of(function);
    }
    const pl_ast *block = NULL;
    for (; inner && inner != statement; inner = inner->parent)
        block = inner->kind == PL_AST_BLOCK ? inner : block;
    return inner ? block : NULL;
}

static bool is_loop(const pl_ast *statement) {
    return pl_ast_is(statement, PL_AST_FOR, PL_AST_WHILE);
}

/* People wrap a loop or a call of the model, and neither `main()` nor the model's own lines. */
static stretch narrow(const finder *state, const wastefuls *waste, stretch wide) {
    const pl_ast *only = wide.range.first;
    size_t depth = wide.depth;
    const pl_ast *block = only == wide.range.last ? next_block(only, waste->items, &depth) : NULL;
    stretch inner = block ? stretch_within(state, waste, block, depth) : (stretch){0};
    if (!inner.range.first)
        return wide;
    inner = narrow(state, waste, inner);
    bool repeats = false;
    PL_EACH (one, waste)
        repeats |= one->path->visits.count > 1;
    bool has_own_loop = inner.depth > wide.depth && is_loop(inner.range.first);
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
    /* By allocation site: 1, or 2 once one has gone before a later one was made. */
    pl_map dropped = {0};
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
            if (pl_word_among(nn_module->type, study->tensors->words[PL_WORD_FUSED]))
                return pl_intern_format(
                    study->arena,
                    "Without graphs, %s in eval mode takes a fused path, which changes padded "
                    "positions, last digits and the peak. To keep them, first call %s.",
                    nn_module->type, study->tensors->words[PL_WORD_UNFUSE]);
    }
    return NULL;
}

/* Spells `torch.no_grad()` with the names that the file has. */
static void describe(pl_study *study, pl_edit *edit, pl_statement_range within) {
    pl_arena *arena = study->arena;
    const char *usual = study->tensors->words[PL_WORD_NO_GRAPH];
    size_t dot = strcspn(usual, ".");
    const char *module = pl_intern_bytes(arena, usual, dot), *rest = usual + dot + !!usual[dot];
    const char *member = pl_intern_bytes(arena, rest, strcspn(rest, "("));
    const char *name = pl_spell_import(study->project, within.first, module, member);
    const char *context = name ? pl_intern_format(arena, "%s()", name)
                               : pl_intern_format(arena, "__import__('%s').%s", module, rest);
    edit->change.no_graph.context = context;
    edit->change.no_graph.usual = name ? NULL : usual;
    edit->change.code = pl_intern_format(arena, "with %s:", context);
}

static void judge(pl_study *study, pl_edit *edit, pl_statement_range within, const pl_map *sites) {
    if (study->needs_graph)
        pl_withhold_for(study, edit, study->needs_graph, "which fails without a graph");
    for (const pl_ast *node = within.first; node < within.last->limit; node++)
        if (is_long_string(node))
            pl_doubt_line(study, edit, node, "whose string has lines that must not be indented");
    const char *other_kernel = other_kernel_doubt(study, sites);
    const char *unfuse = study->tensors->words[PL_WORD_UNFUSE];
    if (other_kernel && *unfuse && strstr(other_kernel, unfuse))
        edit->change.no_graph.first_call = unfuse;
    if (other_kernel)
        pl_edit_doubt(edit, NULL, 0, other_kernel);
    pl_trace_unbuilt_graphs(study, edit, within);
}

static void propose(finder *state, pl_statement_range within) {
    pl_study *study = state->study;
    const pl_heap *heap = study->heap;
    pl_map sites = {0};
    for (uint32_t site = 0; site < heap->sites.count; site++) {
        const pl_path *path = pl_path_of(&study->visits, heap->sites.items[site].stack);
        if (heap->sites.items[site].kind == PL_EVENT_OPERATOR && pl_path_enters(path, within))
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
        stretch wide = widest_stretch(&state, one->path);
        if (!wide.range.first)
            continue;
        const pl_ast *block = wide.range.first->parent;
        waste.count = 0;
        PL_EACH (other, &state.all) {
            if (pl_path_enters(other->path, wide.range) &&
                statement_in(block, other->path, wide.depth)) {
                pl_push(&waste, *other);
                pl_map_put(&tried, other->site, 1);
            }
        }
        stretch tight = stretch_within(&state, &waste, block, wide.depth);
        if (tight.range.first)
            propose(&state, narrow(&state, &waste, tight).range);
    }
    pl_array_free(&waste);
    pl_array_free(&state.all);
    pl_map_free(&tried);
    pl_map_free(&state.needed);
}
