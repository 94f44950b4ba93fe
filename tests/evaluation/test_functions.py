"""`ks.evaluate` and `ks.compare` on what only Python can give them. tests/cli has the rest."""

import pandas as pd
import pytest
import sacrebleu

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError, Notice
from tests.basics import ROOT

SAMPLE = ROOT / "tests/samples/format-1/model.onnx"
PAIRS = [("May 5, 2001", "2000-00-00"), ("1/2/1999", "1922-09-12")]


def test_every_form_of_a_model_and_of_the_pairs_gives_the_same_scores(tmp_path):
    model, (sources, targets) = ks.load(SAMPLE), zip(*PAIRS, strict=True)
    outputs = model.generate(sources)
    for name, lines in {"a.en": sources, "a.de": targets, "a.tsv": map("\t".join, PAIRS)}.items():
        (tmp_path / name).write_text("\n".join(lines))
    expected = ks.evaluate(outputs, PAIRS)
    assert expected["chrf"] == sacrebleu.corpus_chrf(outputs, [targets]).score
    assert expected["exact_match"] == 50

    files = [tmp_path / "a.en", str(tmp_path / "a.de")]
    for pairs in files, tmp_path / "a.tsv", iter(PAIRS), ks.read_pairs(PAIRS[:1]) + PAIRS[1:]:
        assert ks.evaluate(outputs, pairs) == expected
    frame = pd.DataFrame({"iso": targets, "date": sources})
    for each in model, SAMPLE, pd.Series(outputs):
        assert ks.evaluate(each, frame, source="date", target="iso") == expected


def test_options_reach_an_open_model_and_the_page_is_written(tmp_path):
    options = {"metrics": "exact_match", "html": tmp_path / "page.html", "max_length": 2}
    with pytest.warns(Notice):
        found = ks.compare(ks.load(SAMPLE), [target for _, target in PAIRS], PAIRS, **options)
    assert (found["metric"], found["difference"]) == ("exact_match", 100)
    assert "1922-09-" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (["a", "b"], {"beam": 2}, "'beam_size'.*got 'beam'"),
        (["a", "b"], {"metrics": ["meteor"]}, "got 'meteor'"),
        (["a"], {}, "The list has 1 lines, but needs one for each of the data's 2 rows"),
        ([[3], [4]], {}, "Expected a model, a path or a list of outputs"),
        ({"a": "b", "c": "d"}, {}, "Expected a model"),
        (None, {}, "Expected a model"),
    ],
)
def test_a_mistake_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        ks.evaluate(model, PAIRS, **options)


def test_a_source_that_the_model_cannot_take_is_named_by_its_place():
    with pytest.raises(InputError, match="3: Its length is"):
        ks.evaluate(SAMPLE, [*PAIRS, ("7 " * 5000, "x")])
