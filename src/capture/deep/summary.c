/* The element type is not known here, so each type is tried. On ordinary data, every test but the
 * hash fails within the first few elements. */
#include "capture/deep/summary.h"

#include "base/array.h"
#include "base/map.h"

typedef struct {
    const unsigned char *bytes;
    size_t count, width;
} elements;

static inline uint64_t bits_at(elements of, size_t index) {
    uint64_t wide;
    uint32_t middle;
    uint16_t narrow;
    const unsigned char *at = of.bytes + index * of.width;
    if (of.width == sizeof wide)
        return memcpy(&wide, at, sizeof wide), wide;
    if (of.width == sizeof middle)
        return memcpy(&middle, at, sizeof middle), middle;
    return memcpy(&narrow, at, sizeof narrow), narrow;
}

static inline double real_at(elements of, size_t index) {
    double wide;
    float narrow;
    if (of.width == sizeof wide)
        return memcpy(&wide, of.bytes + index * sizeof wide, sizeof wide), wide;
    return memcpy(&narrow, of.bytes + index * sizeof narrow, sizeof narrow), narrow;
}

/* Four hashes at once keep the processor's multipliers busy. */
static uint64_t hash_of(const unsigned char *bytes, size_t size, uint64_t salt) {
    uint64_t lanes[4] = {salt, salt, salt, salt};
    elements words = {bytes, size / sizeof lanes * PL_COUNT(lanes), sizeof *lanes};
    for (size_t at = 0; at < words.count; at += PL_COUNT(lanes))
        for (size_t i = 0; i < PL_COUNT(lanes); i++)
            lanes[i] = pl_hash(lanes[i], bits_at(words, at + i));
    return pl_hash_bytes(pl_hash_bytes(size, lanes, sizeof lanes),
                         bytes + size - size % sizeof lanes, size % sizeof lanes);
}

static void add_distinct(pl_distinct *seen, uint64_t value) {
    unsigned at = 0;
    while (at < seen->count && seen->values[at] != value)
        at++;
    if (at == PL_MOST_DISTINCT)
        seen->has_more = true;
    else if (at == seen->count)
        seen->values[seen->count++] = value;
}

static void list_distinct(pl_distinct *seen, elements of) {
    for (size_t i = 0; i < of.count && !seen->has_more; i++)
        if (!i || bits_at(of, i) != bits_at(of, i - 1))
            add_distinct(seen, bits_at(of, i));
}

static bool integers_step(elements of) {
    uint64_t mask = UINT64_MAX >> (64 - 8 * of.width),
             step = (bits_at(of, 1) - bits_at(of, 0)) & mask;
    for (size_t i = 2; step && i < of.count; i++)
        if (((bits_at(of, i) - bits_at(of, i - 1)) & mask) != step)
            return false;
    return step != 0;
}

/* Whether an element is exact in a narrower float with this precision and exponent range. It tests
 * the bits, since arithmetic could raise a floating-point exception that the program made fatal. */
static inline bool fits_real(elements of, size_t index, int digits, int lowest, int highest) {
    int own_digits = of.width == sizeof(double) ? 52 : 23,
        bias = of.width == sizeof(double) ? 1023 : 127;
    uint64_t bits = bits_at(of, index), fraction = bits & (((uint64_t)1 << own_digits) - 1);
    int exponent = (int)(bits >> own_digits & (2 * (uint64_t)bias + 1)) - bias;
    if (exponent == -bias || exponent > bias)
        return !fraction;
    digits -= PL_MAX(lowest - exponent, 0);
    return exponent <= highest && digits >= 0 &&
           !(fraction & (((uint64_t)1 << (own_digits - digits)) - 1));
}

static bool all_fit_real(elements of, int digits, int lowest, int highest) {
    for (size_t i = 0; i < of.count; i++)
        if (!fits_real(of, i, digits, lowest, highest))
            return false;
    return true;
}

/* Only zero and moderate exponents are used in arithmetic, so that nothing can overflow. */
static inline bool is_ordinary(elements of, size_t index) {
    int digits = of.width == sizeof(double) ? 52 : 23,
        bias = of.width == sizeof(double) ? 1023 : 127;
    uint64_t bits = bits_at(of, index);
    int exponent = (int)(bits >> digits & (2 * (uint64_t)bias + 1)) - bias;
    return !bits || (exponent > -40 && exponent < 40);
}

static bool reals_step(elements of) {
    if (!is_ordinary(of, 0) || !is_ordinary(of, 1) || bits_at(of, 0) == bits_at(of, 1))
        return false;
    double first = real_at(of, 0), step = real_at(of, 1) - first;
    for (size_t i = 2; i < of.count; i++) {
        double expected = first + step * (double)i;
        if (!is_ordinary(of, i) ||
            real_at(of, i) != (of.width == sizeof(float) ? (float)expected : expected))
            return false;
    }
    return true;
}

/* Returns six bits, as at PL_VALUES_INT32_AS_INT8: whether all values fit in int8, int16, int32,
 * uint8, uint16 and uint32. */
static unsigned narrower_integers(elements of) {
    uint64_t sign = (uint64_t)1 << (8 * of.width - 1), magnitudes = 0, negative = 0;
    for (size_t i = 0; i < of.count && !(magnitudes >> 4 * of.width); i++) {
        uint64_t value = bits_at(of, i);
        negative |= value & sign;
        magnitudes |= value & sign ? ~value & (sign - 1) : value;
    }
    unsigned fits = 0;
    for (unsigned i = 0, bits = 8; bits < PL_MIN(8 * of.width, 64); i++, bits *= 2)
        fits |= (unsigned)!(magnitudes >> (bits - 1)) << i |
                (unsigned)(!negative && !(magnitudes >> bits)) << (3 + i);
    return fits;
}

/* For each pl_number_kind, the traits that make its range worth keeping. Any one is enough. */
static const unsigned narrower_traits[] = {
    [PL_AS_INT32] = 077 * PL_VALUES_INT32_AS_INT8,
    [PL_AS_INT64] = 077 * PL_VALUES_INT64_AS_INT8,
    [PL_AS_FLOAT32] = PL_VALUES_FLOAT32_AS_FLOAT16 | PL_VALUES_FLOAT32_AS_BFLOAT16,
    [PL_AS_FLOAT64] = PL_VALUES_FLOAT64_AS_FLOAT32,
};

static pl_value_range range_of(elements of, bool is_real) {
    uint64_t sign = (uint64_t)1 << (8 * of.width - 1);
    pl_value_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < of.count; i++) {
        uint64_t bits = bits_at(of, i);
        int64_t value = !(bits & sign) ? (int64_t)bits
                        : is_real      ? -(int64_t)(bits & (sign - 1))
                                       : (int64_t)(bits | ~(sign - 1));
        range = (pl_value_range){PL_MIN(range.least, value), PL_MAX(range.greatest, value)};
    }
    return range;
}

static void summarise_piece(pl_piece *piece, const unsigned char *bytes, size_t size,
                            uint64_t salt) {
    *piece = (pl_piece){.hash = hash_of(bytes, size, salt), .first_byte = *bytes};
    if (memcmp(bytes, bytes + 1, size - 1) == 0) {
        piece->traits = PL_VALUES_BYTE_REPEATS | (*bytes ? 0 : PL_VALUES_ZERO);
        size = PL_MIN(size, sizeof(double));
    }
    for (size_t i = 0, width = 2; i < PL_COUNT(piece->distinct); i++, width *= 2)
        list_distinct(&piece->distinct[i], (elements){bytes, size / width, width});
    elements fours = {bytes, size / 4, 4}, eights = {bytes, size / 8, 8};
    piece->traits |= all_fit_real(fours, 10, -14, 15) * PL_VALUES_FLOAT32_AS_FLOAT16 |
                     all_fit_real(fours, 7, -126, 127) * PL_VALUES_FLOAT32_AS_BFLOAT16 |
                     narrower_integers(fours) * PL_VALUES_INT32_AS_INT8 |
                     all_fit_real(eights, 23, -126, 127) * PL_VALUES_FLOAT64_AS_FLOAT32 |
                     all_fit_real(eights, 10, -14, 15) * PL_VALUES_FLOAT64_AS_FLOAT16 |
                     narrower_integers(eights) * PL_VALUES_INT64_AS_INT8;
    for (unsigned kind = 0; kind < PL_NUMBER_KINDS; kind++)
        if (piece->traits & narrower_traits[kind])
            piece->ranges[kind] =
                range_of(kind == PL_AS_INT32 || kind == PL_AS_FLOAT32 ? fours : eights,
                         kind >= PL_AS_FLOAT32);
}

static void join_piece(pl_piece *whole, const pl_piece *next) {
    for (unsigned kind = 0; kind < PL_NUMBER_KINDS; kind++) {
        pl_value_range *range = &whole->ranges[kind];
        range->least = PL_MIN(range->least, next->ranges[kind].least);
        range->greatest = PL_MAX(range->greatest, next->ranges[kind].greatest);
    }
    whole->hash = pl_hash(whole->hash, next->hash);
    whole->traits &= next->traits;
    if (next->first_byte != whole->first_byte)
        whole->traits &= ~(unsigned)PL_VALUES_BYTE_REPEATS;
    for (size_t i = 0; i < PL_COUNT(whole->distinct); i++) {
        whole->distinct[i].has_more |= next->distinct[i].has_more;
        for (unsigned j = 0; j < next->distinct[i].count; j++)
            add_distinct(&whole->distinct[i], next->distinct[i].values[j]);
    }
}

static size_t piece_size(size_t size) {
    return (size / PL_SLICES / PL_LEAST_SUMMARISED + 1) * PL_LEAST_SUMMARISED;
}

void pl_forget_pieces(pl_pieces *memo, size_t size, size_t from, size_t end) {
    for (size_t i = from / piece_size(size); i * piece_size(size) < PL_MIN(end, size); i++)
        memo->is_current[i] = false;
}

static unsigned traits_of(const unsigned char *bytes, size_t size, unsigned shared) {
    const unsigned simple = PL_VALUES_ZERO | PL_VALUES_BYTE_REPEATS,
                   of_fours = PL_VALUES_FLOAT32_AS_FLOAT16 | PL_VALUES_FLOAT32_AS_BFLOAT16 |
                              (PL_VALUES_INT64_AS_INT8 - PL_VALUES_INT32_AS_INT8);
    if (shared & PL_VALUES_ZERO || size < 2 * sizeof(double) || size % 4)
        return shared & simple;
    elements fours = {bytes, size / 4, 4}, eights = {bytes, size / 8, 8};
    shared |=
        integers_step(fours) * PL_VALUES_INT32_STEPS | reals_step(fours) * PL_VALUES_FLOAT32_STEPS;
    if (size % 8)
        return shared & (simple | of_fours | PL_VALUES_INT32_STEPS | PL_VALUES_FLOAT32_STEPS);
    return shared | integers_step(eights) * PL_VALUES_INT64_STEPS |
           reals_step(eights) * PL_VALUES_FLOAT64_STEPS;
}

pl_summary pl_summarise(const void *start, size_t size, uint64_t salt, pl_pieces *memo) {
    const unsigned char *bytes = start;
    pl_piece whole = {0}, fresh;
    for (size_t i = 0, at = 0; at < size; i++, at += piece_size(size)) {
        pl_piece *piece = memo ? &memo->pieces[i] : &fresh;
        if (!memo || !memo->is_current[i])
            summarise_piece(piece, bytes + at, PL_MIN(piece_size(size), size - at), salt);
        if (memo)
            memo->is_current[i] = true;
        if (i)
            join_piece(&whole, piece);
        else
            whole = *piece;
    }
    pl_summary summary = {.hash = whole.hash, .traits = traits_of(bytes, size, whole.traits)};
    for (unsigned kind = 0; kind < PL_NUMBER_KINDS; kind++)
        if (summary.traits & narrower_traits[kind] &&
            whole.ranges[kind].least < whole.ranges[kind].greatest)
            summary.ranges[kind] = whole.ranges[kind];
    for (size_t i = 0, width = 2; i < PL_COUNT(summary.distinct); i++, width *= 2)
        if (size % width == 0 && !whole.distinct[i].has_more)
            summary.distinct[i] = whole.distinct[i].count;
    return summary;
}
