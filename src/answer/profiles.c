#include "answer/profiles.h"

#include "answer/build.h"
#include "base/keyed.h"
#include "model/operations.h"

typedef struct {
    const pl_answer *answer;
    pl_profile profile;
    pl_map numbers;
} builder;

const char *pl_frame_name(const pl_place *place) {
    return place->function ? place->function : place->module ? pl_base_name(place->module) : "?";
}

const char *pl_frame_title(pl_arena *arena, const pl_place *place) {
    return place->file ? pl_intern_format(arena, "%s (%s:%u)", pl_frame_name(place),
                                          pl_base_name(place->file), place->line)
                       : pl_frame_name(place);
}

static void add(builder *to, const pl_stack *stack, const char *leaf, uint64_t value) {
    if (!value)
        return;
    if (!stack->count && (!leaf || !*leaf))
        leaf = stack->library.module ? pl_base_name(stack->library.module) : "no line of yours";
    leaf = leaf && *leaf ? pl_intern(to->answer->arena, leaf) : NULL;
    uint64_t key = pl_hash(stack->count ? stack->key : 0, (uintptr_t)leaf);
    pl_item_for(&to->profile.weights, &to->numbers, key, (pl_weight){stack, leaf, 0})->value +=
        value;
    to->profile.total += value;
}

static void finish(pl_profiles *profiles, builder *of) {
    pl_keep(of->answer, &of->profile.weights);
    if (of->profile.total)
        pl_push(profiles, of->profile);
    pl_map_free(&of->numbers);
}

static void add_time(pl_profiles *profiles, const pl_answer *answer) {
    const pl_run *run = answer->run;
    builder to = {
        answer, .profile = {.name = "time", .meaning = "Running and waiting, summed over threads"}};
    PL_EACH (thread, &run->times.threads) {
        PL_EACH (at, &thread->stacks) {
            pl_time time = pl_time_at(run, pl_user_line(at->stack), at);
            add(&to, at->stack, NULL, time.cpu);
            add(&to, at->stack, "start-up and imports", time.import);
            for (size_t i = 0; i < PL_WAIT_KINDS; i++)
                if (time.waits[i])
                    add(&to, at->stack, PL_WORDS_IN(answer, "waiting: %s", pl_wait_names[i]),
                        time.waits[i]);
        }
    }
    finish(profiles, &to);
}

static void add_device_time(pl_profiles *profiles, const pl_answer *answer) {
    const pl_run *run = answer->run;
    builder to = {answer,
                  .profile = {.name = "device",
                              .meaning = "Time on the devices, at the lines that asked for it"}};
    PL_EACH_HEAP (heap, run) {
        for (uint32_t i = 0; i < heap->details.count && heap->kind != PL_HEAP_ARRAY; i++) {
            const pl_event *event = &heap->events.items[i];
            if (pl_is_operation(event) && !pl_was_paused(&run->times, event->time))
                add(&to, pl_stack_of(heap, i), pl_detail_of(heap, i).name,
                    heap->details.items[i].device_ns);
        }
    }
    finish(profiles, &to);
}

static void add_peak(pl_profiles *profiles, const pl_answer *answer, const pl_space_answer *space) {
    builder to = {answer, .profile = {space->title,
                                      PL_WORDS_IN(answer, "Alive at the peak of %s", space->title),
                                      .is_bytes = true}};
    PL_EACH (row, &space->at_peak.rows)
        add(&to, row->is.stack, row->what, row->bytes);
    finish(profiles, &to);
}

pl_profiles pl_profiles_of(const pl_answer *answer, size_t most_spaces) {
    pl_profiles profiles = {0};
    add_time(&profiles, answer);
    add_device_time(&profiles, answer);
    for (size_t i = 0; i < PL_MIN(answer->ranked.count, most_spaces); i++)
        add_peak(&profiles, answer, answer->ranked.items[i]);
    pl_keep(answer, &profiles);
    return profiles;
}
