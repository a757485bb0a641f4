#include "symbols/kernels.h"

#include "base/text.h"
#include "frameworks/framework.h"

#include <ctype.h>
#include <stdio.h>

/* If a function is the stub that launches a kernel, returns what follows the stub's mark in its
 * name. Otherwise NULL. */
static const char *after_stub_mark(const char *function) {
    PL_EACH_FRAMEWORK (framework) {
        const char *mark = framework->kernel_stub ? strstr(function, framework->kernel_stub) : NULL;
        if (mark)
            return mark + strlen(framework->kernel_stub);
    }
    return NULL;
}

/* `scale<<<1, 64>>>(x)` calls a host function `scale`, which calls `__device_stub__Z5scalePf`. The
 * optimiser may turn the first call into a jump, and then the stub's caller is the user's function.
 * So the caller is the kernel's host side only if the stub's name has the caller's in it. */
static bool is_stub_of(const char *stub, const char *function) {
    const char *rest = after_stub_mark(stub);
    size_t size = 0;
    const char *name = rest ? pl_bare_name(function, &size) : NULL;
    if (!size)
        return false;
    char mangled[256];
    snprintf(mangled, sizeof mangled, "%zu%.*s", size, (int)size, name);
    return strstr(rest, mangled) || (strncmp(rest, name, size) == 0 &&
                                     !isalnum((unsigned char)rest[size]) && rest[size] != '_');
}

bool pl_is_toolkit_frame(const pl_place *place, const pl_place *inner) {
    if (place->python)
        return false;
    if (place->file && pl_framework_of_path(PL_PATHS_RUNTIME_SOURCE, place->file))
        return true;
    return place->function &&
           (after_stub_mark(place->function) ||
            (!place->file && pl_framework_of_name(PL_NAMES_STATIC_RUNTIME, place->function,
                                                  strlen(place->function))) ||
            (inner && inner->function && is_stub_of(inner->function, place->function)));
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
