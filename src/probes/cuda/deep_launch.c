/* Each context has one arena on its device: a table of every object, and then blocks for as many as
 * there is room for, the kernel's arguments first. Between launches all blocks are zeros. */
#include "capture/probes/table.h"
#include "probes/cuda/deep.h"

enum {
    MOST_TARGETS = 1 << 16,
    BLOCKS_OFFSET = sizeof(pl_tally_table) + MOST_TARGETS * sizeof(pl_target),
    ARENA_BYTES = 32 << 20,
    FIRST_MAJOR_WITH_TMA = 9,
};

static void add_aim(pl_cu_aims *aims, uint64_t start, uint64_t size, pl_deep_object object,
                    bool is_torchs) {
    if (size)
        pl_cu_require(
            pl_try_push(aims, (pl_cu_aim){pl_target_at(start, size), object, is_torchs, false}));
}

static void add_tensor(void *aims, uint32_t object, uint64_t address, uint64_t bytes) {
    add_aim(aims, address, bytes, (pl_deep_object){object, true}, true);
}

/* qsort may use the program's allocator. */
static void sort_by_address(pl_cu_aims *aims) {
    for (size_t gap = aims->count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11) {
        for (size_t i = gap; i < aims->count; i++) {
            pl_cu_aim moved = aims->items[i];
            size_t at = i;
            for (; at >= gap && aims->items[at - gap].target.start > moved.target.start; at -= gap)
                aims->items[at] = aims->items[at - gap];
            aims->items[at] = moved;
        }
    }
}

/* A pool's segments have escaped, so what lies within them overlaps nothing here. */
void pl_cu_list_aims(const pl_cu_state *state, pl_cu_aims *aims) {
    const pl_cu_blocks *lists[] = {&state->blocks, &state->carved};
    for (size_t i = 0; i < PL_COUNT(lists); i++)
        PL_EACH (block, lists[i])
            if (!(*block)->escaped)
                add_aim(aims, (*block)->start, (*block)->size,
                        (pl_deep_object){(*block)->object, (*block)->is_carved}, false);
    if (state->has_pool)
        PL_TELL_PROBES(visit_device_storages, (add_tensor, aims));
    sort_by_address(aims);
}

pl_cu_aim *pl_cu_aim_at(const pl_cu_aims *aims, uint64_t address) {
    size_t low = PL_FIRST_WHERE(i, aims->count, aims->items[i].target.start > address);
    pl_cu_aim *aim = low ? &aims->items[low - 1] : NULL;
    return aim && address - aim->target.start < aim->target.size ? aim : NULL;
}

static bool has_no_static_shared_memory(CUfunction function, CUdevice device) {
    const CUfunction_attribute size = CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
    int bytes = 0;
    bool is_known =
        (pl_cu.cuFuncGetAttribute &&
         pl_cu.cuFuncGetAttribute(&bytes, size, function) == CUDA_SUCCESS) ||
        (pl_cu.cuKernelGetAttribute &&
         pl_cu.cuKernelGetAttribute(&bytes, size, (CUkernel)function, device) == CUDA_SUCCESS);
    return is_known && !bytes;
}

/* One end of every TMA copy is in shared memory, so a kernel that has none makes no such copy. */
bool pl_cu_cannot_use_tma(const pl_cu_arguments *launch) {
    uint32_t device = 0;
    int major = 0;
    if (pl_cu_sanitized_device(NULL, &device) != CUPTI_SUCCESS || !pl_cu.cuDeviceGetAttribute ||
        pl_cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                   (CUdevice)device) != CUDA_SUCCESS)
        return false;
    return major < FIRST_MAJOR_WITH_TMA ||
           (!launch->shared_bytes &&
            has_no_static_shared_memory(launch->function, (CUdevice)device));
}

/* A collective's kernel ends only once its peers have been launched, perhaps by this very thread,
 * so it cannot be waited for. */
static bool list_if_chosen(pl_cu_watch *watch, const pl_san_launch *launch) {
    const char *name = launch->name ? launch->name : "";
    pl_cu_patching patching = pl_cu_patching_of(launch->module);
    pl_cu_call call = {0};
    if (watch->launches > 1 || strstr(name, "nccl") || strstr(name, "nvshmem") || !patching ||
        !pl_cu_begin(&call, false))
        return false;
    bool is_chosen = call.state->is_on && pl_cu_may_wait(call.state) && pl_deep_chooses(name);
    if (is_chosen && patching == PL_CU_PATCHED_BUT_FOR_TMA && !watch->cannot_use_tma) {
        pl_cu_note_once(
            &call, PL_CU_NOTE_TMA,
            "This libsanitizer-public cannot see the TMA copies of this GPU, so kernels "
            "with shared memory are not observed: pip install -U nvidia-cuda-sanitizer-api");
        is_chosen = false;
    }
    if (is_chosen)
        pl_cu_list_aims(call.state, &watch->aims);
    pl_cu_end(&call);
    return is_chosen && watch->aims.count <= MOST_TARGETS;
}

static char *arena_of(pl_cu_deep_state *state, const pl_san_launch *launch) {
    pl_acquire(&state->patching);
    void *arena = pl_map_get_pointer(&state->arenas, (uintptr_t)launch->context);
    if (!arena && (pl_san.Alloc(launch->context, &arena, ARENA_BYTES) ||
                   pl_san.Memset(arena, 0, ARENA_BYTES, launch->stream) ||
                   !pl_map_put_pointer(&state->arenas, (uintptr_t)launch->context, arena)))
        arena = NULL;
    pl_release(&state->patching);
    return arena;
}

static size_t table_bytes(const pl_cu_watch *watch) {
    return sizeof(pl_tally_table) + watch->aims.count * sizeof(pl_target);
}

static bool send_table(pl_cu_watch *watch, char *arena, void *stream) {
    pl_tally_table *table = pl_allocate(table_bytes(watch));
    if (!table)
        return false;
    pl_target *targets = (pl_target *)(table + 1);
    *table = (pl_tally_table){(pl_target *)(arena + sizeof *table), watch->aims.count, false};
    PL_EACH (word, &watch->arguments) {
        pl_cu_aim *aim = pl_cu_aim_at(&watch->aims, *word);
        if (aim)
            aim->is_argument = true;
    }
    size_t used = BLOCKS_OFFSET;
    for (int arguments = true; arguments >= 0; arguments--) {
        for (size_t i = 0; i < watch->aims.count; i++) {
            if (watch->aims.items[i].is_argument != arguments)
                continue;
            targets[i] = watch->aims.items[i].target;
            targets[i].block = used + pl_block_bytes(&targets[i]) <= ARENA_BYTES
                                   ? (pl_word64 *)(arena + used)
                                   : NULL;
            used += targets[i].block ? pl_block_bytes(&targets[i]) : 0;
        }
    }
    bool is_sent = !pl_san.MemcpyHostToDeviceAsync(arena, table, table_bytes(watch), stream);
    pl_free(table, table_bytes(watch));
    return is_sent;
}

void pl_cu_launch_begins(const pl_san_launch *launch) {
    pl_cu_deep_state *state = pl_cu_own_deep_state();
    pl_cu_watch *watch = pl_cu_own_watch();
    char *arena = NULL;
    if (watch && !watch->table && ++watch->launches && list_if_chosen(watch, launch)) {
        pl_acquire(&state->observing);
        arena = arena_of(state, launch);
        watch->table = arena = arena && send_table(watch, arena, launch->stream) ? arena : NULL;
        if (!arena)
            pl_release(&state->observing);
    }
    if (pl_san.SetLaunchCallbackData(launch->launch, launch->function, launch->stream, arena) &&
        arena) {
        watch->table = NULL;
        pl_release(&state->observing);
    }
}

static bool fetch(pl_target *own, const pl_target *seen, void *stream) {
    own->modes = seen->modes;
    if (!seen->modes || !seen->block)
        return true;
    size_t size = pl_block_bytes(own);
    own->block = pl_allocate(size);
    return own->block && !pl_san.MemcpyDeviceToHost(own->block, seen->block, size, stream) &&
           !pl_san.Memset(seen->block, 0, size, stream);
}

void pl_cu_launch_ends(const pl_san_launch *launch) {
    pl_cu_watch *watch = pl_cu_own_watch();
    if (!watch || !watch->table)
        return;
    pl_tally_table *table = pl_allocate(table_bytes(watch));
    bool is_read =
        !pl_san.StreamSynchronize(launch->stream) && table &&
        !pl_san.MemcpyDeviceToHost(table, watch->table, table_bytes(watch), launch->stream);
    for (size_t i = 0; is_read && i < watch->aims.count; i++)
        is_read =
            fetch(&watch->aims.items[i].target, (const pl_target *)(table + 1) + i, launch->stream);
    if (!is_read)
        pl_san.Memset(watch->table, 0, ARENA_BYTES, launch->stream);
    /* The next launch may be on another stream. */
    watch->seen_launches +=
        !pl_san.StreamSynchronize(launch->stream) && is_read && !table->is_blind;
    pl_free(table, table_bytes(watch));
    watch->table = NULL;
    pl_release(&pl_cu_own_deep_state()->observing);
}
