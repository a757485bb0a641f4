#include "source/patch/diff.h"

#include "source/encoding.h"

#include <limits.h>
#include <stdlib.h>

enum {
    CONTEXT = 3
};

typedef struct {
    char sign; /* ' ', '-' or '+' */
    const char *text;
    uint32_t old_before, new_before; /* How many lines of each side come before it. */
    bool is_masked;
} diff_line;

/* Every line of both sides of one file. */
typedef struct {
    const pl_source *source;
    PL_ARRAY(diff_line) lines;
    uint32_t old_count, new_count;
    const char *bom; /* Or "". */
} listing;

/* Whether text may have a masked secret, which is a run of `#`. For a run that did not list its
 * masked lines, any `#` counts but for a single one that starts a comment or an #include. */
static bool may_have_mask(const char *text, size_t size) {
    const char *sign = memchr(text, '#', size);
    return sign && ((sign > text && !strchr(" \t\n", sign[-1])) ||
                    (sign[1] != ' ' && !pl_starts_with(sign, "#include")) ||
                    memchr(sign + 1, '#', size - (size_t)(sign + 1 - text)));
}

static bool is_masked(const pl_source *source, uint32_t line, const char *text) {
    if (!(source->flags & PL_SOURCE_COMPARED))
        return may_have_mask(text, pl_size_through_lf(text));
    size_t below = pl_count_below(source->altered_lines, source->altered_count, line);
    return below < source->altered_count && source->altered_lines[below] == line;
}

static void list_lines(listing *file, char sign, const char *text, const char *end) {
    for (; text < end; text += pl_size_through_lf(text)) {
        pl_push(&file->lines,
                (diff_line){sign, text, file->old_count, file->new_count,
                            sign != '+' && is_masked(file->source, file->old_count + 1, text)});
        file->old_count += sign != '+';
        file->new_count += sign != '-';
    }
}

static void list_file(listing *file, const pl_patched_file *patched) {
    const char *old = patched->tree->text;
    bool may_have_bom = file->source->flags != PL_SOURCE_COMPARED;
    uint32_t done = 0;
    for (const pl_replacement *one = patched->replacements;
         one < patched->replacements + patched->count; one++) {
        /* A byte order mark must stay first, so the line that gains or loses it changes too. */
        bool shifts_bom = may_have_bom && !one->start && (!one->end || !*one->text);
        const char *rest = old + one->end;
        list_lines(file, ' ', old + done, old + one->start);
        done = one->end + (shifts_bom ? (uint32_t)pl_size_through_lf(rest) : 0);
        list_lines(file, '-', old + one->start, old + done);
        list_lines(file, '+', one->text, one->text + strlen(one->text));
        list_lines(file, '+', rest, old + done);
    }
    list_lines(file, ' ', old + done, old + patched->tree->size);
    /* An end mark, so that every hunk has a line after it. */
    pl_push(&file->lines, (diff_line){'\0', "", file->old_count, file->new_count, false});
}

/* How many lines in a row, from one on, can be context. Counts no further than is of use. */
static long context_from(const listing *file, const diff_line *line, long direction) {
    long count = 0;
    for (long at = line - file->lines.items; count <= 2L * CONTEXT && at >= 0; at += direction) {
        if (file->lines.items[at].sign != ' ' || file->lines.items[at].is_masked)
            break;
        count++;
    }
    return count;
}

static bool is_change(const diff_line *line) {
    return line->sign == '-' || line->sign == '+';
}

static void put_range(pl_text *diff, char sign, uint32_t before, uint32_t count) {
    pl_text_add(diff, " %c%u,%u", sign, before + (count > 0), count);
}

/* Writes the hunk that starts with a change, and returns the line after its last change. */
static const diff_line *put_hunk(pl_text *diff, const listing *file, const diff_line *first) {
    const diff_line *end = first;
    long after = 0;
    do {
        for (end += after; is_change(end);)
            end++;
        after = context_from(file, end, 1);
    } while (after <= 2L * CONTEXT && is_change(end + after));
    long before = first > file->lines.items ? context_from(file, first - 1, -1) : 0;
    before = PL_MIN(before, CONTEXT);
    after = PL_MIN(after, CONTEXT);
    /* `patch` takes a hunk with less context at one end to lie at that end of the file. So where a
     * masked line shortens one side, the other is shortened too. */
    if (end[after].is_masked ||
        (first - before > file->lines.items && first[-before - 1].is_masked))
        before = after = PL_MIN(before, after);
    first -= before;
    pl_text_add(diff, "@@");
    put_range(diff, '-', first->old_before, end[after].old_before - first->old_before);
    put_range(diff, '+', first->new_before, end[after].new_before - first->new_before);
    pl_text_add(diff, " @@\n");
    for (const diff_line *line = first; line < end + after; line++) {
        size_t size = pl_size_through_lf(line->text);
        bool is_first = line->sign == '+' ? !line->new_before : !line->old_before;
        pl_text_add(diff, "%c%s%.*s%s", line->sign, is_first ? file->bom : "", (int)size,
                    line->text,
                    line->text[size - 1] == '\n' ? "" : "\n\\ No newline at end of file\n");
    }
    return end;
}

/* Without `.`, `..` and doubled slashes, which compilers leave in paths. The root is "". */
static void add_plain_path(pl_text *plain, const char *path) {
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        if (size == 2 && pl_starts_with(path, "..") && plain->count)
            plain->items[plain->count = (size_t)(strrchr(plain->items, '/') - plain->items)] = '\0';
        else if (size > 2 || strspn(path, ".") < size)
            pl_text_add(plain, "/%.*s", (int)size, path);
    }
}

/* A file's path from a folder, or NULL if it lies outside. */
static const char *name_within(pl_arena *arena, const char *folder, const char *path) {
    pl_text outer = {0}, whole = {0};
    add_plain_path(&outer, folder);
    add_plain_path(&whole, *path == '/' ? "" : folder);
    add_plain_path(&whole, path);
    bool is_within = whole.count > outer.count && whole.items[outer.count] == '/' &&
                     pl_starts_with(whole.items, pl_text_string(&outer));
    const char *name = is_within ? pl_intern(arena, whole.items + outer.count + 1) : NULL;
    pl_array_free(&outer);
    pl_array_free(&whole);
    return name;
}

/* `patch` refuses a symbolic link. A path that does not exist on this machine stays as it is. */
static const char *without_links(pl_arena *arena, const char *path) {
    char real[PATH_MAX];
    return *path == '/' && realpath(path, real) ? pl_intern(arena, real) : path;
}

/* As git writes it. A tab ends a name with spaces, and an odder one is quoted like a C string. */
static void put_name(pl_text *diff, const char *marker, char side, const char *name) {
    bool is_plain = !pl_ends_with(name, " ");
    for (const char *at = name; *at; at++)
        is_plain &= (unsigned char)*at >= ' ' && *at != '"' && *at != '\\';
    if (is_plain) {
        pl_text_add(diff, "%s %c/%s%s\n", marker, side, name, strchr(name, ' ') ? "\t" : "");
        return;
    }
    pl_text_add(diff, "%s \"%c/", marker, side);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        pl_text_add(diff, *at < ' ' || *at == '"' || *at == '\\' ? "\\%03o" : "%c", *at);
    pl_text_add(diff, "\"\n");
}

static bool put_hunks(pl_text *hunks, const listing *file, pl_error *error) {
    PL_EACH (line, &file->lines)
        if (line->sign == '-' && line->is_masked)
            return pl_fail(error, "%s:%u cannot be changed: the run has it with a secret masked",
                           pl_base_name(file->source->path), line->old_before + 1);
    for (const diff_line *line = file->lines.items; line->sign;)
        line = is_change(line) ? put_hunk(hunks, file, line) : line + 1;
    return true;
}

static bool put_file(pl_text *diff, const pl_patched_file *patched, const pl_source *source,
                     pl_diff_options options, pl_error *error) {
    pl_arena *arena = patched->tree->arena;
    const char *path = without_links(arena, source->path);
    const char *name = name_within(
        arena,
        strcmp(path, source->path) == 0 ? options.folder : without_links(arena, options.folder),
        path);
    if (!name)
        return pl_fail(error, "%s lies outside %s, so ask from a folder that holds it", path,
                       options.folder);
    bool has_bom = source->flags & PL_SOURCE_HAS_BOM;
    listing file = {source, .bom = has_bom && !options.stays_utf8 ? PL_BOM : ""};
    pl_text hunks = {0};
    list_file(&file, patched);
    bool is_put = put_hunks(&hunks, &file, error) &&
                  (has_bom || options.stays_utf8 || pl_encode_like(&hunks, source->text) ||
                   pl_fail(error, "%s cannot be changed: its encoding lacks a character", name));
    if (is_put && hunks.count) {
        put_name(diff, "---", 'a', name);
        put_name(diff, "+++", 'b', name);
        pl_text_add_bytes(diff, hunks.items, hunks.count);
    }
    pl_array_free(&hunks);
    pl_array_free(&file.lines);
    return is_put;
}

static const pl_source *source_of(const pl_sources *sources, const pl_tree *tree) {
    PL_EACH (source, sources)
        if ((*source)->text && strcmp((*source)->path, tree->path) == 0)
            return *source;
    return NULL;
}

/* New code may have been copied from a masked line of any file, as when a call is repeated. */
static bool can_write(const pl_patch_step *step, const pl_sources *sources, pl_error *error) {
    const char *name = pl_base_name(step->tree->path);
    if (!source_of(sources, step->tree))
        return pl_fail(error, "%s cannot be changed: the run does not have its text", name);
    PL_EACH (source, sources)
        if ((*source)->text && ((*source)->altered_count || !(*source)->flags) && step->code &&
            may_have_mask(step->code, strlen(step->code)))
            return pl_fail(error, "%s cannot be changed: the new code may hold a masked secret",
                           name);
    return true;
}

bool pl_patch_diff(const pl_patch *patch, pl_diff_options options, pl_text *diff, pl_error *error) {
    PL_EACH (step, patch)
        if (!can_write(step, options.sources, error))
            return false;
    pl_patched_files files = {0};
    pl_text whole = {0};
    bool is_written = pl_patch_apply(patch, &files, error);
    PL_EACH (file, &files)
        is_written = is_written &&
                     put_file(&whole, file, source_of(options.sources, file->tree), options, error);
    if (is_written)
        pl_text_add_bytes(diff, whole.items, whole.count);
    pl_array_free(&whole);
    pl_array_free(&files);
    return is_written;
}
