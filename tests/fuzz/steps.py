"""Stock scheduling steps, each on a block and loops that its seed picks."""

import random

from tvm.s_tir import Schedule, ScheduleError


def leaf_blocks(sch):
    blocks = sch.get_child_blocks(sch.get_sblock(sch.mod["main"].body.block.name_hint))
    for block in blocks:
        blocks += sch.get_child_blocks(block)
    return [block for block in blocks if not sch.get_child_blocks(block)]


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
}
PLACING = ["inline", "inline", "inline", "tile", "compute_at"]
# With arguments that overlap, other steps change the result themselves.
SERIAL = ["split", "fuse", "unroll"]


def apply_steps(sch, steps):
    """A step that TVM refuses is left out."""
    for name, seed in steps:
        rng, before = random.Random(seed), sch.mod.clone()
        block = rng.choice(leaf_blocks(sch))
        try:
            if loops := sch.get_loops(block):
                STEPS[name](sch, block, loops, rng)
        except ScheduleError:
            continue
        except Exception:  # One of TVM's own checks, which may leave the state half changed.
            sch = Schedule(before)
    return sch
