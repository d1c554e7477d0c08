"""A program as a Relax function, and any Relax module as a kernel."""

import random
from types import ModuleType
from typing import Any

import numpy as np
import padsched
import tvm
from tvm import relax, te

from tests.fuzz import plain_ops
from tests.fuzz.cases import EnterPhase, Kernel, Maker
from tests.fuzz.memory import as_argument
from tests.fuzz.model import Model
from tests.fuzz.program import Program, tensors_read_by
from tests.fuzz.stages import WEIGHTS_SHAPE, Pad, Stage, sources_of


def llvm_target(program: Program | Model) -> tvm.target.Target:
    return tvm.target.Target(
        {"kind": "llvm", "mcpu": program.cpu, "num-cores": 2, "opt-level": program.llvm_level}
    )


def _overwrite(builder: relax.BlockBuilder, tensor: relax.Var) -> relax.Var:
    zeros = te.compute(
        [int(size) for size in tensor.ty.shape], lambda *_: tvm.tirx.const(0, str(tensor.ty.dtype))
    )
    clear = builder.add_func(te.create_prim_func([zeros]).without_attr("global_symbol"), "clear")
    return builder.emit(relax.call_tir_inplace(clear, (tensor,), [0], tensor.ty))


def _emit_stage(
    builder: relax.BlockBuilder,
    stage: Stage,
    tensors: list[relax.Var],
    extras: dict[str, relax.Var],
    ops: ModuleType,
) -> relax.Var:
    is_operator = isinstance(stage, Pad) and stage.spelling == "ops" and stage.mode != "symmetric"
    if is_operator and np.min(stage.widths) >= 0:
        widths = np.ravel(stage.widths).tolist()
        return builder.emit(relax.op.nn.pad(tensors[stage.source], widths, stage.mode, stage.fill))
    read = {n: tensors[n] for n in sorted(sources_of(stage))}
    read |= {name: extras[name] for name in tensors_read_by(stage)}

    def compute(*given: te.Tensor) -> te.Tensor:
        named = dict(zip(read, given, strict=True))
        return stage.tensor(named, {**named, "ops": ops}, "stage")

    return builder.emit_te(compute, *read.values())


def module_of(program: Program, ops: ModuleType) -> tvm.IRModule:
    """Each stage is a call. Some tensors are overwritten in place after their last use."""
    rng, builder = random.Random(program.seed), relax.BlockBuilder()
    shape = [
        tvm.tirx.Var(f"n{axis}", "int64") if axis in program.symbolic else size
        for axis, size in enumerate(program.shape)
    ]
    tensors = [relax.Var("x", relax.TensorType(shape, program.dtype))]
    shapes = {"w": WEIGHTS_SHAPE, "t": program.table_shape}
    extras = {n: relax.Var(n, relax.TensorType(shapes[n], program.dtype)) for n in program.extras}
    last_use = {n: place for place, s in enumerate(program.stages) for n in sources_of(s)}
    cleared = []
    with builder.function("main", [*tensors, *extras.values()]):
        with builder.dataflow():
            for place, stage in enumerate(program.stages):
                tensors.append(_emit_stage(builder, stage, tensors, extras, ops))
                dead = {n for n in last_use if last_use[n] == place} - {0, *program.outputs}
                if dead and not program.symbolic and rng.random() < 0.3:
                    cleared.append(_overwrite(builder, tensors[min(dead)]))
            results = builder.emit_output([*(tensors[n] for n in program.outputs), *cleared])
        builder.emit_func_output(results)
    return builder.finalize()


def kernel_of(
    mod: tvm.IRModule, program: Program | Model, maker: Maker, enter: EnterPhase
) -> Kernel:
    enter("compile")
    target = llvm_target(program)
    pipeline = padsched.relax.pipeline if maker is Maker.PADSCHED else relax.get_default_pipeline
    built = tvm.compile(mod, target, relax_pipeline=pipeline(target))
    main = relax.VirtualMachine(built, tvm.cpu())["main"]

    def kernel(inputs: list[Any], outputs: list[np.ndarray]) -> list[np.ndarray]:
        results = main(*map(as_argument, inputs))
        results = [results] if isinstance(results, tvm.runtime.Tensor) else list(results)
        return [result.numpy() for result in results[: len(outputs)]]

    return kernel


def build(program: Program, maker: Maker, enter: EnterPhase) -> Kernel:
    enter("definition")
    mod = module_of(program, plain_ops if maker is Maker.STOCK else padsched.ops)
    return kernel_of(mod, program, maker, enter)
