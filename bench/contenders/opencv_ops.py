"""Pads and stencils in OpenCV. It takes one image at a time, so NCHW costs a call per plane."""

from functools import partial

import cv2
import numpy as np

from bench.spec import Call, NotApplicableError, Program, python_call
from bench.suites.pads import Pad
from bench.suites.stencils import SHIFT, Stencil

BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
    "replicate": cv2.BORDER_REPLICATE,
    "symmetric": cv2.BORDER_REFLECT,
    "circular": cv2.BORDER_WRAP,
}


def pad(pad: Pad, threads: int) -> dict[str, Program]:
    """`copyMakeBorder`. A batch of signals is one image, padded left and right."""
    if len(pad.axes) > 2:
        raise NotApplicableError("copyMakeBorder pads two axes at most")
    cv2.setNumThreads(threads)
    columns = pad.axes[-1]
    widths = (*pad.widths[columns - 1], *pad.widths[columns])

    def images(array: np.ndarray) -> np.ndarray:
        bits = array.view(np.uint16) if array.dtype == np.float16 else array
        return bits.reshape(-1, *array.shape[columns - 1 :])

    def bind(x: np.ndarray, out: np.ndarray) -> Call:
        calls = [
            partial(cv2.copyMakeBorder, source, *widths, BORDERS[pad.mode], target)
            for source, target in zip(images(x), images(out), strict=True)
        ]
        return python_call(lambda: [call() for call in calls])

    return {"": Program(bind)}


def stencil(stencil: Stencil, threads: int) -> dict[str, Program]:
    """`filter2D`, `blur` or `dilate`, each with its own border handling."""
    if stencil.stride != 1:
        raise NotApplicableError("its filters have no stride")
    if stencil.pad.channels_last:
        raise NotApplicableError("its filters share one kernel between interleaved channels")
    cv2.setNumThreads(threads)
    window = (1, *stencil.window)[-2:]
    # OpenCV rounds to nearest. This offset makes that truncate, as a shift does.
    scale, delta = (2.0**-SHIFT, 2.0 ** -(SHIFT + 1) - 0.5) if stencil.integer else (1.0, 0.0)

    def bind(x: np.ndarray, *rest: np.ndarray) -> Call:
        *weights, out = rest
        calls = []
        for channel in range(stencil.channels):
            source, target = np.atleast_2d(x[0, channel], out[0, channel])
            if stencil.op == "filter":
                taps = weights[0][channel].reshape(window).astype(np.float32) * scale
                op = partial(cv2.filter2D, source, -1, taps, delta=delta)
            elif stencil.op == "avg":
                op = partial(cv2.blur, source, window[::-1])
            else:
                op = partial(cv2.dilate, source, np.ones(window, np.uint8))
            calls.append(partial(op, dst=target, borderType=BORDERS[stencil.mode]))
        return python_call(lambda: [call() for call in calls])

    return {"": Program(bind)}
