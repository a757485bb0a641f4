#include "walk/thread.h"

void pl_record_fields(pl_thread *thread, pl_record_kind kind, const uint64_t *fields,
                      size_t count) {
    pl_record_text(thread, kind, fields, count, NULL, 0);
}

uint32_t pl_text_id(pl_thread *thread, const char *text) {
    size_t size = strlen(text);
    uint64_t key = pl_hash_bytes(0, text, size);
    uint32_t id = (uint32_t)pl_map_get(&thread->texts, key);
    if (!id) {
        id = pl_new_id(PL_ID_TEXT);
        pl_record_text(thread, PL_RECORD(TEXT, id), text, size);
        pl_map_put(&thread->texts, key, id);
    }
    return id;
}

void pl_record_note(pl_thread *thread, const char *note) {
    pl_record_unseen(thread, PL_UNSEEN_NOTHING, note);
}

void pl_record_unseen(pl_thread *thread, pl_unseen what, const char *note) {
    pl_record_text(thread, PL_RECORD_NOTE, (uint64_t[]){what}, PL_NOTE_FIELDS, note, strlen(note));
}

void pl_thread_forget(pl_thread *thread) {
    pl_map *maps[] = {&thread->texts,  &thread->modules, &thread->frames,
                      &thread->stacks, &thread->unwound, &thread->rules};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
    pl_free(thread->known_codes, PL_KNOWN_CODES * sizeof *thread->known_codes);
    thread->known_codes = NULL;
    pl_array_free(&thread->fields);
    pl_array_free(&thread->native_frames);
    pl_array_free(&thread->python_frames);
}
