/* What the page's script draws from, as JSON. assets/data.js describes each member.
 *
 * Of a large run, the page keeps only some *moments* of each space. Every figure at a moment
 * that is kept is exact, and the highest moment of each stretch is always kept. */
#ifndef PL_REPORT_PAGE_DATA_H
#define PL_REPORT_PAGE_DATA_H

#include "answer/answer.h"
#include "report/json/writer.h"

/* Things that are written once, and referred to by number. */
typedef struct {
    PL_ARRAY(const void *) all;
    pl_map numbers;
} pl_page_table;

typedef struct {
    pl_json json;
    pl_arena arena;
    const pl_answer *answer;
    size_t budget; /* How many moments, lives, ticks or operations the whole page may have. */
    pl_page_table texts, places, stacks, files;
} pl_page_data;

/* A space, as it is being written. */
typedef struct {
    pl_page_data *data;
    const pl_space_answer *of;
    size_t budget;
    pl_indexes moments;  /* Events. */
    pl_indexes starts;   /* For each moment, the first event of the stretch that it stands for. */
    pl_page_table kinds; /* See lives.c. */
} pl_page_space;

/* Appends the data for these spaces, compressed with gzip. */
void pl_page_pack(pl_text *packed, const pl_answer *answer, const pl_space_list *spaces);

/* The rest is shared by this folder's files. In each table, 0 stands for NULL. */
uint32_t pl_page_number(pl_page_table *table, uint64_t key, const void *item);
void pl_page_table_free(pl_page_table *table);
uint32_t pl_page_text(pl_page_data *data, const char *text);
uint32_t pl_page_place(pl_page_data *data, const pl_place *place);
uint32_t pl_page_stack(pl_page_data *data, const pl_stack *stack);

/* Writes a row of numbers into the array that is open. */
#define PL_PAGE_ROW(json, ...)                                                                     \
    pl_page_row(json, (const int64_t[]){__VA_ARGS__},                                              \
                sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
void pl_page_row(pl_json *json, const int64_t *numbers, size_t count);

/* Chooses about so many moments at most. */
void pl_page_choose_moments(pl_page_space *space, size_t most);
/* The number of what an object is listed as just after an event. */
uint32_t pl_page_kind(pl_page_space *space, uint32_t object, uint32_t event);

/* Each writes members of the space's object. The first chooses the moments, and the last must come
 * last. */
void pl_page_lives(pl_page_space *space);
void pl_page_moments(pl_page_space *space);
void pl_page_curves(pl_page_space *space);
void pl_page_lanes(pl_page_space *space);
void pl_page_inside(pl_page_space *space);
void pl_page_kinds(pl_page_space *space);

/* And these, members of the whole. */
void pl_page_queues(pl_page_data *data, const pl_space_list *spaces);
void pl_page_steps(pl_page_data *data);
void pl_page_gauges(pl_page_data *data);

#endif
