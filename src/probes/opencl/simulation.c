#include "probes/opencl/simulation.h"

#include "capture/deep/runtime/simulator.h"
#include "capture/exports.h"

static const pl_simulator *_Atomic simulator;

void pl_cl_find_simulator(void) {
    if (pl_is_deep() && !simulator)
        simulator = pl_find_export(PL_SIMULATOR_NAME);
}

bool pl_cl_is_simulated(void) {
    return simulator != NULL;
}

/* Invalidates the cached summaries of the written slices. Without a tally block, that is all of
 * them. */
static void note_writes(pl_cl_memory *memory, const pl_target *target) {
    const pl_word64 *heat =
        target->block ? target->block + target->half_words + PL_TALLY_HEAT : NULL;
    for (size_t i = 0; memory->pieces && i < PL_SLICES; i++)
        if (!heat || heat[i])
            pl_forget_pieces(memory->pieces, memory->size, i * pl_slice_bytes(target),
                             (i + 1) * pl_slice_bytes(target));
}

static void record_values(pl_cl_call *call, pl_cl_memory *memory) {
    if (!memory->contents || memory->escaped || memory->size < PL_LEAST_SUMMARISED)
        return;
    if (!memory->pieces && memory->size >= 16 * sizeof *memory->pieces)
        memory->pieces = pl_allocate(sizeof *memory->pieces);
    pl_summary summary = pl_deep_summarise(memory->contents, memory->size, memory->pieces);
    pl_deep_record_values(call->thread, (pl_deep_object){memory->object, false}, &summary);
}

void pl_cl_simulated(pl_cl_call *call, pl_cl_memory *memory, uint32_t command) {
    pl_simulated_buffer buffer = simulator ? simulator->take_buffer() : (pl_simulated_buffer){0};
    if (!buffer.address || buffer.size < memory->size)
        return;
    pl_cl_add_limit(call, PL_LIMIT_SIMULATED);
    memory->simulated_at = buffer.address;
    memory->contents = buffer.contents;
    if (!command)
        return;
    pl_deep_record_observation(call->thread, command, PL_UPLOAD, call->stack, 0, 0);
    record_values(call, memory);
}

static size_t position_of(const pl_cl_watch *watch, uint32_t object) {
    size_t at = 0;
    while (at < watch->aims.count && watch->aims.items[at].object != object)
        at++;
    return at;
}

void pl_cl_aim_at(pl_cl_watch *watch, const pl_cl_memory *root, const pl_cl_use *use) {
    size_t at = position_of(watch, root->object);
    if (at < watch->aims.count) {
        watch->aims.items[at].mode |= use->mode;
        watch->aims.items[at].type = watch->aims.items[at].type == use->type ? use->type : 0;
        return;
    }
    if (!root->simulated_at || !root->size || !pl_reserve(&watch->targets, 1) ||
        !pl_reserve(&watch->aims, 1))
        return;
    while (at && watch->targets.items[at - 1].start > root->simulated_at)
        at--;
    pl_open_gap(&watch->targets, at);
    pl_open_gap(&watch->aims, at);
    watch->targets.items[at] = pl_target_at(root->simulated_at, root->size);
    watch->aims.items[at] =
        (pl_cl_aim){(cl_mem)root->handle, root->object, use->type, use->mode, false};
}

/* Returns false once any command depends on a user event: waiting for that command, or for any
 * later one, could hang. */
static bool list_uses(pl_cl_command *command) {
    pl_cl_call call;
    if (!pl_cl_begin(&call, NULL))
        return false;
    for (cl_uint i = 0; i < command->after_count; i++)
        if (!pl_cl_event_command(call.state, command->after[i]))
            pl_cl_add_limit(&call, PL_LIMIT_HOST_GATES);
    bool can_run =
        (call.state->limits & (PL_LIMIT_SIMULATED | PL_LIMIT_HOST_GATES)) == PL_LIMIT_SIMULATED;
    command->watch->is_listing = true;
    pl_cl_add_all_uses(&call, command);
    command->watch->is_listing = false;
    pl_cl_end(&call);
    return can_run;
}

void pl_cl_simulate(pl_cl_command *command) {
    pl_cl_watch *watch = command->watch;
    if (!simulator || !list_uses(command))
        return;
    bool is_chosen = watch->kernel && pl_deep_chooses(watch->kernel);
    pl_tally_table table = {watch->targets.items, watch->targets.count, false};
    PL_EACH (target, &watch->targets)
        target->block = is_chosen ? pl_allocate(pl_block_bytes(target)) : NULL;
    simulator->aim(is_chosen ? &table : NULL);
    watch->has_run = pl_cl_next.clFinish(command->queue) == CL_SUCCESS;
    watch->was_seen = simulator->aim(NULL) && watch->has_run;
}

bool pl_cl_add_seen_use(pl_cl_call *call, pl_cl_watch *watch, uint32_t object) {
    size_t at = position_of(watch, object);
    if (!watch->was_seen || at == watch->aims.count)
        return false;
    if (!watch->aims.items[at].is_recorded)
        pl_cl_add_object(call, object, PL_USE_OBSERVED | (unsigned)watch->targets.items[at].modes,
                         (pl_range){0});
    return watch->aims.items[at].is_recorded = true;
}

void pl_cl_record_watch(pl_cl_call *call, const pl_cl_command *command, uint32_t id) {
    const pl_cl_watch *watch = command->watch;
    bool is_launch = command->kind == PL_LAUNCH,
         is_known = is_launch ? watch->was_seen : watch->has_run;
    if (is_launch || (is_known && watch->aims.count))
        pl_deep_record_observation(call->thread, id, command->kind, call->stack, command->name,
                                   is_known ? 0 : PL_OBSERVATION_SKIPPED);
    for (size_t i = 0; i < watch->aims.count; i++) {
        const pl_cl_aim *aim = &watch->aims.items[i];
        const pl_target *target = &watch->targets.items[i];
        /* One of the program's callbacks may have released it meanwhile. */
        pl_cl_memory *memory = pl_cl_find_memory(call->state, aim->handle);
        memory = memory && memory->object == aim->object ? memory : NULL;
        if (memory && (!is_known || is_launch || aim->mode & PL_USE_WRITE))
            note_writes(memory, is_known ? target : &(pl_target){.size = memory->size});
        if (is_known && target->modes)
            pl_deep_record_access(call->thread, (pl_deep_object){aim->object, false}, aim->type,
                                  target);
        if (is_known && memory && (is_launch ? target->modes : aim->mode) & PL_USE_WRITE)
            record_values(call, memory);
    }
}

void pl_cl_watch_free(pl_cl_watch *watch) {
    PL_EACH (target, &watch->targets)
        pl_free(target->block, pl_block_bytes(target));
    pl_array_free(&watch->targets);
    pl_array_free(&watch->aims);
}
