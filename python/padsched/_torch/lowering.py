"""Turns a region into a Relax module.

Sizes are worked out anew from those of the inputs, each of which is a number or a plain variable.
So torch's formulas never reach a kernel, and layers that differ only in them share a build.
"""

from collections.abc import Sequence
from typing import Any

import torch
import tvm
from torch.fx.experimental.symbolic_shapes import free_symbols, statically_known_true
from tvm import IRModule, relax, te, tirx

from padsched import ops
from padsched._frontends.aten import operators
from padsched._frontends.aten.pads import by_axis
from padsched._frontends.aten.program import all_arguments
from padsched._frontends.pads import emit_pad
from padsched._torch.elementwise import ELEMENTWISE
from padsched._torch.kinds import GRADIENTS, PADS, RESHAPES, value_of
from padsched.relax._graph import are_equal, as_int

_WINDOWS = ("convolution.default", "avg_pool2d.default")


def _elementwise(builder: Any, name: str, arguments: list[Any]) -> Any:
    def compute(*tensors: te.Tensor) -> te.Tensor:
        shape: list[Any] = [1] * max(len(tensor.shape) for tensor in tensors)
        for tensor in tensors:
            for axis in range(-len(tensor.shape), 0):
                if as_int(shape[axis]) == 1 or as_int(tensor.shape[axis]) not in (1, None):
                    shape[axis] = tensor.shape[axis]

        def element(*at: Any) -> Any:
            def operand(argument: Any) -> Any:
                if isinstance(argument, int | float):
                    return tirx.const(float(argument), tensors[0].dtype)
                if not isinstance(argument, relax.Var):
                    return None
                tensor = next(remaining)
                pairs = zip(tensor.shape, at[len(at) - len(tensor.shape) :], strict=True)
                return tensor[tuple(0 if as_int(size) == 1 else i for size, i in pairs)].asobject()

            remaining = iter(tensors)
            return ELEMENTWISE[name](*map(operand, arguments))

        return te.compute(shape, element, name=label)

    label = name.partition(".")[0]
    tensors = (argument for argument in arguments if isinstance(argument, relax.Var))
    return builder.emit_te(compute, *tensors, primfunc_name_hint=label)


def _strided(builder: Any, x: Any, axis: int, start: Any, extent: Any, step: int) -> Any:
    """With no `extent`, the axis is dropped."""

    def compute(data: te.Tensor, start: Any, kept: list[Any]) -> te.Tensor:
        def element(*at: Any) -> Any:
            position = start + at[axis] * step if kept else start
            return data[(*at[:axis], position, *at[axis + len(kept) :])]

        shape = [*data.shape[:axis], *kept, *data.shape[axis + 1 :]]
        return te.compute(shape, element, name="slice")

    kept = [] if extent is None else [extent]
    return builder.emit_te(compute, x, start, kept, primfunc_name_hint="slice")


def _fixed_symbols(nodes: Sequence[Any]) -> set[Any]:
    """Those that shape a window. `dynamic=True` makes them symbolic, but they seldom change."""
    symbols: set[Any] = set()
    for node in nodes:
        if getattr(node.target, "__name__", "") in _WINDOWS:
            x, *rest = map(value_of, [node.args[0], *node.all_input_nodes[1:]])
            sizes = [n for each in rest for n in getattr(each, "shape", [each])]
            symbols.update(free_symbols([x.shape[1], *sizes]))
    return symbols


class Signature:
    """Which of a region's sizes are variables, and which take the value of each call."""

    def __init__(self, region: Any) -> None:
        self.nodes = list(region.graph.nodes)
        self.inputs = [value_of(node) for node in self.nodes if node.op == "placeholder"]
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


class _Lowering:
    def __init__(self, signature: Signature, arguments: Sequence[Any]) -> None:
        self._signature, self._builder = signature, relax.BlockBuilder()
        self._sizes: dict[Any, Any] = {}
        self._values: dict[Any, Any] = {}
        self._parameters: list[Any] = []
        numbers: list[Any] = []
        for node, given in zip(signature.nodes, arguments, strict=False):
            value = value_of(node)
            if isinstance(value, torch.Tensor):
                shape = [self._named(*pair) for pair in zip(value.shape, given.shape, strict=True)]
                tensor = relax.TensorType(shape, str(value.dtype).removeprefix("torch."))
                self._values[node] = relax.Var(f"x{len(self._parameters)}", tensor)
                self._parameters.append(self._values[node])
            elif signature.is_variable(value):
                numbers += [tirx.Var(f"number{len(numbers) + i}", "int64") for i in range(2)]
                is_positive = statically_known_true(value >= 0)
                self._values[node] = numbers[-2] - (0 if is_positive else numbers[-1])
            else:
                self._values[node] = given
        if numbers:
            self._parameters.append(relax.Var("numbers", relax.ShapeType(numbers)))

    def _named(self, size: Any, given: int) -> Any:
        if not self._signature.is_variable(size):
            return given
        return self._sizes.setdefault(size.node.expr, tirx.Var(f"n{len(self._sizes)}", "int64"))

    def _known(self, size: Any, otherwise: Any) -> Any:
        """What an earlier tensor has for the same size of torch's."""
        return size if isinstance(size, int) else self._sizes.get(size.node.expr, otherwise)

    def _argument(self, node: Any) -> Any:
        value = self._values[node]
        is_variable = not isinstance(value, int) and isinstance(value_of(node), torch.SymInt)
        return self._known(value_of(node), value) if is_variable else value

    def _reshape(self, node: Any, x: Any, given: Any) -> Any:
        sizes, shape = list(x.ty.shape.values), value_of(node).shape
        if isinstance(given, list):
            sizes = [self._known(*pair) for pair in zip(shape, given, strict=True)]
        elif len(shape) > len(sizes):
            sizes.insert(given % len(shape), 1)
        elif len(shape) < len(sizes):
            del sizes[given]
        if -1 in map(as_int, sizes):
            sizes = operators.worked_out(sizes, x.ty.shape.values)
        if are_equal(sizes, list(x.ty.shape.values)):
            return x
        return self._builder.emit(relax.op.reshape(x, relax.ShapeExpr(sizes)))

    def _position(self, given: Any, size: Any) -> Any:
        if (known := as_int(given)) is None:
            return tirx.Select(given < 0, given + size, given)
        return size + known if known < 0 else known

    def _slice(self, node: Any, x: Any, axis: int, start: Any, stop: Any, step: Any) -> Any:
        axis %= x.ty.ndim
        size, old = x.ty.shape.values[axis], value_of(node.args[0]).shape[axis]
        first, last = map(value_of, all_arguments(node)[2:4])

        def bound(given: Any, example: Any, default: Any) -> Any:
            if given is None or (as_int(given) or 0) >= 2**62:
                return default if given is None else size
            if statically_known_true(example >= 0) and statically_known_true(example <= old):
                return given
            if statically_known_true(example < 0) and statically_known_true(-example <= old):
                return size + given
            return tirx.max(tirx.min(self._position(given, size), size), 0)

        start = bound(start, first, 0)
        extent = (bound(stop, last, size) - start + step - 1) // step
        extent = tvm.sym.Analyzer().simplify(extent + tirx.const(0, "int64"))
        return _strided(self._builder, x, axis, start, extent, step)

    def _emit(self, node: Any) -> Any:
        name, builder = node.target.__name__, self._builder
        x, *rest = arguments = torch.fx.node.map_arg(all_arguments(node), self._argument)
        if name in PADS:
            widths, mode = by_axis(rest[0], x.ty.ndim), PADS[name]
            fill = rest[1] if mode == "constant" else 0
            return emit_pad(builder, x, widths, mode, fill, crops_first=mode == "circular")
        if name in GRADIENTS:
            widths, mode = by_axis(rest[-1], x.ty.ndim), GRADIENTS[name]
            return builder.emit_te(ops.pad_grad, x, widths, mode, primfunc_name_hint="pad_grad")
        if name in ELEMENTWISE:
            return _elementwise(builder, name, list(arguments))
        if name in RESHAPES:
            return self._reshape(node, x, *rest)
        if name == "slice.Tensor":
            return self._slice(node, *arguments)
        if name == "select.int":
            axis = rest[0] % x.ty.ndim
            position = self._position(rest[1], x.ty.shape.values[axis])
            return _strided(builder, x, axis, position, None, 1)
        if name == "convolution.default":
            return operators.convolution(builder, *arguments)
        window, stride = (list(each) * (2 // len(each)) for each in (rest[0], rest[1] or rest[0]))
        return builder.emit(relax.op.nn.avg_pool2d(x, window, stride))

    def run(self) -> IRModule:
        *nodes, output = self._signature.nodes
        with self._builder.function("main", self._parameters):
            with self._builder.dataflow():
                for node in (node for node in nodes if node.op == "call_function"):
                    self._values[node] = result = self._emit(node)
                    pairs = zip(value_of(node).shape, result.ty.shape.values, strict=True)
                    for theirs, ours in pairs:
                        if not isinstance(theirs, int):
                            self._sizes.setdefault(theirs.node.expr, ours)
                results = self._builder.emit_output([self._values[n] for n in output.args[0]])
            self._builder.emit_func_output(results)
        return self._builder.finalize()


def lower_region(signature: Signature, arguments: Sequence[Any]) -> IRModule:
    """For every call with the same `fixed_values` as `arguments`."""
    return _Lowering(signature, arguments).run()
