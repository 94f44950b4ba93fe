# Sets up the client examples and tests them. It needs Node, a C++ compiler, CMake and micromamba,
# and Chromium and Firefox on PATH for the page. PYTHON must have keras-seq2seq and pytest.
PYTHON ?= ../.venv/bin/python
PIP_INSTALL ?= $(PYTHON) -m pip install
# A folder with include/ and lib/ for ONNX Runtime. Name your own to skip conda.
CPP_PREFIX ?= cpp/env

.PHONY: test js cpp serving loader page

test: js cpp serving loader
	$(PIP_INSTALL) playwright marionette_driver
	$(PYTHON) -m pytest --all ../tests/clients

js: js/form.js js/page.css
	cd js && npm install --no-audit --no-fund

# The page shares these with the page of `keras-seq2seq serve`.
js/form.js js/page.css: js/%: ../keras_seq2seq/serving/page/%
	cp $< $@

page: js
	python3 -m http.server --bind 127.0.0.1 --directory js 8000

cpp: | $(CPP_PREFIX)
	cmake -S cpp -B cpp/build -D CMAKE_PREFIX_PATH="$(abspath $(CPP_PREFIX))"
	cmake --build cpp/build

cpp/env:
	micromamba create --yes --prefix "$(abspath $@)" --channel conda-forge 'onnxruntime-cpp=*=*cpu'

# For the tests: a program round the C++ loader that TF Serving calls.
loader: serving/loader/run

serving/loader/run: ../tests/clients/run_saved_model.cpp | serving/loader/env
	$(CXX) -std=c++17 -DNDEBUG $< -o $@ -isystem $|/include \
		$(addprefix -isystem $|/include/tensorflow/third_party/,. xla xla/third_party/tsl) \
		-L $|/lib -Wl,-rpath,"$(abspath $|)/lib" -Wl,--copy-dt-needed-entries \
		-ltensorflow_cc -ltensorflow_framework

# The build on Abseil 20260107 cannot load even a trivial model.
serving/loader/env:
	micromamba create --yes --prefix "$(abspath $@)" --channel conda-forge \
		'libtensorflow_cc=2.19.1=cpu*' libabseil=20250512

serving: | serving/packages

# Without its dependencies, since it pins TensorFlow's version.
serving/packages:
	$(PIP_INSTALL) --no-deps --target $@ tensorflow-serving-api
