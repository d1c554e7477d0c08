"""Sizes a convolution's tile for the registers, and its box for the cache."""

from dataclasses import dataclass
from itertools import product
from math import ceil
from statistics import fmean

from tvm_ffi import Object

from padsched._schedule import speed
from padsched._schedule.dataflow import Convolution, Slide
from padsched._schedule.kernel import ConvolutionShape
from padsched._schedule.rules.cpu.sharing import vector_lanes
from padsched._schedule.rules.rule import Request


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
    typical = speed.TYPICAL_LENGTHS if found.rows.extent == 1 else speed.TYPICAL_SIDES
    return (slide.extent,) if slide.extent else typical


def _covered(found: Convolution, slide: Slide, size: int) -> float:
    """What tiles of `size` compute, over what is wanted."""
    return fmean(ceil(n / size) * size / n for n in _extents(found, slide))


def _shared_taps(found: Convolution) -> int:
    rows, columns = found.rows, found.columns
    is_unrolled = max(rows.taps, columns.taps) <= speed.WIDEST_WINDOW_LLVM_UNROLLS
    return rows.taps if is_unrolled and rows.stride == rows.dilation == 1 else 1


def _time(found: Convolution, tile: _Tile, load_cost: int, shared_taps: int) -> float:
    """For each multiply-add that is wanted."""
    vectors = (tile.rows + shared_taps - 1) / shared_taps * tile.vectors
    sums, loads = tile.filters * tile.rows * tile.vectors, tile.filters + load_cost * vectors
    slots = max(sums, loads, speed.SUMS_IN_FLIGHT) + loads / 8
    filters = ceil(found.filters / tile.filters) * tile.filters / found.filters
    pixels = _covered(found, found.rows, tile.rows) * _covered(found, found.columns, tile.columns)
    return filters * pixels * slots / sums / tile.lanes


def _best_tile(found: Convolution, request: Request) -> _Tile:
    machine, choices = request.machine, request.choices
    lanes = vector_lanes(request)
    while lanes > speed.NARROWEST_LANES and (found.columns.extent or lanes) <= lanes // 2:
        lanes //= 2
    # A symbolic extent with no taps may be a batch, which is often 1.
    most_rows = speed.MOST_TILE_VECTORS if found.rows.extent or found.rows.taps > 1 else 1
    tiles = [
        _Tile(lanes, *sizes)
        for sizes in product(
            range(1, min(found.filters, speed.MOST_TILE_FILTERS) + 1),
            [choices.rows] if choices.rows else range(1, most_rows + 1),
            [choices.interleave] if choices.interleave else range(1, speed.MOST_TILE_VECTORS + 1),
        )
    ]

    fills_line = lanes * request.stage.element_bits >= speed.CACHE_LINE_BITS
    load_cost, shared = (
        (speed.LINE_LOAD_COST, _shared_taps(found)) if fills_line else (speed.LOAD_COST, 1)
    )

    def spills(tile: _Tile) -> int:
        """Beside the sums, a term holds one weight, and the vectors if several filters use them."""
        vectors = tile.rows * tile.vectors
        held = tile.filters * vectors + 1 + (vectors if tile.filters > 1 else 0)
        if shared > 1 and tile.filters > 1:
            held += (tile.rows - 1) * tile.vectors * found.columns.taps
        return max(held - machine.vector_registers, vectors - speed.MOST_TILE_VECTORS, 0)

    return min(tiles, key=lambda tile: (spills(tile), _time(found, tile, load_cost, shared)))


def _length(slide: Slide, outputs: int, shares_taps: bool) -> int:
    shared = (outputs - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1
    return min(shared, slide.taps * outputs) if shares_taps else slide.taps * outputs


def _best_box(found: Convolution, tile: _Tile, request: Request) -> tuple[int, int] | None:
    """The tiles down and across that read least for each output, among those that fit."""
    rows, columns = found.rows, found.columns
    layers = (request.stage.terms or 0) // (rows.taps * columns.taps)
    layer_bytes = layers * request.stage.element_bits // 8
    most_bytes = request.machine.cache_share(speed.PATCH_SHARE)

    def patch(box: tuple[int, int]) -> tuple[int, int]:
        return (
            _length(rows, box[0] * tile.rows, True),
            _length(columns, box[1] * tile.columns, columns.stride == 1),
        )

    def excess(box: tuple[int, int]) -> int:
        height, width = patch(box)
        return max(height * width * layer_bytes - most_bytes, 0)

    def reading(down: int, across: int) -> float:
        """For each tile. A task reads all the weights too, which is cheaper than a copy."""
        height, width = patch((down, across))
        weights = found.filters * rows.taps * columns.taps / speed.WEIGHTS_PER_COPY
        return (height * (width + speed.ROW_COST) + weights) / (down * across)

    def cost(box: tuple[int, int]) -> tuple[int, float]:
        widths = (min(box[1], ceil(n / tile.columns)) for n in _extents(found, columns))
        return excess(box), fmean(reading(box[0], across) for across in widths)

    def counts(slide: Slide, step: int, most: int) -> range:
        return range(1, max(min(ceil((slide.extent or most) / step), most // step), 1) + 1)

    most_rows = speed.MOST_BOX_PIXELS // tile.columns if rows.extent or rows.taps > 1 else 1
    boxes = [
        (down, across)
        for down in counts(rows, tile.rows, most_rows)
        for across in counts(columns, tile.columns, speed.MOST_BOX_PIXELS // (down * tile.rows))
    ]
    box = min(boxes, key=cost)
    return box if excess(box) < speed.LARGEST_PATCH_BYTES else None


def convolution_shape(found: Convolution, request: Request) -> Object | None:
    tile = _best_tile(found, request)
    if (box := _best_box(found, tile, request)) is None:
        return None
    shares, filter_tasks = request.choices.tasks or request.machine.cores, 1
    planes, height, width = found.planes, found.rows.extent, found.columns.extent
    if planes and height and width:
        tiles = planes * max(ceil(height / tile.rows), ceil(width / tile.columns))
        filter_tasks = min(ceil(shares / tiles), ceil(found.filters / tile.filters))
        work = planes * height * width * found.filters * (request.stage.terms or 0)
        if work < speed.LEAST_PARALLEL_MULTIPLY_ADDS:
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
