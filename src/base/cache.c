#include "base/cache.h"

#include "base/array.h"

#include <sys/stat.h>
#include <unistd.h>

/* Peakline loads code from the cache folder, so no other user may be able to write there. */
static bool make_private_folder(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    mkdir(path, 0700);
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 022) && access(path, W_OK) == 0;
}

bool pl_find_cache(char folder[static PATH_MAX]) {
    static const struct {
        const char *variable, *within;
    } places[] = {
        {"PEAKLINE_CACHE", ""}, {"XDG_CACHE_HOME", "/peakline"}, {"HOME", "/.cache/peakline"}};
    for (size_t i = 0; i < PL_COUNT(places); i++) {
        const char *base = getenv(places[i].variable);
        if (base && *base == '/' && PL_FORMAT_PATH(folder, "%s%s", base, places[i].within) &&
            make_private_folder(folder))
            return true;
    }
    return PL_FORMAT_PATH(folder, "/tmp/peakline-%u", geteuid()) && make_private_folder(folder);
}
