"""A lone pad from each importer, against a copy through the same virtual machine."""

from bench.spec import Ceiling, Contender, Suite, Target
from bench.suites.models import COLUMNS, RIVALS, Model

IMPORTERS = {"torch": "TVM's torch importer", "padsched": "our torch importer", "onnx": "ONNX"}

SUITE = Suite(
    name="model_pads",
    problems=[
        Model(f"1x64x128x128, {importer}", "pad", 0, (1, 64, 128, 128), mode, symbolic, route)
        for route, importer in IMPORTERS.items()
        for mode in ("reflect", "replicate", "circular")
        for symbolic in (False, True)
        # TVM's torch importer fails on these.
        if not (route == "torch" and symbolic and mode != "reflect")
    ],
    contenders=[Contender("copy", "tvm", "bench.contenders.tvm_models:copy", task="copy"), *RIVALS],
    yardstick_name="copy",
    yardsticks=("copy",),
    columns=COLUMNS,
    targets=[Target("A lone pad runs at copy speed", "padsched", ("copy",), worst=1.15)],
    ceilings=[Ceiling("A lone pad is one kernel", "padsched", "kernels", 1)],
    quick=lambda problem: problem.mode == "circular" and not problem.symbolic,
)
