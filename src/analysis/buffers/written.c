#include "analysis/buffers/written.h"

static void insert(pl_stretches *written, size_t at, pl_written_range stretch) {
    if (stretch.start < stretch.end && stretch.writer != PL_NONE && pl_reserve(written, 1)) {
        pl_open_gap(written, at);
        written->items[at] = stretch;
    }
}

void pl_replace_stretch(pl_stretches *written, pl_written_range stretch, pl_stretches *removed) {
    size_t first = PL_FIRST_WHERE(i, written->count, written->items[i].end > stretch.start);
    size_t end = first;
    for (; end < written->count && written->items[end].start < stretch.end; end++) {
        pl_written_range old = written->items[end];
        pl_push(removed, (pl_written_range){PL_MAX(old.start, stretch.start),
                                            PL_MIN(old.end, stretch.end), old.writer});
    }
    pl_written_range left = {0}, right = {0};
    if (end > first) {
        left = written->items[first];
        left.end = stretch.start;
        right = written->items[end - 1];
        right.start = stretch.end;
        memmove(written->items + first, written->items + end,
                (written->count - end) * sizeof stretch);
        written->count -= end - first;
    }
    insert(written, first, right);
    insert(written, first, stretch);
    insert(written, first, left);
}
