/* The outlines of a run's source files, each parsed when it is first asked for. */
#ifndef PL_ANALYSIS_CONTEXTS_OUTLINES_H
#define PL_ANALYSIS_CONTEXTS_OUTLINES_H

#include "analysis/contexts/contexts.h"

/* NULL if the run lacks the file. One that was not understood has no nodes. */
const pl_outline *pl_outline_of_file(pl_outlines *outlines, const char *path, bool python);

/* The same for any of the run's sources, even one of which it has only a skeleton. */
const pl_outline *pl_outline_of_source(pl_outlines *outlines, const pl_source *source, bool python);

#endif
