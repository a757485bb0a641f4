/* The calls of generated programs. They keep their own account of the peak, by the rule that a
 * released buffer counts until a wait covers its commands, and they abort on any misuse: a buffer
 * that does not exist, or two queues that touch one without being ordered. */
#ifndef LEDGER_H
#define LEDGER_H

#include "device.h"

typedef struct {
    cl_mem handle;
    size_t size;
    unsigned last[2]; /* The number of its latest command on each queue. */
    int released, gone;
} account;

static cl_command_queue queues[2];
static account accounts[100000];
static size_t account_count, alive, peak;
static unsigned issued[2], done[2];
static unsigned
    follows[2]; /* How many of the other queue's commands come before this one's next. */
static unsigned patterns[64][16];
static unsigned long checksum;
static volatile int yes = 1, no = 0;

static inline void settle(void) {
    for (account *one = accounts; one < accounts + account_count; one++) {
        if (one->released && !one->gone && one->last[0] <= done[0] && one->last[1] <= done[1]) {
            one->gone = 1;
            alive -= one->size;
        }
    }
}

static inline void note_wait(int q) {
    done[q] = issued[q];
    done[!q] = follows[q] > done[!q] ? follows[q] : done[!q];
    settle();
}

static inline cl_mem note_use(int q, account *one) {
    EXPECT(one && !one->released);
    EXPECT(one->last[!q] <= done[!q] || one->last[!q] <= follows[q]);
    one->last[q] = ++issued[q];
    return one->handle;
}

static inline account *open_account(cl_mem handle, size_t size) {
    account *one = &accounts[account_count++];
    one->handle = handle;
    one->size = size;
    alive += size;
    peak = alive > peak ? alive : peak;
    return one;
}

static inline const unsigned *pattern(unsigned seed) {
    unsigned *words = patterns[seed % 64];
    for (unsigned i = 0; i < 16 && !words[15]; i++)
        words[i] = seed % 64 * 31 + i + 1;
    return words;
}

static inline account *empty(size_t size) {
    return open_account(make(size), size);
}

static inline account *copied(size_t size, unsigned seed) {
    memcpy(host, pattern(seed), 64);
    return open_account(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, host, NULL), size);
}

static inline void send(int q, account *to, unsigned seed) {
    OK(clEnqueueWriteBuffer(queues[q], note_use(q, to), CL_TRUE, 0, 64, pattern(seed), 0, 0, 0));
    note_wait(q);
}

static inline void post(int q, account *to, unsigned seed) {
    OK(clEnqueueFillBuffer(queues[q], note_use(q, to), &seed, 4, 0, 64, 0, NULL, NULL));
}

static inline account *sent(int q, size_t size, unsigned seed) {
    account *one = empty(size);
    send(q, one, seed);
    return one;
}

static inline void mix(int q, account *a, account *b, account *c) {
    add_on(queues[q], note_use(q, a), note_use(q, b), note_use(q, c));
}

static inline void fetch(int q, account *from) {
    unsigned words[16];
    OK(clEnqueueReadBuffer(queues[q], note_use(q, from), CL_TRUE, 0, 64, words, 0, NULL, NULL));
    note_wait(q);
    for (size_t i = 0; i < 16; i++)
        checksum = checksum * 1000003 + words[i];
}

static inline void await(int q) {
    OK(clFinish(queues[q]));
    note_wait(q);
}

/* A patch waits with OpenCL's own call, which must be in the account too. */
#define clFinish(q) await((q) == queues[1])

/* Makes one queue's later commands follow the other's earlier ones. */
static inline void follow(int q) {
    cl_event event;
    OK(clEnqueueMarkerWithWaitList(queues[!q], 0, NULL, &event));
    OK(clEnqueueBarrierWithWaitList(queues[q], 1, &event, NULL));
    OK(clReleaseEvent(event));
    follows[q] = issued[!q];
}

static inline void drop(account **one) {
    EXPECT(*one && !(*one)->released);
    (*one)->released = 1;
    release((*one)->handle);
    *one = NULL;
    settle();
}

static inline void print_ledger(void) {
    size_t leaked = 0;
    for (account *one = accounts; one < accounts + account_count; one++)
        leaked += !one->released;
    printf("%lu %zu %zu\n", checksum, peak, leaked);
}

#endif
