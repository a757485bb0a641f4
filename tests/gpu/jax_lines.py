"""An upload, a call and a wait, each on a line of its own. With an argument, JAX profiles them."""

import contextlib
import sys

import jax
import numpy as np

SIDE = 256 if jax.default_backend() == "cpu" else 4096
product = jax.jit(lambda a: a @ a / SIDE)
host = np.ones((SIDE, SIDE), np.float32)
product(jax.device_put(host)).block_until_ready()
with jax.profiler.trace("jax-trace") if sys.argv[1:] else contextlib.nullcontext():
    data = jax.device_put(host)  # upload
    for _ in range(20):
        data = product(data)  # call
    data.block_until_ready()  # wait
