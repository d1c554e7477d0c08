"""Random pads, under random prior schedules, against numpy."""

from dataclasses import dataclass

import padsched
import tvm
from hypothesis import given, settings
from hypothesis import strategies as st
from structure import check_pad, schedule, snapshot
from support import HOST, MODES, assert_same_bits, call, pad_function, random_bits, reference_pad
from tvm import te
from tvm.s_tir import ScheduleError

DTYPES = ("float32", "uint8", "int16", "float16", "bfloat16", "float64", "int64", "bool")
# Half of the profile's examples, since each one is compiled.
half = settings(max_examples=settings.default.max_examples // 2)


@dataclass
class Pad:
    shape: tuple
    widths: list
    modes: list
    dtype: str

    def function(self, shape=None):
        return pad_function(shape or self.shape, self.widths, self.modes, self.dtype, 1)

    def check(self, mod, target="llvm"):
        check_pad(mod, self.shape, self.widths, self.modes, self.dtype, 1, target=target)


@st.composite
def pads(draw, longest=9, most_axes=4):
    """A crop leaves at least one element, and one padded axis keeps two, so is no broadcast."""
    rank = draw(st.integers(1, most_axes))
    padded = draw(st.integers(0, rank - 1))
    shape, widths = [], []
    for axis in range(rank):
        kept = 2 if axis == padded else 1
        size = draw(st.integers(kept, longest if axis >= rank - 2 else 4))
        width = st.one_of(st.integers(0, 3), st.integers(-3, 12))
        before = max(draw(width), kept - size)
        after = max(draw(width), kept - size - min(before, 0))
        if axis == padded:
            after = after if max(before, after) > 0 else 1
        elif draw(st.booleans()):
            before = after = 0
        shape.append(size)
        widths.append((before, after))
    modes = draw(st.lists(st.sampled_from(MODES), min_size=rank, max_size=rank))
    return Pad(tuple(shape), widths, modes, draw(st.sampled_from(DTYPES)))


def rearrange_loops(sch, data):
    for _ in range(data.draw(st.integers(0, 3))):
        loops = sch.get_loops("pad")
        at = data.draw(st.integers(0, len(loops) - 1))
        step = data.draw(st.sampled_from(["split", "fuse", "reorder", "parallel", "unroll"]))
        try:
            if step == "split":
                sch.split(loops[at], [None, data.draw(st.integers(2, 5))])
            elif step == "fuse":
                sch.fuse(*loops[at : at + 2])
            elif step == "reorder":
                sch.reorder(*data.draw(st.permutations(loops)))
            elif step == "parallel":
                sch.parallel(loops[0])
                return
            else:
                sch.unroll(loops[-1])
        except ScheduleError:
            return


@half
@given(pads(), st.data())
def test_decompose_after_a_prior_schedule(pad, data):
    sch = schedule(pad.function())
    rearrange_loops(sch, data)
    padsched.decompose_padding(sch, "pad")
    pad.check(sch.mod)


@half
@given(pads(most_axes=3), st.data())
def test_decompose_at_any_loop_is_right_or_changes_nothing(pad, data):
    sch = schedule(pad.function())
    rearrange_loops(sch, data)
    loops = sch.get_loops("pad")
    for loop in loops:
        if policy := data.draw(st.sampled_from([None, None, "never", "always"])):
            padsched.partition(sch, loop, policy)
    loop = data.draw(st.sampled_from(loops))
    before, possible = snapshot(sch), padsched.can_decompose_padding(sch, "pad", loop)
    try:
        padsched.decompose_padding(sch, "pad", loop)
    except ScheduleError:
        assert not possible
        assert snapshot(sch) == before
    else:
        assert possible
        pad.check(sch.mod)


@half
@given(pads(longest=70), st.sampled_from([HOST, "llvm"]))
def test_optimize(pad, target):
    pad.check(padsched.optimize(pad.function(), target), target)


@settings(half, max_examples=half.max_examples // 3)
@given(pads(), st.data())
def test_optimize_after_a_prior_schedule(pad, data):
    sch = schedule(pad.function())
    rearrange_loops(sch, data)
    pad.check(padsched.optimize(sch.mod, HOST), HOST)


@settings(half, max_examples=half.max_examples // 3)
@given(pads(most_axes=2), st.sampled_from(["int32", "int64"]), st.booleans())
def test_symbolic_sizes(pad, index_type, optimize):
    function = pad.function([te.var(f"n{axis}", index_type) for axis in range(len(pad.shape))])
    if optimize:
        mod = padsched.optimize(function, HOST)
    else:
        sch = schedule(function)
        padsched.decompose_padding(sch, "pad")
        mod = sch.mod
    kernel = tvm.compile(mod, HOST)
    least = [1 - min(before, 0) - min(after, 0) for before, after in pad.widths]
    for shape in (pad.shape, least, [n + 1 for n in least], [n + 33 for n in pad.shape]):
        x = random_bits(shape, pad.dtype)
        expected = reference_pad(x, pad.widths, pad.modes, 1)
        assert_same_bits(call(kernel, [x], expected.shape, pad.dtype), expected)
