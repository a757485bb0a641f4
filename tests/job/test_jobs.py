"""Real two-rank jobs on the loopback address, and larger ones made of variables alone."""

import shutil
import socket
import subprocess
import sys

import pytest

from support.harness import MIB, PEAKLINE
from support.torch_fixtures import TorchHarness

MPIRUN = [
    shutil.which("mpirun") or "/usr/lib64/openmpi/bin/mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self,vader", "-n", "2"]
HEADERS = "#include <signal.h>\n#include <unistd.h>\n"
RANKED = """
    const char *number = getenv("OMPI_COMM_WORLD_RANK");
    int rank = atoi(number ? number : getenv("TOLD"));
    cl_mem spare = make(2 * MIB); // @spare
    cl_mem shard = make(rank == 1 ? 24 * MIB : 8 * MIB); // @shard
    touch(shard);
    finish();
    if (getenv("REFUSED") && (usleep(rank == 2 ? 0 : 900000), rank))
        clCreateBuffer(context, CL_MEM_READ_WRITE, (size_t)1 << 50, NULL, NULL); // @refused
    if (getenv("KILLED") && rank == 1)
        raise(SIGKILL);
    release(shard);
    release(spare);
"""


@pytest.fixture
def ranked(harness):
    return harness.build(RANKED, before=HEADERS)


def slurm(rank, size=4, job=7):
    names = ("SLURM_PROCID", "TOLD", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID")
    return dict(zip(names, map(str, (rank, rank, size, job)), strict=True))


def launch(harness, program, environments, *options):
    """Starts the launchers side by side, and returns what they print."""
    launchers = [
        subprocess.Popen(
            [PEAKLINE, "run", *options, program],
            cwd=harness.folder,
            env=harness.environment | own,
            stderr=subprocess.PIPE,
            text=True,
        )
        for own in environments
    ]
    return "".join(launcher.communicate(timeout=120)[1] for launcher in launchers)


def device(report):
    return report["job"]["spaces"][0]


@pytest.mark.parametrize("order", ["outside", "inside"])
def test_open_mpi_names_the_heavy_rank_in_either_order(harness, ranked, order):
    own = [PEAKLINE, "run", "-o", "job", "--"]
    result = harness.execute(*(own + MPIRUN if order == "outside" else MPIRUN + own), ranked)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("a job of 2 ranks, which all exited 0") == 1
    assert result.stderr.count("spare is never used") == 1
    assert "most in rank 1" in result.stderr
    report = harness.report("job")
    assert (device(report)["least_bytes"], device(report)["most_bytes"]) == (10 * MIB, 26 * MIB)
    (line,) = device(report)["differences"]
    assert (line["line"], line["bytes"], line["median_bytes"]) == (
        harness.lines["shard"],
        24 * MIB,
        8 * MIB,
    )
    assert [(f["pattern"], f["ranks"]) for f in report["job"]["findings"]] == [
        ("unused_allocation", [0, 1])
    ]
    peaks = {s["rank"]: s["peak_bytes"] for s in report["spaces"] if s["name"] == "opencl:0"}
    assert peaks == {0: 10 * MIB, 1: 26 * MIB}
    assert {0, 1} <= {process["rank"] for process in report["processes"]}
    assert harness.report("job", "--rank", "0").space["peak_bytes"] == 10 * MIB


@pytest.mark.parametrize("order", ["outside", "inside"])
def test_a_rank_that_is_killed_still_shows_what_it_held(harness, ranked, order):
    own = [PEAKLINE, "run", "-o", "job", "--"]
    result = harness.execute(
        *(own + MPIRUN if order == "outside" else MPIRUN + own), ranked, env={"KILLED": "1"}
    )
    assert result.returncode != 0
    assert result.stderr.count("a job of 2 ranks") == 1
    job = harness.report("job")["job"]
    assert job["failed_first"]["rank"] == job["shown_rank"] == 1
    assert job["ranks"][1]["last_bytes"]["opencl:0"] == 26 * MIB
    rows = harness.report("job", "--rank", "1", "--at", "exit").space["at"]
    assert (rows[0]["stack"][-1]["line"], rows[0]["bytes"]) == (harness.lines["shard"], 24 * MIB)


def test_time_in_mpis_collectives_is_counted(harness):
    text = """
        #include <dlfcn.h>
        #include <stdlib.h>
        #include <unistd.h>
        int MPI_Init(int *, char ***), MPI_Barrier(void *), MPI_Finalize(void);
        extern char ompi_mpi_comm_world[];
        int main(void) {
            MPI_Init(NULL, NULL);
            sleep(atoi(getenv("OMPI_COMM_WORLD_RANK")));
            MPI_Barrier(ompi_mpi_comm_world);
            return MPI_Finalize();
        }
    """
    libraries = ("-L/usr/lib64/openmpi/lib", "-l:libmpi.so.40")
    program = harness.compile(harness.write("program.c", text), libraries=libraries)
    assert harness.execute(*MPIRUN, PEAKLINE, "run", "-o", "job", program).returncode == 0
    early, late = (rank["collective_s"] for rank in harness.report("job")["job"]["ranks"])
    assert late < 0.2 < early < 1.5


DDP = """
    import os, signal, time, torch
    import torch.distributed as dist
    from torch import nn

    dist.init_process_group("gloo")
    rank = dist.get_rank()
    model = nn.parallel.DistributedDataParallel(nn.Linear(1024, 1024))  # @wrapped
    for step in range(4):
        batch = torch.ones(4096 if rank else 64, 1024)  # @batch
        loss = model(batch).sum()
        time.sleep(rank * step / 4)
        loss.backward()
    dist.barrier()
    if rank:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.destroy_process_group()
"""


def test_torchrun_names_the_heavy_rank_its_buffers_and_the_waits_for_it(harness, torch_cache):
    harness = TorchHarness(harness.folder, torch_cache)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    script = harness.write("program.py", DDP)
    report = harness.profile(*torchrun, script, status=1, env={"GLOO_SOCKET_IFNAME": "lo"})
    job = report["job"]
    assert report.result.stderr.count("a job of 2 ranks") == 1
    assert (device(report)["name"], device(report)["worst_rank"]) == ("torch:cpu", 1)
    more = {
        row["line"]: row["bytes"] - row["median_bytes"] for row in device(report)["differences"]
    }
    assert more[harness.lines["batch"]] >= (4096 - 64) * 4096
    assert job["ranks"][0]["collective_s"] > 1.2 > job["ranks"][1]["collective_s"]
    assert job["ranks"][1]["exit"] == {"code": None, "signal": None}
    killed = harness.report(report.folder, "--rank", "1", "--at", "exit")
    (space,) = (s for s in killed["spaces"] if s["name"] == "torch:cpu")
    assert (space["at"][0]["line"], space["at"][0]["bytes"]) == (harness.lines["batch"], 16 * MIB)
    assert sum(row["bytes"] for row in space["at"] if row["label"] == "DDP's buffers") >= 4 * MIB


def test_fsdps_buffers_are_named(harness, torch_cache):
    report = TorchHarness(harness.folder, torch_cache).torch("""
        import torch.distributed as dist
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard
        from torch.testing._internal.distributed.fake_pg import FakeStore
        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
        model = fully_shard(nn.Linear(1024, 1024, bias=False), mesh=init_device_mesh("cpu", (2,)))
        model(torch.ones(8, 1024)).sum().backward()
    """)
    assert (
        sum(row["bytes"] for row in report.cpu["at_peak"] if row["label"] == "FSDP's buffers")
        >= 4 * MIB
    )


@pytest.mark.parametrize(
    "names",
    [("RANK", "WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")],
)
def test_each_launchers_ranks_find_one_folder_and_print_one_summary(harness, ranked, names):
    environments = [{names[0]: str(rank), names[1]: "3", "TOLD": str(rank)} for rank in range(3)]
    for jobs in (1, 2):
        assert launch(harness, ranked, environments).count("a job of 3 ranks") == 1
        assert len(list((harness.folder / "peakline-runs").glob("[!.]*"))) == jobs
    assert "most in rank 1" in harness.peakline("report").stdout


def test_another_job_is_refused_the_folder_and_a_restart_is_not(harness, ranked):
    launch(harness, ranked, [slurm(0, 2), slurm(1, 2)], "-o", "job")
    for other in (slurm(1, 2, job=8), slurm(1, 2), slurm(2, 3), {"TOLD": "0"}):
        result = harness.peakline("run", "-o", "job", ranked, env=other)
        assert (result.returncode, "already in use" in result.stderr) == (125, True)
    launch(
        harness,
        ranked,
        [slurm(1, 2) | {"SLURM_RESTART_COUNT": "1", "TOLD": "0"}],
        "-q",
        "-o",
        "job",
    )
    assert device(harness.report("job"))["most_bytes"] == 10 * MIB
    assert "ran more than once" in harness.peakline("report", "job").stdout


def test_a_batch_script_is_no_rank(harness, ranked):
    report = harness.profile(ranked, env={"SLURM_PROCID": "0", "SLURM_NTASKS": "4", "TOLD": "0"})
    assert report["job"] is None


def test_the_rank_that_ran_out_first_is_named(harness, ranked):
    printed = launch(
        harness, ranked, [slurm(rank) | {"REFUSED": "1"} for rank in range(4)], "-o", "job"
    )
    assert "Rank 2 ran out of opencl:0 first" in printed
    assert f"program.c:{harness.lines['refused']}" in printed
    first = harness.report("job")["job"]["ran_out_first"]
    assert (first["rank"], first["clock_error_s"]) == (2, 0)
    assert first["lead_s"] > 0


def test_missing_and_damaged_ranks_are_named_and_the_rest_reported(harness, ranked):
    launch(harness, ranked, map(slurm, range(4)), "-o", "job")
    shutil.rmtree(harness.folder / "job/rank-2")
    for trace in (harness.folder / "job/rank-3").glob("*.trace"):
        trace.write_bytes(trace.read_bytes()[:5000])
    report = harness.report("job")
    assert (report["job"]["missing"], report["job"]["damaged"], report["complete"]) == (
        [2],
        [3],
        False,
    )
    assert device(report)["most_bytes"] == 26 * MIB
    text = harness.peakline("report", "job").stdout
    assert "no record of rank 2" in text
    assert "unreadable: rank 3" in text
    assert harness.peakline("check", "--max-peak", "host=1TB", "job").returncode == 2
    assert "no record of rank 2" in harness.peakline("report", "--rank", "2", "job").stderr


def test_folders_from_hosts_with_equal_pids_are_reported_together(harness, ranked):
    """The second host's run is a copy of the first's, with another rank and another name."""
    launch(harness, ranked, [slurm(0, 2)], "-q", "-o", "here")
    other = shutil.copytree(harness.folder / "here/rank-0", harness.folder / "hosts/there/rank-1")
    host = socket.gethostname().encode()
    for path in [other / "manifest", *other.glob("*.trace")]:
        data = bytearray(path.read_bytes())
        data[80] = 1
        at = data.index(bytes([len(host)]) + host, 4096)
        data[at + 1 : at + 1 + len(host)] = b"Z" * len(host)
        path.write_bytes(data)
    report = harness.report("here", "hosts/there")
    assert [rank["peak_bytes"]["opencl:0"] for rank in report["job"]["ranks"]] == [10 * MIB] * 2
    assert len({rank["host"] for rank in report["job"]["ranks"]}) == 2
    assert len({space["pid"] for space in report["spaces"] if space["name"] == "opencl:0"}) == 1
    shutil.move(harness.folder / "here", harness.folder / "hosts")
    assert "2 ranks on 2 hosts" in harness.peakline("report", "hosts").stdout


def test_a_budget_holds_for_every_rank(harness, ranked):
    launch(
        harness,
        ranked,
        [slurm(rank) | {"TOLD": "0"} for rank in range(3)] + [slurm(3) | {"TOLD": "1"}],
        "-q",
        "-o",
        "job",
    )
    over = harness.peakline("check", "--max-peak", "opencl:*=20MiB", "job")
    assert (over.returncode, "Rank 3" in over.stdout) == (1, True)
    assert harness.peakline("check", "--max-peak", "opencl:*=26MiB", "job").returncode == 0
    assert harness.peakline("check", "--fail-on", "unused_allocation", "job").returncode == 1
    assert len(list(harness.folder.glob("job/*/summary-*"))) == 4


def test_a_baseline_is_held_against_each_spaces_fullest_rank(harness, ranked):
    for name, told in (("light", "00"), ("heavy", "01"), ("swapped", "10")):
        launch(
            harness, ranked, [slurm(i, 2) | {"TOLD": told[i]} for i in range(2)], "-q", "-o", name
        )

    def check(run, baseline):
        return harness.peakline("check", "--baseline", baseline, "--tolerance", "15MiB", run)

    assert "FAIL  opencl:0, at its highest in rank 1" in check("heavy", "light").stdout
    assert "ok    opencl:0, at its highest in rank 0" in check("swapped", "heavy").stdout
    assert check("heavy", "light/rank-0").returncode == 2


def test_a_budget_fails_if_any_rank_was_killed(harness, ranked):
    launch(harness, ranked, [slurm(0, 2), slurm(1, 2) | {"KILLED": "1"}], "-q", "-o", "job")
    result = harness.peakline("check", "--max-peak", "host=1TB", "job")
    assert (result.returncode, "rank 1 did not end well" in result.stdout) == (1, True)


def test_an_elastic_job_may_start_again_with_another_size(harness, ranked):
    for size in (3, 2):
        common = {"TORCHELASTIC_RUN_ID": "one", "WORLD_SIZE": str(size), "TOLD": str(size % 2)}
        printed = launch(
            harness, ranked, [common | {"RANK": str(i)} for i in range(size)], "-o", "job"
        )
        assert f"a job of {size} ranks, which all exited 0" in printed
    assert device(harness.report("job"))["most_bytes"] == 10 * MIB


def test_a_program_that_cannot_start_leaves_the_folder_to_the_next_job(harness, ranked):
    assert "cannot run" in launch(harness, "./absent", [slurm(0, 2)], "-o", "job")
    assert "a job of 2" in launch(
        harness, ranked, [slurm(i, 2, job=8) for i in range(2)], "-o", "job"
    )


def test_a_rank_counts_with_its_last_attempt_and_as_running_where_a_range_ends(harness):
    script = """
        export WORLD_SIZE=2
        RANK=0 sh -c 'exit 3'
        RANK=0 sleep 1 & RANK=1 sleep 1; wait
    """
    report = harness.profile("sh", "-c", script)
    assert "which all exited 0" in report.result.stderr
    assert "started more than once" in harness.report(report.folder, "--rank", "0").notes
    assert (
        "2 are still running" in harness.peakline("report", "--to", "800ms", report.folder).stdout
    )
