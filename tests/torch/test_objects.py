"""What is said of each tensor: its form, its maker, its line and its holder."""

import pytest

from support.harness import MIB

CASES = """
    import collections, ctypes, gc, threading, time

    class Trainer:
        def __init__(self):
            self.history = []

        def fit(self):
            for step in range(4):
                loss = mib(1 + (step == 3))  # @history
                self.history.append({"loss": loss})  # @store
            del loss
            peak()

    class Slotted:
        __slots__ = ("inside",)

    def peak():
        for _ in range(3):
            mib(32).sum()

    def case_attribute():
        trainer = Trainer()
        trainer.fit()

    def fails():
        scratch = mib(1)  # @traceback
        raise ValueError

    def make_closure():
        captured = mib(1)  # @closure
        return lambda: captured

    def case_holders():
        global everywhere
        local = mib(1)  # @local
        everywhere = mib(1)  # @global
        table = {7: (None, mib(1))}  # @container
        slotted = Slotted()
        slotted.inside = mib(1)  # @slot
        view = mib(1)[10:20]  # @view
        array = mib(1).numpy()  # @array
        function = make_closure()
        try:
            fails()
        except ValueError as caught:
            error = caught
        total = mib(1, requires_grad=True).exp().sum()  # @graph
        peak()

    def case_cycle():
        gc.disable()
        node = Trainer()
        node.history = [node, mib(64)]  # @cycle
        del node
        peak()

    def case_forms():
        model = nn.Sequential(collections.OrderedDict(wide=nn.Linear(64, 4096)))
        out = model(torch.ones(256, 64))  # @forward
        halves = out.detach().to(torch.bfloat16).chunk(2)  # @cast
        loss = out.sin().sum()  # @sin
        loss.backward()  # @backward

    def case_threads():
        table = mib(8)
        spare = mib(8)
        worker = threading.Thread(target=lambda: (mib(16).sum(), table.sum()))  # @thread
        worker.start()
        worker.join()

    def case_growth():
        weight, losses = torch.ones(1024, 64, requires_grad=True), []
        for _ in range(150):
            loss = (weight * 2).sum()
            loss.backward()
            losses.append(loss)  # @grows
            time.sleep(0.004)

    class Samples(torch.utils.data.Dataset):
        def __init__(self, keeps):
            self.keeps, self.kept = keeps, []

        def __len__(self):
            return 200

        def __getitem__(self, index):
            sample = torch.ones(1024) * index
            if self.keeps:
                self.kept.append(sample)
            return sample

    def case_one_batch():
        for batch in torch.utils.data.DataLoader(Samples(keeps=False), batch_size=200):
            batch.sum()

    def case_kept_samples():
        for batch in torch.utils.data.DataLoader(Samples(keeps=True), batch_size=4):
            batch.sum()

    def case_cuda_allocator():
        # This stands in for the hardware: it reports as the caching allocator does.
        class Device(ctypes.Structure):
            _fields_ = (("type", ctypes.c_int8), ("index", ctypes.c_int8))
        sizes = [ctypes.c_int64, ctypes.c_size_t, ctypes.c_size_t, Device]
        report = ctypes.CDLL(None)._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
        fail = ctypes.CDLL(None)._ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
        report.argtypes, fail.argtypes = [ctypes.c_void_p, *sizes], sizes
        report(0x7000_0000, 8 * MIB, 8 * MIB, 20 * MIB, Device(1, 1))  # @cuda
        report(0x7080_0000, 2 * MIB, 10 * MIB, 20 * MIB, Device(1, 1))
        report(0x7080_0000, -2 * MIB, 8 * MIB, 20 * MIB, Device(1, 1))
        fail(100 * MIB, 8 * MIB, 20 * MIB, Device(1, 1))
"""


def objects(harness):
    return harness.cases(CASES)


@pytest.mark.parametrize(
    ("mark", "held_by"),
    [
        ("local", "local"),
        ("global", "everywhere"),
        ("container", "table[7][1]"),
        ("slot", "slotted.inside"),
        ("view", "view"),
        ("array", "array.base"),
        ("closure", "function.__closure__[0], through a closure"),
        ("traceback", 'error.__traceback__.f_locals["scratch"], through a traceback'),
        ("graph", "total, through its graph"),
    ],
)
def test_holders(shared, mark, held_by):
    rows = shared(objects).cases["holders"].made_at(mark)
    # A graph keeps its leaf as well as what it saved.
    expected = [MIB] * (2 if mark == "graph" else 1)
    assert [row["bytes"] for row in rows if row["held_by"] == held_by] == expected, rows


def test_a_path_leads_to_the_line_that_stores(shared):
    part = shared(objects).cases["attribute"]
    (row,) = part.made_at("history")
    assert (row["bytes"], row["held_by"]) == (5 * MIB, 'trainer.history[3]["loss"]')
    assert row["held_at"]["line"] == part.lines["store"]


def test_a_reference_cycle(shared):
    (row,) = shared(objects).cases["cycle"].made_at("cycle")
    assert row["held_by"] == "a reference cycle, through Trainer.history[1]"


def test_form_operator_and_module(shared):
    part = shared(objects).cases["forms"]
    (out,) = (row for row in part.made_at("forward") if row["bytes"] == 4 * MIB)
    assert out["tensors"] == [
        {
            "bytes": 4 * MIB,
            "count": 1,
            "dtype": "float32",
            "shape": [256, 4096],
            "sharding": None,
            "operator": "aten::linear",
            "module": "model.wide",
            "module_type": "Linear",
        }
    ]


def test_views_share_a_storage(shared):
    (row,) = shared(objects).cases["forms"].made_at("cast")
    assert (row["bytes"], row["count"], row["tensors"][0]["dtype"]) == (2 * MIB, 1, "bfloat16")


def test_the_backward_pass_names_the_forward_line(shared):
    part = shared(objects).cases["forms"]
    rows = [row for row in part.made_at("sin") if row["backward_at"]]
    # The cosine, and its product with the incoming gradient.
    assert [(row["bytes"], row["backward_at"]["line"]) for row in rows] == [
        (4 * MIB, part.lines["backward"])
    ] * 2


def test_uses_on_other_threads_count(shared):
    part = shared(objects).cases["threads"]
    assert 16 * MIB in [row["bytes"] for row in part.made_at("thread")]
    assert part.cpu["peak_bytes"] == pytest.approx(32 * MIB, abs=64)
    assert part.cpu["floor_bytes"] == pytest.approx(24 * MIB, abs=64)


def test_growth_names_the_list_and_the_remedy(shared):
    part = shared(objects).cases["growth"]
    (finding,) = (f for f in part.own_findings if f["pattern"] == "growth")
    assert finding["change_at"]["line"] == part.lines["grows"]
    assert finding["held_by"].startswith("losses[")
    assert "store loss.item() here, not loss" in finding["advice"]


@pytest.mark.parametrize(("case", "grows"), [("one_batch", False), ("kept_samples", True)])
def test_putting_one_batch_together_is_no_growth(shared, case, grows):
    patterns = [finding["pattern"] for finding in shared(objects).cases[case].own_findings]
    assert ("growth" in patterns) == grows


def test_what_a_cuda_allocator_reports(shared):
    report = shared(objects)
    (space,) = (space for space in report["spaces"] if space["name"] == "torch:cuda:1")
    assert space["peak_bytes"] == 10 * MIB
    assert space["at_peak"][0]["line"] == report.lines["cuda"]
    (failure,) = report["failures"]
    assert (failure["bytes"], failure["alive_bytes"]) == (100 * MIB, 8 * MIB)


def test_checkpointing_gives_about_the_peak_that_is_listed(harness):
    report = harness.cases("""
        from torch.utils.checkpoint import checkpoint

        def train(call):
            def block():
                return nn.Sequential(nn.Linear(64, 1024), nn.GELU(), nn.Linear(1024, 64))
            blocks = nn.ModuleList(block() for _ in range(6))
            for _ in range(2):
                x = torch.ones(1024, 64)
                for block in blocks:
                    x = call(block, x)
                x.sum().backward()

        def case_saving():
            train(lambda block, x: block(x))

        def case_recomputing():
            train(lambda block, x: checkpoint(block, x, use_reentrant=False))
    """)
    best = report.cases["saving"].cpu["checkpointing"][0]
    assert (best["module"], best["module_type"], best["count"]) == ("blocks[0]", "Sequential", 6)
    actual = report.cases["recomputing"].cpu["peak_bytes"]
    assert best["peak_bytes_after"] == pytest.approx(actual, rel=0.05)
    assert "each of the 6 Sequential from blocks[0] on" in harness.text(report)


def test_what_a_rare_line_makes_within_a_loop_has_its_holder(harness):
    report = harness.torch("""
        base = mib(1)
        for step in range(30):
            if step == 20:
                spike = mib(64)
            base.sum()
            if step == 20:
                del spike
    """)
    assert report.cpu["at_peak"][0]["held_by"] == "spike"
