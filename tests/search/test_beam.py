import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.models.generators import generator_of
from keras_seq2seq.runtime.options import SearchOptions, Status
from keras_seq2seq.search.beam import beam_search
from keras_seq2seq.search.contract import DecoderState, Request, SpecialIds
from tests.helpers import (
    BOS,
    EOS,
    PAD,
    assert_search_matches_full_pass,
    shake,
    small_transformer,
    token_log_probs,
)
from tests.search.plain_search import plain_search

SOURCES = [[3, 4, 5, 3, 4, 5, 5], [4], [5, 3], [3, 3, 4, 5]]


@pytest.fixture(scope="module")
def model():
    return shake(small_transformer(vocab_size=6, tie_embeddings=False), 0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"stack": {"normalize_first": False, "positions": "learned"}, "share_bos_eos": True},
        {"pad_id": 11, "bos_id": 11, "eos_id": 0, "source_vocab_size": 20},
    ],
)
def test_cached_steps_give_the_scores_of_the_full_pass(options):
    model = shake(small_transformer(**options))
    ids = options.get("pad_id", PAD), options.get("eos_id", EOS)
    assert_search_matches_full_pass(model, SOURCES, *ids)


@pytest.mark.parametrize("penalty", [-0.5, 0.0, 0.6, 1.0, 2.0])
def test_a_wide_beam_equals_exhaustive_search(model, penalty):
    words = [list(w) for n in range(1, 5) for w in itertools.product([3, 4, 5], repeat=n)]
    targets = [[*word, EOS][:4] for word in words]
    results = model.search(SOURCES, beam_size=108, n_best=5, max_length=4, length_penalty=penalty)
    for source, result in zip(SOURCES, results, strict=True):
        scores = [p.sum() / len(p) ** penalty for p in token_log_probs(model, source, targets)]
        best = np.argsort(scores)[::-1][:5]
        assert [each.ids for each in result.hypotheses] == [words[i] for i in best]
        np.testing.assert_allclose(
            [h.score for h in result.hypotheses], np.take(scores, best), atol=1e-4
        )
        assert result.status == (len(words[best[0]]) == 4)


@pytest.mark.parametrize("beam_size", [1, 2, 3])
def test_narrow_beams_equal_a_plain_search(model, beam_size):
    results = model.search(SOURCES, beam_size=beam_size, max_length=7)
    expected = [plain_search(model, source, beam_size, 7)[0][1] for source in SOURCES]
    assert [result.hypotheses[0].ids for result in results] == expected


def test_an_output_does_not_depend_on_its_batch_and_one_trace_serves_all(model):
    together, alone = (model.search(SOURCES, batch_size=size) for size in (4, 1))
    for a, b in zip(together, alone, strict=True):
        assert (a.hypotheses[0].ids, a.status) == (b.hypotheses[0].ids, b.status)
        assert a.hypotheses[0].score == pytest.approx(b.hypotheses[0].score, abs=1e-5)
    assert generator_of(model).function.experimental_get_tracing_count() == 1


def test_the_default_limit_follows_each_source_and_is_flagged(model):
    with pytest.warns(Notice, match="Sources 0, 1 have an output that hit the length limit"):
        outputs = model.generate(SOURCES[:2], length_penalty=8)
    assert [len(ids) for ids in outputs] == [2 * 7 + 10, 2 * 1 + 10]


def test_places_that_no_output_fills_are_left_out(model):
    (result,) = model.search([[3]], beam_size=9, n_best=9, max_length=1)
    assert sorted(each.ids for each in result.hypotheses) == [[3], [4], [5]]


def request_for(limits, beam_size, vocab_size):
    rows = len(limits)
    return Request(
        wanted=tf.fill([rows], True),
        max_lengths=tf.constant(limits),
        beam_sizes=tf.fill([rows], beam_size),
        options=SimpleNamespace(
            **vars(SearchOptions(beam_size=beam_size)), sampling=tf.constant(False)
        ),
        suppress_ids=tf.constant([PAD]),
        prefix_ids=tf.fill([rows, 1], PAD),
        constraint_ids=tf.fill([rows, 1, 1], PAD),
        constraint_kinds=tf.zeros([rows, 1], tf.int32),
        row_seeds=tf.zeros([rows], tf.int64),
        forced_length=0,
        continuing=np.zeros(vocab_size, bool),
    )


def test_finished_rows_leave_and_the_search_stops_when_no_live_hypothesis_can_win():
    shapes = []

    def step(last_ids, position, state):
        shapes.append((len(state.per_source), len(last_ids)))
        lengths = tf.repeat(state.per_source, len(last_ids) // len(state.per_source))
        wanted = tf.where(position >= lengths, EOS, 3)
        return 20 * tf.one_hot(wanted, 5), state.per_hypothesis

    state = DecoderState(per_hypothesis=[], per_source=tf.constant([3, 1]))
    request = request_for([50, 50], 2, 5)
    found = beam_search(step, state, request, SpecialIds(PAD, BOS, EOS))
    assert found.lengths.numpy().tolist() == [[3], [1]]
    assert shapes == [(2, 2), (2, 4), (1, 2), (1, 2)]


@pytest.mark.parametrize(("beam_size", "limit", "length"), [(2, 50, 20), (2, 4, 1), (1, 50, 1)])
def test_a_poor_start_wins_if_the_limit_lets_it_and_the_search_is_not_greedy(
    beam_size, limit, length
):
    def step(last_ids, position, state):
        logits = 30 * tf.one_hot(EOS if position == 20 else 3, 4)
        if position == 1:
            logits = tf.math.log([1e-9, 1e-9, 0.8, 0.2])
        return tf.tile(logits[None], [len(last_ids), 1]), state.per_hypothesis

    request = request_for([limit], beam_size, 4)
    found = beam_search(step, DecoderState([], []), request, SpecialIds(PAD, BOS, EOS))
    assert found.lengths.numpy().tolist() == [[length]]
    expected = np.log(0.2) / 21 if length > 1 else np.log(0.8) / 2
    assert found.scores.numpy()[0, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ("text", {}, r"pass \[text\]"),
        (["text"], {}, "has no tokenizer"),
        ([[3], [6]], {}, r"sources\[1\]: Id 6 is outside"),
        ([[3] * 5000], {}, "at most 4,096 tokens"),
        ([[3]], {"beam_size": 0}, "beam_size must be a whole number from 1"),
        ([[3]], {"n_best": 5}, "n_best=5 is more than beam_size=4"),
        ([[3]], {"beam_size": 100, "max_length": 1000}, "times the length limit is 100,000"),
        ([[3]], {"prefixes": [[3], [4]]}, "1 sources, but prefixes has 2"),
        ([[3]], {"constraints": [[[9]]]}, r"sources\[0\]: Id 9 is outside"),
        ([[3]], {"suppress_tokens": [2, 3, 4, 5]}, "rule every token out"),
        ([[3]], {"beams": 2}, "beams is not a search option"),
    ],
)
def test_mistakes_are_named(model, sources, options, message):
    with pytest.raises(ValueError, match=message):
        model.generate(sources, **options)


def test_spaces_up_to_the_limit_are_an_output_that_hit_it():
    """The model likes the end best, which a blank output may not take."""
    tokenizer = ks.Tokenizer.train([("a b", "a b")], source_tokens="char", target_tokens="char")
    halves = ks.TransformerEncoder(1, 8), ks.TransformerDecoder(1, 8)
    model = ks.Seq2Seq(*halves, tokenizer, tie_embeddings=False)
    space, end = tokenizer.encode(" ", "target")
    model.projection.bias.assign(np.eye(tokenizer.vocab_size)[[space, end]].T @ [50, 60])
    (result,) = model.search(["a"], beam_size=1, max_length=3)
    assert (result.hypotheses[0].text, result.status) == ("   ", Status.HIT_LENGTH_LIMIT)
