"""Draws a block's regions as SVG: a map of its two innermost cut axes, and a legend."""

from collections.abc import Sequence
from html import escape
from itertools import pairwise

from padsched._report.regions import BlockReport, Region

_MARGIN = 16
_MAP_SIZE = 200
_THINNEST = 18  # Edges are drawn no thinner than this, as most would vanish at scale.
_LINE = 22
_CHARACTER_WIDTH = 7.3
_INTERIOR_COLOUR = "#cfe3f5"
_EDGE_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#f0e442", "#999999")


def _text(x: float, y: float, content: str) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in content)
    return f'<text x="{x:g}" y="{y:g}">{escape(printable)}</text>'


def _rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" '
        f'fill="{colour}" stroke="#333"/>'
    )


def _scale(regions: Sequence[Region], axis: int) -> dict[int, float]:
    """The position in the picture of each cut point on an axis."""
    points = sorted({point for region in regions for point in region.box[axis]})
    spare = max(_MAP_SIZE - _THINNEST * (len(points) - 1), 0)
    positions = {points[0]: 0.0}
    for begin, end in pairwise(points):
        step = _THINNEST + spare * (end - begin) / (points[-1] - points[0])
        positions[end] = round(positions[begin] + step, 1)
    return positions


def _draw_map(block: BlockReport, colours: Sequence[str], top: int) -> list[str]:
    regions = block.regions
    cut = [a for a in range(len(block.axes)) if len({region.box[a] for region in regions}) > 1]
    if not cut:
        return []
    interior = next(region for region in regions if region.is_interior)
    columns = _scale(regions, cut[-1])
    rows = _scale(regions, cut[-2]) if len(cut) > 1 else None
    shapes = []
    for region, colour in zip(regions, colours, strict=True):
        # With more cut axes than two, the map is a section through the interior.
        if any(not region.box[a][0] <= interior.box[a][0] < region.box[a][1] for a in cut[:-2]):
            continue
        left, right = (columns[point] for point in region.box[cut[-1]])
        upper, lower = (rows[p] for p in region.box[cut[-2]]) if rows else (0, 2 * _THINNEST)
        shapes.append(_rectangle(_MARGIN + left, top + upper, right - left, lower - upper, colour))
    return shapes


def draw_regions(blocks: Sequence[BlockReport]) -> str:
    shapes: list[str] = []
    legend_left = 2 * _MARGIN + _MAP_SIZE
    top, longest = _MARGIN, 0
    for block in blocks:
        shapes.append(_text(_MARGIN, top + 10, f"{block.name}[{', '.join(block.axes)}]"))
        top += _LINE
        colours = [
            _INTERIOR_COLOUR if region.is_interior else _EDGE_COLOURS[i % len(_EDGE_COLOURS)]
            for i, region in enumerate(block.regions)
        ]
        shapes += _draw_map(block, colours, top)
        for i, (region, colour) in enumerate(zip(block.regions, colours, strict=True)):
            y = top + 2 * i * (_LINE - 2)
            lines = [f"{region.name}  {region.share:.1%}", region.source]
            shapes.append(_rectangle(legend_left, y, 14, 14, colour))
            shapes += [_text(legend_left + 22, y + 12 + 15 * n, t) for n, t in enumerate(lines)]
            longest = max(longest, *map(len, lines))
        top += max(_MAP_SIZE, 2 * len(block.regions) * (_LINE - 2)) + _MARGIN
    width = round(legend_left + 22 + longest * _CHARACTER_WIDTH + _MARGIN)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" '
            'font-family="monospace" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
