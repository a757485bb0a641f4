#include "walk/python_frames.h"

enum {
    OWNED_BY_GENERATOR = 1,
    /* From 3.12, this owner and higher ones mark a shim that lies on the native stack. */
    FIRST_SHIM_OWNER = 3,
    POINTER_TAGS = 7,
    IS_COROUTINE = 0x80,
    OUTER_FRAMES = 128,
    LONGEST_SKIP = 1 << 14,
    HASHED_END = 32,
    /* Offsets in PyThreadState. */
    PREVIOUS_STATE = 0,
    NEXT_STATE = 8,
};

static uintptr_t object_at(pl_safe_reader *memory, uintptr_t address) {
    return pl_peek_word(memory, address) & ~(uintptr_t)POINTER_TAGS;
}

static bool has_type(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t object,
                     uintptr_t type) {
    return object && type && pl_peek_word(memory, object + is->object.type) == type;
}

uintptr_t pl_string_data(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t string,
                         unsigned *width) {
    uint32_t state =
        (uint32_t)pl_peek_int(memory, string + is->string.state) >> is->string.kind_shift;
    bool compact = state & 8, ascii = state & 16;
    *width = PL_MIN(state & 7, 4);
    if (!compact)
        return pl_peek_word(memory, string + is->string.compact_data);
    return string + (ascii ? is->string.ascii_data : is->string.compact_data);
}

static uint64_t hash_part(pl_safe_reader *memory, uint64_t hash, uintptr_t bytes, size_t size) {
    char copy[HASHED_END];
    size = PL_MIN(size, sizeof copy);
    if (memory->guarded)
        pl_peek(memory, bytes, copy, size);
    return pl_hash_bytes(hash, memory->guarded ? copy : (const char *)bytes, size);
}

static uint64_t hash_end(pl_safe_reader *memory, uint64_t hash, uintptr_t bytes, size_t size) {
    return hash_part(memory, hash + size, bytes + size - PL_MIN(size, HASHED_END), size);
}

/* A freed code object's address can be reused by another. From 3.12 each has a version number to
 * tell them apart. Before that, hash its file, name, first line and line table. */
uint64_t pl_identify_code(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t code) {
    if (is->code.version)
        return code ^ (uint64_t)pl_peek_int(memory, code + is->code.version) << 40;
    uintptr_t file = pl_peek_word(memory, code + is->code.file);
    uintptr_t name = pl_peek_word(memory, code + is->code.name);
    uintptr_t table = pl_peek_word(memory, code + is->code.line_table);
    uint64_t hash = pl_hash(code, (uint64_t)pl_peek_int(memory, code + is->code.first_line));
    unsigned width;
    uintptr_t data = pl_string_data(memory, is, file, &width);
    hash = hash_end(memory, hash, data, pl_peek_word(memory, file + is->string.length) * width);
    /* Names are interned, so each has its hash already, just after its length. */
    hash = pl_hash(hash, pl_peek_word(memory, name + is->string.length + sizeof(size_t)));
    size_t size = pl_peek_word(memory, table + is->string.size);
    if (size > HASHED_END)
        hash = hash_part(memory, hash, table + is->string.bytes, size);
    return hash_end(memory, hash, table + is->string.bytes, size);
}

/* pl_identify_code with a cache, which is valid until any code object dies. A guarded reader skips
 * the cache, since the memory that it reads may be changing. */
static uint64_t identify_quickly(pl_thread *thread, uintptr_t code) {
    const pl_runtime_addresses *runtime_addresses = thread->runtime_addresses;
    bool may_remember = !thread->memory.guarded && runtime_addresses->code_deaths;
    if (may_remember && !thread->known_codes)
        thread->known_codes = pl_allocate(PL_KNOWN_CODES * sizeof *thread->known_codes);
    if (!may_remember || !thread->known_codes)
        return pl_identify_code(&thread->memory, runtime_addresses->layout, code);
    uint64_t deaths = *runtime_addresses->code_deaths;
    pl_known_code *known = &thread->known_codes[pl_hash(0, code) % PL_KNOWN_CODES];
    if (known->code != code || known->deaths != deaths)
        *known = (pl_known_code){
            code, pl_identify_code(&thread->memory, runtime_addresses->layout, code), deaths};
    return known->identity;
}

/* Returns -1 for a frame that has not started to run its own code. */
static int64_t instruction_of(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t frame,
                              uintptr_t code) {
    if (is->minor == 10) {
        int32_t last = pl_peek_int(memory, frame + is->frame.instruction);
        return PL_MAX(last, 0);
    }
    uintptr_t first = code + is->code.instructions;
    int32_t copy = is->frame.copy_index ? pl_peek_int(memory, frame + is->frame.copy_index) : 0;
    if (copy > 0)
        first = pl_peek_word(memory, pl_peek_word(memory, code + is->code.copies) +
                                         sizeof(void *) * (1 + (size_t)copy));
    int64_t instruction =
        (int64_t)(pl_peek_word(memory, frame + is->frame.instruction) - first) / 2;
    if (memory->guarded &&
        (instruction < -1 || instruction > (int64_t)pl_peek_word(memory, code + is->string.size)))
        memory->failed = true;
    if (pl_peek_byte(memory, frame + is->frame.owner) == OWNED_BY_GENERATOR)
        return PL_MAX(instruction, 0);
    return instruction < pl_peek_int(memory, code + is->code.first_traceable) ? -1 : instruction;
}

static uint64_t add_frame(pl_thread *thread, uintptr_t frame, uintptr_t evaluator, uint64_t hash) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uintptr_t code = object_at(memory, frame + is->frame.code);
    if (memory->guarded && !has_type(memory, is, code, thread->runtime_addresses->code_type)) {
        memory->failed = true;
        return hash;
    }
    int64_t instruction = code ? instruction_of(memory, is, frame, code) : -1;
    if (instruction < 0)
        return hash;
    pl_python_frame found = {(const char *)code, (uint32_t)instruction, evaluator,
                             identify_quickly(thread, code)};
    pl_push(&thread->python_frames, found);
    return pl_hash(hash ^ found.identity, found.instruction);
}

uintptr_t pl_current_frame(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t state) {
    if (is->thread.frame)
        return pl_peek_word(memory, state + is->thread.frame);
    uintptr_t cframe = pl_peek_word(memory, state + is->thread.cframe);
    return cframe ? pl_peek_word(memory, cframe + is->cframe.frame) : 0;
}

/* In a deep recursion the user's lines are at the two ends, so skip to the last OUTER_FRAMES
 * frames. */
static uintptr_t skip_middle(pl_thread *thread, uintptr_t frame) {
    size_t previous = thread->runtime_addresses->layout->frame.previous, steps = 0;
    for (uintptr_t ahead = frame; ahead && steps < LONGEST_SKIP; steps++) {
        ahead = pl_peek_word(&thread->memory, ahead + previous);
        frame = steps < OUTER_FRAMES ? frame : pl_peek_word(&thread->memory, frame + previous);
    }
    thread->python_cut = steps > OUTER_FRAMES;
    return frame;
}

uint64_t pl_walk_python_stack(pl_thread *thread, uintptr_t state, uint64_t hash) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uintptr_t cframe = is->thread.cframe ? pl_peek_word(memory, state + is->thread.cframe) : 0;
    size_t placed = 0, steps = 0;
    bool skipped = thread->python_cut = false;
    thread->python_frames.count = 0;
    for (uintptr_t frame = pl_current_frame(memory, is, state);
         frame && thread->python_frames.count < PL_DEEPEST_STACK &&
         steps++ < (size_t)4 * PL_DEEPEST_STACK && !(memory->guarded && memory->failed);
         frame = pl_peek_word(memory, frame + is->frame.previous)) {
        if (!skipped && thread->python_frames.count == PL_DEEPEST_STACK - OUTER_FRAMES) {
            frame = skip_middle(thread, frame);
            skipped = true;
        }
        if (is->minor >= 12 && pl_peek_byte(memory, frame + is->frame.owner) >= FIRST_SHIM_OWNER) {
            for (; placed < thread->python_frames.count; placed++)
                thread->python_frames.items[placed].evaluator = frame;
            continue;
        }
        hash = add_frame(thread, frame, is->minor < 12 ? cframe : UINTPTR_MAX, hash);
        if (cframe && (is->minor == 10 ||
                       (is->minor == 11 && pl_peek_byte(memory, frame + is->frame.is_entry))))
            cframe = pl_peek_word(memory, cframe + is->cframe.previous);
    }
    return hash;
}

pl_python_stack_hash pl_hash_python_stack(pl_thread *thread, uintptr_t state) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uint64_t calls = 0, innermost = 0;
    uintptr_t frame = pl_current_frame(memory, is, state);
    for (size_t depth = 0; frame && depth < PL_DEEPEST_STACK; depth++) {
        uintptr_t member = frame + is->frame.instruction;
        uint64_t instruction =
            is->minor == 10 ? (uint64_t)pl_peek_int(memory, member) : pl_peek_word(memory, member);
        innermost = depth ? innermost : instruction;
        calls = pl_hash(calls ^ object_at(memory, frame + is->frame.code), depth ? instruction : 0);
        frame = pl_peek_word(memory, frame + is->frame.previous);
    }
    return (pl_python_stack_hash){memory->failed ? 0 : calls, pl_hash(calls, innermost)};
}

static bool runs_on(pl_thread *thread, uintptr_t state, uintptr_t pthread) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    return pl_peek_word(&thread->memory, state + is->thread.id) == pthread &&
           pl_current_frame(&thread->memory, is, state);
}

uintptr_t pl_find_thread_state(pl_thread *thread, uintptr_t pthread, uintptr_t last) {
    pl_safe_reader *memory = &thread->memory;
    uintptr_t list = thread->runtime_addresses->thread_states;
    uintptr_t found = last && runs_on(thread, last, pthread) ? last : 0;
    for (size_t link = PREVIOUS_STATE; list && link <= NEXT_STATE; link += NEXT_STATE) {
        uintptr_t state = found ? 0 : pl_peek_word(memory, list);
        for (size_t steps = 0; state && !found && steps < PL_MOST_THREADS; steps++) {
            found = runs_on(thread, state, pthread) ? state : 0;
            state = pl_peek_word(memory, state + link);
        }
    }
    memory->failed = false;
    return found;
}

bool pl_is_coroutine_frame(pl_thread *thread, const pl_python_frame *frame) {
    uintptr_t flags = (uintptr_t)frame->code + thread->runtime_addresses->layout->object.code_flags;
    return pl_peek_int(&thread->memory, flags) & IS_COROUTINE;
}

static uintptr_t frame_of(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t coroutine) {
    uintptr_t member = coroutine + is->coroutine.frame;
    return is->minor == 10 ? pl_peek_word(memory, member) : member;
}

uintptr_t pl_coroutine_code(pl_safe_reader *memory, const pl_python_layout *is,
                            uintptr_t coroutine) {
    uintptr_t frame = frame_of(memory, is, coroutine);
    return frame ? object_at(memory, frame + is->frame.code) : 0;
}

static bool is_awaiting(pl_safe_reader *memory, const pl_runtime_addresses *runtime_addresses,
                        uintptr_t object) {
    const pl_python_layout *is = runtime_addresses->layout;
    if (!has_type(memory, is, object, runtime_addresses->coroutine_type) &&
        !has_type(memory, is, object, runtime_addresses->generator_type))
        return false;
    uintptr_t holder = is->minor == 10 ? frame_of(memory, is, object) : object;
    return holder &&
           pl_peek_byte(memory, holder + is->coroutine.state) == (uint8_t)is->coroutine.awaiting;
}

/* What a frame awaits is on top of its value stack, and from 3.15 one below. */
static uintptr_t awaited_by(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t frame) {
    uintptr_t values = frame + is->coroutine.values, depth = frame + is->coroutine.depth;
    values = is->minor == 10 ? pl_peek_word(memory, values) : values;
    uintptr_t top = is->minor >= 14 ? pl_peek_word(memory, depth)
                                    : values + sizeof(void *) * (size_t)pl_peek_int(memory, depth);
    return object_at(memory, top - sizeof(void *) * (is->minor >= 15 ? 2 : 1));
}

uintptr_t pl_awaited_object(pl_safe_reader *memory, const pl_runtime_addresses *runtime_addresses,
                            uintptr_t object) {
    if (!is_awaiting(memory, runtime_addresses, object))
        return 0;
    const pl_python_layout *is = runtime_addresses->layout;
    uintptr_t awaited = awaited_by(memory, is, frame_of(memory, is, object));
    /* `async for` awaits an object whose first member is the generator. */
    if (has_type(memory, is, awaited, runtime_addresses->sender_type))
        return pl_peek_word(memory, awaited + is->object.type + sizeof(void *));
    return awaited;
}

uint64_t pl_walk_awaits(pl_thread *thread, pl_suspended task) {
    const pl_python_layout *is = thread->runtime_addresses->layout;
    pl_safe_reader *memory = &thread->memory;
    uint64_t hash = 0;
    thread->python_frames.count = 0;
    thread->python_cut = false;
    uintptr_t object = pl_coroutine_code(memory, is, task.address) == task.code ? task.address : 0;
    for (size_t steps = 0;
         steps < PL_DEEPEST_STACK && is_awaiting(memory, thread->runtime_addresses, object);
         steps++) {
        uintptr_t frame = frame_of(memory, is, object);
        hash = add_frame(thread, frame, UINTPTR_MAX, hash);
        object = pl_awaited_object(memory, thread->runtime_addresses, object);
    }
    pl_python_frame *frames = thread->python_frames.items;
    for (size_t low = 0, high = thread->python_frames.count; low + 1 < high; low++, high--) {
        pl_python_frame outer = frames[low];
        frames[low] = frames[high - 1];
        frames[high - 1] = outer;
    }
    return hash;
}
