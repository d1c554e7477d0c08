"""Converts ONNX's Pad, whose widths may be known only at run time."""

from typing import Any

import numpy as np
import tvm
from tvm import relax, te, tirx

from padsched._frontends.pads import emit_pad
from padsched._frontends.scalars import as_tensor, integer
from padsched.relax._graph import shape_of, static_shape_of
from padsched.relax._pads.lowering import Widths, with_named_sizes

_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}


def _known_widths(pads: Any, axes: Any, rank: int) -> Widths:
    numbers = list(range(rank)) if axes is None else [int(axis) for axis in axes]
    if len(pads) != 2 * len(numbers):
        raise ValueError(f"it has {len(pads)} pads for {len(numbers)} axes")
    if len({axis % rank for axis in numbers if -rank <= axis < rank}) != len(numbers):
        raise ValueError(f"{numbers} are not distinct axes of a tensor of rank {rank}")
    widths: Widths = [(0, 0)] * rank
    for place, axis in enumerate(numbers):
        widths[axis] = pads[place], pads[place + len(numbers)]
    return widths


def _checked_widths(pads: Any, axes: Any, shape: list[Any], parts: Any) -> Any:
    """Stores, for each axis, what is added before it, what is cropped there, and its new size."""
    rank, count, zero = len(shape), int(axes.shape[0]), tirx.const(0, "int64")

    def require(test: Any, message: str) -> Any:
        # TVM's wrapper names the first two the other way round.
        return tirx.AssertStmt(test, tvm.ir.StringImm("ValueError"), [tvm.ir.StringImm(message)])

    in_range = (tirx.all(axes[k] >= -rank, axes[k] < rank) for k in range(count))
    steps = [require(test, f"a Pad has an axis outside rank {rank}") for test in in_range]
    for axis, size in enumerate(shape):
        named = [axes[k] % rank == axis for k in range(count)]
        times = sum((test.astype("int64") for test in named), zero)
        steps.append(require(times <= 1, f"a Pad names axis {axis} twice"))
        before, after = (
            sum((tirx.Select(named[k], pads[first + k], zero) for k in range(count)), zero)
            for first in (0, count)
        )
        result = size + before + after
        steps.append(require(result >= 0, f"a Pad crops more than all of axis {axis}"))
        for part, value in enumerate((tirx.max(before, zero), tirx.max(-before, zero), result)):
            steps.append(tirx.BufferStore(parts, value, [tirx.const(3 * axis + part, "int64")]))
    return tirx.SeqStmt(steps)


def _run_time_widths(builder: relax.BlockBuilder, x: Any, pads: Any, axes: Any) -> Widths:
    """They are made of three sizes for each axis, since TVM takes no size to be negative."""
    rank = x.ty.ndim
    known_axes = np.arange(rank) if axes is None else axes
    if isinstance(known_axes, np.ndarray):
        numbers = [int(axis) for axis in known_axes]
        axes = relax.const(numbers, "int64")
    else:
        numbers = list(range(rank))
    if isinstance(pads, np.ndarray):
        pads = as_tensor(builder, [*map(integer, pads.tolist())], pads.shape, "int64")
    lengths = static_shape_of(pads), static_shape_of(axes)
    if lengths[0] is None or lengths[1] is None or lengths[0] != [2 * lengths[1][0]]:
        raise ValueError("the lengths of its pads and axes must be fixed, with two pads an axis")

    def widths(pads: te.Tensor, axes: te.Tensor, shape: list[Any]) -> te.Tensor:
        def body(inputs: Any, outputs: Any) -> Any:
            return _checked_widths(inputs[0], inputs[1], shape, outputs[0])

        extent = tirx.const(3 * rank, "int64")
        return te.extern([[extent]], [pads, axes], body, dtype="int64", name="widths")

    sizes = [tirx.Var(f"width{i}", "int64") for i in range(3 * rank)]
    shape = builder.emit(relax.op.tensor_to_shape(builder.emit_te(widths, pads, axes, shape_of(x))))
    builder.match_cast(shape, relax.ShapeType(sizes))
    padded = {axis % rank for axis in numbers}
    found: Widths = [(0, 0)] * rank
    for axis in padded:
        adds, crops, result = sizes[3 * axis : 3 * axis + 3]
        found[axis] = adds - crops, result - x.ty.shape.values[axis] - adds + crops
    return found


def pad(builder: relax.BlockBuilder, inputs: Any, attributes: dict[str, Any]) -> Any:
    x, pads, fill, axes = (inputs[place] for place in range(4))
    mode = attributes.get("mode", b"constant").decode()
    if mode not in _MODES:
        raise ValueError(f"unknown mode {mode!r}. Modes: {', '.join(_MODES)}")
    x = with_named_sizes(builder, x)
    if pads is None:
        pads = np.array(attributes.get("pads", attributes.get("paddings")))
    if isinstance(pads, np.ndarray) and not isinstance(axes, relax.Expr):
        widths = _known_widths(pads.tolist(), axes, x.ty.ndim)
    else:
        widths = _run_time_widths(builder, x, pads, axes)
    if fill is None or mode != "constant":
        fill = attributes.get("value", 0)
    elif isinstance(fill, tvm.ir.GenericConst):
        values = fill.value.numpy()
        fill = values.item() if values.size else 0
    return emit_pad(builder, x, widths, _MODES[mode], fill, crops_first=mode != "constant")
