"""Edits that look safe at their own line, and would break or change the program somewhere else."""

import re

import pytest

from support.torch_fixtures import TORCH_PROGRAMS

CASES = """
    import contextlib, sys
    from elsewhere import History, gradient_norm

    def network():
        model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256))
        return model, torch.optim.SGD(model.parameters(), lr=0.1)

    class Residual(nn.Linear):
        def forward(self, x):
            x = x + super().forward(x.relu())
            return x.tanh()

    def case_residual_sum():
        model = nn.Sequential(*[Residual(128, 128) for _ in range(3)])
        for _ in range(3):
            model(torch.randn(256, 128)).square().mean().backward()
        for _ in range(4):
            print(model(torch.randn(4096, 128)).sum().item())

    def case_features_from_a_hook():
        model, optimizer = network()
        features = {}
        def keep(module, arguments, out):
            features["h"] = out
        model[1].register_forward_hook(keep)
        for _ in range(3):
            optimizer.zero_grad()
            loss = model(torch.randn(1024, 256)).square().mean() + features["h"].mean()
            loss.backward()
            optimizer.step()
            print(loss.item(), model(torch.randn(2048, 256)).sum().item())

    def update(loss):
        loss.backward()

    def case_backward_in_a_helper_that_never_ran():
        model, _ = network()
        for _ in range(6):
            loss = model(torch.randn(2048, 256)).square().mean()
            if loss.item() > 1000:
                update(loss)

    def finish(values):
        if torch.stack(values).sum().item() > 1000:
            torch.stack(values).sum().backward()

    def collect(model):
        pieces = []
        for _ in range(6):
            loss = model(torch.randn(1024, 256)).square().mean()
            pieces.append(loss)
        return pieces

    def case_backward_on_the_calling_line():
        finish(collect(nn.Sequential(nn.Linear(256, 256), nn.ReLU())))

    def case_backward_in_the_caller():
        result = collect(nn.Sequential(nn.Linear(256, 256), nn.ReLU()))
        finish(result)

    class Parts:
        def __init__(self):
            self.terms = []
        def remember(self, loss):
            self.terms.append(loss)

    def case_backward_inside_a_print():
        model, parts = nn.Sequential(nn.Linear(256, 256), nn.ReLU()), Parts()
        for _ in range(6):
            parts.remember(model(torch.randn(1024, 256)).square().mean())
        print(finish(parts.terms))

    def case_gradients_read_in_another_file():
        model, optimizer = network()
        for step in range(6):
            optimizer.zero_grad()
            model(torch.randn(64, 256)).square().mean().backward()
            optimizer.step()
            mib(8)
            if step == 10:
                print(gradient_norm(model))

    @contextlib.contextmanager
    def skip_errors():
        with contextlib.suppress(ValueError):
            yield

    def case_own_context_manager_swallows():
        for step in range(4):
            with skip_errors():
                x = mib(int("8" if step != 2 else "eight"))
            print(x.sum().item())
            mib(16)

    class Meter:
        total = 0
        def add_up(self, value):
            self.total += value

    def case_meter_also_gets_numbers():
        model, _ = network()
        losses, others = Meter(), Meter()
        for step in range(12):
            loss = model(torch.randn(1024, 256)).square().mean()
            if step % 4 == 0:
                loss.backward()
            losses.add_up(loss)
            others.add_up(0.5)
        print(losses.total.item(), others.total)

    def case_store_in_another_file():
        model, _ = network()
        history = History()
        for step in range(12):
            loss = model(torch.randn(1024, 256)).square().mean()
            if step % 4 == 0:
                loss.backward()
            history.add(loss)
        print(spread(history.records))

    def spread(values):
        return torch.stack(values).std().item()

    def case_fused_attention():
        layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
        encoder = nn.TransformerEncoder(layer, 2).eval()
        mask = torch.arange(64)[None] >= torch.randint(8, 65, (32, 1))
        for _ in range(4):
            pooled = encoder(torch.randn(32, 64, 64), src_key_padding_mask=mask).mean(1)
            print(pooled.abs().mean().item())
"""
ELSEWHERE = """
    class History:
        def __init__(self):
            self.records = []

        def add(self, loss):
            self.records.append(loss)

    def gradient_norm(model):
        return sum(weight.grad.norm().item() for weight in model.parameters())
"""


def reaching(harness):
    harness.write("elsewhere.py", ELSEWHERE)
    harness.environment["PYTHONPATH"] = str(harness.folder)
    report = harness.cases(CASES)
    own = [f for f in report.planned if f["change_at"]["file"].endswith("cases.py")]
    mended = harness.write("mended.py", harness.mended_cases(report, own))
    return report, harness.plain(TORCH_PROGRAMS / "each_case.py", mended)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("residual_sum", "detach"),
        ("features_from_a_hook", "detach"),
        ("backward_in_a_helper_that_never_ran", "no_grad"),
        ("backward_on_the_calling_line", r"no_grad|detach|item\("),
        ("backward_in_the_caller", r"no_grad|detach|item\("),
        ("backward_inside_a_print", r"no_grad|detach|item\("),
        ("gradients_read_in_another_file", "here too"),
        ("own_context_manager_swallows", "del x"),
        ("meter_also_gets_numbers", r"store value\."),
        ("store_in_another_file", r"item\(\)"),
    ],
)
def test_the_edit_is_not_advised(shared, case, words):
    part = shared(reaching)[0].cases[case]
    assert part.cpu["peak_bytes"] > 0
    assert not [advice for advice in part.advice if re.search(words, advice)]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("meter_also_gets_numbers", "if it is a tensor"),
        ("store_in_another_file", "store loss.detach() here"),
        ("fused_attention", "set_fastpath_enabled(False)"),
    ],
)
def test_the_safe_form_is(shared, case, words):
    assert words in " ".join(shared(reaching)[0].cases[case].advice)


def test_what_is_planned_changes_no_result(shared):
    report, mended = shared(reaching)
    assert "Traceback" not in report.result.stderr
    assert mended == report.result.stdout


def test_a_global_that_others_read_stays_and_a_hook_keeps_its_graph(harness):
    harness.write("summary.py", "import __main__\ndef show(): print(__main__.big.shape)")
    report = harness.torch("""
        import summary
        big = mib(8)
        big.sum()
        def watch(module, arguments, out):
            out.register_hook(print)
        model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256))
        model[0].register_forward_hook(watch)
        for _ in range(3):
            print(model(torch.randn(8192, 256)).sum().item())
        summary.show()
    """)
    assert report.cpu["peak_bytes"] > 16 << 20
    assert not [advice for advice in report.advice if re.search("del big|no_grad", advice)]
