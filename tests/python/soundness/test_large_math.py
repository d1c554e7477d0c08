"""The bound of 2 ULP, over every float32."""

import numpy as np
import padsched
import pytest
from elementary import TRUE, assert_within_two_ulp, compiled

CHUNK = 1 << 16


@pytest.mark.parametrize("name", [name for name in TRUE if name != "pow"])
def test_every_float32(name):
    kernel = compiled(name, CHUNK, padsched.host_target())
    low = np.arange(CHUNK, dtype="uint32")
    for first in range(0, 1 << 32, CHUNK):
        x = (low + first).view("float32")
        actual = kernel(x)
        with np.errstate(all="ignore"):
            rounded = TRUE[name](x.astype("float64")).astype("float32")
        # The neighbours of the rounded value are within 1.5 ULP, which is quick to see.
        is_far = actual.view("uint32") - rounded.view("uint32") + 1 > 2
        is_far &= ~(np.isnan(actual) & np.isnan(rounded))
        if is_far.any():
            assert_within_two_ulp(name, [x[is_far]], actual[is_far])
