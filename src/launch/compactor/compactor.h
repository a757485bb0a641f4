/* Keeps a run small while its program runs: it packs finished chunks and hands them back to be
 * written again, and at the limit it compacts the oldest records. That takes a while, so it has a
 * process of its own, which goes on for as long as the program does even if the launcher is killed.
 */
#ifndef PL_LAUNCH_COMPACTOR_COMPACTOR_H
#define PL_LAUNCH_COMPACTOR_COMPACTOR_H

#include "trace/format.h"

#include <sys/types.h>

/* All zeros, apart from the first five members, is ready. */
typedef struct {
    const char *folder, *host;
    pl_file_header *manifest; /* Its `limit` is the most that the folder may hold. */
    pid_t program;
    uint64_t began;
    pid_t process; /* 0 until it has been started, and -1 if that failed. */
    int line;
} pl_run_compactor;

/* Call it now and then. A brief program needs no process. */
void pl_compactor_attend(pl_run_compactor *compactor);

/* Packs what is left, once the program has ended and the monitor has finished. */
void pl_compactor_finish(pl_run_compactor *compactor);

#endif
