"""Training on clips: tones, whose transcripts say how high they are."""

import json

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data.batches import BatchOptions
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.data.speech import SpeechSampler
from keras_seq2seq.errors import InputError, Notice
from keras_seq2seq.models.fit_defaults import training_batches
from keras_seq2seq.models.greedy import greedy_outputs
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.training.validation import survey
from tests.basics import ROOT
from tests.recordings import write_wav
from tests.speech_models import tiny_whisper, tone

WORDS = {"low": 200, "mid:": 1000, "high": 4000}
PAIRS = [(tone(x, 0.2 + i / 500, i), word) for i in range(70) for word, x in WORDS.items()]
pytestmark = pytest.mark.filterwarnings("ignore:The language is taken")


def german(**options):
    model = tiny_whisper(**options)
    model.set_search_defaults(source_language="de")
    return model


def encoded(model, pairs, **limits):
    manifest = manifest_of(model)
    limits = LengthLimits(**limits).within(manifest)
    return EncodedPairs(placed_pairs(pairs), model.tokenizer, limits, manifest.sources)


def test_clips_are_kept_in_16_bits_with_whispers_frame_and_space():
    model, clip = german(), tone(440)
    pairs = encoded(model, [(clip, " the\n no "), (10 * clip, "")])
    np.testing.assert_allclose(pairs[0][0].ravel(), clip, atol=2**-16)
    np.testing.assert_allclose(pairs[1][0].ravel(), clip / np.abs(clip).max(), atol=1e-4)
    assert [each.nbytes for each in pairs.clips()] == [2 * len(clip)] * 2
    np.testing.assert_array_equal(pairs.clips()[1] / 2**15, pairs[1][0])
    frame = ["<|de|>", "<|transcribe|>", "<|notimestamps|>"]
    assert model.tokenizer.tokens(pairs[0][1]) == [*frame, "Ġthe", "Ġno", "<|endoftext|>"]


@pytest.mark.parametrize("too_long", ["skip", "truncate"])
def test_a_clip_that_is_long_or_unreadable_is_named_and_skipped(tmp_path, too_long):
    (tmp_path / "bad.wav").write_text("no sound")
    bad = [(write_wav(tmp_path / "long.wav", tone(440, 2.1)), "a"), (tmp_path / "bad.wav", "a")]
    with pytest.warns(Notice) as notices:
        assert len(encoded(german(), [*bad, PAIRS[0]], too_long=too_long).lengths) == 1
    unreadable, long = (str(each.message) for each in notices)
    assert "bad.wav is damaged" in unreadable
    assert "window of 2 seconds" in long and "long.wav" in long
    with pytest.raises(InputError, match="No clip is left.*bad.wav.*long.wav"):
        encoded(german(), bad)
    with pytest.raises(InputError, match="long.wav.* is longer than"):
        encoded(german(), bad, too_long="refuse")


def test_a_clip_is_known_by_its_content(tmp_path):
    def fingerprint(name, hertz):
        pairs = [(write_wav(tmp_path / name, tone(hertz)), "a")]
        return survey(placed_pairs(pairs), 0).fingerprint

    assert fingerprint("a.wav", 440) == fingerprint("b.wav", 440) != fingerprint("a.wav", 441)


@pytest.mark.parametrize(
    ("pairs", "window", "masked"),
    [(PAIRS, 50, True), (PAIRS[:30], 100, False), ([(tone(440, 1.5), "a")] * 200, 100, False)],
    ids=["many short", "few", "long"],
)
def test_only_many_short_clips_shorten_the_window(pairs, window, masked):
    model = german()
    training_batches(model, encoded(model, pairs), BatchOptions())
    assert manifest_of(model).sources == AudioSources(window, timestamps=False, masked=masked)


def test_longer_clips_widen_a_short_window_again():
    model = german()
    for pairs in (PAIRS, [(tone(440, 1.5), "a")]):
        training_batches(model, encoded(model, pairs), BatchOptions())
    assert manifest_of(model).sources == AudioSources(100, timestamps=False, masked=True)


@pytest.mark.parametrize("tokens", ["char", "word", "sentencepiece", None])
def test_joined_clips_say_their_words_in_order_and_every_draw_fits(tokens):
    tokenizer = ks.Tokenizer.train([*PAIRS, (tone(1), "a b")], target_tokens=tokens or "word")
    tokenizer = tokenizer if tokens else german().tokenizer
    pairs = EncodedPairs(placed_pairs(PAIRS), tokenizer, LengthLimits(), AudioSources(50))
    sampler, random, counts = SpeechSampler(pairs, 0), np.random.default_rng(0), set()
    for index, room in enumerate(sampler.lengths):
        clip, target = sampler.draw(index, random)
        assert len(clip) <= room[0] <= 50 and len(target) <= room[1]
        counts.add(len(words := tokenizer.decode(target).split()))
        if words:  # the first and the last are heard near either end of the sound
            levels = np.abs(clip).max(axis=1)
            ends = clip[levels > 0.8 * levels.max()][[1, -2]]
            hertz = 50 * np.abs(np.fft.rfft(ends)).argmax(axis=1)
            np.testing.assert_allclose(hertz, [WORDS[words[0]], WORDS[words[-1]]], rtol=0.26)
    assert {0, 1, 2} <= counts


def test_silence_teaches_the_no_speech_token_and_no_language():
    model = german()
    batches = training_batches(model, encoded(model, PAIRS), BatchOptions())
    firsts = set()
    for _, targets, weights in map(batches.at, range(2 * batches.steps_per_epoch)):
        for row, weight in zip(targets, weights[:, 0], strict=True):
            if row[0] != model.tokenizer.pad_id:
                token = model.tokenizer.tokens(row[:1])[0]
                firsts.add((token, bool(model.tokenizer.decode(row)), bool(weight)))
    taught = {("<|de|>", True, True), ("<|nospeech|>", False, True)}
    assert firsts == {*taught, ("<|de|>", False, False)}


def test_a_dataset_needs_the_language():
    with pytest.raises(InputError, match="source_language"):
        ks.make_dataset(PAIRS, tiny_whisper().tokenizer)
    (frames, lengths, _), _, _ = next(iter(ks.make_dataset(PAIRS[:3], german().tokenizer)))
    assert (tuple(frames.shape)[1:], int(lengths[0])) == ((10, 320), 10)


def test_fit_detects_the_language_learns_and_is_saved_with_its_window(tmp_path):
    model = tiny_whisper()
    french, colon = SpeechTokens.of(model.tokenizer).languages["fr"], ord(":")
    table = model.target_embedding.table.numpy()
    table[french] = 5 * np.ones(16)
    model.target_embedding.table.assign(table)
    model.decoder.norm.beta.assign(np.ones(16))
    model.set_search_defaults(suppress_tokens=[colon, ord("(")])
    model.compile()
    with pytest.warns(Notice, match="taken to be fr, which the model hears in 12 of 12"):
        model.fit(PAIRS, batch_size=16, epochs=14, verbose=0)
    model.save(tmp_path / "tuned.keras")
    for each in (model, ks.load_model(tmp_path / "tuned.keras")):
        manifest = manifest_of(each)
        assert (manifest.sources.positions, manifest.sources.masked) == (50, True)
        assert SpeechTokens.of(each.tokenizer).language == "fr"
        assert manifest.defaults.suppress_tokens == (ord("("),)
        clips = [manifest.sources.prepare(tone(x, 0.3, seed=99), None) for x in WORDS.values()]
        assert greedy_outputs(each, clips) == list(WORDS)


@pytest.mark.slow
@pytest.mark.parametrize("tunes", [False, True])
def test_train_resumes_exactly(tmp_path, tunes):
    rows = [f"{write_wav(tmp_path / f'{i}.wav', x).name}\t{y}" for i, (x, y) in enumerate(PAIRS)]
    (tmp_path / "clips.tsv").write_text("\n".join(["audio\ttext", *rows]))
    tiny_whisper().save(tmp_path / "start.keras")
    options = dict(from_=tmp_path / "start.keras", lora=2) if tunes else {}

    def train(name, steps):
        data = tmp_path / "clips.tsv" if tunes else PAIRS
        return ks.train(data, tmp_path / name, steps=steps, hold_out=5, **options)

    train("parts", 1)
    for name in ("parts", "whole"):
        assert manifest_of(train(name, 3)).sources.positions == 50
    last = (np.load(tmp_path / x / "checkpoints/step-000000003.npz") for x in ("parts", "whole"))
    parts, whole = ({key: file[key] for key in file.files if key != "progress"} for file in last)
    np.testing.assert_equal(parts, whole)
    assert json.loads((tmp_path / "whole/run.json").read_text())["monitor"] == "val_wer"


def test_attention_covers_the_clip_and_trimming_is_refused():
    model = german()
    assert model.attention(tone(440), " no").shape == (5, 25)
    with pytest.raises(InputError, match="window of 2 seconds"):
        model.attention(tone(440, 3), " no")
    with pytest.raises(InputError, match="cannot be trimmed"):
        model.trimmed(PAIRS)


def test_attention_is_drawn_over_seconds_with_a_language_and_readable_tokens():
    axes = ks.plot_attention(tiny_whisper(), tone(440), "no é").axes[0]
    assert (axes.get_xlabel(), axes.get_xlim()) == ("seconds", (0, 0.5))
    language, *rest = (each.get_text() for each in axes.get_yticklabels())
    assert language in ("<|en|>", "<|zh|>", "<|de|>", "<|fr|>")
    assert rest[2:] == ["no", "␣", "\\xc3", "\\xa9", "<|endoftext|>"]


def test_a_stored_speech_model_keeps_its_logits():
    samples = ROOT / "tests/samples/format-4"
    model = ks.load_model(samples / "speech.keras")
    logits = model([tone(440, 0.2).reshape(1, 10, 320), np.array([10]), np.array([[5, 3, 2]])])
    expected = json.loads((samples / "layers.json").read_text())["speech"]
    np.testing.assert_allclose(logits[0, -1, :6], expected, atol=1e-4)
    assert SpeechTokens.of(model.tokenizer).language == "de"


def test_a_model_for_text_is_not_trained_on_clips(tmp_path):
    pairs = [(write_wav(tmp_path / "a.wav", tone(440)), "a")]
    with pytest.raises(InputError, match="a model for text, but the sources are speech"):
        ks.train(pairs, tmp_path / "run", from_=ROOT / "tests/samples/format-4/model.keras")
