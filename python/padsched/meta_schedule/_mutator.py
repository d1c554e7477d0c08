"""Lets evolutionary search move among padsched's decisions, which no stock mutator changes."""

import random

from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.schedule import Instruction, Trace

from padsched._schedule.choices import PREFIX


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
    """Changes one of the decisions that `PartitionPadding` sampled."""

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
