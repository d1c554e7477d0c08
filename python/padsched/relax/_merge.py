"""Merges two `call_tir`s into one, with TVM's own fusion passes."""

from dataclasses import dataclass
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx
from tvm.tirx import PrimFunc

from padsched.relax._graph import structural_key

# TVM's `kElemWise`, with which FuseOps puts any two calls together.
_ALWAYS_FUSES = 0


@dataclass(frozen=True, eq=False)
class TirCall:
    """A `call_tir` that is not yet in a module. `args` are tensors, and scalar expressions."""

    function: PrimFunc
    args: tuple[Any, ...]
    result_type: Any

    def emit(self, builder: relax.BlockBuilder, name: str) -> relax.Call:
        callee = builder.add_func(self.function, name)
        is_tuple = isinstance(self.result_type, relax.TupleType)
        results = list(self.result_type.fields) if is_tuple else self.result_type
        return relax.call_tir(callee, relax.Tuple(self.args), results)


def _is_tensor(arg: Any) -> bool:
    return isinstance(arg.ty, relax.TensorType)


def _respelt(ty: Any) -> Any:
    """FuseTIR takes `n + 1 + 1` and `n + 2` for different sizes, and then refuses to fuse."""
    simplify = tvm.sym.Analyzer().simplify
    return tvm_ffi.structural_map(ty, [(tirx.Add, simplify), (tirx.Sub, simplify)], order="pre")


def _fusible(function: PrimFunc) -> PrimFunc:
    types = {param: _respelt(param.ty) for param in function.params}
    changed = {
        param: tvm.ir.Var(param.name, ty)
        for param, ty in types.items()
        if not tvm_ffi.structural_equal(ty, param.ty)
    }
    if changed:
        function = tvm_ffi.structural_map(function, (tvm.ir.Var, lambda v: changed.get(v, v)))
    return function.without_attr("global_symbol").with_attr("op_pattern", _ALWAYS_FUSES)


@dataclass(frozen=True, eq=False)
class Pair:
    """`consumer` reads `var`, which `producer` computes."""

    producer: TirCall
    var: relax.Var
    consumer: TirCall

    @property
    def inputs(self) -> list[Any]:
        tensors = filter(_is_tensor, self.producer.args + self.consumer.args)
        return [tensor for tensor in dict.fromkeys(tensors) if not tensor.same_as(self.var)]

    def key(self) -> Any:
        """Equal for pairs that differ only in which tensors they are given."""
        places = {tensor: place for place, tensor in enumerate([self.var, *self.inputs])}
        calls = [
            [kernel.result_type, *([places[a], a.ty] if _is_tensor(a) else a for a in kernel.args)]
            for kernel in (self.producer, self.consumer)
        ]
        functions = self.producer.function, self.consumer.function
        return *functions, structural_key(calls)

    def _symbols(self) -> list[Any]:
        symbols = []
        for kernel in (self.producer, self.consumer):
            symbols += relax.analysis.tir_vars_in_type(kernel.result_type)
            for arg in kernel.args:
                symbols += (
                    relax.analysis.tir_vars_in_type(arg.ty)
                    if _is_tensor(arg)
                    else tirx.analysis.undefined_vars(arg)
                )
        return list(dict.fromkeys(symbols))

    def merge(self) -> "Merged":
        inputs = self.inputs
        params = [relax.Var(f"x{place}", _respelt(x.ty)) for place, x in enumerate(inputs)]
        known = dict(zip(inputs, params, strict=True))
        sizes = relax.Var("sizes", relax.ShapeType(self._symbols()))
        builder = relax.BlockBuilder()

        def call(kernel: TirCall, name: str) -> relax.Call:
            args = tuple(known.get(arg, arg) for arg in kernel.args)
            fusible = TirCall(_fusible(kernel.function), args, _respelt(kernel.result_type))
            return fusible.emit(builder, name)

        with builder.function("main", [*params, sizes]):
            with builder.dataflow():
                known[self.var] = builder.emit(call(self.producer, "producer"))
                result = builder.emit_output(call(self.consumer, "consumer"))
            builder.emit_func_output(result)
        mod = relax.transform.FuseTIR()(relax.transform.FuseOps(fuse_opt_level=2)(builder.get()))
        (binding,) = mod["main"].body.blocks[0].bindings
        callee, args = binding.value.args
        places = {param: place for place, param in enumerate(mod["main"].params)}
        return Merged(mod[callee], tuple(places.get(arg, arg) for arg in args.fields))


@dataclass(frozen=True, eq=False)
class Merged:
    """Each of `args` is a place among a pair's inputs, or a scalar expression."""

    function: PrimFunc
    args: tuple[Any, ...]

    def call_for(self, pair: Pair) -> TirCall:
        inputs = pair.inputs
        args = tuple(inputs[arg] if isinstance(arg, int) else arg for arg in self.args)
        return TirCall(self.function, args, pair.consumer.result_type)
