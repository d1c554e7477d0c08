"""Generated programs that once failed. Prints the verdict on each."""

from tests.fuzz.check import check
from tests.fuzz.program import Program
from tests.fuzz.stages import Compute, Gradient, Join, Pad, Patch, Resample, Window

PROGRAMS = {
    "a buffer whose size divides": Program(
        shape=(9, 33),
        dtype="float32",
        stages=(
            Pad(source=0, widths=((0, 0), (0, 1)), mode="symmetric", fill=0, spelling="ops"),
            Compute(taps=((1, (0, 2)), (0, (0, 1))), formula=("tap", 1), dtype="float32"),
            Gradient(source=2, widths=((0, 0), (2, 2)), mode="reflect"),
        ),
        symbolic=(1,),
        other_shapes=((9, 5), (9, 6), (9, 8), (9, 24), (9, 17), (9, 15), (9, 2), (9, 5)),
        route="partition",
        seed=66216,
    ),
    "symbolic shared memory": Program(
        shape=(16, 15, 1),
        dtype="float32",
        stages=(
            Window(
                source=0,
                spans=(None, (3, 2, 1), (3, 1, 1)),
                reducer="max",
                is_weighted=False,
                filters=0,
            ),
            Pad(
                source=1, widths=((3, 2), (0, 0), (0, 0)), mode="replicate", fill=0, spelling="ops"
            ),
        ),
        symbolic=(0, 2),
        other_shapes=(
            (1, 15, 3),
            (15, 15, 8),
            (70, 15, 4),
            (7, 15, 5),
            (6, 15, 4),
            (70, 15, 16),
            (7, 15, 9),
            (15, 15, 3),
        ),
        route="cuda",
        seed=66145,
    ),
    "an index cast to unsigned": Program(
        shape=(1, 33),
        dtype="float32",
        stages=(
            Pad(source=0, widths=((0, 0), (1, 2)), mode="circular", fill=0, spelling="nested"),
            Patch(
                source=1, axis=1, bands=((6, 20, 0), (0, 20, 1), (10, 1, 0)), spelling="unsigned"
            ),
        ),
        route="relax",
        seed=70333,
    ),
    "a choice between uniform values": Program(
        shape=(8, 7),
        dtype="float32",
        stages=(
            Pad(source=0, widths=((0, 1), (0, 0)), mode="constant", fill=0.0, spelling="nested"),
            Compute(
                taps=((1, (0, 1)), (1, (0, 0))),
                formula=(
                    "select",
                    (
                        "<=",
                        ("tap", 0),
                        (
                            "if",
                            (">", ("tap", 0), ("tap", 1)),
                            ("tap", 1),
                            ("*", ("tap", 1), ("literal", 2.0)),
                        ),
                    ),
                    ("tap", 0),
                    ("/", ("tap", 0), ("literal", 4.0)),
                ),
                dtype="float32",
            ),
        ),
        seed=72674,
    ),
    "a truth value cast to unsigned": Program(
        shape=(2, 3),
        dtype="uint16",
        stages=(
            Compute(taps=((0, (1, None)),), formula=("==", ("tap", 0), ("tap", 0)), dtype="uint16"),
            Compute(
                taps=((1, (0, 1)), (0, (0, 1))),
                formula=("if", (">", ("tap", 0), ("literal", 0)), ("tap", 0), ("literal", 0)),
                dtype="uint16",
            ),
            Pad(source=2, widths=((0, 0), (1, 0)), mode="symmetric", fill=0, spelling="ops"),
        ),
        seed=73733,
    ),
    "a symbolic buffer in C": Program(
        shape=(2, 1, 3, 1),
        dtype="int8",
        stages=(
            Pad(
                source=0,
                widths=((0, 0), (0, 0), (0, 0), (3, 2)),
                mode="replicate",
                fill=0,
                spelling="ops",
            ),
            Compute(
                taps=((1, (1, 0, 1, 0)), (1, (1, 0, 2, 0))),
                formula=("!=", ("tap", 0), ("tap", 0)),
                dtype="float32",
            ),
        ),
        symbolic=(2, 3),
        route="c",
        seed=70713,
    ),
    "an inner buffer of truth values": Program(
        shape=(40, 4),
        dtype="uint16",
        stages=(
            Compute(
                taps=((0, (0, 2)), (0, (0, 0))),
                formula=("<=", ("tap", 1), ("tap", 0)),
                dtype="int16",
            ),
            Join(source=1, axis=0),
        ),
        seed=93447,
    ),
    "a reversed index under a symbolic period": Program(
        shape=(3,),
        dtype="int32",
        stages=(
            Pad(source=0, widths=((1, 1),), mode="reflect", fill=0, spelling="nested"),
            Resample(source=1, axis=0, scale=-1, shift=3, divisor=1, wraps=True),
        ),
        symbolic=(0,),
        route="decompose",
        seed=85835,
    ),
    "a negative bound cast to unsigned": Program(
        shape=(3, 6, 6),
        dtype="int64",
        stages=(
            Window(
                source=0,
                spans=((1, 1, 1), (1, 1, 1), (5, 1, 1)),
                reducer="max",
                is_weighted=False,
                filters=0,
            ),
            Pad(
                source=1, widths=((0, 0), (0, 0), (1, 1)), mode="reflect", fill=0, spelling="nested"
            ),
            Compute(
                taps=((2, (0, 1, 0)), (0, (1, 1, 0))),
                formula=("+", ("tap", 1), ("tap", 0)),
                dtype="uint8",
            ),
        ),
        seed=95916,
    ),
    "a variable that cancels in an index": Program(
        shape=(8,),
        dtype="int16",
        stages=(
            Compute(taps=((0, (None,)), (0, (None,))), formula=("tap", 0), dtype="int16"),
            Pad(source=1, widths=((2, 1),), mode="symmetric", fill=0, spelling="ops"),
            Window(source=2, spans=((4, 1, 1),), reducer="sum", is_weighted=False, filters=0),
        ),
        route="partition",
        before=(("tile", 632335), ("tile", 418797)),
        seed=72868,
    ),
    "a comparison that an edge decides": Program(
        shape=(7,),
        dtype="uint8",
        stages=(
            Compute(
                taps=((0, (2,)), (0, (1,)), (0, (2,))),
                formula=("==", ("tap", 2), ("tap", 1)),
                dtype="uint8",
            ),
            Pad(source=1, widths=((1, 1),), mode="replicate", fill=0, spelling="ops"),
            Compute(taps=((0, (2,)), (2, (2,))), formula=("tap", 1), dtype="uint8"),
        ),
        seed=203021,
    ),
    "a block whose domain is no plain range": Program(
        shape=(2,),
        dtype="int64",
        stages=(
            Pad(source=0, widths=((1, 1),), mode="constant", fill=7, spelling="ops"),
            Pad(source=1, widths=((0, 0),), mode="symmetric", fill=0, spelling="topi"),
        ),
        symbolic=(0,),
        before=(("transform_block_layout", 77074),),
        seed=203922,
    ),
    "symbolic loops that TVM fuses and then cannot read": Program(
        shape=(1, 2, 2, 5),
        dtype="float32",
        stages=(
            Pad(
                source=0,
                widths=((0, 0), (0, 0), (18, "width"), (0, 0)),
                mode="constant",
                fill=-2.0,
                spelling="ops",
            ),
            Window(source=1, spans=((1, 1, 1),) * 4, reducer="sum", is_weighted=False, filters=0),
            Window(source=2, spans=((1, 1, 1),) * 4, reducer="sum", is_weighted=True, filters=8),
        ),
        route="cuda",
        seed=50577,
    ),
    "a hidden truth value that two kernels widen": Program(
        shape=(1, 2, 10, 7),
        dtype="uint16",
        stages=(
            Pad(0, ((0, 0), (0, 0), (0, 0), (2, 0)), "replicate"),
            Compute(
                ((1, (0, 0, 2, 0)), (1, (0, 0, None, 0))), ("!=", ("tap", 0), ("tap", 1)), "uint16"
            ),
            Patch(2, 3, ((2, 20, 0), (2, 2, 1), (5, 1, 0)), "likely"),
            Compute(
                ((3, (0, 1, 0, 1)), (1, (0, 1, 0, 0))), ("*", ("tap", 0), ("tap", 1)), "uint16"
            ),
        ),
        also_returned=(1,),
        route="cuda",
        seed=900166,
    ),
    "a select that the lanes of an OpenCL vector share": Program(
        shape=(40, 4, 5, 33),
        dtype="float32",
        stages=(
            Compute(
                taps=((0, (0, 2, 0, 0)), (0, (0, 2, 1, 0))),
                formula=("min", ("tap", 0), ("tap", 1)),
                dtype="float32",
            ),
            Pad(
                source=1,
                widths=((1, 5), (0, 0), (1, 1), (-1, 18)),
                mode="circular",
                fill=0,
                spelling="ops",
            ),
            Window(
                source=2,
                spans=((1, 1, 1), (2, 1, 1), (3, 1, 2), (1, 1, 1)),
                reducer="sum",
                is_weighted=True,
                filters=2,
            ),
        ),
        route="opencl",
        llvm_level=0,
        seed=1000536,
    ),
    "a lower limit that blockize would drop": Program(
        shape=(15,),
        dtype="float32",
        stages=(
            Join(source=0, axis=0),
            Window(
                source=1, spans=((3, 1, 1),), reducer="min", is_weighted=False, filters=0, dtype=""
            ),
            Pad(source=2, widths=((1, 1),), mode="symmetric", fill=0, spelling="ops"),
            Compute(
                taps=((3, (2,)),),
                formula=("exp", ("min", ("literal", 6.0), ("tap", 0))),
                dtype="float32",
            ),
        ),
        table_shape=(3, 5),
        route="decompose",
        before=(("compute_at", 66900), ("reverse_inline", 530706)),
        after=(("split", 14990), ("blockize", 560932)),
        aliasing="unpromised",
        llvm_level=0,
        seed=3000759,
    ),
    "a size that keeps a loop's variable": Program(
        shape=(16, 4),
        dtype="float32",
        stages=(
            Pad(source=0, widths=((1, 0), (2, 0)), mode="circular", fill=0, spelling="ops"),
            Resample(source=1, axis=0, scale=1, shift=-3, divisor=1, wraps=True, period=3),
        ),
        symbolic=(0, 1),
        other_shapes=((12, 33), (33, 8), (8, 12), (33, 3), (2, 3), (70, 15), (15, 12), (3, 15)),
        route="decompose",
        before=(("tensorize", 603173), ("unroll", 664000)),
        after=(("reindex", 830802),),
        is_misaligned=True,
        llvm_level=0,
        seed=3002256,
    ),
    "a constant named inside a name": Program(
        shape=(7, 15),
        dtype="int64",
        stages=(
            Pad(source=0, widths=((1, 1), (0, 0)), mode="circular", fill=0, spelling="nested"),
            Compute(
                taps=((1, (0, 0)), (1, (0, 2)), (1, (0, 2))),
                formula=("if", (">", ("tap", 1), ("tap", 2)), ("tap", 0), ("tap", 2)),
                dtype="int64",
            ),
            Compute(
                taps=((2, (0, 2)),),
                formula=("-", ("literal", -3), ("+", ("literal", 0), ("tap", 0))),
                dtype="int64",
            ),
            Compute(taps=((3, (2, 0)),), formula=("tap", 0), dtype="int64"),
        ),
        table_shape=(1, 4),
        cpu="skylake-avx512",
        threads=2,
        seed=3002250,
    ),
    "a uint64 operand whose index is named twice": Program(
        shape=(4, 7, 8),
        dtype="uint64",
        stages=(
            Pad(0, ((0, 1), (0, 0), (0, 0)), mode="constant", fill=200, spelling="nested"),
            Compute(taps=((1, (1, 0, 2)),), formula=("tap", 0), dtype="uint64"),
            Compute(
                taps=((2, (0, 0, 2)),), formula=("max", ("tap", 0), ("tap", 0)), dtype="uint64"
            ),
            Pad(3, ((0, 0), (2, 1), (1, 3)), mode="reflect", fill=0, spelling="ops"),
        ),
        route="tuned",
        is_misaligned=True,
        cpu="skylake-avx512",
        llvm_level=0,
        seed=6000729,
    ),
    "a hidden index that a later step tiles": Program(
        shape=(5,),
        dtype="bfloat16",
        stages=(
            Pad(source=0, widths=((1, 2),), mode="constant", fill=0.0, spelling="nested"),
            Resample(source=1, axis=0, scale=-1, shift=1, divisor=3, wraps=True, period=0),
            Pad(source=2, widths=((1, 3),), mode="reflect", fill=0, spelling="ops"),
        ),
        symbolic=(0,),
        other_shapes=((33,), (40,), (16,), (6,), (9,)),
        route="branchless",
        after=(("tile", 597601), ("transform_layout", 734413)),
        seed=3003345,
    ),
    "a sum of pad values in a condition": Program(
        shape=(7,),
        dtype="int64",
        stages=(
            Pad(source=0, widths=((3, 1),), mode="constant", fill=2, spelling="ops"),
            Window(source=1, spans=((1, 1, 1),), reducer="sum", is_weighted=False, filters=0),
            Compute(
                taps=((2, (0,)), (2, (0,))),
                formula=("if", (">", ("tap", 0), ("literal", 0)), ("tap", 0), ("literal", 0)),
                dtype="int16",
            ),
        ),
        seed=7001957,
    ),
    "a remainder of a position less a width": Program(
        shape=(4, 7, 3),
        dtype="bfloat16",
        stages=(
            Pad(source=0, widths=((0, 0), (0, 0), ("width", 18)), mode="symmetric", spelling="ops"),
            Pad(source=1, widths=((0, 0), (0, 0), (1, 2)), mode="constant", spelling="topi"),
            Compute(taps=((2, (1, 0, 0)), (0, (1, 0, 0))), formula=("tap", 0), dtype="bfloat16"),
        ),
        seed=8004599,
    ),
    "a sum too deep for OpenCL's compiler": Program(
        shape=(261, 257),
        dtype="uint32",
        stages=(
            Pad(source=0, widths=((3, 3), (3, 3)), mode="replicate"),
            Window(source=1, spans=((7, 1, 1), (7, 1, 1)), is_weighted=True),
            Compute(((2, (0, 0)), (1, (0, 0))), ("-", ("tap", 0), ("tap", 1)), "uint32"),
        ),
        route="opencl",
        llvm_level=0,
    ),
}

if __name__ == "__main__":
    for name, program in PROGRAMS.items():
        print(f"{name}: {check(program).kind}")
