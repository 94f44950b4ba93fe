"""Small exported files with random weights, which make any wrong id show in the output."""

import os
from pathlib import Path

import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError
from tests.clients.examples import GLOSSARY, TOKENIZERS

TEXT_DEFAULTS = dict(glossary=GLOSSARY, split_sentences=True, protect=True)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Set CLIENT_MODELS to a folder to keep the files from one run to the next."""
    return Path(os.environ.get("CLIENT_MODELS") or tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def characters_onnx(models):
    return exported(models / "characters.onnx", "char")


@pytest.fixture(scope="session")
def terms_onnx(models):
    return exported(models / "terms.onnx", "sentencepiece", **TEXT_DEFAULTS)


@pytest.fixture(scope="session")
def unspellable_onnx(models):
    return exported(models / "unspellable.onnx", "char", glossary={"dog": "Hund", "snowman": "☃"})


@pytest.fixture(scope="session")
def text_onnx(models):
    """Returns the file that takes text, for a kind of tokenizer."""
    # Left alone, a random model repeats one token, which says little about its source.
    options = dict(text=True, no_repeat_ngram_size=2)
    return lambda kind: exported(models / f"text-{kind}.onnx", kind, **options)


@pytest.fixture(scope="session")
def text_terms_onnx(models):
    return exported(models / "text-terms.onnx", "sentencepiece", text=True, **TEXT_DEFAULTS)


@pytest.fixture(scope="session")
def long_outputs_onnx(models):
    """Each sentence takes it a while, so a text of many keeps it busy for minutes."""
    defaults = dict(split_sentences=True, beam_size=16, min_length=200, max_length=200)
    return exported(models / "long-outputs.onnx", "char", text=True, **defaults)


@pytest.fixture(scope="session")
def t5_onnx(models):
    path = models / "t5-small.onnx"
    if not path.exists():
        try:
            model = ks.from_pretrained("google-t5/t5-small", prefix="translate English to German: ")
        except InputError as error:
            pytest.skip(str(error))
        ks.export_onnx(model, path, text=True, split_sentences=True)
    return path


@pytest.fixture(scope="session")
def saved_model(models):
    return exported(models / "saved_model", "sentencepiece", **TEXT_DEFAULTS)


@pytest.fixture(scope="session")
def characters_saved_model(models):
    return exported(models / "characters_saved_model", "char")


def exported(path, kind, **options):
    if not path.exists():
        import keras

        from tests.helpers import shake, small_transformer

        keras.utils.set_random_seed(0)
        model = small_transformer(stack={"num_layers": 1}, tokenizer=TOKENIZERS[kind]())
        export = ks.export_onnx if path.suffix == ".onnx" else ks.export_saved_model
        export(shake(model), path, **options)
    return path
