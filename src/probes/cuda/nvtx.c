/* Records NVTX ranges as steps. Each library that uses NVTX has a table of functions, which it
 * offers to the tool that NVTX_INJECTION64_PATH names. This needs neither a driver nor CUPTI. */
#include "capture/memory.h"
#include "capture/recorder.h"

#include <stdio.h>
#include <strings.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

enum {
    LONGEST_NAME = 256,
    STORE_BYTES = 64 * 1024,
    /* What pushing and popping return when no tool listens. */
    NOT_TRACKED = -2,
};

typedef char name_buffer[LONGEST_NAME];

/* Code points beyond ASCII become UTF-8. */
static const char *narrow(const wchar_t *wide, name_buffer buffer) {
    char *at = buffer;
    for (; wide && *wide && at + 5 < buffer + LONGEST_NAME; wide++) {
        uint32_t code = (uint32_t)*wide & 0x1fffff;
        unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *at++ = (char)(more ? 0xff80U >> more | code >> 6 * more : code);
        while (more--)
            *at++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    *at = '\0';
    return buffer;
}

typedef struct {
    pl_lock lock;
    pl_map copies;
    char *store; /* Zeros, of which `room` bytes are left. */
    size_t room;
} kept_texts;

static char *copy_into(kept_texts *kept, const char *text, size_t size) {
    if (kept->room <= size) {
        kept->store = pl_map_pages(STORE_BYTES, -1, 0);
        kept->room = kept->store ? STORE_BYTES : 0;
    }
    if (!kept->store)
        return NULL;
    kept->room -= size + 1;
    return memcpy(kept->store + kept->room, text, size);
}

/* The handle of a domain or of a string is a copy of its text, which a forked child keeps. */
static void *keep(const char *text) {
    static void *_Atomic slot;
    pl_thread *thread = text ? pl_enter() : NULL;
    kept_texts *kept = thread ? pl_process_state(&slot, sizeof *kept) : NULL;
    char *copy = NULL;
    if (kept) {
        size_t size = strnlen(text, LONGEST_NAME - 1);
        uint64_t key = pl_hash_bytes(0, text, size);
        pl_acquire(&kept->lock);
        copy = pl_map_get_pointer(&kept->copies, key);
        if (!copy && (copy = copy_into(kept, text, size)))
            pl_map_put_pointer(&kept->copies, key, copy);
        pl_release(&kept->lock);
    }
    if (thread)
        pl_leave(thread);
    return copy;
}

/* The handle of every domain whose ranges are a library's own, and so no steps of the program. */
static char libraries_domain;

static bool is_ignored(nvtxDomainHandle_t domain) {
    return (void *)domain == &libraries_domain;
}

static void *create_domain(const char *name) {
    static const char *const libraries[] = {"CCCL",   "cuBLAS",   "cuBLASLt", "cuDNN",    "cuFFT",
                                            "cuFile", "cuSOLVER", "cuSPARSE", "cuTENSOR", "libcudf",
                                            "librmm", "NCCL",     "NVSHMEM",  "TensorRT"};
    /* XLA takes a handle for this one as a request to describe every operation, which is slow. */
    if (!name || strcmp(name, "TSL") == 0)
        return NULL;
    for (size_t i = 0; i < PL_COUNT(libraries); i++)
        if (strcasecmp(name, libraries[i]) == 0)
            return &libraries_domain;
    return keep(name);
}

static void *create_wide_domain(const wchar_t *name) {
    return create_domain(narrow(name, (name_buffer){""}));
}

static const char *message_of(const nvtxEventAttributes_t *event, name_buffer buffer) {
    if (!event || event->size < offsetof(nvtxEventAttributes_t, message) + sizeof event->message)
        return NULL;
    if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return narrow(event->message.unicode, buffer);
    bool is_text = event->messageType == NVTX_MESSAGE_TYPE_ASCII ||
                   event->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
    return is_text ? event->message.ascii : NULL;
}

/* `key` is a range's id, or else stands for the thread's nest of ranges in a domain. */
static void begin(nvtxDomainHandle_t domain, const char *message, bool nests, uint64_t key) {
    pl_thread *thread = is_ignored(domain) ? NULL : pl_enter();
    if (!thread)
        return;
    name_buffer name;
    snprintf(name, sizeof name, "%s%s%s", domain ? (const char *)domain : "", domain ? ": " : "",
             message && *message ? message : "(unnamed)");
    pl_record_fields(thread, PL_RECORD(STEP, nests, key, pl_text_id(thread, name), pl_is_paused()));
    pl_leave(thread);
}

static void end(nvtxDomainHandle_t domain, bool nests, uint64_t key) {
    pl_thread *thread = is_ignored(domain) ? NULL : pl_enter();
    if (thread) {
        pl_record_fields(thread, PL_RECORD(STEP_END, nests, key));
        pl_leave(thread);
    }
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const char *message) {
    static _Atomic nvtxRangeId_t latest;
    nvtxRangeId_t id = ++latest;
    begin(domain, message, false, id);
    return id;
}

static int push(nvtxDomainHandle_t domain, const char *message) {
    begin(domain, message, true, (uintptr_t)domain);
    return NOT_TRACKED;
}

#define DEFINE_FORMS(result, verb)                                                                 \
    static result verb##_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {       \
        return verb(domain, message_of(event, (name_buffer){""}));                                 \
    }                                                                                              \
    static result verb##_event(const nvtxEventAttributes_t *event) {                               \
        return verb##_in(NULL, event);                                                             \
    }                                                                                              \
    static result verb##_text(const char *message) {                                               \
        return verb(NULL, message);                                                                \
    }                                                                                              \
    static result verb##_wide(const wchar_t *message) {                                            \
        return verb(NULL, narrow(message, (name_buffer){""}));                                     \
    }

DEFINE_FORMS(nvtxRangeId_t, start)
DEFINE_FORMS(int, push)

static void end_in(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
    end(domain, false, id);
}

static void end_range(nvtxRangeId_t id) {
    end(NULL, false, id);
}

static int pop_in(nvtxDomainHandle_t domain) {
    end(domain, true, (uintptr_t)domain);
    return NOT_TRACKED;
}

static int pop(void) {
    return pop_in(NULL);
}

static void *keep_in(nvtxDomainHandle_t domain, const char *text) {
    return is_ignored(domain) ? &libraries_domain : keep(text);
}

static void *keep_wide_in(nvtxDomainHandle_t domain, const wchar_t *text) {
    return keep_in(domain, narrow(text, (name_buffer){""}));
}

#define CORE(name, function)                                                                       \
    { NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##name, (NvtxFunctionPointer)(function) }
#define CORE2(name, function)                                                                      \
    { NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##name, (NvtxFunctionPointer)(function) }

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} functions[] = {
    CORE(RangeStartEx, start_event),       CORE(RangeStartA, start_text),
    CORE(RangeStartW, start_wide),         CORE(RangeEnd, end_range),
    CORE(RangePushEx, push_event),         CORE(RangePushA, push_text),
    CORE(RangePushW, push_wide),           CORE(RangePop, pop),
    CORE2(DomainRangeStartEx, start_in),   CORE2(DomainRangeEnd, end_in),
    CORE2(DomainRangePushEx, push_in),     CORE2(DomainRangePop, pop_in),
    CORE2(DomainRegisterStringA, keep_in), CORE2(DomainRegisterStringW, keep_wide_in),
    CORE2(DomainCreateA, create_domain),   CORE2(DomainCreateW, create_wide_domain),
};

PL_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || !pl_memory_wanted())
        return 0;
    for (size_t i = 0; i < PL_COUNT(functions); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(functions[i].module, &table, &size) &&
            functions[i].id < size && table[functions[i].id])
            *table[functions[i].id] = functions[i].function;
    }
    return 1;
}
