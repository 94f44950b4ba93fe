import pytest

from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from tests.serving.servers import MODEL, Gated, running


@pytest.fixture(scope="session")
def alone():
    """The model without a server."""
    return OnnxFileGenerator(MODEL, threads=1)


@pytest.fixture(scope="session")
def gated():
    return Gated()


@pytest.fixture(scope="module")
def client(gated):
    with running(gated) as client:
        yield client
