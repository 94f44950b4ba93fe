# Each target sets up .venv by itself. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
COLAB_PYTHON ?= python3.13
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest --numprocesses 2

# pip compiles nothing here, so Python must keep what it compiles: many tests import TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-colab lint install reference peers

demo: install
	$(BIN)/keras-seq2seq demo --out demo

test: install
	$(PYTEST)

test-all: install reference
	$(PYTEST) --all

# The tests and the notebook on Colab's versions. Installing the package may replace none of them.
test-colab:
	$(COLAB_PYTHON) -m venv --clear $(VENV)-colab
	$(VENV)-colab/bin/pip install --requirement tests/colab-versions.txt
	$(VENV)-colab/bin/pip install --editable ".[dev]"
	! $(VENV)-colab/bin/pip freeze | grep --line-regexp --fixed-strings --invert-match \
		--file - tests/colab-versions.txt
	$(VENV)-colab/bin/python -m pytest --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

$(VENV)/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --no-compile --editable ".[dev]"
	touch $@

# Transformers and PyTorch, in an environment of their own. Tests compare pretrained models with them.
reference: .venv-reference/installed

# Adds the other peer of benchmarks/generation_speed.py.
peers: install reference
	.venv-reference/bin/python -m pip install ctranslate2

.venv-reference/installed: tests/pretrained/requirements.txt
	$(PYTHON) -m venv .venv-reference
	.venv-reference/bin/python -m pip install --no-compile --requirement $<
	touch $@
