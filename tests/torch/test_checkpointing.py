"""Checkpointing is said to change results exactly where trying it does."""

import pytest

from support.forms import assert_forms_agree
from support.patches import patched
from support.script_batches import outputs_of, profile_each

SCRIPT = """\
import random, sys
from random import uniform
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop
torch.manual_seed(0)
random.seed(0)
rng, noted = random.Random(0), []
def jitter(x):
    return x + random.random()
def doubled(x):
    return x * 2
def note(module, given, out):
    noted.append(len(out))
def hooked(layer, _):
    return layer
class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(8))
        self.register_buffer("spread", torch.ones(8))
        self.calls, self.sizes = 0, []
    def count(self):
        self.calls += 1
class Own(Base):
    def forward(self, x):
        {line}
        return x.sin()
def block():
    return nn.Sequential(nn.Conv1d(8, 8, 1), {layer}, nn.Tanh(), nn.GELU(), nn.Softplus())
blocks = nn.ModuleList(block() for _ in range(4))
for step in range(3):
    x = torch.randn(16, 8, 64)
    with set_checkpoint_early_stop(False):
        for one in blocks:
            x = checkpoint(one, x, use_reentrant=False) if sys.argv[1:] else one(x)
    x.mean().backward()
layer = blocks[0][1]
print(x.sum().item(), blocks[0][0].bias.grad.tolist(), [b.tolist() for b in layer.buffers()])
print(getattr(layer, "calls", 0), getattr(layer, "sizes", 0), noted)
"""
# A layer of each block, or a line of the forward pass of the user's own layer.
LAYERS = {
    "batch_norm": "nn.BatchNorm1d(8)",
    "frozen_batch_norm": "nn.BatchNorm1d(8).eval()",
    "batch_norm_without_statistics": "nn.BatchNorm1d(8, track_running_stats=False)",
    "instance_norm": "nn.InstanceNorm1d(8, track_running_stats=True)",
    "group_norm": "nn.GroupNorm(2, 8)",
    "spectral_norm": "spectral_norm(nn.Conv1d(8, 8, 1))",
    "dropout": "nn.Dropout()",
    "in_place_activation": "nn.ReLU(inplace=True)",
    "hook_that_appends": "hooked(own := nn.Tanh(), own.register_forward_hook(note))",
    "hook_that_scales": "hooked(own := nn.Tanh(), own.register_forward_hook(lambda *a: a[2] * 2))",
}
LINES = {
    "functional_batch_norm": "x = F.batch_norm(x, self.mean, self.spread, training=True)",
    "average_in_place": "self.mean.lerp_(x.detach().mean((0, 2)), 0.1)",
    "average_replaced": "self.mean = 0.9 * self.mean + 0.1 * x.detach().mean((0, 2))",
    "counter_in_a_base_class": "self.count()",
    "list": "self.sizes.append(len(x))",
    "pythons_generator": "x = x + random.random()",
    "generator_of_its_own": "x = x + rng.random()",
    "imported_draw": "x = x + uniform(0, 1)",
    "draw_in_a_function": "x = jitter(x)",
    "pure_function": "x = doubled(x)",
    "only_reads": "x = x + self.mean[:, None]",
    "only_remembers": "self.size = len(x)",
}
SOURCES = {name: SCRIPT.format(layer=layer, line="pass") for name, layer in LAYERS.items()} | {
    name: SCRIPT.format(layer="Own()", line=line) for name, line in LINES.items()
}


def checkpointed(harness):
    paths = [harness.write(f"{name}/program.py", source) for name, source in SOURCES.items()]
    results = zip(
        profile_each(harness, paths), outputs_of(harness, paths, [[], ["x"]]), strict=True
    )
    return dict(zip(SOURCES, results, strict=True))


@pytest.mark.parametrize("name", SOURCES)
def test_results_are_said_to_change_if_they_do(shared, name):
    report, (plain, with_checkpoints) = shared(checkpointed)[name]
    assert "raised" not in plain + with_checkpoints
    (row,) = (row for row in report.cpu["checkpointing"] if row["module_type"] == "Sequential")
    assert row["results"] == ("same" if plain == with_checkpoints else "changes")
    assert (row["reason"] is None) == (row["results"] == "same")


@pytest.mark.parametrize(("name", "is_said"), [("batch_norm", True), ("group_norm", False)])
def test_the_text_and_the_page_say_so(harness, shared, name, is_said):
    report, page = shared(checkpointed)[name][0], harness.folder / "page.html"
    assert harness.peakline("report", "--salvage", "--html", page, report.folder).returncode == 0
    for shown in (harness.text(report, "--salvage"), page.read_text()):
        assert "each of the 4 Sequential" in shown
        assert ("This changes results: BatchNorm1d would update" in shown) == is_said
    assert_forms_agree(harness, report, "--salvage")


TRAINING = """\
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
torch.manual_seed(0)
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear({width}, 4 * {width}), nn.Linear(4 * {width}, {width})
    def forward(self, x):
        return x + self.down({inner})
blocks, head = nn.ModuleList(Block() for _ in range(6)), nn.Linear({width}, {classes})
optimizer = torch.optim.SGD([*blocks.parameters(), *head.parameters()], lr=0.01)
for step in range(3):
    x = torch.randn(512, {width})
    for block in blocks:
        x = block(x)
    logits = head(x)
    loss = F.cross_entropy(logits, torch.zeros(512, dtype=torch.long))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
"""
GELU = "F.gelu(self.up(x))"
# These are not saved, but they are made again when a block is run again.
SCORES = "(x @ x.T / 4).softmax(1) @ self.up(x)"
COPIES = "self.up(x).repeat(24, 1, 1).mean(0).sin().cos().tanh()"
# This is the peak only once the activations have gone.
LATER = "first = torch.ones(1_100_000)\nprint(first.sum())\nsecond = torch.ones(1_100_000)\n"
MODELS = {
    "large_logits": TRAINING.format(width=32, classes=1024, inner=GELU),
    "large_gradients": TRAINING.format(width=128, classes=64, inner=GELU),
    "attention": TRAINING.format(width=16, classes=512, inner=SCORES),
    "temporaries": TRAINING.format(width=16, classes=128, inner=COPIES),
    "later_peak": TRAINING.format(width=32, classes=1024, inner=GELU) + LATER,
}
# Not predicted: the generator's state, of each of the six calls and of one that is being run again.
RANDOM_STATES = 7 * 5056


def planned_and_checkpointed(harness):
    paths = [harness.write(f"{name}/program.py", source) for name, source in MODELS.items()]
    rows, edited = [], []
    for name, path, report in zip(MODELS, paths, profile_each(harness, paths), strict=True):
        (row,) = (row for row in report.cpu["checkpointing"] if row["module_type"] == "Block")
        (whole,) = (one for one in report.cpu["suggestions"] if "the 6 Block" in one["advice"])
        rows.append((report, row, whole))
        for further in [], [report["findings"][index] for index in whole["findings"]]:
            source = patched(harness, report, report.planned + further)[path]
            source = source.replace("block(x)", "checkpoint(block, x, use_reentrant=False)")
            edited.append(harness.write(f"{name}-{len(edited)}/program.py", source))
    peaks = [report.cpu["peak_bytes"] for report in profile_each(harness, edited)]
    return {name: (*rows[i], *peaks[2 * i : 2 * i + 2]) for i, name in enumerate(MODELS)}


@pytest.mark.parametrize("name", MODELS)
def test_the_plan_and_checkpointing_together_give_the_predicted_peak(shared, name):
    report, row, whole, peak, further_peak = shared(planned_and_checkpointed)[name]
    assert report.planned
    assert "x = block(x)" in MODELS[name].splitlines()[whole["at"]["line"] - 1]
    assert 0 <= peak - row["peak_bytes_after"] <= RANDOM_STATES
    assert 0 <= further_peak - whole["peak_bytes_after"] <= RANDOM_STATES
    assert (further_peak < peak) == ("del first" in whole["advice"]) == (name == "later_peak")
