"""Importing padsched tells TVM the number of threads that it would use anyway."""

import os
import subprocess
import sys

REPORT = """
import ctypes, os, tvm
{setup}
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(tvm.get_global_func("runtime.NumThreads")(), getenv(b"TVM_NUM_THREADS") is not None)
"""


def threads(setup, **given):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")} | given
    script = REPORT.format(setup=setup)
    count, is_set = subprocess.check_output([sys.executable, "-c", script], env=environment).split()
    return int(count), is_set == b"True"


def test_the_count_is_tvms_own():
    count, is_set = threads("")
    assert not is_set
    assert threads("import padsched") == (count, True)


def test_the_users_count_decides():
    assert threads("import padsched", OMP_NUM_THREADS="1") == (1, False)
    assert threads("import padsched; os.environ.setdefault('TVM_NUM_THREADS', '2')") == (
        min(2, os.cpu_count()),
        True,
    )
