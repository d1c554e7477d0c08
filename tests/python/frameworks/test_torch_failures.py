"""The back end's cache, and what it does when a build cannot go on."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
import tvm
from padsched_graph.inductor import libraries
from torch.testing import assert_close
from torch_support import backend  # noqa: F401

# ruff: noqa: F811
PROGRAM = """
import sys, torch
torch.set_num_threads(2)
pad = lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1), "reflect")
x = torch.rand(1, 64, 128, 128)
compiled = torch.compile(pad, backend="padsched")
{}
assert compiled(x).equal(pad(x))
print("tvm" in sys.modules)
"""


def pad(x):
    return F.pad(x, (1, 1), "reflect") * 2


def run(cache, line=""):
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", "-c", PROGRAM.format(line)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_second_process_loads_no_compiler_unless_its_library_is_damaged(tmp_path):
    assert [run(tmp_path).stdout for _ in range(2)] == ["True\n", "False\n"]
    (library,) = (tmp_path / "padsched").glob("*.so")
    os.truncate(library, 8000)
    assert run(tmp_path).stdout == "True\n"


@pytest.mark.parametrize("content", [b"", b"{", b"[1]", b'{"digest": "0"}', b"\xff\xfe\x00"])
def test_a_damaged_record_is_built_again(backend, tmp_path, content):
    backend.check(pad, torch.rand(1, 2, 9))
    (record,) = tmp_path.rglob("*.json")
    record.write_bytes(content)
    torch.compiler.reset()
    backend.check(pad, torch.rand(1, 2, 9))
    assert ["newly built" in each.getMessage() for each in backend.regions] == [True, True]


def test_a_full_disk_is_named_and_torch_runs_the_graph(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))"
    assert "File too large" in run(tmp_path, limit).stderr


def test_a_missing_compiler_is_named(backend):
    settings = torch._inductor.config.patch({"cpp.cxx": ("absent++",)})
    with settings, pytest.warns(UserWarning, match=r"padsched leaves .* C\+\+ compiler .*absent"):
        backend.check(pad, torch.rand(1, 2, 11))


def test_a_failed_build_is_reported_and_inductor_runs_the_region(backend, monkeypatch):
    monkeypatch.setattr(libraries, "cpp_compiler", lambda: "false")
    with pytest.warns(UserWarning, match=r"padsched leaves \[.*\] to Inductor: `false` could not"):
        backend.check(pad, torch.rand(1, 2, 9))
    assert not backend.regions


def test_ctrl_c_stops_a_build_and_the_next_call_builds(backend, request):
    # A process that a shell starts in the background ignores the signal.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))

    @tvm.instrument.pass_instrument
    class Interrupt:
        def run_before_pass(self, mod, info):
            signal.raise_signal(signal.SIGINT)

    with tvm.transform.PassContext(instruments=[Interrupt()]), pytest.raises(KeyboardInterrupt):
        backend.compile(pad)(torch.rand(1, 2, 9))
    backend.check(pad, torch.rand(1, 2, 9))
    assert backend.fates == ["folded"]


@pytest.mark.filterwarnings("error:padsched leaves")
def test_threads_may_build_at_once(backend):
    compiled, inputs = backend.compile(pad, dynamic=False), [torch.rand(1, 2, n) for n in (5, 6, 7)]
    with ThreadPoolExecutor(3) as pool:
        assert_close(list(pool.map(compiled, inputs)), list(map(pad, inputs)))
    assert len(backend.regions) == 3
