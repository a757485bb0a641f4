"""A run that is thinned, or read for a range, is held against the same run read in full."""

import subprocess
import sys
import time

import pytest

from support.cuda_fixtures import CudaHarness
from support.harness import KIB, MIB, PEAKLINE, ROOT
from support.jax_fixtures import JaxHarness
from support.torch_fixtures import TorchHarness

INCLUDE = f"-I{ROOT}/include"
OWN = ["--exclude", "device.h"]
LOOP = """
    cl_mem state = make(MIB); // @state
    for (int i = 0; i < ROUNDS; i++) {
        peakline_start_step("round");
        cl_mem input = make(2 * MIB); // @input
        cl_mem spike = i == 50 ? make(SPIKE) : NULL; // @spike
        if (spike)
            touch(spike);
        touch(input); // @touch
        finish();
        if (spike)
            release(spike);
        cl_mem output = make(4 * MIB); // @output
        add(state, output, output); // @add
        download(output, 0, 64); // @download
        release(input);
        release(output);
        peakline_end_step("round");
    }
    release(state);
"""


def build_loop(harness, rounds, spike=32 * MIB):
    harness.environment["POCL_DEVICES"] = "basic"
    flags = ("-g", INCLUDE, f"-DROUNDS={rounds}", f"-DSPIKE={spike}")
    return harness.build(LOOP, *flags, before="#include <peakline.h>")


def digest(harness, report, detail=3000):
    harness.environment["PEAKLINE_DETAIL"] = str(detail)
    thinned = harness.report(report.folder)
    del harness.environment["PEAKLINE_DETAIL"]
    assert thinned["detail_from_s"]
    return thinned


def at_peak(space, *keys):
    rows = {}
    for row in space["at_peak"]:
        key = tuple(row.get(name) for name in ("file", "line", *keys))
        rows[key] = rows.get(key, 0) + row["bytes"]
    return rows


def assert_same_figures(full, thinned, *keys):
    for one, other in zip(full["spaces"], thinned["spaces"], strict=True):
        assert (one["name"], one["peak_bytes"]) == (other["name"], other["peak_bytes"])
        if one["peak_s"] == pytest.approx(other["peak_s"], abs=1e-5):
            assert at_peak(one, *keys) == at_peak(other, *keys)
    lines = {(row["file"], row["line"]): row for row in thinned["lines"] if row["file"]}
    for row in (row for row in full["lines"] if row["file"]):
        other = lines[row["file"], row["line"]]
        for key in ("operations", "alloc_bytes", "copy_bytes", "transfer_bytes", "held_bytes"):
            assert row[key] == other[key], (key, row["line"])
        for key in ("device_s", "wait_s"):
            assert row[key] == pytest.approx(other[key], abs=1e-6), (key, row["line"])
    cpu = [
        sum(thread["cpu_s"] + thread["import_s"] for thread in r["threads"])
        for r in (full, thinned)
    ]
    assert cpu[0] == pytest.approx(cpu[1], rel=0.01)
    for one, other in zip(full["steps"], thinned["steps"], strict=True):
        assert one.pop("peak_bytes") == other.pop("peak_bytes")
        assert one == pytest.approx(other, abs=1e-6)


def test_a_digest_keeps_the_totals_the_steps_and_an_early_peak(harness):
    full = harness.profile(build_loop(harness, 3000))
    thinned = digest(harness, full)
    assert thinned.space["peak_bytes"] == 35 * MIB
    assert thinned.space["peak_s"] < thinned["detail_from_s"]
    assert_same_figures(full, thinned)
    assert thinned["plan"] == []
    assert thinned.space["floor_bytes"] is None
    assert "choose a range around it" in thinned.notes
    assert thinned.one("late_deallocation", "input")["change_at"]["line"] > harness.lines["input"]


def test_a_steady_loop_gets_the_same_plan_from_its_last_passes(harness):
    full = harness.profile(build_loop(harness, 3000, spike=KIB))
    for detail in (2000, 2003, 2007):
        for cached in full.folder.glob("*.digest"):
            cached.unlink()
        thinned = digest(harness, full, detail)
        assert thinned.space["planned_peak_bytes"] == full.space["planned_peak_bytes"] == 5 * MIB
        assert [f["edit"] for f in thinned.planned] == [f["edit"] for f in full.planned]


def test_a_digest_is_cached_and_a_damaged_one_is_made_again(harness):
    full = harness.profile(build_loop(harness, 3000))
    first = digest(harness, full)
    (cached,) = full.folder.glob("*.trace.digest")
    made = cached.stat().st_ino
    assert digest(harness, full) == first
    assert cached.stat().st_ino == made
    cached.write_bytes(cached.read_bytes()[:300])
    assert digest(harness, full) == first
    assert harness.report(full.folder) == full


def test_a_slow_leak_is_found_across_the_thinned_stretch(harness):
    harness.environment["POCL_DEVICES"] = "basic"
    body = """
        cl_mem kept[40];
        for (int i = 0; i < 8000; i++) {
            cl_mem buffer = make(MIB); // @made
            touch(buffer);
            finish();
            usleep(20);
            if (i % 200 == 199)
                kept[i / 200] = buffer;
            else
                release(buffer);
        }
        for (int i = 0; i < 40; i++)
            release(kept[i]);
    """
    thinned = digest(harness, harness.c(body, before="#include <unistd.h>"), 8000)
    growth = thinned.one("growth")
    assert (growth["stack"][-1]["line"], growth["bytes"]) == (harness.lines["made"], 40 * MIB)


def test_a_buffer_that_lingers_counts_in_a_thinned_peak(harness):
    body = """
        for (int i = 0; i < 2000; i++) {
            for (int j = 0; j < (i == 20 ? 9 : 2); j++) {
                cl_mem buffer = make(MIB);
                touch(buffer);
                release(buffer);
            }
            finish();
        }
    """
    assert digest(harness, harness.c(body)).space["peak_bytes"] == 9 * MIB


def test_cudas_times_and_peaks_survive(harness, stand_ins):
    harness = CudaHarness(harness.folder, stand_ins)
    body = """
        for (int i = 0; i < 2000; i++) {
            cl_mem buffer = make(i == 9 ? 8 * MIB : MIB);
            touch(buffer);
            download(buffer, 0, 64);
            release(buffer);
        }
    """
    full = harness.c(body)
    assert_same_figures(full, digest(harness, full))


TRAINING = """
    model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 512))
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(120):
        batch = torch.ones(SIZE if step == 20 else 256, 64)
        logits = model(batch)
        loss = F.cross_entropy(logits, torch.zeros(len(batch), dtype=torch.long))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
"""


def test_an_early_peak_of_tensors_keeps_its_kinds_and_holders(harness, torch_cache):
    harness = TorchHarness(harness.folder, torch_cache)
    full = harness.torch(TRAINING.replace("SIZE", "8192"))
    thinned = digest(harness, full, 8000)
    assert_same_figures(full, thinned, "kind", "held_by")
    (space,) = (s for s in thinned["spaces"] if s["name"] == "torch:cpu")
    assert space["peak_s"] < thinned["detail_from_s"]
    assert space["kinds"] == full.cpu["kinds"]
    assert "unused_graph" not in thinned.patterns


STEADY = """
    for step in range(1500):
        first = mib(1)
        second = first * 2
        third = second.repeat(3).sum()
        RARELY
        del second, third
"""


def test_a_use_that_only_the_dropped_stretch_has_keeps_advice_away(harness, torch_cache):
    harness.environment["POCL_DEVICES"] = "basic"
    body = """
        for (int i = 0; i < 2000; i++) {
            cl_mem first = make(2 * MIB); // @first
            download(first, 0, 64);
            cl_mem second = make(4 * MIB);
            download(second, 0, 64);
            if (i == 50)
                download(first, 0, 64);
            release(second);
            release(first);
        }
    """
    device = harness.profile(harness.build(body), options=OWN)
    tensors = TorchHarness(harness.folder / "torch", torch_cache).torch(
        STEADY.replace("RARELY", "if step == 50: third = third + first.sum()")
    )
    later = harness.report(
        device.folder,
        "--from",
        str((device.space["peak_s"] + device["processes"][0]["wall_s"]) / 2),
    )
    # With PyTorch loaded, Python's shutdown alone makes about 3,000 records.
    thinned = [digest(harness, device), digest(harness, tensors, 8000)]
    for part in (*thinned, later):
        assert not [f for f in part["findings"] if "first" in f["advice"]]
    assert all("had other uses earlier" in part.notes for part in thinned)
    refused = harness.peakline(
        "check", "--fail-on", "dead_write", device.folder, env={"PEAKLINE_DETAIL": "3000"}
    )
    assert (refused.returncode, "so long a run" in refused.stderr) == (2, True)


def test_what_lingers_across_the_cut_is_owned_up_to(harness):
    body = """
        for (int i = 0; i < 2000; i++) {
            cl_mem buffer = make(4096);
            touch(buffer);
            release(buffer);
        }
        finish();
    """
    assert "the true peak may be higher" in digest(harness, harness.c(body), 1500).notes


def test_a_steady_training_loop_gets_the_same_plan(harness, torch_cache):
    """Its detail begins well after step 512, the last one that is searched for its number."""
    harness = TorchHarness(harness.folder, torch_cache)
    text = STEADY.replace("1500", "1020").replace("RARELY", "for _ in range(200): third.neg_()")
    full = harness.torch(text)
    thinned = digest(harness, full, 85_000)
    assert full.planned
    assert [f["advice"] for f in thinned.planned] == [f["advice"] for f in full.planned]
    assert thinned["plan"][-1]["peak_bytes_after"] == full.cpu["planned_peak_bytes"]


def test_pooled_arrays_and_jaxs_arrays_survive(harness):
    full = harness.pyopencl("""
        from pyopencl.tools import ImmediateAllocator, MemoryPool
        pool = MemoryPool(ImmediateAllocator(queue))
        base = cla.to_device(queue, host, allocator=pool)
        for i in range(600):
            parts = [base + 1 for _ in range(6 if i == 10 else 1)]
            queue.finish()
            del parts
    """)
    assert_same_figures(full, digest(harness, full))
    harness = JaxHarness(harness.folder / "jax")
    full = harness.jax("""
        double, base = jax.jit(lambda x: x * 2), mib(1)
        for i in range(1500):
            parts = jax.block_until_ready([double(base) for _ in range(6 if i == 10 else 1)])
            del parts
    """)
    thinned = digest(harness, full)
    assert thinned.space["peak_bytes"] == full.space["peak_bytes"]
    assert at_peak(thinned.space) == at_peak(full.space)


def size_of(folder):
    sizes = []
    for path in folder.iterdir():
        try:
            sizes.append(path.stat().st_size)
        except FileNotFoundError:
            continue
    return sum(sizes)


def test_at_the_limit_old_detail_gives_way_and_a_running_report_still_works(harness):
    rounds, folder = 600_000, harness.folder / "run"
    command = [
        PEAKLINE,
        "run",
        "-q",
        *OWN,
        "--max-size",
        "8MiB",
        "-o",
        folder,
        build_loop(harness, rounds),
    ]
    with subprocess.Popen(command, env=harness.environment) as launcher:
        while not list(folder.glob("*.pack")):
            assert launcher.poll() is None
            time.sleep(0.01)
        assert harness.report(folder).space["peak_bytes"] == 35 * MIB
    assert size_of(folder) <= 8 * MIB
    harness.environment["PEAKLINE_DETAIL"] = "100000"
    report = harness.report(folder)
    assert report["complete"]
    assert report.space["peak_s"] < report["dropped_until_s"]
    assert "the detail of the first" in report.notes
    lines = {row["line"]: row["bytes"] for row in report.space["at_peak"]}
    assert lines == {
        harness.lines["spike"]: 32 * MIB,
        harness.lines["input"]: 2 * MIB,
        harness.lines["state"]: MIB,
    }
    assert report.line("add")["operations"] == report["steps"][0]["count"] == rounds
    assert report.line("download")["transfer_bytes"] == 64 * rounds
    middle = str((report.space["peak_s"] + report["dropped_until_s"]) / 2)
    assert harness.report(folder, "--at", middle).space["at_bytes"] == 7 * MIB
    for start in ("1ms", "round:60"):
        refused = harness.peakline("report", "--from", start, folder)
        assert (refused.returncode, "--max-size" in refused.stderr) == (2, True)
    last = harness.report(folder, "--from", f"round:{rounds - 9}")
    assert (last.space["peak_bytes"], last.line("add")["operations"]) == (7 * MIB, 10)


def test_processes_give_way_only_when_the_bundle_is_full_too(harness):
    """Random sizes cannot be compressed, so each child leaves about 15 KB."""
    text = """
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            for (int child = 0; child < 300; child++) {
                if (!fork()) {
                    for (int i = 0; i < 4500; i++) {
                        void *volatile block = malloc(1 + random() % 60000);
                        free(block);
                    }
                    _exit(0);
                }
                wait(NULL);
            }
        }
    """
    program = harness.compile(harness.write("program.c", text), libraries=())
    harness.environment["PEAKLINE_DETAIL"] = "100000"
    report = harness.profile(program, options=["--max-size", "8MiB", "--exact"])
    assert size_of(report.folder) <= 8 * MIB
    assert "that had ended were dropped" in report.notes
    assert harness.peakline("check", "--max-peak", "host=1TB", report.folder).returncode != 0


@pytest.mark.parametrize(
    ("words", "peak", "rounds"),
    [
        (["--to", "round:50"], 7, 50),
        (["--from", "round:51", "--to", "round:51"], 35, 1),
        (["--from", "round:52"], 7, 149),
    ],
)
def test_a_range_of_steps_counts_what_was_alive_at_its_start(harness, words, peak, rounds):
    part = harness.report(harness.profile(build_loop(harness, 200), options=OWN).folder, *words)
    assert part.space["peak_bytes"] == peak * MIB
    assert part.line("add")["operations"] == part["steps"][0]["count"] == rounds
    assert harness.lines["state"] in [row["line"] for row in part.space["at_peak"]]


def test_a_range_of_time_has_only_its_own_samples(harness):
    text = """
        import time
        time.sleep(0.5)  # @first
        bytes(40 << 20)  # The peak marks this moment. Untouched pages take no time.
        held = bytes(30 << 20)
        time.sleep(1)  # @second
    """
    full = harness.profile(sys.executable, harness.write("program.py", text))
    start = full.host["peak_s"] + 0.2
    part = harness.report(full.folder, "--from", str(start), "--to", str(start + 0.3))
    assert part.line("second")["wait_s"] == pytest.approx(0.3, abs=0.05)
    assert harness.lines["first"] not in [row["line"] for row in part["lines"] if row["wait_s"]]
    assert part.host["peak_bytes"] > 30 * MIB
    assert (part["from_s"], part["to_s"]) == pytest.approx((start, start + 0.3))


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--from", "soon"], "takes a time"),
        (["--from", "2h"], "lasted only"),
        (["--from", "20ms", "--to", "10ms"], "must come before"),
        (["--to", "epoch:1"], "no step `epoch`"),
        (["--rank", "0"], "has no ranks"),
    ],
)
def test_a_range_that_cannot_be_had_says_why(harness, solver, words, reason):
    result = harness.peakline("report", *words, solver.folder)
    assert result.returncode == 2
    assert reason in result.stderr
