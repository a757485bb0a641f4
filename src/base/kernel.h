/* What this machine's kernel can do. */
#ifndef PL_BASE_KERNEL_H
#define PL_BASE_KERNEL_H

#include "base/array.h"

#include <limits.h>
#include <sys/utsname.h>

#if defined(__x86_64__)
#define PL_FIRST_SAFE_KERNEL 510
#elif defined(__aarch64__)
#define PL_FIRST_SAFE_KERNEL 516
#else
#define PL_FIRST_SAFE_KERNEL ULONG_MAX
#endif

#define PL_KERNEL_REMEDY "use Linux 5.10 or later, or 5.16 on Arm"

/* Whether the kernel raises a CPU timer's signal only as the thread returns to user space. An older
 * one can raise it within a system call, which then fails with EINTR. */
static inline bool pl_ticks_are_safe(void) {
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    unsigned long major = strtoul(system.release, &rest, 10);
    unsigned long minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
    return major * 100 + PL_MIN(minor, 99) >= PL_FIRST_SAFE_KERNEL;
}

#endif
