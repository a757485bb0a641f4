"""`peakline report`, `doctor` and the help."""

import os
import pty
import random
import subprocess

import pytest

from support.harness import MIB, PEAKLINE, ROOT, SANITIZED


@pytest.fixture
def solver(harness):
    return harness.profile(harness.compile(ROOT / "examples" / "solver.c", "-g"))


def on_a_terminal(harness, *words, **variables):
    ours, theirs = pty.openpty()
    environment = {**harness.environment, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen([PEAKLINE, *words], stdout=theirs, cwd=harness.folder, env=environment):
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 4096):
                output += chunk
        except OSError:
            os.close(ours)
    return output.decode()


def test_the_answer_fits_one_screen_and_report_repeats_it(harness, solver):
    text = harness.peakline("report", solver.folder).stdout
    assert text in solver.result.stderr
    assert len(text.splitlines()) <= 34
    assert max(map(len, text.splitlines())) <= 100
    for words in ("peak 24.0 MiB", "history is never used", "16.0 → 12.0 MiB", "Floor 12.0 MiB"):
        assert words in text


def test_a_long_plan_is_shortened_to_one_screen_and_still_gives_its_peak(harness):
    names = [f"buffer{i}" for i in range(30)]
    report = harness.c(
        "".join(f"cl_mem {name} = make(MIB);\nupload({name}, 0, MIB);\n" for name in names)
        + "".join(f"touch({name});\n" for name in names)
        + "".join(f"release({name});\n" for name in names)
    )
    assert len(report.result.stderr.splitlines()) <= 40
    assert "more changes take the peak to 1.0 MiB" in report.result.stderr


def test_all_lists_every_finding(harness, solver):
    text = " ".join(harness.peakline("report", "--all", solver.folder).stdout.split())
    for pattern in solver.patterns:
        assert text.count(f"({pattern},") == len(solver.all(pattern))
    assert "(--all)" not in text


def test_json_has_the_keys_of_the_contract(solver):
    def has(item, keys):
        return set(keys.split()) <= set(item)

    assert has(
        solver, "schema command exit complete notes processes spaces findings plan lines steps"
    )
    assert solver["exit"] == {"code": 0, "signal": None}
    assert has(solver["processes"][0], "pid parent host rank wall_s cpu_s peak_rss_bytes")
    assert has(solver.space, "name pid peak_bytes floor_bytes planned_peak_bytes at_peak")
    assert has(solver.space["at_peak"][0], "file line bytes count held_by")
    finding = solver["findings"][0]
    assert has(finding, "pattern space pid made_at change_at held_by bytes count saves_bytes")
    assert has(finding, "evidence advice")
    assert set(finding["made_at"]) == set(finding["change_at"]) == {"file", "line", "function"}
    assert has(solver["plan"][0], "space pid findings peak_bytes_after")
    assert has(solver["lines"][0], "file line python_s native_s system_s wait_s device_s")
    assert has(solver["lines"][0], "alloc_bytes peak_bytes copy_bytes transfer_bytes")
    assert sum(row["bytes"] for row in solver.space["at_peak"]) == solver.space["peak_bytes"]


def test_at_lists_what_was_alive_at_another_moment(harness):
    report = harness.c("""
        cl_mem first = make(2 * MIB);
        usleep(200000);
        release(first);
        cl_mem second = make(3 * MIB);
        usleep(200000);
        release(second);
        cl_mem third = make(MIB);
    """)

    def names(when):
        return [row["name"] for row in harness.report(report.folder, "--at", when).space["at"]]

    assert names("exit") == ["third"]
    assert names("0") == []
    assert names(f"{report.space['peak_s'] * 1000 - 100}ms") == ["first"]
    assert names(str(report.space["peak_s"] + 0.1)) == ["second"]
    assert "At exit" in harness.peakline("report", "--at=exit", report.folder).stdout
    for bad in ("soon", "-1", "5 parsecs", "1h"):
        result = harness.peakline("report", "--at", bad, report.folder)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert report.space["peak_bytes"] == 3 * MIB


def test_colour_is_for_terminals_and_respects_no_color(harness, solver):
    assert "\033[" in on_a_terminal(harness, "report", solver.folder)
    assert "\033" not in on_a_terminal(harness, "report", solver.folder, NO_COLOR="1")
    assert "\033" not in harness.peakline("report", solver.folder).stdout + solver.result.stderr


def test_odd_file_names_stay_text(harness):
    name = os.fsdecode(b'a\033[31m"\xff.c')
    report = harness.c("cl_mem a = make(MIB);", name=name)
    assert report["findings"][0]["change_at"]["file"].endswith('a\033[31m"\ufffd.c')
    assert 'a?[31m"?.c' in report.result.stderr


def trace_of(report):
    return max(report.folder.glob("*.trace"), key=lambda path: path.stat().st_size)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[: len(data) // 2], "is truncated"),
        (lambda data: data[:10], "is truncated"),
        (lambda data: b"", "is truncated"),
        (lambda data: b"\x7fELF" + data[4:], "not a Peakline trace"),
        (lambda data: data[:8] + b"\x63" + data[9:], "upgrade"),
        (lambda data: data[:4096] + b"junk" + data[4100:], "is damaged"),
    ],
)
def test_a_truncated_or_foreign_trace_gets_one_line(harness, solver, damage, words):
    trace = trace_of(solver)
    trace.write_bytes(damaged := damage(trace.read_bytes()))
    result = harness.peakline("report", solver.folder)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert words in line
    assert trace.name in line
    assert trace.read_bytes() == damaged
    salvaged = harness.report(solver.folder, "--salvage")
    assert not salvaged["complete"]
    assert salvaged["findings"] == []


@pytest.mark.parametrize("name", ["absent", ".", "solver"])
def test_something_that_is_no_run_gets_one_line(harness, name):
    harness.write("solver", "text")
    result = harness.peakline("report", name)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_corrupted_bytes_never_crash_the_report(harness, solver):
    files = [trace_of(solver), solver.folder / "symbols", solver.folder / "manifest"]
    chance = random.Random(1)
    for attempt in range(150):
        path = files[attempt % 5 % 3 if attempt % 2 else 0]
        original = path.read_bytes()
        data = bytearray(original)
        filled = [at for at, byte in enumerate(data) if byte]
        for at in chance.sample(filled, chance.randint(1, 8)):
            data[at] = chance.choice([0, 1, 2, 127, 255, chance.randrange(256)])
        path.write_bytes(data)
        form = chance.choice(["--all", "--json"])
        result = harness.execute(SANITIZED, "report", "--salvage", form, solver.folder)
        assert result.returncode in (0, 2), result.stderr
        path.write_bytes(original)


@pytest.mark.parametrize("words", [[], ["run"], ["report"], ["doctor"]])
def test_help_has_examples(harness, words):
    result = harness.peakline(*words, "--help")
    assert result.returncode == 0
    assert "Example" in result.stdout


def test_doctor_names_the_device_or_the_package_that_gives_one(harness):
    healthy = harness.peakline("doctor")
    assert healthy.returncode == 0
    missing = [line.split()[1] for line in healthy.stdout.splitlines() if "missing" in line]
    assert set(missing) <= {"CUDA", "CUPTI", "NVML", "Neuron"}
    assert "OpenCL device" in healthy.stdout
    no_driver = harness.peakline("doctor", env={"OCL_ICD_VENDORS": str(harness.folder)})
    assert "pocl-opencl-icd" in no_driver.stdout
