/* Stands in for NVML, against NVIDIA's own header. There are two devices, and only the second is
 * busy. The file that NVML_STATE names holds a pid and its bytes, and NVML_FAULT picks a fault.
 * The file that NVML_AWAITED names is removed at each reading. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STRANGERS = 40,
    FIRST_STRANGER = 5000000,
};

#define MIB (1ULL << 20)

static char devices[2];

static bool has_fault(const char *name) {
    const char *fault = getenv("NVML_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static bool is_busy(nvmlDevice_t device) {
    return (char *)device == &devices[1];
}

static nvmlProcessInfo_t user(void) {
    char line[64] = "", *rest;
    const char *path = getenv("NVML_STATE");
    FILE *file = path ? fopen(path, "r") : NULL;
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    nvmlProcessInfo_t found = {.pid = (unsigned)strtoul(line, &rest, 10)};
    found.usedGpuMemory = strtoull(rest, NULL, 10);
    found.pid += found.pid && has_fault("foreign") ? 2 * FIRST_STRANGER : 0;
    return found;
}

nvmlReturn_t nvmlInit_v2(void) {
    if (has_fault("crash"))
        raise(SIGKILL);
    while (has_fault("hang"))
        pause();
    return has_fault("driver") ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)&devices[index % 2];
    return index < 2 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

/* The last digit of a UUID picks the device. */
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    if (strlen(uuid) != 40 || strncmp(uuid, "GPU-", 4) != 0 || has_fault("unknown"))
        return NVML_ERROR_NOT_FOUND;
    return nvmlDeviceGetHandleByIndex_v2((unsigned)uuid[39] % 2, device);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    snprintf(name, length, "%s stand-in", is_busy(device) ? "Busy" : "Idle");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2 || has_fault("old"))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = 16384 * MIB;
    memory->reserved = 100 * MIB;
    memory->used = is_busy(device) ? STRANGERS * MIB + user().usedGpuMemory : 0;
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    (void)device;
    *memory = (nvmlMemory_t){.total = 4096 * MIB, .free = 3072 * MIB, .used = 1024 * MIB};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
    *utilization = (nvmlUtilization_t){.gpu = is_busy(device) ? 80 : 0, .memory = 7};
    return has_fault("old") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) {
    *power = is_busy(device) ? 250500 : 20000;
    return has_fault("old") ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit) {
    (void)device;
    *limit = 300000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature) {
    if (temperature->version != nvmlTemperature_v1 ||
        temperature->sensorType != NVML_TEMPERATURE_GPU)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    temperature->temperature = is_busy(device) ? 71 : 30;
    return NVML_SUCCESS;
}

static nvmlReturn_t list_processes(nvmlDevice_t device, unsigned *infoCount, void *infos,
                                   size_t entry_size) {
    const char *awaited = getenv("NVML_AWAITED");
    unsigned room = *infoCount;
    *infoCount = is_busy(device) ? STRANGERS + 1 : 0;
    if (room < *infoCount)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *infoCount; i++)
        *(nvmlProcessInfo_t *)((char *)infos + i * entry_size) =
            i == STRANGERS ? user()
                           : (nvmlProcessInfo_t){.pid = FIRST_STRANGER + i, .usedGpuMemory = MIB};
    if (awaited)
        unlink(awaited);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_v2_t *infos) {
    return list_processes(device, infoCount, infos, sizeof *infos);
}

/* In the header of CUDA 12.2.0, an entry ends with usedGpuCcProtectedMemory. */
#ifdef EARLY_535
#define ENTRY_SIZE (sizeof(nvmlProcessInfo_t) + sizeof(unsigned long long))
#else
#define ENTRY_SIZE sizeof(nvmlProcessInfo_t)

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_t *plist) {
    (void)device, (void)plist;
    return NVML_ERROR_NOT_SUPPORTED;
}
#endif

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    return list_processes(device, infoCount, infos, ENTRY_SIZE);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *utilization,
                                             unsigned *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp) {
    static unsigned calls;
    if (has_fault("old"))
        return NVML_ERROR_NOT_SUPPORTED;
    if (!is_busy(device) || calls++ % 2)
        return NVML_ERROR_NOT_FOUND;
    *processSamplesCount = 2;
    utilization[0] =
        (nvmlProcessUtilizationSample_t){FIRST_STRANGER, lastSeenTimeStamp + 1, .smUtil = 20};
    utilization[1] =
        (nvmlProcessUtilizationSample_t){user().pid, lastSeenTimeStamp + 1, .smUtil = 60};
    return NVML_SUCCESS;
}
