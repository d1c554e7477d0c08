"""A kernel spares its launches TVM's count of the cores, and leaves the thread as it found it."""

import os
import subprocess
import sys

import padsched
import pytest
import tvm
from support import HOST, pad_function

# Counts the reads of the file from which the C library learns the number of cores.
PROGRAM = """
import ctypes, os, sys, tvm
from tvm.base import _LOADED_LIBS
count = _LOADED_LIBS["tvm_runtime"]._ZN3tvm7runtime9threading14MaxConcurrencyEv
kernel = tvm.runtime.load_module(sys.argv[1])["main"]
x, y = tvm.runtime.empty((64, 56, 56)), tvm.runtime.empty((66, 58, 58))

def reads():
    with open("/proc/thread-self/io") as file:
        return int(dict(line.split(": ") for line in file)["syscr"])

def in_a_child(action):
    if os.fork() == 0:
        action()
        sys.stdout.flush()
        os._exit(0)
    os.wait()

def launches():
    kernel(x, y)
    before = reads()
    for _ in range(200):
        kernel(x, y)
    print("reads", reads() - before)

def later_choice():
    kernel(x, y)
    os.environ["OMP_NUM_THREADS"] = "7"
    kernel(x, y)
    print("later", count())

def own_cores():
    tvm.get_global_func("runtime.config_threadpool")(-3, 0, ["0"] * 5)
    kernel(x, y)
    kernel(x, y)
    print("own", count())

for action in launches, later_choice, own_cores:
    in_a_child(action)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """From a process that never imports padsched."""
    path = str(tmp_path_factory.mktemp("kernel") / "pad.so")
    mod = padsched.optimize(pad_function((64, 56, 56), 1, "reflect"), HOST)
    assert "T.parallel" in mod.script()
    tvm.compile(mod, HOST).export_library(path)
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    lines = subprocess.check_output([sys.executable, "-c", PROGRAM, path], env=environment)
    return {name: int(value) for name, value in map(str.split, lines.decode().splitlines())}


def test_a_launch_does_not_count_the_cores(report):
    assert report["reads"] < 20


def test_a_later_choice_of_the_users_decides(report):
    assert report["later"] == 7


def test_the_users_own_cores_are_kept(report):
    assert report["own"] == 5
