"""What a model is shown of a sentence, and what becomes of its output."""

import unicodedata

import pytest

from keras_seq2seq.text.rewriting import Rewriter, Rules
from keras_seq2seq.text.terms import Glossary, TermStyle
from tests.text_graph.kit import tokenizer_of

BYTES = Rewriter(tokenizer_of("byte_pairs"), TermStyle.REPLACED)
LOSSY = Rewriter(tokenizer_of("unigram"), TermStyle.REPLACED)


def rewrite(rewriter, text, glossary=None, protect=True):
    return rewriter.rewrite(text, rewriter.kinds(text), Rules(glossary, protect))


def glossary(**terms):
    return Glossary.of((source.replace("_", " "), target, "") for source, target in terms.items())


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("{a} {{ b }} ${c}, {} %{d}", ["{a}", "{{ b }}", "${c}", "{}", "%{d}"]),
        (
            "%s个 %1$d %(name)s %.2f %02X %zu %@ %1. %dms",
            ["%s", "%1$d", "%(name)s", "%.2f", "%02X", "%zu", "%@", "%1", "%dms"],
        ),
        ("$1 and %ld%% of %file, %-+5d {:d}", ["$1", "%ld%%", "%file", "%-+5d", "{:d}"]),
        (
            "{n, plural, =0 {none} one {# dog of {x}} other {# dogs}} {{a}} and {b}",
            ["{n, plural, =0 {", "} one {#", "{x}} other {#", "}}", "{{a}}", "{b}"],
        ),
        (
            '<a b="x > y"\n c="Go. On">it</a> <code>a b</code>',
            ['<a b="x > y"\n c="Go. On">', "</a>", "<code>a b</code>"],
        ),
        ("100%ige 50%discount, 5% sure, 9%, US$5, X1", []),
        ("See https://a.example/Köln_(Stadt)?x=1.", ["https://a.example/Köln_(Stadt)?x=1"]),
        ("(http://a.example/b), or http://a.example。", ["http://a.example/b", "http://a.example"]),
        ("At http://a.example/http://b.example:80/c", ["http://a.example/http://b.example:80/c"]),
        ("⏰ 👩‍💻 1️⃣ 1", ["⏰", "👩‍💻", "1️⃣"]),
        ("In C:\\a\\b.txt, /usr/bin or and/or", ["C:\\a\\b.txt", "/usr/bin"]),
        ("Dvořák’s “1½” BMW X5", ["Dvořák", "1½", "X5"]),
        ("2.5½ or 1,000.5½", ["2.5½", "1,000.5½"]),
    ],
)
def test_what_is_protected(text, spans):
    assert [span.text for span in rewrite(BYTES, text).spans] == spans


@pytest.mark.parametrize(
    ("source", "shown", "output", "restored"),
    [
        ("Go <b>on</b>!", "Go X1 on X2!", "Geh X1 weiter X2 !", "Geh <b>weiter</b>!"),
        ("{a} or {b}", "X1 or X2", "X2 oderX1", "{b} oder {a}"),
        ("%s to %d", "X1 to X2", "X2 nach X1", "%s nach %d"),
        ("(%d) files", "(X1) files", "( X1 ) Dateien", "(%d) Dateien"),
        ("%d files", "X1 files", "X1-Dateien", "%d Dateien"),
        ("Hi {a}", "Hi X1", "X1, hallo X1 X7.", "{a}, hallo."),
        ("Hi {a}", "Hi X1", "Hallo", "Hallo {a}"),
        ("你好{a}了", "你好X1了", "Hello X1 now", "Hello {a} now"),
        ("Hello {a} now", "Hello X1 now", "你好X1了", "你好{a}了"),
        ("X2 is {a}", "X1 is X2", "X1 ist X2", "X2 ist {a}"),
    ],
)
def test_spans_come_back_once_with_their_spacing(source, shown, output, restored):
    rewritten = rewrite(BYTES, source)
    assert rewritten.text == shown
    assert BYTES.stand_ins.restore(output, rewritten.spans) == restored


@pytest.mark.parametrize(
    ("style", "shown"),
    [
        (TermStyle.FORCED, "A HOT  dog; dogs {dog}"),
        (TermStyle.REPLACED, "A Wurst; dogs {dog}"),
        (TermStyle.ANNOTATED, "A \x02 HOT  dog\x03 Wurst\x04; dogs {dog}"),
    ],
)
def test_the_longer_term_counts_as_whole_words_outside_spans(style, shown):
    tokenizer, terms = tokenizer_of("bpe"), glossary(dog="Hund", hot_dog="Wurst")
    rewritten = rewrite(Rewriter(tokenizer, style), "A HOT  dog; dogs {dog}", terms, False)
    assert (rewritten.shown or rewritten.text) == shown
    assert [tokenizer.decode(ids) for ids, _ in rewritten.required] == ["Wurst"]


def test_either_apostrophe_matches():
    assert list(glossary(**{"dog's": "des Hundes"}).find("A dog’s")) == [(2, 7, "des Hundes")]


def test_a_term_that_cannot_be_spelt_takes_a_stand_in():
    rewritten = rewrite(LOSSY, "The dog sees a park", glossary(dog="Kočka", park="m²"), False)
    assert rewritten.text == "The X1 sees a X2"
    assert [span.text for span in rewritten.spans] == ["Kočka", "m²"]


@pytest.mark.parametrize(
    ("kind", "text", "lost"),
    [
        ("unigram", "1½ km² 🐕🐕 ㎞ a\x01", "½ ² 🐕🐕 ㎞ \x01"),
        ("unigram", "\ufeffｄｏｇ\u00a0… " + unicodedata.normalize("NFD", "café Öl"), ""),
        ("char", "the ř\tdog", "ř"),
        ("word", "The zebra sees Dvořák", "zebra Dvořák"),
        ("bpe", "1½ 🐕", ""),
        ("byte_pairs", "1½ 🐕", ""),
    ],
)
def test_what_a_vocabulary_loses(kind, text, lost):
    assert Rewriter(tokenizer_of(kind), TermStyle.FORCED).source.lost_text(text) == lost
