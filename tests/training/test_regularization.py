"""When `train` adds noise to a new model, and that a run keeps what it began with."""

import json

import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.models.presets import TRANSFORMER_SIZES
from keras_seq2seq.training import recipe as recipes
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.model_choice import new_model, regularization_for
from keras_seq2seq.training.recipe import Recipe
from tests.data.toy_language import toy_sentences

USUAL, MORE = {}, {"dropout": 0.25}  # word tokens cannot be cut
SHORT, LONG = ("a b c", "x y z"), ("a " * 99, "x " * 99)  # 4 and 100 tokens, with the end


@pytest.fixture(scope="module")
def model():
    """It has between 30,000 and 36,000 weights."""
    tokenizer = ks.Tokenizer.train([SHORT], source_tokens="word", target_tokens="word")
    halves = ks.TransformerEncoder(1, 32, 4, 128), ks.TransformerDecoder(1, 32, 4, 128)
    model = ks.Seq2Seq(*halves, tokenizer)
    assert 30_000 < model.count_params() < 36_000
    return model


@pytest.mark.parametrize(
    ("pairs", "recipe", "expected"),
    [
        ([SHORT] * 1000, Recipe(), MORE),  # 40 steps an epoch, and 1,000 in all
        ([SHORT] * 1100, Recipe(), USUAL),  # under 25 epochs
        ([SHORT] * 1100, Recipe(epochs=25), MORE),
        ([SHORT] * 1100, Recipe(epochs=25, steps=1000), USUAL),
        ([SHORT] * 100, Recipe(epochs=200), USUAL),  # only 800 steps
        ([SHORT] * 100, Recipe(max_minutes=1), USUAL),
        ([SHORT] * 100, Recipe(max_minutes=30), MORE),
        ([SHORT] * 2500, Recipe(epochs=100), MORE),  # 10,000 tokens
        ([SHORT] * 3000, Recipe(epochs=100), USUAL),  # 12,000
        ([SHORT] * 2000 + [LONG] * 100, Recipe(epochs=100), USUAL),  # sorted by length
        ([(LONG[0], SHORT[1])] * 1000, Recipe(epochs=100), MORE),  # only the targets fill it up
        ([(LONG[0], SHORT[1])] * 1000, Recipe(steps=5000), USUAL),  # but sources fill the batches
    ],
)
def test_it_takes_a_long_run_on_a_corpus_that_is_small_for_the_model(
    model, pairs, recipe, expected
):
    assert regularization_for(model, pairs, recipe, batch_tokens=100) == expected


def test_a_recurrent_model_keeps_the_usual(model):
    lstm = ks.Seq2Seq(ks.RecurrentEncoder(), ks.RecurrentDecoder(), model.tokenizer)
    assert regularization_for(lstm, [SHORT] * 1000, Recipe(), batch_tokens=100) == USUAL


def test_a_choice_gives_the_model_that_its_flags_give(tmp_path, capsys):
    def config_and_notice(**given):
        given |= {"source_tokens": "word", "target_tokens": "word", "batch_tokens": 100}
        made, _ = new_model(RunFolder(tmp_path), [SHORT] * 1000, given, Recipe())
        return made.encoder.get_config() | {"name": ""}, capsys.readouterr().err

    chosen, notice = config_and_notice()
    assert notice.endswith("so it has --dropout 0.25.\n")
    assert config_and_notice(dropout=0.25) == (chosen, "")


@pytest.fixture
def train(tmp_path, monkeypatch):
    """The command, with a model of some 27,000 weights. Its run makes one step at each start."""
    data = tmp_path / "pairs.tsv"
    data.write_text("".join(f"{source}\t{target}\n" for source, target in toy_sentences(60)))
    size = dict(num_layers=1, hidden_dim=32, num_heads=4, intermediate_dim=32)
    monkeypatch.setitem(TRANSFORMER_SIZES, "tiny", size)
    whole = recipes.train
    monkeypatch.setattr(
        recipes, "train", lambda model, run, *_: whole(model, run, Recipe(steps=run.step + 1))
    )

    def train(*flags):
        out = tmp_path / "run"
        if main(["train", str(data), f"--out={out}", "--vocab-size=320", *flags]):
            return None
        saved = ks.load_model(out, compile=False)
        assert saved.encoder.dropout.rate == saved.decoder.dropout.rate
        record = json.loads((out / "run.json").read_text())
        return saved.decoder.dropout.rate, record["subword_sampling"]

    return train


def test_the_command_says_what_it_chose_and_goes_on_with_that(train, capsys):
    assert train() == (0.25, 0.1)
    assert "--dropout 0.25 and --subword-sampling 0.1" in capsys.readouterr().err
    assert train("--steps=2") == (0.25, 0.1)
    assert train("--dropout=0.1") is None
    assert "dropout was 0.25 and is now 0.1" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--steps=5"], (0.1, 0.0)),
        (["--dropout=0"], (0.0, 0.1)),
        (["--subword-sampling=0"], (0.25, 0.0)),
    ],
)
def test_other_beginnings_last_too(train, flags, expected):
    assert train(*flags) == train() == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dropout=1"], "--dropout must be at least 0 and below 1"),
        (["--dropout=nan"], "--dropout must be at least 0 and below 1"),
        (["--subword-sampling=1.5"], "--subword-sampling must be from 0 to 1"),
        (["--dropout=0", "--from=model.keras"], "--dropout cannot go with --from"),
    ],
)
def test_refusals(train, capsys, flags, message):
    assert train(*flags) is None
    assert message in capsys.readouterr().err
