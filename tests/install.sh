#!/usr/bin/env bash
# Installs padsched as its users do, from a wheel and from git, and runs the demo with each in a
# new environment outside the checkout. The git install sees what is committed.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python="$checkout/.venv/bin/python"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

run_demo_from() {
  echo "Installing $1"
  "$python" -m venv --clear venv
  venv/bin/python -m pip install --quiet --disable-pip-version-check "$1"
  venv/bin/python demo.py | tail -n 6
}

cp "$checkout/examples/demo.py" .
"$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir wheels "$checkout"
run_demo_from wheels/padsched-*.whl

echo "Building the C++ example against the wheel"
cmake="$checkout/.venv/bin/cmake"
"$cmake" -S "$checkout/examples/cpp" -B example -DPython_EXECUTABLE="$scratch/venv/bin/python"
"$cmake" --build example
example/cut_pad example/saved_pad.json | tail -n 6

run_demo_from "git+file://$checkout"
