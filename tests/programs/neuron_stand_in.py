"""Stands in for neuron-monitor. The file `neuron-state` holds a pid, a percentage and bytes."""

import json
import os
import sys
import time
from pathlib import Path

PERIOD = 0.1
fault = os.environ.get("NEURON_FAULT")
assert sys.argv[1] == "-c"
(runtime,) = json.loads(Path(sys.argv[2]).read_text())["neuron_runtimes"]
groups = {metric["type"] for metric in runtime["metrics"]}
Path("neuron-pid").write_text(str(os.getpid()))


def application(pid, percent, size):
    """It has two of the 32 cores, and one of those is idle. A report lists them all."""
    cores = {str(i): {"neuroncore_utilization": 2 * percent * (i == 5)} for i in range(32)}
    by_core = {str(i): {"constants": 0, "tensors": size // 2 * (i in (4, 5))} for i in range(32)}
    breakdown = {"neuron_device": {}, "neuroncore_memory_usage": by_core}
    used = {"host": 1, "usage_breakdown": breakdown, "neuron_device": size}
    report = {
        "neuroncore_counters": {"period": PERIOD, "neuroncores_in_use": cores, "error": ""},
        "memory_used": {
            "loaded_models": [{"name": 'a "quoted" ]} name', "is_running": True}],
            "neuron_runtime_used_bytes": used,
            "error": "no answer" if fault == "error" else "",
        },
    }
    report = {name: report[name] for name in groups}
    return {"pid": pid, "neuron_runtime_tag": str(pid), "error": "", "report": report}


while fault != "dies":
    time.sleep(PERIOD)
    state = Path("neuron-state")
    own = [application(*map(int, state.read_text().split()))] if state.exists() else []
    line = json.dumps({"neuron_runtime_data": [application(1, 5, 5), *own], "system_data": None})
    if fault == "rubbish":
        print(
            line[:-20],
            "[" * 9999,
            "\0\x7f}",
            '{"neuron_runtime_data": [7, {"pid": "x"}]}',
            sep="\n",
        )
    print(line, flush=True)
