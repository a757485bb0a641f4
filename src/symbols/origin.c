#include "symbols/origin.h"

#include "base/text.h"
#include "frameworks/framework.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static bool contains_any(const char *path, const char *const *parts) {
    for (; *parts; parts++)
        if (strstr(path, *parts))
            return true;
    return false;
}

static bool matches(const char *path, const char *pattern) {
    return strstr(path, pattern) || fnmatch(pattern, path, 0) == 0;
}

bool pl_user_code_filter_admits(const pl_user_code_filter *user_code_filter, const char *path,
                                bool otherwise) {
    PL_EACH (pattern, &user_code_filter->excludes)
        if (matches(path, *pattern))
            return false;
    PL_EACH (pattern, &user_code_filter->includes)
        if (matches(path, *pattern))
            return true;
    return otherwise;
}

void pl_user_code_filter_free(pl_user_code_filter *user_code_filter) {
    pl_array_free(&user_code_filter->includes);
    pl_array_free(&user_code_filter->excludes);
}

size_t pl_python_package_length(const char *path) {
    const char *folder = strstr(path, "/site-packages/");
    folder = folder ? folder : strstr(path, "/dist-packages/");
    if (!folder)
        return 0;
    const char *package = folder + strlen("/site-packages/");
    const char *end = strchr(package, '/');
    return end ? (size_t)(end + 1 - path) : strlen(path);
}

/* An imported file may name `C:/Python312/Lib/runpy.py`, or conda's `D:/envs/ml/lib/runpy.py`. */
static bool is_in_windows_python(const char *path) {
    static const char *const patterns[] = {"*/Lib/*",        "*/[Pp]ython3*/lib/*",
                                           "*conda3/lib/*",  "*forge3/lib/*",
                                           "*/envs/*/lib/*", "*/Scripts/*.exe/*"};
    for (size_t i = 0; path[0] && path[1] == ':' && i < PL_COUNT(patterns); i++)
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    return false;
}

static bool is_in_python(const char *path) {
    static const char *const parts[] = {"/lib/python3", "/lib64/python3", NULL};
    return pl_python_package_length(path) || contains_any(path, parts) ||
           is_in_windows_python(path);
}

static bool is_in_conda(const char *path) {
    for (const char *lib = path; (lib = strstr(lib, "/lib/")); lib++) {
        char marker[PATH_MAX + 16];
        snprintf(marker, sizeof marker, "%.*s/conda-meta", (int)(lib - path), path);
        if (access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

bool pl_module_is_installed(const char *path) {
    static const char *const prefixes[] = {
        "/lib",       "/usr/lib",  "/usr/local/lib", "/bin/",       "/sbin/",      "/usr/bin/",
        "/usr/sbin/", "/opt/rocm", "/opt/intel/",    "/opt/amdgpu", "/nix/store/", "/gnu/store/"};
    for (size_t i = 0; i < PL_COUNT(prefixes); i++)
        if (pl_starts_with(path, prefixes[i]))
            return true;
    return path[0] != '/' || pl_framework_of_path(PL_PATHS_INSTALLED_BINARY, path) ||
           pl_starts_with(pl_base_name(path), "libpeakline") || is_in_python(path) ||
           is_in_conda(path);
}

bool pl_module_is_cpu_device(const char *path) {
    return pl_framework_of_path(PL_PATHS_KERNEL_RUNNER, path) ||
           pl_framework_of_path(PL_PATHS_KERNEL_BINARY, path);
}

bool pl_header_is_installed(const char *path) {
    static const char *const parts[] = {
        "/usr/include/",  "/usr/local/include/", "/usr/lib/",         "/site-packages/",
        "/rustc/",        "/rust/deps/",         "/.cargo/registry/", "/iojs/build/",
        "/usr/local/go/", "/go/pkg/mod/",        "/peakline.h",       NULL};
    return contains_any(path, parts) || pl_framework_of_path(PL_PATHS_INSTALLED_HEADER, path);
}

bool pl_python_file_is_installed(const char *path) {
    if (pl_starts_with(path, "<notebook>/"))
        return false;
    /* Such as `<frozen os>`, or a template engine's `memory:0x7f00`. */
    bool is_generated = path[0] == '<' || (path[0] != '/' && !pl_ends_with(path, ".py"));
    /* The script that an installer writes for a package's command. */
    const char *name = pl_base_name(path);
    bool is_command = name - path >= 5 && strncmp(name - 5, "/bin/", 5) == 0 && !strchr(name, '.');
    bool is_our_adapter = strstr(path, "/lib/peakline/");
    return is_generated || is_in_python(path) || is_command || is_our_adapter ||
           pl_framework_of_path(PL_PATHS_GENERATED, path);
}
