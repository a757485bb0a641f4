#include "probes/host/old_mappings.h"

#include "probes/host/mmap.h"

#include <errno.h>

enum {
    BUFFER_SIZE = 16 * 1024,
    /* Smaller reservations are guard pages and the like. */
    LEAST_RESERVED = 1 << 20,
    LARGEST_SIGNAL_STACK = 8 << 20,
    GLIBC_HEAP_SIZE = 64 << 20,
    NOTABLE_GROWTH = 32 << 20,
};

static uint64_t known_address_space;

static uint64_t address_space(void) {
    char text[64] = "";
    int file = pl_open("/proc/self/statm", O_RDONLY);
    if (file >= 0) {
        syscall(SYS_read, file, text, sizeof text - 1);
        pl_close(file);
    }
    return strtoull(text, NULL, 10) * (uint64_t)getpagesize();
}

/* Recognises a per-thread heap of glibc's malloc, whose blocks are counted already. It starts with
 * a heap_info: its arena (just after some heap's header), the previous heap, and two sizes. */
static bool is_glibc_heap(uintptr_t address) {
    uint64_t header[4] = {0};
    syscall(SYS_process_vm_readv, getpid(), &(struct iovec){header, sizeof header}, 1,
            &(struct iovec){(void *)address, sizeof header}, 1, 0);
    return header[0] && header[0] % GLIBC_HEAP_SIZE < PL_OWN_PAGE &&
           header[1] % GLIBC_HEAP_SIZE == 0 && header[2] && header[2] <= header[3] &&
           header[3] <= GLIBC_HEAP_SIZE;
}

/* The kernel merges adjacent similar mappings, so a glibc heap may lie within an allocator's
 * mapping. Reading a page would make it resident, so only resident pages are checked. */
static void add_without_glibc_heaps(pl_extent extent) {
    uintptr_t at = (extent.start + GLIBC_HEAP_SIZE - 1) / GLIBC_HEAP_SIZE * GLIBC_HEAP_SIZE;
    for (unsigned char residency; at < extent.end; at += GLIBC_HEAP_SIZE) {
        if (syscall(SYS_mincore, at, 1, &residency) != 0 || !(residency & 1) || !is_glibc_heap(at))
            continue;
        if (extent.start < at)
            pl_add_old_mapping((pl_extent){extent.start, at}, true);
        extent.start = at + GLIBC_HEAP_SIZE;
    }
    if (extent.start < extent.end)
        pl_add_old_mapping(extent, true);
}

typedef struct {
    pl_extent extent;
    bool is_anonymous;
} entry;

/* An entry of smaps opens with `START-END rw-p OFFSET DEVICE INODE NAME`, and ends with its flags.
 * Of those, `nr` is MAP_NORESERVE, and `nh` also marks Peakline's own signal stacks. */
static void read_line(const char *line, entry *current) {
    if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
        size_t size = current->extent.end - current->extent.start;
        if (!current->is_anonymous || (strstr(line, " nh") && size < LARGEST_SIGNAL_STACK))
            return;
        if (strstr(line, " wr") && strstr(line, " nr"))
            add_without_glibc_heaps(current->extent);
        else if (!strstr(line, " rd") && size >= LEAST_RESERVED)
            pl_add_old_mapping(current->extent, false);
        return;
    }
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16);
    if (*rest == '-')
        *current =
            (entry){{start, strtoull(rest + 1, NULL, 16)},
                    strstr(rest, " 00:00 0 ") && (!strchr(rest, '[') || strstr(rest, "[anon:"))};
}

void pl_find_old_mappings(void) {
    int saved_errno = errno;
    known_address_space = address_space();
    char *text = pl_allocate(BUFFER_SIZE);
    int file = text ? pl_open("/proc/self/smaps", O_RDONLY) : -1;
    entry current = {0};
    size_t kept = 0;
    for (long got;
         file >= 0 && (got = syscall(SYS_read, file, text + kept, BUFFER_SIZE - kept)) > 0;) {
        char *line = text, *end = text + kept + got;
        for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
            *stop = '\0';
            read_line(line, &current);
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    if (file >= 0)
        pl_close(file);
    pl_free(text, BUFFER_SIZE);
    errno = saved_errno;
}

void pl_find_mappings_of_new_modules(void) {
    int saved_errno = errno;
    if (address_space() > known_address_space + NOTABLE_GROWTH)
        pl_find_old_mappings();
    errno = saved_errno;
}
