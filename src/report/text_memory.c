/* The text report's view of a space: its peak, and what filled it. */
#include "analysis/findings/advice.h"
#include "report/rss.h"
#include "report/text_arrays.h"
#include "report/text_tensors.h"
#include "source/outline/mentions.h"

#include <inttypes.h>

enum {
    MOST_HOLDINGS = 4,
    SPARK_WIDTH = 12,
    SIZE_END = 12,
    PLACE_COLUMN = PL_HOLDING_COLUMN,
    WIDEST_NAME = 28,
};

static const char *place_text(pl_screen *screen, const pl_place *place) {
    return pl_place_text(&screen->arena, place);
}

static const char *made_text(pl_screen *screen, const pl_analysis *analysis,
                             const pl_group *group) {
    if (group->named->kind != PL_STATEMENT)
        return place_text(screen, pl_user_line(group->stack));
    return pl_statement_via(&analysis->contexts, group->named);
}

/* Its label, or the variable that the line assigns to, or else its function. */
static const char *name_text(pl_screen *screen, const pl_holding *holding) {
    if (holding->label)
        return holding->label;
    const pl_group *group = holding->group;
    const pl_place *place = group->named->place;
    if (group->name || !place || !place->file || !place->function || place->function[0] == '<')
        return group->name ? group->name : "";
    return PL_SAY(screen, "in %s", place->function);
}

static const char *fate_text(pl_screen *screen, const pl_analysis *analysis,
                             const pl_holding *holding) {
    const char *holder_name = pl_holder_name_words(screen, analysis, holding);
    if (holder_name && !analysis->heap->arrays)
        return PL_SAY(screen, "%skept by %s", holding->sampled ? "estimated; " : "", holder_name);
    if (analysis->heap->kind == PL_HEAP_HOST && holding->page_bytes * 2 > holding->bytes)
        return holding->sampled ? "pages of a library's allocator, estimated"
                                : "pages of a library's allocator";
    if (analysis->heap->kind == PL_HEAP_HOST)
        return PL_SAY(screen, "%s%s",
                      holding->python_bytes * 2 > holding->bytes ? "Python objects" : "native",
                      holding->sampled ? ", estimated from samples" : "");
    if (analysis->heap->kind == PL_HEAP_TENSOR)
        return "";
    if (holding->lingering_bytes * 2 > holding->bytes)
        return "released, but its commands are pending";
    if (holding->escaped && !holding->pooled && holding->group->made->is_old)
        return holding->count ? "made before the detail begins" : "";
    if (holding->escaped)
        return holding->pooled ? "a pool's segment" : "its uses cannot all be seen";
    if (holding->last_use == PL_NONE)
        return holding->unused ? "never used" : "no use seen";
    /* A line in a helper says less than the call of it. */
    const pl_node *statement = pl_leaf_of(&analysis->contexts, holding->last_use)->parent;
    const pl_stack *stack = pl_stack_of(analysis->heap, holding->last_use);
    const pl_place *place = pl_user_line(stack);
    for (const char *name = holding->group->name; name && statement->kind == PL_STATEMENT;
         statement = pl_enclosing(statement, PL_BODY)->parent) {
        if (statement->syntax &&
            pl_find_mention(pl_passage_of(statement->outline, statement->syntax), name)) {
            place = statement->place;
            break;
        }
    }
    return PL_SAY(screen, "last seen in use at %s", place_text(screen, place));
}

void pl_show_amount(pl_screen *screen, uint64_t bytes, uint64_t count) {
    pl_put_right(screen, PL_BOLD, pl_size(bytes).text, SIZE_END);
    pl_put(screen, PL_DIM,
           count < 100000    ? PL_SAY(screen, " ×%" PRIu64, count)
           : count < 1000000 ? PL_SAY(screen, " ×%" PRIu64 "k", count / 1000)
                             : PL_SAY(screen, " ×%.1fM", (double)count / 1e6));
    pl_tab(screen, PLACE_COLUMN);
}

void pl_show_other_places(pl_screen *screen, size_t places, uint64_t bytes, uint64_t count) {
    pl_show_amount(screen, bytes, count);
    pl_put(screen, PL_DIM,
           PL_SAY(screen, "%zu more place%s (--all)", places, places == 1 ? "" : "s"));
    pl_end_line(screen);
}

/* An imported snapshot has neither roles nor holders. */
static bool has_tensors_table(const pl_heap *heap, uint32_t space) {
    return pl_knows_roles(heap, space) || heap->spaces.items[space].is_bare;
}

static void show_holdings(pl_screen *screen, const pl_analysis *analysis,
                          const pl_holdings *holdings, const char *heading) {
    if (has_tensors_table(analysis->heap, pl_space_of(analysis->heap, holdings->items))) {
        pl_show_tensors(screen, analysis, holdings, heading);
        return;
    }
    size_t shown = pl_rows_shown(screen, holdings->count, MOST_HOLDINGS);
    unsigned place_width = 0, name_width = 0;
    for (size_t i = 0; i < shown; i++) {
        const pl_group *group = holdings->items[i].group;
        place_width = PL_MAX(place_width, pl_text_width(made_text(screen, analysis, group)));
        name_width = PL_MAX(name_width, pl_text_width(name_text(screen, &holdings->items[i])));
    }
    unsigned name_column = PLACE_COLUMN + place_width + 2;
    unsigned fate_column = name_column + PL_MIN(name_width, WIDEST_NAME) + (name_width ? 2 : 0);
    pl_put(screen, PL_DIM, PL_SAY(screen, "  %s", heading));
    pl_tab(screen, PLACE_COLUMN);
    pl_put(screen, PL_DIM, "made at");
    pl_end_line(screen);
    uint64_t other_bytes = 0, other_count = 0;
    PL_EACH (holding, holdings) {
        if (holding >= holdings->items + shown) {
            other_bytes += holding->bytes;
            other_count += holding->count;
            continue;
        }
        pl_show_amount(screen, holding->bytes, holding->count);
        pl_put(screen, PL_CODE, made_text(screen, analysis, holding->group));
        pl_tab(screen, name_column);
        pl_put_clipped(screen, PL_NORMAL, name_text(screen, holding), name_column + WIDEST_NAME);
        if (name_width)
            pl_tab(screen, fate_column);
        const char *fate = fate_text(screen, analysis, holding);
        if (analysis->heap->arrays)
            fate = pl_array_words(screen, analysis, holding, fate);
        pl_put_clipped(screen, PL_DIM, fate, screen->options->width);
        pl_end_line(screen);
    }
    if (other_count)
        pl_show_other_places(screen, holdings->count - shown, other_bytes, other_count);
}

static bool is_alike(const pl_heap *one, const pl_heap *other) {
    return one->kind == other->kind ||
           (one->kind == PL_HEAP_ARRAY && other->kind == PL_HEAP_DEVICE) ||
           (one->kind == PL_HEAP_DEVICE && other->kind == PL_HEAP_ARRAY);
}

/* A driver's compiler or a wrapper's helpers are no reason to number the program itself. */
const char *pl_space_text(pl_screen *screen, const pl_heap *heap, uint32_t space) {
    const char *name = heap->spaces.items[space].name;
    bool has_rivals = heap->kind == PL_HEAP_HOST && heap->process->pid != screen->run->pid;
    PL_EACH_HEAP (other, screen->run)
        has_rivals |= other->process->pid != heap->process->pid && is_alike(other, heap) &&
                      (other->kind != PL_HEAP_HOST || screen->options->all);
    return has_rivals ? PL_SAY(screen, "%s in process %u", name, heap->process->pid) : name;
}

static const char *when_and_where(pl_screen *screen, const pl_heap *heap, uint32_t event,
                                  const pl_place *place) {
    pl_figure time = pl_duration(pl_run_time(screen->run, heap->events.items[event].time));
    const char *when = pl_run_is_one_moment(screen->run)
                           ? ""
                           : PL_SAY(screen, "at %s%s", time.text, place ? ", " : "");
    if (!place)
        return when;
    bool has_function = place->file && place->function && place->function[0] != '<';
    return PL_SAY(screen, "%sin %s%s%s", when, has_function ? place->function : "",
                  has_function ? " " : "", place_text(screen, place));
}

void pl_show_failure(pl_screen *screen, const pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    const pl_failure *failure = pl_last(&heap->failures);
    pl_holdings holdings = {0};
    uint64_t alive = pl_holdings_at(&holdings, analysis, failure->space, failure->event);
    const pl_stack *stack = pl_stack_of(heap, failure->event);
    pl_end_line(screen);
    pl_put(screen, PL_BAD, "Allocation failed: ");
    pl_text text = {0};
    pl_text_add(&text, "%s asked for on %s %s",
                failure->bytes ? pl_size(failure->bytes).text : "memory",
                pl_space_text(screen, heap, failure->space),
                when_and_where(screen, heap, failure->event, pl_user_line(stack)));
    if (stack->count > 1)
        pl_text_add(&text, " via %s", place_text(screen, pl_frame_at(stack, stack->count - 2)));
    pl_text_add(&text, " (%s), with %s alive.", failure->reason, pl_size(alive).text);
    if (heap->failures.count > 1)
        pl_text_add(&text, " It is the last of %zu failures.", heap->failures.count);
    pl_put_wrapped(screen, PL_NORMAL, text.items, 2, screen->options->width);
    pl_end_line(screen);
    pl_show_pool_at_failure(screen, heap, failure);
    if (holdings.count)
        show_holdings(screen, analysis, &holdings, "Alive then");
    pl_array_free(&text);
    pl_holdings_free(&holdings);
}

/* Each bar is the most that was alive in its share of the run's time. */
static void show_sparkline(pl_screen *screen, const pl_heap *heap, uint32_t space) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    uint64_t *curve = pl_space_curve(heap, space);
    uint64_t peak = heap->spaces.items[space].peak_bytes, level = 0;
    uint64_t share = pl_run_time(screen->run, pl_run_end_time(screen->run)) / SPARK_WIDTH + 1;
    pl_text line = {0};
    for (size_t bar = 0, event = 0; bar < SPARK_WIDTH; bar++) {
        uint64_t most = level;
        for (; event < heap->events.count &&
               pl_run_time(screen->run, heap->events.items[event].time) / share <= bar;
             event++) {
            level = curve[event];
            most = PL_MAX(most, level);
        }
        pl_text_add(&line, "%s",
                    bars[most == peak ? 7 : (size_t)((double)most / (double)peak * 7)]);
    }
    pl_put_right(screen, PL_CODE, line.items, screen->options->width);
    pl_array_free(&line);
    pl_free(curve, 0);
}

static bool failure_showed_the_peak(const pl_analysis *analysis, uint32_t space) {
    const pl_heap *heap = analysis->heap;
    if (!pl_reports_failures(heap) || pl_last(&heap->failures)->space != space)
        return false;
    uint32_t peak = heap->spaces.items[space].peak_event;
    PL_EACH (object, &heap->objects)
        if (object->space == space &&
            pl_is_alive(object, peak) != pl_is_alive(object, pl_last(&heap->failures)->event))
            return false;
    return true;
}

void pl_show_peak(pl_screen *screen, const pl_analysis *analysis, uint32_t index) {
    const pl_heap *heap = analysis->heap;
    const pl_space *space = &heap->spaces.items[index];
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_group *last = pl_group_of(contexts, heap->events.items[space->peak_event].subject);
    pl_end_line(screen);
    pl_put(screen, PL_BOLD,
           PL_SAY(screen, "%s   peak %s%s ", pl_space_text(screen, heap, index),
                  pl_size(space->peak_bytes).text,
                  pl_rss_beside(&screen->arena, screen->run, heap)));
    /* In a file of one moment, no allocation came last. */
    if (!pl_run_is_one_moment(screen->run)) {
        const char *where = when_and_where(screen, heap, space->peak_event, last->named->place);
        unsigned end = screen->options->width - SPARK_WIDTH - 1;
        /* The host's figures are longer, and its line matters more than its curve. */
        bool has_curve = heap->kind != PL_HEAP_HOST || screen->column + pl_text_width(where) <= end;
        pl_put_clipped(screen, PL_NORMAL, where, has_curve ? end : screen->options->width);
        if (has_curve)
            show_sparkline(screen, heap, index);
    }
    pl_end_line(screen);
    if (screen->options->all && space->device) {
        pl_put(screen, PL_DIM, PL_SAY(screen, "  on %s", space->device));
        pl_end_line(screen);
    }
}

void pl_show_holdings(pl_screen *screen, const pl_analysis *analysis, uint32_t index) {
    const pl_heap *heap = analysis->heap;
    pl_moment at = screen->options->at;
    if (at.kind == PL_AT_PEAK && (failure_showed_the_peak(analysis, index) ||
                                  pl_is_listed_by_other_part(screen, heap, index)))
        return;
    pl_holdings holdings = {0};
    uint64_t total =
        pl_holdings_at(&holdings, analysis, index, pl_event_at(screen->run, heap, index, at));
    const char *heading = at.kind == PL_AT_PEAK ? "At the peak"
                          : at.kind == PL_AT_TIME
                              ? PL_SAY(screen, "At %s", pl_duration(at.nanoseconds).text)
                          : !screen->run->is_running ? "At exit"
                          : total                    ? PL_SAY(screen, "Now %s", pl_size(total).text)
                                                     : "Now";
    if (!has_tensors_table(heap, index))
        pl_end_line(screen);
    if (holdings.count) {
        show_holdings(screen, analysis, &holdings, heading);
    } else {
        pl_put(screen, PL_NORMAL, PL_SAY(screen, "  %s, nothing is alive.", heading));
        pl_end_line(screen);
    }
    pl_holdings_free(&holdings);
}
