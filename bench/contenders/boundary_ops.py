"""The models of `boundaries` on any device. On a GPU they need no TVM."""

import logging
from collections import Counter
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np
import torch

from bench.spec import Call, Program, python_call
from bench.suites.boundaries import Bounded
from bench.torch_memory import kept_bytes, peak_bytes


def _compiled(problem: Bounded, library: str) -> Any:
    if library != "padsched":
        return problem.module() if library == "torch" else torch.compile(problem.module())
    # Not by its name, which torch knows only where padsched is installed.
    from padsched_graph.inductor.backend import compile_graph

    options = {"measure": problem.device != "cpu"}
    return torch.compile(problem.module(), backend=compile_graph, options=options)


def build(problem: Bounded, threads: int, library: str, has_zeros: bool) -> dict[str, Program]:
    torch.set_num_threads(threads)
    torch.compiler.reset()
    problem = replace(problem, has_zeros=has_zeros)
    module, example = _compiled(problem, library), problem.converted(torch.rand(problem.shape))
    step = problem.step(module)
    log, handler = logging.getLogger("padsched.torch"), BufferingHandler(10**6)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    step(example)
    log.removeHandler(handler)
    fates = Counter(pad.fate for record in handler.buffer for pad in getattr(record, "pads", ()))
    metrics = {**fates, "peak_mb": peak_bytes(lambda: step(example), example) / 1e6}
    if problem.trains:
        metrics["kept_mb"] = kept_bytes(lambda: module(example)) / 1e6

    def bind(given: np.ndarray, out: np.ndarray) -> Call:
        x = problem.converted(torch.from_numpy(given))

        def run() -> Any:
            result = step(x)
            torch.get_device_module(x.device).synchronize()
            return result

        return Call(python_call(run).time, lambda: np.copyto(out, run().float().cpu().numpy()))

    return {"": Program(bind, metrics)}
