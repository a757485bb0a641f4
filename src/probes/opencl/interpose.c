/* The route for loaders without layers: the program's calls bind to these functions instead.
 *
 * The symbols are versioned and are not the default version. So they satisfy a program that was
 * linked against a loader, yet are invisible to dlsym and to a program's own variables of the same
 * names. With PL_CL_UNVERSIONED they are ordinary symbols, for a program that was linked against
 * a library without versions; the launcher preloads that build only for such a program. */
#include "capture/exports.h"
#include "capture/recorder.h"
#include "probes/opencl/hooks.h"

#include <errno.h>
#include <pthread.h>

static cl_icd_dispatch real;
static const cl_icd_dispatch *chosen;

#define FIND_QUERY(name) *(void **)&real.name = pl_find_later_function(#name);
#define FIND_HOOKED(version, result, name, ...) FIND_QUERY(name)
#define LIST_HOOK(version, result, name, ...) .name = pl_##name,

/* Every hooked call needs a platform, so a loader with layers has started them by now. The loader
 * is loaded before its drivers, so it is the first module to export these names. */
static void choose(void) {
    static const cl_icd_dispatch hooks = {PL_CL_HOOKS(LIST_HOOK)};
    int saved_errno = errno;
    PL_CL_HOOKS(FIND_HOOKED)
    PL_CL_QUERIES(FIND_QUERY)
    chosen = pl_memory_wanted() && pl_cl_take_route(PL_CL_INTERPOSED, &real) ? &hooks : &real;
    if (chosen == &hooks || !pl_memory_wanted())
        pl_keep_loaded(*(void **)&real.clCreateBuffer);
    errno = saved_errno;
}

static const cl_icd_dispatch *route(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}

/* Turns a list of up to 14 types into parameters, or into the arguments that pass them on. */
/* clang-format off */
#define EACH_1(F, type) F(type, a1)
#define EACH_2(F, type, ...) F(type, a2), EACH_1(F, __VA_ARGS__)
#define EACH_3(F, type, ...) F(type, a3), EACH_2(F, __VA_ARGS__)
#define EACH_4(F, type, ...) F(type, a4), EACH_3(F, __VA_ARGS__)
#define EACH_5(F, type, ...) F(type, a5), EACH_4(F, __VA_ARGS__)
#define EACH_6(F, type, ...) F(type, a6), EACH_5(F, __VA_ARGS__)
#define EACH_7(F, type, ...) F(type, a7), EACH_6(F, __VA_ARGS__)
#define EACH_8(F, type, ...) F(type, a8), EACH_7(F, __VA_ARGS__)
#define EACH_9(F, type, ...) F(type, a9), EACH_8(F, __VA_ARGS__)
#define EACH_10(F, type, ...) F(type, a10), EACH_9(F, __VA_ARGS__)
#define EACH_11(F, type, ...) F(type, a11), EACH_10(F, __VA_ARGS__)
#define EACH_12(F, type, ...) F(type, a12), EACH_11(F, __VA_ARGS__)
#define EACH_13(F, type, ...) F(type, a13), EACH_12(F, __VA_ARGS__)
#define EACH_14(F, type, ...) F(type, a14), EACH_13(F, __VA_ARGS__)
#define EACH_N(a, b, c, d, e, f, g, h, i, j, k, l, m, n, count, ...) EACH_##count
#define EACH(F, ...) EACH_N(__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(F, __VA_ARGS__)
#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name
/* clang-format on */

#define FORWARD(result, symbol, name, ...)                                                         \
    PL_EXPORT result symbol(__VA_ARGS__);                                                          \
    result symbol(EACH(PARAMETER, __VA_ARGS__)) {                                                  \
        return route()->name(EACH(ARGUMENT, __VA_ARGS__));                                         \
    }

#ifdef PL_CL_UNVERSIONED
#define INTERPOSE(version, result, name, ...) FORWARD(result, name, name, __VA_ARGS__)
#else
#define INTERPOSE(version, result, name, ...)                                                      \
    __asm__(".symver pl_versioned_" #name ", " #name "@OPENCL_" version);                          \
    FORWARD(result, pl_versioned_##name, name, __VA_ARGS__)
#endif

PL_CL_HOOKS(INTERPOSE)
