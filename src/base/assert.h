/* Invariants. Developer builds, which the tests and fuzzers use, stop at a broken one. In a user's
 * build the condition is compiled and never evaluated, so it cannot end anybody's program. */
#ifndef PL_BASE_ASSERT_H
#define PL_BASE_ASSERT_H

#ifdef PL_CHECKS_INVARIANTS
#undef NDEBUG
#include <assert.h>
#define PL_ASSERT(condition) assert(condition)
#else
#define PL_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#endif
