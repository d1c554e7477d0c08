"""Saves a module that pads a 30 x 40 image by 2, for `cut_pad` to read."""

import sys
from pathlib import Path

import tvm
from tvm import te

x = te.placeholder((30, 40), name="x")
# The rows are replicated, and the columns wrap around.
y = te.compute((34, 44), lambda h, w: x[te.min(te.max(h - 2, 0), 29), (w + 38) % 40], "pad")
func = te.create_prim_func([x, y])
Path(sys.argv[1]).write_text(tvm.ir.save_json(tvm.IRModule({"main": func})))
