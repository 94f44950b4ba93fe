# Each target sets up .venv by itself. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
COLAB_PYTHON ?= python3.13
VENV ?= .venv
BIN := $(VENV)/bin
COLAB_BIN := $(VENV)-colab/bin
SETUP := setup.cfg pyproject.toml $(wildcard requirements/*.txt)
PYTEST := $(BIN)/python -m pytest --numprocesses 2
PRIVATE_API_TESTS := $(wildcard $(addprefix tests/backend/test_,keras* openpyxl* tensorflow* tf2onnx*))
# What a backend has a hand in: saving in mid-epoch, restoring, NaN, validation and averaging.
RUN_CASES := a_signal_saves_in_mid_epoch nan_stops_the_run_and_keeps_good_weights \
	stock_callbacks_follow_the_validation_scores without_validation_the_last_epochs_are_averaged \
	the_stored_run_folder_goes_on
BACKEND_TESTS := tests/layers tests/objectives tests/backend/test_passes.py \
	tests/backend/test_without_tensorflow.py \
	tests/models/test_forward_attention.py tests/models/test_packed_rows.py \
	tests/models/test_saving.py tests/models/test_training.py \
	tests/training/test_greedy.py $(addprefix tests/training/test_run.py::test_,$(RUN_CASES))
MORE_BACKEND_TESTS := tests/backend tests/data tests/models tests/training

# pip compiles nothing here, so Python must keep what it compiles: many tests import TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-all test-jax test-torch test-colab lint
.PHONY: smoke smoke-slow smoke-colab smoke-clients
.PHONY: install jax torch colab clients reference peers

demo: install
	$(BIN)/keras-seq2seq demo --out demo

quick: install
	$(PYTEST) --quick

test: install
	$(PYTEST)

test-all: install reference jax torch
	$(PYTEST) --all
	$(MAKE) test-jax test-torch BACKEND_TESTS="--all $(BACKEND_TESTS) $(MORE_BACKEND_TESTS)"

# The layer, training and saving tests on another backend, where there is no TensorFlow.
test-jax test-torch: test-%: %
	KERAS_BACKEND=$* $(VENV)-$*/bin/python -m pytest --numprocesses 2 $(BACKEND_TESTS)

test-colab: colab
	$(COLAB_BIN)/python -m pytest --numprocesses 2

# A quick case of what test-all, test-colab and `make -C export test` cover. A skip is a failure.
smoke: smoke-slow smoke-colab smoke-clients

smoke-colab: colab
	$(COLAB_BIN)/python -m pytest --no-skips --all $(PRIVATE_API_TESTS) \
		"tests/test_notebook.py::test_the_notebook_runs_from_top_to_bottom[tensorflow]" \
		tests/models/test_saving.py::test_stored_samples_keep_their_outputs \
		tests/training/test_run.py::test_the_stored_run_folder_goes_on \
		"tests/clients/test_serving.py::test_the_default_signature[rest]"

smoke-clients: clients
	$(BIN)/python -m pytest --no-skips --all -m smoke tests/clients

smoke-slow: install
	$(BIN)/python -m pytest --no-skips --all -m smoke --ignore tests/clients

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

$(VENV)/installed: $(SETUP)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --no-compile --editable ".[dev]"
	touch $@

# The README's install line for another backend, and what its tests need.
jax torch: %: $(VENV)-%/installed

$(VENV)-jax/installed $(VENV)-torch/installed: $(VENV)-%/installed: $(SETUP) | install
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --no-compile --requirement requirements/common.txt $* \
		av hypothesis pandas pytest pytest-xdist whisper-normalizer
	$(@D)/bin/pip install --no-deps --editable .
	touch $@

# Colab's versions, in an environment of their own. Installing the package may replace none of them.
colab: $(VENV)-colab/installed

$(VENV)-colab/installed: tests/colab-versions.txt $(SETUP)
	$(COLAB_PYTHON) -m venv --clear $(VENV)-colab
	$(COLAB_BIN)/pip install --no-compile --requirement $<
	$(COLAB_BIN)/pip install --no-compile --editable ".[dev]"
	! $(COLAB_BIN)/pip freeze | grep --line-regexp --fixed-strings --invert-match --file - $<
	touch $@

# What the clients in export/ need, but for the programs that export/Makefile names.
clients: install
	$(BIN)/python -m pip install --no-compile playwright
	$(MAKE) --directory export js cpp serving PYTHON="$(abspath $(BIN))/python"

# Transformers and PyTorch, in an environment of their own. Tests compare pretrained models with them.
reference: .venv-reference/installed

# Adds the other peers of benchmarks/generation_speed.py and speech_speed.py.
peers: install reference
	.venv-reference/bin/python -m pip install ctranslate2 faster-whisper

.venv-reference/installed: tests/pretrained/requirements.txt
	$(PYTHON) -m venv .venv-reference
	.venv-reference/bin/python -m pip install --no-compile --requirement $<
	touch $@
