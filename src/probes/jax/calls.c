/* Follows compiled functions, which include JAX's eager operators. The first call with a given
 * signature goes through Python, where its executable can be seen. Later calls stay in C++, and are
 * matched to that executable by their arguments' shapes and dtypes. */
#include "base/clock.h"
#include "probes/jax/state.h"

#include <stdio.h>

enum {
    TYPE_CALL = 128,
    MOST_SIGNATURES = 1 << 16,
    MOST_SPECS = 256,
};

typedef struct {
    const void *wrapped; /* Functions that wrap the same one share their executables. */
    uint32_t stack;      /* Where the user's code called jit, or 0. */
    char name[52];
} function;

typedef struct {
    pl_jax_event event;
    pl_py_object *callable;
    function is;
    pl_jax_call call;
    pl_jax_arrays made, donated;
    pl_jax_arguments found;
    pl_indexes ends; /* Where each positional argument ends in `found.arrays`. */
} invocation;

/* call_mapped is for pmap, which had a fast path of its own before JAX 0.8. */
static pl_py_function *call_jitted, *call_mapped;

static bool is_made_by_user(void) {
    /* Flax's `nnx.jit` hands its arguments and its options to `jax.jit` as they are. */
    static const char *const own[] = {"/_src/api.py", "/_src/pjit.py", "/_src/traceback_util.py",
                                      "/flax/nnx/transforms/"};
    for (const char *frame = pl_py_innermost_frame(pl_py.PyThreadState_Get()); frame;
         frame = pl_py_outer_frame(frame)) {
        const char *code = pl_py_code_of(frame), *file = code ? pl_py_file_of(code) : "<>";
        bool is_own = false;
        for (size_t i = 0; i < PL_COUNT(own); i++)
            is_own |= strstr(file, own[i]) != NULL;
        if (!is_own)
            return !pl_py_is_installed(file);
    }
    return false;
}

static pl_py_object *make_function(const pl_py_request *request) {
    pl_py_object *result = pl_py_proceed(request);
    pl_jax_state *state = result && request->count >= 2 ? pl_jax_own_state() : NULL;
    function *is = state ? pl_map_get_pointer(&state->functions, (uintptr_t)result) : NULL;
    if (state && !is && (is = pl_allocate(sizeof *is)))
        pl_map_put_pointer(&state->functions, (uintptr_t)result, is);
    if (!is)
        return result;
    const char *name = pl_py_text(request->arguments[0]);
    *is = (function){.wrapped = request->arguments[1]};
    snprintf(is->name, sizeof is->name, "%s", name ? name : "");
    pl_jax_event event;
    if (is_made_by_user() && pl_jax_enter(&event, state)) {
        is->stack = event.stack;
        pl_leave(event.thread);
    }
    return result;
}

static void scan_arguments(pl_jax_state *state, invocation *it, pl_py_object *arguments,
                           pl_py_object *keywords) {
    for (ssize_t i = 0; i < pl_py.PyTuple_Size(arguments); i++) {
        pl_jax_scan(state, &it->found, pl_py.PyTuple_GetItem(arguments, i));
        if (it->is.stack)
            pl_push(&it->ends, (uint32_t)it->found.arrays.count);
    }
    if (keywords)
        pl_jax_scan(state, &it->found, keywords);
}

/* A static argument's value selects the executable, and a traced number's does not, but we cannot
 * tell which an argument is. So try three keys: with the values, without them, and then for any jit
 * of the same Python function. */
static void match_program(pl_jax_state *state, invocation *it) {
    uint64_t any_jit = pl_hash(it->found.specs, (uintptr_t)it->is.wrapped);
    PL_EACH (array, &it->made)
        any_jit = pl_hash(any_jit, (uintptr_t)(*array)->layout);
    uint64_t own = pl_hash(any_jit, (uintptr_t)it->callable);
    const uint64_t keys[] = {pl_hash(own, it->found.values), own, any_jit};
    pl_map *known = &state->programs_by_signature;
    if (it->call.program)
        for (size_t i = known->count >= MOST_SIGNATURES; i < PL_COUNT(keys); i++)
            pl_map_put_pointer(known, keys[i], it->call.program);
    for (size_t i = 0; !it->call.program && it->made.count && i < PL_COUNT(keys); i++)
        it->call.program = pl_map_get_pointer(known, keys[i]);
}

static void add_if_donated(invocation *it, pl_jax_array *array) {
    if (array->buffers.count && array->buffers.items[0]->object &&
        pl_py_take_truth(pl_py_call(pl_jax.is_deleted, &array->object, 1)))
        pl_push(&it->donated, array);
}

static void find_donated(pl_jax_state *state, invocation *it, bool is_first) {
    pl_jax_program *program = it->call.program;
    if (program && !program->donates && !is_first)
        return;
    PL_EACH (array, &it->found.arrays)
        add_if_donated(it, *array);
    /* A transformation hides its arrays in tracers, and those may be donated too. */
    bool has_missed = it->found.is_cut || it->found.has_tracers;
    for (size_t i = 0; program && program->alias_bytes && has_missed && i < state->arrays.capacity;
         i++)
        if (state->arrays.entries[i].value)
            add_if_donated(it, (pl_jax_array *)state->arrays.entries[i].value);
    if (program)
        program->donates |= it->donated.count || program->alias_bytes;
}

/* Releases donated buffers before the outputs are made, so that a reused one is not counted
 * twice. */
static void release_donated(invocation *it, uint64_t bytes_on_each_device) {
    PL_EACH (array, &it->donated) {
        uint64_t bytes = (*array)->layout->bytes;
        if (bytes > bytes_on_each_device || !(*array)->buffers.count ||
            !(*array)->buffers.items[0]->object)
            continue;
        bytes_on_each_device -= bytes;
        pl_jax_delete_buffers(&it->event, *array);
    }
}

static uint64_t bytes_on(const pl_jax_arrays *arrays, const pl_jax_space *space) {
    uint64_t bytes = 0;
    PL_EACH (array, arrays)
        PL_EACH (buffer, &(*array)->buffers)
            bytes += (*buffer)->space == space ? (*buffer)->bytes : 0;
    return bytes;
}

typedef PL_ARRAY(pl_jax_buffer *) scratch;

static void add_scratch(invocation *it, scratch *all, pl_jax_space *space, uint64_t bytes,
                        unsigned flags) {
    pl_jax_buffer *buffer =
        pl_reserve(all, 1) ? pl_jax_make_buffer(&it->event, space, bytes, flags, 0) : NULL;
    if (buffer) {
        pl_push(all, buffer);
        pl_jax_add_operand(&it->event, buffer, PL_USE_WRITE, 0);
    }
}

static void make_scratch(invocation *it, scratch *all) {
    const pl_jax_program *program = it->call.program;
    for (size_t i = 0; program && i < program->count; i++) {
        pl_jax_space *space = program->spaces[i];
        /* The executable's other arguments are arrays that the function closes over. */
        uint64_t missing = program->argument_bytes -
                           PL_MIN(bytes_on(&it->found.arrays, space), program->argument_bytes);
        add_scratch(it, all, space, PL_MIN(missing, it->found.host_bytes), PL_TENSOR_UPLOAD);
        /* Outside a compiled function, the outputs become arrays only afterwards. */
        add_scratch(it, all, space,
                    program->temporary_bytes +
                        (it->callable ? 0 : program->output_bytes - program->alias_bytes),
                    PL_TENSOR_SCRATCH);
    }
}

static void record_arguments(invocation *it) {
    pl_thread *thread = it->event.thread;
    bool is_plain = !it->found.has_tracers && !it->found.is_cut && it->call.program;
    if (!pl_reserve(&thread->fields, PL_CALL_FIELDS))
        return;
    pl_push(&thread->fields, it->is.stack);
    pl_push(&thread->fields, it->event.stack);
    pl_push(&thread->fields, is_plain ? it->ends.count : 0);
    size_t end = 0;
    for (size_t i = 0; is_plain && i < it->found.arrays.count; i++) {
        while (end < it->ends.count && it->ends.items[end] <= i)
            end++;
        PL_EACH (buffer, &it->found.arrays.items[i]->buffers) {
            pl_push(&thread->fields, (*buffer)->object);
            pl_push(&thread->fields, end);
        }
    }
    pl_record_fields(thread, PL_RECORD_CALL, thread->fields.items, thread->fields.count);
    thread->fields.count = 0;
    const pl_jax_program *program = it->call.program;
    if (is_plain && program->donated_scratch)
        pl_record_fields(thread, PL_RECORD(DONATION_COST, PL_MAX(program->donated_scratch - 1,
                                                                 program->temporary_bytes) -
                                                              program->temporary_bytes));
}

static void record_compilation(invocation *it, uint64_t began) {
    uint64_t ns = it->call.compiled_at - began;
    ns -= PL_MIN(ns, it->call.inner_compile_ns);
    pl_jax_own_call.inner_compile_ns += ns;
    uint64_t fields[PL_COMPILATION_FIELDS + MOST_SPECS] = {it->event.stack, ns};
    size_t count = PL_MIN(it->found.arrays.count, MOST_SPECS);
    for (size_t i = 0; i < count; i++)
        fields[PL_COMPILATION_FIELDS + i] = it->found.arrays.items[i]->layout->spec;
    PL_EACH (array, &it->found.host_arrays)
        if (count < MOST_SPECS)
            fields[PL_COMPILATION_FIELDS + count++] = pl_jax_spec(
                it->event.state, it->event.thread, "ndarray", pl_jax_host_shape(*array));
    pl_record_text(it->event.thread, PL_RECORD_COMPILATION, fields, PL_COMPILATION_FIELDS + count,
                   it->is.name, strlen(it->is.name));
}

static void record_invocation(invocation *it, bool has_failed) {
    pl_jax_event *event = &it->event;
    if (it->is.stack)
        record_arguments(it);
    if (it->donated.count) {
        pl_jax_add_operands(event, &it->donated, PL_USE_READ);
        pl_jax_record_operator(event, it->is.name, 0);
        release_donated(it, it->call.program ? it->call.program->alias_bytes : UINT64_MAX);
    }
    PL_EACH (array, &it->made)
        pl_jax_give_buffers(event, *array, NULL);
    scratch all = {0};
    if (!has_failed)
        make_scratch(it, &all);
    pl_jax_add_operands(event, &it->found.arrays, PL_USE_READ);
    pl_jax_add_operands(event, &it->made, PL_USE_WRITE);
    pl_jax_record_operator(event, *it->is.name ? it->is.name : NULL,
                           it->found.is_cut && it->call.program ? PL_OPERATOR_HIDES_USES : 0);
    PL_EACH (buffer, &all)
        pl_jax_drop_buffer(event, *buffer);
    pl_array_free(&all);
    release_donated(it, UINT64_MAX);
    if (it->made.count)
        pl_jax_count_visit(event, it->is.stack != 0);
}

/* Registers the call's pending work. Its proxy is the smallest output, which is the least likely to
 * be donated before it is ready. */
static void expect_work(pl_jax_state *state, const invocation *it, uint64_t began) {
    const pl_jax_program *program = it->call.program;
    const pl_jax_array *proxy = NULL;
    PL_EACH (array, &it->made)
        if ((*array)->layout && (!proxy || (*array)->layout->bytes < proxy->layout->bytes))
            proxy = *array;
    if (proxy && program && program->count)
        pl_jax_expect(state, (pl_jax_work){it->call.number, PL_MAX(began, it->call.compiled_at),
                                           program->work, it->event.stack, &pl_jax_own_call,
                                           program->spaces[0], proxy->object});
}

/* Returns the exception that the program will get later, if the call's work finds no memory. */
static pl_py_error foresee_failure(pl_jax_state *state, const invocation *it) {
    const pl_jax_program *program = it->call.program;
    if (!it->made.count || !program || !program->count || !program->spaces[0]->is_cpu)
        return (pl_py_error){0};
    uint64_t bytes =
        (program->output_bytes - program->alias_bytes + program->temporary_bytes) * program->count;
    if (!pl_jax_may_not_fit(state, bytes))
        return (pl_py_error){0};
    return pl_jax_await_allocation(state, it->made.items[0]->object, bytes);
}

static void hold_arguments(const invocation *it, void (*change_count)(pl_py_object *)) {
    PL_EACH (array, &it->found.arrays)
        change_count((*array)->object);
    PL_EACH (array, &it->found.host_arrays)
        change_count((pl_py_object *)*array);
}

/* Other threads may run during a wait, so the arguments that were found are held until the end. */
static void finish(pl_jax_state *state, invocation *it, pl_py_error error, uint64_t began) {
    bool is_first = it->call.program != NULL;
    if (it->callable)
        match_program(state, it);
    hold_arguments(it, pl_py.Py_IncRef);
    bool has_void = pl_jax_has_void(&it->found.arrays);
    pl_py_error refusal = has_void || error.type ? (pl_py_error){0} : foresee_failure(state, it);
    PL_EACH (array, &it->made)
        (*array)->is_void = has_void || refusal.type;
    find_donated(state, it, is_first);
    bool has_news = it->made.count || it->found.arrays.count || it->call.program || it->is.stack;
    if (has_news && pl_jax_enter(&it->event, state)) {
        if (it->call.compiled_at)
            record_compilation(it, began);
        record_invocation(it, error.type || has_void || refusal.type);
        pl_leave(it->event.thread);
        PL_EACH (array, &it->donated)
            pl_jax_lose_proxy(state, *array);
        expect_work(state, it, began);
    }
    const pl_jax_program *program = it->call.program;
    if (!has_void)
        pl_jax_record_failure(state, refusal.type ? &refusal : &error,
                              program && program->count == 1 ? *program->spaces : NULL);
    pl_py.Py_DecRef(refusal.type);
    pl_py.Py_DecRef(refusal.value);
    pl_py.Py_DecRef(refusal.traceback);
    hold_arguments(it, pl_py.Py_DecRef);
    pl_array_free(&it->found.arrays);
    pl_array_free(&it->found.host_arrays);
    pl_array_free(&it->donated);
    pl_array_free(&it->ends);
    pl_jax_let_go(&it->made);
    pl_py_restore_error(error);
}

static pl_py_object *call(pl_py_function *call_function, pl_py_object *callable,
                          pl_py_object *arguments, pl_py_object *keywords) {
    pl_jax_state *state = pl_jax_own_state();
    if (!state)
        return call_function(callable, arguments, keywords);
    const function *is = pl_map_get_pointer(&state->functions, (uintptr_t)callable);
    invocation it = {.callable = callable, .is = is ? *is : (function){.wrapped = callable}};
    pl_jax_poll(state);
    PL_TELL_PROBES(on_dispatch, (PL_LAUNCH));
    pl_jax_call outer = pl_jax_begin_call(state);
    pl_jax_own_call.is_compiled_call = true;
    pl_jax_own_call.is_users_function = it.is.stack != 0;
    uint64_t began = pl_now();
    pl_py_object *result = call_function(callable, arguments, keywords);
    pl_py_error error = pl_py_set_error_aside();
    it.call = pl_jax_end_call(state, outer, &it.made);
    scan_arguments(state, &it, arguments, keywords);
    finish(state, &it, error, began);
    return result;
}

static pl_py_object *jitted(pl_py_object *callable, pl_py_object *arguments,
                            pl_py_object *keywords) {
    return call(call_jitted, callable, arguments, keywords);
}

static pl_py_object *mapped(pl_py_object *callable, pl_py_object *arguments,
                            pl_py_object *keywords) {
    return call(call_mapped, callable, arguments, keywords);
}

static pl_py_object *execute(const pl_py_request *request) {
    pl_jax_state *state = request->count >= 2 ? pl_jax_own_state() : NULL;
    pl_jax_program *program =
        state ? pl_jax_program_of(state, request->arguments[0], pl_jax_own_call.is_users_function)
              : NULL;
    if (program && pl_jax_own_call.is_compiled_call)
        pl_jax_own_call.program = program;
    else if (program)
        PL_TELL_PROBES(on_dispatch, (PL_LAUNCH));
    pl_py_object *result = pl_py_proceed(request);
    if (!program || pl_jax_own_call.is_compiled_call)
        return result;
    pl_py_error error = pl_py_set_error_aside();
    pl_jax_settle_strays(state);
    invocation it = {.call = {.program = program}};
    pl_jax_scan(state, &it.found, request->arguments[1]);
    finish(state, &it, error, 0);
    return result;
}

static pl_py_object *compile(const pl_py_request *request) {
    uint64_t began = pl_now();
    pl_py_object *executable = pl_py_proceed(request);
    pl_jax_state *state = executable ? pl_jax_own_state() : NULL;
    pl_jax_event event;
    if (!state)
        return executable;
    /* The new executable may have the address of a freed one. */
    pl_map_remove(&state->programs, (uintptr_t)executable);
    pl_jax_own_call.compiled_at = pl_now();
    if (pl_jax_enter(&event, state)) {
        pl_jax_attribute(&event, began);
        if (!pl_jax_own_call.is_compiled_call)
            pl_record_fields(event.thread, PL_RECORD(COMPILATION, event.stack, pl_now() - began));
        pl_leave(event.thread);
    }
    return executable;
}

/* Clears the vectorcall flag, so that every call goes through tp_call, which is now the wrapper. */
static void watch_type(pl_py_object *type, pl_py_function **original, pl_py_function *wrapper) {
    pl_py_exchange_slot(type, TYPE_CALL, original, wrapper);
    *(unsigned long *)((char *)type + PL_PY_TYPE_FLAGS) &= ~(unsigned long)PL_PY_HAS_VECTORCALL;
}

bool pl_jax_watch_calls(pl_py_object *module) {
    pl_py_object *scope = pl_py_attributes(module), *type = pl_py_entry(scope, "PjitFunction");
    pl_py_object *client = pl_py_entry(scope, "Client");
    if (!type || !pl_py_field(type, TYPE_CALL) ||
        !pl_py_wrap(pl_py_entry(scope, "LoadedExecutable"), "execute_sharded", execute) ||
        !(pl_py_wrap(client, "compile_and_load", compile) ||
          pl_py_wrap(client, "compile", compile)))
        return false;
    pl_py_wrap(client, "deserialize_executable", compile);
    pl_py_wrap(module, "pjit", make_function);
    watch_type(type, &call_jitted, jitted);
    pl_py_object *older = pl_py_entry(scope, "PmapFunction");
    if (older && pl_py_field(older, TYPE_CALL))
        watch_type(older, &call_mapped, mapped);
    return true;
}
