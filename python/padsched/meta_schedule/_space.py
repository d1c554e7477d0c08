"""TVM's design space, with padsched's rule and mutator added."""

import random
from typing import Any

from tvm import IRModule
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.schedule import Instruction, Trace
from tvm.target import Target

from padsched._schedule.choices import PREFIX
from padsched.meta_schedule._context import new_context, tuning_target
from padsched.meta_schedule._rule import PartitionPadding

# Beside stock weights that sum to 1.
_MUTATOR_WEIGHT = 0.25


def _samples_for_padsched(trace: Trace) -> list[Instruction]:
    samples, used = [], []
    for inst in trace.insts:
        kind = inst.kind.name
        if kind == "SampleCategorical":
            samples.append(inst)
        elif kind == "Annotate" and inst.attrs[0].startswith(PREFIX):
            used.append(inst.inputs[1])
    return [inst for inst in samples if any(inst.outputs[0].same_as(value) for value in used)]


@derived_object
class MutatePadding(ms.mutator.PyMutator):  # type: ignore[misc]
    """Changes a decision that `PartitionPadding` sampled, which no stock mutator does."""

    def _initialize_with_tune_context(self, context: ms.TuneContext) -> None:
        pass

    def apply(self, trace: Trace, seed: int) -> Trace | None:
        samples = _samples_for_padsched(trace)
        if not samples:
            return None
        rng = random.Random(int(seed))
        inst = rng.choice(samples)
        others = [i for i in range(len(inst.attrs[0])) if i != int(trace.get_decision(inst))]
        return trace.with_decision(inst, rng.choice(others), remove_postproc=True)

    def clone(self) -> ms.Mutator:
        return MutatePadding()


def with_padding(stock: ms.SpaceGenerator, target: Target) -> ms.SpaceGenerator:
    # Only as part of a context does a generator pick the defaults for its target.
    new_context(IRModule(), target, stock)
    mutators = {mutator: weight.value for mutator, weight in stock.mutator_probs.items()}
    return ms.space_generator.PostOrderApply(
        sch_rules=[PartitionPadding(), *stock.sch_rules],
        postprocs=list(stock.postprocs),
        mutator_probs={**mutators, MutatePadding(): _MUTATOR_WEIGHT},
    )


def space_generator(target: Any) -> ms.SpaceGenerator:
    """TVM's default rules, postprocs and mutators for `target`, and those of padsched."""
    return with_padding(ms.space_generator.PostOrderApply(), tuning_target(target))
