"""OpenCL and WGSL kernels run with real work-groups. Metal is only generated."""

import re

import numpy as np
import padsched
import pytest
import tvm
from devices import METAL, OPENCL, WEBGPU, LackingDeviceError, on_device, require
from gpu import CUDA, cuda_source, launches
from gpu_programs import assert_same_outputs
from gradients import grad_function, ordered_sum, padded_shape, random_dy
from schedule.test_phases import BODIES as PHASES
from schedule.test_phases import function_of as with_phases
from stencils import filter_function, random_values
from support import (
    MODES,
    assert_same_bits,
    call,
    check,
    pad_function,
    random_bits,
    reference_pad,
)
from tvm import relax, te, tirx, topi
from tvm.s_tir import Schedule, ScheduleError, dlight

WIDTHS = [(0, 0), (1, 2), (3, 1)]


def symbols(names, dtype="int64"):
    return [tirx.Var(name, dtype) for name in names]


def built(function, target, device=None):
    return tvm.compile(on_device(padsched.optimize(function, target), device or target), "llvm")


def assert_pads(kernel, shape, widths, mode, dtype):
    # A device may quieten a NaN as it moves it.
    x = random_values(shape, dtype) if "float" in dtype else random_bits(shape, dtype)
    expected = reference_pad(x, widths, mode)
    assert_same_bits(call(kernel, [x], expected.shape, dtype), expected)


@pytest.mark.parametrize("mode", MODES)
def test_each_mode(target, mode):
    kernel = built(pad_function((3, 20, 33), WIDTHS, mode), target)
    assert_pads(kernel, (3, 20, 33), WIDTHS, mode, "float32")


@pytest.mark.parametrize(
    "dtype", ["float16", "float64", "uint8", "int16", "uint32", "int64", "bool"]
)
def test_each_type_runs_or_is_refused(target, dtype):
    function = pad_function((2, 9, 64), [(0, 0), (1, 1), (8, 8)], "reflect", dtype)
    if target.kind.name == "webgpu" and dtype not in ("float16", "uint32"):
        with pytest.raises(ScheduleError, match=f"`pad`: it uses {dtype}, which WebGPU does not"):
            padsched.optimize(function, target)
        return
    try:
        assert_pads(built(function, target), (2, 9, 64), [(0, 0), (1, 1), (8, 8)], "reflect", dtype)
    except RuntimeError as error:
        if LackingDeviceError.MARK not in str(error):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize(("mode", "index"), [("reflect", "int64"), ("circular", "int32")])
def test_symbolic_sizes(target, mode, index):
    kernel = built(pad_function(symbols("nhw", index), WIDTHS, mode), target)
    for shape in [(3, 20, 33), (1, 1, 1), (2, 2, 3), (0, 4, 4), (5, 7, 1000)]:
        assert_pads(kernel, shape, WIDTHS, mode, "float32")


def test_bytes_of_symbolic_size_in_a_grid_of_two_axes(opencl):
    kernel = built(pad_function(symbols("nhw", "int32"), WIDTHS, "constant", "uint8"), opencl)
    assert_pads(kernel, (2, 37, 301), WIDTHS, "constant", "uint8")


def test_a_width_that_is_an_argument_may_be_negative(target):
    (n,), (width,) = symbols("n"), symbols("p")
    kernel = built(pad_function((4, n), {1: (width, 2)}, "replicate", params=[width]), target)
    x = random_values((4, 50))
    for value in (5, 0, -7):
        expected = reference_pad(x, [(0, 0), (value, 2)], "replicate")
        assert_same_bits(call(kernel, [x], expected.shape, "float32", [value]), expected)


@pytest.mark.parametrize(
    ("shape", "widths", "mode"),
    [
        ((2, 9, 1920), [(0, 0), (3, 3), (3, 3)], "reflect"),
        ((3, 31, 223), [(0, 0), (1, 0), (0, 1)], "constant"),
        ((2, 11, 301, 3), [(0, 0), (4, 4), (4, 4), (0, 0)], "replicate"),
        ((20011,), [(70, 33)], "circular"),
        ((40, 257), [(2, 2), (0, 0)], "symmetric"),
    ],
)
def test_bytes_are_loaded_as_words(opencl, shape, widths, mode):
    mod = padsched.optimize(pad_function(shape, widths, mode, "uint8"), CUDA)
    assert "x_words" in mod.script()
    assert_pads(tvm.compile(on_device(mod, opencl), "llvm"), shape, widths, mode, "uint8")


def test_bytes_of_symbolic_size(opencl):
    kernel = built(pad_function(symbols("nhw"), WIDTHS, "reflect", "int8"), CUDA, opencl)
    for shape in [(2, 5, 1001), (3, 9, 124), (3, 9, 123), (1, 3, 2044), (2, 1, 300), (4, 4, 5)]:
        assert_pads(kernel, shape, WIDTHS, "reflect", "int8")


@pytest.mark.parametrize("policy", ["auto", "always"])
@pytest.mark.parametrize("shape", [(2, 37, 48), symbols("nhw")], ids=["static", "symbolic"])
def test_a_folded_stencil(target, shape, policy):
    function = filter_function(shape)
    sch = Schedule(function)
    padsched.partition(sch, sch.get_loops("out")[2], policy)
    values = [random_values((2, 37, 48), whole=True), random_values((3, 3), whole=True)]
    expected = call(tvm.compile(function, "llvm"), values, (2, 37, 48), "float32")
    check(on_device(padsched.optimize(sch.mod, target), target), values, expected)


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_a_gradient(target, mode):
    widths = [(0, 0), (2, 9), (3, 1)]
    dy = random_dy((2, 11, 21), widths)
    function = grad_function(padded_shape((2, 11, 21), widths), widths, mode)
    check(
        on_device(padsched.optimize(function, target), target), [dy], ordered_sum(dy, widths, mode)
    )


def test_a_gradient_of_symbolic_size(target):
    widths = [(3, 3), (1, 1)]
    kernel = built(grad_function((*symbols("n"), 41), widths, "reflect"), target)
    for shape in [(28, 39), (2, 39), (1, 39)]:
        dy = random_dy(shape, widths)
        assert_same_bits(call(kernel, [dy], shape, "float32"), ordered_sum(dy, widths, "reflect"))


@pytest.mark.parametrize(("dtype", "fill"), [("float16", -np.inf), ("int32", -(2**31))])
def test_a_fill_that_wgsl_has_no_literal_for(dtype, fill):
    require(WEBGPU)
    mod = padsched.optimize(pad_function((5, 6), 1, "constant", dtype, value=fill), WEBGPU)
    x = random_values((5, 6), dtype)
    check(on_device(mod, WEBGPU), [x], reference_pad(x, [(1, 1)] * 2, "constant", fill))


@pytest.mark.parametrize("size", [3, 13, 71])
def test_max_pooling_of_int32(target, size):
    x = te.placeholder((1, 1, 9, 9), "int32", "x")
    pooled = topi.nn.pool2d(x, (size, size), (1, 1), (1, 1), [size // 2] * 4, "max")
    function, values = te.create_prim_func([x, pooled]), random_bits((1, 1, 9, 9), "int32")
    expected = call(tvm.compile(function, "llvm"), [values], values.shape, "int32")
    check(on_device(padsched.optimize(function, target), target), [values], expected)


def test_a_condition_that_is_cast_to_int64_needs_no_int64(target):
    x = te.placeholder((40,), name="x")
    pad = padsched.ops.pad(x, 1, "reflect")
    y = te.compute((42,), lambda i: tirx.Select((pad[i] > 0).astype("int64") > 0, pad[i], 2.0))
    values = random_values((40,))
    padded = np.pad(values, 1, "reflect")
    mod = padsched.optimize(te.create_prim_func([x, y]), target)
    check(on_device(mod, target), [values], np.where(padded > 0, padded, np.float32(2)))


@pytest.mark.parametrize("fill", [1 / 3, -np.inf, -3.4028235e38])
def test_a_fill_keeps_all_its_bits(target, fill):
    mod = padsched.optimize(pad_function((5, 6), 1, "constant", value=fill), target)
    x = random_values((5, 6))
    check(on_device(mod, target), [x], reference_pad(x, [(1, 1)] * 2, "constant", fill))


def test_uint32_wraps_around(target):
    x = te.placeholder((40,), "uint32", "x")
    pad = padsched.ops.pad(x, 1, "reflect")
    function = te.create_prim_func(
        [x, te.compute((40,), lambda i: pad[i] * pad[i + 1] - pad[i + 2])]
    )
    values = random_bits((40,), "uint32")
    padded = np.pad(values, 1, "reflect")
    check(
        on_device(padsched.optimize(function, target), target),
        [values],
        padded[:-2] * padded[1:-1] - padded[2:],
    )


def test_a_grid_wider_than_webgpu_allows(target):
    narrow = tvm.target.Target({"kind": "webgpu", "max_num_threads": 2})
    mod = padsched.optimize(pad_function((700, 800), 1, "reflect"), narrow)
    assert launches(mod["main"]) == [{"blockIdx.y": 3, "blockIdx.x": 32768, "threadIdx.x": 2}]
    assert_pads(
        tvm.compile(on_device(mod, target), "llvm"), (700, 800), [(1, 1)] * 2, "reflect", "float32"
    )


def test_webgpu_refuses_sizes_past_32_bits():
    with pytest.raises(ScheduleError, match="indices need 64 bits"):
        padsched.optimize(pad_function((50000, 50000), 1, "reflect"), WEBGPU)
    (width,) = symbols("p")
    kernel = built(pad_function((0, 4), {1: width}, "replicate", params=[width]), WEBGPU)
    with pytest.raises(ValueError, match="too large for the target"):
        call(kernel, [np.zeros((0, 4), "float32")], (0, 2**31 + 4), "float32", [2**30])


def test_a_type_that_is_only_computed_in_is_refused_too():
    x = te.placeholder((8, 8), "int32", "x")
    pad = padsched.ops.pad(x, 1, "reflect")
    wide = te.compute(
        pad.shape, lambda i, j: (pad[i, j].astype("int64") * 3 // 4).astype("int32"), "y"
    )
    with pytest.raises(ScheduleError, match="`y`: it uses int64, which WebGPU"):
        padsched.optimize(te.create_prim_func([x, wide]), WEBGPU)
    with pytest.raises(ScheduleError, match="it uses float64, which Metal"):
        padsched.optimize(pad_function((8, 8), 1, "reflect", "float64"), METAL)
    with pytest.raises(ScheduleError, match="it uses bool, which WebGPU"):
        padsched.optimize(te.create_prim_func([x, topi.greater(x, 0)]), WEBGPU)
    with pytest.raises(ScheduleError, match="it uses int4, which OpenCL"):
        padsched.optimize(pad_function((8, 8), 1, "reflect", "int4"), OPENCL)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_metal_is_generated_with_vectors_of_four(dtype):
    for shape in [(4, 64, 64), symbols("nhw")]:
        mod = padsched.optimize(pad_function(shape, WIDTHS, "reflect", dtype), METAL)
        vector = {"float32": "float4", "float16": "half4", "uint8": "uchar4"}[dtype]
        assert f"(device {vector}*)" in cuda_source(mod, METAL)


@pytest.mark.parametrize("language", [OPENCL, METAL, WEBGPU], ids=lambda t: t.kind.name)
def test_the_dlight_rule(language):
    function = filter_function((2, 20, 20))
    with language:
        mod = dlight.ApplyDefaultSchedule(padsched.dlight.Pad())(tvm.IRModule({"main": function}))
    tvm.ir.assert_structural_equal(mod, padsched.optimize(function, language))


def test_a_relax_model(target):
    builder = relax.BlockBuilder()
    shapes = {"x": (1, 4, 20, 24), "dense": (8, 4, 3, 3), "depthwise": (8, 1, 9, 9)}
    x, dense, depthwise = (relax.Var(n, relax.TensorType(s, "float32")) for n, s in shapes.items())
    nn = relax.op.nn
    with builder.function("main", [x, dense, depthwise]):
        with builder.dataflow():
            y = nn.relu(nn.conv2d(nn.pad(x, [0, 0, 0, 0, 1, 1, 1, 1], "reflect"), dense))
            y = nn.conv2d(nn.pad(y, [0, 0, 0, 0, 4, 4, 4, 4], "replicate"), depthwise, groups=8)
            y = builder.emit_output(nn.pad(y, [0, 0, 0, 0, 2, 2, 2, 2], "circular"))
        builder.emit_func_output(y)
    model = builder.finalize()
    lowered = padsched.relax.pipeline(target)(model)
    assert "tile = T.alloc_shared" in lowered.script()
    values = [tvm.runtime.tensor(random_values(shape, whole=True)) for shape in shapes.values()]
    ours = tvm.compile(on_device(lowered, target), "llvm", relax_pipeline=None)
    results = [
        relax.VirtualMachine(executable, tvm.cpu())["main"](*values).numpy()
        for executable in (ours, tvm.compile(model, "llvm"))
    ]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("name", PHASES)
def test_a_periodic_term(target, name):
    number = list(PHASES).index(name)
    function = with_phases(name, MODES[number % len(MODES)], 21, 100 + number % 2)
    assert_same_outputs(function, on_device(padsched.optimize(function, target), target), [{}], 2)


@pytest.mark.parametrize(
    ("shape", "window", "mode"),
    [
        ((2, 9, 1022), (3, 3), "reflect"),
        ((2, 9, 1024), (5, 5), "constant"),
        ((7, 701, 3), (3, 3, 1), "circular"),
        ((te.var("h"), te.var("w")), (3, 3), "replicate"),
    ],
)
def test_a_stencil_on_bytes_moves_words(opencl, shape, window, mode):
    function = filter_function(shape, window, mode, "uint8")
    mod = padsched.optimize(function, opencl)
    assert re.search(r"x_words\[|x_flat\[T.Ramp", mod.script())
    sizes = [{"h": 5, "w": 1031}, {"h": 3, "w": 40}] if len(shape) == 2 else [{}]
    assert_same_outputs(function, on_device(mod, opencl), sizes, 2)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_threshold_on_narrow_integers(opencl, dtype):
    x = te.placeholder((64,), dtype, "x")
    p, limit = padsched.ops.pad(x, {0: 1}, "reflect"), tirx.const(3, dtype)
    y = te.compute((64,), lambda i: tirx.Select(p[i] < limit, p[i + 1], p[i + 2]), "y")
    function = te.create_prim_func([x, y])
    assert_same_outputs(function, on_device(padsched.optimize(function, opencl), opencl))
