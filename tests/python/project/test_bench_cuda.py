"""The CUDA benchmarks, without a GPU: exported kernels run on the CPU, and nvcc compiles them."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import tvm
from tvm import tirx
from tvm.script import tirx as T

import bench.__main__
from bench import report, runner
from bench.cuda import (
    bundle,
    checks,
    compiler,
    counts,
    export,
    export_checks,
    host,
    jobs,
    torch_ops,
)
from bench.cuda.bundle import Bundle, Entry, Job, Launch
from bench.cuda.cases import ALL, CASES, CHECKS, QUICK, SIX_PADS, cases
from bench.cuda.contenders import CONTENDERS
from bench.cuda.gpu import Gpu
from bench.cuda.jobs import Jobs, Limits
from bench.cuda.launches import lower
from bench.cuda.programs import PROGRAMS
from bench.cuda.server import measure
from bench.cuda.tvm_ops import TARGET, as_written
from bench.cuda.workload import Workload, set_count
from bench.goals import judge, rank
from bench.results import Race, Record, Results, ResultsFile
from bench.schedules import CANDIDATES
from bench.spec import BenchError
from bench.suites import pads
from bench.suites.cuda import COPIES, FLOORS, RIVALS, STOCK, SUITE
from bench.suites.pads import NUMPY_MODES, nchw, nhwc

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

PLANES = ("planes", (2, 3, 9, 14), nchw(1), "float32")
TINY = [
    *cases("small", "pad", PLANES),
    *cases("large", "pad", ("half", (2, 5, 7, 8), nhwc(2), "float16"), ["symmetric"], True),
    *cases("transpose", "transpose", PLANES, fully_symbolic=True),
    *cases("large", "pad", ("bytes", (1, 2, 4, 6, 21), SIX_PADS, "uint8"), ["circular"]),
    *cases("filter", "filter", ("3x3", *PLANES[1:]), ["replicate"], symbolic=True),
    *cases("chain", "Sobel", PLANES, ["constant"]),
    *cases("reduction", "residual norm", ("", (1, 2, 90, 132), nchw(1), "float32")),
]
TIME = ("--steps", "time")
# One candidate under each policy, and everyone else.
SOME = f"^(?!padsched )|^padsched {list(CANDIDATES)[-1]}/"


@pytest.fixture(scope="module")
def exported():
    return export.build(TINY, SOME)


def cuda_command(*arguments):
    return bench.__main__.main(["cuda", *map(str, arguments)])


def run(selected, output, limits, dry_run=False):
    with contextlib.closing(Jobs(selected, output.path.parent, limits, dry_run)) as each:
        results, steps = each.prepare()
        runner.run(results, steps, output, each.deadline)
    return results


def statuses(results):
    return [record.status for _, record in results.records()]


def far_off():
    return time.monotonic() + 600


def only(whole, keep):
    return replace(whole, entries=[entry for entry in whole.entries if keep(entry)])


def test_the_cases_cover_the_cpu_shapes_and_large_ones_of_each_dtype():
    assert len({case.label for case in CASES}) == len({c.race for c in CASES}) == len(CASES)
    assert {row[0] for row in pads.CASES} <= {case.problem.pad.case for case in CASES}
    assert {case.problem.pad.mode for case in CASES if case.group == "small"} == set(ALL)
    large = [case.problem for case in CASES if case.group == "large"]
    assert {problem.pad.dtype for problem in large} == {"float32", "float16", "uint8"}
    assert all(problem.bytes_moved > 500e6 for problem in large)
    assert any(problem.fully_symbolic for problem in large)
    assert set(QUICK) < set(CASES)
    assert {*COPIES, *FLOORS, *RIVALS} < {contender.name for contender in CONTENDERS}


def test_a_quick_export_shows_progress_and_leaves_out_the_slow_contenders(tmp_path, capsys):
    assert (
        cuda_command("export", tmp_path, "--quick", "--cases", "^small.*(reflect|circular)", *TIME)
        == 0
    )
    assert "1/1  1x64x56x56 pad 1 reflect\n" in capsys.readouterr().err
    names = {entry.contender for entry in bundle.read(tmp_path).entries}
    assert names == {*COPIES, *STOCK, "torch eager", "padsched"}


class FakeWorker:
    """Each job takes 10 s of `now`. The way to call torch named "crash" ends the worker."""

    def __init__(self):
        self.now, self.is_running, self.jobs = 0.0, False, []

    def ask(self, method, job=None, binary=None, *, timeout):
        self.is_running = True
        if method == "describe":
            return {"machine": "a fake", "arch": "sm_90"}
        self.jobs.append(job)
        self.now += 10
        if job.torch == "crash":
            return Record("", "failed"), False
        return Record("", seconds=[1e-6]), True

    def close(self):
        self.is_running = False


@pytest.fixture
def worker(monkeypatch):
    worker = FakeWorker()
    monkeypatch.setattr(jobs, "Worker", lambda *_: worker)
    monkeypatch.setattr(compiler, "nvcc_version", lambda: "none")
    for module in (jobs, runner):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: worker.now))
    return worker


def test_a_quick_run_of_a_whole_bundle_takes_its_own_order_and_budget(worker, tmp_path, capsys):
    ways = {"torch.compile": "compile", "torch eager": "eager"}
    entries = [Entry(c, name, Job(c.problem, torch=ways[name])) for c in CASES for name in ways]
    bundle.write(Bundle(entries, {}, {}), tmp_path)
    output = tmp_path / "out.json"
    assert (
        cuda_command("run", tmp_path, "--quick", "--output", output, "--cache", tmp_path, *TIME)
        == 0
    )
    results = Results.load(output)
    found = [(race, record.name) for race, record in results.records()]
    assert found == [(case.race, "torch eager") for case in QUICK]
    assert statuses(results) == ["ok"] * 6 + ["skipped"] * 6
    assert "SKIPPED: the time budget ran out" in capsys.readouterr().out


@needs_nvcc
def test_the_host_picks_a_kernel_and_passes_it_reciprocals(tmp_path):
    n = tirx.Var("n", "int64")

    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((n,), "float32"), out: T.Buffer((n,), "float32")):
        if n < 64:
            narrow: T.let = T.uint32(2**32 - 1) // T.uint32(n) * T.uint32(n)
            for i in T.thread_binding(n, "threadIdx.x"):
                out[i] = T.Select(narrow == T.uint32(2**32 - 4), x[i], T.float32(0))
        else:
            wide: T.let = T.int64(2**62) // n
            for i in T.thread_binding(n, "threadIdx.x"):
                out[i] = T.Select(wide >> T.int64(55) == T.int64(2), x[i], T.float32(0))

    jobs, sources = [], {}
    for size in (63, 64):
        (case,) = cases("", "copy", ("", (size,), ((0, 0),), "float32"))
        job, files = lower(tvm.IRModule({"main": main}), TARGET, case.problem)
        jobs.append(job)
        sources |= files
    assert ("uint32", 2**32 - 4) in jobs[0].launches[0].arguments
    assert ("int64", 2**56) in jobs[1].launches[0].arguments
    (built,) = compiler.compile_all(
        [job.source], sources, host.RECIPE, tmp_path, far_off()
    ).values()
    for job in jobs:
        assert measure(host.Host(), Workload(job.problem, "cpu", 0), job, built).status == "ok"


def test_a_bundle_reads_back_as_written(exported, tmp_path):
    assert not [entry for entry in exported.entries if entry.status == "failed"]
    for _ in range(2):
        bundle.write(exported, tmp_path)
    assert bundle.read(tmp_path) == exported


def test_the_copy_moves_as_many_bytes_as_the_case(exported):
    copies = [entry for entry in exported.entries if entry.contender in COPIES]
    assert len(copies) == 2 * len(TINY)
    assert all(0 <= e.case.problem.bytes_moved - e.job.problem.bytes_moved < 32 for e in copies)


@needs_nvcc
def test_a_bundle_runs_by_itself_and_every_contender_is_right(exported, tmp_path):
    # Inductor needs 20 s to start on a CPU. A test below has torch.compile trace the functions.
    bundle.write(only(exported, lambda e: e.contender != "torch.compile"), tmp_path / "bundle")
    for package in ("tvm", "tvm_ffi", "padsched"):
        (tmp_path / f"{package}.py").write_text("raise ImportError('not on a GPU box')")
    command = [sys.executable, "bundle/run.py", "--dry-run", "--output", "out.json", *TIME]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    results = Results.load(tmp_path / "out.json")
    assert set(statuses(results)) == {"ok", "n/a"}
    right = {record.name for _, record in results.records() if record.status == "ok"}
    assert right >= {*COPIES, *FLOORS, *STOCK, "torch eager", "padsched"}
    assert "Goals" not in done.stdout
    scalars = {
        kind
        for entry in exported.entries
        for launch in (entry.job.launches if entry.job else ())
        for kind, _ in launch.arguments
    }
    assert scalars > {"buffer"}


@needs_gpu
@needs_nvcc
def test_every_contender_is_right_on_a_gpu(tmp_path):
    pytest.importorskip("cupy")
    results = run(export.build(CASES[1:2], SOME), ResultsFile(tmp_path / "out.json"), Limits())
    assert set(statuses(results)) <= {"ok", "n/a"}


@pytest.mark.parametrize("mode", ALL)
@pytest.mark.parametrize("widths", [nchw(2), nhwc(1)])
def test_references_and_torch_contenders_agree_with_numpy(mode, widths):
    (case,) = cases("", "filter", ("", (2, 5, 6, 7), widths, "float32"), [mode])
    pad = case.problem.pad
    x, weights = (torch.rand(shape) for shape in case.problem.shapes[:2])
    padded = np.pad(x.numpy(), widths, NUMPY_MODES[mode])
    filtered = torch_ops.stencil(pad).reference(padded, weights.numpy())
    for op, inputs, expected in [
        ("pad", [x], padded),
        ("transpose", [x], np.moveaxis(padded, 1, -1)),
        ("filter", [x, weights], filtered),
    ]:
        operation = torch_ops.OPERATIONS[op]
        np.testing.assert_allclose(operation.reference(pad, *inputs), expected, atol=1e-5)
        # The whole function must trace, as the torch.compile contender requires.
        torch.compiler.reset()
        traced = torch.compile(operation.eager(pad), backend="eager", fullgraph=True)
        np.testing.assert_allclose(traced(*inputs), expected, atol=1e-5)


def test_a_large_window_may_round_but_not_lose_a_tap():
    (case,) = cases("", "filter", ("", (1, 1, 64, 64), nchw(15), "float32"))
    workload = Workload(case.problem, "cpu", cache_bytes=0)
    eager = torch_ops.OPERATIONS["filter"].eager(case.problem.pad)
    assert workload.fault([eager(x, w) + 2e-5 for x, w, _ in workload.sets]) is None
    for _, weights, _ in workload.sets:
        weights[..., -1, -1] = 0
    assert "differ" in workload.fault([eager(x, w) for x, w, _ in workload.sets])


def test_inputs_rotate_past_the_cache():
    assert (set_count(800_000, 50 << 20) - 1) * 800_000 >= 100 << 20
    assert set_count(400 << 20, 50 << 20) == 2
    workload = Workload(TINY[0].problem, "cpu", cache_bytes=10_000)
    inputs = [x for x, _ in workload.sets]
    assert sum(x.nbytes for x in inputs[1:]) >= 20_000
    assert len({x.numpy().tobytes() for x in inputs}) == len(inputs)
    assert len({x.data_ptr() % 512 for x in inputs}) == 1


@pytest.mark.parametrize("case", TINY, ids=lambda case: case.label)
def test_one_unwritten_element_in_the_last_set_is_found(case):
    workload = Workload(case.problem, "cpu", cache_bytes=0)
    outputs = [tensors[-1] for tensors in workload.sets]
    for output, expected in zip(outputs, workload.expected, strict=True):
        output.view(-1)[:-1] = expected.reshape(-1)[:-1]
    outputs[0].copy_(workload.expected[0])
    assert workload.fault(outputs).startswith("1 of ")
    outputs[-1].copy_(workload.expected[-1])
    assert workload.fault(outputs) is None


COPY = cases("", "copy", ("copy", (64,), ((0, 0),), "float32"))[0]
RIGHT = "out[threadIdx.x] = x[threadIdx.x];"
SHARES = "__shared__ float tile[64]; tile[63 - threadIdx.x] = x[63 - threadIdx.x];"
FROM_SHARED = "out[threadIdx.x] = tile[threadIdx.x];"


def copies(bodies, threads=64):
    """A bundle of kernels that should copy 64 floats, by the names of their contenders."""
    entries, sources = [], {"empty.h": ""}
    for name, body in bodies.items():
        kernel = f'extern "C" __global__ void {name}(float* out, float* x) {{\n {body}\n}}'
        sources[f"{name}.cu"] = f'#include "empty.h"\n{kernel}'
        launch = Launch(name, (1, 1, 1), (threads, 1, 1), 0, (("buffer", 1), ("buffer", 0)))
        entries.append(Entry(COPY, name, Job(COPY.problem, f"{name}.cu", (launch,))))
    return Bundle(entries, sources, {})


@needs_nvcc
def test_the_run_goes_on_past_contenders_that_fail_and_saves_each_result(tmp_path):
    faulty = copies(
        {
            "misspelt": "out[0] = y;",
            "spoils_input": "x[threadIdx.x] = out[threadIdx.x] = 0;",
            "after_spoiling": RIGHT,
            "overruns": f"{RIGHT} out[64] = 0;",
            "misaligned": "*(float4*)(out + 1) = *(float4*)x;",
            "hangs": "for (volatile int forever = 1; forever;) {}",
            "waits": f"{SHARES} __syncthreads(); {FROM_SHARED}",
            "hurries": f"{SHARES} {FROM_SHARED}",
            "shuffles": "out[threadIdx.x] = __shfl_sync(~0, x[threadIdx.x], threadIdx.x);",
            "last": RIGHT,
        }
    )
    waiting = []

    class WatchedFile(ResultsFile):
        def write(self, results, changed):
            super().write(results, changed)
            waiting.append(statuses(Results.load(self.path)).count("skipped"))

    results = run(faulty, WatchedFile(tmp_path / "out.json"), Limits(job=4), dry_run=True)
    assert waiting == [10, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0]
    found = {r.name: f"{r.status}: {r.note}" for _, r in results.records()}
    assert found.pop("misspelt").startswith("failed: nvcc failed")
    assert found.pop("misaligned").startswith("failed: the worker died")
    assert found.pop("spoils_input").startswith("wrong: 64 of 64 elements differ")
    assert found.pop("hurries").startswith("wrong: ")
    assert found == {
        "after_spoiling": "ok: ",
        "overruns": "wrong: it wrote outside its output",
        "hangs": "failed: no answer in 4 s",
        "waits": "ok: ",
        "shuffles": "n/a: a dry run has no warps",
        "last": "ok: ",
    }
    assert "overruns WRONG: it wrote outside its output [copy, reflect" in report.outcomes(results)


def test_slow_and_faulty_contenders_wait_and_the_budget_ends_the_run(worker, tmp_path):
    ways = ("compile", "crash", "eager")
    entries = [Entry(case, way, Job(case.problem, torch=way)) for case in TINY[:2] for way in ways]
    results = run(Bundle(entries, {}, {}), ResultsFile(tmp_path / "out.json"), Limits(budget=45))
    assert [job.torch for job in worker.jobs] == ["crash", "eager", "eager", "compile", "compile"]
    assert statuses(results)[4] == "skipped"


def test_the_dry_run_refuses_what_cuda_would(tmp_path):
    for grid, block in [((1, 65536, 1), (1, 1, 1)), ((1, 1, 1), (64, 32, 1)), ((0, 1, 1),) * 2]:
        with pytest.raises(ValueError, match="CUDA refuses"):
            host.Host().launcher(tmp_path, Launch("kernel", grid, block, 0, ()))


@needs_nvcc
def test_nvcc_builds_the_exported_kernels_once(exported, tmp_path):
    names = [
        e.job.source
        for e in exported.entries
        if e.contender in ("padsched", "TVM nested") and e.job
    ]
    recipe = compiler.cubin_recipe("sm_90")
    late = compiler.compile_all(names, exported.sources, recipe, tmp_path, deadline=0)
    assert all(isinstance(result, TimeoutError) for result in late.values())
    built = compiler.compile_all(names, exported.sources, recipe, tmp_path, far_off())
    for job in (entry.job for entry in exported.entries if entry.job and entry.job.source in built):
        assert f".text.{job.launches[0].kernel}\0".encode() in built[job.source].read_bytes()
    assert compiler.compile_all(names, exported.sources, recipe, tmp_path, deadline=0) == built


class FakeCuda:
    """torch.cuda and CuPy's driver, over the CPU. Each launch takes 2 us on the events' clock."""

    def __init__(self):
        self.milliseconds, self.captured = 0.0, None

    def CUDAGraph(self):
        launches = []
        return SimpleNamespace(launches=launches, replay=lambda: [run() for run in launches])

    @contextlib.contextmanager
    def graph(self, graph, stream):
        self.captured = graph.launches
        yield
        self.captured = None

    def Event(self, enable_timing):
        event = SimpleNamespace(elapsed_time=lambda end: end.at - event.at)
        event.record = lambda: setattr(event, "at", self.milliseconds)
        return event

    def synchronize(self):
        assert self.captured is None

    def moduleLoad(self, filename):
        return filename

    def moduleGetFunction(self, module, name):
        return module, name

    def launchKernel(self, function, gx, gy, gz, bx, by, bz, shared, stream, params, extra):
        launch = Launch(function[1], (gx, gy, gz), (bx, by, bz), shared, ())
        launcher = host.Host().launcher(function[0], launch)
        pointers = (ctypes.c_void_p * 2).from_address(params)
        values = [ctypes.c_void_p(ctypes.c_void_p.from_address(p).value) for p in pointers]
        copied = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))

        def run(keep=values):
            self.milliseconds += 2e-3
            launcher(ctypes.addressof(copied))

        run() if self.captured is None else self.captured.append(run)


@needs_nvcc
def test_graph_replays_are_timed_per_launch_and_checked(monkeypatch, tmp_path):
    # The second is right only until the replays begin.
    once = f"static int calls = 0; if (calls++ < 64) {RIGHT}"
    kernels = copies({"right": RIGHT, "once": once})
    built = compiler.compile_all(
        ["right.cu", "once.cu"], kernels.sources, host.RECIPE, tmp_path, far_off()
    )
    cuda, gpu = FakeCuda(), Gpu.__new__(Gpu)
    gpu._driver, gpu._modules, gpu._stream = cuda, {}, SimpleNamespace(cuda_stream=7)
    monkeypatch.setattr("bench.cuda.gpu.torch", SimpleNamespace(cuda=cuda))
    workload = Workload(COPY.problem, "cpu", cache_bytes=512)
    right, wrong = (measure(gpu, workload, e.job, built[e.job.source]) for e in kernels.entries)
    assert (right.status, right.metrics["sets"], wrong.status) == ("ok", 5, "wrong")
    assert right.seconds == pytest.approx([2e-6] * 15)


def race(case, group, times, mode="reflect"):
    """Records from seconds, or a status, by contender. Rivals not named take 100."""
    records = {
        name: Record(name, time) if isinstance(time, str) else Record(name, seconds=[time])
        for name, time in (dict.fromkeys(RIVALS + COPIES + FLOORS, 100) | times).items()
    }
    return {Race(case, mode, "static", "GPU", group): records}


def outcomes(races):
    return [verdict.outcome for goal in SUITE.goals if (verdict := judge(goal, races))]


@pytest.mark.parametrize("fastest", ["torch eager", "padsched wide/auto"])
@pytest.mark.parametrize(("time", "outcome"), [(10.4, "met"), (10.6, "missed")])
def test_the_small_case_is_held_to_anyones_constant_pad(fastest, time, outcome):
    constant = race("a", "small", {"padsched": 10.2, fastest: 10, "copy (kernel)": 1}, "constant")
    assert outcomes(constant | race("a", "small", {"padsched": time})) == ["met", outcome]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({"padsched": 12.4, "copy (kernel)": 10}, ["met", "met", "met", "met"]),
        ({"padsched": 12.6, "copy (kernel)": 10}, ["missed", "met", "met", "met"]),
        ({"padsched": 90}, ["met", "met", "missed", "met"]),
        ({"padsched": 11, "torch.compile": 10.9}, ["met", "missed", "met", "missed"]),
        ({"padsched": 11, "TVM nested": "n/a"}, ["met"] * 4),
        ({"padsched": 11, "torch.compile": "skipped"}, ["met", "incomplete"] * 2),
        ({"padsched": "wrong"}, ["missed"] * 4),
        ({"padsched": "skipped"}, ["incomplete"] * 4),
    ],
)
def test_verdicts_on_large_cases(times, expected):
    races = race("a", "large", {"padsched": 60}) | race("b", "large", times)
    assert outcomes(races) == expected


@pytest.mark.parametrize(("group", "most"), [("gradient", 105), ("chain", 115), ("reduction", 115)])
def test_a_group_is_judged_against_the_copy(group, most):
    found = [outcomes(race("a", group, {"padsched": most + more}))[0] for more in (-1, 1)]
    assert found == ["met", "missed"]


def test_filters_are_judged_and_candidates_ranked():
    races = race("a", "filter", {"padsched": 109, "padsched x": 109 / 4, "padsched y": "failed"})
    races |= race("b", "filter", {"padsched": 50, "padsched x": 50, "padsched y": 50})
    assert outcomes(races)[-1] == "met"
    assert outcomes(races | race("c", "filter", {"padsched": 111}))[-1] == "missed"
    ranks = {name: groups["all"] for name, groups in rank(SUITE.schedules, races).items()}
    assert ranks == {"padsched": pytest.approx(2), "padsched x": 1, "padsched y": None}
    text = report.render(SUITE, Results("cuda", {}, races)).partition("Schedules")[2]
    places = [text.index(part) for part in ("| padsched x", "| padsched  ", "| padsched y", "MET")]
    assert places == sorted(places)


@needs_nvcc
def test_instructions_are_counted_as_often_as_warps_issue_them(tmp_path):
    work = "out[threadIdx.x] = x[threadIdx.x + i] * (out[threadIdx.x] + 2);"
    bodies = {
        name: f"for (int i = 0; i < {count}; ++i) {{\n {work}\n }}"
        for name, count in [
            ("ten", 10),
            ("twenty", 20),
            ("one_thread", "(threadIdx.x == 0 ? 20 : 0)"),
            ("two_threads", "(threadIdx.x % 32 == 0 ? 20 : 0)"),
        ]
    }
    bodies["spills"] = "volatile float a[64];\n a[threadIdx.x] = 1;\n out[0] = a[int(x[0])];"
    table = counts.count(copies(bodies), tmp_path)
    ten, twenty, one_thread, two_threads, spills = table[COPY.label].values()
    assert 1.5 < twenty.issued / ten.issued < 2
    assert 1.5 < two_threads.issued / one_thread.issued < 2
    assert (ten.moved, ten.local_bytes, spills.local_bytes) == (1, 0, 256)
    assert 0 < ten.registers < 32
    assert counts.render(table).startswith("Counts, not times")


@needs_nvcc
def test_each_kind_of_kernel_is_right_through_tvms_runtime(tmp_path, capsys):
    bundle.write(Bundle([Entry(COPY, "copy", Job(COPY.problem, torch="copy"))], {}, {}), tmp_path)
    folder = tmp_path / checks.FOLDER
    export_checks.write(CHECKS, folder)
    command = ["run", tmp_path, "--dry-run", "--steps", "check", "--cache", tmp_path / "cache"]
    assert cuda_command(*command, "--output", tmp_path / "out.json") == 0
    assert "check, TVM's runtime: ok" in capsys.readouterr().out
    (folder / "check0_0").write_bytes((folder / "check0_0").read_bytes()[::-1])
    assert cuda_command(*command, "--output", tmp_path / "out.json") == 1
    assert f"wrong: {CHECKS[0].label}\n" in capsys.readouterr().out


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_means_the_same_in_te_and_in_torch(name):
    row = ("", (2, 3, 9, 14), nchw(1), "uint8" if "byte" in name else "float32")
    (case,) = cases("", name, row)
    workload, problem = Workload(case.problem, "cpu", 0), case.problem
    kernel = tvm.compile(as_written(problem), "llvm")
    torch.compiler.reset()
    eager = torch_ops.OPERATIONS[name].eager(problem.pad)
    traced = torch.compile(eager, backend="eager", fullgraph=True)
    assert workload.fault([traced(*tensors[:-1]) for tensors in workload.sets]) is None
    for *inputs, output in workload.sets:
        results = [tvm.runtime.empty(s, problem.pad.dtype) for s in problem.argument_shapes]
        kernel(*(tvm.runtime.tensor(x.numpy()) for x in inputs), *results[len(inputs) :])
        stacked = np.stack([result.numpy() for result in results[len(inputs) :]])
        output.copy_(torch.from_numpy(stacked).view(output.shape))
    assert workload.fault([tensors[-1] for tensors in workload.sets]) is None


def test_bad_arguments_are_refused_and_nothing_is_lost(exported, tmp_path, capsys):
    notes = tmp_path / "mine" / "notes.txt"
    notes.parent.mkdir()
    notes.write_text("keep")
    bundle.write(exported, tmp_path / "bundle")
    for arguments, message in [
        (["export", notes.parent], "is not a bundle"),
        (["run", notes.parent], "is not a bundle"),
        (["export", tmp_path / "bundle", "--cases", "no such case"], "nothing to do"),
        (["run", tmp_path / "bundle", "--output", notes / "out.json"], "notes.txt"),
        (["run", tmp_path / "bundle", "--output", notes.parent], "is not a file"),
    ]:
        assert cuda_command(*arguments) == 2
        assert message in capsys.readouterr().err
    assert notes.read_text() == "keep"
    assert bundle.read(tmp_path / "bundle") == exported


@needs_nvcc
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_run_without_a_gpu_says_so(tmp_path):
    with pytest.raises(BenchError, match="finds no GPU"):
        run(copies({"right": RIGHT}), ResultsFile(tmp_path / "out.json"), Limits())
