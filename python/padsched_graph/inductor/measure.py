"""Times a region against Inductor's code, or a cut against a copy, and keeps the result on disk.

All run on tensors that are made for the purpose, so the program's own are never touched.
"""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from padsched_graph.aten.nodes import example_of
from padsched_graph.aten.torch_version import example_size, formula_of, real_tensors
from padsched_graph.cut import costs
from padsched_graph.inductor import inductor_version
from padsched_graph.inductor.call import REGION
from padsched_graph.inductor.libraries import path_for, write_whole
from padsched_graph.inductor.regions import Region
from padsched_graph.inductor.whole_pads import PAD_BACKWARD, as_torch_would
from padsched_graph.inductor.writer import Written

_TURNS = 7
_LEAST_BATCH_SECONDS = 1e-3


def _stand_in(example: Any, order: Sequence[int]) -> Any:
    shape = list(map(example_size, example.shape))
    x = torch.empty_permuted(shape, order, dtype=example.dtype, device="cpu")
    # Of a generator of its own, so that the program's draws stay as they are.
    return x.copy_(torch.rand(shape, generator=torch.Generator().manual_seed(0), device="cpu") + 1)


def _as_written(root: Any, inputs: Sequence[Any], *tensors: Any) -> Any:
    known = dict(zip(inputs, tensors, strict=True))

    def value(node: Any) -> Any:
        example = example_of(node)
        if node in known or isinstance(example, torch.SymInt):
            return known[node] if node in known else example_size(example)
        if node.op == "get_attr":
            known[node] = getattr(node.graph.owning_module, node.target)
        elif node.op == "placeholder":  # A gradient's input, which only gives its shape.
            known[node] = torch.empty(list(map(example_size, example.shape)), dtype=example.dtype)
        else:
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), value)
            target = as_torch_would if node.target is PAD_BACKWARD else node.target
            known[node] = target(*args, **kwargs)
        return known[node]

    return value(root)


def _least_seconds(runs: Sequence[Callable[..., Any]], tensors: Sequence[Any]) -> list[float]:
    def seconds(run: Callable[..., Any]) -> float:
        start, count = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < _LEAST_BATCH_SECONDS or not count:
            run(*tensors)
            count += 1
        return spent / count

    turns = [[seconds(run) for run in runs] for _ in range(_TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def _kept(key: str, measure: Callable[[], Sequence[float]]) -> tuple[float, float]:
    path = path_for(f"{key} {torch.get_num_threads()}", ".times")
    try:
        first, second = map(float, json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        with real_tensors(), torch.no_grad():
            first, second = measure()
        write_whole(path, json.dumps([first, second]).encode())
    return first, second


def seconds_of_both(region: Region, written: Written) -> tuple[float, float]:
    """Ours, and Inductor's. At the sizes of the call that was traced, and on today's threads."""
    text, examples = written.program.text(), list(map(example_of, written.inputs))
    sizes = [n for node in region.members[-1].graph.nodes for n in _sizes_in(example_of(node))]
    hints = {formula_of(size): example_size(size) for size in sizes}
    numbers = [hints[symbol] for symbol in written.symbols]
    shapes = [list(map(example_size, example.shape)) for example in examples]

    def measure() -> list[float]:
        orders = (step.details["order"] for step in written.program.inputs)
        tensors = list(map(_stand_in, examples, orders))
        functions = (
            lambda *given: REGION(text, list(given), numbers),
            lambda *given: _as_written(region.members[-1], written.inputs, *given),
        )
        graphs = [inductor_version.make_fx(function)(*tensors) for function in functions]
        runs = [inductor_version.compile_alone(graph, tensors) for graph in graphs]
        return _least_seconds(runs, tensors)

    return _kept(f"{text} {shapes} {numbers}", measure)


def shares_of(work: costs.Work, result: Any) -> costs.Shares:
    """For a convolution with that result."""
    dtype, device = result.dtype, result.device
    model = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return costs.Shares(
        *_kept(f"{work} {dtype} {model}", lambda: costs.measured(work, dtype, device))
    )


def _sizes_in(example: Any) -> Sequence[Any]:
    return [example] if isinstance(example, torch.SymInt) else getattr(example, "shape", ())
