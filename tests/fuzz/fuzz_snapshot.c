#include "fuzz.h"

#include "load/import/snapshot.h"

static int import(pl_stream *stream, void *snapshot, uint64_t *end) {
    return pl_write_snapshot(stream, snapshot, end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pl_pickle pickle = {0};
    pl_error error;
    start_run();
    write_file("snapshot.pickle", data, size);
    const pl_pickled *snapshot = pl_pickle_read(&pickle, path_of("snapshot.pickle"), &error);
    if (snapshot && pl_is_snapshot(snapshot))
        import_and_report(import, (void *)snapshot);
    pl_pickle_free(&pickle);
    return 0;
}
