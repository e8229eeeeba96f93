PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel bench

demo: .venv/.installed
	$(BIN)/judder demo

test: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the built wheel alone, outside the checkout, and runs what a plain install offers.
# Then it trains with the light extra, where there is no PyTorch.
wheel: .venv/.installed
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir "$$work" .; \
	$(PYTHON) -m venv "$$work/env"; cd "$$work"; \
	env/bin/python -m pip install --quiet --no-compile judder-*.whl; \
	env/bin/judder demo; test -s judder-demo/diagnosis.html; \
	env/bin/python -m pip install --quiet --no-compile "$$(echo judder-*.whl)[learn]"; \
	env/bin/judder train judder-demo/machines --model novelty --out light.judder

bench: .venv/.installed
	$(BIN)/python benchmarks/speed.py

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
