/* The page's tables of processes and threads. */
#include "model/functions.h"
#include "report/ending.h"
#include "report/page/html.h"

enum {
    MOST_PROCESSES = 2000,
    MOST_THREADS = 50,
};

static void put_process(pl_html *html, const pl_run *run, const pl_heap *host) {
    const pl_ending *ending = &host->process->ending;
    uint64_t start = host->process->pid == run->pid ? run->start_time : host->process->first_time,
             resident = pl_peak_resident(run, host->process);
    pl_html_open(html, "tr");
    pl_html_figure(html, PL_HTML_SAY(html, "%u", host->process->pid));
    pl_html_figure(html, PL_HTML_SAY(html, "%u", host->process->parent));
    pl_html_element(html, "td", host->process->host);
    pl_html_element(html, "td",
                    ending->known ? pl_exit_words(&html->arena, ending)
                    : host->process->goes_on || run->is_running ? "went on"
                                                                : NULL);
    pl_html_duration(html, pl_run_time(run, start));
    pl_html_duration(html, ending->known ? ending->time - PL_MIN(start, ending->time) : PL_UNREAD);
    pl_html_duration(html, ending->known ? ending->cpu_ns : PL_UNREAD);
    pl_html_size(html, pl_run_has_memory(run) ? host->spaces.items[0].peak_bytes : PL_UNREAD);
    pl_html_size(html, resident ? resident : PL_UNREAD);
    pl_html_close(html, "tr");
}

static void put_threads(pl_html *html, const pl_times *times) {
    static const char *const headings[] = {">Process", ">Thread",  "Mostly in",
                                           ">Running", ">Waiting", ">Start-up"};
    if (!times->threads.count)
        return;
    pl_html_element(html, "h2",
                    times->threads.count > MOST_THREADS ? "The busiest threads" : "Threads");
    pl_html_open_table(html, headings, PL_COUNT(headings));
    for (size_t i = 0; i < PL_MIN(times->threads.count, MOST_THREADS); i++) {
        const pl_thread_time *thread = &times->threads.items[i];
        const pl_place *function = pl_thread_function(thread);
        pl_html_open(html, "tr");
        pl_html_figure(html, PL_HTML_SAY(html, "%u", thread->pid));
        pl_html_figure(html, PL_HTML_SAY(html, "%u", thread->tid));
        pl_html_element(html, "td class=code",
                        function && function->function ? function->function : "");
        pl_html_duration(html, thread->time.cpu || times->cpu_known ? thread->time.cpu : PL_UNREAD);
        pl_html_duration(html, pl_waits_are_known(times, &thread->time)
                                   ? pl_time_waiting(&thread->time)
                                   : PL_UNREAD);
        pl_html_duration(html, thread->time.import);
        pl_html_close(html, "tr");
    }
    pl_html_close_table(html);
}

void pl_html_processes(pl_html *html, const pl_run *run) {
    static const char *const headings[] = {
        ">Process",         ">Parent", "Host", "Ending",
        ">Started at",      ">Lasted", ">CPU", ">Allocated at most",
        ">Resident at most"};
    size_t count = 0;
    PL_EACH_HEAP (heap, run) {
        if (heap->kind != PL_HEAP_HOST || !heap->process->is_last || count == MOST_PROCESSES)
            continue;
        if (!count++) {
            pl_html_element(html, "h2", "Processes");
            pl_html_open_table(html, headings, PL_COUNT(headings));
        }
        put_process(html, run, heap);
    }
    if (count)
        pl_html_close_table(html);
    put_threads(html, &run->times);
}
