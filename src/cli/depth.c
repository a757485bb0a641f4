#include "cli/depth.h"

#include "base/cache.h"
#include "cli/terminal.h"
#include "launch/environment.h"
#include "trace/format_deep.h"

#include <dlfcn.h>

const char *pl_prepare_back_end(pl_arena *arena, const char *back_end) {
    char cache[PATH_MAX];
    const char *own = pl_own_folder(arena), *output = "";
    if (!pl_find_cache(cache))
        return "there is no private folder to build in: set PEAKLINE_CACHE to one";
    const char *script =
        pl_intern_format(arena, "%s/../lib/peakline/deep/prepare.sh", own ? own : ".");
    if (!pl_output_of(arena, (const char *[]){"/bin/sh", script, back_end, cache, NULL}, &output))
        return *output ? pl_intern_bytes(arena, output, pl_line_length(output))
                       : "prepare.sh failed: install Peakline again";
    for (; *output; output = pl_next_line(output)) {
        size_t name = strcspn(output, "=\n");
        if (output[name] == '=')
            setenv(pl_intern_bytes(arena, output, name),
                   pl_intern_bytes(arena, output + name + 1, pl_line_length(output) - name - 1), 1);
    }
    return NULL;
}

static bool can_load(const char *name) {
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL) != NULL;
}

static bool prepare(pl_arena *arena, const char *back_end, const char *name, bool is_needed,
                    pl_error *error) {
    const char *missing = pl_prepare_back_end(arena, back_end);
    if (missing && is_needed)
        return pl_fail(error, "--deep cannot observe %s kernels, because %s", name, missing);
    if (missing)
        pl_complain(0, "if the program has %s kernels, they will not be observed, because %s", name,
                    missing);
    return true;
}

bool pl_prepare_depth(pl_arena *arena, const pl_depth *asked, pl_program_traits traits,
                      pl_error *error) {
    const char *kernels = "";
    PL_EACH (name, &asked->kernels)
        kernels = pl_intern_format(arena, "%s%s\n", kernels, *name);
    setenv(PL_KERNELS_VARIABLE, kernels, 1);
    setenv(PL_EVERY_VARIABLE, asked->every ? asked->every : "1", 1);
    unsetenv(PL_PATCH_VARIABLE);
    if (!asked->quiet)
        pl_complain(
            0,
            "deep mode watches every access, so the program can be a hundred times slower: use a small input, --kernel or --every");
    if ((traits.has_opencl || !traits.has_cuda) &&
        !prepare(arena, "opencl", "OpenCL", traits.has_opencl, error))
        return false;
    if (getenv("OCLGRIND_PLUGINS"))
        unsetenv("OCL_ICD_FILENAMES");
    return !(traits.has_cuda || can_load("libcuda.so.1")) ||
           prepare(arena, "cuda", "CUDA", traits.has_cuda, error);
}
