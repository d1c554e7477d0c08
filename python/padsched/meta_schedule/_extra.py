"""Checks for the packages of the `tune` extra, without which TVM hangs or fails late."""

from importlib.util import find_spec


def require(*packages: str) -> None:
    missing = [package for package in packages if find_spec(package) is None]
    if missing:
        raise ImportError(
            f"tuning needs {' and '.join(missing)}, from padsched's `tune` extra. "
            "In your clone of padsched, run: pip install '.[tune]'"
        )
