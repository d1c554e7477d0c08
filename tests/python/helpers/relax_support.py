"""Builds, runs and inspects Relax models for the tests."""

import numpy as np
import padsched
import tvm
from tvm import relax

TARGET = tvm.target.Target("llvm")
op = relax.op


def model(body, *shapes, dtype="float32"):
    """A module whose `main` returns `body(builder, *inputs)`. A named size is symbolic."""
    names = {size for shape in shapes for size in shape if isinstance(size, str)}
    symbols = {name: tvm.tirx.Var(name, "int64") for name in names}
    inputs = [
        relax.Var(f"x{i}", relax.TensorType([symbols.get(size, size) for size in shape], dtype))
        for i, shape in enumerate(shapes)
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            output = builder.emit_output(body(builder, *inputs))
        builder.emit_func_output(output)
    return builder.finalize()


def runner(mod, pipeline="padsched", target=TARGET):
    """A function from numpy inputs to the model's numpy output, or to a list of several."""
    vm = relax.VirtualMachine(tvm.compile(mod, target, relax_pipeline=pipeline), tvm.cpu())

    def run(*inputs):
        result = vm["main"](*map(tvm.runtime.tensor, inputs))
        outputs = [result] if hasattr(result, "numpy") else list(result)
        return outputs[0].numpy() if len(outputs) == 1 else [out.numpy() for out in outputs]

    return run


def stock_runner(mod):
    return runner(mod, relax.get_default_pipeline(TARGET))


def calls(mod):
    values = (binding.value for block in mod["main"].body.blocks for binding in block.bindings)
    found = (value for value in values if isinstance(value, relax.Call))
    return [call for call in found if not isinstance(call.op, relax.ExternFunc)]


def operators(mod):
    return [call.op.name.removeprefix("relax.") for call in calls(mod)]


def pads(mod):
    """The mode and widths of each `relax.nn.pad`."""
    found = [call.attrs for call in calls(mod) if call.op.name == "relax.nn.pad"]
    return [(str(attrs.pad_mode), list(attrs.pad_width)) for attrs in found]


def kernels(lowered):
    """The function of each kernel call in a lowered model, in order."""
    callees = [call.op for call in calls(lowered) if isinstance(call.op, tvm.ir.GlobalVar)]
    return [lowered[callee] for callee in callees if "shape_func" not in callee.name_hint]


def lower(mod, target=TARGET, database=None):
    return padsched.relax.pipeline(target, database)(mod)


def inner_buffers(function):
    """Without a GPU kernel's tiles in shared memory and registers."""
    return [str(b.name) for b in function.body.block.alloc_buffers if b.scope() == "global"]


def fates(mod):
    return [pad.fate for pad in padsched.explain(mod).pads]


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def weights(*shape):
    return relax.const(random(*shape, seed=1))
