"""`torch.compile(model, backend="padsched")`."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch

from padsched._base import torch_version
from padsched._frontends.aten.nodes import calls_in, example_of, name_of
from padsched._torch.circular import keep_circular_pads_whole
from padsched._torch.constants import fold_constants
from padsched._torch.partition import has_effect, replace_subgraphs
from padsched._torch.subgraph import Subgraph
from padsched._torch.timing import Run, least_seconds, timing_key

_LOG = logging.getLogger("padsched.torch")


def _measures(mode: str | None, options: Mapping[str, Any]) -> bool:
    if mode not in (None, "default"):
        raise ValueError(f"padsched has no mode {mode!r}. Leave `mode` out")
    if unknown := sorted(set(options) - {"measure"}):
        raise ValueError(f"padsched has no option {unknown[0]!r}. Its one option is 'measure'")
    measures = options.get("measure", True)
    if not isinstance(measures, bool):
        raise TypeError(f"the option 'measure' must be True or False, not {measures!r}")
    return measures


def _is_worth_tracing(module: Any) -> bool:
    """It must pad, and torch cannot trace a pad whose widths are tensors."""
    pads = [node for node in calls_in(module.graph) if "pad" in name_of(node)]
    examples = (example_of(each) for node in pads for each in node.all_input_nodes)
    return bool(pads) and not any(isinstance(x, torch.Tensor) and x.ndim == 0 for x in examples)


def _can_run_twice(aten: Any) -> bool:
    """Whether it changes no input, draws no random number and has no effect."""
    return not torch_version.changes_an_input() and not any(map(has_effect, calls_in(aten.graph)))


def _faster_of(compiled: Run, eager: Run) -> Run:
    """Tracing turns a write in place into a copy, which may cost more than the subgraphs gain."""
    choices: dict[Any, Run] = {None: compiled}

    def run(*arguments: Any) -> Any:
        key = timing_key(sum(x.numel() for x in arguments if isinstance(x, torch.Tensor)))
        if key not in choices:
            compiled(*arguments)  # Builds and times its subgraphs.
            ours, theirs = least_seconds([compiled, eager], arguments)
            choices[key] = compiled if ours < theirs else eager
            if theirs <= ours:
                message = "The whole graph stays in torch. It takes %.0f us there, against %.0f us."
                _LOG.info(message, theirs * 1e6, ours * 1e6, extra={"is_whole_graph": True})
        return choices[key](*arguments)

    return run


def compile_graph(
    module: Any, inputs: Any, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    """Compiles each pad and the work around it, in both directions. The rest stays in torch."""
    measures = _measures(mode, options or {})
    if not _is_worth_tracing(module):
        return module.forward
    is_repeatable = False

    def compile_aten(aten: Any, _: Any) -> Any:
        fold_constants(aten)
        replace_subgraphs(aten, lambda graph: Subgraph(graph, measures))
        return torch_version.make_boxed_func(aten.forward)

    def for_inference(aten: Any, inputs: Any) -> Any:
        nonlocal is_repeatable
        is_repeatable = _can_run_twice(aten)
        return compile_aten(aten, inputs)

    keep_circular_pads_whole(module)
    trace = torch_version.aot_autograd(fw_compiler=compile_aten, inference_compiler=for_inference)
    trains = torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs)
    # torch's own backward kernel of a resize takes no symbolic size.
    needs_gathers = trains and any(isinstance(x, torch.SymInt) for x in inputs)
    with nullcontext() if needs_gathers else torch_version.resizes_kept_whole():
        compiled = trace(module, inputs)
    return _faster_of(compiled, module.forward) if measures and is_repeatable else compiled
