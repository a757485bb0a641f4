"""Tensors that an installed package makes on its own threads."""

from support.harness import MIB

PACKAGE = """
    import threading, torch
    from concurrent.futures import ThreadPoolExecutor

    def load(sizes):
        torch.zeros(1)  # So that the test needs no sample of the waiting line.
        with ThreadPoolExecutor(2) as pool:
            loaded = list(pool.map(lambda size: torch.ones(size), sizes))
        torch.zeros(1)
        return loaded

    go, done, cache = threading.Event(), threading.Event(), []

    def prefetch():
        go.wait()
        cache.append(torch.ones(7 << 18))
        done.set()

    threading.Thread(target=prefetch).start()
"""


def test_they_are_at_the_line_that_is_in_the_package_and_at_no_other(harness):
    (harness.folder / "site-packages" / "loader").mkdir(parents=True)
    harness.write("site-packages/loader/__init__.py", PACKAGE)
    report = harness.torch(
        """
        import sys
        sys.path.append("site-packages")
        import loader
        first = loader.load([1 << 18, 2 << 18])  # @first
        second = loader.load([5 << 18] * 2)  # @second
        torch.zeros(1); loader.go.set(); loader.done.wait(); torch.zeros(1)  # @elsewhere
        print(len(first), len(second))
        """
    )

    def made_at(mark):
        return sum(row["bytes"] for row in report.made_at(mark)) // MIB

    assert [made_at(mark) for mark in ("first", "second", "elsewhere")] == [3, 10, 0]
    assert report.cpu["peak_bytes"] // MIB == 3 + 10 + 7
