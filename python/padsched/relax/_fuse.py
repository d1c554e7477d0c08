"""Puts each pad in one kernel with its consumer or its producer, where a buffer then disappears.

Nothing here knows when folding pays. Two calls are merged on trial, and stay merged if the plan of
the merged function has no buffer between them. A pad that stays a kernel of its own has a buffer
that TVM's memory planner sees and reuses.
"""

from dataclasses import dataclass, field
from typing import Any

import tvm
from tvm import IRModule, relax
from tvm.relax.expr_functor import mutator
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.tvm_version import begin_block, end_block
from padsched._schedule.backends import backend_of
from padsched._schedule.choices import Choices
from padsched._schedule.dataflow import Dataflow
from padsched._schedule.machine import machine_of
from padsched._schedule.plan.planner import plan
from padsched._schedule.plan.selection import Scope
from padsched._schedule.speed import CALLS_SEARCHED_FOR_PASS, MOST_PADS_IN_KERNEL
from padsched.relax._graph import is_reshape, op_name, shape_of, users_in
from padsched.relax._kernels import is_schedulable
from padsched.relax._merge import Merged, Pair, TirCall
from padsched.relax._one_pass import Candidate, find_pass, may_join_a_pass
from padsched.relax._outcomes import Outcomes, bytes_of
from padsched.relax._pads.lowering import DESCRIPTION
from padsched.relax._rewriter import Rewriter

_MOST_NAME_LENGTH = 80
_BEHIND_RESHAPE = "it cannot be folded through the reshape that reads it"


@dataclass(eq=False)
class _Binding:
    """The call of one binding, with all that was merged into it."""

    name: str
    call: TirCall
    pads: int = 0
    padded_inputs: list[Any] = field(default_factory=list)
    is_merged: bool = False
    results: list[relax.Var] = field(default_factory=list)
    """If there are several, the call returns them as a tuple."""


@mutator
class _Fuser(Rewriter):
    def __init__(self, mod: IRModule, outcomes: Outcomes, target: Target) -> None:
        super().__init__(mod)
        self._machine = machine_of(target)
        self._outcomes = outcomes
        self._flows: dict[PrimFunc, Dataflow] = {}
        self._joins: dict[PrimFunc, bool] = {}
        self._trials: dict[Any, Merged | str] = {}

    def _flow(self, function: PrimFunc) -> Dataflow:
        if function not in self._flows:
            self._flows[function] = Dataflow(function)
        return self._flows[function]

    def _group(self, binding: relax.Binding) -> _Binding | None:
        call = binding.value
        if not isinstance(binding, relax.VarBinding) or op_name(call) != "relax.call_tir":
            return None
        callee, args = call.args[:2]
        if not isinstance(callee, tvm.ir.GlobalVar) or not isinstance(args, relax.Tuple):
            return None
        is_known = all(shape_of(a) is not None or _is_size(a) for a in args.fields)
        if not is_known or not is_schedulable(self.mod[callee]):
            return None
        return _Binding(callee.name_hint, TirCall(self.mod[callee], tuple(args.fields), call.ty))

    def _is_pad(self, group: _Binding) -> bool:
        function = group.call.function
        if DESCRIPTION in function.attrs:
            return True
        if not isinstance(group.call.result_type, relax.TensorType):
            return False
        stages = self._flow(function).stages
        return (
            len(stages) == 1
            and stages[0].is_pad
            and stages[0].is_move
            and len(stages[0].inputs) == 1
            and not is_reshape(function)
        )

    def _try(self, pair: Pair) -> Merged | str:
        producer = self._flow(pair.producer.function)
        if not producer.stages or not producer.is_output(producer.stages[-1]):
            return "its last block is not its output"
        if any(is_reshape(k.function) for k in (pair.producer, pair.consumer)):
            return _BEHIND_RESHAPE
        try:
            merged = pair.merge()
        except tvm.error.InternalError as error:
            # Such as for functions that describe one tensor in different ways.
            return f"TVM cannot fuse it with its consumer ({str(error).splitlines()[0]})"
        flow = self._flow(merged.function)
        between = flow.stages[len(producer.stages) - 1].name
        placement = plan(flow, self._machine, Choices(), Scope.KERNELS).placements.get(between)
        if placement is None:
            return "its consumer cannot compute it in place"
        return merged if placement.is_folded else placement.reason

    def _merge(self, producer: _Binding, var: relax.Var, consumer: _Binding) -> str | None:
        """Returns the reason against it, if there is one."""
        if producer.pads + consumer.pads > MOST_PADS_IN_KERNEL:
            return f"a kernel holds at most {MOST_PADS_IN_KERNEL} pads"
        pair = Pair(producer.call, var, consumer.call)
        key = pair.key()
        if key not in self._trials:
            self._trials[key] = self._try(pair)
        merged = self._trials[key]
        if isinstance(merged, str):
            return merged
        self._absorb(producer, consumer, merged.call_for(pair))
        return None

    def _absorb(self, producer: _Binding, consumer: _Binding, call: TirCall) -> None:
        consumer.call = call
        names = (group.name.removeprefix("fused_") for group in (producer, consumer))
        consumer.name = "_".join(["fused", *names])[:_MOST_NAME_LENGTH]
        consumer.pads += producer.pads
        consumer.padded_inputs += producer.padded_inputs
        consumer.is_merged = self.has_changed = True

    def visit_binding_block_(self, block: relax.BindingBlock) -> Any:
        begin_block(self.builder_, is_dataflow=False)
        for binding in block.bindings:
            group = self._group(binding)
            if group and self._is_pad(group):
                self._report(binding.var, group, "stored", "it is in no dataflow block", 0)
            self.visit_binding(binding)
        return end_block(self.builder_)

    def visit_dataflow_block_(self, block: relax.DataflowBlock) -> Any:
        groups = {b.var: group for b in block.bindings if (group := self._group(b))}
        pads = {var: _Binding(g.name, g.call) for var, g in groups.items() if self._is_pad(g)}
        for var in pads:
            groups[var].pads, groups[var].padded_inputs = 1, [groups[var].call.args[0]]
        users = users_in(block)
        homes: dict[relax.Var, relax.Var] = {}

        def sink(var: relax.Var) -> str | None:
            """Merge a binding into its consumer. Returns the reason against it, if there is one."""
            consumers = list(dict.fromkeys(_home(user.var, homes) for user in users[var]))
            reason = _reason_to_keep(var, users[var], consumers, groups)
            reason = reason or self._overwrite_before(consumers[0], var, groups[var])
            reason = reason or self._merge(groups[var], var, groups[consumers[0]])
            if reason is None:
                homes[var] = consumers[0]
            return reason

        # Last to first, so that a pad of a pad meets the kernel that the second one is in.
        reasons = {var: sink(var) for var in reversed(pads)}
        for var in [var for var in groups if var not in homes]:
            for source in list(groups[var].padded_inputs):
                is_free = source in groups and source not in pads and source not in homes
                if is_free and self._is_light(groups[source]):
                    sink(source)
        if not backend_of(self._machine.target).is_host:
            self._merge_passes(block, groups, homes)
            reasons = {var: None if var in homes else reasons[var] for var in pads}
        for var, pad in pads.items():
            source, reason = pad.call.args[0], reasons[var]
            absorbs = source in homes and source not in pads
            also = f"; `{groups[source].name}` is computed in the same pass" if absorbs else ""
            saved = bytes_of(source) if absorbs else 0
            if reason is None:
                reason = f"it is computed inside `{groups[_home(var, homes)].name}`{also}"
                self._report(var, pad, "folded", reason, bytes_of(var) + saved)
            else:
                self._report(var, pad, "stored", reason + also, saved)
        return self._rebuilt(block, groups, homes)

    def _candidate(
        self,
        var: relax.Var,
        last: relax.Var,
        group: _Binding,
        readers: set[relax.Var],
        places: dict[relax.Var, int],
    ) -> Candidate | None:
        function = group.call.function
        if function not in self._joins:
            self._joins[function] = may_join_a_pass(function)
        if not (self._joins[function] and isinstance(group.call.result_type, relax.TensorType)):
            return None
        if not var.same_as(last) and self._overwrite_before(last, var, group):
            return None
        earlier = frozenset(reader for reader in readers if places[reader] <= places[last])
        is_needed = not isinstance(var, relax.DataflowVar) or earlier != readers
        return Candidate(
            group.call, frozenset(group.padded_inputs), self._is_light(group), earlier, is_needed
        )

    def _merge_passes(
        self,
        block: relax.DataflowBlock,
        groups: dict[Any, _Binding],
        homes: dict[relax.Var, relax.Var],
    ) -> None:
        """Merges into each call the earlier ones that are one pass with it."""
        users = users_in(block)
        places = {binding.var: place for place, binding in enumerate(block.bindings)}
        for last in reversed(groups):
            if last in homes:
                continue
            free = [var for var in groups if places[var] <= places[last] and var not in homes]
            calls = {}
            for var in free[-CALLS_SEARCHED_FOR_PASS:]:
                readers = {_home(user.var, homes) for user in users[var]}
                if candidate := self._candidate(var, last, groups[var], readers, places):
                    calls[var] = candidate
            if last in calls and (found := find_pass(calls, self._machine)):
                for var in reversed(found.absorbed):
                    self._absorb(groups[var], groups[last], found.call)
                    homes[var] = last
                groups[last].results = found.results

    def _overwrite_before(self, consumer: relax.Var, var: relax.Var, group: _Binding) -> str | None:
        for arg in group.call.args:
            if self.memory.is_overwritten(arg, after=var, before=consumer):
                name = f"`{arg.name}`" if isinstance(arg, relax.Var) else "its input"
                return f"an in-place call before `{consumer.name}` may overlap and overwrite {name}"
        return None

    def _is_light(self, producer: _Binding) -> bool:
        stages = self._flow(producer.call.function).stages
        is_tensor = isinstance(producer.call.result_type, relax.TensorType)
        # A small filter joins the next one in strips.
        return is_tensor and all(stage.is_light and not stage.convolution for stage in stages)

    def _report(self, var: relax.Var, pad: _Binding, fate: str, reason: str, saved: Any) -> None:
        what = str(pad.call.function.attrs.get(DESCRIPTION, f"`{pad.name}`"))
        self._outcomes.add(self.function_name, var.name, what, fate, reason, saved)

    def _emit_results(self, call: relax.Call, results: list[relax.Var]) -> None:
        together = self.builder_.emit(call)
        for place, var in enumerate(results):
            item = self.builder_.normalize(relax.TupleGetItem(together, place))
            self.builder_.emit_normalized(relax.VarBinding(var, item))

    def _rebuilt(self, block: relax.DataflowBlock, groups: dict[Any, _Binding], gone: Any) -> Any:
        begin_block(self.builder_, is_dataflow=True)
        for binding in block.bindings:
            group = groups.get(binding.var)
            if binding.var in gone:
                continue
            if group and group.is_merged:
                call = self.builder_.normalize(group.call.emit(self.builder_, group.name))
                if group.results[1:]:
                    self._emit_results(call, group.results)
                    continue
                binding = relax.VarBinding(binding.var, call)
            self.builder_.emit_normalized(binding)
        return end_block(self.builder_)


def _home(var: relax.Var, homes: dict[relax.Var, relax.Var]) -> relax.Var:
    """The binding whose call now computes it."""
    while var in homes:
        var = homes[var]
    return var


def _is_size(arg: Any) -> bool:
    """FuseTIR cannot pass on a scalar that is computed at run time."""
    return bool(tvm.ir.is_prim_expr(arg) and arg.ty.dtype == "int64")


def _reason_to_keep(
    var: relax.Var,
    users: list[relax.Binding],
    consumers: list[relax.Var],
    groups: dict[Any, _Binding],
) -> str | None:
    is_passed_on = any(isinstance(user.value, relax.Tuple | relax.Var) for user in users)
    if not isinstance(var, relax.DataflowVar) or not users or is_passed_on:
        return "it is an output"
    if len(consumers) > 1:
        return f"it has {len(consumers)} consumers"
    if op_name(users[0].value) == "relax.memory.view":
        return _BEHIND_RESHAPE
    if consumers[0] not in groups:
        return f"`{consumers[0].name}` is an external or scheduled call, which needs a buffer"
    return None


def fuse_pads(mod: IRModule, outcomes: Outcomes, target: Target) -> IRModule:
    return _Fuser(mod, outcomes, target).run()
