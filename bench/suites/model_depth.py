"""A model with 500 pads, to show that the time in padsched's passes grows linearly."""

from bench.spec import Ceiling, Suite, tvm_contender
from bench.suites.models import Model

SUITE = Suite(
    name="model_depth",
    problems=[Model("500 smoothing layers", "deep", 500, (1, 4, 32, 32), "reflect", False, "onnx")],
    contenders=[
        tvm_contender("stock TVM", "tvm_models:stock_pipeline"),
        tvm_contender("padsched", "tvm_models:padsched_with_growth"),
    ],
    yardstick_name="stock TVM",
    yardsticks=("stock TVM",),
    columns={"padsched": ("padsched",)},
    ceilings=[
        Ceiling("A pad among 500 costs under 1.25x one among 125", "padsched", "growth", 1.25),
        Ceiling("padsched's passes add under 20% to the rest", "padsched", "passes_over_rest", 0.2),
    ],
)
