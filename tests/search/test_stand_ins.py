"""The guarantees of `protect` and the ban on the unknown token, with models that know nothing."""

import re
from functools import cache

import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.text.tokenizer import sides_of
from tests import verbatim
from tests.basics import slow
from tests.helpers import make_half, shake, small_transformer
from tests.text_graph.kit import tokenizer_of


def favouring(model, biases):
    """Whatever it reads, the model gives those logits."""
    model.projection.kernel.assign(0 * model.projection.kernel)
    model.projection.bias.assign([biases.get(i, 0) for i in range(model.tokenizer.vocab_size)])
    return model


@cache  # tracing is what takes time, and each test sets the weights that matter
def untied(kind):
    stack = {"num_layers": 1}
    return small_transformer(tokenizer=tokenizer_of(kind), stack=stack, tie_embeddings=False)


@pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")
@pytest.mark.parametrize("kind", ["unigram", "byte_pairs", *slow("char", "word", "lower_bpe")])
def test_every_vocabulary_keeps_every_span(kind):
    model = untied(kind)
    # A random model may also write a bracket or a name by itself, which is not its source's.
    tokens = model.tokenizer.tokens(range(model.tokenizer.vocab_size), "target")
    surface = sides_of(model.tokenizer).target.vocabulary.surface
    brackets = [i for i in range(len(tokens)) if b"<" in surface(i) and tokens[i][-1:] != ">"]
    brackets += [i for i, token in enumerate(tokens) if token in ("<0x3C>", "<b>x</b>", "<unk>")]
    options = {"protect": True, "suppress_tokens": brackets, "max_length": 16, "beam_size": 2}
    verbatim.assert_all_kept(shake(model).generate(verbatim.SOURCES, **options))


def test_the_search_itself_writes_each_name_once_and_in_order():
    model = untied("byte_pairs")
    tokenizer = model.tokenizer
    ids = {
        name: sides_of(tokenizer).target.ids_of_token(name)[0] for name in ("ĠX", "3", "2", "1.")
    }
    favouring(model, dict(zip(ids.values(), [9, 8.9, 8.8, 8.7], strict=True)))
    (result,) = model.search(["a %s b %d"], protect=True, max_length=12)
    written = tokenizer.decode(result.hypotheses[0].ids)
    assert re.findall(r"X\d\.?", written) == ["X1.", "X2"]


def test_a_name_may_follow_a_token_that_closes_the_last_one():
    model = untied("byte_pairs")
    ids = [sides_of(model.tokenizer).target.ids_of_token(name)[0] for name in ("X", "1.", "2")]
    favouring(model, dict.fromkeys(ids, 9))
    assert model.generate(["a %s.%d"], protect=True, max_length=4) == ["%s.%d"]


@pytest.mark.parametrize("decoder", ["transformer", "parallel"])
def test_the_unknown_token_is_generated_only_on_request(decoder):
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", decoder, 8)
    model = ks.Seq2Seq(*halves, tokenizer_of("word"), tie_embeddings=False)
    hund, unknown = model.tokenizer.encode("hund zebra")[:2]
    favouring(model, {unknown: 9, hund: 8})
    for allowed, token in (False, hund), (True, unknown):
        (result,) = model.search(["the dog"], allow_unknown=allowed, max_length=3)
        assert set(result.hypotheses[0].ids) == {token}


def test_lost_text_and_a_span_that_cannot_be_forced_are_reported():
    model = untied("unigram")
    favouring(model, {model.tokenizer.eos_id: 9})
    with pytest.warns(Notice, match="Source 1 has text that the vocabulary drops .*'½'"):
        model.generate(["a dog", "1½"])
    with pytest.warns(Notice, match="Source 0 has an output in which the model left out"):
        assert model.generate(["{a}x" * 40, "1½"], protect=True)[1] == "1½"

    with pytest.raises(ValueError, match="cannot spell the prefix 'Dvořák'"):
        model.generate(["a dog"], prefixes=["Dvořák"])
