/* A trace or its waits, as the compactor looks after it. */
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
    pl_packer
        packer; /* Its file is -1 while there is no pack, and once the pack has the trace's name. */
    pl_cursors cursors;
    pl_map given;            /* By offset: the chunk that was last handed back from there. */
    uint64_t written;        /* What the header said when it was last packed. */
    uint64_t ended_bytes;    /* Its size, once it has no header. */
    uint64_t thinnest_bytes; /* At this size, compaction gained nothing. */
    uint64_t ended_at;
    uint32_t rank, ranks;
    bool stands_alone; /* It has ended, and has no pack beside it. */
    bool is_unwanted;  /* It has been bundled or dropped, and is to be removed. */
    bool is_packed;    /* It has ended, and is all blocks. */
} pl_run_file;

/* Returns false if the file has no header yet, or is not this user's to write. */
bool pl_run_file_open(pl_run_file *file, pl_arena *arena, const char *path, pid_t pid);

bool pl_run_file_is_trace(const pl_run_file *file);
/* A key that a trace shares with its waits. */
uint64_t pl_run_file_stem(const pl_run_file *file);

uint64_t pl_run_file_bytes(const pl_run_file *file);
uint64_t pl_run_file_packed_bytes(const pl_run_file *file);

/* Packs what its process has finished with, and hands the chunks back. */
void pl_run_file_pack(pl_run_file *file);

/* Whether nothing can write to it any more. */
bool pl_run_file_has_ended(const pl_run_file *file);

/* For one that has: packs the rest unless it is that small, and lets go of it. */
void pl_run_file_end(pl_run_file *file, uint64_t small);

/* Keeps the detail of this share of the packed records. `how` needs only its times and what to do
 * meanwhile, which may pack any file but must end none. */
void pl_run_file_compact(pl_run_file *file, double share, pl_compaction_request how);

void pl_run_file_close(pl_run_file *file);

#endif
