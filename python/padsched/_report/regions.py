"""The regions of padded blocks, as the C++ analysis reports them."""

from dataclasses import dataclass
from math import prod

from tvm.tirx import PrimFunc

from padsched._base import ffi_api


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


def _regions(records: list[ffi_api.Record]) -> tuple[Region, ...]:
    boxes = [tuple((begin, end) for _, begin, end in record["ranges"]) for record in records]
    counts = [prod(max(end - begin, 0) for begin, end in box) for box in boxes]
    return tuple(
        Region(
            name=str(record["name"]),
            is_interior=record["is_interior"],
            ranges=tuple(str(text) for text, _, _ in record["ranges"]),
            box=box,
            share=count / max(sum(counts), 1),
            source=str(record["source"]),
        )
        for record, box, count in zip(records, boxes, counts, strict=True)
    )


def report_blocks(function_name: str, function: PrimFunc, block: str | None) -> list[BlockReport]:
    return [
        BlockReport(
            function=function_name,
            name=str(record["name"]),
            axes=tuple(map(str, record["axes"])),
            is_decomposed=record["is_decomposed"],
            is_static=record["is_static"],
            regions=_regions(list(record["regions"])),
            notes=tuple(map(str, record["notes"])),
            refusal=str(record["refusal"]) or None,
        )
        for record in ffi_api.report_regions(function, block)
    ]
