#include "capture/libraries.h"

#include "capture/python.h"
#include "walk/modules.h"

enum {
    MOST_RUNTIME_FRAMES = 32,
    LONGEST_PATH = 1024,
};

/* A package's number is a hash of its name with the top bit set, so it is never one of these. */
typedef enum {
    RUNTIME = 1, /* libc and the like, which only start and wait. Also generated code. */
    OPENMP,
    DEVICE, /* Its threads work for a call that returned long ago. */
    PROGRAM,
    LIBRARY,
} code_kind;

typedef struct pl_known_module module;

bool pl_libraries_include(const pl_libraries *libraries, uint64_t library) {
    for (size_t i = 0; i < libraries->count; i++)
        if (libraries->items[i] == library)
            return true;
    return false;
}

static void include(pl_libraries *libraries, uint64_t library) {
    if (libraries->count < PL_MOST_LIBRARIES && !pl_libraries_include(libraries, library))
        libraries->items[libraries->count++] = library;
}

static code_kind kind_of_module(const char *path) {
    static const struct {
        const char *part;
        code_kind kind;
    } parts[] = {
        {"/libc.", RUNTIME},     {"/libc-", RUNTIME},      {"/libpthread", RUNTIME},
        {"/libstdc++", RUNTIME}, {"/libc++", RUNTIME},     {"/libgcc", RUNTIME},
        {"/libm.", RUNTIME},     {"/ld-", RUNTIME},        {"/libpeakline", RUNTIME},
        {"linux-vdso", RUNTIME}, {"/libtbb", RUNTIME},     {"/libgomp", OPENMP},
        {"/libomp", OPENMP},     {"/libiomp", OPENMP},     {"/jaxlib/", DEVICE},
        {"/libpocl", DEVICE},    {"/liboclgrind", DEVICE}, {"/libcuda.", DEVICE},
    };
    for (size_t i = 0; i < PL_COUNT(parts); i++)
        if (strstr(path, parts[i].part))
            return parts[i].kind;
    return LIBRARY;
}

static module module_at(pl_known_modules *known, pl_thread *thread, uintptr_t address) {
    for (size_t i = 0; i < PL_MIN(known->count, PL_KNOWN_MODULES); i++)
        if (known->items[i].start <= address && address < known->items[i].end)
            return known->items[i];
    pl_loaded_module loaded;
    if (!pl_module_around(&thread->memory, thread->runtime_addresses, address, &loaded))
        return (module){.kind = RUNTIME};
    module found = {loaded.start, loaded.end, PROGRAM};
    if (loaded.name && !pl_module_spans(&loaded, thread->runtime_addresses->interpreter)) {
        pl_peek_string(&thread->memory, loaded.name, known->path, sizeof known->path);
        found.kind = (int)kind_of_module(known->path);
    }
    return known->items[known->count++ % PL_KNOWN_MODULES] = found;
}

pl_libraries pl_native_libraries(pl_known_modules *known, pl_thread *thread) {
    pl_libraries found = {0};
    module in = {0};
    for (size_t i = thread->native_frames.count; i-- > 0 && !found.has_own_line;) {
        uintptr_t address = thread->native_frames.items[i].address;
        if (in.start <= address && address < in.end)
            continue;
        in = module_at(known, thread, address);
        found.is_in_openmp |= in.kind == OPENMP && !found.count;
        found.has_own_line = in.kind == DEVICE || (in.kind == PROGRAM && !pl_python_address());
        if (in.kind == LIBRARY)
            include(&found, in.start);
    }
    return found;
}

uint64_t pl_native_library_called(pl_known_modules *known, pl_thread *thread,
                                  pl_registers registers) {
    for (int i = 0; i < MOST_RUNTIME_FRAMES; i++) {
        module in = module_at(known, thread, registers.instruction);
        if (in.kind != RUNTIME && in.kind != OPENMP)
            return in.kind == LIBRARY ? in.start : 0;
        if (!pl_step_out(thread, &registers))
            break;
    }
    return 0;
}

/* Both `.../site-packages/dask/local.py` and `.../python3.12/concurrent/futures/thread.py` are
 * named by the first word after that folder. */
static uint64_t package_of_file(const char *path) {
    if (!pl_py_is_installed(path))
        return PROGRAM;
    const char *folder = strstr(path, "-packages/");
    folder = folder ? folder : strstr(path, "/python3");
    const char *name = folder ? strchr(folder + 1, '/') : NULL;
    if (!name || strcmp(name, "/threading.py") == 0 || strcmp(name, "/queue.py") == 0)
        return RUNTIME;
    return pl_hash_bytes(0, name, strcspn(name + 1, "/") + 1) | (uint64_t)1 << 63;
}

/* Reads one byte of each character, since only the ASCII parts of a path matter here. */
static uint64_t package_of(pl_thread *thread, const pl_python_frame *frame) {
    uint64_t key = pl_hash(frame->identity, (uintptr_t)package_of);
    uint64_t package = pl_map_get(&thread->stacks, key);
    char *path = package ? NULL : pl_allocate(LONGEST_PATH);
    if (!path)
        return package ? package : PROGRAM;
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    unsigned width;
    uintptr_t string = pl_peek_word(memory, (uintptr_t)frame->code + is->code.file);
    uintptr_t data = pl_string_data(memory, is, string, &width);
    size_t length = pl_peek_word(memory, string + is->string.length);
    for (size_t i = 0; i < PL_MIN(length, LONGEST_PATH - 1); i++)
        path[i] = (char)pl_peek_byte(memory, data + i * width);
    package = package_of_file(path);
    pl_free(path, LONGEST_PATH);
    if (!memory->failed)
        pl_map_put(&thread->stacks, key, package);
    return package;
}

pl_libraries pl_python_libraries(pl_thread *thread) {
    pl_libraries found = {0};
    for (size_t i = thread->python_frames.count; i-- > 0 && !found.has_own_line;) {
        uint64_t package = package_of(thread, &thread->python_frames.items[i]);
        found.has_own_line = package == PROGRAM;
        if (package > LIBRARY)
            include(&found, package);
    }
    return found;
}

uint64_t pl_python_library_called(pl_thread *thread, bool *is_waiting) {
    PL_EACH (frame, &thread->python_frames) {
        uint64_t package = package_of(thread, frame);
        *is_waiting = frame != thread->python_frames.items;
        if (package != RUNTIME)
            return package > LIBRARY ? package : 0;
    }
    return 0;
}
