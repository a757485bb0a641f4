/* A launcher that is one of a job's many, each with a folder of its own within the job's. They
 * share no more than that folder, and agree through what any shared file system does atomically:
 * making a folder, making a new file, and counting a file's links. */
#ifndef PL_LAUNCH_RANKS_H
#define PL_LAUNCH_RANKS_H

#include "base/rank.h"
#include "launch/folders.h"

/* Launchers that have the same value in this belong to one job, whatever started them. */
#define PL_JOB_VARIABLE "PEAKLINE_JOB"

typedef struct {
    pl_membership membership;
    const char *job_folder; /* As the user would write it. NULL for a launcher that is alone. */
    const char *identity; /* The path of the file that names the job, and counts who has started. */
    bool can_count;
} pl_team;

bool pl_is_in_team(const pl_team *team);

/* Like pl_make_run_folder, for this launcher's own folder. */
bool pl_join_team(pl_team *team, pl_run_folder *folder, pl_arena *arena, const char *wanted,
                  const char *program, pl_error *error);

/* For a program that never started. The last launcher to go leaves the job's folder empty. */
void pl_give_up_folder(const pl_team *team, const pl_run_folder *folder, pl_arena *arena);

void pl_count_as_started(pl_team *team, const pl_run_folder *folder, pl_arena *arena);

/* Call it once this launcher's run is sealed. Returns true in one launcher: the first whose program
 * failed, or else the last to finish. */
bool pl_leave_team(const pl_team *team, const pl_run_folder *folder, pl_arena *arena,
                   bool has_failed);

#endif
