"""Builds candidates in worker processes that stay alive from batch to batch."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import tvm
from tvm import IRModule
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.builder import local_builder as stock
from tvm.s_tir.meta_schedule.utils import get_global_func_with_default_on_worker
from tvm.s_tir.transform import RemoveWeightLayoutRewriteBlock
from tvm.support.popen_pool import PopenPoolExecutor, StatusKind
from tvm.target import Target

from padsched._base.tvm_version import deserialize_params, serialize_params
from padsched.meta_schedule._context import load_tensor_intrinsics
from padsched.transform import PartitionLoops

_Build = Callable[[IRModule, Target, Mapping[str, Any] | None], tvm.runtime.Module]
_Export = Callable[[tvm.runtime.Module], str]

# TVM leaks a little with each build, so a worker is replaced after this many.
_BUILDS_PER_WORKER = 128


def require(*packages: str) -> None:
    """Without the packages of the `tune` extra, TVM hangs or fails late."""
    missing = [package for package in packages if find_spec(package) is None]
    if missing:
        raise ImportError(
            f"tuning needs {' and '.join(missing)}, from padsched's `tune` extra. "
            "In your clone of padsched, run: pip install '.[tune]'"
        )


def _compile(mod: IRModule, target: Target, _params: Mapping[str, Any] | None) -> Any:
    # Of TVM's intrinsics, which take most of a minute to load, only these need their Python side.
    if target.kind.name == "cuda" and any(s in mod.script() for s in ("m16n8k8.", "mma_store")):
        load_tensor_intrinsics()
    return tvm.tirx.build(mod, target=target)


def _build_one(
    f_build: _Build | str | None,
    f_export: _Export | str | None,
    job: tuple[IRModule, Target, bytearray | None],
) -> str:
    mod, target, params = job
    mod = RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(mod)
    with target:
        mod = PartitionLoops()(mod)
    build = get_global_func_with_default_on_worker(f_build, _compile)
    export = get_global_func_with_default_on_worker(f_export, stock.default_export)
    return str(export(build(mod, target, deserialize_params(params))))


@derived_object
class LocalBuilder(ms.builder.PyBuilder):  # type: ignore[misc]
    """TVM's `LocalBuilder`, except that it cuts each candidate before `f_build` gets it.

    A candidate that cannot be cut or compiled, or takes longer than `timeout_sec`, is dropped.
    """

    def __init__(
        self,
        *,
        max_workers: int | None = None,
        timeout_sec: float = 180.0,
        f_build: _Build | str | None = None,
        f_export: _Export | str | None = None,
        initializer: Callable[[], None] | None = None,
    ) -> None:
        require("cloudpickle", "psutil")
        self._timeout_sec = timeout_sec
        self._build_one = partial(_build_one, f_build, f_export)
        self._pool = PopenPoolExecutor(
            max_workers=os.cpu_count() if max_workers is None else max_workers,
            timeout=timeout_sec,
            initializer=initializer,
            maximum_process_uses=_BUILDS_PER_WORKER,
        )

    def build(
        self, build_inputs: Sequence[ms.builder.BuilderInput]
    ) -> list[ms.builder.BuilderResult]:
        jobs = [(i.mod, i.target, serialize_params(i.params)) for i in build_inputs]
        results = []
        for status, value in self._pool.map_with_error_catching(self._build_one, jobs):
            if status == StatusKind.COMPLETE:
                results.append(ms.builder.BuilderResult(value, None))
                continue
            timed_out = status == StatusKind.TIMEOUT
            reason = f"it took more than {self._timeout_sec} s" if timed_out else value
            results.append(ms.builder.BuilderResult(None, f"The build failed: {reason}"))
        return results
