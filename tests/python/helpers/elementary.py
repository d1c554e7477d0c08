"""The elementary functions as `optimize` computes them, and their error in ULP."""

import numpy as np
import padsched
import tvm
from scipy import special
from tvm import te, tirx

TRUE = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "erf": special.erf,
    "sin": np.sin,
    "cos": np.cos,
    "pow": np.power,
}


def function_of(name, size, dtype="float32"):
    """The function of each element. A pad repeats the last, so that `optimize` takes it."""
    inputs = [te.placeholder((size,), dtype, n) for n in ("xy" if name == "pow" else "x")]
    pads = [padsched.ops.pad(x, (0, 1), "replicate", name=f"pad_{x.name}") for x in inputs]
    result = te.compute((size + 1,), lambda i: getattr(tirx, name)(*(p[i] for p in pads)), "out")
    return te.create_prim_func([*inputs, result])


def compiled(name, size, target, dtype="float32"):
    kernel = tvm.compile(padsched.optimize(function_of(name, size, dtype), target), target).jit()
    out = np.empty(size + 1, dtype)

    def run(*inputs):
        kernel["main"](*inputs, out)
        return out[:-1]

    return run


def assert_within_two_ulp(name, inputs, actual):
    with np.errstate(all="ignore"):
        # A product quiets a signalling NaN, which C's `pow` would not take to the power of 0.
        true = TRUE[name](*(x.astype("float64") * 1 for x in inputs))
        rounded = true.astype(actual.dtype)
        largest = np.nextafter(np.finfo(actual.dtype).max, 0, dtype=actual.dtype)
        unit = np.spacing(np.minimum(np.abs(rounded), largest))
        is_right = (np.abs(actual - true) <= 2.0 * unit) | (actual == rounded)
    is_right &= (np.signbit(actual) == np.signbit(true)) & ((true != 0) | (actual == 0))
    is_right |= np.isnan(true) & np.isnan(actual)
    first = np.argmin(is_right)
    assert is_right[first], f"{name}{[x[first] for x in inputs]} is {true[first]}: {actual[first]}"
