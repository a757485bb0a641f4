#include "walk/modules.h"

#include <link.h>

enum {
    MOST_MODULES = 1 << 14,
    LONGEST_BUILD_ID = 64,
    NOTE_OWNER_GNU = 0x554e47,
};

static ElfW(Phdr) segment_of(pl_safe_reader *memory, const pl_loaded_module *module, size_t index) {
    ElfW(Phdr) segment;
    pl_peek(memory, module->headers + index * sizeof segment, &segment, sizeof segment);
    return segment;
}

static bool measure(pl_safe_reader *memory, pl_loaded_module *module, uintptr_t address) {
    module->start = UINTPTR_MAX;
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = segment_of(memory, module, i);
        uintptr_t start = module->bias + segment.p_vaddr;
        if (segment.p_type == PT_GNU_EH_FRAME)
            module->unwind_index = start;
        if (segment.p_type == PT_LOAD) {
            module->start = PL_MIN(module->start, start);
            module->end = PL_MAX(module->end, start + segment.p_memsz);
        }
    }
    return pl_module_spans(module, address);
}

/* Finds the library with the highest load address at or below `address`. Code normally lies before
 * a library's dynamic section, so the search can stop early if `address` does too. */
static struct link_map nearest_library(pl_safe_reader *memory, uintptr_t first, uintptr_t address) {
    struct link_map nearest = {0}, entry = {.l_next = (struct link_map *)first};
    for (size_t i = 0; entry.l_next && i < MOST_MODULES; i++) {
        pl_peek(memory, (uintptr_t)entry.l_next, &entry, sizeof entry);
        if (entry.l_addr <= address && entry.l_addr > nearest.l_addr)
            nearest = entry;
        if (nearest.l_addr && address < (uintptr_t)nearest.l_ld)
            break;
    }
    return nearest;
}

bool pl_module_around(pl_safe_reader *memory, const pl_runtime_addresses *runtime_addresses,
                      uintptr_t address, pl_loaded_module *module) {
    uintptr_t first =
        pl_peek_word(memory, runtime_addresses->loader + offsetof(struct r_debug, r_map));
    *module = (pl_loaded_module){.bias = pl_peek_word(memory, first),
                                 .headers = runtime_addresses->headers,
                                 .header_count = runtime_addresses->header_count};
    if (measure(memory, module, address))
        return true;
    struct link_map library = nearest_library(memory, first, address);
    ElfW(Ehdr) header;
    if (!library.l_addr || !pl_peek(memory, library.l_addr, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    *module = (pl_loaded_module){.bias = library.l_addr,
                                 .name = (uintptr_t)library.l_name,
                                 .headers = library.l_addr + header.e_phoff,
                                 .header_count = header.e_phnum};
    return measure(memory, module, address);
}

static size_t read_build_id(pl_safe_reader *memory, const pl_loaded_module *module, char *id) {
    for (size_t i = 0; i < module->header_count; i++) {
        ElfW(Phdr) segment = segment_of(memory, module, i);
        uintptr_t notes = module->bias + segment.p_vaddr;
        size_t pad = segment.p_align == 8 ? 7 : 3;
        ElfW(Nhdr) note;
        for (size_t at = 0; segment.p_type == PT_NOTE && at + sizeof note <= segment.p_memsz &&
                            pl_peek(memory, notes + at, &note, sizeof note);) {
            size_t contents = (at + sizeof note + note.n_namesz + pad) & ~pad;
            if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= LONGEST_BUILD_ID &&
                pl_peek_int(memory, notes + at + sizeof note) == NOTE_OWNER_GNU &&
                pl_peek(memory, notes + contents, id, note.n_descsz))
                return note.n_descsz;
            at = (contents + note.n_descsz + pad) & ~pad;
        }
    }
    return 0;
}

static size_t read_process_link(const pl_safe_reader *memory, const char *name, char *target) {
    char link[32];
    char *at = stpcpy(link, "/proc/");
    at = memory->pid ? pl_put_number(at, (unsigned)memory->pid) : stpcpy(at, "thread-self");
    stpcpy(at, name);
    ssize_t length = readlink(link, target, PATH_MAX - 1);
    return length > 0 ? (size_t)length : 0;
}

/* Makes a module's path absolute: the linker's name may be empty or relative. `path` must have room
 * for 2 * PATH_MAX bytes. */
static void read_path(pl_safe_reader *memory, const pl_loaded_module *module, char *path) {
    char *name = path + PATH_MAX;
    if (!module->name) {
        read_process_link(memory, "/exe", path);
        return;
    }
    pl_peek_string(memory, module->name, name, PATH_MAX);
    size_t length =
        name[0] != '/' && strchr(name, '/') ? read_process_link(memory, "/cwd", path) : 0;
    if (length) {
        path[length++] = '/';
        name += strncmp(name, "./", 2) == 0 ? 2 : 0;
    }
    memmove(path + length, name, strlen(name) + 1);
}

/* The sampled process may unload a library while we read it, which frees the library's name. */
static bool is_still_loaded(pl_thread *thread, const pl_loaded_module *module) {
    if (!thread->memory.pid)
        return true;
    pl_loaded_module now;
    pl_peek_afresh(&thread->memory);
    return pl_module_around(&thread->memory, thread->runtime_addresses, module->start, &now) &&
           now.bias == module->bias && now.name == module->name && now.end == module->end;
}

/* Defines the module in the trace if needed. Returns its id, or 0 if it could not be read whole. */
static uint32_t module_id(pl_thread *thread, const pl_loaded_module *module) {
    char build_id[LONGEST_BUILD_ID];
    size_t size = read_build_id(&thread->memory, module, build_id);
    uint64_t key =
        pl_hash_bytes(pl_hash(pl_hash(module->bias, module->name), module->end), build_id, size);
    uint32_t id = (uint32_t)pl_map_get(&thread->modules, key);
    char *path = id ? NULL : pl_allocate((size_t)2 * PATH_MAX);
    if (!path)
        return id;
    thread->memory.failed = false;
    read_path(&thread->memory, module, path);
    if (!thread->memory.failed && is_still_loaded(thread, module)) {
        id = pl_new_id(PL_ID_MODULE);
        uint64_t flags =
            (module->name ? 0 : PL_MODULE_MAIN) |
            (pl_module_spans(module, thread->runtime_addresses->interpreter) ? PL_MODULE_INTERPRETER
                                                                             : 0);
        pl_record_text(thread, PL_RECORD(MODULE, id, flags, pl_text_id(thread, path)), build_id,
                       size);
        pl_map_put(&thread->modules, key, id);
    }
    pl_free(path, (size_t)2 * PATH_MAX);
    return id;
}

pl_code_address pl_locate_code(pl_thread *thread, uintptr_t address) {
    bool was_guarded = thread->memory.guarded;
    if (!thread->memory.pid)
        pl_peek_afresh(&thread->memory);
    thread->memory.guarded = true;
    pl_loaded_module module;
    pl_code_address code = {.offset = address};
    if (pl_module_around(&thread->memory, thread->runtime_addresses, address, &module)) {
        uint32_t id = module_id(thread, &module);
        code = (pl_code_address){id, address - module.bias, !id};
    }
    thread->memory.guarded = was_guarded;
    return code;
}
