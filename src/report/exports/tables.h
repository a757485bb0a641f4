/* A run as tables, for CSV and SQLite. docs/exports.md describes the columns, which are a contract.
 */
#ifndef PL_REPORT_EXPORTS_TABLES_H
#define PL_REPORT_EXPORTS_TABLES_H

#include "answer/answer.h"

typedef enum {
    PL_CELL_NULL,
    PL_CELL_NUMBER,
    PL_CELL_SECONDS, /* Its number is in nanoseconds. */
    PL_CELL_TEXT,
} pl_cell_kind;

typedef struct {
    pl_cell_kind kind;
    uint64_t number;
    const char *text;
} pl_cell;

typedef struct pl_rows {
    const pl_answer *answer;
    pl_arena arena;
    void (*take)(struct pl_rows *rows, const pl_cell *cells, size_t count);
    void *taker;
} pl_rows;

typedef struct {
    const char *name;
    const char *columns; /* With commas between them. */
    void (*fill)(pl_rows *rows);
} pl_table;

/* The first is the usual one. The list ends with one that has no name. */
extern const pl_table pl_tables[];

#endif
