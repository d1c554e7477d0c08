"""Converts one ATen call to Relax."""

from typing import Any

import torch
from padsched_graph.aten.nodes import Conversions, name_of
from padsched_graph.aten.torch_version import all_arguments
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from padsched._frontends.aten import elementwise, extremes, pads, views, windows
from padsched._frontends.shapes import with_common_sizes

CONVERSIONS: Conversions = {
    **elementwise.CONVERSIONS,
    **extremes.CONVERSIONS,
    **pads.CONVERSIONS,
    **views.CONVERSIONS,
    **windows.CONVERSIONS,
}


class Converter(ExportedProgramImporter):  # type: ignore[misc]
    """TVM's importer, with `conversions` tried before its own. `env` has each node's value."""

    def __init__(self, conversions: Conversions) -> None:
        super().__init__()
        self.conversions, self.stock_conversions = conversions, dict(self.convert_map)

    def convert(self, node: Any) -> Any:
        name, given = name_of(node), {source: self.env[source] for source in node.all_input_nodes}
        # TVM's conversions look their operands up in `env`, so those are replaced there.
        self.env.update(zip(given, self._operands(node, given), strict=True))
        value = None
        if name in self.conversions:
            arguments = torch.fx.node.map_arg(all_arguments(node), self.env.__getitem__)
            value = self.conversions[name](self.block_builder, node, *arguments)
        value = self.stock_conversions[name](node) if value is None else value
        self.env.update(given)
        return value

    def _operands(self, node: Any, given: dict[Any, Any]) -> list[Any]:
        builder, operands, joined_axis = self.block_builder, list(given.values()), None
        if torch.Tag.pointwise in getattr(node.target, "tags", ()):
            operands = [elementwise.promoted(builder, node, x) for x in operands]
        elif name_of(node) == "cat.default":
            joined_axis = all_arguments(node)[1]
        else:
            return operands
        return with_common_sizes(builder, operands, joined_axis)
