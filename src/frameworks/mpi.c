/* MPI, and the commands that start its jobs. */
#include "frameworks/framework.h"

const pl_framework pl_mpi = {
    .name = "MPI",
    .paths[PL_PATHS_COLLECTIVE] = "libmpi*",
    .names[PL_NAMES_LAUNCHER] = "mpirun mpiexec srun",
    .names[PL_NAMES_JOB_SETUP] = "*MPI_Init* *MPI_Finalize*",
    .names[PL_NAMES_C_OTHER_LIBRARY] = "MPI_*",
};
