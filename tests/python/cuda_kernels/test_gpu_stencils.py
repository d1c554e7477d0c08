"""Folded pads on CUDA, and directives on loops that are bound to threads."""

from functools import partial

import padsched
import pytest
import tvm
from devices import OPENCL, on_device, require
from gpu import CUDA, cuda_source, launches, local_memory_bytes, needs_gpu, needs_nvcc, on_cpu, ptx
from hypothesis import given, settings
from hypothesis import strategies as st
from padsched._schedule.driver import optimize_function
from schedule.test_folding import (
    CONSUMERS,
    MOVES,
    UNCOMMON,
    dense_conv,
    mode_for,
    same_pad,
    symbolic,
)
from stencils import (
    WHERE_POSSIBLE,
    allocated_names,
    assert_equivalent,
    assert_same_values,
    bodies,
    collect,
    cut,
    decisions,
    filter_function,
    inlined,
    is_steady,
    outcome,
    random_values,
    set_policies,
)
from structure import check_pad
from support import MODES, call, pad_function
from tvm import te, tirx
from tvm.s_tir import Schedule, ScheduleError

from bench.schedules import CANDIDATES

LOCAL_ARRAYS = {"index", "offset", "loaded", "result", "value"}


def assert_one_right_kernel(function, mod, cases=None):
    assert allocated_names(mod) <= LOCAL_ARRAYS | {"tile", "words"}
    assert len(launches(mod["main"], h=50, w=50)) == 1
    if "tile" in allocated_names(mod):
        require(OPENCL)
        assert_equivalent(function, on_device(mod, OPENCL), cases)
    else:
        assert_equivalent(function, on_cpu(mod), cases)


@pytest.mark.parametrize("name", sorted(set(CONSUMERS) - {"separable_blur"}))
def test_pad_is_folded_into_one_kernel(name):
    function = te.create_prim_func(CONSUMERS[name](13, 24, mode_for(name, 1)))
    assert_one_right_kernel(function, padsched.optimize(function, CUDA))


@pytest.mark.parametrize("name", ["depthwise_nchw", "depthwise_nhwc", "max_pool", "fir"])
def test_folded_for_symbolic_sizes(name):
    function, cases = symbolic(CONSUMERS[name], mode_for(name, 2))
    assert_one_right_kernel(function, padsched.optimize(function, CUDA), cases)


@pytest.mark.parametrize("name", MOVES)
def test_pad_and_a_move_are_one_kernel(name):
    def build(h, w, mode):
        x = te.placeholder((1, 16, h, w), name="x")
        return [x, MOVES[name](same_pad(x, (3, 5), mode))]

    function, cases = symbolic(build, MODES[list(MOVES).index(name) % len(MODES)])
    assert_one_right_kernel(function, padsched.optimize(function, CUDA), cases)


@pytest.mark.parametrize("name", UNCOMMON)
def test_uncommon_consumers(name):
    x = te.placeholder((9, 37), name="x")
    function = te.create_prim_func([x, UNCOMMON[name](x)])
    mod = padsched.optimize(function, CUDA)
    assert "threadIdx.x" in cuda_source(mod)
    if not allocated_names(mod) & {"tile", "totals"}:
        assert_equivalent(function, on_cpu(mod))
        return
    require(OPENCL)
    assert_equivalent(function, on_device(mod, OPENCL), values=partial(random_values, whole=True))


@settings(max_examples=settings.default.max_examples // 3)
@given(st.data())
def test_random_stencils_keep_every_bit(data):
    shape = (2, data.draw(st.integers(1, 45)), data.draw(st.sampled_from([1, 2, 7, 12, 70, 264])))
    window = data.draw(st.sampled_from([(3, 3), (2, 5), (5, 1), (4,)]))
    strides = [data.draw(st.integers(1, 2)) for _ in window]
    function = filter_function(shape, window, data.draw(st.sampled_from(MODES)), strides=strides)
    sch = Schedule(function)
    policy = st.sampled_from(["never", "auto", WHERE_POSSIBLE, WHERE_POSSIBLE])
    set_policies(sch, sch.get_loops("out")[1:3], [data.draw(policy), data.draw(policy)])
    choices = data.draw(st.sampled_from(list(CANDIDATES.values())))
    scheduled = optimize_function(sch.mod["main"], CUDA, choices).function
    assert_one_right_kernel(function, tvm.IRModule({"main": scheduled}))


def with_policies(shape, *policies):
    sch = Schedule(filter_function(shape))
    set_policies(sch, sch.get_loops("out")[:2], policies)
    return sch.mod


@pytest.mark.parametrize(
    ("shape", "policies", "count"),
    [
        ((1080, 1920), ("auto", "auto"), 2),
        ((56, 56), ("auto", "auto"), 1),
        ((1080, 1920), ("never", "never"), 1),
        ((1080, 1920), ("never", "always"), 2),
        ((200, 600), ("always", "always"), 4),
    ],
)
def test_bodies_for_each_policy(shape, policies, count):
    mod = with_policies(shape, *policies)
    assert [nest.bodies for nest in outcome(mod, "optimize", target=CUDA).nests] == [count]
    scheduled = padsched.optimize(mod, CUDA)
    arms = [b for b in collect(scheduled, tirx.IfThenElse) if b.else_case is not None]
    assert len(arms) == count - 1
    assert_one_right_kernel(filter_function(shape), scheduled)


@pytest.mark.parametrize(("policy", "count"), [("never", 1), ("always", 4)])
def test_a_folded_pad_hands_on_its_policies(policy, count):
    sch = Schedule(filter_function((1080, 1920)))
    set_policies(sch, sch.get_loops("pad"), [policy, policy])
    assert [nest.bodies for nest in outcome(sch.mod, "optimize", target=CUDA).nests] == [count]


def test_interior_blocks_have_no_boundary_logic():
    mod = padsched.optimize(filter_function((1080, 1920)), CUDA)
    (branch,) = [b for b in collect(mod, tirx.IfThenElse) if b.else_case is not None]
    assert not collect(branch.then_case, (tirx.Min, tirx.Max, tirx.Select))
    assert collect(branch.else_case, (tirx.Min, tirx.Max, tirx.Select))


def test_always_with_nothing_to_cut_is_refused():
    sch = Schedule(filter_function((4, 40), (3,)))
    padsched.partition(sch, sch.get_loops("out")[0], "always")
    with pytest.raises(ScheduleError, match=r"loop `i0`.*ALWAYS.*can be cut: `i1`"):
        padsched.optimize(sch.mod, CUDA)


def test_dense_convolution_gets_the_default_schedule_and_compiles():
    function = te.create_prim_func(dense_conv(12, 20, "reflect"))
    mod = padsched.optimize(function, CUDA)
    assert "threadIdx.x" in cuda_source(mod)
    assert "TVM's default schedule" in str(padsched.explain(function, target=CUDA))
    tvm.ir.assert_structural_equal(padsched.optimize(mod, CUDA), mod)


def bound_by_hand(window=(3, 3)):
    function = filter_function((256, 512), window)
    sch = inlined(function)
    y, x, *taps = sch.get_loops("out")
    (by, ty), (bx, tx) = sch.split(y, [None, 8]), sch.split(x, [None, 32])
    sch.reorder(by, bx, ty, tx)
    loops = {"blockIdx.y": by, "blockIdx.x": bx, "threadIdx.y": ty, "threadIdx.x": tx}
    for tag, loop in loops.items():
        sch.bind(loop, tag)
    return function, sch, [*loops.values(), *taps]


@pytest.mark.parametrize("window", [(3, 3), (3, 21)])
def test_auto_cuts_block_indices_and_never_threads_or_windows(window):
    function, sch, _ = bound_by_hand(window)
    made = decisions(sch, target=CUDA)
    assert {name for name, decision in made.items() if decision.is_cut} <= {
        "blockIdx.x",
        "blockIdx.y",
    }
    assert made["blockIdx.x"].is_cut
    with CUDA:
        mod = cut(sch.mod)
    assert any(map(is_steady, bodies(mod)))
    assert cuda_source(sch.mod, tir_pipeline="padsched").count("__global__") == 2
    assert_equivalent(function, on_cpu(mod))


def test_directives_on_bound_loops():
    function, sch, loops = bound_by_hand()
    set_policies(sch, loops, ["always", "always", "never", "never", "never", "never"])
    mod = padsched.optimize(sch.mod, CUDA)
    assert len(bodies(mod)) == 9
    assert cuda_source(mod).count("__global__") == 2
    assert_equivalent(function, on_cpu(mod))
    padsched.disallow_partitioning(sch, "out")
    assert len(bodies(padsched.optimize(sch.mod, CUDA))) == 1


@pytest.mark.parametrize("shares_a_kernel", [False, True])
def test_pieces_can_be_bound_by_hand(shares_a_kernel):
    widths = [(0, 0), (2, 1), (1, 3)]
    sch = Schedule(pad_function((6, 20, 28), widths, "reflect"))
    if shares_a_kernel:
        sch.bind(sch.get_loops("pad")[0], "blockIdx.x")
    parts = padsched.decompose_padding(
        sch, "pad", None if shares_a_kernel else sch.get_loops("pad")[0]
    )
    for piece in (parts.interior, *parts.edges):
        outer, threads = sch.split(sch.fuse(*sch.get_loops(piece)[shares_a_kernel:]), [None, 64])
        sch.bind(threads, "threadIdx.x")
        if not shares_a_kernel:
            sch.bind(outer, "blockIdx.x")
    assert cuda_source(sch.mod).count("__global__") == (2 if shares_a_kernel else 10)
    check_pad(on_cpu(sch.mod), (6, 20, 28), widths, "reflect")


@needs_nvcc
def test_stencils_compile_with_no_local_memory():
    cases = {
        "tiled": filter_function((3, 1080, 1920), (5, 5), "replicate"),
        "wide": filter_function((96, 56, 56), (7, 7), "constant"),
        "half": filter_function((64, 256, 256), dtype="float16"),
        "sizes": filter_function((8, te.var("h"), te.var("w"))),
    }
    mod = tvm.IRModule({k: f.with_attr("global_symbol", f"filter_{k}") for k, f in cases.items()})
    source = cuda_source(padsched.optimize(mod, CUDA))
    kernels = len(cases) + 1  # Symbolic sizes have two versions.
    assert local_memory_bytes(source, "sm_90", "sm_89") == [0] * (3 * 2 * kernels)
    code = ptx(cuda_source(padsched.optimize(cases["tiled"], CUDA)))
    assert "ld.global.nc.v4" in code and "st.global.v4" in code


@needs_gpu
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(3, 300, 1920), (5, 13, 15)])
def test_on_a_gpu(shape, mode):
    function = filter_function(shape, mode=mode)
    inputs = [random_values(shape, whole=True), random_values((3, 3), whole=True)]
    device = tvm.cuda()
    target = tvm.target.Target.from_device(device)
    out = tvm.runtime.empty(shape, "float32", device)
    kernel = tvm.compile(padsched.optimize(function, target), target)
    kernel(*[tvm.runtime.tensor(array, device) for array in inputs], out)
    assert_same_values(out.numpy(), call(tvm.compile(function, "llvm"), inputs, shape, "float32"))
