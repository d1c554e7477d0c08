"""What a route provides to a trial: cases from its oracle, and a kernel to call on them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from tests.fuzz.verdicts import Expected

Kernel = Callable[[list[Any], list[np.ndarray]], list[np.ndarray]]
"""Takes inputs and room for the outputs, and returns the outputs, there or elsewhere."""
EnterPhase = Callable[[str], None]


class UnfitError(Exception):
    """The program is not defined at these sizes, or its oracle is not exact there."""


class UncheckedError(Exception):
    """This machine cannot run the program, or padsched would have no part in it."""


class Maker(Enum):
    """Who builds a program."""

    PADSCHED = auto()
    STOCK = auto()
    """Nothing of padsched's, not even `padsched.ops`."""
    AS_WRITTEN = auto()
    """Stock TVM, from the function that padsched is given."""


@dataclass(frozen=True)
class Case:
    inputs: list[Any]
    outputs: list[Expected]


def require(condition: Any) -> None:
    if not condition:
        raise UnfitError
