"""Tells what the back end would do with each padded convolution of an exported model."""

from collections.abc import Iterator
from typing import Any

import torch

from padsched_graph.aten.nodes import example_of
from padsched_graph.aten.torch_version import formula_of
from padsched_graph.inductor import whole_pads
from padsched_graph.inductor.convolutions import choose, padded_convolutions
from padsched_graph.inductor.log import LoggedPad


def explain_convolutions(exported: Any) -> Iterator[tuple[LoggedPad, int | str]]:
    """With the bytes that are then not written, as a formula if the sizes are dynamic."""
    table = {**torch.export.default_decompositions(), **whole_pads.spellings_of_pads()}
    for node, forms in padded_convolutions(exported.run_decompositions(table).graph):
        pad, x = choose(node, forms, False, False).logged(), example_of(node.args[0])
        saved = 0 if pad.fate == "stored" else formula_of(x.numel() * x.itemsize)
        yield pad, saved if isinstance(saved, int) else str(saved)
