/* Folded stacks: a line for each, with semicolons between its frames and its weight at the end. */
#include "answer/profiles.h"
#include "report/exports/exports.h"

#include <inttypes.h>

static void put_frame(FILE *out, pl_arena *arena, const char *name, bool is_first) {
    if (!is_first)
        fputc(';', out);
    for (const char *at = pl_intern_printable(arena, name); *at; at++)
        fputc(*at == ';' ? ',' : *at, out);
}

bool pl_export_folded(FILE *out, const pl_export *asked, pl_error *error) {
    pl_arena arena = {0};
    pl_profiles profiles = pl_profiles_of(asked->answer, SIZE_MAX);
    pl_notes names = {0};
    const char *wanted = asked->profile ? asked->profile : "time";
    const pl_profile *found = NULL;
    PL_EACH (profile, &profiles) {
        /* A space's bare name also means the fullest of other processes' spaces, which comes first.
         */
        bool is_near = pl_starts_with(profile->name, pl_intern_format(&arena, "%s ", wanted));
        found = strcmp(profile->name, wanted) == 0 || (is_near && !found) ? profile : found;
        pl_push(&names, profile->name);
    }
    if (!found)
        pl_fail(error, "the run has no profile `%s`; it has %s", wanted,
                names.count ? pl_join(&arena, &names) : "none");
    for (size_t at = 0; found && at < found->weights.count; at++) {
        const pl_weight *weight = &found->weights.items[at];
        for (size_t i = 0; i < weight->stack->count; i++)
            put_frame(out, &arena, pl_frame_title(&arena, pl_frame_at(weight->stack, i)), !i);
        if (weight->leaf)
            put_frame(out, &arena, weight->leaf, !weight->stack->count);
        fprintf(out, " %" PRIu64 "\n", weight->value);
    }
    pl_array_free(&names);
    pl_arena_free(&arena);
    return found != NULL;
}
