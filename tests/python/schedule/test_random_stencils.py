"""Random stencils, tilings and policies give the bits of the uncut program."""

from dataclasses import dataclass

import padsched
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from stencils import (
    WHERE_POSSIBLE,
    assert_cut_is_right,
    assert_equivalent,
    correlate,
    inlined,
    set_policies,
)
from support import MODES
from tvm import s_tir, te

# Each example is compiled twice, so these tests draw fewer, and do not shrink.
SHARE = settings(max_examples=settings.default.max_examples // 6, phases=[Phase.generate])
POLICIES = st.sampled_from([WHERE_POSSIBLE, None, "never", "auto"])


@dataclass(frozen=True)
class Axis:
    size: int
    before: int
    after: int
    mode: str
    taps: int
    stride: int
    dilation: int
    is_symbolic: bool

    def outputs(self, size):
        reach = (self.taps - 1) * self.dilation + 1
        return (size + self.before + self.after - reach) // self.stride + 1

    def sizes(self):
        """The drawn size, and if any size is allowed, the two smallest as well."""
        least = next(size for size in range(1, self.size + 1) if self.outputs(size) > 0)
        return [self.size, least, least + 1] if self.is_symbolic else [self.size] * 3


@dataclass(frozen=True)
class Stencil:
    batch: tuple[int, ...]
    axes: tuple[Axis, ...]
    dtype: str
    value: int
    unrolled: bool
    index_dtype: str

    def function(self):
        sizes = [
            te.var(f"n{i}", self.index_dtype) if axis.is_symbolic else axis.size
            for i, axis in enumerate(self.axes)
        ]
        x = te.placeholder([*self.batch, *sizes], self.dtype, "x")
        w = te.placeholder([axis.taps for axis in self.axes], self.dtype, "w")
        widths = [(0, 0)] * len(self.batch) + [(axis.before, axis.after) for axis in self.axes]
        modes = ["constant"] * len(self.batch) + [axis.mode for axis in self.axes]
        out = correlate(
            padsched.ops.pad(x, widths, modes, self.value),
            w,
            [axis.stride for axis in self.axes],
            [axis.dilation for axis in self.axes],
            self.unrolled,
        )
        return te.create_prim_func([x, w, out])

    def cases(self):
        window = tuple(axis.taps for axis in self.axes)
        rounds = dict.fromkeys(zip(*[axis.sizes() for axis in self.axes], strict=True))
        return [
            [(*self.batch, *sizes), window, (*self.batch, *map(Axis.outputs, self.axes, sizes))]
            for sizes in rounds
        ]


@st.composite
def axes(draw, largest):
    taps, dilation = draw(st.sampled_from([3, 1, 2, 4, 5])), draw(st.sampled_from([1, 1, 2]))
    before, after = draw(st.sampled_from([1, 0, 2, 3, 6])), draw(st.sampled_from([1, 0, 2, 3, 6]))
    least = max((taps - 1) * dilation + 1 - before - after, 1)
    size = draw(st.sampled_from(range(largest, least - 1, -1)))
    mode, stride = draw(st.sampled_from(MODES)), draw(st.sampled_from([1, 1, 2, 3]))
    is_symbolic = draw(st.sampled_from([False, False, True]))
    return Axis(size, before, after, mode, taps, stride, dilation, is_symbolic)


STENCILS = st.builds(
    Stencil,
    batch=st.sampled_from([(), (1,), (3,)]),
    axes=st.tuples(axes(20), axes(45)) | st.tuples(axes(90)),
    dtype=st.sampled_from(["float32", "float32", "int32", "uint8", "float64"]),
    value=st.sampled_from([0, 7]),
    unrolled=st.booleans(),
    index_dtype=st.sampled_from(["int64", "int32"]),
)


def tile(draw, sch, spatial_count):
    """Split, reorder, fuse and mark the spatial loops. The reduction keeps its order."""
    loops = sch.get_loops("out")
    outer, inner, window = [], [], loops[spatial_count:]
    for loop in loops[:spatial_count]:
        factor = draw(st.sampled_from([None, None, 2, 3, 4, 8]))
        first, *rest = sch.split(loop, [None, factor]) if factor else [loop]
        outer.append(first)
        inner += rest
    sch.reorder(*outer, *draw(st.sampled_from([[*inner, *window], [*window, *inner]])))
    if len(outer) > 1 and draw(st.booleans()):
        outer[:2] = [sch.fuse(*outer[:2])]
    marks = [(sch.parallel, outer[0])]
    if inner:
        marks.append((draw(st.sampled_from([sch.vectorize, sch.unroll])), inner[-1]))
    for mark, loop in marks:
        if draw(st.booleans()):
            mark(loop)


def draw_policies(draw, sch):
    """At most four loops insist on a cut, which keeps the code small."""
    loops = sch.get_loops("out")
    policies = [draw(POLICIES) for _ in loops]
    while policies.count(WHERE_POSSIBLE) > 4:
        policies[policies.index(WHERE_POSSIBLE)] = None
    set_policies(sch, loops, policies)


@SHARE
@given(STENCILS, st.data())
def test_partitioning_keeps_every_bit(stencil, data):
    function = stencil.function()
    sch = inlined(function)
    tile(data.draw, sch, len(stencil.batch) + len(stencil.axes))
    draw_policies(data.draw, sch)
    assert_cut_is_right(function, sch, stencil.cases())


@SHARE
@given(STENCILS, st.data())
def test_optimize_keeps_every_bit(stencil, data):
    function = stencil.function()
    sch = s_tir.Schedule(function)
    if data.draw(st.booleans()):
        draw_policies(data.draw, sch)
    assert_equivalent(function, padsched.optimize(sch.mod, "llvm"), stencil.cases())
