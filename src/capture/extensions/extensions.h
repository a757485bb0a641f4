/* Starts the probes for Python libraries as the program imports them, so that none is ever imported
 * on Peakline's behalf. */
#ifndef PL_CAPTURE_EXTENSIONS_EXTENSIONS_H
#define PL_CAPTURE_EXTENSIONS_EXTENSIONS_H

#include "capture/holders/interpreter.h"

/* Called once, with the GIL, when a library's extension module has been initialised. Unless
 * recording began late, none of the library's Python code has seen the module yet. */
typedef void pl_import_hook(pl_py_object *module);

/* For a recording that begins in a running interpreter: greets what it has imported, and watches
 * its later imports. It needs the GIL. */
void pl_run_import_hooks(void);

#endif
