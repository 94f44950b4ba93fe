import re
from pathlib import Path
from typing import NamedTuple

import pytest

from keras_seq2seq.cli import main
from keras_seq2seq.documents import translating
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.results import Hypothesis, Result
from keras_seq2seq.text.spans import span_kinds

SAMPLE = Path(__file__).parents[1] / "samples" / "format-1" / "model.onnx"


class Shouter:
    """Stands for a model. It writes capitals outside protected spans, unless it has an answer."""

    def __init__(self, manifest):
        self.manifest, self.answers, self.seen, self.options = manifest, {}, [], {}

    def results(self, sources, **options):
        self.seen += sources
        self.options |= dict.fromkeys(sources, options)
        return [self._result(source, options["protect"]) for source in sources]

    def _result(self, source, protect):
        if "FAIL" in source:
            return Result.failed("It is too long.")
        kept = span_kinds(source) if protect else bytes(len(source))
        text = "".join(x if span else x.upper() for x, span in zip(source, kept, strict=True))
        status = Status.HIT_LENGTH_LIMIT if "RAMBLE" in source else Status.FINISHED
        status = Status.CHANGED_NUMBER if "MISCOUNT" in source else status
        return Result([Hypothesis(self.answers.get(source, text), [], [], 0.0)], status)


class Outcome(NamedTuple):
    status: int
    path: Path
    log: str

    @property
    def text(self):
        return self.path.read_bytes().decode()

    @property
    def failed(self):
        return [int(each) for each in re.findall(r"(\d+) is not translated", self.log)]


@pytest.fixture(scope="session")
def sample_manifest():
    return open_generator(str(SAMPLE)).manifest


@pytest.fixture
def model(sample_manifest, monkeypatch):
    shouter = Shouter(sample_manifest)
    monkeypatch.setattr(translating, "open_generator", lambda *arguments: shouter)
    return shouter


@pytest.fixture
def translate(model, tmp_path, capsys):
    """Saves `content` as `name`, and runs the command on it."""

    def translate(name, content, *flags, out=None, again=True):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        out = tmp_path / (out or f"out{file.suffix}")
        if not again:
            out.unlink(missing_ok=True)
        status = main(["translate", "model", str(file), "--out", str(out), *map(str, flags)])
        return Outcome(status, out, capsys.readouterr().err)

    return translate
