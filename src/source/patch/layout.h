/* How statements lie on their lines, which the tree alone does not say. */
#ifndef PL_SOURCE_PATCH_LAYOUT_H
#define PL_SOURCE_PATCH_LAYOUT_H

#include "source/lexer.h"
#include "source/tree.h"

typedef struct {
    const char *text;
    bool python;
    pl_tokens tokens;
    pl_indexes strings; /* The offsets at which they start and end, in turn. */
} pl_text_layout;

pl_text_layout pl_read_layout(const char *text, bool python);
void pl_text_layout_free(pl_text_layout *layout);

bool pl_is_within_string(const pl_text_layout *layout, uint32_t offset);
/* The first token that starts at or after an offset. */
const pl_token *pl_token_from(const pl_text_layout *layout, uint32_t offset);
/* One level of the file's indentation. */
const char *pl_indentation_unit(const pl_text_layout *layout, pl_arena *arena);
/* The blanks that indent the line which starts here. They follow any form feed. */
pl_token pl_indentation_of(const char *line);
/* The next line end, or the text's first if none follows, or "\n". */
const char *pl_line_end_near(const pl_text_layout *layout, uint32_t offset);

bool pl_starts_line(const pl_text_layout *layout, const pl_ast *statement);
/* Where the separator before a statement starts: the line end above it, or the `; ` in `a; b`. */
uint32_t pl_separator_start(const pl_text_layout *layout, const pl_ast *statement);
/* Where its last line ends, after any comment. PL_NONE if more code follows there. */
uint32_t pl_end_of_own_line(const pl_text_layout *layout, const pl_ast *statement);

#endif
