# demo, test, lint, format and wheel set up .venv themselves.
# test-gpu and benchmark use the current environment, and fetch nothing.

PYTHON ?= python3
VENV ?= .venv
JOBS ?= $(shell nproc)
IN_VENV := PATH="$(abspath $(VENV))/bin:$$PATH"
BUILD := pip install --quiet --no-build-isolation --no-deps --no-index
CMAKE := cmake -S . -G Ninja --log-level=WARNING -DKERNLET_WERROR=ON
EVERYTHING := -DKERNLET_BUILD_TESTS=ON -DKERNLET_BUILD_PYTHON=ON -DKERNLET_BUILD_BENCHMARKS=ON \
  -DPython_EXECUTABLE="$(abspath $(VENV))/bin/python"
CXX_FILES := $(shell find benchmarks device examples include python src tests \
  -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test test-cpp test-python test-packaging test-slow test-gpu benchmark lint format wheel clean \
  package build-tests offline-build
.NOTPARALLEL:

demo: $(VENV)/demo.ready package
	$(IN_VENV) python examples/demo.py

# Installs spend much of their time waiting, so each runs beside work that does not need it.
test: $(VENV)/demo.ready
	$(MAKE) $(VENV)/tests.ready & $(MAKE) build-tests; built=$$?; wait $$! && exit $$built
	$(MAKE) -o build-tests lint test-cpp & $(MAKE) -o build-tests test-packaging test-python; \
	  passed=$$?; wait $$! && exit $$passed

build-tests: $(VENV)/demo.ready
	$(IN_VENV) $(CMAKE) -B build/tests $(EVERYTHING)
	$(IN_VENV) cmake --build build/tests -j $(JOBS) --target kernlet_tests emulator file_faults _core

test-cpp: $(VENV)/tests.ready build-tests
	$(IN_VENV) $(CMAKE) -B build/sanitize -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-g1 \
	  -DKERNLET_BUILD_TESTS=ON -DKERNLET_SANITIZE=ON
	$(IN_VENV) cmake --build build/sanitize -j $(JOBS) --target kernlet_tests
	build/tests/tests/kernlet_tests --gtest_brief=1 $(ARGS)
	build/sanitize/tests/kernlet_tests --gtest_brief=1 $(ARGS)

# The package is put together from the C++ tests' objects. test-packaging covers real installs.
test-python: $(VENV)/tests.ready build-tests
	rm -rf build/tests/site && mkdir build/tests/site && cp -r python/kernlet build/tests/site
	cp build/tests/python/_core*.so build/tests/site/kernlet
	PYTHONPATH="$(CURDIR)/build/tests/site" \
	  $(IN_VENV) pytest -q -n $(JOBS) --maxprocesses 8 --dist worksteal $(ARGS)

test-packaging: $(VENV)/tests.ready build-tests
	$(IN_VENV) pytest -q tests/packaging

# The slowest tests, which `test` leaves out.
test-slow:
	$(MAKE) test-python ARGS="-m slow"
	$(IN_VENV) pytest -q -m slow tests/packaging

# clang-tidy reads each target's sources as one file, as the compiler does.
lint: $(VENV)/tests.ready
	$(IN_VENV) $(CMAKE) -B build/lint $(EVERYTHING) -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	$(IN_VENV) ruff format --check . && $(IN_VENV) ruff check . && $(IN_VENV) mypy
	@$(IN_VENV) clang-format --dry-run --Werror $(CXX_FILES)
	find build/lint -name 'unity_*.cxx' -not -path '*/nanobind-*' -not -path '*/_deps/*' | \
	  $(IN_VENV) xargs -P $(JOBS) -n 1 clang-tidy -p build/lint --quiet

format: $(VENV)/tests.ready
	$(IN_VENV) ruff check --quiet --fix-only . && $(IN_VENV) ruff format --quiet .
	@$(IN_VENV) clang-format -i $(CXX_FILES)

test-gpu: offline-build
	KERNLET_TEST_GPU=1 PYTHONPATH="$(CURDIR)/build/site:$$PYTHONPATH" \
	  $(PYTHON) -m pytest -q tests/gpu tests/portable $(ARGS)

benchmark: offline-build
	PYTHONPATH="$(CURDIR)/build/site:$$PYTHONPATH" $(PYTHON) -m benchmarks $(ARGS)

wheel: $(VENV)/wheel.ready
	$(IN_VENV) python tools/build_wheel.py

clean:
	rm -rf build $(VENV)

$(VENV)/%.ready: requirements/%.txt requirements/demo.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile -r $<
	touch $@
.PRECIOUS: $(VENV)/%.ready

package: $(VENV)/demo.ready
	$(IN_VENV) $(BUILD) --config-settings=build-dir=build/package .

# The package goes in build/site, so the environment is left as it was.
offline-build:
	$(PYTHON) -m $(BUILD) --upgrade --target build/site --config-settings=build-dir=build/offline \
	  --config-settings=cmake.define.KERNLET_BUILD_BENCHMARKS=ON .
