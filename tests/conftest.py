import contextlib
import gc
import io
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

gc.set_threshold(100_000)  # as the commands do
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # here compiling is what takes time
BACKEND = os.environ.get("KERAS_BACKEND", "tensorflow")
if "PYTEST_XDIST_WORKER" in os.environ:  # each process has a core to itself
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# On another backend, these cannot even be imported.
_ON_TENSORFLOW = ["backend/test_t[ef]*", "models/test_cudnn.py", "models/test_trimmed.py"]
collect_ignore_glob = [] if BACKEND == "tensorflow" else _ON_TENSORFLOW

_REFUSAL = "--quick runs only what needs no TensorFlow"
_LONGEST = ["demo", "test_real_text", "test_t5_text", "test_tutorial", "test_pipeline"]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")
    parser.addoption("--quick", action="store_true", help="run only what needs no TensorFlow")
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_configure(config):
    """With --quick, importing Keras or TensorFlow raises, in a test's own processes too."""
    if config.getoption("--quick"):
        folder, patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
        config.add_cleanup(folder.cleanup)
        config.add_cleanup(patch.undo)
        message = f"{_REFUSAL}. Mark this test `tensorflow`."
        for name in "keras", "tensorflow":
            Path(folder.name, f"{name}.py").write_text(f"raise RuntimeError({message!r})")
        patch.syspath_prepend(folder.name)
        patch.setenv("PYTHONPATH", folder.name, prepend=os.pathsep)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """So a file of tests is quick unless importing it imports either."""
    report = yield
    if report.failed and _REFUSAL in report.longreprtext:
        report.outcome, report.longrepr = "passed", None
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a costly fixture go to one process. The longest groups start first, so that
    the processes end together."""
    with_demo = [item for item in items if "dates_run" in item.fixturenames]
    for item in with_demo:
        item.add_marker("tensorflow")
    if config.getoption("--quick"):
        items[:] = [item for item in items if not item.get_closest_marker("tensorflow")]
    groups = {item.path: item.path.stem for item in items} | {x.path: "demo" for x in with_demo}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups[item.path]))
    items.sort(key=lambda item: groups[item.path] not in _LONGEST)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--all"):
        pytest.skip("slow; `make test-all` runs it")
    if item.get_closest_marker("tensorflow") and BACKEND != "tensorflow":
        pytest.skip("it searches, exports or is about TensorFlow")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nWith --no-skips, a skipped test is a failure.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def seed():
    if keras := sys.modules.get("keras"):  # tests that need no Keras do not wait for it
        keras.utils.set_random_seed(0)


@pytest.fixture(autouse=True, scope="session")
def seeded_examples():
    """Hypothesis mixes in the constants of every module of ours that is loaded, so its examples
    would depend on the tests that ran before. It has no setting for that."""
    with mock.patch.object(providers, "_get_local_constants", Constants):
        yield


@pytest.fixture(autouse=True, scope="module")
def seeded_module():
    seed()


@pytest.fixture(autouse=True)
def seeded():
    """TensorFlow's own seed is left alone. Nothing draws from it, and setting it empties the
    caches, so that a shared model would optimize its graphs anew for each test."""
    tf = sys.modules.get("tensorflow")
    with mock.patch.object(tf.random, "set_seed") if tf else contextlib.nullcontext():
        seed()


@pytest.fixture(autouse=True, scope="session")
def checked_onnx_files():
    """Every ONNX file that a test exports, of whatever kind, passes the checker's full check."""
    if "keras" not in sys.modules or BACKEND != "tensorflow":
        yield
        return
    import onnx

    from keras_seq2seq.exporting.onnx import export as onnx_export

    write_onnx = onnx_export.write_onnx

    def write_and_check(proto, metadata, path):
        write_onnx(proto, metadata, path)
        onnx.checker.check_model(path, full_check=True)

    with mock.patch.object(onnx_export, "write_onnx", write_and_check):
        yield


@pytest.fixture(autouse=True, scope="session")
def readable_tensors():
    """Lets tests read PyTorch's tensors as they read the others, without `detach`."""
    if BACKEND != "torch":
        yield
        return
    import torch

    plain = torch.Tensor.numpy
    with mock.patch.object(torch.Tensor, "numpy", lambda self, **_: plain(self, force=True)):
        yield


@pytest.fixture
def corpora():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def dates_run(tmp_path_factory):
    """The folder that the demo writes, and what it prints. Stored weights replace its training."""
    import keras_seq2seq as ks
    from keras_seq2seq.cli import demo, main

    folder = tmp_path_factory.mktemp("demo")
    model = ks.load_model(Path(__file__).with_name("inputs") / "dates.keras", compile=False)
    with (
        mock.patch.object(demo, "_trained_model", return_value=model),
        mock.patch.object(demo, "_HELD_OUT", 100),
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as printed,
    ):
        assert main(["demo", "--out", str(folder)]) == 0
    printed.seek(0)
    return folder, printed.read()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from tests.mock_hub import mock_hub

    with mock_hub(tmp_path, monkeypatch) as server:
        yield server
