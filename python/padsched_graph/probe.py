"""Finds which of a table's Python names another package lacks."""

import pkgutil
from collections.abc import Iterator
from inspect import isclass
from typing import Any


def _has(owner: Any, name: str) -> bool:
    """A class also has what its constructor sets."""
    constructor = getattr(owner.__init__, "__code__", None) if isclass(owner) else None
    fields = *getattr(constructor, "co_names", ()), *getattr(owner, "__dataclass_fields__", ())
    return hasattr(owner, name) or name in fields


def missing_names(needs: dict[str, str]) -> Iterator[str]:
    """`needs` has the names by their owner. One that ends in `()` is an instance of that class."""
    for owner, names in needs.items():
        label = owner.replace(":", ".")
        try:
            found = pkgutil.resolve_name(owner.removesuffix("()"))
            found = found() if owner.endswith("()") else found
        except Exception as error:  # A module of another version may raise anything.
            yield f"{label} ({type(error).__name__}: {error})"
        else:
            yield from (f"{label}.{name}" for name in names.split() if not _has(found, name))
