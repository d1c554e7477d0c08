"""Finds blocks and loops in a schedule without adding to its trace."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tvm import IRModule
from tvm.error import InternalError
from tvm.s_tir import SBlock, Schedule, ScheduleError
from tvm.s_tir.schedule import LoopRV, SBlockRV
from tvm.tirx import PrimFunc

from padsched._base import ffi_api

# A stock primitive's analysis may fail a check of its own where it means to decline.
TVM_REFUSALS = (ScheduleError, InternalError)


@dataclass(frozen=True)
class FoundBlock:
    function_name: str
    function: PrimFunc
    block: SBlock


def prim_funcs(mod: IRModule) -> Iterator[tuple[str, PrimFunc]]:
    for global_var, function in mod.functions_items():
        if isinstance(function, PrimFunc):
            yield global_var.name_hint, function


def as_module(func_or_mod: object) -> IRModule:
    if isinstance(func_or_mod, PrimFunc):
        return IRModule({"main": func_or_mod.with_attr("global_symbol", "main")})
    if not isinstance(func_or_mod, IRModule):
        raise TypeError(f"expected a PrimFunc or an IRModule, got {type(func_or_mod).__name__}")
    return func_or_mod


def check_schedule(sch: object) -> None:
    if not isinstance(sch, Schedule):
        raise TypeError(f"expected a tvm.s_tir.Schedule, got {type(sch).__name__}")


def statement_of(sch: Schedule, handle: SBlockRV | LoopRV) -> Any:
    try:
        return sch.get(handle)
    except (IndexError, ValueError, RuntimeError) as error:
        kind = "loop" if isinstance(handle, LoopRV) else "block"
        raise ScheduleError(
            f"the {kind} handle is of another schedule, or an earlier primitive removed its {kind}."
        ) from error


def all_blocks(mod: IRModule) -> list[FoundBlock]:
    return [
        FoundBlock(name, function, block)
        for name, function in prim_funcs(mod)
        for block in ffi_api.blocks(function)
    ]


def missing_block(name: str, candidates: list[FoundBlock]) -> ScheduleError:
    names = ", ".join(f"`{found.block.name_hint}`" for found in candidates) or "none"
    return ScheduleError(f"no block is named `{name}`. Blocks: {names}.")


def find_block(sch: Schedule, block: SBlockRV | str) -> FoundBlock:
    """A name is looked up in the function being worked on, or else in all of them."""
    check_schedule(sch)
    candidates = all_blocks(sch.mod)
    if isinstance(block, SBlockRV):
        statement = statement_of(sch, block)
        return next(found for found in candidates if found.block.same_as(statement))
    if not isinstance(block, str):
        raise TypeError(f"expected a block handle or name, got {type(block).__name__}")
    matches = [found for found in candidates if found.block.name_hint == block]
    if (current := sch.func_working_on) is not None:
        matches = [m for m in matches if m.function_name == current.name_hint] or matches
    if not matches:
        raise missing_block(block, candidates)
    if len(matches) > 1:
        places = ", ".join(f"`{found.function_name}`" for found in matches)
        raise ScheduleError(
            f"{len(matches)} blocks are named `{block}`, in {places}. "
            "Call `sch.work_on` first, or pass a handle."
        )
    return matches[0]


def handle_of(sch: Schedule, block: SBlockRV | str, found: FoundBlock) -> SBlockRV:
    return sch.get_sblock(block, found.function_name) if isinstance(block, str) else block
