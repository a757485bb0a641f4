#include "symbols/dwarf.h"

#include "base/text.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* clang-format off */
#define LIBDW_FUNCTIONS(X) \
    X(dwfl_begin) X(dwfl_end) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_build_id_find_elf) \
    X(dwfl_build_id_find_debuginfo) \
    X(dwfl_standard_find_debuginfo) X(dwfl_offline_section_address) X(dwfl_module_build_id) \
    X(dwfl_module_addrinfo) X(dwfl_module_getdwarf) X(dwarf_get_units) X(dwarf_ranges) \
    X(dwarf_haspc) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_attr_integrate) \
    X(dwarf_formstring) X(dwarf_formudata) X(dwarf_getsrc_die) X(dwarf_linesrc) X(dwarf_lineno) \
    X(dwarf_getsrcfiles) X(dwarf_filesrc) X(dwarf_attr) X(dwarf_formaddr) X(dwarf_formref_die)
/* clang-format on */

#define DECLARE(name) __typeof__(name) *name;
static struct { LIBDW_FUNCTIONS(DECLARE) } dw;

enum {
    DEEPEST_ENTRY = 256
};

typedef struct {
    uint64_t start, end;
    Dwarf_Die entry;
} extent;

typedef PL_ARRAY(extent) extents;

typedef struct {
    Dwarf_Die entry; /* The unit that has the line table. With split DWARF, the skeleton. */
    Dwarf_Die contents;
    extents functions;
    bool indexed;
} unit;

struct pl_dwarf {
    pl_arena *arena;
    Dwfl *session;
    Dwfl_Module *module;
    bool listed;
    Dwarf_Addr bias;
    PL_ARRAY(unit) units;
};

#define LOAD(name) complete = complete && (*(void **)&dw.name = dlsym(library, #name));

const char *pl_dwarf_missing(void) {
    static bool tried, complete;
    if (!tried) {
        tried = true;
        /* With this set, elfutils would ask a server about the user's binaries. */
        unsetenv("DEBUGINFOD_URLS");
        void *library = dlopen("libdw.so.1", RTLD_NOW);
        complete = library != NULL;
        LIBDW_FUNCTIONS(LOAD)
    }
    return complete ? NULL : "libdw.so.1 is not installed: install libdw1 (or elfutils-libs)";
}

static bool exists(const char *root, const char *folder, const char *end, const char *below,
                   const char *name) {
    char path[PATH_MAX];
    int length =
        snprintf(path, sizeof path, "%s%.*s%s/%s", root, (int)(end - folder), folder, below, name);
    return length < PATH_MAX && access(path, F_OK) == 0;
}

/* Whether a separate debug file exists in any place that elfutils searches. `link` is the name from
 * .gnu_debuglink, or NULL, in which case the binary's own name is used. */
static bool has_debug_file(const char *path, const char *link) {
    const char *slash = strrchr(path, '/');
    if (!slash || (link && strchr(link, '/')))
        return true;
    char usual[PATH_MAX];
    snprintf(usual, sizeof usual, "%s.debug", slash + 1);
    const char *names[] = {link ? link : usual, link ? NULL : slash + 1};
    bool found = exists("", path, slash, "", names[0]);
    for (size_t i = 0; i < PL_COUNT(names) && names[i]; i++) {
        found = found || exists("", path, slash, "/.debug", names[i]);
        for (const char *from = path; from && !found; from = strchr(from + 1, '/'))
            found = exists("/usr/lib/debug", from, slash, "", names[i]);
    }
    return found;
}

/* Uses elfutils' standard search only if it will find a file. When it finds nothing, it loads the
 * debuginfod client's thirty libraries, which takes longer than a short run's whole analysis. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum, char **found) {
    char real[PATH_MAX];
    bool is_near = path && (has_debug_file(path, link) ||
                            (realpath(path, real) && has_debug_file(real, link)));
    return (is_near ? dw.dwfl_standard_find_debuginfo : dw.dwfl_build_id_find_debuginfo)(
        module, data, name, base, path, link, checksum, found);
}

pl_dwarf *pl_dwarf_open(const char *path, const char *build_id, pl_arena *arena) {
    static Dwfl_Callbacks callbacks;
    callbacks.find_elf = dw.dwfl_build_id_find_elf;
    callbacks.find_debuginfo = find_debug_file;
    callbacks.section_address = dw.dwfl_offline_section_address;
    pl_dwarf *dwarf = pl_allocate(sizeof *dwarf);
    dwarf->arena = arena;
    dwarf->session = dw.dwfl_begin(&callbacks);
    dwarf->module = dw.dwfl_report_elf(dwarf->session, path, path, -1, 0, true);
    if (dwarf->module && dw.dwfl_report_end(dwarf->session, NULL, NULL) == 0) {
        const unsigned char *bits = NULL;
        GElf_Addr where;
        int size = dw.dwfl_module_build_id(dwarf->module, &bits, &where);
        if (pl_intern_hexadecimal(arena, bits, size > 0 ? (size_t)size : 0) == build_id)
            return dwarf;
    }
    pl_dwarf_close(dwarf);
    return NULL;
}

void pl_dwarf_close(pl_dwarf *dwarf) {
    if (!dwarf)
        return;
    PL_EACH (one, &dwarf->units)
        pl_array_free(&one->functions);
    pl_array_free(&dwarf->units);
    dw.dwfl_end(dwarf->session);
    pl_free(dwarf, sizeof *dwarf);
}

/* Borrows the demangler of the C++ runtime, which any machine that runs a C++ program has. */
static const char *demangled(pl_arena *arena, const char *name) {
    static char *(*demangle)(const char *, char *, size_t *, int *);
    if (!name || !pl_starts_with(name, "_Z"))
        return pl_intern(arena, name);
    const char *libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};
    for (size_t i = 0; i < PL_COUNT(libraries) && !demangle; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY);
        *(void **)&demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
    }
    int status;
    char *plain = demangle ? demangle(name, NULL, NULL, &status) : NULL;
    name = pl_intern(arena, plain ? plain : name);
    free(plain);
    return name;
}

const char *pl_dwarf_function(pl_dwarf *dwarf, uint64_t offset, uint64_t *within) {
    GElf_Sym symbol;
    GElf_Off distance;
    const char *name =
        dw.dwfl_module_addrinfo(dwarf->module, offset, &distance, &symbol, NULL, NULL, NULL);
    /* In a stripped file the nearest symbol is often another function's. */
    if (!name || distance >= symbol.st_size)
        return NULL;
    *within = distance;
    return demangled(dwarf->arena, pl_intern_bytes(dwarf->arena, name, strcspn(name, "@")));
}

/* Searches the units one by one, because clang writes no .debug_aranges index. */
static unit *find_unit(pl_dwarf *dwarf, uint64_t offset) {
    Dwarf *debug = dwarf->listed ? NULL : dw.dwfl_module_getdwarf(dwarf->module, &dwarf->bias);
    dwarf->listed = true;
    unit next = {0};
    uint8_t type;
    for (Dwarf_CU *at = NULL; debug && dw.dwarf_get_units(debug, at, &at, NULL, &type, &next.entry,
                                                          &next.contents) == 0;) {
        if (type != DW_UT_skeleton || !next.contents.addr)
            next.contents = next.entry;
        pl_push(&dwarf->units, next);
    }
    PL_EACH (one, &dwarf->units)
        if (dw.dwarf_haspc(&one->entry, offset - dwarf->bias) > 0)
            return one;
    return NULL;
}

/* Functions may be nested in namespaces, classes and other functions. */
static void index_functions(Dwarf_Die *parent, extents *functions, unsigned depth) {
    Dwarf_Die entry;
    if (depth > DEEPEST_ENTRY || dw.dwarf_child(parent, &entry) != 0)
        return;
    do {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; dw.dwarf_tag(&entry) == DW_TAG_subprogram &&
                               (at = dw.dwarf_ranges(&entry, at, &base, &start, &end)) > 0;)
            if (start) /* The linker puts what it discarded at 0. */
                pl_push(functions, (extent){start, end, entry});
        index_functions(&entry, functions, depth + 1);
    } while (dw.dwarf_siblingof(&entry, &entry) == 0);
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address) {
    Dwarf_Die entry;
    bool more = dw.dwarf_child(scope, &entry) == 0;
    while (more && dw.dwarf_haspc(&entry, address) <= 0)
        more = dw.dwarf_siblingof(&entry, &entry) == 0;
    if (more)
        *scope = entry;
    return more;
}

static const char *string_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dw.dwarf_formstring(dw.dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dw.dwarf_formudata(dw.dwarf_attr_integrate(entry, name, &attribute), &value);
    return value;
}

static const char *symbol_of(Dwarf_Die *function) {
    const char *name = string_of(function, DW_AT_linkage_name);
    return name ? name : string_of(function, DW_AT_name);
}

static const char *name_of(pl_dwarf *dwarf, Dwarf_Die *function) {
    return demangled(dwarf->arena, symbol_of(function));
}

static Dwarf_Die *function_at(unit *in, uint64_t address) {
    if (!in->indexed)
        index_functions(&in->contents, &in->functions, 0);
    in->indexed = true;
    PL_EACH (function, &in->functions)
        if (function->start <= address && address < function->end)
            return &function->entry;
    return NULL;
}

static const char *full_path(pl_dwarf *dwarf, unit *in, const char *file) {
    const char *folder = string_of(&in->entry, DW_AT_comp_dir);
    if (!file)
        return NULL;
    if (file[0] != '/' && folder)
        file = pl_intern_format(dwarf->arena, "%s/%s", folder, file);
    char real[PATH_MAX];
    bool roundabout = strstr(file, "/../") || strstr(file, "/./");
    return pl_intern(dwarf->arena, roundabout && realpath(file, real) ? real : file);
}

void pl_dwarf_lines(pl_dwarf *dwarf, uint64_t offset, pl_places *places) {
    unit *in = find_unit(dwarf, offset);
    uint64_t address = offset - dwarf->bias;
    Dwarf_Line *line = in ? dw.dwarf_getsrc_die(&in->entry, address) : NULL;
    int number = 0;
    if (!line || dw.dwarf_lineno(line, &number) != 0 || number <= 0)
        return;
    PL_ARRAY(Dwarf_Die) calls = {0};
    const Dwarf_Die *function = function_at(in, address);
    if (function) {
        Dwarf_Die scope = *function;
        pl_push(&calls, scope);
        for (unsigned depth = 0; depth < DEEPEST_ENTRY && enter_scope(&scope, address); depth++)
            if (dw.dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
                pl_push(&calls, scope);
    }
    pl_place place = {.file = full_path(dwarf, in, dw.dwarf_linesrc(line, NULL, NULL)),
                      .line = (uint32_t)number};
    Dwarf_Files *files = NULL;
    dw.dwarf_getsrcfiles(&in->contents, &files, NULL);
    if (!calls.count)
        pl_push(places, place);
    for (size_t i = calls.count; i-- > 0;) {
        Dwarf_Die *call = &calls.items[i];
        place.function = name_of(dwarf, call);
        pl_push(places, place);
        const char *file = dw.dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
        place.line = (uint32_t)number_of(call, DW_AT_call_line);
        place.file = place.line ? full_path(dwarf, in, file) : NULL;
    }
    pl_array_free(&calls);
}

/* An attribute of a call site, by its DWARF 5 name or by the older GNU extension's. */
static Dwarf_Attribute *either(Dwarf_Die *site, unsigned name, unsigned old_name,
                               Dwarf_Attribute *attribute) {
    return dw.dwarf_attr(site, name, attribute) ? attribute
                                                : dw.dwarf_attr(site, old_name, attribute);
}

typedef struct {
    Dwarf_Addr address; /* Within the call instruction. */
    bool is_jump;
    const char *callee;
} call_site;

typedef PL_ARRAY(call_site) call_sites;

static void list_calls(Dwarf_Die *parent, call_sites *sites, unsigned depth) {
    Dwarf_Die entry, callee;
    Dwarf_Attribute attribute;
    if (depth > DEEPEST_ENTRY || dw.dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dw.dwarf_tag(&entry);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            list_calls(&entry, sites, depth + 1);
        if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site)
            continue;
        call_site site = {
            .is_jump = either(&entry, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute)};
        if (dw.dwarf_formaddr(either(&entry, DW_AT_call_return_pc, DW_AT_low_pc, &attribute),
                              &site.address) == 0)
            site.address--;
        else
            dw.dwarf_formaddr(dw.dwarf_attr(&entry, DW_AT_call_pc, &attribute), &site.address);
        if (dw.dwarf_formref_die(
                either(&entry, DW_AT_call_origin, DW_AT_abstract_origin, &attribute), &callee))
            site.callee = symbol_of(&callee);
        pl_push(sites, site);
    } while (dw.dwarf_siblingof(&entry, &entry) == 0);
}

/* Returns the address of a function's only tail call, or 0 if it has none or several. */
static uint64_t only_jump_of(unit *in, const char *symbol) {
    call_sites sites = {0};
    PL_EACH (function, &in->functions) {
        const char *name = symbol_of(&function->entry);
        if (name && strcmp(name, symbol) == 0)
            list_calls(&function->entry, &sites, 0);
    }
    uint64_t jump = 0;
    bool several = false;
    PL_EACH (site, &sites) {
        several |= site->is_jump && jump && jump != site->address;
        jump = site->is_jump ? site->address : jump;
    }
    pl_array_free(&sites);
    return several ? 0 : jump;
}

pl_tail_call pl_dwarf_tail_call(pl_dwarf *dwarf, uint64_t offset) {
    unit *in = find_unit(dwarf, offset);
    Dwarf_Die *caller = in ? function_at(in, offset - dwarf->bias) : NULL;
    call_sites sites = {0};
    pl_tail_call tail = {0};
    if (caller)
        list_calls(caller, &sites, 0);
    PL_EACH (site, &sites) {
        uint64_t jump = site->address == offset - dwarf->bias && site->callee
                            ? only_jump_of(in, site->callee)
                            : 0;
        if (jump)
            tail = (pl_tail_call){demangled(dwarf->arena, site->callee), jump + dwarf->bias};
    }
    pl_array_free(&sites);
    return tail;
}
