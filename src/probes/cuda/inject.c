/* Subscribes to CUPTI when the driver starts. */
#include "base/clock.h"
#include "probes/cuda/activity.h"
#include "probes/cuda/deep.h"
#include "probes/cuda/handover.h"
#include "probes/cuda/hooks.h"
#include "probes/cuda/search.h"
#include "probes/cuda/unseen.h"

#include <dlfcn.h>
#include <stdio.h>

pl_cu_functions pl_cu;

bool pl_cu_switch_is_on(const char *word) {
    const char *words = getenv("PEAKLINE_CUDA");
    return words && strstr(words, word);
}

/* Returns the driver's version, or 0. */
static int find_driver(void) {
    int version = 0;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(&cuDriverGetVersion) get_version = NULL;
    if (driver)
        *(void **)&get_version = dlsym(driver, "cuDriverGetVersion");
    if (get_version)
        get_version(&version);
#define FIND_QUERY(name) *(void **)&pl_cu.name = dlsym(driver, #name);
    if (driver) {
        FIND_QUERY(cuCtxGetDevice)
    }
    if (driver && !pl_cu_switch_is_on("no-queries")) {
        PL_CU_QUERIES(FIND_QUERY)
    }
    return version;
}

static bool find_functions(void *library) {
    bool found = true;
#define FIND(name) found = found && (*(void **)&pl_cu.name = dlsym(library, #name));
    PL_CUPTI_FUNCTIONS(FIND)
    return found;
}

static CUptiResult subscribe(pl_cu_state *state, void *library) {
    CUpti_SubscriberHandle subscriber;
    if (pl_cu_program_has_cupti())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    CUptiResult result = pl_cu.cuptiSubscribe(&subscriber, pl_cu_callback, NULL);
    if (result != CUPTI_SUCCESS)
        return result;
    state->flushed_at = pl_now();
    result = pl_cu_enable_callbacks(subscriber);
    if (result != CUPTI_SUCCESS)
        pl_cu.cuptiUnsubscribe(subscriber);
    else
        pl_cu_prepare_handover(library, subscriber);
    return result;
}

#define NOT_RECORDED "The program uses CUDA, which is not recorded because "

/* Leaves the note empty if all is well. */
static void start(pl_cu_state *state, char *note, size_t size) {
    char path[PATH_MAX];
    Dl_info own = {0};
    dladdr(&pl_cu, &own);
    int version = find_driver();
    if (pl_cu_is_deep()) {
        pl_cu.cuptiGetDeviceId = pl_cu_sanitized_device;
        state->flushed_at = pl_now();
        state->is_on = true;
        pl_cu_list_hooks();
        return;
    }
    if (pl_is_deep())
        snprintf(note, size, "CUDA's kernels were not observed, because %s",
                 pl_cu_sanitizer_failure() ? pl_cu_sanitizer_failure()
                                           : "deep mode could not be set up for it");
    void *library = pl_open_cupti(version, own.dli_fname, path);
    if (!library || !find_functions(library)) {
        snprintf(note, size, NOT_RECORDED "no libcupti for its driver was found: %s",
                 pl_cupti_remedy(version));
        return;
    }
    char why[PL_CUPTI_REFUSAL_SIZE];
    CUptiResult result = subscribe(state, library);
    if (result != CUPTI_SUCCESS) {
        snprintf(note, size, NOT_RECORDED "%.256s refused with %s", path,
                 pl_explain_cupti_refusal(library, (int)result, version, why));
        return;
    }
    state->is_on = true;
    result = pl_cu_start_activity();
    atexit(pl_cu_at_exit);
    if (result != CUPTI_SUCCESS)
        snprintf(note, size, "CUPTI refused to time the device, with %s",
                 pl_explain_cupti_refusal(library, (int)result, version, why));
}

/* The thread is kept busy meanwhile, so that CUPTI's own memory is not taken for the program's. */
int InitializeInjection(void) {
    pl_thread *thread = pl_cu_first_injection() ? pl_enter() : NULL;
    if (!thread)
        return 1;
    pl_cu_state *state = pl_cu_own_state();
    char note[768] = "";
    if (pl_cu_require(state))
        start(state, note, sizeof note);
    dlerror();
    if (*note)
        pl_record_unseen(thread, state->is_on ? PL_UNSEEN_NOTHING : PL_UNSEEN_ANY, note);
    pl_leave(thread);
    pl_cu_heed_fatal_error(NULL);
    return 1;
}
