#include "analysis/edits/change.h"

#include "base/assert.h"

enum {
    /* A second call is clutter, and shrinking an object means changing its kernels. */
    RELUCTANT = -1,
    /* One line that stops a graph from being built is better than several that drop it. */
    EAGER = 1,
};

static const pl_action_traits traits[PL_ACTIONS] = {
    [PL_ADVISE] = {NULL, NULL, PL_NOT_PLANNED, 0},
    [PL_RELEASE] = {"release", "after", PL_PLANNED, 0},
    [PL_MAKE] = {"make", "before", PL_PLANNED, 0},
    [PL_REMOVE] = {"remove", NULL, PL_PLANNED, 0},
    [PL_WAIT] = {"wait", "after", PL_PLANNED, 0},
    [PL_REUSE] = {"reuse", NULL, PL_PLANNED_LAST, 0},
    [PL_OFFLOAD] = {"offload", "after", PL_BESIDE_THE_PLAN, 0},
    [PL_DROP_WRITE] = {"drop_write", NULL, PL_NOT_PLANNED, 0},
    [PL_TRIM_WRITE] = {"trim_write", NULL, PL_NOT_PLANNED, 0},
    [PL_SHRINK] = {"shrink", NULL, PL_PLANNED, RELUCTANT},
    [PL_DELETE] = {"delete", "after", PL_PLANNED, 0},
    [PL_NO_GRAPH] = {"no_graph", "around", PL_PLANNED, EAGER},
    [PL_DETACH] = {"detach", NULL, PL_PLANNED, 0},
    [PL_MOVE_CALL] = {"move_call", "before", PL_PLANNED, 0},
    [PL_REPEAT_CALL] = {"add_call", "after", PL_PLANNED, RELUCTANT},
    [PL_DROP_STORE] = {"drop_store", NULL, PL_PLANNED, 0},
    [PL_DONATE] = {"donate", NULL, PL_PLANNED, 0},
};

const pl_action_traits *pl_traits_of(pl_action action) {
    PL_ASSERT(action == PL_ADVISE || traits[action].name);
    return &traits[action];
}

const char *pl_argument_numbers(pl_arena *arena, uint32_t bits) {
    const char *text = "";
    for (unsigned number = 0; bits; number++, bits >>= 1)
        if (bits & 1)
            text = pl_intern_format(arena, "%s%s%u", text, *text ? ", " : "", number);
    return text;
}
