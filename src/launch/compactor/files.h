/* The compactor's state for one trace or waits file. */
#ifndef PL_LAUNCH_COMPACTOR_FILES_H
#define PL_LAUNCH_COMPACTOR_FILES_H

#include "base/arena.h"
#include "trace/compact/compact.h"
#include "trace/packer.h"

typedef struct {
    const char *path, *pack_path, *part_path;
    pid_t pid;
    pl_file_header *header; /* Mapped while its process may write it, and otherwise NULL. */
    int file;
    pl_packer packer; /* Its descriptor is -1 before the first pack, and after the file ends. */
    pl_cursors cursors;
    pl_map given;               /* By offset: the chunk that was last handed back from there. */
    uint64_t written;           /* `header->written` at the last packing. */
    uint64_t ended_bytes;       /* Its size after it has ended. */
    uint64_t irreducible_bytes; /* A size at which compaction gained little or nothing. */
    uint64_t ended_at;
    uint32_t rank, ranks;
    bool stands_alone; /* It has ended, and has no pack beside it. */
    bool is_unwanted;  /* It has been bundled or dropped, and is to be removed. */
    bool is_packed;    /* It has ended, and is fully packed. */
} pl_run_file;

/* Returns false if the file has no header yet, or is not this user's to write. */
bool pl_run_file_open(pl_run_file *file, pl_arena *arena, const char *path, pid_t pid);

bool pl_run_file_is_trace(const pl_run_file *file);
/* A key that a trace shares with its waits. */
uint64_t pl_run_file_stem(const pl_run_file *file);

uint64_t pl_run_file_bytes(const pl_run_file *file);
uint64_t pl_run_file_packed_bytes(const pl_run_file *file);

/* Compresses the chunks that the process has finished, and returns them for reuse. */
void pl_run_file_pack(pl_run_file *file);

/* Whether nothing can write to it any more. */
bool pl_run_file_has_ended(const pl_run_file *file);

/* For a file that has ended: packs the rest, unless it has at most `small` bytes, and closes it. */
void pl_run_file_end(pl_run_file *file, uint64_t small);

/* Compacts the packed records, keeping the newest `share` of them in detail. Set only `pauses`,
 * `meanwhile` and `context` in `how`. `meanwhile` may pack any file, but must not end one. */
void pl_run_file_compact(pl_run_file *file, double share, pl_compaction_request how);

void pl_run_file_close(pl_run_file *file);

#endif
