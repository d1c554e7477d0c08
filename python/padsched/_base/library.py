"""Checks the installed TVM, then loads the C++ library."""

from importlib import metadata

from padsched._base.threads import settle_thread_count

_REQUIRED = {"apache-tvm": "0.27.0.post1", "apache-tvm-ffi": "0.1.14.post1"}


def _installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _check_versions() -> None:
    """Another version may crash the process rather than raise, so none is ever loaded."""
    problems = []
    for distribution, required in _REQUIRED.items():
        found = _installed_version(distribution)
        if found != required:
            have = f"{found} is installed" if found else "it is not installed"
            problems.append(f"{distribution} {required}, but {have}")
    if problems:
        pins = " ".join(f"{name}=={version}" for name, version in _REQUIRED.items())
        raise ImportError(f"padsched needs {'; and '.join(problems)}. Run: pip install {pins}")


def _load() -> None:
    _check_versions()
    import tvm.s_tir  # noqa: F401  (registers the IR and ScheduleError)
    from tvm_ffi.libinfo import load_lib_module

    load_lib_module("padsched", "padsched")


_load()
settle_thread_count()
