/* Writes the trace of a process that was not run here. */
#ifndef PL_LOAD_IMPORT_RECORDS_H
#define PL_LOAD_IMPORT_RECORDS_H

#include "base/arena.h"
#include "base/map.h"
#include "trace/format_tensors.h"
#include "trace/writer.h"

typedef struct {
    pl_stream *stream;
    int error;     /* The first errno. */
    uint64_t time; /* Each record advances it by a nanosecond, unless `is_one_moment`. */
    bool is_one_moment;
    uint32_t last_id;
    pl_map texts, frames;
    pl_arena paths;
} pl_importer;

/* Starts with the records that every such trace has. */
pl_importer pl_start_import(pl_stream *stream, bool is_one_moment);
/* Leaves the last time in `end`, and returns 0 or an errno. */
int pl_finish_import(pl_importer *to, uint64_t *end);

void pl_import_record(pl_importer *to, pl_record_kind kind, const uint64_t *fields, size_t count,
                      const char *text);
void pl_import_note(pl_importer *to, const char *text);
uint32_t pl_import_space(pl_importer *to, const char *name);

/* Returns the stack that is a Python frame within `outer`. The strings must be interned. */
uint32_t pl_import_frame(pl_importer *to, uint32_t outer, const char *file, const char *function,
                         uint64_t line);

#endif
