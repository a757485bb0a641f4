/* What the names that a kernel compiler and its runtime leave in a program mean. */
#ifndef PL_SYMBOLS_KERNELS_H
#define PL_SYMBOLS_KERNELS_H

#include "base/arena.h"
#include "symbols/place.h"

/* Whether a frame is a toolkit's although it lies in the user's own file: the runtime that is
 * linked statically, a toolkit's header, or the host's side of a kernel, which has the line of the
 * kernel's definition. `inner` is the next frame inwards, or NULL. */
bool pl_is_toolkit_frame(const pl_place *place, const pl_place *inner);

/* A kernel's name without its mangling, template arguments or parameters. */
const char *pl_kernel_name(pl_arena *arena, const char *symbol);

#endif
