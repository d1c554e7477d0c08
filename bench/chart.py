"""Ratios as an SVG picture: a row for each contender, with marks on a logarithmic axis."""

import math
from collections.abc import Mapping
from html import escape

# Okabe and Ito's colours, with a shape each, stay distinct for colour-blind readers.
_MARKS = (("●", "#D55E00"), ("▲", "#E69F00"), ("■", "#0072B2"), ("▼", "#56B4E9"), ("◆", "#009E73"))
_WIDTH, _AXIS_START, _AXIS_END, _ROW = 760, 280, 735, 18


def _text(x: float, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(text)}</text>'


def draw(title: str, rows: Mapping[str, Mapping[str, float]]) -> str:
    """`rows` has each row's ratio in each setting."""
    powers = [0, *(math.log2(ratio) for row in rows.values() for ratio in row.values())]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1

    def x_of(power: float) -> float:
        return _AXIS_START + (power - low) / (high - low) * (_AXIS_END - _AXIS_START)

    parts = [_text(_WIDTH / 2, _ROW, title, 'font-weight="bold"')]
    for power in range(low, high + 1):
        line = f"M{x_of(power):.0f} {3 * _ROW + 5}v{len(rows) * _ROW}"
        parts.append(f'<path d="{line}" stroke="{"#ddd" if power else "#555"}"/>')
        parts.append(_text(x_of(power), 3 * _ROW, f"{2**power:g}x"))
    heights = {label: (4 + index) * _ROW for index, label in enumerate(rows)}
    parts += [_text(_AXIS_START - 15, y, name, 'text-anchor="end"') for name, y in heights.items()]
    settings = dict.fromkeys(setting for row in rows.values() for setting in row)
    for index, setting in enumerate(settings):
        shape, colour = _MARKS[index % len(_MARKS)]
        legend = _text(_WIDTH * (index + 0.5) / len(settings), 2 * _ROW - 2, f"{shape} {setting}")
        present = [(row[setting], heights[label]) for label, row in rows.items() if setting in row]
        marks = "".join(_text(x_of(math.log2(ratio)), y, shape) for ratio, y in present)
        parts.append(f'<g fill="{colour}">{legend}{marks}</g>')
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {(len(rows) + 4) * _ROW}" '
        'font-family="sans-serif" font-size="12" text-anchor="middle">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
