"""TVM's design space, with padsched's rule and mutator added."""

from typing import Any

from tvm import IRModule
from tvm.s_tir import meta_schedule as ms
from tvm.target import Target

from padsched.meta_schedule._context import new_context, tuning_target
from padsched.meta_schedule._mutator import MutatePadding
from padsched.meta_schedule._rule import PartitionPadding

# Beside stock weights that sum to 1.
_MUTATOR_WEIGHT = 0.25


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
