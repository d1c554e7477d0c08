"""Replays traces, also from their JSON form, which TVM cannot turn back into a `Trace`."""

import json
from collections.abc import Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx
from tvm.s_tir import Schedule
from tvm.s_tir.schedule import Instruction, InstructionKind, LoopRV, SBlockRV, Trace

from padsched._base import ffi_api
from padsched._base.lookup import check_schedule
from padsched._base.tvm_version import SERIALIZED_ATTRIBUTE


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _plain(value: Any) -> Any:
    if _is_list(value):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, tirx.IntImm) else value


def _new_variable(name: str) -> Any:
    if name.startswith("b"):
        return SBlockRV()
    return LoopRV() if name.startswith("l") else tirx.Var(name, "int32")


def _index_map(serialized: str, variables: dict[str, Any]) -> Any:
    """Sampled values appear in an index map as free variables that bear their names."""
    index_map = tvm.ir.load_json(serialized)

    def rebind(var: tvm.ir.Var) -> Any:
        is_own = any(var.same_as(own) for own in index_map.initial_indices)
        return var if is_own else variables.get(var.name, var)

    return tvm_ffi.structural_map(index_map, (tvm.ir.Var, rebind))


def _decode_input(value: Any, variables: dict[str, Any]) -> Any:
    if _is_list(value):
        return [_decode_input(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if len(value) >= 2 and value[0] == value[-1] == '"':
        return value[1:-1]
    if value.startswith("{"):
        return _index_map(value, variables)
    if value not in variables:
        raise ValueError(f"`{value}` is used before any instruction defines it")
    return variables[value]


def _decode_instruction(record: Any, variables: dict[str, Any]) -> Instruction:
    kind, inputs, attrs, outputs = record
    inputs = _decode_input(inputs, variables)
    attrs = _plain(attrs)
    position = SERIALIZED_ATTRIBUTE.get(kind)
    if position is not None and attrs[position] is not None:
        attrs[position] = tvm.ir.load_json(attrs[position])
    created = [_new_variable(name) for name in outputs]
    variables.update(zip(outputs, created, strict=True))
    return Instruction(InstructionKind.get(kind), inputs, attrs, created)


def trace_from_json(stored: Any) -> Trace:
    """`stored` is what `Trace.as_json` returns, or that as JSON text."""
    try:
        records, decisions = (
            json.loads(stored.lstrip("\ufeff")) if isinstance(stored, str) else stored
        )
        variables: dict[str, Any] = {"None": None}
        instructions = [_decode_instruction(record, variables) for record in records]
        made = {int(position): _plain(decision) for position, decision in decisions}
        if not all(0 <= position < len(instructions) for position in made):
            raise ValueError("a decision belongs to no instruction")
        trace = Trace(instructions, {instructions[i]: decision for i, decision in made.items()})
        ffi_api.check_trace(trace)
        return trace
    except (TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        raise ValueError(f"not a Trace or its as_json() form: {error}") from error


def replay(trace: Trace | Sequence[Any] | str, sch: Schedule) -> None:
    """Apply `trace` to `sch`, making each cut that `decompose_padding` recorded in it.

    `trace` is a `Trace`, its `as_json()` form, or that as JSON text. If it does not fit the
    schedule, the error is raised with `sch` unchanged.
    """
    check_schedule(sch)
    ffi_api.replay(trace if isinstance(trace, Trace) else trace_from_json(trace), sch)
