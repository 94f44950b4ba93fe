import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

import keras_seq2seq as ks
from keras_seq2seq.evaluation.metrics import score


@pytest.mark.filterwarnings("ignore:.*has fewer lines")
def test_repeated_sources_give_several_references():
    pairs = [("A", "a b c d e"), ("B", "x y z w"), ("A", "a b c d f")]
    outputs = ["a b c d f", "x y z q"]
    scores = ks.evaluate(outputs, pairs)
    streams = [["a b c d e", "x y z w"], ["a b c d f", "x y z w"]]
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, streams).score)
    assert scores["exact_match"] == 50
    assert "nrefs:var|case:mixed|eff:no|tok:13a" in scores["bleu_signature"]


def test_chinese_gets_its_own_tokenizer():
    scores = score(["bleu"], ["我今天不想去学校。"], [["我今天不想去公园。"]], False)
    assert "tok:zh" in scores["bleu_signature"]
    assert scores["bleu"] == pytest.approx(100 * (7 / 9 * 5 / 8 * 4 / 7 * 3 / 6) ** 0.25)


def test_error_rates_take_the_nearest_reference():
    outputs = ["k ae t", "t ow m ey t ow", "d g"]
    references = [["K AE T"], ["T AH M AA T OW", "T AH M EY T OW"], ["D AO G"]]
    scores = score(["word_error_rate", "token_error_rate"], outputs, references, lowercase=True)
    assert scores == pytest.approx({"word_error_rate": 200 / 3, "token_error_rate": 100 * 2 / 12})
    assert score(["character_error_rate"], ["kitten"], [["sitting"]], False) == pytest.approx(
        {"character_error_rate": 300 / 7}
    )


@pytest.mark.parametrize("output", ["The cat's on the mat, the CAT.", "mat the on sat", "a", ""])
def test_rouge_equals_the_reference_package(output):
    references = ["The cat sat on the mat_2.", "A cat is on a mat"]
    expected = RougeScorer(["rouge1", "rouge2", "rougeL"]).score_multi(references, output)
    scores = score(["rouge"], [output], [references], False)
    assert scores == pytest.approx({name: 100 * each.fmeasure for name, each in expected.items()})


def test_rouge_counts_chinese_characters():
    assert score(["rouge"], ["我爱你。"], [["我恨你"]], False)["rouge1"] == pytest.approx(200 / 3)
