"""The pytest plugin, in a pytest of its own."""

import re
import sys

TESTS = """
    import pytest
    pytestmark = pytest.mark.peak_memory("10 MiB")

    @pytest.fixture
    def data():
        return bytes(64 << 20)

    def test_fits_without_its_fixture(data):
        bytes(9 << 20)

    def test_over():
        small = bytes(1 << 20)
        large = bytes(12 << 20)  # @large

    @pytest.mark.peak_memory(20 << 20)
    def test_nearer_mark_wins():
        bytes(12 << 20)

    def test_own_failure():
        assert bytes(12 << 20) == b""

    @pytest.mark.peak_memory("1 GiB", space="torch:cpu")
    def test_absent_space():
        pass

    def test_paused():
        import peakline
        peakline.pause()
        bytes(12 << 20)
        peakline.resume()

    @pytest.mark.peak_memory("1,5 GB")
    def test_ambiguous():
        pass
"""


def test_each_failure_says_why(harness):
    harness.write("test_it.py", TESTS)
    output = harness.execute(sys.executable, "-m", "pytest", "--strict-markers").stdout
    assert "5 failed, 2 passed" in output
    parts = re.split(r"\n_+ test_(\w+) _+\n", output.partition("short test summary")[0])
    reasons = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert "over the limit of 10 MiB" in reasons["over"]
    assert re.search(rf"12.0 MiB ×1 +test_it.py:{harness.lines['large']} +large", reasons["over"])
    assert "AssertionError" in reasons["own_failure"]
    assert "peak_memory" not in reasons["own_failure"]
    assert "the run has no space torch:cpu" in reasons["absent_space"]
    assert "measuring was paused" in reasons["paused"]
    assert "is no size" in reasons["ambiguous"]


def test_a_mark_that_a_fixture_adds_counts(harness):
    source = """
        import pytest
        @pytest.fixture
        def limit(request):
            request.applymarker(pytest.mark.peak_memory("1 MiB"))
        def test_over(limit):
            bytes(2 << 20)
    """
    harness.write("test_it.py", source)
    assert "over the limit of 1 MiB" in harness.execute(sys.executable, "-m", "pytest").stdout


def test_unused_it_loads_nothing(harness):
    source = """
        import sys
        def test_modules():
            assert [m for m in sys.modules if "peakline." in m] == ["peakline.pytest_plugin"]
            assert "libpeakline" not in open("/proc/self/maps").read()
    """
    harness.write("test_it.py", source)
    assert "1 passed" in harness.execute(sys.executable, "-m", "pytest").stdout
