"""The check of the layers passes a lawful tree, and names each kind of fault."""

import sys

import pytest

from support.harness import ROOT

LAWFUL = {
    "base/text.h": [],
    "probes/cuda/cuda.h": ["base/text.h"],
    "probes/torch/torch.h": ["probes/torch/runtime/shim.h"],
    "probes/torch/runtime/shim.h": ["stdio.h"],
    "model/run.h": ["base/text.h", "model/tensors/pool.h"],
    "model/tensors/pool.h": ["model/steps/step.h"],
    "model/steps/step.h": [],
    "report/text.h": ["model/run.h"],
}


def check(harness, files):
    for name, headers in files.items():
        harness.write(f"src/{name}", "".join(f'#include "{header}"\n' for header in headers))
    return harness.execute(sys.executable, ROOT / "scripts" / "check_layers.py")


def test_a_lawful_tree_passes(harness):
    result = check(harness, LAWFUL)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("name", "header", "fault"),
    [
        ("model/run.c", "report/text.h", "report is a higher layer than model"),
        ("model/run.c", "../report/text.h", "report is a higher layer than model"),
        ("probes/torch/runtime/shim.cpp", "probes/cuda/cuda.h", "one probe includes another"),
        ("model/steps/step.c", "model/run.h", "model/steps -> model -> model/tensors -> model/st"),
        ("extras/more.c", "base/text.h", "extras is not a layer"),
    ],
)
def test_one_wrong_include_fails_and_is_named(harness, name, header, fault):
    result = check(harness, {**LAWFUL, name: [header]})
    assert result.returncode == 1
    assert fault in result.stdout
    assert f"src/{name}:1: includes {header}" in result.stdout
