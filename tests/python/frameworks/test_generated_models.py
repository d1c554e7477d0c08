"""The program generator's models, through torch.export, ONNX and torch.compile."""

import pytest

from tests.fuzz.runs import generator, python

PLANTED = """
import padsched, tvm
from tests.fuzz import onnx_route, torch_routes
from tests.fuzz.check import check
from tests.fuzz.layers import Padding
from tests.fuzz.model import Model

def model(route, mode="reflect", width=2):
    return Model((1, 2, 8), "float32", (Padding(((1, width),), mode),), route, llvm_level=0)

def show(route):
    verdict = check(model(route))
    print(verdict.kind, verdict.symptom)

from_onnx, from_torch = padsched.relax.from_onnx, padsched.relax.from_exported_program
padsched.relax.from_onnx = lambda _: from_onnx(onnx_route.proto_of(model("onnx", width=3)))
show("onnx")
padsched.relax.from_exported_program = lambda _: from_torch(
    torch_routes._exported(model("export", mode="replicate"))
)
show("export")
tvm.tirx.build = None
show("compile")
"""


@pytest.mark.parametrize(
    ("route", "count", "least"), [("onnx", 16, 12), ("export", 8, 6), ("compile", 4, 3)]
)
def test_most_models_are_right_and_no_fault_is_ours(route: str, count: int, least: int) -> None:
    counts = generator(f"--route={route}", "--seed=0", f"--count={count}")
    assert counts.total() == count and counts["right"] >= least


def test_planted_faults_are_found() -> None:
    """The last is a subgraph that fails to build, which torch would run in its place."""
    symptoms = "a wrong shape", "wrong values", "BackendCompilerFailed"
    assert python("-c", PLANTED) == [f"ours {symptom}" for symptom in symptoms]
