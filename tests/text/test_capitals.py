"""A model that folds capitals reads such a sentence in small letters, and answers in capitals."""

import pytest

from keras_seq2seq.text.rewriting import Rewriter, Rules
from keras_seq2seq.text.terms import Glossary, TermStyle
from tests.text_graph.kit import tokenizer_of

TOKENIZER = tokenizer_of("byte_pairs")
FOLDING = Rewriter(TOKENIZER, TermStyle.REPLACED, folds_capitals=True)


def rewrite(rewriter, source, **rules):
    return rewriter.rewrite(source, rewriter.kinds(source), Rules(**rules))


def answered(source, output, glossary=None, rewriter=FOLDING, **rules):
    rewritten = rewrite(rewriter, source, glossary=glossary, **rules)
    written = rewriter.written(TOKENIZER.encode(output, "target"), rewritten)
    return rewritten.text, rewriter.stand_ins.restore(written, rewritten.spans)


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ("A DOG RUNS.", "a dog runs."),
        ("GO", "go"),
        ("GROßE TÜR, 2ª", "große tür, 2ª"),
        ("TWO DOGS RUN 5 km", "two dogs run 5 km"),
        ("AT McDONALD'S", "at mcdonald's"),
        ("HI {user_name}, <b>GO</b>", "hi {user_name}, <b>go</b>"),
        ("İYİ ΟΔΟΣ", "iyi οδος"),
    ],
)
def test_a_sentence_in_capitals_is_read_in_small_letters(source, read):
    assert answered(source, "Eine Straße") == (read, "EINE STRASSE")


@pytest.mark.parametrize(
    "source",
    [
        "I",
        "A 1.",
        "The NASA dog",
        "CDs",
        "DVDs",
        "Use HTTPS",
        "Hi {USER_FIRST_NAME}",
        "BMW 很好",
        "12:30",
        "",
    ],
)
def test_any_other_sentence_stays(source):
    assert answered(source, "Eine Straße") == (source, "Eine Straße")


def test_spans_and_terms_keep_their_case():
    glossary = Glossary.of([("phone", "iPhone", "")])
    found = answered("HI {name}, A PHONE", "Hallo X1, ein X2", glossary, protect=True)
    assert found == ("hi X1, a X2", "HALLO {name}, EIN iPhone")


def test_protect_keeps_no_word_that_the_vocabulary_reads_in_small_letters():
    plain = Rewriter(tokenizer_of("char"), TermStyle.FORCED)
    folding = Rewriter(tokenizer_of("char"), TermStyle.FORCED, folds_capitals=True)
    word = "".join(x for x in "BQXYZÄÖÜ" if not any(plain.source.lost(x.lower())))
    assert rewrite(plain, word, protect=True).copied
    assert rewrite(folding, word, protect=True).text == word.lower()


def test_nothing_is_folded_for_another_model_or_an_output_that_the_caller_steers():
    plain = Rewriter(TOKENIZER, TermStyle.REPLACED)
    assert answered("A DOG", "Ein Hund", rewriter=plain) == ("A DOG", "Ein Hund")
    assert answered("A DOG", "Ein Hund", free=False) == ("A DOG", "Ein Hund")
