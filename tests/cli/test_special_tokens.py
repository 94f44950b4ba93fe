import re

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from tests.basics import run_python

PAIRS = [(f"<2de> The dog number {n} runs home.", f"Hund {n} rennt heim.") for n in range(40)]


@pytest.fixture
def train(run, tmp_path):
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in PAIRS))
    return lambda *flags: run("train", tmp_path / "pairs.tsv", "--out", tmp_path / "run", *flags)


def test_a_trained_model_takes_no_more(train):
    status, _, err = train("--from", "model.keras", "--special-token", "<2de>")
    assert status == 2 and "--special-token cannot go with --from" in err


@pytest.mark.slow
def test_a_run_goes_on_only_with_the_same_tokens(train, tmp_path):
    flags = "--steps", 1, "--hold-out", 0, "--special-token", "<2de>"
    status, _, err = train(*flags, "--special-token", "<2fr>")
    assert status == 0 and "No pair has the special token <2fr>" in err
    tokenizer = ks.load_model(tmp_path / "run").tokenizer
    assert tokenizer.tokens(tokenizer.encode("<2de>")) == ["▁<2de>", "</s>"]
    status, _, err = train(*flags)
    assert status == 2 and "was ['<2de>', '<2fr>'] and is now ['<2de>']" in err


@pytest.mark.slow
def test_the_example_learns_both_languages(tmp_path):
    printed = run_python("examples/two_languages.py", tmp_path)
    scores = dict(re.findall(r"(\w+): (\d+) of 50", printed))
    assert scores.keys() == {"de", "fr"} and min(map(int, scores.values())) >= 48
    source = "My sister has found ten keys."
    model, tagged = ks.load_model(tmp_path), [f"<2de> {source}", f"<2fr> {source}"]
    expected = ["Meine Schwester hat zehn Schlüssel gefunden.", "Ma sœur a trouvé dix clés."]
    assert model.generate(tagged) == expected

    ks.export_onnx(model, tmp_path / "model.onnx", text=True, protect=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (rows,) = session.run(
        ["output_text"], {"text": np.array([[*x.encode()] for x in tagged], "uint8")}
    )
    assert [row.tobytes().rstrip(b"\0").decode() for row in rows] == expected
    served = tf.saved_model.load(ks.export_saved_model(model, tmp_path / "saved", protect=True))
    texts = served.signatures["serving_default"](text=tf.constant(tagged))["text"]
    assert [each.decode() for each in texts.numpy()] == expected
