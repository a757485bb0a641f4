/* Finds lists and running totals that keep a tensor with its graph from each iteration, and
 * proposes to store the number, or the tensor without its graph, instead. */
#include "analysis/tensors/study.h"

#include <ctype.h>

typedef struct {
    const pl_holder *holder;
    const pl_stack *made; /* Of one of the objects. */
    uint32_t objects, last_object;
    bool has_graph, all_scalar, is_needed;
} collection;

uint64_t pl_container_key(pl_arena *arena, const pl_holder *holder) {
    return pl_hash((uintptr_t)holder->variable, (uintptr_t)pl_container_of(arena, holder));
}

pl_edit *pl_detaching_of(const pl_study *study, const pl_holder *holder) {
    return pl_map_get_pointer(&study->collections, pl_container_key(study->arena, holder));
}

const pl_code *pl_home_of(const pl_study *study, const pl_holder *holder) {
    bool is_local = pl_container_of(study->arena, holder) == holder->variable->name &&
                    !(holder->variable->flags & PL_VARIABLE_GLOBAL);
    return is_local ? pl_scope_of(study->visits.scripts, holder->variable) : NULL;
}

/* A graph that runs only after the next iteration has begun is being collected for that. So may one
 * be that had not run when the program broke off. */
static bool is_needed_later(const pl_study *study, uint32_t object, uint32_t next_made) {
    const pl_heap *heap = study->heap;
    const pl_operator *maker = pl_operator_at(heap, study->tensors->all.items[object].made_by);
    bool ran = maker && maker->node_ran, waits = maker && maker->makes_nodes && !ran;
    PL_EACH_SAVE (save, study->tensors, object) {
        uint32_t began = study->tensors->nodes.items[save->node].began;
        if (began != PL_NONE && began > next_made)
            return true;
        waits |= began == PL_NONE;
    }
    return waits && heap->objects.items[object].unknown_future && next_made != PL_NONE;
}

static bool is_expression_a_value(const pl_store *store) {
    for (const pl_token *token = store->first; token < store->limit;
         token = pl_skip_token(store->code->script, token))
        if (!(token->is_word && (token == store->first || pl_token_is(token - 1, "."))) &&
            !(token > store->first && pl_token_is(token, ". ( [")))
            return false;
    return store->first < store->limit;
}

bool pl_is_name_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* Whether some source, strings included, calls anything but Python's own functions for numbers. */
static bool has_other_calls(const pl_code *code) {
    const char *start = code->first->text, *end = code->limit[-1].text + code->limit[-1].size;
    for (const char *at = start; at < end; at++) {
        const char *word = at;
        while (*at == '(' && word > start && pl_is_name_character(word[-1]))
            word--;
        if (word < at && ((word > start && word[-1] == '.') ||
                          !pl_token_is(&(pl_token){.text = word, .size = (uint32_t)(at - word)},
                                       "print len sum min max abs float round")))
            return true;
    }
    return false;
}

bool pl_reads_container(const pl_code *code, const pl_store *store, const char *container,
                        const pl_code *home) {
    if (code == store->code || code->kind >= PL_LINE_DEF || (home && !pl_code_holds(home, code)))
        return false;
    const pl_token *name = pl_code_token(code, container);
    if (name && pl_token_is(name + 1, "=") && pl_token_is(name + 2, "[ 0 0.0 {")) {
        /* It starts afresh, unless as in `kept = [x / 2 for x in kept]`. */
        for (const pl_token *token = name + 3; token < code->limit; token++)
            if (pl_token_is(token, container))
                return true;
        return false;
    }
    unsigned uses = pl_name_uses(code, container);
    return uses ? uses != PL_BINDS : name != NULL;
}

/* Strings count, for `f"{history}"`. */
bool pl_looks_inside(const pl_code *code, const char *container) {
    const char *start = code->first->text, *end = code->limit[-1].text + code->limit[-1].size;
    size_t size = strlen(container);
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), container, size));
         at += size) {
        if ((at > start && pl_is_name_character(at[-1])) ||
            (at + size < end && pl_is_name_character(at[size])))
            continue;
        const char *before = at;
        while (before > start && (pl_is_name_character(before[-1]) || before[-1] == '.'))
            before--;
        if (before - start < 4 || strncmp(before - 4, "len(", 4) != 0 || at + size == end ||
            at[size] != ')')
            return true;
    }
    return false;
}

/* As in `losses = []` or `x, losses = f(), deque(maxlen=9)`, but not in `a = losses = []`. */
static bool makes_new_container(const pl_code *code, const pl_token *name, const pl_token *sign) {
    const pl_token *tokens = code->script->tokens.items, *value = sign + 1;
    for (const pl_token *end = pl_item_end(tokens, code->first, sign); end < name;
         end = pl_item_end(tokens, end + 1, sign)) {
        value = pl_item_end(tokens, value, code->limit) + 1;
        if (value > code->limit || end == sign)
            return false;
    }
    const pl_token *limit = pl_item_end(tokens, value, code->limit);
    /* `{"train": losses}` is new, but the list in it is not. */
    for (const pl_token *token = value + 1; pl_token_is(value, "[ { dict") && token < limit;
         token++)
        if (token->is_word && pl_token_is(token + 1, ", ] } )") &&
            pl_token_is(token - 1, "[ , : =") && !pl_token_is(token, "None"))
            return false;
    for (const pl_token *token = value; token < limit; token = pl_skip_token(code->script, token))
        if (pl_token_is(token, "=") ||
            (token->is_word && !pl_token_is(token + 1, ".") &&
             !pl_token_is(token,
                          "list dict deque defaultdict OrderedDict field zeros tensor None")))
            return false;
    return true;
}

const pl_code *pl_outside_source(pl_study *study, const pl_store *store, const char *container) {
    bool is_attribute = pl_is_attribute(store->code, pl_code_token(store->code, container));
    const pl_code *owner = is_attribute ? NULL : pl_owner_of(&study->index, store->code, container);
    if (owner && pl_has_parameter(owner, container))
        return owner;
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, container)) {
        const pl_code *code = line->code;
        const pl_token *name = pl_code_token(code, container),
                       *sign = pl_code_outer_token(code, "=");
        if (code == store->code || !name || code->kind != PL_LINE_SIMPLE || !sign)
            continue;
        bool binds = is_attribute ? pl_is_attribute(code, name) && pl_token_is(name + 1, "= , :") &&
                                        (name < sign || pl_token_is(name + 1, "="))
                                  : (pl_name_uses(code, container) & PL_BINDS) &&
                                        pl_owner_of(&study->index, code, container) == owner;
        if (binds && !makes_new_container(code, name, sign))
            return code;
    }
    return NULL;
}

/* A number will do if all else that is done with the container is Python's own business. Numbers
 * are summed in another precision and print differently, so where the graphs are what matters,
 * nothing may even look at them. */
static bool will_a_number_do(pl_study *study, const collection *one, const pl_store *store,
                             const char *container) {
    const pl_code *home = pl_home_of(study, one->holder);
    PL_EACH_USERS_CODE (code, study->visits.scripts) {
        if (!pl_reads_container(code, store, container, home))
            continue;
        if (!pl_token_is(code->first, "print") || has_other_calls(code) ||
            (one->has_graph && pl_looks_inside(code, container)))
            return false;
        for (const pl_token *token = code->first + 1; token < code->limit; token++)
            if (pl_token_is(token, ".") && token[1].is_word && !pl_token_is(token + 1, container))
                return false;
    }
    return !pl_outside_source(study, store, container);
}

/* A residual sum, or a loss in parts, is added up in order to be differentiated. */
static bool is_differentiated(pl_study *study, const pl_store *store) {
    if (!pl_token_is(store->first - 1, "+= +"))
        return false;
    PL_EACH (node, &study->tensors->nodes)
        if (node->began != PL_NONE && node->made_by != PL_NONE &&
            pl_innermost(pl_path_of(&study->visits, pl_stack_of(study->heap, node->made_by))) ==
                store->code)
            return true;
    return false;
}

static bool has_word(const pl_token *first, const pl_token *limit) {
    for (; first < limit; first++)
        if (first->is_word && !pl_token_is(first, "None"))
            return true;
    return false;
}

/* Whether a binding can last until a line. One other binding that is in every way ends it. */
static bool may_last(pl_study *study, const pl_code *binding, const char *name,
                     const pl_code *until) {
    uint32_t from = pl_point(binding, PL_AT), to = pl_point(until, PL_AT);
    PL_EACH_LISTED (other, pl_lines_naming(&study->index, name))
        if (other->code->scope == binding->scope && other->code != binding &&
            other->code != until && (pl_name_uses(other->code, name) & PL_BINDS) &&
            !pl_can_reach(binding->script, from, to, pl_point(other->code, PL_AT)))
            return false;
    return pl_can_reach(binding->script, from, to, PL_NONE);
}

/* `loss.detach()` fails after `loss = 0.0`, which a branch that was not taken may do. */
static void doubt_other_values(pl_study *study, pl_edit *edit, const pl_store *store) {
    static const char reason[] = "which may give a value that is not a tensor";
    for (const pl_token *token = store->first; token < store->limit; token++)
        if (pl_token_is(token, "if and or"))
            pl_doubt_line(study, edit, store->code, reason);
    const pl_code *other = pl_unseen_return(&study->index, store->code);
    if (other)
        pl_doubt_line(study, edit, other, reason);
    const char *name = pl_word_text(study->arena, store->first);
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, name)) {
        const pl_code *code = line->code;
        unsigned uses = code->scope == store->code->scope ? pl_name_uses(code, name) : 0;
        const pl_token *sign = pl_code_outer_token(code, "=");
        if (!(uses & PL_BINDS) || !sign || code == store->code)
            continue;
        bool is_derived = (uses & PL_READS) && !pl_code_token(code, "if item float int tolist");
        other =
            has_word(sign + 1, code->limit) && (is_derived || pl_surely_ran(&study->index, code))
                ? pl_unseen_return(&study->index, code)
                : code;
        if (other && may_last(study, code, name, store->code))
            pl_doubt_line(study, edit, other, reason);
    }
}

/* `total = total + a + b` adds in another order than `total + (a + b).detach()`. */
static void doubt_new_order(pl_study *study, pl_edit *edit, const pl_store *store) {
    for (const pl_token *token = store->first;
         pl_token_is(store->first - 1, "+") && token < store->limit;
         token = pl_skip_token(store->code->script, token))
        if (pl_token_is(token, "+ -"))
            pl_doubt_line(study, edit, store->code, "whose sum would be rounded differently");
}

/* A meter's `update` gets tensors from one caller, and numbers from another. */
static bool may_be_a_number(const pl_study *study, const pl_store *store) {
    const pl_code *function = store->code->scope;
    const char *name = pl_code_place(study->arena, store->code).function;
    unsigned calls = 0;
    bool is_given = false;
    for (const pl_token *token = store->first; token < store->limit; token++)
        is_given |=
            token->is_word && !pl_token_is(token + 1, ". (") &&
            pl_has_parameter(function, pl_intern_bytes(study->arena, token->text, token->size));
    PL_EACH_USERS_CODE (code, study->visits.scripts)
        calls += code != function && pl_code_token(code, name);
    return is_given && calls > 1;
}

static void propose(pl_study *study, const collection *one) {
    const char *container = pl_container_of(study->arena, one->holder);
    pl_store store = pl_find_store(study->visits.scripts, one->holder, one->made);
    if (!store.code || store.code->tight || is_differentiated(study, &store))
        return;
    /* Several variables may lead to one container. */
    pl_edit *known = pl_map_get_pointer(&study->collections, (uintptr_t)store.code);
    if (known) {
        pl_map_put_pointer(&study->collections, pl_container_key(study->arena, one->holder), known);
        return;
    }
    bool is_doubtful = may_be_a_number(study, &store);
    bool is_value = is_expression_a_value(&store) && !store.is_nested && !is_doubtful;
    bool as_number =
        one->all_scalar && !is_doubtful && will_a_number_do(study, one, &store, container);
    const char *method = study->tensors->words[as_number ? PL_WORD_NUMBER : PL_WORD_DETACH];
    const char *value = pl_tokens_text(study->arena, store.first, store.limit);
    pl_edit *edit = pl_propose(study, PL_DETACH, store.code, store.code, false);
    edit->change.holder = one->holder->path;
    if (value && !store.is_nested && !is_doubtful) {
        edit->change.replaces = value;
        edit->change.code =
            pl_intern_format(study->arena, is_value ? "%s%s" : "(%s)%s", value, method);
    }
    edit->change.detach.container = container;
    edit->change.detach.method = method;
    edit->change.detach.keeps_graph =
        one->has_graph && !(value && strstr(value, study->tensors->words[PL_WORD_DETACH]));
    edit->change.detach.needs_no_brackets = is_value;
    edit->change.detach.may_be_number = is_doubtful;
    if (!is_doubtful)
        doubt_other_values(study, edit, &store);
    doubt_new_order(study, edit, &store);
    pl_trace_graphs(study, edit, NULL, 0, &store);
    pl_map_put_pointer(&study->collections, pl_container_key(study->arena, one->holder), edit);
    pl_map_put_pointer(&study->collections, (uintptr_t)store.code, edit);
}

/* For each object, when the next of its allocation site was made. */
static uint32_t *find_successors(const pl_study *study) {
    const pl_heap *heap = study->heap;
    uint32_t *next_made = pl_allocate((heap->objects.count + 1) * sizeof *next_made);
    pl_map later = {0};
    for (size_t i = heap->objects.count; i-- > 0;) {
        uint64_t allocation_site = study->tensors->all.items[i].allocation_site;
        next_made[i] = (uint32_t)pl_map_get(&later, allocation_site) - 1;
        pl_map_put(&later, allocation_site, heap->objects.items[i].made + 1ULL);
    }
    pl_map_free(&later);
    return next_made;
}

/* When the node of the operator that made each object ran. */
static void find_runs(const pl_study *study, pl_map *began) {
    PL_EACH (node, &study->tensors->nodes)
        if (node->made_by != PL_NONE && node->began != PL_NONE)
            pl_map_put(began, node->made_by, node->began + 1ULL);
}

void pl_propose_detaching(pl_study *study) {
    const pl_heap *heap = study->heap;
    if (!(study->tensors->flags & PL_FRAMEWORK_GRAPHS) || !heap->holders)
        return;
    PL_ARRAY(collection) all = {0};
    pl_map numbers = {0}, began = {0};
    uint32_t *next_made = find_successors(study);
    find_runs(study, &began);
    for (uint32_t object = 0; object < heap->objects.count; object++) {
        const pl_tensor *tensor = &study->tensors->all.items[object];
        const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
        PL_EACH_SIGHTING (sighting, heap->holders, object) {
            PL_EACH_HOLDER (holder, heap->holders, sighting) {
                if (!pl_is_users(holder) || tensor->role >= PL_ROLE_STATE)
                    continue;
                uint64_t key = pl_container_key(study->arena, holder);
                if (!pl_map_get(&numbers, key)) {
                    pl_push(&all, (collection){holder, pl_origin_of(heap, object), 0, PL_NONE,
                                               .all_scalar = true});
                    pl_map_put(&numbers, key, all.count);
                }
                collection *one = &all.items[pl_map_get(&numbers, key) - 1];
                one->objects += one->last_object != object;
                one->last_object = object;
                one->has_graph |= (holder->route & PL_ROUTE_GRAPH) || (maker && maker->makes_nodes);
                /* A batch of one has one element too, but the next batch may have more. */
                one->all_scalar &=
                    (holder->route & PL_ROUTE_SCALAR) &&
                    ((holder->route & PL_ROUTE_GRAPH) || !tensor->spec || !tensor->spec->rank);
                uint64_t ran_at = pl_map_get(&began, tensor->made_by);
                one->is_needed |= is_needed_later(study, object, next_made[object]) ||
                                  (ran_at && ran_at - 1 > next_made[object]);
            }
        }
    }
    PL_EACH (one, &all)
        if (!one->is_needed && (one->has_graph || (one->all_scalar && one->objects > 1)))
            propose(study, one);
    pl_array_free(&all);
    pl_map_free(&numbers);
    pl_map_free(&began);
    pl_free(next_made, 0);
}
