"""Checks and repairs in Python, with a model that follows a script.

`tests/text_graph/test_pipeline.py` holds the graph to the same results.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import LengthRule, Manifest
from keras_seq2seq.runtime.options import SearchOptions, Status
from keras_seq2seq.runtime.sources import TokenSources, pad

WORDS = "the dog sees a cat in old park and then it runs home"
TAGS = ["<2de>", "<2fr>"]
TOKENIZER = ks.Tokenizer.train(
    [(f"{tag} {WORDS}, X1 0123456789.", WORDS.upper()) for tag in TAGS] * 9, special_tokens=TAGS
)
LONG = ", ".join([WORDS] * 12) + "."


class Scripted(Generator):
    """`answer` gets a source's text, the forced texts, and whether repeats are banned."""

    def __init__(self, answer, task="translate", **fields):
        numbers = TOKENIZER.vocab_size, TOKENIZER.pad_id, TOKENIZER.eos_id, 4096, 999
        sources, rule = TokenSources.of(TOKENIZER), LengthRule(1.2, 99)
        manifest = Manifest(TOKENIZER, sources, *numbers, rule, SearchOptions(), ())
        super().__init__(replace(manifest, **fields).with_defaults({"task": task}))
        self.answer, self.seen, self.beams = answer, [], []

    def run(self, inputs):
        outputs = []
        self.beams.append(inputs["beam_size"])
        for ids, terms in zip(inputs["source_ids"], inputs["constraint_ids"], strict=True):
            source, forced = TOKENIZER.decode(ids), list(map(TOKENIZER.decode, terms))
            self.seen += [source] * bool(source)
            answer = source and self.answer(source, forced, inputs["no_repeat_ngram_size"] > 0)
            outputs.append(TOKENIZER.encode(answer)[:-1] if answer else [])
        lengths = np.array([[len(each)] for each in outputs])
        ids = pad(outputs, (len(outputs), lengths.max()), 0, np.int64)[:, None]
        zeros = {"token_scores": np.zeros(ids.shape), "scores": np.zeros(lengths.shape)}
        return {"output_ids": ids, "output_lengths": lengths, "status": 0 * lengths[:, 0], **zeros}

    def __call__(self, source, **options):
        (result,) = self.search([source], **options)
        return result.hypotheses[0].text, result.status


def copies(source, forced, banned):
    return source


def test_a_good_output_is_searched_once_and_never_forced():
    model = Scripted(lambda source, forced, banned: "" if forced or banned else source)
    source = "<p>the {dog} sees 1,234 cat&#8217;s</p>"
    assert model(source) == (source.replace("&#8217;", "’"), 0)
    assert model.seen == ["the X1 sees 1,234 cat’s"]


def test_a_text_without_a_word_is_copied():
    model = Scripted(copies)
    assert [model(each)[0] for each in (".", "2,400", "<b>{a}</b> 🙂")] == [
        ".",
        "2,400",
        "<b>{a}</b> 🙂",
    ]
    assert model.seen == []


@pytest.mark.parametrize("wrong", ["a X1 dog", "X2 a X1 dog", "X1 X1 X2", "X1 X23", "X1 X2 X3"])
def test_stand_ins_are_forced_only_after_they_went_wrong(wrong):
    model = Scripted(lambda source, forced, _: " and ".join(forced) or wrong)
    assert model("a %s sees %d") == ("%s and %d", 0)
    assert Scripted(lambda *_: wrong)("a %s sees %d")[1] == Status.MISSING_SPAN


def test_a_term_is_forced_only_if_the_model_does_not_say_it():
    model = Scripted(lambda source, forced, _: " ".join([source, *forced]))
    assert model("a dog in a park", glossary={"dog": "park"}) == ("a dog in a park", 0)
    assert model("a dog", glossary={"dog": "cat"}) == ("a dog cat", 0)


def test_only_the_changed_number_gets_a_stand_in():
    model = Scripted(lambda source, *_: source.replace(",", ".").replace("567", "576"))
    assert model("1,234,567 and 2,400") == ("1,234,567 and 2.400", 0)
    assert model("1,234,567 and 2,400", repair=False) == ("1.234.576 and 2.400", 0)


def test_a_number_that_the_model_will_not_copy_is_reported_and_not_forced():
    model = Scripted(lambda source, forced, _: " ".join(["a dog", *forced]))
    assert model("a dog in 2011") == ("a dog", Status.CHANGED_NUMBER)
    with pytest.warns(Notice, match="Source 0 has an output in which a number") as notices:
        model.generate(["a dog in 2011"])
    assert notices[0].filename == __file__


def test_a_sentence_that_was_cut_short_is_searched_in_parts():
    model = Scripted(lambda source, *_: " ".join(source.split()[:60]).rstrip(",.") + ".")
    assert model(f"<p>{LONG}</p>") == (f"<p>{LONG}</p>", 0)
    assert all(each.endswith("home,") for each in model.seen[1:-1])


def test_a_terse_output_stays_if_its_parts_say_no_more():
    model = Scripted(lambda source, *_: " ".join(source.split()[::4]))
    assert model(LONG) == (" ".join(LONG.split()[::4]), 0)


def test_an_omission_that_cannot_be_mended_is_reported():
    (result,) = Scripted(lambda *_: "a").search(["-".join(WORDS.split() * 2)])
    assert result.status == Status.SHORTENED and result.shortened


def test_a_loop_is_searched_again_without_repeats():
    loop = "a dog and " * 9
    assert Scripted(lambda source, _, banned: source if banned else loop)("a dog") == ("a dog", 0)
    assert Scripted(lambda *_: loop)("a dog")[1] == Status.REPETITIVE
    assert Scripted(copies)(loop.strip()) == (loop.strip(), 0)


def test_a_ban_is_no_cure_for_a_source_that_is_made_of_repeats():
    model = Scripted(lambda source, _, banned: "a cat sees" if banned else "dog " * 40)
    assert model("dog dog dog dog dog") == ("a cat sees", Status.REPETITIVE)


def test_a_repair_is_never_greedy():
    model = Scripted(lambda source, *_: source.replace("567", "576"))
    model("a 567", beam_size=1), model("a 567", beam_size=5)
    assert model.beams == [1, 4, 5, 5]


def test_more_spans_than_names_are_searched_in_parts():
    source = " and ".join(f"{{a{i}}}" for i in range(40))
    assert Scripted(lambda source, *_: re.sub("[{}]", "", source))(source) == (source, 0)


def test_a_text_gets_the_status_of_its_worst_sentence():
    model = Scripted(lambda source, *_: "a cat")
    assert model("A dog. In 2011. A {b}.")[1] == Status.MISSING_SPAN
    assert model("A dog. In 2011.")[1] == Status.CHANGED_NUMBER


def test_a_summary_has_whole_spans_but_need_not_have_any():
    model = Scripted(lambda *_: "X2 sees X2", task="summarize", window=999)
    assert model(f"<b>Dvořák 🐕</b> in 2011 at https://a.example. {LONG}")[1] == 0
    assert model("The {a} in 2011. It has https://a.example.") == (
        "https://a.example sees https://a.example",
        0,
    )
    assert len(model.seen) == 2
    assert model(LONG * 9)[1] == Status.PAST_WINDOW


def test_a_model_of_strings_is_left_alone():
    model = Scripted(lambda *_: "a" * 50, task="map")
    assert model("3/4/2020 {a} it&#39;s. The end.") == ("a" * 50, 0)
    assert model.seen == ["3/4/2020 {a} it&#39;s. The end."]


def test_another_task_brings_its_own_defaults():
    model = Scripted(copies)
    model("A {b}. A cat.", task="map")
    model("A {b}. A cat.", task="summarize")
    model("A {b}. A cat.", task="map", split_sentences=True)
    assert sorted(model.seen) == sorted(["A {b}. A cat.", "A X1. A cat.", "A {b}.", "A cat."])


def test_a_language_is_never_guessed_and_a_typed_one_reaches_every_sentence():
    model = Scripted(lambda source, *_: source.removeprefix("<2fr> "), needs_language=True)
    with pytest.raises(ValueError, match="will not guess.*de, fr"):
        model("A dog.")
    assert model("A dog.", target_language="de") == ("A dog.", 0)
    assert model(" ") == ("", 0)
    assert model("<2fr> A dog. A cat.") == ("A dog. A cat.", 0)
    assert sorted(model.seen[1:]) == ["<2fr> A cat.", "<2fr> A dog."]
