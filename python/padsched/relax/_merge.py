"""Merges `call_tir`s into one, with TVM's own fusion passes."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx
from tvm.tirx import PrimFunc

from padsched.relax._graph import structural_key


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
    return function.without_attr("global_symbol")


def _inputs(calls: Iterable[TirCall], inner: Container[relax.Var]) -> list[Any]:
    tensors = (arg for call in calls for arg in call.args if _is_tensor(arg))
    return [tensor for tensor in dict.fromkeys(tensors) if tensor not in inner]


def _loose_sizes(calls: Iterable[TirCall], inputs: list[Any]) -> list[Any]:
    """The symbols of `calls` that no axis of an input is."""
    symbols = []
    for call in calls:
        symbols += relax.analysis.tir_vars_in_type(call.result_type)
        for arg in call.args:
            symbols += (
                relax.analysis.tir_vars_in_type(arg.ty)
                if _is_tensor(arg)
                else tirx.analysis.undefined_vars(arg)
            )
    given = {n for x in inputs for n in relax.analysis.definable_tir_vars_in_type(_respelt(x.ty))}
    return [symbol for symbol in dict.fromkeys(symbols) if symbol not in given]


def merge_calls(calls: Mapping[relax.Var, TirCall], results: Sequence[relax.Var]) -> TirCall:
    """One call for `calls`, which are in the order that they run. Several `results` are a tuple."""
    inputs = _inputs(calls.values(), calls)
    loose, builder = _loose_sizes(calls.values(), inputs), relax.BlockBuilder()

    def new_params() -> list[relax.Var]:
        tensors = [relax.Var(f"x{place}", _respelt(x.ty)) for place, x in enumerate(inputs)]
        return [*tensors, relax.Var("sizes", relax.ShapeType(loose))] if loose else tensors

    params = new_params()
    known = dict(zip(inputs, params, strict=False))
    with builder.function("merged", params, attrs={"Primitive": True}, private=True):
        with builder.dataflow():
            for var, call in calls.items():
                args = tuple(known.get(arg, arg) for arg in call.args)
                fusible = TirCall(_fusible(call.function), args, _respelt(call.result_type))
                emit = builder.emit_output if var in set(results) else builder.emit
                known[var] = emit(fusible.emit(builder, "part"))
        outputs = [known[var] for var in results]
        merged = builder.emit_func_output(outputs if outputs[1:] else outputs[0])
    params = new_params()
    with builder.function("main", params):
        sizes = [relax.ShapeExpr(loose)] if loose else []
        builder.emit_func_output(merged(*params[: len(inputs)], *sizes))
    mod = relax.transform.FuseTIR()(builder.get())
    (binding,) = mod["main"].body.blocks[0].bindings
    callee, args = binding.value.args
    given = dict(zip(mod["main"].params, inputs, strict=False))
    types = [calls[var].result_type for var in results]
    result_type = relax.TupleType(types) if types[1:] else types[0]
    return TirCall(mod[callee], tuple(given.get(arg, arg) for arg in args.fields), result_type)


@dataclass(frozen=True, eq=False)
class Pair:
    """`consumer` reads `var`, which `producer` computes."""

    producer: TirCall
    var: relax.Var
    consumer: TirCall

    @property
    def inputs(self) -> list[Any]:
        return _inputs([self.producer, self.consumer], {self.var})

    def key(self) -> Any:
        """Equal for pairs that differ only in which tensors they are given."""
        places = {tensor: place for place, tensor in enumerate([self.var, *self.inputs])}
        calls = [
            [kernel.result_type, *([places[a], a.ty] if _is_tensor(a) else a for a in kernel.args)]
            for kernel in (self.producer, self.consumer)
        ]
        functions = self.producer.function, self.consumer.function
        return *functions, structural_key(calls)

    def merge(self) -> "Merged":
        result = relax.Var("result", self.consumer.result_type)
        merged = merge_calls({self.var: self.producer, result: self.consumer}, [result])
        places = {tensor: place for place, tensor in enumerate(self.inputs)}
        return Merged(merged.function, tuple(places.get(arg, arg) for arg in merged.args))


@dataclass(frozen=True, eq=False)
class Merged:
    """Each of `args` is a place among a pair's inputs, or a scalar expression."""

    function: PrimFunc
    args: tuple[Any, ...]

    def call_for(self, pair: Pair) -> TirCall:
        inputs = pair.inputs
        args = tuple(inputs[arg] if isinstance(arg, int) else arg for arg in self.args)
        return TirCall(self.function, args, pair.consumer.result_type)
