/* Finds objects whose slices are accessed unevenly. What is never touched is another pattern's
 * news, so each slice is weighed by the bytes of it that are. */
#include "analysis/patterns/deep/deep.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_VARIATION 0.2

typedef struct {
    double accessed[PL_SLICES], touched[PL_SLICES];
    uint64_t size;
} heat;

static void add_object(heat *sum, const pl_heap *heap, uint32_t object) {
    pl_buckets buckets = pl_buckets_of(heap, object);
    pl_extents extents = {0};
    PL_EACH_ACCESS (access, heap, object) {
        for (int half = PL_READ_HALF; access->is_placed && half <= PL_WRITE_HALF; half++) {
            extents.count = 0;
            pl_add_extents(&extents, heap, access, half);
            pl_mark_buckets(&buckets, &extents, false);
            for (size_t i = 0; i < PL_SLICES; i++)
                sum->accessed[i] += access->halves[half].heat[i];
        }
    }
    uint64_t slice_bytes = pl_inside_of(heap, object).slice_bytes;
    for (uint64_t i = 0; slice_bytes && i < buckets.count; i++)
        sum->touched[PL_MIN((i << buckets.shift) / slice_bytes, PL_SLICES - 1)] +=
            (double)((uint64_t)buckets.marks[i] << buckets.shift);
    pl_array_free(&extents);
    pl_free(buckets.marks, 0);
}

static double density(const heat *sum, size_t slice) {
    return sum->touched[slice] > 0 ? sum->accessed[slice] / sum->touched[slice] : 0;
}

static const char *describe(const pl_context_tree *contexts, const pl_edit *edit, const heat *sum,
                            uint64_t slice_bytes) {
    double accessed = 0, touched = 0, squares = 0, within = 0;
    size_t hottest = 0;
    for (size_t i = 0; i < PL_SLICES; i++) {
        accessed += sum->accessed[i];
        touched += sum->touched[i];
        hottest = density(sum, i) > density(sum, hottest) ? i : hottest;
    }
    if (density(sum, hottest) <= 1)
        return NULL;
    double mean = accessed / touched;
    for (size_t i = 0; i < PL_SLICES; i++)
        squares += sum->touched[i] * (density(sum, i) - mean) * (density(sum, i) - mean);
    double variation = sqrt(squares / touched) / mean;
    size_t first = hottest, end = hottest + 1;
    while (first && density(sum, first - 1) > mean)
        first--;
    while (end < PL_SLICES && density(sum, end) > mean)
        end++;
    for (size_t i = first; i < end; i++)
        within += sum->accessed[i];
    if (variation <= LEAST_VARIATION)
        return NULL;
    return pl_intern_format(contexts->arena,
                            "%s is accessed unevenly (variation %.0f%%): bytes %" PRIu64
                            " to %" PRIu64 " take %.0f%% of it, and could be kept in faster memory",
                            pl_subject_of(contexts, edit), 100 * variation, first * slice_bytes,
                            PL_MIN(end * slice_bytes, sum->size), 100 * within / accessed);
}

/* Objects of another size than a line's first have other slices, and are left out. */
void pl_find_non_uniform_access(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    PL_EACH (group, &contexts->groups) {
        if (!pl_is_worth_a_look(analysis, PL_NON_UNIFORM_ACCESS, *group))
            continue;
        heat sum = {0};
        uint64_t slice_bytes = 0;
        pl_edit *edit = pl_deep_edit(contexts, *group, NULL);
        PL_EACH (index, &(*group)->objects) {
            uint64_t size = contexts->heap->objects.items[*index].bytes,
                     own = pl_inside_of(contexts->heap, *index).slice_bytes;
            if (!own || size < PL_LEAST_NOTABLE ||
                (slice_bytes && (own != slice_bytes || size != sum.size)))
                continue;
            sum.size = size;
            slice_bytes = own;
            add_object(&sum, contexts->heap, *index);
            pl_edit_add_object(edit, *index);
        }
        const char *summary = describe(contexts, edit, &sum, slice_bytes);
        if (summary)
            pl_add_deep_finding(analysis, edit,
                                (pl_finding){PL_NON_UNIFORM_ACCESS, .summary = summary});
        else
            pl_edit_free(edit);
    }
}
