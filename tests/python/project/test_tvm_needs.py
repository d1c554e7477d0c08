"""The table of what padsched needs from TVM lists what the sources spell, and nothing else."""

import re
from pathlib import Path

import padsched  # noqa: F401
import pytest
from tvm_ffi import get_global_func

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
            elif re.fullmatch(r"\w+(\.\w+)+", text) and not UNREGISTERED.fullmatch(text):
                yield "name", text


def spelt_in_cpp():
    paths = (path for path in (ROOT / "src/cpp/tir").iterdir() if path.stem != "needs")
    return {pair for path in paths for pair in names_in_cpp(path.read_text())}


def global_functions_in_python():
    source = (ROOT / "python/padsched/_base/tvm_version.py").read_text()
    return set(re.findall(r'get_global_func\("(.*?)"', source))


LINES = [line.split() for line in get_global_func("padsched.tvm_needs")().splitlines() if line]


def listed():
    def words(kind, part):
        return {word for first, *rest in LINES if first == kind for word in rest[part]}

    table = {
        "type": words("type", slice(1)),
        "field": words("type", slice(1, None)),
        "function": words("function", slice(None)),
        "operator": words("operator", slice(1)),
        "attribute": words("operator", slice(1, None)),
    }
    return table | {"name": table["type"] | table["function"] | table["operator"]}


def unlisted(pairs):
    table = listed()
    return sorted((role, name) for role, name in pairs if name not in table[role])


def test_the_table_has_every_name_that_the_cpp_spells():
    assert not unlisted(spelt_in_cpp()), "add these to src/cpp/tir/needs.cc"


def test_the_table_has_nothing_that_the_cpp_has_stopped_using():
    spelt = {name for _, name in spelt_in_cpp()} | global_functions_in_python()
    table = listed()
    # A type may be there for its fields alone.
    table["type"] = {key for kind, key, *fields in LINES if kind == "type" and not fields}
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
    ],
)
def test_a_new_name_in_the_cpp_is_noticed(code, role, name):
    assert unlisted(names_in_cpp(code)) == [(role, name)]


def test_the_probe_names_each_kind_of_thing_that_is_missing():
    needs = """
    type ir.Absent a
    type ir.Var name ty absent
    function ir.Var ir.absent
    operator prim.absent
    operator prim.likely TCallEffectKind TAbsent
    """
    assert list(get_global_func("padsched.missing_from_tvm")(needs)) == [
        "fields: ir.Var.absent",
        "global functions: ir.absent",
        "operators: prim.absent prim.likely.TAbsent",
        "types: ir.Absent",
    ]
