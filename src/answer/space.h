/* The answer for one space of one process: its peak, what filled it, and what to change. */
#ifndef PL_ANSWER_SPACE_H
#define PL_ANSWER_SPACE_H

#include "answer/advice.h"

#include "answer/holdings.h"
#include "model/pool.h"
#include "model/run.h"

enum {
    PL_OUTLINE_STEPS = 12
};

/* What a process had of a device beyond a space, at its peak. Either figure may be PL_UNREAD. */
typedef struct {
    const char *uuid;
    uint64_t other_bytes; /* For a pool: what the space that it is carved out of has beside it. */
    /* What the monitor counts beyond that space: the driver's own memory, code and padding. It is
     * from the reading nearest to the peak during which that space stayed level. */
    uint64_t context_bytes;
} pl_footprint;

/* A process's last failed allocation in one of its heaps. */
typedef struct {
    const struct pl_space_answer *space;
    uint32_t event;
    uint64_t time_ns; /* PL_UNREAD in a snapshot of one moment. */
    uint64_t bytes;   /* 0 if unknown. */
    uint64_t count;   /* Of all the heap's failures. */
    const pl_place *asked_at;
    const char *reason;
    const char *summary;       /* One sentence, for where the space is already named. */
    const char *circumstances; /* What follows "4 GiB asked for on cuda:0", in whole sentences. */
    pl_alive alive;
    const pl_pool *pool;    /* NULL if the space is no pool. */
    const char *pool_words; /* How much of that was free. */
    pl_notes pin_words;     /* A sentence for each of its pins. */
} pl_failed_allocation;

typedef struct pl_space_answer {
    const pl_heap *heap; /* These two lead to the bulk data. */
    uint32_t index;

    const char *name, *device;
    const char *title; /* The name, with the process if that is not the one that was started. */
    const char *numbered_name; /* The name, always with the process. */
    uint32_t pid, rank;
    bool is_host;
    bool has_rivals; /* Another process has such a space, so a reader needs the pid. */

    /* Another space says all that it would, or it is the host of a small helper process. */
    bool is_minor;
    /* It has a leak or growth that matters, at a line that no higher-ranked space reports. So it is
     * on the first screen even if it is minor, or there are too many spaces. */
    bool is_alarming;
    bool is_brief; /* A host that the first screen gives a heading and advice, but no rows. */

    uint64_t peak_bytes, peak_error_bytes;
    uint32_t peak_event;    /* PL_NONE if it stayed empty. */
    uint64_t peak_ns;       /* PL_UNREAD then, and in a snapshot of one moment. */
    const char *peak_aside; /* `, estimated (RSS 1.2 GiB)`, or whichever part of that holds. */
    const char *peak_when;  /* `at 1.2 s, in main solver.c:19` */
    uint64_t outline[PL_OUTLINE_STEPS]; /* The most that was alive in each share of the run. */
    uint64_t floor_bytes;               /* PL_UNREAD if unknown. */
    uint64_t last_bytes;                /* Alive at the end. */
    uint64_t planned_peak_bytes;
    uint64_t offloaded_peak_bytes; /* With the plan and what is beside it. */
    uint64_t checked_peak_bytes;   /* With the plan and the steps to check. */

    pl_alive at_peak;
    pl_alive at_moment; /* At the question's moment, of the objects of at least its size. */
    bool has_tensors;   /* Its rows have a holder and a shape, rather than a name and a last use. */
    bool has_roles;     /* They are known to be parameters, gradients and so on. */
    bool has_activations; /* Among those roles. That takes a framework that tells of its graphs. */
    bool has_parts;       /* Its heap has tensors or arrays. */
    /* The rows at the peak would repeat those of a failure, or of the arrays in its pools. */
    bool failure_has_rows, arrays_have_rows;
    /* The most objects of at least `large_bytes` that were alive at once, and when that first was.
     * The time is PL_UNREAD if there never was one. */
    uint64_t large_bytes, most_large_count, most_large_ns;

    const pl_pool *pool, *largest_pool, *pool_at_moment; /* Any may be NULL. */
    pl_footprint footprint;
    PL_ARRAY(const char *) pool_words; /* How the pool and the device's total divide up. */
    const char *arrays_aside; /* The peak of the arrays on this device, if they have no pool. */
    pl_remark rss;            /* Why a host's peak and its RSS differ. */
    const pl_residence *residence;       /* A host's highest reading, or NULL. */
    const pl_failed_allocation *failure; /* NULL if it had none. */

    PL_ARRAY(const pl_advice *) findings;
    pl_advice_section sections[PL_ADVICE_KINDS]; /* The findings and more, in reading order. */
    PL_ARRAY(pl_suggestion) suggestions;
    const char *leaks;        /* A sentence on what is never released, if that matters, or NULL. */
    const char *release_hint; /* How to release and wait in the vendor's words, or NULL. */
    pl_verdict verdict;
} pl_space_answer;

#endif
