"""Random C and PyOpenCL programs whose paths depend on their input.

Input 0 is the one that is profiled. Each other bit of the input turns some branches the other way,
or changes how often a loop runs. Every program is correct for every input.
"""

import random
import re
from collections import defaultdict

INPUTS = (0, 1, 2, 4, 8, 5, 10, 15)


def indent(lines):
    return ["    " + line for line in lines]


class Generator:
    """With `is_risky` off, no path needs a buffer or a value for longer than the profiled one."""

    def __init__(self, seed, is_risky):
        self.random = random.Random(seed)
        self.tag, self.count = seed, 0
        self.is_risky = is_risky
        self.outside = []  # Globals and functions.
        self.declarations = []

    def fresh(self, letter):
        self.count += 1
        return f"{letter}{self.tag}_{self.count}"

    def fill(self, templates, buffer):
        """Spells out one of the language's templates, with new names for its `$x`."""
        names = defaultdict(lambda: self.fresh("n"))
        names.update(b=buffer, bit=self.bit(), tag=self.tag, size=self.size, seed=self.count)
        return [
            re.sub(r"\$([a-z]+)", lambda found: str(names[found[1]]), part).splitlines()
            for part in templates
        ]

    def bit(self):
        return self.random.choice([1, 2, 4, 8])

    def sometimes(self, lines):
        """Lines that do not run for input 0."""
        return self.block(self.random.choice(self.NOT_TAKEN).format(bit=self.bit()), lines)

    def usually(self, lines):
        """Lines that run for input 0, and not at all or more often for others."""
        return self.block(self.random.choice(self.TAKEN).format(bit=self.bit()), lines)

    def work(self, buffers):
        a, b = self.random.choice(buffers), self.random.choice(buffers)
        lines = [self.random.choice(self.WORK if a != b else self.WORK[:1]).format(a=a, b=b)]
        return [*lines, self.WORK[0].format(a=b)] if a != b else lines

    def stage(self, buffers, scratch):
        lines = [line for buffer in buffers for line in self.work([buffer])] + self.work(buffers)
        if scratch:
            name = self.variable(["local"])
            lines += [*self.fill(self.PLAIN_MAKING[0], name)[1], *self.work([name])]
            lines += self.releases([name])
        if self.is_risky and self.random.random() < 0.3:
            return self.usually(lines)
        return self.sometimes(self.work(buffers)) + lines if self.random.random() < 0.3 else lines

    def body(self):
        buffers = [self.variable(self.PLACES) for _ in range(self.random.randint(4, 7))]
        used = [buffer for buffer in buffers if self.random.random() < 0.85] or buffers
        stages = [used[i : i + 2] for i in range(0, len(used), 2)]
        self.random.shuffle(stages)
        making, gaps = [], [[] for _ in range(len(stages) + 1)]
        for buffer in buffers:
            self.size = self.random.choice([1, 2, 2, 3, 5]) * 1024
            is_risky = self.is_risky and self.random.random() < 0.35
            ways = self.RISKY_MAKING if is_risky else self.PLAIN_MAKING
            outside, lines, later = self.fill(self.random.choice(ways), buffer)
            self.outside += outside
            making += lines
            self.random.choice(gaps).extend(later)
            if self.is_risky and self.random.random() < 0.6:
                self.add_hazard(buffer, buffers, gaps)
        lines = making
        for gap, stage in zip(gaps, stages, strict=False):
            lines += gap + self.stage(stage, self.random.random() < 0.3)
        return [*lines, *gaps[-1], *self.ENDING, *self.releases(buffers)]

    def add_hazard(self, buffer, buffers, gaps):
        """Gives the buffer another way to be reached, and uses that on a path that is not taken."""
        first, second = sorted(self.random.choices(range(len(gaps)), k=2))
        other = self.random.choice(buffers)
        if self.random.random() < 0.15:
            lines = self.random.choice([self.swap(buffer, other), self.leave(buffers)])
            gaps[second] += self.sometimes(lines)
            return
        hazards = self.HAZARDS + self.SHARED_HAZARDS * (buffer not in self.locals)
        outside, setup, use = self.fill(self.random.choice(hazards), buffer)
        self.outside += outside
        gaps[first] += setup
        gaps[second] += self.sometimes(use)


class C(Generator):
    PLACES = ("local", "local", "global", "member", "element")
    NOT_TAKEN = ("if (input & {bit})", "for (int i = 0; i < (input & {bit}); i++)")
    TAKEN = ("if (!(input & {bit}))", "for (int i = 0; i <= (input & {bit}); i++)")
    WORK = ("show({a});", "add({a}, {a}, {b});", "add({b}, {a}, {b});")
    ENDING = ('printf("%u\\n", drawn);',)
    # What goes outside main, the statements that make the buffer, and some for later.
    PLAIN_MAKING = (
        ("", "$b = loaded($size, $seed);", ""),
        ("", "$b = make($size);\nput($b, $seed);", ""),
        ("static unsigned $h[16] = {$seed};", "$b = make($size);\nsend($b, $h);", ""),
    )
    RISKY_MAKING = (
        ("", "$b = loaded($size, draw());", ""),
        ("", "$b = make($size);\nput($b, drawn++);", ""),
        ("", "$b = loaded($size, rand() % 100);", 'printf("%d\\n", rand() % 100);'),
        ("#define N$m draw()", "$b = loaded($size, N$m);", ""),
        ("", "$b = loaded($size, drawn);", "if (input & $bit) drawn += 7;"),
        ("", "unsigned $v = 1;\n$b = loaded($size, $v);", "if (input & $bit) bump(&$v);"),
        ("static unsigned $h[16];", "$b = make($size);\nsend($b, $h);", "$h[1] = input;"),
        ("static unsigned $h[16];", "$b = make($size);\nsend($b, $h);", "bump($h);"),
        (
            "static unsigned $h[32];",
            "unsigned *$p = $h + 4;\n$b = make($size);\nsend($b, $p);",
            "if (input & $bit) memset($h, 1, sizeof $h);",
        ),
        (
            "static unsigned $h[16];\nstatic void $f(void) { $h[2]++; }",
            "$b = make($size);\nsend($b, $h);",
            "if (input & $bit) $f();",
        ),
        ("", "$b = loaded($size, 1);\nif (input & $bit) show($b);\nput($b, 2);", ""),
        ("", "$b = loaded($size, 1);\nif (!(input & $bit)) {\n    put($b, 2);\n}", ""),
    )
    # What goes outside main, what runs on every path, and what does not run for input 0.
    HAZARDS = (
        ("", "", "show($b);"),
        ("", "cl_mem $x = $b;", "show($x);"),
        ("", "cl_mem *$x = &$b;", "show(*$x);"),
        ("", "cl_mem $x[2] = {NULL, $b};", "show($x[1]);"),
        ("", "cl_mem $x = input > 99 ? NULL : same($b);", "show($x);"),
        ("static struct box $x;", "$x.inside = $b;", "show_box(&$x);"),
        ("", "struct box $x = {.inside = $b};", "show_box(&$x);"),
        ("", "struct box $x;\npack(&$x, $b);", "show($x.inside);"),
        ("static cl_mem $x[1];", "store($x, $b);", "show($x[0]);"),
        ("static cl_mem $x;\nstatic void $f(cl_mem b) { $x = b; }", "$f($b);", "show($x);"),
        ("", "struct hook $x = {show_later, $b};", "$x.call($x.data);"),
        ("#define M$m() show($b)", "", "M$m();"),
        (
            "",
            "clSetKernelArg(look_kernel, 0, sizeof(cl_mem), &$b);",
            "enqueue(queue, look_kernel);",
        ),
        ("", "touch($b);", "enqueue(queue, touch_kernel);"),
        ("", "", "release($b);\n$b = loaded(1024, $seed);"),
    )
    SHARED_HAZARDS = (
        ("static void $f(void) { show($b); }", "", "$f();"),
        ("static cl_mem $f(void) { return $b; }", "", "show($f());"),
        ("static void $f(void) { show($b); }", "void (*$x)(void) = $f;", "$x();"),
    )
    PRELUDE = """\
#include "device.h"
struct box { cl_mem inside; };
struct hook { void (*call)(void *); void *data; };
static int input;
static unsigned drawn;
static cl_mem slots[64];
static unsigned draw(void) { return ++drawn; }
static void bump(unsigned *value) { *value += 5; }
static cl_mem same(cl_mem buffer) { return buffer; }
static void pack(struct box *box, cl_mem buffer) { box->inside = buffer; }
static void store(cl_mem *table, cl_mem buffer) { table[0] = buffer; }
static void send(cl_mem to, const unsigned *words) {
    OK(clEnqueueWriteBuffer(queue, to, CL_TRUE, 0, 64, words, 0, NULL, NULL));
}
static void put(cl_mem to, unsigned value) {
    OK(clEnqueueFillBuffer(queue, to, &value, 4, 0, 64, 0, NULL, NULL));
}
static cl_mem loaded(size_t size, unsigned value) {
    cl_mem buffer = make(size);
    put(buffer, value);
    return buffer;
}
static void show(cl_mem from) {
    unsigned words[16];
    OK(clEnqueueReadBuffer(queue, from, CL_TRUE, 0, 64, words, 0, NULL, NULL));
    printf("%u %u %u\\n", words[0], words[1], words[2]);
}
static void show_box(struct box *box) { show(box->inside); }
static void show_later(void *data) { show(data); }"""

    def variable(self, places):
        place, name = self.random.choice(places), self.fresh("b")
        if place == "local":
            self.locals.append(name)
        elif place == "global":
            self.declarations.append(f"static cl_mem {name};")
        elif place == "member":
            self.members.append(f"cl_mem {name};")
        return {"member": f"state.{name}", "element": f"slots[{self.count}]"}.get(place, name)

    def block(self, header, lines):
        return [header + " {", *indent(lines), "}"]

    def releases(self, buffers):
        return [f"release({buffer});" for buffer in buffers]

    def swap(self, a, b):
        return [f"cl_mem spare = {a};", f"{a} = {b};", f"{b} = spare;"]

    def leave(self, buffers):
        return [*self.releases(self.random.sample(buffers, 2)), "return 0;"]

    def program(self):
        self.locals, self.members = [], ["int unused;"]
        body = self.body()
        start = ["input = atoi(argv[1]);", "start();"]
        start += [f"cl_mem {name} = NULL;" for name in self.locals]
        return [
            *self.PRELUDE.splitlines(),
            *["static struct {", *indent(self.members), "} state;", *self.declarations],
            *self.outside,
            *["int main(int argc, char **argv) {", *indent([*start, *body, "return 0;"]), "}"],
        ]


class Python(Generator):
    PLACES = ("local", "local", "local", "global", "member", "element")
    NOT_TAKEN = ("if given & {bit}", "for _ in range(given & {bit})")
    TAKEN = ("if not given & {bit}", "for _ in range(1 + (given & {bit}))")
    WORK = ("print({a}.get()[:3])", "cl.enqueue_copy(queue, {b}.data, {a}.data, byte_count=8)")
    ENDING = ("print(next(numbers), stream.tell())",)
    PLAIN_MAKING = (
        ("", "$b = cla.to_device(queue, np.full($size, $seed, np.int32))", ""),
        ("", "$b = cla.empty(queue, $size, np.int32)\n$b.set(np.full($size, $seed, np.int32))", ""),
        ("", "$h = np.arange($size, dtype=np.int32)\n$b = cla.to_device(queue, $h)", ""),
    )
    UPLOAD = "$h = np.arange($size, dtype=np.int32)\n$b = cla.to_device(queue, $h)"
    RISKY_MAKING = (
        ("", "$b = cla.to_device(queue, np.full($size, next(numbers), np.int32))", ""),
        ("", "$b = cla.to_device(queue, np.full($size, stream.read(1)[0], np.int32))", ""),
        (
            "",
            "$b = cla.to_device(queue, rng.integers(99, size=$size, dtype=np.int32))",
            "print(rng.integers(99))",
        ),
        (
            "def $f():\n    return np.full($size, next(numbers), np.int32)",
            "$b = cla.to_device(queue, $f())",
            "",
        ),
        (
            "$c = [0]\ndef $f():\n    $c[0] += 1\n    return np.full($size, $c[0], np.int32)",
            "$b = cla.to_device(queue, $f())",
            "print($c)",
        ),
        ("", UPLOAD, "$h[0] = given"),
        ("", UPLOAD, "if given & $bit: $h.fill(3)"),
        ("", UPLOAD, "if given & $bit: $h += 1"),
        ("", UPLOAD, "if given & $bit: np.negative($h, out=$h)"),
        ("", UPLOAD, "if given & $bit: rng.shuffle($h)"),
        ("", UPLOAD + "\n$v = $h[:4]", "if given & $bit: $v[1] = 9"),
        ("def $f(values):\n    values[2] = 7", UPLOAD, "if given & $bit: $f($h)"),
        (
            "",
            "$v = 1\n$b = cla.to_device(queue, np.full($size, $v, np.int32))",
            "if given & $bit: $v = 2",
        ),
    )
    HAZARDS = (
        ("", "", "print($b.get()[:3])"),
        ("", "", 'print(f"{$b.get()[0]}")'),
        ("", "$x = $b", "print($x.get()[:3])"),
        ("", "$x = $b[:4]", "print($x.get()[:3])"),
        ("", "$y, $x = 1, $b", "print($x.get()[:3])"),
        ("", "$x = [None, $b]", "print($x[1].get()[:3])"),
        ("", "$x = dict(key=$b)", "for $y in $x.values():\n    print($y.get()[:3])"),
        ("$x = []", "$x.append($b)", "print([$y.get()[0] for $y in $x])"),
        ("", "state.$x = $b", "print(state.$x.get()[:3])"),
        ("", "state.$x = $b", 'print(getattr(state, "$x").get()[:3])'),
        ("", "$x = types.SimpleNamespace(inside=$b)", "print($x.inside.get()[:3])"),
        (
            "class C$c:\n    def __init__(self, array):\n        self.$m = array\n"
            "    def $f(self):\n        print(self.$m.get()[:3])",
            "$x = C$c($b)",
            "$x.$f()",
        ),
        ("def $f(array):\n    return array", "$x = $f(array=$b)", "print($x.get()[:3])"),
        (
            "def $f(into, array):\n    into[0] = array",
            "$x = [0]\n$f($x, $b)",
            "print($x[0].get()[:3])",
        ),
        ("", "$x = lambda: print($b.get()[:3])", "$x()"),
        ("", "$x = $b.get", "print($x()[:3])"),
        ("", "def $f():\n    print($b.get()[:3])", "$f()"),
        ("", "def $f(array=$b):\n    print(array.get()[:3])", "$f()"),
        ("", "def $f():\n    print($b.get()[:3])\n$x = [$f]", "$x[0]()"),
        ("def $f(array):\n    print(array.get()[:3])", "$x = functools.partial($f, $b)", "$x()"),
        ("", "$x = ($y.get()[0] for $y in [$b])", "print(list($x))"),
        ("", "", "print(eval('$b').get()[:3])"),
        ("", "", "$b = cla.to_device(queue, np.full(1024, $seed, np.int32))"),
    )
    SHARED_HAZARDS = (
        ("def $f():\n    print($b.get()[:3])", "", "$f()"),
        ("def $f():\n    return $b", "", "print($f().get()[:3])"),
        ("def $f():\n    print($b.get()[:3])\n$x = {1: $f}", "", "$x[1]()"),
    )
    PRELUDE = """\
import functools, io, itertools, sys, types
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
given = int(sys.argv[1])
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
numbers, stream, rng = itertools.count(), io.BytesIO(bytes(range(99))), np.random.default_rng(0)
state = types.SimpleNamespace()"""

    def variable(self, places):
        place, name = self.random.choice(places), self.fresh("b")
        if place == "local":
            self.locals.append(name)
        elif place == "global":
            self.declarations.append(f"global {name}")
        return {"member": f"state.{name}", "element": f"t{self.tag}[{self.count}]"}.get(place, name)

    def block(self, header, lines):
        return [header + ":", *indent(lines)]

    def releases(self, _buffers):
        return []

    def swap(self, a, b):
        return [f"{a}, {b} = {b}, {a}"]

    def leave(self, buffers):
        return [self.WORK[0].format(a=self.random.choice(buffers)), "return"]

    def program(self):
        self.locals = []
        body, main = self.body(), self.fresh("main")
        return [
            *self.PRELUDE.splitlines(),
            f"t{self.tag} = {{}}",
            *self.outside,
            *[f"def {main}():", *indent([*self.declarations, *body]), f"{main}()"],
        ]
