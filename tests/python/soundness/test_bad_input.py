"""Input that TVM would crash on, or misread, gets an error that names the cause."""

import json
import shutil
from pathlib import Path

import numpy as np
import padsched
import pytest
import tvm
from padsched._schedule.dataflow import Dataflow
from padsched.meta_schedule._files import open_database
from support import HOST, call, check, pad_function
from tvm import te
from tvm.s_tir import Schedule, ScheduleError
from tvm.script import tirx as T

DATABASE = Path(__file__).parents[1] / "data" / "tuning_database"
RECORDS, WORKLOADS = "database_tuning_record.json", "database_workload.json"


@pytest.mark.parametrize("operator", [padsched.ops.pad, padsched.ops.pad_grad])
@pytest.mark.parametrize(
    ("widths", "error", "message"),
    [
        ({1: 1, -1: 2}, ValueError, "names axis 1 twice, as 1 and as -1"),
        ({"a": 1}, TypeError, "must be the number of an axis: 'a'"),
        ({1.0: 1}, TypeError, "must be the number of an axis: 1.0"),
        (2**62, ValueError, "width 4611686018427387904 is too large"),
        ({0: (0, -(2**70))}, ValueError, "is too large"),
    ],
    ids=str,
)
def test_bad_widths(operator, widths, error, message):
    with pytest.raises(error, match=message):
        operator(te.placeholder((8, 8)), widths)


@pytest.mark.parametrize("shape", [(8, 8), (te.var("n"),)], ids=str)
def test_a_pad_too_large_to_address(shape):
    with pytest.raises(ValueError, match="too large"):
        padsched.ops.pad(te.placeholder(shape), 2**40, "reflect")


def _in_target(action):
    def run(function, target):
        with tvm.target.Target(target):
            action()(tvm.IRModule({"main": function}))

    return run


@pytest.mark.parametrize(
    "action",
    [
        padsched.optimize,
        lambda function, target: padsched.explain(function, target=target),
        lambda function, target: padsched.relax.pipeline(target),
        lambda function, target: padsched.meta_schedule.space_generator(target),
        _in_target(padsched.transform.PartitionLoops),
    ],
)
def test_a_misspelt_triple(action):
    with pytest.raises(ValueError, match="no code generator for the mtriple 'arch64-linux-gnu'"):
        action(pad_function((8,), 1, "reflect"), {"kind": "llvm", "mtriple": "arch64-linux-gnu"})


@pytest.mark.parametrize("code", [7, "fold"])
def test_an_unknown_placement_even_of_an_output(code):
    sch = Schedule(pad_function((8,), 1, "reflect"))
    sch.annotate(sch.get_sblock("pad"), "padsched.placement", code)
    with pytest.raises(ScheduleError, match=r"`padsched\.placement` of block `pad`"):
        padsched.optimize(sch.mod, HOST)


@pytest.mark.parametrize(
    "instruction",
    [
        ["Split", ["l1", "None", 4], [True, None], ["l2", "l3"]],
        ["Split", ["None", 5, 2], [True, False], ["l2", "l3"]],
        ["Parallel", [None], [], []],
        ["CacheRead", ["b0", [None]], [0, "global"], ["b2"]],
        ["SampleCategorical", [], [[1, 2], [None, 0.5]], ["v2"]],
    ],
    ids=str,
)
def test_a_null_in_a_trace(instruction):
    start = [["GetSBlock", [], ["pad", "main"], ["b0"]], ["GetLoops", ["b0"], [], ["l1"]]]
    with pytest.raises(ValueError, match=f"`{instruction[0]}` instruction is null"):
        padsched.replay([[*start, instruction], []], Schedule(pad_function((8,), 1, "reflect")))


@pytest.mark.parametrize(
    ("kind", "attributes", "decisions"),
    [
        ("SamplePerfectTile", [2, 4], [[2, [3, 0]]]),
        ("SamplePerfectTile", [2, 0], []),
        ("SamplePerfectTile", [2], []),
        ("SamplePartitionedTile", [2, 1, 0], []),
        ("SamplePartitionedTile", [2, 5, 2], []),
    ],
)
def test_a_tiling_that_tvm_would_divide_by_zero_on(kind, attributes, decisions):
    start = [["GetSBlock", [], ["pad", "main"], ["b0"]], ["GetLoops", ["b0"], [], ["l1"]]]
    trace = [[*start, [kind, ["l1"], attributes, ["v2", "v3"]]], decisions]
    with pytest.raises(ValueError, match=f"of a `{kind}` instruction"):
        padsched.replay(trace, Schedule(pad_function((10,), 1, "reflect")))


def saved(folder, change, names=(RECORDS, WORKLOADS)):
    shutil.copytree(DATABASE, folder, dirs_exist_ok=True)
    for name in names:
        (folder / name).write_bytes(change((DATABASE / name).read_bytes()))
    return str(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
        lambda text: text.replace(b"\n", b"\n \t\n") + b"  ",
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
    ],
    ids=["blank lines", "spaces", "CR", "Windows", "no last line end"],
)
def test_a_database_as_an_editor_saves_it(change, tmp_path):
    assert len(open_database(saved(tmp_path, change), "structural")) == 5
    for name in (RECORDS, WORKLOADS):
        assert (tmp_path / name).read_bytes() == (DATABASE / name).read_bytes()


def test_an_unfinished_line_is_set_aside(tmp_path):
    folder = saved(tmp_path, lambda text: text + b'[0,[[[["Get', [RECORDS])
    assert len(open_database(folder, "structural")) == 5
    assert (tmp_path / f"{RECORDS}.unfinished").read_text() == '[0,[[[["Get\n'


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (RECORDS, '[0,[[[["Get'),
        (RECORDS, "null"),
        (RECORDS, "[0, [[[], []], [NaN], null, null]]"),
        (RECORDS, "[7, [[[], []], [1.0], null, null]]"),
        (RECORDS, json.dumps([0, [[[["Parallel", [None], [], []]], []], [1.0], None, None]])),
        (
            RECORDS,
            json.dumps([0, [[[["GetSBlock", [], ["no", "main"], ["b0"]]], []], [], None, []]]),
        ),
        (WORKLOADS, "[]"),
        (WORKLOADS, '["1", "AAAA"]'),
    ],
)
def test_a_damaged_line_is_named_and_nothing_changes(name, line, tmp_path):
    folder = saved(tmp_path, lambda text: f"\n{line}\n".encode() + text, [name])
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ValueError, match=f"{name}, line 2, is damaged"):
        open_database(folder, "structural")
    assert (tmp_path / name).read_bytes() == before


def annotated(extent, limit):
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer((8,), "int32"), y: T.Buffer((10,), "int32")):
        T.func_attr({"tirx.noalias": True})
        with T.sblock("root"):
            T.sblock_attr({"padsched.schedule": 1})
            for i in range(extent):
                with T.sblock("pad"):
                    v = T.axis.spatial(10, i)
                    T.where(i < limit)
                    y[v] = x[T.max(T.min(v - 1, 7), 0)]

    return function


@pytest.mark.parametrize(("extent", "limit"), [(10, 6), (7, 10), (12, 10)])
def test_the_tuners_annotation_is_not_taken_at_its_word(extent, limit):
    function, x = annotated(extent, limit), np.arange(8, dtype="int32")
    expected = call(tvm.compile(function, "llvm"), [x], (10,), "int32")
    check(padsched.optimize(function, HOST), [x], expected)


def test_a_summary_is_not_reused_under_other_loops():
    sch = Schedule(pad_function((8,), 1, "reflect"))
    earlier = Dataflow(sch.mod["main"])
    sch.parallel(sch.get_loops("pad")[0])
    later = Dataflow(sch.mod["main"], earlier)
    assert later.stages[0].block.same_as(earlier.stages[0].block)
    assert earlier.stages[0].is_unscheduled and not later.stages[0].is_unscheduled
