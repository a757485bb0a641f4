/* Turns a trace's frames into stacks of the user's own lines. */
#ifndef PL_MODEL_STACKS_H
#define PL_MODEL_STACKS_H

#include "model/origin.h"
#include "model/symbols.h"
#include "model/texts.h"

typedef struct {
    const pl_place *frames; /* The user's, the outermost first. There may be none. */
    size_t count;
    pl_place library; /* Only a module: the one that a native thread works for, if any. */
    uint64_t key;     /* Equal for stacks that have the same user's lines. */
    uint64_t inner;   /* Tells apart the calls that the innermost of those lines leads to. */
    const char
        *purpose; /* What to call the tensors that a library makes for itself here, or NULL. */
    bool python;  /* Python was running, whoever wrote it. */
    bool in_destructor; /* A C++ destructor is running, or a wrapper is being reassigned. */
    bool importing;     /* The user's line, if it has one, is within an import. */
    bool communicates;  /* It is within a call to MPI or torch.distributed. */
    bool cut;           /* Its outer frames are missing. */
} pl_stack;

/* The user's line, or NULL. */
static inline const pl_place *pl_user_line(const pl_stack *stack) {
    return stack->count ? &stack->frames[stack->count - 1] : NULL;
}

/* One trace's frames. All zeros, apart from the first five members, is an empty table. */
typedef struct {
    pl_symbols *symbols;
    const pl_texts *texts;
    const pl_border *border;
    const char *folder;  /* What a relative Python path is relative to. */
    uint64_t started_at; /* Nanoseconds since 1970. */
    const char *package; /* The folder of the installed Python package that was started, if any. */
    pl_map modules, frames, file_traits;
} pl_stacks;

void pl_stacks_define_module(pl_stacks *stacks, const pl_record *record);
void pl_stacks_define_frame(pl_stacks *stacks, const pl_record *record);

/* The stack lives in the run's arena. An unknown id gives one without frames. */
const pl_stack *pl_stacks_get(pl_stacks *stacks, uint64_t id);

/* Looks up the symbols and source of every frame so far, whether any record needs them or not. */
void pl_stacks_get_all(pl_stacks *stacks);

void pl_stacks_free(pl_stacks *stacks);

#endif
