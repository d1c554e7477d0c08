"""The gradient of a lone pad in padsched."""

from dataclasses import replace

import padsched
from tvm import te

from bench.contenders.tvm_common import TARGET, compile_kernel, placeholder
from bench.spec import Kernel
from bench.suites.pads import Pad


def optimized(pad: Pad, threads: int) -> dict[str, Kernel]:
    dy = placeholder(pad, pad.out_shape)
    function = te.create_prim_func([dy, padsched.ops.pad_grad(dy, pad.widths, pad.mode)])
    mod = padsched.optimize(function, TARGET)
    metrics = {"temporaries": mod.script().count("alloc_buffer(")}
    return {"": replace(compile_kernel(mod), metrics=metrics)}
