"""Tunes the kernels that the pipeline makes of a model."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from tvm import IRModule, relax
from tvm.s_tir.meta_schedule import Database

from padsched._base.lookup import as_module, prim_funcs
from padsched.meta_schedule._tune import tune_tir, untimable_parameter
from padsched.relax._graph import is_reshape
from padsched.relax._kernels import is_schedulable
from padsched.relax._outcomes import Outcomes
from padsched.relax._passes import checked_target
from padsched.relax._pipeline import fuse_model


def tune_relax(
    mod: IRModule,
    params: Mapping[str, Any] | None,
    target: Any,
    work_dir: str | os.PathLike[str],
    max_trials_global: int,
    max_trials_per_task: int | None = None,
    op_names: Sequence[str] | None = None,
    **options: Any,
) -> Database:
    """TVM's `tune_relax`, for the kernels that `padsched.relax.pipeline` makes of `mod`.

    Give it the model as imported, and give the result to `pipeline` as its `database`. `params`
    are bound to `main` first, so compile the model with the same ones bound. With `op_names`, only
    kernels whose name contains one of them are tuned. Kernels with symbolic sizes cannot be timed,
    and keep their default schedule. The other `options` are those of `tune_tir`.

    Raises `ValueError` if that leaves nothing to tune.
    """
    mod = as_module(mod)
    if params:
        mod = relax.transform.BindParams("main", dict(params))(mod)
    kernels = dict(prim_funcs(fuse_model(mod, checked_target(target), Outcomes())[0]))
    tasks = {
        name: function
        for name, function in kernels.items()
        if is_schedulable(function)
        and untimable_parameter(function) is None
        and not is_reshape(function)
        and (op_names is None or any(part in name for part in op_names))
    }
    if not tasks:
        wanted = "" if op_names is None else f" and a name that contains one of {list(op_names)}"
        raise ValueError(
            f"no kernel has fixed sizes{wanted}, so there is nothing to tune. "
            f"Kernels: {', '.join(sorted(kernels)) or 'none'}"
        )
    options["max_trials_per_task"] = max_trials_per_task
    return tune_tir(IRModule(tasks), target, work_dir, max_trials_global, **options)
