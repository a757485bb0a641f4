#include "launch/folders.h"

#include "answer/job/job.h"
#include "base/clock.h"
#include "base/path.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define IGNORE_FILE "/.gitignore"

bool pl_make_private_folder(const char *path) {
    return mkdir(path, S_IRWXU) == 0;
}

/* The pattern matches the file itself too, so git shows nothing of the folder. */
static void write_ignore_file(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return;
    if (write(file, "*\n", 2) != 2)
        unlink(path);
    close(file);
}

/* A folder that all may write in is shared on purpose, as with children that run as another user.
 * It stays as it is, and the modes of the files keep the run private. */
void pl_adopt_folder(pl_arena *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH))
        chmod(path, (status.st_mode & (S_ISGID | S_ISVTX)) | S_IRWXU);
    /* The usual folder may be a link to a larger disk, so its name is taken as it was written. */
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    const char *slash = memrchr(path, '/', length);
    const char *parent = slash ? pl_intern_bytes(arena, path, (size_t)(slash - path)) : "";
    if (strcmp(pl_base_name(parent), PL_RUNS_FOLDER) == 0)
        write_ignore_file(pl_intern_format(arena, "%s" IGNORE_FILE, parent));
}

bool pl_is_empty_folder(const char *path) {
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder && count <= 2 && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return folder && count <= 2;
}

static bool take_folder(pl_run_folder *folder, const char *path, pl_error *error) {
    folder->path = path;
    folder->made = pl_make_private_folder(path);
    if (!folder->made && errno != EEXIST)
        return pl_fail(error, "cannot create %s: %s; choose another folder with -o", path,
                       strerror(errno));
    return folder->made || pl_is_empty_folder(path) ||
           pl_fail(error, "%s is already in use: remove it, or choose another folder with -o",
                   path);
}

const char *pl_usual_folder(pl_arena *arena, const char *program) {
    char name[64];
    snprintf(name, sizeof name, "%s", program);
    if (pl_ends_with(name, ".py"))
        name[strlen(name) - 3] = '\0';
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    return pl_intern_format(arena, PL_RUNS_FOLDER "/%s", name);
}

static bool make_usual_folder(pl_run_folder *folder, pl_arena *arena, const char *program,
                              pl_error *error) {
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
    folder->made_parent = mkdir(PL_RUNS_FOLDER, 0777) == 0;
    int cause = folder->made_parent || errno == EEXIST ? EEXIST : errno;
    const char *first = pl_intern_format(arena, "%s-%s", pl_usual_folder(arena, program), date);
    for (unsigned number = 1; cause == EEXIST; number++) {
        folder->path = number == 1 ? first : pl_intern_format(arena, "%s-%u", first, number);
        folder->made = pl_make_private_folder(folder->path);
        cause = folder->made ? 0 : errno;
    }
    return !cause || pl_fail(error, "cannot create %s: %s; choose another folder with -o", first,
                             strerror(cause));
}

bool pl_make_run_folder(pl_run_folder *folder, pl_arena *arena, const char *wanted,
                        const char *program, pl_error *error) {
    *folder = (pl_run_folder){0};
    bool is_ready = wanted ? take_folder(folder, wanted, error)
                           : make_usual_folder(folder, arena, program, error);
    if (is_ready)
        pl_adopt_folder(arena, folder->path);
    return is_ready;
}

void pl_remove_run_folder(const pl_run_folder *folder) {
    if (folder->made)
        rmdir(folder->path);
    if (!folder->made_parent)
        return;
    unlink(PL_RUNS_FOLDER IGNORE_FILE);
    /* Another run may have come meanwhile. */
    if (rmdir(PL_RUNS_FOLDER) != 0)
        write_ignore_file(PL_RUNS_FOLDER IGNORE_FILE);
}

static bool has_magic(const char *path) {
    char magic[sizeof PL_TRACE_MAGIC] = "";
    FILE *file = fopen(path, "re");
    bool found = file && fgets(magic, sizeof magic, file) && strcmp(magic, PL_TRACE_MAGIC) == 0;
    if (file)
        fclose(file);
    return found;
}

const char *pl_newest_run(pl_arena *arena) {
    static const char *const prefixes[] = {PL_RUNS_FOLDER "/", ""};
    const char *newest = NULL;
    uint64_t newest_time = 0;
    for (size_t i = 0; i < PL_COUNT(prefixes); i++) {
        PL_EACH_FILE (entry, folder, *prefixes[i] ? prefixes[i] : ".") {
            const char *run = pl_intern_format(arena, "%s%s", prefixes[i], entry->d_name);
            const char *manifest = pl_intern_format(arena, "%s/" PL_MANIFEST_NAME, run);
            struct stat status;
            if (access(manifest, F_OK) != 0)
                manifest = pl_intern_format(arena, "%s/" PL_JOB_NAME, run);
            if (stat(manifest, &status) == 0 && S_ISREG(status.st_mode) &&
                pl_nanoseconds(status.st_mtim) >= newest_time && has_magic(manifest)) {
                newest = run;
                newest_time = pl_nanoseconds(status.st_mtim);
            }
        }
    }
    return newest;
}
