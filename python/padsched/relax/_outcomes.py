"""Records what the passes do with each pad, for `explain`."""

import re
from math import prod
from typing import Any

import tvm
from tvm import tirx

from padsched._report import ModelPad


def _plain(formula: Any) -> str:
    return re.sub(r"T\.int64\((-?\d+)\)", r"\1", str(formula)).replace("T.", "")


class Outcomes:
    def __init__(self) -> None:
        self.pads: list[ModelPad] = []

    def add(self, function: str, name: str, what: str, fate: str, reason: str, saved: Any) -> None:
        """`saved` is a number of bytes, or an expression for it."""
        if not isinstance(saved, int):
            saved = tvm.sym.Analyzer().simplify(saved)
            saved = int(saved) if isinstance(saved, tirx.IntImm) else _plain(saved)
        self.pads.append(ModelPad(function, name, what, fate, reason, saved))


def bytes_of(tensor: Any) -> Any:
    """Of a Relax tensor whose shape is known."""
    element = tvm.DataType(str(tensor.ty.dtype))
    return prod(tensor.ty.shape.values) * ((element.bits * element.lanes + 7) // 8)
