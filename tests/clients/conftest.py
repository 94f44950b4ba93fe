"""Small exported files with random weights, which make any wrong id show in the output."""

import os
from pathlib import Path

import pytest

import keras_seq2seq as ks
from tests.clients.examples import GLOSSARY, PAIRS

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
def saved_model(models):
    return exported(models / "saved_model", "sentencepiece", **TEXT_DEFAULTS)


def exported(path, kind, **defaults):
    if not path.exists():
        import keras

        from tests.helpers import shake, small_transformer

        keras.utils.set_random_seed(0)
        tokenizer = ks.Tokenizer.train(PAIRS, source_tokens=kind, target_tokens=kind)
        model = small_transformer(stack={"num_layers": 1}, tokenizer=tokenizer)
        export = ks.export_onnx if path.suffix == ".onnx" else ks.export_saved_model
        export(shake(model), path, **defaults)
    return path
