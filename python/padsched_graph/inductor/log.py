"""Tells what became of each pad."""

import logging
from dataclasses import dataclass
from typing import Any

from padsched_graph.inductor.libraries import Record
from padsched_graph.inductor.writer import Value, in_order

LOG = logging.getLogger("padsched.torch")


@dataclass(frozen=True)
class LoggedPad:
    variable: str
    """The name of its node in Inductor's graph."""
    description: str
    fate: str
    reason: str


def _description(pad: Value) -> str:
    if pad.op == "pad_gradient":
        return f"the gradient of a {pad.details['mode']} pad"
    axis, widths = pad.details["axis"], pad.details["pad"]
    if widths is None:
        return f"axis {axis} in {len(pad.details['pieces'])} pieces"
    return f"axis {axis} {widths.mode} ({widths.before}, {widths.after})"


def log_region(name: str, result: Value, record: Record, is_reused: bool, remark: str) -> None:
    values = in_order(result)
    pads = tuple(
        LoggedPad(
            values[each["steps"][-1]].details["node"].name,
            ", ".join(_description(values[step]) for step in each["steps"]),
            each["fate"],
            each["reason"],
        )
        for each in record.pads
    )
    fates = "".join(f"\n  {pad.description}: {pad.fate}, as {pad.reason}" for pad in pads)
    origin = "from the cache" if is_reused else "newly built"
    LOG.info("[%s] runs in TVM, %s.%s%s", name, origin, remark, fates, extra={"pads": pads})


def log_left(node: Any, reason: str) -> None:
    LOG.info("[%s] stays with Inductor: %s", node.name, reason)
