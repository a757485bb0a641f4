#include "load/inventory.h"

#include "base/path.h"
#include "load/trace_files.h"

#define REMEDY "copy its whole folder again"

static uint64_t count_members(const char *folder) {
    pl_bundle *bundle = pl_bundle_open(folder);
    uint64_t count = bundle->members.count;
    pl_bundle_close(bundle);
    return count;
}

int pl_write_inventory(pl_stream *manifest, const char *folder) {
    int cause = 0;
    PL_EACH_FILE (entry, listing, folder) {
        const char *name = entry->d_name;
        bool is_bundle = strcmp(name, PL_BUNDLE_NAME) == 0;
        if (!cause &&
            (is_bundle || pl_is_run_file(name, PL_TRACE_SUFFIX) ||
             pl_is_run_file(name, PL_WAITS_SUFFIX) || pl_is_run_file(name, PL_GAUGES_SUFFIX)))
            cause = pl_stream_write(
                manifest, &(pl_record){PL_MEMBERS(FILE, is_bundle ? count_members(folder) : 0),
                                       PL_WITH_TEXT(name)});
    }
    return cause;
}

typedef struct {
    pl_arena arena;
    pl_map present; /* The files in the folder, by name. */
    pl_map pids;    /* The pids that have a trace. */
    size_t traces_and_waits;
    bool has_devices;
    pl_notes missing_traces, missing_others;
} stocktaking;

static bool has(stocktaking *stock, const char *name) {
    return pl_map_get(&stock->present, (uintptr_t)pl_intern(&stock->arena, name));
}

static const char *trace_of(stocktaking *stock, const char *waits) {
    return pl_intern_format(&stock->arena, "%.*s" PL_TRACE_SUFFIX,
                            (int)(strlen(waits) - strlen(PL_WAITS_SUFFIX)), waits);
}

/* The PID in a file name HOST-PID-N.suffix, where HOST may contain dashes too. */
static uint64_t pid_in(const char *name) {
    const char *last = strrchr(name, '-');
    const char *dash = last ? memrchr(name, '-', (size_t)(last - name)) : NULL;
    return dash ? strtoull(dash + 1, NULL, 10) : 0;
}

static void list_folder(stocktaking *stock, const char *folder) {
    PL_EACH_FILE (entry, listing, folder) {
        const char *name = pl_intern(&stock->arena, entry->d_name);
        pl_map_put_pointer(&stock->present, (uintptr_t)name, name);
        stock->traces_and_waits +=
            pl_is_run_file(name, PL_TRACE_SUFFIX) || pl_is_run_file(name, PL_WAITS_SUFFIX);
        stock->has_devices |=
            pl_ends_with(name, PL_DEVICE_SUFFIX) || pl_ends_with(name, PL_GAUGES_SUFFIX);
        if (pl_is_run_file(name, PL_TRACE_SUFFIX))
            pl_map_put(&stock->pids, pid_in(name), 1);
    }
}

/* Returns whether the manifest has a list. */
static bool compare_with_list(stocktaking *stock, pl_run *run, pl_reader *manifest) {
    bool has_list = false;
    PL_EACH_RECORD (record, manifest) {
        const char *name =
            record->kind == PL_RECORD_FILE ? pl_own_text(&stock->arena, record) : NULL;
        has_list |= name != NULL;
        uint64_t members = name ? pl_field(record, PL_FILE_MEMBERS) : 0,
                 found = members ? count_members(run->folder) : 0;
        if (found < members)
            pl_push(&stock->missing_traces,
                    pl_intern_format(&stock->arena,
                                     "%zu of the traces in its file `" PL_BUNDLE_NAME "`",
                                     (size_t)(members - found)));
        if (!name || members || has(stock, name))
            continue;
        if (pl_ends_with(name, PL_TRACE_SUFFIX))
            pl_push(&stock->missing_traces, name);
        else
            pl_push(&stock->missing_others, name);
        if (pl_ends_with(name, PL_WAITS_SUFFIX))
            pl_map_put(&run->times.unwatched, pid_in(name), 1);
    }
    return has_list;
}

/* Finds missing traces without the manifest's list, which a killed launcher never writes. A process
 * that has waits or RSS readings must have a trace, and a window or an import has at least one. The
 * manifest also counts files as they are made, but that count is ignored if devices were monitored,
 * since a device can be counted twice. */
static void infer_missing(stocktaking *stock, const pl_run *run, const pl_file_header *manifest) {
    if (manifest->dropped || has(stock, PL_BUNDLE_NAME))
        return;
    PL_EACH_ENTRY (entry, &stock->present) {
        const char *name = (const char *)(uintptr_t)entry->value;
        if (pl_is_run_file(name, PL_WAITS_SUFFIX) && !has(stock, trace_of(stock, name)))
            pl_push(&stock->missing_traces, trace_of(stock, name));
    }
    bool has_waits_alone = stock->missing_traces.count > 0;
    PL_EACH_ENTRY (entry, &run->residents.by_pid)
        if (!has_waits_alone && !pl_map_get(&stock->pids, entry->key))
            pl_push(
                &stock->missing_traces,
                pl_intern_format(&stock->arena, "the trace of process %u", (unsigned)entry->key));
    size_t made = PL_MAX(manifest->files, pl_run_is_imported(run) || pl_run_is_window(run));
    if (!stock->missing_traces.count && !stock->has_devices && stock->traces_and_waits < made)
        pl_push(&stock->missing_traces,
                pl_intern_format(&stock->arena, "%zu of the %zu files of its processes",
                                 made - stock->traces_and_waits, made));
}

static const char *list_of(stocktaking *stock, const pl_notes *names) {
    return names->count == 1 ? names->items[0]
                             : pl_intern_format(&stock->arena, "%s and %zu more", names->items[0],
                                                names->count - 1);
}

static bool tell(stocktaking *stock, pl_run *run, pl_read_options options, pl_error *error) {
    run->lacks_files = stock->missing_traces.count || stock->missing_others.count;
    if (stock->missing_others.count)
        PL_ADD_NOTE(
            run,
            "The run lacks %s, so it reads as if some waits or devices were not sampled: " REMEDY,
            list_of(stock, &stock->missing_others));
    /* The launcher locks the manifest until it has written the symbols. */
    if (!has(stock, PL_SYMBOLS_NAME) && !run->symbols.live && run->ending.known &&
        !pl_is_held(pl_path_in(run, PL_MANIFEST_NAME)))
        run->lacks_files = true;
    run->complete &= !run->lacks_files;
    if (!stock->missing_traces.count)
        return true;
    pl_fail(error, "%s lacks %s, so its peaks are unknown: " REMEDY, run->folder,
            list_of(stock, &stock->missing_traces));
    return pl_downgrade_to_warning(run, options, error);
}

bool pl_check_inventory(pl_run *run, pl_read_options options, pl_error *error) {
    if (run->is_running)
        return true;
    pl_reader *manifest = pl_reader_open(pl_path_in(run, PL_MANIFEST_NAME), error);
    if (!manifest)
        return false;
    stocktaking stock = {0};
    list_folder(&stock, run->folder);
    if (!compare_with_list(&stock, run, manifest))
        infer_missing(&stock, run, &pl_reader_state(manifest)->header);
    bool is_readable = pl_reader_finish(manifest, error) && tell(&stock, run, options, error);
    pl_array_free(&stock.missing_traces);
    pl_array_free(&stock.missing_others);
    pl_map_free(&stock.present);
    pl_map_free(&stock.pids);
    pl_arena_free(&stock.arena);
    return is_readable;
}
