"""Ways of training: the peak is torch.profiler's, the losses are untouched, and the plan holds."""

import re
import textwrap

import pytest

from support.torch_fixtures import PRELUDE, PYTHON, TORCH_PROGRAMS

# Each wastes the same: `out` is kept through the backward pass, where the peak is.
CASES = """
    import torch._dynamo
    from torch.utils.checkpoint import checkpoint
    from torch.utils.data import DataLoader, TensorDataset

    def network(activation=nn.GELU):
        block = nn.Linear(32, 512), activation(), nn.Linear(512, 32)
        return nn.Sequential(*block, nn.Linear(32, 2048))

    def data():
        return torch.randn(1024, 32), torch.randint(2048, (1024,))

    def case_plain():
        model, losses = network(), []
        optimizer = torch.optim.Adam(model.parameters(), foreach=False)
        for _ in range(5):
            x, y = data()
            out = model(x)
            loss = F.cross_entropy(out, y)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item().hex())
        return losses

    def case_autocast():
        model, losses = network(), []
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            x, y = data()
            with torch.autocast("cpu", torch.bfloat16):
                out = model(x)
                loss = F.cross_entropy(out, y)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item().hex())
        return losses

    def case_accumulation():
        model, losses = network(), []
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(6):
            x, y = data()
            out = model(x)
            loss = F.cross_entropy(out, y) / 2
            loss.backward()
            if step % 2:
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.item().hex())
        return losses

    def case_checkpointing():
        model, losses = network(), []
        for step in range(4):
            x, y = data()
            hidden = checkpoint(model[:3], x.requires_grad_(), use_reentrant=step % 2 == 1)
            out = model[3](hidden)
            loss = F.cross_entropy(out, y)
            loss.backward()
            losses.append(loss.item().hex())
        return losses

    def case_in_place():
        model, losses = network(lambda: nn.ReLU(inplace=True)), []
        for _ in range(3):
            x, y = data()
            out = model(x)
            out.mul_(0.5)
            out[:, 0] += 1
            loss = F.cross_entropy(out, y)
            loss.backward()
            losses.append(loss.item().hex())
        return losses

    def case_foreach():
        model, losses = network(), []
        optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
        for _ in range(3):
            x, y = data()
            out = model(x)
            loss = F.cross_entropy(out, y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item().hex())
        return losses

    def case_fused():
        model, losses = network(), []
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        for _ in range(3):
            x, y = data()
            out = model(x)
            loss = F.cross_entropy(out, y)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item().hex())
        return losses

    def case_workers():
        model, losses = network(), []
        dataset = TensorDataset(torch.randn(3072, 32), torch.randint(2048, (3072,)))
        for x, y in DataLoader(dataset, batch_size=1024, num_workers=2, shuffle=True):
            out = model(x)
            loss = F.cross_entropy(out, y)
            loss.backward()
            losses.append(loss.item().hex())
        return losses
"""
every_case = pytest.mark.parametrize("case", re.findall(r"def case_(\w+)", CASES))
EACH_CASE = TORCH_PROGRAMS / "each_case.py"


def training(harness):
    return harness.cases(CASES)


def training_under_the_profiler_alone(harness):
    script = harness.write("cases.py", PRELUDE + textwrap.dedent(CASES))
    return harness.execute(PYTHON, EACH_CASE, script, "--profiler")


def profilers_peaks(result):
    return {name: int(peak) for name, peak in re.findall(r"peak of (\w+) is (\d+)", result.stderr)}


@every_case
def test_the_peak_is_that_of_the_profilers_memory_events(shared, case):
    expected = profilers_peaks(shared(training_under_the_profiler_alone))[case]
    assert shared(training).cases[case].cpu["peak_bytes"] == pytest.approx(expected, rel=0.01)


def test_losses_are_those_of_a_plain_run(shared):
    plain = shared(training_under_the_profiler_alone).stdout
    assert len(plain.splitlines()) == CASES.count("def case_")
    assert shared(training).result.stdout == plain


def test_beside_torch_profiler_both_see_what_they_see_alone(harness, shared):
    both, alone = harness.cases(CASES, "--profiler"), shared(training_under_the_profiler_alone)
    assert both.result.stdout == alone.stdout
    assert profilers_peaks(both.result) == pytest.approx(profilers_peaks(alone), rel=0.01)
    peaks = {name: part.cpu["peak_bytes"] for name, part in both.cases.items()}
    assert peaks == pytest.approx(profilers_peaks(alone), rel=0.01)


def test_each_plan_comes_true(harness, shared):
    report = shared(training)
    source = harness.mended_cases(report)
    mended = harness.run(EACH_CASE, harness.write("mended.py", source))
    assert mended.result.stdout == report.result.stdout
    for name, part in report.cases.items():
        assert "out is not used after this line: del out." in [f["advice"] for f in part.planned]
        # The logits are 1024 by 2048, and under autocast two bytes each.
        logits = 1024 * 2048 * (2 if name == "autocast" else 4)
        after = mended.cases[name].cpu["peak_bytes"]
        assert after <= (part.cpu["peak_bytes"] - logits) * 1.02, name
        assert part.cpu["planned_peak_bytes"] == pytest.approx(after, rel=0.02), name


@pytest.mark.parametrize("case", ["plain", "foreach", "fused"])
def test_kinds_at_the_peak(shared, case):
    kinds = shared(training).cases[case].cpu["kinds"]
    parameters = 4 * (33 * 512 + 513 * 32 + 33 * 2048)
    assert kinds["parameters"] == parameters
    # Two moments for each, and a count of steps for each of the six.
    assert kinds["optimizer_state"] == 2 * parameters + 6 * 4
    assert kinds["inputs"] == 1024 * (32 * 4 + 8)
    # Both sides of the activation, the last layer's input, and the log-probabilities.
    assert kinds["saved_activations"] == 1024 * 4 * (512 + 512 + 32 + 2048)
    # The logits, and the gradients of the log-probabilities and of the logits.
    assert kinds["temporaries"] == pytest.approx(3 * 1024 * 2048 * 4, abs=64)


def test_accumulated_gradients_are_counted_and_kept(shared):
    part = shared(training).cases["accumulation"]
    assert part.cpu["kinds"]["gradients"] == part.cpu["kinds"]["parameters"]
    assert not [advice for advice in part.advice if "zero_grad" in advice]


def test_workers_have_spaces_of_their_own(shared):
    report = shared(training)
    parent = report.cases["workers"]["processes"][0]["pid"]
    workers = {process["pid"] for process in report["processes"] if process["parent"] == parent}
    peaks = [
        s["peak_bytes"] for s in report["spaces"] if s["pid"] in workers and s["name"] != "host"
    ]
    assert len(peaks) == 2
    assert min(peaks) >= 1024 * (32 * 4 + 8)
