#include "capture/late/slots.h"

#if defined(__x86_64__)
#define RELOCATION(kind) R_X86_64_##kind
#define RELOCATION_ADDRESS R_X86_64_64
#elif defined(__aarch64__)
#define RELOCATION(kind) R_AARCH64_##kind
#define RELOCATION_ADDRESS R_AARCH64_ABS64
#else
#define RELOCATION(kind) UINT32_MAX
#define RELOCATION_ADDRESS UINT32_MAX
#endif

static uintptr_t value_of(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The dynamic linker makes these addresses absolute, unless the section is read-only. */
static const void *table_of(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
    uintptr_t address = value_of(module, tag);
    return (const void *)(address && address < module->dlpi_addr ? module->dlpi_addr + address
                                                                 : address);
}

/* ELF stores no symbol count. With a GNU hash table, the end of the last chain is the last
 * symbol. */
static size_t count_symbols(const struct dl_phdr_info *module) {
    const uint32_t *old = table_of(module, DT_HASH), *table = table_of(module, DT_GNU_HASH);
    if (!table)
        return old ? old[1] : 0;
    const uint32_t *buckets = table + 4 + (size_t)table[2] * 2;
    uint32_t last = 0;
    for (uint32_t i = 0; i < table[0]; i++)
        last = PL_MAX(last, buckets[i]);
    while (last && !(buckets[table[0] + last - table[1]] & 1))
        last++;
    return (size_t)last + 1;
}

void pl_visit_functions(const struct dl_phdr_info *module, pl_function_visitor *visit,
                        void *argument) {
    const ElfW(Sym) *symbols = table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    for (size_t i = symbols && names ? count_symbols(module) : 0; i-- > 0;)
        if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            visit(names + symbols[i].st_name, (void *)(module->dlpi_addr + symbols[i].st_value),
                  argument);
}

void pl_visit_slots(const struct dl_phdr_info *module, pl_slot_visitor *visit, void *argument) {
    const ElfW(Sym) *symbols = table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    /* Skip the relative relocations, which come first and are most of a large library's. */
    const struct {
        const ElfW(Rela) * entries;
        size_t first, size;
    } lists[] = {
        {table_of(module, DT_RELA), value_of(module, DT_RELACOUNT), value_of(module, DT_RELASZ)},
        {table_of(module, DT_JMPREL), 0, value_of(module, DT_PLTRELSZ)}};
    for (size_t list = 0; symbols && names && list < PL_COUNT(lists); list++) {
        const ElfW(Rela) *entries = lists[list].entries;
        for (size_t i = lists[list].first; entries && i < lists[list].size / sizeof *entries; i++) {
            uint32_t kind = ELF64_R_TYPE(entries[i].r_info);
            uintptr_t slot = module->dlpi_addr + entries[i].r_offset;
            bool is_for_calls = kind == RELOCATION(JUMP_SLOT);
            if ((is_for_calls || kind == RELOCATION(GLOB_DAT) || kind == RELOCATION_ADDRESS) &&
                !entries[i].r_addend && slot % sizeof(void *) == 0)
                visit(names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name, (void **)slot,
                      is_for_calls, argument);
        }
    }
}

bool pl_exchange_slot(const struct dl_phdr_info *module, void **slot, void *old, void *wanted) {
    uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)slot & ~(page_size - 1);
    bool is_writable = false, is_protected = false;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && start <= (uintptr_t)slot && (uintptr_t)slot < end)
            is_writable = (segment->p_flags & (PF_W | PF_X)) == PF_W;
        /* The dynamic linker rounds both ends of RELRO down to a page. */
        if (segment->p_type == PT_GNU_RELRO)
            is_protected = (start & ~(page_size - 1)) <= page && page < (end & ~(page_size - 1));
    }
    if (!is_writable || (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE)))
        return false;
    bool is_changed = atomic_compare_exchange_strong((void *_Atomic *)slot, &old, wanted);
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
    return is_changed;
}

/* Returns -1 for an address outside the module. */
static int protection_at(const struct dl_phdr_info *module, uintptr_t address) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return -1;
}

/* A symbol's value is added to its module's address, and the sum may wrap around. */
bool pl_redirect_export(const struct dl_phdr_info *module, const char *name, uintptr_t function) {
    ElfW(Sym) *symbols = (ElfW(Sym) *)table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    uintptr_t page_size = (uintptr_t)getpagesize();
    for (size_t i = symbols && names ? count_symbols(module) : 0; i-- > 0;) {
        if (symbols[i].st_shndx == SHN_UNDEF || strcmp(names + symbols[i].st_name, name) != 0)
            continue;
        uintptr_t value = (uintptr_t)&symbols[i].st_value;
        void *page = (void *)(value & ~(page_size - 1));
        int protection = protection_at(module, value);
        if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || protection < 0 ||
            mprotect(page, page_size, protection | PROT_WRITE) != 0)
            return false;
        symbols[i].st_value = function - module->dlpi_addr;
        mprotect(page, page_size, protection);
        return true;
    }
    return false;
}
