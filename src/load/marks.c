#include "load/marks.h"

static void give_label(pl_heap *part, uint32_t object, const char *label) {
    if (object != PL_NONE && *label)
        pl_map_put_pointer(&part->labels, object, label);
}

static void load_label(pl_array_loader *arrays, const pl_record *record) {
    pl_tensor_loader *loader = arrays->searches;
    pl_loader *base = loader->base;
    const char *label = pl_own_text(base->texts.arena, record);
    uint32_t array = pl_look_up(&arrays->own.objects, pl_field(record, PL_LABEL_OBJECT));
    give_label(&arrays->part, array, label);
    if (array == PL_NONE || arrays->part.objects.items[array].is_plain_array)
        give_label(base->heap, pl_look_up(&base->objects, pl_field(record, PL_LABEL_OBJECT)),
                   label);
    give_label(&loader->part, pl_look_up(&loader->objects, pl_field(record, PL_LABEL_OBJECT)),
               label);
    give_label(base->host,
               (uint32_t)pl_map_get(&base->blocks, pl_field(record, PL_LABEL_BLOCK)) - 1, label);
}

static void load_focus(pl_run *run, const pl_texts *texts, const pl_record *record) {
    pl_focus added = {pl_text_field(texts, record, PL_FOCUS_FILE),
                      pl_field(record, PL_FOCUS_FIRST_LINE), pl_field(record, PL_FOCUS_LAST_LINE)};
    if (!added.file)
        return;
    if (!strchr("/<", added.file[0]) && pl_ends_with(added.file, ".py") && run->working_folder)
        added.file = pl_intern_format(&run->arena, "%s/%s", run->working_folder, added.file);
    PL_EACH (known, &run->focus)
        if (known->file == added.file && known->first_line == added.first_line)
            return;
    pl_push(&run->focus, added);
}

void pl_load_mark(pl_run *run, pl_array_loader *arrays, const pl_record *record) {
    if (record->kind == PL_RECORD_LABEL)
        load_label(arrays, record);
    else if (record->kind == PL_RECORD_FOCUS)
        load_focus(run, &arrays->base->texts, record);
}
