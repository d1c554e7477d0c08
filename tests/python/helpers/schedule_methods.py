"""One use of each method of `Schedule` that acts on a block or its loops."""

from tvm import tirx
from tvm.s_tir import ScheduleError, TensorIntrin
from tvm.script import tirx as T


def _register_row_intrinsics(dtype):
    """A copy and a fill of 4 elements, as `memcpy` and `memset`."""
    length = tirx.const(4, dtype)

    @T.prim_func(s_tir=True)
    def copy(a: T.handle, b: T.handle):
        A = T.match_buffer(a, (length,), "float32", offset_factor=1, align=4)
        B = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads(A[0:length])
            T.writes(B[0:length])
            for i in range(length):
                with T.sblock("copy"):
                    v = T.axis.remap("S", [i])
                    B[v] = A[v]

    @T.prim_func(s_tir=True)
    def memcpy(a: T.handle, b: T.handle):
        A = T.match_buffer(a, (length,), "float32", offset_factor=1, align=4)
        B = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads(A[0:length])
            T.writes(B[0:length])
            T.evaluate(
                T.call_extern("handle", "memcpy", B.access_ptr("w"), A.access_ptr("r"), T.int64(16))
            )

    @T.prim_func(s_tir=True)
    def fill(b: T.handle):
        B = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads()
            T.writes(B[0:length])
            for i in range(length):
                with T.sblock("fill"):
                    v = T.axis.remap("S", [i])
                    B[v] = T.float32(0)

    @T.prim_func(s_tir=True)
    def memset(b: T.handle):
        B = T.match_buffer(b, (length,), "float32", offset_factor=1, align=4)
        with T.sblock("root"):
            T.reads()
            T.writes(B[0:length])
            T.evaluate(T.call_extern("handle", "memset", B.access_ptr("w"), 0, T.int64(16)))

    TensorIntrin.register(f"test.memcpy.{dtype}", copy, memcpy, override=True)
    TensorIntrin.register(f"test.memset.{dtype}", fill, memset, override=True)


for _dtype in ("int32", "int64"):
    _register_row_intrinsics(_dtype)


def _first(handles):
    if not handles:
        raise ScheduleError("there is no such block")
    return handles[0]


def _tensorize(sch, block, loops):
    name = "memcpy" if sch.get(block).reads else "memset"
    inner = sch.split(loops[-1], [None, 4])[1]
    sch.tensorize(inner, f"test.{name}.{sch.get(inner).loop_var.ty.dtype}")


def _reversed_axes(sch, block):
    return tirx.IndexMap.from_func(lambda *axes: axes[::-1], ndim=len(sch.get(block).iter_vars))


def _reindexed(method):
    return lambda sch, block, loops: getattr(sch, method)(
        block, 0, "global", _reversed_axes(sch, block)
    )


def _reading(method):
    """TVM asserts that the block reads something."""

    def checked(sch, block, loops):
        _first(sch.get(block).reads)
        method(sch, block, loops)

    return checked


def _merge(sch, block, loops):
    """With another piece: TVM does not check that the merged loops are independent."""
    pieces = sch.get_producers(_first(sch.get_consumers(block)))
    other = _first([piece for piece in pieces[::-1] if not sch.get(piece).same_as(sch.get(block))])
    sch.merge(loops[-2], sch.get_loops(other)[-2])


def _cached(method):
    return lambda sch, block, loops: getattr(sch, method)(block, 0, "global")


def _cache_at(sch, block, loops):
    sch.compute_at(sch.cache_read(block, 0, "global"), loops[-2])


def _whole_read(sch, block, loops):
    shape = _first(sch.get(block).reads).source.shape
    sch.annotate_buffer_access(block, 0, "read", lambda *axes: [(0, size) for size in shape])


def _annotate(sch, block, loops):
    sch.annotate(block, "note", 1)
    sch.annotate(loops[-1], "pragma_auto_unroll_max_step", 16)
    sch.unannotate(block, "note")


def _move_producer(sch, block, loops):
    producer = _first(sch.get_producers(block))
    sch.compute_at(producer, sch.sample_compute_location(producer))


METHODS = {
    "sample_perfect_tile": lambda s, b, ls: s.split(ls[-1], s.sample_perfect_tile(ls[-1], 2)),
    "sample_partitioned_tile": lambda s, b, ls: s.split(
        ls[-1], s.sample_partitioned_tile(ls[-1], 2)
    ),
    "sample_compute_location": _move_producer,
    "merge": _merge,
    "fuse": lambda s, b, ls: s.fuse(*ls[-2:]),
    "split": lambda s, b, ls: s.split(ls[-1], [None, 3]),
    "loop_partition": lambda s, b, ls: s.loop_partition(ls[-1], [1, None]),
    "reorder": lambda s, b, ls: s.reorder(ls[-1], ls[-2]),
    "reorder_block_iter_var": lambda s, b, ls: s.reorder_block_iter_var(
        b, [*range(len(s.get(b).iter_vars))][::-1]
    ),
    "add_unit_loop": lambda s, b, ls: s.add_unit_loop(b),
    "parallel": lambda s, b, ls: s.parallel(ls[-2]),
    "parallel outermost": lambda s, b, ls: s.parallel(ls[0]),
    "vectorize": lambda s, b, ls: s.vectorize(s.split(ls[-1], [None, 4])[1]),
    "vectorize whole": lambda s, b, ls: s.vectorize(ls[-1]),
    "bind": lambda s, b, ls: s.bind(s.split(ls[-1], [None, 2])[1], "vthread.x"),
    "unroll": lambda s, b, ls: s.unroll(s.split(ls[-2], [None, 2])[1]),
    "unroll whole": lambda s, b, ls: s.unroll(ls[-2]),
    "cache_read": _cached("cache_read"),
    "cache_read at a row": _cache_at,
    "cache_write": _cached("cache_write"),
    "reindex_cache_read": _reindexed("reindex_cache_read"),
    "reindex_cache_write": _reindexed("reindex_cache_write"),
    "cache_inplace": _cached("cache_inplace"),
    "cache_index": lambda s, b, ls: s.cache_index(b, "global"),
    "reindex": _reading(lambda s, b, ls: s.reindex(b, ("read", 0))),
    "reindex the write": lambda s, b, ls: s.reindex(b, ("write", 0)),
    "read_at": lambda s, b, ls: s.read_at(ls[-2], b, 0, "global"),
    "write_at": lambda s, b, ls: s.write_at(ls[-2], b, 0, "global"),
    "compute_at": lambda s, b, ls: s.compute_at(b, s.get_loops(_first(s.get_consumers(b)))[0]),
    "compute_at of the producer": lambda s, b, ls: s.compute_at(_first(s.get_producers(b)), ls[0]),
    "reverse_compute_at": lambda s, b, ls: s.reverse_compute_at(
        b, s.get_loops(_first(s.get_producers(b)))[0]
    ),
    "reverse_compute_at of the consumer": lambda s, b, ls: s.reverse_compute_at(
        _first(s.get_consumers(b)), ls[-2]
    ),
    "compute_inline": lambda s, b, ls: s.compute_inline(b),
    "compute_inline of the producer": lambda s, b, ls: s.compute_inline(_first(s.get_producers(b))),
    "reverse_compute_inline": lambda s, b, ls: s.reverse_compute_inline(b),
    "reverse_compute_inline of the consumer": lambda s, b, ls: s.reverse_compute_inline(
        _first(s.get_consumers(b))
    ),
    "fuse_reduction_epilogue": lambda s, b, ls: s.fuse_reduction_epilogue(
        _first(s.get_producers(b)), b
    ),
    "decompose_reduction": lambda s, b, ls: s.decompose_reduction(b, ls[-1]),
    "rfactor": lambda s, b, ls: s.rfactor(ls[-1], 0),
    "storage_align": lambda s, b, ls: s.storage_align(b, 0, 0, 8, 1),
    "set_scope": lambda s, b, ls: s.set_scope(b, 0, "local"),
    "unsafe_set_dtype": lambda s, b, ls: s.unsafe_set_dtype(b, 0, "float64"),
    "blockize": lambda s, b, ls: s.blockize(ls[-1]),
    "blockize two loops": lambda s, b, ls: s.blockize(ls[-2]),
    "blockize a tile": lambda s, b, ls: s.blockize(s.split(ls[-1], [None, 2])[1]),
    "blockize the block": lambda s, b, ls: s.blockize([b]),
    "tensorize": _tensorize,
    "annotate": _annotate,
    "transform_layout": lambda s, b, ls: s.transform_layout(b, ("write", 0), lambda i, j: (j, i)),
    "transform_layout with padding": lambda s, b, ls: s.transform_layout(
        b, ("write", 0), lambda *axes: (*axes[:-1], axes[-1] // 8, axes[-1] % 8), pad_value=0.0
    ),
    "transform_layout of the read": _reading(
        lambda s, b, ls: s.transform_layout(b, ("read", 0), lambda i, j: (j, i))
    ),
    "transform_block_layout": lambda s, b, ls: s.transform_block_layout(b, _reversed_axes(s, b)),
    "decompose_padding": lambda s, b, ls: s.decompose_padding(b, ls[-2]),
    "pad_einsum": lambda s, b, ls: s.pad_einsum(b, [4] * len(s.get(b).iter_vars)),
    "rolling_buffer": lambda s, b, ls: s.rolling_buffer(b, 0),
    "unsafe_hide_buffer_access": lambda s, b, ls: s.unsafe_hide_buffer_access(b, "read", []),
    "annotate_buffer_access": _whole_read,
}
