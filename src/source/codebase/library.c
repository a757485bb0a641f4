#include "source/codebase/library.h"

#include "base/text.h"

#include <ctype.h>

static const char c_pure[] =
    "abs alignof c_str calloc ceil ceilf cos cosf dim3 exp expf fabs fabsf floor floorf fmax fmin "
    "length log log2 logf malloc max memcpy memmove memset min pow powf round sin sinf size size_t "
    "sizeof sqrt sqrtf strlen";
static const char c_borrowing[] =
    "abort assert atof atoi clock clock_gettime exit fclose fflush fgets fopen fprintf fputc fputs "
    "fread free fscanf fseek fwrite gettimeofday memcmp perror printf putchar puts rand rewind scanf "
    "sleep snprintf sprintf srand sscanf strcat strcmp strcpy strncpy time usleep";
static const char c_viewing[] =
    "begin clCreateSubBuffer const_cast cref data device_pointer_cast end forward get move "
    "raw_pointer_cast ref reinterpret_cast static_cast";
static const char python_pure[] =
    "abs bool bytes divmod float int isinstance len max min pow range round";
static const char python_borrowing[] = "all any format id print repr str sum type";
static const char python_packing[] =
    "deque dict enumerate filter iter list map next partial reversed set sorted tuple zip";
static const char viewing[] =
    "Array array_split as_strided asanyarray asarray ascontiguousarray asfortranarray atleast_1d "
    "atleast_2d atleast_3d broadcast_to conj diagonal dsplit expand_dims flip fliplr flipud "
    "frombuffer get_sub_region hsplit imag moveaxis nditer ravel real require reshape rollaxis rot90 "
    "sliding_window_view split squeeze swapaxes transpose view vsplit with_queue";
/* NumPy's functions that deal with files or iterators. */
static const char numpy_borrowing[] =
    "fromfile fromiter genfromtxt load loadtxt memmap save savetxt "
    "savez seterr set_printoptions";
static const char storing[] =
    "add append appendleft assign emplace emplace_back extend insert push "
    "push_back push_front put reset setdefault update";

/* OpenCL's, CUDA's and their libraries' names: clFinish, cuInit, cudaFree, cublasSgemm. */
static bool is_vendors(const pl_token *name) {
    static const char *const prefixes[] = {"cl",     "cu",    "cuda",   "CLBlast",  "clblas",
                                           "clfft",  "cufft", "cublas", "cusparse", "cusolver",
                                           "curand", "cudnn", "nccl",   "nvtx"};
    for (size_t i = 0; i < PL_COUNT(prefixes); i++)
        if (pl_starts_with(name->text, prefixes[i]) &&
            isupper((unsigned char)name->text[strlen(prefixes[i])]))
            return true;
    return pl_starts_with(name->text, "peakline_");
}

/* The parts of `ciErrNum` are ci, Err and Num, so `terrain` is no error. */
bool pl_is_error_handling(const pl_token *token) {
    static const char *const parts[] = {"assert",  "check", "err",  "errchk",
                                        "errcode", "error", "safe", "status"};
    for (uint32_t start = 0, end = 1; end <= token->size; end++) {
        const char *at = token->text + end;
        if (end < token->size && isalpha((unsigned char)*at) &&
            !(isupper((unsigned char)*at) && islower((unsigned char)at[-1])))
            continue;
        for (size_t i = 0; i < PL_COUNT(parts); i++)
            if (strlen(parts[i]) == end - start &&
                strncasecmp(token->text + start, parts[i], end - start) == 0)
                return true;
        start = end + (*at == '_');
    }
    return pl_is_status(token) || pl_token_is(token, "CUDA_CALL CL_CALL res rv stat");
}

static pl_call_kind kind_in_c(pl_identifier callee) {
    const pl_token *name = callee.token;
    if (pl_token_is(name, "clSetKernelArg clSetKernelArgSVMPointer setArg"))
        return PL_CALL_BINDS;
    if (pl_token_is(name, c_viewing))
        return PL_CALL_VIEWS;
    /* A query needs its object, which another edit may have released by then. */
    if (is_vendors(name))
        return pl_token_has(name, "callback hostfunc") ? PL_CALL_UNKNOWN
               : pl_token_has(name, "memobjectinfo")   ? PL_CALL_BORROWS
                                                       : PL_CALL_PURE;
    if (pl_token_is(name, c_pure))
        return PL_CALL_PURE;
    return pl_token_is(name, c_borrowing) ? PL_CALL_BORROWS : PL_CALL_UNKNOWN;
}

/* As in `astype(kind, copy=False)` and `max(a, b, key=len)`. */
static bool may_give_argument_back(pl_identifier callee) {
    const pl_token *arguments = pl_arguments_of(callee);
    for (const pl_token *at = arguments ? arguments + 1 : NULL;
         at && at->size && at < callee.unit->tokens + arguments->partner;
         at = pl_skip(callee.unit, at))
        if (pl_token_is(at + 1, "=") &&
            (pl_token_is(callee.token, "max min")
                 ? pl_token_is(at, "key")
                 : pl_token_is(at, "copy") && !pl_token_is(at + 2, "True")))
            return true;
    return false;
}

static pl_call_kind kind_in_python(const pl_codebase *code, pl_identifier callee,
                                   bool is_librarys) {
    const pl_token *name = callee.token;
    for (const pl_token *at = pl_path_start(callee); at <= name; at = pl_skip(callee.unit, at))
        if (!at->size || pl_token_has(at, "random"))
            return PL_CALL_UNKNOWN;
    if ((is_librarys || pl_is_member(callee)) && pl_token_is(name, viewing))
        return PL_CALL_VIEWS;
    if (may_give_argument_back(callee))
        return pl_token_is(name, "array astype max min reshape") ? PL_CALL_VIEWS : PL_CALL_UNKNOWN;
    if (is_librarys)
        return pl_token_is(name, numpy_borrowing) ? PL_CALL_BORROWS : PL_CALL_PURE;
    if (pl_is_member(callee))
        return pl_token_is(name, "set_arg set_args")                       ? PL_CALL_BINDS
               : pl_token_is(name, "astype copy fill flatten set tobytes") ? PL_CALL_PURE
                                                                           : PL_CALL_UNKNOWN;
    return pl_token_is(name, python_pure)        ? PL_CALL_PURE
           : pl_token_is(name, python_borrowing) ? PL_CALL_BORROWS
           : pl_token_is(name, python_packing) || pl_meaning_of(code, callee).flags & PL_AS_CLASS
               ? PL_CALL_PACKS
               : PL_CALL_UNKNOWN;
}

pl_call_kind pl_kind_of_call(const pl_codebase *code, pl_identifier callee) {
    if (!callee.token)
        return PL_CALL_UNKNOWN;
    const pl_token *root = pl_path_start(callee);
    bool is_librarys =
        callee.unit->python && root->is_word &&
        pl_meaning_of(code, pl_identifier_at(callee.unit, root)).flags & PL_AS_LIBRARY;
    if (!is_librarys && pl_token_has(callee.token, "swap"))
        return PL_CALL_SWAPS;
    if (!is_librarys && pl_is_member(callee) && pl_token_is(callee.token, storing))
        return PL_CALL_STORES;
    if (!is_librarys && pl_routines_named(code, callee.key) && !pl_meaning_of(code, callee).scope)
        return PL_CALL_USERS;
    return callee.unit->python ? kind_in_python(code, callee, is_librarys) : kind_in_c(callee);
}

bool pl_writes_argument(pl_identifier callee, unsigned number) {
    static const struct {
        const char *names;
        unsigned number;
    } outputs[] =
        {{"clEnqueueReadBuffer", 5},
         {"clEnqueueReadBufferRect", 10},
         {"clEnqueueReadImage", 7},
         {"clEnqueueSVMMemcpy", 2},
         {"cublasGetVector cublasGetVectorAsync enqueueReadBuffer", 4},
         {"cublasGetMatrix cublasGetMatrixAsync", 5},
         {"enqueue_copy gettimeofday clock_gettime clSVMFree", 1},
         {"copyto cudaFreeHost cuMemFreeHost fgets fill_diagonal fread free memmove memset "
          "place put put_along_axis putmask snprintf sprintf strcat strcpy strncpy",
          0}},
      /* NumPy's and PyOpenCL's `out` may be given by its position. */
        in_python[] = {
            {"at", 0},
            {"abs absolute ceil cos exp floor get log negative rint sin sqrt square tanh", 1},
            {"add divide dot matmul maximum minimum mod multiply power subtract", 2},
            {"clip", 3}};
    for (size_t i = 0; callee.unit->python && i < PL_COUNT(in_python); i++)
        if (pl_token_is(callee.token, in_python[i].names))
            return number == in_python[i].number;
    /* That of Thrust, and of OpenCL's C++ bindings. */
    if (!callee.unit->python && pl_token_is(callee.token, "copy"))
        return number == 2;
    for (size_t i = 0; i < PL_COUNT(outputs); i++)
        if (pl_token_is(callee.token, outputs[i].names))
            return number == outputs[i].number;
    return pl_token_has(callee.token, "scanf") || (pl_token_has(callee.token, "memcpy") && !number);
}

bool pl_keeps_in_first_argument(pl_identifier callee) {
    const pl_token *name = callee.token;
    return is_vendors(name) &&
           (pl_token_has(name, "setworkspace setworkarea") ||
            (pl_starts_with(name->text, "cusparse") && pl_token_has(name, "create set")));
}

bool pl_is_plain_member(pl_identifier member) {
    if (!member.unit->python)
        return pl_token_is(member.token, "c_str empty getInfo length size");
    if (may_give_argument_back(member))
        return false;
    /* A method that is not called holds its object. */
    return pl_token_is(
        member.token,
        pl_arguments_of(member)
            ? "all any astype copy finish flatten flush get max mean min release std sum tobytes tolist"
            : "allocator context device dtype flags itemsize nbytes ndim offset queue shape size strides");
}

/* Most libraries' functions are called for their results, so only a call whose result is dropped
 * counts, or one that the user has declared. */
bool pl_may_be_users(const pl_codebase *code, pl_identifier word) {
    const pl_token *arguments = pl_arguments_of(word);
    if (!arguments || pl_is_keyword(word) || pl_syntax_of(word)->defines || pl_is_member(word) ||
        pl_is_upper_case(word.token) || pl_kind_of_call(code, word) != PL_CALL_UNKNOWN ||
        (pl_token_is(word.token + 1, "<") && !pl_token_is(word.token + 2, "<")))
        return false;
    static const char *const libraries[] = {"MPI_", "glut", "glfw", "omp_", "pthread_"};
    for (size_t i = 0; i < PL_COUNT(libraries); i++)
        if (pl_starts_with(word.token->text, libraries[i]))
            return false;
    bool is_dropped = pl_level_start(word.unit, word.token) == word.token &&
                      !pl_opener_of(word.unit, word.token) && !pl_is_error_handling(word.token) &&
                      pl_token_is(pl_skip(word.unit, arguments), ";");
    pl_meaning meaning = pl_meaning_of(code, word);
    return meaning.flags & PL_AS_FUNCTION || (is_dropped && !meaning.flags);
}
