"""Turns the steps of a region into the stages of one function, for the plan to fold.

A value stays a formula for as long as that repeats no work. So views cost nothing, and a chain of
arithmetic is one stage. Every stage has its axes in the order of its memory.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import tvm
import tvm_ffi
from padsched_graph.inductor.program import Formula, Program, Step, evaluate
from padsched_graph.runs import Run
from padsched_graph.spellings import Piece
from tvm import te, tirx

from padsched import ops
from padsched._base.ffi_api import is_dense_convolution
from padsched._torch.arithmetic import applied, cast, constant, operations_of, revealed, widened
from padsched.ops._pieces import read_pieces
from padsched.relax._graph import as_int
from padsched.relax._layers.extremes import extreme_of, identity

# A reduction of this many terms is written out, so that the arithmetic around it joins its stage.
_MOST_WRITTEN_TERMS = 27
# Beyond this, a maximum is cheaper an axis at a time, though each then needs a buffer.
_MOST_JOINT_EXTREMES = 16
# TVM's passes walk a formula once for each of its uses.
_MOST_REPEATED_OPERATIONS = 100


@dataclass(frozen=True, eq=False)
class _Value:
    shape: list[Any]
    read: Callable[[Sequence[Any]], Any]
    """It takes a position, followed by one for each of `terms`."""
    depths: list[float | None]
    """For each axis, how far inside it lies in the memory that is read. None if it reads none."""
    operations: int = 0
    pads: tuple[int, ...] = ()
    """The steps of the boundaries that it reads through, and that have no stage yet."""
    reduction: str = ""
    terms: tuple[int, ...] = ()
    """The extents of the axes that are still to be reduced."""
    is_dense: bool = False
    tensor: Any = None
    """If it is just that, with its axes in `order`."""

    @property
    def order(self) -> list[int]:
        return sorted(range(len(self.shape)), key=lambda axis: self._depth(axis))

    def _depth(self, axis: int) -> float:
        depth = self.depths[axis]
        return -2 if as_int(self.shape[axis]) == 1 else -1 if depth is None else depth


def _of_tensor(tensor: te.Tensor, order: Sequence[int]) -> _Value:
    places = [list(order).index(axis) for axis in range(len(order))]

    def read(at: Sequence[Any]) -> Any:
        return tensor[tuple(at[axis] for axis in order)].asobject()

    return _Value([tensor.shape[place] for place in places], read, list(places), tensor=tensor)


def _positions_in(formula: Formula) -> set[int]:
    if isinstance(formula, int) or formula[0] == "n":
        return set()
    return {formula[1]} if formula[0] == "i" else set().union(*map(_positions_in, formula[1:]))


def _reducer(kind: str) -> Any:
    if kind == "sum":
        return te.sum
    return te.comm_reducer(
        lambda a, b: tirx.max(a, b) if kind == "max" else tirx.min(a, b),
        lambda dtype: tirx.const(identity(str(dtype), kind == "max"), dtype),
    )


def _uncast(value: Any) -> Any:
    return (
        value.value
        if isinstance(value, tirx.Cast) and "float16" in str(value.value.ty.dtype)
        else value
    )


def _rounds_to_bfloat16(value: _Value) -> bool:
    element = value.read([tirx.Var("at", "int64") for _ in value.shape])
    return isinstance(element, tirx.Cast) and element.ty.dtype == "bfloat16"


def _substituted(index: Any, values: dict[Any, Any]) -> Any:
    return tvm_ffi.structural_map(index, (tvm.ir.Var, lambda v: values.get(v, v)), order="post")


def _factors(value: _Value) -> list[list[int]]:
    """Of each of its terms' axes. A window that was flattened gets its own axes back."""
    at = [tirx.Var("at", "int64") for _ in (*value.shape, *value.terms)]
    divisors = {}

    def note(quotient: Any) -> Any:
        divisors[quotient.a] = as_int(quotient.b)
        return quotient

    tvm_ffi.structural_map(value.read(at), (tirx.FloorDiv, note), order="post")
    inner = (divisors.get(term) for term in at[len(value.shape) :])
    return [
        [n // k, k] if k and not n % k else [n] for n, k in zip(value.terms, inner, strict=True)
    ]


@dataclass
class Stages:
    program: Program
    pads: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The steps of each stage that pads, by its name."""
    _sizes: dict[int, Any] = field(default_factory=dict)
    _stored: dict[_Value, _Value] = field(default_factory=dict)

    def _size(self, number: int) -> Any:
        return self._sizes.setdefault(number, tirx.Var(f"n{number}", "int64"))

    def _evaluate(self, formula: Formula, at: Sequence[Any] = ()) -> Any:
        functions = {"n": self._size, "i": at.__getitem__, "Min": tirx.min, "Max": tirx.max}
        return evaluate(formula, functions, lambda number: tirx.const(number, "int64"))

    def _stage(self, value: _Value, order: Sequence[int], dtype: str = "") -> te.Tensor:
        kind = "pad" if value.pads else "window" if value.terms else "stage"
        name = f"{kind}{len(self._stored)}"
        factors = _factors(value) if value.terms else []
        axes = [[te.reduce_axis((0, tirx.const(n, "int64"))) for n in each] for each in factors]

        def element(*loops: Any) -> Any:
            analyzer, iterators = tvm.sym.Analyzer(), [axis for each in axes for axis in each]
            for loop, axis in zip(loops, order, strict=True):
                analyzer.bind(loop, tvm.ir.Range(value.shape[axis]))
            for iterator in iterators:
                analyzer.bind(iterator.var, iterator.dom)
            terms = [reduce(lambda a, b: a * b.dom.extent + b.var, e[1:], e[0].var) for e in axes]
            body = value.read([*(loops[list(order).index(a)] for a in range(len(order))), *terms])
            divisions = [(each, analyzer.simplify) for each in (tirx.FloorDiv, tirx.FloorMod)]
            body = tvm_ffi.structural_map(body, divisions, order="post")
            if not terms:
                return cast(body, dtype) if dtype else _uncast(body)
            return _reducer(value.reduction)(body, axis=iterators)

        if value.pads:
            self.pads[name] = value.pads
        return te.compute([value.shape[axis] for axis in order], element, name=name)

    def _store(self, value: _Value) -> _Value:
        if value.tensor is None and value not in self._stored:
            self._stored[value] = _of_tensor(self._stage(value, value.order), value.order)
        return self._stored.get(value, value)

    def _separated(self, value: _Value) -> _Value | None:
        """A large window's maximum, with the innermost axis of the window in a stage of its own."""
        is_large = len(value.terms) > 1 and prod(value.terms) > _MOST_JOINT_EXTREMES
        if not is_large or value.reduction == "sum" or value.operations:
            return None
        at = [tirx.Var("at", "int64") for _ in (*value.shape, *value.terms)]
        tensor, *indices = getattr(_uncast(value.read(at)), "args", [None])
        if not isinstance(tensor, te.Tensor):
            return None
        used = [set(tirx.analysis.undefined_vars(tirx.Evaluate(i), [])) & set(at) for i in indices]
        rank = len(value.shape)
        for place in reversed(range(len(used))):
            axes = [axis for axis in range(len(at)) if at[axis] in used[place]]
            is_own = all(not used[place] & other for other in used if other is not used[place])
            if is_own and len(axes) == 2 and axes[0] < rank <= axes[1]:
                break
        else:
            return None
        (axis, tap), shape = axes, list(tensor.shape)
        shape[place] = value.shape[axis]

        def along(inner: Sequence[Any]) -> Any:
            index = _substituted(indices[place], {at[axis]: inner[place], at[tap]: inner[-1]})
            return tensor[(*inner[:place], index, *inner[place + 1 : -1])].asobject()

        depths, terms = list(range(len(shape))), (value.terms[tap - rank],)
        first = _Value(shape, along, [*depths], 0, (), value.reduction, terms)
        rows = self._store(self._finished(first))

        def across(outer: Sequence[Any]) -> Any:
            given = dict(zip([*at[:tap], *at[tap + 1 :]], outer, strict=True))
            own = [*indices[:place], at[axis], *indices[place + 1 :]]
            return rows.read([_substituted(index, given) for index in own])

        rest = (*value.terms[: tap - rank], *value.terms[tap - rank + 1 :])
        return replace(value, read=across, terms=rest)

    def _long_extreme(self, value: _Value) -> _Value:
        """As `extreme_of`, with a loop for each part. A loop that keeps NaN has no kernel."""
        found = self._store(value)
        if "float" not in str(found.tensor.dtype):
            return found
        total = self._store(
            replace(value, reduction="sum", read=lambda at: tirx.abs(value.read(at)))
        )

        def read(at: Sequence[Any]) -> Any:
            return tirx.Select(total.read(at) >= 0, found.read(at), total.read(at))

        return _Value(value.shape, read, value.depths, operations=2)

    def _finished(self, value: _Value) -> _Value:
        """As one that other steps can read at any position."""
        if (separated := self._separated(value)) is not None:
            return self._finished(separated)
        if value.reduction in ("max", "min") and prod(value.terms) > _MOST_WRITTEN_TERMS:
            return self._long_extreme(value)
        if value.pads or value.is_dense or prod(value.terms) > _MOST_WRITTEN_TERMS:
            return self._store(value)
        if not value.terms:
            return value

        def read(at: Sequence[Any]) -> Any:
            terms = product(*([tirx.const(i, "int64") for i in range(n)] for n in value.terms))
            values = [value.read([*at, *term]) for term in terms]
            if value.reduction == "sum":
                return reduce(tirx.Add, values)
            return extreme_of(values, value.reduction == "max")

        operations = (value.operations + 1) * prod(value.terms) * (1 + (value.reduction != "sum"))
        return _Value(value.shape, read, value.depths, operations)

    def _view(self, step: Step, shape: list[Any], x: _Value) -> _Value:
        x, indices = self._store(x) if x.pads else x, step.details["indices"]
        depths: list[float | None] = [None] * len(shape)
        for formula, depth in zip(indices, x.depths, strict=True):
            # Of a window's two axes, the taps go outside.
            axes = sorted(_positions_in(formula), key=lambda a: -(as_int(shape[a]) or 2**62))
            for rank, axis in enumerate(axes if depth is not None else ()):
                depths[axis] = max((depth or 0) - rank / 8, depths[axis] or 0)

        def read(at: Sequence[Any]) -> Any:
            return x.read([*(self._evaluate(index, at) for index in indices), *at[len(shape) :]])

        return replace(x, shape=shape, read=read, depths=depths, tensor=None)

    def _boundary(self, number: int, step: Step, shape: list[Any], x: _Value) -> _Value:
        axis, steps = step.details["axis"], self.program.steps
        # One stage pads several axes, but each only once. TVM would take -0.0 for a 0.0 beside it.
        fills = {repr(p[2]) for n in (*x.pads, number) for p in steps[n].details["pieces"]}
        is_apart = {"0.0", "-0.0"} <= fills or any(steps[n].details["axis"] == axis for n in x.pads)
        if x.terms or x.operations or is_apart:
            x = self._store(x if x.pads else self._finished(x))

        def run(start: Formula, stride: int, length: Formula) -> Run:
            return Run(self._evaluate(start), stride, self._evaluate(length))

        pieces = [
            Piece(run(*own), {other: [run(*r) for r in runs] for other, runs in across}, fill)
            for own, across, fill in step.details["pieces"]
        ]
        # A cast to a wider type is left for last, unless a constant needs that type.
        has_fill = any(piece.fill is not None for piece in pieces)
        source = (
            (lambda at: cast(x.read(at), step.dtype))
            if has_fill
            else lambda at: _uncast(x.read(at))
        )
        pads = (*x.pads, number)
        return _Value(shape, lambda at: read_pieces(source, axis, pieces, at), x.depths, 0, pads)

    def _gradient(self, number: int, step: Step, dy: _Value) -> _Value:
        dy = self._finished(dy)
        order, name = dy.order, f"pad_gradient{number}"
        is_ready = dy.tensor is not None and str(dy.tensor.dtype) == step.dtype
        if not is_ready or [dy.depths[axis] for axis in order] != sorted(range(len(order))):
            dy = self._stored[dy] = _of_tensor(self._stage(dy, order, step.dtype), order)
        sides = (map(self._evaluate, step.details["widths"][axis]) for axis in order)
        widths = [tuple(n if as_int(n) is None else as_int(n) for n in pair) for pair in sides]
        self.pads[name] = (number,)
        return _of_tensor(ops.pad_grad(dy.tensor, widths, step.details["mode"], name), order)

    def _reduce(self, step: Step, shape: list[Any], x: _Value) -> _Value:
        kind, rank = step.details["kind"], len(shape)
        x = x if x.reduction == kind and not x.is_dense else self._finished(x)
        terms = (*(as_int(size) or 0 for size in x.shape[rank:]), *x.terms)
        filters = step.details.get("filters", 0)
        is_dense = bool(filters) and is_dense_convolution(filters, terms[0], prod(terms[1:]))

        # With channels last, a dense sum takes the channels innermost.
        turns = int(is_dense and (x.depths[rank] or 0) > (x.depths[-1] or 0))

        def read(at: Sequence[Any]) -> Any:
            return widened(x.read([*at[:rank], at[-1], *at[rank:-1]] if turns else at))

        terms = (*terms[turns:], *terms[:turns])
        depths, order = x.depths[:rank], self.program.order
        if is_dense and len(order) == rank:  # Its kernel writes either layout from either.
            depths = [order.index(axis) for axis in range(rank)]
        return _Value(shape, read, depths, x.operations, (), kind, terms, is_dense)

    def _elementwise(self, step: Step, shape: list[Any], operands: list[_Value]) -> _Value:
        if step.op == "cast" and (x := operands[0]).pads:
            return replace(x, read=lambda at: cast(x.read(at), step.dtype))
        operands = list(map(self._finished, operands))
        by_reach = sorted(operands, key=lambda x: x.depths.count(None))
        depths = [
            next((d for d in each if d is not None), None)
            for each in zip(*(x.depths for x in by_reach), strict=True)
        ]

        def read(at: Sequence[Any]) -> Any:
            values = [x.read(at) for x in operands]
            return cast(values[0], step.dtype) if step.op == "cast" else applied(step.op, values)

        operations = operations_of(step.op, [x.operations for x in operands])
        return _Value(shape, read, depths, operations)

    def _value(self, number: int, step: Step, operands: list[_Value]) -> _Value:
        shape, nowhere = list(map(self._evaluate, step.shape)), [None] * len(step.shape)
        if step.op == "input":
            order = step.details["order"]
            tensor = te.placeholder([shape[axis] for axis in order], step.dtype, f"input{number}")
            return _of_tensor(tensor, order)
        if step.op == "constant":
            return _Value(
                shape, lambda _: constant(step.details["value"], step.dtype), list(nowhere)
            )
        if step.op == "position":
            return _Value(
                shape, lambda at: self._evaluate(step.details["formula"], at), list(nowhere)
            )
        if step.op == "view":
            return self._view(step, shape, *operands)
        if step.op == "boundary":
            return self._boundary(number, step, shape, *operands)
        if step.op == "pad_gradient":
            return self._gradient(number, step, *operands)
        if step.op == "reduce":
            return self._reduce(step, shape, *operands)
        return self._elementwise(step, shape, operands)

    def function(self) -> tirx.PrimFunc:
        steps, values = self.program.steps, list[_Value]()
        uses = Counter(operand for step in steps for operand in step.operands)
        for number, step in enumerate(steps):
            value = self._value(number, step, [values[operand] for operand in step.operands])
            if uses[number] > 1 or (step.is_reread and not value.pads):
                value = self._finished(value)
                is_long = (uses[number] - 1) * value.operations > _MOST_REPEATED_OPERATIONS
                if is_long or (step.is_reread and value.operations):
                    value = self._store(value)
            if uses[number] and step.op == "cast" and _rounds_to_bfloat16(value):
                value = self._store(value)  # TVM would drop a rounding inside a formula.
            values.append(value)
        result, order, dtype = values[-1], self.program.order, steps[-1].dtype
        is_loop = result.is_dense or prod(result.terms) > _MOST_WRITTEN_TERMS
        if result.terms and not (is_loop and result.reduction == "sum" and "float16" not in dtype):
            result = self._finished(result)
        is_done = steps[-1].op == "pad_gradient" and result.order == order
        output = result.tensor if is_done else self._stage(result, order, dtype)
        inputs = [x.tensor for x, step in zip(values, steps, strict=True) if step.op == "input"]
        numbers = map(self._size, self.program.numbers)
        return revealed(te.create_prim_func([*inputs, *numbers, output]))
