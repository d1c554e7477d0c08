"""Real tuning runs, and what becomes of their records."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

import gpu
import pytest
import stencils
import tvm
from padsched import meta_schedule
from padsched.meta_schedule._context import new_context
from tuning import (
    CPU,
    GPU,
    QUICKLY,
    cut_for,
    dense,
    depthwise,
    lone_pad,
    matmul,
    root_annotations,
    small_search,
)
from tvm import s_tir, te, topi
from tvm.rpc.server import Server
from tvm.rpc.tracker import Tracker
from tvm.s_tir import meta_schedule as ms

STORED = Path(__file__).parents[1] / "data" / "tuning_database"
RECORDS = "database_tuning_record.json"
WHOLE_NUMBERS = functools.partial(stencils.random_values, whole=True)


def build_and_keep_the_code(folder):
    def build(mod, target, _params):
        import hashlib

        library = tvm.tirx.build(mod, target=target)
        source = library.inspect_source("asm")
        (folder / hashlib.sha256(source.encode()).hexdigest()).write_text(source)
        return library

    return build


@pytest.fixture(scope="module")
def timed_code(tmp_path_factory):
    return tmp_path_factory.mktemp("timed")


@pytest.fixture(scope="module")
def tools(timed_code):
    build = build_and_keep_the_code(timed_code)
    return {
        "builder": meta_schedule.LocalBuilder(max_workers=1, f_build=build),
        "runner": ms.runner.LocalRunner(evaluator_config=QUICKLY),
        "num_tuning_cores": 1,
        "seed": 1,
    }


@pytest.fixture(scope="module")
def work_dir(tmp_path_factory, tools):
    folder = tmp_path_factory.mktemp("tuned")
    meta_schedule.tune_tir(depthwise(), "llvm", folder, 5, strategy=small_search(), **tools)
    return folder


def open_records(folder):
    return ms.database.JSONDatabase(work_dir=str(folder))


def modules(database):
    records = database.get_all_tuning_records()
    assert all(record.run_secs[0].value < 1e9 for record in records), "a candidate failed"
    return [record.as_measure_candidate().sch.mod for record in records]


def run_python(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=300)


def test_a_run_spends_its_budget_and_measures_both_baselines(work_dir):
    roots = [root_annotations(mod) for mod in modules(open_records(work_dir))]
    assert len(roots) == 5
    assert {"padsched.schedule": 1} in roots
    assert {"padsched.schedule": 1, "padsched.uncut": 1} in roots


@pytest.mark.parametrize("batch", [1, 3, 64])
def test_the_last_trial_times_optimize_again(batch):
    mod, strategy = tvm.IRModule({"main": lone_pad()}), meta_schedule.BaselinesFirst("replay-trace")
    context = new_context(mod, CPU, meta_schedule.space_generator(CPU), strategy)
    context.pre_tuning(9, batch)
    roots = []
    while candidates := context.generate_measure_candidates():
        roots += [root_annotations(candidate.sch.mod) for candidate in candidates]
        results = [ms.runner.RunnerResult([1.0], None) for _ in candidates]
        context.notify_runner_results(candidates, results)
    assert len(roots) == 9
    assert roots[-1] == {"padsched.schedule": 1}
    assert roots.count(roots[-1]) == 2


SHIP = """
import hashlib, sys, padsched, tvm
database = tvm.s_tir.meta_schedule.database.JSONDatabase(work_dir=sys.argv[1])
records = database.get_all_tuning_records()
def show(mod, **options):
    source = tvm.compile(mod, records[0].target, **options).mod.inspect_source("asm")
    print(hashlib.sha256(source.encode()).hexdigest())
for record in records:
    show(record.as_measure_candidate().sch.mod, tir_pipeline="padsched")
show(padsched.meta_schedule.compile_tir(database, records[0].workload.mod, "llvm").mod)
"""


def test_a_new_process_ships_the_code_that_was_timed(work_dir, timed_code):
    *through_pipeline, best = run_python(SHIP, work_dir).split()
    assert set(through_pipeline) <= {path.name for path in timed_code.iterdir()}
    assert len(set(through_pipeline)) > 2
    assert best == through_pipeline[0]


WITHOUT_PADSCHED = """
import sys, numpy as np, tvm
database = tvm.s_tir.meta_schedule.database.JSONDatabase(work_dir=sys.argv[1])
for record in database.get_all_tuning_records():
    if record.target.kind.name != "llvm":
        continue
    outputs = []
    for mod in (record.workload.mod, record.as_measure_candidate().sch.mod):
        rng = np.random.default_rng(0)
        arrays = [rng.integers(1, 9, tuple(a.shape)).astype(str(a.dtype)) for a in record.args_info]
        tensors = [tvm.runtime.tensor(array) for array in arrays]
        tvm.compile(mod, "llvm")(*tensors)
        outputs.append(tensors[-1].numpy())
    print(np.array_equal(*outputs))
assert "padsched" not in sys.modules
"""


def test_records_need_nothing_but_tvm():
    assert run_python(WITHOUT_PADSCHED, STORED).split() == ["True"] * 4


@pytest.mark.parametrize("index", range(5))
def test_the_stored_database_still_opens(index):
    record = open_records(STORED).get_all_tuning_records()[index]
    database = ms.database.MemoryDatabase()
    database.commit_workload(record.workload.mod)
    database.commit_tuning_record(record)
    cut = meta_schedule.compile_tir(database, record.workload.mod, record.target).mod
    stencils.assert_equivalent(record.workload.mod["main"], gpu.on_cpu(cut), values=WHOLE_NUMBERS)
    plain = record.as_measure_candidate().sch.mod
    tvm.ir.assert_structural_equal(cut_for(plain, record.target), cut, True)
    is_ours = root_annotations(plain)["padsched.schedule"] == 1
    assert is_ours == ("DepthwiseConv2d_update" not in cut.script())


def test_compiling_leaves_the_function_as_it_was():
    database = open_records(STORED)
    function = database.get_all_tuning_records()[0].workload.mod["main"]
    before = function.script()
    assert meta_schedule.compile_tir(database, function, CPU) is not None
    assert function.script() == before


def test_a_record_serves_only_its_kind_of_target():
    database = open_records(STORED)
    (record,) = [r for r in database.get_all_tuning_records() if r.target.kind.name == "cuda"]
    for target in (CPU, GPU):
        sch = meta_schedule.compile_tir(database, record.workload.mod, target)
        assert bool(gpu.launches(sch.mod["main"])) == (target is GPU)
    assert meta_schedule.compile_tir(database, matmul(), CPU) is None


def test_a_killed_run_goes_on_from_its_records(work_dir, tools, tmp_path, capsys):
    folder = shutil.copytree(work_dir, tmp_path / "killed")
    lines = (folder / RECORDS).read_text().splitlines(keepends=True)
    finished = "".join(lines[:4])
    (folder / RECORDS).write_text(finished + lines[4][:100])
    meta_schedule.tune_tir(depthwise(), "llvm", folder, 2, strategy=small_search(), **tools)
    assert (folder / RECORDS).read_text().startswith(finished)
    assert len({mod.script() for mod in modules(open_records(folder))}) == 6
    shown = capsys.readouterr().out
    assert "Going on from 4 records" in shown
    assert "Total trials: 2" in shown


def test_each_function_of_a_module_is_tuned(tools, tmp_path):
    functions = {"pad": lone_pad(), "product": matmul(), "skipped": dense()}
    mod = tvm.IRModule({n: f.with_attr("global_symbol", n) for n, f in functions.items()})
    options = {"strategy": "replay-trace", "cost_model": "random", "database": "memory"}
    options |= {"max_trials_per_task": 2, "special_space": {"skipped": None}}
    database = meta_schedule.tune_tir(mod, CPU, tmp_path, 4, **options, **tools)
    tuned = meta_schedule.compile_tir(database, mod, CPU).mod
    assert tuned["skipped"].same_as(mod["skipped"])
    for name in ("pad", "product"):
        assert not tuned[name].same_as(mod[name])
        alone = tuned[name].with_attr("global_symbol", "main")
        stencils.assert_equivalent(functions[name], alone, values=WHOLE_NUMBERS)


def test_a_candidate_that_cannot_be_cut_is_dropped_alone(tools):
    sch = s_tir.Schedule(lone_pad())
    good = sch.mod
    sch.annotate(sch.get_loops("pad")[1], stencils.POLICY_KEY, 2)
    inputs = [ms.builder.BuilderInput(mod, CPU) for mod in (sch.mod, good)]
    dropped, built = tools["builder"].build(inputs)
    assert "ALWAYS" in dropped.error_msg
    assert Path(built.artifact_path).is_file()
    shutil.rmtree(Path(built.artifact_path).parent)


def test_tuning_through_a_tracker(tools, tmp_path):
    host = "127.0.0.1"
    tracker = Tracker(host, port=19190, port_end=19390, silent=True, reuse_addr=False)
    try:
        address = (host, tracker.port)
        server = Server(host, 19400, 19600, tracker_addr=address, key="board", silent=True)
        try:
            config = ms.runner.RPCConfig(*address, "board", session_timeout_sec=120)
            options = tools | {"runner": ms.runner.RPCRunner(config, QUICKLY, max_workers=1)}
            database = meta_schedule.tune_tir(
                lone_pad(), CPU, tmp_path, 2, cost_model="random", **options
            )
        finally:
            server.terminate()
    finally:
        tracker.terminate()
    assert len(modules(database)) == 2
    stencils.assert_equivalent(lone_pad(), meta_schedule.compile_tir(database, lone_pad(), CPU).mod)


@pytest.mark.parametrize("package", ["cloudpickle", "psutil", "xgboost"])
def test_a_missing_package_names_the_extra(package, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"needs {package}.*pip install '\.\[tune\]'"):
        meta_schedule.tune_tir(lone_pad(), CPU, tmp_path, 2)
    assert not list(tmp_path.iterdir())


def test_importing_padsched_loads_none_of_the_extra():
    names = "cloudpickle", "psutil", "xgboost", "tvm.s_tir.tensor_intrin"
    hide = "import sys; sys.modules.update(dict.fromkeys(sys.argv[1:]))\n"
    program = hide + "import padsched; print(padsched.meta_schedule.tune_tir.__name__)"
    assert run_python(program, *names).strip() == "tune_tir"


def out_of_bounds():
    x = te.placeholder((3, 3), name="x")
    return te.create_prim_func([x, topi.nn.reflect_pad(x, [5, 5], [5, 5])])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"mod": out_of_bounds()}, s_tir.ScheduleError, r"ops\.pad"),
        ({"mod": lone_pad(shape=(1, 1, 8, te.var("n")))}, ValueError, "`x` is not a tensor of a"),
        ({"mod": tvm.IRModule()}, ValueError, "no PrimFunc"),
        ({"mod": "pad"}, TypeError, "PrimFunc or an IRModule"),
        ({"max_trials_global": 0}, ValueError, "at least 1"),
        ({"num_tuning_cores": "all"}, ValueError, "num_tuning_cores"),
        ({"post_optimization": True}, ValueError, "uncut"),
    ],
)
def test_bad_input_is_refused_before_any_work(changes, error, message, tmp_path):
    arguments = {"mod": lone_pad(), "target": CPU, "work_dir": tmp_path, "max_trials_global": 2}
    with pytest.raises(error, match=message):
        meta_schedule.tune_tir(**arguments | changes)
    assert not list(tmp_path.iterdir())
