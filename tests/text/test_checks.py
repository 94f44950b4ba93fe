"""The rules by which a sentence is prepared, checked and cut."""

import gzip
import json

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_seq2seq.text import checks
from keras_seq2seq.text.characters import compiled
from keras_seq2seq.text.readable import core_of, readable
from keras_seq2seq.text.sentences import clauses
from keras_seq2seq.text.spans import CLUE, SPANS, span_kinds


def spans_of(text):
    return [text[slice(*run.span())] for run in regex.finditer(b"[^\0]+", span_kinds(text))]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("$2.5 billion, $2,400, $1 million, $3-4, $5 000, $US5m, $A100, 10%to20%", []),
        ("%12,5 arttı, 100 %ige, AT&T; don`t and can`t, 9:30, [s]he [laughs] [b]ut", []),
        ("Replace $1 with $2.", ["$1", "$2"]),
        (
            "[b]but[/b] [url=http://a.example]x[/url]",
            ["[b]", "[/b]", "[url=http://a.example]", "[/url]"],
        ),
        ("[B]Bold goes on. [color=#f00]Red [*]one [sic]", ["[B]", "[color=#f00]", "[*]"]),
        ("Now ‼️ or ‼ and ™️", ["‼️", "™️"]),
    ],
)
def test_a_rule_takes_a_whole_span_or_nothing(text, spans):
    assert spans_of(text) == spans


def test_no_rule_takes_part_of_a_number_or_a_word_in_prose(corpora):
    texts = [(corpora / "wmt" / f"newstest2014.{x}").read_text("utf-8") for x in ("en", "de")]
    texts.append(gzip.decompress((corpora / "tatoeba" / "spa.txt.gz").read_bytes()).decode())
    rows = (corpora / "dialogsum" / "dev.jsonl").read_bytes().splitlines()
    texts += (json.loads(row)["dialogue"] for row in rows)
    lines = [x for text in texts for x in text.splitlines() if regex.search("[$%`&]", x)]
    assert len(lines) > 100
    for line in lines:
        for run in regex.finditer(b"[^\0]+", span_kinds(line)):
            assert not regex.match(r"\w|[.,]\d| [mb]illi", line[run.end() :]), line


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (
            "couldn&#8217;t, it&#039;s, it&#x27;s, it&apos;s, it&#146;s",
            "couldn’t, it's, it's, it's, it’s",
        ),
        (
            "caf&eacute; K&#246;ln gov\xadern&shy;ment don´t don`t",
            "café Köln government don't don't",
        ),
        ("gov\u200bern\u200bment", "government"),
        ("ไป\u200bไป ទៅ\u200bទៅ", None),
        ("&amp; &lt; &#60; &quot; &nbsp; &nosuch; &#1114112; &#99999999;", None),
        ('<a title="it&#39;s\xad"> {a\xadb} `a´b`', None),
    ],
)
def test_what_is_made_readable(text, read):
    new, kinds = readable(text, span_kinds(text))
    assert (new, kinds) == (read or text, span_kinds(read or text))


@pytest.mark.parametrize(
    ("text", "core"),
    [
        ("<p>Click <b>Save</b> now.</p>", "Click <b>Save</b> now."),
        ("♪ La la ♪", "La la"),
        ("Click <b>Save.</b> 🙂", "Click <b>Save."),
        ("<b>Save</b> or <b>quit</b>", "<b>Save</b> or <b>quit</b>"),
        ("♪ <b>Save</b> or <b>quit</b> 🙂", "<b>Save</b> or <b>quit</b>"),
        ("{name} left %s", "{name} left %s"),
        ("<br> 🙂", ""),
    ],
)
def test_what_stays_out_of_the_model(text, core):
    assert text[slice(*core_of(text, span_kinds(text)))] == core


@pytest.mark.parametrize(
    ("source", "output", "changed"),
    [
        ("1,234,567.89 and 12,000", "1 234 567,89 und 12'000", []),
        ("1 234 567 en 2012 300", "1234567 in 2012, 300", []),
        ("1.2 billion, 12 men, 2,400", "1,2 Milliarden, zwölf Männer, ٢٤٠٠", []),
        ("9.15 p.m. or 7.00pm in the 1990s", "21.15 Uhr oder 19 Uhr in den 90ern", []),
        ("31/10/2013 und 1.2.2014", "31.10.2013 and 1 February 2014", []),
        ("120万人和3,500多亿元", "1.2 million people and 350 billion yuan", []),
        ("250 million or 1,200,000", "2.5亿或120万", []),
        ("2013年有120万人", "1.2 million people in 2031", ["2013"]),
        ("the A350 350", "die A350 350", []),
        ("560,000 and 356,000", "58.000 und 356.000", ["560,000"]),
        ("500 of 1000000", "500.000 von 100000", ["500", "1000000"]),
        ("from 500 to 500", "von 500 auf 50", ["500", "500"]),
        ("9.15 pm in the 1990s", "21.50 Uhr in den 80ern", ["9.15 pm", "1990s"]),
    ],
)
def test_which_numbers_were_changed(source, output, changed):
    assert [source[slice(*each)] for each in checks.changed_numbers(source, output)] == changed


def test_a_term_counts_as_a_whole_word_and_as_often_as_it_is_needed():
    assert checks.has_terms("Ein „Hund“, kein Hund. 一只狗", ["Hund", "Hund", "狗"])
    assert not checks.has_terms("Hunde und ein Hund", ["Hund", "Hund"])


def test_repeats_are_runs_that_came_shortly_before():
    assert checks.repeats([1, 2, 3, 9, 1, 2, 3, 9]) == 2
    assert checks.repeats([1, 2, 3, *range(10, 50), 1, 2, 3]) == 0


@pytest.mark.parametrize(
    "parts",
    [
        ["When the rain began,", "we all went into the house"],
        ["It rained all day long.", "Then, we went home"],
        ["我们都回家了，", "因为下雨了"],
        ["one two three", "four five six"],
        ["no-place-to-cut-this"],
        ['<a title="one, two three four five"> See'],
    ],
)
def test_where_a_sentence_is_cut(parts):
    text = ("" if parts[0][-1] == "，" else " ").join(parts)
    assert [text[slice(*each)] for each in clauses(text, span_kinds(text))] == parts


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"wsbé19 .,:;!?'\"()-", "www", "www.", "http:"]), max_size=12))
def test_no_span_goes_without_a_clue(parts):
    text = "".join(parts)
    assert compiled(CLUE).search(text) or not any(SPANS.kinds(text))
