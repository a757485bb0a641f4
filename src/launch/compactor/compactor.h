/* Keeps a run's folder small while the program runs. It compresses finished chunks and returns them
 * to the writer for reuse, and near the size limit it compacts the oldest records. That is slow, so
 * it runs in its own process, which lasts as long as the program even if the launcher is killed. */
#ifndef PL_LAUNCH_COMPACTOR_COMPACTOR_H
#define PL_LAUNCH_COMPACTOR_COMPACTOR_H

#include "trace/format.h"

#include <sys/types.h>

/* Set the first five members, and leave the rest zero. */
typedef struct {
    const char *folder, *host;
    pl_file_header *manifest; /* Its `limit` is the most that the folder may hold. */
    pid_t program;
    uint64_t began;
    pid_t process; /* 0 until it has been started, and -1 if that failed. */
    int line;
} pl_run_compactor;

/* Call it periodically. It starts the compactor's process once the program has run for a while. */
void pl_compactor_attend(pl_run_compactor *compactor);

/* Packs what is left, once the program has ended and the monitor has finished. */
void pl_compactor_finish(pl_run_compactor *compactor);

#endif
