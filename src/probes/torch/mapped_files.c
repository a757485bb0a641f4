/* Counts a mapped file by the tensors that are sliced from it.
 *
 * safetensors and torch.load(mmap=True) map a whole file as one storage, and make each tensor from
 * a slice of that. Reading one 4 MiB tensor from a 10 GiB file costs 4 MiB, so the file itself is
 * not an object. Each slice becomes one when an operator first uses it. All slices end when the
 * file is unmapped, since the pages that were read stay resident until then. */
#include "capture/memory.h"
#include "probes/torch/state.h"

static pl_torch_file *file_at(const pl_torch_state *state, const void *address) {
    PL_EACH (file, &state->files)
        if ((uintptr_t)address - (uintptr_t)file->address < file->bytes)
            return file;
    return NULL;
}

/* The index of the first slice that ends after an address, or else their count. */
static size_t slice_from(const pl_torch_file *file, const char *address) {
    pl_torch_storage *const *slices = file->slices.items;
    return PL_FIRST_WHERE(i, file->slices.count,
                          (const char *)slices[i]->address + slices[i]->bytes > address);
}

pl_torch_storage *pl_torch_slice_at(const pl_torch_state *state, const void *address) {
    const pl_torch_file *file = file_at(state, address);
    size_t at = file ? slice_from(file, address) : 0;
    return file && at < file->slices.count && file->slices.items[at]->address <= address
               ? file->slices.items[at]
               : NULL;
}

bool pl_torch_add_file(const void *address, uint64_t bytes) {
    pl_torch_state *state = pl_torch_wanted() ? pl_torch_lock() : NULL;
    if (!state)
        return false;
    bool is_added = pl_try_push(&state->files, (pl_torch_file){address, .bytes = bytes});
    pl_torch_unlock(state);
    return is_added;
}

bool pl_torch_lacks_slice(const pl_torch_state *state, const pl_torch_storage *found,
                          const void *address, uint64_t bytes) {
    if (found)
        return found->file && (uintptr_t)address + bytes > (uintptr_t)found->address + found->bytes;
    return bytes && file_at(state, address);
}

/* Slices never overlap: of a range that covers earlier ones, only the gaps are new. */
static void fill_gaps(pl_torch_state *state, pl_thread *thread, pl_torch_file *file,
                      const char *start, const char *end) {
    for (size_t at = slice_from(file, start); start < end; at++) {
        const char *next = at < file->slices.count ? file->slices.items[at]->address : end;
        if (start < next) {
            pl_torch_storage *slice =
                pl_reserve(&file->slices, 1)
                    ? pl_torch_add_storage(
                          state, thread,
                          (pl_torch_storage){start, (uint64_t)(PL_MIN(next, end) - start),
                                             .file = file->address, .is_mapped = true},
                          0)
                    : NULL;
            if (!slice)
                return;
            pl_open_gap(&file->slices, at);
            file->slices.items[at] = slice;
            pl_torch_own.allocations++;
        }
        start = (const char *)file->slices.items[at]->address + file->slices.items[at]->bytes;
    }
}

uint32_t pl_torch_add_slice(const void *address, uint64_t bytes) {
    pl_thread *thread;
    pl_torch_state *state = pl_torch_enter(&thread, true);
    if (!state)
        return 0;
    pl_torch_file *file = file_at(state, address);
    const char *start = address;
    if (file)
        fill_gaps(state, thread, file, start, PL_MIN(start + bytes, file->address + file->bytes));
    const pl_torch_storage *slice = pl_torch_slice_at(state, address);
    uint32_t object = slice ? slice->object : 0;
    pl_torch_leave(state, thread);
    return object;
}

bool pl_torch_remove_file(pl_torch_state *state, pl_thread *thread, const void *address) {
    pl_torch_file *file = file_at(state, address);
    if (!file)
        return false;
    PL_EACH (slice, &file->slices)
        pl_torch_remove_storage(state, thread, *slice, 0);
    pl_array_free(&file->slices);
    pl_remove(&state->files, (size_t)(file - state->files.items));
    return true;
}
