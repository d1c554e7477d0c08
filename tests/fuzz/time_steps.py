"""Puts a program's stages under a time loop, in which each step reads what the last one wrote."""

from collections.abc import Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import te, tirx


def copied(tensor: te.Tensor, name: str) -> te.Tensor:
    return te.compute(tensor.shape, lambda *at: tensor(*at), name)


def under_time_loop(arguments: Sequence[Any], steps: int) -> tirx.PrimFunc:
    """The stages read `state`, a copy of the input. The last argument becomes the next state."""
    function = te.create_prim_func([*arguments, copied(arguments[-1], "next")])
    root = function.body.block
    state = next(buffer for buffer in root.alloc_buffers if buffer.name == "state")
    *parameters, following = function.params
    start, *step = root.body.seq
    loop = tirx.For(tirx.Var("time", "int32"), 0, steps, tirx.ForKind.SERIAL, tirx.SeqStmt(step))
    body = tvm_ffi.structural_map(
        tirx.SeqStmt([start, loop]),
        (tvm.ir.Var, lambda var: state if var.same_as(following) else var),
    )
    block = tvm.s_tir.SBlock([], [], [], "root", body, alloc_buffers=root.alloc_buffers)
    return tirx.PrimFunc(parameters, tvm.s_tir.SBlockRealize([], True, block), attrs=function.attrs)
