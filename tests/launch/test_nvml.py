"""The NVML monitor, against a stand-in for the library."""

import sys
import sysconfig
from pathlib import Path

import pytest

from support.harness import MIB, PROGRAMS

(HEADER,) = Path(sysconfig.get_path("purelib")).glob("nvidia/*/include/nvml.h")
BUSY = "GPU-00000000-0000-0000-0000-000000000001"
PROGRAM = f"""
    import os, time
    with open(os.environ["NVML_STATE"], "w") as state: print(os.getpid(), 512 << 20, file=state)
    name = f"{{os.uname().nodename}}-{{os.getpid()}}-{BUSY}.device"
    open(os.path.join(os.environ["PEAKLINE_RUN"], name), "w").close()
    time.sleep(0.8)
    print("done")
"""


def install_stand_in(harness, *defines):
    flags = ["-shared", "-fPIC", f"-I{HEADER.parent}", *defines]
    library = harness.compile(PROGRAMS / "nvml_stand_in.c", *flags, libraries=())
    library.rename(harness.folder / "libnvidia-ml.so.1")
    harness.environment["LD_LIBRARY_PATH"] = str(harness.folder)
    harness.environment["NVML_STATE"] = str(harness.folder / "state")


def profile(harness, fault=""):
    script = harness.write("program.py", PROGRAM)
    report = harness.profile(sys.executable, script, env={"NVML_FAULT": fault})
    assert report.result.stdout == "done\n"
    return report


def readings(report, *keys, own=False):
    (device,) = report["devices"]
    rows = (row for row in device["timeline"] if (row["pid"] is not None) == own)
    return {tuple(row[key] for key in keys) for row in rows}


WHOLE = ("used_bytes", "total_bytes", "utilisation", "temperature_c", "power_w")


def test_a_device_is_found_by_its_uuid_and_the_runs_share_is_told_from_others(harness):
    install_stand_in(harness)
    report = profile(harness)
    assert [(device["id"], device["name"]) for device in report["devices"]] == [
        (BUSY, "Busy stand-in")
    ]
    assert readings(report, *WHOLE) == {(552 * MIB, 16384 * MIB, 0.8, 71, 250.5)}
    own = readings(report, "used_bytes", "utilisation", own=True)
    assert own == {(512 * MIB, 0.6), (512 * MIB, None)}
    text = " ".join(report.result.stderr.split())
    assert "80% busy, read at up to 552.0 MiB of 16.0 GiB, 71 °C at most, 250 W" in text
    assert "this program: 60% busy, read at up to 512.0 MiB" in text
    assert report["notes"] == []
    assert "Idle stand-in, Busy stand-in" in harness.peakline("doctor").stdout


def test_what_a_device_does_not_support_is_unknown_and_not_zero(harness):
    install_stand_in(harness)
    report = profile(harness, "old")
    assert readings(report, *WHOLE) == {(1024 * MIB, 4096 * MIB, None, 71, None)}
    assert report["notes"] == ["NVML does not give a device's utilisation or power"]


def test_the_longer_entries_of_an_early_driver_535_are_avoided(harness):
    install_stand_in(harness, "-DEARLY_535")
    assert readings(profile(harness), "used_bytes", own=True) == {(512 * MIB,)}


def test_foreign_pids_leave_the_whole_devices_figures(harness):
    install_stand_in(harness)
    report = profile(harness, "foreign")
    assert (readings(report, "utilisation"), readings(report, own=True)) == ({(0.8,)}, set())
    assert "container" in report.notes


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("driver", "does not start (error 9)"),
        ("unknown", "does not know the device"),
        ("crash", "monitor failed"),
        ("hang", "gave no reading"),
    ],
)
def test_a_library_that_fails_costs_one_note(harness, fault, words):
    install_stand_in(harness)
    report = profile(harness, fault)
    assert (report["devices"], len(report["notes"])) == ([], 1)
    assert words in report.notes


def test_a_library_that_cannot_be_loaded_gets_a_note_and_a_remedy(harness):
    harness.write("libnvidia-ml.so.1", "")
    harness.environment.update(LD_LIBRARY_PATH=str(harness.folder), NVML_STATE="state")
    assert "NVIDIA's driver" in profile(harness).notes
    assert "NVIDIA's driver" in harness.peakline("doctor").stdout
