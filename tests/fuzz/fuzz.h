/* What the fuzzers share. Each is built with libFuzzer by `make fuzz`, and with replay.c for `make
 * test`. */
#ifndef PL_TESTS_FUZZ_H
#define PL_TESTS_FUZZ_H

#include "load/run.h"
#include "report/page/page.h"
#include "trace/writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Empties the process's own folder. */
void start_run(void);
/* It lasts until the next start. */
const char *path_of(const char *name);
void write_file(const char *name, const void *data, size_t size);
/* The bytes become the records of a file's one chunk. */
void write_records(const char *name, const void *data, size_t size);

/* Has an importer write the trace, and then reports the run. */
void import_and_report(int (*import)(pl_stream *stream, void *input, uint64_t *end), void *input);
void report(pl_read_options options);

#endif
