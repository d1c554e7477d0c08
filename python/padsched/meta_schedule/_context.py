"""Sets up what MetaSchedule needs before it can look at a task."""

import importlib
from typing import Any

from tvm import IRModule
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.logging import get_logger, get_loggers_from_work_dir, get_logging_func
from tvm.target import Target

from padsched._base.target import as_target
from padsched._base.tvm_version import initialize_context, uninitialized_context
from padsched._schedule.backends import backend_of

LOGGER = get_logger("tvm.s_tir.meta_schedule.padsched")


def tuning_target(target: Any) -> Target:
    """`target`, with the attributes that TVM's rules raise an error without."""
    target = as_target(target)
    needed = backend_of(target).tuning_attributes(target)
    missing = {key: value for key, value in needed.items() if key not in target.attrs}
    return Target({**target.export(), **missing}) if missing else target


def task_loggers(work_dir: str, names: list[str]) -> list[Any]:
    """Start TVM's logging, which fails if the application has put a handler on TVM's logger."""
    logger = get_logger("tvm.s_tir.meta_schedule")
    foreign = [h for h in logger.handlers if not (h.name or "").startswith(logger.name)]
    for handler in foreign:
        logger.removeHandler(handler)
    try:
        return list(get_loggers_from_work_dir(work_dir, names))
    finally:
        for handler in foreign:
            logger.addHandler(handler)


def load_tensor_intrinsics() -> None:
    importlib.import_module("tvm.s_tir.tensor_intrin")


def new_context(
    mod: IRModule,
    target: Target,
    space: ms.SpaceGenerator | None = None,
    strategy: ms.SearchStrategy | None = None,
    *,
    name: str = "main",
    threads: int = 1,
    seed: int = 1,
    logger: Any = LOGGER,
) -> ms.TuneContext:
    """`TuneContext(...)`, less the minute that it spends on intrinsics that most targets lack."""
    log = get_logging_func(logger)
    context = uninitialized_context(mod, target, space, strategy, name, threads, seed, log)
    try:
        initialize_context(context)
    except ValueError:  # A rule has asked for an intrinsic. Any other cause is raised again.
        LOGGER.info("Loading TVM's tensor intrinsics, which can take a minute")
        load_tensor_intrinsics()
        initialize_context(context)
    return context
