"""Reads the Relax calls that only copy, so that a concatenation of edges is found to be a pad."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
import tvm
from padsched_graph.runs import Run, is_whole, repeated, runs_of_table
from padsched_graph.spellings import Boundary, Fill, Join, Maps, Move, Pick, Reader
from tvm import relax, te, tirx

from padsched._base.tvm_version import OP_PATTERN, OPAQUE_PATTERN
from padsched.ops._pieces import read_pieces
from padsched.relax._graph import as_int, op_name, shape_of
from padsched.relax._pads.lowering import DESCRIPTION

_FILLS = {"relax.zeros": 0, "relax.ones": 1}


def _start(given: Any, size: Any, step: int, is_within: bool) -> Any:
    """Of a slice. One that is empty reads nothing, wherever it starts."""
    if (known := as_int(given)) is None or is_within:
        return given if is_within and (known or 0) >= 0 else None
    start = size + known if known < 0 else given
    return tvm.sym.Analyzer().simplify(
        tirx.max(start, 0) if step > 0 else tirx.min(start, size - 1)
    )


def _slice(call: relax.Call, old: list[Any], new: list[Any]) -> Maps | None:
    if not all(isinstance(arg, relax.Tuple) for arg in call.args[1:]):
        return None
    axes, begins, _, *strides = (list(arg.fields) for arg in call.args[1:])
    maps = {}
    for place, axis in enumerate(int(axis) % len(old) for axis in axes):
        step = as_int(strides[0][place]) if strides else 1
        if step not in (1, -1):
            return None
        if (start := _start(begins[place], old[axis], step, call.attrs.assume_inbound)) is None:
            return None
        if step < 0 or as_int(new[axis] - old[axis]) != 0:
            maps[axis] = [Run(start, step, new[axis])]
    return maps


def _repeats(name: str, old: list[Any], new: list[Any]) -> Maps | None:
    maps = {}
    for axis, (size, grown) in enumerate(zip(old, new, strict=True)):
        if as_int(grown - size) == 0:
            continue
        # Only a tile repeats a longer axis as a whole.
        is_whole = as_int(size) == 1 or name == "relax.tile"
        if not (runs := repeated(size, grown // size, as_int) if is_whole else None):
            return None
        maps[axis] = runs
    return maps


def _taken(indices: Any, size: Any, mode: str) -> list[Run] | None:
    if tvm.ir.is_prim_expr(indices) and op_name(indices) is None and mode == "fast":
        return [Run(indices, 1, 1)]
    if not isinstance(indices, tvm.ir.GenericConst) or (table := indices.value.numpy()).ndim > 1:
        return None
    if mode == "wrap" and table.ravel().tolist() == [-1]:
        return [Run(size - 1, 1, 1)]
    # Of a size that is not known, only the first element is sure to be there.
    known = as_int(size)
    end = known if known is not None else inf if mode == "fast" else 1
    is_within = table.size and table.min() >= 0 and table.max() < end
    return runs_of_table(np.atleast_1d(table).astype("int64"), known) if is_within else None


def _fill(call: Any, lookup: Callable[[Any], Any]) -> Fill | None:
    if (name := op_name(call)) in _FILLS:
        return Fill(_FILLS[name])
    place = {"relax.broadcast_to": 0, "relax.full": 1}.get(name or "")
    constant = call if place is None else lookup(call.args[place])
    if not isinstance(constant, tvm.ir.GenericConst) or constant.ty.dtype != call.ty.dtype:
        return None
    values = constant.value.numpy().ravel()
    is_uniform = values.size and values.tobytes() == values[:1].tobytes() * values.size
    return Fill(values[0].item()) if is_uniform and float(values[0]) == values[0] else None


def _move(value: Any, lookup: Callable[[Any], Any]) -> Move | None:
    call = lookup(value)
    if (new := shape_of(call)) is None or (fill := _fill(call, lookup)) is not None:
        return None if new is None else fill
    if (name := op_name(call)) is None or not call.args:
        return None
    x = call.args[0]
    if name == "relax.concat" and isinstance(parts := lookup(x), relax.Tuple):
        is_known = call.attrs.axis is not None and all(map(shape_of, parts.fields))
        return Join(list(parts.fields), int(call.attrs.axis) % len(new)) if is_known else None
    if (
        name in ("relax.expand_dims", "relax.reshape")
        and op_name(taken := lookup(x)) == "relax.take"
    ):
        call, name, x = taken, "relax.take", taken.args[0]
    if (old := shape_of(x)) is None or len(old) != len(new):
        return None
    maps = None
    if name == "relax.strided_slice":
        maps = _slice(call, old, new)
    elif name == "relax.flip":
        axis = int(call.attrs.axis) % len(old)
        maps = {axis: [Run(old[axis] - 1, -1, old[axis])]}
    elif name in ("relax.broadcast_to", "relax.repeat", "relax.tile"):
        maps = _repeats(name, old, new)
    elif name == "relax.take" and call.attrs.axis is not None:
        axis = int(call.attrs.axis) % len(old)
        gaps = [as_int(a - b) for n, (a, b) in enumerate(zip(old, new, strict=True)) if n != axis]
        runs = _taken(lookup(call.args[1]), old[axis], str(call.attrs.mode))
        maps = {axis: runs} if runs and set(gaps) <= {0} else None
    return None if maps is None else Pick(x, maps)


def match_join(call: relax.Call, lookup: Callable[[Any], Any]) -> Boundary | None:
    """`lookup` gives what a variable is bound to. A roll is left as it is."""

    def shape(value: Any) -> list[Any]:
        return shape_of(value) or []

    found = Reader(lambda v: _move(v, lookup), shape, as_int, lambda a, b: a.same_as(b)).boundary(
        call
    )
    size = shape(found.source)[found.axis] if found else None
    return found if found and any(is_whole(p.run, size, as_int) for p in found.pieces) else None


def lower_boundary(builder: relax.BlockBuilder, found: Boundary, shape: list[Any]) -> Any:
    """For one that `relax.nn.pad` cannot hold."""

    def compute(x: te.Tensor, sizes: list[Any], runs: list[Any]) -> te.Tensor:
        pieces = [
            piece._replace(
                run=_run(own, piece.run),
                across={
                    axis: list(map(_run, given, piece.across[axis]))
                    for axis, given in zip(piece.across, across, strict=True)
                },
            )
            for piece, (own, across) in zip(found.pieces, runs, strict=True)
        ]

        def element(*at: Any) -> Any:
            return read_pieces(lambda place: x[tuple(place)].asobject(), found.axis, pieces, at)

        return te.compute(sizes, element, name="pad")

    # The builder renames the symbolic sizes in its arguments.
    runs = [
        [_ends(piece.run), [list(map(_ends, each)) for each in piece.across.values()]]
        for piece in found.pieces
    ]
    description = f"axis {found.axis} in {len(found.pieces)} pieces"
    attributes = {OP_PATTERN: OPAQUE_PATTERN, DESCRIPTION: description}
    return builder.call_te(
        compute, found.source, shape, runs, primfunc_name_hint="pad", primfunc_attrs=attributes
    )


def _ends(run: Run) -> list[Any]:
    return [run.start, run.length]


def _run(ends: list[Any], like: Run) -> Run:
    return Run(ends[0], like.step, ends[1])
