/* Names the holder of what keeps growing. One holder gives one finding, however many lines make
 * what it collects, and the line to change is the one that stores there. */
#include "analysis/findings/advice.h"
#include "analysis/holders/holder_names.h"
#include "analysis/patterns/patterns.h"
#include "analysis/tensors/study.h"

enum {
    FEWEST_ITERATIONS = 6,
    OLD_SHARE = 8, /* An object is old once this share of all the growth has come after it. */
};

/* Whether a variable gets a new value in each pass of some loop, as `figure = Figure()` does in a
 * loop's body or in a function that the loop calls. `kept = kept + [x]` does not count. */
static bool starts_afresh(pl_project *project, const pl_variable *variable, const pl_stack *made) {
    const pl_var *var = pl_source_var(project, variable);
    if (!var || var->parameter)
        return false;
    bool is_in_loop = false, is_called_in_loop = false;
    for (size_t i = 0; i < made->count; i++) {
        const pl_ast *statement = pl_statement_at_place(project, pl_frame_at(made, i));
        is_called_in_loop |= is_in_loop && pl_ast_scope(statement) == var->scope;
        is_in_loop |= pl_loop_around(statement) != NULL;
    }
    PL_EACH (mention, &var->mentions)
        if (pl_ast_scope(*mention) == var->scope &&
            (is_called_in_loop || pl_loop_around(*mention)) &&
            (pl_uses_in(project, pl_statement_of(*mention), var) &
             (PL_VAR_REPLACED | PL_VAR_READ)) == PL_VAR_REPLACED)
            return true;
    return false;
}

/* Whether a holder is probably innocent. In a loop, `figure = Figure()` has held each object while
 * it was new, whoever keeps it now. So such a variable counts only if it was seen with an old
 * one. */
static bool may_have_let_go(const pl_analysis *analysis, const pl_edit *edit, size_t number,
                            const pl_holder *holder, uint32_t seen) {
    const pl_heap *heap = analysis->heap;
    size_t later = PL_MIN(number + edit->objects.count / OLD_SHARE, edit->objects.count - 1);
    return heap->kind == PL_HEAP_HOST && !(holder->route & PL_ROUTE_CYCLE) &&
           seen <= heap->objects.items[edit->objects.items[later]].made &&
           starts_afresh(analysis->project, holder->variable, edit->group->stack);
}

static const pl_holder *holder_of(const pl_analysis *analysis, const pl_edit *edit) {
    /* The newest are also in the loop's own variables, so the search is among the older half. */
    for (size_t i = edit->objects.count / 2 + 1; i-- > 0;) {
        uint32_t object = edit->objects.items[i];
        const pl_heap *heap = analysis->heap;
        const pl_holder *last = NULL;
        uint32_t seen = 0;
        PL_EACH_SIGHTING (sighting, heap->holders, object) {
            if (sighting->holder_count) {
                last = &heap->holders->all.items[sighting->first_holder];
                seen = heap->holders->searches.items[sighting->search].position;
            }
            PL_EACH_HOLDER (holder, heap->holders, sighting)
                if (last && !pl_is_container(last) && pl_is_users(holder) &&
                    pl_is_container(holder))
                    last = holder;
        }
        /* A plain name holds one tensor at a time. */
        if (last && heap->kind != PL_HEAP_HOST && last->path == last->variable->name &&
            !(last->route & (PL_ROUTE_GRAPH | PL_ROUTE_CYCLE)))
            continue;
        if (last && (pl_is_users(last) || last->route & PL_ROUTE_CYCLE) &&
            !may_have_let_go(analysis, edit, i, last, seen))
            return last;
    }
    return NULL;
}

/* One forward pass through a deep network also rises, and so does an optimizer's first step. So
 * only the objects count of which many iterations have left one. Returns whether there are any. */
static bool keep_what_piles_up(const pl_analysis *analysis, pl_finding *finding, pl_edit *edit) {
    const pl_heap *heap = analysis->heap;
    pl_map counts = {0};
    PL_EACH (index, &edit->objects) {
        const pl_tensor *tensor = &heap->tensors->all.items[*index];
        if (tensor->role < PL_ROLE_STATE)
            pl_map_put(&counts, tensor->allocation_site,
                       pl_map_get(&counts, tensor->allocation_site) + 1);
    }
    uint64_t all_bytes = finding->bytes, first = UINT64_MAX, last = 0;
    finding->bytes = finding->count = 0;
    PL_EACH (index, &edit->objects) {
        const pl_object *object = &heap->objects.items[*index];
        if (pl_map_get(&counts, heap->tensors->all.items[*index].allocation_site) <
            FEWEST_ITERATIONS)
            continue;
        edit->objects.items[finding->count++] = *index;
        finding->bytes += object->bytes;
        first = PL_MIN(first, heap->events.items[object->made].time);
        last = PL_MAX(last, heap->events.items[object->made].time);
    }
    edit->objects.count = finding->count;
    if (finding->count && finding->bytes < all_bytes / 2)
        finding->bytes_per_second =
            (uint64_t)PL_MIN((double)finding->bytes * 1e9 / (double)(last - first + 1), 1e18);
    pl_map_free(&counts);
    return finding->count > 0;
}

static pl_edit *remedy_at(const pl_analysis *analysis, const pl_ast *store) {
    PL_EACH (edit, &analysis->edits)
        if (((*edit)->change.action == PL_DETACH || (*edit)->change.action == PL_DROP_STORE) &&
            (*edit)->change.first == store)
            return *edit;
    return NULL;
}

/* Returns an edit that ends this growth and does nothing else, or NULL. */
static pl_edit *describe(pl_analysis *analysis, pl_finding *finding, const pl_holder *holder) {
    pl_edit *edit = finding->options.strongest.edit;
    pl_arena *arena = analysis->contexts.arena;
    const pl_ast *store = pl_find_store(analysis->project, holder, edit->group->stack).statement;
    pl_edit *remedy = store ? remedy_at(analysis, store) : NULL;
    const char *rate = pl_intern(arena, pl_size(finding->bytes_per_second).text);
    finding->held_by = pl_holder_text(arena, holder);
    for (size_t i = 0; remedy && i < remedy->doubts.count; i++)
        pl_push(&edit->doubts, remedy->doubts.items[i]);
    if (store)
        edit->change.insertion = pl_insertion_at(arena, store, store, false);
    if (holder->route & PL_ROUTE_CYCLE)
        finding->summary = pl_intern_format(arena, "garbage grows by %s a second: break %s", rate,
                                            finding->held_by);
    else if (remedy)
        finding->summary = pl_intern_format(arena, "%s (it grows by %s a second)",
                                            pl_holder_summary(arena, &remedy->change), rate);
    else
        finding->summary = pl_intern_format(
            arena, "%.*s keeps growing, by %s a second: %s", (int)strcspn(holder->path, "["),
            holder->path, rate, store ? "keep less of what is stored here" : "let the old ones go");
    return remedy && remedy->change.action == PL_DROP_STORE ? remedy : NULL;
}

/* No search enters a library's own variables, so its registries are known only from the stack. */
static const pl_framework *library_with_registry(const pl_finding *finding) {
    const char *file = finding->fix.edit->group->stack->callee_file;
    return finding->pattern == PL_GROWTH && file ? pl_framework_of_path(PL_PATHS_REGISTRY, file)
                                                 : NULL;
}

static void describe_registry(pl_arena *arena, pl_finding *finding) {
    const pl_framework *library = library_with_registry(finding);
    if (library)
        finding->summary = pl_intern_format(
            arena, "what %s makes keeps growing, by %s a second: %s", library->name,
            pl_size(finding->bytes_per_second).text, library->hints[PL_HINT_REGISTRY]);
}

/* Where an edit that drops a store ends the growth, its finding becomes the growth finding, and the
 * one that has only words is dropped. */
static void merge(pl_analysis *analysis, pl_finding *advice, const pl_edit *remedy) {
    PL_EACH (finding, &analysis->findings) {
        if (finding->fix.edit != remedy || finding->pattern == PL_GROWTH)
            continue;
        finding->pattern = PL_GROWTH;
        finding->summary = advice->summary;
        finding->bytes_per_second = advice->bytes_per_second;
    }
    advice->count = 0;
}

void pl_name_growth(pl_analysis *analysis) {
    pl_map first_of = {0};
    PL_ARRAY(const pl_holder *) holders = {0};
    size_t kept = 0;
    for (size_t i = 0; i < analysis->findings.count; i++) {
        pl_finding finding = analysis->findings.items[i];
        pl_edit *edit = finding.options.strongest.edit;
        if (finding.pattern == PL_GROWTH && analysis->heap->kind == PL_HEAP_TENSOR &&
            !keep_what_piles_up(analysis, &finding, edit))
            continue;
        const pl_holder *holder = finding.pattern == PL_GROWTH ? holder_of(analysis, edit) : NULL;
        uint64_t key = holder
                           ? pl_hash(pl_hash((uintptr_t)holder->variable, finding.space),
                                     (uintptr_t)pl_container_of(analysis->contexts.arena, holder))
                           : (uintptr_t)library_with_registry(&finding);
        uint64_t number = key ? pl_map_get(&first_of, key) : 0;
        if (number) {
            pl_finding *first = &analysis->findings.items[number - 1];
            first->bytes += finding.bytes;
            first->count += finding.count;
            first->bytes_per_second += finding.bytes_per_second;
            continue;
        }
        analysis->findings.items[kept++] = finding;
        pl_push(&holders, holder);
        if (key)
            pl_map_put(&first_of, key, kept);
    }
    analysis->findings.count = kept;
    for (size_t i = 0; i < holders.count; i++) {
        pl_finding *finding = &analysis->findings.items[i];
        pl_edit *remedy = holders.items[i] ? describe(analysis, finding, holders.items[i]) : NULL;
        if (remedy)
            merge(analysis, finding, remedy);
        else if (!holders.items[i])
            describe_registry(analysis->contexts.arena, finding);
    }
    for (size_t i = analysis->findings.count; i-- > 0;)
        if (!analysis->findings.items[i].count)
            pl_remove(&analysis->findings, i);
    pl_array_free(&holders);
    pl_map_free(&first_of);
}
