/* Brings source text to UTF-8, as Python would read it, and back. */
#ifndef PL_SOURCE_ENCODING_H
#define PL_SOURCE_ENCODING_H

#include "base/text.h"

#define PL_BOM "\xef\xbb\xbf"

/* Drops a byte order mark, and converts from the encoding that a comment on the first two lines
 * declares. Text that cannot be converted stays as it is. */
void pl_decode_source(pl_text *text);

/* Converts UTF-8 to the encoding that a source declares, if any. Fails, and leaves the text as it
 * is, if that encoding lacks one of its characters. */
bool pl_encode_like(pl_text *text, const char *source);

#endif
