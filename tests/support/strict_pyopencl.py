"""Runs PyOpenCL programs on a model of its arrays that raises at any use of a released one.

The real one may crash there, or pass by luck. It starts no process, so thousands of runs are cheap.
"""

import builtins
import types

import numpy as np


class Buffer:
    def __init__(self, values):
        self.values = values

    def alive(self):
        if self.values is None:
            raise RuntimeError("a released buffer")
        return self.values

    def release(self):
        self.alive()
        self.values = None


class Array:
    def __init__(self, buffer, size):
        self.data = self.base_data = buffer
        self.size = size

    def get(self):
        return self.data.alive()[: self.size].copy()

    def set(self, values):
        self.data.alive()[: self.size] = values

    def __getitem__(self, head):
        return Array(self.data, head.stop)


def to_device(_queue, values):
    return Array(Buffer(values.copy()), values.size)


def empty(queue, size, dtype, data=None):
    return Array(data, size) if data else to_device(queue, np.zeros(size, dtype))


def enqueue_copy(_queue, to, source, byte_count):
    to.alive()[: byte_count // 4] = source.alive()[: byte_count // 4]


PYOPENCL = types.SimpleNamespace(
    array=types.SimpleNamespace(to_device=to_device, empty=empty),
    create_some_context=lambda **_: None,
    CommandQueue=lambda _: types.SimpleNamespace(finish=lambda: None),
    enqueue_copy=enqueue_copy,
)


def output_of(source, argument):
    """What a program prints, and the exception that ends it, if any."""
    printed = []
    modules = {"pyopencl": PYOPENCL, "sys": types.SimpleNamespace(argv=["program", str(argument)])}

    def find(name, *rest):
        return modules.get(name.partition(".")[0]) or builtins.__import__(name, *rest)

    own = {"__import__": find, "print": lambda *values: printed.append(" ".join(map(str, values)))}
    try:
        exec(source, {"__builtins__": vars(builtins) | own, "__name__": "__main__"})
    except Exception as error:
        printed.append(f"failed: {error!r}")
    return printed
