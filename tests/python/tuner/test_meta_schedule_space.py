"""The design space: what is in it, how it is reached, and that all of it is right."""

import functools

import gpu
import padsched
import pytest
import stencils
import tvm
import tvm_ffi
from padsched import meta_schedule
from tuning import (
    CPU,
    GPU,
    average_pool,
    context_for,
    cut_for,
    dense,
    depthwise,
    draw,
    is_kernel_space,
    lone_pad,
    matmul,
    root_annotations,
)
from tvm import s_tir
from tvm.s_tir import meta_schedule as ms

WHOLE_NUMBERS = functools.partial(stencils.random_values, whole=True)
BOTH = pytest.mark.parametrize("target", [CPU, GPU], ids=["cpu", "cuda"])
WORKLOADS = {
    "reflect": lone_pad,
    "circular uint8": lambda: lone_pad("circular", "uint8"),
    "depthwise": depthwise,
    "constant depthwise": lambda: depthwise("constant"),
    "pool": average_pool,
}


def assert_right(function, mod):
    stencils.assert_equivalent(function, gpu.on_cpu(mod), values=WHOLE_NUMBERS)


def sampled_kernels(context):
    (space,) = [
        s for s in context.generate_design_space() if is_kernel_space(s) and s.trace.decisions
    ]
    return space


def stock_spaces(context):
    return [space for space in context.generate_design_space() if not is_kernel_space(space)]


def accepted(context, space, count):
    drawn = filter(None, (draw(context, space, seed) for seed in range(1, 400)))
    return [next(drawn) for _ in range(count)]


def deciding(context, space, key, code):
    """The candidate that has `code` for the annotation `key`, and defaults for the rest."""
    trace = space.trace
    values = [i.inputs[1] for i in trace.insts if i.kind.name == "Annotate" and i.attrs[0] == key]
    decisions = {
        inst: [int(c) for c in inst.attrs[0]].index(code)
        if any(inst.outputs[0].same_as(value) for value in values)
        else 0
        for inst in trace.decisions
    }
    sch = s_tir.Schedule(context.mod)
    s_tir.Trace(trace.insts, decisions).apply_to_schedule(sch, True)
    return sch.mod


def code_of(mod, target):
    if target is GPU:
        return gpu.cuda_source(mod, target)
    return tvm.compile(mod, target).mod.inspect_source("asm")


@BOTH
@pytest.mark.parametrize("name", WORKLOADS)
def test_sampled_kernels_are_right(name, target):
    function = WORKLOADS[name]()
    context = context_for(function, target)
    space = sampled_kernels(context)
    first_seed = 1 + 3 * list(WORKLOADS).index(name)
    for seed in range(first_seed, first_seed + 3):
        candidate = draw(context, space, seed)
        assert_right(function, cut_for(candidate.mod, target))
    assert_right(function, candidate.mod)


@pytest.mark.parametrize("function", [depthwise("replicate"), dense()], ids=["depthwise", "dense"])
def test_samples_under_the_default_rules_are_right(function):
    context = context_for(function)
    for seed, space in enumerate(stock_spaces(context), 1):
        assert_right(function, cut_for(draw(context, space, seed).mod, CPU))


def test_cuda_samples_under_the_default_rules_fold_or_store_the_pad():
    context = context_for(dense(), GPU)
    launches = set()
    for space in stock_spaces(context):
        (candidate,) = accepted(context, space, 1)
        source = gpu.cuda_source(cut_for(candidate.mod, GPU), GPU)
        launches.add(
            len(
                {
                    line
                    for line in source.splitlines()
                    if line.endswith(") {") and "__global__" in line
                }
            )
        )
    assert launches == {1, 2}


@pytest.mark.parametrize("is_inlined", [True, False], ids=["inlined", "placed"])
def test_a_pad_in_a_tiled_convolution_is_cut(is_inlined):
    function = dense("replicate")
    context = context_for(function)
    space = stock_spaces(context)[0]
    for seed in range(1, 200):
        candidate = draw(context, space, seed)
        blocks = {b.name_hint: b for b in stencils.collect(candidate.mod, s_tir.SBlock)}
        holder = blocks.get("pad", blocks["conv2d_nchw_update"])
        asks_for_a_cut = holder.annotations[stencils.POLICY_KEY][3] == stencils.WHERE_POSSIBLE
        is_on_top = "pad" in blocks and len(candidate.get_loops("pad")) <= 4
        if asks_for_a_cut and ("pad" not in blocks) == is_inlined and not is_on_top:
            break
    else:
        pytest.fail("the space has no such candidate")
    cut = cut_for(candidate.mod, CPU)
    name = stencils.collect(holder.body, tvm.tirx.BufferStore)[0].buffer.name
    assert len(stencils.bodies(cut, name)) > len(stencils.bodies(candidate.mod, name))
    assert_right(function, cut)


@BOTH
@pytest.mark.parametrize("function", [lone_pad(), depthwise()], ids=["pad", "depthwise"])
def test_one_baseline_is_what_optimize_gives(function, target):
    context = context_for(function, target)
    baselines = [s for s in context.generate_design_space() if not s.trace.decisions]
    (default,) = [s for s in baselines if "padsched.uncut" not in root_annotations(s.mod)]
    cut = cut_for(draw(context, default, 1).mod, target)
    tvm.ir.assert_structural_equal(
        cut["main"].body.block.body,
        padsched.optimize(function, target)["main"].body.block.body,
        True,
    )


@BOTH
@pytest.mark.parametrize("function", [lone_pad(), dense()], ids=["pad", "dense"])
def test_the_other_baseline_cuts_nothing(function, target):
    context = context_for(function, target)
    (uncut,) = [
        s for s in context.generate_design_space() if "padsched.uncut" in root_annotations(s.mod)
    ]
    decisions = stencils.decisions(draw(context, uncut, 1).mod, target=target)
    assert not any(decision.is_cut for decision in decisions.values())


@pytest.mark.parametrize(
    ("target", "key", "code"),
    [
        (CPU, "padsched.scratch", 0),
        (CPU, "padsched.placement", 2),
        (CPU, "padsched.vector_bytes", 32),
        (CPU, "padsched.rows", 2),
        (CPU, "padsched.interleave", 1),
        (CPU, "padsched.tasks", 8),
        (GPU, "padsched.placement", 2),
        (GPU, "padsched.vector_bytes", 4),
        (GPU, "padsched.rows", 2),
        (GPU, "padsched.threads", 64),
    ],
    ids=lambda value: value.kind.name if isinstance(value, tvm.target.Target) else value,
)
def test_each_decision_changes_the_kernel(target, key, code):
    function = depthwise()
    context = context_for(function, target)
    chosen = cut_for(deciding(context, sampled_kernels(context), key, code), target)
    default = padsched.optimize(function, target)
    bodies = [mod["main"].body.block.body for mod in (chosen, default)]
    assert not tvm_ffi.structural_equal(*bodies, True)
    assert ("pad" in stencils.allocated_names(chosen)) == (key == "padsched.placement")


@BOTH
def test_a_function_without_a_pad_gets_the_default_space(target):
    ours = context_for(matmul(), target).generate_design_space()
    stock = context_for(matmul(), target, ms.space_generator.PostOrderApply())
    assert [str(s.trace) for s in ours] == [str(s.trace) for s in stock.generate_design_space()]


@pytest.mark.parametrize("position", [0, 3, 7], ids=["first", "middle", "last"])
def test_the_rule_works_in_a_list_of_the_user(position):
    rules = list(ms.ScheduleRule.create("llvm"))
    rules.insert(position, meta_schedule.PartitionPadding())
    function = depthwise()
    context = context_for(function, space=ms.space_generator.PostOrderApply(sch_rules=rules))
    spaces = context.generate_design_space()
    assert {root_annotations(space.mod)["padsched.schedule"] for space in spaces} == {0, 1}
    assert_right(function, cut_for(draw(context, spaces[-1], 1).mod, CPU))


@BOTH
@pytest.mark.parametrize("block", ["pad", "DepthwiseConv2d"])
def test_the_block_attribute_gives_the_same_space(block, target):
    sch = s_tir.Schedule(depthwise())
    sch.annotate(sch.get_sblock(block), "schedule_rule", "padsched")
    context = context_for(sch.mod["main"], target, ms.space_generator.PostOrderApply())
    spaces = [
        context.generate_design_space(),
        context_for(depthwise(), target).generate_design_space(),
    ]
    ours, expected = (
        [(is_kernel_space(s), len(s.trace.decisions)) for s in each] for each in spaces
    )
    assert sorted(ours) == sorted(expected)


def test_policies_of_the_user_are_kept():
    sch = s_tir.Schedule(lone_pad())
    padsched.partition(sch, sch.get_loops("pad")[3], "never")
    context = context_for(sch.mod["main"])
    for candidate in accepted(context, sampled_kernels(context), 8):
        assert candidate.get(candidate.get_sblock("pad")).annotations[stencils.POLICY_KEY][3] == 0


def test_making_candidates_leaves_the_workload_as_it_was():
    context = context_for(depthwise())
    for space in context.generate_design_space():
        draw(context, space, 1)
    tvm.ir.assert_structural_equal(context.mod["main"], depthwise())


def test_the_mutator_changes_one_decision_of_ours():
    context = context_for(dense())
    trace = draw(context, stock_spaces(context)[0], 1).trace
    changed = set()
    for seed in range(40):
        mutant = ms._ffi_api.MutatorApply(meta_schedule.MutatePadding(), trace, seed + 1)
        (inst,) = [i for i, d in mutant.decisions.items() if str(d) != str(trace.decisions[i])]
        assert [int(code) for code in inst.attrs[0]] == [1, 0, 3]
        changed.add(inst)
    assert len(changed) == 2
    plain = context_for(matmul()).generate_design_space()[0].trace
    assert ms._ffi_api.MutatorApply(meta_schedule.MutatePadding(), plain, 1) is None


def test_a_code_from_a_later_release_is_refused():
    sch = s_tir.Schedule(lone_pad())
    sch.annotate(sch.get_sblock("root"), "padsched.schedule", 7)
    with pytest.raises(s_tir.ScheduleError, match=r"`padsched\.schedule` of block `root` is 7"):
        cut_for(sch.mod, CPU)
