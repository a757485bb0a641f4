#include "capture/modules.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/auxv.h>

bool pl_module_contains(const struct dl_phdr_info *module, uintptr_t address) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

#if __GLIBC_PREREQ(2, 35)
/* Takes no lock. A forked child inherits dl_iterate_phdr's lock held, if another thread had it. */
static bool find_module(uintptr_t address, struct dl_phdr_info *module) {
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    const ElfW(Ehdr) *header = found.dlfo_map_start;
    *module = (struct dl_phdr_info){.dlpi_addr = found.dlfo_link_map->l_addr,
                                    .dlpi_name = found.dlfo_link_map->l_name};
    if (!module->dlpi_name[0]) {
        /* If the program has gaps between its segments, only one is reported, so use auxv. */
        module->dlpi_phdr = (const void *)getauxval(AT_PHDR);
        module->dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM);
    } else if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
               header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= (size_t)getpagesize()) {
        module->dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
        module->dlpi_phnum = header->e_phnum;
    }
    return true;
}
#else
static int take_if_around(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    struct dl_phdr_info *wanted = argument;
    if (!pl_module_contains(module, wanted->dlpi_addr))
        return 0;
    *wanted = *module;
    return 1;
}

static bool find_module(uintptr_t address, struct dl_phdr_info *module) {
    module->dlpi_addr = address;
    return dl_iterate_phdr(take_if_around, module) != 0;
}
#endif

bool pl_same_module(uintptr_t address, uintptr_t other) {
    struct dl_phdr_info module;
    return find_module(address, &module) && pl_module_contains(&module, other);
}

bool pl_module_name_has(uintptr_t address, const char *part) {
    struct dl_phdr_info module;
    return find_module(address, &module) && strstr(module.dlpi_name, part);
}

bool pl_folder_around(const void *address, char folder[static PATH_MAX]) {
    Dl_info module;
    if (!dladdr(address, &module) || !realpath(module.dli_fname, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

bool pl_installed_file(const char *name, char path[static PATH_MAX]) {
    char folder[PATH_MAX];
    return pl_folder_around(&pl_own_control_block, folder) &&
           (size_t)snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}
