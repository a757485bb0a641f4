#include "walk/safe_reader.h"

#include "base/array.h"
#include "base/system.h"

#include <errno.h>
#include <sys/uio.h>

/* Tests a page without faulting. sigprocmask reads the new mask before it rejects the invalid
 * `how`, so it fails with EFAULT for an unreadable page and with EINVAL for a readable one. */
static bool is_readable(uintptr_t page) {
    return syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
}

static bool fetch(const pl_safe_reader *from, uintptr_t page, void *copy) {
    return syscall(SYS_process_vm_readv, from->pid, &(struct iovec){copy, PL_PEEK_PAGE}, 1,
                   &(struct iovec){(void *)page, PL_PEEK_PAGE}, 1, 0) == PL_PEEK_PAGE;
}

/* Returns where the page's bytes can be read, or NULL. */
static const char *view(pl_safe_reader *from, uintptr_t page) {
    unsigned entry = pl_peek_entry(page);
    uint64_t bit = (uint64_t)1 << entry;
    if (from->guarded && !pl_peek_knows(from, page)) {
        from->known &= ~bit;
        if (!page || !(from->pid ? fetch(from, page, from->copies[entry]) : is_readable(page)))
            return NULL;
        from->pages[entry] = page;
        from->known |= bit;
    }
    return from->pid ? from->copies[entry] : (const char *)page;
}

bool pl_peek(pl_safe_reader *from, uintptr_t address, void *to, size_t size) {
    size_t page_size = from->pid ? PL_PEEK_PAGE : PL_OWN_PAGE;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % page_size;
        size_t part = PL_MIN(size - done, page_size - offset);
        const char *page = view(from, address + done - offset);
        if (!page) {
            memset(to, 0, size);
            from->failed = true;
            return false;
        }
        memcpy((char *)to + done, page + offset, part);
        done += part;
    }
    return true;
}

void pl_peek_string(pl_safe_reader *from, uintptr_t address, char *to, size_t room) {
    size_t length = 0;
    while (length + 1 < room && (to[length] = (char)pl_peek_byte(from, address + length)))
        length++;
    to[length] = '\0';
}
