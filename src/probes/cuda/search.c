#include "probes/cuda/search.h"

#include "base/array.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

enum {
    OLDEST_MAJOR = 12,
    NEWEST_MAJOR = 13,
    OLDEST_PYTHON = 10,
    NEWEST_PYTHON = 15,
};

typedef struct {
    int major;
    char *path;
} search;

static bool is_in(const search *state, const char *root, size_t length, const char *folder) {
    int size = snprintf(state->path, PATH_MAX, "%.*s%s/libcupti.so.%d", (int)length, root, folder,
                        state->major);
    return size < PATH_MAX && access(state->path, R_OK) == 0;
}

static bool is_in_packages(const search *state, const char *root, size_t length) {
    return is_in(state, root, length,
                 state->major == OLDEST_MAJOR ? "/nvidia/cuda_cupti/lib" : "/nvidia/cu13/lib");
}

/* A toolkit, or an environment of conda's or Python's. */
static bool is_in_prefix(const search *state, const char *root, size_t length) {
    static const char *const folders[] = {"/lib64", "/extras/CUPTI/lib64", "/lib"};
    for (int minor = NEWEST_PYTHON; minor >= OLDEST_PYTHON; minor--) {
        char packages[PATH_MAX];
        snprintf(packages, sizeof packages, "%.*s/lib/python3.%d/site-packages", (int)length, root,
                 minor);
        if (is_in_packages(state, packages, strlen(packages)))
            return true;
    }
    for (size_t i = 0; i < PL_COUNT(folders); i++)
        if (is_in(state, root, length, folders[i]))
            return true;
    return false;
}

static int look_beside(struct dl_phdr_info *module, size_t size, void *state) {
    (void)size;
    const char *name = module->dlpi_name, *packages = strstr(name, "-packages/");
    if (packages)
        return is_in_packages(state, name, (size_t)(packages - name) + strlen("-packages"));
    const char *runtime = strstr(name, "/libcudart.so");
    return runtime && (is_in(state, name, (size_t)(runtime - name), "") ||
                       is_in(state, name, (size_t)(runtime - name), "/../extras/CUPTI/lib64"));
}

typedef struct {
    const char *last_resort;
    char *path;
} choice;

static int note_cupti(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    const choice *state = argument;
    const char *name = strrchr(module->dlpi_name, '/');
    if (!name || strncmp(name, "/libcupti", strlen("/libcupti")) != 0)
        return 0;
    snprintf(state->path, PATH_MAX, "%s", module->dlpi_name);
    return !state->last_resort || strcmp(module->dlpi_name, state->last_resort) != 0;
}

static void *open_library(const char *path, int flags) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE | flags);
    if (!library)
        dlerror();
    return library;
}

void *pl_open_loaded_cupti(const char *last_resort, char path[static PATH_MAX]) {
    *path = '\0';
    dl_iterate_phdr(note_cupti, &(choice){last_resort, path});
    return *path ? open_library(path, RTLD_NOLOAD) : NULL;
}

static bool is_in_variable(const search *state, const char *name) {
    const char *root = getenv(name);
    return root && *root && is_in_prefix(state, root, strlen(root));
}

static bool is_beside_peakline(const search *state, const char *own_file) {
    const char *end = own_file ? strstr(own_file, "/lib/peakline/") : NULL;
    end = end || !own_file ? end : strstr(own_file, "/bin/peakline");
    return end && is_in_prefix(state, own_file, (size_t)(end - own_file));
}

/* What the program would load itself comes first, because a process has one library of a name. */
static void *open_major(search *state, const char *own_file) {
    char *path = state->path;
    bool is_near = dl_iterate_phdr(look_beside, state) || is_in_variable(state, "VIRTUAL_ENV") ||
                   is_in_variable(state, "CONDA_PREFIX");
    void *library = is_near ? open_library(path, 0) : NULL;
    if (!library) {
        snprintf(path, PATH_MAX, "libcupti.so.%d", state->major);
        library = open_library(path, 0);
    }
    if (library)
        return library;
    bool found = is_beside_peakline(state, own_file) || is_in_variable(state, "CUDA_HOME") ||
                 is_in_variable(state, "CUDA_PATH") ||
                 is_in_prefix(state, "/usr/local/cuda", strlen("/usr/local/cuda"));
    return found ? open_library(path, 0) : NULL;
}

void *pl_open_cupti(int driver_version, const char *own_file, char path[static PATH_MAX]) {
    const char *chosen = getenv(PL_CUPTI_VARIABLE);
    if (chosen && *chosen) {
        snprintf(path, PATH_MAX, "%s", chosen);
        return open_library(path, 0);
    }
    void *library = pl_open_loaded_cupti(NULL, path);
    /* A driver serves an older CUPTI, and not a newer one. */
    int newest = driver_version ? PL_MIN(driver_version / 1000, NEWEST_MAJOR) : NEWEST_MAJOR;
    for (int major = newest; !library && major >= OLDEST_MAJOR; major--)
        library = open_major(&(search){major, path}, own_file);
    return library;
}

const char *pl_cupti_remedy(int driver_version) {
    const char *chosen = getenv(PL_CUPTI_VARIABLE);
    if (chosen && *chosen)
        return "correct or unset " PL_CUPTI_VARIABLE;
    if (driver_version && driver_version / 1000 < OLDEST_MAJOR)
        return "install a driver for CUDA 12 or later";
    return driver_version / 1000 == OLDEST_MAJOR
               ? "pip install 'peakline[cuda12]', or name the file in " PL_CUPTI_VARIABLE
               : "pip install 'peakline[cuda13]', or name the file in " PL_CUPTI_VARIABLE;
}

/* The numbers are those of cupti_result.h. Returns NULL where another libcupti may help. */
static const char *remedy_for(int error) {
    switch (error) {
    case 8: /* OUT_OF_MEMORY */
        return "CUPTI needs some of the device's memory, so leave it more";
    case 26: /* HARDWARE_BUSY */
    case 39: /* MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED */
        return "another profiler or a debugger has CUPTI, which serves one at a time, so run "
               "without that one";
    case 35: /* INSUFFICIENT_PRIVILEGES */
        return "run as root or with CAP_SYS_ADMIN, or load the driver with "
               "NVreg_RestrictProfilingToAdminUsers=0";
    case 33: /* VIRTUALIZED_DEVICE_NOT_SUPPORTED */
    case 40: /* VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES */
        return "ask the host's administrator to enable profiling for this virtual GPU";
    case 41: /* CONFIDENTIAL_COMPUTING_NOT_SUPPORTED */
        return "confidential computing forbids profiling, so put the GPU in its devtools mode";
    case 42: /* CMP_DEVICE_NOT_SUPPORTED */
        return "a mining card cannot be profiled, so use another GPU";
    case 43: /* MIG_DEVICE_NOT_SUPPORTED */
        return "run on a whole GPU, without MIG";
    case 44: /* SLI_DEVICE_NOT_SUPPORTED */
        return "turn SLI off";
    case 45: /* WSL_DEVICE_NOT_SUPPORTED */
        return "update the driver in Windows, or run outside WSL";
    default:
        return NULL;
    }
}

const char *pl_explain_cupti_refusal(void *library, int error, int driver_version,
                                     char text[static PL_CUPTI_REFUSAL_SIZE]) {
    int (*get_name)(int error, const char **name);
    const char *name = NULL, *remedy = remedy_for(error);
    *(void **)&get_name = dlsym(library, "cuptiGetResultString");
    if (!get_name || get_name(error, &name) != 0 || !name)
        name = "unknown to it";
    snprintf(text, PL_CUPTI_REFUSAL_SIZE, "error %d (%.80s): %s%s", error, name,
             remedy ? remedy
                    : "see that nvidia-smi shows a GPU, and that libcupti suits the driver: ",
             remedy ? "" : pl_cupti_remedy(driver_version));
    return text;
}
