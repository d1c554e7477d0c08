"""Shows a developer the IR after each step."""

import os
import sys

from tvm import IRModule
from tvm.ir.transform import PassContext, module_pass
from tvm.tirx import PrimFunc
from tvm_ffi import structural_equal


def show_step(name: str, before: PrimFunc, after: PrimFunc) -> None:
    """To pass instruments, a step that is already done: skipping one could change values."""
    label = f"padsched.step.{name}"
    is_printing = os.environ.get("PADSCHED_PRINT_IR", "") not in ("", "0")
    if is_printing and not structural_equal(before, after):
        print(f"# after {label}\n{after.script()}\n", file=sys.stderr)
    if PassContext.current().instruments:
        shown = module_pass(lambda *_: IRModule({"main": after}), opt_level=0, name=label)
        shown(IRModule({"main": before}))
