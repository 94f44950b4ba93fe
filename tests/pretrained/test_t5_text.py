"""Untidy text through t5-small, as a new user would send it."""

import io
import json
import sys

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.engines.litert import LiteRtGenerator
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
from tests import verbatim
from tests.doc_examples import code_blocks

pytestmark = pytest.mark.slow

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
    ks.export_onnx(model, path)
    return path


@pytest.fixture(scope="module")
def generator(text_file):
    return OnnxFileGenerator(text_file, threads=1)


@pytest.mark.smoke
def test_python_and_the_file_are_right_with_no_options(generator):
    sources = verbatim.SOURCES + verbatim.DEFAULT_SOURCES
    outputs = generator.generate(sources)
    verbatim.assert_all_kept(outputs[: len(verbatim.SOURCES)])
    verbatim.assert_right_by_default(outputs[len(verbatim.SOURCES) :])
    assert outputs[8].startswith("Klicken Sie auf <b>Speichern</b>")
    served = generator.serve([each.encode() for each in sources])
    assert [each.decode() for each in served["text"]] == outputs
    flagged = [source for source, status in zip(sources, served["status"], strict=True) if status]
    assert flagged == [" ".join(["no"] * 12)]


@pytest.mark.smoke
def test_a_prefix_for_summaries_turns_the_checks_of_a_translation_off(generator):
    source = "In 2011, Dvořák opened a shop in Łódź, " + "and it sold many old books " * 20
    (result,) = generator.search([source], prefix="summarize: ", max_length=40)
    assert "Dvořák" in result.hypotheses[0].text and len(result.hypotheses[0].ids) <= 40
    inputs = {"source_prefix": np.frombuffer(b"summarize: ", np.uint8), "max_length": np.array(40)}
    served = generator.serve([source.encode()], **inputs)
    assert served["text"] == [result.hypotheses[0].text.encode()]


def test_the_other_exports_are_right_with_no_options(model, tmp_path):
    sources = [each.encode() for each in verbatim.SOURCES + verbatim.DEFAULT_SOURCES]
    ks.export_litert(model, tmp_path / "t5.tflite")
    saved = SavedModelGenerator(ks.export_saved_model(model, tmp_path / "saved"))
    for served in (
        LiteRtGenerator(tmp_path / "t5.tflite").serve(sources),
        saved.serve({"text": sources}),
    ):
        outputs = [each.decode() for each in served["text"]]
        verbatim.assert_all_kept(outputs[: len(verbatim.SOURCES)])
        verbatim.assert_right_by_default(outputs[len(verbatim.SOURCES) :])


@pytest.mark.smoke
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


@pytest.mark.smoke
def test_lost_characters_are_reported_everywhere(generator, text_file, capsys, monkeypatch):
    source = "Add 1½ cups. Press <b>it."
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.encode())))
    assert main(["generate", str(text_file), "--jsonl", "--no-protect"]) == 0
    out, err = capsys.readouterr()
    assert "stdin, line 1: the vocabulary drops or changes '½', '<'." in err
    assert json.loads(out)["lost_text"] == "½ <"
    served = generator.serve([source.encode(), b"Go."], protect=np.array(False))
    assert served["lost_text"] == ["½ <".encode(), b""]


def test_the_bare_clients_of_export_md(model, text_file, capsys, monkeypatch):
    monkeypatch.chdir(text_file.parent)
    ks.export_onnx(model, "ids.onnx", text=False)
    clients = [code for code in code_blocks("docs/export.md", "python") if "onnxruntime" in code]
    for code in clients:
        exec(code, {})
    assert capsys.readouterr().out == "Ein Hund läuft.\n" * 2


def test_the_way_from_transformers_in_generation_md(model):
    translation, summary = code_blocks("docs/generation.md", "py")
    assert eval(translation) == ["Ein Hund läuft."]
    text = "The council voted to close the old bridge. " * 40 + "A fire destroyed a barn. " * 70
    exec(summary, names := {"ks": ks, "text": text})
    assert "bridge" in names["summary"] and "barn" in names["summary"]
