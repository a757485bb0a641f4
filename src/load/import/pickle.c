#include "load/import/pickle.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    PROTOCOL = 0x80,
    LONGEST_STRING = 1 << 24,
};

typedef struct {
    pl_pickle *pickle;
    FILE *file;
    PL_ARRAY(pl_pickled *) stack, memo;
    PL_ARRAY(size_t) marks;
    pl_text buffer;
    bool damaged;
} machine;

static uint64_t take_number(machine *state, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) {
        int byte = getc_unlocked(state->file);
        state->damaged |= byte == EOF;
        number |= (uint64_t)(byte & 0xff) << (8 * i);
    }
    return number;
}

static bool take_bytes(machine *state, uint64_t size) {
    state->damaged |= size > LONGEST_STRING || !pl_reserve(&state->buffer, size + 1) ||
                      fread(state->buffer.items, 1, size, state->file) != size;
    return !state->damaged;
}

static pl_pickled *push(machine *state, pl_pickled_kind kind) {
    pl_pickled *value = pl_arena_new(&state->pickle->arena, pl_pickled, 1);
    *value = (pl_pickled){.kind = kind, .string = ""};
    if (kind >= PL_PICKLED_LIST)
        pl_push(&state->pickle->containers, value);
    pl_push(&state->stack, value);
    return value;
}

static void push_number(machine *state, uint64_t number, bool fits) {
    push(state, fits ? PL_PICKLED_NUMBER : PL_PICKLED_OTHER)->number = fits ? number : 0;
}

/* A number that is negative or wider than 64 bits becomes PL_PICKLED_OTHER: snapshots need none. */
static void push_long(machine *state, uint64_t size) {
    uint64_t number = 0;
    bool fits = take_bytes(state, size) && (!size || !(state->buffer.items[size - 1] & 0x80));
    for (size_t i = 0; fits && i < size; i++) {
        uint64_t byte = (uint8_t)state->buffer.items[i];
        fits = i < sizeof number || !byte;
        number |= i < sizeof number ? byte << (8 * i) : 0;
    }
    push_number(state, number, fits);
}

static void push_string(machine *state, uint64_t size) {
    if (take_bytes(state, size))
        push(state, PL_PICKLED_STRING)->string = pl_intern_bytes(
            &state->pickle->arena, state->buffer.items, strnlen(state->buffer.items, size));
}

/* Pops the latest mark, and returns the number of values above it. */
static size_t take_marked(machine *state) {
    state->damaged |= !state->marks.count || *pl_last(&state->marks) > state->stack.count;
    return state->damaged ? 0 : state->stack.count - state->marks.items[--state->marks.count];
}

static void move_parts(machine *state, pl_pickled *container, size_t first, size_t count) {
    for (size_t i = 0; i < count; i++)
        pl_push(&container->parts, state->stack.items[first + i]);
}

/* Adds the top values to the container beneath them. */
static void extend(machine *state, pl_pickled_kind kind, size_t count) {
    state->damaged |= count >= state->stack.count || (kind == PL_PICKLED_DICT && count % 2) ||
                      state->stack.items[state->stack.count - count - 1]->kind != kind;
    if (state->damaged)
        return;
    state->stack.count -= count;
    move_parts(state, *pl_last(&state->stack), state->stack.count, count);
}

/* Replaces the top values with a tuple of them. */
static void gather(machine *state, size_t count) {
    state->damaged |= count > state->stack.count;
    if (state->damaged)
        return;
    size_t first = state->stack.count - count;
    pl_pickled *tuple = push(state, PL_PICKLED_LIST);
    move_parts(state, tuple, first, count);
    state->stack.count = first;
    pl_push(&state->stack, tuple);
}

static void remember(machine *state, uint64_t index) {
    state->damaged |= !state->stack.count || index > state->memo.count;
    if (!state->damaged && index == state->memo.count)
        pl_push(&state->memo, *pl_last(&state->stack));
    else if (!state->damaged)
        state->memo.items[index] = *pl_last(&state->stack);
}

static void recall(machine *state, uint64_t index) {
    state->damaged |= index >= state->memo.count;
    if (!state->damaged)
        pl_push(&state->stack, state->memo.items[index]);
}

static void drop(machine *state, size_t count) {
    state->damaged |= count > state->stack.count;
    state->stack.count -= state->damaged ? 0 : count;
}

/* Returns false for an opcode that does not build plain data. */
static bool execute(machine *state, int code) {
    /* clang-format off */
    switch (code) {
    case PROTOCOL: take_number(state, 1); break;
    case 0x95: take_number(state, 8); break; /* A frame. */
    case '(': pl_push(&state->marks, state->stack.count); break;
    case '0': drop(state, 1); break;
    case '1': drop(state, take_marked(state)); break;
    case 'N': push(state, PL_PICKLED_OTHER); break;
    case 'G': push_number(state, take_number(state, 8), false); break;
    case 0x88: case 0x89: push_number(state, code == 0x88, true); break;
    case 'K': case 'M': push_number(state, take_number(state, code == 'K' ? 1 : 2), true); break;
    case 'J': push_long(state, 4); break;
    case 0x8a: case 0x8b: push_long(state, take_number(state, code == 0x8a ? 1 : 4)); break;
    case 0x8c: case 'C': case 'U': push_string(state, take_number(state, 1)); break;
    case 'X': case 'B': case 'T': push_string(state, take_number(state, 4)); break;
    case 0x8d: case 0x8e: case 0x96: push_string(state, take_number(state, 8)); break;
    case ']': case ')': case 0x8f: push(state, PL_PICKLED_LIST); break;
    case '}': push(state, PL_PICKLED_DICT); break;
    case 'a': extend(state, PL_PICKLED_LIST, 1); break;
    case 'e': case 0x90: extend(state, PL_PICKLED_LIST, take_marked(state)); break;
    case 's': extend(state, PL_PICKLED_DICT, 2); break;
    case 'u': extend(state, PL_PICKLED_DICT, take_marked(state)); break;
    case 't': case 0x91: gather(state, take_marked(state)); break;
    case 0x85: case 0x86: case 0x87: gather(state, (size_t)code - 0x84); break;
    case 0x94: remember(state, state->memo.count); break;
    case 'q': case 'r': remember(state, take_number(state, code == 'q' ? 1 : 4)); break;
    case 'h': case 'j': recall(state, take_number(state, code == 'h' ? 1 : 4)); break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

static bool run(machine *state, const char *path, pl_error *error) {
    int code = getc_unlocked(state->file);
    if (code != PROTOCOL)
        return pl_fail(error, "%s is not a pickle%s", path,
                       code == 0x1f || code == 'P'
                           ? ": if it is compressed, unpack it first"
                           : ": give the file that torch.cuda.memory._dump_snapshot wrote");
    for (; code != '.' && code != EOF && !state->damaged; code = getc_unlocked(state->file)) {
        if (execute(state, code))
            continue;
        if (code == 'c' || code == 0x93 || code == 'i' || code == 'P' || code == 'Q')
            return pl_fail(error,
                           "%s asks for Python code to be run, which a memory snapshot never does: "
                           "nothing was run or imported",
                           path);
        state->damaged = true;
    }
    return (code == '.' && !state->damaged && state->stack.count) ||
           pl_fail(error, "%s is damaged or cut short at byte %ld: copy or dump it again", path,
                   ftell(state->file));
}

const pl_pickled *pl_pickle_read(pl_pickle *pickle, const char *path, pl_error *error) {
    machine state = {.pickle = pickle, .file = fopen(path, "rbe")};
    struct stat status;
    bool is_folder =
        state.file && fstat(fileno(state.file), &status) == 0 && S_ISDIR(status.st_mode);
    bool read = state.file && !is_folder ? run(&state, path, error)
                                         : pl_fail(error, "cannot read %s: %s", path,
                                                   strerror(is_folder ? EISDIR : errno));
    const pl_pickled *value = read && state.stack.count ? *pl_last(&state.stack) : NULL;
    if (state.file)
        fclose(state.file);
    pl_array_free(&state.stack);
    pl_array_free(&state.memo);
    pl_array_free(&state.marks);
    pl_array_free(&state.buffer);
    return value;
}

void pl_pickle_free(pl_pickle *pickle) {
    PL_EACH (container, &pickle->containers)
        pl_array_free(&(*container)->parts);
    pl_array_free(&pickle->containers);
    pl_arena_free(&pickle->arena);
}

const pl_pickled *pl_pickled_member(const pl_pickled *dict, const char *key, pl_pickled_kind kind) {
    static const pl_pickled empty = {.string = ""};
    for (size_t i = 0; dict && dict->kind == PL_PICKLED_DICT && i + 1 < dict->parts.count; i += 2)
        if (dict->parts.items[i + 1]->kind == kind &&
            strcmp(dict->parts.items[i]->string, key) == 0)
            return dict->parts.items[i + 1];
    return &empty;
}
