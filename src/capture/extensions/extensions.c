/* The import system initialises an extension through `_imp.exec_dynamic`. That function is
 * exchanged within its method definition, which leaves every Python object as it was. */
#include "capture/extensions/extensions.h"

#include "capture/exports.h"
#include "capture/probes/table.h"
#include "capture/recorder.h"

enum {
    DEFINITION_METHODS = 64, /* In a PyModuleDef. */
    TAKES_ONE = 8,
};

static bool is_hooked[PL_PROBES][PL_MOST_EXTENSIONS];

#define EACH_EXTENSION(probe, i)                                                                   \
    for (size_t probe = 0; probe < PL_PROBES; probe++)                                             \
        for (size_t i = 0; i < PL_MOST_EXTENSIONS && pl_probes[probe]->extensions[i]; i++)

/* An entry of PyImport_Inittab. */
typedef struct {
    const char *name;
    pl_py_object *(*initialise)(void);
} built_in;

static pl_py_function *execute;
static pl_py_object *(*initialise_imports)(void);

static void on_import(pl_py_object *module) {
    const char *name = pl_py_latin(pl_py_entry(pl_py_attributes(module), "__name__"));
    EACH_EXTENSION (probe, i) {
        if (is_hooked[probe][i] || strcmp(name, pl_probes[probe]->extensions[i]) != 0 ||
            pl_py.PyInterpreterState_Get() != pl_py.PyInterpreterState_Main())
            continue;
        is_hooked[probe][i] = true;
        pl_probes[probe]->on_import(module);
    }
}

static pl_py_object *execute_and_run_hooks(pl_py_object *self, pl_py_object *module,
                                           pl_py_object *unused) {
    pl_py_object *result = execute(self, module, unused);
    if (result && pl_py_is(module, "module"))
        on_import(module);
    return result;
}

static void watch(pl_py_definition *method) {
    if (strcmp(method->name, "exec_dynamic") == 0 && method->flags == TAKES_ONE && !execute) {
        execute = method->function;
        method->function = execute_and_run_hooks;
    }
}

static pl_py_object *initialise_and_watch(void) {
    pl_py_object *definition = initialise_imports();
    if (definition && pl_py_is(definition, "moduledef"))
        for (pl_py_definition *method = pl_py_field(definition, DEFINITION_METHODS); method->name;
             method++)
            watch(method);
    return definition;
}

__attribute__((constructor)) static void watch_imports(void) {
    built_in *const *table =
        pl_py.layout && pl_memory_wanted() ? pl_find_export("PyImport_Inittab") : NULL;
    for (built_in *one = table && !pl_py.Py_IsInitialized() ? *table : NULL; one && one->name;
         one++) {
        if (strcmp(one->name, "_imp") == 0) {
            initialise_imports = one->initialise;
            one->initialise = initialise_and_watch;
        }
    }
}

void pl_run_import_hooks(void) {
    if (!pl_py.layout || !pl_memory_wanted())
        return;
    pl_py_object *function = pl_py_entry(pl_py_module("_imp"), "exec_dynamic");
    if (function && pl_py_is(function, "builtin_function_or_method"))
        watch(pl_py_field(function, PL_PY_FUNCTION_DEFINITION));
    EACH_EXTENSION (probe, i) {
        pl_py_object *module =
            pl_py_entry(pl_py.PyImport_GetModuleDict(), pl_probes[probe]->extensions[i]);
        if (module && pl_py_is(module, "module"))
            on_import(module);
    }
}
