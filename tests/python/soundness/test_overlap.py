"""Buffers that share memory, and stores that collide."""

import numpy as np
import padsched
import pytest
import tvm
from gpu import CUDA, on_cpu
from relax_support import fates, model, random, runner
from support import HOST, Guarded, call, check, pad_function
from tvm import relax, te, tirx
from tvm.s_tir import Schedule, ScheduleError
from tvm.script import tirx as T


def blur(shape=(6, 40)):
    x = te.placeholder(shape, "int32", "x")
    p = padsched.ops.pad(x, 1, "reflect")
    y = te.compute(x.shape, lambda i, j: p[i, j] + p[i + 1, j + 1] - p[i + 2, j + 2], "y")
    return te.create_prim_func([x, y]).without_attr("tirx.noalias")


def in_place(mod, shift=0):
    """The memory after a call whose output starts `shift` elements into its input."""
    memory = Guarded(np.arange(240 + shift, dtype="int32") % 11).array
    views = [memory[start : start + 240].reshape(6, 40) for start in (0, shift)]
    tvm.compile(mod, HOST)(*map(tvm.runtime.from_dlpack, views))
    return memory.tolist()


@pytest.mark.parametrize("shape", [(6, 40), (te.var("h"), te.var("w"))], ids=str)
@pytest.mark.parametrize("shift", [0, 224, 240])
def test_optimize_with_arguments_that_overlap(shape, shift):
    assert in_place(padsched.optimize(blur(shape), HOST), shift) == in_place(blur(shape), shift)


def test_arguments_that_are_apart_get_the_folded_kernel():
    fast, slow = padsched.optimize(blur(), HOST)["main"].script().split("arguments_overlap")
    assert "x_flat" in fast and "alloc_buffer" not in fast and "alloc_buffer" in slow
    report = str(padsched.explain(blur()))
    assert "folds `pad`" in report and "whether the arguments overlap" in report


def test_cuda_stores_a_pad_whose_input_may_be_overwritten():
    assert in_place(on_cpu(padsched.optimize(blur(), CUDA))) == in_place(blur())
    assert "may overlap `x` as the function lacks" in str(padsched.explain(blur(), target=CUDA))


@pytest.mark.parametrize("step", ["none", "fuse", "split"])
def test_pieces_keep_their_order_if_one_tensor_fits_both_arguments(step):
    sch = Schedule(blur(), debug_mask="all")
    sch.compute_inline("pad")
    if step == "fuse":
        sch.fuse(*sch.get_loops("y"))
    elif step == "split":
        sch.split(sch.get_loops("y")[1], [None, 7])
    expected = in_place(sch.mod)
    assert len(padsched.decompose_padding(sch, "y").edges) == 4
    assert in_place(sch.mod) == expected


@pytest.mark.parametrize("mode", ["constant", "reflect"])
@pytest.mark.parametrize("start", [0, 16, 48])
def test_and_if_arguments_of_different_shapes_overlap(start, mode):
    function = pad_function((4, 16), [(0, 2), (0, 2)], mode).without_attr("tirx.noalias")

    def memory_after(mod):
        memory = Guarded(np.arange(128, dtype="float32")).array
        views = memory[start : start + 64].reshape(4, 16), memory[:108].reshape(6, 18)
        tvm.compile(mod, HOST)(*map(tvm.runtime.from_dlpack, views))
        return memory.tolist()

    sch, again = Schedule(function), Schedule(function)
    padsched.decompose_padding(sch, "pad")
    padsched.replay(sch.trace, again)
    assert memory_after(sch.mod) == memory_after(again.mod) == memory_after(function)


@T.prim_func(s_tir=True)
def cleared_through_a_view(x: T.Buffer((8,), "int32"), y: T.Buffer((8,), "int32")):
    T.func_attr({"tirx.noalias": True})
    p = T.sblock_alloc_buffer((10,), "int32")
    view = T.decl_buffer((8,), "int32", data=x.data)
    for i in range(10):
        with T.sblock("pad"):
            v = T.axis.spatial(10, i)
            p[v] = x[T.max(T.min(v - 1, 7), 0)]
    for i in range(8):
        with T.sblock("clear"):
            v = T.axis.spatial(8, i)
            view[v] = 0
    for i in range(8):
        with T.sblock("y"):
            v = T.axis.spatial(8, i)
            y[v] = p[v] + p[v + 2]


def test_a_write_through_a_view_costs_the_fold():
    expected = np.array([1, 2, 4, 6, 8, 10, 12, 13], "int32")
    check(padsched.optimize(cleared_through_a_view, HOST), [np.arange(8, dtype="int32")], expected)
    assert "writes `view`, which may overlap `x`" in str(padsched.explain(cleared_through_a_view))


@T.prim_func(s_tir=True)
def shifted_through_a_view(x: T.Buffer((1,), "int32"), y: T.Buffer((40,), "int32")):
    T.func_attr({"tirx.noalias": True})
    view = T.decl_buffer((40,), "int32", data=y.data)
    y[0] = x[0]
    for i in range(40):
        with T.sblock("shift"):
            v = T.axis.spatial(40, i)
            y[v] = view[T.max(v - 1, 0)] + 1


def test_a_block_that_reads_its_output_through_a_view():
    expected = np.arange(6, 46, dtype="int32")
    check(padsched.optimize(shifted_through_a_view, HOST), [np.array([5], "int32")], expected)
    with pytest.raises(ScheduleError, match="reads `view` and writes `y`, which may overlap"):
        padsched.decompose_padding(Schedule(shifted_through_a_view), "shift")


def scattered(place, size):
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer((4, 16), "int32"), y: T.Buffer((size,), "int32")):
        T.func_attr({"tirx.noalias": True})
        for i, j in T.grid(6, 18):
            with T.sblock("pad"):
                h, w = T.axis.remap("SS", [i, j])
                y[place(h, w)] = x[T.max(T.min(h - 1, 3), 0), T.max(T.min(w - 1, 15), 0)]

    return function


PLACES = {
    "sum": (lambda h, w: h + w, 23, True),
    "short rows": (lambda h, w: h * 17 + w, 103, True),
    "product": (lambda h, w: h * w, 86, True),
    "digit sum": (lambda h, w: h * 18 + w // 4 + w % 4, 108, True),
    "rows": (lambda h, w: h * 18 + w, 108, False),
    "columns": (lambda h, w: 107 - w * 6 - h, 108, False),
    "blocked": (lambda h, w: w // 3 * 18 + h * 3 + w % 3, 108, False),
}


@pytest.mark.parametrize("name", PLACES)
def test_stores_are_reordered_only_if_they_never_collide(name):
    place, size, collides = PLACES[name]
    function, x = scattered(place, size), np.arange(64, dtype="int32").reshape(4, 16)
    expected = call(tvm.compile(function, HOST), [x], (size,), "int32")
    check(padsched.optimize(function, HOST), [x], expected, target=HOST)
    sch = Schedule(function)
    if collides:
        with pytest.raises(ScheduleError, match="may write the same element of `y`"):
            padsched.decompose_padding(sch, "pad")
    else:
        padsched.decompose_padding(sch, "pad")
        check(sch.mod, [x], expected)


def cleared(builder, tensor):
    zeros = te.compute([int(size) for size in tensor.ty.shape], lambda *_: tirx.const(0, "float32"))
    clear = builder.add_func(te.create_prim_func([zeros]).without_attr("global_symbol"), "clear")
    return builder.emit(relax.call_tir_inplace(clear, (tensor,), [0], tensor.ty))


def pad_around_a_write(when, through_a_tuple=False, consumer=relax.op.nn.max_pool2d):
    def body(builder, x):
        source = builder.emit(relax.op.nn.softmax(x))
        results = [cleared(builder, source)] if when == "before" else []
        # TVM's FuseOps would move the write up to the tuple.
        target = builder.emit(builder.emit([x, source])[1]) if through_a_tuple else source
        padded = builder.emit(relax.op.nn.pad(source, [0] * 4 + [1] * 4, "reflect"))
        results += [cleared(builder, target)] if when == "between" else []
        results.append(builder.emit(consumer(padded)))
        results += [cleared(builder, target)] if when == "after" else []
        return results

    return model(body, (1, 1, 8, 8))


def crop(padded):
    return relax.op.strided_slice(padded, [2, 3], [1, 1], [9, 9])


@pytest.mark.parametrize(
    "options",
    [{}, {"through_a_tuple": True}, {"consumer": crop}],
    ids=["plain", "tuple", "crop"],
)
def test_no_read_moves_past_an_in_place_call(options):
    mod, x = pad_around_a_write("between", **options), random(1, 1, 8, 8)
    _, result = runner(mod)(x)
    np.testing.assert_allclose(result, runner(mod, "default")(x)[1], rtol=1e-5)
    assert result.min() > 0


def test_nor_does_a_read_that_tvm_fuses_into_a_later_call():
    def body(builder, x):
        source = builder.emit(relax.op.nn.softmax(x))
        negated = builder.emit(relax.op.negative(source))
        zeros = cleared(builder, source)
        return [zeros, builder.emit(relax.op.nn.pad(relax.op.abs(negated), [1, 1], "reflect"))]

    _, result = runner(model(body, (4,)))(np.ones(4, "float32"))
    assert result.tolist() == [0.25] * 6


def test_only_a_write_in_between_costs_the_fold():
    assert fates(pad_around_a_write("before")) == fates(pad_around_a_write("after")) == ["folded"]
    (pad,) = padsched.explain(pad_around_a_write("between")).pads
    assert pad.fate == "stored" and "in-place call" in pad.reason


def test_a_callee_does_not_come_to_return_its_argument():
    builder = relax.BlockBuilder()
    tensor = relax.TensorType((1, 1, 8, 8), "float32")
    with builder.function("callee", [a := relax.Var("a", tensor)], private=True):
        with builder.dataflow():
            padded = builder.emit(relax.op.nn.pad(a, [0] * 4 + [1] * 4, "reflect"))
            result = builder.emit_output(crop(padded))
        callee = builder.emit_func_output(result)
    with builder.function("main", [x := relax.Var("x", tensor)]):
        with builder.dataflow():
            zeros = cleared(builder, builder.emit(callee(x)))
            result = builder.emit_output([zeros, builder.emit(relax.op.negative(x))])
        builder.emit_func_output(result)
    values = random(1, 1, 8, 8)
    np.testing.assert_array_equal(runner(builder.get())(values)[1], -values)


def test_a_copy_before_a_pad_does_not_become_a_view_of_what_is_overwritten():
    def body(builder, x):
        source = builder.emit(relax.op.nn.softmax(x))
        copy = builder.emit_te(lambda a: te.compute(a.shape, lambda *at: a(*at)), source)
        zeros = cleared(builder, source)
        return [zeros, builder.emit(relax.op.nn.pad(copy, [0] * 4 + [1] * 4, "reflect"))]

    _, result = runner(model(body, (1, 1, 8, 8)))(random(1, 1, 8, 8))
    assert result.min() > 0
