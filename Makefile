PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench setup

demo: $(VENV)/installed
	$(BIN)/gatec demo

test: setup
	$(BIN)/pytest -n auto --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=runtime $(BIN)/lint-imports --no-cache

bench: setup
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.testbenches
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.unknowns

setup: $(VENV)/installed-dev

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $(VENV)/installed $@
