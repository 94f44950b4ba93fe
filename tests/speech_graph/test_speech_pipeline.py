"""The graph round the search, with a made-up model that hears a letter in each tone."""

import string
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from keras_seq2seq.models.footprint import memory_for_windows
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import Footprint
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.sources import AudioSources, from_byte_rows
from keras_seq2seq.runtime.windows import windows_of
from keras_seq2seq.search.contract import Hypotheses
from keras_seq2seq.speech_graph import windows
from keras_seq2seq.speech_graph.pipeline import transcribe
from keras_seq2seq.speech_graph.rules import Heard
from tests.speech_models import tiny_whisper, tone, whisper_tokens

WINDOW = 500  # ten seconds
IDS = {token: i for i, token in enumerate(whisper_tokens(WINDOW))}
ZERO, LETTERS = IDS["<|0.00|>"], string.ascii_lowercase
MANIFEST = manifest_of(tiny_whisper(WINDOW))


def hiss(seconds, level=1e-3, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * 16_000)).astype("float32")


def spoken(letters, gain=1.0):
    """Each takes 0.4 s. After it comes 0.1 s of quiet, and after every fifth 0.6 s."""
    pauses = (hiss(0.6 if i % 5 == 4 else 0.1, seed=i) for i in range(len(letters)))
    tones = (tone(300 + 100 * LETTERS.index(letter), 0.4) for letter in letters)
    return gain * np.concatenate([x for pair in zip(tones, pauses, strict=True) for x in pair])


def starts_of(letters):
    return [0.5 * i + 0.5 * (i // 5) for i in range(len(letters))]


class MadeUp(Generator):
    """It writes a segment for each tone. Like Whisper, it misses one that is far too quiet."""

    def __init__(self, change=None, hear=None):
        super().__init__(MANIFEST)
        self.change = change or (lambda ids, seconds, banned: ids)
        self.hear = hear or (lambda letters: ("en", 0.99, 0.01))
        self.seconds = []

    def run(self, inputs):
        tensors = {name: tf.constant(value) for name, value in inputs.items()}
        return {k: v.numpy() for k, v in transcribe(self.search_by_row, MANIFEST, tensors).items()}

    def whole(self, *recordings, **options):
        inputs = MANIFEST.option_inputs(MANIFEST.options(options))
        return self.run(inputs | MANIFEST.audio.graph_batch(recordings))

    def search_by_row(self, source_of, request):
        prompt, outputs, notes = request.rules._prompt, [], []
        for row in range(len(request.wanted)):
            frames, length = (each.numpy()[0] for each in source_of(tf.constant(row)))
            self.seconds.append(length / 50)
            loud = frames.std(axis=1) > frames.std(axis=1).max() / 15
            ids, letters = [], ""
            for start, end in np.flatnonzero(np.diff(np.r_[0, loud, 0])).reshape(-1, 2):
                if end - start > 8:
                    hertz = np.abs(np.fft.rfft(frames[start:end].ravel(), 16_000)).argmax()
                    letters += LETTERS[round((hertz - 300) / 100) % 26]
                    ids += [ZERO + start, IDS[letters[-1]], ZERO + end]
            outputs.append(self.change(ids, length / 50, request.options.no_repeat_ngram_size > 0))
            code, sure, silent = self.hear(letters)
            own, told = IDS[f"<|{code}|>"], int(prompt.languages[row])
            follows = told not in (-1, own) and not (prompt.may_differ[row] and sure > 0.9)
            notes.append((told, 1 - sure, sure, silent) if follows else (own, sure, sure, silent))
        lengths = tf.constant([[len(ids)] for ids in outputs])
        ids = tf.ragged.constant([[[*ids, 0]] for ids in outputs], tf.int32).to_tensor()
        cut = tf.cast(lengths > 200, tf.int32)
        heard = Heard(*map(tf.constant, zip(*notes, strict=True)))
        return Hypotheses(ids, None, lengths, tf.fill(lengths.shape, -0.6), cut, heard)


def text_of(outputs, row=0):
    return from_byte_rows(outputs["output_text"])[row].decode()


def test_each_word_of_a_long_recording_comes_once_at_its_time():
    letters, model = LETTERS * 2, MadeUp()
    found = model.whole(spoken(letters))
    assert text_of(found) == " ".join(letters)
    assert found["segment_ends"].tolist() == [list(range(1, 2 * len(letters), 2))]
    times = np.add.outer(starts_of(letters), [0, 0.4])
    np.testing.assert_allclose(found["segment_times"][0], times, atol=0.021)
    assert len(model.seconds) == 4 and max(model.seconds) <= 10
    assert (found["status"][0], found["language"].tobytes()) == (Status.FINISHED, b"en")

    (result,) = model.search([spoken(letters)])
    assert (result.hypotheses[0].text, result.language) == (" ".join(letters), "en")
    np.testing.assert_allclose([each[:2] for each in result.segments], times, atol=0.021)


def test_python_cuts_where_the_graph_does_and_in_a_long_pause():
    samples = spoken(LETTERS * 3)
    recordings = windows.Recordings(tf.constant(samples[None]), WINDOW)
    cuts = [end for _, end in windows_of(samples, WINDOW)]
    assert recordings.windows(tf.constant([True])).ends.numpy().tolist() == cuts
    assert len(cuts) > 4 and all(120 < cut % 150 < 150 for cut in cuts[:-1])


def test_a_recording_gives_the_same_alone_and_among_good_and_bad_ones(monkeypatch):
    monkeypatch.setattr(windows, "MAX_SECONDS", 20)
    good, model = spoken(LETTERS), MadeUp()
    bad = [np.r_[good, x].astype("float32") for x in (np.nan, np.inf, 1e30)]
    alone = model.whole(good)
    among = model.whole(spoken("ab"), *bad, np.tile(good, 2), np.zeros(9, "float32"), good)
    assert among["status"].tolist() == [0, 2, 2, 2, 2, 0, 0]
    assert from_byte_rows(among["output_text"])[:-1] == [b"a b", *[b""] * 5]
    for name, value in alone.items():
        np.testing.assert_array_equal(among[name][-1], value[0], name)


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (2, 0)])
def test_no_samples_give_no_text(shape):
    found = MadeUp().run(
        MANIFEST.option_inputs(MANIFEST.defaults) | {"audio": np.zeros(shape, "f")}
    )
    assert found["status"].tolist() == [0] * shape[0] and not found["output_text"].size


def test_silence_hiss_and_hum_do_not_reach_the_model():
    model = MadeUp()
    assert model.generate([np.zeros(9000), hiss(25, 0.1), tone(50, 3), hiss(1) + 0.2]) == [""] * 4
    assert not model.seconds


@pytest.mark.parametrize(
    "sure, silent, text",
    [(0.35, 0.15, ""), (0.7, 0.9, ""), (0.35, 0.02, "a"), (0.99, 0.7, "a")],
)
def test_words_are_dropped_where_neither_speech_nor_a_language_is_heard(sure, silent, text):
    model = MadeUp(hear=lambda _: ("en", sure, silent))
    long, short = spoken(LETTERS[:15]), spoken("ab")
    assert model.generate([long])[0][:1] == text
    assert model.generate([long], repair=False)[0][:1] == "a"
    assert model.generate([short]) == ["" if silent > 0.8 else "a b"]


def test_one_unlikely_phrase_for_a_long_sound_is_dropped_unless_its_language_is_plain():
    for *heard, text in [(0.5, 0.05, ""), (0.9, 0.05, "a"), (0.87, 0.0, ""), (0.99, 0.0, "a")]:
        model = MadeUp(lambda ids, *_: [*ids[:2], ZERO + 480], lambda _, x=heard: ("en", *x))
        music = (tone(300, 9.5) * (1.5 + np.sin(np.arange(152_000) / 900)) / 2).astype("float32")
        assert model.generate([music]) == [text]


def test_a_bang_does_not_make_the_noisy_speech_before_it_count_as_silence():
    noisy = spoken("abcde", 0.01) + hiss(3, 8e-4)
    model = MadeUp()
    model.generate([np.concatenate([noisy, hiss(1.5, 8e-4), hiss(0.05, 0.5)])])
    assert model.seconds == [4.56]


def test_what_a_model_skips_between_segments_is_put_in_its_place():
    model = MadeUp(lambda ids, *_: ids[:15] + ids[30:])
    assert text_of(model.whole(spoken(LETTERS[:15]))) == " ".join(LETTERS[:15])
    assert len(model.seconds) == 2


def test_a_long_segment_with_few_words_is_searched_by_itself():
    model = MadeUp(lambda ids, seconds, _: [*ids[:7], IDS["z"], ids[-1]] if seconds > 9.5 else ids)
    words = [
        np.r_[tone(300 + 100 * i, 0.46) * np.linspace(1, 0.2, 7360), hiss(0.06, 0.01)]
        for i in range(19)
    ]
    assert model.generate([np.concatenate(words)]) == [" ".join(LETTERS[:19])]
    assert len(model.seconds) == 2


def test_a_first_segment_starts_with_the_voice_and_not_with_the_noise_before_it():
    rumble = hiss(4, 0.002) * (1.5 + np.sin(np.arange(64_000) / 900) * 0.7)
    model = MadeUp(lambda ids, *_: [ZERO, *ids[1:]])
    (result,) = model.search([np.r_[rumble, spoken("ab")]])
    assert model.seconds == [5] and 3.5 < result.segments[0].start <= 4


def test_one_window_of_whisper_large_fits_its_default_memory():
    large = Footprint(1_408_000, 320, 1_741_632, 3_319_424, 1_310_720, 320)
    sizes = SimpleNamespace(sources=AudioSources(1500)), SimpleNamespace(max_length=448)
    budget = memory_for_windows(SimpleNamespace(space=sizes[0], decoder=sizes[1]), large)
    assert 4.6 < large.gib(1500, 5, 448, False) < budget < 8


def test_a_quiet_speaker_between_loud_ones_is_heard():
    samples = np.concatenate([spoken("abcde"), spoken("fghij", 0.01), spoken("klmno")])
    assert MadeUp().generate([samples], repair=False) == ["a b c d e k l m n o"]
    assert MadeUp().generate([samples]) == [" ".join("abcdefghijklmno")]


@pytest.mark.parametrize("opens", [False, True])
def test_what_a_model_leaves_unsaid_is_searched_again(opens):
    model = MadeUp(lambda ids, *_: ids[:15] + ids[14:15] * (opens and len(ids) > 15))
    assert model.generate([spoken(LETTERS[:15])]) == [" ".join(LETTERS[:15])]
    assert len(model.seconds) == 3


@pytest.mark.parametrize("repeats", [12, 99])
def test_a_window_that_loops_is_searched_again_in_halves(repeats):
    model = MadeUp(lambda ids, seconds, _: ids[:3] * repeats if seconds > 8 else ids)
    (result,) = model.search([spoken(LETTERS[:15])])
    assert (result.hypotheses[0].text, result.status) == (" ".join(LETTERS[:15]), Status.FINISHED)


def test_a_short_window_is_banned_from_repeating_only_if_it_never_ends():
    endless = MadeUp(lambda ids, _, banned: ids if banned else ids * 99)
    assert endless.generate([spoken("ab")]) == ["a b"]
    (chant,) = MadeUp(lambda ids, *_: ids * 12).search([spoken("a")])
    assert (chant.hypotheses[0].text, chant.status) == (" ".join("a" * 12), Status.REPETITIVE)
    (hopeless,) = MadeUp(lambda ids, *_: ids * 99).search([spoken("a")])
    assert hopeless.status == Status.HIT_LENGTH_LIMIT


@pytest.mark.parametrize(
    "sure, given, switches", [(0.8, None, 0), (0.99, None, 1), (0.99, "de", 0)]
)
def test_a_recording_keeps_its_language_unless_a_window_is_sure_of_another(sure, given, switches):
    class Telling(MadeUp):
        """It writes French in capitals."""

        def search_by_row(self, *arguments):
            found = super().search_by_row(*arguments)
            french = (found.notes.language == IDS["<|fr|>"])[:, None, None] & (found.ids < ZERO)
            return found._replace(ids=tf.where(french, found.ids - 32, found.ids))

    model = Telling(hear=lambda letters: ("de", 0.9, 0.0) if "a" in letters else ("fr", sure, 0.0))
    found = model.whole(spoken(LETTERS), source_language=given)
    (result,) = model.search([spoken(LETTERS)], source_language=given)
    assert found["language"].tobytes().decode() == result.language == "de"
    assert text_of(found) == result.hypotheses[0].text
    assert (text_of(found)[0], text_of(found)[-1]) == ("a", "Z" if switches else "z")


def test_chinese_runs_on_and_marks_alone_are_no_segment():
    texts = [" Hi ", "...", "你好", "世界", " ok"]

    def written(*_):
        rows = ([ZERO + i, *text.encode()] for i, text in enumerate(texts))
        return [each for row in rows for each in (*row, row[0] + 1)]

    model = MadeUp(written)
    found, (result,) = model.whole(spoken("a")), model.search([spoken("a")])
    assert text_of(found) == result.hypotheses[0].text == "Hi你好世界 ok"
    assert [each.text for each in result.segments] == ["Hi", "你好", "世界", "ok"]


def test_a_bad_recording_or_option_is_named():
    model = MadeUp()
    results = model.results([spoken("a"), "absent.wav", np.float32([np.nan]), spoken("b")])
    assert [each.hypotheses[0].text for each in results] == ["a", "", "", "b"]
    assert "absent.wav" in results[1].error and "NaN" in results[2].error
    for call, message in [
        (lambda: model.generate([spoken("a"), np.zeros((9, 2))]), r"sources\[1\].*one channel"),
        (lambda: model.generate(spoken("a")), r"pass \[recording\]"),
        (lambda: model.generate([spoken("a")], n_best=2), "n_best=2 cannot apply"),
        (lambda: model.generate([spoken("a")], prefixes=["a"]), "no prefixes"),
        (lambda: model.generate([spoken("a")], max_memory=0.001), "one window may take"),
        (lambda: model.score([(spoken("a"), "a")]), "cannot score"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    "name, value",
    [
        ("source_language", np.frombuffer(b"xx", np.uint8)),
        ("target_language", np.frombuffer(b"de", np.uint8)),
        ("beam_size", np.int64(0)),
        ("max_memory", np.float32(0.001)),
    ],
)
def test_a_graph_flags_a_bad_option(name, value):
    inputs = MANIFEST.option_inputs(MANIFEST.defaults) | {"audio": spoken("a")[None], name: value}
    found = MadeUp().run(inputs)
    assert found["status"].tolist() == [Status.INVALID_INPUT] and not found["output_text"].size
