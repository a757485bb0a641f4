#include "fuzz.h"

#include "base/path.h"

#include <dirent.h>
#include <sys/stat.h>

static pl_arena arena;
static char folder[PATH_MAX];

static void empty_folder(void) {
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
    pl_arena_free(&arena);
    arena = (pl_arena){0};
}

__attribute__((destructor)) static void remove_folder(void) {
    empty_folder();
    rmdir(folder);
}

void start_run(void) {
    snprintf(folder, sizeof folder, "%s/peakline-fuzz-%d", pl_temporary_folder(), getpid());
    mkdir(folder, 0700);
    empty_folder();
}

const char *path_of(const char *name) {
    return pl_intern_format(&arena, "%s/%s", folder, name);
}

void write_file(const char *name, const void *data, size_t size) {
    FILE *file = fopen(path_of(name), "ae");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

void write_records(const char *name, const void *data, size_t size) {
    struct {
        pl_file_header file;
        pl_chunk_header chunk;
    } start = {{.version = PL_TRACE_VERSION,
                .first_chunk = sizeof start.file,
                .extent = sizeof start + size},
               {PL_CHUNK_MAGIC, (uint32_t)(sizeof start.chunk + size), 0, (uint32_t)size, 1}};
    memcpy(start.file.magic, PL_TRACE_MAGIC, sizeof start.file.magic);
    write_file(name, &start, sizeof start);
    write_file(name, data, size);
}

void import_and_report(int (*import)(pl_stream *stream, void *input, uint64_t *end), void *input) {
    static const uint8_t manifest[] = {
        PL_RECORD_ARGUMENT, 0,   1, 1, 'x', PL_RECORD_LAUNCH, 0, 8, 0, 0, 0, PL_OPTION_IMPORTED,
        PL_RECORD_RESULT,   100, 0};
    pl_writer writer = {0};
    pl_stream stream;
    uint64_t end;
    if (pl_writer_create(&writer, path_of("snapshot-0-1" PL_TRACE_SUFFIX)))
        abort();
    pl_stream_open(&stream, &writer);
    import(&stream, input, &end);
    pl_stream_close(&stream);
    pl_writer_close(&writer);
    write_records(PL_MANIFEST_NAME, manifest, sizeof manifest);
    write_records(PL_SYMBOLS_NAME, "", 0);
    report((pl_read_options){0});
}

void report(pl_read_options options) {
    pl_run run;
    pl_error error;
    FILE *out = fopen("/dev/null", "we");
    if (pl_run_read(&run, folder, options, &error)) {
        pl_answer answer;
        pl_answer_make(&answer, &run,
                       (pl_question){.at = {options.details ? PL_AT_PEAK : PL_AT_EXIT, 0}}, NULL);
        pl_report_text(out, &answer, &(pl_report_options){.width = 100, .all = options.salvage});
        pl_report_json(out, &answer, &(pl_report_options){0});
        pl_report_markdown(out, &answer, &(pl_report_options){0});
        if (options.details)
            pl_report_html(out, &answer, NULL);
        pl_answer_free(&answer);
    }
    pl_run_free(&run);
    fclose(out);
}
