/* A file that a command writes. It appears whole or not at all, and like the run that it tells
 * of, only its owner can read it. */
#ifndef PL_CLI_OUTPUT_H
#define PL_CLI_OUTPUT_H

#include "base/text.h"

#include <stdio.h>

typedef struct {
    FILE *file;
    const char *path;
    pl_text draft; /* The path under which it is being written, if that is another. */
} pl_output;

/* `-` is standard output. A link, pipe or device is written through only if the user named it: one
 * that came in somebody else's run could lead anywhere. */
bool pl_output_open(pl_output *output, const char *path, bool is_users_choice, pl_error *error);

/* Keeps the file if `is_done` and all of it could be written, and says whether it did. */
bool pl_output_close(pl_output *output, bool is_done, pl_error *error);

#endif
