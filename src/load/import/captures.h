/* Turns a series of JAX's memory profiles into a trace. Each shows what was alive at one moment. */
#ifndef PL_LOAD_IMPORT_CAPTURES_H
#define PL_LOAD_IMPORT_CAPTURES_H

#include "base/text.h"
#include "load/import/pprof.h"
#include "trace/writer.h"

typedef struct {
    const char *path;
    uint64_t modified; /* In nanoseconds. */
    pl_pprof profile;
} pl_capture;

/* Initialise it with zeros. */
typedef struct {
    pl_arena arena;
    PL_ARRAY(pl_capture) all;
    PL_ARRAY(const char *) damaged;
} pl_captures;

/* Whether the path is a folder, or a file that has a profile's contents or suffix. */
bool pl_has_captures(const char *path);

/* Reads one profile, or all those in a folder. Free `captures` afterwards, even on failure. */
bool pl_captures_read(pl_captures *captures, const char *path, pl_error *error);
void pl_captures_free(pl_captures *captures);

/* Writes the records from time 0 on, and leaves the last time in `end`. Returns 0 or an errno. */
int pl_write_captures(pl_stream *stream, pl_captures *captures, uint64_t *end);

#endif
