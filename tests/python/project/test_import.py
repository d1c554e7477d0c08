"""Importing padsched checks the versions of TVM and tvm-ffi before it loads either."""

import os
import subprocess
import sys

import pytest

PINS = "pip install apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post1"
PROGRAM = """
import sys
try:
    import padsched
except ImportError as error:
    assert "tvm" not in sys.modules and "tvm_ffi" not in sys.modules
    print(error)
"""


@pytest.mark.parametrize(
    "installed",
    [
        {"apache-tvm": "0.26.0"},
        {"apache-tvm-ffi": "0.1.16"},
        {"apache-tvm": "0.27.0", "apache-tvm-ffi": "0.1.15.post2"},
    ],
    ids=str,
)
def test_a_wrong_version_says_what_to_install(installed, tmp_path):
    for name, version in installed.items():
        record = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    message = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert PINS in message
    for version in installed.values():
        assert f"{version} is installed" in message
