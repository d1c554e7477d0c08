"""TVM's importer of exported programs, with torch's own sizes and every shape checked."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import tvm
from tvm import IRModule, relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from padsched._base.tvm_version import begin_block, end_block
from padsched._frontends.aten.arithmetic import promoted
from padsched._frontends.aten.sizes import SYMBOLIC, Sizes
from padsched._frontends.scalars import as_tensor
from padsched._frontends.shapes import naming_node, with_common_sizes
from padsched.relax._graph import relax_functions
from padsched.relax._layers.nan import KEEPS_NAN


class _MissingOperatorError(NotImplementedError, AssertionError):
    """TVM's importer raises the second."""


def _is_size(node: Any) -> bool:
    return isinstance(node.meta.get("val"), SYMBOLIC)


def _calls(module: Any) -> list[Any]:
    """Those in the branches of a `cond` too."""
    graphs = (each.graph for each in module.modules() if isinstance(each, torch.fx.GraphModule))
    return [node for graph in graphs for node in graph.nodes if node.op == "call_function"]


def _asserting(function: relax.Function, tests: dict[str, Any]) -> relax.Function:
    builder = relax.BlockBuilder()
    begin_block(builder, is_dataflow=False)
    for text, test in tests.items():
        message = f"the program was exported only for sizes with `{text}`"
        builder.emit(relax.op.assert_op(relax.prim_value(test), format=message))
    body = relax.SeqExpr([end_block(builder), *function.body.blocks], function.body.body)
    checked = relax.Function(
        function.params, body, function.ret_ty, function.is_pure, function.attrs
    )
    return builder.normalize(checked.with_attr("relax.force_pure", function.is_pure))


class Importer(ExportedProgramImporter):  # type: ignore[misc]
    convert_map: dict[str, Callable[[Any], Any]]

    def __init__(self, conversions: dict[str, Callable[[Any, Any], Any]]) -> None:
        super().__init__()
        self._conversions = self.convert_map | {
            name: partial(lambda convert, node: convert(node, self), convert)
            for name, convert in conversions.items()
        }
        self._sizes: dict[Any, Sizes] = {}

    def run(
        self,
        program: Any,
        keep_params_as_input: bool = False,
        unwrap_unit_return_tuple: bool = False,
        no_bind_return_tuple: bool = False,
    ) -> IRModule:
        calls = _calls(program.graph_module)
        used = {node.target.__name__ for node in calls if not _is_size(node)}
        if missing := sorted(used - set(self._conversions)):
            raise _MissingOperatorError(
                f"TVM cannot import these operators: {', '.join(missing)}. `torch.compile(model,"
                ' backend="padsched")` leaves them to torch, and runs any model'
            )
        self.convert_map = {node.target.__name__: self._checked for node in calls}
        options = keep_params_as_input, unwrap_unit_return_tuple, no_bind_return_tuple
        mod = self.from_exported_program(program, *options, None)
        if tests := self._sizes.get(program.graph, Sizes()).assumptions():
            mod["main"] = _asserting(mod["main"], tests)
        for name, function in relax_functions(mod):
            mod[name] = function.with_attr(KEEPS_NAN, True)
        return mod

    def create_input_vars(self, program: Any) -> Any:
        """Of a dynamic size that the export has fixed, TVM makes a variable named by it."""
        constants, inputs, ranges = super().create_input_vars(program)
        for name, x in inputs.items():
            sizes = x.ty.shape.values
            shape = [int(n.name) if getattr(n, "name", "").isdigit() else n for n in sizes]
            inputs[name] = relax.Var(name, relax.TensorType(shape, x.ty.dtype))
        return constants, inputs, ranges

    def _sizes_of(self, graph: Any) -> Sizes:
        if graph not in self._sizes:
            self._sizes[graph] = Sizes()
            for node in graph.find_nodes(op="placeholder"):
                self._sizes[graph].bind(node.meta.get("val"), self.env.get(node), is_input=True)
        return self._sizes[graph]

    def _checked(self, node: Any) -> Any:
        sizes, example = self._sizes_of(node.graph), node.meta.get("val")
        with naming_node(f"{node.target.__name__} `{node.name}`"):
            if _is_size(node) and sizes.knows(example):
                value = sizes.value(example)
                is_test = isinstance(example, torch.SymBool) and not isinstance(value, bool)
                return self.block_builder.emit(relax.prim_value(value)) if is_test else value
            if node.target.__name__ not in self._conversions:
                raise NotImplementedError("it computes a number from the values of a tensor")
            value = self._converted(node)
            if isinstance(example, torch.Tensor) and node.users and isinstance(value, relax.Expr):
                value = self.block_builder.normalize(value)
                sizes.check(example, value)
            sizes.bind(example, value)
            return value

    def _converted(self, node: Any) -> Any:
        """TVM's conversions look their operands up in `env`, so those are replaced there."""
        given = {source: self.env[source] for source in node.all_input_nodes}
        if torch.Tag.pointwise in getattr(node.target, "tags", ()):
            operands = [self._as_operand(source, node) for source in given]
            operands = [promoted(self.block_builder, node, x) for x in operands]
            self.env.update(
                zip(given, with_common_sizes(self.block_builder, operands), strict=True)
            )
        elif node.target.__name__ == "cat.default":
            axis = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim", 0)
            operands = with_common_sizes(self.block_builder, [*given.values()], axis)
            self.env.update(zip(given, operands, strict=True))
        value = self._conversions[node.target.__name__](node)
        self.env.update(given)
        return value

    def _as_operand(self, source: Any, user: Any) -> Any:
        """TVM's elementwise operators take no size, so it becomes a tensor."""
        value = self.env[source]
        if not _is_size(source) or not tvm.ir.is_prim_expr(value):
            return value
        examples = (each.meta.get("val") for each in user.all_input_nodes)
        tensor = [each for each in examples if isinstance(each, torch.Tensor)][-1]
        dtype = user.meta["val"].dtype
        if dtype == torch.bool:
            dtype = torch.result_type(tensor, source.meta["val"].node.pytype(1))
        return as_tensor(self.block_builder, [value], (), self._convert_data_type(dtype))
