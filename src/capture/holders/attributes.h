/* From 3.11 an instance has no __dict__ until someone asks for it. Making one would slow every
 * later use of its attributes, so until then they are read where they lie. */
#ifndef PL_CAPTURE_HOLDERS_ATTRIBUTES_H
#define PL_CAPTURE_HOLDERS_ATTRIBUTES_H

#include "capture/holders/interpreter.h"

/* Finds which attribute holds `value`, and sets `name` to its name or to NULL. Returns false if the
 * object stores its attributes in some other way. It needs the GIL. */
bool pl_py_find_bare_attribute(const pl_py_object *object, const pl_py_object *value,
                               pl_py_object **name);

/* Visits the values in an instance's `__slots__` until a visit returns nonzero, and then returns
 * that slot's name. Otherwise it returns NULL. */
const char *pl_py_visit_slots(pl_py_object *object, pl_py_visit *visit, void *argument);
const char *pl_py_slot_holding(pl_py_object *object, const pl_py_object *value);

/* Whether the object's class, or any of its bases, has this name. */
bool pl_py_has_base(const pl_py_object *object, const char *name);

#endif
