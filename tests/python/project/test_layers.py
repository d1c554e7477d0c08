"""Includes and imports point one way, as docs/architecture.md draws them."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[3]
CPP, PYTHON = ROOT / "src" / "cpp", ROOT / "python"

# A folder may use its own files, and those of the lines above it.
CPP_LAYERS = [
    ["core", "tir"],
    ["lift"],
    ["workarounds"],
    ["analysis"],
    ["transform", "decompose", "partition", "primitives"],
    ["kernel"],
    ["kernel/cpu", "kernel/gpu"],
    ["ffi"],
]
PYTHON_LAYERS = [
    ["_base"],
    ["ops", "_primitives", "_report"],
    ["_schedule"],
    ["relax", "transform", "dlight"],
    ["_frontends"],
    ["meta_schedule", "_explain", "_torch"],
]
# These only gather public names, from any layer.
FACADES = ("padsched", "padsched.relax")


def includes():
    for path in [*CPP.rglob("*.cc"), *CPP.rglob("*.h")]:
        for header in re.findall(r'#include "(.*)"', path.read_text()):
            yield path.relative_to(CPP).with_suffix(""), Path(header).with_suffix("")


def imports():
    """Those inside functions too."""
    for path in PYTHON.rglob("*.py"):
        module = ".".join(path.relative_to(PYTHON).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            for name in (
                name for name in names if name.startswith(("padsched.", "padsched_graph."))
            ):
                place = PYTHON / name.replace(".", "/")
                is_module = place.is_dir() or place.with_suffix(".py").exists()
                yield module, name if is_module else name.rpartition(".")[0]


def against_the_layers(uses, layers):
    rank = {folder: number for number, layer in enumerate(layers) for folder in layer}
    return {(a, b) for a, b in uses if a != b and rank[a] <= rank[b]}


def assert_no_cycle(uses):
    order = TopologicalSorter()
    for user, used in uses:
        order.add(user, *{used} - {user})
    assert len(list(order.static_order())) > 20


def test_cpp_folders_include_only_those_below():
    uses = {(user.parent.as_posix(), used.parent.as_posix()) for user, used in includes()}
    assert not against_the_layers(uses, CPP_LAYERS)


def test_no_cpp_modules_include_each_other():
    assert_no_cycle(includes())


def test_python_packages_import_only_those_below():
    inner = [(a, b) for a, b in imports() if "padsched_graph" not in a + b and a not in FACADES]
    uses = {(a.split(".")[1], b.split(".")[1]) for a, b in inner}
    assert not against_the_layers(uses, PYTHON_LAYERS)


def test_the_graph_package_needs_tvm_only_to_build():
    uses = {(a, b) for a, b in imports() if a.startswith("padsched_graph") and "_graph" not in b}
    assert uses == {("padsched_graph.inductor.libraries", "padsched._torch.build")}


def test_no_python_modules_import_each_other():
    assert_no_cycle(imports())


def test_only_the_seam_and_the_boundary_include_tvm():
    users = {p.parent.name for p in CPP.rglob("*.*") if "#include <tvm/" in p.read_text()}
    assert users == {"tir", "ffi"}
