/* The parts of the text report that speak of tensors and of holders. */
#ifndef PL_REPORT_TEXT_TENSORS_H
#define PL_REPORT_TEXT_TENSORS_H

#include "answer/holdings.h"
#include "report/screen.h"

enum {
    PL_HOLDING_COLUMN = 21
};

/* In text_memory.c. Starts a row of holdings, and moves on to PL_HOLDING_COLUMN. */
void pl_show_amount(pl_screen *screen, uint64_t bytes, uint64_t count);
void pl_show_other_places(pl_screen *screen, size_t places, uint64_t bytes, uint64_t count);

/* Also there. A space's name, with its process where that is needed. */
const char *pl_space_text(pl_screen *screen, const pl_heap *heap, uint32_t space);

void pl_show_tensors(pl_screen *screen, const pl_analysis *analysis, const pl_holdings *holdings,
                     const char *heading);
void pl_show_recomputes(pl_screen *screen, const pl_analysis *analysis, uint32_t space);

/* What keeps a holding alive, with its line, or NULL. */
const char *pl_holder_name_words(pl_screen *screen, const pl_analysis *analysis,
                                 const pl_holding *holding);

#endif
