/* A profiler begins with one of a few functions, and reaches them in one of two ways. One that is
 * linked with libcupti, as torch.profiler is, gets this library's exports of the same names. One
 * that asks dlsym, as JAX's and ctypes do, gets what libcupti's table of symbols says, so the probe
 * changes those entries to lead here. */
#include "probes/cuda/handover.h"

#include "capture/exports.h"
#include "capture/late/slots.h"
#include "capture/memory.h"
#include "probes/cuda/activity.h"
#include "probes/cuda/deep.h"
#include "probes/cuda/hooks.h"
#include "probes/cuda/search.h"

#include <dlfcn.h>
#include <errno.h>

#define EACH_FIRST_CALL(X)                                                                         \
    X(cuptiSubscribe,                                                                              \
      (CUpti_SubscriberHandle * handle, CUpti_CallbackFunc callback, void *userdata),              \
      (handle, callback, userdata))                                                                \
    X(cuptiSubscribe_v2,                                                                           \
      (CUpti_SubscriberHandle * handle, CUpti_CallbackFunc callback, void *userdata,               \
       CUpti_SubscriberParams *pParams),                                                           \
      (handle, callback, userdata, pParams))                                                       \
    X(cuptiActivityRegisterCallbacks,                                                              \
      (CUpti_BuffersCallbackRequestFunc funcBufferRequested,                                       \
       CUpti_BuffersCallbackCompleteFunc funcBufferCompleted),                                     \
      (funcBufferRequested, funcBufferCompleted))                                                  \
    X(cuptiActivityRegisterTimestampCallback, (CUpti_TimestampCallbackFunc funcTimestamp),         \
      (funcTimestamp))                                                                             \
    X(cuptiActivityEnable, (CUpti_ActivityKind kind), (kind))

static CUpti_SubscriberHandle own_subscriber;
static atomic_bool program_has_cupti;

bool pl_cu_program_has_cupti(void) {
    return program_has_cupti;
}

/* Returns whether the probe had CUPTI until now. CUPTI may call its own functions while the probe
 * starts, and pl_enter then refuses. */
static bool step_aside(void) {
    int saved_errno = errno;
    program_has_cupti = true;
    const pl_cu_state *state = pl_memory_wanted() ? pl_cu_own_state() : NULL;
    pl_thread *thread = state && state->is_on && !pl_cu_is_deep() ? pl_enter() : NULL;
    if (thread) {
        pl_leave(thread);
        pl_cu_break_off("The program started a profiler of its own, and Peakline gave CUPTI up");
        pl_cu_stop_activity();
        pl_cu.cuptiUnsubscribe(own_subscriber);
    }
    errno = saved_errno;
    return thread != NULL;
}

/* If there are two copies, the probe's own is not the one that the program was linked with. */
static void *find_linked(const char *name) {
    int saved_errno = errno;
    char path[PATH_MAX];
    Dl_info own = {0};
    dladdr(*(void **)&pl_cu.cuptiUnsubscribe, &own);
    void *library = pl_open_loaded_cupti(own.dli_fname, path);
    void *next = library ? dlsym(library, name) : pl_find_later_function(name);
    errno = saved_errno;
    return next;
}

/* CUPTI refuses its second interface in a process that has used the first, as the probe has, until
 * it is finalised. That is not without risk, so it is done only when the program would fail. */
static bool has_made_way(bool had_cupti, CUptiResult result) {
    return had_cupti && result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED &&
           pl_cu.cuptiFinalize() == CUPTI_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE(name, parameters, arguments)                                                        \
    static void *original_##name;                                                                  \
    static CUptiResult pass_on_##name(void *function, LIST parameters) {                           \
        __typeof__(&name) next;                                                                    \
        *(void **)&next = function;                                                                \
        bool had_cupti = step_aside();                                                             \
        CUptiResult result = next ? next arguments : CUPTI_ERROR_NOT_INITIALIZED;                  \
        return next && has_made_way(had_cupti, result) ? next arguments : result;                  \
    }                                                                                              \
    static CUptiResult CUPTIAPI looked_up_##name parameters {                                      \
        return pass_on_##name(original_##name, LIST arguments);                                    \
    }                                                                                              \
    PL_EXPORT CUptiResult CUPTIAPI name parameters {                                               \
        return pass_on_##name(find_linked(#name), LIST arguments);                                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define LIST(...) __VA_ARGS__
EACH_FIRST_CALL(DEFINE)

static int redirect_if_cupti(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!pl_module_contains(module, (uintptr_t)pl_cu.cuptiUnsubscribe))
        return 0;
#define REDIRECT(name, ...) pl_redirect_export(module, #name, (uintptr_t)looked_up_##name);
    EACH_FIRST_CALL(REDIRECT)
    return 1;
}

void pl_cu_prepare_handover(void *library, CUpti_SubscriberHandle subscriber) {
    own_subscriber = subscriber;
#define FIND(name, ...) original_##name = dlsym(library, #name);
    EACH_FIRST_CALL(FIND)
    dl_iterate_phdr(redirect_if_cupti, NULL);
}
