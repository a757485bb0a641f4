"""Whole scripts in which a line that the short run does not reach bears on an edit, each beside the
same script without that line. And ordinary scripts, which must keep their plans."""

import re
import textwrap

import pytest

from support.patches import patched
from support.script_batches import outputs_of, profile_each

HEAD = """\
import sys
import torch
from torch import nn
torch.manual_seed(0)
LONG = len(sys.argv) > 1
def deep():
    return nn.Sequential(*[nn.Sequential(nn.Linear(32, 32), nn.Tanh()) for _ in range(8)])
def data(rows=256):
    return torch.randn(rows, 32)
"""
INPUTS = [[], ["long"]]

# The edit, what becomes of it, and the script. Its twin has `pass` for the line marked @cause.
HAZARDS = {
    "loss_joins_after_a_warm_up": ("no_graph", "withheld", """
        net, aux = nn.Linear(32, 32), deep()
        for step in range(6 if LONG else 3):
            x = data()
            extra = aux(x).square().mean()
            loss = net(x).square().mean()
            if step >= 4:
                loss = loss + extra  # @cause
            loss.backward()
        print(aux[0][0].weight.grad is None)
    """),
    "backward_in_a_callback": ("no_graph", "withheld", """
        policy, scores = deep(), []
        def learn():
            torch.stack(scores).sum().backward()  # @cause
            scores.clear()
        listeners = [learn]
        for step in range(8):
            scores.append(policy(data()).mean())
            if LONG and step % 4 == 3:
                for listener in listeners:
                    listener()
        print(len(scores))
    """),
    "backward_in_a_decorator": ("no_graph", "withheld", """
        model = deep()
        def learning(function):
            def wrapper():
                result = function()
                if LONG:
                    result.backward()  # @cause
                return result
            return wrapper
        @learning
        def score():
            return model(data()).mean()
        print([score().item() for _ in range(3)])
    """),
    "features_from_a_hook": ("no_graph", "withheld", """
        model, seen = deep(), {}
        for layer in model[:1]:
            layer.register_forward_hook(lambda module, given, out: seen.update(first=out.mean()))
        for step in range(3):
            print(model(data()).sum().item())
            if LONG:
                seen["first"].backward()  # @cause
    """),
    "penalty_kept_by_forward": ("no_graph", "withheld", """
        class Coder(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = deep()
            def forward(self, x):
                code = self.body(x)
                self.penalty = code.abs().mean()
                return code.argmax(1)
        def regularise(module):
            module.penalty.backward()  # @cause
        coder = Coder()
        for step in range(3):
            print(coder(data()).sum().item())
            if LONG:
                regularise(coder)
    """),
    "backward_as_a_value": ("no_graph", "check", """
        model = deep()
        finish = torch.autograd.backward if LONG else id
        for step in range(3):
            loss = model(data()).mean()
            print(loss.item())
            finish(loss)  # @cause
    """),
    "backward_is_mapped": ("no_graph", "withheld", """
        model = deep()
        for step in range(3):
            loss = model(data()).mean()
            print(loss.item())
            if LONG:
                list(map(torch.Tensor.backward, [loss]))  # @cause
    """),
    "method_chosen_by_name": ("no_graph", "check", """
        model, action = deep(), "backward" if LONG else "item"
        for step in range(3):
            loss = model(data()).mean()
            print(loss.item())
            getattr(loss, action)()  # @cause
    """),
    "captured_by_a_pattern": ("no_graph", "withheld", """
        model = deep()
        for step in range(3):
            result = {"loss": model(data()).mean(), "learns": LONG}
            match result:
                case {"learns": True, "loss": found}:
                    found.backward()  # @cause
            print(result["loss"].item())
    """),
    "carried_by_an_exception": ("no_graph", "withheld", """
        model = deep()
        def inspect(value):
            if LONG:
                raise ValueError(value)  # @cause
        for step in range(3):
            loss = model(data()).mean()
            try:
                inspect(loss)
            except ValueError as error:
                error.args[0].backward()
            print(loss.item())
    """),
    "scaled_within_the_lines": ("no_graph", "check", """
        net, aux = nn.Linear(32, 32), deep()
        for step in range(3):
            loss = net(data()).mean()
            first = aux(data()).mean().item()
            if LONG:
                loss *= 2  # @cause
            second = aux(data()).mean().item()
            loss.backward()
        print(first, second, net.bias.grad.sum().item())
    """),
    "requires_grad_is_read": ("no_graph", "check", """
        model, total = deep(), 0
        for step in range(4):
            total += model(data()).square().mean()
        print(total.requires_grad)  # @cause
    """),
    "tensor_is_printed": ("no_graph", "check", """
        model = deep()
        for step in range(3):
            out = model(data())
            print(f"{out[0]}")  # @cause
            print(f"{out.mean()} {out.max():.3f}")
    """),
    "grad_mode_is_asked": ("no_graph", "check", """
        model = deep()
        def noise():
            print(torch.is_grad_enabled())  # @cause
            return data()
        for step in range(3):
            print(model(noise()).sum().item())
    """),
    "library_that_did_not_run": ("no_graph", "check", """
        model = deep()
        for step in range(3):
            score = model(data()).mean()
            if len(sys.argv) > 9:
                import explain
                explain.saliency(score)  # @cause
            print(score.item())
    """),
    "number_instead_of_a_loss": ("detach", "check", """
        model, losses = deep(), []
        for step in range(6):
            loss = model(data()).square().mean()
            if step == 0:
                loss.backward()
            if LONG:
                loss = 0.0  # @cause
            losses.append(loss)
        print(len(losses))
    """),
    "list_given_to_a_constructor": ("no_graph", "withheld", """
        class Memory:
            def __init__(self, rows):
                self.rows = rows
            def save(self, value):
                self.rows.append(value)
        model, items, total = deep(), [], 0
        memory = Memory(items)
        for step in range(6):
            total += model(data()).square().mean()
        memory.save(total)
        data(4096).sum()
        if LONG:
            items.pop().backward()  # @cause
        print(len(items))
    """),
    "read_in_an_untaken_branch": ("delete", "withheld", """
        out = data(4096)
        print(out.sum().item())
        print(data(8192).sum().item())
        if LONG:
            print(out.shape)  # @cause
    """),
    "read_by_a_function": ("delete", "withheld", """
        def describe():
            print(out.shape)  # @cause
        out = data(4096)
        print(out.sum().item())
        print(data(8192).sum().item())
        if LONG:
            describe()
    """),
    "read_through_saved_globals": ("delete", "withheld", """
        names = {}
        names = globals()  # @cause
        out = data(4096)
        print(out.sum().item())
        print(data(8192).sum().item(), "out" in names)
    """),
    "weak_reference": ("delete", "check", """
        import weakref
        out, alive = data(4096), list
        alive = weakref.ref(out)  # @cause
        print(out.sum().item())
        print(data(8192).sum().item(), alive() is None)
    """),
    "weak_dictionary": ("delete", "check", """
        from weakref import WeakValueDictionary
        out, cache = data(4096), WeakValueDictionary()
        cache["out"] = out  # @cause
        print(out.sum().item())
        print(data(8192).sum().item(), len(cache))
    """),
    "name_is_looked_for": ("delete", "withheld", """
        out = data(4096)
        print(out.sum().item())
        print(data(8192).sum().item())
        print("out" in dir())  # @cause
    """),
    "old_gradients_read_by_a_property": ("move_call", "withheld", """
        model = nn.Linear(32, 1024)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        class Monitor:
            @property
            def is_fresh(self):
                return model.bias.grad is None  # @cause
        monitor = Monitor()
        for step in range(3):
            loss = model(data(1)).mean() + data(4096).mean()
            if LONG:
                print(monitor.is_fresh)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    """),
    "old_gradients_read_by_a_hook": ("move_call", "withheld", """
        model = nn.Linear(32, 1024)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        def watch(module, given):
            print(module.bias.grad is None)  # @cause
        model.register_forward_pre_hook(watch)
        for step in range(3):
            loss = model(data(1)).mean() + data(4096).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    """),
    "last_step_in_the_caller": ("add_call", "withheld", """
        model = nn.Linear(32, 1024)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        def train():
            for step in range(3):
                optimizer.zero_grad()
                model(data(1)).mean().backward()
                optimizer.step()
        train()
        print(data(8192).sum().item())
        if LONG:
            optimizer.step()  # @cause
        print(model.bias.sum().item())
    """),
}  # fmt: skip

# An edit that the plan must have, and the script.
ORDINARY = {
    "epochs_that_share_their_names": ("no_graph", """
        model, best, history = deep(), -1.0, []
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        batches = [(data(), torch.randint(32, (256,))) for _ in range(3)]
        for epoch in range(2):
            model.train()
            for i, (x, y) in enumerate(batches):
                out = model(x[:8])
                loss = nn.functional.cross_entropy(out, y[:8])
                if not torch.isfinite(loss):
                    raise RuntimeError(f"step {i}: {loss}")
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            model.eval()
            total, correct, count = 0.0, 0, 0
            for i, (x, y) in enumerate(batches):
                out = model(x)
                loss = nn.functional.cross_entropy(out, y)
                total += loss
                correct += (out.argmax(1) == y).sum()
                count += y.size(0)
                if LONG and i % 2 == 0:
                    print("batch", i, count, "loss %.3f" % loss)
            scheduler.step(total.item())
            history.append({"epoch": epoch, "accuracy": correct / count})
            print(f"epoch {epoch}: {total / count:.4f} {total}", correct / count, history)
            if total < best:
                best = total
                print("saving", epoch)
    """),
    "trainer_with_meters_and_a_shared_helper": ("no_graph", """
        class Block(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.scale = deep(), nn.Parameter(torch.ones(32))
            def forward(self, x):
                out = self.body(x) * self.scale
                out += x
                return out
        class Meter:
            sum = count = 0
            def update(self, value, n=1):
                self.sum += value * n
                self.count += n
        class Trainer:
            def __init__(self, on_epoch):
                self.model, self.on_epoch = Block(), on_epoch
                self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
            def loss_of(self, x):
                return self.model(x).square().sum() / len(x)
            def train(self):
                for _ in range(2):
                    self.loss_of(data(8)).backward()
                    self.optimizer.step()
            def evaluate(self):
                meter = Meter()
                for _ in range(3):
                    meter.update(self.loss_of(data()).item(), 256)
                return meter.sum / meter.count
            def fit(self):
                for epoch in range(2):
                    self.train()
                    self.on_epoch(epoch, self.evaluate())
        Trainer(lambda epoch, score: print(epoch, score)).fit()
    """),
    "detached_target": ("no_graph", """
        online, target = nn.Linear(32, 32), deep()
        for step in range(3):
            state, gamma = data(), 0.9
            goal = 1 + gamma * target(state).max(1)[0].detach()
            (online(state)[:, 0] - goal).square().mean().backward()
        print(online.bias.grad.sum().item())
    """),
    "training_that_did_not_run": ("no_graph", """
        model = deep()
        def train():
            model(data()).mean().backward()
        for step in range(3):
            print(model(data()).mean().item())
        if LONG:
            train()
    """),
    "generation": ("no_graph", """
        model, tokens = deep(), torch.zeros(1, dtype=torch.long)
        for step in range(4):
            chances = model(data()).mean(0).softmax(0)
            tokens = torch.cat([tokens, torch.multinomial(chances, 1)])
        print(tokens)
    """),
    "string_of_two_lines_in_the_loop": ("no_graph", '''
        model, total = deep(), 0
        for step in range(4):
            total += model(data()).square().mean()
            note = """one
        two"""
        print(repr(note), total.item())
    '''),
    "losses_that_are_formatted": ("detach", """
        model, losses = deep(), []
        for step in range(6):
            loss = model(data()).square().mean()
            if step == 0:
                loss.backward()
            losses.append(loss)
        print(f"{max(losses) / 3:.12f}")
    """),
    "settings_read_before_the_loop": ("delete", """
        rows = 4096
        exec("rows *= 2" if LONG else "")
        print({key: globals()[key] for key in ["rows"]})
        out = data(rows)
        print(out.sum().item())
        print(data(8192).sum().item())
    """),
    # To move the call instead would leave the new parameter's old gradients.
    "parameters_join_the_optimizer": ("add_call", """
        model = nn.Linear(32, 1024)
        optimizer = torch.optim.SGD([model.weight], lr=0.1)
        for step in range(3):
            loss = model(data(1)).mean() + data(4096).mean()
            if LONG and step == 1:
                optimizer.add_param_group({"params": [model.bias]})
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(model.bias.sum().item())
    """),
    "scheduler_and_rare_logging": ("add_call", """
        model = nn.Linear(32, 1024)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        for step in range(3):
            optimizer.zero_grad()
            model(data(1)).mean().backward()
            if LONG:
                nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            if LONG:
                scheduler.step()
        print(data(8192).sum().item(), model.bias.sum().item())
    """),
}  # fmt: skip

EVALUATION = """
def evaluate(model, x):
    total = 0
    for {counter} in range(4):
        total += model(x).square().mean()
    return total.item()
model = {name}.Sequential({name}.Linear(32, 32, bias=False), {name}.Tanh())
{name}.init.ones_(model[0].weight)
print(evaluate(model, model[0].weight.detach().repeat(64, 1)))
"""
# The imports, the name of torch.nn, the loop's variable, and what is to be written.
SPELLINGS = {
    "alias": ("import torch as th", "th.nn", "i", "with th.no_grad():"),
    "submodule": ("import os, torch.nn", "torch.nn", "i", "with torch.no_grad():"),
    "member": ("from torch import nn, no_grad as plain", "nn", "i", "with plain():"),
    "no_name": ("import torch.nn as nn", "nn", "i", "with __import__('torch').no_grad():"),
    "shadowed": ("import torch as th", "th.nn", "th", "with __import__('torch').no_grad():"),
    "for_types_only": (
        "from torch import nn\nif False:\n    import torch",
        "nn",
        "i",
        "with __import__('torch').no_grad():",
    ),
}


RECURRENT = """
model = nn.{}(32, 32, 4)
for step in range(3):
    print(model(data(512).view(16, 32, 32))[0].sum().item())
"""


def twin_of(source):
    return "".join(
        line[: len(line) - len(line.lstrip())] + "pass\n" if "@cause" in line else line
        for line in source.splitlines(keepends=True)
    )


def scripts(harness):
    """For each script, its report, and its outputs before and after the plan."""
    sources = {
        name: HEAD + textwrap.dedent(case[-1]) for name, case in (HAZARDS | ORDINARY).items()
    }
    sources |= {f"{name}_twin": twin_of(sources[name]) for name in HAZARDS}
    for case, (imports, name, counter, _) in SPELLINGS.items():
        sources[case] = imports + EVALUATION.format(name=name, counter=counter)
    for layer in ("LSTM", "GRU"):
        sources[layer] = HEAD + RECURRENT.format(layer)
    paths = [harness.write(f"{name}/program.py", source) for name, source in sources.items()]
    reports = profile_each(harness, paths)
    mended = [
        harness.write(f"{name}/mended.py", patched(harness, report)[path])
        for name, path, report in zip(sources, paths, reports, strict=True)
    ]
    outputs = outputs_of(harness, paths + mended, INPUTS)
    return dict(
        zip(sources, zip(reports, outputs, outputs[len(paths) :], strict=False), strict=True)
    )


def planned_actions(report):
    return [finding["edit"]["action"] for finding in report.planned]


@pytest.mark.parametrize("name", HAZARDS)
def test_the_line_that_could_make_an_edit_wrong_is_named(shared, name):
    action, fate, _ = HAZARDS[name]
    report = shared(scripts)[name][0]
    cause = re.compile(rf"program\.py:{report.lines['cause']}\b")
    found = [f for f in report.own_findings if f["edit"] and f["edit"]["action"] == action]
    assert action not in planned_actions(report)
    if fate == "check":
        assert [(f["safety"], bool(cause.search(f["advice"]))) for f in found] == [("check", True)]
    else:
        listed = [one for one in report["withheld"] if cause.search(one["reason"])]
        assert (found, bool(listed)) == ([], True), report["withheld"]
        peak = report.cpu["peak_bytes"]
        assert all(peak / 20 <= one["bytes"] <= peak for one in listed)


@pytest.mark.parametrize("name", HAZARDS)
def test_without_that_line_the_edit_is_planned(shared, name):
    assert HAZARDS[name][0] in planned_actions(shared(scripts)[f"{name}_twin"][0])


@pytest.mark.parametrize("twin", ["", "_twin"])
def test_what_a_method_stores_is_followed_back_through_the_constructor(shared, twin):
    report = shared(scripts)[f"list_given_to_a_constructor{twin}"][0]
    codes = [f["edit"]["code"] for f in report.own_findings if f["edit"]]
    assert ("value.detach()" in codes) == bool(twin)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_script_keeps_its_plan(shared, name):
    report = shared(scripts)[name][0]
    assert ORDINARY[name][0] in planned_actions(report), (report.advice, report["withheld"])


@pytest.mark.parametrize("name", SPELLINGS)
def test_no_grad_is_spelled_with_the_names_that_the_file_has(shared, name):
    assert SPELLINGS[name][-1] in [f["edit"]["code"] for f in shared(scripts)[name][0].planned]


def test_a_layer_that_takes_other_kernels_without_graphs_is_to_be_checked(shared):
    results = shared(scripts)
    for layer, expected in (("LSTM", ("check", True)), ("GRU", ("safe", False))):
        (finding,) = (f for f in results[layer][0].own_findings if "no_grad" in f["advice"])
        assert (finding["safety"], "last digits" in finding["advice"]) == expected


def test_no_plan_changes_the_output_of_the_short_or_the_long_run(shared):
    results = shared(scripts)
    assert [name for name, (_, before, _) in results.items() if "raised" in "".join(before)] == []
    assert [name for name, (_, before, after) in results.items() if before != after] == []
