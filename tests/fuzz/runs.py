"""Runs the generator for a test. It forks, which a process that has threads must not."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BRIEFLY = ("--no-shrink", "--no-timing")


def python(*arguments: str) -> list[str]:
    """The lines that it prints. It must succeed."""
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def counts_in(line: str) -> Counter[str]:
    pairs = re.findall(r"(\d+) (\w+)", line.partition(":")[2])
    return Counter({kind: int(count) for count, kind in pairs})


def generator(*options: str) -> Counter[str]:
    """The count of each verdict. None may be `ours`."""
    return counts_in(python("-m", "tests.fuzz", "--jobs=1", *_BRIEFLY, *options)[-1])
