"""`python -m bench` leads to the CUDA, tuning and build benchmarks too."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.__main__ import main
from bench.cuda import bundle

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
    ],
)
def test_each_command_checks_its_own_arguments(
    arguments: list[str], message: str, capsys: pytest.CaptureFixture[str]
) -> None:
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("command", "option"), [("cuda", "--dry-run"), ("tuning", "--trials")])
def test_a_command_also_runs_as_a_module(command: str, option: str) -> None:
    line = [sys.executable, "-m", f"bench.{command}", "--help"]
    assert option in subprocess.check_output(line, cwd=ROOT, text=True)


def test_a_bundle_holds_the_shared_modules_and_needs_only_numpy_and_torch(tmp_path: Path) -> None:
    bundle.write(bundle.Bundle([], {}, {}), tmp_path)
    lacking = ("tvm", "tvm_ffi", "padsched", "matplotlib", "tqdm", "onnx", "onnxruntime")
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({lacking}));"
        "import bench.cuda.__main__, bench.cuda.measure; print(bench.check.__file__)"
    )
    path = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert Path(path.strip()).is_relative_to(tmp_path)


def test_the_build_benchmark_times_a_kernel_beside_stock_tvm(tmp_path):
    out = tmp_path / "build.json"
    assert (
        main(
            ["build", "--mcpu", "haswell", "--only", "row sum", "--rounds", "1", "--out", str(out)]
        )
        == 0
    )
    ((label, stock, ours),) = json.loads(out.read_text())["haswell"]["seconds"]
    assert "row sum" in label
    assert min(stock, ours) > 0
