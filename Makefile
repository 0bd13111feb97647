# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 2

.PHONY: run test lint bench bench-detection bench-signals bench-bearings bench-scan

run: .venv/core-installed
	$(BIN)/sensord run $(CONFIG)

test: .venv/dev-installed
	$(BIN)/pytest -n $(WORKERS) --dist loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The BLAS peer is left to pick its best kernels for this processor.
bench: .venv/dev-installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.speed $(ARGS)

bench-detection: .venv/dev-installed
	$(BIN)/python -m benchmarks.detection $(ARGS)

bench-signals: .venv/dev-installed
	$(BIN)/python -m benchmarks.signals $(ARGS)

bench-scan: .venv/dev-installed
	$(BIN)/python -m benchmarks.scan $(ARGS)

bench-bearings: .venv/dev-installed
	$(BIN)/python -m benchmarks.bearings $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[plot]'
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/core-installed
