"""Runs OpenCL and WGSL kernels with real work-groups, on PoCL and on Mesa's lavapipe.

TVM's wheel has no runtime for either. So TVM's own host code is compiled for the CPU, and each
launch in it calls back into Python. This shows values, and never speed.
"""

import ctypes
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import tvm
from tvm import tirx

from bench.host_code import Compiled, Scalar

OPENCL, WEBGPU, METAL = map(tvm.target.Target, ("opencl", "webgpu", "metal"))
_MOST_WORKGROUPS = 65535


class LackingDeviceError(Exception):
    """The kernel uses an optional feature of its language, which this device does not have."""

    # TVM's host code passes on an error's text, and not its type.
    MARK = "the device lacks"

    def __init__(self, feature):
        super().__init__(f"{self.MARK} {feature}")


def _along_axes(extents, kind):
    return [extents.get(f"{kind}.{axis}", 1) for axis in "xyz"]


def can_optimize(source: str) -> bool:
    """PoCL 3.1's optimizer splits a thread's array of bytes, and misaligns the parts.

    That is a crash only in an access of 16 bytes.
    """
    lengths = re.findall(r"^\s*u?char \w+\[(\d+)\];", source, flags=re.MULTILINE)
    return all(int(length) < 16 for length in lengths)


class _OpenCl:
    def __init__(self):
        # The tests run side by side, and a kernel's cache would outlive them.
        os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", "2")
        os.environ |= {"POCL_KERNEL_CACHE": "0", "PYOPENCL_NO_CACHE": "1"}
        import pyopencl

        self.cl = pyopencl
        platform = next(p for p in pyopencl.get_platforms() if "Portable" in p.name)
        self.context = pyopencl.Context(platform.get_devices())
        self.queue = pyopencl.CommandQueue(self.context)

    @cache  # noqa: B019
    def program(self, source):
        if "cl_khr_fp16" in source and "cl_khr_fp16" not in self.queue.device.extensions:
            raise LackingDeviceError("float16")
        options = "-w" if can_optimize(source) else "-w -cl-opt-disable"
        # numpy rounds after each operation.
        source = f"#pragma OPENCL FP_CONTRACT OFF\n{source}"
        return self.cl.Program(self.context, source).build(options)

    @cache  # noqa: B019
    def kernel(self, source, name):
        return self.cl.Kernel(self.program(source), name)

    def launch(self, source, name, arguments, extents):
        cl = self.cl
        # In place, so that the guards around an array see a stray access.
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        passed = [
            cl.Buffer(self.context, flags, hostbuf=a) if isinstance(a, np.ndarray) else a
            for a in arguments
        ]
        threads = _along_axes(extents, "threadIdx")
        total = np.multiply(threads, _along_axes(extents, "blockIdx")).tolist()
        self.kernel(source, name)(self.queue, total, threads, *passed)
        for buffer in passed:
            if isinstance(buffer, cl.Buffer):
                cl.enqueue_map_buffer(self.queue, buffer, cl.map_flags.READ, 0, buffer.size, "u1")
        self.queue.finish()


class _WebGpu:
    def __init__(self):
        os.environ.setdefault("MESA_SHADER_CACHE_DISABLE", "true")
        os.environ.setdefault("XDG_RUNTIME_DIR", "/tmp")
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras

        set_instance_extras(backends=["Vulkan"])
        self.wgpu = wgpu
        adapters = wgpu.gpu.enumerate_adapters_sync()
        adapter = next(a for a in adapters if "llvmpipe" in a.info["device"])
        features = list({"shader-f16"} & adapter.features)
        self.device = adapter.request_device_sync(required_features=features)

    @cache  # noqa: B019
    def kernel(self, source, name):
        parts = re.split(r"^// Function: (\w+)\n(?=//-)(?!//-+\n[^/])", source, flags=re.MULTILINE)
        code = parts[parts.index(name) + 1]
        if "enable f16" in code and "shader-f16" not in self.device.features:
            raise LackingDeviceError("float16")
        kinds = re.findall(r"@binding\(\d+\) var<(?:storage, )?(\w+)>", code)
        types = {"read": "read-only-storage", "read_write": "storage", "uniform": "uniform"}
        layout = self.device.create_bind_group_layout(
            entries=[
                {"binding": n, "visibility": "COMPUTE", "buffer": {"type": types[kind]}}
                for n, kind in enumerate(kinds)
            ]
        )
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": self.device.create_shader_module(code=code), "entry_point": name},
        )
        return pipeline, layout, kinds

    def launch(self, source, name, arguments, extents):
        pipeline, layout, kinds = self.kernel(source, name)
        x, y, z = _along_axes(extents, "blockIdx")
        arrays = [a for a in arguments if isinstance(a, np.ndarray)]
        scalars = [a for a in arguments if not isinstance(a, np.ndarray)]
        narrowed = [np.int32(int(a)) if a.dtype == np.int64 else a for a in scalars]
        contents = [a.tobytes() for a in arrays]
        contents.append(b"".join(a.tobytes() for a in [*narrowed, np.uint32(x)]))
        # As TVM's runtime for the web folds a wide grid.
        while x > _MOST_WORKGROUPS:
            x, z = (x + 1) // 2, z * 2
        usage = "STORAGE|UNIFORM|COPY_SRC"
        buffers = [
            self.device.create_buffer_with_data(data=data + bytes(-len(data) % 16), usage=usage)
            for data in contents
        ]
        entries = [{"binding": n, "resource": {"buffer": b}} for n, b in enumerate(buffers)]
        encoder = self.device.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(pipeline)
        work.set_bind_group(0, self.device.create_bind_group(layout=layout, entries=entries))
        work.dispatch_workgroups(x, y, z)
        work.end()
        self.device.queue.submit([encoder.finish()])
        for array, buffer, kind in zip(arrays, buffers, kinds, strict=False):
            if kind == "read_write":
                array[:] = np.frombuffer(self.device.queue.read_buffer(buffer), "u1")[: array.size]


@cache
def device(kind):
    return {"opencl": _OpenCl, "webgpu": _WebGpu}[kind]()


@cache
def why_missing(kind):
    """None if kernels of this kind can run. Asked in a new process, since the generator forks."""
    code = f"from tests.python.helpers.devices import device; device({kind!r})"
    folder = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    package = {"opencl": "pocl-opencl-icd", "webgpu": "mesa-vulkan-drivers"}[kind]
    return f"{kind} needs {package}: {done.stderr.splitlines()[-1]}" if done.returncode else None


def _as_numpy(argument):
    if isinstance(argument, Scalar):
        return np.array(argument.value).astype(argument.dtype)[()]
    address, size = argument
    memory = (ctypes.c_uint8 * size).from_address(address) if size else bytearray(4)
    return np.frombuffer(memory, "u1")


def _host_function(function, target):
    compiled = Compiled(function, target)

    def launch(call):
        assert all(extent > 0 for extent in call.extents.values()), f"an empty launch: {call}"
        arguments = list(map(_as_numpy, call.arguments))
        device(target.kind.name).launch(compiled.source, call.name, arguments, call.extents)

    host, name = compiled.host(launch), function.attrs.get("global_symbol")
    return host.with_attr("global_symbol", name) if name else host.without_attr("global_symbol")


def on_device(mod, target):
    """A module for the CPU, whose functions launch the kernels that `mod` has for `target`."""
    mod = mod.clone()
    for name, function in list(mod.functions_items()):
        if isinstance(function, tirx.PrimFunc) and "tirx.is_host_func" not in function.attrs:
            mod.update_func(name, _host_function(function, target))
    return mod


def require(target):
    """Skips the test where the target's kernels cannot run, unless CI says that they must."""
    import pytest

    if reason := why_missing(target.kind.name):
        (pytest.fail if os.environ.get("PADSCHED_REQUIRE_EMULATORS") else pytest.skip)(reason)
