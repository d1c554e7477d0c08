"""Compiles a torch model with reflect, replicate and circular pads. Needs torch."""

import time

import numpy as np
import padsched
import torch
import tvm
from torch import nn
from tvm import relax

target = padsched.host_target()
model = nn.Sequential(
    nn.Conv2d(8, 8, 5, padding=2, groups=8, padding_mode="reflect"),
    nn.ReplicationPad2d(1),
    nn.MaxPool2d(3, stride=1),
    nn.Conv2d(8, 8, 3, padding=1, padding_mode="circular"),
).requires_grad_(False)
x = torch.randn(1, 8, 128, 128)

program = torch.export.export(model, (x,))
mod = padsched.relax.from_exported_program(program, unwrap_unit_return_tuple=True)
print(padsched.explain(mod, target=target), end="\n\n")

expected = model(x).numpy()
pipelines = {
    "TVM's pipeline": relax.get_default_pipeline(target),
    "padsched's pipeline": padsched.relax.pipeline(target),
}
for name, pipeline in pipelines.items():
    run = relax.VirtualMachine(tvm.compile(mod, target, relax_pipeline=pipeline), tvm.cpu())["main"]
    data = tvm.runtime.tensor(x.numpy())
    np.testing.assert_allclose(run(data).numpy(), expected, atol=1e-4)
    start = time.perf_counter()
    for _ in range(20):
        run(data)
    print(f"{name}: matches torch, {(time.perf_counter() - start) / 20 * 1e3:.2f} ms")
