/* The page's tables of processes and threads. */
#include "report/page/html.h"

enum {
    MOST_PROCESSES = 2000,
    MOST_THREADS = 50,
};

static void put_process(pl_html *html, const pl_process_answer *process) {
    pl_html_open(html, "tr");
    pl_html_figure(html, PL_HTML_SAY(html, "%u", process->pid));
    pl_html_figure(html, PL_HTML_SAY(html, "%u", process->parent));
    pl_html_element(html, "td", process->host);
    pl_html_element(html, "td", process->ending);
    pl_html_duration(html, process->start_ns);
    pl_html_duration(html, process->wall_ns);
    pl_html_duration(html, process->cpu_ns);
    pl_html_size(html, process->peak_bytes);
    pl_html_size(html, process->peak_rss_bytes);
    pl_html_close(html, "tr");
}

static void put_threads(pl_html *html, const pl_run *run) {
    const pl_times *times = &run->times;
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
        pl_time_figures figures = pl_figures_of(run, &thread->time);
        pl_html_duration(html, figures.cpu_ns);
        pl_html_duration(html, figures.waiting_ns);
        pl_html_duration(html, figures.import_ns);
        pl_html_close(html, "tr");
    }
    pl_html_close_table(html);
}

void pl_html_processes(pl_html *html, const pl_answer *answer) {
    static const char *const headings[] = {
        ">Process",         ">Parent", "Host", "Ending",
        ">Started at",      ">Lasted", ">CPU", ">Allocated at most",
        ">Resident at most"};
    if (answer->processes.count) {
        pl_html_element(html, "h2", "Processes");
        pl_html_open_table(html, headings, PL_COUNT(headings));
        for (size_t i = 0; i < PL_MIN(answer->processes.count, MOST_PROCESSES); i++)
            put_process(html, &answer->processes.items[i]);
        pl_html_close_table(html);
    }
    put_threads(html, answer->run);
}
