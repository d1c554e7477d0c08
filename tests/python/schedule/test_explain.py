"""The regions that `explain` prints and draws."""

import re
from xml.etree import ElementTree

import padsched
import pytest
import tvm
from structure import names, pad_schedule, schedule, snapshot
from support import MODES, pad_function
from tvm import te, topi
from tvm.s_tir import ScheduleError

SVG = "{http://www.w3.org/2000/svg}"


def table(report):
    """Each region's ranges, share and source, by name."""
    rows = [re.split(r"\s{2,}", line.strip()) for line in str(report).splitlines()]
    return {row[0]: row[1:] for row in rows if len(row) == 4 and row[2].endswith("%")}


def test_each_region_has_its_range_share_and_source():
    assert table(padsched.explain(pad_function((7,), (1, 2), "reflect"))) == {
        "pad_axis0_before": ["0:1", "10.00%", "x[1 - v_i0]"],
        "pad": ["1:8", "70.00%", "x[v_i0 - 1]"],
        "pad_axis0_after": ["8:10", "20.00%", "x[13 - v_i0]"],
    }


@pytest.mark.parametrize("mode", MODES)
def test_it_foretells_the_pieces_and_reports_them_afterwards(mode):
    sch = pad_schedule((2, 6, 8), [(0, 0), (1, 1), (2, 0)], mode)
    before, foretold = snapshot(sch), table(padsched.explain(sch))
    assert snapshot(sch) == before
    parts = padsched.decompose_padding(sch, "pad")
    assert set(foretold) == {"pad", *names(sch, parts.edges)}
    assert foretold["pad"][1] == "60.00%"
    for report in (padsched.explain(sch), padsched.explain(sch, parts.interior)):
        assert "is decomposed into 4 regions" in str(report)
        assert {name: row[:2] for name, row in table(report).items()} == {
            name: row[:2] for name, row in foretold.items()
        }


def test_symbolic_shares_state_their_assumption():
    report = padsched.explain(pad_function((te.var("n"),), 1, "replicate"))
    assert table(report)["pad"][:2] == ["1:n + 1", "99.80%"]
    assert "symbolic size as 1000" in str(report)


def test_why_an_axis_is_left_whole():
    sch = pad_schedule((6, 8), 1, "reflect")
    padsched.partition(sch, sch.get_loops("pad")[0], "never")
    assert re.search(
        "Axis 0 .* left whole: its loop `i0` is marked NEVER", str(padsched.explain(sch))
    )


def test_why_a_block_is_refused():
    x = te.placeholder((3,), "float32", "x")
    wide = te.create_prim_func([x, topi.nn.reflect_pad(x, [7], [7])])
    assert re.search("cannot be decomposed: .*out of bounds", str(padsched.explain(wide)))
    relu = te.create_prim_func([x, topi.nn.relu(x)])
    assert str(padsched.explain(relu)) == "No block has a pad."
    assert "not a pad" in str(padsched.explain(relu, "compute"))


def test_a_module_reports_each_function_or_the_block_asked_for():
    x = te.placeholder((5,), "float32", "x")
    mod = tvm.IRModule(
        {f"f_{n}": te.create_prim_func([x, padsched.ops.pad(x, 1, name=n)]) for n in "ab"}
    )
    assert {"a", "b"} <= set(table(padsched.explain(mod)))
    assert set(table(padsched.explain(mod, "b"))) == {"b_axis0_before", "b", "b_axis0_after"}
    with pytest.raises(ScheduleError, match="no block is named `c`"):
        padsched.explain(mod, "c")


@pytest.mark.parametrize(
    ("shape", "on_the_map"),
    [((9,), 3), ((9, 9), 5), ((4, 5, 6), 5), ((te.var("h"), te.var("w")), 5)],
    ids=str,
)
def test_the_picture_draws_and_names_the_regions(shape, on_the_map):
    report = padsched.explain(pad_function(shape, 1, "reflect"))
    picture = ElementTree.fromstring(report._repr_svg_())
    labels = {text.text.split()[0] for text in picture.iter(f"{SVG}text")}
    assert set(table(report)) <= labels
    boxes = [box for box in picture.iter(f"{SVG}rect") if box.get("stroke")]
    assert len(boxes) == on_the_map + len(table(report))
    assert all(float(box.get("width")) > 0 and float(box.get("height")) > 0 for box in boxes)


@pytest.mark.parametrize(
    ("shape", "widths"),
    [((0, 3), [(0, 0), (1, 1)]), ((0,), 1), ((), 0), ((te.var("n"),), (-1200, 2))],
    ids=str,
)
def test_degenerate_pads_still_draw(shape, widths):
    report = padsched.explain(pad_function(shape, widths, "constant"))
    assert ElementTree.fromstring(report.svg()).tag == f"{SVG}svg"
    assert not re.search(r"-[\d.]+%", str(report))


def test_names_are_escaped():
    name = '<script>&"\x01'
    x = te.placeholder((5,), "float32", "<b>")
    report = padsched.explain(schedule(te.create_prim_func([x, padsched.ops.pad(x, 1, name=name)])))
    text = "".join(ElementTree.fromstring(report.svg()).itertext())
    assert '<script>&"' in text and "<b>[" in text
    assert "<script>" not in report._repr_html_() and "<b>" not in report._repr_html_()
