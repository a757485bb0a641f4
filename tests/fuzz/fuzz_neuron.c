#include "fuzz.h"

#include "launch/monitor/gauges.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    start_run();
    write_file("h-7-1" PL_TRACE_SUFFIX, "", 0);
    pl_gauge_file file = {.folder = path_of(""), .host = "h"};
    if (pl_writer_create(&file.writer, path_of("Neuron" PL_GAUGES_SUFFIX)))
        abort();
    pl_stream_open(&file.stream, &file.writer);
    char *line = strndup((const char *)data, size);
    pl_neuron_read_report(&file, line);
    free(line);
    pl_stream_close(&file.stream);
    pl_writer_close(&file.writer);
    pl_map_free(&file.noted);
    pl_map_free(&file.series);
    pl_arena_free(&file.arena);
    return 0;
}
