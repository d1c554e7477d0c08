"""What padsched uses of torch beyond its documented API. Check each when torch's pin moves.

Importing this module probes them all. No other spells one, and `import padsched` does not load it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from padsched_graph.probe import missing_names

_SHAPES = "torch.fx.experimental.symbolic_shapes"
NEEDS = {
    "torch._guards": "tracing",
    "torch._guards:SLoc": "framework_loc",
    "torch._guards:ShapeGuard": "expr sloc",
    "torch:ops.aten.add.Tensor": "_schema is_view namespace tags",
    "torch.fx.experimental.sym_node:SymNode": "expr hint shape_env",
    "torch.utils._python_dispatch": "_disable_current_modes",
    _SHAPES: "free_unbacked_symbols statically_known_true",
    f"{_SHAPES}:ShapeEnv()": (
        "deferred_runtime_asserts frozen guards replace tracked_fakes var_to_range"
    ),
}


def require(needs: dict[str, str]) -> None:
    if missing := list(missing_names(needs)):
        raise ImportError(
            f"padsched cannot use torch {torch.__version__}. It lacks: {', '.join(missing)}. "
            "docs/torch.md names the versions that padsched is tested with."
        )


require(NEEDS)

free_unbacked_symbols = torch.fx.experimental.symbolic_shapes.free_unbacked_symbols
# Whether a test holds at every size that the graph was traced for.
is_known: Callable[[Any], bool] = torch.fx.experimental.symbolic_shapes.statically_known_true


def _is_bound(test: Any) -> bool:
    """Whether it would narrow a range that the user may have declared, which is an error."""
    contexts = (each.symbolic_context for each in test.node.shape_env.tracked_fakes or ())
    ranges = (r for each in contexts for r in getattr(each, "constraint_sizes", None) or ())
    return len(test.node.expr.free_symbols) == 1 and any(hasattr(r, "vr") for r in ranges)


def holds(test: Any) -> bool:
    """The same, but a test that holds in this call becomes a guard of the compiled graph."""
    if is_known(test) or isinstance(test, bool):
        return is_known(test)
    can_guard = not (test.node.shape_env.frozen or free_unbacked_symbols(test) or _is_bound(test))
    return can_guard and bool(test.node.hint) and bool(test)


@contextmanager
def real_tensors() -> Iterator[None]:
    """For calls that really run while a graph is being compiled."""
    with torch.utils._python_dispatch._disable_current_modes(), torch._guards.tracing(None):
        yield


def all_arguments(node: Any) -> list[Any]:
    """Those of an ATen call, in order and with the defaults."""
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


def is_view(operator: Any) -> bool:
    return bool(operator.is_view or operator is torch.ops.aten._unsafe_view.default)


def is_repeatable(node: Any) -> bool:
    """Whether it is a call of torch's own whose result depends on its arguments alone."""
    if getattr(node.target, "namespace", "") not in ("aten", "prims") or node.is_impure():
        return False
    is_random = torch.Tag.nondeterministic_seeded in node.target.tags
    return not (is_random or "empty" in node.target.__name__)


def formula_of(size: Any) -> Any:
    """The sympy expression of a symbolic number."""
    return size if isinstance(size, int) else size.node.expr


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
