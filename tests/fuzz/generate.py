"""Draws a program from a seed.

The seed alone names a program, and every draw is a new one. Hypothesis would spend most of its
examples, at a compilation each, on small variations of earlier ones.
"""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.fuzz import formulas
from tests.fuzz.program import Program
from tests.fuzz.stages import (
    Compute,
    Gradient,
    Join,
    Pad,
    Patch,
    Resample,
    Transpose,
    UnfitError,
    Window,
)
from tests.fuzz.steps import PLACING, SERIAL, STEPS

_MODES = ["constant", "constant", "replicate", "reflect", "symmetric", "circular"]
_DTYPES = ["float32"] * 6 + ["int32", "uint8"] * 2
_DTYPES += ["float16", "float64", "int8", "int16", "uint16", "uint32", "int64"]
_WEBGPU_DTYPES = ("float16", "float32", "int32", "uint32")
ROUTES = {
    "optimize": 36,
    "cuda": 10,
    "opencl": 2,
    "webgpu": 2,
    "c": 1,
    "partition": 18,
    "decompose": 22,
    "branchless": 5,
    "tuned": 5,
    "relax": 3,
}
_SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 33, 40]
_MOST_ELEMENTS = 60_000
_CHAIN_EVERY = 31
_GPUS = ("cuda", "opencl", "webgpu")


def host_cpus():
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
        return Window(self.source, tuple(spans), reducer, is_weighted, filters)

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
        drawer = formulas.Drawer(rng, dtypes, dtype, self.program.is_wild)
        depth = rng.choice([0, 1, 1, 2, 2, 3])
        formula = drawer.test(depth // 2) if rng.random() < 0.15 else drawer.value(depth)
        # TE would drop a load that is not used, and with it a stage.
        used = sorted(_leaves(formula))
        return Compute(tuple(taps[n] for n in used), _renumbered(formula, used), dtype)

    def resample(self):
        rng = self.rng
        scale, shift = rng.choice([1, 1, -1, -1, 2, -2]), rng.randint(-3, 9)
        axis, divisor = rng.choice(self.axes), rng.choice([1, 1, 2, 3])
        return Resample(self.source, axis, scale, shift, divisor, rng.random() < 0.4)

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
            self.transpose: 4,
            self.join: 2,
            self.patch: 6,
        }
        if self.dtype != "bool":
            weights[self.window] = 26
        # The order of a gradient's sum is its own, so no term may round.
        if self.dtype in ("float32", "int32") and not self.program.is_wild:
            weights[self.gradient] = 4
        return (self.pad if must_pad else self.rng.choices(list(weights), weights.values())[0])()


def _leaves(formula):
    if formula[0] in ("tap", "flag", "literal"):
        return set() if formula[0] == "literal" else {formula[1]}
    return set().union(*map(_leaves, formula[1:]))


def _renumbered(formula, used):
    name, *operands = formula
    if name in ("tap", "flag", "literal"):
        return formula if name == "literal" else (name, used.index(operands[0]))
    return (name, *(_renumbered(operand, used) for operand in operands))


def _with_stages(rng, program):
    count = rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5] if not program.symbolic else [1, 2, 2, 2, 3, 3])
    pad_at = rng.randrange(max(count - 1, 1))
    arrays, _ = program.arrays(program.shape)
    while len(program.stages) < count:
        stage = _StageDrawer(rng, program, arrays).stage(len(program.stages) == pad_at)
        longer = replace(program, stages=(*program.stages, stage))
        try:
            values, _ = longer.arrays(program.shape)
        except UnfitError:
            continue
        if values[-1].size <= max(_MOST_ELEMENTS, arrays[0].size):
            program, arrays = longer, values
    return replace(program, also_returned=tuple(n for n in range(1, count) if rng.random() < 0.1))


def _steps(rng, names, counts):
    return tuple((rng.choice(names), rng.randrange(10**6)) for _ in range(rng.choice(counts)))


def _filter(rng, source, rank):
    """A pad and a window over it, often one too large to unroll."""
    tall, wide = rng.choice([(1, 5), (5, 1), (3, 3), (4, 4), (7, 7), (9, 8), (1, 21), (19, 1)])
    taps = [1] * rank
    for axis, count in zip(
        range(rank - 2 - (rng.random() < 0.2), rank), (tall, wide), strict=False
    ):
        taps[max(axis, 0)] = count
    widths = tuple((count // 2, (count - 1) // 2) for count in taps)
    spans = tuple((count, rng.choice([1] * 7 + [2]), 1) for count in taps)
    reducer = rng.choice(["sum", "sum", "min", "max"])
    return (
        Pad(source, widths, rng.choice(_MODES)),
        Window(source + 1, spans, reducer, reducer == "sum" and rng.random() < 0.6),
    )


def _dtype(rng, route, dtypes):
    if route == "webgpu":
        return rng.choice([dtype for dtype in dtypes if dtype in _WEBGPU_DTYPES])
    return rng.choice([dtype for dtype in dtypes if (route, dtype) != ("c", "float16")])


def _long_rows(rng, seed, route):
    """A pad of small elements, whose rows a GPU loads in words."""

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
    return Program((*sizes(), *channels), dtype, (pad,), symbolic, others, route=route, seed=seed)


def _filter_chain(rng, seed, cpus, route):
    """Filters in a row, on inputs of several strips."""
    rank = rng.choice([1, 2, 2, 3, 3])
    dtype = _dtype(rng, route, ["float32"] * 4 + ["int32", "uint8", "uint32", "int16", "float64"])

    def sizes():
        rows = rng.choice([1, 3, 9, 47, 48, 49, 100, 150, 260])
        return (rng.choice([1, 2, 3]), rows, rng.choice([1, 5, 9, 20, 33, 70]))[-rank:]

    stages = ()
    for _ in range(rng.choice([1, 1, 2, 2, 3])):
        stages += _filter(rng, len(stages), rank)
    if rng.random() < 0.3:
        taps = ((len(stages), (0,) * rank), (rng.randrange(len(stages)), (0,) * rank))
        stages += (Compute(taps, ("-", ("tap", 0), ("tap", 1)), dtype),)
    is_static = rng.random() < 0.4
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
        llvm_level=rng.choice([0, 2]),
        threads=rng.choice([1, 2]),
        seed=seed,
    )


def generate(seed, cpus, route=None):
    rng = random.Random(seed)
    if seed % _CHAIN_EVERY == 0 and route in (None, "optimize", "relax"):
        return _filter_chain(rng, seed, cpus, route or rng.choice(["optimize"] * 4 + ["relax"]))
    route = route or rng.choices(list(ROUTES), ROUTES.values())[0]
    if route in _GPUS and rng.random() < 0.1:
        return _filter_chain(rng, seed, cpus, route)
    if route in ("cuda", "opencl") and rng.random() < 0.05:
        return _long_rows(rng, seed, route)
    dtype = _dtype(rng, route, _DTYPES)
    shape = [rng.choice(_SIZES) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4]))]
    if rng.random() < 0.15:
        shape[rng.randrange(len(shape))] = rng.choice([70, 130, 300])
    while np.prod(shape) > _MOST_ELEMENTS // 2:
        shape[rng.randrange(len(shape))] = rng.choice(_SIZES[:6])
    is_static = route == "tuned" or rng.random() < 0.8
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
        route=route,
        cpu=rng.choice(cpus),
        # LLVM's optimizer takes most of the time, and TVM's own passes run without it too.
        llvm_level=rng.choice([0, 0, 0, 2]),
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
