"""Finds blocks and loops in a schedule without adding to its trace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import tvm_ffi
from tvm import IRModule
from tvm.error import InternalError
from tvm.s_tir import SBlock, Schedule, ScheduleError
from tvm.s_tir.schedule import SBlockRV
from tvm.tirx import For, PrimFunc, Stmt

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


def map_functions(mod: IRModule, rewrite: Callable[[PrimFunc], PrimFunc | None]) -> IRModule:
    """A function stays where `rewrite` gives None. A refusal names the function."""
    result = mod.clone()
    for name, function in prim_funcs(mod):
        with naming_function(name):
            if (rewritten := rewrite(function)) is not None:
                result.update_func(result.get_global_var(name), rewritten)
    return result


@contextmanager
def naming_function(name: str) -> Iterator[None]:
    try:
        yield
    except ScheduleError as error:
        raise ScheduleError(f"function `{name}`: {error}") from error


def refuse_stray_reads(name: str, function: PrimFunc) -> None:
    with naming_function(name):
        for block in ffi_api.blocks(function)[1:]:
            ffi_api.check_reads(function, block)


def loops_in(code: Stmt) -> list[For]:
    loops: list[For] = []
    tvm_ffi.structural_walk(code, (For, loops.append))
    return loops


def as_module(func_or_mod: object) -> IRModule:
    if isinstance(func_or_mod, PrimFunc):
        return IRModule({"main": func_or_mod.with_attr("global_symbol", "main")})
    if not isinstance(func_or_mod, IRModule):
        raise TypeError(f"expected a PrimFunc or an IRModule, got {type(func_or_mod).__name__}")
    return func_or_mod


def check_schedule(sch: object) -> None:
    if not isinstance(sch, Schedule):
        raise TypeError(f"expected a tvm.s_tir.Schedule, got {type(sch).__name__}")


def check_block(block: object) -> None:
    if not isinstance(block, SBlockRV | str):
        raise TypeError(f"expected a block handle or name, got {type(block).__name__}")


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
    check_block(block)
    function_name, function, statement = ffi_api.find_block(sch, block)
    return FoundBlock(str(function_name), function, statement)
