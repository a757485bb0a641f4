/* All that the rest of the library knows of the probe for PyOpenCL. It needs no OpenCL headers. */
#ifndef PL_PROBES_PYOPENCL_IMPORT_HOOK_H
#define PL_PROBES_PYOPENCL_IMPORT_HOOK_H

#include "capture/extensions/extensions.h"

/* For `pyopencl._cl`. */
pl_import_hook pl_pyopencl_on_import;

#endif
