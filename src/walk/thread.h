/* The state for walking and recording stacks. Inside the program each thread has one, and the
 * launcher has one for each process that it watches. */
#ifndef PL_WALK_THREAD_H
#define PL_WALK_THREAD_H

#include "base/array.h"
#include "base/map.h"
#include "trace/notes.h"
#include "trace/writer.h"
#include "walk/runtime_addresses.h"
#include "walk/safe_reader.h"

#include <setjmp.h>

enum {
    PL_DEEPEST_STACK = 512,
    PL_KNOWN_CODES = 256,
};

typedef struct {
    uintptr_t address; /* Within the call instruction. */
    uintptr_t bottom;  /* The frame's lowest stack address. */
} pl_native_frame;

typedef struct {
    const char *code;
    uint32_t instruction;
    /* An address in the native frame that runs this one, used to merge the two stacks. */
    uintptr_t evaluator;
    uint64_t identity; /* See pl_identify_code. */
} pl_python_frame;

typedef struct {
    uintptr_t code;
    uint64_t identity, deaths; /* Valid while `code_deaths` equals `deaths`. */
} pl_known_code;

/* When a thread ends, a new thread reuses its pl_thread. */
typedef struct pl_thread {
    pl_stream stream;
    uint64_t time; /* Of the event being recorded. */
    int saved_errno;
    volatile bool busy;
    const pl_runtime_addresses *runtime_addresses;
    pl_safe_reader memory;
    pl_map texts, modules, frames, stacks; /* Ids that this stream has defined. */
    pl_map unwound, rules;
    pl_known_code *known_codes; /* PL_KNOWN_CODES of them, once one is needed. */
    jmp_buf way_out;            /* For jumping out of the compiler's unwinder. */
    PL_ARRAY(uint64_t) fields;  /* Room for a probe to build a long record in. */
    /* Both innermost first. */
    PL_ARRAY(pl_native_frame) native_frames;
    PL_ARRAY(pl_python_frame) python_frames;
    bool native_cut, python_cut; /* Some of the frames are missing. */
    struct pl_thread *next_idle, *next;
} pl_thread;

typedef enum {
    PL_ID_TEXT,
    PL_ID_MODULE,
    PL_ID_STACK,
    PL_ID_SPACE,
    PL_ID_QUEUE,
    PL_ID_OBJECT,
    PL_ID_COMMAND,
    PL_ID_BLOCK,
    PL_ID_SPEC,
    PL_ID_KINDS,
} pl_id_kind;

/* These two are chosen at link time: capture/recorder.c has the program's, and
 * launch/monitor/watched.c the launcher's. Ids count from 1. */
uint32_t pl_new_id(pl_id_kind kind);
void pl_record_text(pl_thread *thread, pl_record_kind kind, const uint64_t *fields, size_t count,
                    const char *text, size_t size);

void pl_record_fields(pl_thread *thread, pl_record_kind kind, const uint64_t *fields, size_t count);
uint32_t pl_text_id(pl_thread *thread, const char *text);
void pl_record_note(pl_thread *thread, const char *note);
/* A note that some memory is not counted. */
void pl_record_unseen(pl_thread *thread, pl_unseen what, const char *note);

/* Frees the thread's caches, and leaves its stream open. */
void pl_thread_forget(pl_thread *thread);

#endif
