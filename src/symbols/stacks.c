#include "symbols/stacks.h"

#include "frameworks/framework.h"
#include "symbols/kernels.h"

enum {
    DEEPEST = 16384,
    MOST_JUMPS = 8,
};

/* What a module's or a Python file's path says. Every stack asks this of every frame, so it is
 * worked out once. */
typedef struct {
    pl_module *module;
    bool is_main, is_interpreter;
    bool is_ours, is_our_deep_mode;
    bool starts_threads, is_thread_pool, runs_kernels, is_cpu_device, communicates;
} loaded_module;

typedef struct {
    const char *own_tensors; /* See pl_label_of_own_tensors. */
    uint32_t package;        /* A hash of its installed package, or 0. */
    bool is_typed_in, is_installed, imports, calls_modules, forks;
} python_file;

static const python_file not_python;

/* One instruction of the program, shared by all the stacks that pass through it. */
typedef struct {
    pl_frame_kind kind;
    const python_file *file;
    const loaded_module *in;
    pl_place place; /* For a native frame, only the offset in its module. */
} location;

/* A frame of the trace: a location under a chain of callers. */
typedef struct pl_context {
    const location *at;
    const pl_stack *stack; /* The stack that ends here, or else the first that passed through. */
    uint32_t caller;       /* PL_NONE for the outermost. */
    bool ends_stack;
} context;

/* A stack's locations, the innermost first. */
typedef PL_ARRAY(const location *) chain;

/* How likely a frame is to be the user's. A stack keeps only the frames of its highest rank. */
typedef enum {
    FOREIGN,
    STARTED_PACKAGE,
    WITHOUT_LINES, /* A library outside the system's folders may well be someone else's. */
    OWN,
} rank;

typedef struct {
    const pl_place *place;
    rank rank;
    const python_file *file;
    uint64_t built_at;
} ranked_place;

typedef PL_ARRAY(ranked_place) ranked_places;

void pl_stacks_define_module(pl_stacks *stacks, const pl_record *record) {
    pl_arena *arena = stacks->symbols->arena;
    const char *path = pl_text_field(stacks->texts, record, PL_MODULE_PATH);
    if (!path)
        return;
    loaded_module *loaded = pl_arena_new(arena, loaded_module, 1);
    loaded->module = pl_symbols_module(
        stacks->symbols, path, pl_intern_hexadecimal(arena, record->text, record->text_size));
    loaded->is_main = pl_field(record, PL_MODULE_FLAGS) & PL_MODULE_MAIN;
    loaded->is_interpreter = (pl_field(record, PL_MODULE_FLAGS) & PL_MODULE_INTERPRETER) ||
                             (loaded->is_main && pl_starts_with(pl_base_name(path), "python"));
    const char *known_path = loaded->module->path;
    loaded->is_ours = pl_starts_with(pl_base_name(known_path), "libpeakline");
    loaded->is_our_deep_mode = pl_starts_with(pl_base_name(known_path), "libpeakline-deep");
    loaded->starts_threads = pl_framework_of_path(PL_PATHS_THREAD_STARTER, known_path);
    loaded->is_thread_pool = pl_framework_of_path(PL_PATHS_THREAD_POOL, known_path);
    loaded->runs_kernels = pl_framework_of_path(PL_PATHS_KERNEL_RUNNER, known_path);
    loaded->is_cpu_device = pl_module_is_cpu_device(known_path);
    loaded->communicates = pl_framework_of_path(PL_PATHS_COLLECTIVE, known_path);
    pl_map_put_pointer(&stacks->modules, pl_field(record, PL_MODULE_ID), loaded);
}

static const python_file *python_file_at(pl_stacks *stacks, const char *path) {
    python_file *file = pl_map_get_pointer(&stacks->python_files, (uintptr_t)path);
    if (file)
        return file;
    file = pl_arena_new(stacks->symbols->arena, python_file, 1);
    file->own_tensors = pl_label_of_own_tensors(path);
    file->is_typed_in = strcmp(path, "<string>") == 0 || strcmp(path, "<stdin>") == 0;
    file->is_installed = pl_python_file_is_installed(path);
    file->imports = pl_starts_with(path, "<frozen importlib._bootstrap");
    file->calls_modules = pl_framework_of_path(PL_PATHS_MODULE_CALL, path);
    file->forks = pl_framework_of_path(PL_PATHS_FORK, path);
    size_t package = pl_python_package_length(path);
    if (package && !pl_framework_of_path(PL_PATHS_COMMON_PACKAGE, path))
        file->package = (uint32_t)pl_hash_bytes(0, path, package) | 1;
    pl_map_put_pointer(&stacks->python_files, (uintptr_t)path, file);
    return file;
}

const char *pl_python_path(const pl_stacks *stacks, const char *file) {
    if (file && file[0] != '/' && file[0] != '<' && pl_ends_with(file, ".py") && stacks->folder)
        return pl_intern_format(stacks->symbols->arena, "%s/%s", stacks->folder, file);
    return file;
}

static const location *location_of(pl_stacks *stacks, const pl_record *record) {
    uint64_t key = 0;
    for (size_t field = PL_FRAME_KIND; field < PL_FRAME_FIELDS + PL_PYTHON_FRAME_FIELDS; field++)
        key = pl_hash(key, pl_field(record, field));
    location *defined = pl_map_get_pointer(&stacks->locations, key);
    if (defined)
        return defined;
    pl_arena *arena = stacks->symbols->arena;
    defined = pl_arena_new(arena, location, 1);
    defined->kind = (pl_frame_kind)pl_field(record, PL_FRAME_KIND);
    if (defined->kind == PL_FRAME_NATIVE) {
        defined->in = pl_map_get_pointer(
            &stacks->modules, pl_field(record, PL_FRAME_FIELDS + PL_NATIVE_FRAME_MODULE));
        defined->place.offset = pl_field(record, PL_FRAME_FIELDS + PL_NATIVE_FRAME_OFFSET);
    } else if (defined->kind == PL_FRAME_PYTHON) {
        const char *file = pl_python_path(
            stacks, pl_text_field(stacks->texts, record, PL_FRAME_FIELDS + PL_PYTHON_FRAME_FILE));
        defined->place =
            (pl_place){.file = file ? file : pl_intern(arena, "<unknown>"),
                       .function = pl_text_field(stacks->texts, record,
                                                 PL_FRAME_FIELDS + PL_PYTHON_FRAME_FUNCTION),
                       .line = (uint32_t)pl_field(record, PL_FRAME_FIELDS + PL_PYTHON_FRAME_LINE),
                       .offset = pl_field(record, PL_FRAME_FIELDS + PL_PYTHON_FRAME_INSTRUCTION),
                       .python = true};
        defined->file = python_file_at(stacks, defined->place.file);
    }
    pl_map_put_pointer(&stacks->locations, key, defined);
    return defined;
}

void pl_stacks_define_frame(pl_stacks *stacks, const pl_record *record) {
    context defined = {.at = location_of(stacks, record),
                       .caller =
                           pl_look_up(&stacks->context_of_id, pl_field(record, PL_FRAME_CALLER))};
    pl_define_id(&stacks->context_of_id, pl_field(record, PL_FRAME_STACK), stacks->contexts.count);
    pl_push(&stacks->contexts, defined);
}

static const pl_symbol *symbol_at(pl_stacks *stacks, const loaded_module *in, uint64_t offset) {
    bool wanted = in->is_main || in->communicates ||
                  pl_user_code_filter_admits(stacks->user_code_filter, in->module->path,
                                             !in->module->installed);
    return pl_symbols_at(stacks->symbols, in->module, offset, wanted);
}

static rank rank_native(const loaded_module *in, const pl_place *place) {
    if (place->file && pl_header_is_installed(place->file))
        return FOREIGN;
    if (in->module->installed)
        return in->is_main ? STARTED_PACKAGE : FOREIGN;
    return place->file || in->is_main ? OWN : WITHOUT_LINES;
}

/* Names what a native thread works for: its outermost library that is not just a thread starter or
 * a thread pool. If there is none, the thread is idle in a pool, so name the pool's library. */
static const char *library_of(const chain *calls) {
    const char *pool = NULL;
    for (size_t i = calls->count; i-- > 0;) {
        const location *at = calls->items[i];
        if (!at->in || at->in->is_interpreter || at->in->is_ours || at->in->starts_threads)
            continue;
        if (!at->in->is_thread_pool)
            return at->in->module->path;
        pool = at->in->module->path;
    }
    return pool;
}

static void add_native(pl_stacks *stacks, const chain *calls, size_t depth, ranked_places *places) {
    const location *native = calls->items[depth], *inner = depth ? calls->items[depth - 1] : NULL;
    const location *caller = depth + 1 < calls->count ? calls->items[depth + 1] : NULL;
    const loaded_module *in = native->in;
    /* The outermost frame is the C library's start-up code, even where it lies in the program. */
    if (!in || in->is_interpreter || !caller || in->is_our_deep_mode)
        return;
    if ((caller->in && caller->in->runs_kernels) || in->is_cpu_device)
        return;
    const pl_symbol *symbol = symbol_at(stacks, in, native->place.offset);
    const pl_symbol *next =
        inner && inner->in == in ? symbol_at(stacks, in, inner->place.offset) : NULL;
    for (unsigned jumps = 0; jumps < MOST_JUMPS; jumps++) {
        for (size_t i = symbol->count; i-- > 0;)
            pl_push(places, (ranked_place){&symbol->places[i], rank_native(in, &symbol->places[i]),
                                           &not_python, in->module->built_at});
        /* If the callee is missing from the stack, it made a tail call, so add its frame back. */
        if (!symbol->tail.callee ||
            (next && next->places[next->count - 1].function == symbol->tail.callee))
            break;
        symbol = symbol_at(stacks, in, symbol->tail.offset);
    }
}

/* Whether an outermost Python frame is that of the program itself, and not of a thread, an exit
 * handler or the interpreter's own start-up. */
static bool starts_the_program(const pl_place *place) {
    return place->function && (strcmp(place->function, "<module>") == 0 ||
                               strcmp(place->function, "_run_module_as_main") == 0);
}

/* Ranks the Python frames, and finds the "started package": in `python -m pytest`, the first
 * installed package that the program enters before any code of the user's. */
static void rank_python(pl_stacks *stacks, ranked_places *places) {
    bool outermost = true, all_typed_in = true, may_start_package = false;
    PL_EACH (entry, places) {
        const char *file = entry->place->file;
        if (!entry->place->python)
            continue;
        may_start_package |= outermost && !stacks->package && starts_the_program(entry->place);
        outermost = false;
        all_typed_in &= entry->file->is_typed_in;
        if (all_typed_in || !entry->file->is_installed) {
            entry->rank = OWN;
            may_start_package = false;
        } else if (may_start_package && pl_python_package_length(file)) {
            stacks->package =
                pl_intern_bytes(stacks->symbols->arena, file, pl_python_package_length(file));
            may_start_package = false;
        }
        if (entry->rank != OWN && stacks->package && pl_starts_with(file, stacks->package))
            entry->rank = STARTED_PACKAGE;
    }
}

static void rank_toolkits(ranked_places *places) {
    PL_EACH (entry, places)
        if (entry->rank != FOREIGN &&
            pl_is_toolkit_frame(entry->place, entry == pl_last(places) ? NULL : entry[1].place))
            entry->rank = FOREIGN;
}

static void apply_user_code_filter(const pl_user_code_filter *user_code_filter,
                                   ranked_places *places) {
    PL_EACH (entry, places) {
        const char *paths[] = {entry->place->file, entry->place->module};
        bool included = false, excluded = false;
        for (size_t i = 0; i < PL_COUNT(paths); i++) {
            included |= paths[i] && pl_user_code_filter_admits(user_code_filter, paths[i], false);
            excluded |= paths[i] && !pl_user_code_filter_admits(user_code_filter, paths[i], true);
        }
        entry->rank = excluded ? FOREIGN : included ? OWN : entry->rank;
    }
}

/* Whether a frame is a call to other ranks. Job setup and teardown, such as MPI_Init, do not
 * count. */
static bool communicates(const pl_place *place) {
    const char *path = place->python ? place->file : place->module, *name = place->function;
    const pl_framework *library = path ? pl_framework_of_path(PL_PATHS_COLLECTIVE, path) : NULL;
    return library &&
           !(name && pl_list_matches(library->names[PL_NAMES_JOB_SETUP], name, strlen(name)));
}

/* Looks at the first frame inside the user's innermost line, skipping decorators' wrappers. */
static bool calls_other_ranks(const ranked_places *places, rank users) {
    size_t first = places->count;
    while (first && places->items[first - 1].rank != users)
        first--;
    while (first + 1 < places->count && places->items[first].place->python &&
           pl_framework_of_path(PL_PATHS_COLLECTIVE_WRAPPER, places->items[first].place->file))
        first++;
    return first < places->count && communicates(places->items[first].place);
}

/* The label for tensors that a wrapper such as DDP makes for itself. The wrapper also calls the
 * module that it wraps, and tensors made in there get no label. */
static const char *purpose_of(const ranked_places *places, rank users) {
    const char *purpose = NULL;
    PL_EACH (entry, places) {
        if (entry->file->own_tensors)
            purpose = entry->file->own_tensors;
        else if (entry->rank == users || entry->file->calls_modules)
            purpose = NULL;
    }
    return purpose;
}

static void find_packages(const ranked_places *places, rank users, pl_stack *stack) {
    size_t first = places->count, count = 0;
    while (first && places->items[first - 1].rank != users)
        first--;
    for (size_t i = first; i < places->count && count < PL_COUNT(stack->packages); i++) {
        uint32_t package = places->items[i].file->package;
        if (package && (!count || stack->packages[count - 1] != package))
            stack->packages[count++] = package;
    }
}

/* Stores the frames of one rank, apart from those that `stack->outer` begins with too. */
static void store_frames(pl_arena *arena, const ranked_places *places, rank users,
                         pl_stack *stack) {
    const pl_stack *outer = stack->outer;
    PL_EACH (entry, places) {
        if (entry->rank != users)
            continue;
        stack->shared += stack->shared == stack->count && outer && stack->count < outer->count &&
                         pl_frame_at(outer, stack->count) == entry->place;
        stack->count++;
    }
    /* A deep recursion would build a chain of one-frame links, which makes pl_frame_at slow. So if
     * `outer` contributes no more frames than this stack adds, copy them and link past it. */
    for (; outer && 2 * stack->shared <= stack->count + outer->shared; outer = outer->outer)
        stack->shared = PL_MIN(stack->shared, outer->shared);
    stack->outer = outer;
    PL_ASSERT(stack->shared <= stack->count && (!stack->shared || stack->shared <= outer->count));
    size_t left = stack->count - stack->shared;
    const pl_place **own = pl_arena_new(arena, const pl_place *, left);
    for (size_t i = places->count; left && i-- > 0;)
        if (places->items[i].rank == users)
            own[--left] = places->items[i].place;
    stack->own = own;
}

static void keep_users_frames(pl_stacks *stacks, const ranked_places *places, pl_stack *stack) {
    rank best = STARTED_PACKAGE;
    PL_EACH (entry, places)
        best = PL_MAX(best, entry->rank);
    store_frames(stacks->symbols->arena, places, best, stack);
    bool is_imported = false, forks = false;
    stack->purpose = pl_intern(stacks->symbols->arena, purpose_of(places, best));
    stack->communicates = calls_other_ranks(places, best);
    find_packages(places, best, stack);
    PL_EACH (entry, places) {
        const pl_place *place = entry->place;
        stack->in_destructor |=
            !place->python && place->function &&
            (strchr(place->function, '~') || strstr(place->function, "::operator="));
        stack->importing |= entry->file->imports;
        is_imported |= stack->importing;
        forks |= entry->file->forks;
        stack->inherited |= forks && place->function && strcmp(place->function, "_bootstrap") == 0;
        if (place->python && !stack->callee_file)
            stack->callee_file = place->file;
        if (entry->rank == best) {
            stack->importing = stack->inherited = false;
            stack->callee_file = NULL;
            stack->key = pl_hash(stack->key, pl_place_key(place));
            /* Ignore native offsets: an unrolled loop has one line's call at several addresses. */
            stack->inner = place->python ? place->offset : 0;
            /* Skip files of the started package seen only in imports: those run all of its
             * files. */
            if (place->file && !(best == STARTED_PACKAGE && is_imported))
                pl_symbols_keep_source(stacks->symbols, place->file,
                                       place->python ? stacks->started_at : entry->built_at);
        } else if (place->python || !stack->python) {
            /* Under Python, skip native frames: they change as the interpreter specialises a
             * call. */
            stack->inner = pl_hash(pl_hash(stack->inner, pl_place_key(place)), place->offset);
        }
    }
}

/* Lists the locations of a new stack, and sets `outer` to the earlier stack with most callers in
 * common. */
static void follow_callers(pl_stacks *stacks, uint32_t index, pl_stack *stack, chain *calls) {
    for (; index != PL_NONE && calls->count < DEEPEST;
         index = stacks->contexts.items[index].caller) {
        context *frame = &stacks->contexts.items[index];
        pl_push(calls, frame->at);
        stack->outer = stack->outer ? stack->outer : frame->stack;
        frame->stack = frame->stack ? frame->stack : stack;
    }
    stack->cut = calls->count == DEEPEST;
}

static const pl_stack *stack_ending_at(pl_stacks *stacks, uint32_t index) {
    context *innermost = &stacks->contexts.items[index];
    if (innermost->ends_stack)
        return innermost->stack;
    pl_stack *stack = pl_arena_new(stacks->symbols->arena, pl_stack, 1);
    chain calls = {0};
    follow_callers(stacks, index, stack, &calls);
    ranked_places places = {0};
    (void)pl_reserve(&places, calls.count);
    for (size_t i = calls.count; i-- > 0;) {
        const location *at = calls.items[i];
        stack->cut |= at->kind == PL_FRAME_CUT;
        stack->python |= at->kind == PL_FRAME_PYTHON;
        if (at->kind == PL_FRAME_PYTHON)
            pl_push(&places, (ranked_place){.place = &at->place, .file = at->file});
        else if (at->kind == PL_FRAME_NATIVE)
            add_native(stacks, &calls, i, &places);
    }
    if (!stack->python)
        stack->library.module = library_of(&calls);
    rank_python(stacks, &places);
    rank_toolkits(&places);
    if (stacks->user_code_filter->includes.count || stacks->user_code_filter->excludes.count)
        apply_user_code_filter(stacks->user_code_filter, &places);
    keep_users_frames(stacks, &places, stack);
    pl_array_free(&places);
    pl_array_free(&calls);
    innermost->stack = stack;
    innermost->ends_stack = true;
    return stack;
}

const pl_stack *pl_stacks_get(pl_stacks *stacks, uint64_t id) {
    static const pl_stack empty;
    uint32_t index = pl_look_up(&stacks->context_of_id, id);
    return index == PL_NONE ? &empty : stack_ending_at(stacks, index);
}

void pl_stacks_get_all(pl_stacks *stacks) {
    for (uint32_t index = 0; index < stacks->contexts.count; index++)
        stack_ending_at(stacks, index);
}

void pl_stacks_free(pl_stacks *stacks) {
    pl_map_free(&stacks->modules);
    pl_map_free(&stacks->locations);
    pl_map_free(&stacks->python_files);
    pl_array_free(&stacks->contexts);
    pl_ids_free(&stacks->context_of_id);
    stacks->context_of_id = (pl_ids){0};
}
