# Each target sets up what it needs in .venv, from Python, make and a C++ compiler.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4
export PATH := $(CURDIR)/$(BIN):$(PATH)

CPP_FILES := $(shell find include python src/cpp tests/cpp examples/cpp -name '*.cc' -o -name '*.h')
LIBRARY_INPUTS := $(shell find cmake include src/cpp python -type f -not -name '*.pyc') CMakeLists.txt
# The longest come first, or one worker would run them alone at the end.
SLOW_TESTS := $(wildcard $(addprefix tests/python/,soundness/test_large_* cuda_kernels models \
  soundness/test_generated_* targets tuner project/test_bench* */test_random_* \
  ops/test_pad_grad_schedules.py primitives/test_pieces_as_blocks.py))

.PHONY: demo test test-cpp test-python test-slow test-frameworks test-install fuzz lint format bench bench-cuda clean

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: test-cpp test-python

test-cpp: .venv/installed build/cpp/build.ninja
	$(BIN)/cmake --build build/cpp --target core_tests api_tests cut_pad
	$(BIN)/ctest --test-dir build/cpp --output-on-failure --parallel 2

test-python: .venv/with-test
	$(PYTEST) $(addprefix --ignore ,tests/python/frameworks $(SLOW_TESTS))

test-slow: .venv/with-test
	$(PYTEST) $(SLOW_TESTS)

test-frameworks: .venv/with-test
	$(PYTEST) tests/python/frameworks

test-install: .venv/installed
	bash tests/install.sh

fuzz: .venv/with-test
	$(BIN)/python -m tests.fuzz $(FUZZ)

lint: .venv/with-lint build/cpp/build.ninja
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/python -c 'import json; print(*(unit["file"] for unit in json.load(open(0))), sep="\n")' \
	  < build/cpp/compile_commands.json | grep -v /_deps/ \
	  | xargs -d '\n' -P 2 -n 1 clang-tidy -p build/cpp --quiet

format: .venv/with-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP_FILES)

bench: .venv/with-bench
	$(BIN)/python -m bench $(BENCH)

bench-cuda: .venv/with-bench
	$(BIN)/python -m bench cuda $(BENCH)

clean:
	rm -rf .venv build bench-results

.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) cmake ninja "scikit-build-core>=0.11,<2" $$(grep -o 'apache-tvm-ffi==[^"]*' $< | head -n 1)
	touch $@

# Without isolation, so that a second build compiles only what changed.
.venv/installed: .venv/tools $(LIBRARY_INPUTS)
	$(PIP) --no-build-isolation --editable . --config-settings build-dir=build/python
	touch $@

.PRECIOUS: .venv/with-%
.venv/with-%: .venv/installed
	$(PIP) --no-build-isolation --editable ".[$*]" --config-settings build-dir=build/python
	touch $@

# The tests of the header find the installed package, as its users do.
build/cpp/build.ninja: .venv/tools Makefile | .venv/installed
	$(BIN)/cmake -S . -B build/cpp -G Ninja -DCMAKE_CXX_FLAGS=-O1 -DPADSCHED_BUILD_TESTS=ON \
	  -DPADSCHED_CORE_ARCHIVE="$(CURDIR)/build/python/libpadsched_core.a" \
	  -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
