/* Finds the variables that a search starts from: every thread's locals, the globals of the user's
 * modules, and the exception that is being handled or that ended the program. */
#include "capture/holders/search.h"

enum {
    MOST_FRAMES = 256,
};

static void add_variable(pl_holder_search *search, pl_root variable, pl_py_object *value) {
    if (!value || !variable.name || !variable.file)
        return;
    if (variable.vertex == PL_NONE)
        variable.vertex = pl_python_vertex(search, value);
    if (variable.vertex == PL_NONE)
        return;
    if (pl_try_push(&search->variables, variable))
        search->vertices.items[variable.vertex].found++;
}

/* The attributes of a class are variables of the module that defines it. */
static uint32_t own_class(pl_holder_search *search, pl_py_object *value,
                          pl_py_object *module_name) {
    if (pl_kind_of(search, value) != PL_VERTEX_TYPE || !module_name ||
        pl_py_entry(pl_py_field(value, PL_PY_TYPE_DICT), "__module__") != module_name)
        return PL_NONE;
    return pl_vertex_for(search, value, PL_VERTEX_TYPE, pl_py_references(value));
}

/* Under `python -i`, a prompt follows the script. `inspect` is the second item of `sys.flags`. */
static bool ends_in_prompt(void) {
    pl_py_object *flags = pl_py.PySys_GetObject("flags");
    int overflow;
    return flags && pl_py_is(flags, "sys.flags") &&
           pl_py.PyLong_AsLongLongAndOverflow(pl_py.PyTuple_GetItem(flags, 1), &overflow) > 0;
}

void pl_add_globals(pl_holder_search *search, pl_py_object *globals) {
    if (!globals || pl_map_get(&search->scopes, (uintptr_t)globals) ||
        !pl_map_put(&search->scopes, (uintptr_t)globals, 1))
        return;
    pl_py_object *module_name = pl_py_entry(globals, "__name__"), *name, *value;
    bool is_main = strcmp(pl_py_latin(module_name), "__main__") == 0;
    const char *file = pl_py_text(pl_py_entry(globals, "__file__"));
    if (!is_main && (!file || pl_py_is_installed(file)))
        return;
    if (is_main && file && strlen(file) < sizeof search->main_file)
        memcpy(search->main_file, file, strlen(file) + 1);
    if (!file)
        file = *search->main_file ? search->main_file : "<string>";
    /* Other modules may read an imported module's globals, and a person at a prompt the script's.
     */
    bool is_private = is_main && !ends_in_prompt();
    pl_root variable = {.flags = PL_VARIABLE_GLOBAL | (is_private ? 0 : PL_VARIABLE_DELICATE),
                        .file = file,
                        .function = "<module>"};
    for (ssize_t at = 0; pl_py.PyDict_Next(globals, &at, &name, &value);) {
        variable.name = pl_py_text(name);
        if (!variable.name || strncmp(variable.name, "__", 2) == 0)
            continue;
        variable.vertex = own_class(search, value, module_name);
        add_variable(search, variable, value);
    }
}

static void add_frame(pl_holder_search *search, const char *frame, const char *code,
                      unsigned flags) {
    const pl_python_layout *is = pl_py.layout;
    pl_root variable = {.vertex = PL_NONE,
                        .flags = flags,
                        .file = pl_py_text(pl_py_field(code, is->code.file)),
                        .function = pl_py_text(pl_py_field(code, is->code.name)),
                        .first_line = *(const uint32_t *)(code + is->code.first_line)};
    if (pl_py_is_installed(pl_py_file_of(code)))
        variable.flags |= PL_VARIABLE_INSTALLED;
    else
        pl_add_globals(search, pl_py_field(frame, pl_py.locals->globals));
    pl_py_object *name;
    for (size_t i = 0; variable.function && (name = pl_py_local_name(code, i)); i++) {
        variable.name = pl_py_text(name);
        add_variable(search, variable, pl_py_local(frame, i));
    }
}

/* Adds the outermost frames first, since their names are the ones that a user knows. */
static void add_frames(pl_holder_search *search, const char *frame, size_t depth, unsigned *flags) {
    if (!frame || depth == MOST_FRAMES)
        return;
    add_frames(search, pl_py_outer_frame(frame), depth + 1, flags);
    const char *code = pl_py_code_of(frame);
    if (!code)
        return;
    /* torch.compile has rewritten the functions that are called from here on. */
    if (strstr(pl_py_file_of(code), "/_dynamo/"))
        *flags |= PL_VARIABLE_DELICATE;
    add_frame(search, frame, code, *flags);
}

static void add_exceptions(pl_holder_search *search) {
    pl_root variable = {.vertex = PL_NONE,
                        .flags = PL_VARIABLE_INSTALLED,
                        .name = "sys.last_value",
                        .file = "",
                        .function = ""};
    add_variable(search, variable, pl_py.PySys_GetObject("last_value"));
    pl_py_object *parts[3];
    pl_py.PyErr_GetExcInfo(&parts[0], &parts[1], &parts[2]);
    /* Safe to drop now, since the thread's state holds them too. */
    for (size_t i = 0; i < PL_COUNT(parts); i++)
        pl_py.Py_DecRef(parts[i]);
    variable.name = "sys.exception()";
    add_variable(search, variable, parts[1]);
}

void pl_find_variables(pl_holder_search *search) {
    pl_add_globals(search, pl_py_module("__main__"));
    const char *own = pl_py.PyThreadState_Get();
    add_frames(search, pl_py_innermost_frame(own), 0, &(unsigned){0});
    for (const char *other = pl_py.PyInterpreterState_ThreadHead(pl_py.PyInterpreterState_Get());
         other; other = pl_py.PyThreadState_Next(other))
        if (other != own)
            add_frames(search, pl_py_innermost_frame(other), 0, &(unsigned){PL_VARIABLE_DELICATE});
    add_exceptions(search);
}
