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
"$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir wheels \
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
