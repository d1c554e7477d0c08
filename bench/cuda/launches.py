"""The CUDA source of a scheduled function, and the launches that TVM's host code would make."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import tvm
from tvm import tirx

from bench.cuda.bundle import Job, Launch, kernel_names
from bench.cuda.cases import Shape, Task
from bench.cuda.scalars import evaluate

_KERNEL = 'extern "C" __global__'


@tvm.instrument.pass_instrument
class _KeepSplitModule:
    """After this pass the host function still has buffers, and calls each kernel by name."""

    def __init__(self, kept: list[tvm.IRModule]) -> None:
        self.kept = kept

    def run_after_pass(self, mod: tvm.IRModule, info: Any) -> None:
        if info.name == "tirx.SplitHostDevice":
            self.kept.append(mod.clone())


class _HostCode:
    """Runs the host function, for buffers of the given shapes."""

    def __init__(self, mod: tvm.IRModule, shapes: Sequence[Shape]) -> None:
        self.mod = mod
        self.buffers = {buffer: i for i, buffer in enumerate(mod["main"].params)}
        sizes = [
            pair
            for buffer, shape in zip(mod["main"].params, shapes, strict=True)
            for pair in zip(buffer.shape, shape, strict=True)
        ]
        self.known = {s: n for s, n in sizes if isinstance(s, tvm.ir.Var)}
        if any(self.value(extent) != size for extent, size in sizes):
            raise ValueError(f"the function does not take buffers of shapes {shapes}")

    def value(self, expression: Any) -> int:
        return evaluate(expression, self.known)

    def buffer_index(self, data: tvm.ir.Call) -> int:
        return self.buffers[data.args[0]]

    def run(self, statement: Any) -> Iterator[Launch]:
        match statement:
            case None:
                pass
            case tirx.SeqStmt():
                for part in statement.seq:
                    yield from self.run(part)
            case tirx.AttrStmt():
                yield from self.run(statement.body)
            case tirx.IfThenElse():
                taken = self.value(statement.condition)
                yield from self.run(statement.then_case if taken else statement.else_case)
            case tirx.Bind():
                self.known[statement.var] = self.value(statement.value)
            case tirx.DeclBuffer():
                self.buffers[statement.buffer] = self.buffer_index(statement.data)
            case tirx.AssertStmt():
                if not self.value(statement.condition):
                    raise ValueError(f"the function asserts `{statement.condition}`")
            case tirx.Evaluate() if statement.value.op.name == "tirx.call_ffi_kernel":
                yield self.launch(statement.value)
            case _:
                raise ValueError(f"a bundle cannot hold this host code: {statement}")

    def launch(self, call: tvm.ir.Call) -> Launch:
        name, *rest = call.args
        params = self.mod[name.value].params
        arguments = tuple(
            ("buffer", self.buffer_index(argument))
            if isinstance(param.ty, tvm.ir.PointerType)
            else (str(param.ty), self.value(argument))
            for param, argument in zip(params, rest, strict=False)
        )
        values = map(self.value, rest[len(params) :])
        extents = dict(zip(map(str, call.attrs.launch_params), values, strict=True))
        grid = tuple(extents.pop(f"blockIdx.{axis}", 1) for axis in "xyz")
        block = tuple(extents.pop(f"threadIdx.{axis}", 1) for axis in "xyz")
        shared_bytes = extents.pop("tirx.use_dyn_shared_memory", 0)
        if extents:
            raise ValueError(f"a bundle cannot hold the launch parameters {list(extents)}")
        return Launch(str(name.value), grid, block, shared_bytes, arguments)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def lower(mod: tvm.IRModule, target: tvm.target.Target, task: Task) -> tuple[Job, dict[str, str]]:
    """The job that runs `mod` on `task`, and its source files.

    Files and kernels are named for their text. So equal code is stored once, and kernels that
    share TVM's preamble can be compiled together.
    """
    kept: list[tvm.IRModule] = []
    with tvm.transform.PassContext(instruments=[_KeepSplitModule(kept)]):
        source = tvm.compile(mod, target).mod.imports[0].inspect_source("cuda")
    launches = list(_HostCode(kept[0], task.shapes).run(kept[0]["main"].body))

    start = source.index(_KERNEL)
    preamble, kernels = source[:start], source[start:]
    header, suffix = f"tvm_{_digest(preamble)}.h", _digest(source)
    # Also those that the host code does not choose at these sizes.
    for name in kernel_names(kernels):
        kernels = re.sub(rf"\b{name}\b", f"{name}_{suffix}", kernels)
    renamed = tuple(replace(launch, kernel=f"{launch.kernel}_{suffix}") for launch in launches)
    files = {header: preamble, f"{suffix}.cu": f'#include "{header}"\n{kernels}'}
    return Job(task, f"{suffix}.cu", renamed), files
