"""Random OpenCL programs with loops, branches, helpers and two queues."""

import random


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.queue_of = {}
        self.functions = []
        self.counters = 0

    def allocation(self):
        name, q = f"b{len(self.queue_of)}", self.random.randrange(2)
        self.queue_of[name] = q
        size, seed = self.random.choice([1, 2, 3, 5, 8, 13]) * 1024, self.random.randrange(64)
        return name, self.random.choice(
            [
                [f"{name} = empty({size});", f"send({q}, {name}, {seed});"],
                [f"{name} = empty({size});", f"post({q}, {name}, {seed});"],
                [f"{name} = sent({q}, {size}, {seed});"],
                [f"{name} = copied({size}, {seed});"],
            ]
        )

    def work(self, names):
        target = self.random.choice(names)
        q, roll = self.queue_of[target], self.random.random()
        if roll < 0.2:
            return [f"fetch({q}, {target});"]
        if roll < 0.26:
            return [f"await({q});"]
        if roll < 0.36:
            return [f"{self.random.choice(['send', 'post'])}({q}, {target}, {int(roll * 999)});"]
        inputs = [self.random.choice(names) for _ in range(2)]
        launch = f"mix({q}, {inputs[0]}, {inputs[1]}, {target});"
        if all(self.queue_of[name] == q for name in inputs):
            return [launch]
        before = self.random.choice([f"follow({q});", f"await({1 - q});"])
        return [before, launch, self.random.choice([f"follow({1 - q});", f"await({q});"])]

    def condition(self, counters):
        choices = ["yes", "yes", "no"]
        for counter in counters:
            choices += [f"{counter} % 2", f"{counter} == 0", f"{counter} > 0"]
        return self.random.choice(choices)

    def compound(self, names, counters, depth):
        roll = self.random.random()
        if roll < 0.45:
            self.counters += 1
            i = f"i{self.counters}"
            body = self.block(names, [*counters, i], depth + 1)
            if self.random.random() < 0.25:
                skip = [f"if ({self.condition([i])})", "    continue;"]
                body = (self.work(names) if names else []) + skip + body
            trips = self.random.choice([1, 2, 3, 3])
            return [f"for (int {i} = 0; {i} < {trips}; {i}++) {{", *indent(body), "}"]
        if roll < 0.75:
            lines = [f"if ({self.condition(counters)}) {{"]
            lines += indent(self.block(names, counters, depth + 1))
            if self.random.random() < 0.4:
                lines += ["} else {", *indent(self.block(names, counters, depth + 1))]
            return [*lines, "}"]
        body = self.block(names, [], depth + 1)
        name = f"stage{len(self.functions)}"
        self.functions.append([f"static void {name}(void) {{", *indent(body), "}"])
        return [f"{name}();"] * self.random.choice([1, 1, 2])

    def block(self, outer, counters, depth):
        lines, own = [], []
        for _ in range(self.random.randint(3, 6) if depth == 0 else self.random.randint(0, 2)):
            name, statements = self.allocation()
            own.append(name)
            lines += statements
        for _ in range(self.random.randint(4, 7) if depth == 0 else self.random.randint(1, 4)):
            # Each stretch works on a few buffers only, which leaves the others to be wasteful.
            every = outer + own
            names = self.random.sample(every, min(len(every), self.random.randint(1, 3)))
            roll = self.random.random()
            if roll < 0.15:
                name, statements = self.allocation()
                own.append(name)
                lines += statements
            elif roll < 0.5 and depth < 3:
                lines += self.compound(names, counters, depth)
            elif names:
                lines += self.work(names)
        for name in own:
            if self.random.random() < 0.4:
                lines.append(f"fetch({self.queue_of[name]}, {name});")
        return lines + [f"drop(&{name});" for name in own if self.random.random() < 0.9]

    def program(self):
        body = self.block([], [], 0)
        queues = [f"queues[{q}] = clCreateCommandQueue(context, devices[0], 0, 0);" for q in (0, 1)]
        ending = ["await(0);", "await(1);", "print_ledger();", "return 0;"]
        lines = ['#include "ledger.h"', *(f"static account *{name};" for name in self.queue_of)]
        lines += [line for function in self.functions for line in function]
        return [*lines, "int main(void) {", *indent(["start();", *queues, *body, *ending]), "}"]


def indent(lines):
    return ["    " + line for line in lines]
