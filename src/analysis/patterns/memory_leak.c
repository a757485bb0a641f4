/* Finds objects that a native program never releases. */
#include "analysis/buffers/release.h"
#include "analysis/findings/findings.h"

static bool is_leaked(const pl_heap *heap, const pl_object *object) {
    return object->released == PL_NONE && !object->unknown_future &&
           !pl_stack_of(heap, object->made)->python;
}

void pl_find_memory_leak(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    pl_release_search search = {0};
    PL_EACH (entry, &contexts->groups) {
        const pl_group *group = *entry;
        if (pl_is_settled(analysis, PL_MEMORY_LEAK, group))
            continue;
        pl_edit *in_words =
            pl_edit_new(PL_ADVISE, group, (pl_insertion_point){group->named, false});
        PL_EACH_OBJECT (object, analysis->heap, group)
            if (is_leaked(analysis->heap, object))
                pl_edit_add_object(in_words, pl_object_index(contexts, object));
        pl_options options = {0};
        if (in_words->objects.count && !pl_is_settled(analysis, PL_UNUSED_ALLOCATION, group)) {
            if (!search.operations)
                search = pl_release_search_new(analysis->heap, false);
            options = pl_choose_release(analysis, group, &search);
        }
        if (in_words->objects.count && !options.strongest.edit)
            options = pl_only_option(in_words);
        else
            pl_edit_free(in_words);
        pl_add_finding(analysis, (pl_finding){PL_MEMORY_LEAK, .options = options});
    }
    pl_release_search_free(&search);
}
