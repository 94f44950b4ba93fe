"""Untidy text through t5-small, as a new user would send it."""

import io
import json
import sys

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.generators.onnx import OnnxFileGenerator
from tests import verbatim
from tests.doc_examples import code_blocks

PARAGRAPH = "The house is small. A dog runs.  It is black.\nWe go home. "


@pytest.fixture(scope="module")
def model():
    try:
        model = ks.from_pretrained("google-t5/t5-small", prefix="translate English to German: ")
    except InputError as error:
        pytest.skip(str(error))
    return model


@pytest.fixture(scope="module")
def text_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("t5") / "en-de.onnx"
    ks.export_onnx(model, path, beam_size=4)
    return path


@pytest.fixture(scope="module")
def generator(text_file):
    return OnnxFileGenerator(text_file, threads=1)


def test_spans_are_kept_by_python_and_by_the_file(generator):
    outputs = generator.generate(verbatim.SOURCES, protect=True)
    verbatim.assert_all_kept(outputs)
    assert outputs[8].startswith("Klicken Sie auf <b>Speichern</b>")
    served = generator.serve([each.encode() for each in verbatim.SOURCES], protect=np.array(True))
    assert [each.decode() for each in served["text"]] == outputs


def test_a_paragraph_a_glossary_and_the_unknown_token(generator):
    (output,) = generator.generate([PARAGRAPH])
    assert output == "Das Haus ist klein. Ein Hund läuft.  Es ist schwarz.\nWir gehen nach Hause. "
    sources, terms = ["A dog runs.", "A cat runs."], {"dog": "Vierbeiner", "cat": "Kočka"}
    assert generator.generate(sources, glossary=terms) == [
        "Ein Vierbeiner läuft.",
        "Ein Kočka läuft.",
    ]
    # The model knows these words, so it places them well though they hang on the wrong ones.
    terms = {"two": "Bauarbeiter", "workers": "Maschine"}
    (output,) = generator.generate(["Two construction workers stand on a machine."], glossary=terms)
    assert output == "Zwei Bauarbeiter stehen auf einer Maschine."
    assert generator.generate(["Open the door."], allow_unknown=True) == ["ffnen Sie die Tür."]
    assert generator.generate(["Open the door."]) == ["Die Tür öffnen."]


def test_lost_characters_are_reported_everywhere(generator, text_file, capsys, monkeypatch):
    source = "Add 1½ cups. Press <b>it."
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.encode())))
    assert main(["generate", str(text_file), "--jsonl", "--no-protect"]) == 0
    out, err = capsys.readouterr()
    assert "stdin, line 1: the vocabulary drops or changes '½', '<'. --protect" in err
    assert json.loads(out)["lost_text"] == "½ <"
    served = generator.serve([source.encode(), b"Go."], protect=np.array(False))
    assert served["lost_text"] == ["½ <".encode(), b""]


@pytest.mark.slow
def test_the_bare_clients_of_export_md(model, text_file, capsys, monkeypatch):
    monkeypatch.chdir(text_file.parent)
    ks.export_onnx(model, "ids.onnx", text=False)
    clients = [code for code in code_blocks("docs/export.md", "python") if "onnxruntime" in code]
    for code in clients:
        exec(code, {})
    assert capsys.readouterr().out == "Ein Hund läuft.\n" * 2
