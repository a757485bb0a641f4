/* Starts the probes for Python libraries as the program imports them, so that none is ever imported
 * on Peakline's behalf. */
#ifndef PL_CAPTURE_EXTENSIONS_EXTENSIONS_H
#define PL_CAPTURE_EXTENSIONS_EXTENSIONS_H

/* For a recording that begins in a running interpreter: runs `on_import` for what it has imported,
 * and watches its later imports. It needs the GIL. */
void pl_run_import_hooks(void);

#endif
