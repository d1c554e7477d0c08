"""What `explain` returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from padsched._base.decisions import GroupReport, NestReport, Placement
from padsched._report.drawing import draw_regions
from padsched._report.regions import BlockReport


def _format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    return [
        "  " + "  ".join(cell.ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip()
        for row in [header, *rows]
    ]


def _describe_block(block: BlockReport) -> list[str]:
    title = f"{block.function}: block `{block.name}`"
    if block.refusal:
        return [f"{title} cannot be decomposed: {block.refusal}."]
    verb = "is decomposed into" if block.is_decomposed else "decomposes into"
    rows = [
        [region.name, ", ".join(region.ranges), f"{region.share:.2%}", region.source]
        for region in block.regions
    ]
    lines = [f"{title} {verb} {len(rows)} regions"]
    lines += _format_table(["region", ", ".join(block.axes), "share", "source"], rows)
    lines += [f"  {note}." for note in block.notes]
    if not block.is_static:
        lines.append(
            "  Shares take each symbolic size as 1000, or as 4 times its pads if that is more, "
            "and each other parameter as 3."
        )
    return lines


@dataclass(frozen=True)
class Outcome:
    """What one tool, `PartitionLoops` or `optimize`, does with one function."""

    function: str
    tool: str
    placements: tuple[Placement, ...]
    nests: tuple[NestReport, ...]
    refusal: str | None
    notes: tuple[str, ...] = ()
    groups: tuple[GroupReport, ...] = ()


def _describe_placement(placement: Placement) -> str:
    if not placement.is_folded:
        return f"stores `{placement.block}`: {placement.reason}."
    pieces = ", which stores a piece of it at a time" if placement.is_in_pieces else ""
    return f"folds `{placement.block}` into {placement.reason}{pieces}."


def _describe_group(title: str, group: GroupReport) -> list[str]:
    names = ", ".join(f"`{name}`" for name in group.blocks)
    rule = f", by the rule `{group.rule}`" if group.rule else ""
    declines = [f"  `{name}` declines: {decline.reason}." for name, decline in group.declines]
    return [f"{title} runs {names} {group.manner}{rule}.", *declines]


def _describe_outcome(outcome: Outcome) -> list[str]:
    title = f"{outcome.function}: {outcome.tool}"
    if outcome.refusal:
        return [f"{title} refuses: {outcome.refusal}"]
    lines = [f"{title} {_describe_placement(placement)}" for placement in outcome.placements]
    lines += [f"{title} {note}." for note in outcome.notes]
    lines += [line for group in outcome.groups for line in _describe_group(title, group)]
    for nest in outcome.nests:
        bodies = "1 body" if nest.bodies == 1 else f"{nest.bodies} bodies"
        lines.append(f"{title} emits {bodies} for block `{nest.block}`")
        rows = [[d.loop, d.policy, "cut" if d.is_cut else "whole", d.reason] for d in nest.loops]
        lines += _format_table(["loop", "policy", "decision", "reason"], rows)
    return lines


@dataclass(frozen=True)
class ModelPad:
    """What becomes of one pad of a model. Its `fate` is folded, stored, cancelled or cut."""

    function: str
    variable: str
    description: str
    fate: str
    reason: str
    bytes_saved: int | str
    """Of the buffers that are no longer written. It is a formula if their sizes are symbolic."""


def _describe_pads(pads: Sequence[ModelPad]) -> list[str]:
    lines = []
    for pad in pads:
        saving = f" Saves {pad.bytes_saved} bytes." if pad.bytes_saved else ""
        lines.append(f"{pad.function}: `{pad.variable}`, {pad.description}")
        lines.append(f"  {pad.fate}: {pad.reason}.{saving}")
    fates = Counter(pad.fate for pad in pads)
    counts = ", ".join(f"{count} {fate}" for fate, count in sorted(fates.items()))
    known = sum(pad.bytes_saved for pad in pads if isinstance(pad.bytes_saved, int))
    formulas = [pad.bytes_saved for pad in pads if isinstance(pad.bytes_saved, str)]
    total = " + ".join([*formulas, str(known)] if known or not formulas else formulas)
    return [*lines, f"Pads: {counts}. Bytes saved: {total}."]


@dataclass(frozen=True, repr=False)
class Report:
    """Prints as a table. A notebook also draws the regions."""

    blocks: tuple[BlockReport, ...]
    outcomes: tuple[Outcome, ...]
    pads: tuple[ModelPad, ...] = ()
    """Those of a model."""

    def __str__(self) -> str:
        sections = [_describe_pads(self.pads)] if self.pads else []
        sections += [_describe_block(block) for block in self.blocks]
        sections += [_describe_outcome(outcome) for outcome in self.outcomes]
        return "\n\n".join("\n".join(lines) for lines in sections) or "No block has a pad."

    def __repr__(self) -> str:
        return str(self)

    def svg(self) -> str:
        """A picture of each block's regions, as an SVG document."""
        return draw_regions([block for block in self.blocks if block.regions])

    def _repr_svg_(self) -> str | None:
        return None if self.pads else self.svg()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>{self._repr_svg_() or ''}"
