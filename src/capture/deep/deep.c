#include "capture/deep/deep.h"

#include "capture/memory.h"

#include <sys/auxv.h>

_Static_assert(PL_TALLY_READS == (int)PL_USE_READ && PL_TALLY_WRITES == (int)PL_USE_WRITE,
               "A tally's modes go into the trace as they are.");

typedef struct {
    pl_lock lock;
    pl_map launches; /* By the hash of a name. */
} counts;

static char kernels[4096];
static uint64_t every;

/* Reads the settings early, since the program may clear its environment. */
__attribute__((constructor)) static void configure(void) {
    const char *names = getenv(PL_KERNELS_VARIABLE), *number = getenv(PL_EVERY_VARIABLE);
    if (names)
        memcpy(kernels, names, strnlen(names, sizeof kernels - 1));
    every = number ? strtoull(number, NULL, 10) : 0;
}

static bool is_named(const char *name) {
    for (const char *part = kernels, *end; (end = strchr(part, '\n')); part = end + 1)
        if (memmem(name, strlen(name), part, (size_t)(end - part)))
            return true;
    return !*kernels;
}

bool pl_deep_chooses(const char *name) {
    static void *_Atomic slot;
    if (!is_named(name))
        return false;
    counts *state = every > 1 ? pl_process_state(&slot, sizeof *state) : NULL;
    if (!state)
        return true;
    uint64_t key = pl_hash_bytes(0, name, strlen(name));
    pl_acquire(&state->lock);
    uint64_t earlier = pl_map_get(&state->launches, key);
    pl_map_put(&state->launches, key, earlier + 1);
    pl_release(&state->lock);
    return earlier % every == 0;
}

/* Salts the hash with the process's AT_RANDOM bytes, which are never saved in a run. */
pl_summary pl_deep_summarise(const void *bytes, size_t size, pl_pieces *memo) {
    return pl_summarise(bytes, size, pl_hash_bytes(0, (const void *)getauxval(AT_RANDOM), 16),
                        memo);
}

void pl_deep_record_observation(pl_thread *thread, uint32_t command, unsigned kind, uint32_t stack,
                                uint32_t name, unsigned flags) {
    pl_record_fields(thread, PL_RECORD(OBSERVATION, command, kind, stack, name, flags));
}

static bool add(pl_thread *thread, const uint64_t *fields, size_t count) {
    if (!pl_reserve(&thread->fields, count))
        return false;
    memcpy(thread->fields.items + thread->fields.count, fields, count * sizeof *fields);
    thread->fields.count += count;
    return true;
}

/* The index of the first bit from `at` on that equals `is_set`, or 64 times `words` if none
 * does. */
static uint64_t next_bit(const pl_word64 *bits, uint64_t words, uint64_t at, bool is_set) {
    for (; at / 64 < words; at = at / 64 * 64 + 64) {
        pl_word64 word = (is_set ? bits[at / 64] : ~bits[at / 64]) >> at % 64;
        if (word)
            return at + (uint64_t)__builtin_ctzll(word);
    }
    return words * 64;
}

/* Encodes the bitmap as runs. Evenly spaced ranges of equal length form one run, so a strided
 * kernel costs only four numbers. */
static bool add_runs(pl_thread *thread, const pl_word64 *bits, uint64_t first, uint64_t words) {
    size_t counted_at = thread->fields.count;
    uint64_t start, end = 0, previous = 0, *run = NULL;
    if (!add(thread, PL_FIELDS(0)))
        return false;
    while ((start = next_bit(bits, words, PL_MAX(end, first), true)) < words * 64) {
        uint64_t gap = start - end;
        end = next_bit(bits, words, start, false);
        if (run && run[PL_BUCKET_RUN_LENGTH] == end - start &&
            (run[PL_BUCKET_RUN_REPEATS] == 1 || run[PL_BUCKET_RUN_STRIDE] == start - previous)) {
            run[PL_BUCKET_RUN_REPEATS]++;
            run[PL_BUCKET_RUN_STRIDE] = start - previous;
        } else if (add(thread, PL_FIELDS(gap, end - start, 1, 0))) {
            run = thread->fields.items + thread->fields.count - PL_BUCKET_RUN_FIELDS;
            thread->fields.items[counted_at]++;
        } else {
            return false;
        }
        previous = start;
    }
    return true;
}

/* Reads only the bitmap of the slices that were accessed: the other pages would each cost a
 * fault. */
static bool add_half(pl_thread *thread, const pl_target *target, const pl_word64 *half) {
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < (*half ? PL_TALLY_BITS : 1); i++)
        if (!add(thread, PL_FIELDS(half[i])))
            return false;
    for (uint64_t i = 0; *half && i < PL_SLICES; i++) {
        if (half[PL_TALLY_HEAT + i]) {
            first = PL_MIN(first, i * pl_slice_bytes(target));
            last = PL_MIN((i + 1) * pl_slice_bytes(target), target->size) - 1;
        }
    }
    return !*half || add_runs(thread, half + PL_TALLY_BITS, first >> target->shift,
                              (last >> target->shift) / 64 + 1);
}

void pl_deep_record_access(pl_thread *thread, pl_deep_object object, uint32_t type,
                           const pl_target *target) {

    thread->fields.count = 0;
    if (target->block &&
        add(thread, PL_FIELDS(object.is_tensor, object.id, type, target->shift + 1,
                              pl_slice_bytes(target))) &&
        add_half(thread, target, target->block) &&
        add_half(thread, target, target->block + target->half_words))
        pl_record_fields(thread, PL_RECORD_ACCESS, thread->fields.items, thread->fields.count);
    else
        pl_record_fields(thread,
                         PL_RECORD(ACCESS, object.is_tensor, object.id, type, 0, target->modes));
}

void pl_deep_record_values(pl_thread *thread, pl_deep_object object, const pl_summary *summary) {

    uint64_t fields[PL_VALUES_FIELDS + PL_NUMBER_KINDS * PL_EXTREMES_FIELDS] = {
        object.is_tensor,     object.id,
        summary->hash,        summary->traits,
        summary->distinct[0], summary->distinct[1],
        summary->distinct[2]};
    for (unsigned kind = 0; kind < PL_NUMBER_KINDS; kind++) {
        pl_value_range range = summary->ranges[kind];
        uint64_t *extremes = fields + PL_VALUES_FIELDS + (size_t)kind * PL_EXTREMES_FIELDS;
        extremes[PL_EXTREMES_LEAST] = (uint64_t)range.least << 1 ^ -(uint64_t)(range.least < 0);
        extremes[PL_EXTREMES_SPAN] = (uint64_t)range.greatest - (uint64_t)range.least;
    }
    pl_record_fields(thread, PL_RECORD_VALUES, fields, PL_COUNT(fields));
}
