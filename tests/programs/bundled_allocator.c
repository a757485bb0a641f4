/* A library with an allocator and a pool of threads of its own, as Arrow and polars have. It makes
 * none of its memory with malloc. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum {
    WORKERS = 2
};

char *reserve(int protection, int flags, long mebibytes);
void fill(char *arena, long from, long mebibytes, int value);
void fill_in_pool(char *arena, long from, long mebibytes, int value);
void fill_in_background(char *arena, long from, long mebibytes, int value);
void open_up(char *arena, long from, long mebibytes);
void advise(char *arena, long from, long mebibytes, int advice);
void advise_unseen(char *arena, long from, long mebibytes, int advice);
void unmap(char *arena, long from, long mebibytes);
char *move(char *arena, long mebibytes, long new_mebibytes);
void compute_in_pool(long milliseconds);
void compute_in_background(long milliseconds);
void *allocate_in_pool(long mebibytes);
int is_idle(void);

static struct {
    char *start;
    size_t size, malloc_size;
    int value;
    long milliseconds;
    void *block;
} job;
static sem_t begin[WORKERS], done;
static _Atomic int busy;

char *reserve(int protection, int flags, long mebibytes) {
    return mmap(NULL, mebibytes * MIB, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

void fill(char *arena, long from, long mebibytes, int value) {
    memset(arena + from * MIB, value, mebibytes * MIB);
}

void open_up(char *arena, long from, long mebibytes) {
    mprotect(arena + from * MIB, mebibytes * MIB, PROT_READ | PROT_WRITE);
}

void advise(char *arena, long from, long mebibytes, int advice) {
    madvise(arena + from * MIB, mebibytes * MIB, advice);
}

void advise_unseen(char *arena, long from, long mebibytes, int advice) {
    syscall(SYS_madvise, arena + from * MIB, mebibytes * MIB, advice);
}

void unmap(char *arena, long from, long mebibytes) {
    munmap(arena + from * MIB, mebibytes * MIB);
}

char *move(char *arena, long mebibytes, long new_mebibytes) {
    return mremap(arena, mebibytes * MIB, new_mebibytes * MIB, MREMAP_MAYMOVE);
}

static long cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void compute(long milliseconds) {
    static _Thread_local char from[4096], to[4096];
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;) {
        memmove(to, from, sizeof to - (size_t)milliseconds % 2);
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

static void *work(void *argument) {
    for (size_t number = (size_t)argument;;) {
        sem_wait(&begin[number]);
        if (job.size)
            memset(job.start + number * (job.size / WORKERS), job.value, job.size / WORKERS);
        compute(job.milliseconds);
        if (job.malloc_size && number == 0)
            job.block = malloc(job.malloc_size);
        busy--;
        sem_post(&done);
    }
    return NULL;
}

static void submit(void) {
    static pthread_t workers[WORKERS];
    while (sem_trywait(&done) == 0)
        continue;
    busy = WORKERS;
    for (size_t i = 0; i < WORKERS; i++) {
        if (!workers[i])
            pthread_create(&workers[i], NULL, work, (void *)i);
        sem_post(&begin[i]);
    }
}

static void wait_for_pool(void) {
    while (busy)
        sem_wait(&done);
}

int is_idle(void) {
    return !busy;
}

void fill_in_background(char *arena, long from, long mebibytes, int value) {
    job = (__typeof__(job)){arena + from * MIB, mebibytes * MIB, .value = value};
    submit();
}

void fill_in_pool(char *arena, long from, long mebibytes, int value) {
    fill_in_background(arena, from, mebibytes, value);
    wait_for_pool();
}

void compute_in_background(long milliseconds) {
    job = (__typeof__(job)){.milliseconds = milliseconds / WORKERS};
    submit();
}

void compute_in_pool(long milliseconds) {
    compute_in_background(milliseconds);
    wait_for_pool();
}

void *allocate_in_pool(long mebibytes) {
    job = (__typeof__(job)){.malloc_size = mebibytes * MIB, .milliseconds = 50};
    submit();
    wait_for_pool();
    return job.block;
}
