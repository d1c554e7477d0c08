"""A pad in numpy."""

from collections.abc import Iterator

import numpy as np

from bench.spec import Call, Program, python_call
from bench.suites.pads import Pad

Index = tuple[slice, ...]


def edges(pad: Pad) -> Iterator[tuple[int, Index, Index]]:
    """`(axis, edge, source)` in the order to fill them, once the interior is in the output.

    A mirrored edge is its source reversed along `axis`; a constant one has no use for it.
    """
    index = list(pad.interior)
    for axis in reversed(pad.axes):
        before, after = pad.widths[axis]
        end = before + pad.shape[axis]
        sources = {
            "reflect": [(before + 1, before), (end - after - 1, after)],
            "replicate": [(before, 1), (end - 1, 1)],
            "circular": [(end - before, before), (before, after)],
        }.get(pad.mode, [(before, before), (end - after, after)])
        for edge, (start, size) in zip((slice(before), slice(end, None)), sources, strict=True):
            outer, inner = index[:axis], index[axis + 1 :]
            yield axis, (*outer, edge, *inner), (*outer, slice(start, start + size), *inner)
        index[axis] = slice(None)


def pad(pad: Pad, threads: int) -> dict[str, Program]:
    """The copies that `numpy.pad` makes, less its allocation and set-up. On one thread."""

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        copies = [(out[pad.interior], x)]
        for axis, edge, source in edges(pad):
            values = np.zeros((), out.dtype) if pad.mode == "constant" else out[source]
            mirrored = pad.mode in ("reflect", "symmetric")
            copies.append((out[edge], np.flip(values, axis) if mirrored else values))
        return python_call(lambda: [np.copyto(*pair) for pair in copies])

    return {"": Program(bind)}
