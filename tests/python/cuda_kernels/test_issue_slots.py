"""A kernel is one pass, with few enough instructions to run at the speed of an H100's memory."""

import pytest
from gpu import needs_nvcc
from support import MODES

from bench.cuda import cases, counts, export

# What an H100 can issue while 32 bytes move.
SLOTS = 357
PADS = [
    *cases.cases("", "pad", cases.FP32, MODES[1:], fully_symbolic=True),
    *cases.cases("", "pad", cases.UINT8, ["constant", "reflect"]),
]
PROGRAMS = [
    *cases.cases("", "blur", cases.LARGE_5X5),
    *cases.cases("", "Sobel", cases.LARGE_3X3),
    *cases.cases("", "residual norm", cases.LARGE_3X3, symbolic=True),
    *cases.cases("", "byte blur", cases.PLANAR_BYTES),
    *cases.cases("", "byte blur", cases.RGB_BYTES),
    *cases.cases("", "demosaic", cases.LARGE_3X3),
]


@needs_nvcc
@pytest.mark.parametrize(
    ("chosen", "most"), [(PADS, 120), (PROGRAMS, SLOTS)], ids=["pads", "programs"]
)
def test_counts(chosen, most, tmp_path):
    counted = counts.count(export.build(chosen, "^padsched$"), tmp_path)
    assert len(counted) == len(chosen)
    for label, case in counted.items():
        count = case["padsched"]
        assert count.issued < most and count.moved < 1.01 and not count.local_bytes, label
