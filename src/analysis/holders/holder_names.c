#include "analysis/holders/holder_names.h"

#include "analysis/holders/stores.h"
#include "model/arrays.h"

enum {
    LONGEST_LINE = 256 /* In events. */
};

/* Whether an object is made and released with no other line of the user's at work in between. */
static bool is_within_one_line(const pl_heap *heap, const pl_object *object) {
    uint64_t line = pl_stack_of(heap, object->made)->key;
    if (object->released == PL_NONE || pl_stack_of(heap, object->released)->key != line ||
        object->released - object->made > LONGEST_LINE)
        return false;
    for (uint32_t event = object->made; event < object->released; event++)
        if (pl_stack_of(heap, event)->key != line)
            return false;
    return true;
}

/* One call may make tensors with different fates. In an unrolled RNN, one of a weight's gradients
 * becomes its `.grad`, and the rest are added to that. A ReLU that a model calls three times makes
 * two temporaries, and then the output. The holder of one says nothing of the others. */
static uint64_t allocation_site_of_tensor(const pl_heap *heap, uint32_t object) {
    const pl_tensor *tensor = &heap->tensors->all.items[object];
    unsigned fate = tensor->role >= PL_ROLE_STATE
                        ? tensor->role
                        : is_within_one_line(heap, &heap->objects.items[object]);
    return pl_hash(tensor->allocation_site, fate);
}

static uint64_t allocation_site_of(const pl_analysis *analysis, uint32_t object) {
    if (analysis->heap->kind == PL_HEAP_TENSOR)
        return allocation_site_of_tensor(analysis->heap, object);
    const pl_object *block = &analysis->heap->objects.items[object];
    /* Samples all have one size, and those of one line may be of anything. */
    return pl_hash(pl_group_of(&analysis->contexts, object)->index,
                   block->sampled ? ~(uint64_t)object : block->bytes);
}

/* The holders that are remembered for an allocation site. The third is for an object that has been
 * succeeded: in `x = make(); kept.append(x)`, the old object passes from x to kept as the next one
 * is made. */
typedef enum {
    DIRECT,
    THROUGH_GRAPH,
    ONCE_SUCCEEDED,
} typical_holder;

static uint64_t holder_key(const pl_analysis *analysis, uint32_t object, typical_holder which) {
    return pl_hash(allocation_site_of(analysis, object), which);
}

static void learn_successors(pl_analysis *analysis) {
    pl_map latest = {0};
    for (uint32_t object = 0; object < analysis->heap->objects.count; object++) {
        uint64_t allocation_site = allocation_site_of(analysis, object),
                 previous = pl_map_get(&latest, allocation_site);
        uint32_t made = analysis->heap->objects.items[object].made;
        if (previous && analysis->heap->objects.items[previous - 1].released > made)
            pl_map_put(&analysis->successions, previous - 1, object);
        pl_map_put(&latest, allocation_site, object + 1ULL);
    }
    pl_map_free(&latest);
}

/* The event that made the next of an object's allocation site while it was alive, or PL_NONE. */
static uint32_t succession_of(const pl_analysis *analysis, uint32_t object) {
    uint64_t next = pl_map_get(&analysis->successions, object);
    return next ? analysis->heap->objects.items[next].made : PL_NONE;
}

/* Of an allocation site's holders, the one that is seen last in an object's life stands for all. */
void pl_learn_holder_names(pl_analysis *analysis) {
    const pl_holders *holders = analysis->heap->holders;
    pl_map *usual = &analysis->usual_holders;
    if (!holders)
        return;
    learn_successors(analysis);
    for (uint32_t object = 0; object < analysis->heap->objects.count; object++) {
        PL_EACH_SIGHTING (sighting, holders, object) {
            bool is_known[2] = {false, false};
            bool is_succeeded = succession_of(analysis, object) <
                                holders->searches.items[sighting->search].position;
            PL_EACH_HOLDER (holder, holders, sighting) {
                typical_holder which = holder->route & PL_ROUTE_GRAPH ? THROUGH_GRAPH : DIRECT;
                if (!is_known[which] && (pl_is_users(holder) || holder->route & PL_ROUTE_CYCLE)) {
                    pl_map_put_pointer(usual, holder_key(analysis, object, which), holder);
                    if (is_succeeded && which == DIRECT && sighting->holder_count == 1)
                        pl_map_put_pointer(usual, holder_key(analysis, object, ONCE_SUCCEEDED),
                                           holder);
                }
                is_known[which] = true;
            }
        }
    }
}

static const pl_holder *usual_holder(const pl_analysis *analysis, uint32_t object,
                                     typical_holder which) {
    return pl_map_get_pointer(&analysis->usual_holders, holder_key(analysis, object, which));
}

/* The container that has probably taken an object over. In `x = make(); kept.append(x)`, a search
 * may have seen it only while it was x, and its predecessors in kept. NULL if a search has run
 * since the site's next object was made, since that shows the real holder. */
static const pl_holder *likely_heir(const pl_analysis *analysis, uint32_t object, uint32_t event) {
    const pl_holders *holders = analysis->heap->holders;
    uint32_t succession = succession_of(analysis, object);
    if (succession >= event || succession == PL_NONE)
        return NULL;
    size_t next = pl_search_after(holders, succession);
    bool is_seen =
        next < holders->searches.count &&
        holders->searches.items[next].position <= analysis->heap->objects.items[object].released;
    const pl_holder *heir = is_seen ? NULL : usual_holder(analysis, object, ONCE_SUCCEEDED);
    return pl_is_container(heir) ? heir : NULL;
}

/* In a loop, `x = f(x)` keeps two objects alive until the assignment finishes: the old x and the
 * new one. So a plain variable can hold only the newest two objects of an allocation site. */
static bool has_moved_on(const pl_analysis *analysis, const pl_holder *holder, uint32_t object,
                         uint32_t event) {
    uint32_t next = (uint32_t)pl_map_get(&analysis->successions, object);
    return !(holder->route & ~(PL_ROUTE_SOLE | PL_ROUTE_OUTLASTS)) &&
           holder->path == holder->variable->name && next && succession_of(analysis, next) <= event;
}

/* Whether a search for holders has since found none for a block, so that its site's usual holder
 * does not apply. That proves nothing for a container, of which only the end is searched, nor for a
 * reference cycle, since those are not always looked for. */
static bool is_taken_back(const pl_heap *heap, const pl_holder *holder, uint32_t object,
                          uint32_t event) {
    if (heap->kind == PL_HEAP_TENSOR || pl_is_container(holder) || holder->route & PL_ROUTE_CYCLE)
        return false;
    size_t next = pl_search_after(heap->holders, event);
    bool is_lost = false;
    PL_EACH_SIGHTING (sighting, heap->holders, object)
        is_lost = sighting->search <= next ? !sighting->holder_count : is_lost;
    return is_lost;
}

const char *pl_holder_text(pl_arena *arena, const pl_holder *holder) {
    const pl_variable *variable = holder->variable;
    const char *text = holder->path;
    const char *local = strstr(text, ".f_locals[\""), *end = local ? strstr(local, "\"]") : NULL;
    /* The exception that is ending the program has the locals as they were when it was raised. */
    if (end && !pl_is_users(holder) && !*variable->function && !(holder->route & PL_ROUTE_CYCLE)) {
        local += strlen(".f_locals[\"");
        return pl_intern_format(arena, "%.*s%s%s", (int)(end - PL_MIN(local, end)), local, end + 2,
                                holder->route & PL_ROUTE_GRAPH ? ", through its graph"
                                                               : ", in the exception's traceback");
    }
    if (holder->route & PL_ROUTE_CYCLE)
        text = pl_intern_format(arena, "a reference cycle, through %s", text);
    else if (!pl_is_users(holder) && *variable->function)
        text = pl_intern_format(arena, "%s in %s() of %s", text, variable->function,
                                pl_base_name(variable->file));
    return pl_intern_format(arena, "%s%s", text,
                            holder->route & PL_ROUTE_GRAPH       ? ", through its graph"
                            : holder->route & PL_ROUTE_TRACEBACK ? ", through a traceback"
                            : holder->route & PL_ROUTE_CLOSURE   ? ", through a closure"
                                                                 : "");
}

static bool will_be_used_backward(const pl_tensors *tensors, uint32_t object, uint32_t event) {
    PL_EACH_SAVE (save, tensors, object) {
        uint32_t ended = tensors->nodes.items[save->node].ended;
        if (save->position <= event && ended != PL_NONE && ended > event)
            return true;
    }
    return false;
}

/* Whether the line that is running at an event is also the one that lets go of an object. */
static bool is_transient(const pl_heap *heap, uint32_t object, uint32_t event) {
    uint32_t released = heap->objects.items[object].released;
    return released != PL_NONE && pl_stack_of(heap, released)->key == pl_stack_of(heap, event)->key;
}

static bool is_temporary_array(const pl_heap *heap, uint32_t index, uint32_t event) {
    const pl_object *object = &heap->objects.items[index];
    return (object->is_plain_array || heap->kind == PL_HEAP_ARRAY) &&
           is_transient(heap, index, event) &&
           pl_stack_of(heap, object->made)->key == pl_stack_of(heap, event)->key;
}

/* For an object that no variable holds. */
static pl_holder_name in_words(const char *text) {
    return (pl_holder_name){.text = text};
}

/* The holder that a search saw, or else the one that the allocation site's other objects had. */
static pl_holder_name find_holder(const pl_analysis *analysis, uint32_t object, uint32_t event,
                                  bool is_autograd_only) {
    pl_holder_name seen = {0};
    seen.holder = pl_holder_at(analysis->heap, object, event, &seen.inferred);
    const pl_holder *heir = is_autograd_only ? NULL : likely_heir(analysis, object, event);
    if (heir && !(seen.holder && seen.holder->variable == heir->variable))
        return (pl_holder_name){heir, .inferred = true};
    if (seen.holder && (!is_autograd_only || seen.holder->route & PL_ROUTE_GRAPH))
        return seen;
    const pl_holder *usual = is_autograd_only ? NULL : usual_holder(analysis, object, DIRECT);
    if (!usual || has_moved_on(analysis, usual, object, event) ||
        is_taken_back(analysis->heap, usual, object, event))
        usual = usual_holder(analysis, object, THROUGH_GRAPH);
    return (pl_holder_name){usual, .inferred = true};
}

pl_holder_name pl_holder_name_at(const pl_analysis *analysis, uint32_t object, uint32_t event) {
    const pl_heap *heap = analysis->heap;
    const pl_tensor *tensor =
        heap->kind == PL_HEAP_TENSOR ? heap->tensors->all.items + object : NULL;
    bool is_autograd_only = tensor && tensor->autograd_only <= event, is_inferred;
    if (tensor && tensor->role <= PL_ROLE_INPUT &&
        will_be_used_backward(heap->tensors, object, event) && (is_autograd_only || !tensor->role))
        return in_words("the graph, for the backward pass");
    if (tensor && (tensor->flags & (PL_TENSOR_SCRATCH | PL_TENSOR_UPLOAD)))
        return in_words("the compiled function that is running");
    /* What the running operator has just made is held by nothing yet. */
    if (tensor && tensor->made_by != PL_NONE && tensor->made_by >= event)
        return in_words("the operator that is running");
    /* Tensors that are mapped from one file share its mapping, so a tensor that no variable holds
     * stays for as long as any of the others does. */
    if (tensor && (tensor->flags & PL_TENSOR_SLICE) && !tensor->role &&
        !pl_holder_at(heap, object, event, &is_inferred))
        return in_words("its file, which is still mapped");
    pl_holder_name name = find_holder(analysis, object, event, is_autograd_only);
    bool is_users = name.holder && pl_is_users(name.holder);
    if (name.holder && !is_users &&
        (name.holder->route & ~(PL_ROUTE_SCALAR | PL_ROUTE_SOLE | PL_ROUTE_OUTLASTS)) ==
            PL_ROUTE_GRAPH)
        return (pl_holder_name){NULL, "the graph that is being built", name.inferred};
    if (!is_users && is_temporary_array(heap, object, event))
        return in_words("the line that is running");
    if (name.holder)
        name.text = pl_holder_text(analysis->contexts.arena, name.holder);
    else if (is_autograd_only)
        return in_words("an autograd graph");
    else if (tensor && is_transient(heap, object, event))
        return in_words(tensor->cause ? "the backward pass" : "the line that is running");
    return name;
}

void pl_name_arrays_holders(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    PL_EACH (finding, &analysis->findings) {
        const pl_edit *edit = finding->fix.edit;
        if (!heap->arrays || finding->held_by || !edit->objects.count ||
            edit->change.action == PL_ADVISE)
            continue;
        uint32_t object = edit->objects.items[0];
        uint32_t event =
            PL_MIN(heap->objects.items[object].needed_until, (uint32_t)heap->events.count) - 1;
        pl_holder_name holder_name = pl_holder_name_at(analysis, object, event);
        finding->held_by =
            holder_name.holder && pl_is_users(holder_name.holder) ? holder_name.text : NULL;
    }
}

/* The last statement at or before a line that binds a variable, else the first, else NULL. */
static const pl_ast *binding_near(const pl_var *var, uint32_t line) {
    const pl_ast *found = NULL;
    PL_EACH (mention, &var->mentions)
        if (pl_use_by(*mention) & PL_VAR_REPLACED && pl_ast_scope(*mention) == var->scope &&
            (!found || pl_statement_of(*mention)->line <= line))
            found = *mention;
    return found || !var->parameter ? found : pl_body_of(var->scope)->first;
}

pl_place pl_holder_place(const pl_analysis *analysis, const pl_holder *holder,
                         const pl_stack *made) {
    if (!holder || !pl_is_users(holder))
        return (pl_place){0};
    const pl_ast *found = pl_find_store(analysis->project, holder, made).statement;
    const pl_var *var = pl_source_var(analysis->project, holder->variable);
    if (!found && var) {
        /* The name is bound where the object is made, or soon after. */
        uint32_t line = 0;
        for (size_t i = 0; i < made->count; i++) {
            const pl_ast *maker = pl_statement_at_place(analysis->project, pl_frame_at(made, i));
            line = pl_ast_scope(maker) == var->scope ? maker->line : line;
        }
        found = binding_near(var, line);
    }
    return found ? pl_place_of(found) : (pl_place){0};
}
