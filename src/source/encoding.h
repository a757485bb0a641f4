/* Brings source text to UTF-8, as Python would read it. */
#ifndef PL_SOURCE_ENCODING_H
#define PL_SOURCE_ENCODING_H

#include "base/text.h"

/* Drops a byte order mark, and converts from the encoding that a comment on the first two lines
 * declares. Text that cannot be converted stays as it is. */
void pl_decode_source(pl_text *text);

#endif
