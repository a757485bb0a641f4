/* `peakline top`. It only reads the run's files, so the program cannot notice it. */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/request.h"
#include "cli/terminal.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static const char help[] =
    "Usage: peakline top [OPTION...] [RUN]\n\n"
    "Shows what a running program holds now, and where its time has gone, until it ends or you press q.\n"
    "Without RUN, the newest here is meant.\n\n"
    "  --once             print one picture and stop, as happens without a terminal\n" PL_READING_HELP
    "\nExample:\n"
    "  peakline run train.py > log 2>&1 &\n"
    "  peakline top\n";

enum {
    LEAST_PAUSE_MS = 1000,
    REST_PER_WORK = 4,
    USUAL_LINES = 40,
};

static volatile sig_atomic_t heard;

static void hear(int signal) {
    heard = signal;
}

static void take_terminal(const struct termios *usual) {
    struct termios keys = *usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    fputs("\033[?1049h\033[?25l\033[?7l", stdout);
}

static void give_terminal_back(const struct termios *usual) {
    fputs("\033[?7h\033[?25h\033[?1049l", stdout);
    fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSANOW, usual);
}

/* Each line overwrites the last picture's, so nothing flickers. */
static void draw(const pl_answer *answer) {
    pl_report_options options = pl_options_for(stdout);
    struct winsize size;
    unsigned rows =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_LINES;
    char *picture = NULL;
    size_t length;
    FILE *out = open_memstream(&picture, &length);
    if (!out)
        return;
    pl_report_now(out, answer, &options, rows - 1);
    fclose(out);
    fputs("\033[H", stdout);
    const char *line = picture;
    for (unsigned row = 1; row < rows && *line; row++, line = pl_next_line(line))
        printf("\033[K%.*s\n", (int)pl_line_length(line), line);
    printf("\033[J\033[%uHq quits. `peakline report` gives advice on the run so far.", rows);
    fflush(stdout);
    free(picture);
}

/* Returns false if the user has had enough. */
static bool rest(uint64_t worked_ns, const struct termios *usual) {
    struct pollfd keys = {STDIN_FILENO, POLLIN, 0};
    char key = 0;
    if (!heard &&
        poll(&keys, 1, (int)PL_MAX(worked_ns / 1000000 * REST_PER_WORK, LEAST_PAUSE_MS)) > 0 &&
        read(STDIN_FILENO, &key, 1) != 1)
        return false;
    if (heard == SIGTSTP) {
        give_terminal_back(usual);
        raise(SIGSTOP);
        take_terminal(usual);
    }
    heard = heard == SIGTSTP || heard == SIGWINCH ? 0 : heard;
    return !heard && key != 'q' && key != 'Q';
}

static bool follow(pl_opened *opened, const pl_request *request, const struct termios *usual,
                   pl_error *error) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    pl_arena arena = {0};
    const char *folder = pl_intern(&arena, opened->run.folder);
    for (size_t i = 0; i < PL_COUNT(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = hear, .sa_flags = SA_RESTART},
                  NULL);
    take_terminal(usual);
    bool is_open = true;
    for (uint64_t worked = 0; is_open && opened->run.is_running;) {
        draw(&opened->answer);
        if (!rest(worked, usual))
            break;
        uint64_t start = pl_now();
        pl_close_run(opened);
        is_open = pl_open_answer(opened, request, folder, error);
        worked = pl_now() - start;
    }
    give_terminal_back(usual);
    pl_arena_free(&arena);
    return is_open;
}

int pl_command_top(char **arguments) {
    bool once = false;
    const pl_option options[] = {{"--once", .flag = &once}};
    pl_request request;
    pl_opened opened = {0};
    pl_error error;
    struct termios usual;
    int status = pl_read_request(
        &request, &(pl_usage){"top", help, options, PL_COUNT(options), false}, arguments);
    request.reading.progress = NULL;
    request.is_glance = true;
    request.question = (pl_question){.at.kind = PL_AT_NOW, .without_advice = true};
    if (status < 0) {
        bool is_open = pl_open_answer(&opened, &request, NULL, &error);
        if (is_open && !once && opened.run.is_running && pl_is_terminal(stdout) &&
            tcgetattr(STDIN_FILENO, &usual) == 0)
            is_open = follow(&opened, &request, &usual, &error);
        pl_report_options shown = pl_options_for(stdout);
        if (is_open)
            pl_report_now(stdout, &opened.answer, &shown, USUAL_LINES);
        status = pl_conclude(is_open, &error);
    }
    pl_close_run(&opened);
    pl_request_free(&request);
    return status;
}
