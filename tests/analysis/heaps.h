/* Small heaps for the tests of the simulator and of the plan. */
#ifndef HEAPS_H
#define HEAPS_H

#include "unit.h"

#include "model/builder.h"

/* Builds a heap with one space from words, each of which is one event. So the word number N is the
 * event N, and the position N is just before it. Objects are numbered as they are made, from 0.
 *
 *     +100   makes an object of 100 bytes        -2   releases object 2
 *     u2     uses object 2 and is done at once   q2   enqueues a use of it, which stays pending
 *     w      waits for the queue */
static inline pl_heap *build_heap(pl_run *run, const char *words) {
    static const pl_stack stack;
    pl_start_run(run);
    pl_builder device = pl_start_heap(run, pl_add_process(run), PL_HEAP_DEVICE);
    uint32_t space = pl_add_space(&device, (pl_space){.name = "cuda:0"});
    uint32_t queue = pl_add_queue(&device, &stack, space, true);
    for (pl_event_origin origin = {1, &stack, 1}; *words; origin.time++) {
        char kind = *words++, *rest = (char *)words;
        uint32_t number = kind == 'w' ? 0 : (uint32_t)strtoul(words, &rest, 10);
        words = rest + strspn(rest, " ");
        if (kind == '+') {
            pl_add_object(&device, origin, space, number);
        } else if (kind == '-') {
            pl_add_release(&device, origin, number);
        } else if (kind == 'w') {
            uint32_t wait = pl_add_event(&device, origin, PL_EVENT_WAIT, 0);
            pl_wait_for_queue(&device, wait, queue, origin.time);
        } else {
            uint32_t launch =
                pl_add_command(&device, origin, PL_LAUNCH, kind == 'q' ? queue : 0, 0, true);
            pl_add_use(&device, number, (pl_use){.event = launch, .mode = PL_USE_READ});
        }
    }
    pl_heap *heap = device.heap;
    heap->process->ending.known = true;
    pl_end_heap(&device);
    pl_end_run(run);
    return heap;
}

enum {
    THE_QUEUE = 1,
    MOST_RANDOM_OBJECTS = 10,
};

/* Objects of very different sizes come, are used and go. Half of the heaps have pending uses. */
static inline pl_heap *build_random_heap(pl_run *run, uint64_t *seed) {
    pl_text words = {0};
    bool is_live[MOST_RANDOM_OBJECTS] = {0}, enqueues = next_random(seed) % 2;
    for (uint32_t i = 0, made = 0; i < 60; i++) {
        uint32_t choice = next_random(seed) % 8, object = made ? next_random(seed) % made : 0;
        if (!made || (choice < 2 && made < MOST_RANDOM_OBJECTS)) {
            pl_text_add(&words, "+%u ", 1 + next_random(seed) % (choice ? 1000 : 20));
            is_live[made++] = true;
        } else if (choice == 2 && enqueues) {
            pl_text_add(&words, "w ");
        } else if (is_live[object] && choice < 5) {
            pl_text_add(&words, "%c%u ", enqueues ? 'q' : 'u', object);
        } else if (is_live[object] && choice == 5) {
            pl_text_add(&words, "-%u ", object);
            is_live[object] = false;
        }
    }
    pl_heap *heap = build_heap(run, words.items);
    pl_array_free(&words);
    return heap;
}

#endif
