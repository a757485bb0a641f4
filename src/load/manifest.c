/* Reads the manifest: the launcher's records of the command, its pauses and its ending. */
#include "load/records/records.h"
#include "load/trace_files.h"
#include "trace/stamp.h"
#include "trace/writer.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static void note_unwatched(pl_run *run, const pl_record *record) {
    int cause = (int)pl_field(record, PL_UNWATCHED_ERRNO);
    bool is_first = pl_field(record, PL_UNWATCHED_PID) == run->pid;
    pl_map_put(&run->times.unwatched, pl_field(record, PL_UNWATCHED_PID), 1);
    PL_ADD_NOTE(run, "The waits of %s could not be sampled (%s)%s",
                is_first ? "the program" : "some processes", strerror(cause),
                cause == EPERM || cause == EACCES
                    ? ": that takes the right to trace it, as for a debugger"
                    : "");
}

static void switch_pause(pl_pauses *pauses, bool paused, uint64_t time) {
    pl_pause *last = pauses->count ? pl_last(pauses) : NULL;
    if (paused && (!last || last->to != UINT64_MAX))
        pl_push(pauses, (pl_pause){last ? PL_MAX(time, last->to) : time, UINT64_MAX});
    else if (!paused && last && last->to == UINT64_MAX)
        last->to = PL_MAX(time, last->from);
}

bool pl_read_manifest(pl_run *run, pl_error *error) {
    const char *path = pl_path_in(run, PL_MANIFEST_NAME);
    struct stat status;
    if (stat(run->folder, &status) != 0)
        return pl_fail(error, "cannot open the run %s: %s", run->folder, strerror(errno));
    if (stat(path, &status) != 0 && errno != EACCES)
        return pl_fail(error, "%s is not a Peakline run: name the folder that `peakline run` saved",
                       run->folder);
    bool is_held = pl_is_held(path);
    pl_reader *reader = pl_reader_open(path, error);
    if (!reader)
        return false;
    PL_EACH_RECORD (record, reader) {
        run->heard_at = record->time;
        pl_residents_load(&run->residents, &run->arena, record);
        if (record->kind == PL_RECORD_LAUNCH) {
            run->pid = (uint32_t)pl_field(record, PL_LAUNCH_PID);
            run->parent = (uint32_t)pl_field(record, PL_LAUNCH_PARENT);
            run->started_at = pl_field(record, PL_LAUNCH_STARTED_AT);
            run->start_time = record->time;
            run->host = pl_own_text(&run->arena, record);
            run->options = (unsigned)pl_field(record, PL_LAUNCH_OPTIONS);
            run->clock_error_ns = pl_field(record, PL_LAUNCH_CLOCK_ERROR) - 1;
            run->times.waits_known = record->field_count > 3 && !pl_run_is_imported(run);
        } else if (record->kind == PL_RECORD_PAUSE) {
            switch_pause(&run->times.pauses, pl_field(record, PL_PAUSE_BEGINS),
                         PL_MAX(pl_field(record, PL_PAUSE_TIME), run->start_time));
        } else if (record->kind == PL_RECORD_UNWATCHED) {
            note_unwatched(run, record);
        } else if (record->kind == PL_RECORD_ARGUMENT) {
            pl_push(&run->command, pl_own_text(&run->arena, record));
        } else if (record->kind == PL_RECORD_FOLDER) {
            run->working_folder = pl_own_text(&run->arena, record);
        } else if (record->kind == PL_RECORD_USER_CODE_FILTER &&
                   pl_field(record, PL_USER_CODE_FILTER_INCLUDES)) {
            pl_push(&run->user_code_filter.includes, pl_own_text(&run->arena, record));
        } else if (record->kind == PL_RECORD_USER_CODE_FILTER) {
            pl_push(&run->user_code_filter.excludes, pl_own_text(&run->arena, record));
        } else if (record->kind == PL_RECORD_TITLE) {
            run->title = pl_own_text(&run->arena, record);
        } else if (record->kind == PL_RECORD_ALIAS) {
            const char *both = pl_own_text(&run->arena, record);
            size_t length = strnlen(both, pl_field(record, PL_ALIAS_LENGTH));
            pl_map_put_pointer(&run->aliases, (uintptr_t)pl_intern_bytes(&run->arena, both, length),
                               pl_intern(&run->arena, both + length));
        } else if (record->kind == PL_RECORD_NOTE) {
            pl_load_note(run, record);
        } else if (record->kind == PL_RECORD_RESULT) {
            run->ending = (pl_ending){.known = true,
                                      .code = (int)(pl_field(record, PL_RESULT_STATUS) & 0xff),
                                      .signal = (int)(pl_field(record, PL_RESULT_SIGNAL) & 0xff),
                                      .time = record->time,
                                      .cpu_ns = pl_field(record, PL_RESULT_CPU_NS),
                                      .peak_rss_bytes = pl_field(record, PL_RESULT_PEAK_RSS)};
        }
    }
    const pl_file_header *header = &pl_reader_state(reader)->header;
    run->rank = header->ranks ? header->rank : PL_NONE;
    run->complete &= !header->dropped;
    if (header->dropped)
        PL_ADD_NOTE(
            run,
            "To stay within --max-size, %u %s that had ended %s dropped, the shortest records first, so the true peak may be higher",
            (unsigned)header->dropped, header->dropped == 1 ? "process" : "processes",
            header->dropped == 1 ? "was" : "were");
    run->is_running = is_held && !run->ending.known;
    /* Someone else's run must not make this process read files outside it. */
    struct utsname system;
    run->is_own = status.st_uid == geteuid();
    run->symbols.live = run->is_own && header->stamp == pl_stamp_of(path) && uname(&system) == 0 &&
                        run->host == pl_intern(&run->arena, system.nodename);
    return pl_reader_finish(reader, error) &&
           (run->command.count || pl_fail(error, "%s names no program: the run is damaged", path));
}
