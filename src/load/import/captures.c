#include "load/import/captures.h"

#include "base/clock.h"
#include "base/keyed.h"
#include "load/import/records.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#define DIGITS "0123456789"
#define NS_PER_S 1000000000U

static bool is_named_as_profile(const char *path) {
    static const char *const endings[] = {".prof", ".pprof", ".pb"};
    size_t size = strlen(path) - (pl_ends_with(path, ".gz") ? strlen(".gz") : 0);
    for (size_t i = 0; i < PL_COUNT(endings); i++)
        if (size >= strlen(endings[i]) &&
            pl_starts_with(path + size - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

bool pl_has_captures(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode);
    pl_arena arena = {0};
    pl_pprof profile = {0};
    pl_pprof_result result = pl_pprof_read(&profile, &arena, path);
    pl_array_free(&profile.samples);
    pl_arena_free(&arena);
    return result == PL_PPROF_READ || result == PL_PPROF_DAMAGED || is_named_as_profile(path);
}

static void read_file(pl_captures *captures, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    pl_capture one = {path, .modified = pl_nanoseconds(status.st_mtim)};
    pl_pprof_result result = pl_pprof_read(&one.profile, &captures->arena, path);
    if (result == PL_PPROF_READ) {
        pl_push(&captures->all, one);
        return;
    }
    if (result == PL_PPROF_DAMAGED || is_named_as_profile(path))
        pl_push(&captures->damaged,
                pl_intern_format(
                    &captures->arena, "%s %s", path,
                    result == PL_PPROF_UNREADABLE
                        ? pl_intern_format(&captures->arena, "cannot be read (%s)", strerror(errno))
                        : "is damaged, or is no memory profile of JAX"));
    pl_array_free(&one.profile.samples);
}

static bool differ_only_in_digits(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b || strcmp(*a ? a : b, ".gz") == 0;
    }
}

static int by_name(const void *left, const void *right) {
    return strverscmp(((const pl_capture *)left)->path, ((const pl_capture *)right)->path);
}

static int by_age(const void *left, const void *right) {
    const pl_capture *a = left, *b = right;
    return a->modified != b->modified ? PL_ORDER(a->modified, b->modified) : by_name(a, b);
}

/* Sorts by name if the names differ only in their numbers, and otherwise by modification time,
 * which copying may have changed. */
static void put_in_order(pl_captures *captures) {
    bool are_numbered = true;
    PL_EACH (one, &captures->all)
        are_numbered &= differ_only_in_digits(one->path, captures->all.items->path);
    pl_sort(&captures->all, are_numbered ? by_name : by_age);
}

bool pl_captures_read(pl_captures *captures, const char *path, pl_error *error) {
    DIR *folder = opendir(path);
    if (!folder && errno != ENOTDIR)
        return pl_fail(error, "cannot read %s: %s", path, strerror(errno));
    if (!folder)
        read_file(captures, path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        read_file(captures, pl_intern_format(&captures->arena, "%s/%s", path, entry->d_name));
    if (folder)
        closedir(folder);
    put_in_order(captures);
    if (captures->all.count)
        return true;
    if (captures->damaged.count)
        return pl_fail(error, "%s: save it again with jax.profiler.save_device_memory_profile",
                       captures->damaged.items[0]);
    return pl_fail(error,
                   "%s has no file of jax.profiler.save_device_memory_profile: give the folder "
                   "that holds them, or a snapshot of PyTorch",
                   path);
}

void pl_captures_free(pl_captures *captures) {
    PL_EACH (one, &captures->all)
        pl_array_free(&one->profile.samples);
    pl_array_free(&captures->all);
    pl_array_free(&captures->damaged);
    pl_arena_free(&captures->arena);
}

/* Buffers of one size, from one stack, on one device. Profiles have no buffer ids, so such buffers
 * in successive profiles are assumed to be the same ones. */
typedef struct {
    uint32_t space, stack;
    uint64_t bytes, wanted;
    pl_indexes objects;
} batch;

typedef struct {
    pl_importer to;
    pl_arena *arena;
    pl_map spaces, stacks, numbers;
    PL_ARRAY(batch) batches;
} series;

/* Devices are named as in `TFRT_CPU_1`, `cuda:1`, `CudaDevice(id=1)` or `TPU_1(process=0,…)`. */
static uint32_t space_of(series *all, const char *device) {
    static const char *const platforms[] = {"cpu", "cuda", "rocm", "tpu", "gpu", "metal", "neuron"};
    const char *platform = "device", *number = strpbrk(device, DIGITS);
    for (size_t i = PL_COUNT(platforms); i-- > 0;)
        platform = strcasestr(device, platforms[i]) ? platforms[i] : platform;
    const char *name = pl_intern_format(all->arena, "jax:%s:%lu", platform,
                                        number ? strtoul(number, NULL, 10) : 0);
    if (!pl_map_get(&all->spaces, (uintptr_t)name))
        pl_map_put(&all->spaces, (uintptr_t)name, pl_import_space(&all->to, name));
    return (uint32_t)pl_map_get(&all->spaces, (uintptr_t)name);
}

static uint32_t stack_of(series *all, const pl_pprof_frame *frame) {
    if (frame && !pl_map_get(&all->stacks, (uintptr_t)frame))
        pl_map_put(&all->stacks, (uintptr_t)frame,
                   pl_import_frame(&all->to, stack_of(all, frame->outer), frame->file,
                                   frame->function, frame->line));
    return frame ? (uint32_t)pl_map_get(&all->stacks, (uintptr_t)frame) : 0;
}

static void want(series *all, const pl_pprof_sample *sample, uint64_t count, uint64_t bytes) {
    batch new = {space_of(all, sample->device), stack_of(all, sample->stack), .bytes = bytes};
    uint64_t key = pl_hash(pl_hash(new.space, new.stack), bytes);
    pl_item_for(&all->batches, &all->numbers, key, new)->wanted += bytes ? count : 0;
}

/* Writes the releases before the allocations, so that no moment exceeds both profiles. */
static void write_changes(series *all, const pl_pprof *profile) {
    PL_EACH (sample, &profile->samples) {
        uint64_t each = sample->bytes / sample->count, larger = sample->bytes % sample->count;
        want(all, sample, sample->count - larger, each);
        if (larger)
            want(all, sample, larger, each + 1);
    }
    PL_EACH (one, &all->batches)
        for (; one->objects.count > one->wanted; one->objects.count--)
            pl_import_record(&all->to, PL_RECORD(TENSOR_RELEASE, *pl_last(&one->objects), 0), "");
    PL_EACH (one, &all->batches) {
        while (one->objects.count < one->wanted) {
            pl_push(&one->objects, ++all->to.last_id);
            pl_import_record(&all->to,
                             PL_RECORD(TENSOR, all->to.last_id, one->space, one->stack, one->bytes),
                             "");
        }
        one->wanted = 0;
    }
}

static bool have_times(const pl_captures *captures) {
    for (size_t i = 1; i < captures->all.count; i++)
        if (captures->all.items[i].modified < captures->all.items[i - 1].modified)
            return false;
    return captures->all.count == 1 ||
           pl_last(&captures->all)->modified > captures->all.items->modified;
}

static void write_notes(pl_importer *to, pl_captures *captures) {
    uint64_t code_bytes = 0;
    PL_EACH (one, &captures->all)
        code_bytes = PL_MAX(code_bytes, one->profile.code_bytes);
    PL_EACH (problem, &captures->damaged)
        pl_import_note(to, pl_intern_format(&captures->arena, "%s, and was left out", *problem));
    pl_import_note(
        to, "A profile has only the arrays of one moment, so the true peak may be higher, and "
            "there is no plan: for both, use `peakline run`");
    if (!have_times(captures))
        pl_import_note(to,
                       "The files' times do not follow their numbers, so each stands for a second");
    if (code_bytes)
        pl_import_note(to, pl_intern_format(&captures->arena, "Compiled code took up to %s more",
                                            pl_size(code_bytes).text));
}

int pl_write_captures(pl_stream *stream, pl_captures *captures, uint64_t *end) {
    series all = {pl_start_import(stream, captures->all.count == 1), .arena = &captures->arena};
    bool is_timed = have_times(captures);
    const pl_capture *first = captures->all.items;
    PL_EACH (one, &captures->all) {
        all.to.time = PL_MAX(all.to.time, is_timed ? one->modified - first->modified
                                                   : (uint64_t)(one - first) * NS_PER_S);
        write_changes(&all, &one->profile);
    }
    write_notes(&all.to, captures);
    PL_EACH (one, &all.batches)
        pl_array_free(&one->objects);
    pl_array_free(&all.batches);
    pl_map_free(&all.spaces);
    pl_map_free(&all.stacks);
    pl_map_free(&all.numbers);
    return pl_finish_import(&all.to, end);
}
