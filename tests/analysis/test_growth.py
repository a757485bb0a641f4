"""Lines whose live bytes keep rising."""

import sys

import pytest

from support.harness import KIB

LOOP = """
    import time
    kept = []
    state = cla.zeros(queue, 256, np.float32)
    (state + 1).get()
    start = time.monotonic()
    for step in range(100):
        result = state + 1 # @made
        result.get()
        {}
        time.sleep(0.01)
    print(time.monotonic() - start)
"""


def test_a_list_that_keeps_every_result_grows_at_the_rate_of_the_loop(harness):
    report = harness.pyopencl(LOOP.format("kept.append(result)"))
    finding = report.one("growth")
    assert (finding["made_at"]["line"], finding["bytes"]) == (report.lines["made"], 100 * KIB)
    assert finding["bytes_per_s"] == pytest.approx(100 * KIB / float(report.result.stdout), rel=0.5)
    assert "keeps growing" in report.result.stderr


@pytest.mark.parametrize("stalled", [50, 99])
def test_a_stall_does_not_hide_growth(harness, stalled):
    report = harness.c(f"""
        cl_mem kept[100];
        for (int i = 0; i < 100; i++) {{
            kept[i] = make(KIB);
            upload(kept[i], 0, KIB);
            if (i == {stalled})
                usleep(500000);
            download(kept[i], 0, 4);
        }}
        for (int i = 0; i < 100; i++)
            release(kept[i]);
    """)
    assert report.one("growth")["bytes"] == 100 * KIB


def test_a_few_long_operations_after_the_loop_show_that_it_has_stopped(harness):
    report = harness.c("""
        cl_mem parts[40];
        for (int i = 0; i < 40; i++) {
            parts[i] = make(KIB);
            upload(parts[i], 0, KIB);
        }
        usleep(500000);
        download(parts[0], 0, 4);
        for (int i = 0; i < 40; i++)
            release(parts[i]);
    """)
    assert report.all("growth") == []


@pytest.mark.parametrize(
    "keep",
    ["pass", "kept = [*kept[-30:], result]", "kept += [result] * (step < 50)"],
    ids=["nothing kept", "window", "cache that fills"],
)
def test_what_levels_off_is_no_growth(harness, keep):
    assert harness.pyopencl(LOOP.format(keep)).all("growth") == []


def test_making_many_objects_before_the_work_is_no_growth(harness):
    report = harness.c("""
        cl_mem parts[100];
        for (int i = 0; i < 100; i++) {
            parts[i] = make(KIB);
            upload(parts[i], 0, KIB);
            usleep(2000);
        }
        for (int i = 0; i < 100; i++)
            download(parts[i], 0, 4), release(parts[i]);
    """)
    assert report.all("growth") == []


def test_a_leak_on_the_device_is_not_reported_again_as_the_drivers_host_memory(harness):
    report = harness.c("""
        for (int i = 0; i < 100; i++) {
            cl_mem scratch = make(MIB);
            download(scratch, 0, 4);
            usleep(5000);
        }
    """)
    assert report.host["peak_bytes"] > 100 * 1024 * KIB
    assert report.patterns == ["memory_leak"]


HOST_LOOP = """
    import atexit, time
    kept = []
    for step in range(60):
        kept.append(bytearray(1 << 20)) # @made
        {within}
    {after}
"""


@pytest.mark.parametrize(
    ("within", "after", "grows"),
    [
        ("time.sleep(0.01)", "atexit.register(time.sleep, 1)", True),
        ("time.sleep(1 if step == 30 else 0.005)", "", True),
        ("time.sleep(0.01)", "time.sleep(1)", False),
    ],
    ids=["a slow shutdown", "a stall", "work after the loop"],
)
def test_only_the_programs_own_work_shows_that_growth_on_the_host_has_stopped(
    harness, within, after, grows
):
    script = harness.write("program.py", HOST_LOOP.format(within=within, after=after))
    report = harness.profile(sys.executable, script)
    found = [(f["made_at"]["line"], f["held_by"][:4]) for f in report.all("growth")]
    assert found == [(report.lines["made"], "kept")] * grows


@pytest.mark.parametrize("closes", [False, True])
def test_open_figures_grow_and_the_variable_of_the_newest_is_not_blamed(harness, closes):
    text = f"""
        import matplotlib
        matplotlib.use("Agg")
        import matplotlib.pyplot as plt

        def draw():
            figure = plt.figure(figsize=(10, 10))
            figure.canvas.draw()
            if {closes}:
                plt.close(figure)
                gc.collect()

        import gc, time
        gc.freeze()
        for step in range(30):
            draw()
            time.sleep(0.02)
    """
    report = harness.profile(sys.executable, harness.write("program.py", text))
    large = [f for f in report.all("growth") if f["bytes"] >= 30 * 4 * 1000 * 1000]  # The pixels.
    assert [("plt.close(figure)" in f["advice"], f["held_by"]) for f in large] == (
        [] if closes else [(True, None)]
    )
