"""A stand-in for the GPU, which runs the same source from the same arguments on the CPU."""

import ctypes
import math
import re
import time
from collections.abc import Callable
from pathlib import Path

from bench.cuda.bundle import Launch, kernel_names
from bench.cuda.compiler import Recipe

_MAX_GRID = (2**31 - 1, 65535, 65535)
_MAX_BLOCK = (1024, 1024, 64)
_MAX_THREADS = 1024


def can_run(source: str) -> bool:
    """A warp's threads do not run together here."""
    return not re.search(r"\b__(syncwarp|shfl\w*)\(", source)


def _with_shim(text: str) -> str:
    shim = Path(__file__).with_name("host_shim.h").read_text()
    text = re.sub(r"__shared__ ((?:alignas\(\d+\) )?)", r"\1static ", text)
    return "\n".join([shim, text, *(f"DEFINE_LAUNCHER({kernel})" for kernel in kernel_names(text))])


# nvcc only passes this to the C++ compiler, with the path of CUDA's headers. A misaligned vector
# access traps, as it does on a GPU.
RECIPE = Recipe(
    (
        *("-x", "c++", "-std=c++17", "-O1", "--shared", "--cudart=none", "--cudadevrt=none"),
        "-Xcompiler=-fPIC,-fno-strict-aliasing",
        "-Xcompiler=-fsanitize=alignment,-fsanitize-undefined-trap-on-error",
    ),
    ".so",
    _with_shim,
)


class Host:
    """Has the members of `Gpu`. Its times say nothing about a GPU's."""

    torch_device = "cpu"
    graph_launches = 1
    graph_bytes = 1
    cache_bytes = 0

    def __init__(self) -> None:
        self.description = {"machine": "the CPU (dry run)"}

    def launcher(self, binary: Path, launch: Launch) -> Callable[[int], None]:
        extents = (*launch.grid, *launch.block)
        limits = zip(extents, _MAX_GRID + _MAX_BLOCK, strict=True)
        if math.prod(launch.block) > _MAX_THREADS or not all(0 < n <= most for n, most in limits):
            raise ValueError(f"CUDA refuses a grid of {launch.grid} blocks of {launch.block}")
        function = ctypes.CDLL(str(binary))[f"launch_{launch.kernel}"]
        dimensions = (ctypes.c_uint * 6)(*extents)
        return lambda arguments: function(dimensions, ctypes.c_void_p(arguments))

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        work()
        return work

    def time(self, replay: Callable[[], None]) -> list[float]:
        start = time.perf_counter()
        replay()
        return [time.perf_counter() - start]

    def is_usable(self) -> bool:
        return True
