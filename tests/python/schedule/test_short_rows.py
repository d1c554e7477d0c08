"""Many small planes of symbolic size, at every length of row that picks other vectors."""

import functools

import padsched
import pytest
from stencils import assert_equivalent, random_values
from support import HOST
from tvm import te


@pytest.mark.parametrize(
    ("mode", "width"), [("constant", 1), ("reflect", 2), ("reflect", 3), ("circular", 3)]
)
@pytest.mark.parametrize("is_gradient", [False, True])
def test_every_length(is_gradient, mode, width):
    x = te.placeholder((2, 37, te.var("h"), te.var("w")), name="x")
    operation = padsched.ops.pad_grad if is_gradient else padsched.ops.pad
    function = te.create_prim_func([x, operation(x, {2: width, 3: width}, mode)])
    cases = [[(2, 37, 8, w), (2, 37, 8 + 2 * width, w + 2 * width)] for w in range(1, 35)]
    if is_gradient:
        cases = [case[::-1] for case in cases]
    whole_values = functools.partial(random_values, whole=True)
    assert_equivalent(function, padsched.optimize(function, HOST), cases, HOST, whole_values)
