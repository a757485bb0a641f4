"""Small programs whose peaks follow from arithmetic: what is advised, and what never is."""

import random
import re
import shutil

import pytest

from support.harness import MIB, SANITIZED
from support.torch_fixtures import TORCH_PROGRAMS

# Each case's first comment states its peak and the peak that can be reached, in MiB.
WASTEFUL = """
    def case_chain():  # 32 to 16
        a = mib(8)
        b = a + 1
        c = b + 1
        d = c + 1
        return d.sum().item()

    def case_two_names_and_a_view():  # 24 to 16
        a = mib(8)
        same = a
        part = a[:10]
        total = (same.sum() + part.sum()).item()
        return total + mib(16).sum().item()

    def case_only_statement_of_a_loop():  # 16 to 8
        for _ in range(6):
            out = mib(8)
            print(out.shape)

    def case_read_in_a_branch():  # 24 to 16
        for step in range(6):
            out = mib(8)
            if step % 4 == 0:
                print(out.sum())
            mib(16).sum()

    def case_read_throughout_a_loop():  # 24 to 16
        table = mib(8)
        for step in range(4):
            print(table.sum())
        return mib(16).sum().item()

    def case_container():  # 32 to 16
        results = {"first": [mib(8)], "second": (mib(8),)}
        print(
            results["first"][0].sum(),
            results["second"][0].sum(),
        )
        return mib(16).sum().item()

    def case_old_gradients():  # 64 to 48
        weight = nn.Parameter(mib(16))
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for _ in range(3):
            loss = weight[:10].sum() + mib(32).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    def case_gradients_after_training():  # 64 to 48
        weight = nn.Parameter(mib(16))
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            weight[:10].sum().backward()
            optimizer.step()
        return mib(32).sum().item()

    def deep(x, scale):
        first = (x * scale).sin()
        second = first.sin().sin().sin()
        return second.sum() + first.sum()

    def case_inference():  # 24 to 16
        x, scale = mib(4), torch.ones((), requires_grad=True)
        for _ in range(3):
            print(deep(x, scale).item())

    def case_masks_that_only_the_graph_wants():  # 32 to 16
        x, scale, kept = mib(4), torch.ones((), requires_grad=True), []
        for _ in range(5):
            kept.append(F.dropout(x * scale).sum())
        return x.shape

    def made_in_a_helper(count):
        result = mib(count)
        return result, result.sum()

    def case_peak_in_an_iteration_that_no_search_saw():  # 25 to 13
        for count in range(1, 14):
            out, total = made_in_a_helper(count)
            print(F.relu(out[:1]), total)
            torch.ones(1).sum()

    def case_losses_with_graphs():  # 28 to 16
        x, scale, losses = mib(4), torch.ones((), requires_grad=True), []
        for step in range(6):
            loss = (x * scale).sin().sum()
            if step == 0:
                loss.backward()
            losses.append(loss)
        print(len(losses))

    def spread(values):
        return torch.stack(values).std().item()

    def case_losses_passed_on():  # 28 to 16
        x, scale, losses = mib(4), torch.ones((), requires_grad=True), []
        for step in range(6):
            loss = (x * scale).sin().sum()
            if step == 0:
                loss.backward()
            losses.append(loss)
        print(spread(losses))

    def train(x, scale):
        curve = []
        for step in range(6):
            loss = (x * scale).sin().sum()
            if step == 0:
                loss.backward()
            curve.append(loss)
        return step, curve

    def case_losses_returned_and_renamed():  # 28 to 16
        steps, result = train(mib(4), torch.ones((), requires_grad=True))
        same = result
        print(steps, spread(same))
"""

# Detaching what is appended would free nothing, because a second list has the same tensors.
TWO_LISTS = """
    def spread(values):
        return torch.stack(values).std().item()

    def case_the_other_is_passed_on():
        x, scale, losses, newest = mib(4), torch.ones((), requires_grad=True), [], []
        for step in range(6):
            loss = (x * scale).sin().sum()
            if step == 0:
                loss.backward()
            losses.append(loss)
            newest.insert(0, loss)
        print(spread(newest))

    def train(x, scale, newest):
        curve = []
        for step in range(6):
            loss = (x * scale).sin().sum()
            if step == 0:
                loss.backward()
            curve.append(loss)
            newest.insert(0, loss)
        return curve

    def case_the_other_is_a_parameter():
        result = train(mib(4), torch.ones((), requires_grad=True), [])
        print(spread(result))
"""

# Each would gain from an edit that is not safe. The control shows that such edits are found.
UNSAFE = """
    import contextlib, sys

    def case_control():
        out = mib(8)
        out.sum()
        mib(16)

    def case_shape_is_read_later():
        out = mib(8)
        out.sum()
        mib(16)
        return out.shape

    def case_untaken_branch():
        out = mib(8)
        out.sum()
        mib(16)
        if len(sys.argv) > 9:
            print(out)

    def case_format_string():
        out = mib(8)
        out.sum()
        mib(16)
        return f"{out.dtype}"

    def case_back_edge():
        for step in range(3):
            mib(16)
            if step > 5:
                print(out)
            out = mib(8)

    def case_closure():
        def describe():
            return out.shape
        out = mib(8)
        out.sum()
        mib(16)

    def case_handler():
        out = mib(8)
        try:
            out.sum()
            mib(16)
        except RuntimeError:
            print(out)

    def case_locals():
        out = mib(8)
        out.sum()
        mib(16)
        return len(locals())

    def case_second_holder_is_live():
        out = mib(8)
        kept = [out]
        out.sum()
        mib(16)
        return len(kept)

    def case_second_holder_is_a_library():
        out = contextlib.hidden = mib(8)
        out.sum()
        mib(16)

    def case_a_folder_would_go_too():
        import tempfile
        work = {"out": [mib(8), tempfile.TemporaryDirectory()]}
        work["out"][0].sum()
        mib(16)

    def case_numpy():
        out = mib(8)
        out.numpy().sum()
        mib(16)

    def case_dlpack():
        out = mib(8)
        out.__dlpack__()
        mib(16)

    def case_data_ptr():
        out = mib(8)
        out.data_ptr()
        mib(16)

    def case_parameters_and_optimizer_state():
        model = nn.Linear(1024, 1024)
        weight = model.weight
        optimizer = torch.optim.Adam(model.parameters())
        model(torch.ones(1024)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        state = optimizer.state[weight]["exp_avg"]
        mib(64)

    def case_backward_in_an_untaken_branch():
        x, scale = mib(4), torch.ones((), requires_grad=True)
        for _ in range(3):
            loss = (x * scale).sin().sin().sum()
            if len(sys.argv) > 9:
                loss.backward()
        return loss.shape, x.shape

    def case_losses_are_collected_for_one_backward_pass():
        x, scale, losses = mib(4), torch.ones((), requires_grad=True), []
        for _ in range(8):
            losses.append((x * scale).sin().sum())
        torch.stack(losses).sum().backward()
        return x.shape

    def case_gradients_are_read_before_they_are_cleared():
        weight = nn.Parameter(mib(16))
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for step in range(3):
            loss = weight[:10].sum() + mib(32).sum()
            if step > 5:
                print(weight.grad.shape)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    def forward(last):
        x, scale = mib(4), torch.ones((), requires_grad=True)
        return last((x * scale).sin().sin().sin()), x.shape

    def case_died_of_an_exception():
        forward(lambda h: 1 / 0)

    def case_died_of_an_operator_and_went_on():
        with contextlib.suppress(RuntimeError):
            forward(lambda h: h @ torch.ones(3))
        torch.ones(1) + 1

    def case_died_out_of_memory():
        forward(lambda h: torch.empty(1 << 60, dtype=torch.uint8))

    def case_was_killed():
        import os
        forward(lambda h: os.kill(os.getpid(), 9))
"""
STATED = re.findall(r"def case_(\w+)\(\):  # (\d+) to (\d+)", WASTEFUL)


def wasteful(harness):
    report = harness.cases(WASTEFUL)
    source = harness.mended_cases(report)
    return report, harness.run(TORCH_PROGRAMS / "each_case.py", harness.write("mended.py", source))


def unsafe(harness):
    return harness.cases(UNSAFE + TWO_LISTS)


@pytest.mark.parametrize(("case", "peak", "reachable"), STATED)
def test_the_plan_reaches_what_can_be_reached(shared, case, peak, reachable):
    before, after = (report.cases[case] for report in shared(wasteful))
    assert before.cpu["peak_bytes"] == pytest.approx(int(peak) * MIB, rel=0.001)
    assert before.cpu["planned_peak_bytes"] == pytest.approx(int(reachable) * MIB, rel=0.001)
    assert after.cpu["peak_bytes"] == pytest.approx(int(reachable) * MIB, rel=0.001)


def test_the_mended_programs_print_the_same(shared):
    before, after = shared(wasteful)
    assert "Traceback" not in before.result.stderr + after.result.stderr
    assert after.result.stdout == before.result.stdout


@pytest.mark.parametrize(
    ("case", "pattern", "words"),
    [
        ("chain", "late_deallocation", "del a"),
        ("old_gradients", "late_deallocation", "move optimizer.zero_grad() from line"),
        ("gradients_after_training", "late_deallocation", "call optimizer.zero_grad() here too"),
        ("inference", "unused_graph", "torch.no_grad()"),
        ("losses_with_graphs", "unused_graph", "store loss.item() here, not loss"),
        ("losses_passed_on", "unused_graph", "store loss.detach() here, not loss"),
        ("losses_returned_and_renamed", "unused_graph", "store loss.detach() here, not loss"),
    ],
)
def test_advice_is_in_pytorchs_terms(shared, case, pattern, words):
    planned = shared(wasteful)[0].cases[case].planned
    assert [f["pattern"] for f in planned if words in f["advice"]] == [pattern]


def test_a_saving_counts_only_when_every_holder_goes(shared):
    part = shared(wasteful)[0].cases["two_names_and_a_view"]
    assert len(part["plan"]) == 1
    assert {(f["held_by"], f["saves_bytes"]) for f in part.planned} == {
        ("a", 0),
        ("same", 0),
        ("part", 0),
    }


@pytest.mark.parametrize("case", re.findall(r"def case_(\w+)", UNSAFE))
def test_unsafe_advice_is_withheld(shared, case):
    part = shared(unsafe).cases[case]
    edits = [finding["advice"] for finding in part.own_findings if finding["edit"]]
    assert edits == (["out is not used after this line: del out."] if case == "control" else [])
    assert part.cpu["peak_bytes"] >= 16 * MIB


@pytest.mark.parametrize("case", re.findall(r"def case_(\w+)", TWO_LISTS))
def test_a_second_list_is_not_taken_for_the_first(shared, case):
    part = shared(unsafe).cases[case]
    assert part.cpu["peak_bytes"] == pytest.approx(28 * MIB, rel=0.001)
    assert not [f for f in part.planned if f["pattern"] == "unused_graph"]


def test_running_out_of_memory_says_what_was_alive_and_who_held_it(shared):
    report = shared(unsafe)
    (failure,) = report["failures"]
    assert (failure["space"], failure["bytes"]) == ("torch:cpu", 1 << 60)
    assert failure["alive_bytes"] == 5 * 4 * MIB + 4
    assert "x" in [row["held_by"] for row in failure["alive"]]
    assert report.cases["died_out_of_memory"].cpu["floor_bytes"] is None


def test_corrupted_records_never_crash_the_report(harness, shared):
    report, random_numbers = shared(wasteful)[0], random.Random(1)
    for case in ("old_gradients", "losses_with_graphs"):
        copy = harness.folder / case
        ignored = shutil.ignore_patterns("*.trace", "*.waits")
        shutil.copytree(report.folder, copy, ignore=ignored)
        (trace,) = report.folder.glob(f"*-{report.cases[case]['processes'][0]['pid']}-1.trace")
        whole = trace.read_bytes()
        # Most of the file is unused room, so only bytes that say something are changed.
        places = [at for at in range(4096, len(whole)) if whole[at]]
        for _ in range(20):
            damaged = bytearray(whole)
            for at in random_numbers.sample(places, 40):
                damaged[at] = damaged[at] & 0x80 | random_numbers.randrange(128)
            (copy / trace.name).write_bytes(damaged)
            result = harness.execute(SANITIZED, "report", "--salvage", "--all", copy)
            assert result.returncode == 0, result.stderr
