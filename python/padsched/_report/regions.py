"""The regions of padded blocks, as the C++ analysis reports them."""

from dataclasses import dataclass

from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._base.records import mirrors, received


@mirrors("RegionReport")
@dataclass(frozen=True)
class Region:
    name: str
    is_interior: bool
    ranges: tuple[str, ...]
    """A slice for each axis."""
    box: tuple[tuple[int, int], ...]
    """The same as numbers, with typical values for any symbols."""
    share: float
    source: str


@mirrors("BlockReport")
@dataclass(frozen=True)
class BlockReport:
    function: str
    name: str
    axes: tuple[str, ...]
    is_decomposed: bool
    is_static: bool
    regions: tuple[Region, ...]
    notes: tuple[str, ...]
    refusal: str | None


def report_blocks(function_name: str, function: PrimFunc, block: str | None) -> list[BlockReport]:
    return list(received(ffi_api.report_regions(function, block), function=function_name))
