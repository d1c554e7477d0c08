"""What `explain` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from padsched._decisions import NestReport, Placement
from padsched._drawing import draw_regions
from padsched._regions import BlockReport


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
        lines.append("  Shares take each symbolic size as 1000, and each other parameter as 3.")
    return lines


@dataclass(frozen=True)
class Outcome:
    """What one tool, `PartitionLoops` or `optimize`, does with one function."""

    function: str
    tool: str
    placements: tuple[Placement, ...]
    nests: tuple[NestReport, ...]
    refusal: str | None


def _describe_outcome(outcome: Outcome) -> list[str]:
    title = f"{outcome.function}: {outcome.tool}"
    if outcome.refusal:
        return [f"{title} refuses: {outcome.refusal}"]
    lines = [
        f"{title} folds `{placement.block}` into {placement.reason}."
        if placement.is_folded
        else f"{title} stores `{placement.block}`: {placement.reason}."
        for placement in outcome.placements
    ]
    for nest in outcome.nests:
        bodies = "1 body" if nest.bodies == 1 else f"{nest.bodies} bodies"
        lines.append(f"{title} emits {bodies} for block `{nest.block}`")
        rows = [[d.loop, d.policy, "cut" if d.is_cut else "whole", d.reason] for d in nest.loops]
        lines += _format_table(["loop", "policy", "decision", "reason"], rows)
    return lines


@dataclass(frozen=True, repr=False)
class Report:
    """Prints as a table. A notebook also draws the regions."""

    blocks: tuple[BlockReport, ...]
    outcomes: tuple[Outcome, ...]

    def __str__(self) -> str:
        sections = [_describe_block(block) for block in self.blocks]
        sections += [_describe_outcome(outcome) for outcome in self.outcomes]
        return "\n\n".join("\n".join(lines) for lines in sections) or "No block has a pad."

    def __repr__(self) -> str:
        return str(self)

    def svg(self) -> str:
        """A picture of each block's regions, as an SVG document."""
        return draw_regions([block for block in self.blocks if block.regions])

    def _repr_svg_(self) -> str:
        return self.svg()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>{self.svg()}"
