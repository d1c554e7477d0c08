"""Measures the baselines before any search, and nothing that the database already holds."""

from collections.abc import Sequence

import tvm_ffi
from tvm.ir.utils import derived_object
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms

from padsched._base.lookup import prim_funcs
from padsched._base.tvm_version import initialize_strategy
from padsched._schedule.choices import Scheduler, choices_of, scheduler_of
from padsched._schedule.tuned import is_same_machine, valid_records
from padsched.meta_schedule._context import LOGGER, new_context

# From this budget on, the last trial times `optimize`'s choice again. Noise mostly slows a kernel
# down, and one unlucky timing would let a slower candidate win.
_TRIALS_FOR_REMATCH = 8


def _is_baseline(space: Schedule) -> bool:
    is_ours = any(scheduler_of(f) == Scheduler.PADSCHED for _, f in prim_funcs(space.mod))
    return is_ours and not space.trace.decisions


@derived_object
class BaselinesFirst(ms.search_strategy.PySearchStrategy):  # type: ignore[misc]
    """Measures `optimize`'s choice and the uncut kernel, and then goes on as `strategy`.

    Candidates that the database holds are not measured again, and the cost model learns from
    them first. So a run that was stopped goes on from its records.
    """

    def __init__(self, strategy: ms.SearchStrategy | str = "evolutionary") -> None:
        is_made = isinstance(strategy, ms.SearchStrategy)
        self._inner: ms.SearchStrategy = strategy if is_made else ms.SearchStrategy.create(strategy)
        self._baselines: list[ms.MeasureCandidate] = []
        self._rematch: list[ms.MeasureCandidate] = []
        self._seen: set[int] = set()
        self._trials_left = 0

    def _initialize_with_tune_context(self, context: ms.TuneContext) -> None:
        initialize_strategy(self._inner, context)
        # A copy, as the context owns this object and nothing would collect the cycle.
        self._task = new_context(context.mod, context.target, threads=context.num_threads)
        self._postprocs = list(context.space_generator.postprocs)

    def pre_tuning(
        self,
        max_trials: int,
        num_trials_per_iter: int,
        design_spaces: Sequence[Schedule],
        database: ms.Database | None = None,
        cost_model: ms.CostModel | None = None,
    ) -> None:
        self._seen, self._trials_left = set(), max_trials
        if database is not None:
            self._resume(database, cost_model)
        known = len(self._seen)
        finished = [self._finish(space) for space in design_spaces if _is_baseline(space)]
        baselines = [candidate for candidate in finished if candidate is not None]
        self._baselines = self._unseen(baselines)
        defaults = [b for b in baselines if not choices_of(b.sch.mod["main"]).uncut]
        self._rematch = defaults[:1] if max_trials >= _TRIALS_FOR_REMATCH else []
        searched = [space for space in design_spaces if not _is_baseline(space)] or design_spaces
        self._inner.pre_tuning(
            max_trials + known, num_trials_per_iter, searched, database, cost_model
        )

    def generate_measure_candidates(self) -> list[ms.MeasureCandidate] | None:
        if self._baselines:
            return self._baselines
        while self._trials_left > 0:
            proposed = self._inner.generate_measure_candidates()
            if proposed is None:
                break
            if candidates := self._unseen(proposed):
                if len(candidates) < self._trials_left:
                    return candidates
                return candidates[: self._trials_left - len(self._rematch)] + self._rematch
            self._inner.notify_runner_results([], [])
        return None

    def notify_runner_results(
        self,
        measure_candidates: Sequence[ms.MeasureCandidate],
        results: Sequence[ms.runner.RunnerResult],
    ) -> None:
        self._trials_left -= len(results)
        if self._baselines:
            self._baselines = []
        else:
            self._inner.notify_runner_results(measure_candidates, results)

    def post_tuning(self) -> None:
        self._inner.post_tuning()

    def clone(self) -> ms.SearchStrategy:
        return BaselinesFirst(self._inner.clone())

    def _resume(self, database: ms.Database, cost_model: ms.CostModel | None) -> None:
        task = self._task
        records = [
            record
            for record in valid_records(database, task.mod)
            if is_same_machine(record.target, task.target)
        ]
        if not records:
            return
        LOGGER.info("Going on from %d records", len(records))
        candidates = [record.as_measure_candidate() for record in records]
        self._unseen(candidates)
        if cost_model is not None:
            results = [ms.runner.RunnerResult(record.run_secs, None) for record in records]
            cost_model.update(task, candidates, results)

    def _finish(self, space: Schedule) -> ms.MeasureCandidate | None:
        sch = space.copy()
        sch.enter_postproc()
        if not all(postproc.apply(sch) for postproc in self._postprocs):
            return None
        arguments = ms.arg_info.ArgInfo.from_entry_func(sch.mod, remove_preproc=True)
        return ms.MeasureCandidate(sch, arguments)

    def _unseen(self, candidates: Sequence[ms.MeasureCandidate]) -> list[ms.MeasureCandidate]:
        """The new ones, which count as seen from now on."""
        unseen = []
        for candidate in candidates:
            key = tvm_ffi.structural_hash(candidate.sch.mod)
            if key not in self._seen:
                self._seen.add(key)
                unseen.append(candidate)
        return unseen
