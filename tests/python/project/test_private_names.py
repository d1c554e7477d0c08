"""Each private name of TVM's or of torch's is spelt in one module, where it is probed."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import onnx.parser
import padsched
import pytest
import torch
from padsched._base import tvm_version
from padsched_graph.aten import torch_version
from padsched_graph.inductor import inductor_version
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter

SOURCE = Path(__file__).parents[3] / "python"
TORCH, INDUCTOR, TVM = (
    next(SOURCE.rglob(f"{name}_version.py")) for name in ("torch", "inductor", "tvm")
)
OTHERS = sorted({*SOURCE.rglob("*.py")} - {TORCH, INDUCTOR, TVM})
# These have no underscore, and are no more stable for that.
UNDOCUMENTED = {"experimental", "fw_metadata", "py_kernels", "shape_env"}
# TVM asks every rule, mutator and strategy that is written in Python to define it.
HOOK = "_initialize_with_tune_context"


def is_private(name):
    is_of_named_tuples = name == "_replace"
    return name in UNDOCUMENTED or (re.fullmatch(r"_[A-Za-z]\w*", name) and not is_of_named_tuples)


def private_names(source):
    """Those that it uses and does not define, and its lookups of others' global functions."""
    used, defined = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = (f"{getattr(node, 'module', '')}.{each.name}".strip(".") for each in node.names)
            used.update(*(path.split(".") for path in paths if not path.startswith("padsched")))
        elif isinstance(node, ast.Attribute):
            is_own = isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
            (defined if is_own else used).add(node.attr)
        elif isinstance(node, ast.ClassDef):
            defined.update(each.name for each in node.body if isinstance(each, ast.FunctionDef))
            defined.update(each.target.id for each in node.body if isinstance(each, ast.AnnAssign))
        elif isinstance(node, ast.Call):
            callee, text = ast.unparse(node.func), ast.unparse(node)
            if callee in ("getattr", "hasattr") and isinstance(node.args[1], ast.Constant):
                used.add(node.args[1].value)
            elif callee.endswith("get_global_func") and "padsched." not in text:
                yield text
    yield from filter(is_private, used - (defined - {HOOK}))


def test_no_other_module_spells_a_private_name():
    found = {path.name: names for path in OTHERS if (names := [*private_names(path.read_text())])}
    assert not found, "move these to tvm_version.py, torch_version.py or inductor_version.py"


def test_no_other_module_overrides_a_private_method():
    for path in (path for path in OTHERS if not path.name.startswith("__")):
        name = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
        for _, own in inspect.getmembers(importlib.import_module(name), inspect.isclass):
            bases = [b for b in own.__mro__ if re.match(r"tvm\.|torch\.", str(b.__module__))]
            methods = (key for key, value in vars(own).items() if inspect.isfunction(value))
            shared = {key for key in methods if any(hasattr(base, key) for base in bases)}
            assert own.__module__ != name or set(filter(is_private, shared)) <= {HOOK}, own


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("from torch._dynamo.backends import common", "_dynamo"),
        ("from tvm.base import _LOADED_LIBS", "_LOADED_LIBS"),
        ("import torch.fx.experimental.sym_node", "experimental"),
        ("self.builder_._end_block()", "_end_block"),
        ("getattr(node.target, '_schema')", "_schema"),
        ("tvm.get_global_func('ir.New')", "tvm.get_global_func('ir.New')"),
    ],
)
def test_each_spelling_is_noticed(code, name):
    assert [*private_names(code)] == [name]


def words_of(table):
    return set(re.findall(r"\w+", str(table)))


def test_each_private_name_is_probed():
    # The one is an ATen operator that is only compared with, and the other is ctypes'.
    assert {*private_names(TORCH.read_text())} - words_of(torch_version.NEEDS) == {"_unsafe_view"}
    assert {*private_names(INDUCTOR.read_text())} <= words_of(inductor_version.NEEDS)
    names = {name for name in private_names(TVM.read_text()) if is_private(name)}
    assert names - words_of([tvm_version.NEEDS, tvm_version.ONNX_NEEDS]) == {"_name"}


def test_what_torch_lacks_is_named_with_its_version():
    needs = {"torch._absent": "a", "torch._guards:TracingContext": "fw_metadata get absent"}
    expected = rf"torch {re.escape(torch.__version__)}\. It lacks: torch\._absent \(.*\), "
    with pytest.raises(ImportError, match=expected + r"torch\._guards\.TracingContext\.absent\. "):
        torch_version.require(needs)


def test_what_the_onnx_importer_lacks_is_named(monkeypatch):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[2] x) => (float[2] y) {y = Relu(x)}'
    )
    monkeypatch.delattr(ONNXGraphImporter, "_convert_subgraph")
    with pytest.raises(ImportError, match=r"TVM \d.* lacks: .*Importer\._convert_subgraph$"):
        padsched.relax.from_onnx(model)


def test_importing_padsched_imports_no_framework():
    # tvm-ffi imports torch where it can, so the test is that padsched does without.
    code = "import sys; sys.modules.update(torch=None, onnx=None); import padsched"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
