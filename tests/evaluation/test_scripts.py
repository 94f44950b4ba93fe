"""Scripts that put no space between words."""

import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from keras_seq2seq.evaluation.metrics import score

# An output that is nearly right, and its reference.
NEARLY = {
    "Thai": ("วันนี้ฉันไม่อยากไปโรงเรียนกับเพื่อน", "วันนี้ฉันไม่อยากไปโรงเรียนกับแม่"),
    "Japanese": ("きょうはバスで学校へいきたくないです。", "きょうはバスで学校へいきたくないよ。"),
    "kanji": ("東京大学の研究者が新技術を発表した", "東京大学の研究者が新技術を公表した"),
    "Lao": ("ມື້ນີ້ຂ້ອຍບໍ່ຢາກໄປໂຮງຮຽນກັບໝູ່", "ມື້ນີ້ຂ້ອຍບໍ່ຢາກໄປໂຮງຮຽນກັບແມ່"),
    "Khmer": ("ថ្ងៃនេះខ្ញុំមិនចង់ទៅសាលារៀនទេ", "ថ្ងៃនេះយើងមិនចង់ទៅសាលារៀនទេ"),
    "Burmese": ("ဒီနေ့ကျွန်တော်ကျောင်းမသွားချင်ဘူး", "ဒီနေ့ကျွန်မကျောင်းမသွားချင်ဘူး"),
    "Tibetan": ("དེ་རིང་ང་སློབ་གྲྭར་འགྲོ་འདོད་མེད།", "དེ་རིང་ཁོ་སློབ་གྲྭར་འགྲོ་འདོད་མེད།"),
    "Korean": ("오늘은 학교에 가고 싶지 않아요.", "오늘은 학교에 가고 싶지는 않아요."),
}


@pytest.mark.parametrize("script", NEARLY)
def test_a_good_output_gets_good_scores(script):
    output, reference = NEARLY[script]
    scores = score(["bleu", "rouge", "token_error_rate"], [output], [[reference]], False)
    metric = sacrebleu.BLEU(tokenize="char")
    assert scores["bleu"] == metric.corpus_score([output], [[reference]]).score > 70
    assert scores["bleu_signature"] == str(metric.get_signature())
    assert scores["bleu_tokenizer"] == "char"
    assert 75 < scores["rouge1"] < 100 and scores["rouge2"] >= 50
    assert 0 < scores["token_error_rate"] < 25


def test_in_mixed_text_spaced_words_stay_whole():
    outputs = ["The dog runs across the street.", "กด Save as แล้วรอ"]
    references = ["The dogs run across the street.", "กด Save all แล้วรอ"]
    scores = score(["bleu"], outputs, [[each] for each in references], False)
    expected = sacrebleu.corpus_bleu(
        [outputs[0], "ก ด Save as แ ล ้ ว ร อ"], [[references[0], "ก ด Save all แ ล ้ ว ร อ"]]
    )
    assert scores["bleu"] == expected.score
    assert scores["bleu_tokenizer"] == "13a+char" and "|tok:13a+char|" in scores["bleu_signature"]


@pytest.mark.parametrize(
    ("reference", "tokenizer"),
    [
        ("We took the night train from 東京 and slept all the way to the coast.", "13a"),
        ("Собака бежит. الكلب يجري. कुत्ता दौड़ता है।", "13a"),
        ("2031-03-03", "13a"),
        ("请用 TensorFlow Serving 加载 SavedModel。", "zh"),
    ],
)
def test_the_references_choose_the_tokenizer(reference, tokenizer):
    assert score(["bleu"], ["ไม่ใช่"], [[reference]], False)["bleu_tokenizer"] == tokenizer


def test_a_letter_and_its_marks_are_one_token():
    class Given:
        tokenize = staticmethod(str.split)

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], tokenizer=Given())
    expected = scorer.score("ที่ นี่ มี wifi ไ ห ม", "ที่ นี้ มี wifi")
    scores = score(["rouge", "token_error_rate"], ["ที่นี้มีwifi"], [["ที่นี่มี wifi ไหม"]], False)
    assert scores.pop("token_error_rate_tokenizer") == "space+char"
    assert scores.pop("token_error_rate") == pytest.approx(100 * 4 / 7)
    assert scores == pytest.approx({name: 100 * each.fmeasure for name, each in expected.items()})


def test_a_segmented_corpus_keeps_its_words():
    scores = score(["token_error_rate"], ["วันนี้ ฉัน ไป ตลาด"], [["วันนี้ ฉัน ไป โรงเรียน"]], False)
    assert scores == {"token_error_rate": 25}
