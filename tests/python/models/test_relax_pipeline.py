"""What the pipeline computes for `relax.nn.pad`, and where it puts each pad."""

import devices
import gpu
import numpy as np
import padsched
import pytest
import torch
import tvm
import tvm_ffi
from padsched.relax import FindPads, FusePads, LegalizePads, SchedulePads, SimplifyPads
from relax_support import (
    TARGET,
    fates,
    inner_buffers,
    kernels,
    lower,
    model,
    op,
    operators,
    pads,
    random,
    runner,
    stock_runner,
    weights,
)
from support import MODES, assert_same_bits, reference_pad
from tvm import relax, te

BORDER = [0, 0, 0, 0, 1, 1, 1, 1]
STATIC, SYMBOLIC = (1, 4, 6, 7), (1, 4, "h", "w")
both_shapes = pytest.mark.parametrize("shape", [STATIC, SYMBOLIC], ids=["static", "symbolic"])


def reflect(x):
    return op.nn.pad(x, BORDER, "reflect")


def depthwise(x):
    return op.nn.conv2d(x, weights(4, 1, 3, 3), groups=4)


def dense(x):
    return op.nn.conv2d(x, weights(4, 4, 1, 3))


def repeated(x):
    return op.multiply(x, weights(4, 1, 1, 1))


def check_against_stock(mod, lowered):
    x = random(*STATIC)
    np.testing.assert_allclose(runner(lowered, None)(x), stock_runner(mod)(x), atol=1e-5)


@pytest.mark.parametrize("mode", [*MODES, "edge", "wrap"])
def test_every_mode_equals_numpy_at_any_width(mode):
    mod = model(lambda _, x: op.nn.pad(x, [2, 1, 7, 9], mode, 1.5), (1, 3))
    x = random(1, 3)
    assert_same_bits(runner(mod)(x), reference_pad(x, [(2, 1), (7, 9)], mode, 1.5))


@pytest.mark.parametrize("size", [lambda n: n, lambda n: (n + 1) // 2], ids=["plain", "halved"])
def test_a_symbolic_size_may_be_anything_but_zero(size):
    def body(builder, x):
        n = x.ty.shape.values[0]
        return op.nn.pad(
            op.strided_slice(x, [0], [0], [size(n)], assume_inbound=True), [3, 2], "reflect"
        )

    run = runner(model(body, ["n"]))
    for n in (1, 2, 3, 7, 50):
        assert_same_bits(run(random(n)), np.pad(random(n)[: size(n)], (3, 2), "reflect"))
    with pytest.raises(ValueError, match="empty"):
        run(random(0))


@pytest.mark.parametrize("mode", ["constant", "replicate", "reflect", "circular"])
def test_negative_widths_match_torch(mode):
    mod, x = (
        model(lambda _, x: op.nn.pad(x, [0, 0, 1, -1, -3, 3], mode), (2, 4, 6)),
        random(2, 4, 6),
    )
    expected = torch.nn.functional.pad(torch.from_numpy(x), (-3, 3, 1, -1), mode)
    assert_same_bits(runner(mod)(x), expected.numpy())


def test_pads_share_a_function_only_if_they_are_the_same():
    def body(_, x, y, z):
        return [op.nn.pad(t, [1, 0], pad_value=v) for t, v in ((x, 1), (y, 1), (z, 1), (x, 2))]

    results = runner(model(body, ["n"], ["m"], ["n"]))(
        *(np.full(n, v, "float32") for n, v in ((1, 5), (2, 6), (1, 7)))
    )
    assert [result.tolist() for result in results] == [[1, 5], [1, 6, 6], [1, 7], [2, 5]]


def test_a_pad_of_unknown_sizes_is_legalized():
    def body(builder, x):
        return op.nn.pad(builder.emit(op.unique(x)), [2, 2], "wrap")

    x = np.array([3, 1, 3, 2], "float32")
    assert runner(model(body, [4]))(x).tolist() == [2, 3, 1, 2, 3, 1, 2]


@pytest.mark.parametrize(
    ("shape", "mode", "message"),
    [((4,), "mirror", "unknown pad mode 'mirror'"), ((0,), "reflect", "axis 0 is empty")],
)
def test_a_pad_that_means_nothing_is_an_error(shape, mode, message):
    with pytest.raises(ValueError, match=f"pad `gv` in `main`: {message}"):
        lower(model(lambda _, x: op.nn.pad(x, [1, 1], mode), shape))


def test_bad_arguments_are_refused_at_once():
    with pytest.raises(ValueError, match="WebGPU, not for vulkan"):
        padsched.relax.pipeline("vulkan")
    with pytest.raises(TypeError, match="Database, got str"):
        padsched.relax.pipeline("llvm", "tuning_logs")


@both_shapes
@pytest.mark.parametrize("consumer", [depthwise, lambda x: op.nn.max_pool2d(x, 3), op.nn.relu])
def test_a_pad_folds_into_a_light_consumer(consumer, shape):
    mod = model(lambda _, x: consumer(reflect(x)), shape)
    lowered = lower(mod)
    assert [inner_buffers(kernel) for kernel in kernels(lowered)] == [[]]
    check_against_stock(mod, lowered)


def test_a_pad_folds_into_a_stencil_of_slices():
    def body(builder, x):
        padded = builder.emit(reflect(x))
        return op.subtract(*(op.strided_slice(padded, [3], [i], [i + 7]) for i in (0, 2)))

    mod = model(body, STATIC)
    lowered = lower(mod)
    assert [inner_buffers(kernel) for kernel in kernels(lowered)] == [[]]
    check_against_stock(mod, lowered)


@both_shapes
def test_a_stored_pad_does_its_producers_work(shape):
    mod = model(lambda _, x: repeated(reflect(op.nn.relu(op.permute_dims(x, [0, 1, 3, 2])))), shape)
    lowered = lower(mod)
    assert [inner_buffers(kernel) for kernel in kernels(lowered)] == [[], []]
    check_against_stock(mod, lowered)


def test_work_between_two_inner_buffers_is_done_once():
    def stages(x):
        padded = padsched.ops.pad(x, 1, "edge")
        k = te.reduce_axis((0, 302))
        sums = te.compute((6, 11), lambda i, j: te.sum(padded[i, j + k], k))
        shifted = te.compute((6, 11), lambda i, j: sums[i, j] + 1)
        return te.compute((5, 11), lambda i, j: shifted[i, j] * shifted[i + 1, j])

    mod, x = model(lambda builder, x: builder.emit_te(stages, x), (4, 310)), random(4, 310)
    assert_same_bits(runner(mod)(x), stock_runner(mod)(x))


def several_consumers(builder, x):
    padded = builder.emit(reflect(x))
    return op.add(depthwise(padded), op.nn.max_pool2d(padded, 3))


def external_call(builder, x):
    padded = builder.emit(reflect(x))
    return relax.call_dps_packed("some.library.function", [padded], padded.ty)


def also_an_output(builder, x):
    padded = builder.emit(reflect(x))
    return relax.Tuple([padded, depthwise(padded)])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda _, x: repeated(reflect(x)), "reads each element for 4 outputs"),
        (lambda _, x: reflect(x), "it is an output"),
        (also_an_output, "it is an output"),
        (several_consumers, "it has 2 consumers"),
        (external_call, "external"),
    ],
)
def test_a_pad_is_stored_once_where_its_buffer_is_needed(body, reason):
    mod = model(body, STATIC)
    (pad,) = padsched.explain(mod).pads
    assert (pad.fate, pad.bytes_saved) == ("stored", 0)
    assert reason in pad.reason
    lowered = kernels(lower(mod))
    assert sum("padsched.pad" in kernel.attrs for kernel in lowered) == 1
    assert not any("pad" in name for kernel in lowered for name in inner_buffers(kernel))


def test_a_long_chain_of_pads_is_split_into_kernels():
    def body(_, x):
        for mode in ("reflect", "wrap", "edge") * 3:
            x = op.nn.pad(x, [1, 2], mode)
        return x

    lowered, expected = lower(model(body, [5])), random(5)
    for mode in ("reflect", "wrap", "edge") * 3:
        expected = np.pad(expected, (1, 2), mode)
    assert len(kernels(lowered)) == 3
    assert_same_bits(runner(lowered, None)(random(5)), expected)


@both_shapes
def test_a_slice_that_removes_a_pad_cancels_it(shape):
    def body(_, x):
        rows = op.strided_slice(reflect(x), [2], [1], [-1])
        return op.nn.relu(op.strided_slice(rows, [3], [1], [-1]))

    mod = model(body, shape)
    assert operators(SimplifyPads()(mod)) == ["nn.relu"]
    assert fates(mod) == ["cancelled"]


@pytest.mark.parametrize("mode", ["reflect", "circular"])
@pytest.mark.parametrize("bounds", [(1, 9), (3, 7), (4, 10), (0, 1), (-9, -3), (5, 99)], ids=str)
def test_any_slice_of_a_pad_keeps_its_values(bounds, mode):
    mod = model(
        lambda _, x: op.strided_slice(op.nn.pad(x, [2, 3], mode), [0], bounds[:1], bounds[1:]), [5]
    )
    x = random(5)
    assert_same_bits(runner(mod)(x), reference_pad(x, [(2, 3)], mode)[slice(*bounds)])


def test_constant_pads_merge_only_with_the_same_fill():
    def body(second):
        return lambda _, x: op.nn.pad(op.nn.pad(x, [1, 1, 0, 0]), [0, 0, 1, 1], pad_value=second)

    assert pads(SimplifyPads()(model(body(0.0), (2, 2)))) == [("constant", [1, 1, 1, 1])]
    assert len(pads(SimplifyPads()(model(body(-0.0), (2, 2))))) == 2


def test_convert_layout_carries_a_pad_along():
    convert = relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})
    mod = model(
        lambda _, x: dense(op.nn.pad(dense(x), [0, 0, 0, 0, 1, 2, 3, 0], "reflect")), STATIC
    )
    converted = convert(mod)
    plain = convert(model(lambda _, x: dense(dense(x)), STATIC))
    assert operators(converted).count("permute_dims") == operators(plain).count("permute_dims")
    assert pads(converted) == [("reflect", [0, 0, 1, 2, 3, 0, 0, 0])]
    check_against_stock(mod, lower(converted))


def test_transposes_around_a_pad_cancel():
    def body(_, x):
        padded = op.nn.pad(op.permute_dims(x, [1, 2, 0]), [1, 0, 0, 2, 0, 0], "edge")
        return op.permute_dims(padded, [2, 0, 1])

    simplified = SimplifyPads()(model(body, (2, 3, 4)))
    assert operators(simplified) == ["nn.pad"]
    assert pads(simplified) == [("replicate", [0, 0, 1, 0, 0, 2])]


@pytest.mark.parametrize("target", [TARGET, gpu.CUDA], ids=["cpu", "cuda"])
def test_a_model_with_no_pad_compiles_as_under_tvms_pipeline(target):
    def body(builder, x):
        y = builder.emit(op.nn.relu(dense(x)))
        joined = op.take(op.concat([y, op.exp(y)], 1), op.arange(0, 8, 1, "int64"), 1)
        return op.reshape(builder.emit(op.nn.max_pool2d(joined, 2)), [-1, 4])

    mod = model(body, STATIC)
    assert tvm_ffi.structural_equal(lower(mod, target), relax.get_default_pipeline(target)(mod))
    assert padsched.explain(mod, target=target).pads == ()


def test_the_passes_one_by_one_make_the_pipeline_and_leave_their_input_alone():
    mod = model(lambda _, x: dense(reflect(depthwise(reflect(x)))), SYMBOLIC)
    before = mod.script()
    stock = relax.backend.cpu_generic.pipeline
    ours = [FusePads(), SchedulePads(TARGET)]
    steps = [FindPads(), SimplifyPads(), LegalizePads(), *stock.legalize_passes(TARGET), *ours]
    result = mod
    for step in steps:
        result = step(result)
        relax.analysis.well_formed(result)
    assert tvm_ffi.structural_equal(tvm.transform.Sequential(ours)(result), result)
    finish = stock.dataflow_lower_passes(TARGET) + stock.finalize_passes(TARGET)
    assert tvm_ffi.structural_equal(tvm.transform.Sequential(finish)(result), lower(mod))
    assert mod.script() == before


def test_explain_lists_each_pad_with_the_bytes_saved():
    def body(_, x):
        return op.nn.max_pool2d(repeated(reflect(op.nn.relu(reflect(x)))), 3, padding=1)

    report = padsched.explain(model(body, STATIC))
    assert [(pad.fate, pad.bytes_saved) for pad in report.pads] == [
        ("folded", 4 * 8 * 9 * 4),
        ("stored", 4 * 8 * 9 * 4),
        ("folded", 4 * 4 * 12 * 13 * 4),
    ]
    assert "axis 2 reflect (1, 1), axis 3 reflect (1, 1)" in str(report)
    assert str(report).endswith("Pads: 2 folded, 1 stored. Bytes saved: 12288.")
    (pad,) = padsched.explain(model(lambda _, x: depthwise(reflect(x)), SYMBOLIC)).pads
    assert eval(pad.bytes_saved, {"h": 6, "w": 7}) == 4 * 8 * 9 * 4


@pytest.fixture(scope="module", params=[STATIC, SYMBOLIC], ids=["static", "symbolic"])
def for_cuda(request):
    mod = model(lambda _, x: dense(reflect(op.nn.relu(depthwise(reflect(x))))), request.param)
    return mod, lower(mod, gpu.CUDA)


@both_shapes
def test_cuda_kernels_give_the_right_values(shape):
    devices.require(devices.OPENCL)
    mod = model(lambda _, x: reflect(op.nn.relu(depthwise(reflect(x)))), shape)
    check_against_stock(mod, devices.on_device(lower(mod, gpu.CUDA), devices.OPENCL))


@gpu.needs_nvcc
def test_the_cuda_pipeline_compiles(for_cuda):
    mod, lowered = for_cuda
    assert not any("pad" in name for kernel in kernels(lowered) for name in inner_buffers(kernel))
    (host,) = tvm.compile(mod, gpu.CUDA, relax_pipeline="padsched").mod.imports
    source = "\n".join(device.inspect_source() for device in host.imports)
    # A kernel of padsched's has two versions if its sizes are symbolic. The third is TVM's.
    is_static = all(isinstance(n, tvm.tirx.IntImm) for n in mod["main"].params[0].ty.shape)
    assert gpu.ptx(source).count(".entry ") == len(kernels(lowered)) + (0 if is_static else 2)


@gpu.needs_gpu
def test_the_cuda_pipeline_on_a_device(for_cuda):
    mod, x = for_cuda[0], random(*STATIC)
    built = tvm.compile(mod, tvm.target.Target.from_device(tvm.cuda()), relax_pipeline="padsched")
    result = relax.VirtualMachine(built, tvm.cuda())["main"](tvm.runtime.tensor(x, tvm.cuda()))
    np.testing.assert_allclose(result.numpy(), stock_runner(mod)(x), atol=1e-4)
