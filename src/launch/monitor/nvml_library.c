#include "launch/monitor/nvml_library.h"

#include "base/text.h"
#include "launch/monitor/gauges.h"

#include <dlfcn.h>

enum {
    SUCCESS = 0,
    NOT_FOUND = 6,
    TOO_SMALL = 7,
    MISSING = 13,
    MOST_ATTEMPTS = 4,
    LONGEST_NAME = 96,
};

/* NVML's structures start with their size and version, packed like this. */
#define VERSION(structure, number) ((uint32_t)sizeof(structure) | (uint32_t)(number) << 24)

static void *library;

/* Calls the NVML function `name`, whose parameters are `types`. Gives MISSING if there is none. */
#define CALL(name, types, ...)                                                                     \
    __extension__({                                                                                \
        int(*function) types; /* NOLINT(bugprone-macro-parentheses) */                             \
        *(void **)&function = dlsym(library, "nvml" name);                                         \
        function ? function(__VA_ARGS__) : MISSING;                                                \
    })

const char *pl_nvml_open(pl_arena *arena) {
    library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return "libnvidia-ml.so.1 cannot be loaded: it comes with NVIDIA's driver, and a container "
               "needs the `utility` capability for it";
    int status = CALL("Init_v2", (void), );
    return status == SUCCESS
               ? NULL
               : pl_intern_format(
                     arena, "NVML does not start (error %d): see whether nvidia-smi works", status);
}

void *pl_nvml_find(const char *uuid) {
    void *device = NULL;
    return CALL("DeviceGetHandleByUUID", (const char *, void **), uuid, &device) == SUCCESS ? device
                                                                                            : NULL;
}

const char *pl_nvml_name(pl_arena *arena, void *device) {
    char name[LONGEST_NAME + 1] = "";
    bool known =
        CALL("DeviceGetName", (void *, char *, unsigned), device, name, LONGEST_NAME) == SUCCESS;
    return pl_intern(arena, known ? name : "GPU");
}

/* Prefer version 2: version 1 counts the driver's reserved memory as used, and nvidia-smi does
 * not. */
static void read_memory(void *device, uint64_t *values) {
    struct {
        uint32_t version;
        uint64_t total, reserved, free, used;
    } memory = {.version = VERSION(memory, 2)};
    struct {
        uint64_t total, free, used;
    } first = {0};
    if (CALL("DeviceGetMemoryInfo_v2", (void *, void *), device, &memory) == SUCCESS) {
        values[PL_GAUGE_BYTES] = memory.used;
        values[PL_GAUGE_TOTAL_BYTES] = memory.total;
    } else if (CALL("DeviceGetMemoryInfo", (void *, void *), device, &first) == SUCCESS) {
        values[PL_GAUGE_BYTES] = first.used;
        values[PL_GAUGE_TOTAL_BYTES] = first.total;
    }
}

void pl_nvml_read(void *device, uint64_t *values) {
    for (size_t i = 0; i < PL_GAUGES; i++)
        values[i] = PL_UNREAD;
    read_memory(device, values);
    uint32_t rates[2] = {0}, number = 0;
    if (CALL("DeviceGetUtilizationRates", (void *, void *), device, rates) == SUCCESS)
        values[PL_GAUGE_BUSY] = (uint64_t)rates[0] * PL_BUSY_PER_PERCENT;
    if (CALL("DeviceGetPowerUsage", (void *, uint32_t *), device, &number) == SUCCESS)
        values[PL_GAUGE_MILLIWATTS] = number;
    struct {
        uint32_t version, sensor;
        int32_t celsius;
    } heat = {.version = VERSION(heat, 1)};
    if (CALL("DeviceGetTemperatureV", (void *, void *), device, &heat) == SUCCESS)
        values[PL_GAUGE_CELSIUS] = (uint64_t)PL_MAX(heat.celsius, 0);
    else if (CALL("DeviceGetTemperature", (void *, int, uint32_t *), device, 0, &number) == SUCCESS)
        values[PL_GAUGE_CELSIUS] = number;
}

/* Drivers 535.43 to 535.86 write longer entries for the third version than all others do. NVIDIA
 * undid that when it added the list of details, so without that list the second version is safer.
 */
static int get_processes(void *device, uint32_t *count, pl_nvml_process *into) {
    return dlsym(library, "nvmlDeviceGetRunningProcessDetailList")
               ? CALL("DeviceGetComputeRunningProcesses_v3", (void *, uint32_t *, void *), device,
                      count, into)
               : CALL("DeviceGetComputeRunningProcesses_v2", (void *, uint32_t *, void *), device,
                      count, into);
}

bool pl_nvml_list_processes(void *device, pl_nvml_processes *list) {
    int status = TOO_SMALL;
    uint32_t count = 0;
    list->count = 0;
    for (int attempt = 0;
         status == TOO_SMALL && attempt < MOST_ATTEMPTS && pl_reserve(list, count + 8); attempt++) {
        count = (uint32_t)list->capacity;
        status = get_processes(device, &count, list->items);
    }
    list->count = status == SUCCESS ? PL_MIN(count, list->capacity) : 0;
    return status == SUCCESS;
}

bool pl_nvml_list_activities(void *device, uint64_t since, pl_nvml_activities *list) {
    int status = TOO_SMALL;
    uint32_t count = 0;
    list->count = 0;
    for (int attempt = 0;
         status == TOO_SMALL && attempt < MOST_ATTEMPTS && pl_reserve(list, count + 128);
         attempt++) {
        count = (uint32_t)list->capacity;
        status = CALL("DeviceGetProcessUtilization", (void *, void *, uint32_t *, uint64_t), device,
                      list->items, &count, since);
    }
    list->count = status == SUCCESS ? PL_MIN(count, list->capacity) : 0;
    return status == SUCCESS || status == NOT_FOUND;
}

bool pl_nvml_check(pl_arena *arena, const char **finding) {
    *finding = pl_nvml_open(arena);
    if (*finding)
        return false;
    pl_text names = {0};
    void *device = NULL;
    for (unsigned i = 0;
         CALL("DeviceGetHandleByIndex_v2", (unsigned, void **), i, &device) == SUCCESS; i++)
        pl_text_add(&names, "%s%s", i ? ", " : "", pl_nvml_name(arena, device));
    bool any = names.count > 0;
    *finding =
        pl_intern(arena, any ? names.items : "it lists no device: see whether nvidia-smi does");
    pl_array_free(&names);
    return any;
}
