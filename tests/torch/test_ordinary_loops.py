"""Loops as people write them. Each plan saves what arithmetic says, and its patch makes it true."""

import textwrap

import pytest

from support.harness import MIB
from support.patches import patched
from support.script_batches import outputs_of, profile_each

HEAD = """\
import io, pickle, sys
from collections import OrderedDict
import torch
import torch.nn.functional as F
from torch import nn
torch.manual_seed(0)
LONG = len(sys.argv) > 1
model = nn.Linear(4, 2048, bias=False)
def batch():
    return torch.randn(256, 4), torch.randint(2048, (256,))
def costly():
    return (torch.ones(1 << 18) * model.weight[0, 0]).tanh_().sum()
class Output(OrderedDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        super().__setattr__(key, value)
def forward(kind, x, y):
    logits = model(x)
    return kind(loss=F.cross_entropy(logits, y), logits=logits)
"""
TRAINER = """
class Trainer:
    def step(self, x, y):
        self.logits = model(x)
        {}
        self.loss = F.cross_entropy(self.logits, y)
        self.loss.backward()
trainer = Trainer()
for step in range(4):
    trainer.step(*batch())
    print(trainer.loss.item())
    {}
"""
RETAINED = """
losses = {}
for step in range(8):
    loss = costly()
    loss.backward(retain_graph=True)
    {}
    del loss
{}
"""
CHECKPOINT = """
big = nn.Linear(1024, 512, bias=False)
optimizer = torch.optim.SGD(big.parameters(), lr=0.1, momentum=0.9)
big(torch.ones(1024)).sum().backward()
optimizer.step()
optimizer.zero_grad()
file = io.BytesIO()
torch.save({"model": big.state_dict(), "optimizer": optimizer.state_dict(), "step": 1}, file)
saved = torch.load(io.BytesIO(file.getvalue()))
big.load_state_dict(saved["model"])
optimizer.load_state_dict(saved["optimizer"])
for step in range(3):
    print(torch.ones(2 << 20).sum().item(), big.weight.sum().item())
"""

# The code of the plan's one edit, the MiB that it saves, and the script. The logits are 2 MiB.
PLANNED = {
    "attribute": ("self.logits = None", 2, TRAINER.format("", "")),
    "attribute_of_several_methods": ("self.logits = None", 2, """
        class Model:
            def run(self, x):
                self.logits = model(x)
            def measure(self, y):
                self.loss = F.cross_entropy(self.logits, y)
            def optimize(self, x, y):
                self.run(x)
                self.measure(y)
                self.loss.backward()
        def main(one):
            for step in range(4):
                one.optimize(*batch())
                print(one.loss.item())
        main(Model())
    """),
    "entry_of_a_global": ('state["logits"] = None', 2, """
        state = {"step": 0}
        def train(x, y):
            state["logits"] = model(x)
            loss = F.cross_entropy(state["logits"], y)
            loss.backward()
            state["step"] += 1
        for step in range(4):
            train(*batch())
        print(state["step"], model.weight.grad.sum().item())
    """),
    "outputs_in_a_dictionary": ("del outputs", 2, """
        for step in range(4):
            outputs = forward(dict, *batch())
            loss = outputs["loss"]
            loss.backward()
            print(loss.item())
    """),
    "outputs_whose_loss_is_read_later": ('outputs["logits"] = None', 2, """
        for step in range(4):
            outputs = forward(Output, *batch())
            outputs.loss.backward()
            print(outputs.loss.item())
    """),
    "deleted_too_late": ("logits = None", 2, """
        for step in range(4):
            x, y = batch()
            logits = model(x)
            loss = F.cross_entropy(logits, y)
            loss.backward()
            print(loss.item())
            del logits, loss
    """),
    # The optimizer takes over the loaded momentum, so only the loaded weights go.
    "checkpoint": ("del saved", 2, CHECKPOINT),
    "checkpoint_with_a_part_still_read": (
        'saved["model"] = None', 2, CHECKPOINT + 'print(saved["step"])'
    ),
    # Each graph saves 2 MiB, and seven are kept while the last runs backward.
    "graphs_in_a_list_that_is_read": ("loss.detach()", 14, RETAINED.format(
        "[]", "losses.append(loss)",
        "mean = torch.stack(losses).mean()\nfor loss in losses:\n    print((loss - mean).item())",
    )),
    "graphs_in_one_of_two_lists": ("loss.detach()", 14, RETAINED.format(
        '{"loss": [], "step": []}', 'losses["loss"].append(loss); losses["step"].append(step)',
        'print(max(losses["loss"]).item())',
    )),
    "graphs_in_a_moving_average": ("(0.9 * losses + 0.1 * loss).detach()", 14, RETAINED.format(
        "0.0", "losses = 0.9 * losses + 0.1 * loss", 'print(f"{losses:.9f}")'
    )),
}  # fmt: skip

# The safety of the edit to an attribute, if there is one. Most are "attribute" with one more line.
NOT_PLANNED = {
    "read_in_an_untaken_branch": (None, TRAINER.format("", "if LONG: print(trainer.logits.shape)")),
    "held_by_a_second_attribute": (None, TRAINER.format("self.a = self.logits.view(-1)", "")),
    "owner_is_pickled": (
        "check",
        TRAINER.format("", "if sys.argv[9:]: pickle.dumps(trainer)"),
    ),
    "read_by_a_library": (None, """
        layer = nn.Linear(256, 2048, bias=False)
        del layer.weight
        for step in range(4):
            layer.weight = torch.ones(2048, 256)
            print(layer(torch.ones(256)).sum().item())
            print(torch.ones(2 << 20).sum().item())
    """),
}  # fmt: skip

# The critic's weight, and so its gradient, is 2 MiB. The peak comes before the first backward pass.
GAN = """
critic = nn.Linear(2048, 256, bias=False)
for_model = torch.optim.SGD(model.parameters(), lr=0.1)
for_critic = torch.optim.SGD(critic.parameters(), lr=0.1)
for step in range(3):
    print(torch.ones(2 << 20).sum().item(), critic.weight.sum().item())
    for_model.zero_grad()
    critic(model(torch.randn(4))).mean().backward()
    for_model.step()
    {}
    for_critic.zero_grad()
    critic(torch.randn(2048)).mean().backward()
    for_critic.step()
"""
SHARED_LOOP = """
def block(x):
    return around(x, lambda y: model(y).tanh().tanh().tanh(){})
def around(x, layer, other=None):
    return layer(x).sum()
def epoch(rows, train):
    loss = block(torch.randn(rows, 4))
    if train:
        loss.backward()
epoch(8, True)
epoch(256, False)
"""
OTHERS = {
    "gan": GAN.format(""),
    "gan_that_applies_the_sums": GAN.format("for_critic.step()"),
    "gan_that_may_apply_the_sums": GAN.format("if LONG: for_critic.step()"),
    "lambda_that_ran": SHARED_LOOP.format(""),
    "lambda_that_did_not": SHARED_LOOP.format(", lambda y: model(y)"),
    "halved_loss": """
        for step in range(3):
            loss = model(torch.randn(4)).sum()
            loss.backward()
            shown = loss / 2
            print(shown.item())
            print(model(torch.randn(256, 4)).tanh().tanh().tanh().sum().item())  # @sample
    """,
}


def findings_with(report, code):
    return [one for one in report.own_findings if one["edit"] and one["edit"]["code"] == code]


def clearings(report):
    return findings_with(report, "for_critic.zero_grad()")


def loops(harness):
    """For each script: its report, the patched script's report, and the outputs of both."""
    sources = {name: case[-1] for name, case in (PLANNED | NOT_PLANNED).items()} | OTHERS
    paths = [
        harness.write(f"{name}/program.py", HEAD + textwrap.dedent(source))
        for name, source in sources.items()
    ]
    reports = profile_each(harness, paths)
    mended = [
        harness.write(f"{name}_mended/program.py", patched(harness, report, report.planned)[path])
        for name, path, report in zip(PLANNED, paths, reports, strict=False)
    ]
    by_name = dict(zip(sources, reports, strict=True))
    gan = paths[list(sources).index("gan")]
    text = patched(harness, by_name["gan"], clearings(by_name["gan"]))[gan]
    originals = [*paths[: len(mended)], gan]
    mended.append(harness.write("gan_mended/program.py", text))
    outputs = outputs_of(harness, originals + mended, [[], ["long"]])
    after = zip(profile_each(harness, mended), outputs, outputs[len(mended) :], strict=False)
    return by_name, dict(zip([*PLANNED, "gan"], after, strict=True))


@pytest.mark.parametrize("name", PLANNED)
def test_the_plan_has_the_edit_and_comes_true(shared, name):
    code, saving, _ = PLANNED[name]
    reports, mended = shared(loops)
    before, (after, output, mended_output) = reports[name], mended[name]
    expected = pytest.approx(before.cpu["peak_bytes"] - saving * MIB, rel=0.01)
    assert [finding["edit"]["code"] for finding in before.planned] == [code]
    assert (before.cpu["planned_peak_bytes"], after.cpu["peak_bytes"]) == (expected, expected)
    assert before.cpu["floor_bytes"] <= before.cpu["planned_peak_bytes"]
    assert "raised" not in "".join(output)
    assert mended_output == output


@pytest.mark.parametrize("name", NOT_PLANNED)
def test_an_attribute_that_may_be_needed_or_frees_nothing_is_not_planned(shared, name):
    report = shared(loops)[0][name]
    found = [f["safety"] for f in report.own_findings if " = None" in f["advice"]]
    assert (report.planned, found) == ([], [safety for safety in NOT_PLANNED[name][:1] if safety])


def test_old_gradients_that_are_only_added_to_can_be_cleared_after_the_step(shared):
    reports, mended = shared(loops)
    before, (after, output, mended_output) = reports["gan"], mended["gan"]
    expected = pytest.approx(before.cpu["peak_bytes"] - 2 * MIB, rel=0.01)
    assert [one["safety"] for one in clearings(before)] == ["check"]
    assert (before.cpu["checked_peak_bytes"], after.cpu["peak_bytes"]) == (expected, expected)
    assert mended_output == output


@pytest.mark.parametrize("name", ["gan_that_applies_the_sums", "gan_that_may_apply_the_sums"])
def test_old_gradients_whose_sums_may_be_applied_are_kept(shared, name):
    assert clearings(shared(loops)[0][name]) == []


@pytest.mark.parametrize(("name", "ran"), [("lambda_that_ran", 1), ("lambda_that_did_not", 0)])
def test_a_line_is_said_not_to_have_run_only_if_one_of_its_lambdas_may_not_have(shared, name, ran):
    report = shared(loops)[0][name]
    unrun = [one for one in report["withheld"] if "not seen to run" in one["reason"]]
    found = [one["safety"] for one in findings_with(report, "with torch.no_grad():")]
    assert (found, len(unrun)) == (["check"] * ran, 1 - ran)


def test_a_line_that_saves_only_a_number_does_not_widen_no_grad(shared):
    report = shared(loops)[0]["halved_loss"]
    assert [one["change_at"]["line"] for one in report.planned] == [report.lines["sample"]]


def test_a_compiled_model_gets_its_plan_where_the_last_iteration_is_the_peak(harness):
    """What the last iteration made is released only as Python exits."""
    report = harness.torch("""
        model = torch.compile(nn.Linear(4, 2048, bias=False), backend="aot_eager")
        for rows in (128, 128, 256):
            logits = model(torch.randn(256, 4))
            loss = F.cross_entropy(logits, torch.randint(2048, (256,)))
            extra = torch.ones(rows * 2048)
            (loss + extra.mean()).backward()
    """)
    assert [finding["edit"]["code"] for finding in report.planned] == ["del logits"]
    expected = report.cpu["peak_bytes"] - 2 * MIB
    assert report.cpu["planned_peak_bytes"] == pytest.approx(expected, rel=0.01)
