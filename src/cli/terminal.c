#include "cli/terminal.h"

#include "base/clock.h"
#include "report/text/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
    NARROWEST = 72,
    USUAL_WIDTH = 100,
    WIDEST = 120,
    BAR_WIDTH = 30,
    QUIET_NS = 400 * 1000 * 1000,
    REDRAW_NS = 100 * 1000 * 1000,
};

static uint64_t next_drawing;
static bool drawn;

bool pl_is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

pl_report_options pl_options_for(FILE *stream) {
    const char *no_colour = getenv("NO_COLOR");
    struct winsize size;
    bool has_size = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col;
    return (pl_report_options){
        .colour = pl_is_terminal(stream) && !(no_colour && *no_colour),
        .width =
            has_size ? (unsigned)PL_MIN(PL_MAX(size.ws_col - 1, NARROWEST), WIDEST) : USUAL_WIDTH};
}

static void draw_progress(const char *task, double fraction) {
    if (pl_now() < next_drawing)
        return;
    next_drawing = pl_now() + REDRAW_NS;
    drawn = true;
    fprintf(stderr, "\rpeakline: %-10s", task);
    for (int i = 0; i < BAR_WIDTH; i++)
        fputs(i < fraction * BAR_WIDTH ? "█" : "░", stderr);
    fprintf(stderr, " %3.0f%%", fraction * 100);
    fflush(stderr);
}

pl_progress *pl_start_progress(void) {
    next_drawing = pl_now() + QUIET_NS;
    return pl_is_terminal(stderr) ? draw_progress : NULL;
}

void pl_end_progress(void) {
    if (drawn)
        fputs("\r\033[K", stderr);
    drawn = false;
    fflush(stderr);
}

int pl_complain(int status, const char *format, ...) {
    pl_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    pl_text_add(&text, "peakline: ");
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);
    pl_end_progress();
    pl_screen screen = {.out = stderr, .options = &(pl_report_options){0}};
    pl_put_line(&screen, PL_NORMAL, text.items);
    fflush(stderr);
    pl_array_free(&text);
    return status;
}
