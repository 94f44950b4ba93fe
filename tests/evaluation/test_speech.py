"""The word error rate of speech recognition."""

import json
import random
import subprocess

import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError, Notice
from keras_seq2seq.evaluation.metrics import score
from tests.basics import ROOT
from tests.recordings import TEXT_MODEL, Counter, tone, write_wav


def rates(outputs, references):
    return score(["wer", "cer"], outputs, [[each] for each in references], False)


@pytest.mark.parametrize(
    ("output", "reference", "wer", "normalizer"),
    [
        (
            "Mr. Lee won’t pay the $25.",
            "mister lee will not pay the twenty five dollars",
            0,
            "english",
        ),
        ("The colour of it", "the color of the sea", 40, "english"),
        ("Schon, um acht!", "schön um acht", 100 / 3, "basic"),
        ("किताब पढ़ो", "कातिब पढ़ो।", 50, "basic"),  # only the vowels differ
        ("我用iPhone拍照。", "我 用 iphone 拍 片", 20, "basic"),
        ("", "eins zwei", 100, "basic"),
    ],
)
def test_only_what_was_heard_wrongly_counts(output, reference, wer, normalizer):
    found = rates([output], [reference])
    assert (found["wer"], found["wer_normalizer"]) == (pytest.approx(wer), normalizer)


def test_spaces_are_no_characters_in_chinese():
    assert rates(["我们拍照"], ["我 们 拍 片。"])["cer"] == 25


def test_the_rates_are_jiwer_s():
    python = ROOT / ".venv-reference/bin/python"
    if not python.exists():
        pytest.skip("`make reference` installs jiwer to compare with")
    rng, words = random.Random(0), ["ein", "hund", "läuft", "über", "wiese"]
    texts = [[" ".join(rng.choices(words, k=rng.randint(1, 9))) for _ in range(50)] for _ in "ro"]
    script = f"import jiwer; print([100 * f(*{texts!a}) for f in (jiwer.wer, jiwer.cer)])"
    expected = json.loads(subprocess.check_output([python, "-c", script]))
    found = rates([f"{each.title()}!" for each in texts[1]], texts[0])
    assert [found["wer"], found["cer"]] == pytest.approx(expected)


@pytest.fixture
def table(tmp_path):
    for seconds, name in enumerate("ab", start=2):
        write_wav(tmp_path / f"{name}.wav", tone(seconds))
    (tmp_path / "t.tsv").write_text("audio\ttext\na.wav\tTHE DOG\nb.wav\tTHE DOG WALKS OFF\n")
    return tmp_path / "t.tsv"


def test_recordings_are_scored_ranked_and_compared_by_it(table):
    model = Counter(["The", "dog,", "runs."])
    found = ks.evaluate(model, table, worst=5)
    assert list(found) == ["wer", "wer_normalizer", "cer", "sources", "worst"]
    assert found["wer"] == pytest.approx(100 / 3)
    assert [(x["source"][-5:], x["line"], x["wer"]) for x in found["worst"]] == [("b.wav", 3, 50)]
    with pytest.warns(Notice, match="under the name wer"):
        assert "word_error_rate" not in ks.evaluate(model, table, metrics=["word_error_rate"])
    assert ks.evaluate(model, table, source_language="de")["wer_normalizer"] == "basic"
    assert "bleu" in ks.evaluate(model, table, target_language="en")

    page = table.with_name("page.html")
    with pytest.warns(Notice, match="So few"):
        compared = ks.compare(model, ["the dog", "the dog walks off"], table, html=page)
    assert (compared["metric"], compared["difference"]) == ("wer", pytest.approx(-100 / 3))
    assert "Where B is better" in page.read_text()


@pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")
@pytest.mark.parametrize("name", ["out.txt", "out.jsonl"])
def test_the_outputs_of_transcribe_are_matched_by_their_files(table, name):
    table.write_text("b.wav\tEin Hund läuft\na.wav\tEin Hund\n")
    write_wav(table.with_name("0.wav"), tone(1))
    ks.transcribe(Counter(["Ein", "Hund", "läuft."]), table.parent, out := table.with_name(name))
    assert ks.evaluate(out, table)["wer"] == 0
    write_wav(table.with_name("c.wav"), tone(1))
    table.write_text("a.wav\tEin Hund\nb.wav\tEin Hund läuft\nc.wav\tEin\n")
    with pytest.raises(InputError, match="has no output for .*c.wav"):
        ks.evaluate(out, table)


def test_data_that_does_not_fit_is_refused_before_the_search(table):
    with pytest.raises(InputError, match="needs pairs of texts, but the first source is .*a.wav"):
        ks.evaluate(TEXT_MODEL, table)
    with pytest.raises(InputError, match="needs a table of audio files and transcripts"):
        ks.evaluate(model := Counter(), [("dog", "Hund")])
    table.with_name("b.wav").write_bytes(b"")
    with pytest.raises(InputError, match="t.tsv, line 3: .*b.wav is empty"):
        ks.evaluate(model, table)
    assert not model.calls


def test_recordings_may_be_arrays(table):
    model, texts = Counter(["The", "dog,", "runs."]), ["THE DOG", "THE DOG WALKS OFF"]
    found = ks.evaluate(model, zip([tone(2), tone(3)], texts, strict=True), worst=5)
    assert [(x["source"], x["wer"]) for x in found.pop("worst")] == [("pairs[1]", 50)]
    assert found == ks.evaluate(model, table)
    mixed = list(zip([table.with_name("a.wav"), tone(3)], texts, strict=True))
    assert ks.evaluate(model, mixed) == found
    with pytest.raises(InputError, match="needs pairs of texts"):
        ks.evaluate(TEXT_MODEL, mixed)
