/* One small program for each thing that NVIDIA's documents leave open. Its argument names one. */
#include "../../examples/cuda/common.cuh"

#include <cuda.h>

#include <chrono>
#include <cstring>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t MIB = 1 << 20;

struct view {
    int count;
    float *data;
};

__device__ float *symbol;

template <typename View> __global__ void by_value(char tag, View in) {
    in.data[threadIdx.x] = tag;
}

__global__ void by_table(float **table, float *out) {
    out[0] = table[0][0] + symbol[0];
}

__global__ void spin(float *out, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;)
        out[0] = 1;
}

__global__ void nothing(float *) {
}

__global__ void bulk(const float *from, float *to) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(16) float tile[1024];
    __shared__ alignas(8) unsigned long long barrier;
    auto into = static_cast<unsigned>(__cvta_generic_to_shared(tile));
    auto signal = static_cast<unsigned>(__cvta_generic_to_shared(&barrier));
    asm volatile("{ .reg .pred done;\n"
                 "mbarrier.init.shared::cta.b64 [%2], 1;\n"
                 "fence.proxy.async;\n"
                 "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], 4096;\n"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], 4096, [%2];\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%2], 0;\n"
                 "@!done bra again; }" ::"r"(into),
                 "l"(from), "r"(signal)
                 : "memory");
    *to = tile[1];
#else
    for (int i = 0; i < 1024; i++)
        *to += from[i];
#endif
}

static double seconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/* Calls a function of the library that QUESTION_LIBRARY names, whose header may be missing. */
template <typename... Arguments> static void call(const char *name, Arguments... arguments) {
    static void *library = dlopen(getenv("QUESTION_LIBRARY"), RTLD_NOW);
    auto function =
        reinterpret_cast<int (*)(Arguments...)>(library ? dlsym(library, name) : library);
    check(function ? static_cast<cudaError_t>(function(arguments...)) : cudaErrorUnknown, name);
}

static float *make(size_t bytes) {
    float *data;
    check(cudaMalloc(&data, bytes), "allocating");
    return data;
}

static void arguments() {
    float *used = make(MIB);
    float *spare = make(2 * MIB);
    by_value<<<1, 32>>>('a', view{32, used + 8});
    check(cudaDeviceSynchronize(), "running");
    cudaFree(used);
    cudaFree(spare);
}

static void pointers() {
    float *in_table = make(MIB);
    float *in_symbol = make(MIB);
    float *table = make(sizeof(float *));
    float *out = make(MIB);
    check(cudaMemcpy(table, &in_table, sizeof in_table, cudaMemcpyHostToDevice), "uploading");
    check(cudaMemcpyToSymbol(symbol, &in_symbol, sizeof in_symbol), "setting a symbol");
    by_table<<<1, 1>>>(reinterpret_cast<float **>(table), out);
    check(cudaDeviceSynchronize(), "running");
    cudaFree(in_table);
    cudaFree(in_symbol);
    cudaFree(table);
    cudaFree(out);
}

/* It holds 1 + 2 + 4 + 8 MiB on the device, and 16 MiB pinned. */
static void kinds() {
    void *pitched, *managed, *ordered, *pinned;
    size_t pitch;
    cudaArray_t array;
    cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    check(cudaMallocPitch(&pitched, &pitch, 1024, 1024), "allocating rows");
    check(cudaMallocManaged(&managed, 2 * MIB), "allocating managed memory");
    check(cudaMallocAsync(&ordered, 4 * MIB, nullptr), "allocating in a stream");
    check(cudaMallocArray(&array, &floats, 2048, 1024), "allocating an array");
    check(cudaMallocHost(&pinned, 16 * MIB), "pinning");
    check(cudaMemsetAsync(ordered, 0, 4 * MIB, nullptr), "filling");
    check(cudaFreeAsync(ordered, nullptr), "freeing");
    check(cudaDeviceSynchronize(), "running");
    cudaFreeHost(pinned);
    cudaFreeArray(array);
    cudaFree(managed);
    cudaFree(pitched);
}

static void graph_memory() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    float *scratch;
    check(cudaStreamCreate(&stream), "making a stream");
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "capturing");
    check(cudaMallocAsync(&scratch, 4 * MIB, stream), "allocating in a graph");
    by_value<<<1, 32, 0, stream>>>('b', view{32, scratch});
    check(cudaFreeAsync(scratch, stream), "freeing in a graph");
    check(cudaStreamEndCapture(stream, &graph), "capturing");
    check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiating");
    for (int i = 0; i < 3; i++)
        check(cudaGraphLaunch(executable, stream), "replaying");
    check(cudaStreamSynchronize(stream), "running");
}

static void tensor_map() {
    float *mapped = make(MIB);
    auto encode = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
        dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuTensorMapEncodeTiled"));
    CUtensorMap map;
    const cuuint64_t size[] = {1024, 256}, strides[] = {4096};
    const cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
    printf("%d\n", encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, mapped, size, strides, box,
                          steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                          CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    cudaFree(mapped);
}

/* Prints for how many seconds the host was held up. */
static void free_waits() {
    float *used = make(MIB), *other = make(MIB);
    spin<<<1, 1>>>(used, 1);
    check(cudaDeviceSynchronize(), "warming up");
    spin<<<1, 1>>>(used, 400000000);
    auto start = std::chrono::steady_clock::now();
    cudaFree(other);
    printf("%f\n", seconds_since(start));
    check(cudaDeviceSynchronize(), "running");
    cudaFree(used);
}

/* Prints for how many seconds the loop ran, which is far more than its launches need. */
static void full_queue() {
    float *used = make(MIB);
    spin<<<1, 1>>>(used, 1);
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 10000; i++)
        spin<<<200, 1>>>(used, 400000);
    printf("%f\n", seconds_since(start));
    check(cudaDeviceSynchronize(), "running");
    cudaFree(used);
}

/* Prints the seconds that one launch takes. */
static void launches() {
    const int count = 50000;
    float *used = make(MIB);
    nothing<<<1, 1>>>(used);
    check(cudaDeviceSynchronize(), "warming up");
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++)
        nothing<<<1, 1>>>(used);
    check(cudaDeviceSynchronize(), "running");
    printf("%.9f\n", seconds_since(start) / count);
    cudaFree(used);
}

/* A product of bfloat16 matrices, for which Hopper's kernels use tensor maps. */
static void cublas() {
    const int n = 4096, bfloat16 = 14, in_float32 = 68, any_algorithm = -1;
    const float one = 1, zero = 0;
    void *handle;
    call("cublasCreate_v2", &handle);
    float *left = make(32 * MIB);
    float *right = make(32 * MIB);
    float *product = make(32 * MIB);
    float *spare = make(MIB);
    call("cublasGemmEx", handle, 0, 0, n, n, n, &one, left, bfloat16, n, right, bfloat16, n, &zero,
         product, bfloat16, n, in_float32, any_algorithm);
    check(cudaDeviceSynchronize(), "multiplying");
    float *later = make(128 * MIB);
    for (int i = 0; i < 4; i++)
        by_value<<<1, 32>>>('c', view{32, i ? later : product});
    check(cudaDeviceSynchronize(), "running");
    cudaFree(left);
    cudaFree(right);
    cudaFree(product);
    cudaFree(spare);
    cudaFree(later);
    call("cublasDestroy_v2", handle);
}

static void nccl() {
    const int float32 = 7, sum = 0, device = 0;
    void *communicator;
    float *sent = make(MIB);
    float *received = make(MIB);
    call("ncclCommInitAll", &communicator, 1, &device);
    call("ncclAllReduce", sent, received, MIB / 4, float32, sum, communicator, nullptr);
    check(cudaDeviceSynchronize(), "reducing");
    arguments();
    cudaFree(sent);
    cudaFree(received);
    call("ncclCommDestroy", communicator);
}

static void bulk_copy() {
    float *source = make(4096);
    float *target = make(sizeof(float));
    bulk<<<1, 1>>>(source, target);
    check(cudaDeviceSynchronize(), "copying in bulk");
    cudaFree(source);
    cudaFree(target);
}

static void forks() {
    arguments();
    int status = -1;
    if (fork() == 0)
        exit(7);
    wait(&status);
    printf("%d\n", status);
    arguments();
}

/* Holds 1 GiB between two quiet spells, for a monitor to see. */
static void holds() {
    cudaFree(make(MIB));
    usleep(1000000);
    float *large = make(1024 * MIB);
    usleep(1500000);
    cudaFree(large);
}

int main(int count, char **words) {
    const struct {
        const char *name;
        void (*run)();
    } questions[] = {{"arguments", arguments},   {"pointers", pointers},
                     {"kinds", kinds},           {"graph_memory", graph_memory},
                     {"tensor_map", tensor_map}, {"free_waits", free_waits},
                     {"forks", forks},           {"holds", holds},
                     {"full_queue", full_queue}, {"launches", launches},
                     {"cublas", cublas},         {"nccl", nccl},
                     {"bulk_copy", bulk_copy}};
    for (const auto &question : questions) {
        if (count == 2 && strcmp(words[1], question.name) == 0) {
            question.run();
            return 0;
        }
    }
    return 2;
}
