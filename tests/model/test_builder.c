#include "unit.h"

#include "model/arrays.h"
#include "model/builder.h"

static pl_run run;
static pl_process *process;
static const pl_stack here, there;
static uint64_t clock_ns;

static int start(void **state) {
    (void)state;
    pl_start_run(&run);
    process = pl_add_process(&run);
    process->ending.known = true;
    return 0;
}

static int stop(void **state) {
    (void)state;
    pl_run_free(&run);
    return 0;
}

static pl_event_origin next(void) {
    return (pl_event_origin){++clock_ns, &here, 1};
}

static pl_builder heap_with(pl_process *owner, pl_heap_kind kind, const char *space) {
    pl_builder builder = pl_start_heap(&run, owner, kind);
    if (space)
        pl_add_space(&builder, (pl_space){.name = space});
    return builder;
}

static const pl_heap *finish(pl_builder *builder) {
    pl_end_heap(builder);
    pl_end_run(&run);
    return builder->heap;
}

static uint32_t command_on(pl_builder *builder, pl_command_kind kind, uint32_t queue,
                           uint32_t object, unsigned mode) {
    uint32_t command = pl_add_command(builder, next(), kind, queue, 0, true);
    pl_add_use(builder, object, (pl_use){.event = command, .mode = mode});
    return command;
}

TEST(the_peak_counts_what_is_alive_and_the_floor_what_is_needed) {
    pl_builder device = heap_with(process, PL_HEAP_DEVICE, "cuda:0");
    uint32_t small = pl_add_object(&device, next(), 0, 100);
    uint32_t large = pl_add_object(&device, next(), 0, 300);
    uint32_t upload = command_on(&device, PL_UPLOAD, 0, large, PL_USE_WRITE | PL_USE_DECLARED);
    command_on(&device, PL_LAUNCH, 0, small, PL_USE_READ);
    uint32_t launch = command_on(&device, PL_LAUNCH, 0, large, PL_USE_READ);
    pl_add_release(&device, next(), small);
    pl_add_release(&device, next(), large);
    const pl_heap *heap = finish(&device);
    assert_int_equal(heap->spaces.items[0].peak_bytes, 100 + 300);
    assert_int_equal(heap->spaces.items[0].peak_event, heap->objects.items[large].made);
    assert_true(heap->spaces.items[0].floor_known);
    assert_int_equal(heap->spaces.items[0].floor_bytes, 300);
    assert_true(heap->events.items[upload].flags & PL_INITIALISES);
    assert_int_equal(heap->objects.items[large].first_use, launch);
}

TEST(a_released_object_lasts_until_a_wait_covers_its_command) {
    pl_builder device = heap_with(process, PL_HEAP_DEVICE, "opencl:0");
    uint32_t busy = pl_add_queue(&device, &here, 0, true);
    uint32_t idle = pl_add_queue(&device, &here, 0, true);
    uint32_t first = pl_add_object(&device, next(), 0, 100);
    uint32_t launch = command_on(&device, PL_LAUNCH, busy, first, PL_USE_READ);
    pl_add_release(&device, next(), first);
    pl_wait_for_queue(&device, pl_add_event(&device, next(), PL_EVENT_WAIT, 0), idle, UINT64_MAX);
    pl_add_object(&device, next(), 0, 20);
    uint32_t wait = pl_add_event(&device, next(), PL_EVENT_WAIT, 0);
    pl_wait_for_queue(&device, wait, busy, UINT64_MAX);
    pl_add_object(&device, next(), 0, 50);
    const pl_heap *heap = finish(&device);
    assert_int_equal(heap->objects.items[first].ended, wait);
    assert_int_equal(heap->spaces.items[0].peak_bytes, 100 + 20);
    assert_int_equal(pl_site_of(heap, wait)->waited_for.count, 1);
    assert_int_equal(pl_site_of(heap, wait)->waited_for.items[0], heap->events.items[launch].site);
}

TEST(a_wait_covers_what_its_command_depends_on_and_nothing_else) {
    pl_builder device = heap_with(process, PL_HEAP_DEVICE, "opencl:0");
    uint32_t queue = pl_add_queue(&device, &here, 0, false), commands[3];
    for (size_t i = 0; i < PL_COUNT(commands); i++)
        commands[i] = pl_add_command(&device, next(), PL_LAUNCH, queue, 0, false);
    pl_add_dependency(&device, commands[2], commands[0]);
    uint32_t wait = pl_add_event(&device, next(), PL_EVENT_WAIT, 0);
    pl_wait_for_command(&device, wait, commands[2]);
    const pl_heap *heap = finish(&device);
    assert_int_equal(heap->covered.items[commands[0]], wait);
    assert_int_equal(heap->covered.items[commands[1]], PL_NONE);
    assert_int_equal(heap->covered.items[commands[2]], wait);
}

TEST(a_site_is_one_kind_of_event_from_one_stack_and_thread) {
    pl_builder host = heap_with(process, PL_HEAP_HOST, NULL);
    const pl_event_origin origins[] = {{1, &here, 1}, {2, &here, 1}, {3, &there, 1}, {4, &here, 2}};
    for (size_t i = 0; i < PL_COUNT(origins); i++)
        pl_add_object(&host, origins[i], 0, 8);
    pl_add_release(&host, (pl_event_origin){5, &here, 1}, 0);
    assert_int_equal(host.heap->sites.count, 4);
    assert_int_equal(pl_site_of(host.heap, 0)->count, 2);
    pl_move_event(&host, 1, &there);
    const pl_heap *heap = finish(&host);
    assert_int_equal(pl_site_of(heap, 0)->count, 1);
    assert_ptr_equal(pl_site_of(heap, 1), pl_site_of(heap, 2));
    assert_int_equal(pl_site_of(heap, 1)->count, 2);
}

TEST(a_tensor_is_needed_until_its_last_use_seen_or_hidden) {
    pl_builder torch = heap_with(process, PL_HEAP_TENSOR, "torch:cpu");
    uint32_t early = pl_add_object(&torch, next(), 0, 8),
             late = pl_add_object(&torch, next(), 0, 8);
    uint32_t scratch = pl_add_object(&torch, next(), 0, 8);
    uint32_t add = pl_add_operator(&torch, next(), (pl_operator){.name = "aten::add"});
    pl_add_use(&torch, early, (pl_use){.event = add, .mode = PL_USE_READ});
    pl_add_use(&torch, late, (pl_use){.event = add, .mode = PL_USE_READ});
    pl_add_operator(&torch, next(), (pl_operator){.name = "aten::mul"});
    pl_add_release(&torch, next(), early);
    uint32_t compiled = pl_add_operator(&torch, next(), (pl_operator){0});
    pl_push(&torch.hidden_uses, compiled);
    pl_add_release(&torch, next(), late);
    uint32_t end = pl_add_release(&torch, next(), scratch);
    const pl_heap *heap = finish(&torch);
    assert_int_equal(heap->objects.items[early].last_use, add);
    assert_int_equal(heap->objects.items[late].last_use, compiled);
    assert_int_equal(heap->objects.items[scratch].last_use, end - 1);
}

TEST(what_is_alive_when_a_process_fails_has_an_unknown_future) {
    pl_builder device = heap_with(process, PL_HEAP_DEVICE, "cuda:0");
    uint32_t gone = pl_add_object(&device, next(), 0, 8);
    pl_add_release(&device, next(), gone);
    uint32_t cleaned_up = pl_add_object(&device, next(), 0, 8);
    pl_add_release(&device, next(), cleaned_up);
    process->ending.code = 1;
    const pl_heap *heap = finish(&device);
    assert_false(heap->objects.items[gone].unknown_future);
    assert_true(heap->objects.items[cleaned_up].unknown_future);
}

static void add_spaces(pl_process *owner, pl_heap_kind kind, const char *const *names) {
    pl_builder builder = heap_with(owner, kind, NULL);
    for (; names && *names; names++)
        pl_add_space(&builder, (pl_space){.name = *names});
    pl_end_heap(&builder);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(a_frameworks_space_has_its_own_processs_device_as_parent) {
    pl_process *other = pl_add_process(&run);
    add_spaces(other, PL_HEAP_TENSOR, NAMES("torch:cuda:1"));
    add_spaces(process, PL_HEAP_DEVICE, NAMES("cuda:11", "cuda:1", "opencl:1", "pool:mine"));
    add_spaces(process, PL_HEAP_TENSOR,
               NAMES("torch:cuda:1", "cupy:11", "torch:cpu", "jax:cuda:2"));
    add_spaces(process, PL_HEAP_ARRAY, NAMES("pyopencl:1"));
    pl_end_run(&run);
    const pl_heap *devices = process->heaps[PL_HEAP_DEVICE],
                  *arrays = process->heaps[PL_HEAP_ARRAY];
    const pl_space *drivers = devices->spaces.items,
                   *tensors = process->heaps[PL_HEAP_TENSOR]->spaces.items;
    assert_ptr_equal(tensors[0].parent, &drivers[1]);
    assert_ptr_equal(tensors[1].parent, &drivers[0]);
    assert_null(tensors[2].parent);
    assert_null(tensors[3].parent);
    assert_null(other->heaps[PL_HEAP_TENSOR]->spaces.items[0].parent);
    assert_int_equal(tensors[0].kind, PL_SPACE_FRAMEWORK);
    assert_int_equal(drivers[2].kind, PL_SPACE_DRIVER);
    assert_int_equal(drivers[3].kind, PL_SPACE_USER_POOL);

    uint32_t space = 0;
    assert_ptr_equal(pl_paired_heap(arrays, &space), devices);
    assert_int_equal(space, 2);
    assert_ptr_equal(pl_paired_heap(devices, &space), arrays);
    assert_int_equal(space, 0);
    assert_null(pl_paired_heap(devices, &space));
}

TEST(heaps_are_listed_by_start_with_the_hosts_last) {
    pl_process *earlier = pl_add_process(&run), *shell = pl_add_process(&run);
    process->first_time = 20;
    earlier->first_time = 10;
    add_spaces(process, PL_HEAP_HOST, NULL);
    add_spaces(process, PL_HEAP_DEVICE, NAMES("cuda:0"));
    add_spaces(process, PL_HEAP_TENSOR, NAMES("torch:cuda:0"));
    add_spaces(earlier, PL_HEAP_HOST, NULL);
    add_spaces(shell, PL_HEAP_HOST, NULL);
    pl_end_run(&run);
    assert_int_equal(run.processes.count, 3);
    pl_drop_heap(shell->heaps[PL_HEAP_HOST]);
    pl_list_heaps(&run);
    const pl_heap *expected[] = {process->heaps[PL_HEAP_TENSOR], process->heaps[PL_HEAP_DEVICE],
                                 earlier->heaps[PL_HEAP_HOST], process->heaps[PL_HEAP_HOST]};
    assert_int_equal(run.processes.count, 2);
    assert_int_equal(run.heaps.count, PL_COUNT(expected));
    for (size_t i = 0; i < PL_COUNT(expected); i++) {
        assert_ptr_equal(run.heaps.items[i], expected[i]);
        assert_int_equal(expected[i]->index, i);
    }
}

#define WITH_RUN(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RUN(the_peak_counts_what_is_alive_and_the_floor_what_is_needed),
        WITH_RUN(a_released_object_lasts_until_a_wait_covers_its_command),
        WITH_RUN(a_wait_covers_what_its_command_depends_on_and_nothing_else),
        WITH_RUN(a_site_is_one_kind_of_event_from_one_stack_and_thread),
        WITH_RUN(a_tensor_is_needed_until_its_last_use_seen_or_hidden),
        WITH_RUN(what_is_alive_when_a_process_fails_has_an_unknown_future),
        WITH_RUN(a_frameworks_space_has_its_own_processs_device_as_parent),
        WITH_RUN(heaps_are_listed_by_start_with_the_hosts_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
