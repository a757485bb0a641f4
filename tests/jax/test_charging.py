"""XLA's threads work for the line that called, which is neither the traced one nor the `print`."""

from support.harness import MIB


def test_work_and_host_memory_go_to_the_calling_line(each_harness):
    report = each_harness.jax("""
        @jax.jit
        def heavy(a):
            return jax.lax.fori_loop(0, 12, lambda _, b: jnp.tanh(b @ b), a)  # @traced

        a = mib(4)
        heavy(a).block_until_ready()
        spent = time.process_time()
        for _ in range(4):
            result = heavy(a)  # @call
            print(np.asarray(result)[0, 0])  # @print
        print(time.process_time() - spent)
    """)
    spent = float(report.result.stdout.split()[-1])
    call, printing = report.line("call"), report.line("print")
    assert call["cpu_s"] > 0.7 * spent
    assert printing["cpu_s"] < 0.15 * spent
    assert call["alloc_bytes"] >= 4 * 4 * MIB > 4 * printing["alloc_bytes"]
    assert [place["line"] for place in printing["waits_for"]] == [report.lines["call"]]
    traced = [row for row in report["lines"] if row["line"] == report.lines["traced"]]
    assert sum(row["cpu_s"] for row in traced) < 0.15 * spent
