"""Arrays that have no memory of their own: views of another's, and outputs that found none."""

import pytest

from support.harness import MIB

VIEWS = """
    def is_within(view, whole):
        return 0 <= view.unsafe_buffer_pointer() - whole.unsafe_buffer_pointer() < whole.nbytes

    whole = jnp.ones((4096, 1024))
    views = [jnp.from_dlpack(whole), jax.device_put(np.asarray(whole))]
    views += [jnp.from_dlpack(views[0]), jax.device_put(jax.device_get(whole)[1024:2048])]
    copies = [jax.device_put(np.asarray(whole).T), jnp.array(np.asarray(whole))]
    assert [is_within(one, whole) for one in views + copies] == [True] * 4 + [False] * 2

    spare = np.zeros(2 * MIB + 64, np.uint8)
    aligned = spare[-spare.ctypes.data % 64 :][: 2 * MIB]
    twice = [jax.device_put(aligned), jnp.from_dlpack(aligned)]
    assert is_within(*twice)

    views[0].delete()
    del whole
    ballast = jnp.ones(64 * MIB, jnp.int8)
"""


def test_memory_that_comes_back_through_dlpack_or_numpy_counts_once(each_harness):
    """There are the first array, its two copies, NumPy's own array and the ballast."""
    report = each_harness.jax(VIEWS)
    assert report.space["peak_bytes"] == pytest.approx((16 * 3 + 2 + 64) * MIB, abs=64)


def test_outputs_that_found_no_memory_are_not_alive(each_harness):
    body = """
        points = mib(16).reshape(-1)
        table = points[:, None, None] * points[None, :, None] * points[None, None, :64]  # @asks
        total = (table + 1).sum()
        print(total)
    """
    report = each_harness.jax(body, status=1)
    (failure,) = (f for f in report["failures"] if f["space"] == "jax:cpu:0")
    assert (failure["bytes"], failure["count"]) == (4 * (4 * MIB) ** 2, 1)
    assert failure["asked_at"]["line"] == report.lines["asks"]
    assert failure["alive_bytes"] // MIB == report.space["peak_bytes"] // MIB == 3 * 16
    assert "Out of memory" in report.result.stderr


def test_a_program_that_backs_off_under_a_limit_peaks_at_the_size_that_fitted(each_harness):
    report = each_harness.jax("""
        import resource
        spread = jax.jit(lambda row, count: jnp.outer(jnp.arange(count), row), static_argnums=1)
        row = mib(1)
        spread(row, 2).block_until_ready()
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 1024 * MIB, resource.RLIM_INFINITY))
        for count in (2048, 1536, 32):
            try:
                spread(row, count).block_until_ready()
            except (jax.errors.JaxRuntimeError, ValueError):
                print(count)
    """)
    assert report.result.stdout.split() == ["2048", "1536"]
    assert report.space["peak_bytes"] // MIB == 1 + 32
    assert [f["count"] for f in report["failures"] if f["space"] == "jax:cpu:0"] == [2]
