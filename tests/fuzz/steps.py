"""Stock scheduling steps, each on a block and loops that its seed picks."""

import random
import re

import tvm_ffi
from tvm import tirx
from tvm.s_tir import Schedule, ScheduleError

from tests.python.helpers.schedule_methods import METHODS


def leaf_blocks(sch):
    blocks = sch.get_child_blocks(sch.get_sblock(sch.mod["main"].body.block.name_hint))
    for block in blocks:
        blocks += sch.get_child_blocks(block)
    return [block for block in blocks if not sch.get_child_blocks(block)]


def _origin(sch, block):
    return re.sub(r"(_axis\d+_(before|after))+", "", sch.get(block).name_hint)


def _pieces_by_block(sch):
    pieces = {}
    for block in leaf_blocks(sch):
        pieces.setdefault(_origin(sch, block), []).append(block)
    return pieces


def _is_spatial(sch, block):
    return all(it.iter_type == it.DataPar for it in sch.get(block).iter_vars)


def _split(sch, block, loops, rng):
    factor = rng.choice([2, 3, 4, 8])
    sch.split(rng.choice(loops), rng.choice([[None, factor], [None, factor], [factor, None]]))


def _fuse(sch, block, loops, rng):
    first = rng.randrange(len(loops))
    sch.fuse(*loops[first : first + rng.randint(2, 3)])


def _reorder(sch, block, loops, rng):
    # Another order of a reduction rounds otherwise.
    inner = loops[rng.randrange(len(loops)) :]
    if _is_spatial(sch, block):
        sch.reorder(*rng.sample(inner, len(inner)))


def _tile(sch, block, loops, rng):
    """The block in tiles, with a producer computed for each."""
    tiled = [sch.split(loop, [None, rng.choice([2, 4, 8])]) for loop in loops[:2]]
    if _is_spatial(sch, block):
        sch.reorder(*(pair[0] for pair in tiled), *(pair[1] for pair in tiled))
    for producer in sch.get_producers(block)[:1]:
        sch.compute_at(producer, tiled[-1][0])


def _compute_at(sch, block, loops, rng):
    for producer in sch.get_producers(block)[:1]:
        sch.compute_at(producer, rng.choice(loops), preserve_unit_loops=rng.random() < 0.5)


def _reverse_compute_at(sch, block, loops, rng):
    for consumer in sch.get_consumers(block)[:1]:
        sch.reverse_compute_at(consumer, rng.choice(loops))


def _vectorize(sch, block, loops, rng):
    sch.vectorize(sch.split(loops[-1], [None, rng.choice([2, 4, 8])])[1])


def _unroll(sch, block, loops, rng):
    sch.unroll(sch.split(rng.choice(loops), [None, rng.choice([2, 3])])[1])


def _transform_layout(sch, block, loops, rng):
    # An argument's layout is the caller's.
    if not any(sch.get(block).writes[0].source.same_as(p) for p in sch.mod["main"].params):
        sch.transform_layout(block, ("write", 0), lambda *axes: axes[::-1])


def _merge(sch, block, loops, rng):
    """With another piece of the same block, as TVM does not check that the two are independent."""
    pieces = _pieces_by_block(sch)[_origin(sch, block)]
    # Two copies that a stock step makes may have one name.
    others = [piece for piece in pieces if sch.get(piece).name_hint != sch.get(block).name_hint]
    if others:
        depth = rng.randrange(len(loops))
        theirs = sch.get_loops(rng.choice(others))[depth]
        if len(sch.get_child_blocks(theirs)) == len(sch.get_child_blocks(loops[depth])) == 1:
            sch.merge(loops[depth], theirs)


def _method(name):
    """Another order of a reduction rounds otherwise."""
    return lambda sch, block, loops, rng: (
        _is_spatial(sch, block) and METHODS[name](sch, block, loops)
    )


STEPS = {
    "split": _split,
    "fuse": _fuse,
    "reorder": _reorder,
    "tile": _tile,
    "compute_at": _compute_at,
    "reverse_compute_at": _reverse_compute_at,
    "inline": lambda sch, block, loops, rng: sch.compute_inline(block),
    "reverse_inline": lambda sch, block, loops, rng: sch.reverse_compute_inline(block),
    "cache_read": lambda sch, block, loops, rng: sch.cache_read(block, 0, "global"),
    "cache_write": lambda sch, block, loops, rng: sch.cache_write(block, 0, "global"),
    "vectorize": _vectorize,
    "unroll": _unroll,
    "parallel": lambda sch, block, loops, rng: sch.parallel(rng.choice(loops[:2])),
    "split_init": lambda sch, block, loops, rng: sch.decompose_reduction(block, rng.choice(loops)),
    "blockize": lambda sch, block, loops, rng: sch.blockize(rng.choice(loops)),
    "transform_layout": _transform_layout,
    "merge": _merge,
    **{
        name: _method(name)
        for name in (
            "blockize a tile",
            "tensorize",
            "transform_block_layout",
            "reindex",
            "reorder_block_iter_var",
            "add_unit_loop",
        )
    },
}
PLACING = ["inline", "inline", "inline", "tile", "compute_at"]
# With arguments that overlap, other steps change the result themselves.
SERIAL = ["split", "fuse", "unroll"]


def _parallel_loops(root):
    loops = []
    tvm_ffi.structural_walk(root, (tirx.For, loops.append))
    return [loop for loop in loops if loop.kind == tirx.ForKind.PARALLEL]


def _nests_parallel_loops(sch):
    return any(_parallel_loops(loop.body) for loop in _parallel_loops(sch.mod["main"].body))


def apply_steps(sch, steps):
    """A step that TVM refuses is left out. So is one that nests parallel loops, which cannot run.

    A step on a piece falls on the whole block in the untouched program.
    """
    for name, seed in steps:
        rng, before = random.Random(seed), sch.mod.clone()
        pieces = rng.choice(list(_pieces_by_block(sch).values()))
        block = random.Random(seed + 1).choice(pieces)
        try:
            if loops := sch.get_loops(block):
                STEPS[name](sch, block, loops, rng)
        except ScheduleError:
            continue
        except Exception:  # One of TVM's own checks, which may leave the state half changed.
            sch = Schedule(before)
        if _nests_parallel_loops(sch):
            sch = Schedule(before)
    return sch
