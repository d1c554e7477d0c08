"""The annotations in which a tuner's choices travel. Their keys and codes are a stored format."""

import enum
from dataclasses import dataclass, fields

from tvm.s_tir import SBlock, SBlockRealize, ScheduleError
from tvm.tirx import PrimFunc

from padsched._base import ffi_api

PREFIX = "padsched."
SCHEDULE_KEY = "padsched.schedule"
PLACEMENT_KEY = "padsched.placement"
UNCUT_KEY = "padsched.uncut"


class Scheduler(enum.IntEnum):
    """On the root block: who decides the loops."""

    TVM = 0
    """The loops are as the trace left them, and are only cut."""
    PADSCHED = 1
    """The trace's loops only serve a TVM without padsched. `optimize` replaces them."""


class Storage(enum.IntEnum):
    """On a pad's block."""

    AUTO = 0
    FOLD = 1
    STORE = 2


class Sharing(enum.IntEnum):
    """Whether a window or a transpose goes through a GPU's shared memory."""

    AUTO = 0
    NEVER = 1
    ALWAYS = 2


@dataclass(frozen=True)
class Choices:
    """Each field is the root block's annotation `padsched.<field>`. 0 leaves it to `optimize`."""

    vector_bytes: int = 0
    rows: int = 0
    interleave: int = 0
    tasks: int = 0
    threads: int = 0
    uncut: int = 0
    shared: int = 0


_ALLOWED = {
    SCHEDULE_KEY: tuple(map(int, Scheduler)),
    PLACEMENT_KEY: tuple(map(int, Storage)),
    "padsched.vector_bytes": (0, 4, 8, 16, 32, 64, 128),
    "padsched.rows": (0, 1, 2, 3, 4, 8),
    "padsched.interleave": (0, 1, 2, 3, 4, 8),
    "padsched.tasks": (0, *(2**n for n in range(13))),
    "padsched.threads": (0, 32, 64, 128, 256, 512, 1024),
    UNCUT_KEY: (0, 1),
    "padsched.shared": tuple(map(int, Sharing)),
}


def _code(block: SBlock, key: str) -> int:
    value = block.annotations.get(key, 0)
    code = getattr(value, "value", value)
    if not isinstance(code, int) or code not in _ALLOWED[key]:
        raise ScheduleError(
            f"the annotation `{key}` of block `{block.name_hint}` is {value}, which this release "
            f"of padsched does not know. Expected one of {', '.join(map(str, _ALLOWED[key]))}."
        )
    return code


def scheduler_of(function: PrimFunc) -> Scheduler | None:
    """None for a function that the tuner's rule has not touched."""
    body = function.body
    if not isinstance(body, SBlockRealize) or SCHEDULE_KEY not in body.block.annotations:
        return None
    return Scheduler(_code(body.block, SCHEDULE_KEY))


def storage_of(block: SBlock) -> Storage:
    return Storage(_code(block, PLACEMENT_KEY))


def check_choices(function: PrimFunc) -> None:
    """Refuse a code of another release, also where nothing would have asked for it."""
    for block in ffi_api.blocks(function):
        for key in _ALLOWED:
            _code(block, key)


def choices_of(function: PrimFunc) -> Choices:
    if scheduler_of(function) is None:
        return Choices()
    root = function.body.block
    return Choices(*(_code(root, PREFIX + field.name) for field in fields(Choices)))
