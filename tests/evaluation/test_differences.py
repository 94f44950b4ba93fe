import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_seq2seq.evaluation.comparison import marked_differences


@pytest.mark.parametrize(
    "marked",
    [
        ("Ein [großer] Hund rennt[.]", "Ein [kleiner, grauer] Hund rennt[!]"),
        ("[Ein] Hund", "Hund"),
        ("我[不]想去[学校]。", "我想去[公园]。"),
        ("Mos[k]va", "Mos[c]va"),
        ("caf[e\u0301]", "caf[e]"),
        ("a[ ].", "a."),
        ("", "[all of it]"),
    ],
)
def test_what_differs_is_marked(marked):
    texts = [each.replace("[", "").replace("]", "") for each in marked]
    assert marked == tuple(
        "".join(f"[{text}]" if differs else text for text, differs in pieces)
        for pieces in marked_differences(*texts)
    )


@settings(derandomize=True, deadline=None)
@given(*[st.text("ab .\n\r\u0301我\u200d", max_size=12)] * 2)
def test_no_text_is_lost_and_only_equal_texts_have_no_mark(a, b):
    sides = marked_differences(a, b)
    assert ["".join(piece.text for piece in pieces) for pieces in sides] == [a, b]
    assert any(piece.differs for pieces in sides for piece in pieces) == (a != b)
