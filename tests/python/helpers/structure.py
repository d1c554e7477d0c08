"""Looks inside schedules and modules for the tests, without padsched's own analysis."""

import operator
from collections import Counter, defaultdict
from math import prod

import numpy as np
import tvm
import tvm_ffi
from support import check, pad_function, random_bits, reference_pad
from tvm import s_tir, tirx

_BRANCHES = (tirx.Select, tirx.IfThenElse, tirx.Min, tirx.Max, tirx.Mod, tirx.FloorMod)
_OPERATORS = {
    tirx.Add: operator.add,
    tirx.Sub: operator.sub,
    tirx.Mul: operator.mul,
    tirx.FloorDiv: operator.floordiv,
    tirx.FloorMod: operator.mod,
    tirx.Min: min,
    tirx.Max: max,
    tirx.LT: operator.lt,
    tirx.LE: operator.le,
    tirx.GT: operator.gt,
    tirx.GE: operator.ge,
    tirx.EQ: operator.eq,
    tirx.NE: operator.ne,
    tirx.And: operator.and_,
    tirx.Or: operator.or_,
}


def schedule(func_or_mod):
    return s_tir.Schedule(func_or_mod, debug_mask="all", seed=1)


def pad_schedule(shape, widths, mode):
    return schedule(pad_function(shape, widths, mode))


def check_pad(mod, shape, widths, mode, dtype="float32", value=0, **options):
    x = random_bits(shape, dtype)
    check(mod, [x], reference_pad(x, widths, mode, value), **options)


def ramp(shape, dtype="float32"):
    """1..n in row-major order."""
    return np.arange(1, prod(shape) + 1).astype(dtype).reshape(shape)


def nodes(root, kinds):
    found = []
    tvm_ffi.structural_walk(root, (kinds, found.append), order="pre")
    return found


def names(sch, handles):
    return [str(sch.get(handle).name_hint) for handle in handles]


def extents(sch, block):
    return [int(sch.get(loop).extent) for loop in sch.get_loops(block)]


def snapshot(sch):
    return sch.mod.script(), str(sch.trace)


def _is_conditional(node):
    return isinstance(node, tvm.ir.Call) and node.op.name.endswith("if_then_else")


def has_boundary_logic(block):
    """A `min` or `max` of sizes alone is none: it is where a piece starts."""
    iterators = {axis.var for axis in block.iter_vars}

    def varies(node):
        return not isinstance(node, tirx.Min | tirx.Max) or iterators & {*nodes(node, tvm.ir.Var)}

    calls = nodes(block.body, tvm.ir.Call)
    return any(map(varies, nodes(block.body, _BRANCHES))) or any(map(_is_conditional, calls))


def lowered_allocations(mod, target="llvm"):
    """The number of elements in each buffer that is left after TVM's default lowering."""
    bound = tirx.transform.BindTarget(tvm.target.Target(target).with_host(target))(mod)
    lowered = tirx.get_tir_pipeline("s_tir")[0](bound)
    allocations = nodes(lowered["main"].body, tirx.AllocBuffer)
    return [prod(map(int, allocation.buffer.shape)) for allocation in allocations]


def _evaluate(expr, values, loads):
    """The value of an index or condition. Data counts as 0, and its place is added to `loads`."""

    def value(operand):
        return _evaluate(operand, values, loads)

    if isinstance(expr, tirx.IntImm | tirx.FloatImm):
        return expr.value
    if isinstance(expr, tvm.ir.Var):
        return values[expr]
    if isinstance(expr, tvm.ir.TensorLoad):
        loads.add(tuple(map(value, expr.indices)))
        return 0
    if isinstance(expr, tirx.Cast):
        return value(expr.value)
    if isinstance(expr, tirx.Shuffle):
        return value(expr.vectors[0])
    if isinstance(expr, tirx.Not):
        return not value(expr.a)
    if isinstance(expr, tirx.Select):
        return value(expr.true_value if value(expr.condition) else expr.false_value)
    if _is_conditional(expr):
        return value(expr.args[1] if value(expr.args[0]) else expr.args[2])
    if isinstance(expr, tvm.ir.Call):
        assert expr.op.name.endswith("likely")
        return value(expr.args[0])
    return _OPERATORS[type(expr)](value(expr.a), value(expr.b))


class Footprint:
    """Interprets a static function that copies one buffer to another, and records its accesses."""

    def __init__(self, function):
        self.writes = Counter()
        self.runs = Counter()
        self.read = defaultdict(set)
        self.written = defaultdict(set)
        self.declared_read = defaultdict(set)
        self.declared_written = defaultdict(set)
        self._run(function.body, {}, None)

    def _run(self, stmt, values, name):
        def value(expr):
            return _evaluate(expr, values, self.read[name])

        def points(regions):
            for region in regions:
                corner = [value(axis.min) for axis in region.region]
                for offset in np.ndindex(*[value(axis.extent) for axis in region.region]):
                    yield tuple(map(operator.add, corner, offset))

        if isinstance(stmt, tirx.SeqStmt):
            for child in stmt.seq:
                self._run(child, values, name)
        elif isinstance(stmt, tirx.For):
            for step in range(value(stmt.extent)):
                self._run(stmt.body, {**values, stmt.loop_var: value(stmt.min) + step}, name)
        elif isinstance(stmt, s_tir.SBlockRealize):
            if not value(stmt.predicate):
                return
            block, name = stmt.block, str(stmt.block.name_hint)
            bindings = zip(block.iter_vars, stmt.iter_values, strict=True)
            values = {**values, **{axis.var: value(binding) for axis, binding in bindings}}
            for axis in block.iter_vars:
                assert 0 <= values[axis.var] - value(axis.dom.min) < value(axis.dom.extent)
            self.runs[name] += 1
            self.declared_read[name].update(points(block.reads))
            self.declared_written[name].update(points(block.writes))
            self._run(block.body, values, name)
        else:
            value(stmt.value)
            point = tuple(map(value, stmt.indices))
            self.writes[point] += 1
            self.written[name].add(point)

    def writes_each_once(self, shape):
        return self.writes == Counter(np.ndindex(*shape))
