#include "source/codebase/precedence.h"

#include "base/text.h"

static uint32_t coordinate(const pl_unit *unit, const pl_token *token) {
    return 2 * (uint32_t)(token - unit->tokens) + 1;
}

static bool is_deferred(const pl_unit *unit, const pl_token *token) {
    for (; unit->python && token; token = pl_opener_of(unit, token)) {
        const pl_token *opener = pl_opener_of(unit, token);
        bool may_be_lazy = opener && pl_token_is(opener, "(") && !pl_is_postfix(unit, opener);
        for (const pl_token *at = pl_level_start(unit, token);
             at->size && !pl_token_is(at, ") ] } ;"); at = pl_skip(unit, at))
            if ((at < token && pl_token_is(at, "lambda")) ||
                (may_be_lazy && pl_token_is(at, "for")))
                return true;
    }
    return false;
}

pl_position pl_position_of(pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_token *arguments = pl_arguments_of(word);
    const pl_syntax *owner = pl_syntax_of(word);
    /* Python works out a parameter's default where the function is defined. */
    if (unit->python && owner->kind == PL_BODY && word.token < unit->tokens + owner->first_token &&
        !pl_is_declarator(word))
        owner = owner->parent;
    return (pl_position){
        unit,
        owner,
        coordinate(unit, arguments ? pl_path_start(word) : word.token),
        coordinate(unit, arguments ? unit->tokens + arguments->partner : word.token),
        owner->label,
        is_deferred(unit, word.token)};
}

pl_position pl_position_of_statement(const pl_unit *unit, const pl_syntax *statement) {
    return (pl_position){unit,
                         statement->parent,
                         2 * statement->first_token + 1,
                         2 * statement->last_token + 1,
                         statement->label,
                         false};
}

pl_position pl_position_beside(const pl_unit *unit, const pl_syntax *statement, bool after) {
    uint32_t gap = after ? 2 * statement->last_token + 2 : 2 * statement->first_token;
    return (pl_position){unit, statement->parent, gap, gap, statement->label, false};
}

pl_earlier pl_earlier_new(const pl_codebase *code, pl_position position, const pl_routine *top) {
    pl_earlier earlier = {.code = code, .top = top};
    pl_map seen = {0};
    pl_push(&earlier.positions, position);
    for (size_t i = 0; i < earlier.positions.count; i++) {
        const pl_routine *routine = pl_routine_of(code, earlier.positions.items[i].node);
        pl_push(&earlier.routines, routine);
        earlier.is_anywhere |= earlier.positions.items[i].is_deferred;
        if (routine == top || pl_map_get(&seen, (uintptr_t)routine))
            continue;
        pl_map_put(&seen, (uintptr_t)routine, 1);
        earlier.is_anywhere |= routine->runs_any_time;
        PL_EACH (call, &routine->calls)
            pl_push(&earlier.positions, pl_position_of(*call));
    }
    pl_map_free(&seen);
    return earlier;
}

void pl_earlier_free(pl_earlier *earlier) {
    pl_array_free(&earlier->positions);
    pl_array_free(&earlier->routines);
}

static bool holds(const pl_syntax *outer, const pl_syntax *inner) {
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

/* Whether every way to a position has just come through a barrier. */
static bool dominates(const pl_codebase *code, const pl_position *barrier, pl_position later) {
    const pl_syntax *block = barrier->node->kind == PL_REST ? barrier->node->parent : barrier->node;
    if (barrier->unit != later.unit || barrier->last >= later.first ||
        pl_routine_of(code, block) != pl_routine_of(code, later.node))
        return false;
    uint32_t label = later.label;
    const pl_syntax *node = later.node;
    for (; node && node != block; node = node->parent)
        label = node->kind == PL_STATEMENT ? node->label : label;
    return node && label == barrier->label;
}

/* Both lie in this function. `barrier` is the last that dominates `later`, or NULL. */
static bool reaches(const pl_routine *routine, pl_position from, pl_position later,
                    const pl_position *barrier) {
    const pl_syntax *common = later.node;
    while (!holds(common, from.node))
        common = common->parent;
    for (const pl_syntax *node = common; node != routine->body; node = node->parent)
        if (node->loops && !(barrier && holds(node, barrier->node)))
            return true;
    if (routine->body->tangled)
        return true;
    bool is_at_gap = barrier && barrier->first % 2 == 0 && from.last == barrier->first;
    /* A call comes after its arguments. The order of other parts of a statement is not known. */
    if ((barrier && from.last < barrier->first) || is_at_gap ||
        (from.first <= later.first && later.last <= from.last))
        return false;
    if (common->kind == PL_STATEMENT && !common->compound)
        return true;
    bool is_other_branch = common->kind == PL_STATEMENT && common != from.node &&
                           common != later.node &&
                           pl_token_is(later.unit->tokens + common->first_token, "if") &&
                           common->first_line != common->last_line;
    return later.last > from.last && !is_other_branch;
}

/* A Python module's statements run within those of the file that imports it. This gives the words
 * that may be its name in an import. That of a package's `__init__.py` is its folder's. */
static const pl_identifiers *names_of_module(const pl_codebase *code, const pl_unit *unit) {
    const char *name = pl_base_name(unit->path), *end = name + strcspn(name, ".");
    if (pl_starts_with(name, "__init__") && name > unit->path)
        for (end = --name; name > unit->path && name[-1] != '/';)
            name--;
    return pl_occurrences(code, pl_identifier_key(true, name, (size_t)(end - name)));
}

static bool is_in_import_statement(pl_identifier word) {
    return pl_token_is(word.unit->tokens + pl_syntax_of(word)->first_token, "import from");
}

static bool is_imported(const pl_codebase *code, const pl_unit *unit) {
    PL_EACH (word, names_of_module(code, unit))
        if (is_in_import_statement(*word))
            return true;
    return pl_starts_with(pl_base_name(unit->path), "__init__");
}

/* Each import is a call of the module, unless that is running already. */
static void add_imports(const pl_earlier *earlier, const pl_routine *module, pl_positions *calls) {
    PL_EACH (running, &earlier->routines)
        if (*running == module)
            return;
    PL_EACH (word, names_of_module(earlier->code, module->unit))
        if (is_in_import_statement(*word))
            pl_push(calls, pl_position_of(*word));
}

pl_precedence pl_precedence_within(const pl_earlier *earlier, pl_position later,
                                   const pl_positions *barriers) {
    const pl_routine *routine = pl_routine_of(earlier->code, later.node);
    const pl_position *barrier = NULL;
    if (later.is_deferred)
        return PL_FOLLOWS;
    for (size_t i = 0; barriers && i < barriers->count; i++)
        if ((!barrier || barriers->items[i].last > barrier->last) &&
            dominates(earlier->code, &barriers->items[i], later))
            barrier = &barriers->items[i];
    bool is_here = false, is_in_import = false;
    for (size_t i = 0; i < earlier->positions.count; i++) {
        const pl_routine *other = earlier->routines.items[i];
        if (other == routine && (earlier->positions.items[i].is_deferred ||
                                 reaches(routine, earlier->positions.items[i], later, barrier)))
            return PL_FOLLOWS;
        is_here |= other == routine;
        is_in_import |= other != routine && !other->body->parent && !routine->body->parent &&
                        is_imported(earlier->code, other->unit);
    }
    if (earlier->is_anywhere && !(is_here && earlier->routines.items[0] == routine && barrier))
        return PL_FOLLOWS;
    if (barrier || routine == earlier->top)
        return PL_CANNOT_FOLLOW;
    return routine->runs_any_time || is_in_import ? PL_FOLLOWS : PL_ASK_CALLERS;
}

bool pl_may_follow(const pl_earlier *earlier, pl_position later, const pl_positions *barriers) {
    pl_positions pending = {0};
    pl_map seen = {0};
    pl_precedence answer = PL_CANNOT_FOLLOW;
    pl_push(&pending, later);
    while (pending.count && answer != PL_FOLLOWS) {
        later = pending.items[--pending.count];
        const pl_routine *routine = pl_routine_of(earlier->code, later.node);
        answer = pl_precedence_within(earlier, later, barriers);
        if (answer != PL_ASK_CALLERS || pl_map_get(&seen, (uintptr_t)routine))
            continue;
        pl_map_put(&seen, (uintptr_t)routine, 1);
        PL_EACH (call, &routine->calls)
            pl_push(&pending, pl_position_of(*call));
        if (routine->unit->python && !routine->body->parent)
            add_imports(earlier, routine, &pending);
    }
    pl_array_free(&pending);
    pl_map_free(&seen);
    return answer == PL_FOLLOWS;
}
