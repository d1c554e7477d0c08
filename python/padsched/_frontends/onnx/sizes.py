"""Works out the small tensors of an ONNX graph that depend on constants and shapes alone.

ONNX's reference evaluator does the work. A tensor that holds a symbolic size is an array of TVM's
expressions: the evaluator then moves its elements, and only the arithmetic is spelt out here.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator
from tvm import tirx

from padsched._frontends.scalars import cast, maximum, minimum, simplified, truncated_quotient

# Anything larger is data, and is left to TVM.
MOST_ELEMENTS = 256

_MOVES = (
    *("Concat", "Expand", "Flatten", "Gather", "GatherElements", "Identity", "Reshape", "Slice"),
    *("Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
)
_FILLS = ("ConstantOfShape", "Range")


def _is_float(expr: Any) -> bool:
    return "float" in str(expr.ty.dtype)


def _dtype(number: int) -> str:
    return str(helper.tensor_dtype_to_np_dtype(number))


def _remainder(a: Any, b: Any, fmod: int = 0) -> Any:
    if _is_float(a):
        return a - tirx.trunc(a / b) * b
    return a - truncated_quotient(a, b) * b if fmod else tirx.floormod(a, b)


def _clipped(x: Any, low: Any = None, high: Any = None, **attributes: float) -> Any:
    low, high = attributes.get("min", low), attributes.get("max", high)
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": lambda x: maximum(x, -x),
    "Add": operator.add,
    "And": tirx.all,
    "Cast": lambda x, to, **_: cast(x, _dtype(to)),
    "CastLike": lambda x, like, **_: cast(x, str(like.ty.dtype)),
    "Ceil": tirx.ceil,
    "Clip": _clipped,
    "Div": lambda a, b: a / b if _is_float(a) else truncated_quotient(a, b),
    "Equal": tirx.EQ,
    "Floor": tirx.floor,
    "Greater": tirx.GT,
    "GreaterOrEqual": tirx.GE,
    "Less": tirx.LT,
    "LessOrEqual": tirx.LE,
    "Max": maximum,
    "Min": minimum,
    "Mod": _remainder,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Not": tirx.Not,
    "Or": tirx.any,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: maximum(x, 0),
    "Sign": lambda x: (x > 0).astype(x.ty.dtype) - (x < 0).astype(x.ty.dtype),
    "Sub": operator.sub,
    "Sum": lambda *terms: reduce(operator.add, terms),
    "Where": tirx.Select,
    "Xor": tirx.NE,
}
_REDUCTIONS = {"ReduceMax": "Max", "ReduceMin": "Min", "ReduceProd": "Mul", "ReduceSum": "Add"}
_OF_NUMBERS = (*_MOVES, *_FILLS, *_ELEMENTWISE, *_REDUCTIONS, "Pow", "Round", "Sqrt")


def is_symbolic(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def dtype_of(value: np.ndarray) -> str:
    return str(value.flat[0].ty.dtype if is_symbolic(value) else value.dtype)


def is_small(value: Any) -> bool:
    is_plain = value.dtype.kind in "biuf" and value.dtype.isbuiltin == 1
    return bool(is_plain and value.size <= MOST_ELEMENTS)


def as_array(elements: Iterable[Any], shape: Sequence[int], dtype: str) -> np.ndarray:
    """An array of numbers, unless an element depends on a symbolic size."""
    found = [each if _is_float(each) else simplified(each) for each in elements]
    if all(isinstance(each, tirx.IntImm | tirx.FloatImm) for each in found):
        return np.array([each.value for each in found], dtype).reshape(shape)
    return np.fromiter(found, object, len(found)).reshape(shape)


def _expressions(value: np.ndarray) -> list[Any]:
    if is_symbolic(value):
        return list(value.flat)
    return [tirx.const(number.item(), str(value.dtype)) for number in value.flat]


def by_reference(node: Any, inputs: Sequence[Any], opset: int) -> list[np.ndarray]:
    # The same name may stand for two inputs, which `_moved` tells apart.
    names = [f"input{place}" if name else "" for place, name in enumerate(node.input)]
    alone = helper.make_node(node.op_type, names, node.output)
    alone.attribute.extend(node.attribute)
    feeds = {name: value for name, value in zip(names, inputs, strict=True) if name}
    value = helper.make_empty_tensor_value_info
    graph = helper.make_graph([alone], "node", [*map(value, feeds)], [*map(value, node.output)])
    evaluator = ReferenceEvaluator(graph, opsets={"": opset})
    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in evaluator.run(None, feeds)]


def _moved(node: Any, inputs: list[Any], opset: int) -> list[np.ndarray] | None:
    """The evaluator moves the numbers of the elements."""
    count = len(inputs) if node.op_type == "Concat" else 1
    if any(map(is_symbolic, inputs[count:])):
        return None
    elements: list[Any] = []
    numbers = []
    for value in inputs[:count]:
        numbers.append(len(elements) + np.arange(value.size).reshape(value.shape))
        elements += _expressions(value)
    results = by_reference(node, [*numbers, *inputs[count:]], opset)
    dtype = dtype_of(inputs[0])
    return [as_array((elements[n] for n in each.flat), each.shape, dtype) for each in results]


def _elementwise(node: Any, inputs: list[Any]) -> np.ndarray | None:
    if node.op_type == "CastLike":
        inputs = [inputs[0], np.zeros((), dtype_of(inputs[1]))]
    shape = np.broadcast_shapes(*(value.shape for value in inputs if value is not None))
    columns = (
        [None] * prod(shape) if value is None else _expressions(np.broadcast_to(value, shape))
        for value in inputs
    )
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    found = [_ELEMENTWISE[node.op_type](*row, **attributes) for row in zip(*columns, strict=True)]
    return as_array(found, shape, str(found[0].ty.dtype)) if found else None


def evaluate(node: Any, inputs: list[Any], opset: int) -> list[np.ndarray] | None:
    """The node's outputs, or None if they can only be had at run time."""
    if not any(map(is_symbolic, inputs)):
        return by_reference(node, inputs, opset)
    if node.op_type in _MOVES:
        return _moved(node, inputs, opset)
    if node.op_type in _ELEMENTWISE:
        result = _elementwise(node, inputs)
        return None if result is None else [result]
    if node.op_type in _REDUCTIONS and not any(map(is_symbolic, inputs[1:])):
        (like,) = by_reference(node, [np.ones(inputs[0].shape), *inputs[1:]], opset)
        total = reduce(_ELEMENTWISE[_REDUCTIONS[node.op_type]], inputs[0].flat)
        return [as_array([total], like.shape, dtype_of(inputs[0]))] if like.size == 1 else None
    return None


def can_evaluate(node: Any) -> bool:
    return node.op_type in _OF_NUMBERS
