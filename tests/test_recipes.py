"""Each recipe on a few lines of its corpus: the figure that it prints is its ONNX file's."""

import re

import pandas as pd
import pytest
import sacrebleu

import keras_seq2seq as ks
from tests.basics import run_python

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Outputs")]


def run_recipe(name, folder, files, epochs):
    for file, lines in files.items():
        (folder / file).write_text("\n".join(lines) + "\n", encoding="utf-8")
    flags = ["--out", folder / "run", "--epochs", epochs]
    printed = run_python(f"examples/recipes/{name}.py", folder, *flags)
    return printed, ks.OnnxGenerator(folder / "run" / "model.onnx")


def test_multi30k(corpora, tmp_path):
    english, german = (
        (corpora / f"multi30k/tok/train.{language}").read_text("utf-8").splitlines()[:20]
        for language in ("en", "de")
    )
    files = {f"{name}.en": english for name in ("train", "val", "test2016")}
    files |= {name.replace(".en", ".de"): german for name in files}
    printed, exported = run_recipe("multi30k", tmp_path, files, epochs=40)
    bleu = sacrebleu.corpus_bleu(exported.generate(english), [german], tokenize="none")
    first, last = (
        pd.read_csv(tmp_path / "run" / stage / "history.csv") for stage in ("", "after-40-epochs")
    )
    assert last.val_loss.min() < first.val_loss.min() + 0.5 < first.loss[0]  # it goes on from there
    assert bleu.score > 0
    assert f"test: {bleu}" in printed


def test_cmudict(corpora, tmp_path):
    lines = (corpora / "cmudict/dev.dic").read_text("utf-8").splitlines()[::200]
    words = dict(line.split("  ") for line in lines[:20])
    other = [f"{word}  AH" for word in words]  # a word is right if it matches either
    files = {"train.dic": lines[:20], "dev.dic": lines[15:], "test.dic": other + lines[:20]}
    printed, exported = run_recipe("cmudict", tmp_path, files, epochs=60)
    outputs = dict(zip(words, exported.generate(words), strict=True))
    wrong = sum(outputs[word] not in (right, "AH") for word, right in words.items())
    assert wrong < len(words)
    assert float(re.search(r"word_error_rate\D+([\d.]+)", printed)[1]) == 100 * wrong / len(words)
