"""Checks the TVM and the tvm-ffi that Python really imports, then loads the C++ library."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, util
from pathlib import Path
from types import ModuleType

_TVM_VERSION = "0.27.0.post1"
_FFI_VERSION = "0.1.14.post1"
_FFI_COMMIT = "e251c6abe"
_FFI_HEADERS = "9a635b01f8e081cb"

_PINS = f"pip install apache-tvm=={_TVM_VERSION} apache-tvm-ffi=={_FFI_VERSION}"
_ADVICE = (
    f"For the versions that it is tested with, take any other off PYTHONPATH and run: {_PINS}\n"
    "For a TVM built from source, see padsched's docs/tvm-builds.md."
)


def _import(name: str) -> ModuleType:
    try:
        return import_module(name)
    except Exception as error:  # A package that does not match its library may raise anything.
        spec = util.find_spec(name)
        place = f"\nIt is {spec.origin}." if spec else ""
        raise ImportError(f"padsched cannot import {name}: {error}{place}\n{_ADVICE}") from error


def _describe(package: ModuleType) -> str:
    version = getattr(package, "__version__", "of no version")
    file = getattr(package, "__file__", None)
    # A folder without `__init__.py`, such as the root of a checkout, imports as an empty package.
    return f"{version}, imported from {Path(file).parent if file else next(iter(package.__path__))}"


def _digest_of_ffi_headers() -> str | None:
    try:
        folder = Path(import_module("tvm_ffi.libinfo").find_include_path(), "tvm", "ffi")
    except (ImportError, RuntimeError):
        return None
    headers = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.h")))
    return hashlib.sha256(headers).hexdigest()[:16]


def _check_ffi() -> None:
    """Another ABI may crash the process rather than raise, so TVM is not loaded on top of one.

    A build from source takes its version from whatever git tags it sees, so its headers may vouch
    for it instead. `TVMFFIGetVersion` cannot: the pinned release answers 0.1.15, a different ABI.
    """
    ffi = _import("tvm_ffi")
    if getattr(ffi, "__version__", "") != _FFI_VERSION and _digest_of_ffi_headers() != _FFI_HEADERS:
        raise ImportError(
            f"padsched needs the C++ ABI of tvm-ffi {_FFI_VERSION} (commit {_FFI_COMMIT}). "
            f"tvm-ffi {_describe(ffi)}, has other headers.\n{_ADVICE}"
        )


@contextmanager
def loaded() -> Iterator[None]:
    """Around the imports of padsched's modules, which fail on a name that this TVM lacks."""
    _check_ffi()
    tvm = _import("tvm")
    import_module("tvm_ffi.libinfo").load_lib_module("padsched", "padsched")
    function = import_module("tvm_ffi").get_global_func
    try:
        if missing := function("padsched.missing_from_tvm")(function("padsched.tvm_needs")()):
            raise ImportError("\n  ".join(["It lacks:", *missing]))
        yield
    except (ImportError, AttributeError) as lack:
        raise ImportError(f"padsched cannot use TVM {_describe(tvm)}. {lack}\n{_ADVICE}") from lack
