"""Answers the JAX probe's questions about objects that it has not met before.

It runs inside the profiled program, imports nothing and keeps nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Space = tuple[str, bool]  # Its name, and whether it is the host's processor.


def space(device: "Any", kind: str | None = None) -> Space:
    platform = getattr(device.client, "_raw_platform", device.platform)
    number = device.id if device.local_hardware_id is None else device.local_hardware_id
    if platform == "cpu" or kind is None or kind == device.default_memory().kind:
        return f"jax:{platform}:{number}", platform == "cpu"
    return f"jax:{kind}:{number}", False


def layout(aval: "Any", sharding: "Any") -> tuple[tuple[Space, ...], int, str, "Any", str]:
    """Returns where the shards are, the bytes of each, the dtype, the shape and the sharding."""
    devices = tuple(sharding._internal_device_list)
    size = aval.dtype.itemsize
    for length in aval.shape if len(devices) == 1 else sharding.shard_shape(aval.shape):
        size *= length
    if len(devices) == 1:
        words = ""
    elif sharding.is_fully_replicated:
        words = f"replicated on {len(devices)} devices"
    else:
        spec = tuple(getattr(sharding, "spec", ()))
        parts = f"P({', '.join(map(repr, spec))})" if spec else "split"
        words = f"{parts} over {len(devices)} devices"
    own = (device for device in devices if device.process_index == device.client.process_index())
    spaces = tuple(space(device, sharding.memory_kind) for device in own)
    return spaces, size, aval.dtype.name, tuple(aval.shape), words


def program(executable: "Any") -> tuple[tuple[Space, ...], int, int, int, int, int]:
    """Returns its devices, XLA's figures for each of them, and an estimate of its work."""
    spaces = tuple(space(device) for device in executable.local_devices())
    stats = executable.get_compiled_memory_stats()
    try:
        costs = executable.cost_analysis() if spaces[0][1] else {}
    except RuntimeError:
        costs = {}
    # A processor does about four operations in the time that it takes to fetch a byte.
    work = max(costs.get("flops", 0) / 4 + costs.get("bytes accessed", 0), 1)
    return (
        spaces,
        stats.argument_size_in_bytes,
        stats.output_size_in_bytes,
        stats.alias_size_in_bytes,
        stats.temp_size_in_bytes,
        int(min(work, 1e15)),
    )


def reserved(sharding: "Any", name: str) -> int:
    """Returns what the pool of one of a sharding's devices has taken, or 0 if it has none."""
    for device in sharding._addressable_device_assignment:
        if space(device)[0] == name:
            return int((device.memory_stats() or {}).get("pool_bytes", 0))
    return 0
