"""Each option, in each runtime, against a search in plain Python."""

import functools
import itertools
from collections import Counter

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
from tests.helpers import EOS, make_half, shake, small_transformer, token_log_probs
from tests.search.plain_search import plain_search, sampling_probabilities

SOURCES = [[3, 4, 5, 3, 4, 7, 7], [4], [6, 3], [3, 3, 8, 5]]
# The SavedModel holds the very graph that Keras runs.
RUNTIMES = ["keras", "onnx", pytest.param("saved_model", marks=pytest.mark.slow)]


@pytest.fixture(scope="module", params=["transformer", pytest.param("gru", marks=pytest.mark.slow)])
def model(request):
    keras.utils.set_random_seed(0)
    if request.param == "gru":
        halves = make_half("Encoder", "gru", 8), make_half("Decoder", "gru", 8)
        model = ks.Seq2Seq(*halves, vocab_size=9, tie_embeddings=False)
    else:
        model = small_transformer(9, {"num_layers": 1}, tie_embeddings=False)
    bias = shake(model, 1.0 if request.param == "gru" else 0.2).projection.bias
    bias.assign(bias + 0.7 * (np.arange(9) == EOS))  # so that outputs end at various lengths
    return model


@pytest.fixture(scope="module")
def runtimes(model, tmp_path_factory):
    """Gives a runtime by its name, and exports it when it is first asked for."""
    folder = tmp_path_factory.mktemp("controls")

    @functools.cache
    def runtime(name):
        if name == "onnx":
            ks.export_onnx(model, folder / "model.onnx", text=False)
            return OnnxFileGenerator(folder / "model.onnx")
        if name == "saved_model":
            return SavedModelGenerator(ks.export_saved_model(model, folder / "1", text=False))
        return model

    return runtime


@pytest.fixture(params=RUNTIMES)
def runtime(request, runtimes):
    return runtimes(request.param)


def best_ids(runtime, sources=SOURCES, **options):
    return [result.hypotheses[0].ids for result in runtime.search(sources, **options)]


@pytest.mark.parametrize(
    "options",
    [
        {"min_length": 7},
        {"repetition_penalty": 3.0},
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 2, "min_length": 6},
        {"no_repeat_ngram_size": 3, "min_length": 8},
        {"suppress_tokens": [4, 6, 7]},
        {"prefix": [8, 8, 7], "no_repeat_ngram_size": 1},
        {"repetition_penalty": 1.4, "no_repeat_ngram_size": 2, "suppress_tokens": [4]},
    ],
    ids=str,
)
@pytest.mark.parametrize("beam_size", [1, 3])
def test_an_option_does_what_a_plain_search_says(model, runtime, beam_size, options):
    given = {"beam_size": beam_size, "n_best": beam_size, "max_length": 9, **options}
    given["prefixes"] = [given.pop("prefix", None)] * len(SOURCES)
    expected = [plain_search(model, source, beam_size, 9, **options) for source in SOURCES]
    for want, result in zip(expected, runtime.search(SOURCES, **given), strict=True):
        assert [each.ids for each in result.hypotheses] == [ids for _, ids in want]
        scores = [each.score for each in result.hypotheses]
        np.testing.assert_allclose(scores, [score for score, _ in want], atol=1e-4)
    assert expected != [plain_search(model, source, beam_size, 9) for source in SOURCES]


def test_early_stopping(model, runtime):
    sources = [list(each) for each in itertools.permutations(range(3, 8), 2)]
    outputs = []
    for rule in range(3):
        outputs.append([plain_search(model, each, 2, 12, rule)[0][1] for each in sources])
        found = best_ids(runtime, sources, beam_size=2, max_length=12, early_stopping=rule)
        assert found == outputs[-1]
    assert outputs[0] != outputs[1]


def test_each_row_has_its_own_prefix_and_a_whole_one_is_scored(model, runtime):
    prefixes = [[5], None, [8, 7, 6, 5], []]
    expected = [
        plain_search(model, source, 2, 7, prefix=prefix or ())[0][1]
        for source, prefix in zip(SOURCES, prefixes, strict=True)
    ]
    assert best_ids(runtime, prefixes=prefixes, beam_size=2, max_length=7) == expected
    (gapped,) = runtime.generate(SOURCES[:1], prefixes=[[5, 0, 8]], min_length=3)
    assert gapped[:3:2] == [5, 8]

    pairs = list(zip(SOURCES, [[4, 4, 4, EOS], [EOS], [3] * 30 + [EOS], [8, EOS]], strict=True))
    tokens = [token_log_probs(model, source, [target])[0] for source, target in pairs]
    np.testing.assert_allclose(runtime.score(pairs), [each.mean() for each in tokens], atol=1e-4)
    sums = runtime.score(pairs, length_penalty=0)
    np.testing.assert_allclose(sums, [each.sum() for each in tokens], atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"temperature": 1.0}, {"temperature": 0.5, "top_k": 3}, {"temperature": 2.0, "top_p": 0.6}],
    ids=str,
)
@pytest.mark.parametrize("n_best", [1, 3])
def test_samples_have_the_model_s_frequencies(model, runtime, options, n_best):
    source, draws = SOURCES[2], 3000
    expected = {
        (first, second) if second != EOS else (first,): p * q
        for first, p in sampling_probabilities(model, source, [], **options).items()
        for second, q in sampling_probabilities(model, source, [first], **options).items()
    }
    results = runtime.search(
        [source] * draws, max_length=2, n_best=n_best, batch_size=1000, **options
    )
    counts = Counter(tuple(result.hypotheses[0].ids) for result in results)
    assert set(counts) <= set(expected)
    for output, p in expected.items():
        assert abs(counts[output] - draws * p) < 4.5 * np.sqrt(draws * p) + 1
    assert all(len({tuple(each.ids) for each in r.hypotheses}) == n_best for r in results)


def test_a_seed_repeats_whatever_the_batch_and_a_sample_has_its_real_score(runtime):
    options = {"temperature": 1.0, "max_length": 30, "seed": 7}
    results = runtime.search(SOURCES * 3, **options)
    samples = [result.hypotheses[0].ids for result in results]
    assert best_ids(runtime, SOURCES * 3, batch_size=2, **options) == samples
    assert best_ids(runtime, SOURCES * 3, **options | {"seed": 8}) != samples
    scores = runtime.score(zip(SOURCES * 3, samples, strict=True))
    ended = [i for i, result in enumerate(results) if result.status == 0]
    assert ended
    for i in ended:
        assert results[i].hypotheses[0].score == pytest.approx(scores[i], abs=1e-4)


def occurrences(run, ids):
    return "".join(map(str, ids)).count("".join(map(str, run)))


CONSTRAINTS = [[[8, 7], [5]], [], [[6, 6], [6, 6]], [[3, 4, 5], [3, 8]]]


@pytest.mark.parametrize(
    "options",
    [{"beam_size": 1}, {}, {"max_length": 5}, {"top_k": 2}, {"no_repeat_ngram_size": 2}],
    ids=str,
)
def test_every_constraint_is_met_and_other_rows_do_not_change(model, runtime, options):
    outputs = best_ids(runtime, constraints=CONSTRAINTS, **options)
    for runs, ids in zip(CONSTRAINTS, outputs, strict=True):
        assert all(occurrences(run, ids) >= runs.count(run) for run in runs)
    assert outputs[1] == best_ids(model, **options)[1]
    assert outputs == best_ids(model, constraints=CONSTRAINTS, batch_size=1, **options)


def test_a_greedy_constrained_output_does_not_depend_on_its_neighbours_terms(runtimes):
    sources = [list(each) for each in itertools.permutations(range(3, 9), 2)]
    terms, options = [[[8, 7], [5]]] * len(sources), {"beam_size": 1, "batch_size": 99}
    alone = best_ids(runtimes("onnx"), sources, constraints=terms, **options)
    many = [[[3], [4], [5], [6], [7], [8]]]
    assert (
        best_ids(runtimes("onnx"), [*sources, [3]], constraints=terms + many, **options)[:-1]
        == alone
    )


def test_a_wide_constrained_beam_finds_the_best_output_that_has_the_terms(model, runtime):
    words = [list(w) for n in (3, 4) for w in itertools.product(range(3, 9), repeat=n)]
    words = [word for word in words if occurrences([8, 7], word) and 5 in word]
    scores = [p.mean() for p in token_log_probs(model, [4], [[*word, EOS][:4] for word in words])]
    found = best_ids(runtime, [[4]], constraints=CONSTRAINTS[:1], beam_size=200, max_length=4)
    assert found == [words[np.argmax(scores)]]


@pytest.mark.parametrize("name", RUNTIMES[1:])
@pytest.mark.parametrize(
    ("inputs", "status"),
    [
        ({"prefix_ids": [[3], [9]]}, [0, 2]),
        ({"prefix_ids": [[3], [3], [3]]}, [2, 2]),
        ({"prefix_ids": [[3] * 5000]}, [2, 2]),
        ({"constraint_ids": [[[-1]], [[4]]]}, [2, 0]),
        ({"constraint_ids": [[[4]] * 33]}, [2, 2]),
        ({"constraint_ids": [[[4] * 70] * 2]}, [2, 2]),
        ({"suppress_ids": [2**40]}, [2, 2]),
        ({"suppress_ids": list(range(9))}, [2, 2]),
        ({"row_seeds": [-1, 1]}, [2, 0]),
        ({"temperature": np.float32("nan")}, [2, 2]),
        ({"length_penalty": np.float32("inf")}, [2, 2]),
        ({"beam_size": 1024, "max_length": 4096}, [2, 2]),
        ({"n_best": 1024}, [2, 2]),
        ({"top_k": 2**31 - 1, "top_p": np.float32(0), "temperature": np.float32(1e-30)}, [0, 0]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_steering_sent_straight_to_a_file_is_flagged(runtimes, name, inputs, status):
    inputs = {"source_ids": [[3, 4], [5, 0]], **inputs}
    outputs = runtimes(name).run({key: np.array(value) for key, value in inputs.items()})
    assert (outputs["status"] // 2 * 2).tolist() == status
    assert np.isfinite(outputs["scores"]).all() and np.isfinite(outputs["token_scores"]).all()


@pytest.mark.parametrize("name", RUNTIMES[1:])
def test_a_row_too_large_for_its_share_of_the_memory_is_flagged(runtimes, name):
    ids = np.zeros((500, 4000), "int64")
    ids[:, 0], ids[0] = 3, 4
    outputs = runtimes(name).run({"source_ids": ids, "max_length": np.array(2)})
    assert (outputs["status"] == 2).tolist() == [True] + [False] * 499


@pytest.mark.parametrize("name", RUNTIMES[1:])
def test_the_graph_follows_the_memory_budget(runtimes, name):
    def status(rows, gib):
        inputs = {"source_ids": np.full((rows, 300), 4), "max_length": np.array(2)}
        return runtimes(name).run(inputs | {"max_memory": np.array(gib, "float32")})["status"]

    one = runtimes(name).manifest.footprint.gib(300, 4, 2, False)
    assert status(1, 1.01 * one).max() < 2 == status(1, 0.99 * one).min()
    assert status(3, 3.01 * one).max() < 2 == status(3, 2.99 * one).min()
