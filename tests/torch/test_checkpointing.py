"""Checkpointing is said to change results exactly where trying it does."""

import pytest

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
