/* Reads memory that may not be there: this process's from a signal handler, or another process's.
 * A read that fails gives zeros. Safe in a signal handler and inside malloc; may change errno. */
#ifndef PL_WALK_SAFE_READER_H
#define PL_WALK_SAFE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* The unit copied from another process. Small, since copying is most of the cost. */
    PL_PEEK_PAGE = 1024,
    PL_OWN_PAGE = 4096,
    PL_PEEK_PAGES = 64,
};

/* All zeros reads this process, and trusts every address. */
typedef struct {
    bool guarded;
    bool failed;                  /* Since the last pl_peek_afresh. */
    int pid;                      /* Of another process, or 0. */
    char (*copies)[PL_PEEK_PAGE]; /* For another process: room for PL_PEEK_PAGES pages. */
    uint64_t known;               /* A bit for each entry of `pages` that is in use. */
    uintptr_t pages[PL_PEEK_PAGES];
} pl_safe_reader;

/* Forgets the pages that have been seen, since they may have changed or gone. */
static inline void pl_peek_afresh(pl_safe_reader *from) {
    from->known = 0;
    from->failed = false;
}

static inline unsigned pl_peek_entry(uintptr_t page) {
    return (unsigned)(page * 0x9e3779b97f4a7c15U >> 40) % PL_PEEK_PAGES;
}

static inline bool pl_peek_knows(const pl_safe_reader *from, uintptr_t page) {
    return (from->known >> pl_peek_entry(page) & 1) && from->pages[pl_peek_entry(page)] == page;
}

/* Whether an aligned value can simply be loaded. */
static inline bool pl_peek_trusts(const pl_safe_reader *from, uintptr_t address, size_t size) {
    return address && (!from->guarded || (!from->pid && address % size == 0 &&
                                          pl_peek_knows(from, address - address % PL_OWN_PAGE)));
}

bool pl_peek(pl_safe_reader *from, uintptr_t address, void *to, size_t size);

/* Copies a terminated string, cut to fit. */
void pl_peek_string(pl_safe_reader *from, uintptr_t address, char *to, size_t room);

#define PL_DEFINE_PEEK(name, type)                                                                 \
    static inline type name(pl_safe_reader *from, uintptr_t address) {                             \
        type value;                                                                                \
        if (!pl_peek_trusts(from, address, sizeof value))                                          \
            pl_peek(from, address, &value, sizeof value);                                          \
        else                                                                                       \
            __builtin_memcpy(&value, (const void *)address, sizeof value);                         \
        return value;                                                                              \
    }

PL_DEFINE_PEEK(pl_peek_word, uint64_t)
PL_DEFINE_PEEK(pl_peek_int, int32_t)
PL_DEFINE_PEEK(pl_peek_byte, uint8_t)

#endif
