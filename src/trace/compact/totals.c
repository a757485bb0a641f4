/* Sums what the dropped records cost, by kind, thread and stack. */
#include "trace/compact/state.h"

enum {
    MOST_TIDS = 256
};

uint64_t pl_shown_tid(pl_compaction *compaction, uint64_t tid) {
    if (compaction->tids.count < MOST_TIDS)
        pl_map_put(&compaction->tids, tid, 1);
    return pl_map_get(&compaction->tids, tid) ? tid : 0;
}

uint64_t pl_unless_paused(const pl_compaction *compaction, uint64_t ns) {
    return pl_is_in_pause(compaction->how->pauses, compaction->record->time) ? 0 : ns;
}

static pl_total *total_for(pl_compaction *compaction, uint64_t kind, uint64_t variant, uint64_t tid,
                           uint64_t stack, uint64_t name) {
    uint64_t key = pl_hash(pl_hash(tid << 32 | variant << 8 | kind, stack), name);
    uint64_t number = pl_map_get(&compaction->totals_by_key, key);
    if (!number) {
        pl_push(&compaction->totals, (pl_total){{kind, variant, tid, stack, name}, 0});
        pl_map_put(&compaction->totals_by_key, key, number = compaction->totals.count);
    }
    return &compaction->totals.items[number - 1];
}

/* The total for the current record's kind and thread. The pointer is valid until another is
 * added. */
pl_total *pl_total_of(pl_compaction *compaction, uint64_t variant, uint64_t stack, uint64_t name) {
    pl_record_kind kind = compaction->record->kind;
    bool is_memory = kind == PL_RECORD_BLOCK || kind == PL_RECORD_COPY;
    return total_for(compaction, kind, variant, is_memory ? 0 : compaction->thread->shown_tid,
                     stack, name);
}

void pl_take_total(pl_compaction *compaction, const pl_record *record) {
    compaction->has_clock |= pl_field(record, PL_TOTAL_KIND) == PL_RECORD_CLOCK;
    uint64_t *sums = total_for(compaction, pl_field(record, PL_TOTAL_KIND),
                               pl_field(record, PL_TOTAL_VARIANT), pl_field(record, PL_TOTAL_TID),
                               pl_field(record, PL_TOTAL_STACK), pl_field(record, PL_TOTAL_NAME))
                         ->fields;
    for (size_t i = PL_TOTAL_COUNT; i < PL_TOTAL_MOST_HELD; i++)
        sums[i] += pl_field(record, i);
    sums[PL_TOTAL_MOST_HELD] =
        PL_MAX(sums[PL_TOTAL_MOST_HELD], pl_field(record, PL_TOTAL_MOST_HELD));
}

/* The time is shared out among the stacks, in proportion to their weights. */
void pl_take_attribution(pl_compaction *compaction, const pl_record *record) {
    const size_t first = PL_ATTRIBUTION_FIELDS, count = record->field_count;
    double ns = (double)PL_MIN(pl_field(record, PL_ATTRIBUTION_NS), record->time / 2), weights = 0;
    for (size_t at = first; at + PL_SHARE_FIELDS <= count; at += PL_SHARE_FIELDS)
        weights += (double)PL_MAX(record->fields[at + PL_SHARE_WEIGHT], 1);
    for (size_t at = first; at + PL_SHARE_FIELDS <= count; at += PL_SHARE_FIELDS) {
        const uint64_t *share = record->fields + at;
        total_for(compaction, record->kind, 0, 0, share[PL_SHARE_STACK], 0)->fields[PL_TOTAL_NS] +=
            (uint64_t)(ns * (double)PL_MAX(share[PL_SHARE_WEIGHT], 1) / weights);
    }
}

void pl_take_clock(pl_compaction *compaction, const pl_record *record) {
    compaction->has_clock = true;
    uint64_t tid = pl_shown_tid(compaction, pl_field(record, PL_CLOCK_TID));
    total_for(compaction, record->kind, 0, tid, 0, 0)->fields[PL_TOTAL_COUNT]++;
}

void pl_take_sample(pl_compaction *compaction, const pl_record *record) {
    uint64_t tid = pl_shown_tid(compaction, pl_field(record, PL_SAMPLE_TID));
    uint64_t *sums = total_for(compaction, record->kind, pl_field(record, PL_SAMPLE_ACTIVITY), tid,
                               pl_field(record, PL_SAMPLE_STACK), 0)
                         ->fields;
    sums[PL_TOTAL_COUNT]++;
    sums[PL_TOTAL_NS] += pl_field(record, PL_SAMPLE_NS);
    sums[PL_TOTAL_BYTES] += pl_field(record, PL_SAMPLE_ADDED);
}

void pl_take_copy(pl_compaction *compaction, const pl_record *record) {
    pl_total_of(compaction, 0, pl_field(record, PL_COPY_STACK), 0)->fields[PL_TOTAL_BYTES] +=
        pl_field(record, PL_COPY_BYTES);
}

void pl_take_await(pl_compaction *compaction, const pl_record *record) {
    pl_total_of(compaction, 0, pl_field(record, PL_AWAIT_STACK), 0)->fields[PL_TOTAL_WAITED] +=
        pl_unless_paused(compaction, pl_field(record, PL_AWAIT_NS));
}

void pl_take_collective(pl_compaction *compaction, const pl_record *record) {
    pl_total_of(compaction, 0, 0, 0)->fields[PL_TOTAL_WAITED] +=
        pl_unless_paused(compaction, pl_field(record, PL_COLLECTIVE_NS));
}

void pl_emit_totals(pl_compaction *compaction, uint64_t time) {
    static const uint64_t nothing[PL_TOTAL_FIELDS - PL_TOTAL_COUNT];
    PL_EACH (total, &compaction->totals) {
        uint64_t *sums = total->fields + PL_TOTAL_COUNT;
        if (memcmp(sums, nothing, sizeof nothing) != 0 &&
            (compaction->how->cause != PL_FOR_RANGE ||
             total->fields[PL_TOTAL_KIND] == PL_RECORD_CLOCK))
            pl_emit(compaction, time, PL_RECORD_TOTAL, total->fields, PL_TOTAL_FIELDS);
        memset(sums, 0, sizeof nothing);
    }
}
