"""Each way through padsched, and the same program untouched. Both give a callable kernel."""

import random
import tempfile
from pathlib import Path

import numpy as np
import padsched
import tvm
from padsched._schedule.backends.gpu.stock_schedule import default_schedule
from padsched.meta_schedule._context import new_context
from tvm import relax, te
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms

from tests.fuzz.stages import WEIGHTS_SHAPE, Pad, sources_of
from tests.fuzz.steps import apply_steps, leaf_blocks
from tests.python.helpers import devices
from tests.python.helpers.gpu import CUDA, on_cpu

_WHERE_POSSIBLE = 3
_GPUS = {"cuda": CUDA, "opencl": devices.OPENCL, "webgpu": devices.WEBGPU}


class UncheckedError(Exception):
    """The program compiles, but cannot run here."""


def target_of(program):
    if program.route == "c":
        return tvm.target.Target("c")
    return tvm.target.Target(
        {"kind": "llvm", "mcpu": program.cpu, "num-cores": 2, "opt-level": program.llvm_level}
    )


def _set_policies(sch, rng, share):
    for block in leaf_blocks(sch):
        for loop in sch.get_loops(block):
            if rng.random() >= share or "padsched.partition" in sch.get(loop).annotations:
                continue
            if rng.random() < 0.3:
                padsched.partition(sch, loop, rng.choices(["never", "always"], [60, 1])[0])
            else:
                sch.annotate(loop, "padsched.partition", _WHERE_POSSIBLE)


def _set_axis_policies(sch, rng):
    for block in leaf_blocks(sch):
        if rng.random() < 0.2:
            axis = rng.randrange(len(sch.get(block).iter_vars))
            padsched.partition(sch, block, rng.choice(["never", "always", "always"]), axis=axis)


def _optimize(sch, program, rng):
    _set_policies(sch, rng, rng.choice([0, 0, 0, 0.4]))
    return padsched.optimize(sch.mod, _GPUS.get(program.route, target_of(program)))


def _partition(sch, program, rng):
    _set_policies(sch, rng, rng.choice([0, 0.4, 0.7]))
    return padsched.transform.PartitionLoops()(sch.mod)


def _decompose(sch, program, rng):
    for block in leaf_blocks(sch):
        loops = sch.get_loops(block)
        loop = rng.choice(loops) if loops and rng.random() < 0.4 else None
        if padsched.can_decompose_padding(sch, block, loop):
            padsched.decompose_padding(sch, block, loop)
    mod = apply_steps(sch, program.after).mod
    return padsched.transform.PartitionLoops()(mod) if rng.random() < 0.2 else mod


def _branchless(sch, program, rng):
    return apply_steps(Schedule(padsched.transform.BranchlessPadding()(sch.mod)), program.after).mod


def _tuned(sch, program, rng):
    """A candidate of the tuner's rule, with new decisions."""
    rule = padsched.meta_schedule.PartitionPadding()
    space = ms.space_generator.PostOrderApply(sch_rules=[rule], postprocs=[], mutator_probs={})
    context = new_context(sch.mod, target_of(program), space)
    spaces = context.generate_design_space()
    trace = rng.choice([*spaces, *spaces[2:3] * 4]).trace.simplified(True)
    candidate = Schedule(sch.mod, seed=program.seed + 1)
    tvm.s_tir.Trace(trace.insts, {}).apply_to_schedule(candidate, True)
    return padsched.transform.PartitionLoops()(candidate.mod)


_ROUTES = {
    "optimize": _optimize,
    **dict.fromkeys(_GPUS, _optimize),
    "c": _optimize,
    "partition": _partition,
    "decompose": _decompose,
    "branchless": _branchless,
    "tuned": _tuned,
}


def scheduled(program, is_touched):
    sch = Schedule(program.function())
    if is_touched and program.route in ("partition", "decompose"):
        _set_axis_policies(sch, random.Random(program.seed + 1))
    sch = apply_steps(sch, program.before)
    if not is_touched:
        return apply_steps(sch, program.after).mod
    with target_of(program):
        return _ROUTES[program.route](sch, program, random.Random(program.seed))


def _overwrite(builder, tensor):
    zeros = te.compute(
        [int(size) for size in tensor.ty.shape], lambda *_: tvm.tirx.const(0, str(tensor.ty.dtype))
    )
    clear = builder.add_func(te.create_prim_func([zeros]).without_attr("global_symbol"), "clear")
    return builder.emit(relax.call_tir_inplace(clear, (tensor,), [0], tensor.ty))


def _emit_stage(builder, stage, tensors, weights):
    is_operator = isinstance(stage, Pad) and stage.spelling == "ops" and stage.mode != "symmetric"
    if is_operator and np.min(stage.widths) >= 0:
        widths = np.ravel(stage.widths).tolist()
        return builder.emit(relax.op.nn.pad(tensors[stage.source], widths, stage.mode, stage.fill))
    sources = sorted(set(sources_of(stage)))
    extras = [weights] if getattr(stage, "is_weighted", False) else []

    def compute(*given):
        return stage.tensor(dict(zip(sources, given, strict=False)), {"w": given[-1]}, "stage")

    return builder.emit_te(compute, *(tensors[n] for n in sources), *extras)


def model(program):
    """Each stage is a call. Some tensors are overwritten in place after their last use."""
    rng, builder = random.Random(program.seed), relax.BlockBuilder()
    shape = [
        tvm.tirx.Var(f"n{axis}", "int64") if axis in program.symbolic else size
        for axis, size in enumerate(program.shape)
    ]
    tensors = [relax.Var("x", relax.TensorType(shape, program.dtype))]
    weights = relax.Var("w", relax.TensorType(WEIGHTS_SHAPE, program.dtype))
    last_use = {n: place for place, s in enumerate(program.stages) for n in sources_of(s)}
    cleared = []
    with builder.function("main", tensors + [weights] * len(program.extras)):
        with builder.dataflow():
            for place, stage in enumerate(program.stages):
                tensors.append(_emit_stage(builder, stage, tensors, weights))
                dead = {n for n in last_use if last_use[n] == place} - {0, *program.outputs}
                if dead and not program.symbolic and rng.random() < 0.3:
                    cleared.append(_overwrite(builder, tensors[min(dead)]))
            results = builder.emit_output([*(tensors[n] for n in program.outputs), *cleared])
        builder.emit_func_output(results)
    return builder.finalize()


def _model_kernel(program, is_touched):
    target = target_of(program)
    pipeline = (padsched.relax.pipeline if is_touched else relax.get_default_pipeline)(target)
    vm = relax.VirtualMachine(
        tvm.compile(model(program), target, relax_pipeline=pipeline), tvm.cpu()
    )
    count = len(program.outputs)

    def kernel(*arguments):
        for output, result in zip(
            arguments[-count:], vm["main"](*arguments[:-count]), strict=False
        ):
            output.copyfrom(result)

    return kernel


def _by_tvms_rules(mod, route):
    return tvm.IRModule({"main": default_schedule(mod["main"], _GPUS[route])})


def _runnable(mod, route):
    """A module for the CPU. CUDA's threads run one after another, unless they share memory."""
    if route == "cuda":
        if 'scope="shared' not in mod.script():
            return on_cpu(mod)
        tvm.compile(mod, CUDA)
        route = "opencl"
    try:
        devices.device(route)
    except Exception as error:
        raise UncheckedError(f"there is no {route} device") from error
    return devices.on_device(mod, _GPUS[route])


def build(program, is_touched):
    if program.route == "relax":
        return _model_kernel(program, is_touched)
    mod = scheduled(program, is_touched)
    if program.route in _GPUS:
        mod = _runnable(mod if is_touched else _by_tvms_rules(mod, program.route), program.route)
    kernel = tvm.compile(mod, target_of(program))
    if program.route != "c":
        return kernel
    with tempfile.TemporaryDirectory() as folder:
        kernel.export_library(path := str(Path(folder, "kernel.so")))
        return tvm.runtime.load_module(path)["main"]
