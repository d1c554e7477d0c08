"""Each way of a `Program` through padsched, and the same program untouched. numpy is the oracle."""

import random
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import padsched
import tvm
from padsched._schedule.backends.gpu_kinds import OpenCl
from padsched.meta_schedule._context import new_context
from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir import meta_schedule as ms

from bench.host_code import Compiled
from tests.fuzz import plain_ops, relax_route, stock_gpu
from tests.fuzz.cases import Case, EnterPhase, Kernel, Maker, UncheckedError, UnfitError
from tests.fuzz.memory import as_argument
from tests.fuzz.program import Program
from tests.fuzz.stages import Pad
from tests.fuzz.steps import apply_steps, leaf_blocks
from tests.fuzz.verdicts import Expected
from tests.python.helpers import devices
from tests.python.helpers.gpu import CUDA, on_cpu, shares_memory

_WHERE_POSSIBLE = 3
_GPUS = {"cuda": CUDA, "opencl": devices.OPENCL, "webgpu": devices.WEBGPU}


def _open_device(kind: str) -> None:
    try:
        devices.device(kind)
    except Exception as error:
        raise UncheckedError(f"there is no {kind} device") from error


def cases(program: Program) -> list[Case]:
    """One for each size at which the program is defined."""
    if program.route in ("opencl", "webgpu"):
        _open_device(program.route)  # Now, since it would use up the budget of a build.
    found = []
    for shape in dict.fromkeys((program.shape, *program.other_shapes)):
        try:
            values = program.values(shape)
        except UnfitError:
            continue
        # WGSL leaves the sign of a zero to the device.
        is_signed = program.route != "webgpu"
        outputs = [Expected(values.arrays[n], values.errors[n], is_signed) for n in program.outputs]
        found.append(Case([values.arrays[0], *map(values.extras.get, program.extras)], outputs))
    return found


def target_of(program: Program) -> tvm.target.Target:
    return tvm.target.Target("c") if program.route == "c" else relax_route.llvm_target(program)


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


def _decompose_windows(sch):
    """Each pad goes into its readers, and each window that then has one is decomposed."""
    for block in leaf_blocks(sch):
        if not padsched.can_decompose_padding(sch, block):
            continue
        if sch.get(block).init is not None:
            padsched.decompose_padding(sch, block)
            continue
        with suppress(ScheduleError):
            sch.compute_inline(block)


def _optimize(sch, program, rng):
    if program.route in _GPUS and not program.symbolic and program.seed % 16 == 0:
        _decompose_windows(sch)
        return padsched.optimize(sch.mod, _GPUS[program.route])
    _set_policies(sch, rng, rng.choice([0, 0, 0, 0.4]))
    for block in leaf_blocks(sch):
        if rng.random() < 0.05:
            padsched.place(sch, block, rng.choice(["fold", "store"]))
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


def _scheduled(program: Program, maker: Maker, enter: EnterPhase) -> tvm.IRModule:
    enter("definition")
    sch = Schedule(program.function(plain_ops if maker is Maker.STOCK else padsched.ops))
    if maker is Maker.PADSCHED and program.route in ("partition", "decompose"):
        _set_axis_policies(sch, random.Random(program.seed + 1))
    enter("steps")
    sch = apply_steps(sch, program.before)
    enter("schedule")
    if maker is Maker.PADSCHED:
        with target_of(program):
            return _ROUTES[program.route](sch, program, random.Random(program.seed))
    mod = apply_steps(sch, program.after).mod
    return stock_gpu.schedule(mod, _GPUS[program.route]) if program.route in _GPUS else mod


def _runnable(mod: tvm.IRModule, route: str, maker: Maker) -> tvm.IRModule:
    """A module for the CPU. CUDA's threads run one after another, unless they share memory."""
    if route == "cuda":
        Compiled(mod["main"], CUDA)
        if not shares_memory(mod):
            return on_cpu(mod)
        if "bfloat16" in mod.script():
            raise UncheckedError("OpenCL has no bfloat16")
        if "int8" in mod.script() and "T.vectorized" in mod.script():
            raise UncheckedError("TVM cannot gather a vector of bytes in OpenCL")
        route = "opencl"
        if maker is Maker.PADSCHED:
            mod = tvm.IRModule({"main": OpenCl().finish(mod["main"], devices.OPENCL)})
    _open_device(route)
    return devices.on_device(mod, _GPUS[route])


def _compiled(mod: tvm.IRModule, program: Program) -> Any:
    built = tvm.compile(mod, target_of(program))
    if program.route != "c" and program.llvm_level:
        return built.jit()["main"]
    with tempfile.TemporaryDirectory() as folder:
        library, code = str(Path(folder, "kernel.so")), str(Path(folder, "kernel.o"))
        if program.route == "c":
            built.export_library(library)
        else:
            # TVM's JIT optimizes machine code at any opt-level, and takes three times as long.
            built.mod.write_to_file(code)
            subprocess.run(["ld", "-shared", code, "-o", library], check=True)
        return tvm.runtime.load_module(library)["main"]


def build(program: Program, maker: Maker, enter: EnterPhase) -> Kernel:
    if program.route == "relax":
        return relax_route.build(program, maker, enter)
    mod = _scheduled(program, maker, enter)
    enter("compile")
    if program.route in _GPUS:
        mod = _runnable(mod, program.route, maker)
    function = _compiled(mod, program)

    def kernel(inputs: list[Any], outputs: list[Any]) -> list[Any]:
        function(*map(as_argument, (*inputs, *outputs)))
        return outputs

    return kernel


def warm_up() -> None:
    """Sets up LLVM, so that no forked process has to. It runs nothing, and so starts no thread."""
    program = Program((9,), "float32", (Pad(0, ((1, 1),), "reflect"),), llvm_level=0)
    tvm.compile(program.function(), target_of(program))
