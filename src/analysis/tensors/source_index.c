#include "analysis/tensors/source_index.h"

/* They run no backward pass but by a function that is named so. */
#define KNOWN_LIBRARIES                                                                            \
    "torch torchvision torchaudio torchmetrics einops numpy scipy pandas sklearn matplotlib PIL cv2 tqdm wandb mlflow os sys time math json pickle logging warnings random gc copy re csv shutil pathlib datetime collections itertools functools types queue heapq statistics pprint"

typedef enum {
    LINES,
    FUNCTIONS,
    METHODS,
    FIELDS,
    CALLBACK,
    MODULE,
    ORIGIN,
    UNREAD,
    MEMBER,
    BOUND_METHOD,
    FILE_WORKS,
    IS_LOCAL,
    RAN,
} entry_kind;

/* What is worked out on demand is kept as one of these. */
enum {
    NO = 1,
    YES = 2,
};

/* A vendored library has hundreds of each, and matching them all would connect everything with
 * everything. Beyond these numbers, only the files that did some work count. */
enum {
    MOST_NAMESAKES = 8,
    MOST_CALLBACKS = 64,
};

static uint64_t key_of(entry_kind kind, const void *where, const char *name) {
    return pl_hash(pl_hash(kind, (uintptr_t)where), (uintptr_t)name);
}

void pl_code_list_add(pl_arena *arena, pl_map *lists, uint64_t key, const pl_code *code) {
    const pl_code_list *rest = pl_map_get_pointer(lists, key);
    if (rest && rest->code == code)
        return;
    pl_code_list *list = pl_arena_new(arena, pl_code_list, 1);
    *list = (pl_code_list){code, rest};
    pl_map_put_pointer(lists, key, list);
}

static void list_under(pl_source_index *index, entry_kind kind, const pl_token *word,
                       const pl_code *code) {
    if (word->is_word)
        pl_code_list_add(index->arena, &index->entries,
                         key_of(kind, NULL, pl_word_text(index->arena, word)), code);
}

const pl_code_list *pl_lines_naming(const pl_source_index *index, const char *name) {
    return pl_map_get_pointer(&index->entries, key_of(LINES, NULL, name));
}

const pl_code_list *pl_functions_named(const pl_source_index *index, const char *name,
                                       bool are_methods) {
    return pl_map_get_pointer(&index->entries,
                              key_of(are_methods ? METHODS : FUNCTIONS, NULL, name));
}

const pl_format_field *pl_fields_of(const pl_source_index *index, const pl_code *code) {
    return pl_map_get_pointer(&index->entries, key_of(FIELDS, code, NULL));
}

uint32_t pl_callback_number(const pl_source_index *index, const pl_code *function) {
    return (uint32_t)pl_map_get(&index->entries, key_of(CALLBACK, function, NULL)) - 1;
}

pl_name_origin pl_origin_of_name(const pl_source_index *index, const pl_script *script,
                                 const char *name) {
    return (pl_name_origin)pl_map_get(&index->entries, key_of(ORIGIN, script, name));
}

bool pl_is_unread_library(const pl_source_index *index, const pl_script *script, const char *name) {
    return pl_map_get(&index->entries, key_of(UNREAD, script, name));
}

bool pl_is_module_member(const pl_source_index *index, const char *name) {
    return pl_map_get(&index->entries, key_of(MEMBER, NULL, name));
}

bool pl_is_bound_method(const pl_source_index *index, const char *name) {
    return pl_map_get(&index->entries, key_of(BOUND_METHOD, NULL, name));
}

const pl_code *pl_owner_of(pl_source_index *index, const pl_code *code, const char *name) {
    for (const pl_code *scope = code->scope; scope->index; scope = scope->scope) {
        uint64_t key = key_of(IS_LOCAL, scope, name);
        if (!pl_map_get(&index->entries, key))
            pl_map_put(&index->entries, key, pl_is_local_to(scope, name) ? YES : NO);
        if (pl_map_get(&index->entries, key) == YES)
            return scope;
    }
    return NULL;
}

static bool has_work(const pl_visits *visits, const pl_code *first, uint32_t end) {
    PL_EACH_CODE (code, first, end)
        if (code->scope == first->scope && pl_code_works(visits, code))
            return true;
    return false;
}

static bool may_jump(const pl_code *statement) {
    PL_EACH_CODE (code, statement, statement->end)
        if (code->scope == statement->scope &&
            pl_code_token(code, "return raise break continue exit quit _exit yield"))
            return true;
    return false;
}

/* A statement was reached if a later one of its block worked, or if an earlier one was reached and
 * nothing in between can leave the block. */
static void find_reached(pl_source_index *index, const pl_code *block) {
    const pl_ending *ending = &index->visits->heap->process->ending;
    bool broke_off = ending->known && (ending->code || ending->signal);
    const pl_code *last_worker = NULL;
    for (const pl_code *code = block->body; code; code = code->next)
        last_worker = has_work(index->visits, code, code->end) ? code : last_worker;
    bool is_entered =
        !block->index || ((block->kind == PL_LINE_WITH || block->kind == PL_LINE_TRY) &&
                          pl_surely_ran(index, block));
    bool goes_on = is_entered && !broke_off;
    for (const pl_code *code = block->body; code; code = code->next) {
        bool is_reached = goes_on || (last_worker && code->index <= last_worker->index);
        pl_map_put(&index->entries, key_of(RAN, code, NULL), is_reached ? YES : NO);
        goes_on = is_reached && !broke_off && !may_jump(code);
    }
}

bool pl_surely_ran(pl_source_index *index, const pl_code *code) {
    if (code->kind == PL_LINE_SIMPLE && pl_code_token(code, "if and or lambda"))
        return false;
    if (pl_code_works(index->visits, code) || code != code->head)
        return pl_code_works(index->visits, code);
    if (!pl_map_get(&index->entries, key_of(RAN, code, NULL)))
        find_reached(index, code->parent);
    return pl_map_get(&index->entries, key_of(RAN, code, NULL)) == YES;
}

bool pl_is_dead_code(const pl_source_index *index, const pl_code *code) {
    while (code->scope->index)
        code = code->scope;
    if (code->kind != PL_LINE_DEF ||
        pl_token_is(code->script->codes.items[code->index - 1]->first, "@"))
        return false;
    PL_EACH_CODE (line, code->body, code->end)
        if (pl_code_works(index->visits, line))
            return false;
    const pl_code_list *lines =
        pl_lines_naming(index, pl_word_text(index->arena, pl_defined_name(code)));
    return lines && !lines->next;
}

const pl_code *pl_unseen_return(pl_source_index *index, const pl_code *code) {
    for (const pl_token *token = code->first; token + 1 < code->limit; token++) {
        if (!token->is_word || !pl_token_is(token + 1, "("))
            continue;
        const char *name = pl_word_text(index->arena, token);
        PL_EACH_LISTED (function, pl_functions_named(index, name, pl_is_attribute(code, token))) {
            const pl_code *body = function->code->body;
            if (!has_work(index->visits, body, function->code->end))
                continue;
            PL_EACH_CODE (line, body, function->code->end)
                if (line->scope == function->code && pl_token_is(line->first, "return") &&
                    line->parent != function->code && !pl_surely_ran(index, line))
                    return line;
        }
    }
    return NULL;
}

/* A package is known by its folder. */
static void add_module(pl_source_index *index, const pl_script *script) {
    const char *name = pl_base_name(script->path), *end = name + strcspn(name, ".");
    if (pl_starts_with(name, "__init__.") && name > script->path)
        for (end = --name; name > script->path && name[-1] != '/';)
            name--;
    pl_map_put(&index->entries,
               key_of(MODULE, NULL, pl_intern_bytes(index->arena, name, (size_t)(end - name))), 1);
}

static void add_import(pl_source_index *index, const pl_code *code) {
    bool is_from = pl_token_is(code->first, "from"), is_users = false, is_known = false;
    for (const pl_token *token = code->first + 1; token < code->limit; token++) {
        const char *name = pl_word_text(index->arena, token);
        bool is_module = pl_map_get(&index->entries, key_of(MODULE, NULL, name));
        if (token == code->first + 1 || (!is_from && pl_token_is(token - 1, ","))) {
            is_users = is_module || !token->is_word;
            is_known = pl_token_is(token, KNOWN_LIBRARIES);
        }
        if (!pl_import_binds(code, token))
            continue;
        pl_map_put(&index->entries, key_of(ORIGIN, code->script, name),
                   is_users || is_module ? PL_FROM_USER : PL_FROM_LIBRARY);
        if (!is_users && !is_module && !is_known)
            pl_map_put(&index->entries, key_of(UNREAD, code->script, name), 1);
    }
}

static void add_function(pl_source_index *index, const pl_code *code, bool file_works) {
    const pl_token *name = pl_defined_name(code);
    bool is_method = code->scope->kind == PL_LINE_CLASS;
    size_t namesakes = 0;
    PL_EACH_LISTED (
        one,
        file_works ? NULL : pl_functions_named(index, pl_word_text(index->arena, name), is_method))
        namesakes++;
    if (namesakes < MOST_NAMESAKES)
        list_under(index, is_method ? METHODS : FUNCTIONS, name, code);
    if (is_method && pl_token_is(name, "__init__"))
        list_under(index, FUNCTIONS, pl_defined_name(code->scope), code);
    if (file_works && pl_token_is(name, "forward __call__"))
        pl_push(&index->forwards, code);
}

static void add_script(pl_source_index *index, const pl_script *script) {
    const pl_code *file = script->codes.items[0];
    bool works = false;
    PL_EACH_CODE (code, file->body, file->end)
        works |= pl_code_works(index->visits, code);
    if (works)
        pl_map_put(&index->entries, key_of(FILE_WORKS, script, NULL), 1);
    PL_EACH_CODE (code, file->body, file->end) {
        bool is_bound_method = pl_token_is(code->limit - 1, PL_STORING_METHODS) &&
                               pl_is_attribute(code, code->limit - 1);
        for (const pl_token *token = code->first; token < code->limit; token++) {
            list_under(index, LINES, token, code);
            if (token > code->first + 1 && pl_is_attribute(code, token) &&
                pl_origin_of_name(index, script, pl_word_text(index->arena, token - 2)) ==
                    PL_FROM_USER)
                list_under(index, MEMBER, token, code);
            if (is_bound_method && pl_token_is(token + 1, "="))
                list_under(index, BOUND_METHOD, token, code);
        }
        const pl_format_field *fields = pl_format_fields(index->arena, code);
        if (fields)
            pl_map_put_pointer(&index->entries, key_of(FIELDS, code, NULL), fields);
        for (; fields; fields = fields->next)
            for (size_t i = 0; i < fields->count; i++)
                list_under(index, LINES, &fields->tokens[i], code);
        if (code->kind == PL_LINE_DEF)
            add_function(index, code, works);
        else if (pl_is_import(code))
            add_import(index, code);
    }
}

static void add_callback(pl_source_index *index, const pl_code *function, const pl_code *use) {
    if (pl_callback_number(index, function) == PL_NONE) {
        pl_push(&index->callbacks, function);
        pl_map_put(&index->entries, key_of(CALLBACK, function, NULL), index->callbacks.count);
    }
    if (!index->callback_uses.count || *pl_last(&index->callback_uses) != use)
        pl_push(&index->callback_uses, use);
}

static void find_callbacks(pl_source_index *index, const pl_code *code) {
    if (code->kind != PL_LINE_DEF && pl_code_token(code, "lambda"))
        add_callback(index, code, code);
    const pl_code *decorated = code;
    while (decorated && pl_token_is(decorated->first, "@"))
        decorated = decorated->next;
    for (const pl_token *token = code->first; token < code->limit; token++) {
        const char *name = pl_word_text(index->arena, token);
        bool is_attribute = pl_is_attribute(code, token);
        if (!name || (!is_attribute && pl_owner_of(index, code, name)))
            continue;
        const pl_code_list *lists[] = {
            is_attribute ? pl_functions_named(index, name, true) : NULL,
            !is_attribute ||
                    pl_origin_of_name(
                        index, code->script,
                        pl_word_text(index->arena, token - 1 > code->first ? token - 2 : NULL)) ==
                        PL_FROM_USER
                ? pl_functions_named(index, name, false)
                : NULL};
        /* A decorator of the user's own gets the function below it as a value. */
        if (decorated && decorated != code && decorated->kind == PL_LINE_DEF &&
            (lists[0] || lists[1]))
            add_callback(index, decorated, code);
        bool is_value = pl_is_import(code) ? pl_token_is(token + 1, "as")
                                           : token + 1 == code->limit ||
                                                 !pl_token_is(token + 1, "( . " PL_ASSIGNMENTS);
        for (size_t i = 0; is_value && i < PL_COUNT(lists); i++)
            PL_EACH_LISTED (function, lists[i])
                if (!pl_token_is(pl_defined_name(function->code), "__init__"))
                    add_callback(index, function->code, code);
    }
}

void pl_source_index_build(pl_source_index *index, const pl_visits *visits, pl_arena *arena) {
    *index = (pl_source_index){.visits = visits, .arena = arena};
    PL_EACH (script, &visits->scripts->all)
        add_module(index, *script);
    PL_EACH (script, &visits->scripts->all)
        add_script(index, *script);
    PL_EACH_USERS_CODE (code, visits->scripts)
        if (index->callbacks.count <= MOST_CALLBACKS)
            find_callbacks(index, code);
    if (index->callbacks.count <= MOST_CALLBACKS)
        return;
    PL_EACH (function, &index->callbacks)
        pl_map_remove(&index->entries, key_of(CALLBACK, *function, NULL));
    index->callbacks.count = index->callback_uses.count = 0;
    PL_EACH_USERS_CODE (code, visits->scripts)
        if (pl_map_get(&index->entries, key_of(FILE_WORKS, code->script, NULL)))
            find_callbacks(index, code);
}

void pl_source_index_free(pl_source_index *index) {
    pl_map_free(&index->entries);
    pl_array_free(&index->callbacks);
    pl_array_free(&index->callback_uses);
    pl_array_free(&index->forwards);
}
