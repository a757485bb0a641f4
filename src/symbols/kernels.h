/* Recognises the symbols that a GPU compiler and its runtime put into a program. */
#ifndef PL_SYMBOLS_KERNELS_H
#define PL_SYMBOLS_KERNELS_H

#include "base/arena.h"
#include "symbols/place.h"

/* Whether a frame is GPU toolkit code, although it lies in the user's binary: the statically linked
 * runtime, a toolkit header, or the generated host function of a kernel, whose line is that of the
 * kernel's definition. `inner` is the frame that this one calls, or NULL. */
bool pl_is_toolkit_frame(const pl_place *place, const pl_place *inner);

/* A kernel's name without its mangling, template arguments or parameters. */
const char *pl_kernel_name(pl_arena *arena, const char *symbol);

#endif
