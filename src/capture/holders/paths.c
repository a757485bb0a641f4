/* Writes the path from a variable to an object as Python, such as `self.history[3]["loss"]`. */
#include "capture/holders/attributes.h"
#include "capture/holders/search.h"

#include <stdio.h>

enum {
    MOST_STEPS = 32,
    LONGEST_KEY = 40,
    LONGEST_SCAN = 1 << 16,
};

typedef struct {
    pl_holder_search *search;
    char *text;
    size_t size;
    bool in_attributes; /* The next dictionary's keys read as attributes. */
} path;

static void add(path *to, const char *before, const char *text, const char *after) {
    size_t room = PL_LONGEST_PATH - to->size;
    int size = snprintf(to->text + to->size, room, "%s%s%s", before, text, after);
    if (size > 0 && (size_t)size < room)
        to->size += (size_t)size;
    to->text[to->size] = '\0';
}

static void add_index(path *to, long long index) {
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", index);
    add(to, "[", digits, "]");
}

static void add_attribute(path *to, const char *name) {
    to->in_attributes = false;
    PL_EACH_ADAPTER (adapter)
        to->in_attributes |= (*adapter)->is_transparent && (*adapter)->is_transparent(name);
    if (!to->in_attributes && *name >= '0' && *name <= '9')
        add(to, "[", name, "]");
    else if (!to->in_attributes)
        add(to, ".", name, "");
}

static pl_py_object *key_of(const path *to, pl_py_object *dict, const pl_py_object *wanted) {
    pl_py_object *key, *value;
    for (ssize_t at = 0; dict && at < LONGEST_SCAN && pl_py.PyDict_Next(dict, &at, &key, &value);
         to->search->steps_left--)
        if (value == wanted)
            return key;
    return NULL;
}

static bool add_key(path *to, pl_py_object *dict, const pl_py_object *value, bool as_attribute) {
    pl_py_object *key = key_of(to, dict, value);
    const char *text = pl_py_text(key);
    int overflow = 0;
    if (text && as_attribute)
        add_attribute(to, text);
    else if (text && strlen(text) <= LONGEST_KEY)
        add(to, "[\"", text, "\"]");
    else if (key && pl_py_is(key, "int"))
        add_index(to, pl_py.PyLong_AsLongLongAndOverflow(key, &overflow));
    else if (key)
        add(to, "[…]", "", "");
    return key != NULL;
}

/* Searches from the end, since the walk visits only the last items of a long list. */
static bool add_position(path *to, const pl_vertex *from, const pl_py_object *item) {
    pl_py_object *sequence = (pl_py_object *)from->key;
    bool is_list = from->kind == PL_VERTEX_LIST;
    ssize_t size = is_list ? pl_py.PyList_Size(sequence) : pl_py.PyTuple_Size(sequence);
    for (ssize_t i = size; i-- > 0 && size - i < LONGEST_SCAN;) {
        if ((is_list ? pl_py.PyList_GetItem : pl_py.PyTuple_GetItem)(sequence, i) == item) {
            add_index(to, i);
            return true;
        }
    }
    return false;
}

static bool add_member(path *to, pl_py_object *object, const pl_py_object *value) {
    const char *name = pl_py_slot_holding(object, value);
    if (name)
        add_attribute(to, name);
    return name != NULL;
}

static bool add_local(path *to, pl_py_object *object, const pl_py_object *value) {
    if (!pl_py_is(object, "frame"))
        return false;
    const char *frame = pl_py.locals->frame ? pl_py_field(object, pl_py.locals->frame) : object;
    const char *code = pl_py_code_of(frame);
    pl_py_object *name;
    for (size_t i = 0; code && (name = pl_py_local_name(code, i)); i++) {
        if (pl_py_local(frame, i) == value && pl_py_text(name)) {
            add(to, ".f_locals[\"", pl_py_text(name), "\"]");
            return true;
        }
    }
    return false;
}

static bool add_python_step(path *to, const pl_vertex *from, const pl_vertex *next) {
    pl_py_object *object = (pl_py_object *)from->key;
    bool in_attributes = to->in_attributes;
    to->in_attributes = false;
    if (from->kind == PL_VERTEX_CELL || from->kind == PL_VERTEX_TRACEBACK ||
        (from->kind == PL_VERTEX_FRAME && next->kind == PL_VERTEX_FRAME))
        return true;
    if (from->kind == PL_VERTEX_ARRAY || next->kind == PL_VERTEX_TRACEBACK) {
        add(to, from->kind == PL_VERTEX_ARRAY ? ".base" : ".__traceback__", "", "");
        return true;
    }
    if (from->kind == PL_VERTEX_FRAME)
        return add_local(to, object, next->key);
    if (from->kind == PL_VERTEX_DICT && add_key(to, object, next->key, in_attributes))
        return true;
    if ((from->kind == PL_VERTEX_LIST || from->kind == PL_VERTEX_TUPLE) &&
        add_position(to, from, next->key))
        return true;
    pl_py_object *name;
    if (pl_py_find_bare_attribute(object, next->key, &name)) {
        const char *text = pl_py_text(name);
        if (text)
            add_attribute(to, text);
        return text || add_member(to, object, next->key);
    }
    pl_py_object *attributes = from->kind == PL_VERTEX_TYPE ? pl_py_field(object, PL_PY_TYPE_DICT)
                                                            : pl_py_attributes(object);
    to->in_attributes = attributes == next->key;
    return to->in_attributes || add_key(to, attributes, next->key, true) ||
           add_member(to, object, next->key);
}

void pl_write_path(pl_holder_search *search, uint32_t claim, char text[static PL_LONGEST_PATH]) {
    const pl_claim *claims = search->claims.items;
    uint32_t steps[MOST_STEPS] = {0};
    size_t count = 0;
    /* The steps are listed backwards into a ring, so of a long path only the start is kept. */
    for (uint32_t at = claim; at; at = claims[at - 1].parent)
        steps[count++ % MOST_STEPS] = claims[at - 1].vertex;
    path to = {search, text, 0, false};
    add(&to, search->variables.items[claims[claim - 1].variable].name, "", "");
    for (size_t i = count - 1; i > 0 && count - i < MOST_STEPS && search->steps_left > 0; i--) {
        const pl_vertex *from = &search->vertices.items[steps[i % MOST_STEPS]];
        const pl_vertex *next = &search->vertices.items[steps[(i - 1) % MOST_STEPS]];
        const pl_holder_adapter *adapter = pl_adapter_for(from->kind);
        const char *label = adapter ? adapter->label(from, next) : NULL;
        if (label)
            add(&to, label, "", "");
        else if (next->kind < PL_VERTEX_MEMORY && !add_python_step(&to, from, next))
            add(&to, "[…]", "", "");
        if (i == 1)
            return;
    }
    if (count > 1)
        add(&to, "…", "", "");
}
