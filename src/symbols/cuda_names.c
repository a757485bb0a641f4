#include "symbols/cuda_names.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

#define STUB "__device_stub_"

static bool is_runtime_function(const char *name) {
    return (pl_starts_with(name, "cuda") && isupper((unsigned char)name[strlen("cuda")])) ||
           pl_starts_with(name, "__cuda") || pl_starts_with(name, "libcudart_static") ||
           pl_starts_with(name, "cudart::") || pl_starts_with(name, "cudaError ");
}

static bool is_toolkit_file(const char *path) {
    static const char *const parts[] = {
        ".cudafe1.",        "/tmpxft_",       "/include/cuda_runtime",
        "/include/crt/",    "/include/cccl/", "/include/cub/",
        "/include/thrust/", "/include/cuda/", "/include/nvtx3/"};
    for (size_t i = 0; i < PL_COUNT(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return false;
}

/* A stub's name has that of its kernel in it, which sets the kernel's host side apart from a caller
 * to which that has left the stack. */
static bool is_stub_of(const char *stub, const char *function) {
    size_t size;
    const char *name = pl_bare_name(function, &size);
    const char *rest = strstr(stub, STUB);
    if (!rest || !size)
        return false;
    rest += strlen(STUB);
    char mangled[256];
    snprintf(mangled, sizeof mangled, "%zu%.*s", size, (int)size, name);
    return strstr(rest, mangled) || (strncmp(rest, name, size) == 0 &&
                                     !isalnum((unsigned char)rest[size]) && rest[size] != '_');
}

bool pl_is_cuda_frame(const pl_place *place, const pl_place *inner) {
    if (place->python)
        return false;
    if (place->file && is_toolkit_file(place->file))
        return true;
    return place->function &&
           (strstr(place->function, STUB) ||
            (!place->file && is_runtime_function(place->function)) ||
            (inner && inner->function && is_stub_of(inner->function, place->function)));
}

bool pl_is_cuda_library(const char *file_name) {
    static const char *const starts[] = {"libcuda.",    "libcudart.",  "libcupti.", "libnvidia-",
                                         "libcublas",   "libcudnn",    "libcufft.", "libcurand.",
                                         "libcusolver", "libcusparse", "libnccl.",  "libnvrtc"};
    for (size_t i = 0; i < PL_COUNT(starts); i++)
        if (pl_starts_with(file_name, starts[i]))
            return true;
    return false;
}

const char *pl_kernel_name(pl_arena *arena, const char *symbol) {
    if (!symbol || !pl_starts_with(symbol, "_Z"))
        return symbol;
    const char *at = symbol + strlen("_Z"), *name = NULL;
    bool is_nested = *at == 'N';
    at += is_nested;
    do {
        char *start;
        at += *at == 'L';
        size_t size = isdigit((unsigned char)*at) ? strtoul(at, &start, 10) : 0;
        if (!size || strnlen(start, size) < size)
            break;
        name = pl_intern_bytes(arena, start, size);
        at = start + size;
    } while (is_nested);
    return name ? name : symbol;
}
