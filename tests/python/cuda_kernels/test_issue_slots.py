"""A pad's thread has few enough instructions for an H100 to run it at the speed of its memory."""

import padsched
import pytest
from gpu import CUDA, cuda_source, needs_nvcc
from support import MODES, pad_function
from tvm import te

from bench.cuda import sass

_MOST_FOR_16_BYTES = 120


def issued(shape, width, mode, dtype):
    function = pad_function(shape, {2: width, 3: width}, mode, dtype)
    return sass.count(cuda_source(padsched.optimize(function, CUDA)))["main_kernel"]


@needs_nvcc
@pytest.mark.parametrize("mode", MODES[1:])
def test_every_size_symbolic(mode):
    counts = issued([te.var(name, "int64") for name in "nchw"], 1, mode, "float32")
    assert counts.longest < _MOST_FOR_16_BYTES and not counts.calls


@needs_nvcc
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_the_interior_of_rows_of_bytes(mode):
    assert issued((8, 3, 720, 1280), 3, mode, "uint8").shortest < _MOST_FOR_16_BYTES
