#include "probes/host/page_writes.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* Older headers lack these. The feature came with Linux 6.7. */
enum {
    USER_MODE_ONLY = 1,
    FEATURE_ASYNCHRONOUS = 1 << 15,
    MODE_WRITE_PROTECT = 2,
    FIRST_HIGH_DESCRIPTOR = 200,
    PAGEMAP_PROTECTED_BIT = 57,
};

#define IOCTL_WRITE_PROTECT _IOWR(UFFDIO, 6, uint64_t[3])

/* Returns those of `wanted` whose fingerprints have changed. Another thread may unmap or protect a
 * page at any moment, so the kernel does the reading. It stops at a page that it cannot read. */
static uint64_t update_fingerprints(pl_page_samples *all, pl_page_group *group, uint64_t wanted) {
    uint64_t changed = 0;
    while (wanted) {
        size_t count = 0;
        for (uint64_t left = wanted; left; count++)
            all->places[count] =
                (struct iovec){(char *)pl_sampled_page(group, pl_pop_bit(&left)) + PL_OWN_PAGE / 2,
                               PL_FINGERPRINT_BYTES};
        struct iovec to = {all->contents, count * PL_FINGERPRINT_BYTES};
        long bytes = syscall(SYS_process_vm_readv, getpid(), &to, 1, all->places, count, 0);
        for (long i = 0; i < bytes / PL_FINGERPRINT_BYTES; i++) {
            unsigned index = pl_pop_bit(&wanted);
            uint32_t now = (uint32_t)pl_hash_bytes(0, all->contents[i], PL_FINGERPRINT_BYTES);
            changed |= (uint64_t)(now != group->samples[index].fingerprint) << index &
                       group->fingerprinted;
            group->samples[index].fingerprint = now;
            group->fingerprinted |= (uint64_t)1 << index;
        }
        wanted &= wanted - 1;
    }
    return changed;
}

static uint64_t readable_in(const pl_page_group *group, const pl_page_writes *writes) {
    return group->resident & ~(writes->skips_old ? group->old : 0);
}

void pl_fingerprint_new_pages(pl_page_samples *all, const pl_page_writes *writes) {
    PL_EACH_GROUP (group, all)
        if (group->resident & ~group->fingerprinted)
            update_fingerprints(all, group, readable_in(group, writes) & ~group->fingerprinted);
}

/* The program may have closed our descriptor and reused its number, so compare the inode. */
static bool still_has_file(const pl_page_writes *writes) {
    struct stat status;
    return writes->file && fstat(writes->file, &status) == 0 && status.st_ino == writes->inode;
}

static uint64_t take_unprotected(pl_page_group *group, uint64_t wanted, int pagemap) {
    uint64_t found = 0;
    for (uint64_t left = pagemap < 0 ? 0 : wanted & group->write_protected; left;) {
        unsigned index = pl_pop_bit(&left);
        uint64_t entry, number = pl_sampled_page(group, index) / (size_t)getpagesize();
        if (syscall(SYS_pread64, pagemap, &entry, sizeof entry, number * sizeof entry) > 0)
            found |= (~entry >> PAGEMAP_PROTECTED_BIT & 1) << index;
    }
    group->write_protected &= ~found;
    return found;
}

static uint64_t take_written(pl_page_samples *all, const pl_page_writes *writes,
                             pl_page_group *group, uint64_t wanted, int pagemap) {
    uint64_t written = take_unprotected(group, wanted, pagemap);
    wanted &= readable_in(group, writes) & ~(pagemap < 0 ? 0 : group->write_protected);
    return written | update_fingerprints(all, group, wanted);
}

/* Reading a discarded page would make it resident again, so check residency before reading. */
void pl_recount_written_pages(pl_page_samples *all, const pl_page_writes *writes, pl_thread *thread,
                              uint32_t stack, bool only_old) {
    int pagemap = still_has_file(writes) ? pl_open("/proc/self/pagemap", O_RDONLY) : -1;
    PL_EACH_GROUP (group, all) {
        uint64_t probes = pl_probes_of(group);
        uint64_t written = take_written(all, writes, group, probes, pagemap);
        if (!written && !group->is_being_written)
            continue;
        pl_samples_check(all, thread, group, group->resident);
        written |= take_written(all, writes, group, ~probes, pagemap);
        group->is_being_written = written != 0;
        pl_samples_recount(all, thread, group, written & (only_old ? group->old : group->resident),
                           stack);
    }
    if (pagemap >= 0)
        pl_close(pagemap);
}

/* A seccomp filter might answer this unusual call by killing the program. */
static bool open_file(pl_page_writes *writes) {
    int low =
        prctl(PR_GET_SECCOMP) ? -1 : (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
    if (low < 0)
        return false;
    int file = (int)syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, FIRST_HIGH_DESCRIPTOR);
    pl_close(low);
    struct uffdio_api api = {.api = UFFD_API, .features = FEATURE_ASYNCHRONOUS};
    struct stat status;
    if (file < 0 || syscall(SYS_ioctl, file, UFFDIO_API, &api) != 0 || fstat(file, &status) != 0) {
        pl_close(file);
        return false;
    }
    writes->file = file;
    writes->inode = status.st_ino;
    return true;
}

static bool enrol(const pl_page_writes *writes, pl_extent extent) {
    struct uffdio_register request = {
        {extent.start, extent.end - extent.start}, MODE_WRITE_PROTECT, 0};
    return syscall(SYS_ioctl, writes->file, UFFDIO_REGISTER, &request) == 0;
}

/* Each registered range splits a kernel mapping, so register a whole run of granules at once. */
static void protect_group(pl_page_group *group, const pl_page_writes *writes) {
    for (uint64_t left = group->watched; left & group->resident;) {
        uint64_t run = pl_pop_run(&left), pages = run & group->resident;
        if (!pages || !enrol(writes, pl_extent_of(group, pages)))
            continue;
        while (pages) {
            unsigned index = pl_pop_bit(&pages);
            uint64_t request[3] = {pl_sampled_page(group, index), (uint64_t)getpagesize(), 1};
            if (syscall(SYS_ioctl, writes->file, IOCTL_WRITE_PROTECT, request) == 0)
                group->write_protected |= (uint64_t)1 << index;
        }
    }
}

bool pl_protect_sampled_pages(pl_page_samples *all, pl_page_writes *writes) {
    if (!still_has_file(writes) && !open_file(writes))
        return false;
    PL_EACH_GROUP (group, all)
        protect_group(group, writes);
    return true;
}

/* Unregisters explicitly. Closing the descriptor is not enough, as a forked child may have it
 * too. */
static void withdraw(const pl_page_group *group, const pl_page_writes *writes) {
    for (uint64_t left = group->watched; left;) {
        pl_extent extent = pl_extent_of(group, pl_pop_run(&left));
        struct uffdio_range range = {extent.start, extent.end - extent.start};
        syscall(SYS_ioctl, writes->file, UFFDIO_UNREGISTER, &range);
    }
}

void pl_end_protection(pl_page_samples *all, pl_page_writes *writes) {
    bool has_file = still_has_file(writes);
    PL_EACH_GROUP (group, all) {
        if (has_file && group->samples)
            withdraw(group, writes);
        group->write_protected = 0;
    }
    if (has_file)
        pl_close(writes->file);
    writes->file = 0;
}
