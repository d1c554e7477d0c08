"""A region, written out in full with no object of torch's or of TVM's.

Inductor's generated code holds this text. So a later process can find the region's library, or
build it again, without the graph.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# A whole number, or a list of a name and arguments: `["n", 0]` is the first size of the region,
# `["i", 2]` the position along axis 2 of a step, and `["Add", a, b]` a sum.
Formula = Any


@dataclass
class Step:
    """One tensor. `op` is `input`, `constant`, `position`, `view`, `boundary`, `pad_gradient`,
    `reduce`, `cast`, or the name of an elementwise function of operands of the same shape."""

    op: str
    operands: list[int]
    shape: list[Formula]
    dtype: str
    details: dict[str, Any] = field(default_factory=dict)
    is_reread: bool = False
    """Whether its elements are read for several outputs each."""


@dataclass
class Program:
    """The last step is the result. An order lists axes from the outermost in memory."""

    steps: list[Step]
    order: list[int]
    numbers: list[int]
    """The sizes that are passed after the inputs, as no input's shape has them."""

    @property
    def inputs(self) -> list[Step]:
        return [step for step in self.steps if step.op == "input"]

    def text(self) -> str:
        return json.dumps(self, default=vars, separators=(",", ":"))

    @staticmethod
    def parse(text: str) -> "Program":
        fields = json.loads(text)
        return Program(**fields | {"steps": [Step(**step) for step in fields["steps"]]})

    def sizes(self, shapes: Sequence[Sequence[Any]], numbers: Sequence[Any]) -> dict[int, Any]:
        """Their values in a call."""
        sizes = dict(zip(self.numbers, numbers, strict=True))
        for step, shape in zip(self.inputs, shapes, strict=True):
            pairs = zip(step.shape, shape, strict=True)
            sizes |= {f[1]: size for f, size in pairs if isinstance(f, list) and f[0] == "n"}
        return sizes


_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": lambda a, b: a + b,
    "Mul": lambda a, b: a * b,
    "FloorDiv": lambda a, b: a // b,
    "Mod": lambda a, b: a % b,
}


def evaluate(
    formula: Formula, functions: Mapping[str, Callable[..., Any]], number: Callable[[int], Any]
) -> Any:
    """`functions` has `n`, `i`, `Min` and `Max` for the caller's kind of number."""
    if isinstance(formula, int):
        return number(formula)
    name, *arguments = formula
    if name in ("n", "i"):
        return functions[name](*arguments)
    function = _FUNCTIONS.get(name) or functions[name]
    return function(*(evaluate(each, functions, number) for each in arguments))
