/* Stands in for libcupti. It serves one subscriber, calls back only what was enabled, and holds
 * activity records until a flush, when a thread of its own delivers them newest first. Whatever the
 * real one forbids or cannot survive ends the program. */
#include "stand_in.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_IDS = 2048,
    MOST_PENDING = 1 << 16,
    /* A call from a later release than the headers'. */
    NEWER_COPY = 2000,
};

typedef struct {
    CUpti_ActivityKind kind;
    uint32_t correlation;
    uint64_t start, end;
} activity;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner;
static CUpti_CallbackFunc subscriber;
static void *subscribers_data;
static bool enabled[CUPTI_CB_DOMAIN_SIZE][MOST_IDS], kinds[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static activity pending[MOST_PENDING];
static size_t pending_count, dropped;
static bool is_destroyed, has_served_first_interface;
static CUpti_TimestampCallbackFunc clients_clock;
static size_t stale_kernels;
static _Thread_local bool must_not_flush;

static void require(bool holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "CUPTI: %s\n", complaint);
        abort();
    }
}

/* The library is loaded after the program's own destructors were registered, so it goes first. */
static void destroy(void) {
    is_destroyed = true;
}

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        pending_count = 0;
    bool before = must_not_flush;
    must_not_flush |= domain == CUPTI_CB_DOMAIN_RESOURCE;
    if (subscriber && enabled[domain][id])
        subscriber(subscribers_data, domain, id, data);
    must_not_flush = before;
}

static void fail_if_asked(const char *function) {
    const char *asked = getenv("STAND_IN_FATAL");
    if (asked && strcmp(asked, function) == 0) {
        call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,
                  &(CUpti_StateData){.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "no memory"}});
        subscriber = NULL;
    }
}

static void add_activity(CUpti_ActivityKind kind, uint32_t correlation, uint64_t start,
                         uint64_t end) {
    pthread_mutex_lock(&lock);
    stand_in_records += kinds[kind];
    if (stand_in_records > (size_t)stand_in_setting("STAND_IN_TIMED", LONG_MAX))
        start = end = 0;
    if (kinds[kind] && pending_count < MOST_PENDING)
        pending[pending_count++] = (activity){kind, correlation, start, end};
    else
        dropped += kinds[kind];
    pthread_mutex_unlock(&lock);
}

static size_t size_of(CUpti_ActivityKind kind) {
    bool is_old = stand_in_setting("STAND_IN_DRIVER", 13000) < 13000;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        return is_old ? sizeof(CUpti_ActivityKernel9) : sizeof(CUpti_ActivityKernel10);
    if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
        return sizeof(CUpti_ActivityOverhead3);
    if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        return is_old ? sizeof(CUpti_ActivityMemcpy5) : sizeof(CUpti_ActivityMemcpy6);
    return kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ? sizeof(CUpti_ActivityMemcpyPtoP4)
                                               : sizeof(CUpti_ActivityMemset4);
}

#define FIELDS                                                                                     \
    .kind = one.kind, .start = one.start, .end = one.end, .correlationId = one.correlation

static void write_record(uint8_t *into, activity one) {
    CUpti_ActivityKernel10 kernel = {FIELDS};
    CUpti_ActivityMemcpy6 copy = {FIELDS};
    CUpti_ActivityMemcpyPtoP4 peer_copy = {FIELDS};
    CUpti_ActivityMemset4 fill = {FIELDS};
    CUpti_ActivityOverhead3 full = {FIELDS,
                                    .overheadKind = CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL};
    if (one.kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
        full.overheadData = calloc(1, sizeof(CUpti_ActivityOverheadCommandBufferFullData));
    const void *records[CUPTI_ACTIVITY_KIND_COUNT] = {[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] =
                                                          &kernel,
                                                      [CUPTI_ACTIVITY_KIND_MEMCPY] = &copy,
                                                      [CUPTI_ACTIVITY_KIND_MEMCPY2] = &peer_copy,
                                                      [CUPTI_ACTIVITY_KIND_MEMSET] = &fill,
                                                      [CUPTI_ACTIVITY_KIND_OVERHEAD] = &full};
    memcpy(into, records[one.kind], size_of(one.kind));
}

static uint8_t *borrow(size_t *size) {
    static uint8_t *buffer;
    size_t most = 0;
    request(&buffer, size, &most);
    require(buffer && (uintptr_t)buffer % 8 == 0, "a buffer must be aligned to 8 bytes");
    return buffer;
}

/* A later release's record is cut to the length that is known here. */
static void deliver_record(const void *record, size_t used) {
    size_t known = size_of(((const CUpti_Activity *)record)->kind);
    used = used < known ? used : known;
    size_t size = 0;
    uint8_t *buffer = borrow(&size);
    require(used <= size, "the buffer is too small");
    complete(NULL, 0, memcpy(buffer, record, used), size, used);
}

static uint64_t read_clock(clockid_t which) {
    struct timespec time;
    clock_gettime(which, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
    *timestamp = clients_clock ? clients_clock() : read_clock(CLOCK_REALTIME);
    return CUPTI_SUCCESS;
}

/* The driver's times are monotonic. Each change from one client's clock to another leaves one more
 * kernel on the default clock, as PyTorch's issue 192021 shows of the real library. */
static bool is_stale(activity one) {
    bool is = stale_kernels && one.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    stale_kernels -= is;
    return is;
}

/* Only a forced flush delivers what has not finished, and that has no times. */
static void *deliver(void *forced) {
    uint64_t now = read_clock(CLOCK_MONOTONIC), usual = read_clock(CLOCK_REALTIME);
    uint64_t chosen = clients_clock ? clients_clock() : usual;
    must_not_flush = true;
    pthread_mutex_lock(&lock);
    while (pending_count && (forced || pending[pending_count - 1].end <= now)) {
        size_t size = 0, used = 0;
        uint8_t *buffer = borrow(&size);
        while (pending_count && used + size_of(pending[pending_count - 1].kind) <= size) {
            activity one = pending[--pending_count];
            uint64_t shift = (is_stale(one) ? usual : chosen) - now;
            bool is_timed = one.end && one.end <= now;
            one.start = is_timed ? one.start + shift : 0;
            one.end = is_timed ? one.end + shift : 0;
            write_record(buffer + used, one);
            used += size_of(one.kind);
        }
        complete(NULL, 0, buffer, size, used);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    require(!must_not_flush, "a resource or buffer callback must not flush");
    require(!is_destroyed, "its destructors have run");
    require(owner == getpid(), "a forked child has lost the thread that a flush waits for");
    pthread_t worker;
    pthread_create(&worker, NULL, deliver,
                   flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? &worker : NULL);
    pthread_join(worker, NULL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record) {
    if (getenv("STAND_IN_WALKER")) {
        __typeof__(&cuptiActivityGetNextRecord) real;
        void *library = dlopen(getenv("STAND_IN_WALKER"), RTLD_LAZY);
        require(library, "there is no real library to walk the records");
        *(void **)&real = dlsym(library, "cuptiActivityGetNextRecord");
        return real(buffer, validBufferSizeBytes, record);
    }
    uint8_t *next = *record ? (uint8_t *)*record + size_of((*record)->kind) : buffer;
    if (next >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count) {
    (void)context, (void)streamId;
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                             void *userdata) {
    if (subscriber)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (getenv("STAND_IN_REFUSAL"))
        return (CUptiResult)stand_in_setting("STAND_IN_REFUSAL", 0);
    owner = getpid();
    atexit(destroy);
    subscriber = callback;
    subscribers_data = userdata;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    stand_in_attached = (stand_in_tool){call_back, add_activity, deliver_record};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *userdata) {
    has_served_first_interface = true;
    return subscribe(handle, callback, userdata);
}

/* CUPTI's manual says that the two interfaces cannot be used in one process. */
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                              void *userdata, CUpti_SubscriberParams *pParams) {
    (void)pParams;
    return has_served_first_interface ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                      : subscribe(handle, callback, userdata);
}

CUptiResult cuptiFinalize(void) {
    require(!subscriber, "it was finalised under a subscriber");
    has_served_first_interface = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    *str = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
                                                         : NULL;
    return *str ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    require(handle == (CUpti_SubscriberHandle)&subscriber, "that is no subscriber");
    subscriber = NULL;
    memset(enabled, 0, sizeof enabled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    require(handle == (CUpti_SubscriberHandle)&subscriber, "that is no subscriber");
    if (stand_in_setting("STAND_IN_DRIVER", 13000) < 13000 &&
        cbid > CUPTI_DRIVER_TRACE_CBID_cuCtxFromGreenCtx)
        return CUPTI_ERROR_INVALID_PARAMETER;
    enabled[domain][cbid] = enable;
    FILE *list = getenv("STAND_IN_ENABLED") ? fopen(getenv("STAND_IN_ENABLED"), "a") : NULL;
    if (list) {
        fprintf(list, "%d %u\n", domain, cbid);
        fclose(list);
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain) {
    (void)handle;
    memset(enabled[domain], enable != 0, sizeof enabled[domain]);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name) {
    *name = "cuMemcpyOfTheFuture";
    return domain == CUPTI_CB_DOMAIN_DRIVER_API && cbid == NEWER_COPY
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId) {
    require(!is_destroyed, "its destructors have run");
    fail_if_asked("cuptiGetDeviceId");
    *deviceId = (uint32_t)((const stand_in_context *)context)->ordinal;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
    require(funcTimestamp && !kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL],
            "a clock must come before any kind is enabled");
    stale_kernels += clients_clock != NULL;
    clients_clock = funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "that kind would run kernels one at a time");
    require(request, "there is nobody to ask for buffers");
    kinds[kind] = true;
    fail_if_asked("cuptiActivityEnable");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    kinds[kind] = false;
    return CUPTI_SUCCESS;
}
