"""The table of what padsched needs from TVM lists what the sources spell, and nothing else."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import pytest
from padsched._base.tvm_needs import NEEDS, find_missing

ROOT = Path(__file__).parents[3]

# Comments and characters are tokens too, so that their quotes and brackets do not count.
TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|\#include.*|'(?:\\.|[^'\\])'
    |"(?P<text>(?:\\.|[^"\\])*)"
    |(?P<callee>[\w:]*)(?:<[\w:<>, ]*>)?[({]|(?P<close>[)}])|(?P<comma>,)""",
    re.VERBOSE,
)
# What a call's argument names, by the callee and the argument's position.
ROLES = [
    (r"(detail::)?(CallGlobal|GlobalFunction|Make)", 0, "function"),
    (r"(detail::)?(\w*Field|With)|Operand", 1, "field"),
    (r"TypeIndex", 0, "type"),
    (r"CallOp", 0, "operator"),
    (r"IsCallTo", 1, "operator"),
    (r"OpAttribute", 1, "attribute"),
]
# Keys of attributes, thread axes, scopes and files, which TVM registers nowhere.
UNREGISTERED = re.compile(r"padsched\..*|tirx\.noalias|(block|thread)Idx\..*|shared\.dyn|.*\.so")


def names_in_cpp(source):
    """Pairs of a role and a name. A dotted name outside the known calls has the role `name`."""
    calls = [["", 0]]
    for token in TOKEN.finditer(source):
        text = token["text"]
        if token["callee"] is not None:
            calls.append([token["callee"], 0])
        elif token["close"]:
            calls.pop()
        elif token["comma"]:
            calls[-1][1] += 1
        elif text:
            callee, position = calls[-1]
            roles = [
                role for call, at, role in ROLES if at == position and re.fullmatch(call, callee)
            ]
            if roles:
                yield roles[0], text
            elif text.startswith("_ZN"):
                yield "symbol", text
            elif re.fullmatch(r"\w+(\.\w+)+", text) and not UNREGISTERED.fullmatch(text):
                yield "name", text


def spelt_in_cpp():
    paths = (ROOT / "src/cpp/tir").iterdir()
    return {pair for path in paths for pair in names_in_cpp(path.read_text())}


def global_functions_in_python():
    source = (ROOT / "python/padsched/_base/tvm_version.py").read_text()
    return set(re.findall(r'get_global_func\("(.*?)"', source))


def listed():
    return {
        "type": set(NEEDS.types),
        "field": {field for fields in NEEDS.types.values() for field in fields.split()},
        "function": set(NEEDS.functions),
        "operator": set(NEEDS.operators),
        "attribute": {name for names in NEEDS.operators.values() for name in names.split()},
        "symbol": set(NEEDS.symbols),
        "name": {*NEEDS.types, *NEEDS.functions, *NEEDS.operators},
    }


def unlisted(pairs):
    table = listed()
    return sorted((role, name) for role, name in pairs if name not in table[role])


def test_the_table_has_every_name_that_the_cpp_spells():
    assert not unlisted(spelt_in_cpp()), "add these to python/padsched/_base/tvm_needs.py"


def test_the_table_has_nothing_that_the_cpp_has_stopped_using():
    spelt = {name for _, name in spelt_in_cpp()} | global_functions_in_python()
    table = listed()
    # A type may be there for its fields alone.
    table["type"] = {key for key, fields in NEEDS.types.items() if not fields}
    del table["name"]
    assert not set().union(*table.values()) - spelt


@pytest.mark.parametrize(
    "code, role, name",
    [
        ('CallGlobal(\n    "ir.New", f(a, b), "text")', "function", "ir.New"),
        ('detail::Make<Expr>("ir.Expr", a)', "function", "ir.Expr"),
        ('ReadField(Field<Node>(f(a, b), "ty"), "fresh")', "field", "fresh"),
        ('Field<Expr>(*this, kind() == k ? "value" : "fresh")', "field", "fresh"),
        ('detail::With(detail::With(*this, "min", a), "fresh", b)', "field", "fresh"),
        ('node.type_name() == "ir.New"  // not "ir.Other" :)', "name", "ir.New"),
        ('CallOp("tirx.fresh", a, {a, b})', "operator", "tirx.fresh"),
        ('OpAttribute(*this, "TFresh")', "attribute", "TFresh"),
        ('const char* kOther = "_ZN3tvm5FreshEv";', "symbol", "_ZN3tvm5FreshEv"),
    ],
)
def test_a_new_name_in_the_cpp_is_noticed(code, role, name):
    assert unlisted(names_in_cpp(code)) == [(role, name)]


def run_on_import(node):
    """The nodes outside functions' bodies. Of `a.b.c`, only the whole."""
    yield node
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Attribute) and re.fullmatch(r"[\w.]+", ast.unparse(node)):
        return
    body = node.body if isinstance(node, ast.FunctionDef) else []
    for child in ast.iter_child_nodes(node):
        if child not in body:
            yield from run_on_import(child)


def names_in_python(source):
    bound = {}
    for node in run_on_import(ast.parse(source)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                bound[alias.asname or root] = alias.name if alias.asname else root
                yield alias.name
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                bound[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                yield f"{node.module}.{alias.name}"
        elif isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            if root in bound:
                yield f"{bound[root]}.{rest}"


def taken_by_importing_padsched():
    names, waiting = set(), ["padsched"]
    while waiting:
        name = waiting.pop()
        if name in names:
            continue
        names.add(name)
        if name.startswith("padsched"):
            waiting.append(name.rpartition(".")[0])
            place = ROOT / "python" / name.replace(".", "/")
            for path in (place / "__init__.py", place.with_suffix(".py")):
                if path.exists():
                    waiting += names_in_python(path.read_text())
    return {name for name in names if re.fullmatch(r"tvm(\.\w+)+", name)}


def test_the_table_has_every_name_that_importing_padsched_takes_from_tvm():
    table = {f"{owner}.{name}" for owner, names in NEEDS.python.items() for name in names.split()}
    taken = taken_by_importing_padsched()
    assert not taken - table - set(NEEDS.python), "add these to python/padsched/_base/tvm_needs.py"


def test_the_probe_names_each_kind_of_thing_that_is_missing():
    needs = replace(
        NEEDS,
        types={"ir.Absent": "a", "ir.Var": "name ty absent"},
        functions=["ir.Var", "ir.absent"],
        operators={"prim.absent": "", "prim.likely": "TCallEffectKind TAbsent"},
        symbols=[*NEEDS.symbols, "absent"],
        python={"tvm.ir": "GlobalVar absent", "tvm.absent": "a"},
    )
    missing = find_missing(needs)
    assert [name.split()[0] for name in missing.pop("Python names")] == [
        "tvm.ir.absent",
        "tvm.absent",
    ]
    assert missing == {
        "types": ["ir.Absent"],
        "fields": ["ir.Var.absent"],
        "global functions": ["ir.absent"],
        "operators": ["prim.absent", "TAbsent of prim.likely"],
        "C++ symbols": ["absent"],
    }
