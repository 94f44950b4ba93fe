import io
import sys

import pytest

from keras_seq2seq.cli import main


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command in this process. Returns its status, stdout and stderr."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main([str(each) for each in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def dates_file(dates_run):
    return dates_run[0] / "model.onnx"
