"""Small exported files with random weights, which make any wrong id show in the output."""

import os
from pathlib import Path

import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError
from tests.clients.examples import GLOSSARY, TOKENIZERS, with_languages

TEXT_DEFAULTS = dict(glossary=GLOSSARY, split_sentences=True, protect=True)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Set CLIENT_MODELS to a folder to keep the files from one run to the next."""
    return Path(os.environ.get("CLIENT_MODELS") or tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def text_onnx(models):
    """Returns the file for a kind of tokenizer."""
    # Left alone, a random model repeats one token, which says little about its source.
    return lambda kind: exported(models / f"text-{kind}.onnx", kind, no_repeat_ngram_size=2)


@pytest.fixture(scope="session")
def languages_onnx(models):
    """Every call must give it a language and a beam size."""
    options = dict(inputs=["target_language", "beam_size"], no_repeat_ngram_size=2)
    return exported(models / "languages.onnx", "languages", **options)


@pytest.fixture(scope="session")
def statuses_onnx(tmp_path_factory):
    """It gives its text back, with the text's length as the status."""
    nodes = "status = Shape<start=1>(text)  output_text = Identity(text)"
    return handwritten(tmp_path_factory.mktemp("statuses") / "statuses.onnx", "", nodes)


@pytest.fixture(scope="session")
def parts_onnx(tmp_path_factory):
    """It puts a ¶ after its text, gives status 4 to one of 8 bytes, and has split_sentences."""
    nodes = """
        mark = Constant<value = uint8[1, 2] {194, 182}>()  output_text = Concat<axis=1>(text, mark)
        size = Shape<start=1>(text)  eight = Constant<value_ints=[8]>()  hit = Equal(size, eight)
        four = Constant<value_ints=[4]>()  one = Cast<to=7>(hit)  status = Mul(one, four)
    """
    path = tmp_path_factory.mktemp("parts") / "parts.onnx"
    return handwritten(path, "", nodes, defaults='{"split_sentences": true}')


@pytest.fixture(scope="session")
def options_onnx(tmp_path_factory):
    """It has a required input of each further type. Its status is `top_p` if `protect`, or 0."""
    nodes = """
        factor = Cast<to=1>(protect)  product = Mul(top_p, factor)  whole = Cast<to=7>(product)
        axes = Constant<value_ints=[0]>()  status = Unsqueeze(whole, axes)
        output_text = Unsqueeze(source_prefix, axes)
    """
    inputs = ", float top_p, bool protect, uint8[n] source_prefix"
    return handwritten(tmp_path_factory.mktemp("options") / "options.onnx", inputs, nodes)


@pytest.fixture(scope="session")
def text_terms_onnx(models):
    return exported(models / "text-terms.onnx", "sentencepiece", **TEXT_DEFAULTS)


@pytest.fixture(scope="session")
def long_outputs_onnx(models):
    """Each sentence takes it a while, so a text of many keeps it busy for minutes."""
    defaults = dict(split_sentences=True, beam_size=16, min_length=200, max_length=200)
    return exported(models / "long-outputs.onnx", "char", **defaults)


@pytest.fixture(scope="session")
def t5_onnx(models):
    path = models / "t5-small.onnx"
    if not path.exists():
        try:
            model = ks.from_pretrained("google-t5/t5-small", prefix="translate English to German: ")
        except InputError as error:
            pytest.skip(str(error))
        ks.export_onnx(model, path)
    return path


@pytest.fixture(scope="session")
def saved_model(models):
    return exported(models / "saved_model", "sentencepiece", **TEXT_DEFAULTS)


@pytest.fixture(scope="session")
def characters_saved_model(models):
    return exported(models / "characters_saved_model", "char")


@pytest.fixture(scope="session")
def languages_saved_model(models):
    return exported(models / "languages_saved_model", "languages", no_repeat_ngram_size=2)


def handwritten(path, inputs, nodes, **metadata):
    """A file with an export's outputs and no model, for what no small model gives on demand."""
    import onnx

    graph = f"""
        <ir_version: 8, opset_import: ["" : 18]>
        stub (uint8[1, length] text{inputs})
        => (uint8[1, a] output_text, int64[1] status, uint8[1, 1] lost_text) {{
            {nodes}
            lost_text = Constant<value = uint8[1, 1] {{0}}>()
        }}
    """
    model = onnx.parser.parse_model(graph)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def exported(path, kind, **options):
    if not path.exists():
        import keras

        from tests.helpers import shake, small_transformer

        keras.utils.set_random_seed(0)
        tokenizer = with_languages() if kind == "languages" else TOKENIZERS[kind]()
        model = small_transformer(stack={"num_layers": 1}, tokenizer=tokenizer)
        export = ks.export_onnx if path.suffix == ".onnx" else ks.export_saved_model
        export(shake(model), path, **options)
    return path
