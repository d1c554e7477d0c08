"""The commands of `python -m bench`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.__main__ import main
from bench.cuda import bundle
from bench.publish import publish
from bench.results import Race, Record, Results, ResultsFile

ROOT = Path(__file__).parents[3]


def test_cuda_gets_its_arguments_and_gives_its_status(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    assert main(["cuda", "run", str(tmp_path)]) == 2
    assert f"{tmp_path} is not a bundle" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tuning", "--trials", "1"], "--trials must be at least 2"),
        (["pads", "nothing"], "no suite named 'nothing'"),
        (["pads", "--contenders", "nobody"], "nothing to do"),
        (["publish", "no such file"], "cannot read results from no such file"),
    ],
)
def test_each_command_checks_its_own_arguments(
    arguments: list[str], message: str, capsys: pytest.CaptureFixture[str]
) -> None:
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_a_bundle_holds_the_shared_modules_and_needs_only_numpy_and_torch(tmp_path: Path) -> None:
    bundle.write(bundle.Bundle([], {}, {}), tmp_path)
    lacking = ("tvm", "tvm_ffi", "padsched", "onnx", "onnxruntime")
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({lacking}));"
        "import bench.__main__, bench.cuda.server; print(bench.check.__file__)"
    )
    path = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert Path(path.strip()).is_relative_to(tmp_path)


def test_the_build_benchmark_times_a_kernel_beside_stock_tvm(tmp_path, capsys):
    arguments = ["--mcpu", "haswell", "--cases", "row sum", "--rounds", "1", "--out", str(tmp_path)]
    assert main(["build", *arguments]) == 0
    ((race, records),) = Results.load(tmp_path / "build.json").races.items()
    assert "row sum" in race.case
    assert min(records["stock TVM"].median, records["padsched"].median) > 0
    printed = capsys.readouterr().out
    assert main(["--render", str(tmp_path / "build.json")]) == 0
    assert capsys.readouterr().out == printed


@pytest.fixture
def docs(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    return tmp_path


def changed(docs):
    files = [path.relative_to(docs) for path in docs.rglob("*") if path.is_file()]
    return {file.name for file in files if (docs / file).read_bytes() != (ROOT / file).read_bytes()}


def test_the_docs_agree_with_the_published_results(docs):
    publish([], docs)
    assert not changed(docs)


def test_publishing_a_suite_replaces_its_figures_alone(docs):
    results = Results("pads", {"commit": "abc1234", "machine": "an abacus"})
    for case, seconds in (("a", 1e-6), ("b", 49e-6)):
        race = Race(case, "reflect", "static", "1 thread")
        results.add(race, Record("copy (memcpy)", seconds=[1e-6]))
        results.add(race, Record("padsched", seconds=[seconds]))
    publish([results], docs)
    files = {"README.md", "benchmarks.md", "pads.csv", "runs.csv", "summary.csv", "chart.svg"}
    assert changed(docs) == files
    page = (docs / "docs/benchmarks.md").read_text()
    assert "| padsched / copy | 7.00 (49.00) |" in page
    assert "| `pads` | abc1234 | an abacus |" in page
    assert "| padsched / floor |" in page
    assert "| **padsched** | **7.00x** |" in (docs / "README.md").read_text()
    assert "b,reflect,static,1 thread,1,49\n" in (docs / "docs/results/pads.csv").read_text()


@pytest.mark.parametrize("status", ["skipped", "wrong"])
def test_an_unfinished_or_wrong_run_is_not_published(status, monkeypatch, tmp_path, capsys):
    monkeypatch.delattr("bench.publish.publish")
    results = Results("pads")
    results.add(Race("a", "reflect", "static", "1 thread"), Record("padsched", status))
    ResultsFile(tmp_path / "pads.json").write(results, results.races)
    assert main(["publish", str(tmp_path / "pads.json")]) == 2
    assert "pads is unfinished or wrong" in capsys.readouterr().err
