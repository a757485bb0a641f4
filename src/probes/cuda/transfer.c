#include "probes/cuda/transfer.h"

#include "probes/cuda/hooks.h"
#include "walk/safe_reader.h"

enum {
    WORD = sizeof(uint64_t),
    /* An upload up to this size is searched for pointers throughout. Of a larger one the two ends
     * are, and the rest only if they have some. */
    SMALL_UPLOAD = 64 * 1024,
    END_SEARCHED = 4 * 1024,
    /* The driver may enqueue an upload of up to this size without waiting for the stream. */
    LONGEST_ENQUEUED = 64 * 1024,
};

typedef enum {
    ON_DEVICE,
    PINNED,
    PAGEABLE,
} side;

/* Device memory that the probe does not know, such as a module's variables, cannot be read. */
static bool is_readable(uint64_t address) {
    pl_safe_reader memory = {.guarded = true};
    pl_peek_byte(&memory, address);
    return !memory.failed;
}

static pl_range range_of(const pl_cu_transfer *transfer, const pl_cu_end_of_copy *end,
                         uint64_t base, uint64_t pitch, uint64_t rows) {
    return (pl_range){base + end->x + (end->y + end->z * rows) * pitch,
                      transfer->width,
                      transfer->height,
                      pitch,
                      transfer->depth,
                      pitch * rows};
}

static pl_range addresses_of(const pl_cu_transfer *transfer, const pl_cu_end_of_copy *end) {
    return range_of(transfer, end, end->base, end->pitch, end->rows);
}

static side side_of(const pl_cu_call *call, const pl_cu_transfer *transfer,
                    const pl_cu_end_of_copy *end) {
    if (end->type == CU_MEMORYTYPE_ARRAY)
        return ON_DEVICE;
    uint64_t address = addresses_of(transfer, end).offset;
    const pl_cu_block *block = pl_cu_block_at(&call->state->blocks, address);
    if (block)
        return block->kind == PL_CU_PINNED ? PINNED : ON_DEVICE;
    bool is_host = end->type == CU_MEMORYTYPE_HOST ||
                   (end->type == CU_MEMORYTYPE_UNIFIED && is_readable(address));
    return is_host ? PAGEABLE : ON_DEVICE;
}

bool pl_cu_transfer_may_wait(const pl_cu_call *call, const pl_cu_transfer *transfer) {
    side from = side_of(call, transfer, &transfer->from),
         to = side_of(call, transfer, &transfer->to);
    return from == PAGEABLE || to == PAGEABLE || (from != ON_DEVICE && to != ON_DEVICE) ||
           (!(call->flags & PL_CU_ASYNC) && from != to);
}

/* The driver also takes a source that the host cannot read: device memory that the call declares to
 * be the host's, or pinned memory to which only the device has been given access. */
typedef struct {
    pl_cu_call *call;
    pl_safe_reader memory;
    bool found;
} upload_search;

static void search_words(upload_search *search, uint64_t start, uint64_t size) {
    for (uint64_t at = 0; at + WORD <= size && !search->memory.failed; at += WORD)
        search->found |= pl_cu_store_word(search->call, pl_peek_word(&search->memory, start + at));
}

/* A pointer is aligned where it arrives, and need not be where it comes from. */
static void search_row(upload_search *search, uint64_t start, uint64_t size, uint64_t destination) {
    uint64_t skipped = PL_MIN(-destination % WORD, size);
    start += skipped;
    size = (size - skipped) / WORD * WORD;
    if (size > SMALL_UPLOAD) {
        search_words(search, start, END_SEARCHED);
        search_words(search, start + size - END_SEARCHED, END_SEARCHED);
    }
    if (size <= SMALL_UPLOAD || search->found)
        search_words(search, start, size);
}

static void search_upload(pl_cu_call *call, const pl_cu_transfer *transfer) {
    upload_search search = {call, {.guarded = true}, false};
    pl_range from = addresses_of(transfer, &transfer->from);
    uint64_t to = addresses_of(transfer, &transfer->to).offset;
    for (uint64_t row = 0;
         row < from.rows * from.slices && (search.found || row * from.width < SMALL_UPLOAD); row++)
        search_row(&search,
                   from.offset + row / from.rows * from.slice_pitch +
                       row % from.rows * from.row_pitch,
                   from.width, to);
}

static bool is_managed(const pl_cu_call *call, const pl_cu_end_of_copy *end) {
    const pl_cu_block *block =
        end->type == CU_MEMORYTYPE_ARRAY ? NULL : pl_cu_block_at(&call->state->blocks, end->base);
    return block && block->kind == PL_CU_MANAGED;
}

/* For a copy that brings to the device what the host may have written. */
static void look_for_pointers(const pl_cu_command *command, const pl_cu_transfer *transfer) {
    pl_cu_call *call = command->call;
    /* A graph reads its source only when it runs, and by then that may hold anything. */
    if (!command->queue)
        call->state->graphs_reach_everything = true;
    else if (!is_managed(call, &transfer->from))
        search_upload(call, transfer);
    else if (!is_managed(call, &transfer->to))
        pl_cu_escape_all(call, PL_ESCAPE_INDIRECT); /* Reading it could move or fault it. */
}

static void use_end(pl_cu_command *command, const pl_cu_transfer *transfer,
                    const pl_cu_end_of_copy *end, unsigned mode) {
    if (end->type != CU_MEMORYTYPE_ARRAY) {
        pl_cu_use_addresses(command, mode, addresses_of(transfer, end));
        return;
    }
    pl_cu_block *array = pl_map_get_pointer(&command->call->state->arrays, end->base);
    if (array && array->pitch)
        pl_cu_use(command, array, mode, range_of(transfer, end, 0, array->pitch, array->rows));
    else
        pl_cu_use(command, array, mode == PL_CU_READS ? mode : PL_CU_MAY_USE, (pl_range){0});
}

void pl_cu_add_transfer(pl_cu_command *command, const pl_cu_transfer *transfer) {
    pl_cu_call *call = command->call;
    uint64_t bytes = transfer->width * transfer->height * transfer->depth;
    if (!bytes)
        return;
    side from = side_of(call, transfer, &transfer->from),
         to = side_of(call, transfer, &transfer->to);
    pl_command_kind kind = (from == ON_DEVICE) == (to == ON_DEVICE) ? PL_COPY
                           : to == ON_DEVICE                        ? PL_UPLOAD
                                                                    : PL_DOWNLOAD;
    command->kind = !command->kind || command->kind == kind ? kind : PL_COPY;
    command->bytes += bytes;
    if (kind != PL_COPY && (from == PAGEABLE || to == PAGEABLE))
        command->flags |= PL_COMMAND_PAGEABLE;
    bool is_staged = kind == PL_UPLOAD && from == PAGEABLE;
    if (!(call->flags & PL_CU_ASYNC) && (from != ON_DEVICE || to != ON_DEVICE))
        command->flags |= (is_staged ? PL_COMMAND_STAGED : 0) |
                          (is_staged && bytes <= LONGEST_ENQUEUED ? 0 : PL_COMMAND_BLOCKING);
    use_end(command, transfer, &transfer->from, PL_CU_READS);
    use_end(command, transfer, &transfer->to, PL_CU_WRITES);
    if (pl_cu_kept_pointers_matter(call->state) && to == ON_DEVICE &&
        (from != ON_DEVICE || is_managed(call, &transfer->from)))
        look_for_pointers(command, transfer);
}
