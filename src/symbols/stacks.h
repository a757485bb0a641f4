/* Turns a trace's frames into stacks of the user's own lines. */
#ifndef PL_SYMBOLS_STACKS_H
#define PL_SYMBOLS_STACKS_H

#include "base/assert.h"
#include "symbols/origin.h"
#include "symbols/symbols.h"
#include "trace/ids.h"
#include "trace/texts.h"

/* A stack stores only the frames in which it differs from an earlier stack. After main > load >
 * read, the stack main > load > parse has the first as `outer`, 2 as `shared`, and parse as
 * `own`. */
typedef struct pl_stack {
    const struct pl_stack *outer;
    const pl_place *const *own;
    size_t shared;
    size_t count;     /* Of the user's frames. There may be none. */
    pl_place library; /* Only `module` is set: the library that a native thread runs, if any. */
    uint64_t key;     /* Equal for stacks that have the same user's lines. */
    uint64_t inner;   /* Tells apart the different calls that the innermost user line makes. */
    const char
        *purpose; /* What to call the tensors that a library makes for itself here, or NULL. */
    const char *callee_file; /* The Python file that the user's line calls into, or NULL. */
    /* Hashes of the first installed packages that the user's line calls into (or that a thread with
     * no user line runs), padded with zeros. Packages in PL_PATHS_COMMON_PACKAGE are left out. */
    uint32_t packages[3];
    bool python;        /* It has a Python frame, the user's or not. */
    bool in_destructor; /* A C++ destructor is running, or a wrapper is being reassigned. */
    bool importing;     /* An import runs below the user's innermost line, if any. */
    bool communicates;  /* It is within a call to MPI or torch.distributed. */
    bool inherited;     /* A forked worker's stack, whose user lines are its parent's. */
    bool cut;           /* Its outer frames are missing. */
} pl_stack;

/* One of the user's frames, counted from the outermost. */
static inline const pl_place *pl_frame_at(const pl_stack *stack, size_t index) {
    PL_ASSERT(index < stack->count);
    while (index < stack->shared)
        stack = stack->outer;
    return stack->own[index - stack->shared];
}

/* The user's line, or NULL. */
static inline const pl_place *pl_user_line(const pl_stack *stack) {
    return stack->count ? pl_frame_at(stack, stack->count - 1) : NULL;
}

/* One trace's frames. Set the first five members, and leave the rest zero. */
typedef struct {
    pl_symbols *symbols;
    const pl_texts *texts;
    const pl_user_code_filter *user_code_filter;
    const char *folder;  /* What a relative Python path is relative to. */
    uint64_t started_at; /* Nanoseconds since 1970. */
    const char *package; /* The folder of the installed Python package that was started, if any. */
    pl_map modules, locations, python_files;
    PL_ARRAY(struct pl_context) contexts;
    pl_ids context_of_id;
} pl_stacks;

void pl_stacks_define_module(pl_stacks *stacks, const pl_record *record);
void pl_stacks_define_frame(pl_stacks *stacks, const pl_record *record);

/* The absolute path of a Python file, as the interpreter named it. NULL stays NULL. */
const char *pl_python_path(const pl_stacks *stacks, const char *file);

/* The stack lives in the run's arena. An unknown id gives one without frames. */
const pl_stack *pl_stacks_get(pl_stacks *stacks, uint64_t id);

/* Looks up the symbols and source of every frame so far, whether any record needs them or not. */
void pl_stacks_get_all(pl_stacks *stacks);

void pl_stacks_free(pl_stacks *stacks);

#endif
