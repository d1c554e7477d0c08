"""TVM's importer of exported programs, with torch's own sizes and every shape checked."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from padsched_graph.aten.nodes import RELIED_ON, SYMBOLIC, calls_in, example_of, name_of
from tvm import IRModule, relax, tirx
from tvm.ir import StringImm

from padsched._base.tvm_version import IS_HOST_FUNCTION, IS_SCHEDULED, begin_block, end_block
from padsched._frontends.aten.converter import CONVERSIONS, Converter
from padsched._frontends.aten.pads import PAD_MODES
from padsched._frontends.aten.sizes import Sizes
from padsched._frontends.shapes import naming_node
from padsched.relax._graph import relax_functions
from padsched.relax._layers.nan import KEEPS_NAN
from padsched.relax._memory import SIZE_CHECKER

_KEPT_WHOLE = (*PAD_MODES, "im2col.default", "isfinite.default", "roll.default", "unfold.default")


def decomposed(program: Any) -> Any:
    """Into torch's core operators, but for those that are converted better as a whole."""
    tensors = [*program.state_dict.values(), *program.constants.values()]
    if any(getattr(t, "layout", torch.strided) != torch.strided for t in tensors):
        return program  # torch cannot decompose a program with sparse tensors.
    table: Any = torch.export.default_decompositions()
    for operator in [each for each in table if each.__name__ in _KEPT_WHOLE]:
        table.pop(operator)
    return program.run_decompositions(table)


def _is_size(node: Any) -> bool:
    return type(example_of(node)) in SYMBOLIC


def _checker(texts: Iterable[str]) -> tirx.PrimFunc:
    """It takes the outcome of each test. `relax.op.assert_op` would need Python at run time."""
    outcomes = {text: tirx.Var("holds", "bool") for text in texts}
    message = "the program was exported only for sizes with `{}`"
    checks = [
        tirx.AssertStmt(holds, StringImm("AssertionError"), [StringImm(message.format(text))])
        for text, holds in outcomes.items()
    ]
    body = tirx.SeqStmt([*checks, tirx.Evaluate(0)])
    attributes = {"global_symbol": SIZE_CHECKER, IS_HOST_FUNCTION: True, IS_SCHEDULED: True}
    return tirx.PrimFunc([*outcomes.values()], body).with_attr(attributes)


def _asserting(mod: IRModule, tests: dict[str, Any]) -> IRModule:
    builder, function = relax.BlockBuilder(mod), mod["main"]
    builder.add_func(_checker(tests), SIZE_CHECKER)
    begin_block(builder, is_dataflow=False)
    # By its symbol, since TVM takes a function that stores nothing for pure, and drops its call.
    outcomes = list(map(relax.prim_value, tests.values()))
    builder.emit(relax.Call(relax.ExternFunc(SIZE_CHECKER), outcomes))
    body = relax.SeqExpr([end_block(builder), *function.body.blocks], function.body.body)
    checked = relax.Function(
        function.params, body, function.ret_ty, function.is_pure, function.attrs
    )
    checked = builder.normalize(checked.with_attr("relax.force_pure", function.is_pure))
    builder.update_func(mod.get_global_var("main"), checked)
    return builder.get()


class Importer(Converter):
    def __init__(self, custom: dict[str, Callable[[Any, Any], Any]]) -> None:
        """`custom` has the user's conversions, which take a node and the importer, as in TVM."""
        super().__init__({name: f for name, f in CONVERSIONS.items() if name not in custom})
        self.stock_conversions |= {
            name: partial(lambda convert, node: convert(node, self), convert)
            for name, convert in custom.items()
        }
        self._operators = {*self.conversions, *self.stock_conversions}
        self._sizes: dict[Any, Sizes] = {}

    def run(
        self,
        program: Any,
        keep_params_as_input: bool = False,
        unwrap_unit_return_tuple: bool = False,
        no_bind_return_tuple: bool = False,
    ) -> IRModule:
        # The branches of a `cond` are graphs of their own.
        graphs = (m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule))
        calls = [node for module in graphs for node in calls_in(module.graph)]
        used = {name_of(node) for node in calls if not _is_size(node)}
        if missing := sorted(used - self._operators):
            raise NotImplementedError(
                f"TVM cannot import these operators: {', '.join(missing)}. `torch.compile(model,"
                ' backend="padsched")` leaves them to torch, and runs any model'
            )
        self.convert_map = {name_of(node): self._checked for node in calls}
        options = keep_params_as_input, unwrap_unit_return_tuple, no_bind_return_tuple
        mod = self.from_exported_program(program, *options, None)
        relied_on = [test for node in calls for test in node.meta.pop(RELIED_ON, ())]
        if tests := self._sizes.get(program.graph, Sizes()).assumptions(relied_on):
            mod = _asserting(mod, tests)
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
                self._sizes[graph].bind(example_of(node), self.env.get(node), is_input=True)
        return self._sizes[graph]

    def _checked(self, node: Any) -> Any:
        sizes, example = self._sizes_of(node.graph), example_of(node)
        with naming_node(f"{name_of(node)} `{node.name}`"):
            if _is_size(node) and sizes.knows(example):
                value = sizes.value(example)
                is_test = isinstance(example, torch.SymBool) and not isinstance(value, bool)
                return self.block_builder.emit(relax.prim_value(value)) if is_test else value
            if name_of(node) not in self._operators:
                raise NotImplementedError("it computes a number from the values of a tensor")
            value = self.convert(node)
            if isinstance(example, torch.Tensor) and node.users and isinstance(value, relax.Expr):
                value = self.block_builder.normalize(value)
                sizes.check(example, value)
            sizes.bind(example, value)
            return value
