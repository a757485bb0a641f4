#include "launch/environment.h"

#include "base/path.h"
#include "trace/format.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* The dynamic linker splits LD_PRELOAD at spaces and colons, and expands names after `$`. */
#define UNSAFE_IN_PRELOAD " :$"

const char *pl_own_folder(pl_arena *arena) {
    char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path))
        return NULL;
    return pl_intern_bytes(arena, path, (size_t)(pl_base_name(path) - 1 - path));
}

/* Makes a symlink to the library from a path that is safe in LD_PRELOAD. The link is never removed,
 * because the program's children may outlive this run. */
static const char *link_plainly(pl_arena *arena, const char *library, pl_error *error) {
    const char *temporary = pl_temporary_folder();
    if (strpbrk(temporary, UNSAFE_IN_PRELOAD))
        temporary = "/tmp";
    const char *folder = pl_intern_format(arena, "%s/peakline-%u", temporary, geteuid());
    const char *link = pl_intern_format(arena, "%s/libpeakline-%" PRIx64 ".so", folder,
                                        pl_hash_bytes(0, library, strlen(library)));
    struct stat status;
    mkdir(folder, 0700);
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & 077) && (symlink(library, link) == 0 || errno == EEXIST))
        return link;
    pl_fail(error,
            "%s cannot be preloaded from a path with spaces, and %s is not a private folder to "
            "link it from: set TMPDIR to one",
            library, folder);
    return NULL;
}

const char *pl_find_capture_library(pl_arena *arena, bool unversioned_opencl, pl_error *error) {
    const char *own = pl_own_folder(arena);
    const char *expected =
        pl_intern_format(arena, "%s/../lib/peakline/libpeakline%s.so", own ? own : ".",
                         unversioned_opencl && PL_HAVE_OPENCL ? "-unversioned" : "");
    char path[PATH_MAX];
    if (!realpath(expected, path)) {
        pl_fail(error, "cannot find %s: %s; install Peakline again", expected, strerror(errno));
        return NULL;
    }
    return strpbrk(path, UNSAFE_IN_PRELOAD) ? link_plainly(arena, path, error)
                                            : pl_intern(arena, path);
}

static void add_to_list(pl_arena *arena, const char *name, const char *entry, bool first) {
    const char *old = getenv(name);
    if (old && *old)
        entry = pl_intern_format(arena, "%s:%s", first ? entry : old, first ? old : entry);
    setenv(name, entry, 1);
}

static void claim_if_free(const char *name, const char *library, unsigned options) {
    const char *old = getenv(name);
    if (!(options & PL_OPTION_CPU_ONLY) && (!old || !*old || strstr(old, "libpeakline")))
        setenv(name, library, 1);
}

/* Appends, because the last layer in the list is the one nearest to the program. */
void pl_add_opencl_layer(pl_arena *arena, const char *library) {
    add_to_list(arena, "OPENCL_LAYERS", library, false);
}

void pl_prepare_environment(pl_arena *arena, const char *library, const char *run_folder,
                            unsigned options) {
    setenv(PL_OPTIONS_VARIABLE, pl_intern_format(arena, "%u", options), 1);
    setenv(PL_RUN_VARIABLE, run_folder, 1);
    add_to_list(arena, "LD_PRELOAD", library, true);
    pl_add_opencl_layer(arena, library);
    /* Each of these variables can name only one tool, so leave it if the user has set it. */
    claim_if_free("CUDA_INJECTION64_PATH", library, options);
    claim_if_free("NVTX_INJECTION64_PATH", library, options);
    /* A program built with AddressSanitizer refuses to start behind any preloaded library. */
    add_to_list(arena, "ASAN_OPTIONS", "verify_asan_link_order=0", true);
}
