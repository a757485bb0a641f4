/* The run's processes: how each ended, what it cost, and what they had resident together. */
#include "answer/build.h"
#include "answer/unseen.h"

static pl_process_answer describe(const pl_answer *answer, const pl_process *process) {
    const pl_run *run = answer->run;
    const pl_ending *ending = &process->ending;
    const pl_heap *host = process->heaps[PL_HEAP_HOST];
    uint64_t resident = pl_peak_resident(run, process);
    return (pl_process_answer){
        .pid = process->pid,
        .parent = process->parent,
        .rank = process->rank,
        .host = process->host,
        .ending = ending->known                         ? pl_exit_words(answer->arena, ending)
                  : process->goes_on || run->is_running ? "went on"
                                                        : NULL,
        .start_ns = process->pid == run->pid ? 0 : pl_run_time(run, process->first_time),
        .wall_ns = ending->known ? pl_wall_ns(run, process) : PL_UNREAD,
        .cpu_ns = ending->known ? ending->cpu_ns : PL_UNREAD,
        .peak_bytes = host && pl_run_has_memory(run) ? host->spaces.items[0].peak_bytes : PL_UNREAD,
        .peak_rss_bytes = resident ? resident : PL_UNREAD,
        .residence = pl_residence_of(&run->residents, process->pid)};
}

/* Beside a device, short-lived helpers such as a kernel's linker are not worth a line. */
static pl_remark resident_together(const pl_answer *answer) {
    const pl_run *run = answer->run;
    const pl_space_answer *fullest = answer->fullest_host;
    uint64_t together = run->residents.combined_peak_bytes;
    if (run->process_count < 2 || !together)
        return (pl_remark){0};
    bool has_device = answer->ranked.count && !answer->ranked.items[0]->is_host &&
                      !answer->ranked.items[0]->is_minor;
    bool matters = !has_device ||
                   (fullest && together > pl_peak_resident(run, fullest->heap->process) / 2 * 3);
    return (pl_remark){
        PL_WORDS_IN(
            answer,
            "%zu processes had at least %s resident together, with shared pages counted once",
            run->process_count, pl_size(together).text),
        matters ? PL_ESSENTIAL : PL_DETAIL};
}

void pl_answer_processes(pl_answer *answer) {
    const pl_run *run = answer->run;
    answer->launched = describe(answer, &(pl_process){.pid = run->pid,
                                                      .parent = run->parent,
                                                      .rank = run->rank,
                                                      .host = run->host,
                                                      .ending = run->ending});
    PL_EACH_PROCESS (process, run) {
        if (process->pid == run->pid && process->ending.known)
            answer->launched = describe(answer, process);
        if (process->is_last && process->heaps[PL_HEAP_HOST])
            pl_push(&answer->processes, describe(answer, process));
    }
    pl_keep(answer, &answer->processes);
    answer->resident_bytes = pl_resident_peak(run);
    answer->resident_together = resident_together(answer);
}
