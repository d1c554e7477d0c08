"""Records what the passes do with each pad, for `explain`."""

import re
from math import prod
from typing import Any

import tvm
from tvm import tirx

from padsched._report.report import ModelPad


def plain_size(size: Any) -> int | str:
    if not isinstance(size, int):
        size = tvm.sym.Analyzer().simplify(size)
    if isinstance(size, int | tirx.IntImm):
        return int(size)
    return re.sub(r"T\.int64\((-?\d+)\)", r"\1", str(size)).replace("T.", "")


class Outcomes:
    def __init__(self) -> None:
        self._entries: list[tuple[tuple[str, str, str, str, str], Any]] = []

    def add(self, function: str, name: str, what: str, fate: str, reason: str, saved: Any) -> None:
        """`saved` is a number of bytes, or an expression for it."""
        self._entries.append(((function, str(name), what, fate, reason), saved))

    def pads(self) -> tuple[ModelPad, ...]:
        return tuple(ModelPad(*texts, plain_size(saved)) for texts, saved in self._entries)


def bytes_of(tensor: Any) -> Any:
    """Of a Relax tensor whose shape is known."""
    element = tvm.DataType(str(tensor.ty.dtype))
    return prod(tensor.ty.shape.values) * ((element.bits * element.lanes + 7) // 8)
