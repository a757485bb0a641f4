#include "capture/late/rebind.h"

#include "capture/exports.h"
#include "capture/late/slots.h"
#include "capture/probes/table.h"
#include "capture/python.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

enum {
    MOST_HOOKS = 512
};

typedef struct {
    const char *name;
    void *own;
    void *next; /* The real function, or NULL while no module has it. */
    pl_hooked_function needed_from;
} hook;

typedef struct {
    void **address;
    const hook *hook;
    bool is_for_calls;
    void *original; /* NULL unless the slot has been changed. */
} slot;

typedef struct {
    struct dl_phdr_info is; /* With a copy of its name. */
    uint64_t key;
    bool is_read, is_listed, finds_functions;
    PL_ARRAY(slot) slots;
} module;

/* A forked child has the changed slots, so all of this outlasts a fork. */
static hook hooks[MOST_HOOKS];
static size_t hook_count;
static pl_map hook_by_name, module_by_key;
static uint64_t first_letters[4];
static PL_ARRAY(module *) modules;
static pl_hooked_function binding;
static uint64_t modules_loaded;
static void *(*look_up)(void *, const char *);
static _Atomic pid_t busy_in; /* The pid, while a thread is in pl_rebind. Otherwise 0. */

static uint64_t key_of_name(const char *name) {
    return pl_hash_bytes(0, name, strlen(name));
}

static void add_hook(const char *name, void *function, void *unused) {
    (void)unused;
    static const char *const early[] = {"free", "realloc", "munmap", "mremap", "madvise", "dlsym"};
    /* A late recording does not use CUPTI, so the program's CUPTI calls need no hooks. */
    if (hook_count == MOST_HOOKS || strncmp(name, "cupti", strlen("cupti")) == 0)
        return;
    hook *added = &hooks[hook_count++];
    *added = (hook){name, function, NULL, PL_BIND_ALL};
    for (size_t i = 0; i < PL_COUNT(early); i++)
        added->needed_from = strcmp(name, early[i]) ? added->needed_from : PL_BIND_RELEASES;
    pl_map_put_pointer(&hook_by_name, key_of_name(name), added);
    first_letters[(uint8_t)name[0] / 64] |= (uint64_t)1 << (uint8_t)name[0] % 64;
}

/* The hook for dlsym. Python calls dlsym just after loading a module and before running it, which
 * is the time to rebind. Hooking dlopen instead would lose the caller's RUNPATH. */
static void *rebind_and_look_up(void *handle, const char *name) {
    if (binding && modules_loaded != pl_modules_loaded()) {
        pl_rebind(binding);
        if (binding == PL_BIND_ALL)
            PL_TELL_PROBES(on_new_modules, ());
    }
    return look_up(handle, name);
}

static void *next_of(const char *name) {
    void *known = PL_ASK_PROBES(next_function, (name));
    return known ? known : pl_find_later_function(strcmp(name, "mmap64") == 0 ? "mmap" : name);
}

static uint64_t key_of_module(const struct dl_phdr_info *found) {
    return pl_hash(key_of_name(found->dlpi_name), (uintptr_t)found->dlpi_phdr);
}

static int list_module(struct dl_phdr_info *found, size_t size, void *unused) {
    (void)size, (void)unused;
    if (pl_module_contains(found, (uintptr_t)hooks)) {
        if (!hook_count) {
            pl_visit_functions(found, add_hook, NULL);
            add_hook("dlsym", (void *)(uintptr_t)rebind_and_look_up, NULL);
        }
        return 0;
    }
    uint64_t key = key_of_module(found);
    size_t length = strlen(found->dlpi_name);
    module *known = pl_map_get_pointer(&module_by_key, key);
    if (!known && pl_reserve(&modules, 1) && (known = pl_allocate(sizeof *known + length + 1))) {
        known->is.dlpi_name = memcpy(known + 1, found->dlpi_name, length + 1);
        known->key = key;
        pl_push(&modules, known);
        pl_map_put_pointer(&module_by_key, key, known);
    }
    if (known) {
        known->is.dlpi_addr = found->dlpi_addr;
        known->is.dlpi_phdr = found->dlpi_phdr;
        known->is.dlpi_phnum = found->dlpi_phnum;
        known->is_listed = true;
    }
    return 0;
}

static void add_slot(const char *name, void **address, bool is_for_calls, void *argument) {
    module *in = argument;
    if (!(first_letters[(uint8_t)name[0] / 64] >> (uint8_t)name[0] % 64 & 1))
        return;
    const hook *found = pl_map_get_pointer(&hook_by_name, key_of_name(name));
    /* If the module was read before, the slot may hold the hook already. */
    if (found && (in->finds_functions || strcmp(name, "dlsym") != 0))
        pl_push(&in->slots,
                (slot){address, found, is_for_calls, *address == found->own ? found->next : NULL});
}

static void read_module(module *one) {
    const char *name = one->is.dlpi_name;
    one->finds_functions = pl_module_contains(&one->is, pl_python_address()) ||
                           strstr(name, "/_ctypes.") || strstr(name, "/_cffi_backend.");
    one->is_read = true;
    one->slots.count = 0;
    pl_visit_slots(&one->is, add_slot, one);
}

/* Hooks or restores a slot. A slot that is bound to some other function than the hook's `next`,
 * such as a library's private allocator, is left alone. */
static void settle_slot(const module *in, slot *one) {
    const hook *wanted = one->hook;
    void *now = *(void *volatile *)one->address;
    if (binding < wanted->needed_from || !wanted->next) {
        if (one->original && now == wanted->own)
            pl_exchange_slot(&in->is, one->address, now, one->original);
        one->original = NULL;
    } else if ((now == wanted->next ||
                (one->is_for_calls && pl_module_contains(&in->is, (uintptr_t)now))) &&
               pl_exchange_slot(&in->is, one->address, now, wanted->own)) {
        one->original = now;
    }
}

/* dlopen waits until another thread has finished loading the module, and keeps it loaded. */
static void settle_module(module *one) {
    if (one->is_read && !one->slots.count)
        return;
    const char *name = one->is.dlpi_name;
    void *handle = dlopen(*name ? name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == one->is.dlpi_addr) {
        if (!one->is_read)
            read_module(one);
        PL_EACH (each, &one->slots)
            settle_slot(one, each);
    }
    if (handle)
        dlclose(handle);
    dlerror();
}

static void forget_module(size_t index) {
    module *gone = modules.items[index];
    pl_map_remove(&module_by_key, gone->key);
    pl_array_free(&gone->slots);
    pl_free(gone, sizeof *gone + strlen(gone->is.dlpi_name) + 1);
    pl_remove(&modules, index);
}

static int read_unloads(struct dl_phdr_info *found, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = found->dlpi_subs;
    return 1;
}

/* After any unload, read all modules again: a rebuilt library may now lie at the same address. */
static void doubt_slots_after_unloading(void) {
    static uint64_t known_unloads;
    uint64_t unloads = 0;
    dl_iterate_phdr(read_unloads, &unloads);
    for (size_t i = 0; unloads != known_unloads && i < modules.count; i++)
        modules.items[i]->is_read = false;
    known_unloads = unloads;
}

static void settle_all(bool only_new) {
    modules_loaded = pl_modules_loaded();
    PL_EACH (known, &modules)
        (*known)->is_listed = false;
    dl_iterate_phdr(list_module, NULL);
    doubt_slots_after_unloading();
    for (size_t i = 0; i < hook_count; i++) {
        if (hooks[i].next || !(hooks[i].next = next_of(hooks[i].name)))
            continue;
        /* The hook keeps this pointer, so its module must never be unloaded. */
        pl_keep_loaded(hooks[i].next);
        only_new = false;
    }
    for (size_t i = modules.count; i-- > 0;) {
        if (!modules.items[i]->is_listed)
            forget_module(i);
        else if (!only_new || !modules.items[i]->is_read)
            settle_module(modules.items[i]);
    }
}

void pl_rebind(pl_hooked_function wanted) {
    pid_t own = getpid();
    if (!pl_is_loaded_late() || (wanted == binding && modules_loaded == pl_modules_loaded()) ||
        atomic_exchange(&busy_in, own) == own)
        return;
    int saved_errno = errno;
    if (!look_up)
        *(void **)&look_up = pl_find_later_function("dlsym");
    bool only_new = wanted == binding;
    binding = wanted;
    if (wanted || !only_new)
        settle_all(only_new);
    errno = saved_errno;
    busy_in = 0;
}

typedef struct {
    size_t count, size;
    char *name;
} tally;

static int count_if_unknown(struct dl_phdr_info *found, size_t size, void *argument) {
    (void)size;
    tally *unbound = argument;
    const char *slash = strrchr(found->dlpi_name, '/');
    if (slash && !strstr(slash, "libpeakline") &&
        !pl_map_get(&module_by_key, key_of_module(found)) && !unbound->count++)
        snprintf(unbound->name, unbound->size, "%s", slash + 1);
    return 0;
}

size_t pl_count_unbound(char *name, size_t size) {
    tally unbound = {0, size, name};
    dl_iterate_phdr(count_if_unknown, &unbound);
    return unbound.count;
}
