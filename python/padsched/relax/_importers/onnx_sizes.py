"""Works out the small integer tensors of an ONNX graph that depend on constants and shapes alone.

Their elements are Python integers, or TVM's expressions where a size is symbolic.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from tvm import tirx

from padsched.relax._graph import as_int

_WIDE_INTEGERS = (TensorProto.INT32, TensorProto.INT64)


def _elementwise(combine: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays, **_: reduce(np.frompyfunc(combine, 2, 1), arrays)


def _quotient(a: Any, b: Any) -> Any:
    return tirx.truncdiv(*(tirx.const(n, "int64") if isinstance(n, int) else n for n in (a, b)))


def _remainder(a: Any, b: Any, fmod: int = 0) -> Any:
    return a - _elementwise(_quotient)(a, b) * b if fmod else _elementwise(operator.mod)(a, b)


def _slice(data: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    parts = [slice(None)] * data.ndim
    for place, (start, end) in enumerate(zip(starts, ends, strict=True)):
        step = 1 if steps is None else int(steps[place])
        parts[place if axes is None else int(axes[place])] = slice(int(start), int(end), step)
    return data[tuple(parts)]


def _reshape(data: Any, shape: Any, allowzero: int = 0) -> Any:
    sizes = [int(size) for size in shape]
    return data.reshape([n if n or allowzero else data.shape[i] for i, n in enumerate(sizes)])


def _ints(values: Any) -> Any:
    return None if values is None else tuple(map(int, np.ravel(values)))


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": _elementwise(operator.add),
    "Sub": _elementwise(operator.sub),
    "Mul": _elementwise(operator.mul),
    "Div": _elementwise(_quotient),
    "Max": _elementwise(lambda a, b: tirx.max(a + tirx.const(0, "int64"), b)),
    "Min": _elementwise(lambda a, b: tirx.min(a + tirx.const(0, "int64"), b)),
    "Mod": _remainder,
    "Neg": operator.neg,
    "Identity": lambda data: data,
    "Cast": lambda data, **_: data,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ConstantOfShape": lambda shape, value: np.full(_ints(shape), value.item(), object),
    "Gather": lambda data, indices, axis=0: np.take(data, indices.astype(int), axis),
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": lambda data, axes=None: np.squeeze(data, _ints(axes)),
    "Transpose": lambda data, perm=None: np.transpose(data, perm),
    "Unsqueeze": lambda data, axes: np.expand_dims(data, _ints(axes)),
}
# Of each operator, the inputs that give positions or shapes, and so must be plain numbers.
_FIRST_PLAIN_INPUT = {
    "ConstantOfShape": 0,
    **dict.fromkeys(("Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"), 1),
}


def _attributes(node: Any) -> dict[str, Any]:
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {
        name: numpy_helper.to_array(value) if isinstance(value, TensorProto) else value
        for name, value in values.items()
    }


def _settled(values: Any) -> Any:
    settle = np.frompyfunc(lambda value: value if as_int(value) is None else as_int(value), 1, 1)
    return np.asarray(settle(values), object)


class Sizes:
    def __init__(self, graph: Any) -> None:
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._is_size: dict[str, bool] = {}
        self._is_constant: dict[str, bool] = {}
        self._values: dict[str, Any] = {}
        for name, tensor in self._initializers.items():
            self._is_size[name] = self._is_constant[name] = tensor.data_type in _WIDE_INTEGERS
        for node in graph.node:
            self._classify(node)

    def _classify(self, node: Any) -> None:
        inputs, kind = [name for name in node.input if name], node.op_type
        if kind not in (*_OPERATORS, "Constant", "Shape") or node.domain not in ("", "ai.onnx"):
            return
        is_size = kind == "Shape" or all(map(self.has, inputs))
        if kind in ("Constant", "ConstantOfShape"):
            given = [each for each in node.attribute if each.name.startswith("value")]
            is_size &= any(
                each.name.startswith("value_int") or each.t.data_type in _WIDE_INTEGERS
                for each in given
            )
        elif kind == "Cast":
            is_size &= _attributes(node)["to"] in _WIDE_INTEGERS
        plain = inputs[_FIRST_PLAIN_INPUT.get(kind, len(inputs)) :]
        is_size &= all(self._is_constant.get(name, False) for name in plain)
        self._is_size[node.output[0]] = is_size
        # The shape of a list of sizes is a constant.
        known = self.has if kind == "Shape" else self._is_constant.get
        self._is_constant[node.output[0]] = is_size and all(map(known, inputs))

    def has(self, name: str) -> bool:
        return self._is_size.get(name, False)

    def measured(self, name: str) -> set[str]:
        """The tensors whose shapes `name` is worked out from."""
        seen: set[str] = set()
        found, pending = set(), [name]
        while pending:
            node = self._makers.get(pending.pop())
            inputs = set(filter(None, node.input)) - seen if node else set()
            seen |= inputs
            found |= {each for each in inputs if not self.has(each)}
            pending += filter(self.has, inputs)
        return found

    def value(self, name: str, shape_of: Callable[[str], list[Any]]) -> Any:
        if name not in self._values:
            self._values[name] = _settled(self._computed(name, shape_of))
        return self._values[name]

    def _computed(self, name: str, shape_of: Callable[[str], list[Any]]) -> Any:
        if name in self._initializers:
            return numpy_helper.to_array(self._initializers[name]).astype(object)
        node = self._makers[name]
        attributes = _attributes(node)
        if node.op_type == "Constant":
            return np.array(*attributes.values()).astype(object)
        if node.op_type == "Shape":
            (x,) = node.input
            shape = self.value(x, shape_of).shape if self.has(x) else shape_of(x)
            sizes = np.fromiter(shape, object, len(shape))
            return sizes[attributes.get("start") : attributes.get("end")]
        inputs = [self.value(each, shape_of) if each else None for each in node.input]
        return _OPERATORS[node.op_type](*inputs, **attributes)
