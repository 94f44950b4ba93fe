# Each target sets up .venv by itself. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all lint install

demo: install
	$(BIN)/keras-seq2seq demo --out demo

test: install
	$(BIN)/python -m pytest

test-all: install
	$(BIN)/python -m pytest --all-pairings

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

$(VENV)/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
