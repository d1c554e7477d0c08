"""`torch.compile(model, backend="padsched")`."""

import copy
import logging
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from padsched_graph.aten.nodes import example_of
from padsched_graph.inductor import inductor_version, whole_pads
from padsched_graph.inductor.convolutions import cut_convolutions
from padsched_graph.inductor.layouts import has_stale_strides, is_dense, order_of
from padsched_graph.inductor.libraries import code_digest
from padsched_graph.inductor.log import LOG
from padsched_graph.inductor.rewrite import replace_regions

# Their code is not Python's, or rounds each 16-bit operation.
_EXCLUSIVE_OPTIONS = ("cpp_wrapper", "fx_wrapper", "emulate_precision_casts")


@dataclass(frozen=True)
class _JointPass(inductor_version.CustomGraphPass):  # type: ignore[misc]
    """Runs before the graph is split into forward and backward, and keys Inductor's caches."""

    measures: bool

    def __call__(self, graph: Any) -> None:
        # Frozen weights are packed, and joined with the calls that follow their convolution.
        if not (_exclusive_option() or inductor_version.config.freezing):
            cut_convolutions(graph, self.measures)
        _forget_unread_inputs(graph)

    def uuid(self) -> str:
        return f"padsched {code_digest()} {self.measures and torch.get_num_threads()}"


def _empty_like(x: Any) -> Any:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)


def _forget_unread_inputs(graph: Any) -> None:
    """The gradient of a convolution's input needs only that input's shape."""
    aten = torch.ops.aten
    for node in graph.find_nodes(op="call_function", target=aten.convolution_backward.default):
        x = example_of(node.args[1])
        if not node.args[10][1] and x.device.type == "cpu":
            with graph.inserting_before(node):
                like = graph.call_function(aten.empty_like.default, (node.args[1],))
            like.meta["val"] = x
            node.update_arg(1, like)
            inductor_version.replace_by_trace(like, _empty_like, like.args)


def _exclusive_option() -> str | None:
    return next((n for n in _EXCLUSIVE_OPTIONS if getattr(inductor_version.config, n)), None)


def _with_free_strides(x: Any) -> Any:
    """torch gives an activation that Inductor has laid out anew the strides of the first call.

    Inductor's own gradient of a convolution hides that, by fixing every size.
    """
    if not isinstance(x, torch.Tensor) or not has_stale_strides(x):
        return x
    if not is_dense(x):
        return x.as_strided(list(map(int, x.shape)), x.stride())
    with x.fake_mode:
        like = torch.empty_permuted(x.shape, order_of(x), dtype=x.dtype, device=x.device)
    return x.as_strided(x.shape, like.stride())


def _compile_aten(measures: bool, module: Any, inputs: Any, **options: Any) -> Any:
    if name := _exclusive_option():
        LOG.info("The graph stays with Inductor: no region runs under `%s`", name)
    else:
        replace_regions(module, measures)
    whole_pads.give_back_gradients(module)
    inputs = list(map(_with_free_strides, inputs)) if options.get("is_backward") else inputs
    # Our table has entries for gradients that are now Inductor's again, and it would refuse them.
    options.pop("get_decomp_fn", None)
    return inductor_version.compile_aten_graph(module, inputs, **options)


def _log_tensor_widths(module: Any) -> None:
    for node in module.graph.nodes:
        if node.target in inductor_version.PAD_FUNCTIONS:
            widths = map(example_of, node.all_input_nodes[1:])
            if any(isinstance(width, torch.Tensor) for width in widths):
                LOG.info("[%s] has a tensor for a width, which torch may not trace", node.name)


def _is_on_cpu(module: Any) -> bool:
    examples = map(example_of, module.graph.nodes)
    return all(x.device.type == "cpu" for x in examples if isinstance(x, torch.Tensor))


def _lack_of_the_machine(error: BaseException | None) -> BaseException | None:
    """Such as of disk space, or of a compiler."""
    while error is not None:
        if isinstance(error, OSError | inductor_version.InvalidCxxCompiler):
            return error
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return None


def compile_graph(
    module: Any, inputs: Any, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    """Inductor, with a kernel of ours for each pad and the work around it where that is faster."""
    options = dict(options or {})
    if not isinstance(measures := options.pop("measure", False), bool):
        raise TypeError(f"the option 'measure' must be True or False, not {measures!r}")
    measures &= not torch.are_deterministic_algorithms_enabled()
    settings = inductor_version.settings_of(mode, options)
    if _is_on_cpu(module):  # There eager torch's draws are the faster ones, and a seed holds.
        settings.setdefault("fallback_random", True)
    key = "joint_custom_post_pass"
    earlier, own = settings.get(key, getattr(inductor_version.config, key)), _JointPass(measures)
    # Alone if it can be, since torch 2.11, which the CUDA bundle runs under, takes no list.
    settings[key] = (*([earlier] if callable(earlier) else earlier), own) if earlier else own
    _log_tensor_widths(module)
    as_written = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
    whole_pads.keep_circular_pads_whole(module, measures)
    # A graph from the cache would not be rewritten, and so not be logged.
    logs = LOG.isEnabledFor(logging.INFO)
    with inductor_version.config.patch(settings):
        inner, table = partial(_compile_aten, measures), whole_pads.decompositions(measures)
    try:
        with inductor_version.without_graph_cache() if logs else nullcontext():
            return inductor_version.compile_dynamo_graph(module, inputs, inner, settings, table)
    except Exception as error:
        if (lack := _lack_of_the_machine(error)) is None:
            raise
        warnings.warn(f"padsched leaves a graph to eager torch: {lack}", stacklevel=1)
        return as_written.forward
