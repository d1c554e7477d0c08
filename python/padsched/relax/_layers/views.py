"""Makes a view of a reshape that splits or merges an axis of symbolic size.

TVM would find each element by dividing by sizes. That is slow to run, and far slower to compile.
"""

from typing import Any

from tvm import relax

from padsched.relax._graph import as_int, op_name, shape_of


def as_view(value: Any) -> Any:
    if op_name(value) != "relax.reshape":
        return None
    old, new = shape_of(value.args[0]), shape_of(value)
    if old is None or new is None:
        return None
    # Nothing is divided by the outermost size.
    divisors = [size for size in old if as_int(size) != 1][1:]
    lost = (a for a in divisors if as_int(a) is None and all(as_int(a - b) != 0 for b in new))
    if next(lost, None) is None:
        return None
    return relax.op.memory.view(value.args[0], relax.ShapeExpr(new))
