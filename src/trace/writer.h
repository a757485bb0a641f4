/* Writes a trace through shared mappings, so that a record is in the file as soon as its call
 * returns. It allocates nothing and keeps no descriptor open, because programs close descriptors
 * that they do not know. Any function here may change errno. */
#ifndef PL_TRACE_WRITER_H
#define PL_TRACE_WRITER_H

#include "base/system.h"
#include "trace/format.h"

#include <limits.h>
#include <stdbool.h>

#define PL_DRAFT_SUFFIX ".new"

typedef struct {
    char path[PATH_MAX];
    pl_file_header *header;
    size_t page_size;
    pl_lock lock; /* Held only while a chunk is added. */
    atomic_uint streams;
    atomic_size_t mapped; /* The bytes of the streams' present chunks. */
    /* Not a local variable, since a signal handler may be the first to record. */
    char draft[PATH_MAX + sizeof PL_DRAFT_SUFFIX];
} pl_writer;

/* One thread's sequence of records. Only one thread may write to it at a time. */
typedef struct {
    pl_writer *writer;
    pl_chunk_header *chunk;
    uint32_t id, used, room, chunk_size;
    uint64_t time, serial;
} pl_stream;

/* Creates the file, which must not exist. Returns 0 or an errno. */
int pl_writer_create(pl_writer *writer, const char *path);
/* The same, for a run that is under way. The file gets its name only once it has its header, so
 * neither a reader nor a kill can find it half made. */
int pl_writer_add(pl_writer *writer, const char *path);
void pl_writer_close(pl_writer *writer);

/* Maps the header of a file that another process writes. Returns NULL if it has none yet.
 * pl_unmap_pages undoes it. */
pl_file_header *pl_map_header(const char *path, bool writable);

/* For the compactor: lengthens a trace whose process has asked for that, since it may not itself.
 */
void pl_reserve_for_writer(const char *path, pl_file_header *header);

/* Tells apart the namespaces of process ids. */
uint64_t pl_pid_space(void);

/* Marks a file as being written for as long as the calling process lives, or until it closes the
 * descriptor that is returned. That is -1 where the file system has no locks. */
int pl_hold_file(const char *path);
bool pl_is_held(const char *path);

void pl_stream_open(pl_stream *stream, pl_writer *writer);
/* Returns 0, or the errno with which the file could not be extended. */
int pl_stream_write(pl_stream *stream, const pl_record *record);
void pl_stream_close(pl_stream *stream);

#endif
