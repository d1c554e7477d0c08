"""Turns a subgraph into a Relax module, with the conversions of the importer.

Sizes are worked out anew from those of the inputs, each of which is a number or a plain variable.
So torch's formulas never reach a kernel, and layers that differ only in them share a build.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import tvm
from tvm import IRModule, relax, tirx

from padsched import ops
from padsched._base.torch_version import formula_of, free_symbols, is_known
from padsched._frontends.aten.converter import CONVERSIONS, Converter
from padsched._frontends.aten.nodes import dtype_of, example_of, name_of
from padsched._frontends.aten.pads import by_axis, convert_pad
from padsched._frontends.views import emit_reshape, emit_slice, from_the_start
from padsched._torch.kinds import GRADIENTS, PADS
from padsched.relax._layers.nan import KEEPS_NAN

_WINDOWS = ("convolution.default", "avg_pool2d.default")


def _fixed_symbols(nodes: Sequence[Any]) -> set[Any]:
    """Those that shape a window. `dynamic=True` makes them symbolic, but they seldom change."""
    symbols: set[Any] = set()
    for node in nodes:
        if name_of(node) in _WINDOWS:
            x, *rest = map(example_of, [node.args[0], *node.all_input_nodes[1:]])
            sizes = [n for each in rest for n in getattr(each, "shape", [each])]
            symbols.update(free_symbols([x.shape[1], *sizes]))
    return symbols


class Signature:
    """Which of a subgraph's sizes are variables, and which take the value of each call."""

    def __init__(self, subgraph: Any) -> None:
        self.nodes = list(subgraph.graph.nodes)
        self.inputs = [example_of(node) for node in self.nodes if node.op == "placeholder"]
        self._fixed = _fixed_symbols(self.nodes)
        self._open_axes, self._open_numbers, self.variable_numbers = [], [], []
        for place, value in enumerate(self.inputs):
            if isinstance(value, torch.Tensor):
                axes = (axis for axis, size in enumerate(value.shape) if self._is_open(size))
                self._open_axes += [(place, axis) for axis in axes]
            elif self.is_variable(value):
                self.variable_numbers.append(place)
            else:
                self._open_numbers.append(place)

    def is_variable(self, size: Any) -> bool:
        return not self._fixed.issuperset(free_symbols(size))

    def _is_open(self, size: Any) -> bool:
        return not isinstance(size, int) and not self.is_variable(size)

    def fixed_values(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        """Calls that agree in these share a build."""
        sizes = [arguments[place].shape[axis] for place, axis in self._open_axes]
        return (*sizes, *[arguments[place] for place in self._open_numbers])

    def numbers(self, arguments: Sequence[Any]) -> list[int]:
        """For the last parameter. Each is in two parts, since TVM takes no size to be negative."""
        return [max(sign * arguments[at], 0) for at in self.variable_numbers for sign in (1, -1)]


def _pad_gradient(mode: str, builder: relax.BlockBuilder, node: Any, dy: Any, *rest: Any) -> Any:
    widths = by_axis(list(rest[-1]), dy.ty.ndim)
    return builder.emit_te(ops.pad_grad, dy, widths, mode, primfunc_name_hint="pad_grad")


def _select(builder: relax.BlockBuilder, node: Any, x: Any, axis: int, index: Any) -> Any:
    """No pad folds through the importer's `take`, and here nothing needs its gradient."""
    position = from_the_start(index, x.ty.shape.values[axis])
    row = emit_slice(builder, x, axis, position, position + 1)
    return builder.emit(relax.op.squeeze(row, axis))


class _Lowering(Converter):
    checks_sizes = False  # torch does that before each call.

    def __init__(self, signature: Signature) -> None:
        super().__init__(
            CONVERSIONS
            | {name: partial(convert_pad, mode) for name, mode in PADS.items()}
            | {name: partial(_pad_gradient, mode) for name, mode in GRADIENTS.items()}
            | {"_unsafe_view.default": self._view, "view.default": self._view}
            | {"select.int": _select}
        )
        self._signature, self.block_builder = signature, relax.BlockBuilder()
        # By torch's formula, the size of the first tensor that has it.
        self._sizes: dict[Any, Any] = {}

    def _parameters(self, arguments: Sequence[Any]) -> list[relax.Var]:
        tensors: list[relax.Var] = []
        numbers: list[Any] = []
        for node, given in zip(self._signature.nodes, arguments, strict=False):
            example = example_of(node)
            if isinstance(example, torch.Tensor):
                shape = list(map(self._input_size, example.shape, given.shape))
                given = relax.Var(f"x{len(tensors)}", relax.TensorType(shape, dtype_of(node)))
                tensors.append(given)
            elif self._signature.is_variable(example):
                numbers += [tirx.Var(f"number{len(numbers) + i}", "int64") for i in range(2)]
                given = numbers[-2] - (0 if is_known(example >= 0) else numbers[-1])
            self.env[node] = given
        return [*tensors, relax.Var("numbers", relax.ShapeType(numbers))] if numbers else tensors

    def _input_size(self, size: Any, given: int) -> Any:
        if not self._signature.is_variable(size):
            return given
        return self._sizes.setdefault(formula_of(size), tirx.Var(f"n{len(self._sizes)}", "int64"))

    def _known(self, size: Any, otherwise: Any) -> Any:
        """What an earlier tensor has for the same size of torch's."""
        return size if isinstance(size, int) else self._sizes.get(formula_of(size), otherwise)

    def _view(self, builder: relax.BlockBuilder, node: Any, x: Any, sizes: Any) -> Any:
        return emit_reshape(builder, x, list(map(self._known, example_of(node).shape, sizes)))

    def _emit(self, node: Any) -> None:
        for source in node.all_input_nodes:
            if tvm.ir.is_prim_expr(self.env[source]):
                self.env[source] = self._known(example_of(source), self.env[source])
        self.env[node] = result = self.convert(node)
        for theirs, ours in zip(example_of(node).shape, result.ty.shape.values, strict=True):
            if not isinstance(theirs, int):
                self._sizes.setdefault(formula_of(theirs), ours)

    def run(self, arguments: Sequence[Any]) -> IRModule:
        builder, (*nodes, output) = self.block_builder, self._signature.nodes
        with builder.function("main", self._parameters(arguments), {KEEPS_NAN: True}):
            with builder.dataflow():
                for node in nodes[len(arguments) :]:
                    self._emit(node)
                results = builder.emit_output([self.env[node] for node in output.args[0]])
            builder.emit_func_output(results)
        return builder.finalize()


def lower_subgraph(signature: Signature, arguments: Sequence[Any]) -> IRModule:
    """For every call with the same `fixed_values` as `arguments`."""
    return _Lowering(signature).run(arguments)
