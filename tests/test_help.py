"""`help()` explains every public name, and its examples run."""

import doctest
import inspect
import re
import shutil
from functools import partial
from operator import attrgetter

import huggingface_hub
import pytest

import keras_seq2seq as ks
from keras_seq2seq.runtime.options import OPTIONS
from tests.test_api import LISTED

pytestmark = pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")


def public(name):
    owner, _, member = name.rpartition(".")
    return attrgetter(name)(ks) if not owner or hasattr(getattr(ks, owner), member) else None


NAMES = [name for name in LISTED if callable(public(name))]
HELP = {name: inspect.getdoc(public(name)) for name in NAMES}
DISTINCT = list({text: name for name, text in HELP.items()}.values())
# Other examples read the files that these write.
WRITERS = ["Seq2Seq", "export_onnx", "Tokenizer.save"]
# These train, download, or export a file that takes text.
COSTLY = ["Run", "train", "stream_dataset", "from_pretrained", "export_litert"]
MARKS = dict.fromkeys(COSTLY, [pytest.mark.slow, pytest.mark.smoke])
MARKS["export_saved_model"] = MARKS["transcribe"] = MARKS["distill"] = [pytest.mark.slow]


def run_example(name):
    test = doctest.DocTestParser().get_doctest(HELP[name], {}, name, None, None)
    assert test.examples
    assert not any(each.options.get(doctest.SKIP) for each in test.examples)
    report = []
    assert not doctest.DocTestRunner().run(test, out=report.append).failed, "".join(report)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(ks, "export_onnx", partial(ks.export_onnx, text=False))  # four times as quick
        for name in WRITERS:
            run_example(name)
    return folder


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=MARKS.get(x, [])) for x in DISTINCT if x not in WRITERS]
)
def test_its_example_runs(name, written, tmp_path, monkeypatch):
    for checkpoint in re.findall("google-t5/t5-small|openai/whisper-tiny", HELP[name]):
        try:
            huggingface_hub.hf_hub_download(checkpoint, "config.json")
        except OSError as error:
            pytest.skip(f"{checkpoint} cannot be downloaded: {error}")
    monkeypatch.chdir(shutil.copytree(written, tmp_path / "work"))
    run_example(name)


@pytest.mark.parametrize("name", [name for name in DISTINCT if name != "Tokenizer"])
def test_it_explains_each_argument(name):
    text = HELP[name]
    explained = re.findall(r"\w+", " ".join(re.findall(r"(?m)^    ([*\w, ]+):", text)))
    assert set(inspect.signature(public(name)).parameters) - {"self"} <= set(explained)
    assert not re.search(r"\{\w+\}$|TransformerStack|`TransformerBlock`", text, re.MULTILINE)


@pytest.mark.parametrize("name", ["Seq2Seq.generate", "OnnxGenerator.search", "export_onnx"])
def test_the_options_can_be_completed(name):
    """A notebook reads the signature, and an editor the annotation."""
    assert set(OPTIONS) < set(inspect.signature(public(name)).parameters)
    *_, unpacked, _ = public(name).__annotations__.values()
    assert set(OPTIONS) <= set(unpacked.__args__[0].__annotations__)
