import json
from pathlib import Path

import pytest

from keras_seq2seq.text import sentences

CASES = [
    ["A dog runs.", "A cat sleeps!", "Why?", "3 birds sing."],
    ['He said "Stop."', "Then he left…", "(It was late.)", "Élise stayed."],
    ["Dr. Lee met J. R. Smith in the U.S. Army on Mar. 3rd, e.g. at 3.30 p.m. or so."],
    ["PROF. DR. LEE VS. MRS. SMITH ON MAIN ST. TODAY.", "SHE WON.", "She has MS.", "It is mild."],
    ["Am 3. Mai kam z. B. Prof. Weiß.", "Er blieb."],
    ["See example.com/a.B for more. it goes on"],
    ["Steps: 1. Open it.", "2. Close it.", "It is in the U.S.", "The rest is not."],
    ["We meet at 11:00.", "It costs $35.25.", "Come early."],
    ["It took 5 km/h.", "<b>Done.</b>", 'See <a title="Go. Now">it</a> or {a. B}.'],
    *map(
        json.loads, (Path(__file__).parents[1] / "inputs/sentences.jsonl").read_bytes().splitlines()
    ),
]


@pytest.mark.parametrize("expected", CASES)
def test_splitting(expected):
    assert [sentence for sentence, _ in sentences.split("  ".join(expected))] == expected


def test_chinese_needs_no_space_and_gets_none():
    parts, gaps = zip(*sentences.split("你好。他说：“走！”真的吗？！好"), strict=True)
    assert parts == ("你好。", "他说：“走！”", "真的吗？！", "好")
    assert sentences.join(["Hi.", "Go!", "Really?", "OK"], gaps) == "Hi. Go! Really? OK"
    assert sentences.join(["你好。", "好。"], ["", ""]) == "你好。好。"


@pytest.mark.parametrize(
    "text",
    ["One.  Two.  \n\n  Three\r\nFour.\n", "\n\nOne.", " a ", "一。\n二。 ", "| a | b |", ""],
)
@pytest.mark.parametrize("at_sentences", [True, False])
def test_white_space_comes_back(text, at_sentences):
    parts, gaps = zip(*sentences.split(text, at_sentences), strict=True)
    assert parts == tuple(part.strip() for part in parts)
    assert sentences.join(parts, gaps) == text


def test_a_tab_parts_cells():
    assert sentences.split("Name\tA house") == [("Name", "\t"), ("A house", "")]


def test_a_bar_parts_plural_forms_but_not_a_placeholder():
    assert sentences.split("One {a|b}.|Two.") == [("One {a|b}.", "|"), ("Two.", "")]
