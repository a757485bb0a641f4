/* Unsigned LEB128, in which the format stores its numbers. */
#ifndef PL_TRACE_NUMBERS_H
#define PL_TRACE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

enum {
    PL_LONGEST_VARINT = 10
};

/* Returns where the number ends. */
static inline uint8_t *pl_put_varint(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Returns where the number ends, or NULL if it runs past `end`. NULL stays NULL. */
static inline const uint8_t *pl_get_varint(const uint8_t *at, const uint8_t *end, uint64_t *value) {
    if (at && at < end && *at < 0x80) {
        *value = *at;
        return at + 1;
    }
    *value = 0;
    for (unsigned shift = 0; at && at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80)
            return at;
    }
    return NULL;
}

#endif
