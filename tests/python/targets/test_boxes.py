"""Chains, several outputs and reductions are one pass on a GPU, and run with real work-groups."""

import gpu_programs as programs
import padsched
import pytest
import tvm
from devices import METAL, on_device
from gpu import CUDA, cuda_source, launches, on_cpu, shares_memory
from gpu_programs import CHAINS, REDUCTIONS, assert_same_outputs, program
from stencils import allocated_names, assert_equivalent, filter_function, inlined, outcome
from support import MODES
from tvm import te, tirx, topi
from tvm.s_tir import Schedule, dlight

from bench.host_code import Compiled

PROGRAMS = [*CHAINS, *REDUCTIONS]
# Rows of whole vectors, rows of none, and planes that one block holds several of.
SHAPES = [(2, 150, 264), (3, 131, 203), (400, 7, 12)]
FRAMES = (24, 1080, 1920)


def rules_of(function):
    return {g.blocks: g.rule for g in outcome(function, "optimize", target=CUDA).groups}


def check_on(target, function, *arguments):
    assert_same_outputs(
        function, on_device(padsched.optimize(function, target), target), *arguments
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_values(target, name):
    number = PROGRAMS.index(name) + 7 * (target.kind.name == "webgpu")
    check_on(target, program(name, SHAPES[number % len(SHAPES)], MODES[number % len(MODES)]))


@pytest.mark.parametrize(
    ("name", "mode", "dtype"),
    [
        ("even window", "reflect", "uint8"),
        ("three steps", "circular", "int32"),
        ("both levels", "constant", "float64"),
        ("step and norm", "symmetric", "int16"),
        ("each column", "replicate", "float32"),
    ],
)
def test_symbolic_sizes(opencl, name, mode, dtype):
    function = program(name, [tirx.Var(n, "int64") for n in "nhw"], mode, dtype)
    shapes = [(2, 150, 301), (1, 1, 1), (3, 2, 70), (1, 700, 3), (600, 5, 4)]
    check_on(opencl, function, [dict(zip("nhw", shape, strict=True)) for shape in shapes])


def test_a_sum_of_symbolic_size_with_32_bit_indices(target):
    function = program("whole sum", [te.var("h"), te.var("w")])
    check_on(target, function, [{"h": 300, "w": 201}, {"h": 1, "w": 2}])


@pytest.mark.parametrize("channels", [3, 8])
def test_channels_last(opencl, channels):
    x = te.placeholder((2, 90, 72, channels), "uint8", "x")
    check_on(opencl, te.create_prim_func([x, programs.blur(x, "reflect", axes=(1, 2))]))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_frame_is_read_once(name):
    mod = padsched.optimize(program(name, FRAMES), CUDA)
    first, *others = launches(mod["main"])
    assert first["blockIdx.x"] > 500 and len(others) <= (name in REDUCTIONS)
    assert all(other["blockIdx.x"] * 10 < first["blockIdx.x"] for other in others)
    assert shares_memory(mod) == (name != "sobel") and "atomic" not in mod.script()


@pytest.mark.parametrize("name", ["unsharp mask", "two moments"])
def test_metal_gets_its_source(name):
    assert "threadgroup_barrier" in cuda_source(
        padsched.optimize(program(name, FRAMES), METAL), METAL
    )


def test_a_chain_keeps_the_order_of_each_sum(opencl):
    function = program("corners", (2, 70, 100))
    assert_equivalent(function, on_device(padsched.optimize(function, opencl), opencl))


def test_a_stage_of_bfloat16_is_rounded_as_on_its_own():
    x = te.placeholder((40, 64), "bfloat16", "x")
    tap = programs.taps_of(x, "reflect", "pad")
    third = programs.named("third", x, lambda at: tap(at, 0, 1) / tirx.const(3, "bfloat16"))
    out = programs.named("out", x, lambda at: third[at] * tirx.const(3, "bfloat16") - tap(at, 0, 1))
    function = te.create_prim_func([x, out])
    assert_same_outputs(function, on_cpu(padsched.optimize(function, CUDA)))


def test_a_table_is_read_within_its_bounds_beyond_the_image(opencl):
    x, table = te.placeholder((37, 45), "int32", "x"), te.placeholder((16,), "int32", "table")
    smooth = programs.cross(x, "reflect")
    looked_up = programs.named("looked_up", x, lambda at: table[smooth[at]])
    function = te.create_prim_func([x, table, programs.cross(looked_up, "replicate", "out")])
    assert set(rules_of(function).values()) == {"boxes"}
    check_on(opencl, function, [{}], 2)


def test_large_windows_in_a_row_stay_apart():
    x, w = te.placeholder(FRAMES, name="x"), te.placeholder((31, 31), name="w")
    first = programs.window(x, w, "first")
    rules = rules_of(te.create_prim_func([x, w, programs.window(first, w, "second")]))
    assert [blocks[-1] for blocks in rules] == ["first", "second"]


def test_a_stage_that_nothing_reads_needs_no_memory():
    x = te.placeholder((9, 7), "int8", "x")
    p = padsched.ops.pad(x, {0: (0, 1)}, "constant")
    function = te.create_prim_func([x, programs.named("out", p, lambda at: p[at] * 0)])
    assert "main_kernel" in Compiled(padsched.optimize(function, CUDA)["main"], CUDA).source


def test_the_general_version_need_not_beat_a_kernel_for_each_stage():
    x = te.placeholder([tirx.Var("h", "int64"), tirx.Var("w", "int64"), 8], "int16", "x")
    smooth = programs.blur(
        programs.blur(x, "constant", 5, "first", (0, 1)), "replicate", 11, axes=(0, 1)
    )
    function = te.create_prim_func([x, topi.min(smooth, (0, 1))])
    assert rules_of(function)


@pytest.mark.parametrize(("dtype", "size"), [("int8", 4103), ("int16", 100003)])
def test_a_position_that_a_narrow_type_cannot_hold(opencl, dtype, size):
    x = te.placeholder((size,), dtype, "x")
    p = padsched.ops.pad(x, 1, "reflect")
    first = te.compute((size,), lambda i: p[i] + p[i + 2], "first")
    second = te.compute((size,), lambda i: first[i] + i.astype(dtype), "second")
    check_on(opencl, te.create_prim_func([x, first, second]))


def test_the_levels_of_a_pyramid_get_whole_warps(opencl):
    def pyramid(side):
        x = level = te.placeholder((side, side), name="x")
        for number in range(3):
            level = programs.blur(level, "reflect", name=f"level{number}", stride=2)
        return te.create_prim_func([x, level])

    for launch in launches(padsched.optimize(pyramid(2048), CUDA)["main"]):
        assert launch["threadIdx.x"] >= 64
    check_on(opencl, pyramid(600))


def test_a_stored_stage_keeps_a_chain_apart():
    sch = Schedule(program("separable blur", FRAMES))
    padsched.place(sch, "blur_rows", "store")
    assert list(rules_of(sch.mod).values()) == ["threads", "threads"]


def normalized(shape, axes):
    x = te.placeholder(shape, name="x")
    smooth = programs.cross(x, "reflect")
    return te.create_prim_func([x, smooth - topi.max(smooth, axes, keepdims=True)])


def test_a_total_that_each_element_needs(opencl):
    few, many = normalized((2, 90, 100), (1, 2)), normalized((300, 100), 1)
    assert list(rules_of(few).values()) == ["boxes", "threads"]
    assert not rules_of(many) and shares_memory(padsched.optimize(many, CUDA))
    for function in (few, many):
        check_on(opencl, function)


def test_a_total_of_many_totals_is_no_softmax(opencl):
    x = te.placeholder((200, 9, 40), name="x")
    function = te.create_prim_func([x, topi.max(topi.sum(programs.blur(x, "reflect"), (1, 2)))])
    assert set(rules_of(function).values()) == {"boxes"}
    check_on(opencl, function)


def test_a_sum_that_does_not_start_from_zero_counts_its_start_once(opencl):
    x = te.placeholder((3, 500), name="x")
    p, k = padsched.ops.pad(x, {1: 1}), te.reduce_axis((0, 502), "k")
    add = te.comm_reducer(lambda a, b: a + b, lambda dtype: tirx.const(7, dtype))
    check_on(opencl, te.create_prim_func([x, te.compute((3,), lambda i: add(p[i, k], k))]))


def test_a_choice_that_depends_on_the_order_of_its_terms_keeps_it(opencl):
    x = te.placeholder((3, 500), name="x")
    p, k = padsched.ops.pad(x, {1: 1}), te.reduce_axis((0, 502), "k")
    last = te.comm_reducer(
        lambda a, b: tirx.Select(tirx.any(b > 1, tirx.isnan(b)), b, a),
        lambda dtype: tirx.const(0, dtype),
    )
    function = te.create_prim_func([x, te.compute((3,), lambda i: last(p[i, k], k))])
    assert not rules_of(function)
    check_on(opencl, function)


def test_a_whole_argmax_is_not_launched_for_each_term():
    x = te.placeholder((te.var("h"), 60), name="x")
    function = te.create_prim_func([x, topi.argmax(programs.cross(x, "reflect"))])
    mod = padsched.optimize(function, CUDA)
    assert len(launches(mod["main"], h=50)) <= 2
    assert_same_outputs(function, on_cpu(mod), [{"h": 50}])


def filter_gradient(shape, mode, taps=3):
    x, dy = (te.placeholder(shape, name=name) for name in ("x", "dy"))
    p = programs.padded(x, dict.fromkeys((2, 3), taps // 2), mode, "pad")
    n, h, w = terms = [te.reduce_axis((0, shape[axis])) for axis in (0, 2, 3)]
    dw = te.compute(
        (shape[1], taps, taps),
        lambda c, a, b: te.sum(p[n, c, h + a, w + b] * dy[n, c, h, w], terms),
    )
    return te.create_prim_func([x, dy, dw])


@pytest.mark.parametrize(("mode", "taps"), [("reflect", 3), ("constant", 5), ("circular", 7)])
def test_blocks_share_the_gradient_of_a_depthwise_filter(target, mode, taps):
    function = filter_gradient((2, 3, 50, 76), mode, taps)
    mod = padsched.optimize(function, target)
    assert launches(mod["main"])[0]["blockIdx.x"] > 20 and "pad" not in allocated_names(mod)
    check_on(target, function, [{}], 2)


def test_the_gradient_of_a_filter_at_symbolic_sizes(opencl):
    function = filter_gradient((2, 3, tirx.Var("h", "int64"), tirx.Var("w", "int64")), "symmetric")
    assert set(rules_of(function).values()) == {"boxes"}
    check_on(opencl, function, [{"h": 70, "w": 131}, {"h": 1, "w": 2}], 2)


def test_only_tvms_last_resort_is_scheduled_again(opencl):
    function = program("whole sum", (200, 300))
    with opencl:
        stock = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())(tvm.IRModule({"main": function}))
    by_hand = stock["main"].without_attr("tirx.is_scheduled")
    assert not shares_memory(padsched.optimize(by_hand, opencl))
    x = te.placeholder((200, 300), name="x")
    function = te.create_prim_func([x, topi.sum(padsched.ops.pad(x, 1), -1)])
    with opencl:
        stock = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())(tvm.IRModule({"main": function}))
    mod = padsched.optimize(stock, opencl)
    assert "totals" in allocated_names(mod)
    assert_same_outputs(function, on_device(mod, opencl))


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_the_pieces_of_a_reduction_get_kernels(target, mode):
    function = filter_function((2, 30, 70), (3, 5), mode)
    sch = inlined(function)
    padsched.decompose_padding(sch, "out")
    assert list(rules_of(sch.mod).values()) == ["threads"] * 5
    assert_same_outputs(function, on_device(padsched.optimize(sch.mod, target), target), [{}], 2)


@pytest.mark.parametrize("dtype", ["float16", "uint8", "int32"])
def test_two_kernels_share_no_argument_that_tvms_runtime_cannot_pass(dtype):
    x = te.placeholder((te.var("h"), te.var("w")), dtype, "x")
    tap = programs.taps_of(x, "reflect", "pad")
    scaled = programs.named("scaled", x, lambda at: tap(at, 0, 1) * x.shape[1].astype(dtype))
    out = programs.named("out", x, lambda at: tirx.max(scaled[at], tap(at, 1, 0)))
    function = te.create_prim_func([x, out])
    mod = padsched.optimize(function, CUDA)
    assert Compiled(mod["main"], CUDA).source.count("__global__") > 2
    assert_same_outputs(function, on_cpu(mod), [{"h": 5, "w": 9}])
