/* The parts of the text report that its files share. */
#ifndef PL_REPORT_TEXT_PARTS_H
#define PL_REPORT_TEXT_PARTS_H

#include "report/text/screen.h"

enum {
    PL_HOLDING_COLUMN = 21
};

/* A space's name, with its process where that is needed. */
const char *pl_space_text(const pl_screen *screen, const pl_space_answer *space);

/* Starts a row of objects, and moves on to PL_HOLDING_COLUMN. */
void pl_show_amount(pl_screen *screen, uint64_t bytes, uint64_t count);

void pl_show_alive(pl_screen *screen, const pl_space_answer *space, const pl_alive *alive,
                   const char *heading);
void pl_show_failure(pl_screen *screen, const pl_failed_allocation *failure);
void pl_show_peak(pl_screen *screen, const pl_space_answer *space);
void pl_show_holdings(pl_screen *screen, const pl_space_answer *space);
void pl_show_pool_advice(pl_screen *screen, const pl_space_answer *space);
void pl_show_advice(pl_screen *screen, const pl_space_answer *space, bool is_first);
void pl_show_device_spaces(pl_screen *screen);
void pl_show_host_spaces(pl_screen *screen);
void pl_show_time(pl_screen *screen);
void pl_show_steps(pl_screen *screen);
void pl_show_listing(pl_screen *screen);

/* It goes above the answer for the rank that is shown. */
void pl_show_job(pl_screen *screen, const pl_contrast *contrast);

/* The lines that hold more or less at a space's peak in one run than in another. */
void pl_show_peak_shifts(pl_screen *screen, const pl_compared_space *space);

#endif
