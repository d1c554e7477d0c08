"""Which ATen calls a subgraph may hold: those that TVM runs fast, and as torch does."""

from enum import Enum, auto
from math import isfinite, prod
from typing import Any

import torch

from padsched._base import torch_version
from padsched._base.ffi_api import is_dense_convolution
from padsched._frontends.aten.nodes import example_of, name_of
from padsched._frontends.aten.pads import PAD_MODES

PADS = {
    "circular_pad.default": "circular",
    **{name: mode for name, mode in PAD_MODES.items() if mode and not name.startswith("_")},
}
GRADIENTS = {
    name.replace(".", "_backward."): mode for name, mode in PADS.items() if mode != "constant"
}
_VIEWS = (
    *("view.default", "_unsafe_view.default", "unsqueeze.default", "squeeze.dim"),
    *("slice.Tensor", "select.int"),
)
# Functions such as `exp` are faster in torch.
_ARITHMETIC = ("add.Tensor", "mul.Tensor", "sub.Tensor", "rsub.Scalar", "div.Tensor", "lerp.Scalar")
_ELEMENTWISE = (
    *_ARITHMETIC,
    *("abs.default", "clone.default", "neg.default", "pow.Tensor_Scalar", "sqrt.default"),
    *("clamp.default", "clamp_min.default", "hardtanh.default"),
    *("leaky_relu.default", "relu.default"),
)
_FLOATS = (torch.float32, torch.float64)
_MOVED = (*_FLOATS, torch.float16, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


class Kind(Enum):
    PAD = auto()
    VIEW = auto()
    ELEMENTWISE = auto()
    FILTER = auto()
    DENSE = auto()


def _is_plain(tensor: Any) -> bool:
    if tensor.device.type != "cpu" or tensor.layout != torch.strided:
        return False
    if torch_version.free_unbacked_symbols(tensor):
        return False
    return all(torch_version.example_size(size) > 0 for size in tensor.shape)


def _fits(fill: float, dtype: Any) -> bool:
    """torch wraps or refuses any other."""
    limits = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype)
    return bool(limits.min <= fill <= limits.max or not isfinite(fill))


def _pad_kind(name: str, arguments: list[Any], result: Any) -> Kind | None:
    if result.dtype not in (_MOVED if name in PADS else _FLOATS):
        return None
    if name in GRADIENTS:
        widths = map(example_of, arguments[-1])
        return Kind.PAD if all(torch_version.is_known(n >= 0) for n in widths) else None
    fill = arguments[2] if PADS[name] == "constant" else 0
    is_whole = isinstance(fill, int) or (isinstance(fill, float) and fill.is_integer())
    is_exact = is_whole or (isinstance(fill, float) and result.dtype in _FLOATS)
    return Kind.PAD if is_exact and _fits(fill, result.dtype) else None


def _is_elementwise(name: str, arguments: list[Any]) -> bool:
    numbers = [each for each in arguments if not isinstance(example_of(each), torch.Tensor | None)]
    if name == "clone.default":
        return True
    if not all(isinstance(number, int | float) and isfinite(number) for number in numbers):
        return False
    if name == "pow.Tensor_Scalar":
        return bool(arguments[1] == 2)
    if name in _ARITHMETIC:
        if name == "lerp.Scalar" and arguments[2] == 1:
            return False
        # TVM takes `0 * x` and `x - x` to be zero.
        is_repeated = arguments[0] is arguments[1] and name not in ("add.Tensor", "mul.Tensor")
        return not is_repeated and all(1e-30 < abs(number) < 1e30 for number in numbers)
    return name != "leaky_relu.default" or bool(arguments[1])


def kind_of(node: Any) -> Kind | None:
    result, namespace = example_of(node), getattr(node.target, "namespace", None)
    if namespace not in ("aten", "padsched") or not isinstance(result, torch.Tensor):
        return None
    values = [example_of(each) for each in node.all_input_nodes]
    tensors = [result, *(value for value in values if not isinstance(value, torch.SymInt))]
    if not all(isinstance(t, torch.Tensor) and t.dtype == result.dtype for t in tensors):
        return None
    if not all(map(_is_plain, tensors)):
        return None
    name, arguments = name_of(node), torch_version.all_arguments(node)
    if name in PADS or name in GRADIENTS:
        return _pad_kind(name, arguments, result)
    if name in _VIEWS:
        return Kind.VIEW
    if result.dtype not in _FLOATS:
        return None
    if name in _ELEMENTWISE:
        # A symbolic size that is 1 now may or may not be broadcast.
        sizes = (n for tensor in tensors for n in tensor.shape if not isinstance(n, int))
        is_clear = len(tensors) == 2 or all(torch_version.example_size(size) > 1 for size in sizes)
        return Kind.ELEMENTWISE if is_clear and _is_elementwise(name, arguments) else None
    if name == "convolution.default" and not arguments[6]:
        counts = (example_of(arguments[8]), *example_of(arguments[1]).shape)
        groups, filters, channels, *window = map(torch_version.example_size, counts)
        is_dense = is_dense_convolution(filters // groups, channels, prod(window))
        return Kind.DENSE if is_dense else Kind.FILTER
    if name == "avg_pool2d.default" and result.ndim == 4:
        _, _, _, padding, rounds_up, _, divisor = arguments
        return None if any(padding or ()) or rounds_up or divisor else Kind.FILTER
    return None
