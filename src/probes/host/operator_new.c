#include "probes/host/operator_new.h"

#include "capture/exports.h"
#include "capture/late/slots.h"
#include "capture/modules.h"
#include "probes/host/blocks.h"
#include "probes/host/next.h"

/* One signature fits every variant: each has at most two more arguments, passed in registers. */
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

/* clang-format off */
#define WITH_OPTIONS(X, name) \
    X(name) X(name##RKSt9nothrow_t) X(name##St11align_val_t) X(name##St11align_val_tRKSt9nothrow_t)
#define EACH_NEW(X) WITH_OPTIONS(X, Znwm) WITH_OPTIONS(X, Znam)
#define EACH_DELETE(X) \
    WITH_OPTIONS(X, ZdlPv) WITH_OPTIONS(X, ZdaPv) \
    X(ZdlPvm) X(ZdaPvm) X(ZdlPvmSt11align_val_t) X(ZdaPvmSt11align_val_t)
/* clang-format on */

static PL_THREAD_LOCAL pl_sampler sampler;

#define DEFINE_NEW(name)                                                                           \
    static new_function *next_##name;                                                              \
    static void *hook_##name(size_t size, uintptr_t second, uintptr_t third) {                     \
        void *block = next_##name(size, second, third);                                            \
        return pl_passes_by(&sampler, size) ? block                                                \
                                            : pl_block_made(PL_ANCHOR, &sampler, block, size, 0);  \
    }
EACH_NEW(DEFINE_NEW)

#define DEFINE_DELETE(name)                                                                        \
    static delete_function *next_##name;                                                           \
    static void hook_##name(void *block, uintptr_t second, uintptr_t third) {                      \
        if (pl_may_be_recorded(block))                                                             \
            pl_block_freed(block);                                                                 \
        next_##name(block, second, third);                                                         \
    }
EACH_DELETE(DEFINE_DELETE)

#define ROW(name) {"_" #name, (void **)&next_##name, (void (*)(void))hook_##name},
static const struct {
    const char *name;
    void **next;
    void (*hook)(void);
} operators[] = {EACH_DELETE(ROW) EACH_NEW(ROW)};

static void *(*real_malloc)(size_t);
static bool has_called_malloc;

static void *noting_malloc(size_t size) {
    has_called_malloc = true;
    return real_malloc(size);
}

/* Tests whether the allocator's operator new calls the hooked malloc, as some builds do. */
static bool new_calls_malloc(void) {
    real_malloc = pl_host_next.malloc;
    pl_host_next.malloc = noting_malloc;
    next_ZdlPv(next_Znwm(1, 0, 0), 0, 0);
    pl_host_next.malloc = real_malloc;
    return has_called_malloc;
}

/* Patches the allocator's symbol table, for lazy binding and for libraries that are loaded
 * later. */
static int redirect_exports(struct dl_phdr_info *module, size_t size, void *has_worked) {
    (void)size;
    if (!pl_module_contains(module, (uintptr_t)next_Znwm))
        return 0;
    bool works = true;
    for (size_t i = 0; works && i < PL_COUNT(operators); i++)
        if (pl_module_contains(module, (uintptr_t)*operators[i].next))
            works = pl_redirect_export(module, operators[i].name, (uintptr_t)operators[i].hook);
    *(bool *)has_worked = works;
    return 1;
}

static void redirect_slot(const char *name, void **slot, bool is_for_calls, void *module) {
    (void)is_for_calls;
    for (size_t i = 0; name[0] == '_' && name[1] == 'Z' && i < PL_COUNT(operators); i++)
        if (*slot == *operators[i].next && strcmp(name, operators[i].name) == 0 &&
            pl_same_module((uintptr_t)*slot, (uintptr_t)next_Znwm))
            pl_exchange_slot(module, slot, *slot, (void *)(uintptr_t)operators[i].hook);
}

static int redirect_slots(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!pl_module_contains(module, (uintptr_t)next_Znwm))
        pl_visit_slots(module, redirect_slot, module);
    return 0;
}

bool pl_hook_operator_new(void) {
    void *found = pl_find_later_function("_Znwm");
    if (!found || !pl_same_module((uintptr_t)found, (uintptr_t)pl_host_next.malloc))
        return true;
    for (size_t i = 0; i < PL_COUNT(operators); i++)
        *operators[i].next = pl_find_later_function(operators[i].name);
    if (next_ZdlPv && new_calls_malloc())
        return true;
    bool has_worked = false;
    dl_iterate_phdr(redirect_exports, &has_worked);
    if (has_worked)
        dl_iterate_phdr(redirect_slots, NULL);
    return has_worked;
}
