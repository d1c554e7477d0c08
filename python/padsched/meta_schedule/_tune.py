"""`tune_tir`, with defaults that work as installed, and `compile_tir` for what it finds."""

import os
from collections.abc import Mapping
from typing import Any, Literal

import tvm
from tvm import IRModule
from tvm.s_tir import Schedule
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.utils import cpu_count, fork_seed
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base.lookup import as_module, map_functions, prim_funcs, refuse_stray_reads
from padsched._base.tvm_version import as_workload
from padsched._schedule.backends import backend_of
from padsched._schedule.tuned import best_function, check_database
from padsched.meta_schedule._builder import LocalBuilder, require
from padsched.meta_schedule._context import new_context, task_loggers, tuning_target
from padsched.meta_schedule._features import PaddingFeatures
from padsched.meta_schedule._files import open_database
from padsched.meta_schedule._space import with_padding
from padsched.meta_schedule._strategy import BaselinesFirst


def untimable_parameter(function: PrimFunc) -> str | None:
    """The first that is not a tensor of a fixed shape."""
    for param in function.params:
        shape = getattr(param.ty, "shape", None)
        if shape is None or not all(isinstance(size, tvm.tirx.IntImm) for size in shape):
            return str(param.name)
    return None


def _core_count(cores: str | int) -> int:
    if cores in ("physical", "logical"):
        return int(cpu_count(logical=cores == "logical"))
    if not isinstance(cores, int) or cores < 1:
        raise ValueError(f"num_tuning_cores is {cores!r}, not 'physical', 'logical' or a count")
    return cores


def _space(space: Any, target: Target) -> ms.SpaceGenerator:
    if isinstance(space, ms.SpaceGenerator):
        return space
    made = ms.SpaceGenerator.create(space)
    return with_padding(made, target) if isinstance(space, str) else made


def _builder(builder: Any, cores: int) -> Any:
    if isinstance(builder, ms.builder.LocalBuilder):
        # It would time each candidate uncut.
        settings = ("max_workers", "timeout_sec", "f_build", "f_export", "initializer")
        return LocalBuilder(**{name: getattr(builder, name) for name in settings})
    return LocalBuilder(max_workers=cores) if builder == "local" else builder


def tune_tir(
    mod: IRModule | PrimFunc,
    target: Any,
    work_dir: str | os.PathLike[str],
    max_trials_global: int,
    *,
    max_trials_per_task: int | None = None,
    num_trials_per_iter: int = 64,
    builder: Any = "local",
    runner: Any = "local",
    database: Any = "json",
    cost_model: Any = "xgb",
    measure_callbacks: Any = "default",
    task_scheduler: Any = "gradient",
    space: Any = "post-order-apply",
    strategy: Any = "evolutionary",
    num_tuning_cores: Literal["physical", "logical"] | int = "physical",
    seed: int | None = None,
    module_equality: str = "structural",
    special_space: Mapping[str, Any] | None = None,
    post_optimization: bool | None = False,
) -> ms.Database:
    """TVM's `tune_tir`, with padsched's rule, mutator, builder and baselines.

    A `space` given by name gains padsched's rule; one given as an object is used as it is. If the
    database already holds records, the run goes on from them for `max_trials_global` more trials.

    Raises `ImportError` if the `tune` extra is missing, and `ScheduleError` for a pad that reads
    out of bounds.
    """
    require("cloudpickle", "psutil", *(["xgboost"] if cost_model == "xgb" else []))
    target, work_dir = tuning_target(target), os.fspath(work_dir)
    cores = _core_count(num_tuning_cores)
    if post_optimization:
        raise ValueError("post_optimization is not supported: TVM would time its candidates uncut")
    if min(max_trials_global, num_trials_per_iter) < 1:
        raise ValueError("max_trials_global and num_trials_per_iter must each be at least 1")
    needs_device = runner == "local" and not backend_of(target).is_host
    if needs_device and not tvm.device(target.kind.name).exist:
        raise ValueError(
            f"this machine has no {target.kind.name} device to time candidates on. "
            "To use another machine's, pass an RPCRunner as `runner`."
        )
    functions = {"main": mod} if isinstance(mod, PrimFunc) else dict(prim_funcs(as_module(mod)))
    spaces = {name: (special_space or {}).get(name, space) for name in sorted(functions)}
    names = [name for name, chosen in spaces.items() if chosen is not None]
    if not names:
        raise ValueError("the module has no PrimFunc to tune")
    for name in names:
        refuse_stray_reads(name, functions[name])
        if (param := untimable_parameter(functions[name])) is not None:
            raise ValueError(
                f"cannot tune `{name}`: its parameter `{param}` is not a tensor of a fixed "
                "shape, so it cannot be timed. `padsched.optimize` takes symbolic sizes."
            )

    if not isinstance(strategy, BaselinesFirst):
        strategy = BaselinesFirst(strategy)
    loggers = task_loggers(work_dir, names)
    tasks = [
        new_context(
            as_workload(functions[name]),
            target,
            _space(spaces[name], target),
            strategy,
            name=name,
            threads=cores,
            seed=task_seed,
            logger=logger,
        ).clone()
        for name, logger, task_seed in zip(names, loggers, fork_seed(seed, len(names)), strict=True)
    ]
    if cost_model == "xgb":
        cost_model = ms.cost_model.XGBModel(
            extractor=PaddingFeatures(), num_tuning_cores=cores, tree_method="auto"
        )
    return ms.tune_tasks(
        tasks=tasks,
        task_weights=[1.0] * len(tasks),
        work_dir=work_dir,
        max_trials_global=max_trials_global,
        max_trials_per_task=max_trials_per_task,
        num_trials_per_iter=num_trials_per_iter,
        builder=_builder(builder, cores),
        runner=runner,
        database=open_database(work_dir, module_equality) if database == "json" else database,
        cost_model=cost_model,
        measure_callbacks=measure_callbacks,
        task_scheduler=task_scheduler,
        module_equality=module_equality,
    )


def compile_tir(database: ms.Database, mod: IRModule | PrimFunc, target: Any) -> Schedule | None:
    """The fastest recorded schedule of `mod`, already cut, or None if it has no record.

    Pass the result's `mod` to plain `tvm.compile`. The cut is no instruction, so its `trace` is
    empty. In a module of several functions, each that has a record is replaced.
    """
    check_database(database)
    mod = as_workload(mod) if isinstance(mod, PrimFunc) else as_module(mod)
    best = map_functions(mod, lambda function: best_function(database, function, target))
    is_unchanged = all(best[name].same_as(function) for name, function in prim_funcs(mod))
    return None if is_unchanged else Schedule(best, enable_check=False)
