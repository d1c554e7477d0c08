"""Spares each parallel launch the time that TVM takes to count the machine's cores."""

import os
import platform


def settle_thread_count() -> None:
    """Tell TVM the number that it would work out, unless the user has chosen one.

    It goes past `os.environ`, so that a `setdefault` or an assignment there still decides.
    """
    if "TVM_NUM_THREADS" in os.environ or "OMP_NUM_THREADS" in os.environ:
        return
    threads_per_core = 2 if platform.machine().lower() in ("x86_64", "amd64") else 1
    os.putenv("TVM_NUM_THREADS", str(max((os.cpu_count() or 1) // threads_per_core, 1)))
