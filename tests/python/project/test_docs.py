"""Runs the examples of each page, and checks its listings, its links and the manual's length.

The code blocks of a page are told apart by their labels:

    python       These run in order, as one script.
    py           This is not run.
    text         What the `python` block before it prints. `...` stands for what is left out: any
                 lines if it is alone on its line, and otherwise a part of that line.
    text varies  The same, but with any numbers, as in a timing.

A listing that is out of date fails with the real output, ready to paste.
"""

import contextlib
import io
import re
import runpy
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = {str(p.relative_to(ROOT)): p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
CODE_BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
MOST_WORDS = 18_000
NUMBER = re.compile(r"\d+(\.\d+)?")


def code_blocks(text):
    """The label and the content of each."""
    return CODE_BLOCK.findall(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def shows(listing, output):
    """A listing may leave out an indentation that all its lines share."""

    def pattern(line, indent):
        if line.strip() == "...":
            return r"(?:.*\n)*"
        return (indent if line else "") + ".*".join(map(re.escape, line.split("..."))) + r"\n"

    lines = textwrap.dedent(listing).splitlines()
    indents = set(re.findall(r"^ *", output, re.MULTILINE))
    return any(
        re.fullmatch("".join(pattern(line, indent) for line in lines), output) for indent in indents
    )


def run_page(text, folder):
    """Returns a complaint for each listing that is not what its example printed."""
    names, output, complaints = {"__name__": "page"}, "", []
    for number, (label, content) in enumerate(code_blocks(text)):
        if label == "python":
            # As a file, since TVMScript reads the source of what it decorates.
            script = folder / f"block_{number}.py"
            script.write_text(content)
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(content, script, "exec"), names)
            output = printed.getvalue()
        elif label in ("text", "text varies"):
            texts = [NUMBER.sub("0", t) if "varies" in label else t for t in (content, output)]
            if not shows(*texts):
                complaints.append(f"The page lists:\n{content}\nThe example prints:\n{output}")
    return complaints


@pytest.mark.parametrize("name", [n for n, page in PAGES.items() if code_blocks(page.read_text())])
def test_examples_run_and_print_their_listings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if complaints := run_page(PAGES[name].read_text(), tmp_path):
        pytest.fail("\n".join(complaints), pytrace=False)


@pytest.mark.parametrize(
    ("label", "listing", "is_right"),
    [
        ("text", "def f:\n  for i:\n    a[i + 1]\n  took 12 ns", True),
        ("text", "...\nfor i:\n  a[...]\n...", True),
        ("text varies", "...\ntook 3.5 ns", True),
        ("text", "...\ntook 3.5 ns", False),
        ("text varies", "...\ntook 12 us", False),
        ("text", "...\nfor i:\n  a[i]\n...", False),
        ("text", "...\nfor i:\na[i + 1]\n...", False),
        ("text", "...\ntook 12 ns\n...\nfor i:\n...", False),
        ("text", "def f:\n  for i:\n  took 12 ns", False),
        ("text", "def f:\n  for i:", False),
        ("text", "def ... ns", False),
    ],
)
def test_a_wrong_listing_is_found(label, listing, is_right, tmp_path):
    example = r"print('def f:\n  for i:\n    a[i + 1]\n  took 12 ns')"
    page = f"```python\n{example}\n```\n\n```{label}\n{listing}\n```\n"
    assert (not run_page(page, tmp_path)) == is_right


@pytest.mark.parametrize("name", PAGES)
def test_no_listing_escapes_by_its_label(name):
    labels = {label for label, _ in code_blocks(PAGES[name].read_text())}
    assert labels <= {"python", "py", "text", "text varies", "sh", "cpp", "cmake"}


@pytest.mark.parametrize(
    ("name", "output"),
    [("tensorize", "constant: 1 memcpy, 4 memset"), ("tensorize_convolution", "1 intrinsic")],
)
def test_an_example_of_tensorize_runs(name, output, capsys):
    runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    assert output in capsys.readouterr().out


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    prose = CODE_BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        destination = page.parent / path if path else page
        assert destination.exists(), path
        assert not anchor or anchor in anchors(destination), f"{path}#{anchor}"


def test_nothing_installs_padsched_by_name():
    """It is in no registry, so that name could bring someone else's package."""
    for file in [*PAGES.values(), *ROOT.glob("python/**/*.py")]:
        assert not re.search(r"pip install\W+padsched", file.read_text()), file


def test_the_manual_stays_short():
    """Words are counted as by `wc -w`. A mechanism's details belong in the header of its file."""
    words = {name: len(page.read_text().split()) for name, page in PAGES.items()}
    assert sum(words.values()) < MOST_WORDS, words
