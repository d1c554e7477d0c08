"""What a run was made on, and of which code."""

import os
import platform
import subprocess
from contextlib import suppress
from datetime import date
from importlib import metadata
from pathlib import Path

_PACKAGES = ("apache-tvm", "numpy", "torch", "onnxruntime", "halide", "opencv-python-headless")


def commit() -> str:
    """With "-dirty" if the code that is measured differs from it."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", Path(__file__).parents[1], *arguments]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    try:
        changes = git("status", "--porcelain", "bench", "python", "src")
        return git("rev-parse", "--short=7", "HEAD") + "-dirty" * bool(changes)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def describe_cpu() -> dict[str, str]:
    """The `setup` of results that are taken on this machine's processor."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    name = cpu.get("model name", platform.machine())
    if "cpu family" in cpu:  # Virtual machines often hide the model's name.
        name += f" (family {cpu['cpu family']}, model {cpu.get('model')})"
    setup = {"machine": f"{name}, {os.cpu_count()} cores", "commit": commit()}
    setup |= {"date": str(date.today()), "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            setup[package] = metadata.version(package)
    return setup
