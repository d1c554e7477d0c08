"""Runs the host code of a GPU function on the CPU, with a call into Python for each launch."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import tvm
import tvm_ffi
from tvm import tirx

_launch_numbers = itertools.count()
_PASSABLE = {"int32", "int64", "uint32", "float32", "float64"}


class Memory(NamedTuple):
    address: int
    size: int


class Scalar(NamedTuple):
    dtype: str
    value: float


@dataclass(frozen=True)
class KernelCall:
    """`extents` has TVM's launch parameters, such as `threadIdx.x`."""

    name: str
    arguments: list[Memory | Scalar]
    extents: dict[str, int]


@tvm.instrument.pass_instrument
class _KeepSplitModule:
    """After this pass the host function still has buffers, and calls each kernel by name."""

    def __init__(self, kept: list[tvm.IRModule]) -> None:
        self.kept = kept

    def run_after_pass(self, mod: tvm.IRModule, info: Any) -> None:
        if info.name == "tirx.SplitHostDevice":
            self.kept.append(mod.clone())


def _bytes_of(buffer: Any) -> tirx.Expr:
    size = tirx.const(tvm.DataType(str(buffer.dtype)).itemsize, "int64")
    for extent in buffer.shape:
        size = size * extent
    return size


def _decode(
    launch: Callable[[KernelCall], None],
    name: str,
    dtypes: list[str | None],
    tags: list[str],
    *flat: Any,
) -> None:
    values = iter(flat)
    arguments: list[Memory | Scalar] = []
    for dtype in dtypes:
        value = next(values)
        if dtype is None:
            arguments.append(Memory(value.value if value else 0, next(values)))
        else:
            arguments.append(Scalar(dtype, value))
    launch(KernelCall(name, arguments, dict(zip(tags, values, strict=True))))


class Compiled:
    """A function, built for a GPU. `source` has all of its kernels."""

    def __init__(self, function: tirx.PrimFunc, target: tvm.target.Target) -> None:
        kept: list[tvm.IRModule] = []
        with tvm.transform.PassContext(instruments=[_KeepSplitModule(kept)]):
            built = tvm.compile(function.with_attr("global_symbol", "main"), target)
        language = "cuda" if target.kind.name == "cuda" else ""
        self.source = "".join(module.inspect_source(language) for module in built.mod.imports)
        self._split = kept[0]
        for name, kernel in self._split.functions_items():
            types = {
                str(param.ty) for param in kernel.params if isinstance(param.ty, tvm.ir.PrimType)
            }
            if name.name_hint != "main" and (others := types - _PASSABLE):
                raise TypeError(f"TVM's runtimes cannot pass {min(others)} to {name.name_hint}")

    def host(self, launch: Callable[[KernelCall], None]) -> tirx.PrimFunc:
        """A function for the CPU, which calls `launch` in place of each kernel."""

        def call_back(call: tvm.ir.Call) -> tvm.ir.Call:
            if getattr(call.op, "name", "") != "tirx.call_ffi_kernel":
                return call
            name, *rest = call.args
            types = [param.ty for param in self._split[name.value].params]
            dtypes = [None if isinstance(ty, tvm.ir.PointerType) else str(ty) for ty in types]
            values = []
            for value, dtype in itertools.zip_longest(rest, dtypes, fillvalue="an extent"):
                values += [value] if dtype else [value, _bytes_of(value.args[0])]
            tags = list(map(str, call.attrs.launch_params))
            key = f"padsched.bench.launch_{next(_launch_numbers)}"
            tvm_ffi.register_global_func(
                key, partial(_decode, launch, str(name.value), dtypes, tags)
            )
            return tirx.call_packed(key, *values)

        function = self._split["main"]
        body = tvm_ffi.structural_map(function.body, (tvm.ir.Call, call_back))
        return function.with_body(body).without_attr("target").without_attr("tirx.is_entry_func")
