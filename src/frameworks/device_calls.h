/* How a patch spells the calls of each device API. Lists are as in framework.h. In code, `@` stands
 * for the expression that names the object or the queue. */
#ifndef PL_FRAMEWORKS_DEVICE_CALLS_H
#define PL_FRAMEWORKS_DEVICE_CALLS_H

#include <stdbool.h>

/* One kind of buffer or queue. The source tells the kind by the call that makes it, or by the type
 * that its variable is declared with. */
typedef struct {
    const char *makers, *types;

    const char *wait;         /* For a queue's commands. */
    const char *wait_for_all; /* For every queue of a buffer's device, or NULL. */
    const char *release;
    const char *retain; /* NULL unless references are counted by hand. */
    /* Calls that release it and return a status, and what they return when they succeed. */
    const char *releasers, *success;
    /* To keep it on the host, and to make it again, where one of `offloads` made it. `$v` is a new
     * variable, `$q` the queue, `$n` the size and `$m` the library's function for uploads. */
    const char *leave, *come_back, *offloads;

    bool python, is_queue;
    bool is_handle;    /* Of a queue: the API's functions take it as it is. */
    bool ignores_null; /* To release NULL does nothing. */
    bool is_owner;     /* It releases its buffer when the last copy of it goes. */
} pl_device_calls;

/* Each returns NULL if no API has that name. */
const pl_device_calls *pl_device_calls_by_maker(bool python, bool is_queue, const char *called);
const pl_device_calls *pl_device_calls_by_type(bool is_queue, const char *type);
const pl_device_calls *pl_device_calls_by_releaser(const char *called);

/* The kind of object that a Python file of a library gives to its caller, or NULL. */
const pl_device_calls *pl_device_calls_by_file(const char *path);

#endif
