"""compare_with_ast.py PRINT_TREE FILE_OR_FOLDER...

Holds Peakline's syntax tree of each file to the one that the running Python's `ast` has: kinds,
roles, flags, names and byte spans. Prints the counts and the first difference of each file as JSON.
"""

import ast
import gc
import io
import itertools
import json
import subprocess
import sys
import tokenize
import unicodedata
import warnings
from pathlib import Path

# The flags of source/tree.h.
LOADED, STORED, DELETED, STATEMENT, _, ASYNC, LAZY, CHAINED, BYTES, FORMATTED, TEMPLATE = (
    1 << bit for bit in range(11)
)
POSITIONAL_ONLY, KEYWORD_ONLY, VARIADIC, VARIADIC_KEYWORDS = (1 << bit for bit in range(11, 15))
USES = {ast.Load: LOADED, ast.Store: STORED, ast.Del: DELETED}
SIGNS = {
    getattr(ast, name): sign.replace("_", " ")
    for name, sign in (
        pair.split(":")
        for pair in """Add:+ Sub:- Mult:* Div:/ FloorDiv:// Mod:% Pow:** MatMult:@ LShift:<<
        RShift:>> BitOr:| BitXor:^ BitAnd:& And:and Or:or Not:not Invert:~ UAdd:+ USub:- Eq:==
        NotEq:!= Lt:< LtE:<= Gt:> GtE:>= Is:is IsNot:is_not In:in NotIn:not_in""".split()  # noqa: SIM905
    )
}
# Before 3.12, `ast` has no true positions within f-strings.
PLACES_FIELDS = sys.version_info >= (3, 12)


class Node:
    """A node that `ast` lacks, or has in another shape. `at` is the node of `ast` with its span."""

    def __init__(self, kind, text="", flags=0, at=None, **children):
        self.kind, self.text, self.flags, self.at, self.children = kind, text, flags, at, children


def name(text, flags=STORED):
    return text and Node("NAME", text, flags)


def block(statements):
    return Node("BLOCK", item=statements) if statements else None


def in_order(nodes):
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))


def is_async(node):
    return ASYNC if type(node).__name__.startswith("Async") else 0


def chain(kind, signs, operands, at, flags=0):
    """`a or b or c` is one node of `ast`, and `(a or b) or c` here."""
    left = operands[0]
    for i, (sign, right) in enumerate(zip(signs, operands[1:])):  # noqa: B905
        left = Node(kind, sign, flags if i else 0, left=left, right=right)
    left.at = at
    return left


def parameters(arguments):
    def one(argument, flags, default=None):
        children = {"target": name(argument.arg), "type": argument.annotation, "value": default}
        at = None if default or flags >= VARIADIC else argument
        return Node("PARAMETER", argument.arg, flags, at, **children)

    plain = [(a, POSITIONAL_ONLY) for a in arguments.posonlyargs] + [(a, 0) for a in arguments.args]
    defaults = [None] * (len(plain) - len(arguments.defaults)) + arguments.defaults
    found = [one(*pair, default) for pair, default in zip(plain, defaults, strict=True)]
    found += [one(arguments.vararg, VARIADIC)] if arguments.vararg else []
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        found.append(one(argument, KEYWORD_ONLY, default))
    return found + ([one(arguments.kwarg, VARIADIC_KEYWORDS)] if arguments.kwarg else [])


def generic(n, flags):
    bound, default = getattr(n, "bound", None), getattr(n, "default_value", None)
    return Node("PARAMETER", n.name, flags, n, target=name(n.name), type=bound, value=default)


def definition(kind, n, **children):
    head = {"decorator": n.decorator_list, "target": name(n.name)}
    head["generic"] = getattr(n, "type_params", [])
    return Node(kind, n.name, is_async(n), n, **head, **children, body=block(n.body))


def fields(string):
    return [part for part in string.values if not isinstance(part, ast.Constant)] if string else []


def field(n):
    """The text is checked by the unit tests, since `ast` rewrites `{x=}`."""
    return Node("FIELD", None, at=n, value=n.value, item=fields(n.format_spec))


def entry(key, value):
    return Node("PAIR", left=key, right=value) if key else Node("STARRED", "**", value=value)


def comprehension(kind, n, value):
    return Node("COMPREHENSION", kind, at=n, value=value, clause=n.generators)


def assignment(n, sign, **children):
    return Node("EXPRESSION", at=n, value=Node("ASSIGN", sign, at=n, **children))


def with_use(target, flags):
    node = convert(target)
    node.flags = flags
    return node


def annotated(n):
    target = with_use(n.target, STORED if n.value else 0)
    return assignment(n, "=" if n.value else ":", target=target, type=n.annotation, value=n.value)


def subscript(n):
    """`ast` puts a tuple without commas around the index of `a[*b]`."""
    index = n.slice
    if isinstance(index, ast.Tuple) and len(index.elts) == 1 and span(index) == span(index.elts[0]):
        index = index.elts[0]
    return Node("INDEX", "", USES[type(n.ctx)], n, object=n.value, index=index)


def constant(n):
    if isinstance(n.value, str | bytes):
        return Node("STRING", "", BYTES if isinstance(n.value, bytes) else 0, n)
    if n.value is None or n.value is ... or isinstance(n.value, bool):
        return Node("CONSTANT", "..." if n.value is ... else str(n.value), at=n)
    return Node("NUMBER", None, at=n)


def starts_with(n, word):
    return source.startswith(word, span(n)[0])


def if_statement(n):
    is_elif = n.orelse and isinstance(n.orelse[0], ast.If) and starts_with(n.orelse[0], b"elif")
    rest = n.orelse[0] if is_elif else block(n.orelse)
    word = "elif" if starts_with(n, b"elif") else "if"
    return Node("IF", word, at=n, test=n.test, body=block(n.body), else_=rest)


def try_statement(n, word):
    handlers = [
        Node("HANDLER", word, at=h, type=h.type, target=name(h.name), body=block(h.body))
        for h in n.handlers
    ]
    ends = {"else_": block(n.orelse), "finally_": block(n.finalbody)}
    return Node("TRY", at=n, body=block(n.body), clause=handlers, **ends)


def import_statement(n, module):
    return Node("IMPORT", module, LAZY if getattr(n, "is_lazy", 0) else 0, n, item=n.names)


def alias(n):
    bound = None if n.name == "*" else n.asname or n.name.split(".")[0]
    return Node("ALIAS", n.name, at=n, target=name(bound))


def capture(text, at=None):
    return Node("NAME", text or "_", STORED if text else 0, at)


def mapping_pattern(n):
    items = [entry(*pair) for pair in zip(n.keys, n.patterns, strict=True)]
    return Node("DICT", at=n, item=items + ([entry(None, capture(n.rest))] if n.rest else []))


def class_pattern(n):
    named = [Node("KEYWORD", k, value=v) for k, v in zip(n.kwd_attrs, n.kwd_patterns, strict=True)]
    return Node("CALL", at=n, callee=n.cls, argument=n.patterns + named)


def sequence_pattern(n):
    is_list = starts_with(n, b"[") and not (n.patterns and span(n.patterns[0])[0] == span(n)[0])
    return Node("LIST" if is_list else "TUPLE", at=n, item=n.patterns)


def use(n):
    """Displays and stars are marked only as targets."""
    return USES[type(n.ctx)] & ~LOADED


RULES = {
    "Module": lambda n: Node("FILE", item=n.body),
    "Name": lambda n: Node("NAME", n.id, USES[type(n.ctx)], n),
    "Constant": constant,
    "JoinedStr": lambda n: Node("STRING", "", FORMATTED, n, item=fields(n)),
    "TemplateStr": lambda n: Node("STRING", "", TEMPLATE, n, item=fields(n)),
    "FormattedValue Interpolation": field,
    "Attribute": lambda n: Node("MEMBER", n.attr, USES[type(n.ctx)], n, object=n.value),
    "Subscript": subscript,
    "Slice": lambda n: Node("SLICE", at=n, left=n.lower, right=n.upper, step=n.step),
    "Call": lambda n: Node("CALL", at=n, callee=n.func, argument=in_order(n.args + n.keywords)),
    "keyword": lambda n: Node(
        "KEYWORD" if n.arg else "STARRED", n.arg or "**", 0, n, value=n.value
    ),
    "Starred": lambda n: Node("STARRED", "*", use(n), n, value=n.value),
    "UnaryOp": lambda n: Node("UNARY", SIGNS[type(n.op)], at=n, value=n.operand),
    "BinOp": lambda n: Node("BINARY", SIGNS[type(n.op)], at=n, left=n.left, right=n.right),
    "BoolOp": lambda n: chain("LOGICAL", itertools.repeat(SIGNS[type(n.op)]), n.values, n),
    "Compare": lambda n: chain(
        "BINARY", [SIGNS[type(op)] for op in n.ops], [n.left, *n.comparators], n, CHAINED
    ),
    "IfExp": lambda n: Node("CONDITIONAL", at=n, body=n.body, test=n.test, else_=n.orelse),
    "NamedExpr": lambda n: Node("ASSIGN", ":=", at=n, target=n.target, value=n.value),
    "Tuple List": lambda n: Node(type(n).__name__.upper(), "", use(n), n, item=n.elts),
    "Set": lambda n: Node("SET", at=n, item=n.elts),
    "Dict": lambda n: Node("DICT", at=n, item=list(map(entry, n.keys, n.values))),
    "ListComp": lambda n: comprehension("list", n, n.elt),
    "SetComp": lambda n: comprehension("set", n, n.elt),
    "GeneratorExp": lambda n: comprehension("generator", n, n.elt),
    "DictComp": lambda n: comprehension(
        "dict", n, entry(n.key, n.value) if n.value else entry(None, n.key)
    ),
    "comprehension": lambda n: Node(
        "GENERATOR", "", n.is_async * ASYNC, target=n.target, value=n.iter, test=n.ifs
    ),
    "Lambda": lambda n: Node("LAMBDA", at=n, parameter=parameters(n.args), body=n.body),
    "Await Yield Return": lambda n: Node(type(n).__name__.upper(), at=n, value=n.value),
    "YieldFrom": lambda n: Node("YIELD", "from", at=n, value=n.value),
    "Expr": lambda n: Node("EXPRESSION", at=n, value=n.value),
    "Assign": lambda n: assignment(n, "=", target=n.targets, value=n.value),
    "AugAssign": lambda n: assignment(
        n, SIGNS[type(n.op)] + "=", target=with_use(n.target, LOADED | STORED), value=n.value
    ),
    "AnnAssign": annotated,
    "Pass Break Continue": lambda n: Node(type(n).__name__.upper(), at=n),
    "Delete": lambda n: Node("DELETE", at=n, target=n.targets),
    "Raise": lambda n: Node("RAISE", at=n, value=n.exc, cause=n.cause),
    "Assert": lambda n: Node("ASSERT", at=n, test=n.test, value=n.msg),
    "If": if_statement,
    "While": lambda n: Node(
        "WHILE", "while", at=n, test=n.test, body=block(n.body), else_=block(n.orelse)
    ),
    "For AsyncFor": lambda n: Node(
        "FOR",
        "",
        is_async(n),
        n,
        target=n.target,
        value=n.iter,
        body=block(n.body),
        else_=block(n.orelse),
    ),
    "Try": lambda n: try_statement(n, "except"),
    "TryStar": lambda n: try_statement(n, "except*"),
    "With AsyncWith": lambda n: Node("WITH", "", is_async(n), n, item=n.items, body=block(n.body)),
    "withitem": lambda n: Node("ALIAS", value=n.context_expr, target=n.optional_vars),
    "Import": lambda n: import_statement(n, ""),
    "ImportFrom": lambda n: import_statement(n, "." * n.level + (n.module or "")),
    "alias": alias,
    "Global Nonlocal": lambda n: Node(
        "GLOBAL", type(n).__name__.lower(), at=n, item=[name(one, 0) for one in n.names]
    ),
    "FunctionDef AsyncFunctionDef": lambda n: definition(
        "FUNCTION", n, parameter=parameters(n.args), type=n.returns
    ),
    "ClassDef": lambda n: definition("CLASS", n, argument=in_order(n.bases + n.keywords)),
    "TypeAlias": lambda n: Node(
        "TYPEDEF", n.name.id, at=n, target=n.name, generic=n.type_params, value=n.value
    ),
    "TypeVar": lambda n: generic(n, 0),
    "TypeVarTuple": lambda n: generic(n, VARIADIC),
    "ParamSpec": lambda n: generic(n, VARIADIC_KEYWORDS),
    "Match": lambda n: Node("SWITCH", "match", at=n, value=n.subject, clause=n.cases),
    "match_case": lambda n: Node("CASE", target=n.pattern, test=n.guard, body=block(n.body)),
    "MatchValue": lambda n: convert(n.value),
    "MatchSingleton": constant,
    "MatchSequence": sequence_pattern,
    "MatchMapping": mapping_pattern,
    "MatchClass": class_pattern,
    "MatchStar": lambda n: Node("STARRED", "*", at=n, value=capture(n.name)),
    "MatchAs": lambda n: (
        Node("ALIAS", at=n, value=n.pattern, target=name(n.name))
        if n.pattern
        else capture(n.name, n)
    ),
    "MatchOr": lambda n: chain("BINARY", itertools.repeat("|"), n.patterns, n),
}
RULES = {kind: rule for kinds, rule in RULES.items() for kind in kinds.split()}


def convert(node):
    return node if type(node) is Node else RULES[type(node).__name__](node)


def span(n):
    return starts[n.lineno] + n.col_offset, starts[n.end_lineno] + n.end_col_offset


def last_statement(n):
    for part in ("finalbody", "orelse", "handlers", "cases", "body"):
        if statements := getattr(n, part, None):
            return last_statement(statements[-1])
    return n


def expected_span(node):
    """`ast` leaves out a definition's decorators, and takes in a semicolon that ends a block."""
    at = node.at
    start, end = span(at)
    if isinstance(at, ast.stmt | ast.excepthandler):
        end = span(last_statement(at))[1]
        if node.children.get("decorator"):
            start = source.rindex(b"@", 0, span(at.decorator_list[0])[0])
    return f"{start}-{end}."


def compare(node, lines, role="", depth=0, has_places=True, flags=0):
    """Consumes the lines of a node and all below it."""
    node = convert(node)
    has_places &= PLACES_FIELDS or node.kind != "FIELD"
    head = f"{depth} {role} {node.kind} {node.flags | flags} '"
    place = expected_span(node) if node.at and has_places else ""
    line = next(lines, "nothing")
    if node.text is None:
        agrees = line.startswith(head) and line.endswith(place)
    else:
        line = line if line.isascii() else unicodedata.normalize("NFKC", line)
        agrees = line.startswith(f"{head}{node.text}' {place}")
    if not agrees:
        raise ValueError(
            f"line {getattr(node.at, 'lineno', '?')}: {head}{node.text}' {place} / {line}"
        )
    flags = STATEMENT if node.kind in ("FILE", "BLOCK") else 0
    for role, children in node.children.items():
        for child in children if type(children) is list else [children] if children else ():
            compare(child, lines, role.rstrip("_").upper(), depth + 1, has_places, flags)


def python_files(path):
    found = [path] if path.is_file() else sorted(path.rglob("*.py"))
    return [one for one in found if "site-packages" not in one.relative_to(path).parts]


warnings.simplefilter("ignore")
gc.disable()
sys.setrecursionlimit(10000)
result = {"files": 0, "nodes": 0, "invalid": [], "differences": []}
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
with subprocess.Popen([sys.argv[1]], encoding="utf-8", **pipes) as printer:
    for path in (one for word in sys.argv[2:] for one in python_files(Path(word))):
        data = path.read_bytes()
        try:
            tree = ast.parse(data)
            source = data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0]).encode()
        except (SyntaxError, ValueError):
            result["invalid"].append(path.name)
            continue
        starts = [0, 0, *itertools.accumulate(map(len, source.splitlines(keepends=True)))]
        print(path, file=printer.stdin, flush=True)
        printed = [line[:-1] for line in iter(printer.stdout.readline, "\n") if line or sys.exit(1)]
        result["files"] += 1
        result["nodes"] += len(printed)
        try:
            lines = iter(printed)
            compare(tree, lines)
            for line in lines:
                raise ValueError(f"nothing / {line}")
        except ValueError as difference:
            result["differences"].append(f"{path}, {difference}")
print(json.dumps(result))
