/* Receives CUPTI's callbacks, and hands each to its hook. */
#include "capture/control_block.h"
#include "probes/cuda/activity.h"
#include "probes/cuda/deep.h"
#include "probes/cuda/hooks.h"
#include "probes/cuda/queue.h"

#include <errno.h>
#include <stdio.h>

enum {
    MOST_IDS = 2048
};

static const pl_cu_hook *hooks[MOST_IDS];
static atomic_bool are_listed;
static _Atomic CUptiResult fatal_error;
static PL_THREAD_LOCAL bool is_within_call;

static void after_newer_call(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    char note[256];
    snprintf(note, sizeof note,
             "The program calls %.64s, which this Peakline does not know, so CUDA's figures may "
             "miss something and no advice is given: upgrade Peakline",
             call->data->functionName);
    pl_cu_lose_sight(call, note);
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool may_touch_memory(const char *name) {
    static const char *const starts[] = {"cuMemcpy",      "cuMemset",      "cuMemAlloc",
                                         "cuMemFree",     "cuMemCreate",   "cuLaunch",
                                         "cuGraphLaunch", "cuStreamBegin", "cuGraphAdd"};
    bool may = starts_with(name, "cuGraph") && strstr(name, "SetParams");
    for (size_t i = 0; i < PL_COUNT(starts); i++)
        may |= starts_with(name, starts[i]);
    return may && !strstr(name, "Host");
}

/* Of the calls that came after CUDA 13.0, only the names may be known. */
void pl_cu_meet_call(CUpti_CallbackId id, const char *name) {
    static const pl_cu_hook newer = {.flags = PL_CU_QUIET, .after = after_newer_call};
    if (id >= CUPTI_DRIVER_TRACE_CBID_cuDeviceGetHostAtomicCapabilities && id < MOST_IDS &&
        are_listed && !hooks[id] && name && may_touch_memory(name))
        hooks[id] = &newer;
}

void pl_cu_list_hooks(void) {
    static const pl_cu_hook *const lists[] = {
        pl_cu_allocation_hooks, pl_cu_virtual_hooks, pl_cu_array_hooks,  pl_cu_copy_hooks,
        pl_cu_fill_hooks,       pl_cu_launch_hooks,  pl_cu_stream_hooks, pl_cu_graph_hooks};
    for (size_t i = 0; i < PL_COUNT(lists); i++)
        for (const pl_cu_hook *hook = lists[i]; hook->id; hook++)
            hooks[hook->id] = hook;
    are_listed = true;
}

CUptiResult pl_cu_enable_callbacks(CUpti_SubscriberHandle subscriber) {
    pl_cu_list_hooks();
    for (CUpti_CallbackId id = 0; id < MOST_IDS; id++) {
        const char *name = NULL;
        if (id >= CUPTI_DRIVER_TRACE_CBID_cuDeviceGetHostAtomicCapabilities &&
            pl_cu.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS)
            pl_cu_meet_call(id, name);
        CUptiResult result =
            hooks[id] ? pl_cu.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id)
                      : CUPTI_SUCCESS;
        if (result != CUPTI_SUCCESS && result != CUPTI_ERROR_INVALID_PARAMETER)
            return result;
    }
    pl_cu.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    CUptiResult result = pl_cu.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                                   CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
    return result != CUPTI_SUCCESS
               ? result
               : pl_cu.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                           CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
}

static void before_call(pl_cu_call *call, const pl_cu_hook *hook) {
    bool waits = hook->flags & PL_CU_WAITS;
    if (hook->flags & PL_CU_COLLECTS)
        pl_cu_collect_finished();
    if (hook->before && pl_cu_begin(call, false)) {
        waits |= hook->before(call, call->data->functionParams);
        pl_cu_end(call);
    }
    if ((hook->flags & PL_CU_LAUNCHES) && pl_cu_own_watch() && pl_cu_begin(call, false)) {
        hook->after(call, call->data->functionParams);
        pl_cu_end(call);
    }
    *call->data->correlationData = waits ? pl_begin_device_wait() : 0;
}

static void after_call(pl_cu_call *call, const pl_cu_hook *hook) {
    const CUpti_CallbackData *data = call->data;
    bool was_timed = (hook->flags & PL_CU_WAITS) || hook->before;
    uint64_t began = was_timed ? *data->correlationData : 0;
    if (began)
        pl_end_device_wait();
    call->result = *(const CUresult *)data->functionReturnValue;
    /* The second is what a driver answers once the process has begun to exit. */
    if (!hook->after || call->result == CUDA_ERROR_NOT_READY ||
        call->result == CUDA_ERROR_DEINITIALIZED ||
        !pl_cu_begin(call, !(hook->flags & PL_CU_QUIET)))
        return;
    if (hook->flags & PL_CU_WORKS)
        pl_cu_charge_to_dispatch(call);
    call->context = pl_cu_context_of(call, data->context);
    call->waited = began && began < call->thread->time ? call->thread->time - began : 0;
    if (call->result == CUDA_SUCCESS || (hook->flags & PL_CU_ALWAYS))
        hook->after(call, data->functionParams);
    if (call->result != CUDA_SUCCESS && (hook->flags & PL_CU_WORKS))
        pl_cu_add_limit(call, PL_LIMIT_FAILED_COMMANDS);
    if (pl_cu_own_watch())
        pl_cu_record_watch(call, pl_cu_own_watch());
    uint64_t now = call->thread->time;
    pl_cu_end(call);
    if (call->storage.bytes)
        PL_TELL_PROBES(on_driver_storage, (call->storage));
    if (began && call->result == CUDA_SUCCESS)
        pl_cu_collect_now_and_then(call->state, now);
}

static void on_call(pl_cu_call *call, const pl_cu_hook *hook, const CUpti_CallbackData *data) {
    call->data = data;
    call->flags = hook->flags;
    if (data->callbackSite == CUPTI_API_ENTER) {
        is_within_call = true;
        if (pl_cu_own_watch())
            pl_cu_clear_watch(pl_cu_own_watch());
        before_call(call, hook);
    } else {
        after_call(call, hook);
        is_within_call = false;
    }
}

/* A signal handler may exit from within a call, whose locks a flush would wait for. cuptiFinalize
 * is left out: it can crash a process that still has graphs or threads. */
void pl_cu_at_exit(void) {
    pl_cu_state *state = pl_cu_own_state();
    if (!state)
        return;
    if (state->is_on && !is_within_call)
        pl_cu_collect_all();
    state->is_exiting = true;
}

static void on_resource(pl_cu_call *call, CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (!pl_cu_begin(call, false))
        return;
    pl_cu_forget_layouts(call->state);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        pl_cu_forget_context(call, data->context);
    pl_cu_end(call);
}

void pl_cu_break_off(const char *why) {
    pl_cu_call call = {0};
    if (!pl_cu_begin(&call, false))
        return;
    char note[512];
    snprintf(note, sizeof note,
             "%s. CUDA was not recorded from then on, so its peak may be higher and it gets no "
             "advice",
             why);
    if (atomic_exchange(&call.state->is_on, false)) {
        pl_record_note(call.thread, note);
        pl_cu_add_limit(&call, PL_LIMIT_HIDDEN_USES);
        pl_cu_add_limit(&call, PL_LIMIT_BROKEN_OFF);
    }
    pl_cu_end(&call);
}

void pl_cu_heed_fatal_error(const char *message) {
    const pl_cu_state *state = fatal_error ? pl_cu_own_state() : NULL;
    if (!state || !state->is_on)
        return;
    char why[256];
    snprintf(why, sizeof why, "CUPTI stopped with error %d (%.160s)", fatal_error,
             message ? message : "no reason known");
    pl_cu_break_off(why);
}

/* A state that has never been on is that of a forked child. */
static void when_off(pl_cu_call *call, const pl_cu_state *state) {
    pl_end_device_wait();
    if (state->flushed_at || !pl_cu_begin(call, false))
        return;
    pl_cu_note_once(
        call, PL_CU_NOTE_FORK,
        "A forked child called CUDA after its parent had started it, which CUDA does "
        "not support, and that is not recorded: start such children with exec or spawn");
    pl_cu_end(call);
}

void CUPTIAPI pl_cu_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data) {
    (void)unused;
    int saved_errno = errno;
    pl_cu_call call = {.anchor = PL_ANCHOR};
    const pl_cu_state *state = pl_cu_own_state();
    const char *complaint = NULL;
    if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
        const CUpti_StateData *failure = data;
        fatal_error =
            failure->notification.result ? failure->notification.result : CUPTI_ERROR_UNKNOWN;
        complaint = failure->notification.message;
    } else if (state && !state->is_on && are_listed) {
        when_off(&call, state);
    } else if (state && state->is_on && domain == CUPTI_CB_DOMAIN_DRIVER_API && id < MOST_IDS &&
               hooks[id]) {
        on_call(&call, hooks[id], data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(&call, id, data);
    }
    pl_cu_heed_fatal_error(complaint);
    errno = saved_errno;
}
