"""Kernels of image, audio and physics codes, each written once for numpy, TVM and Halide."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any, Protocol, TypeAlias

# Gives the value at a channel, a row and a column.
Image: TypeAlias = Any


class Library(Protocol):
    def extend(self, image: Image, mode: str, rows: int, columns: int) -> Image:
        """The same image, which may now be read that far outside."""
        ...

    def define(self, like: Image, value: Callable[..., Any], zoom: float = 1) -> Image:
        """A stage, with `zoom` times the rows and the columns of `like`."""
        ...

    def call(self, name: str, *operands: Any) -> Any:
        """`select`, `min`, `max` or an elementary function."""
        ...

    def total(self, count: int, term: Callable[[Any], Any]) -> Any:
        """A sum in a loop, which must be the whole value of its stage."""
        ...


Recipe = Callable[[Library, Image], Image]
Formula = Callable[[Callable[..., Any], Callable[[int, int], Any]], Any]
_BINOMIAL = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
_CUBIC = (-0.0234375, 0.2265625, 0.8671875, -0.0703125)
_NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))


def zoomed(size: Any, zoom: float) -> Any:
    return size * int(zoom) if zoom >= 1 else size // int(1 / zoom)


def _add(terms: Any) -> Any:
    return reduce(lambda a, b: a + b, terms)


def _square(reach: int) -> list[tuple[int, int]]:
    return list(product(range(-reach, reach + 1), repeat=2))


def _stencil(mode: str, rows: int, columns: int, formula: Formula) -> Recipe:
    """`formula` takes the library's `call`, and the tap at an offset."""

    def recipe(library: Library, image: Image) -> Image:
        wide = library.extend(image, mode, rows, columns)
        return library.define(
            image, lambda c, y, x: formula(library.call, lambda i, j: wide(c, y + i, x + j))
        )

    return recipe


def _then(*recipes: Recipe) -> Recipe:
    return lambda library, image: reduce(lambda x, step: step(library, x), recipes, image)


def _row_filter(mode: str, weights: Sequence[float], after: Callable[..., Any]) -> Recipe:
    reach = len(weights) - 1
    return _stencil(
        mode, 0, reach, lambda f, at: after(f, _add(at(0, -k) * w for k, w in enumerate(weights)))
    )


def _laplacian(at: Any) -> Any:
    return _add(at(*offset) for offset in _NEIGHBOURS) - at(0, 0) * 4.0


def _box(at: Any) -> Any:
    return _add(at(*offset) for offset in _square(1)) * (1 / 9)


def _sobel(f: Any, at: Any) -> Any:
    across = _add((at(k, 1) - at(k, -1)) * (2.0 - abs(k)) for k in (-1, 0, 1))
    down = _add((at(1, k) - at(-1, k)) * (2.0 - abs(k)) for k in (-1, 0, 1))
    return f("sqrt", across * across + down * down)


def _median(f: Any, at: Any) -> Any:
    """Of each column's median, the largest minimum and the smallest maximum."""

    def middle(a: Any, b: Any, c: Any) -> Any:
        return f("max", f("min", a, b), f("min", f("max", a, b), c))

    def extreme(name: str, values: Any) -> Any:
        return reduce(lambda a, b: f(name, a, b), values)

    columns = [[at(i, j) for i in (-1, 0, 1)] for j in (-1, 0, 1)]
    low = extreme("max", (extreme("min", column) for column in columns))
    high = extreme("min", (extreme("max", column) for column in columns))
    return middle(low, middle(*(middle(*column) for column in columns)), high)


def _bilateral(f: Any, at: Any) -> Any:
    gaps = {offset: at(*offset) - at(0, 0) for offset in _square(2)}
    weights = {(i, j): f("exp", d * d * -8.0 - (i * i + j * j) / 8) for (i, j), d in gaps.items()}
    return _add(at(*offset) * weight for offset, weight in weights.items()) / _add(weights.values())


def _diffusion(f: Any, at: Any) -> Any:
    gaps = [at(*offset) - at(0, 0) for offset in _NEIGHBOURS]
    return at(0, 0) + _add(d * f("exp", d * d * -4.0) for d in gaps) * 0.2


def _life(f: Any, at: Any) -> Any:
    count = _add(f("floor", at(*offset) * 1.5) for offset in _square(1))
    return f("select", count == 3.0, at(0, 1), f("select", count == 4.0, at(0, 0), count))


def _wave(_: Any, at: Any) -> Any:
    far = _add(at(2 * i, 2 * j) for i, j in _NEIGHBOURS)
    return at(0, 0) * 0.5 + _add(at(*offset) for offset in _NEIGHBOURS) * (2 / 15) - far / 120.0


def _demosaic(library: Library, image: Image) -> Image:
    """Each channel of the mosaic gives another colour."""
    wide, f = library.extend(image, "reflect", 1, 1), library.call

    def pixel(c: Any, y: Any, x: Any) -> Any:
        def tile(*four: Any) -> Any:
            rows = (f("select", x % 2 == 0, *pair) for pair in (four[:2], four[2:]))
            return f("select", y % 2 == 0, *rows)

        own = wide(c, y, x)
        across = (wide(c, y, x - 1) + wide(c, y, x + 1)) * 0.5
        down = (wide(c, y - 1, x) + wide(c, y + 1, x)) * 0.5
        corners = _add(wide(c, y + i, x + j) for i, j in product((-1, 1), repeat=2)) * 0.25
        cross = (across + down) * 0.5
        others = f("select", c == 1, tile(cross, own, own, cross), tile(corners, down, across, own))
        return f("select", c == 0, tile(own, across, down, corners), others)

    return library.define(image, pixel)


def _red_black(library: Library, image: Image) -> Image:
    wide = library.extend(image, "replicate", 1, 1)

    def pixel(c: Any, y: Any, x: Any) -> Any:
        mean = _add(wide(c, y + i, x + j) for i, j in _NEIGHBOURS) * 0.25
        return library.call("select", (y + x) % 2 == 0, mean, wide(c, y, x))

    return library.define(image, pixel)


def _doubled(weights: Sequence[float]) -> Recipe:
    """An odd position has the weights of an even one, reversed."""
    reach = len(weights) // 2

    def recipe(library: Library, image: Image) -> Image:
        wide = library.extend(image, "replicate", reach, reach)

        def along(position: Any, tap: Callable[[Any], Any]) -> Any:
            first = (position + 1) // 2 - reach
            return _add(
                tap(first + k) * library.call("select", position % 2 == 0, *pair)
                for k, pair in enumerate(zip(weights, reversed(weights), strict=True))
            )

        return library.define(
            image, lambda c, y, x: along(y, lambda i: along(x, lambda j: wide(c, i, j))), zoom=2
        )

    return recipe


def _halved(library: Library, image: Image) -> Image:
    wide, taps = library.extend(image, "reflect", 2, 2), list(enumerate(_BINOMIAL, -2))

    def pixel(c: Any, y: Any, x: Any) -> Any:
        return _add(_add(wide(c, 2 * y + i, 2 * x + j) * w for j, w in taps) * v for i, v in taps)

    return library.define(image, pixel, zoom=0.5)


def _pyramid_level(library: Library, image: Image) -> Image:
    smooth = _doubled((0.25, 0.75))(library, _halved(library, image))
    return library.define(image, lambda c, y, x: image(c, y, x) - smooth(c, y, x))


def _window_scores(library: Library, image: Image) -> Image:
    """Each row is a query, and a key for the 64 queries from it on."""
    keys = library.extend(image, "constant", 63, 0)
    return library.define(
        image, lambda c, y, x: library.total(64, lambda d: image(c, y, d) * keys(c, y - 63 + x, d))
    )


_JACOBI = _stencil("circular", 1, 1, lambda f, at: at(0, 0) + _laplacian(at) * 0.2)
_LOW_PASS = [math.sin(math.pi * (k + 1) / 17) / 11 for k in range(16)]
_PHOTO, _SIGNALS, _GRID = (3, 512, 768), (1, 256, 4096), (1, 1000, 1000)

KERNELS: dict[str, tuple[tuple[int, int, int], Recipe]] = {
    "box 3x3": (_PHOTO, _stencil("replicate", 1, 1, lambda f, at: _box(at))),
    "sharpen": (_PHOTO, _stencil("reflect", 1, 1, lambda f, at: at(0, 0) - _laplacian(at))),
    "Sobel magnitude": (_PHOTO, _stencil("reflect", 1, 1, _sobel)),
    "median 3x3": (_PHOTO, _stencil("replicate", 1, 1, _median)),
    "dilation 5x5": (
        _PHOTO,
        _stencil(
            "replicate",
            2,
            2,
            lambda f, at: reduce(lambda a, b: f("max", a, b), (at(*o) for o in _square(2))),
        ),
    ),
    "bilateral 5x5": ((1, 256, 384), _stencil("reflect", 2, 2, _bilateral)),
    "anisotropic diffusion": (_GRID, _stencil("symmetric", 1, 1, _diffusion)),
    "blur and gamma": (_PHOTO, _stencil("reflect", 1, 1, lambda f, at: f("pow", _box(at), 0.4545))),
    "blur and logarithm": (_PHOTO, _stencil("reflect", 1, 1, lambda f, at: f("log", _box(at)))),
    "Bayer demosaic": (_PHOTO, _demosaic),
    "bilinear 2x": ((3, 256, 384), _doubled((0.25, 0.75))),
    "bicubic 2x": ((3, 256, 384), _doubled(_CUBIC)),
    "Gaussian half": (_PHOTO, _halved),
    "Laplacian pyramid level": (_PHOTO, _pyramid_level),
    "FIR of 16 taps": (_SIGNALS, _row_filter("constant", _LOW_PASS, lambda f, s: s)),
    "pre-emphasis": (_SIGNALS, _row_filter("replicate", (1.0, -0.97), lambda f, s: s)),
    "filter and soft clip": (_SIGNALS, _row_filter("reflect", _CUBIC, lambda f, s: f("tanh", s))),
    "causal convolution and SiLU": (
        _SIGNALS,
        _row_filter("constant", _CUBIC, lambda f, s: s / (f("exp", s * -1.0) + 1.0)),
    ),
    "causal convolution and GELU": (
        _SIGNALS,
        _row_filter("constant", _CUBIC, lambda f, s: s * 0.5 * (f("erf", s * 0.70710678) + 1.0)),
    ),
    "sliding-window attention scores": ((1, 1024, 64), _window_scores),
    "Jacobi on a torus": (_GRID, _JACOBI),
    "three Jacobi steps": (_GRID, _then(_JACOBI, _JACOBI, _JACOBI)),
    "red-black sweep": (_GRID, _red_black),
    "wave of fourth order": (_GRID, _stencil("constant", 2, 2, _wave)),
    "sine-Gordon": (
        _GRID,
        _stencil("circular", 1, 1, lambda f, at: _laplacian(at) - f("sin", at(0, 0))),
    ),
    "cellular automaton": (_GRID, _stencil("circular", 1, 1, _life)),
}
