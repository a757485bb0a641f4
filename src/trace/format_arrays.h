/* The records about arrays that each have a device's object to themselves for a while, as
 * PyOpenCL's do. They continue the list of format.h, and the same rule applies: add, and never
 * renumber.
 *
 * An array has no id. It is known by the object that it lies in, whose uses, mentions, escapes and
 * holders are the array's for as long as it lives. */
#ifndef PL_TRACE_FORMAT_ARRAYS_H
#define PL_TRACE_FORMAT_ARRAYS_H

/* Each comment lists the record's fields in order, and after a semicolon its text. */
typedef enum {
    PL_RECORD_ARRAY = 100, /* object or 0, stack, bytes, form or 0, pool or 0, pl_escape or 0 */
    /* object, stack: it goes back to its pool. Any other array ends with its object. */
    PL_RECORD_ARRAY_RETURN = 101,
    PL_RECORD_ARRAY_SPEC = 102, /* id, the size of each dimension; the element's type */
} pl_array_record_kind;

#endif
