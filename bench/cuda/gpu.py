"""Every call to CUDA: torch has the memory, the stream, graphs and events, and CuPy launches."""

import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch

from bench.cuda.bundle import Launch
from bench.spec import BenchError

_WARM_UP_SECONDS = 0.01
_SAMPLES = 15


class Gpu:
    """The current CUDA device."""

    torch_device = "cuda"
    # A graph is long enough to hide the cost of starting it once it has either of these.
    graph_launches = 256
    graph_bytes = 4 << 30

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise BenchError(f"torch {torch.__version__} finds no GPU; `--dry-run` needs none")
        import cupy

        self._driver = cupy.cuda.driver
        self._modules: dict[Path, int] = {}
        self._capturing = False
        # The default stream cannot be captured.
        self._stream = torch.cuda.Stream()
        torch.cuda.set_stream(self._stream)
        # Makes torch's context current, which the driver's calls need.
        torch.zeros(1, device="cuda")
        torch.cuda.synchronize()
        # TF32 would fail the check of float32 results.
        torch.backends.cudnn.allow_tf32 = False
        properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.cache_bytes = properties.L2_cache_size
        self.description = {
            "machine": properties.name,
            "arch": f"sm_{properties.major}{properties.minor}",
            "multiprocessors": str(properties.multi_processor_count),
            "l2_bytes": str(self.cache_bytes),
            "torch": str(torch.__version__),
            "cupy": cupy.__version__,
        }

    def launcher(self, binary: Path, launch: Launch) -> Callable[[int], None]:
        """A function that launches the kernel, given the address of its `void*[]` of arguments."""
        if binary not in self._modules:
            self._modules[binary] = self._driver.moduleLoad(str(binary))
        function = self._driver.moduleGetFunction(self._modules[binary], launch.kernel)
        setup = (*launch.grid, *launch.block, launch.shared_bytes, self._stream.cuda_stream)
        return lambda arguments: self._driver.launchKernel(function, *setup, arguments, 0)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """A function that replays the launches of `work`."""
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        self._capturing = True
        with torch.cuda.graph(graph, stream=self._stream):
            work()
        self._capturing = False
        return graph.replay

    def time(self, replay: Callable[[], None]) -> list[float]:
        """Seconds for each of several replays."""
        warm = time.monotonic() + _WARM_UP_SECONDS
        while time.monotonic() < warm:
            replay()
            torch.cuda.synchronize()
        events = [torch.cuda.Event(enable_timing=True) for _ in range(_SAMPLES + 1)]
        # The host queues ahead, behind a first replay that is not timed, so the GPU never waits.
        for event in events:
            replay()
            event.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) / 1e3 for start, end in pairwise(events)]

    def is_usable(self) -> bool:
        """False after a sticky error, or a capture that broke off."""
        try:
            torch.cuda.synchronize()
            return not self._capturing and torch.ones(1, device="cuda").item() == 1
        except RuntimeError:
            return False
