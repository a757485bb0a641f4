#include "fuzz.h"

#include "load/import/captures.h"

static int import(pl_stream *stream, void *captures, uint64_t *end) {
    return pl_write_captures(stream, captures, end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pl_captures captures = {0};
    pl_error error;
    start_run();
    write_file("memory.prof", data, size);
    if (pl_captures_read(&captures, path_of("memory.prof"), &error))
        import_and_report(import, &captures);
    pl_captures_free(&captures);
    return 0;
}
