"""Whole scripts, as people write them. Edits that are made from a plan's words alone give the peak
that it predicted, which is the peak that was stated beforehand to be within reach."""

import pytest

from support.harness import ROOT
from support.torch_fixtures import NO_SHORTCUTS, TORCH_PROGRAMS


@pytest.fixture(autouse=True)
def huge_pages(harness):
    """They spare these runs a quarter of their time."""
    harness.environment["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"


def test_a_training_peak_under_a_higher_evaluation_peak(harness):
    tokens, width, vocabulary = 16 * 64, 256, 8192
    parameters = 2 * vocabulary * width + vocabulary + 4 * (8 * width * width + 5 * width)
    # Each block saves its input and both sides of its activation, and the last layer its input.
    activations = tokens * width * (4 * (1 + 4 + 4) + 1)
    # Parameters and two moments; the log-probabilities, their gradient and that of the logits.
    reachable = 4 * (3 * parameters + activations + 3 * tokens * vocabulary)
    script = ROOT / "examples" / "train.py"
    report = harness.run(script, env=NO_SHORTCUTS)
    assert [f["pattern"] for f in report.planned][:2] == ["unused_graph", "late_deallocation"]
    # The second edit is worth nothing until the first has taken the higher peak away.
    assert (report.planned[1]["held_by"], report.planned[1]["saves_bytes"]) == ("logits", 0)
    # The host holds those graphs too, which is the same news.
    assert [f for f in report.all("growth") if f["space"] == "host"] == []
    mended = harness.mend(report, script)
    assert mended.cpu["peak_bytes"] == pytest.approx(reachable, rel=0.002)
    assert "No object can be freed sooner" in harness.text(mended)


# The same scripts as someone who knows PyTorch's memory would write them.
TIGHT = {
    "finetune_gpt2.py": {
        'outputs = model(**batch, labels=batch["input_ids"])\n    loss = outputs.loss': (
            'loss = model(**batch, labels=batch["input_ids"], use_cache=False).loss'
        ),
        "    optimizer.zero_grad()\n": "",
        "optimizer.step()\n": "optimizer.step()\n    optimizer.zero_grad()\n",
        "model.eval()\n": "model.eval()\ntorch.set_grad_enabled(False)\n",
    },
    "finetune_resnet.py": {
        "        optimizer.zero_grad()\n": "",
        "optimizer.step()\n": "optimizer.step()\n        optimizer.zero_grad()\n",
        "def evaluate": "@torch.no_grad()\ndef evaluate",
    },
}


@pytest.mark.parametrize("name", TIGHT)
def test_fine_tuning(harness, name):
    script = TORCH_PROGRAMS / name
    source = script.read_text()
    for wasteful, tight in TIGHT[name].items():
        assert wasteful in source
        source = source.replace(wasteful, tight)
    tight = harness.run(harness.write("tight.py", source))
    assert not tight["plan"]
    assert "No object can be freed sooner" in harness.text(tight)

    report = harness.run(script)
    assert report.cpu["peak_bytes"] > 1.1 * tight.cpu["peak_bytes"]
    assert harness.mend(report, script).cpu["peak_bytes"] <= 1.02 * tight.cpu["peak_bytes"]
    assert len(harness.text(report).splitlines()) <= 40
