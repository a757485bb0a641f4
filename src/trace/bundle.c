#include "trace/bundle.h"

#include "base/workers.h"
#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

typedef struct {
    Bytef bytes[PL_LARGEST_BUNDLED + 1];
    size_t size;
} small_file;

static bool read_small_file(const char *path, small_file *to) {
    int file = pl_open_in_run(path);
    ssize_t size = file < 0 ? -1 : pread(file, to->bytes, sizeof to->bytes, 0);
    if (file >= 0)
        close(file);
    to->size = (size_t)size;
    return size >= (ssize_t)sizeof(pl_file_header) && size <= PL_LARGEST_BUNDLED;
}

static uint32_t checksum_of(const small_file *file) {
    return (uint32_t)crc32(0, file->bytes, (uInt)file->size);
}

/* Returns the folder's descriptor, or -1 if another process has the lock. On a file system without
 * flock, the reader and the compactor both go on unlocked. */
static int lock_folder(const char *path, int how) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, how) == 0 || errno != EWOULDBLOCK)
        return folder;
    close(folder);
    return -1;
}

int pl_lock_for_bundling(const char *folder) {
    return lock_folder(folder, LOCK_EX | LOCK_NB);
}

/* A compactor that has been stopped while it had the lock must not hold a reader up for good. */
static int lock_for_reading(const char *path) {
    const int most_milliseconds = 2000;
    int folder = lock_folder(path, LOCK_SH | LOCK_NB);
    for (int waited = 0; folder < 0 && errno == EWOULDBLOCK && waited < most_milliseconds;
         waited++) {
        usleep(1000);
        folder = lock_folder(path, LOCK_SH | LOCK_NB);
    }
    return folder;
}

static uint64_t end_of(const pl_member *member) {
    return member->offset + member->header.name_size + member->header.deflated[PL_BUNDLED_TRACE] +
           member->header.deflated[PL_BUNDLED_WAITS];
}

static bool makes_sense(const pl_member_header *header) {
    for (size_t i = 0; i < PL_BUNDLED_FILES; i++)
        if (header->plain[i] > PL_LARGEST_BUNDLED ||
            header->deflated[i] > compressBound(PL_LARGEST_BUNDLED))
            return false;
    return header->magic == PL_MEMBER_MAGIC && header->name_size <= NAME_MAX;
}

static void list_members(pl_bundle *bundle, uint64_t size) {
    pl_member member = {.offset = 0};
    for (uint64_t at = 0; at < size; at = end_of(&member)) {
        member.offset = at + sizeof member.header;
        if (pread(bundle->file, &member.header, sizeof member.header, (off_t)at) !=
                sizeof member.header ||
            !makes_sense(&member.header) || end_of(&member) > size)
            break;
        pl_push(&bundle->members, member);
    }
    /* The compactor may be killed after it has bundled a trace and before it removes the file. That
     * can only be the latest member with the file's checksum, so a later one replaces an
     * earlier. */
    for (size_t i = 0; i < bundle->members.count; i++)
        pl_map_put(&bundle->checksums, bundle->members.items[i].header.checksum, i + 1);
}

pl_bundle *pl_bundle_open(const char *folder) {
    pl_bundle *bundle = pl_allocate(sizeof *bundle);
    pl_text path = {0};
    pl_text_add(&path, "%s/" PL_BUNDLE_NAME, folder);
    bundle->folder = lock_for_reading(folder);
    bundle->file = pl_open_in_run(path.items);
    struct stat status;
    if (bundle->file >= 0 && fstat(bundle->file, &status) == 0 && S_ISREG(status.st_mode))
        list_members(bundle, (uint64_t)status.st_size);
    pl_array_free(&path);
    return bundle;
}

void pl_bundle_close(pl_bundle *bundle) {
    if (!bundle)
        return;
    if (bundle->file >= 0)
        close(bundle->file);
    if (bundle->folder >= 0)
        close(bundle->folder);
    pl_array_free(&bundle->members);
    pl_map_free(&bundle->checksums);
    pl_free(bundle, sizeof *bundle);
}

/* Someone else's run must not name a path outside it. */
pl_text pl_member_name(const pl_bundle *bundle, const pl_member *member) {
    char name[NAME_MAX + 1] = "";
    bool is_plain =
        pread(bundle->file, name, member->header.name_size, (off_t)member->offset) > 0 &&
        !strchr(name, '/') && pl_ends_with(name, PL_TRACE_SUFFIX);
    pl_text text = {0};
    pl_text_add(&text, "%s", is_plain ? name : PL_BUNDLE_NAME PL_TRACE_SUFFIX);
    return text;
}

int pl_member_extract(const pl_bundle *bundle, const pl_member *member, pl_bundled_file which) {
    const pl_member_header *header = &member->header;
    uint64_t offset = member->offset + header->name_size +
                      (which == PL_BUNDLED_WAITS ? header->deflated[PL_BUNDLED_TRACE] : 0);
    Bytef *deflated = pl_allocate(header->deflated[which]), plain[PL_LARGEST_BUNDLED];
    uLongf size = sizeof plain;
    bool is_whole = pread(bundle->file, deflated, header->deflated[which], (off_t)offset) ==
                        header->deflated[which] &&
                    uncompress(plain, &size, deflated, header->deflated[which]) == Z_OK &&
                    size == header->plain[which];
    pl_free(deflated, header->deflated[which]);
    errno = EBADMSG;
    int file = is_whole ? pl_scratch_file() : -1;
    /* A cached digest is used only if its trace's modification time is unchanged, so every
     * extracted copy gets the same time. */
    const struct timespec times[2] = {{0}};
    if (file < 0 || (pwrite(file, plain, size, 0) == (ssize_t)size && futimens(file, times) == 0))
        return file;
    close(file);
    return -1;
}

bool pl_bundle_has(const pl_bundle *bundle, const char *path) {
    small_file file;
    uint64_t number = bundle->members.count && read_small_file(path, &file)
                          ? pl_map_get(&bundle->checksums, checksum_of(&file))
                          : 0;
    if (!number)
        return false;
    pl_text name = pl_member_name(bundle, &bundle->members.items[number - 1]);
    bool is_same = strcmp(name.items, pl_base_name(path)) == 0;
    pl_array_free(&name);
    return is_same;
}

static bool append_deflated(pl_text *to, pl_member_header *header, pl_bundled_file which,
                            const small_file *file) {
    uLongf size = compressBound(file->size);
    if (!pl_reserve(to, size) || compress2((Bytef *)to->items + to->count, &size, file->bytes,
                                           file->size, Z_DEFAULT_COMPRESSION) != Z_OK)
        return false;
    to->count += size;
    header->plain[which] = (uint32_t)file->size;
    header->deflated[which] = (uint32_t)size;
    return true;
}

bool pl_member_make(pl_text *to, const char *trace, const char *waits) {
    const char *name = pl_base_name(trace);
    small_file file;
    if (!read_small_file(trace, &file) || !pl_reserve(to, sizeof(pl_member_header) + strlen(name)))
        return false;
    pl_file_header own;
    memcpy(&own, file.bytes, sizeof own);
    pl_member_header header = {PL_MEMBER_MAGIC, (uint32_t)strlen(name), own.rank, own.ranks,
                               .checksum = checksum_of(&file)};
    size_t start = to->count;
    memcpy(to->items + start + sizeof header, name, header.name_size);
    to->count += sizeof header + header.name_size;
    bool is_whole = append_deflated(to, &header, PL_BUNDLED_TRACE, &file) &&
                    (!waits || (read_small_file(waits, &file) &&
                                append_deflated(to, &header, PL_BUNDLED_WAITS, &file)));
    memcpy(to->items + start, &header, sizeof header);
    to->count = is_whole ? to->count : start;
    return is_whole;
}
