import pytest

import keras_seq2seq as ks
from keras_seq2seq.text.terms import required_ids

TOKENIZER = ks.Tokenizer.train([("some text", "more text")])


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("{a} {{ b }} ${c}, {} {\n}", ["{a}", "{{ b }}", "${c}", "{}"]),
        (
            "%s个 %1$d %(name)s %.2f %02X %zu %@ %1.",
            ["%s", "%1$d", "%(name)s", "%.2f", "%02X", "%zu", "%@", "%1"],
        ),
        ("100%ige 50%discount, 5% sure, 9%", []),
        ("See https://a.example/Köln_(Stadt)?x=1.", ["https://a.example/Köln_(Stadt)?x=1"]),
        ("(http://a.example/b), or http://a.example。", ["http://a.example/b", "http://a.example"]),
        ("⏰ 👩‍💻 1️⃣ 1", ["⏰", "👩‍💻", "1️⃣"]),
    ],
)
def test_what_is_protected(text, spans):
    assert [TOKENIZER.decode(ids) for ids in required_ids(text, TOKENIZER, None, True)] == spans
