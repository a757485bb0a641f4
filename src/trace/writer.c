#include "trace/writer.h"

#include "base/assert.h"
#include "trace/numbers.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

enum {
    FIRST_CHUNK = 4 * 1024,
    ALWAYS_MAPPED = 2 * PL_USUAL_CHUNK,
    LEAST_LIMIT = 64 << 20,
    /* Of room that the compactor reserves. */
    LEAST_AHEAD = 2 * PL_USUAL_CHUNK,
    MOST_AHEAD = 8 << 20,
    LONGEST_WAIT_MS = 1000,
};

/* A store to a page that the disk has no room for is a SIGBUS, so blocks are claimed beforehand. */
static int claim(int file, uint64_t offset, size_t size) {
    static const char zeros[4096];
    struct rlimit limit;
    /* Passing this limit would send the program SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
        return EFBIG;
    int error;
    do
        error = syscall(SYS_fallocate, file, 0, offset, size) == 0 ? 0 : errno;
    while (error == EINTR);
    if (error != EOPNOTSUPP && error != ENOSYS)
        return error;
    for (size_t done = 0; done < size; done += sizeof zeros) {
        long written = syscall(SYS_pwrite64, file, zeros, sizeof zeros, offset + done);
        if (written != (long)sizeof zeros)
            return written < 0 ? errno : ENOSPC;
    }
    return 0;
}

static void remove_file(const char *path) {
    syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}

static void *map_new_part(const char *path, int flags, uint64_t offset, size_t size, int *error) {
    int file = pl_open(path, O_RDWR | flags);
    *error = file < 0 ? errno : claim(file, offset, size);
    void *pages = *error ? NULL : pl_map_pages(size, file, offset);
    if (!pages && !*error)
        *error = errno;
    if (file >= 0)
        pl_close(file);
    if (file >= 0 && !pages && (flags & O_EXCL))
        remove_file(path);
    if (pages)
        madvise(pages, size, MADV_DONTFORK);
    return pages;
}

static int begin_file(pl_writer *writer, const char *path) {
    writer->page_size = (size_t)getpagesize();
    int error;
    pl_file_header *header = map_new_part(path, O_CREAT | O_EXCL, 0, writer->page_size, &error);
    if (!header)
        return error;
    header->version = PL_TRACE_VERSION;
    header->first_chunk = (uint32_t)writer->page_size;
    header->extent = writer->page_size;
    memcpy(header->magic, PL_TRACE_MAGIC, sizeof header->magic);
    writer->header = header;
    return 0;
}

static bool take_path(pl_writer *writer, const char *path) {
    size_t length = strlen(path);
    if (length >= sizeof writer->path)
        return false;
    memmove(writer->path, path, length + 1);
    return true;
}

int pl_writer_create(pl_writer *writer, const char *path) {
    return take_path(writer, path) ? begin_file(writer, path) : ENAMETOOLONG;
}

static bool exists(const char *path) {
    struct stat status;
    return syscall(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Writes the header under a draft name, and renames that. Only one process can create the draft, so
 * no other can take the name between the second check and the renaming. The first check saves
 * making a draft for a name that this pid used before an exec. */
int pl_writer_add(pl_writer *writer, const char *path) {
    if (!take_path(writer, path))
        return ENAMETOOLONG;
    if (exists(path))
        return EEXIST;
    stpcpy(stpcpy(writer->draft, path), PL_DRAFT_SUFFIX);
    int error = begin_file(writer, writer->draft);
    if (error ||
        (!exists(path) && syscall(SYS_renameat, AT_FDCWD, writer->draft, AT_FDCWD, path) == 0))
        return error;
    pl_writer_close(writer);
    remove_file(writer->draft);
    /* A sandbox may forbid renaming. */
    return begin_file(writer, path);
}

void pl_writer_close(pl_writer *writer) {
    if (writer->header)
        pl_unmap_pages(writer->header, writer->page_size);
    writer->header = NULL;
}

pl_file_header *pl_map_header(const char *path, bool writable) {
    int file = pl_open(path, writable ? O_RDWR : O_RDONLY);
    if (file < 0)
        return NULL;
    pl_file_header copy;
    long address = -1;
    if (syscall(SYS_pread64, file, &copy, sizeof copy, 0L) == (long)sizeof copy &&
        memcmp(copy.magic, PL_TRACE_MAGIC, sizeof copy.magic) == 0)
        address = syscall(SYS_mmap, NULL, sizeof copy, PROT_READ | (writable ? PROT_WRITE : 0),
                          MAP_SHARED, (long)file, 0L);
    pl_close(file);
    return address == -1 ? NULL : (pl_file_header *)address;
}

uint64_t pl_pid_space(void) {
    struct stat status;
    return syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0) == 0 ? status.st_ino
                                                                                   : 0;
}

int pl_hold_file(const char *path) {
    int file = pl_open(path, O_RDONLY);
    if (file < 0 || fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0)
        return file;
    pl_close(file);
    return -1;
}

bool pl_is_held(const char *path) {
    int file = pl_open(path, O_RDONLY | O_NONBLOCK);
    struct flock lock = {.l_type = F_WRLCK};
    bool held = file >= 0 && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (file >= 0)
        pl_close(file);
    return held;
}

void pl_stream_open(pl_stream *stream, pl_writer *writer) {
    *stream = (pl_stream){.writer = writer, .id = atomic_fetch_add(&writer->streams, 1)};
}

void pl_stream_close(pl_stream *stream) {
    if (stream->chunk) {
        pl_unmap_pages(stream->chunk, stream->chunk_size);
        stream->writer->mapped -= stream->chunk_size;
    }
    stream->chunk = NULL;
    stream->used = stream->room = 0;
}

/* Maps a part of the file without opening it. With an old size of 0, mremap makes a second mapping
 * of the header's file, from its start. All that lies before `offset` is then unmapped again. */
static pl_chunk_header *map_from_header(const pl_writer *writer, uint64_t offset, size_t size) {
    long whole = syscall(SYS_mremap, writer->header, 0L, offset + size, MREMAP_MAYMOVE);
    if (whole == -1)
        return NULL;
    pl_unmap_pages((void *)whole, offset);
    madvise((char *)whole + offset, size, MADV_DONTFORK);
    return (pl_chunk_header *)((char *)whole + offset);
}

/* Maps a chunk that is to be reused. On NFS, closing a file flushes all of it, so the file is
 * opened only where mapping it from its start would take too much address space. */
static pl_chunk_header *map_spare(const pl_writer *writer, uint64_t offset) {
    pl_chunk_header *chunk = offset <= pl_memory_allowance() || writer->header->wanted_size
                                 ? map_from_header(writer, offset, PL_USUAL_CHUNK)
                                 : NULL;
    return chunk ? chunk : map_new_part(writer->path, 0, offset, PL_USUAL_CHUNK, &(int){0});
}

/* For a process that has given up the right to open its trace, as a server does that starts as
 * root. The compactor stays ahead once it has been asked, so as a rule only the first call waits.
 */
static pl_chunk_header *map_reserved_part(const pl_writer *writer, size_t size) {
    pl_file_header *header = writer->header;
    uint64_t wanted = header->extent + size;
    header->wanted_size = wanted;
    for (int waited = 0; header->reserved_size < wanted && waited < LONGEST_WAIT_MS; waited++)
        syscall(SYS_nanosleep, &(struct timespec){0, 1000L * 1000}, NULL);
    return header->reserved_size < wanted ? NULL : map_from_header(writer, header->extent, size);
}

void pl_reserve_for_writer(const char *path, pl_file_header *header) {
    uint64_t from = header->extent > header->reserved_size ? header->extent : header->reserved_size;
    uint64_t wanted = header->wanted_size, ahead = wanted < MOST_AHEAD ? wanted : MOST_AHEAD;
    ahead = ahead > LEAST_AHEAD ? ahead : LEAST_AHEAD;
    if (!wanted || from >= wanted + ahead / 2)
        return;
    int file = pl_open(path, O_RDWR | O_NOFOLLOW);
    if (file < 0)
        return;
    if (claim(file, from, wanted + ahead - from) == 0)
        header->reserved_size = wanted + ahead;
    pl_close(file);
}

static pl_chunk_header *take_spare(const pl_writer *writer, size_t size) {
    pl_spares *spares = pl_spares_of(writer->header);
    if (size != PL_USUAL_CHUNK || spares->taken == spares->given)
        return NULL;
    uint64_t offset = spares->offsets[spares->taken % PL_MOST_SPARES];
    spares->taken++;
    pl_chunk_header *chunk =
        offset + size <= writer->header->extent ? map_spare(writer, offset) : NULL;
    if (chunk) {
        chunk->serial = 0;
        chunk->used = 0;
    }
    return chunk;
}

/* Adds a chunk at the file's end. The compactor frees chunks for reuse, so the file reaches the
 * run's size limit only if that is not running, or cannot keep up. */
static pl_chunk_header *extend(const pl_writer *writer, size_t size, int *error) {
    pl_file_header *header = writer->header;
    *error = ENOBUFS;
    if (header->limit && header->extent > header->limit && header->extent > LEAST_LIMIT)
        return NULL;
    *error = EACCES;
    pl_chunk_header *chunk =
        header->wanted_size ? NULL : map_new_part(writer->path, 0, header->extent, size, error);
    if (*error == EACCES && header->limit)
        chunk = map_reserved_part(writer, size);
    if (chunk) {
        chunk->magic = PL_CHUNK_MAGIC;
        chunk->size = (uint32_t)size;
        header->extent += size;
    }
    return chunk;
}

/* A stream's chunks double, for as long as those of all threads together fit the allowance. */
static size_t next_chunk_size(const pl_stream *stream) {
    size_t size = stream->chunk_size ? stream->chunk_size : FIRST_CHUNK / 2;
    size_t mapped = stream->writer->mapped + size;
    if (size < PL_USUAL_CHUNK &&
        (size < FIRST_CHUNK || mapped <= ALWAYS_MAPPED || mapped <= pl_memory_allowance()))
        size *= 2;
    return size < PL_USUAL_CHUNK ? size : PL_USUAL_CHUNK;
}

static int add_chunk(pl_stream *stream, size_t needed) {
    pl_writer *writer = stream->writer;
    size_t size = next_chunk_size(stream);
    if (size < needed + sizeof(pl_chunk_header))
        size = needed + sizeof(pl_chunk_header);
    size = (size + writer->page_size - 1) & ~(writer->page_size - 1);
    if (size > PL_LARGEST_CHUNK)
        return EMSGSIZE;

    int error = 0;
    pl_acquire(&writer->lock);
    pl_chunk_header *chunk = take_spare(writer, size);
    chunk = chunk ? chunk : extend(writer, size, &error);
    pl_release(&writer->lock);
    if (!chunk)
        return error;
    chunk->stream = stream->id;
    chunk->serial = ++stream->serial;
    writer->header->written += size;

    pl_stream_close(stream);
    writer->mapped += size;
    stream->chunk = chunk;
    stream->chunk_size = (uint32_t)size;
    stream->room = (uint32_t)(size - sizeof *chunk);
    stream->time = 0;
    return 0;
}

int pl_stream_write(pl_stream *stream, const pl_record *record) {
    uint64_t time = record->time > stream->time ? record->time : stream->time;
    size_t most = 1 + (3 + record->field_count) * PL_LONGEST_VARINT + record->text_size;
    if (most > stream->room - stream->used) {
        int error = add_chunk(stream, most);
        if (error)
            return error;
    }
    uint8_t *start = (uint8_t *)(stream->chunk + 1);
    uint8_t *at = start + stream->used;
    *at++ = (uint8_t)record->kind;
    at = pl_put_varint(at, time - stream->time);
    at = pl_put_varint(at, record->field_count * 2 + (record->text_size > 0));
    for (size_t i = 0; i < record->field_count; i++)
        at = pl_put_varint(at, record->fields[i]);
    if (record->text_size) {
        at = pl_put_varint(at, record->text_size);
        memcpy(at, record->text, record->text_size);
        at += record->text_size;
    }
    stream->time = time;
    stream->used = (uint32_t)(at - start);
    PL_ASSERT(stream->used <= stream->room);
    atomic_store_explicit(&stream->chunk->used, stream->used, memory_order_release);
    return 0;
}
