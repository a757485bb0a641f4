/* The standard libraries of C and C++, and Boost. */
#include "frameworks/framework.h"

const pl_framework pl_c_library = {
    .name = "the C library",
    .paths[PL_PATHS_THREAD_STARTER] = "libc.* libc-* libpthread* libstdc++* libc++* ld-*",
    .paths[PL_PATHS_INSTALLED_HEADER] = "*/include/c++/* */boost/*",
    .names[PL_NAMES_EXIT] = "abort",
    .names[PL_NAMES_DEVICE_API] = "peakline_*",
    .names[PL_NAMES_ALLOCATES_BY_POINTER] = "*malloc*",
    .names[PL_NAMES_GIVES_BY_POINTER] = "*get* *scanf",
    .names[PL_NAMES_COPIES_BYTES] = "*memcpy* memmove",
    .names[PL_NAMES_NUMBER_TYPE] =
        "bool char double float int int32_t int64_t long short size_t uint32_t uint64_t unsigned",
    .names[PL_NAMES_C_PURE] =
        "abs alignof c_str calloc ceil ceilf cos cosf exp expf fabs fabsf floor floorf fmax fmin "
        "length log log2 logf malloc max memcpy memmove memset min pow powf round sin sinf size "
        "size_t sqrt sqrtf strlen",
    .names[PL_NAMES_C_BORROWING] =
        "abort assert atof atoi clock clock_gettime exit fclose fflush fgets fopen fprintf fputc "
        "fputs fread free fscanf fseek fwrite gettimeofday memcmp perror printf putchar puts rand "
        "rewind scanf sleep snprintf sprintf srand sscanf strcat strcmp strcpy strncpy time usleep",
    .names[PL_NAMES_C_VIEWING] =
        "begin const_cast cref data end forward get move ref reinterpret_cast static_cast",
    .names[PL_NAMES_C_STORING_METHOD] =
        "add append assign emplace emplace_back insert push push_back push_front put reset update",
    .names[PL_NAMES_C_PLAIN_METHOD] = "c_str empty length size",
    .names[PL_NAMES_C_WRITTEN_ARGUMENT] =
        "clock_gettime:1 copy:2 fgets:0 fread:0 free:0 gettimeofday:1 memset:0 snprintf:0 "
        "sprintf:0 strcat:0 strcpy:0 strncpy:0 *scanf:*",
    .names[PL_NAMES_C_OTHER_LIBRARY] = "pthread_* glut* glfw*",
};
