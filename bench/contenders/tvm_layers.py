"""One convolution through padsched's pipeline, and its two yardsticks."""

from typing import Any

import padsched
import torch
import tvm
from tvm import relax
from tvm.script import tirx as T

from bench import models
from bench.contenders.tvm_common import TARGET, VECTOR_BYTES, compile_program
from bench.contenders.tvm_models import build_model, imported
from bench.spec import Program
from bench.suites.convolutions import PEAK_ELEMENTS, Layer

# Enough to keep two units busy, and few enough for 16 registers.
_CHAINS = 12
_VECTORS_PER_TASK = 16


def padded(layer: Layer, threads: int) -> dict[str, Program]:
    return {"": build_model(imported(layer), padsched.relax.pipeline(TARGET), layer.shape)}


def padded_beforehand(layer: Layer, threads: int) -> dict[str, Program]:
    """The pipeline leaves a model with no pad to TVM, so the passes are named one by one."""
    module = layer.module()
    x = module.pad(torch.zeros(layer.shape))
    program = models.to_program(module.convolution, x, layer.symbolic)
    mod = padsched.relax.from_exported_program(program, unwrap_unit_return_tuple=True)
    with TARGET:
        steps = [relax.get_pipeline("zero"), padsched.relax.SchedulePads(TARGET)]
        mod = tvm.ir.transform.Sequential(steps)(mod)
    return {"": build_model(mod, relax.get_default_pipeline(TARGET), tuple(x.shape))}


def peak(layer: Layer, threads: int) -> dict[str, Program]:
    """As many multiply-adds as the layer has, on registers alone."""
    lanes = VECTOR_BYTES // 4
    tasks = PEAK_ELEMENTS // (_VECTORS_PER_TASK * lanes)
    steps = layer.multiply_adds // (tasks * _CHAINS * lanes)

    def vector(task: Any, chain: Any) -> Any:
        return T.ramp((task * _VECTORS_PER_TASK + chain) * lanes, 1, lanes)

    # Every input is 1, which the compiler cannot know.
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer(PEAK_ELEMENTS, "float32"), y: T.Buffer(PEAK_ELEMENTS, "float32")):
        for task in T.parallel(tasks):
            for chain in T.unroll(_VECTORS_PER_TASK):
                y[vector(task, chain)] = x[vector(task, chain)]
            one = T.bind(x[vector(0, 0)])
            zero = T.bind(one - x[vector(0, 1)])
            for _ in range(steps):
                for chain in T.unroll(_CHAINS):
                    y[vector(task, chain)] = y[vector(task, chain)] * one + zero

    return {"": compile_program(function)}
