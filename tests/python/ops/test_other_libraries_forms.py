"""`ops.pad` takes numpy's constants, and translates what users of other libraries type."""

import re

import numpy as np
import padsched
import pytest
from structure import ramp
from support import HOST, check
from tvm import te


@pytest.mark.parametrize(
    "values",
    [7, (7,), (7, 8), [(7, 8)], [(7, 8), (9, -1)], [[7], [8]], np.array([[7, 8], [8, 7]]),
     [(0.0, -0.0), (1e-30, np.nan)]],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize("shape", [(3, 21), ("h", "w")], ids=str)
def test_constant_values_are_numpys(values, shape):
    x = te.placeholder([te.var(s, "int64") if isinstance(s, str) else s for s in shape])
    widths = [(1, 2), (3, 1)]
    function = te.create_prim_func([x, padsched.ops.pad(x, widths, constant_values=values)])
    data = ramp((3, 21))
    expected = np.pad(data, widths, constant_values=values)
    check(function, [data], expected)
    check(padsched.optimize(function, HOST), [data], expected, target=HOST)


def test_an_axis_in_another_mode_ignores_its_constants():
    x, data = te.placeholder((3, 4)), ramp((3, 4))
    y = padsched.ops.pad(x, 1, ["constant", "reflect"], constant_values=[(5, 6), (7, 8)])
    rows = np.pad(data, [(1, 1), (0, 0)], constant_values=(5, 6))
    check(te.create_prim_func([x, y]), [data], np.pad(rows, [(0, 0), (1, 1)], "reflect"))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"constant_values": (1, 2, 3)}, ValueError, "one constant or (before, after), got 3"),
        ({"constant_values": [(1, 2)] * 2}, ValueError, "constant_values has rank 2"),
        ({"constant_values": 1, "constant_value": 2}, TypeError, "not both"),
        ({"pad_width": (1, 2, 3, 4)}, ValueError, "write pad_width={-1: (1, 2), -2: (3, 4)}"),
        ({"mode": "nearest"}, ValueError, "scipy's 'nearest' is 'replicate' here"),
        ({"mode": "mirror"}, ValueError, "scipy's 'mirror' is 'reflect' here"),
        ({"mode": "BORDER_REFLECT"}, ValueError, "BORDER_REFLECT is 'symmetric' here"),
        ({"mode": "reflect101"}, ValueError, "BORDER_REFLECT101 is 'reflect' here"),
        ({"mode": 4}, ValueError, "BORDER_REFLECT_101 is 'reflect' here"),
    ],
    ids=str,
)
def test_the_error_says_what_to_write(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        padsched.ops.pad(te.placeholder((4, 5, 6)), **{"pad_width": 1, **arguments})
