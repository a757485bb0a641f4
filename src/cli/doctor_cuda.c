/* What `peakline doctor` finds out about CUDA. */
#include "cli/doctor.h"

#include "probes/cuda/search.h"

#include <dlfcn.h>

enum {
    /* From cuda.h, which a build may lack. */
    NO_DEVICE = 100,
    FIRST_WITH_ARGUMENTS = 12040,
};

#define FIND(library, function, name) (*(void **)&(function) = dlsym(library, name))

static void list_devices(pl_screen *screen, void *driver) {
    int (*start)(unsigned), (*get_count)(int *), (*get_name)(char *, int, int);
    int (*get_bytes)(size_t *, int);
    if (!FIND(driver, start, "cuInit") || !FIND(driver, get_count, "cuDeviceGetCount") ||
        !FIND(driver, get_name, "cuDeviceGetName") ||
        !FIND(driver, get_bytes, "cuDeviceTotalMem_v2"))
        return;
    int count = 0, error = start(0);
    error = error ? error : get_count(&count);
    if (error && error != NO_DEVICE)
        pl_say(
            screen, false, "CUDA device",
            PL_SAY(screen, "the driver fails with error %d: try `nvidia-smi`, and mend it", error));
    else if (!count)
        pl_say(screen, false, "CUDA device",
               getenv("CUDA_VISIBLE_DEVICES")
                   ? "CUDA_VISIBLE_DEVICES leaves none: change or unset it"
                   : "the driver sees none: try `nvidia-smi`");
    for (int i = 0; i < count; i++) {
        char name[256] = "";
        size_t bytes = 0;
        get_name(name, sizeof name - 1, i);
        get_bytes(&bytes, i);
        pl_say(screen, true, "CUDA device",
               PL_SAY(screen, "cuda:%d is %s, %s", i, name, pl_size(bytes).text));
    }
}

static void ignore(void *argument, int domain, uint32_t id, const void *data) {
    (void)argument, (void)domain, (void)id, (void)data;
}

static void try_cupti(pl_screen *screen, const char *library, int version) {
    char path[PATH_MAX];
    void *cupti = pl_open_cupti(version, library, path), *subscriber = NULL;
    int (*subscribe)(void **, __typeof__(&ignore), void *);
    if (!cupti || !FIND(cupti, subscribe, "cuptiSubscribe")) {
        pl_say(screen, false, "CUPTI",
               PL_SAY(screen, "there is no libcupti (PyTorch and JAX bring their own): %s",
                      pl_cupti_remedy(version)));
        return;
    }
    /* Without a driver it could only fail. */
    int error = version ? subscribe(&subscriber, ignore, NULL) : 0;
    char why[PL_CUPTI_REFUSAL_SIZE];
    pl_say(screen, !error, "CUPTI",
           error ? PL_SAY(screen, "%s refuses with %s", path,
                          pl_explain_cupti_refusal(cupti, error, version, why))
                 : path);
}

void pl_try_cuda(pl_screen *screen, const char *library) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_version)(int *), version = 0;
    if (driver && FIND(driver, get_version, "cuDriverGetVersion"))
        get_version(&version);
    if (!version)
        pl_say(screen, false, "CUDA driver",
               "there is no libcuda.so.1: install NVIDIA's driver, or give the container its GPUs");
    else
        pl_say(
            screen, version >= FIRST_WITH_ARGUMENTS, "CUDA driver",
            PL_SAY(
                screen, "for CUDA %d.%d%s", version / 1000, version % 1000 / 10,
                version >= FIRST_WITH_ARGUMENTS
                    ? ""
                    : ", which does not show kernels' arguments: install one for 12.4 or later"));
    if (getenv("CUDA_INJECTION64_PATH"))
        pl_say(screen, false, "CUDA injection", "another tool has CUDA_INJECTION64_PATH: unset it");
    try_cupti(screen, library, version);
    if (version)
        list_devices(screen, driver);
}
