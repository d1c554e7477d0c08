"""Kernels for Arm and RISC-V run under qemu-user, and give the bits that numpy does."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import padsched
import pytest
import tvm
from emulated_cpu import Cpu, Program
from gradients import grad_function, ordered_sum, padded_shape, random_dy
from numpy.lib.stride_tricks import sliding_window_view
from stencils import allocated_names, collect, correlate, filter_function, random_values, same_pad
from support import assert_same_bits, pad_function, random_bits, reference_pad
from tvm import te, topi


def sve(bits):
    # Without the option, LLVM splits each fixed-width vector into NEON's 128 bits.
    least = f"-aarch64-sve-vector-bits-min:uint={bits}"
    options = {"mattr": ["+sve"], "vector-width": bits, "cl-opt": [least]}
    return Cpu("aarch64", f"max,sve-default-vector-length={bits // 8}", options)


def rvv(bits):
    features = ["+64bit", "+m", "+a", "+f", "+d", "+c", "+zfh", "+v", f"+zvl{bits}b"]
    options = {"mcpu": "generic-rv64", "mabi": "lp64d", "mattr": features, "vector-width": bits}
    return Cpu("riscv64", f"rv64,Zfh=true,v=true,vext_spec=v1.0,vlen={bits}", options)


CPUS = {
    "neon": Cpu("aarch64", "cortex-a72", {"mattr": ["+neon"]}),
    "sve256": sve(256),
    "sve512": sve(512),
    "rvv256": rvv(256),
}


@dataclass(frozen=True)
class Kernel:
    """`example(shape)` gives inputs, the first of that shape, and the output that they lead to.

    The `scratch` buffers that it allocates tell a strip or a convolution from plainer kernels.
    """

    function: tvm.tirx.PrimFunc
    shapes: list
    example: Callable
    scratch: tuple = ()


def declared(shapes):
    """The one shape, or with a symbol for each axis on which several differ."""
    axes = enumerate(zip(*shapes, strict=True))
    return [sizes[0] if len(set(sizes)) == 1 else te.var(f"n{i}") for i, sizes in axes]


def whole(*shapes, dtype="float32"):
    """Whole numbers, whose sums are exact in any order."""
    return [random_values(shape, dtype, seed, whole=True) for seed, shape in enumerate(shapes)]


def windows(x, window, mode):
    widths = [(0, 0)] * (x.ndim - 2) + [(k // 2, (k - 1) // 2) for k in window]
    return sliding_window_view(reference_pad(x, widths, mode), window, (-2, -1))


def filtered(x, weights, mode):
    return np.einsum("...ij,ij", windows(x, weights.shape, mode), weights)


def pad(mode, dtype, widths, *shapes):
    def example(shape):
        x = random_bits(shape, dtype)
        return [x], reference_pad(x, widths, mode, 3)

    return Kernel(pad_function(declared(shapes), widths, mode, dtype, 3), shapes, example)


def stencil(mode, dtype, window, *shapes):
    def example(shape):
        inputs = whole(shape, window, dtype=dtype)
        return inputs, filtered(*inputs, mode)

    return Kernel(filter_function(declared(shapes), window, mode, dtype), shapes, example)


def separable_blur(mode, *shapes):
    def example(shape):
        x, across, down = inputs = whole(shape, (1, 5), (5, 1))
        return inputs, filtered(filtered(x, across, mode), down, mode)

    x, across, down = map(te.placeholder, (declared(shapes), (1, 5), (5, 1)))
    rows = correlate(same_pad(x, (1, 5), mode, name="wide"), across, name="rows")
    out = correlate(same_pad(rows, (5, 1), mode, name="tall"), down)
    return Kernel(te.create_prim_func([x, across, down, out]), shapes, example, ("rows_strip",))


def gradient(mode, dtype, widths, *shapes):
    def example(shape):
        dy = random_dy(shape, widths, dtype)
        return [dy], ordered_sum(dy, widths, mode)

    padded = declared([padded_shape(shape, widths) for shape in shapes])
    return Kernel(grad_function(padded, widths, mode, dtype), shapes, example)


def convolution(mode, stride, filters, *shapes):
    weights = (filters, shapes[0][1], 3, 3)

    def example(shape):
        x, w, b = inputs = whole(shape, weights, [filters])
        patches = windows(x, (3, 3), mode)[:, :, ::stride, ::stride]
        sums = np.einsum("nchwij,fcij->nfhw", patches, w)
        return inputs, np.maximum(sums - 200 * b[:, None, None], 0)

    x, w, b = map(te.placeholder, (declared(shapes), weights, [filters]))
    sums = topi.nn.conv(same_pad(x, (3, 3), mode), w, stride, 0, 1, 1, "NCHW", "OIHW")
    out = te.compute(sums.shape, lambda *at: te.max(sums(*at) - 200 * b[at[1]], 0), "out")
    return Kernel(te.create_prim_func([x, w, b, out]), shapes, example, ("patch", "sums"))


PLANES = [(0, 0), (2, 1), (3, 2)]
PIXELS = [(2, 2), (2, 2), (0, 0)]
# Rows shorter than their pad and around each vector's width, and enough of them for threads.
SIZES = [(2, 1, 1), (2, 3, 2), (2, 4, 7), (2, 5, 16), (2, 9, 33), (2, 300, 271)]
KERNELS = {
    "reflect": pad("reflect", "float32", PLANES, (8, 70, 250)),
    "constant float16": pad("constant", "float16", PLANES, (3, 9, 75)),
    "replicate pixels": pad("replicate", "uint8", PIXELS, (19, 70, 3)),
    "symmetric tiny planes": pad("symmetric", "int16", PLANES, (50, 7, 7)),
    "circular float64": pad("circular", "float64", PLANES, (3, 9, 21)),
    "reflect uint8 symbolic": pad("reflect", "uint8", PLANES, *SIZES),
    "circular symbolic": pad("circular", "float32", PLANES, *SIZES),
    "3x3": stencil("reflect", "float32", (3, 3), (4, 61, 125)),
    "3x3 int16": stencil("constant", "int16", (3, 3), (2, 9, 70)),
    "3x3 symbolic": stencil("replicate", "float32", (3, 3), *SIZES),
    "9x8": stencil("symmetric", "float32", (9, 8), (2, 13, 75)),
    "strips": separable_blur("reflect", (4, 151, 257)),
    "gradient": gradient("reflect", "float32", PLANES, (8, 70, 250)),
    "gradient float16 symbolic": gradient("replicate", "float16", PLANES, *SIZES),
    "convolution": convolution("reflect", 1, 10, (1, 8, 40, 45)),
    "convolution symbolic": convolution("constant", 2, 7, (1, 5, 1, 2), (1, 5, 30, 71)),
}
THREADED = ["reflect", "3x3", "9x8", "strips", "gradient", "convolution"]
# Symbolic kernels take longest to build, so each of the wider CPUs gets only some.
RUNS = {
    "neon": list(KERNELS),
    "sve256": [*THREADED, "replicate pixels", "circular symbolic"],
    "sve512": [*THREADED, "constant float16", "symmetric tiny planes", "convolution symbolic"],
    "rvv256": [*THREADED, "replicate pixels", "gradient float16 symbolic"],
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build(cpu):
        CPUS[cpu].require_tools()
        mods = {k: padsched.optimize(KERNELS[k].function, CPUS[cpu].target) for k in RUNS[cpu]}
        functions = {name: mod["main"] for name, mod in mods.items()}
        return mods, Program(CPUS[cpu], functions, tmp_path_factory.mktemp(cpu))

    return build


@pytest.mark.parametrize(("cpu", "name"), [(cpu, name) for cpu in RUNS for name in RUNS[cpu]])
def test_a_kernel_gives_numpys_bits(build, cpu, name):
    (mods, program), kernel = build(cpu), KERNELS[name]
    assert allocated_names(mods[name]) >= set(kernel.scratch)
    for shape in kernel.shapes:
        inputs, expected = kernel.example(shape)
        actual, launches = program.call(name, inputs, expected.shape, expected.dtype)
        assert_same_bits(actual, expected)
    assert launches or name not in THREADED


@pytest.mark.parametrize(
    ("cpu", "store"),
    [
        (sve(256), r"ptrue\s+(p\d+)\.s, vl8\b.*st1w\s+\{ z\d+\.s \}, \1,"),
        (sve(512), r"ptrue\s+(p\d+)\.s, vl16\b.*st1w\s+\{ z\d+\.s \}, \1,"),
        (rvv(256), r"vsetivli\s+zero, 8, e32, m1,((?!vset).)*vse32"),
        (rvv(512), r"vsetivli\s+zero, 16, e32, m1,((?!vset).)*vse32"),
    ],
    ids=["sve256", "sve512", "rvv256", "rvv512"],
)
def test_stores_fill_a_register_of_the_stated_width(cpu, store):
    mod = padsched.optimize(KERNELS["reflect"].function, cpu.target)
    lanes = {int(ramp.lanes) for ramp in collect(mod, tvm.tirx.Ramp)}
    assert max(lanes) * 32 == cpu.options["vector-width"]
    assert re.search(store, tvm.compile(mod, cpu.target).mod.inspect_source("asm"), re.DOTALL)
