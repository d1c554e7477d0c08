"""Importing padsched changes nothing for other code, and `host_target` asks the real processor."""

import subprocess
import sys

import padsched
import pytest
from padsched._base import ffi_api, target

OWN_RULES = """
import ctypes, itertools, tvm
from tvm import relax

def environment():
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    return set(itertools.takewhile(bool, (entries[i] for i in itertools.count())))

def register():
    for rule in RULES:
        tvm.ir.register_op_attr("relax.nn.pad", rule, lambda: "mine")

RULES, before = ("FPrimalGradient", "FRelaxInferLayout"), environment()
{}
assert environment() == before, environment() ^ before
assert [tvm.ir.Op.get("relax.nn.pad").get_attr(rule)() for rule in RULES] == ["mine"] * 2
"""


@pytest.mark.parametrize("order", ["register(); import padsched", "import padsched; register()"])
def test_the_environment_and_the_users_own_rules_stay(order):
    subprocess.run([sys.executable, "-c", OWN_RULES.format(order)], check=True)


def test_the_host_target_has_what_llvm_detects():
    for name, is_present in target.host_cpu_features().items():
        assert target.has_feature(padsched.host_target(), name) == is_present, name


def test_a_feature_that_is_turned_off_is_not_used(monkeypatch):
    features = {"avx2": True, "avx512f": False, "avx512vl": True, "sha": True}
    monkeypatch.setattr(target.codegen, "llvm_get_system_cpu", lambda: "skylake-avx512")
    monkeypatch.setattr(target, "host_cpu_features", lambda: features)
    masked = target.host_target.__wrapped__()
    assert list(masked.attrs["mattr"]) == ["+sha", "-avx512f"]
    assert ffi_api.vector_bits(masked) == 256 and not target.has_feature(masked, "avx512vl")
