"""The teacher's targets, from a made-up teacher that spells backwards."""

import json
from types import SimpleNamespace

import pytest

from keras_seq2seq.corpus.pairs import read_pairs
from keras_seq2seq.corpus.unpaired import distinct_sources
from keras_seq2seq.errors import Notice
from keras_seq2seq.runtime.options import Status as Outcome
from keras_seq2seq.runtime.results import Hypothesis, Result
from keras_seq2seq.training.distillation import targets
from keras_seq2seq.training.status import Status

TEXTS = ["één", "two\nlines", "a\u2028b", '"q"', "five", "six", "seven"]


def write(folder, texts, answer, asked):
    def results(sources, **_):
        asked.extend(sources)
        return list(map(answer, sources))

    teacher = SimpleNamespace(results=results)
    targets.write_targets(teacher, distinct_sources(texts), folder, Status(), {})


def backwards(source, status=Outcome.FINISHED, **more):
    return Result([Hypothesis(source[::-1], [], [], 0.0)], status, **more)


@pytest.mark.parametrize(
    "half_written", [b"", b'{"source": "five", "target": "evif"}', b"\0\xff\n"]
)
def test_an_interrupted_job_goes_on_after_its_last_whole_row(tmp_path, monkeypatch, half_written):
    def interrupted(source):
        if source == "six":
            raise KeyboardInterrupt
        return backwards(source)

    monkeypatch.setattr(targets, "_CHUNK", 2)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, TEXTS, interrupted, [])
    with (tmp_path / targets.UNFINISHED_FILE).open("ab") as file:
        file.write(half_written)
    write(tmp_path, TEXTS, backwards, asked := [])
    assert asked == TEXTS[4:]
    assert read_pairs(tmp_path / targets.TARGETS_FILE) == [(x, x[::-1]) for x in TEXTS]
    assert not (tmp_path / targets.UNFINISHED_FILE).exists()


def test_a_student_is_not_taught_the_teacher_s_faults(tmp_path):
    answers = {
        "good": backwards("good"),
        "loop": backwards("loop", Outcome.REPETITIVE),
        "long": backwards("long", Outcome.PAST_WINDOW),
        "huge": Result.failed("Too long."),
        "čaj": backwards("aj", lost_text="č"),
        "mute": backwards(" "),
    }
    with pytest.warns(Notice) as notices:
        write(tmp_path, list(answers), answers.get, [])
    assert "left out 1 with an output that repeats itself (source 2)" in str(notices[0].message)
    assert read_pairs(tmp_path / targets.TARGETS_FILE) == [("good", "doog"), ("long", "gnol")]
    left_out = map(json.loads, (tmp_path / targets.LEFT_OUT_FILE).read_bytes().splitlines())
    assert [row["source"] for row in left_out] == ["loop", "huge", "čaj", "mute"]


def test_a_teacher_that_refuses_everything_says_why_at_once(tmp_path):
    with pytest.raises(ValueError, match="source 1: Give a language."):
        write(tmp_path, TEXTS, lambda _: Result.failed("Give a language."), [])
    assert not list(tmp_path.iterdir())
