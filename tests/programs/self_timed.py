"""Programs that measure their own lines. Each writes {line: figure} to the file that it is given.

Every phase is a function whose body is one line.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import sys
import threading
import time
from time import perf_counter as now

measured = {}
kept = []


# fmt: off
def interpreted(steps):
    while steps: steps -= 1  # noqa: E701

def native(rounds):
    hashlib.pbkdf2_hmac("sha256", b"word", b"salt", rounds)

def in_kernel(file, buffers):
    os.readv(file, buffers)

def sleeping(seconds):
    time.sleep(seconds)

def brief(until):
    while now() < until: pass  # noqa: E701

def long(until):
    while now() < until: pass  # noqa: E701

async def awaiting(seconds):
    await asyncio.sleep(seconds)

def large_blocks():
    kept.extend(bytearray(2 << 20) for _ in range(20))

def small_objects(rows):
    for i in range(len(rows)): rows[i] = f"{i:056}"  # noqa: E701
# fmt: on


def note(phase, figure):
    line = phase.__code__.co_firstlineno + 1
    measured[line] = measured.get(line, 0) + figure


def queued():
    with open("/proc/thread-self/schedstat") as figures:
        return int(figures.read().split()[1]) / 1e9


def run(phase, *arguments):
    start = time.thread_time()
    phase(*arguments)
    note(phase, time.thread_time() - start)


def wait(phase, call):
    """On a busy machine, a thread that has been woken must still queue for a processor."""
    start = now() - queued()
    call()
    note(phase, now() - queued() - start)


def mixed():
    # Its phases are brief, and ticks can miss a thread that has to share a processor.
    with contextlib.suppress(PermissionError):
        os.nice(-10)
    zeros, buffers = os.open("/dev/zero", os.O_RDONLY), [bytearray(4 << 20)] * 256
    for _ in range(3):
        run(interpreted, 10_000_000)
        run(native, 400_000)
        run(in_kernel, zeros, buffers)
        wait(sleeping, lambda: sleeping(0.2))


def threads():
    workers = [
        threading.Thread(target=run, args=(interpreted, 30_000_000)),
        threading.Thread(target=run, args=(native, 1_000_000)),
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def coroutines():
    async def main():
        for _ in range(5):
            run(interpreted, 5_000_000)
            start = now() - queued()
            await awaiting(0.2)
            note(awaiting, now() - queued() - start)

    asyncio.run(main())


def periodic(milliseconds):
    """Keeps step with the clock: a tenth of every period goes to one line."""
    period = float(milliseconds) / 1000
    start = time.thread_time()
    while time.thread_time() < start + 6:
        cycle = now() // period * period
        run(brief, cycle + period / 10)
        run(long, cycle + period)


def memory():
    large_blocks()
    note(large_blocks, sum(map(len, kept)))
    kept.append([None] * 500_000)
    small_objects(kept[-1])
    note(small_objects, sum(map(sys.getsizeof, kept[-1])))
    time.sleep(0.2)


globals()[sys.argv[2]](*sys.argv[3:])
with open(sys.argv[1], "w") as output:
    json.dump(measured, output)
