#include "frameworks/framework.h"

#include "base/text.h"

#include <ctype.h>

extern const pl_framework pl_c_library, pl_cupy, pl_matplotlib, pl_mpi, pl_numpy, pl_openmp,
    pl_python, pl_python_packages;

const pl_framework *const pl_frameworks[] = {
    &pl_c_library, &pl_cuda,   &pl_cupy,   &pl_jax,      &pl_matplotlib, &pl_mpi,
    &pl_numpy,     &pl_opencl, &pl_openmp, &pl_pyopencl, &pl_python,     &pl_python_packages,
    &pl_pytorch,   NULL,
};

static bool ending_matches(const char *pattern, const char *ending, size_t length) {
    while (length && (pattern[length - 1] == ending[length - 1] || pattern[length - 1] == '?'))
        length--;
    return !length;
}

static bool pattern_matches(const char *pattern, size_t length, const char *text, size_t size) {
    char last = pattern[length - 1];
    bool any_start = length > 1 && pattern[0] == '*', any_end = last == '*' || last == '^';
    pattern += any_start;
    length -= (size_t)any_start + any_end;
    if (size < length)
        return false;
    if (any_start)
        return any_end ? memmem(text, size, pattern, length) != NULL
                       : ending_matches(pattern, text + size - length, length);
    if (memcmp(text, pattern, length) != 0)
        return false;
    return last == '^' ? size > length && isupper((unsigned char)text[length])
                       : any_end || size == length;
}

/* Moves `list` to its next pattern, and returns that one's length. It is 0 at the end. */
static size_t next_pattern(const char **list) {
    if (!*list)
        return 0;
    *list += strspn(*list, " ");
    return strcspn(*list, " ");
}

bool pl_list_matches(const char *list, const char *text, size_t size) {
    for (size_t length; (length = next_pattern(&list)); list += length)
        if (pattern_matches(list, length, text, size))
            return true;
    return false;
}

static bool list_has_path(const char *list, const char *path) {
    for (size_t length; (length = next_pattern(&list)); list += length) {
        const char *text = memchr(list, '/', length) ? path : pl_base_name(path);
        if (pattern_matches(list, length, text, strlen(text)))
            return true;
    }
    return false;
}

const pl_framework *pl_framework_of_path(pl_path_role role, const char *path) {
    PL_EACH_FRAMEWORK (framework)
        if (list_has_path(framework->paths[role], path))
            return framework;
    return NULL;
}

const pl_framework *pl_framework_of_name(pl_name_role role, const char *name, size_t size) {
    PL_EACH_FRAMEWORK (framework)
        if (pl_list_matches(framework->names[role], name, size))
            return framework;
    return NULL;
}

bool pl_name_has_role(const char *name, pl_name_role role) {
    return name && pl_framework_of_name(role, name, strlen(name));
}

const pl_framework *pl_framework_of_space(const char *name) {
    PL_EACH_FRAMEWORK (framework)
        if (framework->space_prefix && pl_starts_with(name, framework->space_prefix))
            return framework;
    return NULL;
}

const char *pl_label_of_own_tensors(const char *path) {
    PL_EACH_FRAMEWORK (framework)
        for (size_t i = 0; i < PL_COUNT(framework->own_tensors); i++)
            if (list_has_path(framework->own_tensors[i].paths, path))
                return framework->own_tensors[i].label;
    return NULL;
}
