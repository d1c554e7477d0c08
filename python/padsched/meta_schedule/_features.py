"""Shows padsched's choices to the cost model, which sees only the loops before they are cut."""

from collections.abc import Sequence
from dataclasses import astuple, fields

import numpy as np
import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.tirx import PrimFunc

from padsched._base import ffi_api
from padsched._primitives.partition import POLICY_KEY
from padsched._schedule.choices import Choices, choices_of, scheduler_of, storage_of

# The policies of this many innermost spatial axes are told apart.
_AXES = 4
_COLUMNS = 2 + len(fields(Choices)) + _AXES


def _describe(function: PrimFunc) -> list[int]:
    scheduler = scheduler_of(function)
    if scheduler is None:
        return [0] * _COLUMNS
    storage, policies = 0, [0] * _AXES
    for block in ffi_api.blocks(function):
        storage += storage_of(block)
        codes = zip(block.iter_vars, block.annotations.get(POLICY_KEY, []), strict=False)
        spatial = [int(code) for iterator, code in codes if iterator.iter_type == iterator.DataPar]
        for axis, code in enumerate(spatial[::-1][:_AXES]):
            policies[axis] += code
    return [1 + scheduler, storage, *astuple(choices_of(function)), *policies]


@derived_object
class PaddingFeatures(ms.feature_extractor.PyFeatureExtractor):  # type: ignore[misc]
    """TVM's features of each store, with a column for each choice."""

    def __init__(self) -> None:
        self._stock = ms.feature_extractor.PerStoreFeature()

    def extract_from(
        self, context: ms.TuneContext, candidates: Sequence[ms.MeasureCandidate]
    ) -> list[tvm.runtime.Tensor]:
        extended = []
        for candidate, stock in zip(
            candidates, self._stock.extract_from(context, candidates), strict=True
        ):
            stores = stock.numpy()
            choices = np.tile(_describe(candidate.sch.mod["main"]), (len(stores), 1))
            extended.append(tvm.runtime.tensor(np.hstack([stores, choices])))
        return extended
