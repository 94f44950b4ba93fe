"""`transcribe`, with a model that counts the seconds."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError, Notice
from keras_seq2seq.runtime import loading
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.summary import summary_lines, summary_of
from keras_seq2seq.runtime.threads import before_run
from keras_seq2seq.transcription import transcribing
from tests.recordings import TEXT_MODEL, Counter, tone, write_wav


@pytest.fixture
def model(tmp_path, monkeypatch):
    """It is "m.onnx", in a folder with recordings of one, two and three seconds."""
    monkeypatch.chdir(tmp_path)
    for seconds, name in enumerate(["a.wav", "talks/b.wav", "talks/old/c.v2.WAV"], start=1):
        write_wav(tmp_path / name, tone(seconds))
    for name in "m.onnx", "talks/notes.txt", "talks/._b.wav", "bad.mp3":
        (tmp_path / name).write_text("No audio.")
    counter = Counter()
    monkeypatch.setattr(loading, "_open", lambda *_: counter)
    return counter


def test_a_line_for_each_file_also_a_damaged_one(run, model):
    status, out, err = run("transcribe", "m.onnx", "a.wav", "bad.mp3", "gone.wav", "talks/b.wav")
    assert (status, out) == (2, "One.\n\n\nOne. Two.\n")
    assert "bad.mp3 is damaged" in err and "gone.wav cannot be read" in err
    assert err.endswith("2 of 4 got no transcript: bad.mp3, gone.wav.\n")
    assert [count for count, _ in model.calls] == [2]


def test_the_lines_of_a_folder_name_their_files(run, model):
    lines = "talks/b.wav\tOne. Two.\ntalks/old/c.v2.WAV\tOne. Two. Three.\n"
    assert run("transcribe", "m.onnx", "talks") == (0, lines, "")
    assert run("transcribe", "m.onnx", "talks", "--out", "all.txt")[:2] == (0, "")
    assert Path("all.txt").read_text() == lines


def test_each_kind_of_output(run, model):
    for name in "b.txt", "b.SRT", "b.vtt", "b.json":
        assert run("transcribe", "m.onnx", "talks/b.wav", "--out", name)[0] == 0
    assert Path("b.txt").read_text() == "One.\nTwo.\n"
    assert Path("b.SRT").read_text().startswith("1\n00:00:00,000 --> 00:00:00,900\nOne.\n\n2\n")
    assert Path("b.vtt").read_text().startswith("WEBVTT\n\n00:00:00.000 --> 00:00:00.900\n")
    record = json.loads(Path("b.json").read_text())
    assert record.pop("segments")[1] == {"start": 1, "end": 1.9, "text": "Two."}
    assert record == dict(
        file="talks/b.wav", text="One. Two.", language="en", seconds=2, status=0, error=None
    )
    for name in "all.json", "all.jsonl":
        assert run("transcribe", "m.onnx", "a.wav", "bad.mp3", "--out", name)[0] == 2
    records = json.loads(Path("all.json").read_text())
    assert records == list(map(json.loads, Path("all.jsonl").read_text().splitlines()))
    assert [(each["text"], each["status"]) for each in records] == [("One.", 0), ("", 2)]


def test_a_file_for_each_and_a_failure_replaces_none(run, model):
    Path("bad.srt").write_text("Earlier work")
    assert run("transcribe", "m.onnx", "bad.mp3", "talks", "--out", "{name}.srt")[0] == 2
    assert run("transcribe", "m.onnx", "bad.mp3", "--out", "bad.srt")[0] == 2
    assert sorted(map(str, Path().rglob("*.srt"))) == ["b.srt", "bad.srt", "old/c.v2.srt"]
    assert Path("bad.srt").read_text() == "Earlier work"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("talks --out subs/x.srt", "Give --out 'subs/{name}.srt'"),
        ("talks --out subs", "must end in one of .txt"),
        ("a.wav --out a.wav", "must end in one of .txt"),
        ("a.wav --out link.txt", "link.txt, which is an input"),
        ("a.wav talks/notes.txt --out talks/{name}.txt", "notes.txt, which is an input"),
        ("a.wav talks/A.mp3 --out {name}.txt", "would both go to A.txt"),
        ("a.wav --out a.wav/x.txt", "a.wav is a file"),
        ("a.wav empty", "holds no audio files"),
        ("https://example.com/a.mp3", "is a URL"),
        ("a.wav --source-language Klingon", "no language 'Klingon'"),
    ],
)
def test_a_mistake_shows_before_the_work(run, model, arguments, cause):
    Path("link.txt").symlink_to("a.wav")
    Path("empty").mkdir()
    status, _, err = run("transcribe", "m.onnx", *arguments.split())
    assert status == 2 and cause in err and not model.calls


def test_python_takes_arrays_and_holds_few_recordings(model, monkeypatch):
    monkeypatch.setattr(transcribing, "_GROUP_SECONDS", 3)
    model.status = Status.REPETITIVE
    with pytest.warns(Notice, match="has an output that repeats itself"):
        found = ks.transcribe(model, [tone(2), "a.wav", Path("talks")], source_language="German")
    assert [(x.file, x.seconds, x.language) for x in found[:2]] == [
        ("audio[0]", 2, "de"),
        ("a.wav", 1, "de"),
    ]
    assert [count for count, _ in model.calls] == [2, 2]


def test_commands_for_text_and_for_speech_point_to_each_other(run, model, monkeypatch):
    status, _, err = run("generate", "m.onnx", stdin=b"A dog\n")
    assert status == 2 and "m.onnx is a speech model, and takes no text. Use `transcribe`" in err
    Path("a.txt").write_text("One.")
    assert "For recordings, use `evaluate" in run("score", TEXT_MODEL, "a.wav")[2]
    monkeypatch.undo()
    with pytest.raises(InputError, match="takes text, and no audio. Use `generate`"):
        ks.transcribe(TEXT_MODEL, tone(1))


def test_a_recording_is_not_read_as_text(run, tmp_path):
    status, _, err = run("generate", TEXT_MODEL, write_wav(tmp_path / "a.wav", tone(1)))
    assert status == 2 and "a.wav is a recording, and not text" in err


def test_repairs_can_be_turned_off(run, model):
    for flag in "--repair", "--no-repair":
        assert run("transcribe", "m.onnx", "a.wav", flag)[:2] == (0, "One.\n")
    assert [options.repair for _, options in model.calls] == [True, False]


def test_one_recording_is_not_taken_for_several(model):
    stereo = np.stack([tone(2, 44_100)] * 2, axis=1)
    for given in (44_100, stereo), (stereo, 44_100), tone(2).tolist():
        assert [(x.text, x.seconds) for x in ks.transcribe(model, given)] == [("One. Two.", 2)]
    for given in stereo, (stereo, 44_100), "a.wav":
        with pytest.raises(InputError, match=r"For one recording, pass \[recording\]"):
            model.generate(given)
    with pytest.warns(Notice, match=r"audio\[0\]: .*give \(samples, rate\)"):
        assert ks.transcribe(model, stereo)[0].error


def test_inspect_speaks_of_seconds_and_languages(model):
    def report(**given):
        lines = summary_lines(summary_of(model.manifest.with_defaults(given)))
        return " ".join(" ".join(lines).split())

    assert "window 30 seconds" in report() and "length limits target" in report()
    assert "source language detected language tokens de en fr zh" in report()
    told = report(source_language="German", target_language="en")
    assert "source language de target language en" in told


def test_an_interrupt_ends_the_batches_that_are_running(model):
    started, ended = threading.Event(), threading.Event()

    def search(is_long):
        if is_long:
            before_run(ended.set)
            started.set()
            return ended.wait(20)
        started.wait(20)
        raise KeyboardInterrupt

    model._take_workers(2)
    with pytest.raises(KeyboardInterrupt):
        list(model.in_parallel(search, [False, True]))
    assert ended.is_set()
