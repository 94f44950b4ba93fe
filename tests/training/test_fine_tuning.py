"""What `train --from` chooses, and keeps when it resumes."""

import dataclasses

import pytest
import sentencepiece

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import sides_of, with_sides
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.model_choice import characters_to_add
from tests.data.toy_language import toy_pairs
from tests.helpers import make_half

PLAIN = toy_pairs(400)
PAIRS = [(x, f"č{y}") for x, y in PLAIN[:3]] + [("🙂 bal.", "🙂 lab.")] + PLAIN[4:60]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """Like an imported one, it cannot fall back on bytes."""
    stem = tmp_path_factory.mktemp("pieces") / "pieces"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text for pair in PLAIN for text in pair),
        model_prefix=stem,
        vocab_size=40,
        **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "minloglevel": 2},
    )
    vocabulary = SubwordVocabulary(stem.with_suffix(".model").read_bytes())
    own = ks.Tokenizer.train(PLAIN[:5])
    side = dataclasses.replace(sides_of(own).source, vocabulary=vocabulary)
    return with_sides(own, side, side)


@pytest.mark.parametrize(
    ("more", "lora", "added"), [(PLAIN, False, ["č"]), ([], True, ["č"]), (PLAIN, True, [])]
)
def test_a_character_gets_a_token_if_that_pays(tokenizer, tmp_path, more, lora, added):
    given = {"lora": 4} if lora else {}
    assert characters_to_add(tokenizer, PAIRS + more, RunFolder(tmp_path), given) == added


@pytest.mark.parametrize(
    ("flags", "added", "task"),
    [
        (["--no-add-characters", "--task", "map"], 0, "map, as it was set"),
        pytest.param([], 1, "translate, which", marks=pytest.mark.slow),
        pytest.param(["--add-characters"], 2, "translate, which", marks=pytest.mark.slow),
    ],
)
@pytest.mark.tensorflow
def test_a_run_resumes_without_its_flags(tokenizer, tmp_path, capsys, flags, added, task):
    data, start, run = (tmp_path / name for name in ("pairs.tsv", "start.keras", "run"))
    data.write_text("".join(f"{source}\t{target}\n" for source, target in PAIRS), "utf-8")
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", "transformer", 8)
    ks.Seq2Seq(*halves, tokenizer).save(start)
    command = ["train", str(data), "--from", str(start), "--out", str(run), "--hold-out", "0"]
    for given in ["--steps", "1", *flags], ["--steps", "1"]:
        assert main([*command, *given]) == 0
        assert f"task is {task}" in capsys.readouterr().err
        model = ks.load_model(run, compile=False)
        assert model.tokenizer.vocab_size == tokenizer.vocab_size + added
        assert task.startswith(settings_of(model).search_defaults.task)
