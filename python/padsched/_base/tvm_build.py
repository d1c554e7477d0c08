"""Tells one build of TVM from another, which its version does not in a checkout."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def stamp_libraries() -> str:
    """Of those that TVM has loaded. They are too large to read, so size and time stand in.

    It is first called at import, since a rebuild may replace the files under a running process.
    """
    from padsched._base.tvm_version import loaded_libraries  # Only once TVM is checked.

    stats = [Path(library).stat() for library in loaded_libraries()]
    return str([(stat.st_size, stat.st_mtime_ns) for stat in stats])


@cache
def tvm_digest() -> str:
    """Of TVM's libraries, and of its Python, which holds the operators and the pipelines."""
    import tvm

    digest = hashlib.sha256(stamp_libraries().encode())
    for path in sorted(Path(tvm.__file__).parent.rglob("*.py")):
        # An editor's lock file is a link to nothing.
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()
