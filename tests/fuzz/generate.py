"""Draws a program from a seed.

The seed alone names a program, and every draw is a new one. Hypothesis would spend most of its
examples, at a compilation each, on small variations of earlier ones.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from tests.fuzz import formulas
from tests.fuzz.cases import UnfitError
from tests.fuzz.generate_model import generate_model
from tests.fuzz.generate_pass import one_pass
from tests.fuzz.model import Model
from tests.fuzz.program import GPUS, Program
from tests.fuzz.stages import (
    Compute,
    Gradient,
    Join,
    OddPad,
    Pad,
    Patch,
    Resample,
    Resize,
    Roll,
    Transpose,
    Window,
)
from tests.fuzz.steps import PLACING, SERIAL, STEPS

_MODES = ["constant", "constant", "replicate", "reflect", "symmetric", "circular"]
_DTYPES = ["float32"] * 6 + ["int32", "uint8"] * 2
_DTYPES += ["float16", "float64", "int8", "int16", "uint16", "uint32", "int64", "uint64"]
_DTYPES += ["bfloat16"]
_WIDER = {"bfloat16": "float32", "float16": "float32", "uint8": "int32", "int8": "int32"}
_LACKING = {"c": ("float16", "bfloat16"), "opencl": ("float16", "bfloat16")}
_WEBGPU_DTYPES = ("float16", "float32", "int32", "uint32")
ROUTES = {
    "optimize": 36,
    "cuda": 9,
    "opencl": 1.5,
    "webgpu": 1.5,
    "c": 1,
    "partition": 18,
    "decompose": 22,
    "branchless": 5,
    "tuned": 5,
    "relax": 3,
    "onnx": 0.6,
    "export": 0.35,
    "compile": 0.15,
}
FRAMEWORK_ROUTES = ("onnx", "export", "compile")
_TABLE_SHAPES = [(8, 8), (8, 8), (4, 4), (4, 4), (2, 2), (3, 5), (1, 4), (16, 16)]
_SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 33, 40]
_MOST_ELEMENTS = 60_000


@cache
def host_cpus() -> list[str]:
    """One processor for each vector width that this machine can run."""
    flags = Path("/proc/cpuinfo").read_text().split()
    known = {"sse2": "x86-64", "avx2": "haswell", "avx512bw": "skylake-avx512"}
    return [cpu for flag, cpu in known.items() if flag in flags] or ["generic"]


class _StageDrawer:
    def __init__(self, rng, program, arrays):
        self.rng, self.program, self.arrays = rng, program, arrays
        self.source = len(arrays) - 1 if rng.random() < 0.8 else rng.randrange(len(arrays))
        self.x = arrays[self.source]
        self.axes = range(self.x.ndim)
        self.dtype = self.x.dtype.name

    def some_axes(self, most=2):
        weights = [1 + axis for axis in self.axes]
        return set(self.rng.choices(self.axes, weights, k=self.rng.randint(1, most)))

    def pad(self):
        rng, program = self.rng, self.program
        spelling = rng.choice(["ops", "ops", "ops", "topi", "nested"])
        takes_scalars = program.route not in ("tuned", "relax") and self.dtype == program.dtype
        choices = [0, 1, 1, 1, 2, 2, 3]
        if spelling == "ops" and rng.random() < 0.3:
            choices += [-1, -2, 5, 9, 18, *(["width"] if takes_scalars else [])]
        padded = self.some_axes(rng.choice([2, 2, 3]))
        widths = tuple(
            tuple(rng.choices(choices, k=2)) if a in padded else (0, 0) for a in self.axes
        )
        fill = formulas.draw_literal(rng, self.dtype, program.is_wild)
        if takes_scalars and self.dtype in ("float32", "int32") and rng.random() < 0.1:
            fill = "fill"
        mode = rng.choice(_MODES)
        return Pad(self.source, widths, mode, fill if mode == "constant" else 0, spelling)

    def window(self):
        rng, spanned, last = self.rng, self.some_axes(), self.program.stages[-1:]
        spans = [
            (
                rng.choice([2, 3, 3] if len(spanned) > 1 else [2, 3, 3, 5, 7]),
                rng.choice([1, 1, 1, 2]),
                rng.choice([1, 1, 1, 2]),
            )
            if axis in spanned
            else (1, 1, 1)
            for axis in self.axes
        ]
        if last and isinstance(last[0], Pad) and rng.random() < 0.5:
            # The usual filter, whose output has the size that the pad's input had.
            reach = [sum(w for w in pair if w != "width") for pair in last[0].widths]
            if np.prod([max(r, 0) + 1 for r in reach]) <= 12:
                spans = [(max(r, 0) + 1, 1, 1) for r in reach]
        if rng.random() < 0.2:
            spans[rng.choice(self.axes)] = None
        reducer = rng.choice(["sum", "sum", "min", "max"])
        may_weigh = reducer == "sum" and self.dtype == self.program.dtype
        is_weighted = may_weigh and rng.random() < 0.5
        filters = rng.choice([0, 0, 2, 4, 8]) if is_weighted and self.x.ndim > 1 else 0
        dtype = _WIDER.get(self.dtype, "") if rng.random() < 0.35 else ""
        return Window(self.source, tuple(spans), reducer, is_weighted, filters, dtype)

    def compute(self):
        rng, spanned, taps = self.rng, self.some_axes(), []
        for count in range(rng.randint(1, 3)):
            source = (
                self.source if not count or rng.random() < 0.6 else rng.randrange(len(self.arrays))
            )
            offsets = [rng.randint(0, 2) if axis in spanned else 0 for axis in self.axes]
            if rng.random() < 0.15:
                offsets[rng.choice(self.axes)] = None
            taps.append((source, tuple(offsets)))
        dtypes = [self.arrays[source].dtype.name for source, _ in taps]
        floats = [dtype for dtype in dtypes if "float" in dtype]
        dtype = floats[0] if floats else next((d for d in dtypes if d != "bool"), "int32")
        if rng.random() < 0.2:
            dtype = rng.choice(["float32"] if floats else ["float32", "int32", "uint8", "int16"])
        drawer = formulas.Drawer(rng, dtypes, self.x.ndim, dtype, self.program.is_wild)
        depth = rng.choice([0, 1, 1, 2, 2, 3])
        # Where arguments overlap, there are no values from which to work out a tolerance.
        may_round = dtype.startswith("float") and self.program.aliasing != "real"
        if rng.random() < 0.15:
            formula = drawer.test(depth // 2)
        elif may_round and rng.random() < 0.15:
            # GPUs promise less of the others.
            has_all = dtype == "float32" and self.program.route not in (*GPUS, "c")
            formula = drawer.elementary([*formulas.FUNCTIONS] if has_all else ["exp"])
        else:
            formula = drawer.value(depth)
            formula = drawer.with_period(formula) if rng.random() < 0.25 else formula
        # TE would drop a load that is not used, and with it a stage.
        used = sorted({leaf[1] for leaf in formulas.leaves(formula) if leaf[0] in ("tap", "flag")})
        return Compute(tuple(taps[n] for n in used), _renumbered(formula, used), dtype)

    def resample(self):
        rng = self.rng
        scale, shift = rng.choice([1, 1, -1, -1, 2, -2]), rng.randint(-3, 9)
        axis, divisor = rng.choice(self.axes), rng.choice([1, 1, 2, 3])
        period = rng.choice([0, 0, 0, 2, 3, 4, 8])
        return Resample(self.source, axis, scale, shift, divisor, rng.random() < 0.4, period)

    def roll(self):
        axis = self.rng.choice(self.axes)
        return Roll(self.source, axis, self.rng.choice([1, -1, 37]), self.rng.choice([None, 0]))

    def resize(self):
        ratios = [(2, 1), (1, 2), (3, 2), (2, 3), (7, 3), (1, 5)]
        scales = ((axis, *self.rng.choice(ratios)) for axis in sorted(self.some_axes(3)))
        return Resize(self.source, tuple(scales))

    def odd_pad(self):
        mode = self.rng.choice(["reflect", "symmetric"])
        return OddPad(self.source, self.gradient().widths, mode)

    def transpose(self):
        return Transpose(self.source, tuple(self.rng.sample(self.axes, len(self.axes))))

    def join(self):
        return Join(self.source, self.rng.choice(self.axes))

    def patch(self):
        rng, axis = self.rng, self.rng.choice(self.axes)
        bands = tuple(
            (rng.randrange(self.x.shape[axis] + 1), rng.choice([1, 1, 2, 5, 20]), value % 2)
            for value in range(rng.randint(1, 3))
        )
        return Patch(self.source, axis, bands, rng.choice(["plain", "plain", "likely", "unsigned"]))

    def gradient(self):
        rng, padded = self.rng, self.some_axes()
        widths = [
            (rng.randint(0, 2), rng.randint(0, 2)) if a in padded else (0, 0) for a in self.axes
        ]
        return Gradient(self.source, tuple(widths), rng.choice(_MODES))

    def stage(self, must_pad):
        weights = {
            self.pad: 30,
            self.compute: 30,
            self.resample: 7,
            self.roll: 4,
            self.transpose: 4,
            self.join: 2,
            self.patch: 6,
        }
        if self.dtype != "bool":
            weights[self.window] = 26
        if self.dtype in ("float32", "int32") and not self.program.is_wild:
            weights |= {self.gradient: 4, self.odd_pad: 5}
        if self.dtype == "float32" and self.program.aliasing != "real":
            weights[self.resize] = 12
        return (self.pad if must_pad else self.rng.choices(list(weights), weights.values())[0])()


def _renumbered(formula, used):
    name, *operands = formula
    if name in formulas.LEAVES:
        return (name, used.index(operands[0])) if name in ("tap", "flag") else formula
    return (name, *(_renumbered(operand, used) for operand in operands))


def _with_stages(rng: random.Random, program: Program) -> Program:
    count = rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5] if not program.symbolic else [1, 2, 2, 2, 3, 3])
    pad_at = rng.randrange(max(count - 1, 1))
    values = program.values(program.shape)
    while len(program.stages) < count:
        stage = _StageDrawer(rng, program, values.arrays).stage(len(program.stages) == pad_at)
        try:
            longer = values.after(stage)
        except UnfitError:
            continue
        if longer.arrays[-1].size <= max(_MOST_ELEMENTS, values.arrays[0].size):
            program, values = replace(program, stages=(*program.stages, stage)), longer
    return replace(program, also_returned=tuple(n for n in range(1, count) if rng.random() < 0.1))


def _steps(rng, names, counts):
    return tuple((rng.choice(names), rng.randrange(10**6)) for _ in range(rng.choice(counts)))


def _filter(rng, source, rank, modes=_MODES, strides=(*[1] * 7, 2)):
    """A pad and a window over it, often one too large to unroll."""
    tall, wide = rng.choice([(1, 5), (5, 1), (3, 3), (4, 4), (7, 7), (9, 8), (1, 21), (19, 1)])
    taps = [1] * rank
    for axis, count in zip(
        range(rank - 2 - (rng.random() < 0.2), rank), (tall, wide), strict=False
    ):
        taps[max(axis, 0)] = count
    widths = tuple((count // 2, (count - 1) // 2) for count in taps)
    spans = tuple((count, rng.choice(strides), 1) for count in taps)
    reducer = rng.choice(["sum", "sum", "min", "max"])
    return (
        Pad(source, widths, rng.choice(modes)),
        Window(source + 1, spans, reducer, reducer == "sum" and rng.random() < 0.6),
    )


def _dtype(rng, route, dtypes):
    if route == "webgpu":
        return rng.choice([dtype for dtype in dtypes if dtype in _WEBGPU_DTYPES])
    return rng.choice([dtype for dtype in dtypes if dtype not in _LACKING.get(route, ())])


def _long_rows(rng, seed, route):
    """A pad or a stencil of small elements, whose rows a GPU loads in words."""

    def sizes():
        return (
            rng.randint(1, 3),
            rng.randint(1, 9),
            rng.choice([150, 1000, 2100]) + rng.randrange(40),
        )

    channels = rng.choice([(), (), (3,), (2,)])
    widths = [(0, 0), *(tuple(rng.choices([0, 1, 2, 3, 9, 21], k=2)) for _ in range(2))]
    pad = Pad(0, (*widths, *[(0, 0)] * len(channels)), rng.choice(_MODES))
    symbolic = rng.choice([(), (), (0, 1, 2)])
    others = tuple((*sizes(), *channels) for _ in range(4 if symbolic else 0))
    dtype = rng.choice(["uint8", "int8"])
    stages = (pad,)
    if rng.random() < 0.6:
        taps = [1, rng.choice([1, 2, 3]), rng.choice([2, 3, 5]), *[1] * len(channels)]
        reducer, wider = rng.choice(["sum", "sum", "max"]), rng.choice(["", "", "int16", "int32"])
        is_weighted = reducer == "sum" and rng.random() < 0.5
        pad = replace(pad, widths=tuple((count // 2, (count - 1) // 2) for count in taps))
        stages = (pad, Window(1, tuple((n, 1, 1) for n in taps), reducer, is_weighted, 0, wider))
    return Program((*sizes(), *channels), dtype, stages, symbolic, others, route=route, seed=seed)


def _filter_chain(rng, seed, cpus, route):
    """Filters in a row, on inputs of several strips."""
    rank = rng.choice([1, 2, 2, 3, 3])
    dtype = _dtype(rng, route, ["float32"] * 4 + ["int32", "uint8", "uint32", "int16", "float64"])

    def sizes():
        rows = rng.choice([1, 3, 9, 47, 48, 49, 100, 150, 260])
        return (rng.choice([1, 2, 3]), rows, rng.choice([1, 5, 9, 20, 33, 70]))[-rank:]

    stages, is_static = (), rng.random() < 0.5
    modes = rng.choice([_MODES, _MODES, ["circular"]])
    for _ in range(rng.choice([1, 1, 2, 2, 3])):
        stages += _filter(rng, len(stages), rank, modes)
    if rng.random() < 0.3:
        taps = ((len(stages), (0,) * rank), (rng.randrange(len(stages)), (0,) * rank))
        stages += (Compute(taps, ("-", ("tap", 0), ("tap", 1)), dtype),)
    large = rng.choice(
        [[(70_001,)], [(261, 257), (40, 2100)], [(2, 130, 301), (90, 33, 27)]][rank - 1]
    )
    shape = large if is_static else sizes()
    return Program(
        shape,
        dtype,
        stages,
        symbolic=() if is_static else tuple(range(rank))[-2:],
        other_shapes=() if is_static else tuple((*shape[:-2], *sizes()[-2:]) for _ in range(6)),
        route=route,
        cpu=rng.choice(cpus),
        llvm_level=rng.choice([0, 3] if is_static else [0, 0, 0, 3]),
        threads=rng.choice([1, 2]),
        seed=seed,
    )


def _time_loop(rng, seed, cpus, route):
    """In types that wrap around, since the values grow with each step."""
    stages, is_static = (), rng.random() < 0.8
    for _ in range(rng.choice([1, 1, 2]) if is_static else 1):
        stages += _filter(rng, len(stages), 2, strides=[1])
    return Program(
        rng.choice([(9, 33), (40, 70), (261, 257)]),
        rng.choice(["uint8", "uint32", "int16"]),
        stages,
        symbolic=() if is_static else (0, 1),
        other_shapes=() if is_static else ((1, 1), (3, 20), (49, 9)),
        time_steps=rng.choice([2, 3]),
        route=route,
        cpu=rng.choice(cpus),
        llvm_level=rng.choice([0, 3]),
        threads=rng.choice([1, 2]),
        seed=seed,
    )


def _image_stencil(rng: random.Random, seed: int, cpus: Sequence[str], route: str) -> Program:
    """A stencil with a periodic term, on rows long enough for LLVM's own vectorizer."""
    dtype = _dtype(rng, route, ["float32", "uint8"] * 4 + _DTYPES)
    width = rng.choice([64, 128, 256, 640, 1920]) + rng.choice([0, 0, 0, 1, 7])
    shape = (*rng.choice([(), (), (2,)]), rng.choice([3, 8, 16, 21]), width)
    outer, reach = (0,) * (len(shape) - 2), rng.choice([1, 1, 2])
    pad = Pad(0, (*[(0, 0)] * len(outer), (reach, reach), (reach, reach)), rng.choice(_MODES))
    offsets = [(*outer, *rng.choices(range(2 * reach + 1), k=2)) for _ in range(rng.randint(1, 3))]
    offsets[-1] = (*offsets[-1][:-1], 2 * reach)
    formula = ("tap", 0)
    for number in range(1, len(offsets)):
        formula = (rng.choice(["+", "+", "-", "max"]), formula, ("tap", number))
    formula = formulas.Drawer(rng, [dtype], len(shape), dtype, False).with_period(formula)
    is_static = route == "tuned" or rng.random() < 0.85
    return Program(
        shape,
        dtype,
        (pad, Compute(tuple((1, each) for each in offsets), formula, dtype)),
        symbolic=() if is_static else (len(shape) - 2, len(shape) - 1),
        other_shapes=() if is_static else ((*shape[:-2], 5, 9), (*shape[:-2], 2, 333)),
        table_shape=rng.choice(_TABLE_SHAPES),
        route=route,
        cpu=rng.choice(cpus),
        threads=rng.choice([1, 2]),
        seed=seed,
    )


def _mixed_stages(rng: random.Random, seed: int, cpus: Sequence[str], route: str) -> Program:
    dtype = _dtype(rng, route, _DTYPES)
    shape = [rng.choice(_SIZES) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4]))]
    if rng.random() < 0.15:
        shape[rng.randrange(len(shape))] = rng.choice([70, 130, 300])
    while np.prod(shape) > _MOST_ELEMENTS // 2:
        shape[rng.randrange(len(shape))] = rng.choice(_SIZES[:6])
    is_static = route == "tuned" or rng.random() < 0.85
    symbolic = () if is_static else tuple(sorted(set(rng.choices(range(len(shape)), k=2))))
    others = [
        tuple(rng.choice([*_SIZES, 70]) if a in symbolic else n for a, n in enumerate(shape))
        for _ in range(8 if symbolic else 0)
    ]
    program = Program(
        tuple(shape),
        dtype,
        (),
        symbolic,
        tuple(other for other in others if np.prod(other) <= _MOST_ELEMENTS),
        # WGSL promises nothing about NaN, infinities or the sign of zero.
        is_wild="float" in dtype and route != "webgpu" and rng.random() < 0.6,
        table_shape=rng.choice(_TABLE_SHAPES),
        route=route,
        cpu=rng.choice(cpus),
        # LLVM's optimizer takes most of the time, and TVM's own passes run without it too.
        llvm_level=3 if rng.random() < (0.25 if is_static else 0.15) else 0,
        threads=rng.choice([1, 2]),
        seed=seed,
    )
    if route in ("optimize", "partition", "decompose", "branchless"):
        aliasing = rng.choices(["promised", "unpromised", "real"], [8, 1, 1.5])[0]
        names = SERIAL if aliasing == "real" else list(STEPS)
        counts = [0, 0, 0, 0, 1, 2] if route == "optimize" else [0, 1, 2, 3, 4]
        after = _steps(rng, names, [0, 1, 2, 3]) if route in ("decompose", "branchless") else ()
        before = _steps(rng, names + PLACING, counts)
        program = replace(program, aliasing=aliasing, before=before, after=after)
    return _with_stages(rng, program)


def _program(rng: random.Random, seed: int, cpus: Sequence[str], route: str) -> Program:
    chain_share = {"optimize": 0.045, "relax": 0.1, **dict.fromkeys(GPUS, 0.08)}.get(route, 0)
    if rng.random() < chain_share:
        return _filter_chain(rng, seed, cpus, route)
    if route == "optimize" and rng.random() < 0.03:
        return _time_loop(rng, seed, cpus, route)
    if route in ("cuda", "opencl") and rng.random() < 0.08:
        return _long_rows(rng, seed, route)
    if route in GPUS and rng.random() < 0.3:
        dtype = _dtype(rng, route, ["float32"] * 4 + ["int32", "uint8", "int16", "float64"])
        return one_pass(rng, Program((), dtype, (), route=route, seed=seed), _MODES)
    if rng.random() < (0.08 if route == "optimize" else 0.03):
        return _image_stencil(rng, seed, cpus, route)
    return _mixed_stages(rng, seed, cpus, route)


def generate(seed: int, cpus: Sequence[str], routes: Sequence[str] = (*ROUTES,)) -> Program | Model:
    """A seed and a route name one program, whichever other routes were on offer."""
    route = random.Random(f"route {seed}").choices(routes, [ROUTES[name] for name in routes])[0]
    rng = random.Random(seed)
    draw = generate_model if route in FRAMEWORK_ROUTES else _program
    program = draw(rng, seed, cpus, route)
    if route in GPUS:
        # LLVM's optimizer and TVM's threads are no part of what a GPU runs.
        program = replace(program, llvm_level=0, threads=1)
    # A tensor of OpenCL or WebGPU is a whole buffer of the device.
    share = {"opencl": 0, "webgpu": 0, "cuda": 0.1}.get(route, 0.3)
    return replace(program, is_misaligned=rng.random() < share)
