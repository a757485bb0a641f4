#include "launch/program.h"

#include "base/text.h"
#include "frameworks/framework.h"
#include "launch/environment.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LARGEST_SECTION = 256 << 20
};

const char *pl_choose_python(pl_arena *arena) {
    const char *own = pl_own_folder(arena);
    bool in_environment =
        own && (access(pl_intern_format(arena, "%s/../pyvenv.cfg", own), F_OK) == 0 ||
                access(pl_intern_format(arena, "%s/../conda-meta", own), F_OK) == 0);
    /* pipx and `uv tool` give Peakline its own environment, which lacks the user's packages. */
    bool is_private = own && (strstr(own, "/pipx/venvs/") || strstr(own, "/uv/tools/"));
    const char *beside = in_environment && !is_private
                             ? pl_find_program(arena, pl_intern_format(arena, "%s/python3", own))
                             : NULL;
    const char *conda = getenv("CONDA_DEFAULT_ENV");
    bool activated = getenv("VIRTUAL_ENV") || (conda && strcmp(conda, "base") != 0);
    if (beside && !activated)
        return beside;
    return pl_find_program(arena, "python3")  ? "python3"
           : pl_find_program(arena, "python") ? "python"
                                              : beside;
}

bool pl_output_of(pl_arena *arena, const char *const *command, const char **output) {
    int ends[2], status = -1;
    char block[4096];
    *output = "";
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    /* waitpid needs SIGCHLD not to be ignored. Restore it after, since the program inherits it. */
    void (*usual)(int) = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execvp(command[0], (char *const *)command);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    for (ssize_t size; (size = read(ends[0], block, sizeof block)) > 0;)
        *output = pl_intern_format(arena, "%s%.*s", *output, (int)size, block);
    close(ends[0]);
    if (child > 0)
        waitpid(child, &status, 0);
    signal(SIGCHLD, usual);
    return status == 0;
}

static bool read_at(int file, uint64_t offset, void *into, size_t size) {
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

bool pl_needs_python(const char *word) {
    if (strcmp(word, "-m") == 0)
        return true;
    if (!pl_ends_with(word, ".py"))
        return false;
    /* Run `./tool.py` directly if it has a `#!` line. A missing `tool.py` may be on the PATH. */
    char start[2];
    int file = open(word, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool runs_itself = file < 0 || (strchr(word, '/') && pl_is_executable(word) &&
                                    read_at(file, 0, start, 2) && memcmp(start, "#!", 2) == 0);
    if (file >= 0)
        close(file);
    return !runs_itself;
}

/* Returns a section's contents with a zero after them, or NULL. The caller frees them. */
static void *read_section(int file, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *section) {
    if (!read_at(file, header->e_shoff + index * sizeof *section, section, sizeof *section) ||
        section->sh_size > LARGEST_SECTION)
        return NULL;
    char *contents = pl_allocate(section->sh_size + 1);
    if (read_at(file, section->sh_offset, contents, section->sh_size))
        return contents;
    pl_free(contents, 0);
    return NULL;
}

/* Counts only undefined function symbols. A program that loads OpenCL with dlopen may have
 * variables with the same names, which are not imports. */
static void read_imports(int file, const Elf64_Ehdr *header, pl_program_traits *traits) {
    Elf64_Shdr table = {0}, strings;
    size_t index = 0;
    while (index < header->e_shnum &&
           read_at(file, header->e_shoff + index * sizeof table, &table, sizeof table) &&
           table.sh_type != SHT_DYNSYM)
        index++;
    Elf64_Sym *symbols =
        table.sh_type == SHT_DYNSYM ? read_section(file, header, index, &table) : NULL;
    char *names = symbols ? read_section(file, header, table.sh_link, &strings) : NULL;
    for (size_t i = 0; names && i < table.sh_size / sizeof *symbols; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC ||
            symbols[i].st_name >= strings.sh_size)
            continue;
        const char *name = names + symbols[i].st_name;
        const pl_framework *started = pl_framework_of_name(PL_NAMES_START_UP, name, strlen(name));
        traits->has_opencl |= started == &pl_opencl;
        traits->has_cuda |= started == &pl_cuda;
    }
    traits->unversioned_opencl =
        traits->has_opencl && !memmem(names, strings.sh_size, "OPENCL_1.0", sizeof "OPENCL_1.0");
    pl_free(symbols, 0);
    pl_free(names, 0);
    /* A static CUDA runtime imports nothing, but the kernels have their own section. */
    names = read_section(file, header, header->e_shstrndx, &strings);
    traits->has_cuda |= names && memmem(names, strings.sh_size, ".nv_fatbin", sizeof ".nv_fatbin");
    pl_free(names, 0);
}

pl_program_traits pl_inspect_program(const char *path) {
    pl_program_traits traits = {0};
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return traits;
    struct stat status;
    Elf64_Ehdr header;
    if (fstat(file, &status) == 0 && read_at(file, 0, &header, sizeof header) &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64) {
        traits.is_setuid = ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
                           ((status.st_mode & S_ISGID) && status.st_gid != getgid());
        traits.is_static = true;
        Elf64_Phdr segment;
        for (size_t i = 0; i < header.e_phnum; i++)
            if (read_at(file, header.e_phoff + i * sizeof segment, &segment, sizeof segment))
                traits.is_static &= segment.p_type != PT_INTERP;
        read_imports(file, &header, &traits);
    }
    close(file);
    return traits;
}
