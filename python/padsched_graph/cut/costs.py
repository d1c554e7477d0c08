"""What the cut and a stored pad each add to the library's convolution.

Estimates count multiply-adds. The constants are rough, and no value depends on one.
"""

import time
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import torch

from padsched_graph.cut.edges import add_halo, redo_rim
from padsched_graph.cut.geometry import Layer, strips_of

# To read an element from memory and write it back.
_PASS = 28
# A strip is too thin for the library's best blocking,
_STRIP_SLOWDOWN = 1.5
# its elements are moved several times,
_STRIP_PASSES = 4
# and it takes a dozen calls from Python.
_STRIP_CALLS = 12e6
_TURNS = 5


class Work(NamedTuple):
    """One convolution, at the sizes that were traced."""

    layer: Layer
    shape: tuple[int, ...]
    weight_shape: Sequence[int]
    is_gradient: bool

    @property
    def output_shape(self) -> list[int]:
        sizes = (axis.outputs(self.shape[axis.number]) for axis in self.layer.in_order())
        return [self.shape[0], self.weight_shape[0], *sizes]


class Shares(NamedTuple):
    """Of the convolution's own time."""

    edges: float
    one_pass: float
    """Over the input."""


def estimated(work: Work) -> Shares:
    outputs, terms = work.output_shape, prod(work.weight_shape[1:])
    edges, axes = 0.0, work.layer.in_order()
    for strip in strips_of(work.layer.text(), work.shape):
        sizes = ((strip.shape[axis.number] - axis.reach) // axis.stride + 1 for axis in axes)
        edges += _STRIP_SLOWDOWN * strip.shape[0] * outputs[1] * prod(sizes) * terms + _STRIP_CALLS
        edges += _PASS * (_STRIP_PASSES * prod(strip.shape) + prod(work.weight_shape))
    # A narrow convolution waits for memory.
    whole = max(prod(outputs) * terms, _PASS * (prod(work.shape) + prod(outputs)) / 2)
    return Shares(edges / whole, _PASS * prod(work.shape) / whole)


def _seconds(run: Callable[[], object], device: Any) -> float:
    times = []
    for _ in range(_TURNS):
        start = time.perf_counter()
        run()
        torch.get_device_module(device).synchronize(device)
        times.append(time.perf_counter() - start)
    return min(times)


def measured(work: Work, dtype: Any, device: Any) -> Shares:
    """On tensors of its own, with channels last."""
    x, weight, y = (
        torch.empty_permuted(s, [0, *range(2, len(s)), 1], dtype=dtype, device=device).fill_(0.01)
        for s in (work.shape, work.weight_shape, work.output_shape)
    )
    axes, text = work.layer.in_order(), work.layer.text()
    steps = zip(*((a.stride, a.library_width, a.dilation) for a in axes), strict=True)
    options = (*steps, False, [0] * len(axes), work.layer.groups)
    whole = torch.convolution(x, weight, None, *options)
    runs = (
        lambda: (
            add_halo(x, y, weight, text)
            if work.is_gradient
            else redo_rim(whole, x, weight, None, text)
        ),
        x.clone,
        lambda: torch.convolution(x, weight, None, *options),
    )
    edges, one_pass, own = (_seconds(run, device) for run in runs)
    return Shares(edges / own, one_pass / own)
