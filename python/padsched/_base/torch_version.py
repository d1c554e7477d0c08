"""What padsched uses of torch beyond its documented API. Check each when torch's pin moves.

Importing this module probes them all. No other spells one, and `import padsched` does not load it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from padsched._base.probe import missing_names

_SHAPES = "torch.fx.experimental.symbolic_shapes"
NEEDS = {
    "torch._C": "DispatchKey",
    "torch._C._nn": "pad",
    "torch._decomp.decompositions": "upsample_compute_output_size",
    "torch._dynamo.backends.common": "aot_autograd",
    "torch._functorch.aot_autograd": "make_boxed_func",
    "torch._functorch._aot_autograd.schemas:InputAliasInfo": "mutates_data mutates_metadata",
    "torch._functorch._aot_autograd.schemas:ViewAndMutationMeta": "input_info",
    "torch._guards:SLoc": "framework_loc",
    "torch._guards:ShapeGuard": "expr sloc",
    "torch._guards:TracingContext": "fw_metadata get",
    "torch._inductor.runtime.cache_dir_utils": "cache_dir",
    "torch._subclasses": "FakeTensor",
    "torch:ops.aten.add.Tensor": "_dispatch_cache _schema is_view namespace py_kernels tags",
    "torch.fx.experimental.sym_node:SymNode": "expr hint shape_env",
    _SHAPES: "free_symbols free_unbacked_symbols statically_known_true",
    f"{_SHAPES}:ShapeEnv()": "deferred_runtime_asserts guards replace var_to_range",
}


def require(needs: dict[str, str]) -> None:
    if missing := list(missing_names(needs)):
        raise ImportError(
            f"padsched cannot use torch {torch.__version__}. It lacks: {', '.join(missing)}. "
            "Install a version that padsched's `torch` extra allows."
        )


require(NEEDS)

FakeTensor = torch._subclasses.FakeTensor
aot_autograd = torch._dynamo.backends.common.aot_autograd
cache_dir = torch._inductor.runtime.cache_dir_utils.cache_dir
make_boxed_func = torch._functorch.aot_autograd.make_boxed_func
free_symbols = torch.fx.experimental.symbolic_shapes.free_symbols
free_unbacked_symbols = torch.fx.experimental.symbolic_shapes.free_unbacked_symbols
# Whether a test holds at every size that the graph was traced for.
is_known: Callable[[Any], bool] = torch.fx.experimental.symbolic_shapes.statically_known_true

# What a call of `F.pad` is in a graph from Dynamo.
PAD_FUNCTIONS = (torch._C._nn.pad, torch.nn.functional.pad)


def all_arguments(node: Any) -> list[Any]:
    """Those of an ATen call, in order and with the defaults."""
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


def is_view(operator: Any) -> bool:
    return bool(operator.is_view or operator is torch.ops.aten._unsafe_view.default)


def changes_an_input() -> bool:
    """Of the graph that `aot_autograd` is compiling."""
    inputs = torch._guards.TracingContext.get().fw_metadata.input_info
    return any(each.mutates_data or each.mutates_metadata for each in inputs)


def formula_of(size: Any) -> Any:
    """The sympy expression of a symbolic number."""
    return size.node.expr


def example_size(size: Any) -> int:
    """Its value in the call that was traced."""
    return size if isinstance(size, int) else int(size.node.hint)


class Guards:
    """The tests of sizes that an export relies on, as sympy expressions."""

    def __init__(self, size: Any) -> None:
        self._facts = facts = size.node.shape_env
        # The first name is that of later versions.
        self.example_sizes = getattr(facts, "backed_var_to_val", None) or facts.var_to_val
        self.ranges = facts.var_to_range

    def all(self) -> list[Any]:
        groups = self._facts.guards, *self._facts.deferred_runtime_asserts.values()
        return [self._facts.replace(guard.expr) for group in groups for guard in group]

    def of_the_model(self) -> list[Any]:
        """torch's operators leave the others, about cases that they handle apart."""
        own = filter(self._is_from_the_model, self._facts.guards)
        return [self._facts.replace(guard.expr) for guard in own]

    @staticmethod
    def _is_from_the_model(guard: Any) -> bool:
        file = Path(getattr(guard.sloc.framework_loc, "filename", torch.__file__))
        if not file.is_relative_to(root := Path(torch.__file__).parent):
            return True
        # These two make numbers of sizes on the model's behalf.
        return file.is_relative_to(root / "_dynamo") or file == root / "nn" / "functional.py"


def _resize_to_sizes(resize: Any, x: Any, sizes: Any, *rest: Any) -> Any:
    *flags, factors = rest
    sizes = torch._decomp.decompositions.upsample_compute_output_size(x.size(), sizes, factors)
    return resize.default(x, sizes, *flags, *(factors or ()))


@contextmanager
def resizes_kept_whole() -> Iterator[None]:
    """Traces each resize as one call, in place of gathers that are many times slower.

    torch compiles one graph at a time, so no other trace sees the change.
    """
    kinds = "nearest1d nearest2d nearest3d linear1d bilinear2d bicubic2d trilinear3d"
    resizes = [getattr(torch.ops.aten, f"upsample_{kind}") for kind in kinds.split()]
    keys = torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd
    saved = {each: dict(each.py_kernels) for r in resizes for each in (r.default, r.vec)}
    try:
        for resize in resizes:
            for key in keys:
                resize.default.py_kernels.pop(key, None)
                resize.vec.py_kernels[key] = partial(_resize_to_sizes, resize)
        for each in saved:
            each._dispatch_cache.clear()
        yield
    finally:
        for each, kernels in saved.items():
            each.py_kernels = kernels
            each._dispatch_cache.clear()
