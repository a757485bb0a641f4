#include "report/page/data.h"

#include "answer/profiles.h"
#include "base/gzip.h"
#include "base/keyed.h"

enum {
    FIRST_BUDGET = 300 * 1000,
    LEAST_BUDGET = 4000,
    LARGEST_PACKED = 6 << 20, /* Base 64 adds a third. */
    SOURCE_BYTES_PER_ITEM = 16,
    LONGEST_TEXT = 400,
};

uint32_t pl_page_number(pl_page_table *table, uint64_t key, const void *item) {
    if (!item)
        return 0;
    const void **known = pl_item_for(&table->all, &table->numbers, key, item);
    return (uint32_t)(known - table->all.items) + 1;
}

void pl_page_table_free(pl_page_table *table) {
    pl_array_free(&table->all);
    pl_map_free(&table->numbers);
}

uint32_t pl_page_text(pl_page_data *data, const char *text) {
    if (!text || !*text)
        return 0;
    text = pl_intern(&data->arena, text);
    return pl_page_number(&data->texts, (uintptr_t)text, text);
}

uint32_t pl_page_place(pl_page_data *data, const pl_place *place) {
    if (!place)
        return 0;
    uint64_t key = pl_place_key(place);
    if (!pl_map_get(&data->places.numbers, key))
        place = memcpy(pl_arena_new(&data->arena, pl_place, 1), place, sizeof *place);
    return pl_page_number(&data->places, key, place);
}

uint32_t pl_page_stack(pl_page_data *data, const pl_stack *stack) {
    return pl_page_number(&data->stacks, stack->key, stack->count ? stack : NULL);
}

void pl_page_row(pl_json *json, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        pl_json_signed(json, NULL, numbers[i]);
}

static void put_space(pl_page_data *data, const pl_space_answer *space, size_t budget) {
    pl_json *json = &data->json;
    const pl_heap *heap = space->heap;
    pl_page_space state = {data, space, .budget = budget};
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "title", pl_intern_printable(&data->arena, space->title));
    pl_json_number(json, "part", heap->index);
    pl_json_number(json, "pid", heap->process->pid);
    pl_json_bool(json, "isHost", heap->kind == PL_HEAP_HOST);
    pl_json_number(json, "eventCount", heap->events.count);
    pl_json_number(json, "peak", space->peak_bytes);
    pl_json_number(json, "peakEvent", space->peak_event);
    pl_json_number(json, "floor", space->floor_bytes);
    pl_json_maybe(json, "failureEvent", space->failure, space->failure ? space->failure->event : 0);
    pl_page_lives(&state);
    pl_page_moments(&state);
    pl_page_curves(&state);
    pl_page_lanes(&state);
    pl_page_inside(&state);
    pl_page_kinds(&state);
    pl_json_close(json, '}');
    pl_array_free(&state.moments);
    pl_array_free(&state.starts);
    pl_page_table_free(&state.kinds);
}

static void put_line(pl_page_data *data, const pl_line *line) {
    const pl_run *run = data->answer->run;
    pl_time_figures figures = pl_figures_of_line(run, line);
    pl_json *json = &data->json;
    pl_json_open(json, NULL, '{');
    pl_json_number(json, "place", pl_page_place(data, line->place));
    pl_json_number(json, "running", line->time.cpu);
    pl_json_number(json, "python", figures.kind_ns[PL_PYTHON]);
    pl_json_number(json, "native", figures.kind_ns[PL_NATIVE]);
    pl_json_number(json, "system", figures.kind_ns[PL_SYSTEM]);
    pl_json_number(json, "waiting", figures.waiting_ns);
    pl_json_number(json, "imports", line->time.import);
    pl_json_number(json, "device", pl_line_device_ns(run, line));
    pl_json_number(json, "hostPeak", line->peak_bytes);
    pl_json_number(json, "allocated", line->alloc_bytes);
    pl_json_number(json, "copied", line->copy_bytes);
    pl_json_number(json, "transfers", line->transfer_bytes);
    pl_json_number(json, "kernels", pl_page_text(data, pl_join(&data->arena, &line->kernels)));
    pl_json_close(json, '}');
}

static void put_lines(pl_page_data *data) {
    const pl_lines *lines = &data->answer->time.lines;
    size_t left = data->budget / 16;
    PL_JSON_ARRAY (&data->json, "lines")
        for (size_t i = 0; i < PL_MIN(lines->count, left); i++)
            if (lines->items[i].place && lines->items[i].place->file)
                put_line(data, &lines->items[i]);
}

static int heaviest_first(const void *left, const void *right) {
    return PL_ORDER(((const pl_weight *)right)->value, ((const pl_weight *)left)->value);
}

static void put_profiles(pl_page_data *data, size_t space_count) {
    pl_json *json = &data->json;
    pl_profiles profiles = pl_profiles_of(data->answer, space_count);
    PL_JSON_OBJECTS (json, "profiles", profile, &profiles) {
        uint64_t rest = profile->total;
        pl_sort(&profile->weights, heaviest_first);
        profile->weights.count = PL_MIN(profile->weights.count, data->budget / 16);
        pl_json_string(json, "name", pl_intern_printable(&data->arena, profile->name));
        pl_json_string(json, "meaning", pl_intern_printable(&data->arena, profile->meaning));
        pl_json_bool(json, "isBytes", profile->is_bytes);
        pl_json_open(json, "weights", '[');
        PL_EACH (weight, &profile->weights) {
            PL_PAGE_ROW(json, pl_page_stack(data, weight->stack), pl_page_text(data, weight->leaf),
                        (int64_t)weight->value);
            rest -= weight->value;
        }
        if (rest)
            PL_PAGE_ROW(json, 0, pl_page_text(data, "many small stacks"), (int64_t)rest);
        pl_json_close(json, ']');
    }
}

static void put_stacks_and_places(pl_page_data *data) {
    pl_json *json = &data->json;
    PL_JSON_LIST (json, "stacks", item, &data->stacks.all) {
        const pl_stack *stack = *item;
        PL_JSON_ARRAY (json, NULL)
            for (size_t i = 0; i < stack->count; i++)
                pl_json_number(json, NULL, pl_page_place(data, pl_frame_at(stack, i)));
    }
    PL_JSON_LIST (json, "places", item, &data->places.all) {
        const pl_place *place = *item;
        PL_PAGE_ROW(json, pl_page_text(data, pl_place_text(&data->arena, place)),
                    pl_page_number(&data->files, (uintptr_t)place->file, place->file), place->line,
                    pl_page_text(data, pl_frame_name(place)));
    }
}

static void put_files(pl_page_data *data) {
    pl_json *json = &data->json;
    size_t room = data->budget * SOURCE_BYTES_PER_ITEM;
    pl_text text = {0};
    PL_JSON_OBJECTS (json, "files", path, &data->files.all) {
        const pl_source *source = pl_shown_source(&data->answer->run->symbols, *path);
        bool fits = source && source->size <= room;
        text.count = 0;
        if (fits) {
            room -= source->size;
            pl_text_add_printable(&text, source->text, source->size, "\t\n\r\f");
        }
        pl_json_string(json, "path", pl_intern_printable(&data->arena, *path));
        pl_json_string(json, "text", fits ? pl_text_string(&text) : NULL);
    }
    pl_array_free(&text);
}

static void put_texts(pl_page_data *data) {
    pl_text text = {0};
    PL_JSON_LIST (&data->json, "texts", item, &data->texts.all) {
        size_t length = strlen(*item);
        text.count = 0;
        pl_text_add_printable(&text, *item, PL_MIN(length, LONGEST_TEXT), "");
        pl_text_add(&text, "%s", length > LONGEST_TEXT ? "…" : "");
        pl_json_string(&data->json, NULL, pl_text_string(&text));
    }
    pl_array_free(&text);
}

/* The first space gets half of the budget, and the others share the rest. */
static void put_all(FILE *out, const pl_answer *answer, const pl_space_list *spaces,
                    size_t budget) {
    const pl_run *run = answer->run;
    pl_page_data data = {{.out = out, .compact = true}, .answer = answer, .budget = budget};
    pl_json_open(&data.json, NULL, '{');
    pl_json_number(&data.json, "end", pl_run_time(run, pl_run_end_time(run)));
    PL_JSON_ARRAY (&data.json, "spaces")
        for (size_t i = 0; i < spaces->count; i++)
            put_space(&data, spaces->items[i], i ? budget / 2 / (spaces->count - 1) : budget / 2);
    pl_page_queues(&data, spaces);
    pl_page_steps(&data);
    pl_page_gauges(&data);
    put_lines(&data);
    put_profiles(&data, spaces->count);
    put_stacks_and_places(&data);
    put_files(&data);
    put_texts(&data);
    pl_json_close(&data.json, '}');
    pl_page_table_free(&data.texts);
    pl_page_table_free(&data.places);
    pl_page_table_free(&data.stacks);
    pl_page_table_free(&data.files);
    pl_arena_free(&data.arena);
}

void pl_page_pack(pl_text *packed, const pl_answer *answer, const pl_space_list *spaces) {
    size_t budget = FIRST_BUDGET;
    do {
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        if (!out)
            return;
        put_all(out, answer, spaces, budget);
        fclose(out);
        packed->count = 0;
        pl_gzip(packed, text, size);
        free(text);
        budget /= 3;
    } while (packed->count > LARGEST_PACKED && budget >= LEAST_BUDGET);
}
