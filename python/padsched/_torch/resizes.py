"""Keeps each resize one call. torch traces it as gathers, which are many times slower."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._decomp.decompositions import upsample_compute_output_size

_KINDS = "nearest1d nearest2d nearest3d linear1d bilinear2d bicubic2d trilinear3d"
_RESIZES = [getattr(torch.ops.aten, f"upsample_{kind}") for kind in _KINDS.split()]
_TRACING_KEYS = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)


def _with_sizes(resize: Any, x: Any, sizes: Any, *rest: Any) -> Any:
    *flags, factors = rest
    sizes = upsample_compute_output_size(x.size(), sizes, factors)
    return resize.default(x, sizes, *flags, *(factors or ()))


@contextmanager
def resizes_kept_whole() -> Iterator[None]:
    """torch compiles one graph at a time, so no other trace sees the change."""
    saved = {each: dict(each.py_kernels) for r in _RESIZES for each in (r.default, r.vec)}
    try:
        for resize in _RESIZES:
            for key in _TRACING_KEYS:
                resize.default.py_kernels.pop(key, None)
                resize.vec.py_kernels[key] = partial(_with_sizes, resize)
        for each in saved:
            each._dispatch_cache.clear()
        yield
    finally:
        for each, kernels in saved.items():
            each.py_kernels = kernels
            each._dispatch_cache.clear()
