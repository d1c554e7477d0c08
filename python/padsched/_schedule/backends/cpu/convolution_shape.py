"""Sizes a convolution's tile for the registers, and its box for the cache."""

from dataclasses import dataclass
from itertools import product
from math import ceil
from statistics import fmean

from tvm_ffi import Object

from padsched._schedule.backends.backend import KernelRequest
from padsched._schedule.backends.cpu.sharing import CACHE_LINE_BITS, vector_lanes
from padsched._schedule.dataflow import Convolution, Slide
from padsched._schedule.kernel import ConvolutionShape

# Two units, each of which takes up to five cycles for a multiply-add, and a little to spare.
_SUMS_IN_FLIGHT = 10.5
# x86 has no registers for the addresses of more.
_MOST_FILTERS = 8
_MOST_VECTORS = 8
_NARROWEST_LANES = 4
# Of a vector, in loads of a weight. One as long as a cache line nearly always spans two.
_LOAD_COST = 2
_LINE_LOAD_COST = 5
_MOST_UNROLLED_TAPS = 3
# Room is left in a second-level cache of 512 kB for the weights and the sums.
_PATCH_BYTES = 192 * 1024
_LARGEST_PATCH_BYTES = 16 * 1024 * 1024
_MOST_BOX_PIXELS = 1024
# Starting on a row of the input or the output costs as much as copying this many elements.
_ROW_COST = 48
_WEIGHTS_PER_COPY = 8
# What a symbolic extent is taken to be, in an image and in a signal.
_TYPICAL_SIDES = (14, 32, 56, 100, 256)
_TYPICAL_LENGTHS = (100, 1000)
# Below this many multiply-adds, waking a second thread takes longer than it saves.
_LEAST_PARALLEL_WORK = 256 * 1024


@dataclass(frozen=True)
class _Tile:
    lanes: int
    filters: int
    rows: int
    vectors: int

    @property
    def columns(self) -> int:
        return self.lanes * self.vectors


def _extents(found: Convolution, slide: Slide) -> tuple[int, ...]:
    typical = _TYPICAL_LENGTHS if found.rows.extent == 1 else _TYPICAL_SIDES
    return (slide.extent,) if slide.extent else typical


def _covered(found: Convolution, slide: Slide, size: int) -> float:
    """What tiles of `size` compute, over what is wanted."""
    return fmean(ceil(n / size) * size / n for n in _extents(found, slide))


def _shared_taps(found: Convolution) -> int:
    """LLVM unrolls a small window, and the rows of a tile then share their loads."""
    rows, columns = found.rows, found.columns
    is_unrolled = max(rows.taps, columns.taps) <= _MOST_UNROLLED_TAPS
    return rows.taps if is_unrolled and rows.stride == rows.dilation == 1 else 1


def _time(found: Convolution, tile: _Tile, load_cost: int, shared_taps: int) -> float:
    """For each multiply-add that is wanted."""
    vectors = (tile.rows + shared_taps - 1) / shared_taps * tile.vectors
    sums, loads = tile.filters * tile.rows * tile.vectors, tile.filters + load_cost * vectors
    slots = max(sums, loads, _SUMS_IN_FLIGHT) + loads / 8
    filters = ceil(found.filters / tile.filters) * tile.filters / found.filters
    pixels = _covered(found, found.rows, tile.rows) * _covered(found, found.columns, tile.columns)
    return filters * pixels * slots / sums / tile.lanes


def _best_tile(found: Convolution, request: KernelRequest) -> _Tile:
    machine, choices = request.machine, request.choices
    lanes = vector_lanes(request.stage, machine, choices)
    while lanes > _NARROWEST_LANES and (found.columns.extent or lanes) <= lanes // 2:
        lanes //= 2
    # A symbolic extent with no taps may be a batch, which is often 1.
    most_rows = _MOST_VECTORS if found.rows.extent or found.rows.taps > 1 else 1
    tiles = [
        _Tile(lanes, *sizes)
        for sizes in product(
            range(1, min(found.filters, _MOST_FILTERS) + 1),
            [choices.rows] if choices.rows else range(1, most_rows + 1),
            [choices.interleave] if choices.interleave else range(1, _MOST_VECTORS + 1),
        )
    ]

    fills_line = lanes * request.stage.element_bits >= CACHE_LINE_BITS
    load_cost, shared = (_LINE_LOAD_COST, _shared_taps(found)) if fills_line else (_LOAD_COST, 1)

    def spills(tile: _Tile) -> int:
        """Beside the sums, a term holds one weight, and the vectors if several filters use them."""
        vectors = tile.rows * tile.vectors
        held = tile.filters * vectors + 1 + (vectors if tile.filters > 1 else 0)
        if shared > 1 and tile.filters > 1:
            held += (tile.rows - 1) * tile.vectors * found.columns.taps
        return max(held - machine.vector_registers, vectors - _MOST_VECTORS, 0)

    return min(tiles, key=lambda tile: (spills(tile), _time(found, tile, load_cost, shared)))


def _length(slide: Slide, outputs: int, shares_taps: bool) -> int:
    shared = (outputs - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1
    return min(shared, slide.taps * outputs) if shares_taps else slide.taps * outputs


def _best_box(found: Convolution, tile: _Tile, terms: int, size: int) -> tuple[int, int] | None:
    """The tiles down and across that read least for each output, among those that fit."""
    rows, columns = found.rows, found.columns
    layer_bytes = terms // (rows.taps * columns.taps) * size

    def patch(box: tuple[int, int]) -> tuple[int, int]:
        return (
            _length(rows, box[0] * tile.rows, True),
            _length(columns, box[1] * tile.columns, columns.stride == 1),
        )

    def excess(box: tuple[int, int]) -> int:
        height, width = patch(box)
        return max(height * width * layer_bytes - _PATCH_BYTES, 0)

    def reading(down: int, across: int) -> float:
        """For each tile. A task reads all the weights too, which is cheaper than a copy."""
        height, width = patch((down, across))
        weights = found.filters * rows.taps * columns.taps / _WEIGHTS_PER_COPY
        return (height * (width + _ROW_COST) + weights) / (down * across)

    def cost(box: tuple[int, int]) -> tuple[int, float]:
        widths = (min(box[1], ceil(n / tile.columns)) for n in _extents(found, columns))
        return excess(box), fmean(reading(box[0], across) for across in widths)

    def counts(slide: Slide, step: int, most: int) -> range:
        return range(1, max(min(ceil((slide.extent or most) / step), most // step), 1) + 1)

    most_rows = _MOST_BOX_PIXELS // tile.columns if rows.extent or rows.taps > 1 else 1
    boxes = [
        (down, across)
        for down in counts(rows, tile.rows, most_rows)
        for across in counts(columns, tile.columns, _MOST_BOX_PIXELS // (down * tile.rows))
    ]
    box = min(boxes, key=cost)
    return box if excess(box) < _LARGEST_PATCH_BYTES else None


def convolution_shape(request: KernelRequest) -> Object | None:
    stage, found = request.stage, request.stage.convolution
    if found is None or stage.terms is None:
        return None
    tile = _best_tile(found, request)
    if (box := _best_box(found, tile, stage.terms, stage.element_bits // 8)) is None:
        return None
    shares, filter_tasks = request.choices.tasks or request.machine.cores, 1
    planes, height, width = found.planes, found.rows.extent, found.columns.extent
    if planes and height and width:
        tiles = planes * max(ceil(height / tile.rows), ceil(width / tile.columns))
        filter_tasks = min(ceil(shares / tiles), ceil(found.filters / tile.filters))
        if planes * height * width * found.filters * stage.terms < _LEAST_PARALLEL_WORK:
            shares, filter_tasks = 0, 1
        elif planes % shares == 0:
            shares = 1
    shape: Object = ConvolutionShape(
        lanes=tile.lanes,
        tile_filters=tile.filters,
        tile_rows=tile.rows,
        tile_vectors=tile.vectors,
        box_height=box[0],
        box_width=box[1],
        shares=shares,
        filter_tasks=filter_tasks,
    )
    return shape
