/* On the CPU, XLA allocates a call's outputs only after the call has returned. If that fails, the
 * program holds arrays without memory ("void" ones), and gets the error at whichever line next
 * waits for them. Such arrays must not count. So a call that might not fit is waited for before it
 * is recorded. */
#include "probes/jax/state.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    LEAST_WORTH_CHECKING = 1024 * 1024,
    /* With strict overcommit, all processes together get only half of the machine's memory. */
    SURE_SHARE = 4,
};

static uint64_t mapped_bytes(void) {
    char text[64] = "";
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, sizeof text - 1);
    if (file >= 0)
        close(file);
    return size > 0 ? strtoull(text, NULL, 10) * (uint64_t)getpagesize() : 0;
}

/* Earlier calls may not have allocated yet, so all that is alive is added to what is mapped. */
static bool may_exceed_limits(uint64_t total) {
    struct rlimit space, data;
    if (getrlimit(RLIMIT_AS, &space) != 0 || getrlimit(RLIMIT_DATA, &data) != 0)
        return false;
    rlim_t limit = PL_MIN(space.rlim_cur, data.rlim_cur);
    return limit != RLIM_INFINITY && mapped_bytes() + total > limit;
}

static bool may_exceed_machine(uint64_t total) {
    static uint64_t memory;
    struct sysinfo machine;
    if (!memory && sysinfo(&machine) == 0)
        memory = (uint64_t)machine.totalram * machine.mem_unit;
    return total > memory / SURE_SHARE;
}

bool pl_jax_may_not_fit(const pl_jax_state *state, uint64_t bytes) {
    uint64_t total = state->live_bytes + bytes;
    return bytes >= LEAST_WORTH_CHECKING &&
           ((total > state->fitted_bytes && may_exceed_machine(total)) || may_exceed_limits(total));
}

pl_py_error pl_jax_await_allocation(pl_jax_state *state, pl_py_object *output, uint64_t bytes) {
    pl_py_object *result =
        pl_py.PyObject_CallFunctionObjArgs(pl_jax.block_until_ready, output, NULL);
    if (result)
        state->fitted_bytes = PL_MAX(state->fitted_bytes, state->live_bytes + bytes);
    pl_py.Py_DecRef(result);
    pl_py_error error = pl_py_set_error_aside();
    if (!error.type || pl_jax_bytes_refused(&error) != PL_JAX_NOT_REFUSED)
        return error;
    /* The program will get any other error when it waits itself. */
    pl_py_restore_error(error);
    pl_py_dismiss_error();
    return (pl_py_error){0};
}
