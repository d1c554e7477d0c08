"""The program generator's programs run with real work-groups."""

import re
import subprocess
import sys
from pathlib import Path


def test_no_fault_of_ours(target):
    options = [f"--route={target.kind.name}", "--seed=0", "--count=30", "--jobs=1"]
    command = [sys.executable, "-m", "tests.fuzz", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.findall(r"# 30 programs: (\d+) right", done.stdout)[0]) >= 20
