"""`exp` and the like run on whole vectors in `optimize`'s kernels, within 2 ULP."""

import itertools

import numpy as np
import padsched
import pytest
import tvm
from elementary import TRUE, assert_within_two_ulp, compiled, function_of
from stencils import assert_equivalent, inlined
from support import random_bits

# The second has no fused multiply-add.
TARGETS = {"host": padsched.host_target(), "SSE": tvm.target.Target("llvm")}
TARGETS["unoptimized"] = tvm.target.Target({"kind": "llvm", "opt-level": 0})
SIZES = [0, 1e-45, 1e-39, 1e-20, 0.5, 1, 2, 2.5, 3, 88.7, 89, 103.9, 2**20, 2**24, 3e38, np.inf]
SPECIAL = np.float32([*SIZES, *(-float(size) for size in SIZES), np.nan])


def arguments(name, count=1 << 16):
    rng = np.random.default_rng(0)
    ordinary = np.float32(rng.normal(size=count) * 10.0 ** rng.integers(-2, 3, count))
    bits = random_bits((count,), "float32")
    if name != "pow":
        return [np.concatenate([SPECIAL, ordinary, bits])]
    pairs = np.float32(list(itertools.product(SPECIAL, SPECIAL))).T
    near_one = np.float32(1 + ordinary * 1e-4)
    bases = [pairs[0], abs(ordinary), ordinary, bits, near_one]
    powers = [pairs[1], ordinary[::-1], ordinary[::-1].round(), ordinary / 9, ordinary[::-1] * 1e3]
    return [np.concatenate(bases), np.concatenate(powers)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", TRUE)
def test_float32(name, target):
    inputs = arguments(name)
    assert_within_two_ulp(name, inputs, compiled(name, inputs[0].size, TARGETS[target])(*inputs))


@pytest.mark.parametrize("name", [name for name in TRUE if name != "pow"])
def test_every_float16(name):
    x = np.arange(1 << 16, dtype="uint16").view("float16")
    assert_within_two_ulp(name, [x], compiled(name, x.size, TARGETS["host"], "float16")(x))


@pytest.mark.parametrize("mcpu", ["haswell", "skylake-avx512"])
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sigmoid", "erf", "pow"])
def test_no_library_is_called_and_the_script_parses_back(name, mcpu):
    target = tvm.target.Target({"kind": "llvm", "mcpu": mcpu})
    mod = padsched.optimize(function_of(name, 100), target)
    assembly = tvm.compile(mod, target).mod.inspect_source("asm")
    assert not any(f"{function}f" in assembly for function in TRUE)
    assert f"padsched_{name}" not in assembly
    tvm.script.from_source(mod.script())


def test_a_target_with_fast_math_keeps_the_steps_of_a_formula():
    x = np.linspace(-20, 20, 999, dtype="float32")
    target = tvm.target.Target({"kind": "llvm", "fast-math": True})
    assert_within_two_ulp("exp", [x], compiled("exp", x.size, target)(x))


def test_the_primitives_keep_tvms_own_values():
    function = function_of("tanh", 100)
    sch = inlined(function, "pad_x")
    padsched.decompose_padding(sch, "out")
    assert_equivalent(function, sch.mod)
