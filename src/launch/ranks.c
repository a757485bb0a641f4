#include "launch/ranks.h"

#include "answer/job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum {
    PAUSE_NS = 50 * 1000 * 1000,
    MOST_PAUSES = 60,
    MOST_NAMES = 10000,
};

static const char *value_of(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

bool pl_is_in_team(const pl_team *team) {
    return team->membership.ranks || *value_of(PL_JOB_VARIABLE);
}

/* Such a job may start its ranks again, more or fewer of them, without counting that as a restart.
 */
static bool is_elastic(pl_membership own) {
    const char *id = value_of("TORCHELASTIC_RUN_ID");
    return own.source == PL_BY_TORCHRUN && *id && strcmp(id, "none") != 0;
}

/* A run keeps no variables, so only their hash is stored. */
static uint64_t identify(pl_membership own) {
    static const char *const names[][6] = {
        [PL_BY_TORCHRUN] = {"TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "SLURM_STEP_ID"},
        [PL_BY_OPEN_MPI] = {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                            "OMPI_MCA_orte_precondition_transports"},
        [PL_BY_PMI] = {"PMI_JOBID", "PMI_KVSNAME", "PBS_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"},
        [PL_BY_SLURM] = {"SLURM_JOB_ID", "SLURM_STEP_ID"}};
    const char *given = value_of(PL_JOB_VARIABLE), *port = value_of("MASTER_PORT");
    uint64_t hash = pl_hash_bytes(is_elastic(own) ? 0 : own.ranks, given, strlen(given));
    for (const char *const *name = names[own.source]; *name && !*given; name++)
        hash = pl_hash_bytes(hash, value_of(*name), strlen(value_of(*name)));
    if (!*given && own.source == PL_BY_TORCHRUN && !is_elastic(own))
        hash = pl_hash_bytes(hash, port, strlen(port));
    return hash;
}

/* A rank that is started again has a folder for each attempt. */
static const char *own_name(pl_arena *arena, pl_membership own, unsigned later) {
    struct utsname system = {0};
    unsigned long again = strtoul(value_of("TORCHELASTIC_RESTART_COUNT"), NULL, 10) + later;
    unsigned long requeued = strtoul(value_of("SLURM_RESTART_COUNT"), NULL, 10);
    uname(&system);
    if (!own.ranks)
        return pl_intern_format(arena, "host-%s", system.nodename);
    return again || requeued ? pl_intern_format(arena, "rank-%u.%lu.%lu", own.rank, requeued, again)
                             : pl_intern_format(arena, "rank-%u", own.rank);
}

/* Returns false if the file was there already, or cannot be made. */
static bool make_marker(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_made = file >= 0 && write(file, PL_TRACE_MAGIC, strlen(PL_TRACE_MAGIC)) > 0;
    if (file >= 0)
        close(file);
    return is_made;
}

/* Returns 0 or an errno, which is EEXIST if the folder is another job's. That names the job before
 * it holds anything else, so the name is looked for again after the listing. */
static int enter(pl_team *team, pl_run_folder *folder, pl_arena *arena, const char *path) {
    team->job_folder = path;
    team->identity =
        pl_intern_format(arena, "%s/" PL_JOB_NAME "-%016" PRIx64, path, identify(team->membership));
    if (!pl_make_private_folder(path) && errno != EEXIST)
        return errno;
    if (access(team->identity, F_OK) != 0 && !pl_is_empty_folder(path) &&
        access(team->identity, F_OK) != 0)
        return EEXIST;
    pl_adopt_folder(arena, path);
    make_marker(team->identity);
    make_marker(pl_intern_format(arena, "%s/" PL_JOB_NAME, path));
    for (unsigned later = 0; later < MOST_NAMES; later++) {
        folder->path =
            pl_intern_format(arena, "%s/%s", path, own_name(arena, team->membership, later));
        folder->made = pl_make_private_folder(folder->path);
        if (folder->made || errno != EEXIST || !is_elastic(team->membership))
            return folder->made ? 0 : errno;
    }
    return EEXIST;
}

bool pl_join_team(pl_team *team, pl_run_folder *folder, pl_arena *arena, const char *wanted,
                  const char *program, pl_error *error) {
    *folder = (pl_run_folder){0};
    int cause = wanted ? enter(team, folder, arena, wanted) : EEXIST;
    const char *first =
        pl_intern_format(arena, "%s-job-%08" PRIx32, pl_usual_folder(arena, program),
                         (uint32_t)identify(team->membership));
    if (!wanted)
        mkdir(PL_RUNS_FOLDER, 0777);
    for (unsigned number = 1; !wanted && cause == EEXIST && number < MOST_NAMES; number++)
        cause = enter(team, folder, arena,
                      number == 1 ? first : pl_intern_format(arena, "%s-%u", first, number));
    if (cause == EEXIST)
        return pl_fail(
            error,
            "%s is already in use by another job: remove it, or choose another folder with -o",
            team->job_folder);
    if (cause)
        return pl_fail(error, "cannot create %s: %s; choose another folder with -o",
                       team->job_folder, strerror(cause));
    return true;
}

void pl_give_up_folder(const pl_team *team, const pl_run_folder *folder, pl_arena *arena) {
    pl_notes others = {0};
    pl_remove_run_folder(folder);
    if (!team->job_folder || !folder->made)
        return;
    pl_list_runs(&others, arena, team->job_folder);
    if (!others.count) {
        unlink(pl_intern_format(arena, "%s/" PL_JOB_NAME, team->job_folder));
        unlink(team->identity);
    }
    pl_array_free(&others);
}

void pl_count_as_started(pl_team *team, const pl_run_folder *folder, pl_arena *arena) {
    team->can_count =
        link(team->identity, pl_intern_format(arena, "%s/started", folder->path)) == 0;
}

static uint64_t count_links(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_nlink - 1 : 0;
}

/* Where the hosts share no file system, the rest never come. But they may only be slow to start. */
static bool is_last(const pl_team *team, const char *counter) {
    for (unsigned pauses = 0; count_links(counter) >= count_links(team->identity); pauses++) {
        if (count_links(counter) >= team->membership.ranks || pauses == MOST_PAUSES)
            return true;
        nanosleep(&(struct timespec){0, PAUSE_NS}, NULL);
    }
    return false;
}

bool pl_leave_team(const pl_team *team, const pl_run_folder *folder, pl_arena *arena,
                   bool has_failed) {
    const char *counter = pl_intern_format(arena, "%s/" PL_JOB_NAME, team->job_folder);
    bool is_counted =
        team->can_count && link(counter, pl_intern_format(arena, "%s/ended", folder->path)) == 0;
    const char *attempt = strchr(pl_base_name(folder->path), '.');
    return (has_failed || (is_counted ? is_last(team, counter) : !team->membership.rank)) &&
           make_marker(pl_intern_format(arena, "%s.told%s", counter,
                                        attempt && team->membership.ranks ? attempt : ""));
}
