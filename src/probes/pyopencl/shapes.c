/* Reads an Array's shape and dtype from the locals of its constructor, at the moment when that
 * allocates. So the class is not patched, and views cost nothing. The values belong to a frame of
 * this thread and never change, so no GIL is needed. */
#include "capture/memory.h"
#include "capture/python.h"
#include "probes/pyopencl/pyopencl.h"

#include <stdio.h>

enum {
    MOST_DIMENSIONS = 64,
    MOST_REMEMBERED = 1 << 16,
    /* NumPy's binary interface. */
    DTYPE_KIND = 24,
    SCALAR_VALUE = 16,
};

typedef enum {
    SHAPE,
    DTYPE,
    BYTES,
    LOCALS,
} local;

/* The OpenCL probe's lock guards it. */
typedef struct {
    pl_map specs;
    uint32_t spec_count, locals[LOCALS];
} known_specs;

static bool is_constructor(const char *code) {
    static const char wanted[] = "pyopencl/array.py";
    if (!code || strcmp(pl_py_name_of(code), "__init__") != 0)
        return false;
    const char *file = pl_py_file_of(code);
    size_t length = strlen(file);
    return length >= strlen(wanted) && strcmp(file + length - strlen(wanted), wanted) == 0;
}

/* The local's index is cached, and checked by name each time. */
static pl_py_object *read_local(known_specs *state, const char *frame, local which) {
    static const char *const names[LOCALS] = {"shape", "dtype", "alloc_nbytes"};
    const char *code = pl_py_code_of(frame);
    uint32_t *index = &state->locals[which];
    pl_py_object *name = pl_py_local_name(code, *index);
    if (strcmp(pl_py_latin(name), names[which]) != 0)
        for (*index = 0; (name = pl_py_local_name(code, *index)) &&
                         strcmp(pl_py_latin(name), names[which]) != 0;)
            ++*index;
    return name ? pl_py_local(frame, *index) : NULL;
}

/* Reads an int or a NumPy integer, which a shape may contain. Returns 0 for anything else. */
static uint64_t read_size(pl_py_object *number) {
    int overflow = 0;
    if (number && pl_py_is(number, "int"))
        return (uint64_t)pl_py.PyLong_AsLongLongAndOverflow(number, &overflow);
    const char *name =
        number && pl_py_is_built_in(pl_py_type(number)) ? pl_py_type_name(number) : "";
    if (strncmp(name, "numpy.int", strlen("numpy.int")) != 0 &&
        strncmp(name, "numpy.uint", strlen("numpy.uint")) != 0)
        return 0;
    uint64_t value = 0, bits = strtoul(name + strcspn(name, "123456789"), NULL, 10);
    memcpy(&value, (const char *)number + SCALAR_VALUE, PL_MIN(bits / 8, sizeof value));
    return value;
}

/* The dtype's name without its width: "float" for float32. Asking NumPy would run Python code. */
static const char *kind_of(const pl_py_object *dtype) {
    static const char *const names[] = {"float", "int", "uint", "complex", "bool", "void", "bytes"};
    static const char letters[] = "fiucbVS";
    if (!dtype || strncmp(pl_py_type_name(dtype), "numpy.dtype", strlen("numpy.dtype")) != 0)
        return NULL;
    const char *at = strchr(letters, ((const char *)dtype)[DTYPE_KIND]);
    return at && *at ? names[at - letters] : NULL;
}

static uint32_t spec_id(known_specs *state, pl_thread *thread, const char *kind, uint64_t bits,
                        uint64_t *fields, size_t rank) {

    uint64_t key = pl_hash((uintptr_t)kind, bits);
    for (size_t i = 1; i <= rank; i++)
        key = pl_hash(key, fields[i]);
    uint32_t id = (uint32_t)pl_map_get(&state->specs, key);
    if (id)
        return id;
    if (state->specs.count > MOST_REMEMBERED)
        pl_map_free(&state->specs);
    fields[PL_ARRAY_SPEC_ID] = ++state->spec_count;
    pl_map_put(&state->specs, key, fields[PL_ARRAY_SPEC_ID]);
    char type[32] = "bool";
    if (strcmp(kind, type) != 0)
        snprintf(type, sizeof type, "%s%llu", kind, (unsigned long long)bits);
    pl_record_text(thread, PL_RECORD_ARRAY_SPEC, fields, PL_ARRAY_SPEC_FIELDS + rank, type,
                   strlen(type));
    return state->spec_count;
}

static uint32_t read_spec(known_specs *state, pl_thread *thread, const char *frame,
                          uint64_t bytes) {
    pl_py_object *shape = read_local(state, frame, SHAPE);
    const char *kind = kind_of(read_local(state, frame, DTYPE));
    if (!kind || !shape || !pl_py_is(shape, "tuple") || pl_py.PyTuple_Size(shape) > MOST_DIMENSIONS)
        return 0;
    uint64_t fields[PL_ARRAY_SPEC_FIELDS + MOST_DIMENSIONS], element_bytes = bytes;
    size_t rank = (size_t)pl_py.PyTuple_Size(shape);
    for (size_t i = 0; i < rank; i++) {
        uint64_t size = fields[PL_ARRAY_SPEC_FIELDS + i] =
            read_size(pl_py.PyTuple_GetItem(shape, (ssize_t)i));
        if (!size || element_bytes % size)
            return 0;
        element_bytes /= size;
    }
    return spec_id(state, thread, kind, element_bytes * 8, fields, rank);
}

static bool search_frames(known_specs *state, pl_thread *thread, size_t depth, uint64_t bytes,
                          uint32_t *spec) {
    const char *thread_state = pl_py.PyGILState_GetThisThreadState();
    for (const char *frame = thread_state ? pl_py_innermost_frame(thread_state) : NULL;
         frame && depth--; frame = pl_py_outer_frame(frame)) {
        if (!is_constructor(pl_py_code_of(frame)))
            continue;
        pl_py_object *asked = read_local(state, frame, BYTES);
        if (asked && read_size(asked) != bytes)
            return false;
        *spec = read_spec(state, thread, frame, bytes);
        return true;
    }
    return false;
}

bool pl_pyopencl_find_spec(pl_thread *thread, size_t depth, uint64_t bytes, uint32_t *spec) {
    if (!thread->python_frames.count)
        return false;
    static void *_Atomic slot;
    known_specs *state = pl_process_state(&slot, sizeof *state);
    pl_count_python_reader(1);
    bool found = state && pl_python_is_readable(!thread->memory.guarded) &&
                 search_frames(state, thread, depth, bytes, spec);
    pl_count_python_reader(-1);
    return found;
}
