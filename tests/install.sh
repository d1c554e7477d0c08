#!/usr/bin/env bash
# Installs padsched as its users do, and runs the demo and the C++ example in a new environment
# outside the checkout. The wheel is built from git, so it holds what is committed.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python="$checkout/.venv/bin/python"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

echo "Building a wheel from git, and installing it"
# The other tests run the optimized library, and optimizing nearly doubles the time of a build.
"$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir wheels \
  --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 \
  "git+file://$checkout"
"$python" -m venv venv
venv/bin/python -m pip install --quiet --disable-pip-version-check wheels/padsched-*.whl
cp "$checkout/examples/demo.py" .
venv/bin/python demo.py | tail -n 6

echo "Building the C++ example against the wheel"
cmake="$checkout/.venv/bin/cmake"
"$cmake" -S "$checkout/examples/cpp" -B example -DPython_EXECUTABLE="$scratch/venv/bin/python"
"$cmake" --build example
example/cut_pad example/saved_pad.json | tail -n 6

echo "Importing it with TVM 0.26 ahead of the pinned one"
venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
  --target old apache-tvm==0.26.0
status=0
PYTHONPATH="$scratch/old" venv/bin/python -c "import padsched" 2> refusal || status=$?
tail -n 20 refusal
# A crash would end with another status.
test "$status" -eq 1
grep -q "^ImportError: padsched cannot use TVM 0.26.0, imported from $scratch/old/tvm" refusal
grep -q "^  types: .*ir.TensorLoad" refusal
