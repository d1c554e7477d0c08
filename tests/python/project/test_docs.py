"""Runs the examples of each page in order, and follows its links."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = {str(p.relative_to(ROOT)): p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page)])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As a file, since TVMScript reads the source of what it decorates.
    script = tmp_path / "page.py"
    script.write_text("\n".join(examples(PAGES[name])))
    exec(compile(script.read_text(), script, "exec"), {"__name__": "page"})


def test_the_tensorize_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/tensorize.py"), run_name="__main__")
    assert "constant: 1 memcpy, 4 memset" in capsys.readouterr().out


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        destination = page.parent / path if path else page
        assert destination.exists(), path
        assert not anchor or anchor in anchors(destination), f"{path}#{anchor}"
