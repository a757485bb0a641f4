/* The bundle: one file in which the compactor gathers the traces of brief processes. A file of its
 * own takes at least two blocks of the disk, so a shell loop would fill a run with next to nothing.
 *
 * It is a sequence of members. Each has a process's trace and its waits, byte for byte, deflated.
 */
#ifndef PL_TRACE_BUNDLE_H
#define PL_TRACE_BUNDLE_H

#include "base/map.h"
#include "base/text.h"
#include "trace/format.h"

#define PL_BUNDLE_NAME "bundle"
#define PL_MEMBER_MAGIC 0x424d454dU /* "MEMB" */

enum {
    PL_LARGEST_BUNDLED = 32 << 10 /* Of one file, in bytes. */
};

typedef enum {
    PL_BUNDLED_TRACE,
    PL_BUNDLED_WAITS,
    PL_BUNDLED_FILES,
} pl_bundled_file;

/* It is followed by the trace's name and then by the two files. */
typedef struct {
    uint32_t magic, name_size;
    uint32_t rank, ranks;                                         /* As in the trace's header. */
    uint32_t checksum;                                            /* The CRC-32 of the trace. */
    uint32_t plain[PL_BUNDLED_FILES], deflated[PL_BUNDLED_FILES]; /* 0 for no such file. */
} pl_member_header;

typedef struct {
    pl_member_header header;
    uint64_t offset; /* Of its name. */
} pl_member;

typedef struct {
    int file, folder; /* Either may be -1. */
    PL_ARRAY(pl_member) members;
    pl_map checksums;
} pl_bundle;

/* Lists the whole members, if there is a bundle. Until it is closed, the compactor moves no file
 * into it, so that a listing of the folder stays true. */
pl_bundle *pl_bundle_open(const char *folder);
void pl_bundle_close(pl_bundle *bundle);

/* The name that a member's trace had in the folder. The caller frees it. */
pl_text pl_member_name(const pl_bundle *bundle, const pl_member *member);

/* Returns a descriptor of a copy of one of a member's files, or -1 with errno set. */
int pl_member_extract(const pl_bundle *bundle, const pl_member *member, pl_bundled_file which);

/* Whether a trace in the folder is a member too, as when the compactor was killed before it could
 * remove the file. A later process with the same pid may have the same name. */
bool pl_bundle_has(const pl_bundle *bundle, const char *path);

/* For the compactor: returns a descriptor that keeps readers waiting until it is closed, or -1 if
 * one is at work. */
int pl_lock_for_bundling(const char *folder);

/* Appends a member to `to`. `waits` may be NULL. Returns false if a file cannot be read whole. */
bool pl_member_make(pl_text *to, const char *trace, const char *waits);

#endif
