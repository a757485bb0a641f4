"""The answer adds up to the figure that nvidia-smi shows for the process."""

import pytest

from support.cuda_fixtures import BUSY_CARD, MONITORED
from support.harness import MIB

PROGRAM = """
    cl_mem kept = make(8 * MIB);
    release(make(32 * MIB));
    for (int i = 0; i < 3; i++) {
        fclose(fopen("awaited", "w"));
        while (access("awaited", F_OK) == 0)
            usleep(10000);
    }
    release(kept);
"""


@pytest.mark.parametrize(("visible", "ordinal"), [("1", 0), ("1,0", 0), ("0,1", 1)])
def test_a_peak_that_no_reading_saw_gets_the_context_of_its_own_card(harness, visible, ordinal):
    env = MONITORED | {"CUDA_VISIBLE_DEVICES": visible}
    report = harness.c(f"    use_device({ordinal});{PROGRAM}", env=env)
    space = report.spaces[f"cuda:{ordinal}"]
    assert (space["device_id"], space["context_bytes"]) == (BUSY_CARD, 300 * MIB)
    assert space["other_libraries_bytes"] is None
    assert "device 340.0 MiB = allocated 40.0 MiB + context 300.0 MiB" in report.result.stderr


@pytest.mark.parametrize("env", [{"CUDA_VISIBLE_DEVICES": "0"}, {"NVML_FAULT": "foreign"}])
def test_where_nvml_does_not_list_the_process_the_context_is_unknown(harness, env):
    report = harness.c(PROGRAM, env=MONITORED | env)
    assert (len(report["devices"]), report.space["context_bytes"]) == (1, None)
    assert "+ context" not in report.result.stderr
