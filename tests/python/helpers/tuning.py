"""Workloads for the tuner, and ways to draw candidates from its design space."""

import padsched
import tvm
from padsched.meta_schedule._context import new_context, tuning_target
from tvm import s_tir, te, topi
from tvm.s_tir import meta_schedule as ms

# Neither has tensor intrinsics, which TVM takes most of a minute to load.
CPU = tvm.target.Target({"kind": "llvm", "num-cores": 2})
GPU = tuning_target({"kind": "cuda", "arch": "sm_70"})
QUICKLY = ms.runner.EvaluatorConfig(number=1, repeat=1, min_repeat_ms=0)


def _padded(shape, width, mode, dtype="float32"):
    x = te.placeholder(shape, dtype, "x")
    return x, padsched.ops.pad(x, [(0, 0), (0, 0), (width, width), (width, width)], mode)


def lone_pad(mode="reflect", dtype="float32", shape=(1, 3, 18, 70)):
    return te.create_prim_func(list(_padded(shape, 2, mode, dtype)))


def depthwise(mode="reflect", window=3):
    x, padded = _padded((1, 2, 12, 40), window // 2, mode)
    w = te.placeholder((2, 1, window, window), "float32", "w")
    return te.create_prim_func([x, w, topi.nn.depthwise_conv2d_nchw(padded, w, 1, 0, 1)])


def dense(mode="reflect"):
    x, padded = _padded((1, 32, 8, 32), 1, mode)
    w = te.placeholder((8, 32, 3, 3), "float32", "w")
    return te.create_prim_func([x, w, topi.nn.conv2d_nchw(padded, w, 1, 0, 1)])


def average_pool(mode="replicate"):
    x, padded = _padded((1, 2, 12, 40), 1, mode)
    out = topi.nn.pool2d(padded, (3, 3), (1, 1), (1, 1), (0, 0, 0, 0), "avg")
    return te.create_prim_func([x, out])


def matmul():
    a, b = te.placeholder((24, 40), name="a"), te.placeholder((40, 56), name="b")
    return te.create_prim_func([a, b, topi.nn.matmul(a, b)])


def context_for(function, target=CPU, space=None):
    space = space or padsched.meta_schedule.space_generator(target)
    return new_context(tvm.IRModule({"main": function}), target, space)


def draw(context, space, seed):
    """A candidate with new decisions, as a search makes it. None if a postproc rejects it."""
    sch = s_tir.Schedule(context.mod, seed=seed)
    s_tir.Trace(space.trace.simplified(True).insts, {}).apply_to_schedule(sch, True)
    sch.enter_postproc()
    return sch if all(p.apply(sch) for p in context.space_generator.postprocs) else None


def root_annotations(mod):
    return {str(k): v for k, v in mod["main"].body.block.annotations.items()}


def is_kernel_space(sch):
    return root_annotations(sch.mod).get("padsched.schedule") == 1


def cut_for(mod, target):
    with target:
        return padsched.transform.PartitionLoops()(mod)


def small_search():
    return ms.search_strategy.EvolutionarySearch(
        population_size=12, init_min_unmeasured=4, genetic_num_iters=1
    )
