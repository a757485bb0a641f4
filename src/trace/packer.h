/* Writes a packed file. It uses plain writes, and so is for the peakline program only. */
#ifndef PL_TRACE_PACKER_H
#define PL_TRACE_PACKER_H

#include "trace/block.h"

typedef struct {
    int file;
    int error;             /* The first errno. Nothing is written after it. */
    pl_file_header header; /* The caller may set what it says of the trace. */
    uint64_t end;          /* Readers see only up to the header's extent. */
    pl_packed_block block;
} pl_packer;

/* Takes over a descriptor of an empty file, which is -1 if opening it failed. */
void pl_packer_start(pl_packer *packer, int file);

/* The first argument is the packer. */
void pl_packer_put(void *packer, const pl_record *record, uint32_t stream);

/* Appends whole blocks of another packed file. */
void pl_packer_copy(pl_packer *packer, int file, uint64_t from, uint64_t end);

/* Shows readers all that was put, and the cursors if there are any. Returns 0 or the errno. */
int pl_packer_commit(pl_packer *packer, const pl_cursors *cursors);

/* Forgets an error, and all that was put since the last commit. */
void pl_packer_undo(pl_packer *packer);

/* Gives a path a copy of what has been committed, whole or not at all. */
void pl_packer_save(const pl_packer *packer, const char *path);

/* Takes on what another file's header says of its process. */
void pl_packer_describe(pl_packer *packer, const pl_file_header *trace);

void pl_packer_close(pl_packer *packer);

#endif
