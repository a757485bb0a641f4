/* Advice is safe only if no Python file of the program contradicts it, even one that never ran. But
 * a run must not carry such a file's text. So it carries a skeleton, which has the same statements
 * on the same lines, without comments, strings, numbers, or the names that only such files use:
 *
 *     KEY = "made-up"  # For production.          private_1 = ""
 *     def report(scale):                          def private_2(private_3):
 *         print(model.weight.grad * 1500)             print(model.weight.grad * 9)
 */
#ifndef PL_SOURCE_PRIVACY_SKELETON_H
#define PL_SOURCE_PRIVACY_SKELETON_H

#include "source/privacy/saved.h"

/* Each source's `skeleton` must be the file's whole text, or NULL. Reduces them all. */
void pl_reduce_to_skeletons(const pl_sources *sources, pl_arena *arena);

#endif
