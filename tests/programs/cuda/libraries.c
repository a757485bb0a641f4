/* Stands in for as much of cuBLAS and NCCL as `make gpu-check` calls. They compute nothing. */
#include "device.h"

#define SUCCEEDS(name)                                                                             \
    int name(void);                                                                                \
    int name(void) {                                                                               \
        return 0;                                                                                  \
    }

SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasGemmStridedBatchedEx)
SUCCEEDS(cublasGetMathMode)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2)
SUCCEEDS(cublasSgemm_v2)
SUCCEEDS(cublasSgemmStridedBatched)
SUCCEEDS(ncclCommDestroy)

int cublasCreate_v2(void **handle);
int cublasGemmEx(void *, int, int, int, int, int, void *, cl_mem a, int, int, cl_mem b, int, int,
                 void *, cl_mem c);
int ncclCommInitAll(void);
int ncclAllReduce(cl_mem sent, cl_mem received, size_t count);

int cublasCreate_v2(void **handle) {
    start();
    *handle = host;
    return 0;
}

#define UNUSED __attribute__((unused))

int cublasGemmEx(UNUSED void *handle, UNUSED int turns_a, UNUSED int turns_b, UNUSED int m,
                 UNUSED int n, UNUSED int k, UNUSED void *alpha, cl_mem a, UNUSED int type_a,
                 UNUSED int pitch_a, cl_mem b, UNUSED int type_b, UNUSED int pitch_b,
                 UNUSED void *beta, cl_mem c) {
    add(a, b, c);
    return 0;
}

/* Like the real one, it uploads the address of a pinned flag. */
int ncclCommInitAll(void) {
    void *flag;
    OK(cuMemAllocHost(&flag, sizeof flag));
    return (int)cuMemcpyHtoD(make(KIB), (const void *)&flag, sizeof flag);
}

int ncclAllReduce(cl_mem sent, cl_mem received, size_t count) {
    return (int)cuMemcpyDtoDAsync(received, sent, count * sizeof(float), NULL);
}
