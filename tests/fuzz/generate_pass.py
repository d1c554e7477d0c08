"""Draws a program that a GPU could run in one pass: filters, several outputs, and reductions."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tests.fuzz.cases import UnfitError
from tests.fuzz.program import Program
from tests.fuzz.stages import Compute, Pad, Window

_TAPS = [(1, 3), (3, 1), (3, 3), (3, 3), (5, 5), (2, 2), (4, 3), (1, 11), (11, 1), (8, 7), (1, 37)]


class _Drawer:
    def __init__(self, rng, program, axes, modes):
        self.rng, self.program, self.axes, self.modes = rng, program, axes, modes
        self.rank, self.stages = len(program.shape), []

    def add(self, stage):
        self.stages.append(stage)
        return len(self.stages)

    def window(self, source, taps, stride=1):
        reducer = self.rng.choice(["sum", "sum", "min", "max"])
        spans = tuple((count, stride if count > 1 else 1, 1) for count in taps)
        return self.add(
            Window(source, spans, reducer, reducer == "sum" and self.rng.random() < 0.3)
        )

    def filters(self, source):
        """One or two of the same pad. One may be separable."""
        rng, chosen = self.rng, dict(zip(self.axes, self.rng.choice(_TAPS), strict=False))
        taps = [chosen.get(axis, 1) for axis in range(self.rank)]
        widths = tuple((count // 2, (count - 1) // 2) for count in taps)
        pad = self.add(Pad(source, widths, rng.choice(self.modes)))
        if rng.random() < 0.3:
            return [self.window(pad, taps), self.window(pad, taps)]
        if rng.random() < 0.4:
            return [self.window(pad, taps, rng.choice([1, 1, 1, 2]))]
        for axis in rng.sample(self.axes, len(self.axes)):
            pad = self.window(pad, [n if other == axis else 1 for other, n in enumerate(taps)])
        return [pad]

    def combined(self, a, b):
        taps = tuple((source, (0,) * self.rank) for source in (a, b))
        formula = (self.rng.choice(["-", "+", "max"]), ("tap", 0), ("tap", 1))
        return self.add(Compute(taps, formula, self.program.dtype))

    def reductions(self, sources):
        rng = self.rng
        reduced = rng.sample(range(self.rank), rng.randint(1, self.rank))
        spans = tuple(None if axis in reduced else (1, 1, 1) for axis in range(self.rank))
        return [self.add(Window(s, spans, rng.choice(["sum", "min", "max"]))) for s in sources]

    def draw(self):
        rng, latest = self.rng, [0]
        for _ in range(rng.choice([1, 1, 2, 2, 3])):
            source = rng.choice(latest)
            latest = self.filters(source)
            if rng.random() < 0.4:
                latest = [self.combined(latest[0], latest[1] if latest[1:] else source)]
        if rng.random() < 0.5:
            totals = self.reductions(rng.choices(latest, k=rng.choice([1, 1, 2])))
            if rng.random() < 0.4:
                self.combined(totals[0], totals[-1])
        returned = tuple(n for n in range(1, len(self.stages)) if rng.random() < 0.12)
        return replace(self.program, stages=tuple(self.stages), also_returned=returned)


def one_pass(rng: random.Random, blank: Program, modes: Sequence[str]) -> Program:
    """`blank` has the type, the route and the seed."""
    while True:
        outer, channels = rng.choice([(), (), (2,), (3, 1)]), rng.choice([(), (), (), (3,), (8,)])
        count = rng.choice([1, 2, 2, 2])
        axes = [len(outer) + axis for axis in range(count)]
        sides = [1, 2, 3, 5, 16, 33, 40, 61, 72] if count == 2 else [1, 4, 70, 1000, 2051]
        shapes = [(*outer, *rng.choices(sides, k=count), *channels) for _ in range(5)]
        program = replace(blank, shape=max(shapes[:2], key=sum))
        if rng.random() < 0.3:
            program = replace(program, symbolic=tuple(axes), other_shapes=tuple(shapes))
        program = _Drawer(rng, program, axes, rng.choice([modes, [rng.choice(modes)]])).draw()
        with suppress(UnfitError):
            program.values(program.shape)
            return program
