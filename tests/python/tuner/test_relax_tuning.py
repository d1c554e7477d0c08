"""`tune_relax` fills a database that the pipeline then uses."""

import numpy as np
import pytest
import tvm
import tvm_ffi
from padsched.meta_schedule import compile_tir, tune_relax
from relax_support import kernels, lower, model, op, random, runner, stock_runner

TARGET = tvm.target.Target({"kind": "llvm", "num-cores": 1})


def pool(_, x):
    return op.nn.max_pool2d(op.nn.pad(x, [0, 0, 0, 0, 1, 1, 1, 1], "reflect"), 3)


def test_the_pipeline_uses_what_was_tuned(tmp_path):
    mod, x = model(pool, (1, 2, 8, 20)), random(1, 2, 8, 20)
    database = tune_relax(mod, {}, TARGET, tmp_path, 2, cost_model="random", num_tuning_cores=1)
    # With only the last record left, the pipeline cannot get it right by ignoring the database.
    record = database.get_all_tuning_records()[-1]
    single = type(database).create("memory")
    single.commit_workload(record.workload.mod)
    single.commit_tuning_record(record)
    lowered = lower(mod, TARGET, single)
    (kernel,) = kernels(lowered)
    expected = compile_tir(single, record.workload.mod, TARGET).mod["main"]
    assert tvm_ffi.structural_equal(kernel.body, expected.body, map_free_vars=True)
    np.testing.assert_array_equal(runner(lowered, None)(x), stock_runner(mod)(x))


def test_a_model_with_nothing_to_tune_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"nothing to tune.*fused_reflect_pad_max_pool2d"):
        tune_relax(model(pool, (1, 2, "h", "w")), {}, TARGET, tmp_path, 2)
