/* Where runs are kept. A run holds source and a command line, so only its owner may read it.
 * Paths are interned in the arena, and NULL means failure. */
#ifndef PL_LAUNCH_FOLDERS_H
#define PL_LAUNCH_FOLDERS_H

#include "base/arena.h"
#include "base/text.h"

#define PL_RUNS_FOLDER "peakline-runs"

typedef struct {
    const char *path; /* As the user would write it. */
    bool made, made_parent;
} pl_run_folder;

/* Makes `wanted`, or takes it if it is an empty folder. Without it, makes a new folder named after
 * the program. */
bool pl_make_run_folder(pl_run_folder *folder, pl_arena *arena, const char *wanted,
                        const char *program, pl_error *error);

/* Says whether it made the folder, and sets errno otherwise. */
bool pl_make_private_folder(const char *path);

/* For a folder that is about to hold a run: closes it to other users, and has git ignore the usual
 * folder if it lies in that. */
void pl_adopt_folder(pl_arena *arena, const char *path);

/* What the names of a program's runs start with. */
const char *pl_usual_folder(pl_arena *arena, const char *program);
bool pl_is_empty_folder(const char *path);

/* Undoes that, for a run that never started. */
void pl_remove_run_folder(const pl_run_folder *folder);

/* Looks in the usual folder, and directly in the working directory. */
const char *pl_newest_run(pl_arena *arena);

#endif
