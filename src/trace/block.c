/* Compresses records by prediction. A loop makes the same records again and again, but for their
 * ids and times. So an id is stored as its distance from the newest id, and times go in a section
 * apart, which leaves the same bytes, the record's literal, in each iteration. A table guesses each
 * literal from the four before it, and a right guess costs one byte. */
#include "trace/block.h"

#include "base/map.h"

#include "trace/numbers.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GUESSES = 1 << 16,
    LONGEST_GUESS = 255,
    QUANTUM_SHIFT = 10,
    FULL_BYTES = 16 << 20,
    BEST_RATIO = 1040, /* Deflate cannot do better. */
};

/* Each record starts with a byte, its choice, that says how its time follows the previous one's.
 * GUESSED is added to that if its literal is left out. OTHER_STREAM is a prefix. */
enum {
    SAME_TIME,
    NEXT_NANOSECOND,
    LATER,
    OTHER_STREAM,
    GUESSED,
};

typedef struct pl_guess {
    uint32_t offset;
    uint16_t size, hash;
} guess;

/* Walks a record's coding. It has a letter for each field: `-` is plain and `~` noisy; o, c, b, n
 * and t are the id of an object, command, block, node or correlation id, in capitals where the
 * record defines that id; and `?` stands for the tail of a command. */
typedef struct {
    const char *next, *repeated;
    size_t use; /* Where the command's present use begins, or 0 before its first. */
} roles;

static roles roles_of(const pl_record_rules *rules) {
    return rules->coding ? (roles){rules->coding, rules->tail_coding, 0} : (roles){"", "-", 0};
}

static char role_in_command(roles *state, const uint64_t *fields, size_t at) {
    if (at - PL_COMMAND_FIELDS < fields[PL_COMMAND_AFTER_COUNT])
        return 'c';
    if (state->use && (at == state->use + PL_USE_MODE ||
                       at < state->use + pl_use_length(fields[state->use + PL_USE_MODE])))
        return '-';
    state->use = at;
    return 'o';
}

/* The coding letter of field `at`. It depends only on earlier fields, so the reader can work it out
 * as it decodes. */
static inline char next_role(roles *state, const uint64_t *fields, size_t at) {
    if (!*state->next)
        state->next = state->repeated;
    char role = *state->next++;
    if (role == '?')
        return role_in_command(state, fields, at);
    return role;
}

static inline struct pl_ids_seen *ids_of(pl_packed_block *block, char role) {
    static const uint8_t classes[32] = {
        ['c' % 32] = 1, ['b' % 32] = 2, ['n' % 32] = 3, ['t' % 32] = 4};
    return &block->ids[classes[role % 32]];
}

static inline void note_id(struct pl_ids_seen *seen, char role, uint64_t id) {
    if (role < 'a' && id) {
        seen->first = seen->first ? seen->first : id;
        seen->newest = id;
    }
}

/* An id that this block defined is stored as its distance from the newest: 0 for "the object just
 * made". An older id, such as a weight's, recurs unchanged, so it keeps its number. The first byte
 * has a flag for which it is, six bits of the value, and a flag for a varint with the rest. */
static uint8_t *put_id(pl_packed_block *block, uint8_t *at, char role, uint64_t id) {
    struct pl_ids_seen *seen = ids_of(block, role);
    bool is_near = seen->first && id >= seen->first;
    uint64_t distance = seen->newest - id, value = is_near ? distance << 1 ^ -(distance >> 63) : id;
    note_id(seen, role, id);
    *at++ = (uint8_t)((value > 63) << 7 | (value & 63) << 1 | is_near);
    return value > 63 ? pl_put_varint(at, value >> 6) : at;
}

static inline const uint8_t *get_id(pl_packed_block *block, const uint8_t *at, const uint8_t *end,
                                    char role, uint64_t *id) {
    struct pl_ids_seen *seen = ids_of(block, role);
    uint64_t value = 0;
    if (!at || at == end)
        return NULL;
    unsigned first = *at++;
    at = first & 0x80 ? pl_get_varint(at, end, &value) : at;
    value = value << 6 | (first >> 1 & 63);
    *id = first & 1 ? seen->newest - (value >> 1 ^ -(value & 1)) : value;
    note_id(seen, role, *id);
    return at;
}

static guess *guess_for(pl_packed_block *block) {
    if (!block->guesses)
        block->guesses = pl_allocate(GUESSES * sizeof *block->guesses);
    return &block
                ->guesses[pl_hash(0, block->contexts[block->stream % PL_BLOCK_CONTEXTS]) % GUESSES];
}

/* Corrects the table after a wrong guess, and adds the record to its stream's last four. `size` is
 * that of the literal, or 0 if the guess was right. */
static void learn(pl_packed_block *block, guess *guessed, const uint8_t *literal, size_t size) {
    if (size && ((pl_rules_of(*literal)->packing & PL_PACK_IRREGULAR) || size > LONGEST_GUESS))
        return;
    if (size)
        *guessed = (guess){(uint32_t)(literal - block->sections[PL_SECTION_LITERALS].items),
                           (uint16_t)size, (uint16_t)pl_hash_bytes(0, literal, size)};
    uint64_t *context = &block->contexts[block->stream % PL_BLOCK_CONTEXTS];
    *context = *context << 16 | guessed->hash;
}

static void add_number(pl_bytes *to, uint64_t value) {
    if (pl_reserve(to, PL_LONGEST_VARINT))
        to->count = (size_t)(pl_put_varint(to->items + to->count, value) - to->items);
}

static bool is_rounded(unsigned kind) {
    return pl_rules_of(kind)->packing & PL_PACK_ROUNDED;
}

static void pass_time(pl_packed_block *block, bool is_coarse, uint64_t amount) {
    if (!is_coarse)
        block->time += amount;
    else if (amount)
        block->time = ((block->time >> QUANTUM_SHIFT) + amount) << QUANTUM_SHIFT;
    else
        block->time++;
}

static unsigned add_time(pl_packed_block *block, bool is_coarse, uint64_t time) {
    uint64_t elapsed = time - PL_MIN(time, block->true_time);
    block->true_time += elapsed;
    uint64_t behind = block->true_time - block->time, step = is_coarse ? elapsed : behind;
    if (step <= 1) {
        block->time += step;
        return step ? NEXT_NANOSECOND : SAME_TIME;
    }
    uint64_t amount = is_coarse ? (time >> QUANTUM_SHIFT) - (block->time >> QUANTUM_SHIFT) : behind;
    add_number(&block->sections[PL_SECTION_TIMES], amount);
    pass_time(block, is_coarse, amount);
    return LATER;
}

void pl_block_add(pl_packed_block *block, const pl_record *record, uint32_t stream) {
    PL_ASSERT(block->count < PL_MOST_BLOCK_RECORDS && record->kind <= UINT8_MAX);
    pl_bytes *choices = &block->sections[PL_SECTION_CHOICES],
             *literals = &block->sections[PL_SECTION_LITERALS];

    if (stream != block->stream) {
        pl_push(choices, OTHER_STREAM);
        add_number(choices, block->stream = stream);
    }
    if (!pl_reserve(literals,
                    1 + (2 + record->field_count) * PL_LONGEST_VARINT + record->text_size))
        return;
    uint8_t *start = literals->items + literals->count, *at = start;
    *at++ = (uint8_t)record->kind;
    at = pl_put_varint(at, record->field_count * 2 + (record->text_size > 0));
    roles state = roles_of(pl_rules_of(record->kind));
    for (size_t i = 0; i < record->field_count; i++) {
        char role = next_role(&state, record->fields, i);
        if (role == '~')
            add_number(&block->sections[PL_SECTION_NOISE], record->fields[i]);
        else
            at = role == '-' ? pl_put_varint(at, record->fields[i])
                             : put_id(block, at, role, record->fields[i]);
    }
    if (record->text_size)
        at = mempcpy(pl_put_varint(at, record->text_size), record->text, record->text_size);
    guess *guessed = guess_for(block);
    size_t size = (size_t)(at - start);
    bool is_right =
        guessed->size == size && memcmp(literals->items + guessed->offset, start, size) == 0;
    learn(block, guessed, start, is_right ? 0 : size);
    literals->count += is_right ? 0 : size;
    pl_push(choices, (uint8_t)(add_time(block, is_rounded(record->kind), record->time) +
                               (is_right ? GUESSED : 0)));
    block->count++;
}

bool pl_block_is_full(const pl_packed_block *block) {
    return block->count == PL_MOST_BLOCK_RECORDS ||
           block->sections[PL_SECTION_LITERALS].count + block->sections[PL_SECTION_NOISE].count >
               FULL_BYTES;
}

static void empty(pl_packed_block *block) {
    for (size_t i = 0; i < PL_SECTIONS; i++)
        block->sections[i].count = 0;
    block->count = block->stream = 0;
    block->time = block->true_time = 0;
    memset(block->ids, 0, sizeof block->ids);
    memset(block->contexts, 0, sizeof block->contexts);
    if (block->guesses)
        memset(block->guesses, 0, GUESSES * sizeof *block->guesses);
}

/* Returns 0 for lack of memory, which a reader then sees as damage. */
static uint32_t add_deflated(pl_bytes *out, const pl_bytes *plain, bool has_repeats) {
    z_stream stream = {.next_in = plain->items, .avail_in = (unsigned)plain->count};
    if (deflateInit2(&stream, 2, Z_DEFLATED, MAX_WBITS, 8,
                     has_repeats ? Z_DEFAULT_STRATEGY : Z_HUFFMAN_ONLY) != Z_OK)
        return 0;
    stream.avail_out = (unsigned)deflateBound(&stream, plain->count);
    if (pl_reserve(out, stream.avail_out)) {
        stream.next_out = out->items + out->count;
        deflate(&stream, Z_FINISH);
        out->count += stream.total_out;
    }
    deflateEnd(&stream);
    return (uint32_t)stream.total_out;
}

void pl_block_finish(pl_packed_block *block, pl_bytes *out) {
    pl_block_header header = {.magic = PL_BLOCK_MAGIC, .count = block->count};
    size_t start = out->count;
    if (!pl_reserve(out, sizeof header))
        return;
    out->count += sizeof header;
    for (size_t i = 0; i < PL_SECTIONS; i++) {
        header.plain[i] = (uint32_t)block->sections[i].count;
        header.deflated[i] = add_deflated(out, &block->sections[i], i <= PL_SECTION_LITERALS);
    }
    header.size = (uint32_t)(out->count - start);
    memcpy(out->items + start, &header, sizeof header);
    empty(block);
}

bool pl_block_open(pl_packed_block *block, const pl_block_header *header, const uint8_t *bytes) {
    size_t left = header->size - sizeof *header;
    empty(block);
    for (size_t i = 0; i < PL_SECTIONS; i++) {
        pl_bytes *section = &block->sections[i];
        uLongf size = header->plain[i];
        if (header->deflated[i] > left || size > 2UL * PL_LARGEST_CHUNK ||
            size > (uint64_t)header->deflated[i] * BEST_RATIO || !pl_reserve(section, size + 1) ||
            uncompress(section->items, &size, bytes, header->deflated[i]) != Z_OK)
            return false;
        section->count = size;
        block->at[i] = section->items;
        bytes += header->deflated[i];
        left -= header->deflated[i];
    }
    block->count = header->count;
    return true;
}

static inline bool get_number(pl_packed_block *block, pl_section section, uint64_t *value) {
    const pl_bytes *of = &block->sections[section];
    block->at[section] = pl_get_varint(block->at[section], of->items + of->count, value);
    return block->at[section] != NULL;
}

/* Returns where the literal ends, or NULL. */
static const uint8_t *read_literal(pl_packed_block *block, const uint8_t *at, const uint8_t *end) {
    pl_record *record = &block->record;
    uint64_t shape, text_size = 0;
    if (at == end)
        return NULL;
    record->kind = *at++;
    at = pl_get_varint(at, end, &shape);
    if (!at || shape / 2 > (size_t)(end - at) + block->sections[PL_SECTION_NOISE].count ||
        !pl_reserve(&block->fields, shape / 2))
        return NULL;
    uint64_t *fields = block->fields.items;
    roles state = roles_of(pl_rules_of(record->kind));
    for (size_t i = 0; at && i < shape / 2; i++) {
        char role = next_role(&state, fields, i);
        if (role == '~')
            at = get_number(block, PL_SECTION_NOISE, &fields[i]) ? at : NULL;
        else
            at = role == '-' ? pl_get_varint(at, end, &fields[i])
                             : get_id(block, at, end, role, &fields[i]);
    }
    if (shape % 2)
        at = pl_get_varint(at, end, &text_size);
    if (!at || text_size > (size_t)(end - at))
        return NULL;
    *record = (pl_record){record->kind, 0, fields, shape / 2, (const char *)at, text_size};
    return at + text_size;
}

const pl_record *pl_block_next(pl_packed_block *block, uint32_t *stream) {
    PL_ASSERT(block->count > 0);
    const pl_bytes *literals = &block->sections[PL_SECTION_LITERALS];
    uint64_t choice, number = 0;
    while (get_number(block, PL_SECTION_CHOICES, &choice) && choice == OTHER_STREAM &&
           get_number(block, PL_SECTION_CHOICES, &number))
        block->stream = (uint32_t)number;
    if (!block->at[PL_SECTION_CHOICES])
        return NULL;
    guess *guessed = guess_for(block);
    bool is_guessed = choice >= GUESSED;
    const uint8_t *start =
        is_guessed ? literals->items + guessed->offset : block->at[PL_SECTION_LITERALS];
    const uint8_t *end = read_literal(
        block, start, is_guessed ? start + guessed->size : literals->items + literals->count);
    if (!end || (choice % GUESSED == LATER && !get_number(block, PL_SECTION_TIMES, &number)))
        return NULL;
    learn(block, guessed, start, is_guessed ? 0 : (size_t)(end - start));
    if (!is_guessed)
        block->at[PL_SECTION_LITERALS] = end;
    if (choice % GUESSED == LATER)
        pass_time(block, is_rounded(*start), number);
    else
        block->time += choice % GUESSED;
    block->record.time = block->time;
    block->count--;
    *stream = block->stream;
    return &block->record;
}

void pl_block_free(pl_packed_block *block) {
    for (size_t i = 0; i < PL_SECTIONS; i++)
        pl_array_free(&block->sections[i]);
    pl_array_free(&block->fields);
    pl_free(block->guesses, 0);
    *block = (pl_packed_block){0};
}
