"""Random PyTorch scripts that waste memory, and whose other inputs take branches that may need
what was wasted. Without arguments, no `if "a" in FLAGS` is taken."""

import random
import textwrap

INPUTS = [[], ["a"], ["b"], ["a", "b", "long"]]

# Ways in which a value gets somewhere else: definitions, lines before the loop, lines that send
# {v}, and the expression that receives it. {n} makes the names unique.
ROUTES = [
    ("", "", "alias{n} = {v}", "alias{n}"),
    ("", "", "first{n}, pair{n} = 1, ({v}, 2)", "pair{n}[0]"),
    ("", "", "scaled{n} = {v} * 2 if FLAGS else {v}", "scaled{n}"),
    ("", "", "len([held{n} := {v}])", "held{n}"),
    ("", "", "made{n} = [one + 1 for one in [{v}]]", "made{n}[0]"),
    ("", "", "later{n} = lambda: {v}", "later{n}()"),
    ("", "items{n} = []", "items{n}.append({v})", "items{n}.pop()"),
    ("", "items{n} = []\nsame{n} = items{n}", "same{n}.append({v})", "items{n}.pop()"),
    ("", "items{n} = []\nsame{n} = items{n}", "items{n} += [{v}]", "same{n}.pop()"),
    ("", "items{n} = same{n} = []", "items{n}.append({v})", "same{n}.pop()"),
    ("", "table{n} = {{}}", "table{n}['k'] = {v}", "table{n}['k']"),
    (
        "",
        "items{n} = []\ntable{n} = {{'k': items{n}}}",
        "table{n}['k'].append({v})",
        "items{n}.pop()",
    ),
    ("", "table{n} = {{}}", "table{n}.setdefault(0, []).append({v})", "table{n}[0].pop()"),
    ("", "box{n} = Box()", "box{n}.part{n} = {v}", "box{n}.part{n}"),
    ("", "box{n} = Box()\ntwin{n} = box{n}", "box{n}.part{n} = {v}", "twin{n}.part{n}"),
    ("", "box{n} = Box()", "setattr(box{n}, 'part{n}', {v})", "box{n}.part{n}"),
    ("", "box{n} = Box()", "box{n}.part{n} = {v}", "getattr(box{n}, 'part{n}')"),
    ("", "box{n} = Box()", "box{n}.part{n} = {v}", "vars(box{n})['part{n}']"),
    ("", "", "record{n} = Box(field={v})", "record{n}.field"),
    ("", "line{n} = queue.Queue()", "line{n}.put({v})", "line{n}.get()"),
    ("", "", "other.kept{n} = {v}", "other.kept{n}"),
    ("", "", "other.remember({v})", "other.recall()"),
    ("", "", "other.shelf.append({v})", "other.recall()"),
    ("def pass{n}(unused, value):\n    return value", "", "got{n} = pass{n}(0, {v})", "got{n}"),
    (
        "def pass{n}(*values):\n    yield from values",
        "",
        "got{n} = list(pass{n}({v}))",
        "got{n}[0]",
    ),
    (
        "def put{n}(into, value):\n    into.append(value)",
        "items{n} = []",
        "put{n}(items{n}, value={v})",
        "items{n}.pop()",
    ),
    ("def put{n}(value):\n    global kept{n}\n    kept{n} = value", "", "put{n}({v})", "kept{n}"),
    (
        "SHELF{n} = []\ndef shelf{n}():\n    return SHELF{n}",
        "mine{n} = shelf{n}()",
        "mine{n}.append({v})",
        "SHELF{n}.pop()",
    ),
    (
        "SHELF{n} = []\ndef shelf{n}():\n    return SHELF{n}",
        "",
        "shelf{n}().append({v})",
        "SHELF{n}.pop()",
    ),
    (
        "",
        "items{n} = []\ndef put{n}(value):\n    items{n}.append(value)\nhandlers{n} = [put{n}]",
        "for handler{n} in handlers{n}:\n    handler{n}({v})",
        "items{n}.pop()",
    ),
    (
        "",
        "items{n} = []\nhandlers{n} = {{'k': lambda value: items{n}.append(value)}}",
        "handlers{n}['k']({v})",
        "items{n}.pop()",
    ),
    ("", "items{n} = []\nput{n} = items{n}.append", "put{n}({v})", "items{n}.pop()"),
    (
        "class Memory{n}:\n    def __init__(self, rows):\n        self.rows{n} = rows\n"
        "    def save(self, value):\n        self.rows{n}.append(value)",
        "items{n} = []\nmemory{n} = Memory{n}(items{n})",
        "memory{n}.save({v})",
        "items{n}.pop()",
    ),
    (
        "class Memory{n}:\n    def save(self, value):\n        self.last{n} = value\n"
        "    @property\n    def newest{n}(self):\n        return self.last{n}",
        "memory{n} = Memory{n}()",
        "memory{n}.save({v})",
        "memory{n}.newest{n}",
    ),
    (
        "class Memory{n}:\n    def __setitem__(self, key, value):\n        self.last{n} = value\n"
        "    def __getitem__(self, key):\n        return self.last{n}",
        "memory{n} = Memory{n}()",
        "memory{n}[0] = {v}",
        "memory{n}[0]",
    ),
]

# What is done with it at last. These would notice a missing graph, and the others would not.
NEED_GRAPH = [
    ("", "{v}.sum().backward()"),
    ("", "loss = loss + {v}.sum()"),
    ("", "loss += {v}.mean()"),
    ("", "print({v}.requires_grad)"),
    ("", 'print(f"{{{v}.grad_fn is None}}")'),
    ("", "print({v}.sum())"),
    ("", "print({t}.autograd.grad({v}.sum(), aux[0].bias)[0].sum().item())"),
    ("def learn{n}(value):\n    value.sum().backward()", "learn{n}({v})"),
    ("def learn{n}(value):\n    value.sum().backward()", "list(map(learn{n}, [{v}]))"),
    ("def learn{n}(value):\n    value.sum().backward()\nON{n} = [learn{n}]", "ON{n}[0]({v})"),
    ("from other import learn as teach{n}", "teach{n}({v})"),
    ("", "other.learn({v})"),
]
NEED_VALUE = [
    ("", "print({v}.sum().item())"),
    ("", 'print(f"{{{v}.mean():.6f}}", {v}.shape)'),
    ("", "loss = loss + {v}.detach().mean()"),
]

# Lines beside `zero_grad()` that use the old gradients.
NEED_GRADIENTS = [
    ("", "print(net[0].bias.grad is None)"),
    ("", 'print(f"{{net[0].bias.grad is None}}")'),
    ("", "print(getattr(net[0].bias, 'grad') is None)"),
    ("", "optimizer.step()"),
    ("", "net(x[:2]).sum().backward()\noptimizer.step()"),
    ("def again{n}(one):\n    one.step()", "again{n}(optimizer)"),
    ("", "other.show_gradient(net)"),
    ("WATCH{n} = [other.show_gradient]", "for watch{n} in WATCH{n}:\n    watch{n}(net)"),
    ("WATCH{n} = [lambda model: print(model[0].bias.grad is None)]", "WATCH{n}[0](net)"),
]

UNRELATED = [
    'if "a" in FLAGS:\n    print("step", step)',
    'if "b" in FLAGS:\n    for group in optimizer.param_groups:\n        group["lr"] *= 0.5',
    'if step > 3:\n    print(noisy(), "late")',
    'note = """two\nlines"""\nprint(note)',
]

OTHER = """\
shelf = []


def remember(value):
    shelf.append(value)


def recall():
    return shelf.pop()


def learn(value):
    value.sum().backward()


def show_gradient(model):
    print(model[0].bias.grad is None)
"""

IMPORTS = [
    ("import torch\nfrom torch import nn", "torch"),
    ("import torch as th\nimport torch.nn as nn", "th"),
    ("from torch import nn\nfrom other_torch import T", "T"),
]


def indent(text):
    """The second line of the one string that has two must stay as it is."""
    return textwrap.indent(text, "    ", lambda line: line.strip() != 'lines"""')


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.imports, self.torch = self.random.choice(IMPORTS)
        self.definitions, self.before = [], []
        self.count = 0
        # A third of the scripts have nothing that stands against any edit.
        self.is_plain = seed % 3 == 0

    def fill(self, choices, value=""):
        self.count += 1
        parts = self.random.choice(choices)
        filled = [part.format(v=value, n=self.count, t=self.torch) for part in parts]
        self.definitions.append(filled[0])
        return filled[1:]

    def rarely(self, lines):
        condition = self.random.choice(['"a" in FLAGS', '"b" in FLAGS', "step >= 4"])
        return f"if {condition}:\n" + indent("\n".join(lines))

    def use(self, value):
        """Sends a value along some routes to a use. From some line on, that is in a rare branch."""
        if self.is_plain:
            return self.unrelated()
        lines = []
        for _ in range(self.random.randrange(4)):
            before, send, value = self.fill(ROUTES, value)
            self.before.append(before)
            lines.append(send)
        lines += self.fill(NEED_GRAPH if self.random.random() < 0.7 else NEED_VALUE, value)
        rare = self.random.randrange(len(lines))
        return "\n".join([*lines[:rare], self.rarely(lines[rare:])])

    def unrelated(self):
        return self.random.choice(UNRELATED)

    def gradient_use(self):
        if self.is_plain or self.random.random() < 0.4:
            return self.unrelated()
        return self.rarely(self.fill(NEED_GRADIENTS))

    def clearing(self):
        noisy = not self.is_plain and self.random.random() < 0.2
        return f"optimizer.zero_grad({'set_to_none=noisy()' if noisy else ''})"

    def side_output(self):
        """A graph that the short run never uses."""
        return [
            "extra = aux(x).pow(2).mean()",
            "loss = net(x).pow(2).mean()",
            self.use("extra"),
            "loss.backward()\noptimizer.step()\noptimizer.zero_grad()",
        ], []

    def kept_output(self):
        """An output that is kept through the backward pass."""
        return [
            f"out = net(x).repeat(1, 8)\nloss = out.log_softmax(1).mean()\n{self.unrelated()}",
            "loss.backward(retain_graph=bool(FLAGS))",
            self.use("out"),
            "optimizer.step()\noptimizer.zero_grad()",
        ], []

    def evaluation(self):
        """A loop without no_grad, after the training."""
        collect = self.random.choice(
            [
                ("total = 0", "total += score", "total"),
                ("scores = []", "scores.append(score)", "sum(scores)"),
            ]
        )
        loop = ["score = aux(data(512)).pow(2).mean()", collect[1], self.unrelated()]
        return ["loss = net(x).pow(2).mean()\nloss.backward()\noptimizer.step()"], [
            collect[0],
            "for step in range(steps):\n" + indent("\n".join(loop)),
            "loss = net(x).mean()",
            self.use(collect[2]),
            f"loss.backward()\nprint({collect[2]}.item())",
        ]

    def collected_losses(self):
        """A list of losses, most of which still have their graphs."""
        self.before.append("losses = []")
        number = not self.is_plain and self.random.random() < 0.3
        return [
            "cost = aux(x).pow(2).mean()\nif step == 0:\n    cost.backward(retain_graph=True)",
            self.rarely(["cost = 0.5"]) if number else self.unrelated(),
            "losses.append(cost)",
        ], ["loss = net(x).mean()", self.use("losses[1]"), "loss.backward()\nprint(len(losses))"]

    def late_clearing(self):
        """Old gradients that are kept through the forward pass."""
        skip = self.rarely(["continue"]) if self.random.random() < 0.3 else ""
        return [
            "loss = net(x[:2]).pow(2).mean() + data(4096).mean()",
            self.gradient_use(),
            skip,
            self.clearing(),
            "loss.backward()\noptimizer.step()",
        ], [self.gradient_use()]

    def early_clearing(self):
        """Gradients that are kept after the step."""
        return [
            self.clearing(),
            "loss = net(x[:2]).pow(2).mean()\nloss.backward()\noptimizer.step()",
            "print(data(4096).mean().item())",
            self.gradient_use(),
        ], [self.gradient_use()]

    def source(self):
        scene = self.random.choice(
            [
                self.side_output,
                self.side_output,
                self.kept_output,
                self.evaluation,
                self.collected_losses,
                self.late_clearing,
                self.early_clearing,
            ]
        )
        loop, after = scene()
        t = self.torch
        body = [
            "net = nn.Sequential(nn.Linear(32, 256), nn.Tanh(), nn.Linear(256, 32))",
            "layers = [one for _ in range(8) for one in (nn.Linear(32, 32), nn.Tanh())]",
            "aux = nn.Sequential(*layers)",
            f"optimizer = {t}.optim.SGD([*net.parameters(), *aux.parameters()], lr=0.1)",
            'steps = 6 if "long" in FLAGS else 3',
            *self.before,
            "for step in range(steps):\n" + indent("\n".join(["x = data(128)", *loop])),
            *after,
            "print(loss.item(), [weight.sum().item() for weight in net.parameters()])",
            "print([weight.sum().item() for weight in aux.parameters()])",
        ]
        if "clearing" not in scene.__name__ or (not self.is_plain and self.random.random() < 0.3):
            body.append(
                "for weight in [*net.parameters(), *aux.parameters()]:\n"
                "    print(weight.grad is not None and weight.grad.sum().item())"
            )
        main = "\n".join(body)
        if self.random.random() < 0.5:
            main = f"def main():\n{indent(main)}\nmain()"
        head = [
            "import queue\nimport sys\nfrom types import SimpleNamespace as Box\nimport other",
            self.imports,
            f"FLAGS = sys.argv[1:]\n{t}.manual_seed(0)",
            f"def data(rows):\n    return {t}.randn(rows, 32)",
            'def noisy():\n    print("noise")\n    return True',
        ]
        text = "\n".join([*head, *self.definitions, main])
        return "".join(line + "\n" for line in text.splitlines() if line.strip())


def write_program(folder, seed):
    """Returns whether nothing in it stands against an edit."""
    generator = Generator(seed)
    folder.mkdir(parents=True)
    (folder / "other.py").write_text(OTHER)
    (folder / "other_torch.py").write_text("import torch as T\n")
    (folder / "program.py").write_text(generator.source())
    return generator.is_plain
