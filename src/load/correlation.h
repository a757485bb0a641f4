/* Joins commands with the device's times, where those come later and under a number of the
 * vendor's. One command may get several, as a graph does, and a time may even come first. */
#ifndef PL_LOAD_CORRELATION_H
#define PL_LOAD_CORRELATION_H

#include "load/load.h"

void pl_load_correlation_id(pl_loader *loader, const pl_record *record);
void pl_load_correlation_id_timing(pl_loader *loader, const pl_record *record);

#endif
