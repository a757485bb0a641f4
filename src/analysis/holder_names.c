#include "analysis/holder_names.h"

#include "model/arrays.h"

enum {
    LONGEST_LINE = 256 /* In events. */
};

/* Whether an object is made and released with no other line of the user's at work in between. */
static bool is_within_one_line(const pl_process *process, const pl_object *object) {
    uint64_t line = pl_stack_of(process, object->made)->key;
    if (object->released == PL_NONE || pl_stack_of(process, object->released)->key != line ||
        object->released - object->made > LONGEST_LINE)
        return false;
    for (uint32_t event = object->made; event < object->released; event++)
        if (pl_stack_of(process, event)->key != line)
            return false;
    return true;
}

/* One call may make tensors with different fates. In an unrolled RNN, one of a weight's gradients
 * becomes its `.grad`, and the rest are added to that. A ReLU that a model calls three times makes
 * two temporaries, and then the output. The holder of one says nothing of the others. */
static uint64_t family_of_tensor(const pl_process *process, uint32_t object) {
    const pl_tensor *tensor = &process->tensors->all.items[object];
    unsigned fate = tensor->role >= PL_ROLE_STATE
                        ? tensor->role
                        : is_within_one_line(process, &process->objects.items[object]);
    return pl_hash(tensor->family, fate);
}

static uint64_t family_of(const pl_analysis *analysis, uint32_t object) {
    if (analysis->process->tensors)
        return family_of_tensor(analysis->process, object);
    const pl_object *block = &analysis->process->objects.items[object];
    /* Samples all have one size, and those of one line may be of anything. */
    return pl_hash(pl_group_of(&analysis->flow, object)->index,
                   block->sampled ? ~(uint64_t)object : block->bytes);
}

/* What a loop has made passes from a name to a container as the next of its family comes. */
typedef enum {
    DIRECT,
    THROUGH_GRAPH,
    ONCE_SUCCEEDED,
} habit;

static uint64_t habit_key(const pl_analysis *analysis, uint32_t object, habit which) {
    return pl_hash(family_of(analysis, object), which);
}

static void learn_successors(pl_analysis *analysis) {
    pl_map latest = {0};
    for (uint32_t object = 0; object < analysis->process->objects.count; object++) {
        uint64_t family = family_of(analysis, object), previous = pl_map_get(&latest, family);
        uint32_t made = analysis->process->objects.items[object].made;
        if (previous && analysis->process->objects.items[previous - 1].released > made)
            pl_map_put(&analysis->successions, previous - 1, object);
        pl_map_put(&latest, family, object + 1ULL);
    }
    pl_map_free(&latest);
}

/* The event that made the next of an object's family while it was alive, or PL_NONE. */
static uint32_t succession_of(const pl_analysis *analysis, uint32_t object) {
    uint64_t next = pl_map_get(&analysis->successions, object);
    return next ? analysis->process->objects.items[next].made : PL_NONE;
}

/* Of a family's holders, the one that is seen last in an object's life stands for all. */
void pl_learn_keepers(pl_analysis *analysis) {
    const pl_holders *holders = analysis->process->holders;
    if (!holders)
        return;
    learn_successors(analysis);
    for (uint32_t object = 0; object < analysis->process->objects.count; object++) {
        PL_EACH_SIGHTING (sighting, holders, object) {
            bool is_known[2] = {false, false};
            bool is_succeeded =
                succession_of(analysis, object) < holders->searches.items[sighting->search].gap;
            PL_EACH_HOLDER (holder, holders, sighting) {
                habit which = holder->route & PL_ROUTE_GRAPH ? THROUGH_GRAPH : DIRECT;
                if (!is_known[which] && (pl_is_users(holder) || holder->route & PL_ROUTE_CYCLE)) {
                    pl_map_put_pointer(&analysis->usual_holders, habit_key(analysis, object, which),
                                       holder);
                    if (is_succeeded && which == DIRECT && sighting->holder_count == 1)
                        pl_map_put_pointer(&analysis->usual_holders,
                                           habit_key(analysis, object, ONCE_SUCCEEDED), holder);
                }
                is_known[which] = true;
            }
        }
    }
}

static const pl_holder *usual_holder(const pl_analysis *analysis, uint32_t object, habit which) {
    return pl_map_get_pointer(&analysis->usual_holders, habit_key(analysis, object, which));
}

/* For an object that no search has seen since the next of its family came. Otherwise NULL. */
static const pl_holder *likely_heir(const pl_analysis *analysis, uint32_t object, uint32_t event) {
    const pl_holders *holders = analysis->process->holders;
    uint32_t succession = succession_of(analysis, object);
    if (succession >= event || succession == PL_NONE)
        return NULL;
    size_t next = pl_search_after(holders, succession);
    bool is_seen =
        next < holders->searches.count &&
        holders->searches.items[next].gap <= analysis->process->objects.items[object].released;
    const pl_holder *heir = is_seen ? NULL : usual_holder(analysis, object, ONCE_SUCCEEDED);
    return pl_is_container(heir) ? heir : NULL;
}

/* A bare name has one object, and its last until the statement that makes the next has ended. So
 * the name that its family passes through cannot be what keeps a third. */
static bool has_moved_on(const pl_analysis *analysis, const pl_holder *holder, uint32_t object,
                         uint32_t event) {
    uint32_t next = (uint32_t)pl_map_get(&analysis->successions, object);
    return holder && !holder->route && holder->path == holder->variable->name && next &&
           succession_of(analysis, next) <= event;
}

/* Whether a whole search has shown that a block is no longer at this path. It may have moved within
 * a long container, of which only the end is searched, and cycles are not always looked for. */
static bool is_taken_back(const pl_process *process, const pl_holder *holder, uint32_t object,
                          uint32_t event) {
    if (process->tensors || !holder || pl_is_container(holder) || holder->route & PL_ROUTE_CYCLE)
        return false;
    size_t next = pl_search_after(process->holders, event);
    bool is_lost = false;
    PL_EACH_SIGHTING (sighting, process->holders, object)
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
        if (save->gap <= event && ended != PL_NONE && ended > event)
            return true;
    }
    return false;
}

/* Whether the line that is running at an event is also the one that lets go of an object. */
static bool is_transient(const pl_process *process, uint32_t object, uint32_t event) {
    uint32_t released = process->objects.items[object].released;
    return released != PL_NONE &&
           pl_stack_of(process, released)->key == pl_stack_of(process, event)->key;
}

static bool is_temporary_array(const pl_process *process, uint32_t index, uint32_t event) {
    const pl_object *object = &process->objects.items[index];
    return (object->is_plain_array || pl_is_array_part(process)) &&
           is_transient(process, index, event) &&
           pl_stack_of(process, object->made)->key == pl_stack_of(process, event)->key;
}

pl_keeper pl_keeper_at(const pl_analysis *analysis, uint32_t object, uint32_t event) {
    const pl_process *process = analysis->process;
    const pl_tensor *tensor = process->tensors ? process->tensors->all.items + object : NULL;
    bool is_loose = process->tensors && tensor->loose <= event;
    if (process->tensors && tensor->role <= PL_ROLE_INPUT &&
        will_be_used_backward(process->tensors, object, event) && (is_loose || !tensor->role))
        return (pl_keeper){NULL, "the graph, for the backward pass", false};
    pl_keeper keeper = {0};
    keeper.holder = pl_holder_at(process, object, event, &keeper.inferred);
    bool is_stale = keeper.holder && is_loose && !(keeper.holder->route & PL_ROUTE_GRAPH);
    /* What the running operator has just made is held by nothing yet. */
    bool is_new = process->tensors && tensor->made_by != PL_NONE && tensor->made_by >= event;
    if (tensor && (tensor->flags & (PL_TENSOR_SCRATCH | PL_TENSOR_UPLOAD)))
        return (pl_keeper){NULL, "the compiled function that is running", false};
    if (is_new)
        return (pl_keeper){NULL, "the operator that is running", false};
    /* The slices of a file that no variable has stay for as long as any other does. */
    if (tensor && (tensor->flags & PL_TENSOR_SLICE) && !keeper.holder && !tensor->role)
        return (pl_keeper){NULL, "its file, which is still mapped", false};
    const pl_holder *heir = is_loose ? NULL : likely_heir(analysis, object, event);
    if (heir && !(keeper.holder && keeper.holder->variable == heir->variable)) {
        keeper = (pl_keeper){.holder = heir, .inferred = true};
    } else if (!keeper.holder || is_stale) {
        keeper.holder = is_loose ? NULL : usual_holder(analysis, object, DIRECT);
        if (has_moved_on(analysis, keeper.holder, object, event) ||
            is_taken_back(process, keeper.holder, object, event))
            keeper.holder = NULL;
        keeper.holder =
            keeper.holder ? keeper.holder : usual_holder(analysis, object, THROUGH_GRAPH);
        keeper.inferred = true;
    }
    if (keeper.holder && !pl_is_users(keeper.holder) &&
        (keeper.holder->route & ~PL_ROUTE_SCALAR) == PL_ROUTE_GRAPH)
        return (pl_keeper){NULL, "the graph that is being built", keeper.inferred};
    if (!(keeper.holder && pl_is_users(keeper.holder)) &&
        is_temporary_array(process, object, event))
        return (pl_keeper){NULL, "the line that is running", false};
    if (keeper.holder)
        keeper.text = pl_holder_text(analysis->flow.arena, keeper.holder);
    else if (is_loose)
        keeper = (pl_keeper){NULL, "an autograd graph", false};
    else if (process->tensors && is_transient(process, object, event))
        keeper = (pl_keeper){NULL, tensor->cause ? "the backward pass" : "the line that is running",
                             false};
    return keeper;
}

void pl_name_arrays_holders(pl_analysis *analysis) {
    const pl_process *process = analysis->process;
    PL_EACH (edit, &analysis->edits) {
        if (!process->arrays || (*edit)->held_by || !(*edit)->changes.count ||
            (*edit)->action == PL_ADVISE)
            continue;
        uint32_t object = (*edit)->changes.items[0].object;
        uint32_t event =
            PL_MIN(process->objects.items[object].needed_until, (uint32_t)process->events.count) -
            1;
        pl_keeper keeper = pl_keeper_at(analysis, object, event);
        (*edit)->held_by = keeper.holder && pl_is_users(keeper.holder) ? keeper.text : NULL;
    }
}

const pl_code *pl_scope_of(pl_scripts *scripts, const pl_variable *variable) {
    const pl_script *script = pl_script_of(scripts, variable->file);
    return script ? pl_scope_named(script, variable->function, variable->first_line) : NULL;
}

const char *pl_container_of(pl_arena *arena, const pl_holder *holder) {
    const char *path = holder->path, *end = path + strcspn(path, "["), *start = end;
    while (start > path && start[-1] != '.')
        start--;
    return pl_intern_bytes(arena, start, (size_t)(end - start));
}

static pl_store store_in(const pl_code *code, const char *container) {
    const pl_token *tokens = code->script->tokens.items, *at = pl_code_outer_token(code, container);
    if (!at || code->kind != PL_LINE_SIMPLE || pl_code_token(code, ";"))
        return (pl_store){0};
    const pl_token *name = at++;
    while (pl_token_is(at, "["))
        at = tokens + at->partner + 1;
    if (pl_token_is(at, ".") && pl_token_is(at + 1, "append extend add appendleft") &&
        pl_token_is(at + 2, "(") && tokens + at[2].partner + 1 == code->limit)
        return (pl_store){code, at + 3, code->limit - 1, pl_token_is(at + 1, "extend")};
    if (pl_token_is(at, "+=") || (pl_token_is(at, "=") && at > name + 1))
        return (pl_store){code, at + 1, code->limit, false};
    if (pl_token_is(at, "=") && pl_token_is(at + 1, container) && pl_token_is(at + 2, "+"))
        return (pl_store){code, at + 3, code->limit, false};
    return (pl_store){0};
}

typedef struct {
    pl_store best;
    unsigned rank, rivals;
} store_search;

/* A store in the loop that made the object is likelier than one in its function, or elsewhere. */
static unsigned nearness(pl_scripts *scripts, const pl_code *code, const pl_stack *made) {
    unsigned best = 1;
    for (size_t i = 0; i < made->count; i++) {
        const pl_code *maker = pl_code_at(scripts, pl_frame_at(made, i));
        unsigned shared = 1;
        for (const pl_code *outer = maker; maker && maker->scope == code->scope && outer;
             outer = outer->parent)
            shared += pl_code_holds(outer, code);
        best = PL_MAX(best, shared);
    }
    return best;
}

pl_store pl_find_store(pl_scripts *scripts, const pl_holder *holder, const pl_stack *made) {
    const char *container = pl_container_of(scripts->symbols->arena, holder);
    const pl_code *scope = pl_scope_of(scripts, holder->variable);
    bool is_variable = container == holder->variable->name;
    store_search search = {0};
    pl_scripts_read_all(scripts);
    PL_EACH (script, &scripts->all) {
        const pl_code *within = is_variable ? scope : (*script)->codes.items[0];
        if (!within || within->script != *script)
            continue;
        PL_EACH_CODE (code, within->body, within->end) {
            pl_store store = store_in(code, container);
            unsigned rank = store.code ? nearness(scripts, code, made) : 0;
            search.rivals = rank > search.rank ? 0 : search.rivals + (rank && rank == search.rank);
            if (rank > search.rank)
                search = (store_search){store, rank, 0};
        }
    }
    /* A skeleton's words are not the file's own, so no edit can be made in one. */
    if (search.rivals || !search.best.code ||
        !pl_script_of(scripts, search.best.code->script->path))
        return (pl_store){0};
    /* The path goes on beyond the subscripts that the line itself has. */
    size_t steps = 0, written = 0;
    for (const char *at = strchr(holder->path, '['); at && *at; at++)
        steps += *at == '[' || (*at == '.' && at[-1] == ']');
    const pl_code *code = search.best.code;
    for (const pl_token *at = pl_code_outer_token(code, container) + 1; at < search.best.first;
         at = pl_skip_token(code->script, at))
        written += pl_token_is(at, "[ append add appendleft");
    search.best.is_nested |= steps > written;
    return search.best;
}

pl_place pl_holder_place(const pl_analysis *analysis, const pl_holder *holder,
                         const pl_stack *made) {
    if (!holder || !pl_is_users(holder))
        return (pl_place){0};
    const pl_code *code = pl_find_store(analysis->scripts, holder, made).code;
    const pl_code *scope = pl_scope_of(analysis->scripts, holder->variable);
    if (code || !scope)
        return code ? pl_code_place(analysis->flow.arena, code) : (pl_place){0};
    /* The name is bound where the object is made, or soon after. */
    uint32_t line = 0;
    for (size_t i = 0; i < made->count; i++) {
        const pl_code *maker = pl_code_at(analysis->scripts, pl_frame_at(made, i));
        line = maker && maker->scope == scope ? maker->first_line : line;
    }
    code = pl_binding_near(scope, holder->variable->name, line);
    return code ? pl_code_place(analysis->flow.arena, code) : (pl_place){0};
}
