"""Runs one subgraph of a graph, in TVM or in torch, whichever its first call finds faster."""

import logging
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import torch
import tvm
import tvm_ffi
from tvm import relax

from padsched._base.target import host_target
from padsched._base.torch_version import example_size
from padsched._frontends.aten.nodes import calls_in, example_of, name_of
from padsched._torch.libraries import load_library
from padsched._torch.lowering import Signature, lower_subgraph
from padsched._torch.timing import Run, least_seconds, timing_key
from padsched.relax._explain import explain_pads

_LOG = logging.getLogger("padsched.torch")
_ALIGNMENT = 64
# About what it takes to hand tensors to TVM and back.
_CALL_SECONDS = 30e-6


def _as_tvm_takes_it(tensor: Any) -> Any:
    if tensor.is_contiguous() and tensor.data_ptr() % _ALIGNMENT == 0 and not tensor.is_neg():
        return tensor.detach() if tensor.requires_grad else tensor
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _axis_order(example: Any) -> list[int] | None:
    """From the outermost in memory. Later views in the graph rely on it. None is the usual one."""
    strides = list(map(example_size, example.stride()))
    order = sorted(range(example.ndim), key=lambda axis: -strides[axis])
    moving = [axis for axis in order if not isinstance(n := example.shape[axis], int) or n > 1]
    return None if moving == sorted(moving) else order


class _Build:
    """A subgraph as TVM has compiled it, which is called with torch's tensors."""

    def __init__(self, signature: Signature, arguments: Sequence[Any]) -> None:
        mod = lower_subgraph(signature, arguments)
        library, self.is_reused = load_library(mod)
        self.pads = explain_pads(mod, host_target()) if _LOG.isEnabledFor(logging.INFO) else ()
        # A pool would keep a buffer of every size that it has seen.
        self._main = relax.VirtualMachine(library, tvm.cpu(), memory_cfg="naive")["main"]
        self._lock = threading.Lock()
        self._signature = signature
        self._orders = [_axis_order(example_of(node)) for node in signature.nodes[-1].args[0]]

    def __call__(self, *arguments: Any) -> list[Any]:
        tensors = [_as_tvm_takes_it(each) for each in arguments if not isinstance(each, int)]
        passed: list[Any] = [tvm_ffi.from_dlpack(tensor) for tensor in tensors]
        if self._signature.variable_numbers:
            passed.append(tvm_ffi.Shape(tuple(self._signature.numbers(arguments))))
        with self._lock:
            results = self._main(*passed)
        outputs, addresses = [], {tensor.data_ptr() for tensor in tensors}
        for result, order in zip(results, self._orders, strict=True):
            output = torch.from_dlpack(result)
            if order is not None:
                output = torch.empty_permuted(output.shape, order, dtype=output.dtype).copy_(output)
            elif output.data_ptr() in addresses:  # TVM makes a view of what changes nothing.
                output = output.clone()
            addresses.add(output.data_ptr())
            outputs.append(output)
        return outputs


class Subgraph:
    def __init__(self, module: Any, measures: bool) -> None:
        self._in_torch: Run = module.forward
        self._signature = Signature(module)
        self._measures = measures
        self._name = ", ".join(name_of(node).partition(".")[0] for node in calls_in(module.graph))
        self._builds: dict[Any, _Build | None] = {}
        self._choices: dict[Any, Run] = {}

    def __call__(self, *arguments: Any) -> Any:
        fixed = self._signature.fixed_values(arguments)
        sizes = [each.numel() for each in arguments if not isinstance(each, int)]
        if 0 in sizes:
            return self._in_torch(*arguments)
        key = fixed, timing_key(sum(sizes)) if self._measures else None
        if key not in self._choices:
            self._choices[key] = self._choose(fixed, arguments, measures=key[1] is not None)
        return self._choices[key](*arguments)

    def _built(self, fixed: Any, arguments: Sequence[Any]) -> _Build | None:
        if fixed not in self._builds:
            try:
                self._builds[fixed] = _Build(self._signature, arguments)
            except Exception as error:  # Whatever TVM cannot build, torch can still run.
                self._builds[fixed] = None
                warnings.warn(f"padsched leaves [{self._name}] to torch: {error}", stacklevel=1)
        return self._builds[fixed]

    def _choose(self, fixed: Any, arguments: Sequence[Any], measures: bool) -> Run:
        if measures and least_seconds([self._in_torch], arguments)[0] < _CALL_SECONDS:
            _LOG.info("[%s] stays in torch: it is too brief to gain", self._name)
            return self._in_torch
        build = self._built(fixed, arguments)
        if build is None:
            return self._in_torch
        timing = ""
        if measures:
            ours, theirs = least_seconds([build, self._in_torch], arguments)
            timing = f" It takes {ours * 1e6:.0f} us in TVM, and {theirs * 1e6:.0f} us in torch."
            if theirs < ours:
                _LOG.info("[%s] stays in torch.%s", self._name, timing)
                return self._in_torch
        origin = "from the cache" if build.is_reused else "newly built"
        fates = "".join(f"\n  {p.description}: {p.fate}, as {p.reason}" for p in build.pads)
        message = "[%s] runs in TVM, %s.%s%s"
        _LOG.info(message, self._name, origin, timing, fates, extra={"pads": build.pads})
        return build
