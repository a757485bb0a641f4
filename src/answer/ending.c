/* How a run ended, in words that follow its name. */
#include "answer/answer.h"

#include <signal.h>

enum {
    NOTABLE_STARTUP_SHARE = 100
};

const char *pl_exit_words(pl_arena *arena, const pl_ending *ending) {
    static const struct {
        int number;
        const char *name;
    } signals[] = {{SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"},
                   {SIGILL, "SIGILL"},   {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"},
                   {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
                   {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
                   {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"},
                   {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}, {SIGSYS, "SIGSYS"}};
    for (size_t i = 0; i < PL_COUNT(signals); i++)
        if (signals[i].number == ending->signal)
            return pl_intern_format(arena, "was killed by %s", signals[i].name);
    return ending->signal ? pl_intern_format(arena, "was killed by signal %d", ending->signal)
                          : pl_intern_format(arena, "exited %d", ending->code);
}

static pl_ending_words words_for(pl_arena *arena, const pl_run *run) {
    const pl_ending *ending = &run->ending;
    uint64_t length = pl_run_time(run, ending->known ? ending->time : pl_run_end_time(run));
    pl_figure time = pl_duration(length);
    if (pl_run_is_one_moment(run))
        return (pl_ending_words){"is a snapshot of one moment", .aside = ""};
    if (pl_run_is_imported(run))
        return (pl_ending_words){
            pl_intern_format(arena, "is a snapshot, with %s of history", time.text), .aside = ""};
    if (pl_run_is_window(run) && ending->known)
        return (pl_ending_words){pl_intern_format(arena, "was recorded for %s%s", time.text,
                                                  ending->code ? ", until an exception" : ""),
                                 " (what existed before is not counted)",
                                 .is_bad = ending->code != 0};
    if (pl_run_has_range(run))
        return (pl_ending_words){
            pl_intern_format(arena, "from %s to %s", pl_duration(pl_run_time(run, run->from)).text,
                             pl_duration(pl_run_time(run, pl_run_end_time(run))).text),
            " (what was alive at the start is counted)", .is_bad = false};
    uint64_t startup = pl_run_startup_ns(run);
    const char *verb = run->is_running ? "is still running"
                       : ending->known ? pl_exit_words(arena, ending)
                                       : "was not seen to end, and was last heard from";
    return (pl_ending_words){
        pl_intern_format(arena, "%s after %s", verb, time.text),
        startup > length / NOTABLE_STARTUP_SHARE
            ? pl_intern_format(arena, " (%s of it start-up)", pl_duration(startup).text)
            : "",
        .is_bad = !run->is_running && (!ending->known || ending->code || ending->signal)};
}

pl_ending_words pl_describe_ending(pl_arena *arena, const pl_run *run) {
    pl_ending_words words = words_for(arena, run);
    words.has_code = run->ending.known && !run->ending.signal && !pl_run_is_imported(run) &&
                     !pl_run_is_window(run);
    return words;
}
