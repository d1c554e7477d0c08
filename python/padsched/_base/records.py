"""The objects that cross to and from the C++ library.

What the library reports arrives as a frozen dataclass with the fields of the C++ struct, so that
users can compare, print and pickle it. What it is told is built as an object of its own type.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import tvm_ffi

_Class = TypeVar("_Class", bound=type)
_MIRRORS: dict[type, type] = {}


def mirrors(type_key: str) -> Callable[[_Class], _Class]:
    """Makes a dataclass the Python form of the library's type `padsched.<type_key>`."""

    def register(mirror: _Class) -> _Class:
        native = type(type_key, (tvm_ffi.Object,), {})
        _MIRRORS[tvm_ffi.register_object(f"padsched.{type_key}")(native)] = mirror
        return mirror

    return register


def received(value: Any, **given: Any) -> Any:
    """`value` as plain Python. `given` are the fields of its mirror that the library lacks."""
    if isinstance(value, tvm_ffi.Array):
        return tuple(received(item, **given) for item in value)
    if (mirror := _MIRRORS.get(type(value))) is None:
        return str(value) if isinstance(value, str) else value
    names = (field.name for field in fields(mirror) if field.name not in given)
    return mirror(**{name: received(getattr(value, name)) for name in names}, **given)


def native(type_key: str) -> Callable[..., tvm_ffi.Object]:
    """The constructor of `padsched.<type_key>`, which takes every field by name."""
    return tvm_ffi.register_object(f"padsched.{type_key}")(type(type_key, (tvm_ffi.Object,), {}))
