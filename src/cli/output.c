#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *open_privately(const char *path, int flags) {
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    if (file >= 0 && !stream)
        close(file);
    return stream;
}

bool pl_output_open(pl_output *output, const char *path, bool is_users_choice, pl_error *error) {
    struct stat status;
    *output = (pl_output){.path = path};
    if (strcmp(path, "-") == 0) {
        output->file = stdout;
    } else if (is_users_choice && lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->file = open_privately(path, O_TRUNC);
    } else {
        pl_text_add(&output->draft, "%s.%d", path, getpid());
        output->file = open_privately(output->draft.items, O_EXCL);
    }
    if (output->file)
        return true;
    pl_fail(error, "cannot write %s: %s", path, strerror(errno));
    pl_array_free(&output->draft);
    return false;
}

bool pl_output_close(pl_output *output, bool is_done, pl_error *error) {
    bool is_whole = fflush(output->file) == 0 && !ferror(output->file);
    is_whole &= output->file == stdout || fclose(output->file) == 0;
    if (is_done &&
        (!is_whole || (output->draft.count && rename(output->draft.items, output->path) != 0)))
        is_done = pl_fail(error, "cannot write %s: %s", output->path, strerror(errno));
    if (!is_done && output->draft.count)
        unlink(output->draft.items);
    pl_array_free(&output->draft);
    return is_done;
}
