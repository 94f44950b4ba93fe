from collections import Counter

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.models.interface import manifest_of
from tests.data.toy_language import CHINESE, WORDS, toy_pairs, toy_sentences
from tests.helpers import arrays_of, small_transformer

PAIRS = toy_sentences(600)


def new_run(folder, pairs=PAIRS, tokens="char", **options):
    tokenizer = ks.Tokenizer.train(pairs, source_tokens=tokens, target_tokens=tokens)
    model = small_transformer(stack={"num_layers": 1}, tokenizer=tokenizer)
    options = {"hold_out": 0, "pack": False, "learn_copying": False, **options}
    return model, ks.Run(folder, model, pairs, **options)


def shown(model, run):
    decode = model.tokenizer.decode
    rows = (row for x, _, _ in arrays_of(run.dataset) for row in zip(*x, strict=True))
    return [(decode(source), decode(target)) for source, target in rows if decode(source)]


@pytest.mark.parametrize("tokens", ["char", "sentencepiece"])
def test_only_the_case_of_a_source_changes_and_a_stop_goes_on_both_sides(tmp_path, tokens):
    model, run = new_run(tmp_path, tokens=tokens, vary_case=True)
    pairs, kinds = shown(model, run), Counter()
    mended = [(x.capitalize().rstrip(".") + ".", y.rstrip(".") + ".") for x, y in pairs]
    assert sorted(mended) == sorted(PAIRS)
    for source, target in pairs:
        assert source.endswith(".") == target.endswith(".")
        kinds.update(small=source.islower(), title=source.istitle(), bare=source[-1] != ".")
    assert 30 < kinds["small"] < 80 and 10 < kinds["title"] < 40 and 35 < kinds["bare"] < 90
    assert manifest_of(model).folds_capitals


def test_a_run_varies_nothing_if_told_so(tmp_path):
    model, run = new_run(tmp_path, vary_case=False)
    assert sorted(shown(model, run)) == sorted(PAIRS) and not manifest_of(model).folds_capitals


@pytest.mark.parametrize(
    ("pairs", "varied"),
    [
        ([(word.upper(), " ".join(word.upper())) for word in WORDS], False),
        ([(word.title(), " ".join(word)) for word in WORDS], False),
        ([(source, " ".join(target.upper())) for source, target in PAIRS], False),
        (date_pairs(200), False),
        (toy_pairs(200), False),
        (toy_sentences(200, translate=CHINESE.get, space=""), True),
    ],
    ids=["phonemes", "names", "sentences to phonemes", "dates", "small letters", "Chinese"],
)
def test_only_ordinary_cased_text_is_varied(tmp_path, pairs, varied):
    model, run = new_run(tmp_path, pairs, vary_case=True)
    assert (sorted(shown(model, run)) != sorted(pairs)) == varied
    assert manifest_of(model).folds_capitals == varied


def test_a_batch_depends_on_its_step_alone(tmp_path):
    options = dict(vary_case=True, batch_tokens=512, pack=True, subword_sampling=0.1)
    whole, later = (new_run(tmp_path / x, tokens="sentencepiece", **options)[1] for x in "ab")
    later.callback.progress.step = 3
    np.testing.assert_equal(arrays_of(later.dataset)[:-3], arrays_of(whole.dataset)[3:])


@pytest.mark.parametrize(("vary_case", "folds"), [(None, True), (True, True), (False, False)])
def test_a_model_that_folds_capitals_keeps_to_that_on_other_text(tmp_path, vary_case, folds):
    model, _ = new_run(tmp_path / "prose", vary_case=True)
    ks.Run(tmp_path / "words", model, [("bal", "lab")], hold_out=0, vary_case=vary_case)
    assert manifest_of(model).folds_capitals == folds


@pytest.mark.tensorflow
def test_trimming_keeps_the_tokens_in_which_capitals_are_read(tmp_path):
    model, _ = new_run(tmp_path, tokens="sentencepiece", vary_case=True)
    trimmed = model.trimmed([("DEM KUR", "Med")])
    assert len(trimmed.tokenizer.encode("dem kur")) == len(model.tokenizer.encode("dem kur"))
