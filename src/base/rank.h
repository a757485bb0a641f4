/* Which rank of a job this process is, by what its launcher put in the environment. It allocates
 * nothing. */
#ifndef PL_BASE_RANK_H
#define PL_BASE_RANK_H

#include <stdint.h>
#include <stdlib.h>

enum {
    PL_MOST_RANKS = 1 << 20
};

/* The innermost launcher comes first, since it passes on the variables of those that started it. */
typedef enum {
    PL_BY_TORCHRUN,
    PL_BY_OPEN_MPI,
    PL_BY_PMI,
    PL_BY_SLURM,
} pl_rank_source;

typedef struct {
    uint32_t rank, ranks; /* The second is 0 outside a job of several. */
    pl_rank_source source;
} pl_membership;

/* PL_MOST_RANKS unless the variable holds a smaller number. */
static inline uint32_t pl_rank_variable(const char *name) {
    const char *digits = getenv(name), *at = digits;
    uint32_t number = 0;
    for (; at && *at >= '0' && *at <= '9' && number < PL_MOST_RANKS; at++)
        number = number * 10 + (uint32_t)(*at - '0');
    return at == digits || *at || number > PL_MOST_RANKS ? PL_MOST_RANKS : number;
}

/* Slurm also sets SLURM_PROCID in a batch script, which is no rank. So the size is read from
 * SLURM_STEP_NUM_TASKS, which only the tasks that srun starts have. */
static inline pl_membership pl_own_membership(void) {
    static const char *const names[][2] = {{"RANK", "WORLD_SIZE"},
                                           {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (pl_rank_source source = PL_BY_TORCHRUN; source <= PL_BY_SLURM; source++) {
        pl_membership own = {pl_rank_variable(names[source][0]), pl_rank_variable(names[source][1]),
                             source};
        if (own.rank < own.ranks && own.ranks > 1 && own.ranks < PL_MOST_RANKS)
            return own;
    }
    return (pl_membership){0};
}

#endif
