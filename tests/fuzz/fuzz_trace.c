/* An input is a byte of choices, and then the records of a run's files with a mark between them.
 * Compression would keep the fuzzer out of a block, so a choice has the trace's bytes taken as its
 * sections. */
#include "fuzz.h"

#include "load/trace_files.h"
#include "trace/block.h"

enum {
    COMPACTS = 1,
    HAS_RANGE = 2,
    HAS_DETAILS = 4,
    SALVAGES = 8,
    IS_WHOLE_FILE = 16,
    IS_BLOCK = 32,
};

static const char mark[] = "\377NEXT\377";

static void read_block(const uint8_t *data, size_t size) {
    pl_packed_block block = {.count = (uint32_t)size};
    pl_bytes bytes = {0};
    uint32_t stream;
    for (size_t i = 0; i < size; i++)
        pl_push(&block.sections[i * PL_SECTIONS / size], data[i]);
    pl_block_finish(&block, &bytes);
    if (pl_block_open(&block, (const pl_block_header *)bytes.items,
                      bytes.items + sizeof(pl_block_header)))
        while (block.count && pl_block_next(&block, &stream))
            continue;
    pl_block_free(&block);
    pl_array_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {PL_MANIFEST_NAME, PL_SYMBOLS_NAME, "h-1-1" PL_TRACE_SUFFIX,
                                        "h-1-1" PL_WAITS_SUFFIX, "NVML" PL_GAUGES_SUFFIX};
    unsigned choices = size ? *data : IS_BLOCK;
    if (choices & IS_BLOCK) {
        read_block(data, size);
        return 0;
    }
    start_run();
    const uint8_t *at = data + 1, *end = data + size;
    for (size_t i = 0; i < PL_COUNT(names); i++) {
        const uint8_t *next = memmem(at, (size_t)(end - at), mark, strlen(mark));
        (i == 2 && choices & IS_WHOLE_FILE ? write_file : write_records)(
            names[i], at, (size_t)((next ? next : end) - at));
        at = next ? next + strlen(mark) : end;
    }
    setenv(PL_DETAIL_VARIABLE, choices & COMPACTS ? "20" : "", 1);
    report((pl_read_options){.salvage = choices & SALVAGES,
                             .details = choices & HAS_DETAILS,
                             .from = choices & HAS_RANGE ? "100ms" : NULL});
    return 0;
}
