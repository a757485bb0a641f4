#include "cli/internal.h"
#include "load/run.h"
#include "report/page/page.h"

#include <errno.h>

enum {
    FACT_WORDS = 3,
    STEP_WORDS = 10,
};

static uint64_t figure_in(const char *word) {
    return *word ? strtoull(word, NULL, 10) : PL_UNREAD;
}

static void read_extras(pl_page_extras *extras, const pl_words *words) {
    for (size_t at = 0; at + FACT_WORDS <= words->count;) {
        const char *const *word = words->items + at;
        bool is_step = strcmp(word[0], "step") == 0 && at + STEP_WORDS <= words->count;
        if (is_step)
            pl_push(&extras->tallies,
                    (pl_tally){word[1], figure_in(word[2]), figure_in(word[3]), figure_in(word[4]),
                               figure_in(word[5]), figure_in(word[6]), figure_in(word[7]),
                               figure_in(word[8]), figure_in(word[9])});
        else
            pl_push(&extras->facts, (pl_fact){word[1], word[2]});
        at += is_step ? STEP_WORDS : FACT_WORDS;
    }
}

bool pl_internal_page(char **arguments, const pl_words *words, pl_error *error) {
    pl_page_extras extras = {0};
    pl_run run = {0};
    read_extras(&extras, words);
    bool done =
        !*arguments || pl_run_read(&run, *arguments, (pl_read_options){.details = true}, error);
    if (done && *arguments) {
        pl_answer answer;
        pl_answer_make(&answer, &run, (pl_question){0}, NULL);
        pl_report_html(stdout, &answer, &extras);
        pl_answer_free(&answer);
    } else if (done) {
        pl_report_html(stdout, NULL, &extras);
    }
    pl_run_free(&run);
    pl_array_free(&extras.tallies);
    pl_array_free(&extras.facts);
    return done &&
           (fflush(stdout) == 0 || pl_fail(error, "cannot write the page: %s", strerror(errno)));
}
