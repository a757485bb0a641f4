/* The records that say what a run holds, and what it leaves out. */
#ifndef PL_TRACE_FORMAT_CONTENTS_H
#define PL_TRACE_FORMAT_CONTENTS_H

#include "trace/format.h"

/* The manifest. */
/* for the bundle, how many members it has; the name of a file that the run had at its end */
#define PL_RECORD_FILE ((pl_record_kind)160)
/* The symbols. */
#define PL_RECORD_SKELETON ((pl_record_kind)161) /* path; see model/privacy/skeleton.h */
#define PL_RECORD_OMITTED ((pl_record_kind)162)  /* path, the hash of the text that is left out */

#endif
