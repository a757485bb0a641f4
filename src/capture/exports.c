#include "capture/exports.h"

#include "capture/modules.h"

#include <dlfcn.h>
#include <link.h>

enum {
    HIDDEN_VERSION = 0x8000
};

typedef struct {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
    const ElfW(Half) * versions;
} tables;

typedef struct {
    const char *name;
    bool later_function, passed_own, skips_own;
    void *found;
    size_t size;
} search;

static tables tables_of(const struct dl_phdr_info *module) {
    tables of = {0};
    const ElfW(Dyn) *entry = NULL;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The dynamic linker makes these addresses absolute, unless the section is read-only. */
        uintptr_t address = entry->d_un.d_ptr;
        const void *table =
            (const void *)(address < module->dlpi_addr ? module->dlpi_addr + address : address);
        of.symbols = entry->d_tag == DT_SYMTAB ? table : of.symbols;
        of.names = entry->d_tag == DT_STRTAB ? table : of.names;
        of.gnu_hash = entry->d_tag == DT_GNU_HASH ? table : of.gnu_hash;
        of.old_hash = entry->d_tag == DT_HASH ? table : of.old_hash;
        of.versions = entry->d_tag == DT_VERSYM ? table : of.versions;
    }
    return of;
}

static bool defines(const tables *in, uint32_t index, const search *state) {
    const ElfW(Sym) *symbol = &in->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF &&
           (type == STT_FUNC || (type == STT_OBJECT && !state->later_function)) &&
           !(in->versions && (in->versions[index] & HIDDEN_VERSION)) &&
           strcmp(in->names + symbol->st_name, state->name) == 0;
}

/* Returns the symbol's index, or 0. The table has a header, a filter, buckets and chains. */
static uint32_t look_up(const tables *in, const search *state) {
    if (!in->gnu_hash) {
        for (uint32_t index = 1; in->old_hash && index < in->old_hash[1]; index++)
            if (defines(in, index, state))
                return index;
        return 0;
    }
    uint32_t hash = 5381;
    for (const char *at = state->name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint32_t bucket_count = in->gnu_hash[0], first = in->gnu_hash[1];
    const uint32_t *buckets = in->gnu_hash + 4 + (size_t)in->gnu_hash[2] * 2;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && index >= first;
         index++) {
        if (defines(in, index, state))
            return index;
        if (buckets[bucket_count + index - first] & 1)
            break;
    }
    return 0;
}

static int visit(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    search *state = argument;
    bool is_own = pl_module_contains(module, (uintptr_t)visit);
    bool skipped = state->skips_own ? is_own : state->later_function && !state->passed_own;
    state->passed_own |= is_own;
    tables in = skipped ? (tables){0} : tables_of(module);
    uint32_t index = in.symbols && in.names ? look_up(&in, state) : 0;
    if (index) {
        state->found = (void *)(module->dlpi_addr + in.symbols[index].st_value);
        state->size = in.symbols[index].st_size;
    }
    return index != 0;
}

void *pl_find_export(const char *name) {
    search state = {.name = name};
    dl_iterate_phdr(visit, &state);
    return state.found;
}

bool pl_is_loaded_late(void) {
    static atomic_int known; /* The answer plus 1, or 0 at first. */
    if (!known) {
        search state = {.name = "gnu_get_libc_version"};
        dl_iterate_phdr(visit, &state);
        known = 1 + (state.found && !state.passed_own);
    }
    return known - 1;
}

void *pl_find_later_function(const char *name) {
    search state = {.name = name, .later_function = true, .skips_own = pl_is_loaded_late()};
    dl_iterate_phdr(visit, &state);
    return state.found;
}

size_t pl_export_size(const char *name) {
    search state = {.name = name};
    dl_iterate_phdr(visit, &state);
    return state.size;
}

static int read_count(struct dl_phdr_info *module, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = module->dlpi_adds;
    return 1;
}

uint64_t pl_modules_loaded(void) {
    uint64_t count = 0;
    dl_iterate_phdr(read_count, &count);
    return count;
}

void pl_keep_loaded(const void *address) {
    Dl_info module;
    if (dladdr(address, &module) &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}
