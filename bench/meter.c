/* Runs a command, and then prints its CPU seconds and peak resident KiB, children included, as the
 * last line of standard error. A child of Python would start with Python's own peak. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int count, char **words) {
    if (count < 2)
        return 2;
    if (fork() == 0) {
        execvp(words[1], words + 1);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (wait4(-1, &status, 0, &usage) < 0)
        return 2;
    fprintf(stderr, "\n%f %ld\n", seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
            usage.ru_maxrss);
    return status != 0;
}
