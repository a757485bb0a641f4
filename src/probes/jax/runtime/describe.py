"""Answers the JAX probe's questions about objects that it has not met before.

It runs inside the profiled program, imports nothing and keeps nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    Value: TypeAlias = "Buffer | list[Value]"  # A list is a tuple. An input is an empty one.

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


class Buffer:
    """The memory of one value of a computation, and the instructions between which it lives."""

    def __init__(self, shape: str, first: int) -> None:
        """`shape` is as XLA writes it: `bf16[64,1024]{1,0}`."""
        dtype, _, lengths = shape.partition("]")[0].partition("[")
        width = dtype.lstrip("bfsuc").partition("e")[0]
        bits = int(width) if width.isdigit() else 8
        for length in lengths.split(",") if lengths else ():
            bits *= int(length.lstrip("<="))
        self.size, self.first, self.last = bits // 8, first, first


def leaves(value: "Value") -> list[Buffer]:
    return [value] if isinstance(value, Buffer) else [b for item in value for b in leaves(item)]


def scratch_of(computations: dict[str, str], name: str) -> int:
    """Returns the most that a computation's values take at once, but for its inputs and results.

    Its text has one instruction a line, in the order in which they run:

        %sum = f32[8,8]{1,0} fusion(%a, %b), kind=kLoop, calls=%add
    """
    lines = computations[name].splitlines()
    values: dict[str, Value] = {}
    made: list[Buffer] = []
    changes = [0] * (len(lines) + 1)
    results: list[Buffer] = []
    in_place: list[tuple[Buffer, list[Buffer]]] = []
    for at, line in enumerate(lines):
        target, _, rest = line.partition(" = ")
        shapes, _, rest = rest.partition(") " if rest.startswith("(") else " ")
        operation, _, rest = rest.partition("(")
        names, _, options = ("", "", "") if operation == "constant" else rest.partition(")")
        operands = [values[word.split(",")[0]] for word in names.split("%")[1:]]
        for buffer in leaves(operands):
            buffer.last = at
        value: Value
        if operation in ("parameter", "constant"):
            value = []
        elif operation == "tuple":
            value = operands
        elif operation == "get-tuple-element":
            index = int(options.partition("index=")[2].partition(",")[0])
            value = operands[0][index] if isinstance(operands[0], list) and operands[0] else []
        elif operation in ("bitcast", "while", "opt-barrier"):
            value = operands[0]
        else:
            new = [
                Buffer(shape.rpartition("*/")[2], at) for shape in shapes.lstrip("(").split(", ")
            ]
            made += new
            value = list(new) if shapes.startswith("(") else new[0]
            if "kind=kLoop" in options:
                in_place += [(buffer, leaves(operands)) for buffer in new]
        if operation in ("while", "call", "conditional"):
            called = [word.split(",")[0].rstrip("}") for word in options.split("%")[1:]]
            inner = max(scratch_of(computations, one) for one in called if one in computations)
            changes[at] += inner
            changes[at + 1] -= inner
        values[target.rpartition("%")[2]] = value
        results = leaves(value) if "ROOT " in target else results
    kept = set(results)
    # An operation on elements writes over an operand of its size that nothing needs afterwards.
    for buffer, sources in in_place:
        for source in () if buffer in kept else sources:
            if (source.last, source.size) == (buffer.first, buffer.size) and source not in kept:
                source.last -= 1
                break
    for buffer in made:
        if buffer not in kept:
            changes[buffer.first] += buffer.size
            changes[buffer.last + 1] -= buffer.size
    level = most = 0
    for change in changes:
        level += change
        most = max(most, level)
    return most


def donated_scratch(executable: "Any") -> int:
    """Returns 1 more than the scratch memory that it would need with donation, or 0 if unknown.

    XLA keeps temporary values in the outputs' memory until it writes those. A donated argument
    occupies that memory from the start, so then all such values need room of their own.
    """
    try:
        text = executable.hlo_modules()[0].to_string()
        if "is_scheduled=true" not in text.partition("\n")[0]:
            return 0
        computations = {}
        for part in text.split("\n}")[:-1]:
            header, _, body = part.partition(" {\n")
            header = header.rpartition("\n")[2]
            name = header.partition("%")[2].partition(" ")[0]
            computations["" if header.startswith("ENTRY") else name] = body
        return 1 + scratch_of(computations, "")
    except (RuntimeError, LookupError, ValueError, AttributeError):
        return 0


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
