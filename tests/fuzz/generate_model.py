"""Draws a model for torch or ONNX."""

import random
from collections.abc import Sequence
from dataclasses import replace

from tests.fuzz.layers import (
    Convolution,
    Crop,
    Difference,
    Layer,
    Padding,
    Pointwise,
    Pool,
    Width,
    WrapByCat,
    is_exact,
)
from tests.fuzz.model import Model

_SIZES = [4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 33, 40]


class _LayerDrawer:
    def __init__(self, rng: random.Random, model: Model) -> None:
        self.rng, self.model, self.rank = rng, model, len(model.shape) - 2

    def axis(self) -> int:
        return 2 + self.rng.randrange(self.rank)

    def computed_widths(self) -> tuple[Width, Width]:
        """As models work them out from a size."""
        rng, step = self.rng, self.rng.choice([2, 3, 4, 8])
        to_multiple = ("%", ("-", step, ("%", "n", step)), step)
        rounded_up = ("-", ("*", ("//", ("+", "n", step - 1), step), step), "n")
        total = ("+", rng.choice([to_multiple, rounded_up]), rng.randint(0, 2))
        choices = [
            (0, to_multiple),
            (("//", total, 2), ("-", total, ("//", total, 2))),
            (("//", "n", 4), ("+", ("//", "n", 3), ("//", "n", 5))),
        ]
        if self.model.route == "onnx":  # torch would fix the size to decide the test.
            choices.append((1, ("if", ("==", ("%", "n", 2), 0), 1, 2)))
        return rng.choice(choices)

    def padding(self) -> Layer:
        rng, numbers = self.rng, [0, 1, 1, 1, 2, 2, 3, *[-1] * (self.rng.random() < 0.3)]
        widths = [tuple(rng.choices(numbers, k=2)) for _ in range(self.rank)]
        earlier = [layer.widths for layer in self.model.stages if isinstance(layer, Padding)]
        # A width that is computed from a computed size takes many seconds to build.
        is_first = all(isinstance(n, int) for each in earlier for pair in each for n in pair)
        if is_first and rng.random() < 0.35:
            widths[self.axis() - 2] = self.computed_widths()
        mode = rng.choice(["constant", "reflect", "reflect", "replicate", "circular"])
        return Padding(tuple(widths), mode, rng.choice([0, 0, 1, 7]) if mode == "constant" else 0)

    def window(self, may_be_same: bool) -> tuple[tuple, int, tuple | str]:
        rng = self.rng
        taps = tuple(rng.choices([1, 2, 3, 3, 3, 5], k=self.rank))
        own = tuple(rng.randint(0, count // 2) for count in taps)
        same = ["SAME_UPPER", *["SAME_LOWER"] * (self.model.route == "onnx")] * may_be_same
        return taps, rng.choice([1, 1, 2, 3]), rng.choice([(0,) * self.rank] * 2 + [own, *same])

    def convolution(self) -> Layer:
        taps, stride, padding = self.window(may_be_same=True)
        is_same = isinstance(padding, str)
        # torch has no SAME with a stride, and onnxruntime none with a dilation.
        stride = 1 if is_same and self.model.route != "onnx" else stride
        dilation = 1 if is_same else self.rng.choice([1, 1, 1, 2])
        return Convolution(taps, stride, padding, dilation, self.rng.choice([0, 0, 2, 5, 8]))

    def pool(self) -> Layer:
        rng = self.rng
        taps, stride, padding = self.window(may_be_same=self.model.route == "onnx")
        kind = rng.choice(["max", "max", "average"])
        rounds_up = not isinstance(padding, str) and rng.random() < 0.2
        return Pool(taps, stride, padding, 1, kind, rounds_up, not rounds_up and rng.random() < 0.5)

    def layer(self, must_pad: bool) -> Layer:
        rng = self.rng
        if must_pad:
            return self.padding()
        layers = [
            self.padding(),
            Crop(self.axis(), rng.randint(0, 2), rng.randint(1, 2)),
            WrapByCat(self.axis(), rng.randint(1, 2)),
        ]
        if "float" in self.model.dtype:
            layers += [self.convolution(), self.convolution(), self.pool(), self.pool()]
            layers += [Pointwise(rng.choice(["relu", "abs", "neg", "double", "exp"]))]
        return rng.choice([*layers, Difference(self.axis(), rng.randint(1, 2))])


def generate_model(rng: random.Random, seed: int, cpus: Sequence[str], route: str) -> Model:
    # onnxruntime lacks most operators for other types.
    others = ["int32"] if route == "onnx" else ["float64", "int32", "uint8"]
    dtype = rng.choice(["float32"] * 7 + others)
    shape = (rng.choice([1, 2]), rng.choice([1, 2, 3, 4, 8]))
    shape += tuple(rng.choices(_SIZES, k=rng.choice([1, 2, 2])))
    axes = range(2, len(shape))
    symbolic = tuple(sorted(set(rng.choices(axes, k=2)))) if rng.random() < 0.45 else ()
    other_shapes = tuple(
        tuple(rng.choice(_SIZES) if axis in symbolic else size for axis, size in enumerate(shape))
        # torch.compile may build anew for each.
        for _ in range((2 if route == "compile" else 5) * bool(symbolic))
    )
    model = Model(
        shape,
        dtype,
        (),
        route,
        symbolic,
        other_shapes,
        # ONNX does not say what its operators do with NaN.
        is_wild="float" in dtype and route != "onnx" and rng.random() < 0.2,
        cpu=rng.choice(cpus),
        llvm_level=rng.choice([0, 0, 0, 3]),
        threads=rng.choice([1, 2]),
        seed=seed,
    )
    count = rng.choice([1, 2, 2, 3] if symbolic else [1, 2, 2, 3, 3, 4])
    pad_at = rng.randrange(max(count - 1, 1))
    while len(model.stages) < count:
        layer = _LayerDrawer(rng, model).layer(len(model.stages) == pad_at)
        longer = replace(model, stages=(*model.stages, layer))
        if longer.is_defined(shape) and (is_exact(layer) or len(longer.stages) == count):
            model = longer
    may_train = route == "compile" and "float" in dtype and is_exact(model.stages[-1])
    return replace(model, has_gradient=may_train and not model.is_wild and rng.random() < 0.4)
