/* Takes into a run the user's Python files that its sources import. No stack may show such a file,
 * yet it can read what an edit would take away. The run gets its text if the import is known to
 * have run, and otherwise its skeleton. */
#ifndef PL_LOAD_IMPORTS_H
#define PL_LOAD_IMPORTS_H

#include "model/run.h"

void pl_keep_imported_sources(pl_run *run);

#endif
