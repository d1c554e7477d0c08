"""Finds the pads in a Relax model, makes them right, and folds them away where that is faster.

`pipeline` does it all. For a pipeline of your own, the passes go in this order among TVM's:

    FindPads, SimplifyPads, LegalizePads,
    (LegalizeOps, AnnotateTIROpPattern, FoldConstant, FuseOps, FuseTIR),
    FusePads, SchedulePads

Importing this also gives `relax.nn.pad` a gradient, for `relax.transform.Gradient`.
"""

from padsched._frontends.importers import from_exported_program, from_onnx
from padsched.relax._pads import op_rules  # noqa: F401
from padsched.relax._passes import FindPads, FusePads, LegalizePads, SchedulePads, SimplifyPads
from padsched.relax._pipeline import pipeline

__all__ = [
    "FindPads",
    "FusePads",
    "LegalizePads",
    "SchedulePads",
    "SimplifyPads",
    "from_exported_program",
    "from_onnx",
    "pipeline",
]
