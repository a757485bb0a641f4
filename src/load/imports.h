/* Adds to a run the user's Python files that its sources import. Such a file may be in no stack,
 * yet still read a variable that an edit would delete. The run gets the file's text if the import
 * is known to have run, and otherwise its skeleton. */
#ifndef PL_LOAD_IMPORTS_H
#define PL_LOAD_IMPORTS_H

#include "model/run.h"

void pl_keep_imported_sources(pl_run *run);

#endif
