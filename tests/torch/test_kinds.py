"""The kind and the holder of each tensor, where they are easy to mistake."""

import pytest

from support.harness import KIB, MIB
from support.torch_fixtures import TORCH_PROGRAMS

CASES = """
    import torch._dynamo
    import torch.distributed as dist
    from safetensors import safe_open
    from safetensors.torch import load_file, save_file
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
    from torch.distributed.tensor.parallel import (
        ColwiseParallel, RowwiseParallel, parallelize_module)
    from torch.testing._internal.distributed.fake_pg import FakeStore
    from torch.testing._internal.two_tensor import TwoTensor

    def layers(count=4):
        return nn.Sequential(*(nn.Linear(512, 512, bias=False) for _ in range(count)))

    def two_ranks():
        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
        return init_device_mesh("cpu", (2,))

    def train(model, rows=8):
        optimizer = torch.optim.Adam(model.parameters())
        for step in range(12):
            optimizer.zero_grad()
            model(torch.ones(rows, 512)).sum().backward()
            optimizer.step()
        mib(64)

    def case_fsdp2():
        train(fully_shard(layers(), mesh=two_ranks()))

    def case_fsdp1():
        two_ranks()
        train(FullyShardedDataParallel(layers(), device_id=torch.device("cpu")))

    def split(model):
        styles = {"0": ColwiseParallel(), "1": RowwiseParallel()}
        return parallelize_module(model, two_ranks(), styles, src_data_rank=None)

    def case_tensor_parallel():
        train(split(layers(2)))

    def case_saved_shards():
        out = split(layers(2))(torch.ones(4096, 512))
        mib(64)

    def one_rank():
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)

    def case_ddp():
        one_rank()
        train(nn.parallel.DistributedDataParallel(layers()))

    def case_ddp_views():
        one_rank()
        train(nn.parallel.DistributedDataParallel(layers(), gradient_as_bucket_view=True))

    def case_wrapper():
        weight = nn.Parameter(TwoTensor(mib(1), mib(1)))
        model = nn.ParameterList([weight])
        for _ in range(12):
            model.zero_grad()
            (weight * weight).sum().backward()
        mib(64)

    def case_sparse():
        table = nn.Embedding(1024, 256, sparse=True)
        for _ in range(12):
            table.zero_grad()
            table(torch.arange(1024)).exp().sum().backward()
        mib(64)

    def case_converted():
        layers().double().requires_grad_(False)(torch.ones(1, 512, dtype=torch.float64))

    def case_by_hand():
        weights = [torch.zeros(512, 512, requires_grad=True) for _ in range(2)]
        for _ in range(3):
            x = torch.ones(256, 512, requires_grad=True)
            (x @ weights[0] @ weights[1]).sum().backward()
            with torch.no_grad():
                for weight in weights:
                    weight -= weight.grad
        mib(64)

    def case_saliency():
        model, x = layers(), torch.ones(1024, 512, requires_grad=True)  # @picture
        model(x).sum().backward()
        for _ in range(3):
            mib(64)

    def case_backward():
        model = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 64))
        for _ in range(3):
            model.zero_grad()
            model(torch.ones(8192, 64)).sum().backward()

    def case_unrolled():
        cell = nn.RNN(8, 512)
        for _ in range(3):
            cell.zero_grad()
            cell(torch.ones(4, 1, 8))[0].sum().backward()

    @torch.no_grad()
    def case_reused_layer():
        squash = nn.Tanh()
        model = nn.Sequential(nn.Linear(8, 512), squash, nn.Linear(512, 4096),
                              nn.Linear(4096, 8), squash)
        for _ in range(3):
            out = model(torch.ones(512, 8))
            out.sum()
            del out

    def case_penalty():
        critic, running = nn.Sequential(nn.Linear(512, 64), nn.Tanh(), nn.Linear(64, 1)), 0.0
        optimizer = torch.optim.SGD(critic.parameters(), lr=0.01)
        for _ in range(24):
            points = torch.randn(512, 512, requires_grad=True)
            scores = critic(points)
            (slopes,) = torch.autograd.grad(scores.sum(), points, create_graph=True)
            loss = scores.mean() + slopes.square().sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            running += loss  # @running
        print(running.item())

    WEIGHTS = {f"{i}.weight": torch.ones(512, 512) for i in range(4)}
    save_file(WEIGHTS | {"unused": mib(8)}, "weights.safetensors")
    torch.save(WEIGHTS, "weights.pt")
    del WEIGHTS

    def adopt(state):
        with torch.device("meta"):
            model = layers()
        model.load_state_dict(state, assign=True)
        return model

    def case_safetensors():
        with safe_open("weights.safetensors", "pt") as file:
            names = [name for name in file.keys() if name != "unused"]
            model = adopt({name: file.get_tensor(name) for name in names + names})

    def case_embedding():
        table = load_file("weights.safetensors")["0.weight"]
        rows = torch.nn.functional.embedding(torch.tensor([[3, 1, 2]]), table)
        mib(16).sum()

    def case_mmap():
        model = adopt(torch.load("weights.pt", mmap=True))

    def case_whole_file():
        storage = torch.UntypedStorage.from_file("weights.safetensors", False, 8 * MIB)
        part = torch.empty(0).set_(storage[MIB : 2 * MIB])
        whole = torch.empty(0).set_(storage)
        other = torch.from_file("weights.safetensors", size=MIB)

    def case_copied():
        model, state = layers(), load_file("weights.safetensors")
        model.load_state_dict(state, strict=False)
        for _ in range(3):
            mib(16).sum()

    def case_two_holders():
        with safe_open("weights.safetensors", "pt") as file:
            early, late = file.get_tensor("unused"), file.get_tensor("0.weight")
        del file
        early.sum()
        for _ in range(3):
            mib(16).sum()
        late.sum()
"""


def kinds_of_tensors(harness):
    return harness.cases(CASES, env={"GLOO_SOCKET_IFNAME": "lo"})


def rows_of(part):
    return [(row, tensor) for row in part.cpu["at_peak"] for tensor in row["tensors"]]


@pytest.mark.parametrize(
    ("case", "parameters", "gradients", "optimizer_state"),
    [
        ("fsdp2", 2, 2, 4),
        ("fsdp1", 2, 2, 4),
        ("tensor_parallel", 1, 1, 2),
        ("ddp", 4, 4, 8),
        ("ddp_views", 4, 4, 8),
        ("wrapper", 2, 2, 0),
        ("sparse", 1, 1, 0),
        ("by_hand", 2, 2, 0),
        ("saliency", 4, 4, 0),
        ("safetensors", 4, 0, 0),
        ("mmap", 4, 0, 0),
    ],
)
def test_a_models_own_memory(shared, case, parameters, gradients, optimizer_state):
    """Each weight has 1 MiB, and each of two ranks half of that. Adam keeps two moments."""
    kinds = shared(kinds_of_tensors).cases[case].cpu["kinds"]
    assert [kinds["parameters"], kinds["gradients"], kinds["optimizer_state"]] == pytest.approx(
        [parameters * MIB, gradients * MIB, optimizer_state * MIB], abs=9 * KIB
    )
    assert kinds["inputs"] == {"by_hand": MIB // 2, "saliency": 2 * MIB}.get(case, 0)


def test_a_shard_that_is_saved_is_an_activation(shared):
    kinds = shared(kinds_of_tensors).cases["saved_shards"].cpu["kinds"]
    assert (kinds["inputs"], kinds["saved_activations"]) == (8 * MIB, 4 * MIB)


def test_weights_are_parameters_before_and_after_a_conversion(shared):
    """At the peak all four are doubles, and the last is a float too."""
    space = shared(kinds_of_tensors).cases["converted"].cpu
    assert space["kinds"]["parameters"] == space["peak_bytes"] == 9 * MIB


def test_an_inputs_gradient_is_held_by_it_and_is_not_the_models(shared):
    rows = shared(kinds_of_tensors).cases["saliency"].cpu["at_peak"]
    found = {row["held_by"]: (row["kind"], row["bytes"]) for row in rows}
    assert (found["x"], found["x.grad"]) == (("inputs", 2 * MIB), ("temporaries", 2 * MIB))


@pytest.mark.parametrize("case", ["backward", "unrolled"])
def test_only_a_gradient_is_said_to_be_held_as_one(shared, case):
    rows = [row for row, _ in rows_of(shared(kinds_of_tensors).cases[case])]
    assert {row["kind"] for row in rows if ".grad" in (row["held_by"] or "")} == {"gradients"}
    assert "the backward pass" in [row["held_by"] for row in rows]


def test_a_layers_earlier_outputs_are_not_held_by_the_name_of_its_last(shared):
    rows = shared(kinds_of_tensors).cases["reused_layer"].cpu["at_peak"]
    held = {row["held_by"] for row in rows if row["kind"] == "temporaries"}
    assert "out" not in held
    assert "the operator that is running" in held


def test_a_running_total_holds_old_inputs_and_the_plan_frees_them(harness, shared):
    part = shared(kinds_of_tensors).cases["penalty"]
    assert part.cpu["kinds"]["parameters"] == 4 * (513 * 64 + 65)
    assert part.cpu["kinds"]["gradients"] <= part.cpu["kinds"]["parameters"]
    held = [row for row in part.cpu["at_peak"] if row["held_by"] == "running, through its graph"]
    assert sum(row["bytes"] for row in held) == 23 * 2 * MIB
    assert part.lines["running"] in [finding["change_at"]["line"] for finding in part.planned]

    source = harness.mended_cases(part, part.planned)
    source = source.replace("def case_", "def other_").replace("other_penalty", "case_penalty")
    mended = harness.run(TORCH_PROGRAMS / "each_case.py", harness.write("mended.py", source))
    assert mended.result.stdout in part.result.stdout
    after = mended.cases["penalty"].cpu["peak_bytes"]
    # What is worth under 1% of the peak is not in the plan.
    assert after <= part.cpu["peak_bytes"] * 1.01 - 23 * 2 * MIB
    assert part.cpu["planned_peak_bytes"] == pytest.approx(after, rel=0.02)


@pytest.mark.parametrize("case", ["safetensors", "mmap"])
def test_a_mapped_file_counts_by_the_tensors_that_are_read(shared, case):
    part = shared(kinds_of_tensors).cases[case]
    assert part.cpu["peak_bytes"] == pytest.approx(4 * MIB, abs=64)
    forms = [(one["dtype"], one["shape"]) for _, one in rows_of(part) for _ in range(one["count"])]
    assert forms == [("float32", [512, 512])] * 4


def test_overlapping_slices_of_a_file_count_once(shared):
    assert shared(kinds_of_tensors).cases["whole_file"].cpu["peak_bytes"] == (8 + 4) * MIB


def test_a_file_is_freed_only_with_its_last_slice(shared):
    cases = shared(kinds_of_tensors).cases
    copied, shared_out = cases["copied"].cpu, cases["two_holders"].cpu
    assert copied["peak_bytes"] - copied["planned_peak_bytes"] == 12 * MIB
    assert shared_out["peak_bytes"] == shared_out["planned_peak_bytes"]
    assert shared_out["peak_bytes"] == pytest.approx((16 + 8 + 1) * MIB, abs=64)


def test_a_mapped_table_keeps_its_shape_when_rows_are_looked_up(shared):
    tensors = [tensor for _, tensor in rows_of(shared(kinds_of_tensors).cases["embedding"])]
    assert [tensor["shape"] for tensor in tensors if tensor["bytes"] == MIB] == [[512, 512]]
